"""Every ordinary image gives the boxes of its clean twin, and every other gets an error that says why."""

import io
import os
import struct
import subprocess
import sys
import zlib

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import ExifTags, Image, ImageOps
from sample_images import assert_close, blank, encode, encode_pages, ink_box, overlap, sign, three_pages

from fasttext_det import Detector, ImageError, detect_records
from fasttext_det.engine import PixelFormat
from fasttext_det.images import read_image

SIGN = sign()
GREY = np.asarray(SIGN.convert("L"))


@pytest.fixture(scope="module")
def detector():
    return Detector()


@pytest.fixture(scope="module")
def twin(detector):
    found = detector.detect(np.asarray(SIGN))
    assert overlap(found.union_box, ink_box(SIGN)) > 0.5
    return found


def stored_with_orientation(image, orientation, format):
    """The EXIF standard's table, in NumPy: where the stored rows and columns lie in the displayed image."""
    array = np.asarray(image)
    array = array[::-1] if orientation in (3, 4, 7, 8) else array
    array = array[:, ::-1] if orientation in (2, 3, 6, 7) else array
    array = array.swapaxes(0, 1) if orientation >= 5 else array
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    return encode(Image.fromarray(array), format, exif=exif)


@pytest.mark.parametrize("format", ["PNG", "TIFF", "JPEG", "WEBP", "AVIF"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_boxes_are_in_the_image_as_displayed(detector, twin, orientation, format):
    data = stored_with_orientation(SIGN, orientation, format)
    found = detector.detect(data)
    assert_close(found, twin)
    assert np.abs(read_image(data).opaque() - np.asarray(SIGN, int)).mean() < 2
    assert detector.detect(Image.open(io.BytesIO(data))).to_dict() == found.to_dict()


def test_unreadable_metadata_does_not_lose_the_image(detector, twin):
    assert detector.detect(encode(SIGN, exif=b"Exif\0\0not a TIFF header")).to_dict() == twin.to_dict()


@pytest.mark.parametrize(
    ("mode", "format"),
    [("L", "PNG"), ("LA", "PNG"), ("RGBA", "PNG"), ("CMYK", "TIFF"), ("F", "TIFF"), ("I", "TIFF"),
     ("L", "GIF"), ("RGB", "BMP"), ("RGB", "PPM"), ("RGB", "JPEG2000")],
)  # fmt: skip
def test_lossless_modes_and_formats(detector, twin, mode, format):
    assert detector.detect(encode(SIGN.convert(mode), format)).boxes.tolist() == twin.boxes.tolist()


@pytest.mark.parametrize(
    ("image", "format", "options"),
    [
        (SIGN.convert("1", dither=Image.Dither.NONE), "TIFF", {"compression": "group4"}),
        (SIGN.quantize(16), "PNG", {}),
        (SIGN.convert("CMYK"), "JPEG", {}),
        (SIGN.convert("YCbCr"), "TIFF", {"compression": "jpeg"}),
        (SIGN, "JPEG", {"progressive": True}),
    ],
    ids=["1-bit", "palette", "cmyk", "ycbcr", "progressive"],
)
def test_lossy_modes(detector, twin, image, format, options):
    assert_close(detector.detect(encode(image, format, **options)), twin)


@pytest.mark.parametrize("bits", [8, 10, 12, 14, 16])
@pytest.mark.parametrize("format", ["PNG", "TIFF", "array"])
def test_deep_grey(detector, twin, bits, format):
    deep = np.rint(GREY / 255 * (2**bits - 1)).astype(np.uint16)
    source = deep if format == "array" else encode(Image.fromarray(deep), format)
    assert detector.detect(source).boxes.tolist() == twin.boxes.tolist()


def png_file(width, height, bit_depth, colour_type, rows):
    def chunk(kind, data):
        return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))

    header = struct.pack(">IIBBBBB", width, height, bit_depth, colour_type, 0, 0, 0)
    pixels = zlib.compress(b"".join(b"\0" + row for row in rows))
    return b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR", header) + chunk(b"IDAT", pixels) + chunk(b"IEND", b"")


