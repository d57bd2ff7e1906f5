"""`fasttext-det detect`: find the lines of text in many files."""

import sys
from collections.abc import Generator, Iterable, Iterator
from contextlib import ExitStack, closing
from io import BufferedIOBase
from itertools import chain, islice
from pathlib import Path
from typing import Any, cast

import click

from fasttext_det.batch.cores import usable_cores
from fasttext_det.batch.inputs import Input, InputFinder, read_names
from fasttext_det.batch.job import Job
from fasttext_det.batch.journal import JournalError
from fasttext_det.batch.output import FORMATS, LISTS, Destination, Output
from fasttext_det.batch.tally import Tally
from fasttext_det.cli.options import build_detector, detector_options
from fasttext_det.pixels import DEFAULT_MAX_PIXELS
from fasttext_det.records import Record

_FOLDER = click.Path(file_okay=False, path_type=Path)


@click.command("detect")
@click.argument("inputs", nargs=-1, required=True)
@detector_options
@click.option(
    "--max-pixels", type=int, default=DEFAULT_MAX_PIXELS, show_default=True, help="Refuse larger images."
)
@click.option("-j", "--jobs", type=click.IntRange(1, 1024), help="Files at a time.  [default: usable cores]")
@click.option("-o", "--output", type=click.Path(path_type=Path), help="File to write; a folder for icdar.")
@click.option(
    "--format", "format_name", type=click.Choice(FORMATS), help="[default: jsonl; csv for -o NAME.csv]"
)
@click.option("--list", "list_name", type=click.Choice(LISTS), help="Print only these files' names.")
@click.option("-0", "--null", is_flag=True, help="Names on standard input and from --list end in NUL.")
@click.option("--quads", is_flag=True, help="Also give each line's four corners, which follow its tilt.")
@click.option("--crops", type=_FOLDER, help="Save a picture of each line here.")
@click.option("--masks", type=_FOLDER, help="Save each image's mask here: white inside the boxes.")
@click.option("--overlay", type=_FOLDER, help="Save each image here, with its boxes drawn.")
@click.option("--resume", is_flag=True, help="Complete the output of a run that was stopped.")
@click.option("--overwrite", is_flag=True, help="Replace existing output.")
def command(
    inputs: tuple[str, ...],
    jobs: int | None,
    output: Path | None,
    format_name: str | None,
    list_name: str | None,
    null: bool,
    quads: bool,
    crops: Path | None,
    masks: Path | None,
    overlay: Path | None,
    resume: bool,
    overwrite: bool,
    **options: Any,
) -> None:
    """Find the lines of text in INPUTS, and print one JSON line for each image or page.

    An input is an image, a folder (searched recursively), a tar shard, or - for a list of those on standard
    input. A file that cannot be read gets an error record; the run goes on, and exits with status 1.
    """
    output = None if output == Path("-") else output
    format_name = _choose_format(format_name, list_name, output)
    destination = Destination(output, format_name, null, [path for path in (crops, masks, overlay) if path])
    if resume and (overwrite or destination.journal_path is None):
        raise click.UsageError("--resume completes a file: it needs --output, and excludes --overwrite")
    job = Job(build_detector(**options), quads, crops, masks, overlay)
    jobs = jobs or max(1, usable_cores() // job.detector.threads)
    summary = _Summary()
    with ExitStack() as stack:
        try:
            sink = Output(destination, stack, resume, overwrite)
            finder = InputFinder(destination.paths)
            pending = finder.find(_named_paths(inputs, null))
            if resume:
                finished = stack.enter_context(closing(Tally()))
                for records in sink.replay():
                    finished.add(records[0]["path"])
                    summary.count(records)
                pending = (item for item in pending if not finished.take(item.path))
        except JournalError as error:
            raise click.UsageError(str(error)) from error
        results = stack.enter_context(closing(_run(job, pending, jobs)))
        # Records on the terminal are their own sign of progress, and a bar would garble them.
        show_progress = sys.stderr.isatty() and (output is not None or not sys.stdout.isatty())
        for records in _with_progress(results, summary) if show_progress else results:
            sink.write(records)
            summary.count(records)
        sink.finish()
    if summary.failed or finder.skipped or show_progress or not summary.files:
        click.echo(summary.describe(finder.skipped), err=True)
    sys.exit(1 if summary.failed else 0)


class _Summary:
    """Counts inputs, and names on standard error those that fail."""

    def __init__(self) -> None:
        self.files = self.with_text = self.failed = 0

    def count(self, records: list[Record]) -> None:
        self.files += 1
        if "error" in records[-1]:
            self.failed += 1
            wipe = "\r\x1b[K" if sys.stderr.isatty() else ""  # clears the progress bar off the line
            click.echo(f"{wipe}{records[-1]['path']!r}: {records[-1]['error']}", err=True)
        elif any(record["boxes"] for record in records):
            self.with_text += 1

    def describe(self, skipped: int) -> str:
        without_text = self.files - self.with_text - self.failed
        counts = f"{self.with_text} with text, {without_text} without, {self.failed} failed"
        others = f" Skipped as not images: {skipped}." if skipped else ""
        return (f"Files: {counts}." if self.files else "No images found.") + others


def _choose_format(format_name: str | None, list_name: str | None, output: Path | None) -> str:
    if format_name and list_name:
        raise click.UsageError("--format and --list exclude each other")
    name = format_name or list_name or ("csv" if output and output.suffix.lower() == ".csv" else "jsonl")
    if name == "icdar" and (output is None or output.is_file()):
        raise click.UsageError("--format icdar writes one file for each image; name a folder with --output")
    if name != "icdar" and output and (output.is_dir() or not output.parent.is_dir()):
        raise click.UsageError(f"--output must name a file in a folder that exists, not {output}")
    return name


def _named_paths(inputs: Iterable[str], null_separated: bool) -> Iterator[str]:
    for name in inputs:
        yield from (
            read_names(cast(BufferedIOBase, sys.stdin.buffer), null_separated) if name == "-" else [name]
        )


def _run(job: Job, inputs: Iterator[Input], jobs: int) -> Generator[list[Record]]:
    first = list(islice(inputs, jobs))
    workers, inputs = len(first), chain(first, inputs)
    if workers < 2:
        yield from map(job.run, inputs)
    else:
        from fasttext_det.batch.workers import run_in_workers  # multiprocessing is slow to import

        yield from run_in_workers(job, inputs, workers)


def _with_progress(results: Iterator[list[Record]], summary: _Summary) -> Iterable[list[Record]]:
    from tqdm import tqdm  # slow to import

    tqdm.monitor_interval = 0  # its thread would be running when the workers fork
    return tqdm(results, initial=summary.files, unit=" files", leave=False, miniters=1)
