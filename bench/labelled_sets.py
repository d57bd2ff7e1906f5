"""The labelled sets, loaded as arrays at the size at which they are measured."""

from collections.abc import Callable, Sequence
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

from fasttext_det import Detector
from fasttext_det.evaluation import LabelledImage, Score, read_labelled_folder, score_images, split
from fasttext_det.evaluation.labels import Split
from fasttext_det.images import read_image, read_pages

SETS = ("icdar03", "web", "signs", "receipts")
ICDAR_LONG_SIDE = 768
CHOOSING_SIDES = range(672, 865, 32)  # about the 768 px at which icdar03 and signs are reported


class Sample(NamedTuple):
    labels: LabelledImage
    array: np.ndarray  # as the file has it: grey, RGB or RGBA
    bgr: np.ndarray  # opaque, as the rivals want it


Finder = Callable[[Sample], np.ndarray]


def finder_of(detector: Detector) -> Finder:
    return lambda sample: detector.detect(sample.array).boxes


def spread[Item](items: Sequence[Item], count: int | None) -> list[Item]:
    """At most `count` items, evenly spaced."""
    if count is None or count >= len(items):
        return list(items)
    return [items[number * len(items) // count] for number in range(count)]


def load_sample(labels: LabelledImage, long_side: int | None = None) -> Sample:
    with closing(read_pages(labels.path)) as pages:
        pixels = next(pages)
    if long_side:
        scale = long_side / max(pixels.width, pixels.height)
        width, height = round(pixels.width * scale), round(pixels.height * scale)
        labels = labels.scaled(width / pixels.width, height / pixels.height)
        pixels = read_image(Image.fromarray(pixels.array).resize((width, height), Image.Resampling.BICUBIC))
    rgb = np.asarray(Image.fromarray(pixels.opaque()).convert("RGB"))
    return Sample(labels, pixels.array, np.ascontiguousarray(rgb[..., ::-1]))


def _training_folder(data: Path, name: str) -> Path:
    return data / name / "train" if name == "icdar03" else data / name


def load_split(data: Path, name: str, part: Split, count: int | None = None) -> list[Sample]:
    """Training or validation images. ICDAR 2003's both come from its training half."""
    folder, long_side = _training_folder(data, name), ICDAR_LONG_SIDE if name == "icdar03" else None
    return [load_sample(each, long_side) for each in spread(split(read_labelled_folder(folder), part), count)]


def load_reported(data: Path, name: str) -> list[Sample]:
    """The images that figures are reported on: ICDAR 2003's test half, or another set's validation fifth."""
    if name != "icdar03":
        return load_split(data, name, "validation")
    return [load_sample(each, ICDAR_LONG_SIDE) for each in read_labelled_folder(data / name / "test")]


def load_for_choosing(data: Path, name: str) -> list[Sample]:
    """Validation photos at several sizes. At one, the luck of how a few lines meet the pyramid decides."""
    photos = split(read_labelled_folder(_training_folder(data, name)), "validation")
    return [load_sample(each, long_side) for each in photos for long_side in CHOOSING_SIDES]


def score(find: Finder, samples: Sequence[Sample]) -> Score:
    return score_images((sample.labels, find(sample)) for sample in samples)


def text_free_photos(data: Path, part: Split) -> list[Path]:
    return [each.path for each in split(read_labelled_folder(data / "photos"), part) if not each.texts]
