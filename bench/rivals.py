"""The detectors that we are compared with, each in this process and on one thread.

Each proposes scored rectangles. Two settings, the least score and how far rectangles grow, make them boxes.
"""

import ctypes
import ctypes.util
import itertools
import os
from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np
import onnxruntime
import rapidocr
from labelled_sets import Finder, Sample
from numpy.typing import ArrayLike

from fasttext_det.evaluation import score_images

SMALL_MODEL = Path(rapidocr.__file__).parent / "models" / "PP-OCRv6_det_small.onnx"

cv2.setNumThreads(1)


def one_thread_session(model: Path | bytes) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])


def default_rapidocr() -> Any:
    """RapidOCR as it comes, but on one thread."""
    threads = {f"EngineConfig.onnxruntime.{kind}_op_num_threads": 1 for kind in ("intra", "inter")}
    return rapidocr.RapidOCR(params={"Global.log_level": "error", **threads})


class Settings(NamedTuple):
    least_score: float
    unclip: float  # each side moves out by this times the rectangle's area over its perimeter


class Proposals:
    def __init__(self, rows: ArrayLike, bgr: np.ndarray, scale: tuple[float, float] = (1, 1)) -> None:
        """Rows hold left, top, width, height and score. `scale` takes their pixels to the image's."""
        self._rows, self._scale, self._size = np.reshape(rows, (-1, 5)), scale, bgr.shape[1::-1]

    def boxes(self, settings: Settings) -> np.ndarray:
        left, top, width, height, _ = self._rows[self._rows[:, 4] >= settings.least_score].T
        growth = settings.unclip * width * height / (2 * (width + height))
        boxes = np.column_stack([left - growth, top - growth, left + width + growth, top + height + growth])
        return (boxes * (self._scale * 2)).clip(0, self._size * 2).round()


class Rival(ABC):
    least_scores: Sequence[float]
    unclips: Sequence[float] = (0, 0.2, 0.4)

    @abstractmethod
    def propose(self, bgr: np.ndarray) -> Proposals: ...

    def tune(self, samples: Sequence[Sample]) -> Settings:
        proposed = [(sample.labels, self.propose(sample.bgr)) for sample in samples]
        return max(
            itertools.starmap(Settings, itertools.product(self.least_scores, self.unclips)),
            key=lambda settings: score_images((labels, each.boxes(settings)) for labels, each in proposed).f,
        )

    def finder(self, settings: Settings) -> Finder:
        return lambda sample: self.propose(sample.bgr).boxes(settings)


class PaddleDetector(Rival):
    """A PP-OCR detector, whose regions become upright boxes.

    That is quicker than PaddleOCR's own tilted rectangles, and scores higher on the training images.
    """

    least_scores = (0.6, 0.7, 0.8, 0.85, 0.9, 0.93, 0.95)
    unclips = (0.6, 0.75, 0.9, 1.05, 1.2, 1.5)
    MAP_CUT = 0.3
    SIDE_MULTIPLE = 32

    def __init__(self, model: Path, long_side: int | None) -> None:
        self._session, self._long_side = one_thread_session(model), long_side
        self._input_name = self._session.get_inputs()[0].name

    def text_map(self, bgr: np.ndarray) -> np.ndarray:
        height, width = bgr.shape[:2]
        zoom = self._long_side / max(width, height) if self._long_side else 1
        size = [
            max(1, round(side * zoom / self.SIDE_MULTIPLE)) * self.SIDE_MULTIPLE for side in (width, height)
        ]
        planes = np.stack(cv2.split(cv2.resize(bgr, size)))[None].astype(np.float32)
        planes *= 2 / 255
        planes -= 1
        return self._session.run(None, {self._input_name: planes})[0][0, 0]

    def propose(self, bgr: np.ndarray) -> Proposals:
        chances = self.text_map(bgr)
        marked = chances > self.MAP_CUT
        count, regions, stats, _ = cv2.connectedComponentsWithStats(marked.view(np.uint8))
        totals = np.bincount(np.asarray(regions[marked], np.intp), chances[marked], count)
        means = totals[1:] / stats[1:, cv2.CC_STAT_AREA]
        rows = np.column_stack([stats[1:, :4], means])
        scale = bgr.shape[1] / chances.shape[1], bgr.shape[0] / chances.shape[0]
        return Proposals(rows[rows[:, 2:4].min(axis=1) >= 3], bgr, scale)


class Mser(Rival):
    """OpenCV's stable regions, chained into lines by height and nearness. A line scores its letters."""

    least_scores = (2, 3, 4, 5, 6, 8)

    def __init__(self) -> None:
        self._regions = cv2.MSER.create(min_area=20, max_area=40_000)

    def propose(self, bgr: np.ndarray) -> Proposals:
        found = np.reshape(self._regions.detectRegions(cv2.cvtColor(bgr, cv2.COLOR_BGR2GRAY))[1], (-1, 4))
        letters = found[(found[:, 2] < 1.5 * found[:, 3]) & (found[:, 3] >= 6)]
        lines: list[list[int]] = []
        open_lines: list[list[int]] = []  # left, top, right, bottom, letters
        for x, y, width, height in sorted(letters.tolist()):
            open_lines = [line for line in open_lines if x - line[2] < line[3] - line[1]]
            for line in open_lines:
                if min(line[3], y + height) - max(line[1], y) > 0.55 * max(height, line[3] - line[1]):
                    count = line[4] + (x + width / 2 > line[2])  # nested regions are one letter
                    line[1:] = min(line[1], y), max(line[2], x + width), max(line[3], y + height), count
                    break
            else:
                lines.append([x, y, x + width, y + height, 1])
                open_lines.append(lines[-1])
        return Proposals([(x0, y0, x1 - x0, y1 - y0, count) for x0, y0, x1, y1, count in lines], bgr)


class Tesseract(Rival):
    """Words in sparse-text mode, through the C interface so that starting a program is not timed.

    Its confidences come from recognition, so the time includes reading the words.
    """

    least_scores = (0, 20, 40, 60, 80, 90)
    SPARSE_TEXT = 11

    def __init__(self) -> None:
        os.environ["OMP_THREAD_LIMIT"] = "1"
        os.environ["LEPT_MSG_SEVERITY"] = "6"  # its image library reports harmless errors on many photos
        name = ctypes.util.find_library("tesseract")
        if name is None:
            raise OSError("Tesseract is not installed; on Debian, install tesseract-ocr")
        self._library = library = ctypes.CDLL(name)
        library.TessBaseAPICreate.restype = library.TessBaseAPIGetTsvText.restype = ctypes.c_void_p
        self._handle = ctypes.c_void_p(library.TessBaseAPICreate())
        if library.TessBaseAPIInit3(self._handle, None, b"eng"):
            raise OSError("Tesseract has no English data; on Debian, install tesseract-ocr-eng")
        library.setMsgSeverity(0)  # as the environment says
        library.TessBaseAPISetVariable(self._handle, b"debug_file", os.fsencode(os.devnull))
        library.TessBaseAPISetPageSegMode(self._handle, self.SPARSE_TEXT)

    def propose(self, bgr: np.ndarray) -> Proposals:
        height, width = bgr.shape[:2]
        self._library.TessBaseAPISetImage(self._handle, bgr[..., ::-1].tobytes(), width, height, 3, 3 * width)
        table = ctypes.c_void_p(self._library.TessBaseAPIGetTsvText(self._handle, 0))
        rows = [line.split(b"\t") for line in ctypes.string_at(table).splitlines()]
        self._library.TessDeleteText(table)
        return Proposals([list(map(float, row[6:11])) for row in rows if row[11].strip()], bgr)
