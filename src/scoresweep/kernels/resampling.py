"""Sums over rows that belong to units, such as cards, which vary as a whole."""

from scoresweep.kernels.jit import ZERO, Array, U, inner, kernel

RING_BITS = 16


@kernel
def redraw(
    units: Array,
    values: Array,
    ends: Array,
    ring: Array,
    salt: int,
    counts: Array,
    sums: Array,
    out: Array,
) -> None:
    """Write to `out[r, t]` the sum of the values before `ends[t]`, each times its draw in `r`.

    A unit's draws for all replicates are a stretch of `ring`, at a place that its id hashes to.
    So no draw is stored, and the inner loop is a vector operation. No values means ones,
    which add up sooner in the integers of `counts` than in `sums`. Both start as zeros.
    """
    i = ZERO
    for t in range(ends.size):
        while i < U(ends[t]):
            word = (U(units[i]) + U(salt)) * U(0x9E3779B97F4A7C15)
            word = (word ^ (word >> U(30))) * U(0xBF58476D1CE4E5B9)
            word = (word ^ (word >> U(27))) * U(0x94D049BB133111EB)
            place = word >> U(64 - RING_BITS)
            if values.size:
                value = values[i]
                for r in range(U(sums.size)):
                    sums[r] += value * ring[place + r]
            else:
                for r in range(U(counts.size)):
                    counts[r] += ring[place + r]
            i += U(1)
        for r in range(sums.size):
            out[r, t] = sums[r] + counts[r]


@inner
def _add(cells: Array, products: Array, unit: int, cell: int, change: float) -> None:
    for other in range(cells.shape[1]):
        products[cell, other] += change * cells[unit, other]
        products[other, cell] += change * cells[unit, other]
    products[cell, cell] += change * change
    cells[unit, cell] += change


@kernel
def cell_products(
    units: Array, values: Array, bounds: Array, cells: Array, products: Array, out: Array
) -> None:
    """Flag rows step by step, and write the sum over units of each product of two cells.

    `cells[unit]` holds tp, fp, fn and tn for each row of `values`, and `products` their products so
    far. Step `t` flags the entries from `bounds[k, t]` to `bounds[k, t + 1]`: positives for k = 0,
    and negatives for k = 1.
    """
    for t in range(out.shape[0]):
        for k in range(2):
            for i in range(bounds[k, t], bounds[k, t + 1]):
                for part in range(values.shape[0]):
                    _add(cells, products, units[i], 4 * part + k, values[part, i])
                    _add(cells, products, units[i], 4 * part + k + 2, -values[part, i])
        for a in range(cells.shape[1]):
            for b in range(cells.shape[1]):
                out[t, a, b] = products[a, b]
