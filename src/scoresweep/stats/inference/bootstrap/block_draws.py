"""Replicates of independent rows.

A sum of Poisson counts is a Poisson count, so the rows of a block between two thresholds need only
one draw. Clusters, and rows that several models share, are drawn one by one in `unit_draws`.
"""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Protocol, TypeVar

import numpy as np

from scoresweep.engine.alloc import Array
from scoresweep.engine.result import Result
from scoresweep.engine.runs import MEASURES, Run
from scoresweep.engine.span import Tally
from scoresweep.engine.threads import stream
from scoresweep.stats.curves.sums import Sums, stored, times
from scoresweep.stats.metric import Carried, Payload

CHUNK_CELLS = 1 << 16
"""About the replicates times thresholds of one tally, so that its metrics stay in the cache."""

T = TypeVar("T")


class Resampler(Protocol):
    """Gives tallies by replicate and point: flagging nothing, each threshold, and everything."""

    original: Tally
    """The log itself, as one replicate."""

    def map(self, task: Callable[[Tally], T], replicates: int, seed: int) -> Iterator[T]:
        """Yield the task of a few replicates at a time. Threads do not change the draws."""
        ...


class ByBlocks:
    """Draws for independent rows, wherever they are kept.

    It is exact where a block's rows have one weight and one amount. Elsewhere the draws have the
    same means, variances and covariance as those of the rows one by one.
    """

    def __init__(self, result: Result, thresholds: Array, payload: Payload, unknown: bool) -> None:
        weight_names = ["weight", result.squares[0]]
        amount_names = ["amount", *result.squares[1:]] if any(payload) else []
        measures = partial(_payload_measures, weight_names + amount_names, payload)
        self._sums_by_class = list(Sums(result.sweep, measures).blocks(thresholds))
        if unknown:
            of_all_classes = Sums(result.sweep, stored(weight_names), classes=3).blocks(thresholds)
            self._sums_by_class.append(of_all_classes[2])
        self._chunk_size = max(1, CHUNK_CELLS // (len(thresholds) + 2))
        self._threads = result.threads
        # Measure 0 is the weight and measure 2, if it is there, the amount.
        self.original = _running_tally([sums[:3:2, None] for sums in self._sums_by_class])

    def map(self, task: Callable[[Tally], T], replicates: int, seed: int) -> Iterator[T]:
        def run_chunk(start: int) -> T:
            random = np.random.default_rng([seed, start])
            count = min(self._chunk_size, replicates - start)
            drawn = [_draw_blocks(sums, random, count) for sums in self._sums_by_class]
            return task(_running_tally(drawn))

        return stream(run_chunk, range(0, replicates, self._chunk_size), self._threads)


def payload_measure(payload: Carried, name: str, run: Run, positive: bool) -> Array | None:
    """Return a measure of a run, with the payload in place of its amount."""
    weight_power, amount_power = MEASURES[name]
    if payload == "amount" or amount_power == 0:
        return run.measure(name)
    if not callable(payload):
        return np.zeros(len(run))
    weights = run.measure("w2" if weight_power == 2 else "weight")
    return times(payload(run, positive) ** amount_power, weights)


def _payload_measures(
    names: list[str], payload: Payload, run: Run, positive: bool
) -> list[Array | None]:
    carried = payload[0] if positive else payload[1]
    return [payload_measure(carried, name, run, positive) for name in names]


def _draw_blocks(sums: Array, random: "np.random.Generator", count: int) -> Array:
    """Return one class's weights, and its amounts if it has any, by replicate and block."""
    filled = np.flatnonzero(sums[0] > 0)
    weight, weight_variance, *money = sums[:, filled]
    # Rounded, since the order of a sum must not tip NumPy into another algorithm for the draws.
    effective_rows = np.maximum(np.round(weight * (weight / weight_variance), 6), 1e-6)
    drawn_rows = random.poisson(effective_rows, (count, len(filled)))
    drawn = np.zeros((2 if money else 1, count, sums.shape[1]))
    drawn[0][:, filled] = drawn_rows * (weight / effective_rows)
    if money:
        amount, covariance, amount_variance = money
        slope = covariance / weight_variance
        amounts = np.maximum(amount + slope * weight * (drawn_rows / effective_rows - 1), 0)
        # What the drawn weight leaves unexplained is a gamma variable, skewed as amounts are.
        unexplained = amount_variance - slope * covariance
        varies = unexplained > 1e-9 * amount_variance
        scale = unexplained[varies] / amount[varies]
        amounts[:, varies] = scale * random.standard_gamma(np.round(amounts[:, varies] / scale, 6))
        drawn[1][:, filled] = amounts
    return drawn


def _running_tally(blocks_by_class: list[Array]) -> Tally:
    """Return the running sums of each class's blocks, given by measure, replicate and block."""
    running = []
    for blocks in blocks_by_class:
        measures, replicates, block_count = blocks.shape
        sums = np.zeros((measures, replicates, block_count + 1))
        np.cumsum(blocks, axis=2, out=sums[..., 1:])
        running.append(sums)
    positives, negatives = running[:2]
    has_amounts = len(positives) > 1
    return Tally(
        tp=positives[0],
        fp=negatives[0],
        tp_amount=positives[1] if has_amounts else None,
        fp_amount=negatives[1] if has_amounts else None,
        unknown=running[2][0] if len(running) > 2 else None,
    )
