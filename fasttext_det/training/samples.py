"""Samples from scenes. The engine cuts and mines them, so training sees what detection does."""

import numpy as np

from fasttext_det import refiner
from fasttext_det.engine import Engine
from fasttext_det.scanner import WINDOW_HEIGHT, WINDOW_STEP, WINDOW_WIDTH
from fasttext_det.stages import Stages
from fasttext_det.training.scenes import Scene
from fasttext_det.training.scenes.labels import line_heights
from fasttext_det.training.targets import (
    STRIP_NEAR,
    Tolerance,
    is_unknown,
    relate,
    strip_targets,
    window_targets,
)

Samples = tuple[np.ndarray, np.ndarray]  # inputs and their targets

LEVEL_WIDTH, LEVEL_HEIGHT = 192, 128  # of the parts of levels that the scanner learns from densely
STRIP_COLUMNS = 16
DOUBTFUL_SCORE = 0.9


def concatenate(parts: list[Samples]) -> Samples:
    return np.concatenate([part[0] for part in parts]), np.concatenate([part[1] for part in parts])


def labelled_lines(scene: Scene) -> np.ndarray:
    """The labels as the engine gives lines: rows of left, right, y, slope, height and score."""
    start, end = (scene.lines[:, 0] + scene.lines[:, 3]) / 2, (scene.lines[:, 1] + scene.lines[:, 2]) / 2
    slopes = (end[:, 1] - start[:, 1]) / np.maximum(end[:, 0] - start[:, 0], 1)
    y = (start[:, 1] + end[:, 1]) / 2
    return np.stack([start[:, 0], end[:, 0], y, slopes, line_heights(scene.lines), np.ones_like(y)], axis=1)


def places_on(lines: np.ndarray, rng: np.random.Generator, overhang: float = 0) -> np.ndarray:
    """Rows x, y and height of a random place along each line. `overhang` is in line heights."""
    left, right, y, slope, height, _ = lines.T
    along = rng.uniform(-1, 1, len(lines)) * np.maximum((right - left) / 2 + overhang * height, 0)
    return np.stack([(left + right) / 2 + along, y + slope * along, height])


def random_places(scene: Scene, rng: np.random.Generator, count: int, lowest: float) -> np.ndarray:
    """Mostly low ones, as in a pyramid."""
    height, width = scene.image.shape[:2]
    heights = np.minimum(lowest * np.exp(rng.exponential(0.6, count)), max(height, lowest))
    return np.stack([rng.uniform(0, width, count), rng.uniform(0, height, count), heights])


def _some(lines: np.ndarray, rng: np.random.Generator, count: int) -> np.ndarray:
    """Up to `count` lines, favouring high scores."""
    return lines[np.argsort(rng.exponential(size=len(lines)) / (lines[:, 5] + 0.01) ** 2)[:count]]


def cut_views(
    stages: Stages, scene: Scene, places: np.ndarray, ink_height: float, width: int, height: int
) -> np.ndarray:
    """Views centred on places, scaled so that the height looked for is `ink_height`."""
    x, y, step = places[0], places[1], places[2] / ink_height
    return stages.views(
        scene.image, np.stack([x - width / 2 * step, y - height / 2 * step, step], 1), width, height
    )


def level_samples(
    stages: Stages, scene: Scene, rng: np.random.Generator, miner: Engine, ink_height: float,
    fit: Tolerance, near: Tolerance,
) -> Samples:  # fmt: skip
    """Four parts of levels, with a target for every window: on lines, and where the scanner responds."""
    on_lines = places_on(_some(labelled_lines(scene), rng, 3), rng)
    on_lines[2] *= np.exp(rng.uniform(-0.3, 0.3, on_lines.shape[1]))
    mined = places_on(_some(miner.lines(scene.image, checked=False), rng, 3), rng)
    places = np.concatenate([on_lines, mined, random_places(scene, rng, 4, 9)], axis=1)[:, :4]

    # The place falls anywhere among the windows, which keep to the image as far as they can.
    size, step = np.array(scene.image.shape[1::-1])[:, None], places[2] / ink_height
    reach = np.array([[LEVEL_WIDTH - WINDOW_WIDTH], [LEVEL_HEIGHT - WINDOW_HEIGHT]]) / 2
    inset = np.minimum(reach * step, size / 2)
    places[:2] = np.clip(places[:2] + rng.uniform(-0.8, 0.8, (2, 4)) * reach * step, inset, size - inset)
    places[:2] += rng.uniform(-2, 2, (2, 4)) * step

    across, down = (np.arange(-half, half + 1, WINDOW_STEP) for half in reach[:, 0])
    x, y, height = places[..., None, None]
    x, y = x + across * height / ink_height, y + down[:, None] * height / ink_height
    targets = window_targets(scene, x.astype("f4"), y.astype("f4"), height.astype("f4"), fit, near)
    spare = height / 4
    targets *= (x > -spare) & (x < size[0] + spare) & (y > -spare) & (y < size[1] + spare)
    return cut_views(stages, scene, places, ink_height, LEVEL_WIDTH, LEVEL_HEIGHT), targets


def _off_the_labels(scene: Scene, lines: np.ndarray) -> np.ndarray:
    x, y, height = (lines[:, 0] + lines[:, 1]) / 2, lines[:, 2], lines[:, 4]
    return np.asarray(
        ~relate(scene, x, y, height).within(STRIP_NEAR).any(0) & ~is_unknown(scene, x, y, height)
    )


