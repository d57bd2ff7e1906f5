"""An image under construction, which carries its lines' labels through every move."""

from functools import cache
from typing import NamedTuple

import cv2
import numpy as np

from .colours import Colour, brightness
from .dice import Dice


class Box(NamedTuple):
    x: int
    y: int
    width: int
    height: int

    @property
    def right(self) -> int:
        return self.x + self.width

    @property
    def bottom(self) -> int:
        return self.y + self.height

    def grown(self, across: float, down: float) -> Box:
        x, y = int(across), int(down)
        return Box(self.x - x, self.y - y, self.width + 2 * x, self.height + 2 * y)

    def overlap(self, other: Box) -> Box:
        x, y = max(self.x, other.x), max(self.y, other.y)
        return Box(x, y, max(min(self.right, other.right) - x, 0), max(min(self.bottom, other.bottom) - y, 0))

    def touches(self, other: Box) -> bool:
        return (
            self.x < other.right and other.x < self.right and self.y < other.bottom and other.y < self.bottom
        )

    def corners(self) -> np.ndarray:
        left, top, right, bottom = self.x, self.y, self.right, self.bottom
        return np.array([(left, top), (right, top), (right, bottom), (left, bottom)], np.float32)


def bounding_box(points: np.ndarray) -> Box:
    (left, top), (right, bottom) = np.floor(points.min(axis=0)), np.ceil(points.max(axis=0))
    return Box(int(left), int(top), int(right - left), int(bottom - top))


def solid(width: int, height: int, colour: Colour) -> np.ndarray:
    image = np.empty((height, width, 3), np.uint8)
    cv2.rectangle(image, (0, 0), (width, height), colour, cv2.FILLED)
    return image


def window(image: np.ndarray, box: Box) -> np.ndarray:
    """A view of the part of `box` that lies in the image."""
    return image[max(box.y, 0) : max(box.bottom, 0), max(box.x, 0) : max(box.right, 0)]


def _placed(image: np.ndarray, patch: np.ndarray, x: int, y: int) -> tuple[np.ndarray, Box]:
    """The view of the image that a patch at (x, y) covers, and the part of the patch that covers it."""
    target = window(image, Box(x, y, patch.shape[1], patch.shape[0]))
    return target, Box(max(-x, 0), max(-y, 0), target.shape[1], target.shape[0])


def mean_and_variation(pixels: np.ndarray, mask: np.ndarray | None = None) -> tuple[list[float], float]:
    """The mean colour, and the standard deviation in grey levels."""
    mean, deviation = cv2.meanStdDev(pixels, mask=mask)
    return mean.ravel().tolist(), brightness(deviation.ravel().tolist())


@cache
def _rounded_corner(radius: int) -> np.ndarray:
    offsets = np.arange(radius, dtype=np.float32) + 0.5
    return (255 * np.clip(radius + 0.5 - np.hypot(offsets[:, None], offsets), 0, 1)).astype(np.uint8)


def rounded_mask(width: int, height: int, radius: float) -> np.ndarray:
    mask = np.full((height, width), 255, np.uint8)
    reach = int(min(radius, width / 2, height / 2))
    if reach:
        corner = _rounded_corner(reach)
        mask[-reach:, -reach:], mask[:reach, -reach:] = corner, corner[::-1]
        mask[-reach:, :reach], mask[:reach, :reach] = corner[:, ::-1], corner[::-1, ::-1]
    return mask


class Canvas:
    def __init__(self, image: np.ndarray) -> None:
        self.image = image
        self.height, self.width = image.shape[:2]
        self.bounds = Box(0, 0, self.width, self.height)
        self.ink = np.zeros(image.shape[:2], np.uint8)  # where letters are, to judge legibility at the end
        self.lines: list[np.ndarray] = []
        self.taken: list[Box] = []

    def is_free(self, box: Box) -> bool:
        return not any(map(box.touches, self.taken))

    def find_room(self, dice: Dice, width: int, height: int, gap: float = 0, spill: float = 0) -> Box | None:
        """Claim a place `gap` clear of others on both sides, with up to `spill` of it outside the image."""
        for _ in range(8):
            x = dice.between(-spill * width, self.width - (1 - spill) * width)
            y = dice.between(-spill * height, self.height - (1 - spill) * height)
            box = Box(x, y, width, height)
            if self.is_free(box.grown(gap, 1)):
                self.taken.append(box.grown(gap, 1))
                return box
        return None

    def fill(self, box: Box, colour: Colour, radius: float = 0, opacity: float = 1) -> None:
        if box.width < 1 or box.height < 1:
            return
        if radius < 1 and opacity == 1:
            cv2.rectangle(self.image, box, colour, cv2.FILLED)
        else:
            self.blend(rounded_mask(box.width, box.height, radius), box.x, box.y, colour, opacity)

    def blend(self, mask: np.ndarray, x: int, y: int, paint: Colour | np.ndarray, opacity: float = 1) -> None:
        """Lay a colour, or an image of the mask's size, through `mask`."""
        target, visible = _placed(self.image, mask, x, y)
        if not target.size:
            return
        source = window(paint, visible) if isinstance(paint, np.ndarray) else solid(*visible[2:], paint)
        weights = window(mask, visible) * np.float32(opacity / 255)
        target[:] = cv2.blendLinear(source, target, weights, 1 - weights)

    def brighten(self, levels: np.ndarray, x: int, y: int) -> None:
        """Add grey levels, which may be negative."""
        target, visible = _placed(self.image, levels, x, y)
        target[:] = (target + window(levels, visible)[..., None]).clip(0, 255)

    def mark_ink(self, mask: np.ndarray, x: int, y: int) -> None:
        target, visible = _placed(self.ink, mask, x, y)
        target |= window(mask, visible)

    def inset(self, other: Canvas, x: int, y: int) -> None:
        """Copy `other`, which must fit, with its top left at (x, y)."""
        window(self.image, other.bounds._replace(x=x, y=y))[:] = other.image
        self.mark_ink(other.ink, x, y)
        self.lines += [line + np.array((x, y), np.float32) for line in other.lines]

    def paste(self, other: Canvas, quad: np.ndarray, shape: np.ndarray | None = None) -> None:
        """Lay `other` in perspective, with its corners on `quad`, through the mask `shape`."""
        area = bounding_box(quad).overlap(self.bounds)
        if not area.width or not area.height:
            return
        source = other.bounds.corners()
        # OpenCV warps between pixel centres, while labels run along pixel edges.
        pixels = cv2.getPerspectiveTransform(source - 0.5, (quad - 0.5 - (area.x, area.y)).astype(np.float32))
        size = area.width, area.height
        if shape is None:
            target = window(self.image, area)
            target[:] = cv2.warpPerspective(
                other.image, pixels, size, target.copy(), borderMode=cv2.BORDER_TRANSPARENT
            )
        else:
            image = cv2.warpPerspective(other.image, pixels, size, borderMode=cv2.BORDER_REPLICATE)
            self.blend(cv2.warpPerspective(shape, pixels, size), area.x, area.y, image)
        self.mark_ink(cv2.warpPerspective(other.ink, pixels, size), area.x, area.y)
        if other.lines:
            edges = cv2.getPerspectiveTransform(source, quad.astype(np.float32))
            self.lines += list(cv2.perspectiveTransform(np.stack(other.lines), edges))

    def cropped(self, box: Box) -> Canvas:
        box = box.overlap(self.bounds)
        part = Canvas(window(self.image, box).copy())
        part.ink = window(self.ink, box).copy()
        part.lines = [line - np.array((box.x, box.y), np.float32) for line in self.lines]
        return part
