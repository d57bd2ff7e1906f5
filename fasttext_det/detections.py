"""The lines of text found in one image."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from fasttext_det.images import ImageSource, read_image
from fasttext_det.pixels import DEFAULT_MAX_PIXELS, Channels, Pixels

Box = tuple[int, int, int, int]

_CORNERS_OF_BOX = [[0, 1], [2, 1], [2, 3], [0, 3]]
_OUTLINE_COLOUR = (255, 0, 128)  # rare in photos, and visible on both black and white


class Line(NamedTuple):
    box: Box
    score: float
    quad: NDArray[np.float32]


class Detections:
    """Lines in reading order, in pixels of the image as displayed. With no text, the arrays are empty.

    Attributes:
        boxes: int32 (N, 4): x0, y0, x1, y1; half-open and inside the image.
        scores: float32 (N,), from 0 to 1.
        quads: float32 (N, 4, 2): x, y of the corners, clockwise from the top left, following the line's tilt.
        width, height: the size of the image.
    """

    __slots__ = ("boxes", "height", "quads", "scores", "width")

    def __init__(
        self,
        boxes: NDArray[np.int32],
        scores: NDArray[np.float32],
        quads: NDArray[np.float32],
        width: int,
        height: int,
    ) -> None:
        self.boxes, self.scores, self.quads = boxes, scores, quads
        self.width, self.height = width, height

    def __len__(self) -> int:
        return len(self.boxes)

    def __getitem__(self, index: int) -> Line:
        x0, y0, x1, y1 = self.boxes[index].tolist()
        return Line((x0, y0, x1, y1), float(self.scores[index]), self.quads[index])

    def __iter__(self) -> Iterator[Line]:
        return (self[index] for index in range(len(self)))

    def __repr__(self) -> str:
        return f"<Detections: {len(self)} line{'' if len(self) == 1 else 's'} in {self.width}x{self.height}>"

    @property
    def union_box(self) -> Box:
        """The smallest box round every line; the empty box (0, 0, 0, 0) if there are none."""
        if not len(self):
            return (0, 0, 0, 0)
        (x0, y0), (x1, y1) = self.boxes[:, :2].min(axis=0).tolist(), self.boxes[:, 2:].max(axis=0).tolist()
        return (x0, y0, x1, y1)

    @property
    def coverage(self) -> float:
        """The fraction of the image that lies in at least one box."""
        # A grid with lines only at the boxes' edges gives the mask's area without the mask's memory.
        xs, columns = np.unique(self.boxes[:, 0::2].ravel(), return_inverse=True)
        ys, rows = np.unique(self.boxes[:, 1::2].ravel(), return_inverse=True)
        cells = np.column_stack([columns[0::2], rows[0::2], columns[1::2], rows[1::2]])
        heights, widths = np.diff(ys).astype(np.int64), np.diff(xs).astype(np.int64)
        area = np.einsum("y,yx,x->", heights, _filled(cells, len(widths), len(heights)), widths)
        return int(area) / (self.width * self.height)

    def mask(self) -> NDArray[np.bool_]:
        """A (height, width) array that is True inside the boxes."""
        return _filled(self.boxes, self.width, self.height)

    def crops(self, image: ImageSource) -> list[NDArray[np.uint8]]:
        """A copy of each box's pixels: grey or RGB (an array keeps its order), and never transparent."""
        pixels = self._pixels_of(image, "rgb")
        return [pixels.opaque(line.box) for line in self]

    def draw(self, image: ImageSource, *, channels: Channels = "rgb") -> Image.Image:
        """An RGB copy of the image with the boxes outlined."""
        from PIL import ImageDraw  # loads FreeType, which detection does not need

        picture = Image.fromarray(self._pixels_of(image, channels).opaque()).convert("RGB")
        pen = ImageDraw.Draw(picture)
        thickness = 1 + min(self.width, self.height) // 500
        for x0, y0, x1, y1 in self.boxes.tolist():
            pen.rectangle((x0, y0, x1 - 1, y1 - 1), outline=_OUTLINE_COLOUR, width=thickness)
        return picture

    def to_dict(self, *, quads: bool = False) -> dict[str, Any]:
        """`width`, `height`, `boxes`, `scores` and, if asked, `quads`, as plain Python ready for JSON."""
        plain = {
            "width": self.width,
            "height": self.height,
            "boxes": self.boxes.tolist(),
            "scores": [round(score, 4) for score in self.scores.tolist()],
        }
        if quads:
            plain["quads"] = self.quads.astype(np.float64).round(1).tolist()
        return plain

    @classmethod
    def from_dict(cls, plain: Mapping[str, Any]) -> Detections:
        """Rebuild from `to_dict` or a record of the command. Without `quads`, they are the boxes' corners."""
        scores = np.array(plain["scores"], dtype=np.float32)
        boxes = np.array(plain["boxes"], dtype=np.int32).reshape(len(scores), 4)
        quads = np.array(plain.get("quads", boxes[:, _CORNERS_OF_BOX]), dtype=np.float32)
        return cls(boxes, scores, quads.reshape(len(scores), 4, 2), plain["width"], plain["height"])

    def resized(self, width: int, height: int) -> Detections:
        """The same lines in a copy of the image at another size. Boxes round outwards."""
        old, new = np.array([self.width, self.height] * 2), np.array([width, height] * 2, dtype=np.int64)
        scaled = self.boxes * new / old
        boxes = np.hstack([np.floor(scaled[:, :2]), np.ceil(scaled[:, 2:])]).astype(np.int32)
        return Detections(
            boxes, self.scores, (self.quads * (new / old)[:2]).astype(np.float32), width, height
        )

    def _pixels_of(self, image: ImageSource, channels: Channels) -> Pixels:
        # An image that was searched is allowed whatever its size.
        pixels = read_image(image, channels, max(DEFAULT_MAX_PIXELS, self.width * self.height))
        if (pixels.width, pixels.height) != (self.width, self.height):
            raise ValueError(
                f"these lines were found in an image of {self.width}x{self.height}, "
                f"but this one is {pixels.width}x{pixels.height}"
            )
        return pixels


def _filled(boxes: NDArray[np.integer[Any]], width: int, height: int) -> NDArray[np.bool_]:
    mask = np.zeros((height, width), dtype=np.bool_)
    for x0, y0, x1, y1 in boxes.tolist():
        mask[y0:y1, x0:x1] = True
    return mask
