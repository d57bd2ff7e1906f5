"""`fasttext-det train`."""

import hashlib
import json
from pathlib import Path
from typing import Any

import click

from fasttext_det.evaluation import LabelError
from fasttext_det.model import Model, ModelError, load_model, model_arrays
from fasttext_det.pixels import ImageError
from fasttext_det.training import default_recipe, paper_recipe
from fasttext_det.training.run import CheckpointError, save_atomically, start_run
from fasttext_det.training.sources import gather_sources

_FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)


@click.command("train")
@click.option(
    "-o",
    "--output",
    type=click.Path(dir_okay=False, path_type=Path),
    default="model.npz",
    show_default=True,
    help="The model file to write.",
)
@click.option(
    "--recipe",
    type=click.Choice(["default", "paper"]),
    default="default",
    show_default=True,
    help="A scanner with a refiner and a judge, or the paper's scanner alone.",
)
@click.option(
    "--from", "start_from", metavar="MODEL", help="Adapt this model ('default' or a file) to --data."
)
@click.option(
    "--data",
    type=_FOLDER,
    multiple=True,
    help="Labelled images; may be repeated. Every fifth is held out for `eval --split validation`.",
)
@click.option(
    "--photos",
    type=_FOLDER,
    multiple=True,
    help="Photos without text, for backgrounds and false alarms; may be repeated.",
)
@click.option(
    "--fonts", type=_FOLDER, multiple=True, help="Fonts to use instead of the system's; may be repeated."
)
@click.option("--seed", type=click.IntRange(min=0), default=0, show_default=True)
@click.option(
    "--effort",
    type=click.FloatRange(0, 100, min_open=True),
    default=1.0,
    show_default=True,
    help="Multiplies the number of samples, and so the time.",
)
@click.option("--overwrite", is_flag=True, help="Replace the output if it exists.")
@click.option("--keep-checkpoint", is_flag=True, help="Do not delete the checkpoint at the end.")
def command(
    output: Path, recipe: str, start_from: str | None, data: tuple[Path, ...], photos: tuple[Path, ...],
    fonts: tuple[Path, ...], seed: int, effort: float, overwrite: bool, keep_checkpoint: bool,
) -> None:  # fmt: skip
    """Train a model, or adapt one to your own images.

    A checkpoint is kept beside the output. After an interruption, the same command carries on from it.
    """
    if recipe == "paper" and (data or start_from):
        raise click.UsageError("the paper's recipe learns from synthetic text alone: drop --data and --from")
    if start_from and not data:
        raise click.UsageError("--from needs --data, the labelled images to adapt to")
    if output.exists() and not overwrite:
        raise click.UsageError(f"{output} exists; pass --overwrite to replace it")
    output.parent.mkdir(parents=True, exist_ok=True)
    checkpoint = output.with_suffix(".checkpoint.npz")
    try:
        start = _adaptable(start_from) if start_from else None
        training, validation = gather_sources(fonts, photos, data)
    except (ValueError, FileNotFoundError) as error:
        raise click.UsageError(str(error)) from error

    record: dict[str, Any] = {"recipe": recipe, "seed": seed, "effort": effort, "data": training.summary()}
    if start is not None:
        digest = hashlib.sha256(b"".join(array.tobytes() for array in model_arrays(start).values()))
        record["adapted_from"] = {"sha256": digest.hexdigest(), "training": start.training}
    try:
        with start_run(training, validation, checkpoint, record) as run:
            model = paper_recipe.train(run) if recipe == "paper" else default_recipe.train(run, start)
    except (CheckpointError, ImageError, LabelError) as error:
        raise click.ClickException(str(error)) from error
    save_atomically(output, model_arrays(model._replace(training=record | model.training)))
    if not keep_checkpoint:
        checkpoint.unlink()
    click.echo(json.dumps({"model": str(output)} | model.training))


def _adaptable(source: str) -> Model:
    model = load_model(source)
    if model.refiner_weights is None:
        raise ModelError(f"{source} has no refiner, so it cannot be adapted; try --from default")
    return model
