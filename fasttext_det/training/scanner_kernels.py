"""The scanner's forward and backward passes over whole scenes, in Numba.

Shapes: a scene is uint8 (3, H, W), with sides that are multiples of 4; a 64x36 window is the smallest.
Its targets are int8 (H / 4 - 8, W / 4 - 15): 1 for text, -1 for none, 0 for either.

Each map is one flat plane, so a mask's tap is just a shift and every loop is long. For a layer at stride 2
each input map is first dealt into four planes, by the parity of its rows and columns. Positions past the
end of a row hold junk, which no valid window reads and no gradient reaches.
"""

import functools
from typing import NamedTuple

import numpy as np
from numba import njit

from fasttext_det import scanner
from fasttext_det.training.lanes import LANES, broadcast, load, multiply_add, store, sum_lanes, zeros

BLOCK = 4 * LANES  # positions whose sums stay in registers

kernel = njit(nogil=True, cache=True, error_model="numpy")


class Maps(NamedTuple):
    """One layer's memory and wiring, for one size of scene. Planes are `pitch` apart, from `margin` on."""

    inputs: np.ndarray
    input_gradients: np.ndarray
    outputs: np.ndarray
    output_gradients: np.ndarray  # zero in the margins, which the backward pass reads
    taps: np.ndarray  # for each weight, where its input for position 0 lies
    first_taps: np.ndarray  # output map m has weights first_taps[m] to first_taps[m + 1]
    readers: np.ndarray  # (input planes, n): the weights that read each plane
    reader_taps: np.ndarray  # and where their gradient for position 0 lies
    margin: int
    pitch: int
    width: int  # of a plane's rows
    input_size: int
    output_size: int


