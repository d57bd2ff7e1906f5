"""The detector: it checks options and images, and leaves the search to the engine."""

import math
import os
from collections.abc import Iterator
from numbers import Integral, Real
from typing import Any

from fasttext_det.detections import Detections
from fasttext_det.engine import SMALLEST_MIN_HEIGHT, Engine, ResponseMap
from fasttext_det.images import ImageSource, read_image, read_pages
from fasttext_det.model import Model, load_model
from fasttext_det.pixels import DEFAULT_MAX_PIXELS, MAX_SIDE, Channels, Pixels

# The refiner reads lines at this height, so a JPEG reduced no further loses nothing that is looked at.
SMALLEST_REDUCED_HEIGHT = 16
MAX_THREADS = 256


class Detector:
    """Finds lines of text. One detector can serve many threads, and pickles as its model and options.

    Args:
        model: "default", "paper", the path of a model file, or a loaded model.
        min_height: the smallest line to find, in pixels of the input. Raising it saves work.
        max_height: the largest line to find.
        threshold: the lowest score to report, from 0 to 1.
        threads: how many threads work on one image.
        max_pixels: larger images are refused before they are decoded.

    Heights and the threshold default to the model's own.
    """

    def __init__(
        self,
        model: str | os.PathLike[str] | Model = "default",
        *,
        min_height: float | None = None,
        max_height: float | None = None,
        threshold: float | None = None,
        threads: int = 1,
        max_pixels: int = DEFAULT_MAX_PIXELS,
    ) -> None:
        if not isinstance(model, str | os.PathLike | Model):
            raise TypeError(f"model must be 'default', 'paper' or the path of a model file, not {model!r}")
        self._model = model if isinstance(model, Model) else load_model(model)
        min_height = self._model.min_height if min_height is None else min_height
        max_height = self._model.max_height if max_height is None else max_height
        threshold = self._model.threshold if threshold is None else threshold
        self._min_height = _number("min_height", min_height, SMALLEST_MIN_HEIGHT, MAX_SIDE)
        self._max_height = _number("max_height", max_height, SMALLEST_MIN_HEIGHT, math.inf)
        if self._max_height < self._min_height:
            raise ValueError(f"min_height ({min_height:g}) is above max_height ({max_height:g}); set both")
        self._threshold = _number("threshold", threshold, 0, 1)
        self._threads = _whole_number("threads", threads, MAX_THREADS)
        self._max_pixels = _whole_number("max_pixels", max_pixels, MAX_SIDE**2)
        self._max_reduction = max(
            factor for factor in (1, 2, 4, 8) if factor == 1 or min_height / factor >= SMALLEST_REDUCED_HEIGHT
        )
        self._engines: dict[int, Engine] = {}
        self._engine(1)  # a processor or model that cannot run fails here, not at the first image

    @property
    def min_height(self) -> float:
        return self._min_height

    @property
    def max_height(self) -> float:
        return self._max_height

    @property
    def threshold(self) -> float:
        return self._threshold

    @property
    def threads(self) -> int:
        return self._threads

    @property
    def max_pixels(self) -> int:
        return self._max_pixels

    def detect(self, image: ImageSource, *, channels: Channels = "rgb") -> Detections:
        """Find the lines in a path, bytes, a binary file, a PIL image or an array.

        `channels` is the order in an array: pass "bgr" for OpenCV's. Raises ImageError for an image that is
        damaged, is too large or has several pages, and OSError for a path that cannot be opened.
        """
        return self._detect(read_image(image, channels, self._max_pixels, self._max_reduction))

    def detect_pages(self, image: ImageSource, *, channels: Channels = "rgb") -> Iterator[Detections]:
        """Find the lines in each page of a TIFF or frame of an animation. Any other image has one page."""
        for pixels in read_pages(image, channels, self._max_pixels, self._max_reduction):
            yield self._detect(pixels)

    def has_text(self, image: ImageSource, *, channels: Channels = "rgb") -> bool:
        """Whether `detect` would find anything. It stops at the first sure line."""
        pixels = read_image(image, channels, self._max_pixels, self._max_reduction)
        return self._engine(pixels.reduction).has_text(pixels.array, pixels.format)

    def scan(self, image: ImageSource, *, channels: Channels = "rgb") -> list[ResponseMap]:
        """The scanner's response maps, one per level of the pyramid, with their scales."""
        pixels = read_image(image, channels, self._max_pixels)
        return self._engine(1).scan(pixels.array, pixels.format)

    def __repr__(self) -> str:
        return (
            f"<Detector: min_height={self._min_height:g}, max_height={self._max_height:g}, "
            f"threshold={self._threshold:g}, threads={self._threads}>"
        )

    def __getstate__(self) -> dict[str, Any]:
        # Engines are rebuilt on use, for the processor that they then run on.
        return {**self.__dict__, "_engines": {}}

    def _detect(self, pixels: Pixels) -> Detections:
        boxes, scores, quads = self._engine(pixels.reduction).detect(pixels.array, pixels.format)
        found = Detections(boxes, scores, quads, pixels.array.shape[1], pixels.array.shape[0])
        return found if pixels.reduction == 1 else found.resized(pixels.width, pixels.height)

    def _engine(self, reduction: int) -> Engine:
        """The engine for images that were decoded `reduction` times smaller than they are."""
        if reduction not in self._engines:
            engine = Engine(
                self._model,
                min_height=self._min_height / reduction,
                max_height=self._max_height / reduction,
                threshold=self._threshold,
                threads=self._threads,
            )
            self._engines.setdefault(reduction, engine)  # never replaced: C callers may point into the first
        return self._engines[reduction]


def _number(name: str, value: object, lowest: float, highest: float) -> float:
    if isinstance(value, bool) or not isinstance(value, Real):
        raise TypeError(f"{name} must be a number, not {value!r}")
    if not lowest <= float(value) <= highest:
        allowed = f"at least {lowest}" if highest == math.inf else f"from {lowest} to {highest}"
        raise ValueError(f"{name} must be {allowed}, not {value}")
    return float(value)


def _whole_number(name: str, value: object, highest: int) -> int:
    if not isinstance(value, Integral):
        raise TypeError(f"{name} must be a whole number, not {value!r}")
    return int(_number(name, value, 1, highest))
