"""Replicates in which clusters, or rows that several models share, are drawn one by one.

A unit's draws follow from its id and the seed, so they add up slice by slice, in any process.
"""

import math
from collections.abc import Callable, Iterator
from functools import cache, partial
from typing import NamedTuple, TypeVar

import numpy as np

from scoresweep.engine import alloc
from scoresweep.engine.alloc import Array
from scoresweep.engine.result import Result
from scoresweep.engine.runs import Run, Runs
from scoresweep.engine.span import Tally
from scoresweep.engine.threads import stream
from scoresweep.engine.units.ids import ids_of, without_ids
from scoresweep.kernels.jit import U
from scoresweep.kernels.resampling import LANES, RING_BITS, redraw
from scoresweep.stats.curves.sums import block_sums, bounds_of
from scoresweep.stats.inference.bootstrap.block_draws import CHUNK_CELLS, payload_measure
from scoresweep.stats.inference.sampling_units import map_slices, scale, weights
from scoresweep.stats.metric import Payload

T = TypeVar("T")

_LEAST_PASS_BYTES = 16 << 20
"""Sums of this size can always be held."""
_AMPLE_PASS_BYTES = 48 << 20
"""Each pass reads the ids again, but larger sums than this cost more than that."""

_RUN_OF_FIELD = {"tp": 0, "fp": 1, "tp_amount": 0, "fp_amount": 1, "unknown": 2}
"""The run whose rows each field of a `Tally` adds up."""


class _Measures(NamedTuple):
    """What a replicate adds up. It is small, so tasks carry it to their slices."""

    payload: Payload
    counted: bool
    unknown: bool

    @property
    def fields(self) -> list[str]:
        """The fields of a `Tally` that are drawn."""
        fields = ["tp", "fp"]
        if self.payload[0]:
            fields.append("tp_amount")
        if self.payload[1]:
            fields.append("fp_amount")
        if self.unknown:
            fields.append("unknown")
        return fields

    def values(self, runs: Runs, field: str) -> Array | None:
        """Return what each entry adds to a field of the log's tally. None means that all add 1."""
        side = _RUN_OF_FIELD[field]
        if not field.endswith("_amount"):
            return weights(runs[side])
        run = without_ids(runs[side]).load()
        return payload_measure(self.payload[side], "amount", run, positive=side == 0)

    def varying(self, run: Run, values: Array | None) -> Array | None:
        """Return the part of the values that is drawn.

        Frequency weights vary less than they weigh. The rest is the same in every replicate.
        """
        if values is None or not self.counted or "weight" not in run.columns:
            return values
        return values / scale(run, counted=True)


class _SliceBlocks(NamedTuple):
    """How the thresholds cut one slice."""

    points: slice
    """The points of a tally at which its blocks end. The last may end in a later slice."""
    ends: list[Array]
    """Where each of its blocks ends, in each run."""


class _DrawnSlice(NamedTuple):
    """One slice's part in some replicates. The arrays are by field and replicate."""

    points: slice
    """The points of a tally from its first one up to the next slice's."""
    above: Array
    """The sums of all earlier slices."""
    sums: Array
    """Its own running sums, for each block."""