def deep_colour_png(bits):
    deep = np.rint(np.asarray(SIGN) / 255 * (2**bits - 1)).astype(">u2")
    return png_file(*SIGN.size, 16, 2, [row.tobytes() for row in deep])


@pytest.mark.parametrize("bits", [12, 16])
def test_deep_colour(detector, twin, bits):
    assert read_image(deep_colour_png(bits)).array.max() >= 240
    assert_close(detector.detect(deep_colour_png(bits)), twin)


def test_deep_colour_that_would_read_as_black_is_refused(detector):
    with pytest.raises(ImageError, match="8-bit"):
        detector.detect(deep_colour_png(8))


@pytest.mark.parametrize("ink", [0, 255], ids=["dark", "light"])
@pytest.mark.parametrize("kind", ["RGBA", "LA", "palette", "colour key", "bgra"])
def test_text_on_a_transparent_background(detector, twin, ink, kind):
    # The hidden colour is the ink's, so the text is in the alpha channel alone.
    rgba = np.dstack([np.full_like(GREY, ink)] * 3 + [255 - GREY])
    if kind == "bgra":
        found = detector.detect(rgba, channels="bgr")
    elif kind in ("RGBA", "LA"):
        found = detector.detect(encode(Image.fromarray(rgba).convert(kind)))
    else:
        indexed = Image.fromarray(255 - GREY if kind == "palette" else (GREY < 128).astype(np.uint8))
        indexed.putpalette([ink] * 768)
        found = detector.detect(encode(indexed, transparency=bytes(range(256)) if kind == "palette" else 0))
    assert_close(found, twin)


def test_heic(detector, twin):
    pillow_heif = pytest.importorskip("pillow_heif")
    file = io.BytesIO()
    pillow_heif.from_pillow(SIGN).save(file, quality=90)
    assert_close(detector.detect(file.getvalue()), twin)


def test_heic_without_its_extra_says_what_to_install(detector, monkeypatch):
    monkeypatch.setitem(sys.modules, "pillow_heif", None)
    with pytest.raises(ImageError, match=r"fasttext-det\[heic\]"):
        detector.detect(b"\0\0\0\x18ftypheic\0\0\0\0mif1heic")


class OnlyDLPack:
    def __init__(self, array, device=1):
        self.array, self.device = array, device

    def __dlpack__(self, **options):
        return self.array.__dlpack__(**options)

    def __dlpack_device__(self):
        return (self.device, 0)


def test_every_kind_of_source_gives_the_same_boxes(detector, twin, tmp_path):
    path, data = tmp_path / "really a png.jpg", encode(SIGN)
    path.write_bytes(data)
    reading, writing = os.pipe()
    os.write(writing, data)
    os.close(writing)
    with path.open("rb") as file, os.fdopen(reading, "rb") as pipe, Image.open(path) as opened:
        for source in (
            path,
            str(path),
            data,
            bytearray(data),
            memoryview(data),
            file,
            file,
            pipe,
            opened,
            SIGN,
        ):
            assert detector.detect(source).to_dict() == twin.to_dict()
            assert source is pipe or detector.has_text(source)


def test_arrays_are_not_copied():
    rgb = np.random.default_rng(0).integers(0, 256, (20, 30, 3), np.uint8)
    read_only = rgb.view()
    read_only.flags.writeable = False
    for source in (rgb, read_only, rgb[::-1], rgb[::2, 5:], rgb[..., ::-1], memoryview(rgb), OnlyDLPack(rgb)):
        assert np.shares_memory(read_image(source).array, rgb)
    assert read_image(rgb[..., ::-1], "bgr").format == PixelFormat.RGB


