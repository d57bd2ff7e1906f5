"""Hand appearances to subtitle tools: crops named as VideoSubFinder names them, and SubRip timings."""

import re
from collections.abc import Iterable
from pathlib import Path

from PIL import Image

from fasttext_det.video.appearances import Appearance

_CROP_NAME = re.compile(r"\d+_\d\d_\d\d_\d{3}__\d+_\d\d_\d\d_\d{3}_\d+\.jpeg")
_PLACEHOLDER = "[text]"  # players and editors drop a cue without any


def _clock(seconds: float) -> tuple[int, int, int, int]:
    # Rounding up would put a cue's start after its first frame.
    whole, milliseconds = divmod(int(round(seconds * 1000, 3)), 1000)
    return whole // 3600, whole // 60 % 60, whole % 60, milliseconds


def crop_name(start: float, end: float, number: int) -> str:
    return "{}_{:02}_{:02}_{:03}__{}_{:02}_{:02}_{:03}_{}.jpeg".format(*_clock(start), *_clock(end), number)


def save_crop(appearance: Appearance, folder: Path, number: int) -> Path:
    path = folder / crop_name(appearance.start, appearance.end, number)
    Image.fromarray(appearance.crop).save(path, quality=95, subsampling=0)
    return path


def crops_in(folder: Path) -> list[Path]:
    return [path for path in folder.glob("*.jpeg") if _CROP_NAME.fullmatch(path.name)]


def srt_text(timings: Iterable[tuple[float, float]]) -> str:
    cue = "{}\n{:02}:{:02}:{:02},{:03} --> {:02}:{:02}:{:02},{:03}\n{}\n\n"
    return "".join(
        cue.format(number, *_clock(start), *_clock(end), _PLACEHOLDER)
        for number, (start, end) in enumerate(sorted(timings), 1)
    )
