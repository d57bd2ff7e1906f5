"""The JSON Lines file of finished inputs, from which a killed run goes on."""

import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from fasttext_det.records import Record, parse_record

_START_OF_A_LINE = b'{"path": '


class JournalError(Exception):
    """A run cannot be started or resumed on this file. The message says why."""


def encode_records(records: list[Record]) -> bytes:
    return "".join(json.dumps(record) + "\n" for record in records).encode()


def open_journal(path: Path) -> IO[bytes]:
    """Open the file for appending, without changing it, and keep other runs out until it is closed."""
    file = path.open("a+b")
    if sys.platform != "win32":
        import fcntl

        try:
            # Unlike flock's, this lock is not passed to workers, so it ends the moment this process does.
            fcntl.lockf(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except (BlockingIOError, PermissionError) as error:
            file.close()
            raise JournalError(f"another run is writing {path}") from error
        except OSError:
            pass  # some network file systems have no locks
    return file


def read_finished(file: IO[bytes]) -> Iterator[list[Record]]:
    """Each finished input's records. Those of an input that was only partly written are cut off the file."""
    file.seek(0)
    records: list[Record] = []
    start_of_records = position = 0
    for number, line in enumerate(file, 1):
        if not line.endswith(b"\n") and _START_OF_A_LINE.startswith(line[: len(_START_OF_A_LINE)]):
            break  # the kill came in the middle of this line
        try:
            record = parse_record(line)
            if record.get("page", 0) != len(records):
                raise ValueError("a page is out of place")
        except ValueError as error:
            raise JournalError(f"cannot resume {file.name}: line {number} is not the next record") from error
        records.append(record)
        position += len(line)
        if len(records) == record.get("pages", 1):
            yield records
            records, start_of_records = [], position
    file.seek(start_of_records)
    file.truncate()
