"""Colours as signs and screens use them, and contrast as the eye sees it."""

import colorsys
import math
from collections.abc import Sequence

from .dice import Dice

Colour = tuple[int, int, int]


def _from_hsv(hue: float, saturation: float, value: float) -> Colour:
    red, green, blue = colorsys.hsv_to_rgb(hue, saturation, value)
    return int(red * 255), int(green * 255), int(blue * 255)


def light(dice: Dice) -> Colour:
    return _from_hsv(dice.random(), 0.2 * dice.random() ** 3, 1 - 0.25 * dice.random() ** 2)


def dark(dice: Dice) -> Colour:
    return _from_hsv(dice.random(), 0.7 * dice.random() ** 2, 0.28 * dice.random())


def muted(dice: Dice) -> Colour:
    return _from_hsv(dice.random(), 0.45 * dice.random() ** 1.5, dice.uniform(0.25, 0.85))


def vivid(dice: Dice) -> Colour:
    # Red, yellow and blue are the signwriter's favourites.
    hue = dice.choice((0, 0.13, 0.61, dice.random(), dice.random())) + dice.spread(0.03)
    return _from_hsv(hue % 1, dice.uniform(0.55, 1), dice.uniform(0.45, 1))


def surface(dice: Dice) -> Colour:
    return dice.weighted({light: 3, dark: 1.7, muted: 2.3, vivid: 3})(dice)


def mix(first: Sequence[float], second: Sequence[float], share: float) -> Colour:
    """`first`, moved `share` of the way to `second`."""
    red, green, blue = (int(first[index] + (second[index] - first[index]) * share) for index in range(3))
    return red, green, blue


def shade(colour: Sequence[float], change: float) -> Colour:
    """Darker for a `change` down to -1, lighter for one up to 1."""
    return mix(colour, (255, 255, 255) if change > 0 else (0, 0, 0), abs(change))


def brightness(colour: Sequence[float]) -> float:
    return 0.299 * colour[0] + 0.587 * colour[1] + 0.114 * colour[2]


def contrast(first: Sequence[float], second: Sequence[float]) -> float:
    """In grey levels. Hue counts for less than brightness, as it does in the eye and in JPEG."""
    red, green, blue = first[0] - second[0], first[1] - second[1], first[2] - second[2]
    luma = brightness((red, green, blue))
    return math.hypot(luma, 0.3 * (red - luma), 0.2 * (blue - luma))


def against(dice: Dice, background: Sequence[float], needed: float) -> Colour:
    """A colour with at least the `needed` contrast, or failing that black or white."""
    for _ in range(8):
        colour = dice.weighted({light: 3.5, dark: 3.5, vivid: 3, muted: 0.7})(dice)
        if contrast(colour, background) >= needed:
            return colour
    return (0, 0, 0) if brightness(background) > 127 else (255, 255, 255)