class ByUnits:
    """Draws for units. The same seed gives a unit the same draws in any model."""

    def __init__(self, result: Result, thresholds: Array, payload: Payload, unknown: bool) -> None:
        self._store = result.row_store()
        self._threads = result.threads
        self._measures = _Measures(payload, result.counted, unknown)
        self._slices = []
        sums = np.zeros((2, len(self._measures.fields), len(thresholds) + 2))
        for blocks, slice_sums in map_slices(result, partial(_survey, self._measures, thresholds)):
            self._slices.append(blocks)
            sums[..., blocks.points] += slice_sums
        whole, self._never_drawn = np.cumsum(sums, axis=-1)[:, :, None]
        self.original = self._tally(whole)

    def map(self, task: Callable[[Tally], T], replicates: int, seed: int) -> Iterator[T]:
        random = np.random.default_rng(seed)
        salts = random.integers(2**64, size=math.ceil(replicates / LANES), dtype=U) | U(1)
        fields, _, points = self._never_drawn.shape
        pass_size = min(replicates, self._replicates_per_pass(8 * fields * points))
        chunk_size = math.ceil(2 * CHUNK_CELLS / points)

        def run_chunk(drawn: list[_DrawnSlice], start: int) -> T:
            return task(self._tally(self._joined(drawn, slice(start, start + chunk_size))))

        for start in range(0, replicates, pass_size):
            count = min(pass_size, replicates - start)
            pass_salts = salts[start // LANES : math.ceil((start + count) / LANES)]
            drawn = self._draw_slices(pass_salts, start % LANES, count)
            yield from stream(partial(run_chunk, drawn), range(0, count, chunk_size), self._threads)
            del drawn  # This frees the sums before the next pass.

    def _draw_slices(self, salts: Array, first_lane: int, count: int) -> list[_DrawnSlice]:
        """Draw so many replicates. Return the slices in which some point of a tally lies."""
        draw = partial(_draw, self._measures, salts, first_lane, count)
        all_sums = self._store.map(draw, enumerate(self._slices))
        next_starts = [blocks.points.start for blocks in self._slices[1:]]
        next_starts.append(self._never_drawn.shape[-1])
        above = np.zeros((len(self._measures.fields), count, 1))
        drawn = []
        for blocks, next_start, sums in zip(self._slices, next_starts, all_sums, strict=True):
            if blocks.points.start < next_start:
                drawn.append(_DrawnSlice(slice(blocks.points.start, next_start), above, sums))
            above = above + sums[..., -1:]
        return drawn

    def _joined(self, drawn: list[_DrawnSlice], replicates: slice) -> Array:
        """Return the running sums of a few replicates, by field, replicate and point."""
        fields, count, _ = drawn[0].above[:, replicates].shape
        joined = np.empty((fields, count, self._never_drawn.shape[-1]))
        joined[..., : drawn[0].points.start] = 0
        for points, above, sums in drawn:
            out = joined[..., points]
            known = min(out.shape[-1], sums.shape[-1])
            np.add(above[:, replicates], sums[:, replicates, :known], out=out[..., :known])
            if known < out.shape[-1]:  # These points lie between this slice and the next.
                out[..., known:] = out[..., known - 1 : known]
        if self._never_drawn.any():
            joined += self._never_drawn
        return joined

    def _replicates_per_pass(self, replicate_bytes: int) -> int:
        """Return how many replicates to draw in one pass over the rows."""
        room = max(_LEAST_PASS_BYTES, self._store.memory // 2)  # the tasks take the rest
        if room < LANES * replicate_bytes:  # a power of two, which divides LANES
            return 1 << (max(1, room // replicate_bytes).bit_length() - 1)
        windows = min(room, _AMPLE_PASS_BYTES) // (LANES * replicate_bytes)
        return LANES * max(1, min(8, windows))

    def _tally(self, sums: Array) -> Tally:
        fields = dict(zip(self._measures.fields, sums, strict=True))
        if any(self._measures.payload):
            nothing = np.broadcast_to(0.0, sums.shape[1:])
            fields = {"tp_amount": nothing, "fp_amount": nothing} | fields
        return Tally(**fields)


def _survey(
    measures: _Measures, thresholds: Array, runs: Runs, _: None
) -> tuple[_SliceBlocks, Array]:
    """Return a slice's blocks, their sums by field, and how much of those is never drawn."""
    highest = max(float(run.scores[0]) for run in runs if len(run))
    lowest = min(float(run.scores[len(run) - 1]) for run in runs if len(run))
    first, last = np.searchsorted(-thresholds, [-highest, -lowest]).tolist()
    bounds = [bounds_of(Run(np.asarray(run.scores)), thresholds[first:last]) for run in runs]
    sums = np.zeros((2, len(measures.fields), last - first + 1))
    whole, never_drawn = sums
    for index, field in enumerate(measures.fields):
        side = _RUN_OF_FIELD[field]
        values = measures.values(runs, field)
        whole[index] = block_sums(values, bounds[side])
        varying = measures.varying(runs[side], values)
        if varying is not values:
            never_drawn[index] = whole[index] - block_sums(varying, bounds[side])
    ends = [run_bounds[1:] for run_bounds in bounds]
    return _SliceBlocks(slice(first + 1, last + 2), ends), sums


def _draw(
    measures: _Measures, salts: Array, first_lane: int, count: int, runs: Runs, blocks: _SliceBlocks
) -> Array:
    """Return a slice's running sums by field, replicate and block."""
    shape = len(measures.fields), count, len(blocks.ends[0])
    sums = alloc.empty(math.prod(shape), np.float64).reshape(shape)
    ids = [ids_of(run) for run in runs]
    ring = _ring()[first_lane:]
    lane_counts, lane_sums = np.empty(LANES, np.uint32), np.empty(LANES)
    for out, field in zip(sums, measures.fields, strict=True):
        side = _RUN_OF_FIELD[field]
        values = measures.varying(runs[side], measures.values(runs, field))
        # After downsampling a class has one weight, and its draws can be counted as integers.
        common_value = None
        if values is not None and len(values) > 0 and values.min() == values.max():
            common_value, values = values[0], None
        row_values = np.empty(0) if values is None else values
        ends = blocks.ends[side]
        redraw(ids[side], row_values, ends, ring, salts, lane_counts, lane_sums, out)
        if common_value is not None:
            out *= common_value
    return sums


@cache
def _ring() -> Array:
    """Return Poisson(1) counts in their exact shares, shuffled, with the first ones repeated."""
    size = 1 << RING_BITS
    at_most = np.cumsum([size / math.e / math.factorial(count) for count in range(12)])
    ring = np.searchsorted(at_most, np.arange(size) + 0.5).astype(np.uint8)
    np.random.default_rng(0).shuffle(ring)
    return np.concatenate([ring, ring[: 2 * LANES]])
