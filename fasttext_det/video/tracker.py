"""Decide which frames the detector looks at, and keep the tracks that it starts."""

import math
from collections import deque
from collections.abc import Callable, Iterator

from fasttext_det.detections import Box
from fasttext_det.video.appearances import Showing, close_tracks
from fasttext_det.video.imprint import take_imprint
from fasttext_det.video.pictures import Picture
from fasttext_det.video.tracks import END_SLACK, Track, covers, dwarfs, height_of, on_one_row

# Pictures are kept so that a line's start is exact even if the first few looks miss it.
_HISTORY_SECONDS = 2.0
_HISTORY_BYTES = 96 << 20
# What holds still for less than this is moving scenery, unless the caller looks more often.
_SHORTEST_SECONDS = 0.2
# A line that lasts less than this is scenery in a slow pan if it moves at all.
_DRIFTING_SECONDS = 1.0
# The share of looks that must find a line, if only one does.
_LEAST_SIGHTINGS = 1 / 3
_ROUNDING = 1e-4


class Tracker:
    def __init__(self, find_boxes: Callable[[Picture], list[Box]], interval: float) -> None:
        self._find_boxes, self._interval = find_boxes, interval
        self._shortest = min(interval, _SHORTEST_SECONDS) - _ROUNDING
        self._history: deque[Picture] = deque()
        self._live: list[Track] = []
        self._recent: deque[tuple[float, Box]] = deque()  # when and where lines ended
        self._looked_until = -math.inf
        self._first_time = math.inf

    def advance(self, picture: Picture) -> list[Showing]:
        """Take the next picture, and return what ended just before it."""
        self._first_time = min(self._first_time, picture.time)
        forgetting = self._remember(picture)
        ended = [track for track in self._live if not track.continues_in(picture)]
        self._live = [track for track in self._live if track not in ended]
        showings = self._close(ended)
        # One caption often follows another at once.
        if showings or forgetting or picture.end - self._looked_until > self._interval + _ROUNDING:
            self._look(picture)
        return showings

    def finish(self) -> list[Showing]:
        if self._history and self._looked_until < self._history[-1].end:
            self._look(self._history[-1])
        if self._history:  # all of a clip is long enough, however short the clip
            self._shortest = min(self._shortest, self._history[-1].end - self._first_time - _ROUNDING)
        ended, self._live = self._live, []
        return self._close(ended)

    def _remember(self, picture: Picture) -> bool:
        """Returns whether pictures that no look has covered are about to be forgotten."""
        history, room = self._history, max(3, _HISTORY_BYTES // sum(plane.nbytes for plane in picture.planes))
        history.append(picture)
        while len(history) > room or history[0].end < picture.time - max(_HISTORY_SECONDS, self._interval):
            history.popleft()
        while self._recent and self._recent[0][0] < history[0].time:
            self._recent.popleft()
        return len(history) == room and history[0].end >= self._looked_until

    def _look(self, picture: Picture) -> None:
        self._looked_until = picture.end
        boxes = self._find_boxes(picture)
        # Huge boxes go last, so that they do not take the ink of a line inside them for their own.
        smallest = min(boxes, key=height_of, default=(0, 0, 0, 0))
        for box in sorted(boxes, key=lambda box: dwarfs(box, smallest)):
            for part in list(self._untracked_parts(box)):
                if imprint := take_imprint(picture, part):
                    earliest = max(
                        (end for end, place in self._recent if covers(place, part)), default=-math.inf
                    )
                    self._live.append(Track(imprint, part, self._history, earliest))
        for track in self._live:
            track.note_look(boxes)

    def _untracked_parts(self, box: Box) -> Iterator[Box]:
        taken = sorted(track.found_box for track in self._live if covers(track.found_box, box))
        if not taken:
            yield box
        elif all(on_one_row(box, each) for each in taken):
            left = box[0]
            for x0, _, x1, _ in (*taken, (box[2], 0, box[2], 0)):
                if x0 - left > END_SLACK * height_of(box):
                    yield left, box[1], x0, box[3]
                left = max(left, x1)

    def _close(self, ended: list[Track]) -> list[Showing]:
        lines = [track for track in ended if self._is_text(track)]
        if not lines:
            return []
        self._recent.extend((track.end, track.found_box) for track in lines)
        showings = close_tracks(lines, [track for track in self._live if self._is_text(track)])
        return [each for each in showings if each.end - each.start >= self._shortest]

    def _is_text(self, track: Track) -> bool:
        seen_enough = track.sightings >= min(2, _LEAST_SIGHTINGS * track.looks)
        seconds = track.end - track.start
        if not seen_enough or seconds < max(self._shortest, _ROUNDING):
            return False
        return not track.travels() and (seconds >= _DRIFTING_SECONDS or not track.drifts())
