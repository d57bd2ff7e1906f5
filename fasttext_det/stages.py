"""Single stages of the engine, for training, for drawing and for the tests."""

import numpy as np
from numpy.typing import ArrayLike

from fasttext_det.engine import Engine, PixelFormat
from fasttext_det.variants import active_variant, load_variant


def backdrop(array: np.ndarray, pixel_format: PixelFormat) -> int:
    """The grey level that detection lays a transparent image on."""
    module = load_variant(active_variant())
    return max(int(module.backdrop_of(module.Pixels(array, pixel_format))), 0)


class Stages:
    """Works on RGB images, for one thread. Lines are rows of left, right, y, slope, height and score."""

    def __init__(self, variant: str | None = None) -> None:
        self._module = load_variant(variant or active_variant())
        self._scratch = self._module.Scratch()

    def views(self, rgb: np.ndarray, places: ArrayLike, width: int, height: int) -> np.ndarray:
        """What the scanner sees: uint8 (N, 3, height, width), for rows of left, top and a pixel's side."""
        return self._call("cut_views", self._pixels(rgb), _rows(places, 3), width, height)

    def strips(self, rgb: np.ndarray, places: ArrayLike, columns: int, stretch: float = 1) -> np.ndarray:
        """What the refiner sees: int8 (N, 3 planes, 32, 8 * columns), for rows as in `views` and a slope.

        Letters come out `stretch` times as wide.
        """
        return self._call("cut_strips", self._pixels(rgb), _rows(places, 4), columns, stretch)

    def answers(
        self, engine: Engine, rgb: np.ndarray, place: ArrayLike, columns: int, stretch: float = 1
    ) -> np.ndarray:
        """The refiner's raw answers along one strip: int16 (columns, 6)."""
        return self._call(
            "refiner_answers", engine.searcher, self._pixels(rgb), _rows(place, 4)[0], columns, stretch
        )

    def tracks(self, responses: np.ndarray, pitch: float, line_height: float, least: int) -> np.ndarray:
        """The candidate lines in a level's uint8 responses."""
        return self._call("tracks_in", responses, pitch, line_height, least)

    def tidied(self, lines: ArrayLike, lifted: tuple[int, ...] = ()) -> np.ndarray:
        """Lines joined, rid of overlaps and in reading order. Rows `lifted` passed only for their size."""
        return self._call("tidied", _rows(lines, 6), lifted)

    def _pixels(self, rgb: np.ndarray) -> object:
        return self._module.Pixels(rgb, PixelFormat.RGB)

    def _call(self, stage: str, *arguments: object) -> np.ndarray:
        return np.asarray(getattr(self._module, stage)(self._scratch, *arguments))


def _rows(places: ArrayLike, length: int) -> np.ndarray:
    return np.ascontiguousarray(places, np.float64).reshape(-1, length)
