"""Turning a string into a tight coverage mask, from cached glyphs."""

import math
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from .fonts import UNMAPPED_CHARACTER, Font
from .wording import SHAPED_SCRIPTS

# Glyphs are drawn at these sizes only. Scaling down by under two needs no more than linear interpolation.
_MASTER_SIZES = (16, 30, 54)
_ASCENT, _DESCENT = 1.15, 0.5
_CACHE_BYTES = 280_000_000
_GLYPH_OVERHEAD_BYTES = 350
# Coverage under a quarter does not read as ink, so it does not widen a label.
_FAINT = 63
# In line heights. A wider gap would make two lines of one.
_MAX_GAP = 1.1


@dataclass(frozen=True)
class Pen:
    """How a line's letters are shaped."""

    font: Font
    script: str
    size: float  # the em, in pixels
    case: str = "sentence"
    stretch: float = 1.0
    tracking: float = 0.0  # in ems
    thickening: float = 0.0  # in ems
    slant: float = 0.0  # how far uprights lean to the right, per unit of height
    arch: float = 0.0  # how far the line's middle stands above its ends, in ems
    raster: str = "smooth"  # or, drawn at its own size on the pixel grid, "hinted" or "aliased"
    second_font: Font | None = None  # takes over after the first word


class Stencil(NamedTuple):
    """A line's coverage, cropped to its ink."""

    mask: np.ndarray
    ascent: int  # rows above the baseline
    characters: int

    @property
    def width(self) -> int:
        return int(self.mask.shape[1])

    @property
    def height(self) -> int:
        return int(self.mask.shape[0])


class _Glyph(NamedTuple):
    columns: np.ndarray  # full-height columns, end to end, so that placing a glyph is one flat slice
    bearing: int
    advance: float
    characters: int


def _footprint(glyph: _Glyph | None) -> int:
    return _GLYPH_OVERHEAD_BYTES + (len(glyph.columns) if glyph else 0)


# Opening a face and preparing its hinter costs as much as drawing several glyphs.
@lru_cache(maxsize=256)
def _face(path: Path, size: int, shaped: bool) -> ImageFont.FreeTypeFont:
    layout = ImageFont.Layout.RAQM if shaped else ImageFont.Layout.BASIC
    return ImageFont.truetype(path, size, layout_engine=layout)


def _rows(size: int) -> int:
    return int(size * _ASCENT) + int(size * _DESCENT)


def _draw_glyph(face: ImageFont.FreeTypeFont, unit: str, aliased: bool) -> _Glyph:
    size, mode = int(face.size), "1" if aliased else "L"
    advance, overhang = face.getlength(unit, mode), size // 2
    sheet = Image.new("L", (int(advance) + 2 * overhang, _rows(size)))
    draw = ImageDraw.Draw(sheet)
    draw.fontmode = mode
    draw.text((overhang, int(size * _ASCENT)), unit, 255, face, "ls")
    left, _, right, _ = sheet.getbbox() or (0, 0, 0, 0)
    columns = np.frombuffer(sheet.tobytes(), np.uint8).reshape(sheet.height, -1)[:, left:right].T.flatten()
    return _Glyph(columns, left - overhang, advance, len(unit))


def _assemble(placed: list[tuple[int, _Glyph]], rows: int) -> np.ndarray:
    origin = min(left for left, _ in placed) - 2
    sheet = np.zeros(max((left - origin + 2) * rows + len(glyph.columns) for left, glyph in placed), np.uint8)
    for left, glyph in placed:
        start = (left - origin) * rows
        cell = sheet[start : start + len(glyph.columns)]
        cell |= glyph.columns  # glyphs barely overlap, so this is as good as a maximum, and quicker
    return cv2.transpose(sheet.reshape(-1, rows))


def _bent(mask: np.ndarray, slant: float, rise: float) -> tuple[np.ndarray, int]:
    """A mask slanted, and arched by `rise` pixels. Also returns how many rows were added above it."""
    height, width = mask.shape
    side, top = math.ceil(abs(slant) * height / 2), math.ceil(abs(rise))
    y, x = np.mgrid[-top : height + top, -side : width + side].astype(np.float32)
    y += rise * (0.5 - (2 * x / width - 1) ** 2)
    return cv2.remap(mask, x + slant * (y - height / 2), y, cv2.INTER_LINEAR), top


def _crop_to_ink(mask: np.ndarray, baseline: float, characters: int) -> Stencil | None:
    x, y, width, height = cv2.boundingRect(cv2.threshold(mask, _FAINT, 255, cv2.THRESH_BINARY)[1])
    return Stencil(mask[y : y + height, x : x + width], round(baseline - y), characters) if width else None


