"""Follow each line of text through the frames, from the one in which the detector found it."""

from collections import deque
from collections.abc import Iterable, Sequence

import numpy as np

from fasttext_det.detections import Box
from fasttext_det.video.imprint import Imprint, take_imprint
from fasttext_det.video.pictures import Picture

# In line heights: how far the ends of a line's box may wander from one look to the next.
END_SLACK = 0.8
_REMEMBERED_BOXES = 31


def height_of(box: Box) -> int:
    return box[3] - box[1]


def shared_width(first: Box, second: Box) -> int:
    """Negative for the gap between boxes that are apart."""
    return min(first[2], second[2]) - max(first[0], second[0])


def shared_height(first: Box, second: Box) -> int:
    return min(first[3], second[3]) - max(first[1], second[1])


def on_one_row(first: Box, second: Box) -> bool:
    return shared_height(first, second) > 0.5 * max(height_of(first), height_of(second))


def dwarfs(first: Box, second: Box) -> bool:
    return height_of(first) > 5 * height_of(second)


def covers(known: Box, box: Box) -> bool:
    """Whether a box claims the same text as a known one. A huge box, perhaps false, hides no line in it."""
    least = min(height_of(known), height_of(box)) / 2
    return min(shared_height(known, box), shared_width(known, box)) > least and not dwarfs(known, box)


def union(boxes: Iterable[Box]) -> Box:
    lefts, tops, rights, bottoms = zip(*boxes, strict=True)
    return min(lefts), min(tops), max(rights), max(bottoms)


class _Follower:
    """Steps from frame to frame, in either direction, for as long as a line lasts."""

    def __init__(self, imprint: Imprint, picture: Picture, box: Box) -> None:
        self.first_imprint = self._edges = self._imprint = imprint
        self.picture, self._box = picture, box

    def step(self, picture: Picture) -> bool:
        ink_is_kept = self._imprint.is_in(picture)
        if not (ink_is_kept and self._imprint.edges_are_in(picture)):
            # A fade changes the ink but not the edges, and a background of the ink's shade does the reverse.
            # Either way the line is the same if the strokes that show now were there a frame ago.
            may_be_same = ink_is_kept or self._edges.edges_are_in(picture)
            fresh = take_imprint(picture, self._box) if may_be_same else None
            if fresh is None or not fresh.is_in(self.picture):
                return False
            self._imprint = fresh
            if ink_is_kept:  # otherwise scenery could creep away, a frame at a time
                self._edges = fresh
        self.picture = picture
        return True


class Track:
    """One line, or a part of one, from `start` to `end`."""

    def __init__(self, imprint: Imprint, box: Box, history: Sequence[Picture], earliest: float) -> None:
        """The line is in the last picture of `history`. It is traced back, but not before `earliest`."""
        *earlier, picture = history
        self.found_box = box
        self._follower, backwards = _Follower(imprint, picture, box), _Follower(imprint, picture, box)
        # A line that is in the oldest picture may have begun before it.
        self.may_be_older = all(each.time >= earliest and backwards.step(each) for each in reversed(earlier))
        self.start = backwards.picture.time
        self._moved_before = imprint.has_moved_in(backwards.picture)
        self._first_sharpness = imprint.sharpness_in(picture)
        self._travelled_before = imprint.has_travelled_in(backwards.picture, self._first_sharpness)
        self.first_seen = self.sharpest = picture
        self.looks = self.sightings = 0
        self._boxes: deque[Box] = deque(maxlen=_REMEMBERED_BOXES)

    @property
    def latest(self) -> Picture:
        return self._follower.picture

    @property
    def end(self) -> float:
        return self.latest.end

    @property
    def box(self) -> Box:
        x0, y0, x1, y1 = np.median(self._boxes or [self.found_box], axis=0).round().astype(int).tolist()
        return x0, y0, x1, y1

    def drifts(self) -> bool:
        return self._moved_before or self._follower.first_imprint.has_moved_in(self.latest)

    def travels(self) -> bool:
        imprint = self._follower.first_imprint
        return self._travelled_before or imprint.has_travelled_in(self.latest, self._first_sharpness)

    def continues_in(self, picture: Picture) -> bool:
        return self._follower.step(picture)

    def note_look(self, boxes: Sequence[Box]) -> None:
        """Learn from what the detector found in the latest picture."""
        self.looks += 1
        own = [box for box in boxes if on_one_row(box, self.found_box) and covers(self.found_box, box)]
        if not own:
            return
        self.sightings += 1
        (x0, y0, x1, y1), slack = union(own), round(END_SLACK * height_of(self.found_box))
        self._boxes.append((max(x0, self.found_box[0] - slack), y0, min(x1, self.found_box[2] + slack), y1))
        candidates = (self.latest, self.sharpest) if self.sharpest.time >= self.start else (self.latest,)
        self.sharpest = max(candidates, key=self._follower.first_imprint.sharpness_in)
