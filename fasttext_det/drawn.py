"""Images with known lines of text, drawn with Pillow's own font, for timing without any data."""

import math
import random
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw, ImageFont

_WORDS = (
    *("Harbour", "Station", "market", "open", "daily", "North", "bridge", "Exit", "tickets", "Garden"),
    *("library", "Street", "coffee", "until", "Monday", "platform", "2048", "Hotel", "parking", "fresh"),
)
_PAGE_COLUMN_WIDTH, _PAGE_LINE_PITCH = 300, 28


class Drawing(NamedTuple):
    rgb: np.ndarray
    boxes: np.ndarray  # (N, 4): x0, y0, x1, y1 round each line's ink

    def share_found(self, boxes: np.ndarray) -> float:
        """The share of the drawn lines whose centre lies in one of `boxes` that is about as high."""
        centres = (self.boxes[:, None, :2] + self.boxes[:, None, 2:]) / 2
        inside = ((boxes[:, :2] <= centres) & (centres <= boxes[:, 2:])).all(axis=2)
        snug = boxes[:, 3] - boxes[:, 1] < 2.5 * (self.boxes[:, 3:] - self.boxes[:, 1:2])
        return float((inside & snug).any(axis=1).mean())


def scenery(width: int, height: int, seed: int = 0) -> Image.Image:
    """Detail at every scale, as a photo has, and no text."""
    dice = random.Random(seed)
    picture = Image.new("RGB", (width, height), (128, 128, 128))
    for cell in (128, 32, 8, 2):
        size = math.ceil(width / cell), math.ceil(height / cell)
        layer = Image.frombytes("RGB", size, dice.randbytes(3 * size[0] * size[1]))
        picture = Image.blend(
            picture, layer.resize(picture.size, Image.Resampling.BICUBIC), math.sqrt(cell) / 20
        )
    return picture


def signs(width: int, height: int) -> Drawing:
    """Three signs of different sizes on scenery."""
    dice, picture = random.Random(0), scenery(width, height)
    pen, boxes = ImageDraw.Draw(picture), []
    for x, y, share, ink, board in (
        (0.08, 0.1, 8, "white", "navy"),
        (0.3, 0.45, 11, "black", "gold"),
        (0.15, 0.75, 14, "darkred", "white"),
    ):
        place, font_size = (round(x * width), round(y * height)), height // share
        font, text = ImageFont.load_default(font_size), " ".join(dice.sample(_WORDS, 2))
        boxes.append(pen.textbbox(place, text, font))
        pen.rectangle((boxes[-1] + np.array([-1, -1, 1, 1]) * font_size / 2).tolist(), board)
        pen.text(place, text, ink, font)
    return Drawing(np.asarray(picture), np.array(boxes))


def page(lines: int) -> Drawing:
    """Short lines of 16 px type in columns, on a page that is about square."""
    dice, font = random.Random(0), ImageFont.load_default(16)
    rows = math.ceil(lines / math.ceil(math.sqrt(lines * _PAGE_LINE_PITCH / _PAGE_COLUMN_WIDTH)))
    size = math.ceil(lines / rows) * _PAGE_COLUMN_WIDTH, (rows + 1) * _PAGE_LINE_PITCH
    picture = Image.new("RGB", size, "white")
    pen, boxes = ImageDraw.Draw(picture), []
    for number in range(lines):
        column, row = divmod(number, rows)
        place = 20 + column * _PAGE_COLUMN_WIDTH, 16 + row * _PAGE_LINE_PITCH
        text = " ".join(dice.sample(_WORDS, 4))
        pen.text(place, text, "black", font)
        boxes.append(pen.textbbox(place, text, font))
    return Drawing(np.asarray(picture), np.array(boxes))


def built_in_images() -> dict[str, Drawing]:
    return {
        "small signs": signs(320, 240),
        "signs": signs(768, 576),
        "large signs": signs(1920, 1080),
        "page": page(90),
    }
