"""`fasttext-det eval`: score a model, or saved results, against labelled images."""

import json
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

import click
import numpy as np
from click.core import ParameterSource
from numpy.typing import ArrayLike
from PIL import Image
from tqdm import tqdm

from fasttext_det.cli.options import build_detector, detector_options
from fasttext_det.detector import Detector
from fasttext_det.evaluation import LabelError, LabelledImage, read_labelled_folder, score_images, split
from fasttext_det.evaluation.labels import SPLITS, Split
from fasttext_det.images import read_pages
from fasttext_det.pixels import ImageError
from fasttext_det.records import Record, describe_error, parse_record

Results = Iterator[tuple[LabelledImage, ArrayLike]]


@click.command("eval")
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option(
    "--results",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="Score this JSON Lines file from 'detect' instead of running a model.",
)
@click.option(
    "--split",
    "part",
    type=click.Choice(SPLITS),
    default="all",
    show_default=True,
    help="'validation' is every fifth image, sorted by path; 'train' is the rest.",
)
@click.option(
    "--merge-weight",
    type=click.FloatRange(0, 1, min_open=True),
    default=1.0,
    show_default=True,
    help="Credit for a box over several words: 1.0 as in ICDAR 2013, 0.8 as in Wolf's own tool.",
)
@click.option(
    "--long-side", type=click.IntRange(1, 13_000), metavar="PX", help="Resize each image to this first."
)
@click.option("--json", "as_json", is_flag=True, help="Print the figures as one JSON object.")
@detector_options
def command(
    folder: Path,
    results: Path | None,
    part: Split,
    merge_weight: float,
    long_side: int | None,
    as_json: bool,
    **options: Any,
) -> None:
    """Score detection on FOLDER's labelled images with Wolf and Jolion's metric.

    Labels are ICDAR 2003's words.xml, or ICDAR 2013's or 2015's gt_STEM.txt for each image.
    """
    if results:
        _refuse_unused_options([*options, "long_side"])
    try:
        images = split(read_labelled_folder(folder), part)
    except LabelError as error:
        raise click.ClickException(str(error)) from error
    if not images:
        raise click.ClickException(f"{folder} has no images in the {part} split")
    found = (
        _saved(images, folder, results)
        if results
        else _detected(images, build_detector(**options), long_side)
    )
    score = score_images(found, merge_weight)
    counts = {"images": len(images), "labels": score.labels, "detections": score.detections}
    rates = {"precision": score.precision, "recall": score.recall, "f": score.f}
    if as_json:
        click.echo(json.dumps({**counts, "merge_weight": merge_weight, **rates}))
    else:
        click.echo("  ".join(f"{name} {rate:.3f}" for name, rate in rates.items()))
        click.echo("  ".join(f"{name} {n}" for name, n in {**counts, "merge weight": merge_weight}.items()))


def _refuse_unused_options(names: list[str]) -> None:
    for name in names:
        if click.get_current_context().get_parameter_source(name) != ParameterSource.DEFAULT:
            raise click.UsageError(f"--{name.replace('_', '-')} runs a model; it has no effect on --results")


def _detected(images: list[LabelledImage], detector: Detector, long_side: int | None) -> Results:
    for image in tqdm(images, unit=" images", disable=None, leave=False):
        try:
            with closing(read_pages(image.path)) as pages:
                pixels = next(pages)  # labels describe one picture: the first frame of an animation
            scale = long_side / max(pixels.width, pixels.height) if long_side else 1
            width, height = max(1, round(pixels.width * scale)), max(1, round(pixels.height * scale))
            resized = Image.fromarray(pixels.array).resize((width, height), Image.Resampling.BICUBIC)
            boxes = detector.detect(resized).boxes
        except (ImageError, OSError) as error:
            raise click.ClickException(f"{image.path}: {describe_error(error)}") from error
        yield image.scaled(width / pixels.width, height / pixels.height), boxes


def _saved(images: list[LabelledImage], folder: Path, results: Path) -> Results:
    records_by_name: dict[str, dict[Path, Record]] = defaultdict(dict)
    for record in _read_first_pages(results):
        path = Path(record["path"].replace("\\", "/"))
        records_by_name[path.name][path] = record
    for image in images:
        records = records_by_name[image.path.name]
        # The same file if there is a record of it; otherwise the results were made in another place.
        inside = image.path.relative_to(folder).parts
        paths = [path for path in records if path.resolve() == image.path.resolve()]
        paths = paths or [path for path in records if path.parts[-len(inside) :] == inside]
        if len(paths) != 1:
            raise click.ClickException(f"{results} has {len(paths)} records for {image.path}; it needs one")
        record = records[paths[0]]
        if "error" in record:
            raise click.ClickException(f"{results} has an error for {image.path}: {record['error']}")
        yield image, record["boxes"]


def _read_first_pages(results: Path) -> Iterator[Record]:
    with results.open("rb") as lines:
        for number, line in enumerate(lines, 1):
            if not line.strip():
                continue
            try:
                record = parse_record(line)
                boxes = record.get("boxes", [])
                record["boxes"] = np.array(boxes, dtype=np.float64).reshape(len(boxes), 4)
            except (ValueError, TypeError) as error:
                raise click.ClickException(f"{results}, line {number}: not a record: {error}") from error
            if record.get("page", 0) == 0:
                yield record
