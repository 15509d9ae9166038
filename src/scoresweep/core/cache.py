"""Files that take seconds to build: the kernels' machine code, and the report's script.

A wheel can bring them. Otherwise they are built on first use, and kept in the user's cache. A
file's name says all that it was built from, so none is ever stale. It starts with a checksum of its
name and content, so one that is damaged is not used.
"""

import hashlib
import os
from contextlib import suppress
from pathlib import Path

from scoresweep.core.errors import Error
from scoresweep.core.output_kinds import PRIVATE_FILE
from scoresweep.core.outputs import whole_file

SHIPPED = Path(__file__).parents[1] / "prebuilt"
"""The folder that `make wheel` adds to the package."""

_CHECKSUM_BYTES = 32


def read_shipped(name: str) -> bytes | None:
    """Return the content of a file that came with the wheel, if it is there and whole."""
    return _read(SHIPPED / name)


def read_cached(name: str) -> bytes | None:
    """Return the content of a file in the cache, if it is there and whole."""
    try:
        return _read(_cache_folder() / name)
    except RuntimeError:  # there is no home folder
        return None


def write_cached(name: str, content: bytes) -> None:
    """Keep a file for later processes, if the cache can be written to."""
    with suppress(OSError, RuntimeError, Error):
        write(_cache_folder() / name, content)


def write(path: Path, content: bytes) -> None:
    """Write a file with its checksum. Several processes may do so at once."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with whole_file(path, kind=PRIVATE_FILE) as draft:
        draft.write_bytes(_checksum(path.name, content) + content)


def _read(path: Path) -> bytes | None:
    try:
        stored = path.read_bytes()
    except OSError:
        return None
    checksum, content = stored[:_CHECKSUM_BYTES], stored[_CHECKSUM_BYTES:]
    return content if checksum == _checksum(path.name, content) else None


def _checksum(name: str, content: bytes) -> bytes:
    return hashlib.sha256(name.encode() + content).digest()


def _cache_folder() -> Path:
    parent = os.environ.get("NUMBA_CACHE_DIR") or os.environ.get("XDG_CACHE_HOME")
    return Path(parent or Path.home() / ".cache", "scoresweep")
