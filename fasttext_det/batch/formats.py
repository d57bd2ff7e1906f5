"""Write records as JSON Lines, CSV, COCO, ICDAR text or a list of names, one input at a time."""

import csv
import io
import json
import os
from pathlib import Path
from typing import IO, Any

from fasttext_det.batch.job import short_stem, unique_stem, with_page
from fasttext_det.batch.journal import encode_records
from fasttext_det.batch.tally import Tally
from fasttext_det.detections import Detections
from fasttext_det.records import Record


class Writer:
    def write(self, records: list[Record]) -> None:
        """Take all the records of one input."""
        raise NotImplementedError

    def finish(self) -> None:
        """Complete the output after the last input. An interrupted run does not call this."""


class StreamWriter(Writer):
    def __init__(self, stream: IO[bytes]) -> None:
        self._stream = stream

    def _send(self, data: bytes) -> None:
        # Flushed at once, for a reader at the end of a pipe and for a run that is killed.
        self._stream.write(data)
        self._stream.flush()


class JsonLinesWriter(StreamWriter):
    def write(self, records: list[Record]) -> None:
        self._send(encode_records(records))


class CsvWriter(StreamWriter):
    def __init__(self, stream: IO[bytes]) -> None:
        super().__init__(stream)
        self._send(b"path,page,width,height,lines,coverage,error\r\n")

    def write(self, records: list[Record]) -> None:
        text = io.StringIO()
        rows = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC)
        for record in records:
            path = as_plain_path(record["path"])
            if "error" in record:
                rows.writerow([path, record.get("page", ""), "", "", "", "", record["error"]])
            else:
                found = Detections.from_dict(record)
                coverage = float(f"{found.coverage:.4g}")
                rows.writerow([path, record["page"], found.width, found.height, len(found), coverage, ""])
        self._send(text.getvalue().encode(errors="backslashreplace"))


class ListWriter(StreamWriter):
    """Names the files with text on any page, or on none. A file that failed is in neither list."""

    def __init__(self, stream: IO[bytes], with_text: bool, null_separated: bool) -> None:
        super().__init__(stream)
        self._with_text = with_text
        self._separator = b"\0" if null_separated else b"\n"

    def write(self, records: list[Record]) -> None:
        if "error" in records[-1] or any(record["boxes"] for record in records) != self._with_text:
            return
        name = os.fsencode(as_plain_path(records[0]["path"]))
        if self._separator in name:
            raise OSError(f"{records[0]['path']!r} would be read as two names; pass -0")
        self._send(name + self._separator)


class CocoWriter(StreamWriter):
    """Writes images as they come, and keeps their annotations in a temporary file until the end."""

    def __init__(self, stream: IO[bytes], annotations: IO[bytes]) -> None:
        super().__init__(stream)
        self._annotations = annotations
        self._image_count = self._annotation_count = 0
        self._send(b'{"info": {"description": "Lines of text found by fasttext-det"}, "licenses": [],\n')
        self._send(b'"categories": [{"id": 1, "name": "text"}],\n"images": [')

    def write(self, records: list[Record]) -> None:
        for record in (record for record in records if "error" not in record):
            self._image_count += 1
            image = {"file_name": record["path"], **{key: record[key] for key in ("page", "width", "height")}}
            self._send(self._element(self._image_count, image))
            lines = Detections.from_dict(record).to_dict(quads=True)
            for (x0, y0, x1, y1), score, quad in zip(
                lines["boxes"], lines["scores"], lines["quads"], strict=True
            ):
                self._annotation_count += 1
                annotation = {
                    "image_id": self._image_count,
                    "category_id": 1,
                    "bbox": [x0, y0, x1 - x0, y1 - y0],
                    "area": (x1 - x0) * (y1 - y0),
                    "segmentation": [[value for corner in quad for value in corner]],
                    "iscrowd": 0,
                    "score": score,
                }
                self._annotations.write(self._element(self._annotation_count, annotation))

    def finish(self) -> None:
        self._send(b'\n],\n"annotations": [')
        self._annotations.seek(0)
        self._stream.writelines(self._annotations)
        self._send(b"\n]}\n")

    @staticmethod
    def _element(number: int, fields: dict[str, Any]) -> bytes:
        return (",\n" if number > 1 else "\n").encode() + json.dumps({"id": number, **fields}).encode()


class IcdarWriter(Writer):
    """One `res_STEM.txt` a page, as ICDAR's tools expect. A stem that is taken gets a hash of its path."""

    def __init__(self, folder: Path, taken: Tally) -> None:
        self._folder, self._taken = folder, taken

    def write(self, records: list[Record]) -> None:
        for record in (record for record in records if "error" not in record):
            corners = Detections.from_dict(record).quads.round().astype(int).reshape(-1, 8).tolist()
            text = "".join(",".join(map(str, quad)) + "\n" for quad in corners)
            (self._folder / f"res_{self._claim_name(record['path'], record['page'])}.txt").write_text(text)

    def _claim_name(self, path: str, page: int) -> str:
        name, attempt = with_page(short_stem(path), page), 0
        while name.casefold() in self._taken:  # some file systems ignore case
            name, attempt = with_page(unique_stem(path, attempt), page), attempt + 1
        self._taken.add(name.casefold())
        return name


def as_plain_path(path: str) -> str:
    """The same path, spelt so that no spreadsheet takes it for a formula, and no command for an option."""
    return f"./{path}" if path.startswith(("=", "+", "-", "@")) or path[:1].isspace() else path
