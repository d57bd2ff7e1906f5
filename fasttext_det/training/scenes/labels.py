"""Judging, on the finished image, which of the drawn lines a person could read."""

from dataclasses import dataclass

import cv2
import numpy as np

from . import colours
from .camera import MAX_BLUR_PER_HEIGHT
from .canvas import Box, Canvas, mean_and_variation, window

MIN_HEIGHT = 5.5
MAX_TILT_DEGREES = 17
# A line that the image's edge leaves with less of its height than this cannot be read.
_MIN_VISIBLE_HEIGHT = 0.75
# In grey levels, between the letters and the pixels right beside them. Small lines need more.
_MIN_CONTRAST = 11
# Lines on one row that are closer than this, in line heights, might be read as one.
_MIN_COLUMN_GAP = 1.8


@dataclass
class Scene:
    """Quads run clockwise from the top left, along pixel edges."""

    image: np.ndarray  # uint8 (H, W, 3), RGB
    lines: np.ndarray  # float32 (N, 4, 2), tight round each line's ink
    ignored: np.ndarray  # float32 (M, 4, 2), lines that count neither way; they may reach past the image
    labelled_from: float = 0  # in a real image, text lower than this may have no label
    overlooked_below: float = 0  # a photo that passes for text-free may hold a rare line lower than this


def line_heights(quads: np.ndarray) -> np.ndarray:
    return np.linalg.norm(quads[:, 3] + quads[:, 2] - quads[:, 0] - quads[:, 1], axis=1) / 2


def readable_part(quad: np.ndarray, width: int, height: int) -> np.ndarray | None:
    """A quad cut to the image, or None if too little of it is left to read."""
    if quad.min() >= 0 and (quad <= (width, height)).all():
        return quad
    along = np.linspace(0, 1, 129, dtype=np.float32)[:, None]
    top, bottom = quad[0] + along * (quad[1] - quad[0]), quad[3] + along * (quad[2] - quad[3])
    shown = np.flatnonzero((np.maximum(top, bottom)[:, 0] >= 0) & (np.minimum(top, bottom)[:, 0] <= width))
    if len(shown) < 2:
        return None
    first, last = max(shown[0] - 1, 0), min(shown[-1] + 1, len(along) - 1)
    uncut = np.stack((top[first], top[last], bottom[last], bottom[first]))
    part: np.ndarray = uncut.clip(0, (width, height)).astype(np.float32)
    heights, full_heights = (each[[3, 2], 1] - each[[0, 1], 1] for each in (part, uncut))
    long_enough = len(shown) > 0.9 * len(along) or part[1, 0] - part[0, 0] > 1.2 * heights[0]
    return part if long_enough and (heights >= _MIN_VISIBLE_HEIGHT * full_heights).all() else None


def sort_by_view(quads: np.ndarray, width: int, height: int) -> tuple[np.ndarray, np.ndarray]:
    """The readable parts of the lines that an image shows, and the lines of which it shows too little."""
    kept, lost = list[np.ndarray](), list[np.ndarray]()
    for quad in quads[(quads.max(1) > 0).all(1) & (quads.min(1) < (width, height)).all(1)]:
        part = readable_part(quad, width, height)
        if part is None:
            lost.append(quad)
        else:
            kept.append(part)
    return np.array(kept, np.float32).reshape(-1, 4, 2), np.array(lost, np.float32).reshape(-1, 4, 2)


def _stands_out(image: np.ndarray, ink: np.ndarray, quad: np.ndarray) -> bool:
    """Whether the letters differ from what borders them by more than that varies, or show in relief."""
    box = Box(*cv2.boundingRect(quad)).grown(1, 1)
    pixels, coverage = window(image, box), window(ink, box)
    letters = cv2.threshold(coverage, 0.55 * int(coverage.max()), 255, cv2.THRESH_BINARY)[1]
    near = cv2.dilate(letters, np.ones((3, 3) if box.height < 30 else (5, 5), np.uint8))
    border = cv2.bitwise_and(near, cv2.threshold(coverage, 70, 255, cv2.THRESH_BINARY_INV)[1])
    if not cv2.countNonZero(letters) or not cv2.countNonZero(border):
        return False
    face, (behind, variation) = mean_and_variation(pixels, letters)[0], mean_and_variation(pixels, border)
    needed = _MIN_CONTRAST + 50 / box.height
    if colours.contrast(face, behind) >= max(needed, 0.7 * variation):
        return True
    # Raised letters have a light side and a dark side, which cancel in the mean.
    relief = cv2.absdiff(pixels, cv2.blur(pixels, (box.height // 4 + 1,) * 2))
    shading, calm = (colours.brightness(cv2.mean(relief, part)) for part in (near, cv2.bitwise_not(near)))
    return box.height > 16 and shading > max(0.5 * needed, 1.6 * calm)


def _crowded(quads: np.ndarray, heights: np.ndarray) -> np.ndarray:
    """Which lines continue another one, at a like height, across too small a gap."""
    starts, ends = (quads[:, 0] + quads[:, 3]) / 2, (quads[:, 1] + quads[:, 2]) / 2
    step = starts[None] - ends[:, None]
    taller, shorter = np.maximum.outer(heights, heights), np.minimum.outer(heights, heights)
    close = (step[..., 0] > -0.2 * shorter) & (step[..., 0] < _MIN_COLUMN_GAP * shorter)
    close &= (abs(step[..., 1]) < 0.4 * shorter) & (taller < 1.6 * shorter)
    np.fill_diagonal(close, False)
    return np.asarray(close.any(axis=0) | close.any(axis=1))


def label(canvas: Canvas, image: np.ndarray, blur: float) -> Scene:
    """Sort the canvas's lines into readable and ignored, as they look in the damaged `image`."""
    quads = np.array(canvas.lines, np.float32).reshape(-1, 4, 2)
    heights, direction = line_heights(quads), quads[:, 1] + quads[:, 2] - quads[:, 0] - quads[:, 3]
    sound = (heights >= max(MIN_HEIGHT, blur / MAX_BLUR_PER_HEIGHT)) & ~_crowded(quads, heights)
    sound &= np.degrees(abs(np.arctan2(direction[:, 1], direction[:, 0]))) <= MAX_TILT_DEGREES
    lines, ignored = list[np.ndarray](), list[np.ndarray]()
    for quad, readable in zip(quads, sound.tolist(), strict=True):
        part = readable_part(quad, canvas.width, canvas.height)
        if readable and part is not None and _stands_out(image, canvas.ink, part):
            lines.append(part)
        elif part is not None or cv2.intersectConvexConvex(quad, canvas.bounds.corners())[0] > 0:
            ignored.append(quad)
    line_quads, ignored_quads = (np.array(each, np.float32).reshape(-1, 4, 2) for each in (lines, ignored))
    return Scene(np.ascontiguousarray(image), line_quads, ignored_quads)
