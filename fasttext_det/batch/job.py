"""The work on one input: its records, and any pictures that were asked for."""

import os
import warnings
from pathlib import Path
from typing import NamedTuple

from PIL import Image

from fasttext_det.batch.inputs import Input
from fasttext_det.detections import Detections
from fasttext_det.detector import Detector
from fasttext_det.images import read_pages
from fasttext_det.pixels import ImageError, Pixels
from fasttext_det.records import Record, describe_error, detect_records, error_record

# Leaves room for the rest of an output's name within the usual limit of 255 bytes.
_LONGEST_STEM_BYTES = 160


class Job(NamedTuple):
    detector: Detector
    quads: bool = False
    crops: Path | None = None
    masks: Path | None = None
    overlay: Path | None = None

    def run(self, item: Input) -> list[Record]:
        """An input's failure is a record. A failure to write is raised, since it ends the run."""
        if item.error is not None:
            return [error_record(item.path, item.error)]
        source = item.path if item.data is None else item.data
        # Pillow warns of odd metadata and of large images, without saying in which file.
        with warnings.catch_warnings(action="ignore"):
            records = detect_records(self.detector, source, item.path, quads=self.quads)
            if not (self.crops or self.masks or self.overlay):
                return records
            found = [record for record in records if "error" not in record]
            try:
                # Decoded again: detection may have used a reduced JPEG, which is too coarse for crops.
                for record, pixels in zip(
                    found, read_pages(source, "rgb", self.detector.max_pixels), strict=False
                ):
                    record["pictures"] = with_page(unique_stem(item.path, item.offset), record["page"])
                    self._save_pictures(record["pictures"], Detections.from_dict(record), pixels)
            except (ImageError, MemoryError) as error:
                return [error_record(item.path, describe_error(error))]
        return records

    def _save_pictures(self, name: str, found: Detections, pixels: Pixels) -> None:
        if self.crops:
            for number, crop in enumerate(found.crops(pixels.array)):
                _save(Image.fromarray(crop), self.crops / f"{name}-line{number:04}.png")
        if self.masks:
            _save(Image.fromarray(found.mask()).convert("L"), self.masks / f"{name}-mask.png")
        if self.overlay:
            _save(found.draw(pixels.array), self.overlay / f"{name}-overlay.png")


def short_stem(path: str) -> str:
    return os.fsencode(Path(path).stem)[:_LONGEST_STEM_BYTES].decode(errors="ignore")


def unique_stem(path: str, offset: int = 0) -> str:
    """The input's own stem and a hash of its path: the same in every run, and no other input's."""
    import hashlib  # loads OpenSSL, which plain detection does not need

    digest = hashlib.blake2b(os.fsencode(f"{offset}:{path}"), digest_size=8).hexdigest()
    # A leading dash would read as an option, and a leading dot would hide the file from `*`.
    return f"{short_stem(path).lstrip('-.') or 'image'}-{digest}"


def with_page(stem: str, page: int) -> str:
    return f"{stem}-page{page}" if page else stem


def _save(picture: Image.Image, path: Path) -> None:
    # Compressing harder would take longer than detection.
    picture.save(path, compress_level=1)