def _spare_unlabelled_text(scene: Scene, found: np.ndarray) -> None:
    """In a real image, a long, sure line far from every label is more likely text than a false alarm."""
    left, right, y, _, height, score = found.T
    relations = relate(scene, (left + right) / 2, y, height)
    apart = ~((abs(relations.offsets) < (relations.heights + 1) / 2) & (relations.insets > 0)).any(0)
    corners = np.stack(
        [left, y - height / 2, right, y - height / 2, right, y + height / 2, left, y + height / 2], 1
    )
    sure = (score > 0.85) if scene.labelled_from else (score > 0.7) & (height < scene.overlooked_below)
    likely = corners[apart & sure & (right - left > 2 * height)].reshape(-1, 4, 2)
    scene.ignored = np.concatenate([scene.ignored, likely.astype(np.float32)])


def _mine(scene: Scene, miner: Engine) -> tuple[np.ndarray, np.ndarray]:
    """The lines that the refiner finds: on the labels or where text may be, and in error."""
    found = miner.lines(scene.image)
    if scene.labelled_from or scene.overlooked_below:
        _spare_unlabelled_text(scene, found)
    wrong = _off_the_labels(scene, found)
    return found[~wrong], found[wrong]


def _some_labelled(scene: Scene, rng: np.random.Generator, count: int) -> np.ndarray:
    """Up to `count` of the scene's lines, and then its single characters again, which are hardest."""
    labelled = labelled_lines(scene)
    lone = labelled[labelled[:, 1] - labelled[:, 0] < 1.2 * labelled[:, 4]]
    labelled = _some(labelled.repeat(2 if len(labelled) < 5 else 1, axis=0), rng, count)
    return np.concatenate([labelled, _some(lone.repeat(3, axis=0), rng, 6)])


def _strips_on(
    stages: Stages, scene: Scene, rng: np.random.Generator, ink: float,
    *groups: tuple[np.ndarray, np.ndarray | float],
) -> Samples:  # fmt: skip
    """A strip for each line. A group is lines, and how roughly their strips are to be laid."""
    lines = np.concatenate([own for own, _ in groups])
    roughness = np.concatenate([np.broadcast_to(rough, len(own)) for own, rough in groups])
    count, half_width = len(lines), STRIP_COLUMNS * refiner.COLUMN_WIDTH / 2
    x, y, height = places_on(lines, rng, overhang=-1)
    x += rng.uniform(-0.55, 0.55, count) * half_width / ink * height * (rng.random(count) < 0.7)
    slope = (lines[:, 3] + rng.normal(0, 0.03, count) * roughness).clip(-0.36, 0.36)
    y = (
        lines[:, 2]
        + lines[:, 3] * (x - (lines[:, 0] + lines[:, 1]) / 2)
        + rng.normal(0, 0.13, count) * roughness * height
    )
    slope *= (abs(slope) > 0.02) & (rng.random(count) < 0.5 + 3 * abs(slope))
    step = height * np.exp(rng.normal(0, 0.18, count) * roughness) / ink

    top = y - (refiner.STRIP_HEIGHT / 2 + slope * half_width) * step
    strips = np.stack([x - half_width * step, top, step, slope], axis=1)
    targets = strip_targets(scene, strips, STRIP_COLUMNS, ink)
    useful = np.isnan(targets[..., : refiner.CELLS]).mean((1, 2)) < 0.9
    return stages.strips(scene.image, strips[useful], STRIP_COLUMNS), targets[useful]


def refiner_samples(stages: Stages, scene: Scene, rng: np.random.Generator, miner: Engine) -> Samples:
    """Strips on the labelled lines, on the refiner's own mistakes, and on the scanner's candidates."""
    mistakes = _some(_mine(scene, miner)[1], rng, 6).repeat(2, axis=0)
    labelled = _some_labelled(scene, rng, 10)
    candidates = _some(miner.lines(scene.image, checked=False), rng, 6)
    # A first look finds a line only roughly in place; a later look finds it well centred.
    roughness = rng.choice([0.35, 1, 1.6], len(labelled))
    groups = (labelled, roughness), (mistakes, 0.35), (candidates, 0.2)
    return _strips_on(stages, scene, rng, refiner.STRIP_INK, *groups)


def judge_samples(stages: Stages, scene: Scene, rng: np.random.Generator, miner: Engine) -> Samples:
    """Closer strips on the labelled lines, and on those that the refiner finds in doubt or in error."""
    right, wrong = _mine(scene, miner)
    doubtful = _some(right[right[:, 5] < DOUBTFUL_SCORE], rng, 4)
    mistakes = _some(wrong.repeat(2, axis=0), rng, 12)
    groups = (_some_labelled(scene, rng, 5), 0.4), (doubtful, 0.3), (mistakes, 0.35)
    strips, targets = _strips_on(stages, scene, rng, refiner.JUDGE_INK, *groups)
    targets[..., refiner.CELLS :] = np.nan  # where the edges lie is the refiner's business
    return strips, targets


def recoloured(batch: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A batch (N, 3, ...) in which some samples have their channels shuffled or their colours inverted."""
    quarter = len(batch) // 4
    batch[: 2 * quarter] = batch[: 2 * quarter, rng.permutation(3)]
    np.invert(batch[quarter : 2 * quarter], out=batch[quarter : 2 * quarter])
    return batch


def with_background_flipped(batch: Samples, rng: np.random.Generator) -> Samples:
    """Mirror some of the strips that hold no text, since there are few photos to cut them from."""
    strips, targets = batch
    no_text = ~(targets[..., : refiner.CELLS] > 0).any((1, 2))
    across, down = (np.flatnonzero(no_text & (rng.random(len(strips)) < 0.5)) for _ in range(2))
    cells, edges = targets[..., : refiner.CELLS], targets[..., refiner.CELLS :]
    strips[across] = strips[across, :, :, ::-1]
    cells[across], edges[across] = cells[across, ::-1, ::-1], edges[across, ::-1]
    strips[down], edges[down] = strips[down, :, ::-1], -edges[down, :, ::-1]
    return strips, targets
