"""Where a result's rows were taken from, as far as a merge needs to know.

A saved sweep is passed around, so it holds digests of its files' names, and no key of a group.
"""

import hashlib
import os
from collections.abc import Sequence
from datetime import date
from typing import Any, NamedTuple

_DIGESTED_BYTES = 1 << 14


class Origin(NamedTuple):
    """One selection from a log. A merged result has one for each of its parts."""

    files: frozenset[str] = frozenset()
    """The digests of the paths of the log's files. It is empty if they are not known."""
    contents: str | None = None
    """A digest that two reads share if the log is the same and has not changed."""
    where: tuple[str, ...] = ()
    by: tuple[str, ...] = ()
    group: int | None = None
    """The number of one group of `by`, or None for all rows."""
    days: tuple[date, date] | None = None
    """The first and last day with rows. Until a merge, the result's own calendar has them."""

    def stored(self) -> dict[str, Any]:
        """Return it ready for JSON."""
        days = self.days and [day.isoformat() for day in self.days]
        return self._asdict() | {"files": sorted(self.files), "days": days}

    @classmethod
    def from_stored(cls, stored: dict[str, Any]) -> "Origin":
        days = None
        if stored["days"]:
            first, last = map(date.fromisoformat, stored["days"])
            days = (first, last)
        return cls(
            files=frozenset(map(str, stored["files"])),
            contents=None if stored["contents"] is None else str(stored["contents"]),
            where=tuple(map(str, stored["where"])),
            by=tuple(map(str, stored["by"])),
            group=None if stored["group"] is None else int(stored["group"]),
            days=days,
        )


def digest(text: str) -> str:
    return hashlib.blake2b(text.encode(errors="backslashreplace"), digest_size=6).hexdigest()


def digest_of_files(paths: Sequence[str], table_version: int | None) -> str | None:
    """Return a digest of a table's version, or of the sizes and some bytes of local files."""
    if table_version is not None:
        return digest(repr((paths, table_version)))
    try:
        sizes = sorted(map(os.path.getsize, paths))
        with open(max(paths), "rb") as file:
            head = file.read(_DIGESTED_BYTES)
            file.seek(max(0, file.seek(0, os.SEEK_END) - _DIGESTED_BYTES))
            return digest(repr((sizes, head, file.read())))
    except OSError:  # They are in an object store.
        return None
