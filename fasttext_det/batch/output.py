"""Where a run's results go, without overwriting anything unasked, and how a killed run picks them up."""

import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, closing
from pathlib import Path
from typing import IO, NamedTuple

from fasttext_det.batch import formats
from fasttext_det.batch.journal import JournalError, open_journal, read_finished
from fasttext_det.batch.tally import Tally
from fasttext_det.records import Record

FORMATS = ("jsonl", "csv", "coco", "icdar")
LISTS = ("with-text", "without-text")


class Destination(NamedTuple):
    path: Path | None  # None for standard output; a folder for ICDAR text
    format: str  # one of FORMATS or LISTS
    null_separated: bool
    picture_folders: list[Path]

    @property
    def folders(self) -> list[Path]:
        return [*self.picture_folders, *([self.path] if self.path and self.format == "icdar" else [])]

    @property
    def journal_path(self) -> Path | None:
        """JSON Lines is its own journal. Other formats cannot be read back, so theirs lies beside them."""
        if self.path is None or (self.path.exists() and not (self.path.is_file() or self.path.is_dir())):
            return None  # a pipe or a device
        return self.path if self.format == "jsonl" else Path(f"{self.path.resolve()}.progress")

    @property
    def paths(self) -> list[Path]:
        """Every file and folder that the run writes to."""
        return [path for path in (self.path, self.journal_path, *self.picture_folders) if path]

    def occupied(self) -> Path | None:
        """A file or folder that this run would write to, and that already holds something."""
        return next((path for path in self.paths if _holds_something(path)), None)


class Output:
    """Writes each input's records to the journal, then in the chosen format. `stack` closes the files."""

    def __init__(self, destination: Destination, stack: ExitStack, resume: bool, overwrite: bool) -> None:
        journal_path = destination.journal_path
        resuming = resume and journal_path is not None and journal_path.is_file()
        if not overwrite and not resuming and (path := destination.occupied()):
            advice = (
                "--resume to complete that run, or --overwrite"
                if journal_path and not resume
                else "--overwrite"
            )
            raise JournalError(f"{path} already holds something; choose another place, or pass {advice}")
        self._journal = stack.enter_context(open_journal(journal_path)) if journal_path else None
        if self._journal and not resuming:
            self._journal.truncate(0)
        for folder in destination.folders:
            folder.mkdir(parents=True, exist_ok=True)
        self._journal_writers = [formats.JsonLinesWriter(self._journal)] if self._journal else []
        is_own_journal = journal_path is not None and destination.format == "jsonl"
        self._format_writers = [] if is_own_journal else [_format_writer(destination, stack)]

    def replay(self) -> Iterator[list[Record]]:
        """Write again, in the chosen format, what an earlier run finished; and yield it, input by input."""
        for records in read_finished(self._journal) if self._journal else ():
            for writer in self._format_writers:
                writer.write(records)
            yield records

    def write(self, records: list[Record]) -> None:
        for writer in (*self._journal_writers, *self._format_writers):
            writer.write(records)

    def finish(self) -> None:
        for writer in self._format_writers:
            writer.finish()


def _format_writer(destination: Destination, stack: ExitStack) -> formats.Writer:
    path, name = destination.path, destination.format
    if path and name == "icdar":
        return formats.IcdarWriter(path, stack.enter_context(closing(Tally())))
    stream: IO[bytes] = stack.enter_context(path.open("wb")) if path else sys.stdout.buffer
    if name == "coco":
        import tempfile  # slow to import

        return formats.CocoWriter(stream, stack.enter_context(tempfile.TemporaryFile()))
    if name in LISTS:
        return formats.ListWriter(stream, name == "with-text", destination.null_separated)
    return formats.CsvWriter(stream) if name == "csv" else formats.JsonLinesWriter(stream)


def _holds_something(path: Path) -> bool:
    if not path.is_dir():
        return path.is_file() and path.stat().st_size > 0
    with os.scandir(path) as entries:
        return next(entries, None) is not None
