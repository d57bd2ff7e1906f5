"""Finding usable fonts, splitting them by family, and drawing one at random."""

import re
import zlib
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont, features

from .dice import Dice
from .wording import SCRIPTS, SHAPED_SCRIPTS, SQUARE_SCRIPTS

_SYSTEM_FOLDERS = (
    *("/usr/share/fonts", "/usr/local/share/fonts", "~/.fonts", "~/.local/share/fonts"),
    *("/System/Library/Fonts", "/Library/Fonts", "~/Library/Fonts", "C:/Windows/Fonts"),
)
_PROBES = {
    "latin": "aegRQ27",
    "cyrillic": "жыЯд",
    "greek": "λξΩές",
    "chinese": "这们业电",
    "japanese": "のカ駅働",
    "korean": "한글를",
    "arabic": "عشكةض",
    "devanagari": "कभषथ",
}
_NOT_FOR_READING = re.compile(
    r"symbol|math|ding|icon|emoji|music|keyboard|initials|quran|nastaliq|nushu", re.I
)
_STYLE_WORDS = re.compile(
    r"[ -]?\b(thin|light|medium|bold|black|half|italic|condensed|narrow|wide|display|caption|code|no2)\b"
    r"| series .*|(?<=[A-Z])(Bold|Condensed|Italic)$",
    re.I,
)
_PROBE_SIZE = 32
_SHAPE_PROBE = "AEHKRSaeno25"
# Hairlines vanish at the sizes that scenes use.
_MIN_WEIGHT = 0.17
_BOLD_WEIGHT = 0.45
UNMAPPED_CHARACTER = "\U0010fffd"


@dataclass(frozen=True, order=True)
class Font:
    """One font file. The figures are measured from its glyphs, because names and tables often lie."""

    path: Path
    family: str
    scripts: tuple[str, ...]
    weight: float = 0.35  # the share of a letter's box that is ink
    plainness: float = 0.7  # the correlation of its letters with an ordinary sans serif's
    italic: bool = False
    monospaced: bool = False


