"""Patterns with the strokes and rhythm of text, which the detector must learn to pass over."""

from collections.abc import Callable

import cv2
import numpy as np

from . import colours
from .backgrounds import add_noise
from .canvas import Box, Canvas, window
from .colours import Colour
from .dice import Dice
from .icons import draw_icons

# Draws over a whole canvas, in a colour, with a pitch in pixels.
Pattern = Callable[[Dice, Canvas, Colour, int], None]


def _fence(dice: Dice, canvas: Canvas, colour: Colour, pitch: int) -> None:
    thickness, lean = max(int(pitch * dice.uniform(0.1, 0.6)), 1), dice.choice((0, 0, 0, dice.spread(0.5)))
    top, bottom, ornament = (
        pitch // 2,
        canvas.height,
        dice.weighted({"": 3, "knob": 1, "ring": 1, "cross": 1}),
    )
    x, step, recession = 0.0, float(pitch), dice.choice((1, dice.uniform(0.97, 1.03)))
    while x < canvas.width:
        cv2.line(canvas.image, (int(x), top), (int(x + lean * bottom), bottom), colour, thickness)
        if ornament == "knob":
            cv2.circle(canvas.image, (int(x), top), thickness + 1, colour, cv2.FILLED)
        elif ornament == "ring":
            cv2.circle(
                canvas.image, (int(x + step / 2), top + pitch), pitch // 2, colour, max(thickness // 2, 1)
            )
        elif ornament == "cross":
            cv2.line(canvas.image, (int(x), top), (int(x + step), bottom), colour, max(thickness // 2, 1))
        x, step = x + step, max(step * recession, 3)
    for share in dice.sample((0.1, 0.25, 0.5, 0.8, 0.95), dice.between(0, 3)):
        canvas.fill(Box(0, int(share * bottom), canvas.width, thickness), colour)


def _tiled(dice: Dice, canvas: Canvas, tile: np.ndarray, stagger: int, variation: float) -> None:
    """Repeat a tile, shifting every second row and giving each copy its own shade."""
    height, width = tile.shape[:2]
    rows, columns = canvas.height // height + 1, canvas.width // width + 2
    wall = cv2.repeat(tile, rows, columns)
    shades = cv2.cvtColor(dice.grid(rows, columns), cv2.COLOR_GRAY2RGB)
    shades = cv2.resize(shades, wall.shape[1::-1], interpolation=cv2.INTER_NEAREST)
    courses = cv2.addWeighted(wall, 1, shades, variation, -128 * variation).reshape(rows, height, -1, 3)
    if stagger:
        courses[::2, :, :-stagger] = courses[::2, :, stagger:]
    canvas.image[:] = window(courses.reshape(wall.shape), canvas.bounds)


def _blank_tile(canvas: Canvas, width: float, height: float) -> Canvas:
    """A tile in the colour of the canvas's corner."""
    return Canvas(cv2.repeat(canvas.image[:1, :1], max(int(height), 2), max(int(width), 2)))


def windows(dice: Dice, canvas: Canvas, colour: Colour, pitch: int) -> None:
    tile = _blank_tile(canvas, pitch + 3, (pitch + 3) * dice.uniform(0.9, 2.2))
    pane = tile.bounds.grown(
        -max(tile.width * dice.uniform(0.1, 0.3), 1), -tile.height * dice.uniform(0.1, 0.3)
    )
    frame = colours.light(dice)
    if dice.chance(0.5):
        tile.fill(pane.grown(1, 1), frame)
    tile.fill(pane, colour)
    if dice.chance(0.6):
        tile.fill(Box(tile.width // 2, pane.y, 1 + pitch // 20, pane.height), frame)
    if dice.chance(0.5):
        tile.fill(Box(pane.x, pane.y + pane.height // dice.between(2, 3), pane.width, 1 + pitch // 20), frame)
    _tiled(dice, canvas, tile.image, 0, dice.uniform(0, 0.15))


def bricks(dice: Dice, canvas: Canvas, colour: Colour, pitch: int) -> None:
    tile = _blank_tile(canvas, pitch * dice.uniform(1.5, 3.2), pitch)
    joint = 1 + pitch // 10
    tile.fill(Box(joint, joint, tile.width, tile.height), colours.mix(tile.image[0, 0].tolist(), colour, 0.6))
    _tiled(dice, canvas, tile.image, tile.width // 2, dice.uniform(0.05, 0.3))
    canvas.image[:] = add_noise(dice, canvas.image, dice.uniform(3, 16), (2, 2))


def _keys(dice: Dice, canvas: Canvas, colour: Colour, pitch: int) -> None:
    tile = _blank_tile(canvas, pitch + 4, (pitch + 4) * dice.choice((1, 1, 0.7, 4)))
    key = tile.bounds.grown(-1 - pitch // 12, -1 - pitch // 12)
    tile.fill(key, colours.shade(colour, -0.4), radius=pitch / 6)
    tile.fill(Box(key.x + 1, key.y, key.width - 2, key.height - 1 - pitch // 8), colour, radius=pitch / 6)
    _tiled(dice, canvas, tile.image, dice.choice((0, pitch // 3)), 0.04)


def _dots(dice: Dice, canvas: Canvas, colour: Colour, pitch: int) -> None:
    tile = _blank_tile(canvas, pitch, pitch * dice.choice((1, 1, 1.6)))
    radius = max(int(pitch * dice.uniform(0.12, 0.42)), 1)
    cv2.circle(tile.image, (pitch // 2, tile.height // 2), radius, colour, cv2.FILLED, cv2.LINE_AA)
    _tiled(dice, canvas, tile.image, dice.choice((0, pitch // 2)), 0)


def _checks(dice: Dice, canvas: Canvas, colour: Colour, pitch: int) -> None:
    cell = max(pitch // dice.between(1, 3), 1)
    tile = _blank_tile(canvas, 2 * cell, 2 * cell)
    tile.image[:cell, :cell] = tile.image[cell:, cell:] = colour
    _tiled(dice, canvas, tile.image, 0, 0)


def _stripes(dice: Dice, canvas: Canvas, colour: Colour, pitch: int) -> None:
    """Blinds, shutters, hatching, zigzags and wire mesh."""
    pitch = max(pitch // dice.between(1, 3), 2)
    rows, columns = np.mgrid[: 2 * pitch, : 2 * pitch]
    zigzag = rows + abs(columns - pitch)
    phases = dice.choice(
        ([rows], [columns], [columns], [rows + columns], [zigzag], [rows + columns, rows - columns])
    )
    tile, duty = _blank_tile(canvas, 2 * pitch, 2 * pitch), dice.uniform(0.15, 0.55)
    for phase in phases:
        tile.image[phase % pitch < duty * pitch] = colour
    _tiled(dice, canvas, tile.image, 0, 0)


def foliage(dice: Dice, canvas: Canvas, colour: Colour, pitch: int) -> None:
    """Leaves, twigs or grass."""
    leaf = dice.choice((colour, (dice.between(30, 110), dice.between(80, 160), dice.between(20, 70))))
    count = min(canvas.width * canvas.height * 2 // pitch**2 + 4, 220)
    places = dice.grid(count, 2) / 255 * (canvas.width, canvas.height)
    reach = np.array((0.8, dice.choice((0.8, 2.5)))) * pitch
    shapes = (places[:, None] + (dice.grid(count, 4, 2) / 128 - 1) * reach).astype(np.int32)
    twiggy = dice.chance(0.4)
    for layer in range(4):
        tone = colours.shade(leaf, dice.spread(0.6))
        if twiggy:
            cv2.polylines(canvas.image, list(shapes[layer::4, :3]), False, tone, 1 + (layer == 0))
        else:
            cv2.fillPoly(canvas.image, list(shapes[layer::4]), tone)


def barcode(dice: Dice, canvas: Canvas, colour: Colour, pitch: int) -> None:
    module = 1 + pitch // 16
    rows = canvas.height // (module + 1) + 1 if dice.chance(0.25) else 1
    bits = dice.grid(rows, canvas.width // (module + (rows > 1)) + 1) // 128 * np.uint8(255)
    mask = cv2.resize(bits, (canvas.width, canvas.height), interpolation=cv2.INTER_NEAREST)
    canvas.blend(mask, 0, 0, colour)


def _rules(dice: Dice, canvas: Canvas, colour: Colour, pitch: int) -> None:
    for y in range(0, canvas.height, pitch + 2):
        canvas.fill(Box(0, y, canvas.width, 1), colour)
    for x in range(0, canvas.width, int(pitch * dice.log_uniform(0.7, 5)) + 2):
        canvas.fill(Box(x, 0, 1, canvas.height), colour)


def _bar_chart(dice: Dice, canvas: Canvas, colour: Colour, pitch: int) -> None:
    """Also a shelf of books or bottles."""
    motley = dice.chance(0.5)
    for x in range(0, canvas.width, pitch):
        top = dice.between(0, 0.7 * canvas.height)
        canvas.fill(
            Box(x, top, max(pitch * 2 // 3, 1), canvas.height), colours.surface(dice) if motley else colour
        )


def _static(dice: Dice, canvas: Canvas, colour: Colour, pitch: int) -> None:
    grain = dice.choice((1, 1, max(pitch / 5, 1)))
    canvas.image[:] = add_noise(dice, canvas.image, dice.uniform(25, 110), (grain, grain), dice.chance(0.5))


def _icon_rows(dice: Dice, canvas: Canvas, colour: Colour, pitch: int) -> None:
    side = min(pitch + 8, canvas.height)
    for y in range(0, canvas.height - side + 1, 2 * side)[:2]:
        draw_icons(dice, canvas, Box(0, y, canvas.width, side), colour)


def dashed_line(dice: Dice, canvas: Canvas, box: Box, colour: Colour) -> None:
    """A solid, dashed, dotted or double rule along the middle of `box`."""
    dash, gap = dice.choice(((1, 0), (dice.between(3, 9), dice.between(1, 4)), (2, dice.between(2, 5))))
    row = (np.arange(max(box.width, 1)) % (dash + gap) < dash) * np.uint8(255)
    profile = np.array(dice.choice(((1,), (1,), (1, 1), (1, 0, 0, 1))), np.uint8)
    canvas.blend(profile[:, None] * row, box.x, box.y + (box.height - len(profile)) // 2, colour)


def _dashes(dice: Dice, canvas: Canvas, colour: Colour, pitch: int) -> None:
    for y in range(0, canvas.height, pitch + 4)[:8]:
        dashed_line(dice, canvas, Box(0, y, canvas.width, 4), colour)


_PATTERNS: dict[Pattern, float] = {
    **{_fence: 3, windows: 3, bricks: 1.5, _keys: 1.2, _dots: 1, _checks: 0.7, _stripes: 2, foliage: 1.5},
    **{barcode: 1, _rules: 1, _bar_chart: 1, _static: 0.7, _icon_rows: 3, _dashes: 0.7},
}


def draw_pattern(dice: Dice, canvas: Canvas, box: Box, pattern: Pattern | None = None) -> None:
    """Cover `box` with a look-alike. The box must hold no text."""
    area = window(canvas.image, box)
    if min(area.shape[:2]) < 4:
        return
    patch = Canvas(area.copy())
    colour = colours.against(dice, patch.image[0, 0].tolist(), dice.uniform(30, 100))
    (pattern or dice.weighted(_PATTERNS))(dice, patch, colour, int(dice.log_uniform(5, 34)))
    area[:] = patch.image


def scatter_patterns(dice: Dice, canvas: Canvas, count: int) -> None:
    """Put look-alikes in free places, many of them strips as high as a line of text."""
    for _ in range(count):
        height = int(dice.log_uniform(10, 130))
        width = int(min(height * dice.log_uniform(1, 9), canvas.width))
        if box := canvas.find_room(dice, width, height, spill=0.2):
            draw_pattern(dice, canvas, box)
