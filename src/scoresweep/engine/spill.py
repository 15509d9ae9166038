"""Columns in a spill file, which stand in for arrays that do not fit in memory."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from scoresweep.engine import alloc
from scoresweep.engine.alloc import Array
from scoresweep.io.spill_file import SpillFile


@dataclass(frozen=True)
class FileColumn:
    """An array in a spill file. A slice is another such column, and `np.asarray` reads one."""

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
        values = np.ascontiguousarray(values, self.dtype)
        self.file.write(values.view(np.uint8).data, self[index].offset)

    def __array__(self, dtype: Any = None, copy: Any = None) -> Array:
        values = alloc.empty(self.length, self.dtype)
        self.file.read_into(values.view(np.uint8).data, self.offset)
        return values

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle the values, since no other process can reach the file."""
        return np.asarray, (np.asarray(self),)


class ColumnFile(SpillFile):
    """A spill file that hands out its space as columns."""

    def column(self, length: int, dtype: Any) -> FileColumn:
        """Return an unwritten column."""
        dtype = np.dtype(dtype)
        return FileColumn(self, self.reserve(length * dtype.itemsize), length, dtype)


class SortFiles:
    """The two files of a sort that spills, each opened on first use.

    Many collectors can share them, since a process may hold only so many files open.
    """

    def __init__(self, folder: str) -> None:
        self._folder = folder

    @cached_property
    def parts(self) -> ColumnFile:
        """The file for the sorted parts, before they are merged."""
        return ColumnFile(self._folder)

    @cached_property
    def merged(self) -> ColumnFile:
        """The file for the merged runs."""
        return ColumnFile(self._folder)
