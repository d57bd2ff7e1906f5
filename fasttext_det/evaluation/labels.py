"""Read text labels in the layouts of ICDAR 2003 (XML), 2013 (rectangles) and 2015 (four corners)."""

import math
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal, get_args
from xml.etree import ElementTree

import numpy as np
from numpy.typing import NDArray

from fasttext_det.files import has_image_suffix

Split = Literal["train", "validation", "all"]
SPLITS: tuple[Split, ...] = get_args(Split)

DONT_CARE_TEXT = "###"
VALIDATION_EVERY = 5

# A number may be in quotes of its own, as spreadsheets save it.
_NUMBER = r'(?:"(?=[-+.\d]+"))?([-+]?(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][-+]?\d+)?)"?'
_SEPARATOR = r"(?:\s*[,;]\s*|\s+)"
# Keyed by how many coordinates come before the optional text.
_LINE_PATTERNS = {
    count: re.compile(_SEPARATOR.join([_NUMBER] * count) + f"(?:{_SEPARATOR}(.*))?") for count in (4, 8)
}
# Five or more numbers and then more: a row of corners that has lost one, not a rectangle with its text.
_BROKEN_CORNERS = re.compile(f"{_NUMBER}{_SEPARATOR}{_NUMBER}{_SEPARATOR}.|{_NUMBER}\\s*[,;]\\s*[^\\d\\s]")


class LabelError(ValueError):
    """Labels cannot be read. The message names the file, and the line where there is one."""


@dataclass(frozen=True, eq=False)
class LabelledImage:
    path: Path
    quads: NDArray[np.float32]  # (N, 4, 2): x, y of each corner, clockwise from the top left
    texts: tuple[str, ...]

    @property
    def dont_care(self) -> NDArray[np.bool_]:
        """Which regions are marked ``###``, to count neither as text nor as background."""
        return np.array([text == DONT_CARE_TEXT for text in self.texts], dtype=np.bool_)

    def scaled(self, x_factor: float, y_factor: float) -> LabelledImage:
        """The labels of this image after resizing it."""
        return replace(self, quads=self.quads * np.array([x_factor, y_factor], dtype=np.float32))


def read_labelled_folder(folder: str | os.PathLike[str]) -> list[LabelledImage]:
    """Read the labels of every image under `folder`, sorted by path.

    Labels are either one ICDAR 2003 file (``words.xml`` or ``locations.xml``) at the top of the folder, or
    one ``gt_STEM.txt`` or ``STEM.txt`` for each image, beside it or anywhere else under the folder.
    """
    folder = Path(folder)
    if not folder.is_dir():
        raise LabelError(f"{folder} is not a folder")
    xml_files = [folder / name for name in ("words.xml", "locations.xml") if (folder / name).is_file()]
    images = read_xml_labels(xml_files[0]) if xml_files else _read_text_folder(folder)
    if not images:
        raise LabelError(f"{folder} holds no labelled images")
    return sorted(images, key=lambda image: image.path.as_posix())


def split[Item](items: Sequence[Item], part: Split) -> list[Item]:
    """One part of a sorted list: every fifth item (4, 9, ...) is for validation, the rest for training."""
    if part not in SPLITS:
        raise ValueError(f"the split must be one of {', '.join(SPLITS)}, not {part!r}")
    if part == "all":
        return list(items)
    held_out = part == "validation"
    return [item for number, item in enumerate(items, 1) if (number % VALIDATION_EVERY == 0) == held_out]


def read_xml_labels(path: Path) -> list[LabelledImage]:
    """Read an ICDAR 2003 file. Image names are relative to it."""
    try:
        root = ElementTree.parse(path).getroot()
    except ElementTree.ParseError as error:
        raise LabelError(f"{path}: {error}") from error
    images = []
    for number, element in enumerate(root.iter("image"), 1):
        name = element.findtext("imageName", "").strip().replace("\\", "/")
        if not (path.parent / name).is_file():
            raise LabelError(f"{path}: image {number} is named {name!r}, and there is no such file")
        rectangles = list(element.iter("taggedRectangle"))
        try:
            quads = [_xml_corners(rectangle) for rectangle in rectangles]
        except ValueError as error:
            raise LabelError(f"{path}: a rectangle of {name} is bad: {error}") from error
        texts = tuple(rectangle.findtext("tag", "").strip() for rectangle in rectangles)
        images.append(LabelledImage(path.parent / name, _clockwise_from_top_left(quads), texts))
    return images


