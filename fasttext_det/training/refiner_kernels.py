"""The refiner's forward and backward passes, in Numba.

Shapes: strips are int8 (N, 3, 32, 8 * columns) and answers are (N, columns, 16). Maps are flat arrays laid
out as [strip][row][x][channel], with zeros at each end of a row. A convolution and both its gradients are
then the same matrix product, read through different tables of offsets.
"""

import math
from typing import NamedTuple

import numpy as np
from numba import njit

from fasttext_det import refiner
from fasttext_det.scanner import named_views
from fasttext_det.training.lanes import LANES, broadcast, load, multiply_add, store
from fasttext_det.variants import active_variant

MARGIN = 2  # positions of padding: the most that any layer reads
EDGE_WEIGHT, FEW_CELLS = 2, 16  # for `loss`
_MAP_STEP = np.float32(2.0**-refiner.MAP_BITS)
_MAP_TOP = refiner.MAP_TOP * _MAP_STEP  # where the engine's bytes saturate
# Six rows of sums must fit in the registers. The width does not change the result.
_WIDE_TILE = 2 * LANES if active_variant() == "avx512" else LANES


@njit(inline="always")
def _add_tiles(
    c: np.ndarray, c_rows: np.ndarray, a: np.ndarray, a_rows: np.ndarray, a_columns: np.ndarray,
    b: np.ndarray, b_rows: np.ndarray, width: int, lanes: int,
) -> None:  # fmt: skip
    """Six rows at a time. Where they run out, the last is repeated, and stores the same values again."""
    last = len(c_rows) - 1
    for i in range(0, last + 1, 6):
        i1, i2, i3, i4, i5 = (
            min(i + 1, last),
            min(i + 2, last),
            min(i + 3, last),
            min(i + 4, last),
            min(i + 5, last),
        )
        a0, a1, a2, a3, a4, a5 = a_rows[i], a_rows[i1], a_rows[i2], a_rows[i3], a_rows[i4], a_rows[i5]
        c0, c1, c2, c3, c4, c5 = c_rows[i], c_rows[i1], c_rows[i2], c_rows[i3], c_rows[i4], c_rows[i5]
        for j in range(0, width, lanes):
            s0, s1 = load(c, c0 + j, lanes), load(c, c1 + j, lanes)
            s2, s3 = load(c, c2 + j, lanes), load(c, c3 + j, lanes)
            s4, s5 = load(c, c4 + j, lanes), load(c, c5 + j, lanes)
            for k in range(len(a_columns)):
                row, column = load(b, b_rows[k] + j, lanes), a_columns[k]
                s0 = multiply_add(broadcast(a, a0 + column, lanes), row, s0)
                s1 = multiply_add(broadcast(a, a1 + column, lanes), row, s1)
                s2 = multiply_add(broadcast(a, a2 + column, lanes), row, s2)
                s3 = multiply_add(broadcast(a, a3 + column, lanes), row, s3)
                s4 = multiply_add(broadcast(a, a4 + column, lanes), row, s4)
                s5 = multiply_add(broadcast(a, a5 + column, lanes), row, s5)
            store(c, c0 + j, s0)
            store(c, c1 + j, s1)
            store(c, c2 + j, s2)
            store(c, c3 + j, s3)
            store(c, c4 + j, s4)
            store(c, c5 + j, s5)


@njit(nogil=True, cache=True)
def _add_product(
    c: np.ndarray, c_rows: np.ndarray, a: np.ndarray, a_rows: np.ndarray, a_columns: np.ndarray,
    b: np.ndarray, b_rows: np.ndarray, width: int,
) -> None:  # fmt: skip
    """c[c_rows[i] + j] += sum over k of a[a_rows[i] + a_columns[k]] * b[b_rows[k] + j], for j < width."""
    if width % _WIDE_TILE == 0:
        _add_tiles(c, c_rows, a, a_rows, a_columns, b, b_rows, width, _WIDE_TILE)
    else:
        _add_tiles(c, c_rows, a, a_rows, a_columns, b, b_rows, width, LANES)


