"""What happens between a scene and its file: viewpoint, light, lens, sensor and compression."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from . import colours
from .backgrounds import Scenery, add_noise, noise
from .canvas import Canvas, solid
from .dice import Dice

# A line stays readable while the blur's sigma is under this share of its height.
MAX_BLUR_PER_HEIGHT = 0.13


@dataclass(frozen=True)
class Camera:
    """The chance of each kind of damage, and how far it may go (1 is the limit of legibility)."""

    light: float
    blur: float
    noise: float
    jpeg: float
    strength: float
    flash: float = 0
    dapples: float = 0


def viewed_quad(dice: Dice, width: int, height: int, oblique: float = 0.35) -> np.ndarray:
    """A rectangle's corners round the origin, turned and, with the chance `oblique`, seen from the side."""
    corners = np.array(((-1, -1), (1, -1), (1, 1), (-1, 1))) * (width / 2, height / 2)
    turn = math.radians(
        dice.weighted({0: 2, dice.gauss(0, 2): 5, dice.spread(15): 2.5, dice.spread(32): 0.2})
    )
    if dice.chance(oblique):
        # Seen from the side, uprights stay upright while the lines slope and shrink into the distance.
        depth = 1 + corners @ (dice.spread(0.45) / max(width, height), dice.spread(0.15) / max(width, height))
        corners[:, 0] *= dice.uniform(0.7, 1)
        corners[:, 1] += corners[:, 0] * math.tan(turn)
        corners /= depth[:, None]
        turn = math.radians(dice.gauss(0, 1.5))
    cos, sin = math.cos(turn), math.sin(turn)
    return (corners @ np.array(((cos, sin), (-sin, cos)))).astype(np.float32)


def tilt(dice: Dice, canvas: Canvas, scenery: Scenery, oblique: float = 0.35) -> Canvas:
    """The whole canvas from another viewpoint, with scenery where it no longer reaches."""
    view = Canvas(scenery.cut(dice, canvas.width, canvas.height))
    quad = viewed_quad(dice, canvas.width, canvas.height, oblique) * dice.uniform(1, 1.2)
    view.paste(canvas, quad + np.array((canvas.width / 2, canvas.height / 2), np.float32))
    return view