@settings(derandomize=True, deadline=None, database=None)
@given(
    depth=st.sampled_from([1, 3, 4]),
    size=st.tuples(st.integers(1, 7), st.integers(1, 7)),
    memory_order=st.permutations([0, 1, 2]),
    steps=st.tuples(*[st.sampled_from([1, -1, 2, -2])] * 3),
    channels=st.sampled_from(["rgb", "bgr"]),
)
def test_any_layout_reaches_the_engine_packed_and_unchanged(depth, size, memory_order, steps, channels):
    shape = np.array([*size, depth]) * np.abs(steps)
    memory = np.random.default_rng(0).integers(0, 256, shape[memory_order], np.uint8)
    array = memory.transpose(np.argsort(memory_order))[tuple(slice(None, None, step) for step in steps)]
    pixels = read_image(array, channels)
    assert pixels.array[0].flags.c_contiguous
    given_order = "Y" if depth == 1 else (channels.upper() + "A")[:depth]
    engine_order = "Y" if depth == 1 else pixels.format.name
    unpacked = pixels.array.reshape(*size, depth)[..., [engine_order.index(name) for name in given_order]]
    assert np.array_equal(unpacked, array)


def test_rows_that_overlap_in_memory(detector):
    assert len(detector.detect(np.broadcast_to(np.full((1, 90, 3), 255, np.uint8), (50, 90, 3)))) == 0


@pytest.mark.parametrize("shape", [(1500, 1501), (1500, 1501, 3), (1500, 1501, 4)])
def test_large_images_are_copied_out_whole(shape):
    array = np.random.default_rng(0).integers(0, 256, shape, np.uint8)
    assert np.array_equal(read_image(Image.fromarray(array)).array, array)


def test_views_give_the_boxes_of_their_copies(detector):
    rgb = np.asarray(ImageOps.colorize(SIGN.convert("L"), "navy", "yellow"))
    expected = detector.detect(rgb).to_dict()
    assert expected["boxes"]
    views = [rgb[::-1].copy()[::-1], rgb[:, ::-1].copy()[:, ::-1], np.asfortranarray(rgb)]
    views += [rgb.repeat(2, axis=0)[::2], rgb[..., ::-1].copy()[..., ::-1]]
    for view in views:
        assert detector.detect(view).to_dict() == expected
    assert detector.detect(rgb[..., ::-1].copy(), channels="bgr").to_dict() == expected


@pytest.mark.parametrize(
    ("source", "error", "advice"),
    [
        (np.zeros((3, 40, 50), np.uint8), ImageError, "moveaxis"),
        (np.zeros((2, 40, 50, 3), np.uint8), ImageError, "one image at a time"),
        (np.zeros((40, 50, 2), np.uint8), ImageError, "3 or 4"),
        (np.zeros(500, np.uint8), ImageError, "tobytes"),
        (np.zeros((40, 50), np.float32), ImageError, "uint8"),
        (np.zeros((40, 50), np.int64), ImageError, "uint8"),
        (np.zeros((0, 50), np.uint8), ImageError, "no pixels"),
        (np.zeros((1, 2**20 + 1), np.uint8), ImageError, "a side over"),
        (OnlyDLPack(np.zeros((4, 4), np.uint8), device=2), ImageError, "main memory"),
        (None, TypeError, "not NoneType"),
        (io.StringIO("a"), TypeError, "'rb'"),
        (b"", ImageError, "empty"),
        (b"%!PS-Adobe-3.0 EPSF-3.0\n", ImageError, "not a JPEG"),
        ("no such file.png", FileNotFoundError, "no such file"),
    ],
)
def test_unclear_input_says_what_to_pass(detector, source, error, advice):
    with pytest.raises(error, match=advice):
        detector.detect(source)


@pytest.mark.parametrize("size", [(1, 1), (1, 5000), (5000, 1)])
def test_slivers_hold_no_text(detector, size):
    noise = np.random.default_rng(0).integers(0, 256, (*size, 3), np.uint8)
    assert detector.detect(encode(Image.fromarray(noise))).boxes.shape == (0, 4)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("format", ["JPEG", "PNG", "WEBP", "GIF", "BMP", "TIFF", "AVIF"])