class _Wiring(NamedTuple):
    positions: np.ndarray  # where each output position lies in the layer's output
    corners: np.ndarray  # where its first input lies in the layer's input
    taps: np.ndarray  # from there to each of its inputs
    mask_rows: np.ndarray  # where the weights for each of those inputs begin


@njit(nogil=True, cache=True)
def _convolve(
    wiring: _Wiring,
    inputs: np.ndarray,
    masks: np.ndarray,
    biases: np.ndarray,
    outputs: np.ndarray,
    rectified: bool,
) -> None:
    for at in wiring.positions:
        for j in range(0, len(biases), LANES):
            store(outputs, at + j, load(biases, j, LANES))
    _add_product(
        outputs, wiring.positions, inputs, wiring.corners, wiring.taps, masks, wiring.mask_rows, len(biases)
    )
    if rectified:
        for p in range(len(outputs)):
            outputs[p] = min(max(outputs[p], np.float32(0)), _MAP_TOP)


@njit(nogil=True, cache=True)
def _convolve_backward(
    wiring: _Wiring, inputs: np.ndarray, gradients: np.ndarray, of_masks: np.ndarray, of_biases: np.ndarray
) -> None:
    one, origin, nowhere = np.ones(1, np.float32), np.zeros(1, np.int64), np.zeros_like(wiring.positions)
    _add_product(of_biases, origin, one, origin, nowhere, gradients, wiring.positions, len(of_biases))
    for start in range(0, len(wiring.positions), 128):  # in pieces that stay in the cache
        corners, positions = wiring.corners[start : start + 128], wiring.positions[start : start + 128]
        _add_product(
            of_masks, wiring.mask_rows, inputs, wiring.taps, corners, gradients, positions, len(of_biases)
        )


@njit(nogil=True, cache=True)
def _inputs_backward(
    wiring: _Wiring,
    inputs: np.ndarray,
    gradients: np.ndarray,
    turned_masks: np.ndarray,
    of_inputs: np.ndarray,
) -> None:
    """`turned_masks` is (places in the mask, output channels, input channels). The inputs were rectified."""
    places, outputs, channels = turned_masks.shape
    columns = np.arange(outputs)
    of_inputs[:] = 0
    for place in range(places):
        targets, masks = wiring.corners + wiring.taps[place * channels], turned_masks[place].ravel()
        _add_product(
            of_inputs, targets, gradients, wiring.positions, columns, masks, columns * channels, channels
        )
    for p in range(len(inputs)):
        of_inputs[p] = of_inputs[p] if (inputs[p] > 0) & (inputs[p] < _MAP_TOP) else np.float32(0)


@njit(nogil=True, cache=True)
def _interleave(strips: np.ndarray, first_map: np.ndarray) -> None:
    count, _, rows, width = strips.shape
    for n in range(count):
        for y in range(rows):
            out = first_map[n, y].ravel()[3 * MARGIN :]
            for x in range(width):
                for channel in range(3):
                    out[3 * x + channel] = np.float32(strips[n, channel, y, x]) * _MAP_STEP


