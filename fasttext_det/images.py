"""Turn whatever holds an image (a path, bytes, a file, a PIL image, an array) into upright pixels."""

import io
import os
import struct
from collections.abc import Generator, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from PIL import ExifTags, Image, UnidentifiedImageError

from fasttext_det.files import HEADER_BYTES, image_format
from fasttext_det.pixels import (
    DEFAULT_MAX_PIXELS,
    Channels,
    ImageError,
    Pixels,
    check_size,
    narrow_to_bytes,
    pixels_from_array,
    too_many_pixels,
)

type ImageSource = str | os.PathLike[str] | bytes | IO[bytes] | Image.Image | ArrayLike

# Up to full HD a JPEG decodes quickly, so it is decoded whole and gives exactly its array's boxes.
LARGE_JPEG_PIXELS = 2_100_000
# Measured: strips pay from about this size, and a strip this large stays in the cache.
_STRIPS_ABOVE_PIXELS = 2_100_000
_STRIP_PIXELS = 2**18

_TURN_UPRIGHT = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
_SIDEWAYS = (5, 6, 7, 8)
_DLPACK_CPU_DEVICES = (1, 3)  # ordinary and pinned memory


def read_image(
    source: ImageSource,
    channels: Channels = "rgb",
    max_pixels: int = DEFAULT_MAX_PIXELS,
    max_reduction: int = 1,
) -> Pixels:
    """Read an image of one page. A large JPEG may be decoded up to `max_reduction` times smaller."""
    array = _as_array(source, channels)
    if array is not None:
        return pixels_from_array(array, channels, max_pixels)
    with _opened(source, max_pixels) as image:
        if (pages := _page_count(image)) > 1:
            raise ImageError(
                f"the image has {pages} pages or frames; call detect_pages for all of them, "
                "or pass one as a PIL image, such as frame.copy()"
            )
        return _decode(image, max_pixels, 1 if image is source else max_reduction)


def read_pages(
    source: ImageSource,
    channels: Channels = "rgb",
    max_pixels: int = DEFAULT_MAX_PIXELS,
    max_reduction: int = 1,
) -> Generator[Pixels]:
    """Read each page or frame in turn, holding one at a time."""
    array = _as_array(source, channels)
    if array is not None:
        yield pixels_from_array(array, channels, max_pixels)
        return
    with _opened(source, max_pixels) as image:
        pages, callers_page = _page_count(image), image.tell()
        for page in range(pages):
            if pages > 1:
                image.seek(page)
            yield _decode(image, max_pixels, 1 if image is source else max_reduction)
        if image is source:
            image.seek(callers_page)


def _as_array(source: Any, channels: Channels) -> NDArray[Any] | None:
    """A view of `source` if it holds bare pixels; None if it is for Pillow to decode."""
    if channels not in ("rgb", "bgr"):
        raise ValueError(f"channels must be 'rgb' or 'bgr' (with or without alpha), not {channels!r}")
    if isinstance(source, np.ndarray):
        return np.asarray(source)
    if isinstance(source, str | os.PathLike | bytes | bytearray | Image.Image) or hasattr(source, "read"):
        return None
    if hasattr(source, "__dlpack__"):
        if source.__dlpack_device__()[0] not in _DLPACK_CPU_DEVICES:
            raise ImageError("the array is not in main memory; copy it there first, as tensor.cpu() does")
        return np.from_dlpack(source)
    if hasattr(source, "__array_interface__") or hasattr(source, "__array__"):
        return np.asarray(source)
    try:
        buffer = memoryview(source)
    except TypeError:
        raise TypeError(
            f"an image is a path, bytes, a binary file, a PIL image or an array, not {type(source).__name__}"
        ) from None
    return np.asarray(buffer) if buffer.ndim > 1 else None


@contextmanager
def _opened(source: Any, max_pixels: int) -> Iterator[Image.Image]:
    """Open an image without decoding it. Whatever then goes wrong in its decoder becomes an ImageError."""
    _raise_pillows_limit(max_pixels)
    with ExitStack() as stack:
        file = None if isinstance(source, Image.Image) else _seekable_file(source, stack)
        try:
            yield source if file is None else _identify(file)
        except ImageError, MemoryError:
            raise
        except Image.DecompressionBombError as error:
            raise too_many_pixels(min(max_pixels, 2 * (Image.MAX_IMAGE_PIXELS or max_pixels))) from error
        except Exception as error:  # Pillow's decoders raise many types for damaged data
            raise ImageError(f"cannot decode the image: {str(error) or type(error).__name__}") from error


