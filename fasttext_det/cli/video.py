"""`fasttext-det video`: when and where text appears in clips, or how much of it they hold."""

import json
import math
import sys
from collections import deque
from collections.abc import Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from io import BufferedIOBase
from pathlib import Path
from typing import Any, cast

import click
from click.core import ParameterSource
from tqdm import tqdm

from fasttext_det.batch.cores import usable_cores
from fasttext_det.batch.inputs import read_names
from fasttext_det.cli.options import build_detector, detector_options
from fasttext_det.records import Record, error_record
from fasttext_det.video import Appearance, VideoError, find_appearances, summarise_clip
from fasttext_det.video.regions import parse_region
from fasttext_det.video.search import DEFAULT_INTERVAL, DEFAULT_SAMPLED_FRAMES
from fasttext_det.video.subtitles import crops_in, save_crop, srt_text

_VIDEO_SUFFIXES = (
    *(".mp4", ".m4v", ".mov", ".mkv", ".webm", ".avi", ".ts", ".mts", ".m2ts", ".mpg", ".mpeg", ".vob"),
    *(".flv", ".wmv", ".ogv", ".3gp", ".mxf"),
)
_BAR = "{desc} {percentage:3.0f}%|{bar}| {n:.0f}/{total:.0f} s [{elapsed}<{remaining}]"
_COUNTER = "{desc} {n:.0f} s [{elapsed}]"


