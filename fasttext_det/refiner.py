"""The refiner's weights: their layout, and the integers that the engine runs on.

It reads a strip 32 px high along a candidate, with the line about 16 px high in it. For each column of 8 px
it answers whether each of four cells is text, and where the line's top and bottom lie.
"""

import math
from typing import NamedTuple

import numpy as np

from fasttext_det.scanner import named_views

# src_cy/strips.pxi and src_cy/refine.pxi have the same figures.
STRIP_HEIGHT, STRIP_INK, COLUMN_WIDTH = 32, 16, 8
CELLS = 4
EDGE_UNIT = 4  # pixels per unit of a top or bottom answer, which count from where a fitting line has them

# Bits of fraction in the engine's integers.
STRIP_BITS, MAP_BITS, WEIGHT_BITS = 5, 8, 12
LARGEST_WEIGHT = 32767 / 2**WEIGHT_BITS


class Convolution(NamedTuple):
    """Unpadded in height; padded with zeros along the line."""

    height: int
    width: int
    channels: int  # a multiple of 16
    stride: int = 1
    left_padding: int = 0
    dilation: int = 1
    rectified: bool = True


LAYERS = (
    Convolution(4, 4, 16, stride=2, left_padding=1),  # 15 rows
    Convolution(3, 3, 32, stride=2, left_padding=1),  # 7 rows
    Convolution(3, 3, 48, stride=2),  # 3 rows, one position per column
    Convolution(3, 3, 64, left_padding=1),  # 1 row
    Convolution(1, 3, 64, left_padding=1),
    Convolution(1, 3, 64, left_padding=2, dilation=2),
    Convolution(1, 1, 16, rectified=False),  # six answers, padded to a vector
)


def _shapes() -> dict[str, tuple[int, ...]]:
    shapes: dict[str, tuple[int, ...]] = {}
    inputs = 3
    for n, layer in enumerate(LAYERS):
        shapes[f"masks{n}"] = (layer.height, layer.width, inputs, layer.channels)
        shapes[f"biases{n}"] = (layer.channels,)
        inputs = layer.channels
    return shapes


SHAPES = _shapes()
WEIGHT_COUNT = sum(math.prod(shape) for shape in SHAPES.values())


class IntegerLayer(NamedTuple):
    """Computes `(biases + masks * inputs) >> shift`, saturated to 16 bits."""

    shape: Convolution
    masks: np.ndarray
    biases: np.ndarray
    shift: int


def to_integers(weights: np.ndarray) -> list[IntegerLayer]:
    if np.abs(weights).max() > LARGEST_WEIGHT:
        raise ValueError("the refiner's weights are too large to run on integers")
    parts = named_views(weights.astype(np.float32, copy=False), SHAPES)
    layers = []
    for n, shape in enumerate(LAYERS):
        sum_bits = WEIGHT_BITS + (MAP_BITS if n else STRIP_BITS)
        shift = sum_bits - MAP_BITS
        masks = np.rint(parts[f"masks{n}"] * 2**WEIGHT_BITS).astype(np.int16)
        biases = np.rint(parts[f"biases{n}"] * 2**sum_bits).astype(np.int32) + 2 ** (shift - 1)
        layers.append(IntegerLayer(shape, masks, biases, shift))
    return layers
