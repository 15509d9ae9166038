"""Sums over rows that belong to units, such as cards or accounts, which vary as a whole.

The bootstrap stores no draws. They lie in a ring of random bytes, and a unit's draws for LANES
replicates are the stretch of the ring at a place that its id hashes to.
"""

from collections.abc import Iterator
from functools import reduce
from typing import Any

from scoresweep.kernels.jit import (
    ONE,
    ZERO,
    Array,
    U,
    broadcast,
    inner,
    intrinsic,
    kernel,
    load_vector,
    store_vector,
)

RING_BITS = 15
"""The ring of draws has two to this power of bytes, and so stays in the L1 cache."""
LANES = 128
"""The replicates whose draws lie side by side in the ring."""

_BYTE_ROWS = 16
"""The draws of so many rows add up within a byte, since none is above 15."""
_FLOAT_ROWS = 4
"""The rows with values that are added between two stores."""


@inner
def _ring_place(unit: Any, salt: Any) -> Any:
    """Return where a unit's draws start in the ring. Ids are evenly spread, and salts are odd."""
    return unit * salt >> U(64 - RING_BITS)


def _emit_draws(
    builder: Any, ring: Any, units: Any, start: Any, salt: Any, rows: int
) -> Iterator[tuple[Any, Any]]:
    """Yield the index and the vector of draws of each of so many rows."""
    for row in range(rows):
        index = builder.add(start, start.type(row))
        unit = builder.load(builder.gep(units, [index]))
        place = builder.lshr(builder.mul(unit, salt), unit.type(64 - RING_BITS))
        yield index, load_vector(builder, ring, place, LANES)


def _emit_add_draws(
    builder: Any, ring: Any, units: Any, start: Any, salt: Any, counts: Any
) -> None:
    rows = _emit_draws(builder, ring, units, start, salt, _BYTE_ROWS)
    drawn = reduce(builder.add, (draws for _, draws in rows))
    zero = start.type(0)
    before = load_vector(builder, counts, zero, LANES)
    store_vector(builder, builder.add(before, builder.zext(drawn, before.type)), counts, zero)


@intrinsic(_emit_add_draws)
def _add_draws(ring: Array, units: Array, start: Any, salt: Any, counts: Array) -> None:
    """Add the draws of _BYTE_ROWS units to LANES counts. Bounds are unchecked."""
    for unit in units[start : start + U(_BYTE_ROWS)]:
        counts += ring[_ring_place(unit, salt) :][:LANES]


def _emit_add_values(
    builder: Any, ring: Any, units: Any, start: Any, salt: Any, values: Any, sums: Any
) -> None:
    from llvmlite import ir

    integers = ir.VectorType(ir.IntType(32), LANES)
    zero = start.type(0)
    totals = load_vector(builder, sums, zero, LANES)
    for index, draws in _emit_draws(builder, ring, units, start, salt, _FLOAT_ROWS):
        value = broadcast(builder, builder.load(builder.gep(values, [index])), LANES)
        times = builder.sitofp(builder.zext(draws, integers), totals.type)
        totals = builder.fadd(totals, builder.fmul(value, times))
    store_vector(builder, totals, sums, zero)


@intrinsic(_emit_add_values)
def _add_values(
    ring: Array, units: Array, start: Any, salt: Any, values: Array, sums: Array
) -> None:
    """Add _FLOAT_ROWS values, each times its draws, to LANES sums. Bounds are unchecked."""
    for i in range(start, start + U(_FLOAT_ROWS)):
        sums += values[i] * ring[_ring_place(units[i], salt) :][:LANES]


@kernel(
    "uint64[], float64[], int64[], uint8[], uint64[], out uint32[], out float64[], out float64[,]"
)
def redraw(
    units: Array,
    values: Array,
    ends: Array,
    ring: Array,
    salts: Array,
    counts: Array,
    sums: Array,
    out: Array,
) -> None:
    """Write to `out[replicate, k]` the sum of the values before `ends[k]`, each times its draw.

    Each salt gives LANES replicates. If `values` is empty, each is one, and they add up far sooner
    in the integers of `counts` than in `sums`. Both of those are scratch.
    """
    for window in range(U(salts.size)):
        salt = salts[window]
        first_replicate = window * U(LANES)
        lanes = min(U(out.shape[0]) - first_replicate, U(LANES))
        for lane in range(LANES):
            counts[lane] = sums[lane] = 0
        i = ZERO
        for k in range(U(ends.size)):
            end = U(ends[k])
            while values.size and i + U(_FLOAT_ROWS) <= end:
                _add_values(ring, units, i, salt, values, sums)
                i += U(_FLOAT_ROWS)
            while i + U(_BYTE_ROWS) <= end:
                _add_draws(ring, units, i, salt, counts)
                i += U(_BYTE_ROWS)
            while i < end:
                place = _ring_place(units[i], salt)
                if values.size:
                    value = values[i]
                    for lane in range(lanes):
                        sums[lane] += value * ring[place + lane]
                else:
                    for lane in range(lanes):
                        counts[lane] += ring[place + lane]
                i += ONE
            for lane in range(lanes):
                out[first_replicate + lane, k] = sums[lane] + counts[lane]


@kernel("int64[], float64[,], out float64[]")
def value_totals(units: Array, records: Array, totals: Array) -> None:
    """Add the value of each record, which follows its id, to its unit's total."""
    for i in range(U(units.size)):
        totals[U(units[i])] += records[i, 1]


@kernel("float64[], out float64[]")
def sign_sums(values: Array, sums: Array) -> None:
    """Write three sums: of the squares, the gains and the losses."""
    squares = gains = losses = 0.0
    for value in values:
        squares += value * value
        gains += max(value, 0.0)
        losses += max(-value, 0.0)
    sums[0], sums[1], sums[2] = squares, gains, losses


@inner
def _cell(records: Array, row: Any, part: Any) -> Any:
    """Return the cell that a row's weight (part 0) or amount (1) adds to, and how much it adds."""
    value = records[row, U(2) + part]
    is_negative = U(records[row, 2] < 0)
    return U(2) * part + is_negative, value if part else abs(value)


@kernel("int64[], float64[,], out float64[,]")
def cell_totals(units: Array, records: Array, totals: Array) -> None:
    """Add each row to its unit's totals: positives and negatives, and then any amounts of the two.

    A record holds an id, a score, a weight that is negated for a negative, and any amount.
    """
    for i in range(U(units.size)):
        for part in range(U(records.shape[1] - 2)):
            cell, value = _cell(records, i, part)
            totals[U(units[i]), cell] += value


@kernel("int64[], float64[,], int64[], float64[,], out float64[,], out float64[,,,]")
def cell_products(
    units: Array, records: Array, steps: Array, totals: Array, flagged: Array, out: Array
) -> None:
    """Flag the first rows one by one, and add to `out[steps[i]]` what row i does to two sums.

    `flagged` is like `totals`, for the rows so far. For cells a and b, and over all units, the
    first sum is of flagged[a] * flagged[b], and is shared between [0, a, b] and [0, b, a]. The
    second, at [1, a, b], is of flagged[a] * totals[b].
    """
    for i in range(U(steps.size)):
        unit, step = U(units[i]), U(steps[i])
        for part in range(U(records.shape[1] - 2)):
            cell, value = _cell(records, i, part)
            for other in range(U(totals.shape[1])):
                out[step, 0, cell, other] += value * flagged[unit, other]
                out[step, 1, cell, other] += value * totals[unit, other]
            out[step, 0, cell, cell] += value * value / 2
            flagged[unit, cell] += value
