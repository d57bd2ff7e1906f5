"""Slow, obvious versions of the kernels. They share no code with the fast ones."""

import itertools
import math

import numpy as np

C2_READS = [[0], [0], [1], [1], [2], [2], [3], [3], [0, 1], [0, 2], [0, 3], [1, 2], [1, 3], [2, 3]]


def scale(a, b):
    return (a * b + 2**14) >> 15


def octaves(rgb):
    """Each halving of the image, in a frame of the diagonals' median colour."""
    length = sum(rgb.shape[:2])
    y, x = (np.arange(length) * side // length for side in rgb.shape[:2])
    colour = np.sort(np.concatenate([rgb[y, x], rgb[y, -1 - x]]), axis=0)[length - 1]
    image, framed = rgb.astype(np.int64), []
    while True:
        height, width = image.shape[:2]
        frame = np.empty((height + 2, width + 2, 3), np.int64)
        frame[:] = colour
        frame[1:-1, 1:-1] = image
        framed.append(frame)
        if height == width == 1:
            return framed
        even = frame[1 : 1 + height + height % 2, 1 : 1 + width + width % 2]
        image = (even[::2, ::2] + even[1::2, ::2] + even[::2, 1::2] + even[1::2, 1::2] + 2) // 4


def view(rgb, x, y, step, width, height, stretch=1):
    """A bilinear view, (3, height, width), with 6 bits of position along x and 15 along y."""
    frames = octaves(rgb)
    while max(step, step / stretch) >= 1.7 and len(frames) > 1:
        x, y, step, frames = x / 2, y / 2, step / 2, frames[1:]
    frame = np.pad(frames[0], ((0, 1), (0, 1), (0, 0)))

    def positions(corner, step, count, size, rounding):
        first, pitch = (math.floor(value * 2**32 + 0.5) for value in (corner + step / 2 - 0.5, step))
        return np.clip(first + rounding + pitch * np.arange(count), -(2**32), size * 2**32) + 2**32

    xs = positions(x, step / stretch, width, frame.shape[1] - 3, 2**25)
    ys = positions(y, step, height, frame.shape[0] - 3, 0)
    across, down = (xs // 2**26 % 64)[:, None], (ys // 2**17 % 2**15)[:, None, None]
    rows = frame[:, xs // 2**32] * (64 - across) + frame[:, xs // 2**32 + 1] * across
    above, below = rows[ys // 2**32], rows[ys // 2**32 + 1]
    return ((above + scale(below - above, down) + 32) // 64).transpose(2, 0, 1)


def correlate(plane, mask, stride=1):
    patches = np.lib.stride_tricks.sliding_window_view(plane, mask.shape)[::stride, ::stride]
    return np.tensordot(patches, mask, 2)


def c2_sums(s1, masks, stride):
    masks = iter(masks)
    return [
        sum(
            correlate(s1[4 * colour + triplet], next(masks), stride)
            for triplet in reads
            for colour in range(3)
        )
        for reads in C2_READS
    ]


def integer_window(layers, window):
    """The response, 0 to 254, to one window (3, 36, 64). Sums are exact, so an overflow would show."""

    def fire(sums, layer, top):
        return [
            np.clip(scale(total + start, gain), 0, top)
            for total, start, gain in zip(sums, layer.starts, layer.gains, strict=True)
        ]

    c1, c2, n1, n2 = layers
    s1 = fire([correlate(window[m // 4], c1.masks[m], 2) for m in range(12)], c1, 63)
    s2 = fire(c2_sums(s1, c2.masks, 2), c2, 63)
    hidden = fire([(s2[m] * n1.masks[m]).sum() for m in range(14)], n1, 127)
    return fire([np.dot(hidden, n2.masks.ravel())], n2, 254)[0]


def paper_window(weights, window):
    """The network as the paper draws it, unfolded and in floats, before its last sigmoid."""

    def subsample(maps, n):
        maps = np.array(maps) + weights[f"c{n}_biases"][:, None, None]
        means = sum(maps[:, y::2, x::2] for y, x in itertools.product(range(2), repeat=2)) / 4
        return np.clip(
            means * weights[f"s{n}_gains"][:, None, None] + weights[f"s{n}_biases"][:, None, None], -1, 1
        )

    planes = window / 127.5 - 1
    s1 = subsample([correlate(planes[m // 4], weights["c1_masks"][m]) for m in range(12)], 1)
    s2 = subsample(c2_sums(s1, weights["c2_masks"], 1), 2)
    hidden = np.clip((s2 * weights["n1_masks"]).sum((1, 2)) + weights["n1_biases"], -1, 1)
    return hidden @ weights["n2_masks"].ravel() + weights["n2_biases"][0]


def even_contrast(raw):
    """A strip (3, 32, width) less its local mean, over its local deviation, in opponent colours."""

    def local_mean(values):
        width = values.shape[-1]
        parts = [values[..., max(0, x - 24) : x + 25] for x in range(width)]
        return np.array([np.float32(part.sum()) / np.float32(part.size) for part in parts])

    means = np.array([(local_mean(plane[6:26]) + np.float32(0.5)).astype(int) for plane in raw])
    differences = raw - means[:, None]
    gains = (np.float32(16 * 256) / (local_mean(abs(differences[:, 6:26])) + np.float32(3))).astype(int)
    red, green, blue = scale(differences * 128, gains)
    opponents = np.array([red + green + blue, 2 * (red - green), red + green - 2 * blue])
    return np.clip(np.rint(opponents / 3), -64, 63).astype(int)


def convolve(maps, shape, masks, biases):
    rows, width = (len(maps) - shape.height) // shape.stride + 1, maps.shape[1] // shape.stride
    padded = np.pad(maps, ((0, 0), (shape.left_padding, 8), (0, 0)))
    return biases + sum(
        padded[y :: shape.stride, x * shape.dilation :: shape.stride][:rows, :width] @ masks[y, x]
        for y, x in itertools.product(range(shape.height), range(shape.width))
    )


def convolve_planes(planes, shape, masks):
    return sum(abs(convolve(planes[..., [n]], shape, masks[:, :, :1], 0)) for n in range(3))


def integer_refiner(layers, strip):
    """The answers, (columns, 16), to one strip (3, 32, width)."""
    maps = strip.transpose(1, 2, 0).astype(np.int64)
    for n, (shape, inputs, whole, gains, biases, shift) in enumerate(layers):
        masks = np.zeros((shape.height, shape.width, maps.shape[2], shape.channels), np.int64)
        masks[tuple(inputs)] = whole.astype(np.int64) * gains
        sums = convolve(maps, shape, masks, biases) if n else convolve_planes(maps, shape, masks)
        sums = (sums + 2 ** (shift - 1)) >> shift
        maps = np.clip(sums, 0, 127) if shape.rectified else np.clip(sums, -32768, 32767)
    return maps[0]


def float_refiner(shapes, weights, strip):
    maps = strip.transpose(1, 2, 0)
    for n, shape in enumerate(shapes):
        masks = weights[f"masks{n}"]
        maps = (
            convolve(maps, shape, masks, weights[f"biases{n}"]) if n else convolve_planes(maps, shape, masks)
        )
        maps = np.clip(maps, 0, 127 / 16) if shape.rectified else maps
    return maps[0]
