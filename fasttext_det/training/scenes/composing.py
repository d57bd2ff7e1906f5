"""Choosing pens and words for one scene, and stacking lines into blocks."""

from dataclasses import dataclass, field, replace

from . import wording
from .backgrounds import Scenery
from .canvas import Box, Canvas
from .dice import Dice
from .fonts import FontPicker
from .ink import Ink, choose_ink, write
from .typesetting import Pen, Stencil, Typesetter

# In line heights: pieces of one row that are separate lines stand at least this far apart.
COLUMN_GAP = 2.0
# Below this em, in pixels, a script's strokes run together.
_SMALLEST_EM = {"latin": 8, "cyrillic": 8, "greek": 8}
_SMALLEST_DENSE_EM = 11
# A smaller lone character is only a speck.
_SMALLEST_TOKEN_EM = 11


@dataclass
class Block:
    """Stacked lines, each with its offset from the block's top left."""

    lines: list[tuple[Stencil, int, int]] = field(default_factory=list)
    width: int = 0
    height: int = 0

    @property
    def line_height(self) -> int:
        return max(line.height for line, _, _ in self.lines)

    def append(self, line: Stencil, gap: float) -> None:
        top = self.height + max(round(gap), 1) if self.lines else 0
        self.lines.append((line, 0, top))
        self.width, self.height = max(self.width, line.width), top + line.height

    def align(self, share: float) -> None:
        """Flush left at 0, centred at 0.5, flush right at 1."""
        self.lines = [(line, int((self.width - line.width) * share), y) for line, _, y in self.lines]


