"""Compare the rate of `fasttext-det detect` on a folder of JPEGs with a bare loop of decode and `detect`.

python bench/batch_rate.py PHOTOS --files 10000
"""

import json
import shutil
import subprocess
import sys
import tempfile
import time
from itertools import cycle, islice
from pathlib import Path

import click
import numpy as np
from PIL import Image, ImageOps

from fasttext_det import Detector

Boxes = list[list[int]]


def fill_folder(folder: Path, photos: list[Path], count: int) -> list[Path]:
    """`count` files, made by repeating the photos as hard links."""
    files = [folder / f"{number:07}.jpg" for number in range(count)]
    for file, photo in zip(files, photos, strict=False):
        shutil.copyfile(photo, file)
    for file, original in zip(files[len(photos) :], cycle(islice(files, len(photos))), strict=False):
        file.hardlink_to(original)
    return files


def bare_loop(files: list[Path], model: str) -> tuple[float, list[Boxes]]:
    detector = Detector(model)
    boxes = []
    start = time.perf_counter()
    for file in files:
        with Image.open(file) as image:
            ImageOps.exif_transpose(image, in_place=True)
            array = np.asarray(image if image.mode in ("L", "RGB") else image.convert("RGB"))
        boxes.append(detector.detect(array).boxes)
    return time.perf_counter() - start, [found.tolist() for found in boxes]


def the_command(folder: Path, model: str, jobs: int) -> tuple[float, list[Boxes]]:
    call = [
        sys.executable,
        "-m",
        "fasttext_det",
        "detect",
        str(folder),
        "--model",
        model,
        "--jobs",
        str(jobs),
    ]
    with tempfile.TemporaryFile() as output:
        start = time.perf_counter()
        subprocess.run(call, stdout=output, check=True)
        seconds = time.perf_counter() - start
        output.seek(0)
        return seconds, [json.loads(line)["boxes"] for line in output]


@click.command(help=__doc__)
@click.argument("photos", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--files", "count", type=click.IntRange(1), default=10_000, show_default=True)
@click.option("--jobs", type=click.IntRange(1), multiple=True, default=[1, 2], show_default=True)
@click.option("--model", default="default", show_default=True)
def main(photos: Path, count: int, jobs: tuple[int, ...], model: str) -> None:
    jpegs = sorted(path for path in photos.rglob("*") if path.suffix.lower() in (".jpg", ".jpeg"))
    if not jpegs:
        raise click.UsageError(f"{photos} holds no JPEGs")
    with tempfile.TemporaryDirectory() as folder:
        bare_seconds, expected = bare_loop(fill_folder(Path(folder), jpegs, count), model)
        click.echo(f"bare loop   {count / bare_seconds:7.1f} files/s")
        for workers in jobs:
            seconds, boxes = the_command(Path(folder), model, workers)
            if boxes != expected:
                raise click.ClickException(f"with --jobs {workers}, the boxes differ from the bare loop's")
            click.echo(f"--jobs {workers:<4} {count / seconds:7.1f} files/s  {bare_seconds / seconds:.2f}x")


if __name__ == "__main__":
    main()
