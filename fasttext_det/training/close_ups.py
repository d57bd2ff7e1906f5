"""Close-ups: parts of scenes that one or two characters fill, like a photo of a door number.

Without them, nearly every whole picture that the networks see holds no text, and they learn just that.
"""

from dataclasses import replace

import numpy as np

from fasttext_det.training.scenes import Scene
from fasttext_det.training.scenes.labels import line_heights, sort_by_view

LOWEST_LINE = 14  # pixels: a strip would enlarge a lower one, while close-ups are sharp
# In line heights:
ONE_CHARACTER, FEW_CHARACTERS = 1.3, 2.6
MARGINS = (0.04, 1.2)


def close_up(scene: Scene, rng: np.random.Generator) -> Scene | None:
    """Round the shortest line, and more often the shorter it is. In a scene without text, anywhere."""
    size, heights = np.array(scene.image.shape[1::-1]), line_heights(scene.lines)
    if not len(scene.lines):
        extent = np.minimum(size.min() * rng.uniform(0.2, 1) * rng.uniform(0.7, 1.3, 2), size)
        corner = rng.random(2) * (size - extent)
        return _cropped(scene, corner, corner + extent)
    lengths = np.where(heights >= LOWEST_LINE, np.ptp(scene.lines[..., 0], axis=1) / heights, np.inf)
    chosen = lengths.argmin()
    quad, height = scene.lines[chosen], heights[chosen]
    if rng.random() >= ONE_CHARACTER / lengths[chosen]:
        return None
    if lengths[chosen] > FEW_CHARACTERS:
        quad = _part_of(quad, height * rng.uniform(ONE_CHARACTER, FEW_CHARACTERS), rng)
    least, most = np.log(MARGINS)
    before, after = height * np.exp(rng.uniform(least, most, 2)) * rng.uniform(0.5, 1.5, (2, 2))
    return _cropped(scene, np.maximum(quad.min(0) - before, 0), np.minimum(quad.max(0) + after, size))


def _part_of(quad: np.ndarray, length: float, rng: np.random.Generator) -> np.ndarray:
    share = length / np.ptp(quad[:, 0])
    along = rng.uniform(0, 1 - share) + np.array([[0], [share], [share], [0]])
    starts, ends = quad[[0, 0, 3, 3]], quad[[1, 1, 2, 2]]
    return np.asarray(starts + along * (ends - starts))


def _cropped(scene: Scene, low: np.ndarray, high: np.ndarray) -> Scene:
    (left, top), (right, bottom) = np.floor(low).astype(int), np.ceil(high).astype(int)
    image, corner = np.ascontiguousarray(scene.image[top:bottom, left:right]), np.array([left, top], "f4")
    lines, lost = sort_by_view(scene.lines - corner, *image.shape[1::-1])
    return replace(scene, image=image, lines=lines, ignored=np.concatenate([scene.ignored - corner, lost]))
