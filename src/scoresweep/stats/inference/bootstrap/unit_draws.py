"""Poisson replicates in which clusters, or rows that several models share, are drawn one by one.

A unit's draws follow from its id and the seed, so they add up slice by slice, in any process.
"""

import math
from collections.abc import Iterator
from functools import cache, partial
from typing import NamedTuple

import numpy as np

from scoresweep.engine import alloc
from scoresweep.engine.alloc import Array
from scoresweep.engine.result import Result
from scoresweep.engine.runs import Run, Runs
from scoresweep.engine.span import Tally
from scoresweep.engine.threads import stream
from scoresweep.engine.units.ids import ids_of, without_ids
from scoresweep.kernels.jit import U, frozen
from scoresweep.kernels.resampling import LANES, RING_BITS, redraw
from scoresweep.stats.curves.sums import block_sums, bounds_of
from scoresweep.stats.inference.bootstrap.poisson import CHUNK_CELLS, Task, carried
from scoresweep.stats.inference.sampling_units import each_slice, scale, weights
from scoresweep.stats.metric import Payload

_LEAST_PASS_BYTES = 16 << 20
"""Sums of this size can always be held."""
_AMPLE_PASS_BYTES = 48 << 20
"""Each pass reads the ids again, but larger sums than this cost more than that."""


_UNKNOWN = Tally._fields.index("unknown")


def _side(part: int) -> int:
    """Return the run that a field of a `Tally` counts."""
    return 2 if part == _UNKNOWN else part % 2


class _Measures(NamedTuple):
    """What a replicate adds up. It is small, so tasks carry it to their slices."""

    payload: Payload
    counted: bool
    unknown: bool

    @property
    def parts(self) -> list[int]:
        """The places in a `Tally` of those that are drawn."""
        return [0, 1, *(2 + k for k in (0, 1) if self.payload[k]), *[_UNKNOWN] * self.unknown]

    def values(self, runs: Runs, part: int) -> Array | None:
        """Return what each entry of a class adds to the log's own tally; None is 1 for all."""
        run = runs[_side(part)]
        if part < 2 or part == _UNKNOWN:
            return weights(run)
        return carried(self.payload[part % 2], "amount", without_ids(run).load(), part == 2)

    def varying(self, run: Run, values: Array | None) -> Array | None:
        """Return the part of the values that is drawn. Frequency weights vary less than they weigh,
        and the rest is the same in every replicate."""
        if values is None or not self.counted or "weight" not in run.columns:
            return values
        return values / scale(run, counted=True)


class _Blocks(NamedTuple):
    """How the thresholds cut one slice."""

    points: slice
    """The points of a tally at which its blocks end. The last may end in a later slice."""
    ends: list[Array]
    """Where each of its blocks ends, in either run."""


