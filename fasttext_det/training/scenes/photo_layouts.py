"""Scenes that a camera sees: overlays, signs, streets, captions and text-free clutter."""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from . import colours, lookalikes
from .backgrounds import material
from .camera import tilt, viewed_quad
from .canvas import Box, Canvas, bounding_box, mean_and_variation, rounded_mask, solid, window
from .composing import Block, Composer
from .dice import Dice
from .icons import draw_icons
from .ink import Ink, choose_ink

# The paper's range of ink heights, less room for an outline and a slight turn.
_OVERLAY_HEIGHTS = (17, 47)


def _overlay_block(composer: Composer, max_width: int) -> Block | None:
    dice, block = composer.dice, Block()
    pen = composer.pen(dice.log_uniform(20, 56))
    pen = replace(pen, tracking=min(pen.tracking, 0.12))
    leading = dice.uniform(0.15, 0.7)
    for _ in range(dice.weighted({1: 5, 2: 3, 3: 2})):
        line = composer.line(pen, max_width, dice.between(1, 4))
        if line and _OVERLAY_HEIGHTS[0] <= line.height <= _OVERLAY_HEIGHTS[1] and line.characters >= 3:
            block.append(line, leading * line.height)
    block.align(dice.choice((0, 0.5)))
    return block if block.lines else None


def overlay(composer: Composer, width: int, height: int) -> Canvas:
    """The paper's recipe: clear, level lines on a plain colour, a panel or a photo."""
    dice = composer.dice
    plain = dice.chance(0.3)
    canvas = Canvas(
        solid(width, height, colours.surface(dice)) if plain else composer.scenery.cut(dice, width, height)
    )
    for _ in range(dice.between(4, 6)):
        block, margin = _overlay_block(composer, width - 24), dice.between(3, 10)
        if (
            block is None
            or block.height > height - 24
            or not (box := composer.room_for(canvas, block, margin=margin))
        ):
            continue
        ink = choose_ink(dice, canvas, box)
        if ink.outline or dice.chance(0.25):
            canvas.fill(box.grown(margin, margin), colours.surface(dice), opacity=dice.choice((1, 1, 0.85)))
            ink = Ink(choose_ink(dice, canvas, box).colour)
        composer.write_block(canvas, block, box.x, box.y, ink)
    if dice.chance(0.25):
        turn = cv2.getRotationMatrix2D((width / 2, height / 2), dice.spread(2.5), 1)
        turned = Canvas(solid(width, height, colours.surface(dice)))
        turned.paste(canvas, cv2.transform(canvas.bounds.corners()[None], turn)[0])
        return turned
    return canvas


def _wall(composer: Composer, width: int, height: int) -> Canvas:
    dice = composer.dice
    if dice.chance(0.6):
        return Canvas(composer.scenery.cut(dice, width, height))
    canvas = Canvas(material(dice, width, height, dice.choice((colours.muted, colours.surface))(dice)))
    if dice.chance(0.4):
        lookalikes.draw_pattern(dice, canvas, canvas.bounds, dice.choice((lookalikes.bricks, None)))
    return canvas


@dataclass(frozen=True)
class _Board:
    """A signboard's measurements, settled before it is painted in case it finds no room."""

    block: Block
    side: int  # the margins
    top: int
    oval: bool
    icon: int  # the pictogram's size, and the width set aside for it
    icon_room: int

    @property
    def size(self) -> tuple[int, int]:
        return self.block.width + 2 * self.side + self.icon_room, self.block.height + 2 * self.top


