"""The C interface for Numba. All but `get_detector` can be called in `@numba.njit(nogil=True)` functions."""

import enum
from typing import Any

import numba
import numpy as np
from llvmlite.binding import add_symbol  # type: ignore[import-untyped]
from numba import types

from fasttext_det.detector import Detector
from fasttext_det.engine import BOX, PixelFormat
from fasttext_det.pixels import MAX_SIDE
from fasttext_det.variants import active_variant, load_variant

__all__ = [
    "BOX",
    "PixelFormat",
    "Status",
    "detect",
    "free_workspace",
    "get_detector",
    "has_text",
    "new_workspace",
]


class Status(enum.IntEnum):
    OK = 0
    BAD_ARGUMENT = 1
    OUT_OF_MEMORY = 2
    OUTPUT_TOO_SMALL = 3


_ENGINE = load_variant(active_variant())
_STATUSES = tuple(Status)
_BYTES_PER_PIXEL = (1, 3, 3, 4, 4)  # by PixelFormat
_BOX_BYTES = BOX.itemsize
_LARGEST_CAPACITY = 2**31 - 1
_ADDRESS = types.intp
_IMAGE = (_ADDRESS, types.intc, types.intc, types.intp, types.intc)


def _linked(name: str, signature: Any) -> Any:
    # By name and not through ctypes, so that callers can use `cache=True`.
    symbol = f"fasttext_det_{name}"
    add_symbol(symbol, _ENGINE.ADDRESSES[name])
    return types.ExternalFunction(symbol, signature)


_new_workspace = _linked("new_workspace", _ADDRESS(_ADDRESS))
_free_workspace = _linked("free_workspace", types.void(_ADDRESS))
_detect = _linked("detect", types.intc(_ADDRESS, *_IMAGE, _ADDRESS, types.intc, _ADDRESS))
_has_text = _linked("has_text", types.intc(_ADDRESS, *_IMAGE, _ADDRESS))


def get_detector(detector: Detector) -> int:
    """A handle to pass into compiled code. It is valid while `detector` lives."""
    return int(_ENGINE.detector_address(detector))


@numba.njit(nogil=True)
def new_workspace(handle: int) -> int:
    """A workspace for one thread, or 0 if memory ran out."""
    return _new_workspace(handle)


@numba.njit(nogil=True)
def free_workspace(workspace: int) -> None:
    _free_workspace(workspace)


@numba.njit(nogil=True)
def detect(
    workspace: int, image: np.ndarray, pixel_format: PixelFormat, boxes: np.ndarray
) -> tuple[Status, int]:
    """Write the lines to `boxes`, an array of BOX. The count is the length needed if that is too short."""
    if boxes.ndim != 1 or boxes.itemsize != _BOX_BYTES or not boxes.flags.c_contiguous:
        return Status.BAD_ARGUMENT, 0
    count = np.zeros(1, np.intc)
    pixels, width, height, stride, format = _image_arguments(image, pixel_format)
    output, capacity = boxes.ctypes.data, min(len(boxes), _LARGEST_CAPACITY)
    status = _detect(workspace, pixels, width, height, stride, format, output, capacity, count.ctypes.data)
    return _STATUSES[status], int(count[0])


@numba.njit(nogil=True)
def has_text(workspace: int, image: np.ndarray, pixel_format: PixelFormat) -> tuple[Status, bool]:
    """Whether `detect` would find anything. It stops at the first sure line."""
    found = np.zeros(1, np.intc)
    pixels, width, height, stride, format = _image_arguments(image, pixel_format)
    status = _has_text(workspace, pixels, width, height, stride, format, found.ctypes.data)
    return _STATUSES[status], found[0] != 0


@numba.njit(nogil=True)
def _image_arguments(image: np.ndarray, pixel_format: PixelFormat) -> tuple[int, int, int, int, int]:
    """Pointer, width, height, stride and format. The pointer is null if the engine cannot read the array."""
    height, width = image.shape[0], image.shape[1]
    depth = image.shape[-1] if image.ndim == 3 else 1
    readable = (
        image.ndim <= 3
        and image.itemsize == 1
        and max(width, height) <= MAX_SIDE
        and depth == _BYTES_PER_PIXEL[pixel_format.value]
        and (depth == 1 or image.strides[-1] == 1)
        and (width == 1 or image.strides[1] == depth)
    )
    pixels = int(np.intp(image.ctypes.data)) if readable else 0
    return pixels, width, height, image.strides[0], pixel_format.value
