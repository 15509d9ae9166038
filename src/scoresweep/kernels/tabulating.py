"""Code columns compactly, and add up rows in the cells of many tables of two columns."""

from scoresweep.kernels.jit import ONE, ZERO, Array, U, kernel
from scoresweep.kernels.signatures import INTEGERS

_CODES = ("uint8", "uint16", "uint32")
_TILE_ROWS = U(8192)
"""The rows that are taken at a time, so that they stay in the cache for all the tables."""


@kernel("{code}[], {index}[], int64, out {code}[]", code=_CODES, index=INTEGERS)
def narrow_codes(table: Array, indices: Array, first: int, codes: Array) -> None:
    """Write `table[index - first]` for each index. One that is out of range takes the last."""
    last = U(table.size) - ONE
    for i in range(U(indices.size)):
        codes[i] = table[min(U(indices[i]) - U(first), last)]


@kernel("int32[], {code}[], out int32[]", code=_CODES)
def add_by_code(table: Array, codes: Array, totals: Array) -> None:
    """Add `table[code]` to each row's total."""
    for i in range(U(codes.size)):
        totals[i] += table[codes[i]]


@kernel("{code}[], out int64[]", code=_CODES)
def count_codes(codes: Array, counts: Array) -> None:
    """Count the rows of each code. NumPy's `bincount` would first copy them to wide integers."""
    for i in range(U(codes.size)):
        counts[codes[i]] += 1


@kernel("int32[,], uint8[], {weight}[], int64[,], out float64[,]", weight=("float64", "None"))
def add_to_cells(
    lines: Array, slots: Array, weights: Array | None, tables: Array, sums: Array
) -> None:
    """Add each row's weight, or 1, to `sums[slot, cell]` for its cell of each table.

    `lines` has each row's place on each of some axes. A line of `tables` holds a table's two axes,
    the length of the second, and the table's first cell.
    """
    start, end = ZERO, U(slots.size)
    while start < end:
        stop = start + _TILE_ROWS if start + _TILE_ROWS < end else end
        for table in range(tables.shape[0]):
            down, across = lines[tables[table, 0]], lines[tables[table, 1]]
            width, first_cell = U(tables[table, 2]), U(tables[table, 3])
            for i in range(start, stop):
                cell = first_cell + U(down[i]) * width + U(across[i])
                if weights is None:
                    sums[U(slots[i]), cell] += 1.0
                else:
                    sums[U(slots[i]), cell] += weights[i]
        start = stop
