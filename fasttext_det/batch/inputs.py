"""Expand files, folders, tar shards and a list on standard input into images, lazily, in a stable order."""

import os
import stat
from collections.abc import Iterable, Iterator
from contextlib import closing
from io import BufferedIOBase
from pathlib import Path
from typing import NamedTuple

from fasttext_det.batch.tally import Tally
from fasttext_det.files import HEADER_BYTES, has_image_suffix, image_format
from fasttext_det.records import describe_error

_SHARD_SUFFIXES = (".tar", ".tar.gz", ".tgz", ".tar.bz2", ".tar.xz")
# Longer than any path; a list with the wrong separator must not be gathered into one name.
_LONGEST_NAME = 2**16


class Input(NamedTuple):
    """One image file. With neither `data` nor `error`, it is read from `path`."""

    path: str
    size: int = 0
    data: bytes | None = None
    error: str | None = None
    offset: int = 0  # in a shard, where it tells apart two members with one name


class InputFinder:
    """Finds the images, and counts the files in folders and shards that are something else."""

    def __init__(self, outputs: Iterable[Path] = ()) -> None:
        self.skipped = 0
        self._outputs = {_identity(path.stat()) for path in outputs}  # which may lie among the inputs

    def find(self, paths: Iterable[str]) -> Iterator[Input]:
        for path in paths:
            yield from self._expand(path, ancestors=())

    def _expand(self, path: str, ancestors: tuple[tuple[int, int], ...]) -> Iterator[Input]:
        """What the user named is tried. What is only found, under `ancestors`, must look like an image."""
        try:
            status = os.stat(path)  # noqa: PTH116
            identity = _identity(status)
            if ancestors and (identity in ancestors or identity in self._outputs):
                return
            if stat.S_ISDIR(status.st_mode):
                yield from self._walk(path, (*ancestors, identity))
            elif ancestors and not stat.S_ISREG(status.st_mode):
                self.skipped += 1
            elif path.lower().endswith(_SHARD_SUFFIXES):
                yield from self._unpack(path)
            elif not ancestors or _is_named_as_image(path) or self._admits(path, _header(path)):
                yield Input(path, status.st_size)
        except OSError as error:
            yield Input(path, error=describe_error(error))
        except ValueError:
            yield Input(path, error="the name holds a NUL; pass -0 to read a list that is separated by them")

    def _walk(self, folder: str, ancestors: tuple[tuple[int, int], ...]) -> Iterator[Input]:
        with closing(Tally()) as names:
            with os.scandir(folder) as entries:
                for entry in entries:
                    names.add(entry.name)
            for name in names:
                yield from self._expand(os.path.join(folder, name), ancestors)  # noqa: PTH118

    def _unpack(self, shard: str) -> Iterator[Input]:
        from fasttext_det.batch.shards import read_members  # tarfile is slow to import

        for member, data in read_members(shard, self._admits):
            error = f"a link in a shard is not followed; see {member.linkname}" if data is None else None
            yield Input(f"{shard}/{member.name}", member.size, data, error, member.offset)

    def _admits(self, name: str, header: bytes) -> bool:
        admitted = _is_named_as_image(name) or image_format(header) is not None
        self.skipped += not admitted
        return admitted


def read_names(stream: BufferedIOBase, null_separated: bool) -> Iterator[str]:
    """The names in a list, as they arrive."""
    separator = b"\0" if null_separated else b"\n"
    rest = b""
    while True:
        block = stream.read1(_LONGEST_NAME)
        *names, rest = (rest + (block or separator)).split(separator)
        if len(rest) > _LONGEST_NAME:
            raise OSError("standard input is not a list of names: one a line, or NUL-separated with -0")
        for name in map(os.fsdecode, names):
            if cleaned := name if null_separated else name.removeprefix("\ufeff").removesuffix("\r"):
                yield cleaned
        if not block:
            return


def _is_named_as_image(path: str) -> bool:
    # macOS leaves a "._photo.jpg" of metadata beside each file that it copies.
    return has_image_suffix(path) and not os.path.basename(path).startswith("._")  # noqa: PTH119


def _header(path: str) -> bytes:
    with Path(path).open("rb") as file:
        return file.read(HEADER_BYTES)


def _identity(status: os.stat_result) -> tuple[int, int]:
    return status.st_dev, status.st_ino
