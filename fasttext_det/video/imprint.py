"""Tell whether a line of text is in another frame, from a few thousand pixels on the edges of its strokes.

Burned-in ink keeps its colour while the background moves or cuts. So each probe is a pixel of ink with a
contrasting neighbour, and only the ink is expected to stay as it was.
"""

from typing import NamedTuple

import numpy as np

from fasttext_det.detections import Box
from fasttext_det.video.pictures import Picture

# In grey levels.
_LEAST_CONTRAST = 12
_VISIBLE_CONTRAST = 5
_FAINT_CONTRAST = 40  # below this, the line may stand out by colour instead

# A window is two cells, about one letter.
_CELL_PER_HEIGHT = 0.3
_PROBES_PER_CELL = 40
_LEAST_PROBES = 12
_MOST_READS = 500_000  # of probes, over all the shifts of one search
_INK_TOLERANCE = 0.45  # the share of its contrast that ink may lose to compression
_CHANGED_LETTER = 0.35  # the share of a window's ink whose loss means another letter
_INTACT_LETTER = 0.8
_LEAST_VISIBLE = 0.3
_SAME_EDGES = 0.85
_FOUND_AGAIN = 0.6  # the share of their contrast that strokes keep in a new place

# In pixels.
_JITTER = 2
_FURTHEST_TRAVEL = 24


