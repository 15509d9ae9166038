"""Tells whether a file still has the rows that it had when a read was planned."""

import platform
import time
import zlib
from typing import NamedTuple

from scoresweep.io.filesystem import DataFile, Stamp
from scoresweep.io.formats.registry import FORMATS

_SAMPLED_BYTES = 1 << 12


class FileState(NamedTuple):
    """A file as one machine saw it at one time."""

    stamp: Stamp
    host: str
    seen_ns: int
    ends_checksum: int | None
    """For a local text file, which may grow, a checksum of its first and last bytes."""

    @classmethod
    def of(cls, file: DataFile) -> "FileState | None":
        """Return a file's state, or None if it cannot change."""
        if FORMATS[file.format].is_table:  # A table's files never change, though its folder does.
            return None
        stamp = file.filesystem.stamp(file.path)
        if stamp is None:
            return None
        may_grow = FORMATS[file.format].is_text and not file.filesystem.remote
        checksum = _ends_checksum(file, stamp.size) if may_grow else None
        return cls(stamp, platform.node(), time.time_ns(), checksum)

    def still_holds(self, file: DataFile) -> bool:
        """Tell whether the file is as it was, but for any lines added at its end."""
        before = self.stamp
        now = file.filesystem.stamp(file.path)
        if now is None or now == before:
            return True
        if file.filesystem.remote:
            return False
        on_another_host = platform.node() != self.host
        if now.size > before.size and (now.inode == before.inode or on_another_host):
            return self.ends_checksum is not None and (
                _ends_checksum(file, before.size) == self.ends_checksum
            )
        # A worker on another machine may have a copy of its own, made before the read began.
        return on_another_host and now.size == before.size and now.changed_ns < self.seen_ns


def _ends_checksum(file: DataFile, size: int) -> int:
    """Return a checksum of both ends of a file's first `size` bytes."""
    length = min(size, _SAMPLED_BYTES)
    with file.open() as handle:
        return zlib.crc32(handle.read_at(length, 0) + handle.read_at(length, size - length))
