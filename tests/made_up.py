"""Models with random weights, which exercise every path of the arithmetic."""

import math

import numpy as np

from fasttext_det import refiner, scanner
from fasttext_det.model import Model


def random_weights(shapes, rng, gain):
    weights = rng.normal(0, 0.2, sum(math.prod(shape) for shape in shapes.values())).astype(np.float32)
    for name, part in scanner.named_views(weights, shapes).items():
        if "gains" in name:
            part += 1
        elif "masks" in name:
            inputs = 14 if name == "n2_masks" else part[0].size if part.ndim == 3 else part[..., 0].size
            part *= 5 * gain / math.sqrt(inputs)
    return weights


def random_model(seed=0, with_refiner=False, **settings):
    rng = np.random.default_rng(seed)
    model = Model(
        scanner_weights=random_weights(scanner.SHAPES, rng, 1.0),
        refiner_weights=random_weights(refiner.SHAPES, rng, 1.4) if with_refiner else None,
        judge_weights=random_weights(refiner.SHAPES, rng, 1.4) if with_refiner else None,
        ink_height=12,
        level_stride=1,
        least_response=0,
        crowded_response=-1,
        least_support=0,
        least_logit=-0.5,
        short_penalty=1,
        size_bonus=1,
        sure_score=0.95,
        side_padding=0.1,
        top_padding=0.1,
        min_height=12,
        max_height=math.inf,
        threshold=0.1,
        training={},
    )
    return model._replace(**settings)


def crowding_model():
    """Finds dozens of lines in any `noise` image, and quickly."""
    return random_model(4, threshold=0, least_response=-0.5)


def noise(seed, height, width, channels=3):
    """Blotches under noise, so that every scale has contrast."""
    rng = np.random.default_rng(seed)
    blotches = rng.integers(0, 2, (height // 5 + 1, width // 5 + 1, channels)).repeat(5, 0).repeat(5, 1)
    return (blotches[:height, :width] * 160 + rng.integers(0, 96, (height, width, channels))).astype(np.uint8)
