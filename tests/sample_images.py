"""Images with large, clear text, and the command, for the tests of reading files and of batches."""

import io
import json
import subprocess
import sys

import numpy as np
from click.testing import CliRunner
from PIL import Image, ImageDraw, ImageFont

from fasttext_det.cli import main

COMMAND = [sys.executable, "-m", "fasttext_det"]


def sign(text="Harbour Market", at=(30, 30), size=(400, 180), font_size=36):
    """Black on white, off centre, so that any flip or turn moves the box."""
    image = Image.new("RGB", size, "white")
    ImageDraw.Draw(image).text(at, text, "black", ImageFont.load_default(font_size))
    return image


def blank(size=(120, 80)):
    return Image.new("RGB", size, "white")


def ink_box(image):
    rows, columns = np.nonzero(np.asarray(image.convert("L")) < 128)
    return [columns.min(), rows.min(), columns.max() + 1, rows.max() + 1]


def encode(image, format="PNG", **options):
    file = io.BytesIO()
    image.save(file, format, **options)
    return file.getvalue()


def three_pages():
    return [sign(), blank((400, 180)), sign(at=(70, 100))]


def encode_pages(pages, format="TIFF", **options):
    return encode(pages[0], format, save_all=True, append_images=pages[1:], **options)


def overlap(first, second):
    """Intersection over union."""
    first, second = np.asarray(first), np.asarray(second)
    shared = np.maximum(np.minimum(first[2:], second[2:]) - np.maximum(first[:2], second[:2]), 0).prod()
    return shared / ((first[2:] - first[:2]).prod() + (second[2:] - second[:2]).prod() - shared)


def assert_close(found, twin):
    """For images that differ from their twin by lossy coding."""
    assert len(twin) > 0
    assert (found.width, found.height) == (twin.width, twin.height)
    assert len(found) > 0
    assert overlap(found.union_box, twin.union_box) > 0.7


def invoke(*arguments, input=None):
    """Run the command in this process."""
    return CliRunner().invoke(main, list(map(str, arguments)), input=input, catch_exceptions=False)


def run(*arguments, **options):
    """Run the command in a process of its own."""
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "timeout": 120, **options}
    return subprocess.run([*COMMAND, *map(str, arguments)], **options)


def records_in(text):
    return [json.loads(line) for line in text.splitlines()]
