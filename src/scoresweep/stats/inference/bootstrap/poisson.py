"""Poisson replicates of the counts at some thresholds.

In a replicate each independent unit appears a Poisson(1) number of times. A sum of Poissons is
Poisson, so independent rows need only one draw for each block between two thresholds. Clusters, and
rows that several models must share, are drawn one by one, in `unit_draws`.
"""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Protocol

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

Task = Callable[[Tally, int], Array]
"""Takes the tally of some replicates, and the number of the first."""


class Resampler(Protocol):
    """Gives tallies by replicate and point: flagging nothing, each threshold, and everything."""

    original: Tally
    """The log itself, as one replicate."""

    def map(self, task: Task, replicates: int, seed: int) -> Iterator[Array]:
        """Yield the task of a few replicates at a time. Threads do not change the draws."""
        ...


class ByBlocks:
    """Draws for independent rows, wherever they are kept.

    It is exact where a block's rows have one weight and one amount. Elsewhere the draws have the
    same means, variances and covariance as those of the rows one by one.
    """

    def __init__(self, result: Result, thresholds: Array, payload: Payload, unknown: bool) -> None:
        names = (
            "weight",
            result.squares[0],
            *(("amount", *result.squares[1:]) if any(payload) else ()),
        )
        self._sums = Sums(result.sweep, partial(_measures, names, payload)).blocks(thresholds)
        self._lanes, self._threads = max(1, CHUNK_CELLS // (len(thresholds) + 2)), result.threads
        self._unknown = []
        if unknown:
            self._unknown = [Sums(result.sweep, stored(names[:2]), 3).blocks(thresholds)[2]]
        self.original = _tally([sums[:3:2, None] for sums in (*self._sums, *self._unknown)])

    def map(self, task: Task, replicates: int, seed: int) -> Iterator[Array]:
        def chunk(start: int) -> Array:
            random = np.random.default_rng([seed, start])
            count, classes = min(self._lanes, replicates - start), (*self._sums, *self._unknown)
            return task(_tally([_draw_blocks(sums, random, count) for sums in classes]), start)

        return stream(chunk, range(0, replicates, self._lanes), self._threads)


def carried(payload: Carried, name: str, run: Run, positive: bool) -> Array | None:
    """Return a measure of a run whose amount is the payload."""
    w, a = MEASURES[name]
    if payload == "amount" or not a:
        return run.measure(name)
    if not callable(payload):
        return np.zeros(len(run))
    return times(payload(run, positive) ** a, run.measure("w2" if w == 2 else "weight"))


def _measures(
    names: tuple[str, ...], payload: Payload, run: Run, positive: bool
) -> list[Array | None]:
    return [carried(payload[not positive], name, run, positive) for name in names]


def _draw_blocks(sums: Array, random: np.random.Generator, count: int) -> Array:
    """Return one class's weights, and its amounts if it has any, by replicate and block."""
    used = np.flatnonzero(sums[0] > 0)
    weight, square, *money = sums[:, used]
    # Rounded, since the order of a sum must not tip NumPy into another algorithm for the draws.
    rows = np.maximum(np.round(weight * (weight / square), 6), 1e-6)
    draws = random.poisson(rows, (count, len(used)))
    drawn = np.zeros((1 + bool(money), count, sums.shape[1]))
    drawn[0][:, used] = draws * (weight / rows)
    if money:
        amount, product, amount_square = money
        slope = product / square
        means = np.maximum(amount + slope * weight * (draws / rows - 1), 0)
        # What the drawn weight leaves unexplained is a gamma, which is skewed like amounts.
        rest = amount_square - slope * product
        mixed = rest > 1e-9 * amount_square
        scale = rest[mixed] / amount[mixed]
        means[:, mixed] = scale * random.standard_gamma(np.round(means[:, mixed] / scale, 6))
        drawn[1][:, used] = means
    return drawn


def _tally(classes: list[Array]) -> Tally:
    """Return the running sums of each class's blocks, given by measure, replicate and block."""
    running = [np.zeros((*each.shape[:2], each.shape[2] + 1)) for each in classes]
    for blocks, sums in zip(classes, running, strict=True):
        np.cumsum(blocks, axis=2, out=sums[..., 1:])
    (tp, *tp_amount), (fp, *fp_amount), *unknown = running
    return Tally(tp, fp, *tp_amount, *fp_amount)._replace(
        unknown=unknown[0][0] if unknown else None
    )
