"""Time the whole way from a file to its boxes: 12-megapixel JPEGs in a running process, and a cold start.

python bench/file_to_answer.py PHOTOS
"""

import compileall
import statistics
import subprocess
import sys
import tempfile
import timeit
from collections.abc import Callable
from functools import partial
from pathlib import Path

import click
from PIL import Image, ImageOps

import fasttext_det
from fasttext_det import Detector

PHONE_PHOTO = (4000, 3000)
SMALL_PHOTO = (768, 576)
MIN_HEIGHTS = (None, 16, 32, 64, 128)


def best_milliseconds(call: Callable[[], object], repeats: int) -> float:
    return 1000 * min(timeit.repeat(call, number=1, repeat=repeats))


def save_resized(photo: Path, size: tuple[int, int], path: Path) -> Path:
    with Image.open(photo) as image:
        ImageOps.fit(ImageOps.exif_transpose(image).convert("RGB"), size).save(path, quality=92)
    return path


def decode(path: Path) -> None:
    with Image.open(path) as image:
        image.load()


def report_large_photos(files: list[Path], model: str) -> None:
    def mean_milliseconds(call: Callable[[Path], object]) -> float:
        return statistics.mean(best_milliseconds(partial(call, file), repeats=3) for file in files)

    decoding = mean_milliseconds(decode)
    click.echo(f"12 megapixels, decoding alone   {decoding:6.1f} ms")
    for min_height in MIN_HEIGHTS:
        detector = Detector(model, min_height=min_height)
        lines = sum(len(detector.detect(file)) for file in files)
        total = mean_milliseconds(detector.detect)
        label = f"file to answer, min_height {detector.min_height:<4g}"
        click.echo(f"{label} {total:6.1f} ms  {total / decoding:.2f}x  ({lines} lines)")


def report_cold_start(file: Path, model: str) -> None:
    # As pip does on installing. An editable install under PYTHONDONTWRITEBYTECODE would compile on every run.
    compileall.compile_dir(fasttext_det.__path__[0], quiet=1)
    calls = (["-c", "import numpy, PIL.Image"], ["-m", "fasttext_det", "detect", str(file), "--model", model])
    runs = [
        partial(subprocess.run, [sys.executable, *call], capture_output=True, check=True) for call in calls
    ]
    # In turns, so that a busy moment of the machine slows both.
    times = [[best_milliseconds(run, repeats=1) for run in runs] for _ in range(11)]
    imports, command = map(statistics.median, zip(*times, strict=True))
    click.echo(f"importing NumPy and Pillow      {imports:6.1f} ms")
    click.echo(f"cold start, one 768x576 JPEG    {command:6.1f} ms  {command / imports:.2f}x")


@click.command(help=__doc__)
@click.argument("photos", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--files", "count", type=click.IntRange(1), default=8, show_default=True)
@click.option("--model", default="default", show_default=True)
def main(photos: Path, count: int, model: str) -> None:
    jpegs = sorted(path for path in photos.rglob("*") if path.suffix.lower() in (".jpg", ".jpeg"))
    if not jpegs:
        raise click.UsageError(f"{photos} holds no JPEGs")
    chosen = jpegs[:: max(1, len(jpegs) // count)][:count]
    with tempfile.TemporaryDirectory() as folder:
        files = [save_resized(photo, PHONE_PHOTO, Path(folder, f"{n}.jpg")) for n, photo in enumerate(chosen)]
        report_large_photos(files, model)
        report_cold_start(save_resized(chosen[0], SMALL_PHOTO, Path(folder, "small.jpg")), model)


if __name__ == "__main__":
    main()
