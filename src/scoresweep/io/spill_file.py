"""A temporary file for what does not fit in memory."""

import mmap
import os
import tempfile
import weakref
from functools import partial
from threading import Lock

from scoresweep.core.errors import ResourceError


class SpillFile:
    """A file with no name: only this process can reach it, and any exit frees it, even a kill.

    One thread at a time may reserve space, and any number may read and write it. The file is closed
    when the last reference to it is dropped, and so never under a thread that is using it.
    """

    def __init__(self, folder: str) -> None:
        self._folder = folder
        self._size = 0
        self._lock = Lock()
        try:
            self._file = tempfile.TemporaryFile(prefix="scoresweep-", dir=folder, buffering=0)  # noqa: SIM115
        except OSError as error:
            raise self._failure(error) from error
        weakref.finalize(self, self._file.close)

    def reserve(self, size: int, alignment: int = 1) -> int:
        """Set aside `size` bytes at the end of the file, and return their offset."""
        offset = self._size + -self._size % alignment
        self._size = offset + size
        return offset

    def write(self, buffer: memoryview, offset: int) -> None:
        """Write all the bytes of a buffer at an offset."""
        self._transfer(buffer, offset, write=True)

    def read_into(self, buffer: memoryview, offset: int) -> None:
        """Fill a buffer with the bytes at an offset."""
        self._transfer(buffer, offset, write=False)

    def view(self, offset: int, size: int) -> memoryview:
        """Map a part of the file. Only the pages that are read take memory.

        The offset must be a multiple of `mmap.ALLOCATIONGRANULARITY`.
        """
        try:
            return memoryview(mmap.mmap(self._file.fileno(), size, offset=offset))
        except OSError as error:
            raise self._failure(error) from error

    def _transfer(self, buffer: memoryview, offset: int, *, write: bool) -> None:
        system_call = getattr(os, "pwritev" if write else "preadv", None)
        transfer = system_call or partial(self._in_turn, write)
        try:
            while buffer:
                transferred = transfer(self._file.fileno(), [buffer], offset)
                if not transferred:
                    raise OSError("the file ends early")
                buffer = buffer[transferred:]
                offset += transferred
        except OSError as error:
            raise self._failure(error) from error

    def _in_turn(self, write: bool, _: int, buffers: list[memoryview], offset: int) -> int | None:
        """Stand in for `os.pwritev` and `os.preadv`, which Windows lacks, one thread at a time."""
        with self._lock:
            self._file.seek(offset)
            return self._file.write(buffers[0]) if write else self._file.readinto(buffers[0])

    def _failure(self, error: OSError) -> ResourceError:
        return ResourceError(
            f"Cannot use a spill file in {self._folder}: {error.strerror or error}. Free some "
            "space, give another folder as spill_dir (--spill-dir), or raise the memory limit."
        )
