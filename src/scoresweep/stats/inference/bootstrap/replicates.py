"""The values of metrics on bootstrap replicates of a log."""

from collections.abc import Callable, Iterable
from functools import partial

import numpy as np

from scoresweep.core import progress
from scoresweep.engine.alloc import Array
from scoresweep.engine.result import Result
from scoresweep.engine.span import Tally
from scoresweep.stats.curves.sums import Sums, stored
from scoresweep.stats.inference.bootstrap.block_draws import ByBlocks, Resampler
from scoresweep.stats.inference.bootstrap.thresholds import threshold_grid
from scoresweep.stats.inference.bootstrap.unit_draws import ByUnits
from scoresweep.stats.inference.bootstrap.unseen_rows import UnseenAmounts, UnseenNegative
from scoresweep.stats.metric import Carried, CurveMetric, Curves, Metric, Payload


def replicate(
    result: Result,
    metrics: Iterable[Metric],
    replicates: int,
    seed: int,
    *,
    paired: bool = False,
    unseen: bool = False,
) -> dict[Metric, Array]:
    """Return each metric's value in each replicate; NaN where it is undefined.

    With `paired`, the same seed draws the same rows for each model of a comparison. With
    `unseen`, a replicate also has rows that the log has not, as an interval needs.
    """
    by_units = paired or result.provenance.clustered
    # A unit's draws do not depend on the thresholds, so metrics can share them. A block's do, and
    # a metric's digits must not change with its company.
    sharing: dict[object, list[CurveMetric]] = {}
    for metric in dict.fromkeys(metrics):
        assert isinstance(metric, CurveMetric), f"{metric.name} declares no replicates"
        alone = callable(metric.payload(result.provenance)[0]) or not by_units
        sharing.setdefault(metric if alone else None, []).append(metric)
    values: dict[Metric, Array] = {}
    for some in sharing.values():
        kind = ByUnits if by_units else ByBlocks
        drawn = _replicate(result, some, kind, replicates, seed, unseen)
        values.update(zip(some, drawn, strict=True))
    return values


def _replicate(
    result: Result,
    metrics: list[CurveMetric],
    kind: type[ByUnits | ByBlocks],
    replicates: int,
    seed: int,
    unseen: bool,
) -> Array:
    provenance = result.provenance
    thresholds, complete = threshold_grid(result, metrics)
    payloads = [metric.payload(provenance) for metric in metrics]
    payload: Payload = _any_of(payloads, 0), _any_of(payloads, 1)
    unknown = provenance.has_unknown and any(metric.uses_volume for metric in metrics)
    resampler: Resampler = kind(result, thresholds, payload, unknown)
    with_volume = (
        volume_of_cells(result, thresholds) if unknown and provenance.has_control else None
    )
    amounts = UnseenAmounts(result, payload if unseen else (None, None), replicates, seed)
    exposed = [unseen and metric.rests_on_top_negatives for metric in metrics]
    negative = UnseenNegative(result, replicates, seed) if any(exposed) else None

    def values(flagged: Tally, start: int | None = None) -> Array:
        """Without the number of the first replicate, the tally is the log's own."""
        tallies = [with_volume(flagged) if with_volume else flagged] * 2
        if start is not None:
            flagged = amounts.added(tallies[0], start)
            tallies = [flagged, negative.added(flagged, start) if negative else flagged]
        curves = [Curves(each, provenance, provenance.days, thresholds) for each in tallies]
        return np.array([m.of_curves(curves[k]) for m, k in zip(metrics, exposed, strict=True)])

    chunks, done = [], 0
    for chunk in resampler.map(values, replicates, seed):
        chunks.append(chunk)
        progress.report("resampling", done := done + chunk.shape[1], replicates)
    drawn = np.concatenate(chunks, axis=1)
    # What skipping thresholds does to the log, it does to its replicates.
    if unknown or not complete:
        exact = np.array([[metric.value(result)] for metric in metrics])
        drawn += np.nan_to_num(exact - values(resampler.original))
    return drawn


def _any_of(payloads: list[Payload], side: int) -> Carried:
    return next((each[side] for each in payloads if each[side]), None)


def volume_of_cells(result: Result, thresholds: Array) -> Callable[[Tally], Tally]:
    """Return a function that gives replicates the volume of their labelled rows.

    A control row weighs more in its cell than in the volume. Between two thresholds, a class's
    volume is taken to be drawn in proportion to its weight.
    """
    weight, volume = (
        Sums(result.sweep, stored(["weight", "volume"])).blocks(thresholds).swapaxes(0, 1)
    )
    return partial(_with_volume, volume / np.where(weight > 0, weight, 1))


def _with_volume(shares: Array, flagged: Tally) -> Tally:
    volume = np.zeros(flagged.tp.shape)
    blocks = np.diff(flagged.tp) * shares[0] + np.diff(flagged.fp) * shares[1]
    np.cumsum(blocks, axis=1, out=volume[:, 1:])
    return flagged._replace(volume=volume)
