"""Painting a line onto a canvas: colour, outline, shadow, relief and wear."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from . import colours
from .backgrounds import gradient, noise
from .canvas import Box, Canvas, mean_and_variation, solid, window
from .colours import Colour
from .dice import Dice

# In pixels: from this height up, letters can be read by their shading alone, or on a busy background.
_LARGE_LINE = 20


@dataclass
class Ink:
    colour: Colour
    second_colour: Colour | None = None
    split: bool = False  # the second colour takes over part-way along, instead of fading in
    outline: Colour | None = None
    shadow: Colour | None = None
    relief: str | None = None  # how the shadow falls: "soft", "hard", "glow" or "deep"
    bevel: float = 0  # grey levels by which the letters' edges catch the light, or lose it
    opacity: float = 1
    wear: str | None = None  # "worn", "dotted" or "streaked"
    underlined: bool = False
    depth: float = 0.06  # of the outline and shadow, in line heights


def choose_ink(dice: Dice, canvas: Canvas, box: Box, faint: float = 0.0, fancy: float = 0.0) -> Ink:
    """Ink that shows against what lies in `box`, with the given chances of low contrast and of effects."""
    behind = window(canvas.image, box)
    if not behind.size:
        return Ink(colours.dark(dice))
    mean, busyness = mean_and_variation(behind)
    needed = dice.choice((65, 90, 125)) + 1.6 * busyness
    ink = Ink(colours.against(dice, mean, needed), depth=dice.uniform(0.035, 0.09))
    reached = colours.contrast(ink.colour, mean)
    large = box.height >= _LARGE_LINE
    if large and busyness < 25 and dice.chance(fancy / 5):  # cast, carved or stamped: little or no paint
        bevel, opacity = dice.log_uniform(30, 130) + 2 * busyness, dice.choice((0, dice.uniform(0.05, 0.4)))
        return Ink(ink.colour, bevel=bevel, opacity=opacity, depth=ink.depth)
    if reached < (dice.uniform(1.5, 2.6) if large else 2.6) * busyness:
        ink.outline = colours.against(dice, ink.colour, 140)
    elif dice.chance(faint if box.height > 12 else faint / 3):
        share = min((dice.uniform(20 if large else 28, 60) + 2 * busyness) / reached, 1)
        if dice.chance(0.5):
            ink.opacity = share
        else:
            ink.colour = colours.mix(mean, ink.colour, share)
    elif dice.chance(faint / 3):
        ink.colour = _same_brightness(dice, mean, 32 + 2 * busyness) or ink.colour
    if ink.opacity == 1 and dice.chance(fancy):  # an outline or a shadow would show through thin ink
        for _ in range(2 if box.height > 20 and dice.chance(0.35) else 1):
            _decorate(dice, ink, colours.shade(mean, 0), needed)
    return ink


def _same_brightness(dice: Dice, background: list[float], needed: float) -> Colour | None:
    for _ in range(12):
        colour = colours.vivid(dice)
        level = abs(colours.brightness(colour) - colours.brightness(background)) < 20
        if level and colours.contrast(colour, background) >= needed:
            return colour
    return None


def _decorate(dice: Dice, ink: Ink, background: Colour, needed: float) -> None:
    effect = dice.weighted(
        {"outline": 2, "hollow": 0.4, "relief": 3.4, "bevel": 1.2, "colours": 2.5, "wear": 1.6, "rule": 0.6}
    )
    if effect == "outline":
        ink.outline = colours.against(dice, ink.colour, 100)
    elif effect == "hollow":
        ink.outline, ink.colour = ink.outline or ink.colour, background if ink.outline is None else ink.colour
    elif effect == "relief":
        ink.relief = dice.choice(("soft", "hard", "glow", "deep", "deep"))
        ink.shadow = (
            ink.colour if ink.relief == "glow" else colours.shade(background, -dice.uniform(0.5, 0.9))
        )
        if ink.relief == "deep" and dice.chance(0.6):  # the letters' own sides
            ink.shadow = colours.shade(ink.colour, dice.choice((-1, -1, 1)) * dice.uniform(0.3, 0.7))
        elif ink.relief != "glow" and colours.contrast(ink.colour, ink.shadow) < 60:
            ink.shadow = colours.mix(background, ink.colour, 0.35)
    elif effect == "bevel":
        ink.bevel = dice.uniform(40, 140)
    elif effect == "colours":
        ink.second_colour, ink.split = colours.against(dice, background, needed), dice.chance(0.55)
        # A fade from darker than the background to lighter would vanish half-way.
        if (
            not ink.split
            and colours.contrast(colours.mix(ink.colour, ink.second_colour, 0.5), background) < needed
        ):
            ink.second_colour = colours.mix(ink.colour, background, 0.35)
    elif effect == "wear":
        ink.wear = dice.choice(("worn", "worn", "dotted"))
    else:
        ink.underlined = True


def _wear(dice: Dice, mask: np.ndarray, how: str) -> np.ndarray:
    height, width = mask.shape
    if how == "dotted":
        if height < 15:
            return mask
        pitch = max(height // 9, 2)
        dots: np.ndarray = cv2.dilate(mask, np.ones((2, 2), np.uint8))
        dots[::pitch] //= 3
        dots[:, ::pitch] //= 3
        return dots
    speck = max(height * dice.uniform(0.03, 0.15), 1)
    patches = noise(dice, width, height, (speck, 60 if how == "streaked" else speck))[..., 0]
    kept = np.clip((patches.astype(np.float32) - dice.uniform(60, 95)) / 35, 0.2 if height > 18 else 0.55, 1)
    return (mask * kept).astype(np.uint8)


def _face_paint(dice: Dice, mask: np.ndarray, ink: Ink) -> Colour | np.ndarray:
    if ink.second_colour is None:
        return ink.colour
    height, width = mask.shape
    if not ink.split:
        return gradient(dice, width, height, ink.colour, ink.second_colour)
    gaps = np.flatnonzero(mask.max(axis=0) < 64)
    paint = solid(width, height, ink.colour)
    if len(gaps):
        paint[:, dice.choice(gaps.tolist()) :] = ink.second_colour
    return paint


def _cast_shadow(dice: Dice, canvas: Canvas, mask: np.ndarray, x: int, y: int, ink: Ink, depth: int) -> None:
    assert ink.shadow is not None
    side = dice.choice((-1, 0, 1, 1))
    if ink.relief in ("soft", "glow"):
        reach = 2 * depth + 1
        padded = cv2.copyMakeBorder(mask, reach, reach, reach, reach, cv2.BORDER_CONSTANT)
        shift = depth if ink.relief == "soft" else 0
        blurred = cv2.blur(padded, (2 * reach - 1, 2 * reach - 1))
        canvas.blend(blurred, x - reach + side * shift, y - reach + shift, ink.shadow, 1 if shift else 0.6)
        return
    for step in range(1, 2 * depth, max(depth // 3, 1)) if ink.relief == "deep" else (depth,):
        canvas.blend(mask, x + side * step, y + step, ink.shadow)


def _light_edges(dice: Dice, canvas: Canvas, mask: np.ndarray, x: int, y: int, ink: Ink) -> None:
    """Shade the letters as raised or sunken shapes under a slanting light."""
    sigma = max(ink.depth * len(mask) * dice.uniform(0.2, 0.6), 0.5)
    reach = math.ceil(2 * sigma)
    padded = cv2.copyMakeBorder(mask, reach, reach, reach, reach, cv2.BORDER_CONSTANT)
    heights = cv2.GaussianBlur(padded.astype(np.float32), (2 * reach + 1, 2 * reach + 1), sigma)
    across, down = (cv2.Sobel(heights, -1, order, 1 - order) for order in (1, 0))
    angle = dice.uniform(0, 2 * math.pi)
    light = math.cos(angle) * across + math.sin(angle) * down
    light -= dice.uniform(0, 0.5) * cv2.magnitude(across, down)  # dirt and shade gather along every edge
    light *= ink.bevel / max(float(abs(light).max()), 1)
    canvas.brighten(light, x - reach, y - reach)


def write(dice: Dice, canvas: Canvas, mask: np.ndarray, x: int, y: int, ink: Ink) -> None:
    """Paint a line's mask with its top left at (x, y), and label it."""
    height, width = mask.shape
    box, body = Box(x, y, width, height), mask
    depth = max(round(ink.depth * height), 1)
    if ink.outline is not None:
        box = box.grown(depth, depth)
        disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * depth + 1, 2 * depth + 1))
        body = cv2.dilate(cv2.copyMakeBorder(mask, depth, depth, depth, depth, cv2.BORDER_CONSTANT), disc)
    if ink.shadow is not None:
        _cast_shadow(dice, canvas, body, box.x, box.y, ink, depth)
    if ink.outline is not None:
        canvas.blend(body, box.x, box.y, ink.outline)
    if ink.underlined:
        canvas.fill(Box(x, box.bottom + depth - 1 + (height > 12), width, depth), ink.colour)
    face = _wear(dice, mask, ink.wear) if ink.wear else mask
    canvas.blend(face, x, y, _face_paint(dice, mask, ink), ink.opacity)
    if ink.bevel:
        _light_edges(dice, canvas, mask, x, y, ink)
    canvas.mark_ink(mask, x, y)
    canvas.lines.append(box.corners())
