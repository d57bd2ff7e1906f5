"""Each rival at each input size on each set, tuned and scored once and then remembered in a file."""

import functools
import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import astuple
from pathlib import Path
from typing import NamedTuple

import click
from labelled_sets import Finder, Sample, load_split, score, spread
from rivals import SMALL_MODEL, Mser, PaddleDetector, Rival, Settings, Tesseract

from fasttext_det.evaluation import Score

TINY, SMALL = "PP-OCRv6 tiny", "PP-OCRv6 small"
# Long sides; None is the image's own size.
INPUT_SIZES: dict[str, tuple[int | None, ...]] = {
    "icdar03": (256, 384, 768),
    "web": (256, None, 768),
    "signs": (256, 384, 768),
    "receipts": (512, 768),
}
TUNING_IMAGES = 240
# The slower rivals are tuned on fewer images, and Tesseract is scored on fewer too.
FEW_TUNING_IMAGES = 30
TESSERACT_TUNING_IMAGES = 10
TESSERACT_SCORED_IMAGES = 40


class Entrant(NamedTuple):
    family: str
    size: int | None
    settings: Settings
    find: Finder
    scores: dict[str, Score]  # by image

    @property
    def f(self) -> float:
        return sum(self.scores.values(), Score()).f

    def check(self, samples: Sequence[Sample]) -> None:
        """Refuse to time a rival that no longer gives the remembered answers."""
        known = [sample for sample in samples if _name_of(sample) in self.scores]
        remembered = sum((self.scores[_name_of(sample)] for sample in known), Score())
        if abs(score(self.find, known).f - remembered.f) > 0.02:
            raise click.ClickException(f"{self.family} no longer scores as the cache says; delete the cache")


def _name_of(sample: Sample) -> str:
    return "/".join(sample.labels.path.parts[-2:])


def _rivals(name: str, tiny_model: Path) -> Iterator[tuple[str, int | None, Callable[[], Rival], int]]:
    for family, model, count in ((TINY, tiny_model, TUNING_IMAGES), (SMALL, SMALL_MODEL, FEW_TUNING_IMAGES)):
        for size in INPUT_SIZES[name]:
            yield family, size, functools.partial(PaddleDetector, model, size), count
    yield "MSER", None, Mser, FEW_TUNING_IMAGES
    yield "Tesseract", None, Tesseract, TESSERACT_TUNING_IMAGES


def load_entrants(
    data: Path, name: str, reported: Sequence[Sample], tiny_model: Path, cache: Path, only_tiny: bool
) -> list[Entrant]:
    remembered = json.loads(cache.read_text()) if cache.exists() else {}
    training = functools.cache(lambda: load_split(data, name, "train", TUNING_IMAGES))
    entrants = []
    for family, size, build, tuning_count in _rivals(name, tiny_model):
        if only_tiny and family != TINY:
            continue
        rival, key = build(), f"{name}, {family}, {size or 'native'}"
        if key not in remembered:
            click.echo(f"Tuning and scoring: {key}", err=True)
            settings = rival.tune(spread(training(), tuning_count))
            scored = spread(reported, TESSERACT_SCORED_IMAGES if family == "Tesseract" else None)
            scores = {_name_of(each): astuple(score(rival.finder(settings), [each])) for each in scored}
            remembered[key] = {"settings": settings, "scores": scores}
            cache.parent.mkdir(parents=True, exist_ok=True)
            cache.with_suffix(".part").write_text(json.dumps(remembered))
            cache.with_suffix(".part").replace(cache)
        settings = Settings(*remembered[key]["settings"])
        by_image = {image: Score(*fields) for image, fields in remembered[key]["scores"].items()}
        entrants.append(Entrant(family, size, settings, rival.finder(settings), by_image))
    return entrants
