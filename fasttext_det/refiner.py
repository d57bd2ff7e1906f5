"""The refiner's weights: their layout, and the integers that the engine runs on.

It reads a strip 32 px high along a candidate, with the line about 16 px high in it. For each column of 8 px
it answers whether each of four cells is text, and where the line's top and bottom lie.

The first layer runs the same masks over each of the strip's three planes, and adds up the sizes of their
sums. A stroke then looks the same in any colours, light on dark or dark on light, so the later layers have to
learn each shape only once.

The judge is a second network of the same shape. It reads the lines that the refiner is unsure of, 28 px high,
and only its answers for the cells are used.
"""

import math
from typing import NamedTuple

import numpy as np

from fasttext_det.scanner import named_views

# strips.pxi, refine.pxi and judge.pxi in src_cy/ have the same figures.
STRIP_HEIGHT, STRIP_INK, JUDGE_INK, COLUMN_WIDTH, PLANES = 32, 16, 28, 8, 3
CELLS = 4
EDGE_UNIT = 4  # pixels per unit of a top or bottom answer, which count from where a fitting line has them

# Bits of fraction in the engine's integers. The strip and the maps are bytes from 0 to MAP_TOP.
MAP_BITS, WEIGHT_BITS, ANSWER_BITS = 4, 14, 8
MAP_TOP, STRIP_ZERO = 127, 64
# A tap is four neighbouring inputs. Longer blocks would round more coarsely, and shorter ones run slower.
BLOCK_TAPS = 18
_BLOCK_BUDGET = 32767 // MAP_TOP  # for the weights of one sign in a 16-bit sum
_LARGEST_TOTAL = 250  # of a channel's weights and bias, which keeps the gains and the 32-bit sum in range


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
    Convolution(3, 3, 64, stride=2),  # 3 rows, one position per column
    Convolution(3, 3, 96, left_padding=1),  # 1 row
    Convolution(1, 3, 96, left_padding=1),
    Convolution(1, 3, 96, left_padding=2, dilation=2),
    Convolution(1, 1, 16, rectified=False),  # six answers, padded to a vector
)


def _shapes() -> dict[str, tuple[int, ...]]:
    shapes: dict[str, tuple[int, ...]] = {}
    inputs = 1
    for n, layer in enumerate(LAYERS):
        shapes[f"masks{n}"] = (layer.height, layer.width, inputs, layer.channels)
        if n > 0:
            shapes[f"biases{n}"] = (layer.channels,)
        inputs = layer.channels
    return shapes


SHAPES = _shapes()
WEIGHT_COUNT = sum(math.prod(shape) for shape in SHAPES.values())


class IntegerLayer(NamedTuple):
    """Computes `(biases + gains * masks * inputs) >> shift`, rounded, and clipped if it is rectified.

    The first layer has one block. Its sum over each plane gets the biases, loses its sign, and is added.
    Each half of a block's taps can be summed in 16 bits. A block has its own gain, to make full use of them.
    """

    shape: Convolution
    inputs: np.ndarray  # (3, blocks, taps, 2 halves, 2): the y, x and channel that each weight reads
    masks: np.ndarray  # int8 (blocks, taps, 2 halves, 2, channels)
    gains: np.ndarray  # int16 (blocks, 1, 1, 1, channels)
    biases: np.ndarray
    shift: int


def require_small(weights: np.ndarray) -> None:
    """Raises if the engine could not run them."""
    parts = named_views(weights, SHAPES)
    for n in range(len(LAYERS)):
        totals = np.abs(parts[f"masks{n}"]).sum((0, 1, 2))
        if (totals + np.abs(parts[f"biases{n}"]) if n else totals * PLANES).max() > _LARGEST_TOTAL:
            raise ValueError("the weights are too large to run on integers")


def to_integers(weights: np.ndarray) -> list[IntegerLayer]:
    require_small(weights)
    parts = named_views(weights.astype(np.float32, copy=False), SHAPES)
    return [
        _round_first_layer(LAYERS[0], parts["masks0"]),
        *(_round_layer(LAYERS[n], parts[f"masks{n}"], parts[f"biases{n}"]) for n in range(1, len(LAYERS))),
    ]


def _round_first_layer(shape: Convolution, masks: np.ndarray) -> IntegerLayer:
    # A strip's neighbours lie along x, where a map's lie along the channels.
    inputs = np.indices(masks.shape[:3]).reshape(3, 1, -1, 2, 2)
    whole, gains = _round_blocks(masks[tuple(inputs)] * 2**WEIGHT_BITS)
    biases = -STRIP_ZERO * (whole[0].astype(np.int32) * gains[0]).sum((0, 1, 2), dtype=np.int32)
    return IntegerLayer(shape, inputs, whole, gains, biases, WEIGHT_BITS)


def _round_layer(shape: Convolution, masks: np.ndarray, biases: np.ndarray) -> IntegerLayer:
    taps = masks[..., 0].size // 4
    block_taps = max(count for count in range(1, BLOCK_TAPS + 1) if taps % count == 0)
    inputs = np.indices(masks.shape[:3]).reshape(3, -1, block_taps, 2, 2)
    whole, gains = _round_blocks(masks[tuple(inputs)] * 2**WEIGHT_BITS)
    shift = WEIGHT_BITS if shape.rectified else WEIGHT_BITS + MAP_BITS - ANSWER_BITS
    whole_biases = np.rint(biases * 2 ** (WEIGHT_BITS + MAP_BITS)).astype(np.int32)
    return IntegerLayer(shape, inputs, whole, gains, whole_biases, shift)


def _round_blocks(masks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Round as finely as bytes allow, and so that no input can overflow a 16-bit sum."""

    def heavier_sign(values: np.ndarray) -> np.ndarray:
        halves = (np.abs(values).sum((1, 3), keepdims=True) + np.abs(values.sum((1, 3), keepdims=True))) / 2
        return halves.max(2, keepdims=True)

    largest = np.abs(masks).max((1, 2, 3), keepdims=True)
    finest = np.maximum(largest / 127, heavier_sign(masks) / _BLOCK_BUDGET)
    gains = np.floor(finest) + 1
    # Rounding up can overspend the budget, which a slightly coarser step makes good.
    while (overspent := heavier_sign(whole := np.rint(masks / gains)) > _BLOCK_BUDGET).any():
        gains += overspent * np.ceil(gains / 32)
    return whole.astype(np.int8), gains.astype(np.int16)
