"""Count and sort file names on disk, so that memory does not grow with their number."""

import os
from collections.abc import Iterator
from typing import Any


class Tally:
    """A sorted multiset of names in a temporary database, which SQLite keeps in memory while it is small."""

    def __init__(self) -> None:
        import sqlite3  # not needed for a call on single files

        self._failure = sqlite3.OperationalError
        self._database = sqlite3.connect("")
        self._execute("CREATE TABLE tally (name BLOB PRIMARY KEY, count INTEGER) WITHOUT ROWID")

    def add(self, name: str) -> None:
        upsert = "INSERT INTO tally VALUES (?, 1) ON CONFLICT (name) DO UPDATE SET count = count + 1"
        self._execute(upsert, os.fsencode(name))

    def take(self, name: str) -> bool:
        """Remove the name once, and say whether it was there."""
        update = "UPDATE tally SET count = count - 1 WHERE name = ? AND count > 0"
        return self._execute(update, os.fsencode(name)).rowcount > 0

    def __contains__(self, name: str) -> bool:
        query = "SELECT 1 FROM tally WHERE name = ? AND count > 0"
        return self._execute(query, os.fsencode(name)).fetchone() is not None

    def __iter__(self) -> Iterator[str]:
        for (name,) in self._execute("SELECT name FROM tally WHERE count > 0 ORDER BY name"):
            yield os.fsdecode(name)

    def close(self) -> None:
        self._database.close()

    def _execute(self, statement: str, *parameters: bytes) -> Any:
        try:
            return self._database.execute(statement, parameters)
        except self._failure as error:
            raise OSError(f"cannot keep a list of files in the temporary folder: {error}") from error