@njit(nogil=True, cache=True)
def loss(answers: np.ndarray, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each strip's cross-entropy on the cells and smoothed absolute error on the edges, with their gradient.

    `targets` is (N, columns, 6), like the answers, with NaN for either.
    """
    count, columns, outputs = targets.shape
    losses, gradients = np.zeros(count), np.zeros(answers.shape, np.float32)
    for n in range(count):
        # A lone character has few cells, which would otherwise count for little against its background.
        boost = min(max(FEW_CELLS / (np.nansum(targets[n, :, : refiner.CELLS]) + 1), 1), 2.5)
        for column in range(columns):
            for k in range(outputs):
                answer, wanted = answers[n, column, k], targets[n, column, k]
                if math.isnan(wanted):
                    continue
                if k < refiner.CELLS:
                    logit, weight = min(max(answer, -20), 20), boost if wanted > 0.5 else 1
                    odds = math.exp(logit)
                    cost, slope = math.log1p(odds) - wanted * logit, odds / (1 + odds) - wanted
                else:
                    weight, cost = EDGE_WEIGHT, math.sqrt((answer - wanted) ** 2 + 0.02)
                    slope = (answer - wanted) / cost
                losses[n] += weight * cost / columns
                gradients[n, column, k] = weight * slope / columns
    return losses, gradients


def _aligned_zeros(shape: tuple[int, ...]) -> np.ndarray:
    size = int(np.prod(shape))
    block = np.zeros(size + LANES, np.float32)
    return block[-block.ctypes.data // 4 % LANES :][:size].reshape(shape)


class RefinerPasses:
    """Memory for a fixed number of strips. `backward` follows `forward` on the same strips."""

    def __init__(self, count: int, columns: int) -> None:
        rows, width = refiner.STRIP_HEIGHT, columns * refiner.COLUMN_WIDTH
        self._maps = [_aligned_zeros((count, rows, width + 2 * MARGIN, 3))]
        self._wirings = []
        for layer in refiner.LAYERS:
            rows, width = (rows - layer.height) // layer.stride + 1, width // layer.stride
            inputs, outputs = self._maps[-1].shape, (count, rows, width + 2 * MARGIN, layer.channels)
            n, y, x = np.indices((count, rows, width)).reshape(3, -1)
            dy, dx, channel = np.indices((layer.height, layer.width, inputs[3])).reshape(3, -1)
            corner = (n, y * layer.stride, x * layer.stride + MARGIN - layer.left_padding, 0 * n)
            self._maps.append(_aligned_zeros(outputs))
            self._wirings.append(
                _Wiring(
                    positions=np.ravel_multi_index((n, y, x + MARGIN, 0 * n), outputs),
                    corners=np.ravel_multi_index(corner, inputs),
                    taps=np.ravel_multi_index((dy, dx * layer.dilation, channel), inputs[1:]),
                    mask_rows=np.arange(len(channel)) * layer.channels,
                )
            )
        self._gradients = [_aligned_zeros(maps.shape) for maps in self._maps]
        self._weights, self._weight_gradients = _aligned_zeros((2, refiner.WEIGHT_COUNT))
        self._parts = named_views(self._weights, refiner.SHAPES)
        self._part_gradients = named_views(self._weight_gradients, refiner.SHAPES)
        self._turned_masks: list[np.ndarray] = []

    def start(self, weights: np.ndarray) -> np.ndarray:
        """Use these weights from now on. Returns the array in which `backward` adds up their gradients."""
        self._weights[:], self._weight_gradients[:] = weights, 0
        masks = [self._parts[f"masks{n}"] for n in range(len(refiner.LAYERS))]
        self._turned_masks = [mask.reshape(-1, *mask.shape[2:]).transpose(0, 2, 1).copy() for mask in masks]
        return self._weight_gradients

    def forward(self, strips: np.ndarray) -> np.ndarray:
        _interleave(strips, self._maps[0])
        for n, layer in enumerate(refiner.LAYERS):
            masks, biases = self._parts[f"masks{n}"].ravel(), self._parts[f"biases{n}"]
            _convolve(
                self._wirings[n],
                self._maps[n].ravel(),
                masks,
                biases,
                self._maps[n + 1].ravel(),
                layer.rectified,
            )
        return self._maps[-1][:, 0, MARGIN:-MARGIN]

    def backward(self, answer_gradients: np.ndarray) -> None:
        self._gradients[-1][:, 0, MARGIN:-MARGIN] = answer_gradients
        for n in reversed(range(len(refiner.LAYERS))):
            wiring, inputs, gradients = (
                self._wirings[n],
                self._maps[n].ravel(),
                self._gradients[n + 1].ravel(),
            )
            of_masks, of_biases = (
                self._part_gradients[f"masks{n}"].ravel(),
                self._part_gradients[f"biases{n}"],
            )
            _convolve_backward(wiring, inputs, gradients, of_masks, of_biases)
            if n > 0:
                _inputs_backward(wiring, inputs, gradients, self._turned_masks[n], self._gradients[n].ravel())
