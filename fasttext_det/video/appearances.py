"""Gather the lines that come and go together, and stand together, into appearances."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fasttext_det.detections import Box
from fasttext_det.video.pictures import Picture
from fasttext_det.video.tracks import Track, height_of, on_one_row, shared_height, shared_width, union

# In seconds. The lines of a caption that fades in become visible a few frames apart.
_START_SLACK = 0.15
# In line heights.
_WORD_GAP, _PHRASE_GAP, _LINE_GAP = 0.5, 2.5, 1.0


class Appearance(NamedTuple):
    """A caption, a title or a logo, for as long as it stays the same."""

    start: float  # the time of its first frame, in seconds
    end: float  # the time of the first frame without it
    boxes: NDArray[np.int32]  # (N, 4): x0, y0, x1, y1 of each line in the upright frame, in reading order
    crop: NDArray[np.uint8]  # RGB: all its lines with a margin, from a sharp frame

    def to_dict(self) -> dict[str, Any]:
        return {"start": round(self.start, 6), "end": round(self.end, 6), "boxes": self.boxes.tolist()}


class Showing(NamedTuple):
    """An appearance, still in the coordinates of the searched region."""

    start: float
    end: float
    boxes: list[Box]
    picture: Picture


def belong_together(first: Box, second: Box) -> bool:
    """Whether two lines of a like size follow on one row, or are stacked flush or centred."""
    shorter, taller = sorted((height_of(first), height_of(second)))
    if on_one_row(first, second):
        return shared_width(first, second) > -_PHRASE_GAP * taller
    stacked = shared_height(first, second) > -_LINE_GAP * taller and shared_width(first, second) > 0
    return stacked and taller < 2 * shorter


def close_tracks(ended: Sequence[Track], live: Sequence[Track]) -> Iterator[Showing]:
    """The showings that end with these tracks. A line that outlasts its block starts anew, in the next."""
    boxes = {track: track.box for track in (*ended, *live)}
    remaining = list(ended)
    while remaining:
        block = [remaining.pop(0)]
        for member in block:  # grows as it is walked
            near = [each for each in (*remaining, *live) if belong_together(boxes[member], boxes[each])]
            block += [
                each for each in near if each not in block and (each in ended or _began_with(each, member))
            ]
        remaining = [track for track in remaining if track not in block]
        end = block[0].end
        yield from _showings(block, boxes, block[0].latest)
        for track in block:
            if track in live:
                track.start, track.may_be_older = end, False


def _began_with(first: Track, second: Track) -> bool:
    return abs(first.start - second.start) <= _START_SLACK


def _showings(block: list[Track], boxes: dict[Track, Box], last: Picture) -> Iterator[Showing]:
    """One showing for each time that the block grew."""
    first = min(track.start for track in block)
    starts = {track: first if track.may_be_older else track.start for track in block}
    times = [first]
    for start in sorted(starts.values()):
        if start - times[-1] > _START_SLACK:
            times.append(start)
    for start, end in pairwise([*times, last.end]):
        shown = [track for track in block if starts[track] <= start + _START_SLACK]
        whole_from = max(starts[track] for track in shown)
        pictures = [*(track.sharpest for track in shown), *(track.first_seen for track in shown)]
        picture = next((each for each in pictures if whole_from <= each.time < end), last)
        yield Showing(start, end, _lines([boxes[track] for track in shown]), picture)


def _lines(parts: list[Box]) -> list[Box]:
    """Join the parts of each line, and put the lines in reading order."""
    rows: list[list[Box]] = []
    for part in sorted(parts):
        row = next((row for row in rows if on_one_row(row[-1], part)), None)
        if row is None:
            rows.append([part])
        elif shared_width(row[-1], part) > -_WORD_GAP * height_of(part):
            row[-1] = union([row[-1], part])
        else:
            row.append(part)
    return [box for row in sorted(rows, key=lambda row: row[0][1]) for box in row]
