"""Dense integer codes for the keys of groups, which may have several columns."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from scoresweep.core.errors import InputError
from scoresweep.io.arrow.convert import to_numpy, wrap
from scoresweep.io.arrow.key_hash import casting_keys
from scoresweep.io.arrow.key_table import Codes, KeyTable, few_values
from scoresweep.io.arrow.text import decoding
from scoresweep.kernels import hashing

MAX_GROUPS = 1_000_000

_CODE_BITS = 32


class KeyEncoder:
    """Gives each distinct key, of one column or several, the next code. Null is a key."""

    def __init__(self, types: Mapping[str, pa.DataType], limit: int | None = None) -> None:
        self._names = tuple(types)
        self._quoted_names = " and ".join(map(repr, types))
        self._limit = limit
        self._columns = [KeyTable(data_type) for data_type in types.values()]
        # Each table numbers the pairs (code of the columns so far, code in the next column).
        self._pairs = [KeyTable(pa.int64()) for _ in self._names[1:]]

    def __len__(self) -> int:
        return len(self._pairs[-1] if self._pairs else self._columns[0])

    def keys(self) -> pa.Table:
        """Return the keys: row i is that of code i."""
        with decoding(f"A key in {self._quoted_names}"):
            first_values, *later_values = (column.values() for column in self._columns)
        # The pairs are taken apart from the last column to the first.
        codes = np.arange(len(self))
        arrays = []
        for pairs, values in zip(self._pairs[::-1], later_values[::-1], strict=True):
            codes, column_codes = np.divmod(to_numpy(pairs.values())[codes], 1 << _CODE_BITS)
            arrays.append(values.take(wrap(column_codes)))
        arrays.append(first_values.take(wrap(codes)))
        return pa.Table.from_arrays(arrays[::-1], names=list(self._names))

    def encode(self, keys: pa.Table) -> Codes:
        """Return the code of each row of a table shaped like `keys()`."""
        return self.encode_columns([column.combine_chunks() for column in keys.columns])

    def encode_columns(self, arrays: Sequence[pa.Array]) -> Codes:
        """Return the code of each row, given one array for each column of the key."""
        if len(arrays[0]) == 0:
            return np.empty(0, np.int32)
        grid = _small_grid(arrays) if len(arrays) > 1 else None
        if grid is None:
            return self._encode_rows(arrays)
        cell_codes = np.zeros(grid.used_cells[-1] + 1, np.int32)
        cell_codes[grid.used_cells] = self._encode_rows(grid.used_keys)
        codes = np.empty(len(grid.row_cells), np.int32)
        hashing.recode(cell_codes, grid.row_cells, 0, codes)
        return codes

    def _encode_rows(self, arrays: Sequence[pa.Array]) -> Codes:
        with casting_keys(self._quoted_names):
            codes, *later_codes = (
                column.codes(array, add=True)
                for column, array in zip(self._columns, arrays, strict=True)
            )
        for pairs, column_codes in zip(self._pairs, later_codes, strict=True):
            codes = pairs.codes(wrap(codes.astype(np.int64) << _CODE_BITS | column_codes), add=True)
        if self._limit is not None and len(self) > self._limit:
            raise InputError(
                f"Grouping by {self._quoted_names} gives more than {self._limit:,} groups. "
                "Group by a coarser column, or by day(...), week(...) or month(...) of a time."
            )
        return codes


class _Grid(NamedTuple):
    """Rows placed in a grid that has a cell for each combination of their columns' values."""

    row_cells: Codes
    used_cells: NDArray[np.intp]
    """The cells that have rows, in rising order."""
    used_keys: list[pa.Array]
    """The value of each column in each of those cells."""


def _small_grid(arrays: Sequence[pa.Array]) -> _Grid | None:
    """Return the rows' grid if it has far fewer cells than rows. Only its cells need hashing."""
    rows = len(arrays[0])
    columns = [column for column in map(few_values, arrays) if column is not None]
    shape = [len(column.values) for column in columns]
    if len(columns) < len(arrays) or math.prod(shape) > rows // 8:
        return None
    row_cells = np.zeros(rows, np.int32)
    for values, indices, first_index in columns:
        hashing.add_digit(row_cells, len(values), indices, first_index)
    has_rows = np.zeros(math.prod(shape), bool)
    hashing.mark(has_rows, row_cells)
    used_cells = np.flatnonzero(has_rows)
    used_keys = [
        column.values.take(wrap(indices))
        for column, indices in zip(columns, np.unravel_index(used_cells, shape), strict=True)
    ]
    return _Grid(row_cells, used_cells, used_keys)
