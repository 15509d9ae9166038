"""What a file format must provide, to be read as part of a dataset."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple, Protocol

import pyarrow as pa

from scoresweep.core.errors import InputError
from scoresweep.core.uris import is_store_failure
from scoresweep.io.filesystem import DataFile
from scoresweep.io.source import Chunk, Fragment, ReadOptions

_SOUND_BUT_UNREADABLE = {
    r"(?i)(en|de)crypt": (
        "is encrypted, and scoresweep takes no keys. Decrypt it first, or from Python pass a "
        "reader that has them."
    ),
    r"Time zone file .* does not exist": (
        "was written in a time zone that this system lacks. Install the package tzdata. For a name "
        "of Java's, such as PST, set TZDIR to a copy of /usr/share/zoneinfo in which that name "
        "links to its zone, such as America/Los_Angeles."
    ),
    r"(?i)codec .*not (built|implemented|supported)": (
        "is compressed with a codec that Arrow lacks. Write it again with Zstandard or Snappy."
    ),
}
"""What is wrong with a file, by the words of Arrow's error."""


class FilePlan(NamedTuple):
    """What a file holds, and how to read it."""

    types: Mapping[str, pa.DataType | None]
    """The type of each name that the file has. None is text with no type of its own."""
    fragments: Sequence[Fragment]
    """The parts that can be read on their own, in order. They are pickled for Dask."""
    skipped_rows: Sequence[tuple[str, int]] = ()
    """The reason and the rows of each part that the pruner ruled out."""
    skipped_files: Sequence[str] = ()
    """For a table, the reason for each of its files that was ruled out unopened."""
    version: int | None = None
    """For a table, the version that is read."""
    warnings: Sequence[str] = ()


class Format(Protocol):
    """Reads the files of one format in one dataset, from any thread or process.

    The dataset adds partition keys, and explains Arrow's and the system's errors.
    """

    def __init__(self, options: ReadOptions) -> None: ...

    def plan(self, file: DataFile, names: Sequence[str], optional: Collection[str]) -> FilePlan:
        """Find the named columns. Those in `optional` may be absent."""

    def read(self, file: DataFile, locator: Any) -> Iterator[Chunk]:
        """Read the fragment that has this locator."""


def with_article(format_name: str) -> str:
    """Return such words as "a CSV file" or "an ORC file"."""
    article = "an" if format_name[0] in "AEIOU" else "a"
    return f"{article} {format_name} file"


@contextmanager
def explained(file: DataFile) -> Iterator[None]:
    """Turn a library's failure into a message that names the file, which Arrow's do not."""
    try:
        yield
    except MemoryError:
        raise
    except (pa.ArrowException, OSError, UnicodeError) as error:
        if getattr(error, "errno", None) or (file.filesystem.remote and is_store_failure(error)):
            raise file.filesystem.failure(file.path, error) from None
        reason = file.filesystem.scrub(str(error))
        for pattern, cause in _SOUND_BUT_UNREADABLE.items():
            if re.search(pattern, reason):
                raise InputError(f"{file.shown} {cause} Arrow says: {reason}") from None
        raise InputError(
            f"{file.shown} is not {with_article(file.format)}, or is truncated or damaged "
            f"({reason}). Restore it, or leave it out."
        ) from None
