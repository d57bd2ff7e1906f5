"""Open a video file and decode its frames with their times, naming whatever is wrong with it."""

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import av
from av.stream import Disposition

from fasttext_det.records import describe_error

# A file is cut short if its frames end this many seconds before it says that they do.
_SHORTFALL = 0.5
# Seeking goes back to a key frame, so for nearer frames it is quicker to decode on.
_WORTH_SEEKING = 3.0
# These have an index. In others a seek may land between key frames.
_INDEXED_FORMATS = {"mp4", "matroska"}
# FFmpeg would play text files as animations, and follow playlists to other files.
_NOT_VIDEO_FORMATS = {"tty", "hls", "dash", "concat"}
_FALLBACK_RATE = 25


class VideoError(ValueError):
    """A video cannot be read, or only in part. The message says why."""


class TimedFrame(NamedTuple):
    frame: av.VideoFrame
    time: float  # seconds from the start of the file, as a player shows them
    end: float


class Clip:
    """The main video stream of a file. Close it after use."""

    def __init__(self, path: str | os.PathLike[str], threads: int = 1) -> None:
        self._container = _open(Path(path))
        try:
            self._formats = set(self._container.format.name.split(","))
            self._stream = self._main_stream()
        except VideoError:
            self.close()
            raise
        self._decoder = self._stream.codec_context
        self._decoder.thread_type, self._decoder.thread_count = "AUTO", threads
        self._origin = max(self._container.start_time or 0, 0) / av.time_base
        self._period = float(1 / (self._stream.guessed_rate or self._stream.average_rate or _FALLBACK_RATE))
        self._damage: str | None = None
        self._reached = 0.0
        self._stated_duration = self._stream_end()
        whole_file = self._container.duration
        # None if the file does not say.
        self.duration = self._stated_duration or (whole_file / av.time_base if whole_file else None)

    def close(self) -> None:
        self._container.close()

    def frames(self) -> Iterator[TimedFrame]:
        """Every frame that can be decoded. If any cannot, VideoError follows the last."""
        held, shift = None, 0.0
        for frame in self._decoded():
            stamp = frame.pts
            if "avi" in self._formats:  # it stores only decoding times, which run late by a fixed delay
                stamp = frame.dts
                if held is None and stamp is not None:
                    shift = self._seconds(self._stream.start_time or 0) - self._seconds(stamp)
            due = held.end if held else 0.0
            time = round(due if stamp is None else self._seconds(stamp) + shift, 6)
            if held and time <= held.time:  # the clock restarts where recordings were joined
                shift, time = shift + due - time, due
            if held:
                yield held._replace(end=time)
            length = float(frame.duration * (self._stream.time_base or 0)) or self._period
            held = TimedFrame(frame, max(time, 0.0), time + length)
            self._reached = held.end
        if held:
            yield held
        if self._stated_duration and self._reached < self._stated_duration - _SHORTFALL:
            self._note(f"it is cut short, and should last {self._stated_duration:.3f} s")
        self._raise_damage()
        if held is None:
            raise VideoError("its video stream holds no frame that can be decoded")

    def frames_at(self, times: Sequence[float]) -> Iterator[TimedFrame]:
        """The frame on show at each of some rising times, or the last frame. Damage raises VideoError."""
        frames = self.frames()
        shown = next(frames)
        for time in times:
            if time - shown.end > _WORTH_SEEKING and self._formats & _INDEXED_FORMATS:
                self._seek(time)
                frames = self.frames()
            while shown.end <= time and (following := next(frames, None)):
                shown = following
            self._raise_damage()
            yield shown

    def _seek(self, time: float) -> None:
        try:
            self._container.seek(int((time + self._origin) / self._seconds_per_tick), stream=self._stream)
        except av.FFmpegError as error:
            raise VideoError(f"it is damaged: cannot seek to {time:.3f} s: {error.strerror}") from error

    def _decoded(self) -> Iterator[av.VideoFrame]:
        try:
            for packet in self._container.demux(self._stream):
                if packet.is_corrupt:
                    self._note("a packet is incomplete")
                if packet.size:
                    yield from self._decode(packet)
        except av.FFmpegError as error:
            self._note(str(error.strerror))
        yield from self._decode(None)  # the frames that the decoder still holds

    def _decode(self, packet: av.Packet | None) -> Iterator[av.VideoFrame]:
        try:
            frames = self._decoder.decode(packet)
        except av.FFmpegError as error:
            self._note(str(error.strerror))
            return
        for frame in frames:
            if frame.is_corrupt:
                self._note("a frame has errors")
            yield frame

    def _note(self, cause: str) -> None:
        self._damage = self._damage or f"it is damaged near {self._reached:.3f} s: {cause}"

    def _raise_damage(self) -> None:
        if self._damage:
            raise VideoError(self._damage)

    @property
    def _seconds_per_tick(self) -> float:
        return float(self._stream.time_base or 1)

    def _seconds(self, stamp: int) -> float:
        return round(stamp * self._seconds_per_tick - self._origin, 6)

    def _main_stream(self) -> av.VideoStream:
        if self._formats & _NOT_VIDEO_FORMATS:
            raise VideoError("it is text or a playlist, not a video")
        streams = self._container.streams
        moving = [each for each in streams.video if not each.disposition & Disposition.attached_pic]
        if not moving:
            raise VideoError("it holds only audio, and no video" if streams.audio else "it holds no video")
        decodable = [each for each in moving if each.codec_context is not None]
        if not decodable:
            raise VideoError("there is no decoder for its video stream")
        return max(decodable, key=lambda each: each.codec_context.width * each.codec_context.height)

    def _stream_end(self) -> float | None:
        """When the file says that the video ends. Its sound may go on for longer."""
        if self._stream.duration:
            return self._seconds((self._stream.start_time or 0) + self._stream.duration)
        if tag := re.fullmatch(r"(\d+):(\d+):(\d+\.?\d*)", self._stream.metadata.get("DURATION", "")):
            return 3600 * int(tag[1]) + 60 * int(tag[2]) + float(tag[3]) - self._origin
        if len(self._container.streams) == 1 and self._container.duration:
            return self._container.duration / av.time_base - self._origin
        return None


def _open(path: Path) -> av.container.InputContainer:
    try:
        if path.is_file() and path.stat().st_size == 0:
            raise VideoError("the file is empty")
        # A name is only ever a local file, whatever it looks like and whatever the file refers to.
        options = {"protocol_whitelist": "file"}
        return av.open(f"file:{path}", container_options=options)
    except OSError as error:
        raise VideoError(describe_error(error)) from error
    except av.FFmpegError as error:
        raise VideoError(f"it is not a video, or its header or index is damaged: {error.strerror}") from error
