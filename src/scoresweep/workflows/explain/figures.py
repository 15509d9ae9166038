"""The exact figures of the slices that were named, and the day on which each one changed."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import date
from functools import partial

import numpy as np

from scoresweep.core.provenance import Provenance
from scoresweep.core.quantities import ratio
from scoresweep.engine.alloc import Array
from scoresweep.scan.columns.temporal import day_number
from scoresweep.stats.inference import two_rates
from scoresweep.workflows.explain.facets import Levels, Slice, conditions
from scoresweep.workflows.explain.kept_rows import Block
from scoresweep.workflows.explain.passes import Passes
from scoresweep.workflows.explain.question import ExplainQuestion
from scoresweep.workflows.explain.search import Finding
from scoresweep.workflows.explain.tables import bucket_sums, selected

_WEIGHT, _SQUARES, _AMOUNT = range(3)


@dataclass(frozen=True)
class NamedSlice:
    """A slice's figures. They are of all its rows, even those that another slice has too."""

    conditions: list[str]
    rows: int
    positives: int
    error_rate: float
    expected_rate: float
    excess: float
    excess_amount: float | None
    p_value: float
    onset: date | None
    daily_rates: dict[date, float]
    """The rate of errors on each day that has cases."""


def named_slices(
    findings: Sequence[Finding], passes: Passes, question: ExplainQuestion, provenance: Provenance
) -> list[NamedSlice]:
    """Return the figures of each slice, with the largest excess first."""
    if not findings:
        return []
    all_parts = [finding.parts for finding in findings]
    days = sorted(provenance.day_set)
    day_numbers = np.array([day_number(day) for day in days], np.int32)
    sums_by_day = partial(_sums_by_day, day_numbers, provenance.weight_kind == "sampling")
    tallies = passes.total(partial(_rows_and_positives, all_parts), all_rows=True)
    clustered = provenance.clustered
    since = question.since
    first_late = 0 if since is None else sum(1 for day in days if day < since)
    if since is None:
        unnamed = passes.total(partial(sums_by_day, (), all_parts)).sum(axis=1)

    slices = []
    for finding, (rows, positives) in zip(findings, tallies.tolist(), strict=True):
        by_day = passes.total(partial(sums_by_day, finding.parts, []))
        sums = by_day[:, first_late:].sum(axis=1)
        reference = unnamed if since is None else by_day[:, :first_late].sum(axis=1)
        expected = ratio(reference[:, 1], reference.sum(axis=1))
        excess = sums[:, 1] - expected * sums.sum(axis=1)
        rates = ratio(by_day[_WEIGHT, :, 1], by_day[_WEIGHT].sum(axis=1)).tolist()
        buckets_from = partial(_buckets_from, passes, finding.parts, day_numbers)
        onset = _onset(
            by_day, excess[_WEIGHT] > 0, question.level, buckets_from if clustered else None
        )
        slices.append(
            NamedSlice(
                conditions=conditions(finding.parts, passes.facets),
                rows=rows,
                positives=positives,
                error_rate=float(sums[_WEIGHT, 1] / sums[_WEIGHT].sum()),
                expected_rate=float(expected[_WEIGHT]),
                excess=float(excess[_WEIGHT]),
                excess_amount=float(excess[_AMOUNT]) if provenance.has_amount else None,
                p_value=finding.p_value,
                onset=None if onset is None else days[onset],
                daily_rates={
                    day: rate for day, rate in zip(days, rates, strict=False) if not np.isnan(rate)
                },
            )
        )
    return sorted(slices, key=lambda named: -abs(named.excess))


def _buckets_from(passes: Passes, parts: Slice, days: Array, place: int) -> Array:
    buckets: Array = passes.total(partial(bucket_sums, parts, [], int(days[place])))
    return buckets


def _onset(
    by_day: Array, rose: bool, level: float, buckets_from: Callable[[int], Array] | None
) -> int | None:
    """Return the place of the day on which the errors likeliest rose, or fell, if one stands out.

    With clusters, `buckets_from` gives the slice's `bucket_sums` before and from a day.
    """
    filled = np.flatnonzero(by_day[_WEIGHT].sum(axis=1))
    if len(filled) < 2:
        return None
    by_day = by_day[:, filled]
    before = np.cumsum(by_day[:, :-1], axis=1)
    after = np.cumsum(by_day[:, :0:-1], axis=1)[:, ::-1]
    weights, squares, _ = np.stack([before, after], axis=1).swapaxes(-1, -2)
    counts = weights / two_rates.row_weights(weights, squares)
    if not rose:
        counts = counts[:, ::-1]
    split = int(np.argmax(two_rates.log_likelihood_ratio(counts)))
    onset = int(filled[split + 1])
    effect = 1.0
    if buckets_from is not None:
        effect = two_rates.design_effect(buckets_from(onset), squares[..., split])
    p_value = two_rates.fisher_p_value(counts[..., split] / effect) * (len(filled) - 1)
    return onset if p_value <= 1 - level else None


def _sums_by_day(
    days: Array,
    is_sample: bool,
    within: Slice,
    without: Sequence[Slice],
    levels: Levels,
    block: Block,
) -> Array:
    """Return the weight, its variance and the amount of some cases, by day and outcome."""
    block = selected(within, without, levels, block, ("slot", "day", "weight", "amount"))
    cells = (np.asarray(block["slot"]) & 1).astype(np.intp)
    if len(days):
        cells += 2 * np.searchsorted(days, np.asarray(block["day"]))
    size = 2 * max(1, len(days))
    weight = np.asarray(block["weight"]) if "weight" in block else None
    sums = np.zeros((3, size))
    sums[_WEIGHT] = sums[_SQUARES] = np.bincount(cells, weight, size)
    if weight is not None and is_sample:
        sums[_SQUARES] = np.bincount(cells, weight**2, size)
    if "amount" in block:
        amount = np.asarray(block["amount"])
        sums[_AMOUNT] = np.bincount(cells, amount if weight is None else amount * weight, size)
    return sums.reshape(3, -1, 2)


def _rows_and_positives(slices: Sequence[Slice], levels: Levels, block: Block) -> Array:
    tally = np.asarray(block["tally"])
    is_counted, is_positive = tally > 0, tally == 2
    counts = []
    for parts in slices:
        inside = levels.in_slice(block, parts)
        counts.append([np.count_nonzero(inside & rows) for rows in (is_counted, is_positive)])
    return np.array(counts)
