"""Speed and memory beside their targets. Name checks to run only those.

python bench/speed_ratios.py DATA [CHECK]...
"""

import multiprocessing
import re
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from functools import partial
from pathlib import Path

import click
import file_to_answer
import numpy as np
from labelled_sets import Sample, finder_of, load_split, score
from reporting import FOLDER, describe_machine, model_option, report, require
from rivals import default_rapidocr
from yardstick import Yardstick, pyramid

from fasttext_det import Detector
from fasttext_det.drawn import page
from fasttext_det.evaluation import read_labelled_folder
from fasttext_det.model import load_model
from fasttext_det.timing import items_per_second, milliseconds_in_turns

PHOTO_COUNT = 12
# Time counts as growing in step while the cost of a pixel or a line rises by no more than this.
IN_STEP = 1.5
MEGABYTE = 1 << 20

cpu_milliseconds = partial(milliseconds_in_turns, clock=time.process_time)


def mosaic(photos: list[np.ndarray], width: int, height: int) -> np.ndarray:
    """The photos side by side at their own scale, so that a pixel is as hard in any size of mosaic."""
    picture, (rows, columns) = np.empty((height, width, 3), np.uint8), photos[0].shape[:2]
    for number, (y, x) in enumerate((y, x) for y in range(0, height, rows) for x in range(0, width, columns)):
        picture[y : y + rows, x : x + columns] = photos[number % len(photos)][: height - y, : width - x]
    return picture


def detection_times(model: str, images: dict[str, list[np.ndarray]], rounds: int) -> dict[str, float]:
    """CPU milliseconds for all the images of each group."""
    # With one detector, the group after a large image would pay for giving back that image's memory.
    detectors = {name: Detector(model) for name in images}

    def detect_group(name: str, _item: None) -> None:
        for image in images[name]:
            detectors[name].detect(image)

    return cpu_milliseconds({name: partial(detect_group, name) for name in images}, [None], rounds)