@click.command("video")
@click.argument("clips", nargs=-1, required=True)
@detector_options
@click.option("--region", help="Such as bottom-third, top-half, or X0,Y0,X1,Y1 in pixels or fractions.")
@click.option(
    "--interval",
    type=click.FloatRange(0, 3600),
    default=DEFAULT_INTERVAL,
    show_default=True,
    help="Seconds between detections. Briefer text may be missed.",
)
@click.option("--crops", type=click.Path(file_okay=False, path_type=Path), help="Save each appearance here.")
@click.option(
    "--srt", type=click.Path(dir_okay=False, path_type=Path), help="Write the timings to this file."
)
@click.option("--overwrite", is_flag=True, help="Replace earlier crops and timings.")
@click.option("--summary", is_flag=True, help="Print each clip's text coverage instead.")
@click.option(
    "--frames",
    type=click.IntRange(1, 1_000_000),
    default=DEFAULT_SAMPLED_FRAMES,
    show_default=True,
    help="Frames to sample for --summary.",
)
@click.option(
    "-j", "--jobs", type=click.IntRange(1, 1024), help="Summaries at a time.  [default: usable cores]"
)
def command(
    clips: tuple[str, ...],
    region: str | None,
    interval: float,
    crops: Path | None,
    srt: Path | None,
    overwrite: bool,
    summary: bool,
    frames: int,
    jobs: int | None,
    **options: Any,
) -> None:
    """Print one JSON line for each appearance of burned-in text in CLIPS, when it ends.

    A clip is a video file, a folder (searched recursively), or - for a list of those on standard input.
    --min-height defaults to 1/72 of the frame's shorter side. A damaged clip gets an error record after
    whatever was found in it; the run goes on, and exits with status 1.
    """
    for name in ("interval", "crops", "srt", "overwrite") if summary else ("frames", "jobs"):
        if click.get_current_context().get_parameter_source(name) != ParameterSource.DEFAULT:
            raise click.UsageError(f"--{name} has no effect {'with' if summary else 'without'} --summary")
    if math.isnan(interval):
        raise click.UsageError("--interval must be a number")
    threads = build_detector(**options).threads
    try:
        options["region"] = parse_region(region)
    except ValueError as error:
        raise click.UsageError(str(error)) from error

    if summary:
        records = _summaries(
            _paths(clips), jobs or max(1, usable_cores() // threads), frames=frames, **options
        )
    else:
        if crops or srt:
            _check_outputs(clips, crops, srt, overwrite)
        records = _appearances(_paths(clips), crops, srt, interval=interval, **options)
    failed = False
    with closing(records):
        for record in records:
            with tqdm.external_write_mode():
                click.echo(json.dumps(record))
                if "error" in record:
                    failed = True
                    click.echo(f"{record['path']!r}: {record['error']}", err=True)
    sys.exit(1 if failed else 0)


def _paths(clips: Iterable[str]) -> Iterator[str]:
    for clip in clips:
        for name in read_names(cast(BufferedIOBase, sys.stdin.buffer), False) if clip == "-" else [clip]:
            files = Path(name).rglob("*") if name and Path(name).is_dir() else ()
            videos = [path for path in files if path.suffix.lower() in _VIDEO_SUFFIXES and not path.is_dir()]
            # A folder without videos is tried as one, and so gets an error record.
            yield from sorted(map(str, videos)) or [name]


def _check_outputs(clips: tuple[str, ...], crops: Path | None, srt: Path | None, overwrite: bool) -> None:
    clip = Path(clips[0])
    if len(clips) > 1 or clips[0] == "-" or clip.is_dir():
        raise click.UsageError("--crops and --srt describe one clip; name one file")
    if srt and not srt.parent.is_dir():
        raise click.UsageError(f"--srt must name a file in a folder that exists, not {srt}")
    if srt and srt.exists() and clip.exists() and srt.samefile(clip):
        raise click.UsageError("--srt names the clip itself")
    if not overwrite and srt and srt.exists():
        raise click.UsageError(f"{srt} exists; pass --overwrite to replace it")
    if not overwrite and crops and crops_in(crops):
        raise click.UsageError(f"{crops} holds crops already; pass --overwrite to replace them")


class _Outputs:
    """The crops and timings of one clip. Earlier ones are replaced only once the clip proves readable."""

    def __init__(self, crops: Path | None, srt: Path | None) -> None:
        self._crops, self._srt, self._begun = crops, srt, False
        self._timings: list[tuple[float, float]] = []

    def begin(self) -> None:
        if self._begun:
            return
        if self._srt:
            self._srt.write_text("")  # fails now, not after an hour, if it cannot be written
        if self._crops:
            self._crops.mkdir(parents=True, exist_ok=True)
            for path in crops_in(self._crops):
                path.unlink()
        self._begun = True

    def add(self, appearance: Appearance, number: int) -> Record:
        if self._srt:
            self._timings.append((appearance.start, appearance.end))
        return {"crop": str(save_crop(appearance, self._crops, number))} if self._crops else {}

    def close(self) -> None:
        if self._srt and self._begun:
            self._srt.write_text(srt_text(self._timings))


def _appearances(
    paths: Iterable[str], crops: Path | None, srt: Path | None, **options: Any
) -> Generator[Record]:
    for path in paths:
        yield from _appearances_of(path, _Outputs(crops, srt), options)


def _appearances_of(path: str, outputs: _Outputs, options: dict[str, Any]) -> Iterator[Record]:
    bar = tqdm(desc=click.format_filename(path, shorten=True), bar_format=_COUNTER, disable=None, leave=False)

    def progress(seconds: float, duration: float | None) -> None:
        outputs.begin()
        if duration:
            bar.total, bar.bar_format = max(duration, seconds), _BAR
        bar.update(seconds - bar.n)

    with bar, closing(outputs):
        try:
            for number, appearance in enumerate(find_appearances(path, progress=progress, **options), 1):
                yield {"path": path, **appearance.to_dict(), **outputs.add(appearance, number)}
        except VideoError as error:
            yield error_record(path, str(error))


def _summaries(paths: Iterable[str], jobs: int, **options: Any) -> Generator[Record]:
    def summarise(path: str) -> Record:
        try:
            figures = summarise_clip(path, **options)._asdict()
        except VideoError as error:
            return error_record(path, str(error))
        return {"path": path, **{name: round(value, 6) for name, value in figures.items()}}

    # Decoding and detection release the GIL. Only a few clips wait at a time, however long the list.
    pending: deque[Future[Record]] = deque()
    with ThreadPoolExecutor(jobs) as pool:
        for path in tqdm(paths, unit=" clips", disable=None, leave=False):
            pending.append(pool.submit(summarise, path))
            if len(pending) > jobs:
                yield pending.popleft().result()
        yield from (future.result() for future in pending)