def _relight(dice: Dice, image: np.ndarray, strength: float) -> np.ndarray:
    """Uneven light, a colour cast, haze, and sometimes a cast shadow."""
    height, width = image.shape[:2]
    unevenness = dice.uniform(0.1, 0.6) * strength
    field = cv2.resize(dice.grid(3, 3), (32, 24), interpolation=cv2.INTER_CUBIC) / np.float32(255)
    field = (1 + unevenness * (field - 0.65)) * dice.uniform(1 - 0.45 * strength, 1.12)
    if dice.chance(0.15 * strength):
        shadow = (dice.grid(3, 2) // 4 - np.int32(16)).astype(np.int32)
        field *= cv2.fillConvexPoly(np.ones_like(field), shadow, dice.uniform(0.5, 0.8))
    cast = np.array([128 + dice.spread(12 * strength) for _ in range(3)], np.float32)
    gain = cv2.resize((field[..., None] * cast).clip(0, 255).astype(np.uint8), (width, height))
    image = cv2.multiply(image, gain, scale=1 / 128)
    if dice.chance(0.35):
        haze = dice.uniform(0.05, 0.4) * strength
        image = cv2.convertScaleAbs(image, alpha=1 - haze, beta=haze * dice.uniform(60, 200))
    return image


def _dapple(dice: Dice, image: np.ndarray) -> np.ndarray:
    """Patches and streaks with edges of their own: the shadows of leaves and bars, or reflections."""
    height, width = image.shape[:2]
    size, side = dice.log_uniform(6, 45), math.ceil(math.hypot(width, height) / 2)
    patches = noise(dice, side, side, (size, size * dice.log_uniform(1, 8)))[..., 0]
    turn = cv2.getRotationMatrix2D((side / 2, side / 2), dice.uniform(0, 180), 2)
    turn[:, 2] += (width - side) / 2, (height - side) / 2
    patches = cv2.warpAffine(patches, turn, (width, height), borderMode=cv2.BORDER_REPLICATE)
    cover = ((patches - np.float32(dice.uniform(115, 150))) / dice.log_uniform(4, 40)).clip(0, 1)
    colour = dice.choice((colours.dark, colours.dark, colours.light))(dice)
    cover *= dice.uniform(0.25, 0.65)
    return cv2.blendLinear(solid(width, height, colour), image, cover, 1 - cover)


def _flash(dice: Dice, image: np.ndarray) -> np.ndarray:
    """A flash or the sun in a glossy surface: a glittering spot that washes out a few letters."""
    height, width = image.shape[:2]
    radius = dice.log_uniform(15, 110)
    across, down = (
        np.exp(-(((np.arange(size, dtype=np.float32) - size * dice.uniform(0.15, 0.85)) / reach) ** 2))
        for size, reach in ((width, radius), (height, radius * dice.log_uniform(0.7, 2.5)))
    )
    glitter = cv2.resize(dice.grid(height // 2 + 1, width // 2 + 1), (width, height)) / np.float32(255) - 0.5
    whiteness = np.outer(down, across * dice.uniform(0.6, 1)) * (1 + dice.uniform(0, 1.2) * glitter)
    return cv2.blendLinear(np.full_like(image, 255), image, share := whiteness.clip(0, 0.9), 1 - share)


def _blur(dice: Dice, image: np.ndarray, sigma: float) -> np.ndarray:
    height, width = image.shape[:2]
    cause = dice.weighted({"focus": 5, "resolution": 3, "motion": 2})
    if cause == "resolution" and sigma > 0.55 and min(width, height) > 16:
        shrink = min(1.7 * sigma, 3) + 0.2
        small = cv2.resize(
            cv2.GaussianBlur(image, (3, 3), 0.35 * shrink), (int(width / shrink), int(height / shrink))
        )
        return cv2.resize(small, (width, height))
    if cause == "motion" and sigma > 0.6:
        reach, angle = round(1.4 * sigma), dice.gauss(0, 0.6)
        x, y = round(reach * math.cos(angle)), round(reach * math.sin(angle))
        path = np.zeros((2 * reach + 1, 2 * reach + 1), np.float32)
        cv2.line(path, (reach - x, reach - y), (reach + x, reach + y), 1)
        return cv2.filter2D(image, -1, path / path.sum())
    side = 2 * math.ceil(2 * sigma) + 1
    return cv2.GaussianBlur(image, (side, side), sigma)


def photograph(dice: Dice, image: np.ndarray, camera: Camera, line_height: float) -> tuple[np.ndarray, float]:
    """The damaged image and its blur's sigma. Lines of `line_height` and up are meant to survive."""
    if camera.dapples and dice.chance(camera.dapples):
        image = _dapple(dice, image)
    if dice.chance(camera.light):
        image = _relight(dice, image, camera.strength)
    if camera.flash and dice.chance(camera.flash):
        image = _flash(dice, image)
    sigma = 0.0
    if dice.chance(camera.blur):
        limit = min(0.9 * MAX_BLUR_PER_HEIGHT * line_height * camera.strength, 2.6)
        sigma = dice.uniform(min(0.35, limit), limit)
        image = _blur(dice, image, sigma)
        if dice.chance(0.2 * camera.strength):
            amount = dice.uniform(0.5, 1.6)
            image = cv2.addWeighted(
                image, 1 + amount, cv2.blur(image, (dice.choice((3, 5)),) * 2), -amount, 0
            )
    if dice.chance(camera.noise):
        grain = dice.choice((1, 1, 1.8))
        image = add_noise(
            dice, image, dice.log_uniform(1.5, 11) * camera.strength, (grain, grain), dice.chance(0.4)
        )
    if dice.chance(0.05):
        image = cv2.cvtColor(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY), cv2.COLOR_GRAY2RGB)
    if dice.chance(camera.jpeg):
        worst = 95 - camera.strength * (75 if line_height > 12 else 55)
        options = (cv2.IMWRITE_JPEG_QUALITY, dice.between(worst, 95))
        encoded = cv2.imencode(".jpg", cv2.cvtColor(image, cv2.COLOR_RGB2BGR), options)[1]
        image = np.asarray(cv2.imdecode(encoded, cv2.IMREAD_COLOR_RGB))
    return image, sigma
