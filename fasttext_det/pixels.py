"""Bring arrays of pixels into the layout that the engine reads: bytes, packed within each row."""

from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fasttext_det.engine import PixelFormat
from fasttext_det.stages import backdrop

Channels = Literal["rgb", "bgr"]

# Where Pillow's own guard against decompression bombs refuses by default.
DEFAULT_MAX_PIXELS = 178_956_970
# The engine's limit.
MAX_SIDE = 2**20

_FORMATS = {
    "rgb": {1: PixelFormat.GREY, 3: PixelFormat.RGB, 4: PixelFormat.RGBA},
    "bgr": {1: PixelFormat.GREY, 3: PixelFormat.BGR, 4: PixelFormat.BGRA},
}


class ImageError(ValueError):
    """An image cannot be read, or is refused. The message says why."""


class Pixels(NamedTuple):
    """One image, upright and ready for the engine."""

    array: NDArray[np.uint8]  # (H, W), (H, W, 3) or (H, W, 4)
    format: PixelFormat
    width: int  # of the image as displayed; the array is `reduction` times smaller
    height: int
    reduction: int = 1

    def opaque(self, box: tuple[int, int, int, int] | None = None) -> NDArray[np.uint8]:
        """A grey or RGB copy to show or to recognise, of all of the array or of one box in it.

        Transparent parts get the backdrop that detection would give them, so that text stays legible.
        """
        array = self.array if box is None else self.array[box[1] : box[3], box[0] : box[2]]
        if self.format == PixelFormat.GREY:
            return array.copy()
        colour = array[..., 2::-1] if self.format in (PixelFormat.BGR, PixelFormat.BGRA) else array[..., :3]
        if array.shape[2] == 3:
            return colour.copy()
        alpha = array[..., 3:].astype(np.uint16)
        grey = backdrop(array, self.format) if array.size else 0
        return ((colour * alpha + grey * (255 - alpha) + 127) // 255).astype(np.uint8)


def pixels_from_array(array: NDArray[Any], channels: Channels, max_pixels: int) -> Pixels:
    """Check an array, and copy it only if the engine cannot read it where it is."""
    if array.ndim == 3 and array.shape[2] == 1:
        array = array[..., 0]
    if array.ndim != 2 and (array.ndim != 3 or array.shape[2] not in (3, 4)):
        raise ImageError(_shape_advice(array.shape))
    height, width = array.shape[:2]
    check_size(width, height, max_pixels)
    if array.dtype != np.uint8:
        array = _as_bytes(array)
    depth = array.shape[2] if array.ndim == 3 else 1
    if array.strides[1:] == (3, -1) and depth == 3:
        # `bgr[..., ::-1]` is a view of packed pixels in the other order.
        array, channels = array[..., ::-1], "bgr" if channels == "rgb" else "rgb"
    if array.strides[1] != depth or array.strides[-1] != 1 or abs(array.strides[0]) < width * depth:
        array = array.copy(order="C")
    return Pixels(array, _FORMATS[channels][depth], width, height)


def check_size(width: int, height: int, max_pixels: int) -> None:
    if width == 0 or height == 0:
        raise ImageError(f"the image has no pixels: it is {width}x{height}")
    if width * height > max_pixels:
        raise too_many_pixels(max_pixels, f"the image ({width}x{height})")
    if width > MAX_SIDE or height > MAX_SIDE:
        raise ImageError(f"the image ({width}x{height}) has a side over {MAX_SIDE:,} pixels; cut it in parts")


def too_many_pixels(max_pixels: int, subject: str = "the image") -> ImageError:
    return ImageError(
        f"{subject} is over the limit of {max_pixels:,} pixels; raise max_pixels (--max-pixels) to read it"
    )


def narrow_to_bytes(values: NDArray[Any]) -> NDArray[np.uint8]:
    """Scale samples of more than 8 bits to bytes.

    Files seldom say how many of their bits are used (cameras store 10, 12 or 14 in 16), so the range is the
    smallest usual one that holds every value.
    """
    if values.dtype.kind == "f":
        values = np.nan_to_num(values, nan=0, posinf=0, neginf=0).astype(np.float64)
        values -= min(values.min(), 0)
        # Floats have no usual range, so the brightest value is white.
        return np.rint(values * (255 / (values.max() or 1))).astype(np.uint8)
    if values.dtype.kind == "i" and values.min() < 0:
        values = values.astype(np.int64) - values.min()
    bits = max(8, int(values.max()).bit_length())
    return (values >> (bits + bits % 2 - 8)).astype(np.uint8, order="C")


def _as_bytes(array: NDArray[Any]) -> NDArray[np.uint8]:
    if array.dtype == np.bool_:
        return np.where(array, np.uint8(255), np.uint8(0))
    if array.dtype.kind != "u" or array.dtype.itemsize != 2:
        raise ImageError(
            f"the range of {array.dtype} pixels is unclear; pass uint8 values from 0 to 255, such as "
            "array.astype('uint8'), or (array * 255).astype('uint8') for values from 0 to 1"
        )
    if array.ndim == 3 and array.shape[2] == 4:
        return np.dstack([narrow_to_bytes(array[..., :3]), narrow_to_bytes(array[..., 3])])
    return narrow_to_bytes(array)


def _shape_advice(shape: tuple[int, ...]) -> str:
    advice = "pass (height, width) for grey, or (height, width, 3 or 4) for colour"
    if len(shape) == 1:
        advice += "; if it holds an encoded file, pass array.tobytes()"
    elif len(shape) == 3 and shape[0] in (1, 3, 4):
        advice += "; if its channels come first, pass numpy.moveaxis(array, 0, -1)"
    elif len(shape) == 4:
        advice += "; if it is a batch, pass one image at a time"
    return f"an array of shape {shape} is not an image: {advice}"