def _maps(index: int, height: int, width: int, output_rows: int) -> Maps:
    """`height` and `width` are those of the layer's input planes."""
    stride, wiring = scanner.STRIDES[index], scanner.WIRING[index]
    mask, y, x = (axis.ravel() for axis in np.indices((len(wiring), *scanner.MASK_SIZES[index])))
    planes = (wiring[mask, 0] * stride + y % stride) * stride + x % stride
    outputs, shifts = wiring[mask, 1], y // stride * width + x // stride
    margin = -(-(int(shifts.max()) + BLOCK) // LANES) * LANES
    pitch = -(-height * width // LANES) * LANES + margin
    readers = np.argsort(planes, kind="stable").reshape(planes.max() + 1, -1)
    memory = [
        np.zeros(margin + (n.max() + 1) * pitch, np.float32) for n in (planes, planes, outputs, outputs)
    ]
    return Maps(
        memory[0], memory[1], memory[2], memory[3],
        taps=margin + planes * pitch + shifts,
        first_taps=np.searchsorted(outputs, np.arange(outputs.max() + 2)),
        readers=readers,
        reader_taps=(margin + outputs * pitch - shifts)[readers],
        margin=margin, pitch=pitch, width=width, input_size=height * width, output_size=output_rows * width,
    )  # fmt: skip


@functools.lru_cache(maxsize=4)
def _memory(height: int, width: int) -> tuple[Maps, ...]:
    if height % 4 or width % 4 or height < scanner.WINDOW_HEIGHT or width < scanner.WINDOW_WIDTH:
        raise ValueError("a scene's sides must be multiples of 4, and no smaller than a window")
    rows, columns = height // 4, width // 4
    return (
        _maps(0, 2 * rows, 2 * columns, 2 * rows - 2),
        _maps(1, rows, columns, rows - 2),
        _maps(2, rows - 2, columns, rows - 8),
        _maps(3, rows - 8, columns, rows - 8),
    )


@kernel
def _weighted_sum(
    out: np.ndarray, at: int, size: int, source: np.ndarray, taps: np.ndarray, weights: np.ndarray
) -> None:
    """out[at + p] = sum over t of weights[t] * source[taps[t] + p], for p up to `size` in whole blocks."""
    for p in range(0, size, BLOCK):
        a = b = c = d = zeros()
        for t in range(len(taps)):
            weight, start = broadcast(weights, t, LANES), taps[t] + p
            a = multiply_add(weight, load(source, start, LANES), a)
            b = multiply_add(weight, load(source, start + LANES, LANES), b)
            c = multiply_add(weight, load(source, start + 2 * LANES, LANES), c)
            d = multiply_add(weight, load(source, start + 3 * LANES, LANES), d)
        store(out, at + p, a)
        store(out, at + p + LANES, b)
        store(out, at + p + 2 * LANES, c)
        store(out, at + p + 3 * LANES, d)


@kernel
def _convolve(maps: Maps, weights: np.ndarray, biases: np.ndarray, limit: float) -> None:
    for m in range(len(biases)):
        first, stop, at = maps.first_taps[m], maps.first_taps[m + 1], maps.margin + m * maps.pitch
        _weighted_sum(
            maps.outputs, at, maps.output_size, maps.inputs, maps.taps[first:stop], weights[first:stop]
        )
        plane, bias, top = maps.outputs[at : at + maps.output_size], biases[m], np.float32(limit)
        for p in range(len(plane)):
            plane[p] = min(max(plane[p] + bias, -top), top)


@njit(nogil=True, cache=True, fastmath=True)
def _sigmoid_backward(outputs: np.ndarray, gradients: np.ndarray, limit: float) -> float:
    """Stop the gradient where the sigmoid is flat. Returns the bias's gradient."""
    total, top = np.float32(0), np.float32(limit)
    for p in range(len(outputs)):
        gradient = gradients[p] if abs(outputs[p]) < top else np.float32(0)
        gradients[p] = gradient
        total += gradient
    return float(total)


@kernel
def _convolve_backward(
    maps: Maps, weight_gradients: np.ndarray, bias_gradients: np.ndarray, limit: float
) -> None:
    inputs, taps, gradients, size = maps.inputs, maps.taps, maps.output_gradients, maps.output_size
    for m in range(len(bias_gradients)):
        at, last = maps.margin + m * maps.pitch, maps.first_taps[m + 1] - 1
        bias_gradients[m] += _sigmoid_backward(maps.outputs[at : at + size], gradients[at : at + size], limit)
        for t in range(maps.first_taps[m], last + 1, 4):  # four taps share each load of the gradient
            a = b = c = d = zeros()
            ta, tb, tc, td = taps[t], taps[t + 1], taps[min(t + 2, last)], taps[min(t + 3, last)]
            for p in range(0, size, LANES):
                gradient = load(gradients, at + p, LANES)
                a = multiply_add(gradient, load(inputs, ta + p, LANES), a)
                b = multiply_add(gradient, load(inputs, tb + p, LANES), b)
                c = multiply_add(gradient, load(inputs, tc + p, LANES), c)
                d = multiply_add(gradient, load(inputs, td + p, LANES), d)
            weight_gradients[t] += sum_lanes(a)
            weight_gradients[t + 1] += sum_lanes(b)
            if t + 3 <= last:  # a map has an even number of taps
                weight_gradients[t + 2] += sum_lanes(c)
                weight_gradients[t + 3] += sum_lanes(d)


@kernel
def _inputs_backward(maps: Maps, reader_weights: np.ndarray) -> None:
    for plane in range(len(maps.readers)):
        at = maps.margin + plane * maps.pitch
        taps, weights = maps.reader_taps[plane], reader_weights[plane]
        _weighted_sum(maps.input_gradients, at, maps.input_size, maps.output_gradients, taps, weights)


@kernel
def _deal(source: np.ndarray, maps: Maps, index: int, scale: float, offset: float) -> None:
    """Deal a flat map into its four planes among a layer's inputs."""
    width, times, plus = maps.width, np.float32(scale), np.float32(offset)
    for y in range(len(source) // (2 * width)):
        at = maps.margin + (4 * index + 2 * (y % 2)) * maps.pitch + y // 2 * width
        row, even, odd = source[2 * width * y :], maps.inputs[at:], maps.inputs[at + maps.pitch :]
        for x in range(width):
            even[x], odd[x] = row[2 * x] * times + plus, row[2 * x + 1] * times + plus


@kernel
def _deal_backward(target: np.ndarray, maps: Maps, index: int) -> None:
    width = maps.width
    for y in range(len(target) // (2 * width)):
        at = maps.margin + (4 * index + 2 * (y % 2)) * maps.pitch + y // 2 * width
        row, even, odd = (
            target[2 * width * y :],
            maps.input_gradients[at:],
            maps.input_gradients[at + maps.pitch :],
        )
        for x in range(width):
            row[2 * x], row[2 * x + 1] = even[x], odd[x]


@kernel
def _copy(source: np.ndarray, target: np.ndarray) -> None:
    for p in range(len(source)):
        target[p] = source[p]


@kernel
def _forward(memory: tuple[Maps, ...], weights: tuple, biases: tuple, scene: np.ndarray) -> None:
    """Leaves N2's sums, before the last sigmoid, in the last layer's outputs."""
    for channel in range(3):
        _deal(scene[channel].ravel(), memory[0], channel, 1 / 127.5, -1.0)
    for n in range(3):
        maps, after = memory[n], memory[n + 1]
        _convolve(maps, weights[n], biases[n], 1.0)
        for m in range(len(biases[n])):
            plane = maps.outputs[maps.margin + m * maps.pitch :][: maps.output_size]
            if n == 0:
                _deal(plane, after, m, 1.0, 0.0)
            else:
                _copy(plane, after.inputs[after.margin + m * after.pitch :])
    _convolve(memory[3], weights[3], biases[3], 1e30)


@kernel
def _backward(
    memory: tuple[Maps, ...], reader_weights: tuple, weight_gradients: tuple, bias_gradients: tuple
) -> None:
    _convolve_backward(memory[3], weight_gradients[3], bias_gradients[3], 1e30)
    for n in range(2, -1, -1):
        maps, after = memory[n], memory[n + 1]
        _inputs_backward(after, reader_weights[n + 1])
        for m in range(len(bias_gradients[n])):
            plane = maps.output_gradients[maps.margin + m * maps.pitch :][: maps.output_size]
            if n == 0:
                _deal_backward(plane, after, m)
            else:
                _copy(after.input_gradients[after.margin + m * after.pitch :][: len(plane)], plane)
        _convolve_backward(maps, weight_gradients[n], bias_gradients[n], 1.0)


@kernel
def _loss(maps: Maps, targets: np.ndarray, text_weight: float) -> float:
    """Squared error from the targets. A sum past its target is on the sigmoid's flat, and costs nothing."""
    loss = 0.0
    for y in range(targets.shape[0]):
        for x in range(targets.shape[1]):
            at, target = maps.margin + y * maps.width + x, targets[y, x]
            error = max(0.0, 1 - target * maps.outputs[at]) * abs(target)
            weight = text_weight if target > 0 else 1.0
            loss += weight * error * error
            maps.output_gradients[at] = -2 * weight * error * target
    return loss


@kernel
def _learn(
    memory: tuple[Maps, ...], weights: tuple, biases: tuple, reader_weights: tuple, weight_gradients: tuple,
    bias_gradients: tuple, scenes: np.ndarray, targets: np.ndarray, text_weight: float,
) -> float:  # fmt: skip
    total = 0.0
    for n in range(len(scenes)):
        _forward(memory, weights, biases, scenes[n])
        loss = _loss(memory[3], targets[n], text_weight)
        if loss > 0:
            _backward(memory, reader_weights, weight_gradients, bias_gradients)
        total += loss
    return total


def _flat(layers: list[scanner.Layer]) -> tuple[tuple[np.ndarray, ...], tuple[np.ndarray, ...]]:
    return (
        tuple(layer.masks.astype(np.float32).ravel() for layer in layers),
        tuple(layer.biases.astype(np.float32) for layer in layers),
    )


def forward(layers: list[scanner.Layer], scenes: np.ndarray) -> np.ndarray:
    """The responses, from -1 to 1, to every window of each scene."""
    count, _, height, width = scenes.shape
    memory, (weights, biases) = _memory(height, width), _flat(layers)
    sums = memory[3].outputs[memory[3].margin :][: memory[3].output_size].reshape(-1, width // 4)[:, :-15]
    responses = np.empty((count, *sums.shape), np.float32)
    for n, scene in enumerate(np.ascontiguousarray(scenes)):
        _forward(memory, weights, biases, scene)
        responses[n] = sums
    return np.clip(responses, -1, 1)


def backward(
    layers: list[scanner.Layer], scenes: np.ndarray, targets: np.ndarray, text_weight: float = 1.0
) -> tuple[float, list[scanner.Layer]]:
    """The loss summed over the scenes' windows, and its gradient for each layer."""
    count, _, height, width = scenes.shape
    if targets.shape != (count, height // 4 - 8, width // 4 - 15):
        raise ValueError("there must be one target for each window")
    memory, (weights, biases) = _memory(height, width), _flat(layers)
    by_reader = tuple(flat[maps.readers] for flat, maps in zip(weights, memory, strict=True))
    of_weights, of_biases = tuple(map(np.zeros_like, weights)), tuple(map(np.zeros_like, biases))
    scenes = np.ascontiguousarray(scenes)
    loss = _learn(
        memory, weights, biases, by_reader, of_weights, of_biases, scenes, targets, float(text_weight)
    )
    return loss, [scanner.Layer(of_weights[n].reshape(layers[n].masks.shape), of_biases[n]) for n in range(4)]


def fold_backward(weights: np.ndarray, gradients: list[scanner.Layer]) -> np.ndarray:
    """From the folded layers' gradients to those of the 2,319 weights: the reverse of `scanner.fold`."""
    flat = np.zeros_like(weights)
    parts, out = scanner.named_views(weights, scanner.SHAPES), scanner.named_views(flat, scanner.SHAPES)
    for n in (1, 2):
        (wide, of_biases), outputs, gains = (
            gradients[n - 1],
            scanner.WIRING[n - 1][:, 1],
            parts[f"s{n}_gains"],
        )
        narrow = (wide[:, :-1, :-1] + wide[:, 1:, :-1] + wide[:, :-1, 1:] + wide[:, 1:, 1:]) / 4
        through_masks = np.bincount(outputs, (narrow * parts[f"c{n}_masks"]).sum((1, 2)))
        out[f"c{n}_masks"][:] = narrow * gains[outputs, None, None]
        out[f"c{n}_biases"][:] = of_biases * gains
        out[f"s{n}_gains"][:] = through_masks + of_biases * parts[f"c{n}_biases"]
        out[f"s{n}_biases"][:] = of_biases
        out[f"n{n}_masks"][:], out[f"n{n}_biases"][:] = gradients[n + 1]
    return flat