def _raise_pillows_limit(max_pixels: int) -> None:
    # Pillow's guard is one setting for the whole process, so it moves only for a caller who asks for more.
    if max_pixels > DEFAULT_MAX_PIXELS and Image.MAX_IMAGE_PIXELS is not None:
        Image.MAX_IMAGE_PIXELS = max(Image.MAX_IMAGE_PIXELS, (max_pixels + 1) // 2)


def _seekable_file(source: Any, stack: ExitStack) -> IO[bytes]:
    if isinstance(source, str | os.PathLike):
        source = stack.enter_context(Path(source).open("rb"))  # noqa: SIM115
    elif isinstance(source, io.TextIOBase):
        raise TypeError("the file is open as text; open it with mode 'rb'")
    elif not hasattr(source, "read"):
        return io.BytesIO(source)
    if isinstance(source, io.IOBase) and source.seekable():
        source.seek(0)
        return source  # type: ignore[return-value]
    return io.BytesIO(source.read())


def _identify(file: IO[bytes]) -> Image.Image:
    header = file.read(HEADER_BYTES)
    if not header:
        raise ImageError("the file is empty")
    name = image_format(header)
    if name is None:
        raise ImageError("not a JPEG, PNG, WebP, GIF, BMP, TIFF, AVIF, HEIC, JPEG 2000 or PNM image")
    if name == "HEIF":
        _register_heif()
    try:
        image = Image.open(file, formats=[name])
    except UnidentifiedImageError as error:
        raise ImageError(f"cannot decode the image: its {name} header is damaged or unsupported") from error
    if name == "TIFF":
        _refuse_preview(image.getexif())
    return image


def _register_heif() -> None:
    try:
        import pillow_heif
    except ModuleNotFoundError as error:
        raise ImageError("reading HEIC needs an extra: pip install 'fasttext-det[heic]'") from error
    pillow_heif.register_heif_opener()


def _refuse_preview(tags: Image.Exif) -> None:
    """Camera raw files are TIFFs whose only page is a thumbnail, in which no text would be found."""
    if tags.get(ExifTags.Base.NewSubfileType, 0) & 1 and ExifTags.Base.SubIFDs in tags:
        raise ImageError("only a preview of this camera raw file can be read; convert it to JPEG or TIFF")


def _page_count(image: Image.Image) -> int:
    # The further pictures in a phone's JPEG are previews, depth maps or gain maps.
    return 1 if image.format == "MPO" else getattr(image, "n_frames", 1)


def _decode(image: Image.Image, max_pixels: int, max_reduction: int) -> Pixels:
    width, height = image.size
    check_size(width, height, max_pixels)
    reduction = _reduce_jpeg(image, max_reduction)
    deep_colour = _is_16_bit_colour(image)
    image.load()
    if reduction == 1:
        width, height = image.size  # some decoders turn the image upright themselves
    orientation = _orientation(image)
    if orientation in _TURN_UPRIGHT:
        # Not ImageOps.exif_transpose: it also rewrites the metadata, which fails on many cameras' odd tags.
        image = image.transpose(_TURN_UPRIGHT[orientation])
    if orientation in _SIDEWAYS:
        width, height = height, width
    array = _samples(image)
    if deep_colour:
        array = _brighten_high_bytes(array)
    pixels = pixels_from_array(array, "rgb", max_pixels)
    return Pixels(pixels.array, pixels.format, width, height, reduction)


def _reduce_jpeg(image: Image.Image, max_reduction: int) -> int:
    """Have a large JPEG decoded at 1/2, 1/4 or 1/8 of its size, and say which."""
    width, height = image.size
    if image.format not in ("JPEG", "MPO") or width * height <= LARGE_JPEG_PIXELS or max_reduction < 2:
        return 1
    drafted = image.draft(None, (max(1, width // max_reduction), max(1, height // max_reduction)))
    return round(width / drafted[1][2]) if drafted else 1


def _orientation(image: Image.Image) -> object:
    try:
        return image.getexif().get(ExifTags.Base.Orientation)
    except SyntaxError, ValueError, struct.error:
        return None  # viewers show an image with unreadable metadata as it is stored


def _samples(image: Image.Image) -> NDArray[np.uint8]:
    if image.mode.startswith(("I", "F")):
        return narrow_to_bytes(np.asarray(image))
    if image.mode == "La":
        image = image.convert("LA")
    mode = "RGBA" if image.has_transparency_data else "L" if image.mode in ("1", "L") else "RGB"
    return _copy_out(image if image.mode == mode else image.convert(mode))


def _copy_out(image: Image.Image) -> NDArray[np.uint8]:
    """np.asarray makes two whole copies, which for a large photo is as slow as decoding. Strips make one."""
    width, height = image.size
    if width * height <= _STRIPS_ABOVE_PIXELS:
        return np.asarray(image)
    array = np.empty((height, width, len(image.getbands())), dtype=np.uint8)
    rows = max(1, _STRIP_PIXELS // width)
    for top in range(0, height, rows):
        strip = image.crop((0, top, width, min(top + rows, height)))
        array[top : top + rows] = np.atleast_3d(np.asarray(strip))
    return array


def _is_16_bit_colour(image: Image.Image) -> bool:
    if image.format not in ("PNG", "TIFF") or image.mode not in ("RGB", "RGBA"):
        return False
    # Only the decoder's raw mode, such as "RGB;16B", tells; and only until the image is loaded.
    return any(";16" in str(tile.args) for tile in getattr(image, "tile", ()))


def _brighten_high_bytes(array: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """Pillow keeps the high byte of 16-bit colour, which leaves 10- to 14-bit values nearly black."""
    if not array[..., :3].any() and (array == array[0, 0]).all():
        raise ImageError(
            "this 16-bit colour image has no value over 255 and reads as black; save it as 8-bit"
        )
    wide = array.astype(np.uint16) << 8
    return pixels_from_array(wide, "rgb", wide.size).array