def _widest_gap(mask: np.ndarray) -> int:
    inked = np.flatnonzero(cv2.reduce(mask, 0, cv2.REDUCE_MAX) > _FAINT)
    return int((inked[1:] - inked[:-1]).max(initial=1)) - 1


class Typesetter:
    """Sets lines. What it returns never depends on what its cache holds."""

    def __init__(self) -> None:
        self._glyphs: dict[tuple[Path, int, bool, bool], dict[str, _Glyph | None]] = {}
        self._cached_bytes = 0

    def set(self, text: str, pen: Pen, max_width: float) -> Stencil | None:
        """As much of `text` as fits, or None if that makes no proper line."""
        smooth = pen.raster == "smooth"
        size = round(pen.size)
        if smooth:
            size = next((master for master in _MASTER_SIZES if master >= pen.size), _MASTER_SIZES[-1])
        scale_y = pen.size / size if smooth else 1
        scale_x = scale_y * pen.stretch if smooth else 1
        placed, characters = self._place(text, pen, size, max_width / scale_x)
        if not placed:
            return None
        mask = _assemble(placed, _rows(size))
        if smooth:
            if (extra := round(pen.thickening * size)) > 0:
                mask = cv2.dilate(mask, np.ones((extra + 1, extra + 1), np.uint8))
            shape = max(round(mask.shape[1] * scale_x), 1), max(round(mask.shape[0] * scale_y), 1)
            mask = cv2.resize(
                mask, shape, interpolation=cv2.INTER_AREA if scale_x < 0.45 else cv2.INTER_LINEAR
            )
            if scale_y > 1:  # enlarging softened the edges
                mask = cv2.addWeighted(mask, scale_y, mask, 0, 128 * (1 - scale_y))
        baseline = int(size * _ASCENT) * scale_y
        if pen.slant or pen.arch:
            mask, added = _bent(mask, pen.slant, pen.arch * min(pen.size, mask.shape[1] / 4))
            baseline += added
        line = _crop_to_ink(mask, baseline, characters)
        if line is None or line.height < 0.4 * pen.size or _widest_gap(line.mask) > _MAX_GAP * line.height:
            return None
        return line

    def _place(
        self, text: str, pen: Pen, size: int, max_width: float
    ) -> tuple[list[tuple[int, _Glyph]], int]:
        """The glyphs that fit, each with its left edge, and how many characters they stand for."""
        shaped = pen.script in SHAPED_SCRIPTS
        tracking = 0 if shaped else (pen.tracking + pen.thickening) * size
        font, placed, x = pen.font, list[tuple[int, _Glyph]](), 0.0
        for word in text.split():
            key = (font.path, size, shaped, pen.raster == "aliased")
            glyphs = self._glyphs[key] = self._glyphs.pop(key, {})  # the most recently used go last
            word_start = len(placed)
            for unit in (word,) if shaped else word:
                glyph = glyphs[unit] if unit in glyphs else self._load(glyphs, unit, *key)
                if glyph is None:
                    continue
                x += glyph.advance + tracking
                if x - tracking > max_width:
                    break
                placed.append((round(x - tracking - glyph.advance) + glyph.bearing, glyph))
            if x - tracking > max_width:
                del placed[word_start or len(placed) :]
                break
            x += size * (0.42 if font.monospaced else 0.28)
            font = pen.second_font or font
        return placed, sum(glyph.characters for _, glyph in placed)

    def _load(
        self, glyphs: dict[str, _Glyph | None], unit: str, path: Path, size: int, shaped: bool, aliased: bool
    ) -> _Glyph | None:
        """Draw a character, or a shaped word, into `glyphs`. None stands for one that the font lacks."""
        while self._cached_bytes > _CACHE_BYTES and len(self._glyphs) > 1:
            self._cached_bytes -= sum(map(_footprint, self._glyphs.pop(next(iter(self._glyphs))).values()))
        face = _face(path, size, shaped)
        if UNMAPPED_CHARACTER not in glyphs:
            glyphs[UNMAPPED_CHARACTER] = _draw_glyph(face, UNMAPPED_CHARACTER, aliased)
            self._cached_bytes += _footprint(glyphs[UNMAPPED_CHARACTER])
        glyph, missing = _draw_glyph(face, unit, aliased), glyphs[UNMAPPED_CHARACTER]
        lacking = not glyph.columns.size or (missing and np.array_equal(glyph.columns, missing.columns))
        glyphs[unit] = None if lacking else glyph
        self._cached_bytes += _footprint(glyphs[unit])
        return glyphs[unit]
