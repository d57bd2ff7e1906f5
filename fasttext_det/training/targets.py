"""What each network should answer at a place in a scene.

A place is a point and the line height that is looked for there. Places that fit a line are text. Places
that nearly fit count neither way. All others are not text, which includes badly cut and multi-line text.
"""

from typing import NamedTuple

import numpy as np

from fasttext_det import refiner
from fasttext_det.training.scenes import Scene


class Tolerance(NamedTuple):
    """How a place may miss a line. Distances are in units of the height that is looked for."""

    lowest: float  # the line's height
    highest: float
    offset: float  # from the line's centre
    inset: float  # at least this far inside its ends, or at its middle; negative allows overhang


class Relations(NamedTuple):
    """How each line (first axis) lies from each place, in units of the height that is looked for."""

    heights: np.ndarray
    offsets: np.ndarray  # of the line's centre, downwards
    insets: np.ndarray
    half_lengths: np.ndarray

    def within(self, tolerance: Tolerance) -> np.ndarray:
        fits = (self.heights >= tolerance.lowest) & (self.heights <= tolerance.highest)
        fits &= self.insets >= np.minimum(tolerance.inset, self.half_lengths - 0.25)
        return np.asarray(fits & (abs(self.offsets) <= tolerance.offset * self.heights))


def relate(scene: Scene, x: np.ndarray, y: np.ndarray, height: np.ndarray) -> Relations:
    corners = scene.lines.reshape(-1, 4, 2, *[1] * x.ndim)
    start, end = (corners[:, 0] + corners[:, 3]) / 2, (corners[:, 1] + corners[:, 2]) / 2
    first, last = corners[:, 3, 1] - corners[:, 0, 1], corners[:, 2, 1] - corners[:, 1, 1]
    length = np.maximum(end[:, 0] - start[:, 0], 1e-3)
    along = np.clip((x - start[:, 0]) / length, -0.1, 1.1)
    return Relations(
        heights=(first + along * (last - first)) / height,
        offsets=(start[:, 1] + along * (end[:, 1] - start[:, 1]) - y) / height,
        insets=np.minimum(x - start[:, 0], end[:, 0] - x) / height,
        half_lengths=length / 2 / height,
    )


def is_unknown(scene: Scene, x: np.ndarray, y: np.ndarray, height: np.ndarray) -> np.ndarray:
    """Where there may be text that has no label."""
    corners = scene.ignored.reshape(-1, 4, 2, *[1] * x.ndim)
    low, high, spare = corners.min(1), corners.max(1), 0.3 * height
    near = (
        (x > low[:, 0] - spare)
        & (x < high[:, 0] + spare)
        & (y > low[:, 1] - spare)
        & (y < high[:, 1] + spare)
    )
    return np.asarray((near & (height < 2.2 * (high - low)[:, 1])).any(0) | (height < scene.labelled_from))


def window_targets(
    scene: Scene, x: np.ndarray, y: np.ndarray, height: np.ndarray, fit: Tolerance, near: Tolerance
) -> np.ndarray:
    """1, -1 or 0 for windows centred on these places."""
    relations = relate(scene, x, y, height)
    either = relations.within(near).any(0) | is_unknown(scene, x, y, height)
    return np.where(relations.within(fit).any(0), 1, np.where(either, 0, -1)).astype(np.int8)


STRIP_FIT = Tolerance(lowest=0.62, highest=1.6, offset=0.33, inset=-0.3)
STRIP_NEAR = Tolerance(lowest=0.42, highest=2.6, offset=0.6, inset=-0.3)


def strip_targets(scene: Scene, strips: np.ndarray, columns: int, ink: float) -> np.ndarray:
    """The answers, (N, columns, 6), for rows of x, y, step and slope. NaN counts neither way.

    A line that fits is `ink` pixels of its strip high.
    """
    cell_width = refiner.COLUMN_WIDTH / refiner.CELLS
    left, top, step, slope = strips.astype(np.float32).T[..., None]
    along = (np.arange(columns * refiner.CELLS, dtype=np.float32) + 0.5) * cell_width
    x, y = left + along * step, top + (refiner.STRIP_HEIGHT / 2 + slope * along) * step
    height = ink * step
    cells = np.where(is_unknown(scene, x, y, height), np.nan, 0)
    edges = np.full((*x.shape, 2), np.nan)
    if len(scene.lines):
        relations = relate(scene, x, y, height)
        near = relations.within(STRIP_NEAR)
        misfit = np.where(near, abs(relations.offsets) + np.maximum(-3 * relations.insets, 0), np.inf)
        best = misfit.argmin(0)[None]
        own_height, offset, inset, fits = (
            np.take_along_axis(values, best, 0)[0] for values in (*relations[:3], relations.within(STRIP_FIT))
        )
        covered = np.clip(inset * ink / cell_width + 0.5, 0, 1)
        near = np.asarray(near.any(0))
        cells = np.where(fits, covered, np.where(near & (covered > 0), np.nan, cells))
        growth = (own_height - 1) / 2
        edges[near] = np.stack([offset - growth, offset + growth], -1)[near] * ink / refiner.EDGE_UNIT
    by_column = (len(strips), columns, refiner.CELLS)
    edges = edges.reshape(*by_column, 2)[:, :, 1:3].mean(2)
    return np.concatenate([cells.reshape(by_column), edges], axis=2).astype(np.float32)
