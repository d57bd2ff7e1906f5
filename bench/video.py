"""Video: how many of 200 cues are found exactly, and the time against decoding alone.

python bench/video.py DATA [cues] [speed]
"""

import itertools
import json
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import av
import click
from clips import Cue, Size, Truth, burn_in, compare, panning, truths_of, write_clip
from labelled_sets import text_free_photos
from PIL import Image, ImageFont
from reporting import FOLDER, model_option, report, require

from fasttext_det.timing import milliseconds_in_turns
from fasttext_det.training.scenes import Font, find_fonts, split_fonts
from fasttext_det.training.scenes.dice import Dice
from fasttext_det.training.scenes.fonts import FontPicker
from fasttext_det.training.scenes.wording import phrase
from fasttext_det.video import find_appearances

CLIPS, CUES_PER_CLIP = 20, 10
CUE_CLIP_SIZE = (854, 480)
CHECKS = ("cues", "speed")


def draw_cues(dice: Dice, font: Font, script: str, size: Size, frames: tuple[int, int]) -> list[Cue]:
    """Cues of one style. A third have two lines, and half follow the last without a gap."""
    face = ImageFont.truetype(font.path, round(size[1] * dice.uniform(0.042, 0.065)))
    fill, outline = (
        dice.choice(("white", "white", "yellow")),
        max(1, round(face.size * dice.uniform(0.05, 0.1))),
    )

    def line() -> str:
        text = phrase(dice, script, dice.randint(2, 6), "sentence")
        while face.getlength(text) > 0.9 * size[0]:
            text = text[:-1]
        return text

    cues, stop = [], 0
    for _ in range(CUES_PER_CLIP):
        first = stop + (0 if dice.chance(0.5) else dice.randint(1, 12))
        stop = first + dice.randint(*frames)
        cues.append(
            Cue(first, stop, "\n".join(line() for _ in range(1 + dice.chance(1 / 3))), face, fill, outline)
        )
    return cues


def shots(dice: Dice, photos: Sequence[Path], size: Size) -> Iterator[Image.Image]:
    """Endless moving photos, with cuts that fall anywhere."""
    while True:
        with Image.open(dice.choice(photos)) as photo:
            yield from panning(photo, size, dice.randint(20, 70), dice.uniform(0.3, 5) * size[1] / 480)


class Studio:
    """Renders clips from held-out fonts and photos into a folder, unless they are there already."""

    def __init__(self, data: Path, folder: Path) -> None:
        self._data, self._folder = data, folder
        self._fonts: FontPicker | None = None
        folder.mkdir(parents=True, exist_ok=True)

    def clip(
        self, seed: int, size: Size, cue_frames: tuple[int, int], options: dict[str, str] | None = None
    ) -> tuple[Path, list[Truth]]:
        path = self._folder / f"{size[1]}p-{seed}.mp4"
        if not path.with_suffix(".json").exists():
            self._fonts = self._fonts or FontPicker(split_fonts(find_fonts())[1])
            require("chinese" in self._fonts.scripts, "no Chinese font is held out; see docs/scenes.md")
            dice, script = Dice(seed), "chinese" if seed % 4 == 1 else "latin"
            cues = draw_cues(dice, self._fonts.pick(dice, script, "body"), script, size, cue_frames)
            count = cues[-1].stop + 5
            steps = [dice.choice((10, 20, 25, 40, 60)) if seed % 3 == 2 else 24 for _ in range(count)]
            ticks = [0, *itertools.accumulate(steps)]
            scenery = itertools.islice(shots(dice, text_free_photos(self._data, "validation"), size), count)
            write_clip(path, burn_in(scenery, cues), ticks, options)
            path.with_suffix(".json").write_text(json.dumps(truths_of(cues, ticks, size)))
        return path, [Truth(*fields) for fields in json.loads(path.with_suffix(".json").read_text())]


def check_cues(studio: Studio, model: str, region: str | None, first_seed: int) -> None:
    inexact_count = false_count = 0
    for seed in range(first_seed, first_seed + CLIPS):
        path, truths = studio.clip(seed, CUE_CLIP_SIZE, (12, 36))
        inexact, false = compare(truths, list(find_appearances(path, model=model, region=region)))
        inexact_count, false_count = inexact_count + len(inexact), false_count + len(false)
        for truth in inexact:
            click.echo(f"{path.name}: not exact: {truth}", err=True)
        for appearance in false:
            click.echo(f"{path.name}: false: {appearance.to_dict()}", err=True)
    total = CLIPS * CUES_PER_CLIP
    report(
        "cues with both ends exact",
        1 - inexact_count / total,
        ">=",
        0.98,
        f"{total - inexact_count} of {total}",
    )
    report("false appearances per cue", false_count / total, "<=", 0.02, str(false_count))


def decode_alone(path: Path) -> int:
    with av.open(path) as container:
        container.streams.video[0].codec_context.thread_count = 1
        return sum(1 for _ in container.decode(video=0))


def check_speed(studio: Studio, model: str) -> None:
    eight_megabits = {
        "preset": "veryfast",
        "x264-params": "bitrate=8000:vbv-maxrate=8000:vbv-bufsize=8000:ref=3",
    }
    path, truths = studio.clip(0, (1920, 1080), (35, 65), eight_megabits)
    calls: dict[str, Callable[[Path], object]] = {
        "decode": decode_alone,
        "search": lambda path: list(find_appearances(path, model=model, region="bottom-third")),
    }
    inexact, _ = compare(truths, list(find_appearances(path, model=model, region="bottom-third")))
    require(len(inexact) <= 1, f"cues were not found exactly: {inexact}")
    times, seconds = milliseconds_in_turns(calls, [path], 2, time.process_time), truths[-1].end
    rate, pace = 8e-6 * path.stat().st_size / seconds, 1000 * seconds / times["search"]
    detail = (
        f"{times['search']:.0f} against {times['decode']:.0f} ms; {rate:.1f} Mbit/s; {pace:.1f}x real time"
    )
    report(
        "1080p, bottom third: time over decoding alone", times["search"] / times["decode"], "<=", 1.5, detail
    )


@click.command(help=__doc__)
@click.argument("data", type=FOLDER)
@click.argument("names", nargs=-1, type=click.Choice(CHECKS))
@model_option
@click.option("--region", help="Search only this part of the 200 cues' frames.")
@click.option(
    "--seed", type=click.IntRange(0), default=0, help="Of the first clip; 20 and up give other cues."
)
@click.option("--clips", type=Path, default=Path(__file__).parent.parent / ".benchmarks" / "clips")
def main(data: Path, names: tuple[str, ...], model: str, region: str | None, seed: int, clips: Path) -> None:
    studio = Studio(data, clips)
    if "cues" in (names or CHECKS):
        check_cues(studio, model, region, seed)
    if "speed" in (names or CHECKS):
        check_speed(studio, model)


if __name__ == "__main__":
    main()