@dataclass
class Composer:
    """Everything that a layout draws on, for one scene."""

    dice: Dice
    scenery: Scenery
    fonts: FontPicker
    typesetter: Typesetter
    script: str
    bilingual: bool  # some of the lines are Latin

    def pen(self, size: float, use: str = "display") -> Pen:
        dice, display = self.dice, use == "display"
        script = "latin" if self.bilingual and dice.chance(0.3) else self.script
        font = self.fonts.pick(dice, script, use)
        capitals = {"display": 4.5, "body": 0.6, "till": 7}[use]
        tracking = dice.uniform(-0.03, 0.05) if size > 12 else dice.uniform(0, 0.05)
        if dice.chance(0.16 if display else 0.02):
            tracking = dice.uniform(0.08, 0.65 if script in wording.SQUARE_SCRIPTS else 0.45)
        stretch = 1.0
        if use != "body" and dice.chance(0.4):
            stretch = dice.log_uniform(0.6 if size > 16 else 0.8, 1.4 if display else 1.1)
        heavy = use != "body" and dice.chance(0.4 if font.weight < 0.42 else 0.08) and size > 14
        return Pen(
            font,
            script,
            max(size, _SMALLEST_EM.get(script, _SMALLEST_DENSE_EM)),
            case=dice.weighted(
                {"upper": capitals, "title": 3, "sentence": 2 if display else 5, "lower": 0.8}
            ),
            stretch=stretch,
            tracking=tracking,
            thickening=dice.uniform(0.015, 0.045) if heavy else 0,
            second_font=self.fonts.sibling(dice, font, script) if dice.chance(0.07) else None,
        )

    def _as_logo(self, pen: Pen) -> Pen:
        """Lettering as brands draw it: fat, touching, wide, narrow, airy, slanted or arched."""
        dice = self.dice
        if pen.script in wording.CASED_SCRIPTS:
            spacing = dice.weighted(
                {pen.tracking: 5, dice.uniform(-0.1, -0.03): 4, dice.uniform(0.3, 0.7): 1}
            )
            weight = dice.uniform(0.03, 0.08) if dice.chance(0.4 if pen.font.weight < 0.42 else 0.15) else 0
            pen = replace(pen, tracking=spacing, thickening=weight, stretch=dice.log_uniform(0.45, 1.9))
        slant = dice.uniform(-0.15, 0.35) if dice.chance(0.35) else 0
        return replace(pen, slant=slant, arch=dice.uniform(-0.25, 0.4) if dice.chance(0.25) else 0)

    def line(self, pen: Pen, max_width: float, words: int) -> Stencil | None:
        """A line of up to `words` words. Zero asks for a lone digit, letter or very short word."""
        for _ in range(3):
            if words or pen.size < _SMALLEST_TOKEN_EM:
                text = wording.phrase(self.dice, pen.script, max(words, 1), pen.case)
            else:
                text = wording.token(self.dice, pen.script)
            line = self.typesetter.set(text, pen, max_width)
            # A lone upright stroke cannot be told from a post.
            if line and line.width >= 0.3 * line.height:
                return line
        return None

    def figure(self, pen: Pen, max_width: float) -> Stencil | None:
        """What a table cell holds: usually a number."""
        if pen.script in wording.SHAPED_SCRIPTS or self.dice.chance(0.3):
            return self.line(pen, max_width, self.dice.between(0, 1))
        return self.typesetter.set(wording.amount(self.dice), pen, max_width)

    def block(self, size: float, max_width: float, max_height: float, count: int) -> Block | None:
        """A few short lines, as on a sign or an advert: in one pen, or each in its own."""
        dice, block = self.dice, Block()
        pen, varied, leading = self.pen(size), dice.chance(0.5), dice.log_uniform(0.08, 0.7)
        if size > 18 and dice.chance(0.4):
            pen = self._as_logo(pen)
        for index in range(count):
            if index and varied:
                next_size = max(size * dice.log_uniform(0.4, 1.25), min(size, 11))
                pen = self.pen(next_size) if dice.chance(0.6) else replace(pen, size=next_size)
            if index and block.height + 0.8 * pen.size > max_height:
                break
            words = dice.weighted({0: 4 if count == 1 else 0.6, 1: 4, 2: 3.5, 3: 2, 5: 1})
            if line := self.line(pen, max_width, words + (words > 0 and pen.size < 0.6 * size)):
                if block.height + leading * line.height + line.height > max_height:
                    break
                block.append(line, leading * line.height)
        block.align(dice.choice((0, 0, 0.5, 0.5, 0.5, 1)))
        return block if block.lines else None

    def paragraph(self, pen: Pen, max_width: float, max_height: float, count: int) -> Block | None:
        """Running text on evenly spaced baselines."""
        block, pitch = Block(), pen.size * self.dice.uniform(1.05, 1.6)
        descent = 0
        for index in range(count):
            width = max_width * (self.dice.uniform(0.2, 1) if index == count - 1 else 1)
            if line := self.line(pen, width, int(width / pen.size / 2.3) + 1):
                gap = max(pitch - descent - line.ascent, 1) if block.lines else 0
                if block.height + gap + line.height > max_height:
                    break
                block.append(line, gap)
                descent = line.height - line.ascent
        block.align(1 if pen.script == "arabic" else self.dice.weighted({0: 6, 0.5: 1}))
        return block if block.lines else None

    def write_block(self, canvas: Canvas, block: Block, x: int, y: int, ink: Ink) -> None:
        for line, left, top in block.lines:
            write(self.dice, canvas, line.mask, x + left, y + top, ink)

    def paint_block(
        self,
        canvas: Canvas,
        block: Block,
        x: int,
        y: int,
        faint: float,
        fancy: float,
        line_by_line: bool = False,
    ) -> None:
        """Write a block in ink that suits what is behind it: one for all, or one for each line."""
        if not line_by_line and self.dice.chance(0.7):
            ink = choose_ink(self.dice, canvas, Box(x, y, block.width, block.height), faint, fancy)
            self.write_block(canvas, block, x, y, ink)
            return
        for line, left, top in block.lines:
            box = Box(x + left, y + top, line.width, line.height)
            write(
                self.dice, canvas, line.mask, box.x, box.y, choose_ink(self.dice, canvas, box, faint, fancy)
            )

    def room_for(self, canvas: Canvas, block: Block, spill: float = 0, margin: int = 2) -> Box | None:
        """Claim a place for a block, far enough from others not to read as one line with them."""
        gap = COLUMN_GAP / 2 * block.line_height
        room = canvas.find_room(self.dice, block.width + 2 * margin, block.height + 2 * margin, gap, spill)
        return room.grown(-margin, -margin) if room else None
