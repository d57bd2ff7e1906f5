"""Scenes that are typeset: screens, banners, pages and receipts."""

from dataclasses import replace

import cv2

from . import colours, lookalikes
from .backgrounds import add_noise, gradient
from .camera import tilt
from .canvas import Box, Canvas, solid, window
from .colours import Colour
from .composing import COLUMN_GAP, Composer
from .icons import draw_icons
from .ink import Ink, choose_ink, write
from .photo_layouts import write_on_background
from .typesetting import Pen, Stencil


class _Column:
    """Fills a strip of a canvas from the top down. Each public method adds one piece and moves `y` on."""

    def __init__(self, composer: Composer, canvas: Canvas, area: Box, pen: Pen, ink: Ink) -> None:
        self.composer, self.dice, self.canvas = composer, composer.dice, canvas
        self.area, self.pen, self.ink = area, pen, ink
        self.y = area.y
        self.pitch = int(pen.size * self.dice.uniform(1.2, 1.7))

    def fill(self, pieces: dict[str, float]) -> None:
        while self.y < self.area.bottom - self.pen.size / 2:
            getattr(self, self.dice.weighted(pieces))()
            self.y += int(self.pen.size * self.dice.log_uniform(0.25, 1.3))

    def _strip(self, height: float) -> Box:
        strip = Box(self.area.x, self.y, self.area.width, int(height))
        self.y = strip.bottom
        return strip

    def _write_in_row(self, line: Stencil, x: int, row: Box, ink: Ink) -> None:
        baseline = row.y + int(row.height / 2 + 0.33 * self.pen.size)
        top = min(max(baseline - line.ascent, row.y), row.bottom - line.height)
        if line.height < row.height:
            write(self.dice, self.canvas, line.mask, x, top, ink)

    def _rule_colour(self, box: Box) -> Colour:
        return colours.mix(
            cv2.mean(window(self.canvas.image, box)), self.ink.colour, self.dice.uniform(0.2, 1)
        )

    def prose(self) -> None:
        room = self.area.bottom - self.y + self.pen.size
        if block := self.composer.paragraph(self.pen, self.area.width, room, self.dice.between(1, 6)):
            self.composer.write_block(self.canvas, block, self.area.x, self._strip(block.height).y, self.ink)

    def heading(self) -> None:
        size = self.pen.size * self.dice.log_uniform(1, 2.4)
        if block := self.composer.block(size, self.area.width, 4 * size, self.dice.between(1, 2)):
            x = self.area.x + self.dice.choice((0, (self.area.width - block.width) // 2))
            self.composer.write_block(self.canvas, block, x, self._strip(block.height).y, self.ink)

    def centred(self) -> None:
        for _ in range(self.dice.between(1, 4)):
            row = self._strip(self.pitch)
            if line := self.composer.line(self.pen, row.width, self.dice.between(1, 5)):
                self._write_in_row(line, row.x + (row.width - line.width) // 2, row, self.ink)

    def table(self) -> None:
        dice, gap = self.dice, int(COLUMN_GAP * self.pen.size) + 1
        cell = int(self.pen.size * dice.uniform(2.4, 4.5))
        figures = min(dice.between(1, 4), (self.area.width - cell) // (cell + gap))
        label_width = self.area.width - max(figures, 0) * (cell + gap)
        ruled = dice.weighted({"no": 5, "rows": 1.5, "grid": 1.5})
        colour = self._rule_colour(self.area)
        for _ in range(dice.between(2, 6)):
            row = self._strip(self.pitch + (0 if ruled == "no" else 3))
            if line := self.composer.line(self.pen, label_width, dice.between(0, 3)):
                self._write_in_row(line, row.x, row, self.ink)
            for index in range(figures):
                right = row.right - index * (cell + gap)
                if dice.chance(0.85) and (line := self.composer.figure(self.pen, cell)):
                    self._write_in_row(line, right - line.width, row, self.ink)
                if ruled == "grid":
                    self.canvas.fill(Box(right + 3, row.y, 1, row.height), colour)
            if ruled != "no":
                self.canvas.fill(Box(row.x - 3, row.bottom - 1, row.width + 6, 1), colour)

    def menu(self) -> None:
        """A row of links, tabs or buttons."""
        dice, size = self.dice, self.pen.size
        row = self._strip(size * dice.uniform(1.4, 2.4))
        style, colour = dice.choice(("links", "bar", "buttons", "fields")), colours.surface(dice)
        if style == "bar":
            self.canvas.fill(row.grown(4, 0), colour)
        ink = Ink(colours.against(dice, colour, 90)) if style in ("bar", "buttons") else self.ink
        x, padding, radius = row.x + 4, int(size * dice.uniform(0.25, 0.85)), dice.choice((0, 3, size))
        for _ in range(dice.between(1, 6)):
            line = self.composer.line(
                self.pen, row.right - x - padding, dice.weighted({0: 1.5, 1: 4, 2: 1.5})
            )
            if line is None:
                break
            button = Box(x, row.y, line.width, row.height).grown(padding, 0)
            if style == "buttons":
                self.canvas.fill(button, colour, radius)
            elif style == "fields":
                cv2.rectangle(self.canvas.image, button, self._rule_colour(row))
            self._write_in_row(line, x, row, ink)
            x += line.width + int(size * dice.uniform(COLUMN_GAP, 3.2)) + 1

    def items(self) -> None:
        """A list with icons or bullets."""
        dice, side = self.dice, int(self.pen.size)
        ink = replace(self.ink, underlined=dice.chance(0.2))
        bullets, colour = dice.chance(0.4), dice.choice((self.ink.colour, colours.vivid(dice)))
        indent = int(side * dice.uniform(1.4, 2))
        for _ in range(dice.between(2, 5)):
            row = self._strip(self.pitch + 3)
            mark = Box(row.x, row.y + (row.height - side) // 2, side, side)
            if bullets:
                self.canvas.fill(mark.grown(-side / 3, -side / 3), colour, side)
            else:
                draw_icons(dice, self.canvas, mark, colour)
            if line := self.composer.line(self.pen, row.width - indent, dice.between(1, 4)):
                self._write_in_row(line, row.x + indent, row, ink)

    def toolbar(self) -> None:
        draw_icons(
            self.dice, self.canvas, self._strip(self.pen.size * self.dice.uniform(1, 2)), self.ink.colour
        )

    def rule(self) -> None:
        lookalikes.dashed_line(self.dice, self.canvas, self._strip(4), self.ink.colour)

    def picture(self) -> None:
        box = self._strip(self.dice.between(24, 90))
        box = box._replace(width=self.dice.between(box.width / 3, box.width))
        target = window(self.canvas.image, box)
        if self.dice.chance(0.35):
            lookalikes.draw_pattern(self.dice, self.canvas, box)
        elif target.size:
            target[:] = self.composer.scenery.cut(self.dice, target.shape[1], target.shape[0])

    def barcode(self) -> None:
        box = self._strip(self.dice.between(14, 45)).grown(-self.area.width * self.dice.uniform(0.05, 0.3), 0)
        if (target := window(self.canvas.image, box)).size:
            patch = Canvas(target.copy())
            lookalikes.barcode(self.dice, patch, self.ink.colour, self.dice.between(5, 30))
            target[:] = patch.image


def _columns(composer: Composer, canvas: Canvas, size: float, split: float) -> list[Box]:
    """One column or, with the chance `split`, two. The top may be scrolled out of view."""
    dice = composer.dice
    margin, top = dice.between(2, 30), dice.between(-size / 2, 24)
    whole = Box(margin, top, canvas.width - 2 * margin, canvas.height - top - dice.choice((0, 0, 60)))
    gutter = int(3 * size)
    if not dice.chance(split) or whole.width < gutter + 14 * size:
        return [whole]
    first = int((whole.width - gutter) * dice.uniform(0.3, 0.7))
    return [
        whole._replace(width=first),
        whole._replace(x=margin + first + gutter, width=whole.width - first - gutter),
    ]


def screen(composer: Composer, width: int, height: int) -> Canvas:
    """A web page or an application, with panes in light and dark themes."""
    dice = composer.dice
    canvas = Canvas(solid(width, height, (255, 255, 255)))
    size = round(dice.log_uniform(9, 22))
    raster = dice.weighted({"smooth": 5, "hinted": 4, "aliased": 1.3}) if 10 <= size <= 14 else "smooth"
    for area in _columns(composer, canvas, size, split=0.5):
        theme = dice.weighted({colours.light: 6, colours.dark: 2.5, colours.surface: 1.5})(dice)
        pane = Box(area.x - int(1.5 * size) if area.x > 30 else 0, 0, width, height)
        canvas.fill(pane, theme)
        pen = composer.pen(size, dice.weighted({"body": 6, "till": 1}))
        pen = replace(pen, raster=raster, tracking=0, case=dice.choice((pen.case, "sentence", "title")))
        column = _Column(composer, canvas, area, pen, choose_ink(dice, canvas, area, faint=0.04))
        column.fill(
            {
                "prose": 2,
                "heading": 1.5,
                "table": 1,
                "menu": 3,
                "items": 1.5,
                "toolbar": 1.2,
                "rule": 0.7,
                "picture": 1.2,
            }
        )
    return canvas


def _button(composer: Composer, canvas: Canvas) -> None:
    dice = composer.dice
    block = composer.block(dice.log_uniform(9, 24), canvas.width / 2, canvas.height / 3, 1)
    margin = dice.between(2, 8)
    if block and (box := composer.room_for(canvas, block, margin=margin)):
        reach = dice.uniform(0.4, 1) * block.line_height
        canvas.fill(box.grown(margin + reach, margin), colours.surface(dice), dice.choice((0, 4, 20)))
        composer.paint_block(canvas, block, box.x, box.y, faint=0.03, fancy=0.15)


def banner(composer: Composer, width: int, height: int) -> Canvas:
    """An advert, a logo or a cover: display type packed tight, with a picture and buttons."""
    dice = composer.dice
    colour = dice.choice((colours.light, colours.surface, colours.surface))(dice)
    other = dice.choice((colour, colours.shade(colour, dice.spread(0.6)), colours.surface(dice)))
    canvas = Canvas(gradient(dice, width, height, colour, other))
    if dice.chance(0.25):
        canvas.image = cv2.addWeighted(canvas.image, 0.6, composer.scenery.cut(dice, width, height), 0.4, 0)
    elif dice.chance(0.6):
        side, top = dice.between(width / 5, width / 2), dice.choice((0, dice.between(0, height / 2)))
        picture = Box(dice.choice((0, width - side)), top, side, height - top)
        window(canvas.image, picture)[:] = composer.scenery.cut(dice, side, picture.height)
        canvas.taken += [picture] * dice.chance(0.7)
    sizes = (
        dice.log_uniform(20, 80),
        dice.log_uniform(14, 36),
        dice.log_uniform(10, 22),
        dice.log_uniform(8, 16),
    )
    for size in sizes:
        if block := composer.block(size, width * dice.uniform(0.5, 0.95), height * 0.7, dice.between(1, 4)):
            write_on_background(composer, canvas, block, faint=0.08, fancy=0.4)
    if block := composer.paragraph(composer.pen(dice.uniform(8, 14), "body"), width / 2, height / 3, 3):
        write_on_background(composer, canvas, block, faint=0.1, fancy=0)
    for _ in range(dice.between(0, 2)):
        _button(composer, canvas)
    for _ in range(dice.between(0, 3)):
        side = dice.between(10, 56)
        if box := canvas.find_room(dice, side * dice.choice((1, 1, 1, 5)), side):
            draw_icons(dice, canvas, box, colours.against(dice, colour, 60))
    return canvas


def _paper(composer: Composer, width: int, height: int) -> Canvas:
    dice = composer.dice
    image = solid(width, height, colours.shade(colours.light(dice), dice.random()))
    return Canvas(add_noise(dice, image, dice.uniform(2, 8), (40, 25)) if dice.chance(0.4) else image)


def page(composer: Composer, width: int, height: int) -> Canvas:
    """A book, form or notice, scanned or photographed."""
    dice = composer.dice
    canvas, size = _paper(composer, width, height), dice.log_uniform(10, 28)
    pen, ink = composer.pen(size, "body"), Ink(colours.dark(dice))
    for area in _columns(composer, canvas, size, split=0.3):
        pieces = {
            "prose": 6,
            "heading": 1.5,
            "table": 1.2,
            "items": 0.6,
            "centred": 0.6,
            "rule": 0.5,
            "picture": 0.6,
        }
        _Column(composer, canvas, area, pen, ink).fill(pieces)
    return tilt(dice, canvas, composer.scenery) if dice.chance(0.45) else canvas


def receipt(composer: Composer, width: int, height: int) -> Canvas:
    """Till print: capitals and columns of figures in fading ink, between dashed rules."""
    dice = composer.dice
    canvas, size = _paper(composer, width, height), dice.log_uniform(12, 30)
    grey = dice.choice((colours.dark(dice), colours.dark(dice), (70, 70, 130)))
    wear = dice.weighted({None: 6, "worn": 2, "streaked": 2, "dotted": 1.5})
    ink = Ink(colours.shade(grey, dice.uniform(0, 0.15 if wear else 0.4)), wear=wear)
    (area,) = _columns(composer, canvas, size, split=0)
    pieces = {"table": 5, "centred": 3, "rule": 3, "heading": 0.7, "prose": 0.6, "barcode": 0.5}
    _Column(composer, canvas, area, composer.pen(size, "till"), ink).fill(pieces)
    for _ in range(dice.choice((0, 0, 12))):
        canvas.fill(
            Box(dice.between(0, width), dice.between(0, height), dice.between(1, 3), dice.between(1, 3)), grey
        )
    return tilt(dice, canvas, composer.scenery, oblique=0.05) if dice.chance(0.3) else canvas
