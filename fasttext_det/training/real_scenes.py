"""Scenes cut from real images, with their labelled words joined into lines."""

import math
from dataclasses import replace

import cv2
import numpy as np
from cachetools import LRUCache, cached

from fasttext_det.evaluation import LabelledImage
from fasttext_det.training.scenes import Scene
from fasttext_det.training.scenes.backgrounds import read_rgb
from fasttext_det.training.scenes.camera import Camera, photograph
from fasttext_det.training.scenes.dice import Dice
from fasttext_det.training.scenes.labels import MAX_TILT_DEGREES, MIN_HEIGHT, line_heights, sort_by_view

SCENE_WIDTH, SCENE_HEIGHT = 448, 336
CACHED_SIDE = 1024  # a larger image is shrunk towards this, as far as its smallest line allows
CACHED_BYTES = 2 << 30
STEEPEST_SLOPE = math.tan(math.radians(MAX_TILT_DEGREES))
UNLABELLED_BELOW = 14  # labellers pass over text that is lower than this many pixels
CAMERA = Camera(light=0.3, blur=0.25, noise=0.25, jpeg=0.2, strength=0.6, flash=0.04, dapples=0.05)
CLOSE_CAMERA = replace(CAMERA, flash=0.15, dapples=0.1)  # for scenes cut round a line


def _slopes(quads: np.ndarray) -> np.ndarray:
    along = quads[:, 1] + quads[:, 2] - quads[:, 0] - quads[:, 3]
    slopes: np.ndarray = along[:, 1] / np.maximum(along[:, 0], 1e-6)
    return slopes


def _band_round(words: np.ndarray) -> np.ndarray:
    """The thinnest band, with upright ends, that holds these quads."""
    x, y = words.reshape(-1, 2).T
    slopes = np.linspace(-STEEPEST_SLOPE, STEEPEST_SLOPE, 121)
    levelled = y - slopes[:, None] * x
    best = np.argmin(np.ptp(levelled, axis=1))
    ends = np.array([x.min(), x.max(), x.max(), x.min()])
    edges = np.repeat([levelled[best].min(), levelled[best].max()], 2)
    return np.stack([ends, edges + slopes[best] * ends], axis=1)


def join_words(words: np.ndarray) -> np.ndarray:
    """One quad for each run of words that are level with each other and under a line height apart."""
    heights = line_heights(words)
    starts, ends = (words[:, 0] + words[:, 3]) / 2, (words[:, 1] + words[:, 2]) / 2
    runs: list[list[int]] = []
    for word in np.argsort(starts[:, 0]):
        last = [run[-1] for run in runs]
        gap, drop = (starts[word] - ends[last]).T
        taller, shorter = np.maximum(heights[last], heights[word]), np.minimum(heights[last], heights[word])
        fits = (gap > -0.5 * shorter) & (gap < taller) & (abs(drop) < 0.3 * taller) & (taller < 1.9 * shorter)
        if fits.any():
            runs[int(np.argmin(np.where(fits, abs(drop), np.inf)))].append(word)
        else:
            runs.append([word])
    lines = [words[run[0]] if len(run) == 1 else _band_round(words[run]) for run in runs]
    return np.array(lines, np.float32).reshape(-1, 4, 2)


@cached(LRUCache(CACHED_BYTES, getsizeof=lambda scene: scene.image.nbytes))
def _whole_scene(labelled: LabelledImage) -> Scene:
    image, quads = read_rgb(labelled.path), labelled.quads
    heights, lengths = line_heights(quads), np.linalg.norm(quads[:, 1] - quads[:, 0], axis=1)
    usable = ~labelled.dont_care & (abs(_slopes(quads)) <= STEEPEST_SLOPE) & (heights < 4 * lengths)
    lowest = float(heights[usable].min(initial=math.inf))
    scale = min(1.0, max(CACHED_SIDE / max(image.shape), 16 / lowest))
    if scale < 1:
        image = cv2.resize(image, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    if not len(quads):
        return Scene(image, quads, quads, overlooked_below=UNLABELLED_BELOW * scale)
    labelled_from = min(UNLABELLED_BELOW, lowest) * scale
    return Scene(image, join_words(quads[usable]) * scale, quads[~usable] * scale, labelled_from)


def cut_scene(labelled: LabelledImage, rng: np.random.Generator) -> Scene:
    """A part of the image, round one of its lines if it has any: scaled, turned a little and damaged."""
    whole, dice = _whole_scene(labelled), Dice(int(rng.integers(1 << 63)))
    image, (height, width) = whole.image, whole.image.shape[:2]
    centre, scale, line_height = rng.random(2) * (width, height), dice.log_uniform(0.55, 1.5), 30.0
    angle = rng.normal(0, 4) if dice.chance(0.5) else 0.0
    squeeze = np.eye(2)
    if dice.chance(0.6):  # the same shapes in another width and slant, as if seen from the side
        squeeze[0] = dice.log_uniform(0.55, 1.6), dice.gauss(0, 0.1)
    if len(whole.lines):
        line = whole.lines[rng.integers(len(whole.lines))]
        own_height = float(line_heights(line[None])[0])
        line_height = dice.log_uniform(min(own_height, 11), min(1.3 * own_height, 60))
        scale = max(line_height / own_height, min(1.0, 200 / max(width, height)))
        scale = 1.0 if 0.75 < scale < 1.3 and angle == 0 else scale  # keeps some pixels as they were saved
        centre = line.mean(0) + rng.uniform(-0.3, 0.3, 2) * (SCENE_WIDTH, SCENE_HEIGHT) / scale
    elif not len(whole.ignored):  # with no text, any way up will do
        angle += 90 * dice.weighted({0: 6, 1: 1, 2: 1, 3: 1})

    size = np.minimum(
        (SCENE_WIDTH, SCENE_HEIGHT), np.ceil(scale * squeeze.diagonal() * (width, height))
    ).astype(int)
    reach = np.minimum(size / scale / squeeze.diagonal(), (width, height)) / 2
    centre = np.clip(centre, reach, (width, height) - reach)
    matrix: np.ndarray = cv2.getRotationMatrix2D((0, 0), angle, scale)
    matrix[:, :2] = matrix[:, :2] @ squeeze
    matrix[:, 2] = np.rint(size / 2 - matrix[:, :2] @ centre)
    lines, ignored = (quads @ matrix[:, :2].T + matrix[:, 2] for quads in (whole.lines, whole.ignored))
    while np.hypot(*matrix[1, :2]) < 0.6:  # a bilinear warp would alias
        image = cv2.resize(image, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
        matrix[:, :2] *= 2
    matrix[:, 2] += matrix[:, :2].sum(1) / 2 - 0.5  # OpenCV counts from pixels' centres
    image = cv2.warpAffine(image, matrix, size.tolist(), borderMode=cv2.BORDER_REPLICATE)
    image = photograph(dice, image, CLOSE_CAMERA if len(whole.lines) else CAMERA, 0.7 * line_height)[0]

    sound = (line_heights(lines) >= MIN_HEIGHT) & (abs(_slopes(lines)) <= STEEPEST_SLOPE)
    kept, lost = sort_by_view(lines[sound], *size)
    ignored = np.concatenate([ignored, lines[~sound], lost], dtype=np.float32)
    limits = whole.labelled_from * scale, whole.overlooked_below * scale
    return Scene(np.ascontiguousarray(image), kept, ignored, *limits)
