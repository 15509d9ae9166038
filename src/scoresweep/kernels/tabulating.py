"""Add up rows in the cells of many tables, each of two columns."""

from scoresweep.kernels.jit import ONE, ZERO, Array, U, kernel

_TILE_ROWS = U(2048)
"""The rows that are taken at a time, so that they stay in the cache for all the tables."""


@kernel("int32[,], uint8[], {weight}[], int64[,], out float64[,]", weight=("float64", "None"))
def add_to_cells(
    levels: Array, slots: Array, weights: Array | None, tables: Array, sums: Array
) -> None:
    """Add each row's weight, or 1, to `sums[slot, cell]` for its cell of each table.

    `levels` has a line for each column. A line of `tables` holds two columns, how many levels the
    table has of each, and its first cell. A later level counts as the table's last.
    """
    start, end = ZERO, U(slots.size)
    while start < end:
        stop = start + _TILE_ROWS if start + _TILE_ROWS < end else end
        for table in range(tables.shape[0]):
            down, across = levels[tables[table, 0]], levels[tables[table, 1]]
            height, width = U(tables[table, 2]), U(tables[table, 3])
            first_cell = U(tables[table, 4])
            for i in range(start, stop):
                line = min(U(down[i]), height - ONE)
                cell = first_cell + line * width + min(U(across[i]), width - ONE)
                if weights is None:
                    sums[U(slots[i]), cell] += 1.0
                else:
                    sums[U(slots[i]), cell] += weights[i]
        start = stop
