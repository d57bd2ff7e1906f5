"""One file in, plain records out: the unit of work of the command, and of any other batch system."""

import json
from typing import Any

from fasttext_det.detector import Detector
from fasttext_det.images import ImageSource
from fasttext_det.pixels import ImageError

Record = dict[str, Any]


def detect_records(detector: Detector, data: ImageSource, path: str, *, quads: bool = False) -> list[Record]:
    """The records that `fasttext-det detect` prints for a file's bytes (or anything else `detect` takes).

    Each page gives `path`, `page` (from 0), `width`, `height`, `boxes` and `scores`. A file that cannot be
    read does not raise: its last record holds `path` and `error`, and `page` if earlier pages were read.
    Where a file gives several records, each also holds their number, as `pages`.
    """
    records: list[Record] = []
    try:
        for page, found in enumerate(detector.detect_pages(data)):
            records.append({"path": path, "page": page, **found.to_dict(quads=quads)})
    except (ImageError, OSError, MemoryError) as error:
        records.append(error_record(path, describe_error(error), page=len(records)))
    return [{**record, "pages": len(records)} for record in records] if len(records) > 1 else records


def error_record(path: str, message: str, page: int = 0) -> Record:
    return {"path": path, "page": page, "error": message} if page else {"path": path, "error": message}


def describe_error(error: Exception) -> str:
    """Why a file could not be read, without its name."""
    if isinstance(error, MemoryError):
        return "not enough memory for this image"
    if isinstance(error, OSError):
        return f"cannot read it: {error.strerror or error}"
    return str(error)


def parse_record(line: str | bytes) -> Record:
    """Read back one line of JSON Lines output. Raises ValueError if it is something else."""
    record = json.loads(line)
    if not isinstance(record, dict) or not isinstance(record.get("path"), str):
        raise ValueError("expected an object with a path")
    if "error" not in record and not isinstance(record.get("boxes"), list):
        raise ValueError("expected boxes or an error")
    return record
