"""Tell image files from others: by content, or by name where the content is too damaged to say."""

import re

HEADER_BYTES = 64

# Keyed by Pillow's format names. Pillow's other readers are left out: some run outside programs (EPS), and
# some accept almost any bytes (TGA).
_SIGNATURES = {
    "JPEG": rb"\xff\xd8\xff",
    "PNG": rb"\x89PNG",
    "WEBP": rb"RIFF....WEBP",
    "GIF": rb"GIF8[79]a",
    "TIFF": rb"II[*+]\0|MM\0[*+]",
    "BMP": rb"BM.{13}\0\0\0",
    "AVIF": rb"....ftyp(?:....)*avi[fs]",
    "HEIF": rb"....ftyp(?:he[iv][cxms]|m[is]f1)",
    "JPEG2000": rb"\xff\x4f\xff\x51|\0\0\0\x0cjP  ",
    "PPM": rb"P[1-6]\s+(?:#|\d+\s+\d)",
}

_SUFFIXES = (
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".mpo", ".png", ".apng", ".webp", ".gif", ".bmp", ".tif", ".tiff"),
    *(".avif", ".heic", ".heif", ".hif", ".jp2", ".pbm", ".pgm", ".ppm", ".pnm"),
)


def image_format(header: bytes) -> str | None:
    """The format of a file that starts with these bytes, or None if it is not one that is read."""
    start = header[:HEADER_BYTES]
    return next((name for name, pattern in _SIGNATURES.items() if re.match(pattern, start, re.DOTALL)), None)


def has_image_suffix(name: str) -> bool:
    return name.lower().endswith(_SUFFIXES)
