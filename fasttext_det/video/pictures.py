"""The searched part of a frame, upright. It stays in the decoder's colours until RGB is needed."""

from typing import NamedTuple, cast

import av
import numpy as np
from av.video.reformatter import Colorspace, VideoReformatter

from fasttext_det.detections import Box

_PLANAR_FORMATS = ("yuv420p", "yuvj420p")


class Picture(NamedTuple):
    time: float
    end: float  # when the next frame replaces it
    planes: tuple[np.ndarray, ...]  # brightness, then two of colour at half the size


def _planes_of(frame: av.VideoFrame) -> list[np.ndarray]:
    return [
        np.frombuffer(cast(bytes, plane), np.uint8).reshape(plane.height, plane.line_size)[:, : plane.width]
        for plane in frame.planes
    ]


def quarter_turns(frame: av.VideoFrame) -> int:
    """How often the frame is turned anticlockwise for display."""
    return round(frame.rotation / 90) % 4


class PictureCutter:
    """Cuts one box from every frame of a clip, at the size and rotation of its first frame."""

    def __init__(self, first: av.VideoFrame, box: Box) -> None:
        self.box = box
        self._size, self._turns = (first.width, first.height), quarter_turns(first)
        self._to_planar, self._to_rgb = VideoReformatter(), VideoReformatter()
        planar = self._planar(first)
        self._staging = av.VideoFrame(box[2] - box[0], box[3] - box[1], planar.format.name)
        self._staging.colorspace, self._staging.color_range = planar.colorspace, planar.color_range

    def cut(self, frame: av.VideoFrame, time: float, end: float) -> Picture:
        x0, y0, x1, y1 = self.box
        brightness, *colours = (np.rot90(plane, self._turns) for plane in _planes_of(self._planar(frame)))
        halved = slice(y0 // 2, (y1 + 1) // 2), slice(x0 // 2, (x1 + 1) // 2)
        # Copies, so that the decoder can reuse its frames while they are still in the cache.
        return Picture(
            time, end, (brightness[y0:y1, x0:x1].copy(), *(each[halved].copy() for each in colours))
        )

    def rgb(self, picture: Picture) -> np.ndarray:
        for target, plane in zip(_planes_of(self._staging), picture.planes, strict=True):
            target[:] = plane
        return self._to_rgb.reformat(self._staging, format="rgb24", threads=1).to_ndarray()

    def _planar(self, frame: av.VideoFrame) -> av.VideoFrame:
        if frame.format.name in _PLANAR_FORMATS and (frame.width, frame.height) == self._size:
            return frame
        # RGB frames name no YUV matrix, so one is chosen for all.
        return self._to_planar.reformat(
            frame, *self._size, "yuv420p", dst_colorspace=Colorspace.ITU709, threads=1
        )
