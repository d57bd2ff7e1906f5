"""The refiner's forward and backward passes, in Numba.

Shapes: strips are int8 (N, 3, 32, 8 * columns) and answers are (N, columns, 16). Maps are flat arrays laid
out as [strip][row][x][channel], with zeros at each end of a row, and the strips' planes lie like strips of
one channel. A convolution and both its gradients are then the same matrix product, read through different
tables of offsets.
"""

import math
from typing import NamedTuple

import numpy as np
from numba import njit

from fasttext_det import refiner
from fasttext_det.refiner import PLANES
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


def _wire(layer: refiner.Convolution, inputs: tuple[int, ...], outputs: tuple[int, ...]) -> _Wiring:
    """From the shapes of its maps. Where a strip has several planes, each row has the corners of all."""
    count, rows, width, planes = *outputs[:2], outputs[2] - 2 * MARGIN, inputs[0] // outputs[0]
    n, y, x = np.indices((count, rows, width)).reshape(3, -1)
    positions = np.ravel_multi_index((n, y, x + MARGIN, 0 * n), outputs)
    n, y, plane, x = np.indices((count, rows, planes, width)).reshape(4, -1)
    corner = (n * planes + plane, y * layer.stride, x * layer.stride + MARGIN - layer.left_padding, 0 * n)
    dy, dx, channel = np.indices((layer.height, layer.width, inputs[3])).reshape(3, -1)
    return _Wiring(
        positions,
        corners=np.ravel_multi_index(corner, inputs),
        taps=np.ravel_multi_index((dy, dx * layer.dilation, channel), inputs[1:]),
        mask_rows=np.arange(len(channel)) * layer.channels,
    )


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
    # A saturated input may still be asked to fall. Otherwise those that overshoot early would stay stuck.
    for p in range(len(inputs)):
        free = (inputs[p] > 0) & ((inputs[p] < _MAP_TOP) | (of_inputs[p] > 0))
        of_inputs[p] = of_inputs[p] if free else np.float32(0)


@njit(nogil=True, cache=True)
def _convolve_planes(
    wiring: _Wiring, planes: np.ndarray, masks: np.ndarray, signs: np.ndarray, outputs: np.ndarray
) -> None:
    """The first layer, a row at a time. `signs` keeps those of its sums: (rows, planes, x, channels)."""
    rows, _, width, channels = signs.shape
    size = width * channels
    sums, places = np.empty(PLANES * size, np.float32), np.arange(PLANES * width) * channels
    for row in range(rows):
        sums[:] = 0
        corners = wiring.corners[row * len(places) :][: len(places)]
        _add_product(sums, places, planes, corners, wiring.taps, masks, wiring.mask_rows, channels)
        row_signs, out = signs[row].ravel(), outputs[wiring.positions[row * width] :]
        for p in range(PLANES * size):
            row_signs[p] = 1 if sums[p] > 0 else -1
        first, second, third = sums[:size], sums[size:], sums[2 * size :]
        for p in range(size):
            out[p] = min(abs(first[p]) + abs(second[p]) + abs(third[p]), _MAP_TOP)


@njit(nogil=True, cache=True)
def _convolve_planes_backward(
    wiring: _Wiring, planes: np.ndarray, signs: np.ndarray, gradients: np.ndarray, of_masks: np.ndarray
) -> None:
    rows, _, width, channels = signs.shape
    size = width * channels
    of_sums, places = np.empty(PLANES * size, np.float32), np.arange(PLANES * width) * channels
    for row in range(rows):
        of_row = gradients[wiring.positions[row * width] :]
        for plane in range(PLANES):
            plane_signs, of_plane = signs[row, plane].ravel(), of_sums[plane * size :]
            for p in range(size):
                of_plane[p] = np.float32(plane_signs[p]) * of_row[p]
        corners = wiring.corners[row * len(places) :][: len(places)]
        _add_product(of_masks, wiring.mask_rows, planes, wiring.taps, corners, of_sums, places, channels)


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
        self._maps = [_aligned_zeros((count * PLANES, rows, width + 2 * MARGIN, 1))]
        self._wirings = []
        for layer in refiner.LAYERS:
            rows, width = (rows - layer.height) // layer.stride + 1, width // layer.stride
            inputs = self._maps[-1]
            self._maps.append(_aligned_zeros((count, rows, width + 2 * MARGIN, layer.channels)))
            self._wirings.append(_wire(layer, inputs.shape, self._maps[-1].shape))
        _, rows, width, channels = self._maps[1].shape
        self._signs = np.empty((count * rows, PLANES, width - 2 * MARGIN, channels), np.int8)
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
        maps = [each.ravel() for each in self._maps]
        np.multiply(strips.reshape(-1, *strips.shape[2:]), _MAP_STEP, self._maps[0][:, :, MARGIN:-MARGIN, 0])
        _convolve_planes(self._wirings[0], maps[0], self._parts["masks0"].ravel(), self._signs, maps[1])
        for n, layer in enumerate(refiner.LAYERS[1:], 1):
            masks, biases = self._parts[f"masks{n}"].ravel(), self._parts[f"biases{n}"]
            _convolve(self._wirings[n], maps[n], masks, biases, maps[n + 1], layer.rectified)
        return self._maps[-1][:, 0, MARGIN:-MARGIN]

    def backward(self, answer_gradients: np.ndarray) -> None:
        self._gradients[-1][:, 0, MARGIN:-MARGIN] = answer_gradients
        maps, gradients = ([each.ravel() for each in arrays] for arrays in (self._maps, self._gradients))
        for n in range(len(refiner.LAYERS) - 1, 0, -1):
            of_masks, of_biases = self._part_gradients[f"masks{n}"], self._part_gradients[f"biases{n}"]
            _convolve_backward(self._wirings[n], maps[n], gradients[n + 1], of_masks.ravel(), of_biases)
            _inputs_backward(self._wirings[n], maps[n], gradients[n + 1], self._turned_masks[n], gradients[n])
        of_masks = self._part_gradients["masks0"]
        _convolve_planes_backward(self._wirings[0], maps[0], self._signs, gradients[1], of_masks.ravel())
