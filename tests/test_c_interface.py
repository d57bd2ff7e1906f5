"""The function table, called as C calls it, and the Numba functions over it."""

import ctypes
import subprocess
import sys
from ctypes import CFUNCTYPE, PYFUNCTYPE, c_int, c_ssize_t, c_void_p, py_object
from pathlib import Path

import made_up
import numpy as np
import pytest

from fasttext_det import Detector, jit
from fasttext_det.embedding import get_capsule
from fasttext_det.engine import BOX, PixelFormat
from fasttext_det.jit import Status
from fasttext_det.variants import VARIANT_VARIABLE, active_variant, available_variants

IMAGE_ARGUMENTS = (c_void_p, c_int, c_int, c_ssize_t, c_int)
RGB = made_up.noise(0, 200, 150)


class Table(ctypes.Structure):
    """Version 1.1. Modules that were built for it rely on this layout."""

    _fields_ = (
        ("abi_version", c_int),
        ("feature_version", c_int),
        ("get_detector", PYFUNCTYPE(c_void_p, py_object)),
        ("new_workspace", CFUNCTYPE(c_void_p, c_void_p)),
        ("free_workspace", CFUNCTYPE(None, c_void_p)),
        ("detect", CFUNCTYPE(c_int, c_void_p, *IMAGE_ARGUMENTS, c_void_p, c_int, c_void_p)),
        ("has_text", CFUNCTYPE(c_int, c_void_p, *IMAGE_ARGUMENTS, c_void_p)),
    )


@pytest.fixture(scope="module")
def table():
    get_pointer = PYFUNCTYPE(c_void_p, py_object, ctypes.c_char_p)(("PyCapsule_GetPointer", ctypes.pythonapi))
    table = Table.from_address(get_pointer(get_capsule(), b"fasttext_det.api"))
    assert table.abi_version == 1
    return table


@pytest.fixture(scope="module")
def detector():
    return Detector(made_up.crowding_model())


@pytest.fixture
def workspace(table, detector):
    workspace = table.new_workspace(table.get_detector(detector))
    yield workspace
    table.free_workspace(workspace)


def detect(table, own_workspace, image, room=500, **changes):
    """Returns the status, the count, and the output array with one more element that must stay zero."""
    boxes, count = np.zeros(room + 1, BOX), c_int(-1)
    arguments = {
        "workspace": own_workspace,
        "pixels": image.ctypes.data,
        "width": image.shape[1],
        "height": image.shape[0],
        "stride": image.strides[0],
        "format": PixelFormat.RGB,
        "boxes": boxes.ctypes.data,
        "capacity": room,
        "count": ctypes.addressof(count),
    }
    return table.detect(*(arguments | changes).values()), count.value, boxes


@pytest.mark.parametrize(("name", "depth"), [("GREY", 1), ("RGB", 3), ("BGR", 3), ("RGBA", 4), ("BGRA", 4)])
def test_every_format_gives_pythons_lines(table, detector, workspace, name, depth):
    image = made_up.noise(1, 120, 170, depth)[::-1, 5:-9]
    expected = detector.detect(image, channels="bgr" if "BGR" in name else "rgb")
    status, count, boxes = detect(table, workspace, image, format=PixelFormat[name])
    assert status == Status.OK
    assert count == len(expected) > 0
    np.testing.assert_array_equal(boxes["box"][:count], expected.boxes)
    np.testing.assert_array_equal(boxes["score"][:count], expected.scores)
    np.testing.assert_array_equal(boxes["quad"][:count], expected.quads)


def test_too_small_an_array_is_told_the_size_needed(table, detector, workspace):
    expected = detector.detect(RGB).boxes
    status, count, boxes = detect(table, workspace, RGB, room=2)
    assert (status, count) == (Status.OUTPUT_TOO_SMALL, len(expected))
    assert boxes["box"].tolist() == [*expected[:2].tolist(), [0, 0, 0, 0]]
    assert detect(table, workspace, RGB, room=0, boxes=None)[:2] == (Status.OUTPUT_TOO_SMALL, count)
    assert detect(table, workspace, RGB, room=count)[:2] == (Status.OK, count)


