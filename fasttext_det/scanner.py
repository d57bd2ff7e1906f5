"""The scanner's 2,319 weights: their layout, and the integers that the engine runs on.

A convolution and the 2x2 mean after it fold into one mask at stride 2, so the network that runs has four
layers. Each is `sigmoid(bias + masks * inputs)`, where the sigmoid is a clamp to [-1, 1].
"""

import itertools
import math
from typing import NamedTuple

import numpy as np

WINDOW_WIDTH, WINDOW_HEIGHT, WINDOW_STEP = 64, 36, 4

# The triplets of S1 maps that each C2 map reads: two maps for each triplet, and one for each pair.
C2_TRIPLETS = [(t,) for t in range(4) for _ in range(2)] + list(itertools.combinations(range(4), 2))

# For each folded layer, the (input map, output map) of each mask. S1 map 4 * c + t is colour c of triplet t.
WIRING = (
    np.array([(m // 4, m) for m in range(12)]),
    np.array([(4 * c + t, m) for m, triplets in enumerate(C2_TRIPLETS) for t in triplets for c in range(3)]),
    np.array([(m, m) for m in range(14)]),
    np.array([(m, 0) for m in range(14)]),
)
STRIDES = (2, 2, 1, 1)
MASK_SIZES = ((6, 6), (4, 4), (7, 14), (1, 1))

SHAPES = {
    "c1_masks": (12, 5, 5), "c1_biases": (12,), "s1_gains": (12,), "s1_biases": (12,),
    "c2_masks": (60, 3, 3), "c2_biases": (14,), "s2_gains": (14,), "s2_biases": (14,),
    "n1_masks": (14, 7, 14), "n1_biases": (14,),
    "n2_masks": (14, 1, 1), "n2_biases": (1,),
}  # fmt: skip
WEIGHT_COUNT = sum(math.prod(shape) for shape in SHAPES.values())

# The integer that stands for +1 in the pixels and after each layer; 0 stands for -1. Coarser inputs leave
# more of a 16-bit sum for the weights. src_cy/scanner.pxi has the same figures.
TOPS = (255, 63, 63, 127, 254)


class Layer(NamedTuple):
    masks: np.ndarray  # (masks, height, width), wired as in WIRING
    biases: np.ndarray  # one per output map


class IntegerLayer(NamedTuple):
    """Computes `clip(round((start + masks * inputs) * gain / 2**15), 0, top)`."""

    masks: np.ndarray
    starts: np.ndarray
    gains: np.ndarray
    steps: np.ndarray  # the real weight that 1 stands for, per output map


def named_views(flat: np.ndarray, shapes: dict[str, tuple[int, ...]]) -> dict[str, np.ndarray]:
    """The parts of a flat buffer of weights, or of their gradients."""
    views, start = {}, 0
    for name, shape in shapes.items():
        stop = start + math.prod(shape)
        views[name] = flat[start:stop].reshape(shape)
        start = stop
    return views


def spread(masks: np.ndarray) -> np.ndarray:
    """The masks that give the 2x2 mean of what `masks` give."""
    count, height, width = masks.shape
    wider = np.zeros((count, height + 1, width + 1), masks.dtype)
    for y, x in itertools.product(range(2), repeat=2):
        wider[:, y : y + height, x : x + width] += masks / 4
    return wider


def fold(weights: np.ndarray) -> list[Layer]:
    parts = named_views(weights, SHAPES)
    layers = []
    for n in (1, 2):
        gains = parts[f"s{n}_gains"]
        masks = spread(parts[f"c{n}_masks"]) * gains[WIRING[n - 1][:, 1], None, None]
        layers.append(Layer(masks, gains * parts[f"c{n}_biases"] + parts[f"s{n}_biases"]))
    return layers + [Layer(parts[f"n{n}_masks"], parts[f"n{n}_biases"]) for n in (1, 2)]


def to_integers(layers: list[Layer]) -> list[IntegerLayer]:
    return [_round_layer(layer, WIRING[n][:, 1], TOPS[n], TOPS[n + 1]) for n, layer in enumerate(layers)]


def rounded(layers: list[Layer]) -> list[Layer]:
    """The layers with the weights that the engine really uses."""
    return [
        Layer(integers.masks * integers.steps[wiring[:, 1], None, None], layer.biases)
        for layer, integers, wiring in zip(layers, to_integers(layers), WIRING, strict=True)
    ]


def _round_layer(layer: Layer, outputs: np.ndarray, input_top: int, output_top: int) -> IntegerLayer:
    """Round as finely as 16 bits allow: no input can overflow a map's sum, or a product of two bytes."""
    masks, offsets, half = layer.masks.astype(np.float64), layer.biases.astype(np.float64) + 1, input_top / 2
    sizes = np.abs(masks)
    pairs = np.add.reduceat(sizes, np.arange(0, masks.shape[2], 2), axis=2)
    largest = np.zeros(len(offsets))
    np.maximum.at(largest, outputs, np.maximum(sizes.max((1, 2)), pairs.max((1, 2)) * input_top / 255) / 126)
    finest = np.maximum(largest, (np.bincount(outputs, sizes.sum((1, 2))) + np.abs(offsets)) * half / 32767)

    gain_per_step = 2**15 * output_top / input_top
    gains = np.maximum(np.ceil(finest * gain_per_step), 1)
    while True:  # rounding up can overspend the budget, which a slightly coarser step makes good
        steps = gains / gain_per_step
        whole = np.rint(masks / steps[outputs, None, None])
        centres = offsets * half / steps
        overflows = np.bincount(outputs, np.abs(whole).sum((1, 2))) * half + np.abs(centres) > 32766
        if not overflows.any():
            break
        gains += overflows * np.ceil(gains / 64)
    if gains.max() > 32767:
        raise ValueError("the scanner's weights are too large to run on integers")
    starts = np.rint(centres - half * np.bincount(outputs, whole.sum((1, 2))))
    return IntegerLayer(whole.astype(np.int64), starts.astype(np.int64), gains.astype(np.int64), steps)


def pack(weights: np.ndarray) -> np.ndarray:
    """The engine's ScannerWeights, as 32-bit words."""
    c1, c2, n1, n2 = layers = to_integers(fold(weights))
    inputs, outputs = WIRING[1].T
    by_triplet = np.lexsort((outputs, inputs // 4, inputs % 4)).reshape(4, 3, 5)
    parts = [
        _byte_pairs(c1.masks).reshape(3, 4, 6, 3).transpose(0, 2, 3, 1),
        _byte_pairs(c2.masks)[by_triplet].transpose(0, 1, 3, 4, 2),
        outputs[by_triplet[:, 0]],
        _byte_pairs(n1.masks).transpose(0, 2, 1),
        _twice(n2.masks & 0xFF),
        *(_twice(np.stack([layer.starts, layer.gains], axis=1)) for layer in layers),
    ]
    return np.concatenate([part.ravel() for part in parts]).astype(np.uint32).view(np.int32)


def _byte_pairs(masks: np.ndarray) -> np.ndarray:
    return _twice((masks[..., 0::2] & 0xFF) | (masks[..., 1::2] & 0xFF) << 8)


def _twice(words: np.ndarray) -> np.ndarray:
    return (words & 0xFFFF) * 0x10001