def _measure_board(dice: Dice, block: Block) -> _Board:
    unit = block.line_height
    side, top = (int(min(unit, 36) * dice.log_uniform(0.1, reach)) + 2 for reach in (1.5, 0.9))
    if dice.chance(0.06):
        return _Board(block, side + block.width // 4, top + block.height // 4, True, 0, 0)
    icon = int(min(block.height, 2.5 * unit) * dice.uniform(0.8, 1)) if dice.chance(0.22) else 0
    return _Board(block, side, top, False, icon, int(icon + unit * dice.uniform(0.3, 1)) if icon else 0)


def _paint_board(composer: Composer, plan: _Board) -> Canvas:
    dice, block, side, top = composer.dice, plan.block, plan.side, plan.top
    width, height = plan.size
    colour, icon_first = colours.surface(dice), dice.chance(0.6)
    board = Canvas(material(dice, width, height, colour))
    trim = colours.against(dice, colour, 60)
    divided = len(block.lines) > 1 and dice.chance(0.25)
    if divided:
        (first, _, _), (_, _, second_top) = block.lines[:2]
        divide = top + (first.height + second_top) // 2
        header, rule = Box(0, 0, width, divide), Box(side, divide, width - 2 * side, 1)
        board.fill(header if dice.chance(0.6) else rule, trim)
    if dice.chance(0.45) and not plan.oval:
        stroke = max(int(min(side, top) * dice.uniform(0.15, 0.45)), 1)
        inset = dice.choice((0, stroke))
        cv2.rectangle(board.image, board.bounds.grown(-inset, -inset), trim, stroke)
    if plan.icon:
        x = side if icon_first else width - side - plan.icon
        draw_icons(dice, board, Box(x, (height - plan.icon) // 2, plan.icon, plan.icon), trim)
    left = side + plan.icon_room * icon_first
    composer.paint_block(board, block, left, top, faint=0.15, fancy=0.3, line_by_line=divided)
    return board


def _hang_sign(composer: Composer, canvas: Canvas, block: Block) -> None:
    dice = composer.dice
    plan = _measure_board(dice, block)
    width, height = plan.size
    quad = viewed_quad(dice, width, height)
    extent = bounding_box(quad)
    box = canvas.find_room(dice, extent.width, extent.height, 3, dice.choice((0, 0, 0.2)))
    if box is None:
        return
    quad += (box.x - extent.x, box.y - extent.y)
    radius = dice.choice((0, 0, min(plan.side, plan.top) * dice.uniform(0.5, 2)))
    shape = rounded_mask(width, height, radius)
    if plan.oval:
        shape[:] = 0
        cv2.ellipse(shape, ((width / 2, height / 2), (width, height), 0), 255, cv2.FILLED, cv2.LINE_AA)
    elif not radius and dice.chance(0.4):
        edge = quad + np.array((dice.spread(3), dice.uniform(1, 3)))
        cv2.fillConvexPoly(canvas.image, edge.astype(np.int32), colours.dark(dice))
    canvas.paste(_paint_board(composer, plan), quad, shape)


def write_on_background(
    composer: Composer, canvas: Canvas, block: Block, faint: float, fancy: float, spill: float = 0.2
) -> None:
    """Write a block in a free place, first calming the background there if it is too busy to read on."""
    dice = composer.dice
    box = composer.room_for(canvas, block, spill=dice.choice((0, 0, 0, spill)), margin=3)
    if box is None:
        return
    behind = window(canvas.image, box)
    if behind.size and mean_and_variation(behind)[1] > dice.uniform(25, 50 + block.line_height / 2):
        canvas.fill(box.grown(3, 3), colours.surface(dice), opacity=dice.uniform(0.6, 0.95))
    composer.paint_block(canvas, block, box.x, box.y, faint, fancy)


def _obstruct(composer: Composer, canvas: Canvas) -> None:
    """A wire, twig or scratch in front of the text, too thin to hide a letter."""
    dice = composer.dice
    for _ in range(dice.between(1, 3)):
        start, end = (dice.between(0, canvas.width), 0), (dice.between(0, canvas.width), canvas.height)
        cv2.line(canvas.image, start, end, colours.muted(dice), dice.between(1, 2), cv2.LINE_AA)


def _block_sizes(composer: Composer, count: int, smallest: float, largest: float) -> list[float]:
    """Largest first, because small blocks can still find room between large ones."""
    return sorted((composer.dice.log_uniform(smallest, largest) for _ in range(count)), reverse=True)


def sign(composer: Composer, width: int, height: int) -> Canvas:
    """Boards at their own angles, and lettering straight on a wall or an object."""
    dice = composer.dice
    lettered = dice.chance(0.4)
    on_object = lettered and dice.chance(0.6)
    canvas = (
        Canvas(material(dice, width, height, colours.surface(dice)))
        if on_object
        else _wall(composer, width, height)
    )
    sizes = _block_sizes(composer, dice.between(3, 4), 13, 48)
    if dice.chance(0.3):
        sizes[0] = dice.log_uniform(45, 130)
    for index, size in enumerate(sizes):
        across, down = (0.45, 0.3) if index else (0.88, 0.7)
        block = composer.block(
            size, width * across, height * down, dice.weighted({1: 3.5, 2: 3, 3: 2.5, 5: 1})
        )
        if block and lettered:
            write_on_background(composer, canvas, block, faint=0.25, fancy=0.45)
        elif block:
            _hang_sign(composer, canvas, block)
    lookalikes.scatter_patterns(dice, canvas, dice.between(0, 2))
    if dice.chance(0.1):
        _obstruct(composer, canvas)
    return tilt(dice, canvas, composer.scenery) if lettered and dice.chance(0.6) else canvas


def _fascia(composer: Composer, canvas: Canvas, box: Box) -> None:
    """A shop's name on a band, with smaller lettering beside it where there is room."""
    dice = composer.dice
    band = Canvas(material(dice, box.width, box.height, colours.surface(dice)))
    sizes = [(box.height * dice.uniform(0.45, 0.9), 0.9)]
    if box.width > 250:
        sizes.append((max(box.height * 0.3, 11), 0.25))
    for size, share in sizes:
        if block := composer.block(size, box.width * share, box.height - 6, 1 + (size < 0.55 * box.height)):
            write_on_background(composer, band, block, faint=0.2, fancy=0.35, spill=0)
    canvas.inset(band, box.x, box.y)
    canvas.fill(Box(box.x, box.bottom, box.width, 2), colours.dark(dice))
    canvas.taken.append(box.grown(0, 2))


def street(composer: Composer, width: int, height: int) -> Canvas:
    """Shop fronts from the pavement: storeys of windows, fascias and small notices, all seen at an angle."""
    dice = composer.dice
    canvas = Canvas(composer.scenery.cut(dice, width, height))
    top = dice.between(5, 50)
    while top < height - 24:
        storey = Box(0, max(top, 0), width, min(int(dice.log_uniform(22, 64)), height - max(top, 0)))
        split = dice.between(0.35 * width, 0.65 * width) if dice.chance(0.5) else width
        for box in (storey._replace(width=split), storey._replace(x=split + 4, width=width - split - 4)):
            if box.width > 40 and dice.chance(0.55):
                _fascia(composer, canvas, box)
            elif box.width > 40 and dice.chance(0.6):
                canvas.fill(box, colours.muted(dice), opacity=0.8)
                lookalikes.draw_pattern(dice, canvas, box, dice.choice((lookalikes.windows, None)))
        top = storey.bottom + dice.between(3, 50)
    for size in _block_sizes(composer, dice.between(1, 3), 12, 24):
        if block := composer.block(size, width * 0.35, height * 0.25, dice.between(1, 3)):
            _hang_sign(composer, canvas, block)
    if dice.chance(0.2):
        _obstruct(composer, canvas)
    return tilt(dice, canvas, composer.scenery, oblique=0.8)


def caption(composer: Composer, width: int, height: int) -> Canvas:
    """A video frame with subtitles, a news band, a clock or a channel's name."""
    dice = composer.dice
    canvas = Canvas(composer.scenery.cut(dice, width, height))
    pen = composer.pen(dice.log_uniform(12, 36), dice.choice(("body", "display")))
    if block := composer.paragraph(pen, width * 0.92, height / 2, dice.between(1, 3)):
        block.align(0.5)
        box = Box(
            (width - block.width) // 2, height - block.height - dice.between(4, 40), block.width, block.height
        )
        ink = Ink(
            dice.choice(((255, 255, 255), (255, 235, 40), colours.light(dice))), depth=dice.uniform(0.04, 0.1)
        )
        style = dice.weighted({"outline": 5, "shadow": 2, "box": 1.5, "band": 2})
        if style == "outline":
            ink.outline = colours.dark(dice)
        elif style == "shadow":
            ink.shadow, ink.relief = (0, 0, 0), dice.choice(("soft", "hard"))
        elif style == "box":
            canvas.fill(box.grown(4, 3), (0, 0, 0), opacity=dice.uniform(0.5, 1))
        else:
            canvas.fill(box.grown(width, 4), colours.surface(dice), opacity=dice.uniform(0.75, 1))
            ink = choose_ink(dice, canvas, box)
        composer.write_block(canvas, block, box.x, box.y, ink)
        canvas.taken.append(box.grown(width, 5))
    for size in _block_sizes(composer, dice.between(1, 4), 10, 46):
        if block := composer.block(size, width * 0.8, height / 2, dice.between(1, 2)):
            write_on_background(composer, canvas, block, faint=0.1, fancy=0.6)
    return canvas


def clutter(composer: Composer, width: int, height: int) -> Canvas:
    """No text at all: look-alikes, on a photo, a wall or a blank screen."""
    dice = composer.dice
    blank = dice.chance(0.3)
    canvas = Canvas(solid(width, height, colours.surface(dice))) if blank else _wall(composer, width, height)
    if dice.chance(0.2):
        lookalikes.draw_pattern(dice, canvas, canvas.bounds)
    lookalikes.scatter_patterns(dice, canvas, dice.between(3, 9))
    return tilt(dice, canvas, composer.scenery) if dice.chance(0.5) else canvas
