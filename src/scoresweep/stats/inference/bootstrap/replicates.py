"""The values of metrics on bootstrap replicates of a log."""

from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from scoresweep.core import progress
from scoresweep.engine.alloc import Array
from scoresweep.engine.result import Result
from scoresweep.engine.span import Tally
from scoresweep.stats.curves.sums import Sums, stored
from scoresweep.stats.inference.bootstrap.block_draws import ByBlocks, Resampler
from scoresweep.stats.inference.bootstrap.thresholds import threshold_grid
from scoresweep.stats.inference.bootstrap.unit_draws import ByUnits
from scoresweep.stats.metric import CurveMetric, Curves, Metric, Payload


class Gains(NamedTuple):
    """For a metric that is a best over thresholds: how much better each replicate is than the log.

    A loss is a negative gain, whichever way the metric is better.
    """

    at_best: Array
    """The replicate at its best threshold, against the log at its own."""
    at_replicate_threshold: Array
    """Both at the replicate's best threshold. This is Efron's optimism."""
    at_log_threshold: Array
    """Both at the log's best threshold."""


@dataclass(frozen=True)
class Replicates:
    """One metric on the replicates of one log."""

    metric: CurveMetric
    values: Array
    """NaN where the metric is undefined."""
    gains: Gains | None
    """Only for the metrics that were named as `optima`."""
    log: Tally
    """The log itself at the replicates' thresholds, as one curve."""
    unit: Tally
    """The weight and the amount of one effective row of each class."""
    curves: Callable[[Tally], Curves]
    """Makes curves of tallies at the replicates' thresholds."""


def replicate(
    result: Result,
    metrics: Iterable[Metric],
    replicates: int,
    seed: int,
    *,
    paired: bool = False,
    optima: Collection[Metric] = (),
) -> dict[Metric, Replicates]:
    """Return the replicates of each metric.

    With `paired`, the same seed draws the same rows for each model of a comparison.
    """
    by_units = paired or result.provenance.clustered
    # A unit's draws do not depend on the thresholds, so metrics can share them. A block's do, and
    # a metric's digits must not change with its company.
    batches: dict[Metric | None, list[CurveMetric]] = {}
    for metric in dict.fromkeys(metrics):
        assert isinstance(metric, CurveMetric), f"{metric.name} declares no replicates"
        carries_a_loss = callable(metric.payload(result.provenance)[0])
        shares_draws = by_units and not carries_a_loss
        batches.setdefault(None if shares_draws else metric, []).append(metric)
    return {
        drawn.metric: drawn
        for batch in batches.values()
        for drawn in _replicate_batch(result, batch, by_units, replicates, seed, optima)
    }


def _replicate_batch(
    result: Result,
    metrics: list[CurveMetric],
    by_units: bool,
    replicates: int,
    seed: int,
    optima: Collection[Metric],
) -> list[Replicates]:
    """Return the replicates of some metrics that share their draws."""
    thresholds, complete = threshold_grid(result, metrics)
    unknown = result.provenance.has_unknown and any(metric.uses_volume for metric in metrics)
    kind = ByUnits if by_units else ByBlocks
    resampler: Resampler = kind(result, thresholds, _shared_payload(result, metrics), unknown)
    volume_shares = None
    if unknown and result.provenance.has_control:
        volume_shares = _volume_shares(result, thresholds)
    curves_of = partial(_curves, result, thresholds, volume_shares)
    log = curves_of(resampler.original)
    log_merits = {metric: metric.merits(log)[0] for metric in metrics if metric in optima}

    def measure(flagged: Tally) -> tuple[Tally, list[Array]]:
        """Return the totals of some replicates, and each metric's values with any gains."""
        curves = curves_of(flagged)
        figures = [
            _best_and_gains(metric, curves, log_merits[metric])
            if metric in log_merits
            else metric.of_curves(curves)[None]
            for metric in metrics
        ]
        return flagged.pick(np.s_[:, [-1]]), figures

    totals, chunks, done = [], [], 0
    for total, chunk in resampler.map(measure, replicates, seed):
        totals.append(total)
        chunks.append(chunk)
        done += len(total.tp)
        progress.report("resampling", done, replicates)

    unit = _effective_row(result, log.total, totals)
    drawn = []
    for metric, figures in zip(metrics, zip(*chunks, strict=True), strict=True):
        values, *gain_rows = np.concatenate(figures, axis=1)
        gains = Gains(*gain_rows) if gain_rows else None
        if unknown or not complete:
            # What skipping thresholds does to the log, it does to its replicates.
            values = values + np.nan_to_num(metric.value(result) - metric.of_curves(log))
        drawn.append(Replicates(metric, values, gains, log.flagged, unit, curves_of))
    return drawn


def _shared_payload(result: Result, metrics: list[CurveMetric]) -> Payload:
    """Return what each class must carry for all these metrics."""
    payloads = [metric.payload(result.provenance) for metric in metrics]
    of_positives = next((positives for positives, _ in payloads if positives), None)
    of_negatives = next((negatives for _, negatives in payloads if negatives), None)
    return of_positives, of_negatives


def _best_and_gains(metric: CurveMetric, curves: Curves, log_merits: Array) -> Array:
    """Return the replicates' values in the first row, and the fields of `Gains` in the others."""
    merits = metric.merits(curves)
    chosen = merits.argmax(axis=1)
    best = merits[np.arange(len(merits)), chosen]
    log_point = log_merits.argmax()
    log_best = log_merits[log_point]
    at_log_point = merits[:, log_point]
    chosen[at_log_point == best] = log_point  # a tie is no reason to choose again
    best[np.isinf(best)] = np.nan
    with np.errstate(invalid="ignore"):
        gains = np.array([best - log_best, best - log_merits[chosen], at_log_point - log_best])
    # Where a threshold breaks a constraint in only one of the two, each keeps its own.
    gains = np.where(np.isfinite(gains), gains, gains[0])
    return np.vstack([metric.traits.better * best, gains])


def _effective_row(result: Result, log_total: Tally, drawn_totals: list[Tally]) -> Tally:
    """Return the size of the equal, independent rows whose total would vary as each class's does.

    That is the variance of the total over the total, so it allows for weights and clusters.
    """
    sizes = {}
    for field in ("tp", "fp", "tp_amount", "fp_amount"):
        if getattr(log_total, field) is not None:
            total = getattr(log_total, field).item()
            drawn = np.concatenate([getattr(chunk, field) for chunk in drawn_totals])
            sizes[field] = np.mean((drawn - total) ** 2) / total if total > 0 else 0.0
    if result.counted:
        sizes |= {"tp": 1.0, "fp": 1.0}
    return Tally(**sizes)


def _volume_shares(result: Result, thresholds: Array) -> Array:
    """Return the volume of a unit of weight, by class and block.

    A control row weighs more in its cell than in the volume. Between two thresholds, a class's
    volume is taken to be drawn in proportion to its weight.
    """
    sums = Sums(result.sweep, stored(["weight", "volume"])).blocks(thresholds)
    weight, volume = sums[:, 0], sums[:, 1]
    return volume / np.where(weight > 0, weight, 1)


def _curves(
    result: Result, thresholds: Array, volume_shares: Array | None, flagged: Tally
) -> Curves:
    if volume_shares is not None:
        blocks = np.diff(flagged.tp) * volume_shares[0] + np.diff(flagged.fp) * volume_shares[1]
        volume = np.zeros(flagged.tp.shape)
        np.cumsum(blocks, axis=1, out=volume[:, 1:])
        flagged = flagged._replace(volume=volume)
    return Curves(flagged, result.provenance, result.provenance.days, thresholds)
