"""`fasttext-det bench`: time the installed engine on this machine."""

import json
import math
from contextlib import closing
from itertools import islice
from typing import Any

import click
import numpy as np
from PIL import Image

from fasttext_det.batch.cores import usable_cores
from fasttext_det.batch.inputs import InputFinder
from fasttext_det.cli.options import build_detector, detector_options
from fasttext_det.drawn import built_in_images
from fasttext_det.engine import Engine, PixelFormat
from fasttext_det.images import read_pages
from fasttext_det.model import load_model
from fasttext_det.pixels import ImageError
from fasttext_det.records import Record, describe_error
from fasttext_det.timing import STAGES, items_per_second, milliseconds_in_turns, stage_calls
from fasttext_det.variants import available_variants


@click.command("bench")
@click.argument("inputs", nargs=-1)
@detector_options
@click.option("--limit", type=click.IntRange(1), default=20, show_default=True, help="Most images to use.")
@click.option("--rounds", type=click.IntRange(1), default=5, show_default=True, help="Tries on each image.")
@click.option(
    "--seconds",
    type=click.FloatRange(0, 3600),
    default=1.0,
    show_default=True,
    help="Length of each throughput run.",
)
@click.option("-j", "--jobs", type=click.IntRange(1, 1024), help="Callers at once.  [default: usable cores]")
@click.option("--json", "as_json", is_flag=True, help="Print the figures as one JSON object.")
def command(
    inputs: tuple[str, ...],
    limit: int,
    rounds: int,
    seconds: float,
    jobs: int | None,
    as_json: bool,
    **options: Any,
) -> None:
    """Time each stage and each variant of the engine, on INPUTS or on built-in images.

    An input is an image, a folder or a tar shard. Images are decoded before the timing starts.
    """
    detector = build_detector(**options)
    if math.isnan(seconds):
        raise click.UsageError("--seconds must be a number")
    model = load_model(options.pop("model"))
    settings = {name: getattr(detector, name) for name in options}
    engines = {variant: Engine(model, variant=variant, **settings) for variant in available_variants()}
    images = _read(inputs, limit) if inputs else {name: each.rgb for name, each in built_in_images().items()}

    latency = [row for name, rgb in images.items() for row in _latency(engines, name, rgb, rounds)]
    throughput = []
    for variant, engine in engines.items():
        for callers in sorted({1, jobs or max(1, usable_cores() // detector.threads)}):
            rate = items_per_second(stage_calls(engine)["whole"], list(images.values()), callers, seconds)
            throughput.append({"variant": variant, "callers": callers, "images_per_second": round(rate, 2)})
    if as_json:
        click.echo(json.dumps({"latency": latency, "throughput": throughput}))
    else:
        _print_tables(latency, throughput)


def _read(inputs: tuple[str, ...], limit: int) -> dict[str, np.ndarray]:
    images = {}
    for item in islice(InputFinder().find(inputs), limit):
        if item.error:
            raise click.ClickException(f"{item.path}: {item.error}")
        try:
            with closing(read_pages(item.path if item.data is None else item.data)) as pages:
                images[item.path] = np.asarray(Image.fromarray(next(pages).opaque()).convert("RGB"))
        except (ImageError, OSError) as error:
            raise click.ClickException(f"{item.path}: {describe_error(error)}") from error
    if not images:
        raise click.ClickException("no images found")
    return images


def _latency(engines: dict[str, Engine], name: str, rgb: np.ndarray, rounds: int) -> list[Record]:
    first, *others = (engine.detect(rgb, PixelFormat.RGB)[0] for engine in engines.values())
    if not all(np.array_equal(first, boxes) for boxes in others):
        raise click.ClickException(f"{name}: the variants give different boxes; please report this")
    calls = {
        (variant, stage): call
        for variant, engine in engines.items()
        for stage, call in stage_calls(engine, variant).items()
    }
    times = milliseconds_in_turns(calls, [rgb], rounds)
    facts = {"image": name, "width": rgb.shape[1], "height": rgb.shape[0], "lines": len(first)}
    return [
        {
            **facts,
            "variant": variant,
            "milliseconds": {stage: round(times[variant, stage], 4) for stage in STAGES},
        }
        for variant in engines
    ]


def _print_tables(latency: list[Record], throughput: list[Record]) -> None:
    click.echo("Latency: milliseconds from one image's pixels to the end of each stage, at best")
    click.echo(f"{'variant':<9}{''.join(f'{stage:>11}' for stage in STAGES)}{'lines':>7}{'size':>12}  image")
    for row in latency:
        times = "".join(f"{time:11.2f}" for time in row["milliseconds"].values())
        size, name = f"{row['width']}x{row['height']}", click.format_filename(row["image"])
        click.echo(f"{row['variant']:<9}{times}{row['lines']:7}{size:>12}  {name}")
    click.echo("\nThroughput: these images in turn, from threads that share one detector")
    click.echo(f"{'variant':<9}{'callers':>11}{'images/s':>11}")
    for row in throughput:
        click.echo(f"{row['variant']:<9}{row['callers']:11}{row['images_per_second']:11.1f}")