@pytest.mark.parametrize("kept", [0.01, 0.5, 0.9])
def test_a_truncated_file_is_an_error(detector, format, kept):
    data = encode(SIGN, format)
    [record] = detect_records(detector, data[: int(len(data) * kept)], "name")
    assert record.keys() == {"path", "error"}


def test_a_camera_raw_files_preview_is_not_taken_for_the_photo(detector):
    with pytest.raises(ImageError, match="camera raw"):
        detector.detect(encode(blank(), "TIFF", tiffinfo={254: 1, 330: 8}))


@pytest.mark.parametrize("format", ["TIFF", "GIF", "PNG", "WEBP"])
def test_every_page_is_searched_or_the_call_refuses(detector, format):
    pages = three_pages()
    data = encode_pages(pages, format, lossless=True)
    expected = [detector.detect(page).to_dict() for page in pages]
    assert [bool(page["boxes"]) for page in expected] == [True, False, True]
    opened = Image.open(io.BytesIO(data))
    for source in (data, opened):
        assert [found.to_dict() for found in detector.detect_pages(source)] == expected
        for call in (detector.detect, detector.has_text, detector.scan):
            with pytest.raises(ImageError, match=r"3 pages.*detect_pages"):
                call(source)
    assert opened.tell() == 0


def test_a_damaged_page_follows_the_records_of_the_pages_before_it(detector):
    first, second, third = detect_records(detector, encode_pages(three_pages())[:-9000], "name")
    assert (first["page"], second["page"], third["page"]) == (0, 1, 2)
    assert first["boxes"]
    assert third.keys() == {"path", "page", "pages", "error"}


def test_a_phones_second_picture_is_not_a_page(detector, twin):
    [found] = detector.detect_pages(encode_pages([SIGN, blank()], "MPO"))
    assert_close(found, twin)


def test_the_pixel_limit_is_adjustable():
    assert len(Detector(max_pixels=400 * 180).detect(encode(SIGN)))
    with pytest.raises(ImageError, match=r"400x180.*71,999 pixels.*max_pixels"):
        Detector(max_pixels=400 * 180 - 1).detect(encode(SIGN))


@pytest.mark.skipif(sys.platform != "linux", reason="needs an address-space limit")
def test_a_huge_image_is_refused_before_decoding_under_a_memory_cap():
    script = """
import resource, sys
from fasttext_det import Detector, detect_records
data, detectors = sys.stdin.buffer.read(), [Detector(), Detector(max_pixels=10**9)]
in_use = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (in_use + 100 * 2**20,) * 2)
for detector in detectors:
    print(detect_records(detector, data, "huge")[0]["error"])
"""
    huge = png_file(20_000, 20_000, 8, 2, [bytes(60_000)])
    result = subprocess.run([sys.executable, "-c", script], input=huge, capture_output=True, check=True)
    refused, allowed = result.stdout.decode().splitlines()
    assert "over the limit of 178,956,970 pixels" in refused
    assert "not enough memory" in allowed


@pytest.mark.parametrize(("orientation", "min_height", "reduction"), [(1, 31, 1), (1, 32, 2), (7, 70, 4)])
def test_large_jpegs_are_reduced_as_far_as_min_height_allows(monkeypatch, orientation, min_height, reduction):
    photo = sign(at=(200, 150), size=(2001, 1203), font_size=160)
    data = stored_with_orientation(photo, orientation, "JPEG")
    detector = Detector(min_height=min_height)
    whole = detector.detect(Image.open(io.BytesIO(data)))
    searched = []
    monkeypatch.setattr(
        "fasttext_det.detector.read_image", lambda *given: searched.append(read_image(*given)) or searched[-1]
    )
    assert_close(detector.detect(data), whole)
    assert searched[0].array.shape[1] == -(-2001 // reduction)


def test_small_jpegs_are_never_reduced():
    assert read_image(encode(SIGN, "JPEG"), max_reduction=8).array.shape == (180, 400, 3)
