"""Render video clips whose cues are known, and compare what is found with them. The tests use this too."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from fractions import Fraction
from pathlib import Path
from typing import NamedTuple

import av
import numpy as np
from PIL import Image, ImageDraw, ImageFont, ImageOps

from fasttext_det.video import Appearance

TICKS_PER_SECOND = 600  # a whole number of them to a frame at 24, 25, 30 and 60 frames a second

Size = tuple[int, int]


class Cue(NamedTuple):
    first: int  # frames
    stop: int
    text: str
    font: ImageFont.FreeTypeFont | ImageFont.ImageFont
    fill: str = "white"
    outline: int = 2
    place: tuple[float, float] = (0.5, 0.94)  # of the middle of its bottom, in fractions of the frame
    fade: int = 0  # frames at each end

    def layer(self, size: Size) -> tuple[Image.Image, tuple[int, int, int, int]]:
        """Its pixels with their transparency, and their box in the frame."""
        sheet, place = (
            Image.new("RGBA", size),
            (round(self.place[0] * size[0]), round(self.place[1] * size[1])),
        )
        if not self.outline:
            sheet.paste(self.fill, (0, 0, *size))
            sheet.putalpha(0)
        ImageDraw.Draw(sheet).text(
            place,
            self.text,
            self.fill,
            self.font,
            "md",
            align="center",
            stroke_width=self.outline,
            stroke_fill="black",
        )
        box = sheet.getbbox() or (0, 0, 1, 1)
        return sheet.crop(box), box


def panning(photo: Image.Image, size: Size, frames: int, speed: float) -> Iterator[Image.Image]:
    """A shot that circles over a photo at about `speed` pixels a frame."""
    radius = size[1] // 6
    scene = ImageOps.fit(photo.convert("RGB"), (size[0] + 2 * radius, size[1] + 2 * radius))
    for number in range(frames):
        x, y = (round(radius * (1 + wave(number * speed / radius))) for wave in (math.cos, math.sin))
        yield scene.crop((x, y, x + size[0], y + size[1]))


def burn_in(frames: Iterable[Image.Image], cues: Sequence[Cue]) -> Iterator[Image.Image]:
    layers = {}
    for number, frame in enumerate(frames):
        for cue in (cue for cue in cues if cue.first <= number < cue.stop):
            if cue not in layers:
                layers[cue] = cue.layer(frame.size)
            layer, box = layers[cue]
            opacity = min(1, (min(number - cue.first, cue.stop - 1 - number) + 1) / (cue.fade + 1))
            frame.paste(
                layer, box, layer.getchannel("A").point([round(level * opacity) for level in range(256)])
            )
        yield frame


def write_clip(
    path: Path,
    frames: Iterable[Image.Image],
    ticks: Sequence[int],
    options: dict[str, str] | None = None,
    codec: str = "libx264",
    prepare: Callable[[av.VideoStream], object] | None = None,
) -> Path:
    """`ticks` holds each frame's time, and then the clip's end. `prepare` may alter the stream."""
    lengths = dict(zip(ticks, np.diff(ticks).tolist(), strict=False))
    with av.open(path, "w", options={"movflags": "faststart"} if path.suffix == ".mp4" else {}) as container:
        rate = Fraction(TICKS_PER_SECOND, ticks[1] - ticks[0])
        stream = container.add_stream(codec, rate, options or {"preset": "veryfast", "crf": "23"})
        assert isinstance(stream, av.VideoStream)
        encoder = stream.codec_context
        encoder.time_base = time_base = Fraction(1, TICKS_PER_SECOND)
        encoder.pix_fmt, encoder.thread_count = "yuv420p", 1

        def encode(frame: av.VideoFrame | None) -> None:
            for packet in stream.encode(frame):
                packet.duration = lengths[packet.pts or 0]
                container.mux(packet)

        for tick, image in zip(ticks, frames, strict=False):
            if tick == ticks[0]:
                encoder.width, encoder.height = image.size
                if prepare:
                    prepare(stream)
            frame = av.VideoFrame.from_ndarray(np.asarray(image), "rgb24")
            frame.pts, frame.time_base = tick, time_base
            encode(frame)
        encode(None)
    return path


class Truth(NamedTuple):
    start: float
    end: float
    box: Sequence[int]
    text: str

    def is_at(self, found: Appearance) -> bool:
        """Whether they share some time and some pixels."""
        corners = np.minimum(found.boxes[:, 2:], self.box[2:]) > np.maximum(found.boxes[:, :2], self.box[:2])
        return min(self.end, found.end) - max(self.start, found.start) > 1e-3 and bool(
            corners.all(axis=1).any()
        )

    def is_exactly(self, found: Appearance) -> bool:
        return self.is_at(found) and max(abs(found.start - self.start), abs(found.end - self.end)) < 1e-3


def truths_of(cues: Sequence[Cue], ticks: Sequence[int], size: Size) -> list[Truth]:
    times = [tick / TICKS_PER_SECOND for tick in ticks]
    return [Truth(times[cue.first], times[cue.stop], cue.layer(size)[1], cue.text) for cue in cues]


def compare(truths: Sequence[Truth], found: Sequence[Appearance]) -> tuple[list[Truth], list[Appearance]]:
    """The cues that were not found exactly, and the false appearances: all but one for each cue."""
    spare = dict(enumerate(found))
    inexact = []
    for truth in truths:
        exact = [number for number, each in spare.items() if truth.is_exactly(each)]
        if exact:
            del spare[exact[0]]
        else:
            inexact.append(truth)
    for truth in inexact:
        spare.pop(next((number for number, each in spare.items() if truth.is_at(each)), -1), None)
    return inexact, list(spare.values())
