"""The library calls: every appearance of text in a clip, or how much text a clip holds."""

import math
import os
from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from typing import Any, NamedTuple

import av
import numpy as np

from fasttext_det.detections import Box, Detections
from fasttext_det.detector import Detector
from fasttext_det.pixels import ImageError
from fasttext_det.video.appearances import Appearance, Showing
from fasttext_det.video.clip import Clip, VideoError
from fasttext_det.video.pictures import Picture, PictureCutter, quarter_turns
from fasttext_det.video.regions import Region, parse_region, region_box
from fasttext_det.video.tracker import Tracker
from fasttext_det.video.tracks import height_of, union

DEFAULT_INTERVAL = 0.25
DEFAULT_SAMPLED_FRAMES = 8
# Captions grow with the frame, so the default min_height does: 10 px at 720p and 15 px at 1080p.
LINES_PER_SHORT_SIDE = 72
_CROP_MARGIN = 0.5  # in line heights; OCR programs want some


class ClipSummary(NamedTuple):
    duration: float
    width: int
    height: int
    frames: int  # how many were sampled
    frames_with_text: int
    mean_coverage: float  # the share of the searched region that lies in boxes
    max_coverage: float


def find_appearances(
    path: str | os.PathLike[str],
    *,
    region: Region = None,
    interval: float = DEFAULT_INTERVAL,
    progress: Callable[[float, float | None], object] | None = None,
    **options: Any,
) -> Generator[Appearance]:
    """Yield each appearance of still text in a video file, as it ends.

    Args:
        region: where to search: a name such as "bottom-third", or x0, y0, x1, y1 in pixels or fractions.
        interval: the seconds between the detector's looks. Text that shows for less may be missed.
        progress: called for each frame with the seconds done, and the clip's length if that is known.
        options: those of `Detector`. `min_height` defaults to 1/72 of the frame's shorter side.

    Raises VideoError for a file that cannot be read. For a damaged one, that follows all that was found.
    """
    if not 0 <= interval < math.inf:
        raise ValueError(f"interval must be 0 or more seconds, not {interval}")
    return _appearances(path, _Searcher(parse_region(region), options), interval, progress)


def summarise_clip(
    path: str | os.PathLike[str],
    *,
    frames: int = DEFAULT_SAMPLED_FRAMES,
    region: Region = None,
    **options: Any,
) -> ClipSummary:
    """How much text, moving or still, is in evenly spaced frames. The rest is as for `find_appearances`."""
    if frames < 1:
        raise ValueError(f"frames must be at least 1, not {frames}")
    searcher = _Searcher(parse_region(region), options)
    with closing(Clip(path, searcher.detector.threads)) as clip:
        duration = clip.duration or _measured_duration(path)
        times = [duration * (number + 0.5) / frames for number in range(frames)]
        coverages = {}
        for frame, time, end in clip.frames_at(times):
            if time not in coverages:
                coverages[time] = searcher.detect(searcher.cut(frame, time, end)).coverage
    shares = np.array(list(coverages.values()))
    counts = len(shares), int(np.count_nonzero(shares))
    return ClipSummary(duration, *searcher.size, *counts, float(shares.mean()), float(shares.max()))


def _measured_duration(path: str | os.PathLike[str]) -> float:
    with closing(Clip(path)) as clip:
        return max(each.end for each in clip.frames())


class _Searcher:
    """Runs the detector on a region of a clip's frames. The first frame settles the sizes."""

    def __init__(self, corners: Sequence[float], options: dict[str, Any]) -> None:
        self._corners, self._options = corners, options
        self.detector = Detector(**options)
        self.size = (0, 0)

    def cut(self, frame: av.VideoFrame, time: float, end: float) -> Picture:
        try:
            if self.size == (0, 0):
                self._fit(frame)
            return self._cutter.cut(frame, time, end)
        except av.FFmpegError as error:
            raise VideoError(
                f"its {frame.format.name} frames cannot be converted: {error.strerror}"
            ) from error

    def detect(self, picture: Picture) -> Detections:
        try:
            return self.detector.detect(self._cutter.rgb(picture))
        except ImageError as error:
            raise VideoError(str(error)) from error

    def boxes(self, picture: Picture) -> list[Box]:
        return [line.box for line in self.detect(picture)]

    def appearance(self, showing: Showing) -> Appearance:
        margin = round(_CROP_MARGIN * max(map(height_of, showing.boxes)))
        x0, y0, x1, y1 = union(showing.boxes)
        rows, columns = slice(max(y0 - margin, 0), y1 + margin), slice(max(x0 - margin, 0), x1 + margin)
        boxes = np.add(showing.boxes, self._cutter.box[:2] * 2).astype(np.int32)
        return Appearance(
            showing.start, showing.end, boxes, self._cutter.rgb(showing.picture)[rows, columns].copy()
        )

    def _fit(self, frame: av.VideoFrame) -> None:
        self.size = (frame.height, frame.width) if quarter_turns(frame) % 2 else (frame.width, frame.height)
        box = region_box(self._corners, *self.size)
        if box[0] >= box[2] or box[1] >= box[3]:
            raise VideoError("the region lies outside its frames, which are {}x{}".format(*self.size))
        self._cutter = PictureCutter(frame, box)
        min_height = min(min(self.size) / LINES_PER_SHORT_SIDE, self.detector.max_height / 2)
        if self._options.get("min_height") is None and min_height > self.detector.min_height:
            self.detector = Detector(**{**self._options, "min_height": min_height})


def _appearances(
    path: str | os.PathLike[str],
    searcher: _Searcher,
    interval: float,
    progress: Callable[[float, float | None], object] | None,
) -> Generator[Appearance]:
    tracker, failure = Tracker(searcher.boxes, interval), None
    with closing(Clip(path, searcher.detector.threads)) as clip:
        try:
            for frame, time, end in clip.frames():
                yield from map(searcher.appearance, tracker.advance(searcher.cut(frame, time, end)))
                if progress:
                    progress(end, clip.duration)
        except VideoError as error:
            failure = error
    yield from map(searcher.appearance, tracker.finish())
    if failure:
        raise failure
