"""The compiled engine's Python face: pixels in, arrays of results out. Detector checks the input."""

import enum
from typing import NamedTuple

import numpy as np

from fasttext_det import refiner, scanner
from fasttext_det.model import SETTING_RANGES, SMALLEST_MIN_HEIGHT, Model
from fasttext_det.variants import active_variant, load_variant

__all__ = ["SMALLEST_MIN_HEIGHT", "Engine", "PixelFormat", "ResponseMap"]

BOX = np.dtype([("box", np.int32, 4), ("score", np.float32), ("quad", np.float32, (4, 2))])


class PixelFormat(enum.IntEnum):
    GREY = 0
    RGB = 1
    BGR = 2
    RGBA = 3
    BGRA = 4


class ResponseMap(NamedTuple):
    """The scanner's answers on one level of the pyramid.

    `responses[row, column]` is for the window centred on `((column + 0.5) * pitch, (row + 0.5) * pitch)`
    in the image.
    """

    responses: np.ndarray  # float32, from -1 (no text) to 1 (text)
    scale: float  # the level's size over the image's

    @property
    def pitch(self) -> float:
        return scanner.WINDOW_STEP / self.scale


class Engine:
    """A model, packed for one variant. Threads may share it. `options` replace the model's settings."""

    def __init__(
        self,
        model: Model,
        *,
        threads: int = 1,
        skip_flat: bool = True,
        variant: str | None = None,
        **options: float,
    ) -> None:
        self._module = load_variant(variant or active_variant())
        settings = {name: getattr(model, name) for name in SETTING_RANGES}
        settings |= {**options, "threads": threads, "skip_flat": skip_flat}
        layers = (
            [] if weights is None else refiner.to_integers(weights)
            for weights in (model.refiner_weights, model.judge_weights)
        )
        self.searcher = self._module.Searcher(scanner.pack(model.scanner_weights), *layers, settings)

    def detect(
        self, array: np.ndarray, pixel_format: PixelFormat
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Boxes, scores and quads, in reading order."""
        found = np.frombuffer(self.searcher.detect(self._module.Pixels(array, pixel_format)), BOX)
        return found["box"].copy(), found["score"].copy(), found["quad"].copy()

    def has_text(self, array: np.ndarray, pixel_format: PixelFormat) -> bool:
        return bool(self.searcher.has_text(self._module.Pixels(array, pixel_format)))

    def scan(self, array: np.ndarray, pixel_format: PixelFormat) -> list[ResponseMap]:
        zero = np.float32(scanner.TOPS[-1] / 2)
        return [
            ResponseMap(np.divide(responses, zero, dtype=np.float32) - 1, scanner.WINDOW_STEP / pitch)
            for responses, pitch in self.searcher.scan(self._module.Pixels(array, pixel_format))
        ]

    def lines(self, rgb: np.ndarray, *, checked: bool = True) -> np.ndarray:
        """Rows of left, right, y, slope, height and score: unpadded lines, or the scanner's candidates."""
        lines: np.ndarray = self.searcher.lines(self._module.Pixels(rgb, PixelFormat.RGB), checked)
        return lines
