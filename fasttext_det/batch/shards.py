"""Read a tar shard from start to end, and notice when it is cut short."""

import tarfile
from collections.abc import Callable, Iterator
from typing import Self

from fasttext_det.files import HEADER_BYTES


class _CheckedMember(tarfile.TarInfo):
    """`tarfile` takes a missing or damaged header for the archive's end, which would drop images unseen."""

    @classmethod
    def fromtarfile(cls, archive: tarfile.TarFile) -> Self:
        try:
            return super().fromtarfile(archive)
        except tarfile.EOFHeaderError:  # type: ignore[attr-defined]  # the true end: a block of zeros
            raise
        except tarfile.HeaderError as error:
            raise tarfile.ReadError(str(error)) from error


def read_members(
    path: str, is_wanted: Callable[[str, bytes], bool]
) -> Iterator[tuple[tarfile.TarInfo, bytes | None]]:
    """The files and links whose name and first bytes are wanted, with their content (None for a link).

    Raises OSError on reaching damage.
    """
    try:
        with tarfile.open(path, "r|*", tarinfo=_CheckedMember) as archive:
            while member := archive.next():
                archive.members.clear()  # type: ignore[attr-defined]  # or it keeps every header
                file = archive.extractfile(member) if member.isfile() else None
                header = file.read(HEADER_BYTES) if file else b""
                if not member.isdir() and is_wanted(member.name, header):
                    yield member, header + file.read() if file else None
    except (tarfile.TarError, EOFError) as error:
        raise OSError(f"the tar archive is truncated or damaged ({error})") from error