def read_text_labels(path: Path) -> tuple[NDArray[np.float32], tuple[str, ...]]:
    """Read the quads and texts of one ICDAR 2013 or 2015 file."""
    try:
        content = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        number = error.object.count(b"\n", 0, error.start) + 1
        raise LabelError(f"{path}, line {number}: not UTF-8; save the file as UTF-8") from error
    # Spreadsheets pad rows with separators, and save an empty row as separators alone.
    stripped = enumerate((line.strip() for line in content.split("\n")), 1)
    lines = {number: line for number, line in stripped if line.strip(",; \t")}
    # One layout for the whole file, so that a line with a missing corner is not taken for a rectangle.
    count = 8 if any(_LINE_PATTERNS[8].fullmatch(line) for line in lines.values()) else 4
    quads, texts = [], []
    for number, line in lines.items():
        try:
            corners, text = _parse_line(line, count)
        except ValueError as error:
            raise LabelError(f"{path}, line {number}: {error}: {line!r}") from error
        quads.append(corners)
        texts.append(text)
    return _clockwise_from_top_left(quads), tuple(texts)


def _read_text_folder(folder: Path) -> list[LabelledImage]:
    files = sorted(path for path in folder.rglob("*") if not path.name.startswith("."))
    label_files: dict[str, list[Path]] = {}
    for path in files:
        if path.suffix.lower() == ".txt":
            label_files.setdefault(path.stem.lower(), []).append(path)
    owners: dict[Path, Path] = {}
    for image in (path for path in files if has_image_suffix(path.name)):
        label_file = _label_file_of(image, label_files)
        if owners.setdefault(label_file, image) != image:
            raise LabelError(f"{label_file} could label {owners[label_file]} or {image}; rename one image")
    return [LabelledImage(image, *read_text_labels(label_file)) for label_file, image in owners.items()]


def _label_file_of(image: Path, label_files: dict[str, list[Path]]) -> Path:
    stem = image.stem.lower()
    named = label_files.get(f"gt_{stem}") or label_files.get(stem, [])
    candidates = [path for path in named if path.parent == image.parent] or named
    if not candidates:
        raise LabelError(f"{image} has no labels; add gt_{image.stem}.txt, empty if the image holds no text")
    if len(candidates) > 1:
        raise LabelError(f"{image} could be labelled by {candidates[0]} or {candidates[1]}")
    return candidates[0]


def _parse_line(line: str, count: int) -> tuple[list[float], str]:
    match = _LINE_PATTERNS[count].fullmatch(line)
    text = (match[count + 1] or "") if match else ""
    if match is None or (count == 4 and _BROKEN_CORNERS.match(text)):
        layouts = "x1,y1,x2,y2,x3,y3,x4,y4" + (" or left,top,right,bottom" if count == 4 else "")
        raise ValueError(f"expected {layouts}, then the text")
    numbers = _finite_numbers(match.groups()[:count])
    return (_rectangle_corners(*numbers) if count == 4 else numbers), _unquoted(text)


def _unquoted(text: str) -> str:
    padded = re.fullmatch(f'(".*"|{DONT_CARE_TEXT})[,;\\s]*', text)
    if padded is None or padded[1] == DONT_CARE_TEXT:
        return padded[1] if padded else text
    return padded[1][1:-1].replace('\\"', '"').replace('""', '"').strip()


def _xml_corners(rectangle: ElementTree.Element) -> list[float]:
    x, y, width, height = _finite_numbers([rectangle.get(key, "") for key in ("x", "y", "width", "height")])
    return _rectangle_corners(x, y, x + width, y + height)


def _finite_numbers(fields: Sequence[str]) -> list[float]:
    numbers = [float(field) for field in fields]
    if not all(math.isfinite(number) and abs(number) < 2**24 for number in numbers):
        raise ValueError("a coordinate is out of range")
    return numbers


def _rectangle_corners(left: float, top: float, right: float, bottom: float) -> list[float]:
    if right < left or bottom < top:
        raise ValueError("the rectangle ends before it starts")
    return [left, top, right, top, right, bottom, left, bottom]


def _clockwise_from_top_left(corners: list[list[float]]) -> NDArray[np.float32]:
    """Reverse the quads that were written anticlockwise. The first corner stays: it says which way is up."""
    quads = np.array(corners, dtype=np.float32).reshape(-1, 4, 2)
    rising, falling = quads[:, 1] - quads[:, 3], quads[:, 2] - quads[:, 0]
    anticlockwise = rising[:, 0] * falling[:, 1] < rising[:, 1] * falling[:, 0]
    quads[anticlockwise] = quads[anticlockwise][:, [0, 3, 2, 1]]
    return quads