class _Probes(NamedTuple):
    """The light strokes of a line (`sign` 1), or its dark ones (-1). Outlined text has both."""

    sign: int
    places: np.ndarray  # (2, N) indices in the flat plane: the ink, and its neighbour
    floors: np.ndarray  # the least that sign * ink may be
    cells: np.ndarray
    cell_count: int

    def read(self, plane: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Whether each probe has kept its ink, and its contrast."""
        ink, neighbour = plane.take(self.places).astype(np.int16) * self.sign
        return ink >= self.floors, ink - neighbour

    def per_window(self, values: np.ndarray | None = None) -> np.ndarray:
        sums = np.bincount(self.cells, values, self.cell_count)
        return sums[1:] + sums[:-1]

    def only(self, chosen: np.ndarray) -> _Probes:
        return self._replace(
            places=self.places[:, chosen], floors=self.floors[chosen], cells=self.cells[chosen]
        )


class Imprint:
    """`ink` is whichever of the light and dark strokes the background has less of; `rim` is the other."""

    def __init__(self, plane_index: int, ink: _Probes, rim: _Probes) -> None:
        self._plane_index, self._ink, self._rim = plane_index, ink, rim
        self._bearable_loss = np.maximum(_CHANGED_LETTER * ink.per_window(), _LEAST_PROBES / 2)
        self._intact_rim = np.maximum(_INTACT_LETTER * rim.per_window(), _LEAST_PROBES)

    def is_in(self, picture: Picture) -> bool:
        """Whether every letter is still there."""
        plane = picture.planes[self._plane_index]
        kept, contrast = self._ink.read(plane)
        if np.count_nonzero(kept & (contrast >= _VISIBLE_CONTRAST)) < _LEAST_VISIBLE * len(kept):
            return False
        changed = self._ink.per_window(~kept) > self._bearable_loss
        if not changed.any():
            return True
        # Where the rim is intact, what changed was background that had passed for ink.
        kept, contrast = self._rim.read(plane)
        intact = self._rim.per_window(kept & (contrast >= _LEAST_CONTRAST)) >= self._intact_rim
        return bool(intact[changed].all())

    def edges_are_in(self, picture: Picture) -> bool:
        """Whether nearly all the strokes still show, in whatever shade."""
        _, contrast = self._ink.read(picture.planes[self._plane_index])
        return bool((contrast >= _VISIBLE_CONTRAST).mean() >= _SAME_EDGES)

    def has_moved_in(self, picture: Picture) -> bool:
        """Whether the strokes fit better a pixel or two from where they were."""
        contrasts = self._shifted_contrasts(picture, _JITTER)
        return bool(contrasts.argmax() != contrasts.size // 2)

    def has_travelled_in(self, picture: Picture, sharpness: float) -> bool:
        """Whether strokes of this `sharpness` plainly stand elsewhere, further off than film jitters."""
        least = _FOUND_AGAIN * sharpness
        if self.sharpness_in(picture) >= least:
            return False
        contrasts = self._shifted_contrasts(picture, _FURTHEST_TRAVEL)
        shift = np.subtract(np.unravel_index(contrasts.argmax(), contrasts.shape), _FURTHEST_TRAVEL)
        return bool(contrasts.max() >= least and abs(shift).max() > _JITTER)

    def _shifted_contrasts(self, picture: Picture, reach: int) -> np.ndarray:
        """The mean contrast at each shift, down and across, of up to `reach` pixels either way."""
        plane, steps = picture.planes[self._plane_index], np.arange(-reach, reach + 1)
        shifts = np.add.outer(steps * plane.shape[1], steps)[..., None, None]
        places = self._ink.places[:, _thinned(np.arange(len(self._ink.cells)), _MOST_READS // shifts.size)]
        shades = plane.take(places + shifts, mode="clip").mean(axis=3)
        contrasts: np.ndarray = self._ink.sign * (shades[..., 0] - shades[..., 1])
        return contrasts

    def sharpness_in(self, picture: Picture) -> float:
        return float(self._ink.read(picture.planes[self._plane_index])[1].mean())


def take_imprint(picture: Picture, box: Box) -> Imprint | None:
    """None if the box holds no strokes."""
    patch = _Patch(picture, 0, box)
    if patch.contrast < _FAINT_CONTRAST:
        colour = max((_Patch(picture, index, box) for index in (1, 2)), key=lambda each: each.contrast)
        patch = colour if colour.contrast > 1.5 * patch.contrast else patch
    (light, clear_light), (dark, clear_dark) = patch.strokes(1), patch.strokes(-1)
    # Most captions are light, and their thin dark outlines suffer more from compression. A thin stroke
    # has fewer pixels than the background on its two sides, which must not be taken for the ink.
    if 3 * np.count_nonzero(clear_light) >= np.count_nonzero(clear_dark):
        ink, clear, rim = light, clear_light, dark
    else:
        ink, clear, rim = dark, clear_dark, light
    if np.count_nonzero(clear) >= 2 * _LEAST_PROBES:
        ink = ink.only(clear)
    return Imprint(patch.plane_index, ink, rim) if len(ink.cells) >= _LEAST_PROBES else None


class _Patch:
    """A box of one plane, with each pixel's four neighbours at about an outline's width."""

    def __init__(self, picture: Picture, plane_index: int, box: Box) -> None:
        self.plane_index, self._plane = plane_index, picture.planes[plane_index]
        x0, y0, x1, y1 = (
            (box[0] // 2, box[1] // 2, (box[2] + 1) // 2, (box[3] + 1) // 2) if plane_index else box
        )
        height, width = self._plane.shape
        reach = max(2, round((y1 - y0) / 14))
        self._rows = np.arange(y0 - reach, y1 + reach).clip(0, height - 1)
        self._columns = np.arange(x0 - reach, x1 + reach).clip(0, width - 1)
        self._padded = self._plane[self._rows].take(self._columns, axis=1)
        self._reach, self._cell_width = reach, max(3, round(_CELL_PER_HEIGHT * (y1 - y0)))
        inner, before, after = slice(reach, -reach), slice(-2 * reach), slice(2 * reach, None)
        self._pixels = self._padded[inner, inner]
        sides = ((inner, before), (inner, after), (before, inner), (after, inner))
        self._neighbours = np.stack([self._padded[side] for side in sides])
        self._drops = {
            1: self._pixels.astype(np.int16) - self._neighbours.min(axis=0),
            -1: self._neighbours.max(axis=0).astype(np.int16) - self._pixels,
        }
        sample = self._drops[1].ravel()[::3]
        self.contrast = int(np.partition(sample, int(0.93 * len(sample)))[int(0.93 * len(sample))])

    def strokes(self, sign: int) -> tuple[_Probes, np.ndarray]:
        """The probes, and which of them stand where the background is of another shade."""
        drops, (_, width) = self._drops[sign].ravel(), self._pixels.shape
        cell_count = width // self._cell_width + 2
        edges = np.flatnonzero(drops >= max(_LEAST_CONTRAST, 0.25 * self.contrast))
        edges = _thinned(edges, 2 * _PROBES_PER_CELL * cell_count)
        shades = self._pixels.ravel()[edges].astype(np.int16)
        # Ink is of one shade: the commonest on strong edges.
        spread = max(6, round(0.1 * self.contrast))
        votes = np.bincount(shades, np.square(drops[edges], dtype=np.float64), 256)
        shade = int(np.convolve(votes, np.bartlett(2 * spread + 1), "same").argmax())
        inked = np.abs(shades - shade) <= spread
        edges, shades = edges[inked], shades[inked]

        y, x = np.divmod(edges, width)
        side = (self._neighbours[:, y, x].astype(np.int16) * sign).argmin(axis=0)
        dx, dy = self._reach * np.array([[0, 2, 1, 1], [1, 1, 0, 2]])[:, side]
        rows, columns = self._rows[[y + self._reach, y + dy]], self._columns[[x + self._reach, x + dx]]
        floors = sign * shades - np.maximum(_INK_TOLERANCE * drops[edges], _LEAST_CONTRAST - 2).astype(
            np.int16
        )
        probes = _Probes(
            sign, rows * self._plane.shape[1] + columns, floors, x // self._cell_width, cell_count
        )

        margins = self._padded[[0, -1], self._reach : -self._reach].astype(np.int16)
        run = np.ones(2 * self._cell_width + 1) / (2 * self._cell_width + 1)
        alike = [np.convolve(np.abs(row - shade) <= 2 * spread, run)[x + self._cell_width] for row in margins]
        return probes, np.maximum(*alike) < 0.5


def _thinned(indices: np.ndarray, count: int) -> np.ndarray:
    return indices if len(indices) <= count else indices[np.arange(count) * len(indices) // count]