def status_bytes(field: str) -> int:
    return 1024 * int(re.findall(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[0])


def peak_extra_bytes(model: str, photos: list[np.ndarray], width: int, height: int) -> int:
    picture = mosaic(photos, width, height)
    Path("/proc/self/clear_refs").write_text("5")  # forgets the peak so far
    before = status_bytes("VmRSS")
    Detector(model).detect(picture)
    return status_bytes("VmHWM") - before


def growth_in_bytes(model: str, photos: list[np.ndarray], count: int) -> int:
    """How much the process grows after the first tenth of many images of mixed sizes."""
    detector, rng, settled = Detector(model), np.random.default_rng(0), 0
    for number in range(count):
        width, height = np.exp(rng.uniform(np.log(8), np.log(576), 2)).astype(int)
        y, x = rng.integers(0, (577 - height, 769 - width))
        detector.detect(photos[number % len(photos)][y : y + height, x : x + width])
        if number == count // 10:
            settled = status_bytes("VmRSS")
    return status_bytes("VmRSS") - settled


class Checks:
    def __init__(self, data: Path, model: str) -> None:
        self.data, self.model, self.detector = data, model, Detector(model)
        samples = load_split(data, "icdar03", "validation", 3 * PHOTO_COUNT)
        self.samples = [each for each in samples if each.array.shape == (576, 768, 3)][::2][:PHOTO_COUNT]
        self.photos = [each.array for each in self.samples]
        self.f = score(finder_of(self.detector), self.samples).f
        require(self.f > 0.3, f"f is only {self.f:.3f} on the photos")

    def yardstick(self) -> None:
        paper, yardstick = Detector("paper"), Yardstick(load_model("paper").scanner_weights)
        items = [(photo, pyramid(photo)) for photo in self.photos[:6]]
        require(yardstick.follows_the_wiring(items[0][1][-3]), "the yardstick is not the scanner's graph")
        calls: dict[str, Callable[[tuple[np.ndarray, list[np.ndarray]]], object]] = {
            "yardstick": lambda item: yardstick.scan(item[1]),
            "scan": lambda item: paper.scan(item[0]),
            "detect": lambda item: paper.detect(item[0]),
        }
        times = cpu_milliseconds(calls, items)
        for name, target in (("scan", 11), ("detect", 2)):
            detail = f"{times[name]:.1f} against {times['yardstick']:.1f} ms"
            report(
                f"paper {name}: speed over the yardstick",
                times["yardstick"] / times[name],
                ">=",
                target,
                detail,
            )

    def rapidocr(self) -> None:
        engine = default_rapidocr()

        def theirs(sample: Sample) -> np.ndarray:
            quads = engine(sample.bgr, use_det=True, use_cls=False, use_rec=False).boxes
            return np.empty((0, 4)) if quads is None else np.hstack([quads.min(axis=1), quads.max(axis=1)])

        their_f = score(theirs, self.samples).f
        times = cpu_milliseconds({"us": finder_of(self.detector), "them": theirs}, self.samples, rounds=1)
        detail = f"{times['us']:.1f} against {times['them']:.0f} ms; f {self.f:.2f} against {their_f:.2f}"
        report("speed over RapidOCR's default detector", times["them"] / times["us"], ">=", 20, detail)

    def files(self) -> None:
        with tempfile.TemporaryDirectory() as folder:
            paths = [each.path for each in read_labelled_folder(self.data / "icdar03" / "train")[4::50]]
            large = [
                file_to_answer.save_resized(path, file_to_answer.PHONE_PHOTO, Path(folder, f"{number}.jpg"))
                for number, path in enumerate(paths)
            ]
            require(any(self.detector.has_text(file) for file in large), "no text found in the large JPEGs")
            times = cpu_milliseconds({"decode": file_to_answer.decode, "all": self.detector.detect}, large, 2)
            ratio, detail = times["all"] / times["decode"], f"decoding takes {times['decode']:.0f} ms"
            report("12 MP: detection over JPEG decoding", ratio - 1, "<=", 2, detail)
            report("12 MP: file to boxes over JPEG decoding", ratio)
            click.echo("cold start (target <= 1.7x):")
            small = file_to_answer.save_resized(paths[0], file_to_answer.SMALL_PHOTO, Path(folder, "one.jpg"))
            file_to_answer.report_cold_start(small, self.model)

    def threads(self) -> None:
        detect, shared = self.detector.detect, Detector(self.model, threads=2)
        alone = [detect(photo).to_dict() for photo in self.photos]
        with ThreadPoolExecutor(2) as pool:
            require([each.to_dict() for each in pool.map(detect, self.photos)] == alone, "two callers differ")
        rates = np.max([[items_per_second(detect, self.photos, n, 0.6) for n in (1, 2)] for _ in range(3)], 0)
        report("two callers: throughput over one", rates[1] / rates[0], ">=", 1.8, f"{rates[1]:.0f} images/s")
        large = mosaic(self.photos, 4000, 3000)
        require(shared.detect(large).to_dict() == detect(large).to_dict(), "threads=2 changes the boxes")
        times = milliseconds_in_turns({1: detect, 2: shared.detect}, [large], rounds=20)
        report("threads=2 on 12 MP: speed over one", times[1] / times[2], ">=", 1.6, f"{times[2]:.0f} ms")

    def growth(self) -> None:
        images = {
            "0.05": [
                photo[y : y + 192, x : x + 256]
                for photo in self.photos
                for y in (0, 192, 384)
                for x in (0, 256, 512)
            ],
            "0.44": self.photos,
            "5.3": [mosaic(self.photos, 3072, 1728)],
            "50": [mosaic(self.photos, 8448, 5920)],
        }
        times = detection_times(self.model, images, rounds=12)
        costs = {name: 3e6 * times[name] / sum(each.size for each in images[name]) for name in images}
        for name, cost in costs.items():
            detail = f"{cost:.1f} ms per megapixel"
            report(
                f"{name} MP: cost of a pixel over that at 0.44 MP",
                cost / costs["0.44"],
                "<=",
                IN_STEP,
                detail,
            )

        pages = {count: page(count) for count in (125, 500, 2000)}
        shares = {
            count: each.share_found(self.detector.detect(each.rgb).boxes) for count, each in pages.items()
        }
        require(min(shares.values()) > 0.9, f"too few of the pages' lines are found: {shares}")
        times = detection_times(self.model, {str(n): [each.rgb] for n, each in pages.items()}, rounds=2)
        for count in (500, 2000):
            ratio, detail = times[str(count)] / count / (times["125"] / 125), f"{times[str(count)]:.0f} ms"
            report(f"{count} lines: cost of a line over that at 125", ratio, "<=", IN_STEP, detail)

    def patterns(self) -> None:
        rng, (y, x, _) = np.random.default_rng(0), np.indices(self.photos[0].shape)
        patterns = {
            "colour noise": rng.integers(0, 256, x.shape),
            "grey noise": rng.integers(0, 256, x.shape[:2])[y, x],
            **{f"upright stripes of {width} px": x // width % 2 * 255 for width in (1, 2, 4, 8)},
            "level stripes of 4 px": y // 4 % 2 * 255,
            "rows of short stripes": (x // 2 % 2) * (y // 12 % 2) * 255,
        }
        images = {name: [pattern.astype(np.uint8)] for name, pattern in patterns.items()}
        times = detection_times(self.model, {"photos": self.photos, **images}, rounds=3)
        for name, (image,) in images.items():
            ratio, lines = times[name] * len(self.photos) / times["photos"], len(self.detector.detect(image))
            report(f"{name}: time over a photo's", ratio, "<=", 5, f"{lines} lines")

    def memory(self) -> None:
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1) as fresh:
            for width, height in ((768, 576), (4000, 3000), (600, 15000)):
                extra = fresh.submit(peak_extra_bytes, self.model, self.photos, width, height).result()
                allowed = round(2 * 3 * width * height / MEGABYTE + 16, 1)
                report(f"{width}x{height}: peak extra memory, MB", extra / MEGABYTE, "<=", allowed)
            growth = fresh.submit(growth_in_bytes, self.model, self.photos, 10_000).result()
            report("growth from image 1,000 to 10,000, MB", growth / MEGABYTE, "<=", 1)

    def training(self) -> None:
        from training_step import compare_steps  # PyTorch and Numba are slow to import

        times = compare_steps(self.photos)
        detail = f"{times['numba']:.1f} against {times['torch']:.1f} ms"
        report(
            "scanner's training step: speed over PyTorch", times["torch"] / times["numba"], ">=", 2, detail
        )


CHECKS = ("yardstick", "rapidocr", "files", "threads", "growth", "patterns", "memory", "training")


@click.command(help=__doc__)
@click.argument("data", type=FOLDER)
@click.argument("names", nargs=-1, type=click.Choice(CHECKS))
@model_option
def main(data: Path, names: tuple[str, ...], model: str) -> None:
    click.echo(describe_machine())
    checks = Checks(data, model)
    for name in names or CHECKS:
        getattr(checks, name)()


if __name__ == "__main__":
    main()
