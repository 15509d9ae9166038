"""Columns in a temporary file, for runs that do not fit in memory."""

import os
import tempfile
import weakref
from dataclasses import dataclass
from functools import cached_property, partial
from threading import Lock
from typing import Any

import numpy as np

from scoresweep.core.errors import ResourceError
from scoresweep.engine import alloc
from scoresweep.engine.alloc import Array


class SpillFile:
    """A file with no name: only this process can reach it, and any exit frees it, even a kill.

    It is closed when the last of its columns is dropped, and so never under a thread that reads it.
    """

    def __init__(self, folder: str) -> None:
        self._folder, self._size, self._lock = folder, 0, Lock()
        try:
            self._file = tempfile.TemporaryFile(prefix="scoresweep-", dir=folder, buffering=0)  # noqa: SIM115
        except OSError as error:
            raise self._failure(error) from error
        weakref.finalize(self, self._file.close)

    def column(self, length: int, dtype: Any) -> "FileColumn":
        """Return an unwritten column."""
        column = FileColumn(self, self._size, length, np.dtype(dtype))
        self._size += length * column.dtype.itemsize
        return column

    def transfer(self, values: Array, offset: int, *, write: bool) -> None:
        """Write all of `values` at an offset, or read them from it."""
        call, left = getattr(os, "pwritev" if write else "preadv", None), values.view(np.uint8).data
        call = call or partial(self._in_turn, write)
        try:
            while left:
                if not (done := call(self._file.fileno(), [left], offset)):
                    raise OSError("the file ends early")
                left, offset = left[done:], offset + done
        except OSError as error:
            raise self._failure(error) from error

    def _in_turn(self, write: bool, _: int, buffers: list[memoryview], offset: int) -> int | None:
        """Stand in for `os.pwritev` and `os.preadv`, one thread at a time."""
        with self._lock:
            self._file.seek(offset)
            return self._file.write(buffers[0]) if write else self._file.readinto(buffers[0])

    def _failure(self, error: OSError) -> ResourceError:
        return ResourceError(
            f"Cannot use a spill file in {self._folder}: {error.strerror or error}. Free some "
            "space, give another folder as spill_dir (--spill-dir), or raise the memory limit."
        )


class SpillFiles:
    """The two files of any number of collectors. A process may hold only so many open."""

    def __init__(self, folder: str) -> None:
        self._folder = folder

    @cached_property
    def parts(self) -> SpillFile:
        return SpillFile(self._folder)

    @cached_property
    def merged(self) -> SpillFile:
        return SpillFile(self._folder)


@dataclass(frozen=True)
class FileColumn:
    """Stands in for an array. A slice is another column; `np.asarray` reads one."""

    file: SpillFile
    offset: int
    length: int
    dtype: np.dtype[Any]

    def __len__(self) -> int:
        return self.length

    def __getitem__(self, index: int | slice) -> Any:
        if not isinstance(index, slice):
            return np.asarray(self[index : index + 1])[0]
        start, stop, step = index.indices(self.length)
        if step != 1:
            return np.array([self[i] for i in range(start, stop, step)], self.dtype)
        offset = self.offset + start * self.dtype.itemsize
        return FileColumn(self.file, offset, max(0, stop - start), self.dtype)

    def __setitem__(self, index: slice, values: Array) -> None:
        self.file.transfer(np.ascontiguousarray(values, self.dtype), self[index].offset, write=True)

    def __reduce__(self) -> tuple[Any, ...]:
        return np.asarray, (np.asarray(self),)  # a pickle holds the rows

    def __array__(self, dtype: Any = None, copy: Any = None) -> Array:
        values = alloc.empty(self.length, self.dtype)
        self.file.transfer(values, self.offset, write=False)
        return values