@pytest.mark.parametrize(
    "change",
    [
        {"workspace": None},
        {"pixels": None},
        {"width": 0},
        {"width": 2**31 - 1},
        {"height": -1},
        {"stride": 449},
        {"stride": -449},
        {"format": -1},
        {"format": 5},
        {"boxes": None},
        {"capacity": -1},
        {"count": None},
    ],
    ids=str,
)
def test_a_bad_argument_gets_a_status(table, workspace, change):
    status, count, _ = detect(table, workspace, RGB, **change)
    assert (status, count) == (Status.BAD_ARGUMENT, -1 if "count" in change else 0)
    assert detect(table, workspace, RGB)[0] == Status.OK


def test_null_handles_are_harmless(table):
    assert table.new_workspace(None) is None
    table.free_workspace(None)


def test_only_a_detector_gives_a_handle(table):
    with pytest.raises(TypeError, match="Detector, not str"):
        table.get_detector("default")


@pytest.mark.skipif(len(available_variants()) < 2, reason="needs two variants")
def test_a_detector_of_another_variant_is_refused(table, monkeypatch):
    monkeypatch.setenv(VARIANT_VARIABLE, (set(available_variants()) - {active_variant()}).pop())
    with pytest.raises(ValueError, match="another variant"):
        table.get_detector(Detector(made_up.random_model()))


@pytest.mark.skipif(sys.platform != "linux", reason="needs an address-space limit")
def test_a_failed_allocation_gets_a_status():
    script = """
import resource, numpy as np, made_up
from fasttext_det import Detector, jit
detector, boxes = Detector(made_up.crowding_model()), np.empty(500, jit.BOX)
workspace = jit.new_workspace(jit.get_detector(detector))
small, huge = made_up.noise(0, 90, 90), np.zeros((20_000, 20_000, 3), np.uint8)
for image in (small, huge, small):
    status, count = jit.detect(workspace, image, jit.PixelFormat.RGB, boxes)
    print(status.name, count > 0)
    in_use = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_AS, (in_use + 200_000_000, resource.getrlimit(resource.RLIMIT_AS)[1]))
"""
    printed = subprocess.check_output([sys.executable, "-c", script], cwd=Path(__file__).parent, text=True)
    assert printed.splitlines() == ["OK True", "OUT_OF_MEMORY False", "OK True"]


def test_has_text_agrees_with_python(detector, workspace):
    for image, expected in [(RGB, True), (RGB[:1, :1], False)]:
        assert detector.has_text(image) == expected
        assert jit.has_text(workspace, image, PixelFormat.RGB) == (Status.OK, expected)
    assert jit.has_text(0, RGB, PixelFormat.RGB) == (Status.BAD_ARGUMENT, False)


def test_numba_reads_grey_rows(detector, workspace):
    grey, boxes = RGB[..., 0].copy()[::-1, 7:], np.empty(500, BOX)
    status, count = jit.detect(workspace, grey, PixelFormat.GREY, boxes)
    assert status == Status.OK
    assert boxes["box"][:count].tolist() == detector.detect(grey).boxes.tolist() != []


@pytest.mark.parametrize(
    ("image", "pixel_format", "boxes"),
    [
        (RGB, PixelFormat.RGBA, np.empty(9, BOX)),
        (RGB[:, ::2], PixelFormat.RGB, np.empty(9, BOX)),
        (RGB[..., ::-1], PixelFormat.BGR, np.empty(9, BOX)),
        (RGB.astype(np.float32), PixelFormat.RGB, np.empty(9, BOX)),
        (RGB, PixelFormat.RGB, np.empty(9, np.int32)),
        (RGB, PixelFormat.RGB, np.empty(9, BOX)[::-1]),
    ],
)
def test_numba_refuses_arrays_that_would_be_misread(workspace, image, pixel_format, boxes):
    assert jit.detect(workspace, image, pixel_format, boxes) == (Status.BAD_ARGUMENT, 0)