def _glyph(face: ImageFont.FreeTypeFont, character: str) -> np.ndarray:
    sheet = Image.new("L", (2 * _PROBE_SIZE, 2 * _PROBE_SIZE))
    ImageDraw.Draw(sheet).text((_PROBE_SIZE // 2, 1.4 * _PROBE_SIZE), character, 255, face, "ls")
    return np.asarray(sheet.crop(sheet.getbbox() or (0, 0, 1, 1)))


def _supported_scripts(face: ImageFont.FreeTypeFont) -> tuple[str, ...]:
    missing = _glyph(face, UNMAPPED_CHARACTER)

    def has(probe: str) -> bool:
        """Some fonts fill a script with one placeholder of their own, so the glyphs must all differ."""
        glyphs = [_glyph(face, character) for character in probe]
        return all(map(np.any, glyphs)) and len({each.tobytes() for each in (missing, *glyphs)}) > len(probe)

    found = {script for script, probe in _PROBES.items() if has(probe)}
    # Fonts made for another script pad themselves out with borrowed or full-width letters.
    if found & set(SQUARE_SCRIPTS):
        found -= {"cyrillic", "greek"}
    if found & set(SHAPED_SCRIPTS) and not {"cyrillic", "greek"} <= found:
        found -= {"latin", "cyrillic", "greek"}
    if not features.check("raqm"):
        found -= set(SHAPED_SCRIPTS)
    return tuple(script for script in SCRIPTS if script in found)


def _shapes(face: ImageFont.FreeTypeFont, characters: str) -> np.ndarray:
    glyphs = [cv2.resize(_glyph(face, each), (8, 8), interpolation=cv2.INTER_AREA) for each in characters]
    return np.stack(glyphs).ravel() / 255


def _family(name: str) -> str:
    """Names that differ only in weight, width or script are one design, so one family."""
    words = _STYLE_WORDS.sub("", name).split() or [name]
    # Two words name a design, except where a maker's initials or "CJK" take up more.
    return " ".join(words[: 3 if {"CJK", "PL"} & set(words) else 2]).lower()


def _has_real_letters(face: ImageFont.FreeTypeFont) -> bool:
    """Dingbat fonts put pictures of one size where the letters and the full stop belong."""
    stop, capital, second = (_glyph(face, character) for character in ".HE")
    return bool(
        stop.shape[0] < 0.45 * capital.shape[0] and abs(len(capital) - len(second)) < 0.3 * len(capital)
    )


def _inspect(path: Path, plain_shapes: np.ndarray) -> Font | None:
    try:
        face = ImageFont.truetype(path, _PROBE_SIZE, layout_engine=ImageFont.Layout.BASIC)
        name, style = face.getname()
        scripts = () if _NOT_FOR_READING.search(name or "") else _supported_scripts(face)
        if not scripts or ("latin" in scripts and not _has_real_letters(face)):
            return None
        shapes = _shapes(face, _SHAPE_PROBE if "latin" in scripts else _PROBES[scripts[0]])
    except OSError:  # damaged, or made of fixed-size bitmaps
        return None
    if shapes.mean() < _MIN_WEIGHT:
        return None
    plainness = float(np.corrcoef(shapes, plain_shapes)[0, 1]) if "latin" in scripts else Font.plainness
    return Font(
        path,
        _family(name or path.stem),
        scripts,
        weight=round(float(shapes.mean()), 3),
        plainness=round(max(0.0, plainness), 3),
        italic=bool(re.search("italic|oblique", f"{name} {style}", re.I)),
        monospaced="latin" in scripts and face.getlength("i") == face.getlength("M"),
    )


def find_fonts(folders: Sequence[Path] = ()) -> list[Font]:
    """The readable fonts under `folders`, or under the system's font folders when none is given."""
    roots = [Path(folder).expanduser() for folder in folders or _SYSTEM_FOLDERS]
    files = {
        path.resolve()
        for root in roots
        for path in root.rglob("*")
        if path.suffix.lower() in (".ttf", ".otf", ".ttc")
    }
    built_in = ImageFont.load_default(_PROBE_SIZE)
    if not isinstance(built_in, ImageFont.FreeTypeFont):
        raise RuntimeError("drawing text needs a Pillow that was built with FreeType")
    plain_shapes = _shapes(built_in, _SHAPE_PROBE)
    fonts = [font for path in sorted(files) if (font := _inspect(path, plain_shapes))]
    if not fonts:
        where = ", ".join(map(str, roots)) if folders else "the system's font folders"
        raise FileNotFoundError(
            f"no usable .ttf, .otf or .ttc font in {where}; install some (on Debian, fonts-dejavu-core) "
            "or name a folder that holds them"
        )
    return fonts


def _by_family(fonts: Sequence[Font], script: str) -> dict[str, list[Font]]:
    families = defaultdict(list)
    for font in fonts:
        if script in font.scripts:
            families[font.family].append(font)
    return families


def split_fonts(fonts: Sequence[Font]) -> tuple[list[Font], list[Font]]:
    """Training and held-out fonts: about a fifth of each script's families are held out.

    A script's only family stays in training. If that leaves nothing held out, both sides get every font.
    """
    families = sorted((set(_by_family(fonts, script)) for script in SCRIPTS), key=len)
    held: set[str] = set()
    settled: set[str] = set()
    for names in families:  # rarest script first, while its families are still free to go either way
        wanted = max(round(len(names) / 5), 1) - len(names & held)
        for name in sorted(names - settled, key=lambda name: (zlib.crc32(name.encode()), name)):
            if wanted > 0 and all(others - held != {name} for others in families):
                held.add(name)
                wanted -= 1
        settled |= names
    training = [font for font in fonts if font.family not in held]
    return training, [font for font in fonts if font.family in held] or list(training)


def _appeal(font: Font, script: str, use: str) -> float:
    """How often real text of this use ("display", "body" or "till") is set in such a font."""
    appeal = 0.3 if font.italic else 1.0
    if script not in SQUARE_SCRIPTS and set(font.scripts) & set(SQUARE_SCRIPTS):
        appeal *= 0.3
    bold = font.weight >= _BOLD_WEIGHT
    if use == "display":
        return appeal * (0.2 + font.plainness**2) * (2 if bold else 1) * (0.4 if font.monospaced else 1)
    appeal *= (0.01 + font.plainness**1.5) * (0.5 if bold else 1)
    return appeal * (12 if use == "till" and font.monospaced else 1)


class FontPicker:
    """Draws fonts so that a family counts as much as its best member, however many files it has."""

    def __init__(self, fonts: Sequence[Font]) -> None:
        self._families = {script: found for script in SCRIPTS if (found := _by_family(fonts, script))}
        self.scripts = tuple(self._families)
        self._odds: dict[tuple[str, str], tuple[list[Font], list[float]]] = {}

    def pick(self, dice: Dice, script: str, use: str) -> Font:
        if (script, use) not in self._odds:
            fonts, weights = [], []
            for family in self._families[script].values():
                appeals = [_appeal(font, script, use) for font in family]
                fonts += family
                weights += [appeal * max(appeals) / sum(appeals) for appeal in appeals]
            self._odds[script, use] = fonts, list(accumulate(weights))
        fonts, cumulative = self._odds[script, use]
        return dice.choices(fonts, cum_weights=cumulative)[0]

    def sibling(self, dice: Dice, font: Font, script: str) -> Font:
        """Any weight or slant of the same family."""
        return dice.choice(self._families[script][font.family])