class ByUnits:
    """Draws for units. The same seed gives a unit the same draws in any model."""

    def __init__(self, result: Result, thresholds: Array, payload: Payload, unknown: bool) -> None:
        self._store, self._threads = result.row_store(), result.threads
        self._measures, self._slices = _Measures(payload, result.counted, unknown), []
        sums = np.zeros((2, len(self._measures.parts), len(thresholds) + 2))
        for blocks, own in each_slice(result, partial(_survey, self._measures, thresholds)):
            self._slices.append(blocks)
            sums[..., blocks.points] += own
        whole, self._fixed = np.cumsum(sums, axis=-1)[:, :, None]
        self.original = self._tally(whole)

    def map(self, task: Task, replicates: int, seed: int) -> Iterator[Array]:
        salts = np.random.default_rng(seed).integers(2**64, size=-(-replicates // LANES), dtype=U)
        parts, _, points = self._fixed.shape
        most, lanes = min(replicates, self._most(8 * parts * points)), -(-2 * CHUNK_CELLS // points)
        held = alloc.empty(parts * most * points, np.float64).reshape(parts, most, points)
        for start in range(0, replicates, most):
            sums = held[:, : replicates - start]
            own = salts[start // LANES : -(-(start + sums.shape[1]) // LANES)] | U(1)
            self._fill(sums, own, start % LANES)
            firsts = range(0, sums.shape[1], lanes)
            tallies = ((self._tally(sums[:, i : i + lanes]), start + i) for i in firsts)
            yield from stream(lambda each: task(*each), tallies, self._threads)

    def _fill(self, sums: Array, salts: Array, lane: int) -> None:
        """Write the running sums of some replicates, by part, replicate and point."""
        draw = partial(_draw, self._measures, salts, lane, sums.shape[1])
        drawn = self._store.map(draw, enumerate(self._slices))
        done, above = 0, np.zeros_like(sums[..., :1])
        for blocks, some in zip(self._slices, drawn, strict=True):
            sums[..., done : blocks.points.start] = above
            np.add(above, some, out=sums[..., blocks.points])
            done = blocks.points.stop
            above = sums[..., done - 1 : done].copy()
        sums[..., done:] = above
        if self._fixed.any():
            sums += self._fixed

    def _most(self, size: int) -> int:
        """Return the replicates, of so many bytes, to draw in one pass over the rows."""
        # The slices' sums take as much again. Fewer than LANES must divide them.
        room = max(_LEAST_PASS_BYTES, self._store.memory // 2)
        if room < LANES * size:
            return 1 << (max(1, room // size).bit_length() - 1)
        return LANES * max(1, min(8, min(room, _AMPLE_PASS_BYTES) // (LANES * size)))

    def _tally(self, sums: Array) -> Tally:
        drawn = dict(zip(self._measures.parts, sums, strict=True))
        nothing = np.broadcast_to(0.0, sums.shape[1:])
        cells = range(4 if any(self._measures.payload) else 2)
        tally = Tally(*(drawn.get(part, nothing) for part in cells))
        return tally._replace(unknown=drawn.get(_UNKNOWN))


def _survey(measures: _Measures, thresholds: Array, runs: Runs, _: None) -> tuple[_Blocks, Array]:
    """Return a slice's blocks, and by part their sums and how much of those is never drawn."""
    ends = [-float(run.scores[i]) for run in runs if len(run) for i in (0, len(run) - 1)]
    first, last = np.searchsorted(-thresholds, [min(ends), max(ends)]).tolist()
    bounds = [bounds_of(Run(np.asarray(run.scores)), thresholds[first:last]) for run in runs]
    sums = np.zeros((2, len(measures.parts), last - first + 1))
    for i, part in enumerate(measures.parts):
        values, own = measures.values(runs, part), bounds[_side(part)]
        sums[0, i] = block_sums(values, own)
        if (varying := measures.varying(runs[_side(part)], values)) is not values:
            sums[1, i] = sums[0, i] - block_sums(varying, own)
    return _Blocks(slice(first + 1, last + 2), [each[1:] for each in bounds]), sums


def _draw(
    measures: _Measures, salts: Array, lane: int, count: int, runs: Runs, blocks: _Blocks
) -> Array:
    """Return a slice's running sums by part, replicate and block, from the first salt's `lane`."""
    shape = len(measures.parts), count, len(blocks.ends[0])
    sums = alloc.empty(math.prod(shape), np.float64).reshape(shape)
    ids, ring = list(map(ids_of, runs)), _ring()[lane:]
    scratch = np.empty(LANES, np.uint32), np.empty(LANES)
    for out, part in zip(sums, measures.parts, strict=True):
        k = _side(part)
        values = measures.varying(runs[k], measures.values(runs, part))
        # After downsampling a class has one weight, and its draws can be counted as integers.
        alike = values is not None and len(values) > 0 and values.min() == values.max()
        each = frozen(np.empty(0) if values is None or alike else values)
        redraw(ids[k], each, frozen(blocks.ends[k]), ring, frozen(salts), *scratch, out)
        if values is not None and alike:
            out *= values[0]
    return sums


@cache
def _ring() -> Array:
    """Return Poisson(1) counts in their exact shares, shuffled, with the first ones repeated."""
    size = 1 << RING_BITS
    below = np.cumsum([size / math.e / math.factorial(k) for k in range(12)])
    ring = np.searchsorted(below, np.arange(size) + 0.5).astype(np.uint8)
    np.random.default_rng(0).shuffle(ring)
    return np.concatenate([ring, ring[: 2 * LANES]])
