"""Pictograms, arrows and logo shapes: as bold and flat as letters, but not text."""

import math

import cv2
import numpy as np

from .canvas import Box, Canvas
from .colours import Colour
from .dice import Dice

_SIDE = 64
_CENTRE = (_SIDE // 2, _SIDE // 2)
# Nothing here is a bare ring, bar or cross, which could fairly be read as O, I or X.
_SILHOUETTES = (
    ((2, 24), (34, 24), (34, 6), (62, 32), (34, 58), (34, 40), (2, 40)),  # arrow
    ((2, 28), (42, 28), (26, 10), (38, 10), (62, 32), (38, 54), (26, 54), (42, 36), (2, 36)),  # road arrow
    ((10, 4), (58, 32), (10, 60)),  # play
    (
        (32, 3),
        (62, 32),
        (54, 32),
        (54, 60),
        (38, 60),
        (38, 42),
        (26, 42),
        (26, 60),
        (10, 60),
        (10, 32),
        (2, 32),
    ),
    ((32, 60), (4, 28), (4, 14), (16, 5), (32, 17), (48, 5), (60, 14), (60, 28)),  # heart
    ((8, 6), (32, 2), (56, 6), (54, 40), (32, 62), (10, 40)),  # shield
    ((4, 22), (18, 22), (40, 4), (40, 60), (18, 42), (4, 42)),  # loudspeaker
    ((2, 36), (10, 28), (24, 42), (54, 8), (62, 16), (24, 58)),  # tick
)


def _polygon(mask: np.ndarray, points: object, value: int = 255) -> None:
    cv2.fillPoly(mask, [np.array(points, np.int32)], value)


def _silhouette(dice: Dice, mask: np.ndarray) -> None:
    _polygon(mask, dice.choice(_SILHOUETTES))
    mask[:] = np.rot90(mask, dice.choice((0, 0, 1, 2, 3))).copy()


def _star(dice: Dice, mask: np.ndarray) -> None:
    points, inner = dice.between(4, 10), dice.uniform(11, 25)
    angles = np.arange(2 * points) * math.pi / points
    radii = np.tile((31, inner), points)
    _polygon(mask, np.stack((32 + radii * np.sin(angles), 32 - radii * np.cos(angles)), axis=1))
    if dice.chance(0.3):
        cv2.circle(mask, _CENTRE, int(inner / 2), 0, cv2.FILLED)


def _person(dice: Dice, mask: np.ndarray) -> None:
    cv2.circle(mask, (32, 8), 7, 255, cv2.FILLED)
    _polygon(mask, ((24, 17), (40, 17), (dice.between(38, 48), 42), (dice.between(16, 26), 42)))
    for side in (-1, 1):
        cv2.line(mask, (32 + 8 * side, 19), (32 + side * dice.between(12, 24), dice.between(14, 38)), 255, 4)
        cv2.line(mask, (32 + 4 * side, 40), (32 + side * dice.between(4, 16), 60), 255, 6)


def _device(dice: Dice, mask: np.ndarray) -> None:
    """An outlined envelope, camera, list or grid."""
    top, stroke = dice.between(4, 16), dice.between(2, 5)
    cv2.rectangle(mask, (4, top), (60, 64 - top), 255, stroke)
    inside = dice.between(0, 3)
    if inside == 0:
        cv2.polylines(mask, [np.array(((4, top), (32, 36), (60, top)), np.int32)], False, 255, stroke)
    elif inside == 1:
        cv2.circle(mask, _CENTRE, 10, 255, stroke)
    else:
        for place in (24, 32, 40):
            cv2.line(mask, (12, place), (52, place), 255, stroke - 1)
        if inside == 3:
            mask |= mask.T.copy()


def _emblem(dice: Dice, mask: np.ndarray) -> None:
    for step in range(dice.between(3, 6)):
        centre = dice.between(18, 46), dice.between(18, 46)
        axes = dice.between(6, 22), dice.between(4, 18)
        value = 0 if step % 3 == 2 else 255
        cv2.ellipse(mask, centre, axes, dice.uniform(0, 180), 0, dice.choice((180, 360)), value, cv2.FILLED)
    if dice.chance(0.6):
        mask |= mask[:, ::-1].copy()


def icon_mask(dice: Dice, side: int) -> np.ndarray:
    mask = np.zeros((_SIDE, _SIDE), np.uint8)
    dice.weighted({_silhouette: 4, _star: 1.5, _person: 1, _device: 1.5, _emblem: 2.5})(dice, mask)
    if dice.chance(0.35):
        badge = np.zeros_like(mask)
        if dice.chance(0.6):
            cv2.circle(badge, _CENTRE, 29, 255, dice.choice((cv2.FILLED, 4)))
        else:
            badge[2:-2, 2:-2] = 255
        badge[12:52, 12:52] = cv2.absdiff(badge[12:52, 12:52], cv2.resize(mask, (40, 40)))
        mask = badge
    return cv2.resize(cv2.blur(mask, (_SIDE // side + 1,) * 2), (side, side))


def draw_icons(dice: Dice, canvas: Canvas, box: Box, colour: Colour) -> None:
    """As many icons of the box's height as fit along it: all alike, as in a rating, or all different."""
    side = max(box.height, 4)
    mask, alike = icon_mask(dice, side), dice.chance(0.35)
    for x in range(box.x, box.right - side + 1, int(side * dice.uniform(1.1, 2))):
        canvas.blend(mask if alike or x == box.x else icon_mask(dice, side), x, box.y, colour)
