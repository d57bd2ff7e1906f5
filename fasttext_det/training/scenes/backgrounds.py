"""What text stands on: photos, gradients and grainy surfaces."""

from collections.abc import Sequence
from functools import cache, lru_cache
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from fasttext_det.images import read_image
from fasttext_det.pixels import ImageError

from . import colours
from .canvas import solid
from .colours import Colour
from .dice import Dice

# Together these hold the cache to about 500 MB.
_PHOTO_SIDE = 480
_CACHED_PHOTOS = 1100
_NOISE_SIDE = 768
_NOISE_SIGMA = 32


@cache
def _noise_pool(coloured: bool) -> np.ndarray:
    shape = (_NOISE_SIDE, _NOISE_SIDE, 3 if coloured else 1)
    noise = np.random.default_rng(0).normal(128.5, _NOISE_SIGMA, shape).clip(0, 255).astype(np.uint8)
    return noise if coloured else noise.repeat(3, axis=2)


def noise(
    dice: Dice, width: int, height: int, grain: tuple[float, float] = (1, 1), coloured: bool = False
) -> np.ndarray:
    """RGB noise about mid-grey, in specks of `grain` pixels across and down. Not to be written to."""
    columns, rows = (
        min(int(side / step) + 1, _NOISE_SIDE) for side, step in zip((width, height), grain, strict=True)
    )
    x, y = dice.between(0, _NOISE_SIDE - columns), dice.between(0, _NOISE_SIDE - rows)
    patch = _noise_pool(coloured)[y : y + rows, x : x + columns]
    return patch[:height, :width] if columns > width and rows > height else cv2.resize(patch, (width, height))


def add_noise(
    dice: Dice, image: np.ndarray, sigma: float, grain: tuple[float, float] = (1, 1), coloured: bool = False
) -> np.ndarray:
    gain = sigma / _NOISE_SIGMA
    return cv2.addWeighted(
        image, 1, noise(dice, image.shape[1], image.shape[0], grain, coloured), gain, -128 * gain
    )


def gradient(dice: Dice, width: int, height: int, first: Colour, second: Colour) -> np.ndarray:
    ramp = np.linspace(first, second, 8).astype(np.uint8)
    return cv2.resize(ramp[:, None] if dice.chance(0.7) else ramp[None], (width, height))


def material(dice: Dice, width: int, height: int, colour: Colour) -> np.ndarray:
    """Paint, stone, wood or brushed metal of about this colour."""
    if dice.chance(0.4):
        image = gradient(dice, width, height, colour, colours.shade(colour, dice.spread(0.35)))
    else:
        image = solid(width, height, colour)
    if dice.chance(0.4):
        speck = dice.log_uniform(1, 30)
        grain = dice.choice(
            ((speck, speck), (speck, speck), (40, dice.uniform(1, 4)), (dice.uniform(1, 4), 40))
        )
        image = add_noise(dice, image, dice.log_uniform(3, 16), grain)
    return image


def _blobs(dice: Dice, width: int, height: int) -> np.ndarray:
    """Overlapping discs and slabs of every size, which have much the statistics of a photo."""
    palette = [colours.surface(dice) for _ in range(3)]
    image = solid(width, height, palette[0])
    for size in sorted((dice.log_uniform(3, 120) for _ in range(dice.between(10, 60))), reverse=True):
        x, y = dice.between(0, width), dice.between(0, height)
        colour = colours.shade(dice.choice(palette), dice.spread(0.5))
        if dice.chance(0.5):
            cv2.circle(image, (x, y), int(size / 2), colour, cv2.FILLED)
        else:
            cv2.rectangle(image, (x, y, int(size * dice.log_uniform(0.4, 3)), int(size)), colour, cv2.FILLED)
    return cv2.GaussianBlur(image, (3, 3), 0)


def read_rgb(path: Path) -> np.ndarray:
    """An image as detection sees it: upright, opaque and in bytes."""
    try:
        array = read_image(path).opaque()
    except ImageError as error:
        raise ImageError(f"{path}: {error}") from error
    return cv2.cvtColor(array, cv2.COLOR_GRAY2RGB) if array.ndim == 2 else array


def _read_photo(path: Path) -> np.ndarray:
    photo = Image.fromarray(read_rgb(path))
    photo.thumbnail((_PHOTO_SIDE, _PHOTO_SIDE))
    return np.asarray(photo)


class Scenery:
    """Random cuts from text-free photos, or abstract stand-ins where there are none."""

    def __init__(self, photos: Sequence[Path]) -> None:
        self._photos = list(photos)
        self._read = lru_cache(maxsize=_CACHED_PHOTOS)(_read_photo)

    def cut(self, dice: Dice, width: int, height: int) -> np.ndarray:
        if not self._photos or dice.chance(0.04):
            return _blobs(dice, width, height)
        photo = self._read(dice.choice(self._photos))
        widest = min(photo.shape[1] / width, photo.shape[0] / height, 2)
        scale = widest * (1 - 0.7 * dice.random() ** 2)
        columns, rows = max(int(width * scale), 1), max(int(height * scale), 1)
        x, y = dice.between(0, photo.shape[1] - columns), dice.between(0, photo.shape[0] - rows)
        image = cv2.resize(photo[y : y + rows, x : x + columns], (width, height))
        return cv2.flip(image, 1) if dice.chance(0.5) else image
