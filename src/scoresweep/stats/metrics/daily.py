"""Metrics of each day's highest rows. A sweep has no days, so these read the source again.

Review each day's highest cards, and never again one that was found to be positive.
"""

import math
from abc import abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np

from scoresweep.core import progress
from scoresweep.core.confusion import Matrix
from scoresweep.core.errors import InputError
from scoresweep.core.options import period_of_per, split_period
from scoresweep.core.quantities import HIGHER, SHARE, Quantity, Traits, ratio
from scoresweep.engine.alloc import Array
from scoresweep.engine.grouped_result import GroupedResult
from scoresweep.engine.result import Result
from scoresweep.engine.runs import Runs
from scoresweep.engine.span import Tally
from scoresweep.engine.units.ids import ids_of
from scoresweep.stats.curves import ranks
from scoresweep.stats.inference.methods import Jackknife
from scoresweep.stats.metric import Method, Metric
from scoresweep.stats.metrics.whole_log import register


class _Leaders(NamedTuple):
    """The highest cards of a slice that are not yet caught."""

    scores: Array
    """Distinct and falling. There are enough to fill the day's places."""
    cards: Array
    positives: Array
    """These two count the cards at each score."""
    positive_scores: Array
    positive_ids: Array
    """Of the highest positives, as many as there are places."""
    lowest: float
    """Of the whole slice. A later one may share it."""


def positives_by_day(places: float, days: Iterable[Result]) -> Iterator[float]:
    """Yield the positives in each day's places. The days have their cards' ids, and are in order.

    A tie at the cut counts in proportion, and its cards are not caught.
    """
    caught = np.empty(0, np.uint64)
    for day in days:
        store, found = day.row_store(), list[_Leaders]()
        for index in range(len(store)):
            found += store.map(_leaders, [(index, (int(places) + 1, caught))])
            negated, inverse = np.unique(-np.hstack([e.scores for e in found]), return_inverse=True)
            cards = np.bincount(inverse, np.hstack([each.cards for each in found]))
            shares = np.clip((places - np.cumsum(cards) + cards) / cards, 0, 1)
            if cards[-negated > found[-1].lowest].sum() >= places:
                break
        yield float(shares[inverse] @ np.hstack([each.positives for each in found]))
        whole = -negated[shares == 1]
        new = (each.positive_ids[np.isin(each.positive_scores, whole)] for each in found)
        caught = np.concatenate([caught, *new])


def _leaders(runs: Runs, asked: tuple[int, Array]) -> _Leaders:
    most, caught = asked
    left = [~np.isin(ids_of(run), caught) for run in runs]
    scores = [np.asarray(run.scores, np.float64)[own] for run, own in zip(runs, left, strict=True)]
    falling = -np.unique(-np.hstack([each[:most] for each in scores]))[:most]
    counts = [
        np.searchsorted(-each, -falling, "right") - np.searchsorted(-each, -falling)
        for each in scores
    ]
    lowest = min(float(run.scores[len(run) - 1]) for run in runs if len(run))
    ids = ids_of(runs.positives)[left[0]]
    return _Leaders(
        falling, np.sum(counts, axis=0), counts[0], scores[0][:most], ids[:most], lowest
    )


@dataclass(frozen=True)
class DailyMetric(Metric):
    """A formula on the sums, over the days that have rows, of some figures of each."""

    top_per_day: float
    rereads = has_budget = uses_volume = True

    def __post_init__(self) -> None:
        if not 1 <= self.top_per_day < math.inf:
            raise InputError(f"at least 1 row a day: {self.name}(top_per_day=100)")

    @abstractmethod
    def of_days(self, days: Iterable[Result]) -> Array:
        """Return the figures by day, given the days in order."""

    @abstractmethod
    def of_sums(self, sums: Array, result: Result, share: float) -> Any:
        """Return the value for figures, along the last axis, that cover this share of the days."""

    def cluster(self, result: Result) -> str | None:
        """The column whose ids `of_days` needs."""
        return None

    @property
    def method(self) -> Method:  # type: ignore[override]
        return Jackknife(self.value, self._without_each_day)

    def value(self, result: Result) -> float:
        return float(self.of_sums(self._figures(result).sum(axis=0), result, 1))

    def of_groups(self, groups: GroupedResult) -> Array:
        return np.array([self.value(groups[number]) for number in range(len(groups))])

    def _without_each_day(self, result: Result) -> Array:
        figures = self._figures(result)
        if len(figures) < 2:
            return np.empty(0)
        return np.asarray(self.of_sums(figures.sum(axis=0) - figures, result, 1 - 1 / len(figures)))

    def _figures(self, result: Result) -> Array:
        rereading = result.rereading
        key = type(self), self.top_per_day, rereading.group is None
        if key not in rereading.known:
            rereading.known[key] = self._read(result)
        counts, figures = rereading.known[key][rereading.target][rereading.group or 0]
        if counts != result.sweep.counts:
            raise InputError(
                "The source gave other rows for top_per_day than it did for the result: it has "
                "changed, or can be read only once. Evaluate a copy that stays as it is."
            )
        return figures  # type: ignore[no-any-return]

    def _read(self, result: Result) -> list[list[tuple[tuple[int, ...], Array]]]:
        """Return, by model and by group, the rows of each class and the figures by day."""
        settings, found = result.provenance.options, []
        day = f"day({(period_of_per(settings) or [settings.get('time')])[0]})"
        with ExitStack() as stack:
            models, by = result.rereading.by_day("top_per_day", day, self.cluster(result))
            for cells in models:
                stack.callback(cells.overall.close)
                found.append([self._of_group(cells, each) for each in _groups(cells, by)])
        return found

    def _of_group(self, cells: GroupedResult, days: Sequence[int]) -> tuple[tuple[int, ...], Array]:
        with progress.silenced():
            figures = self.of_days(cells[number] for number in days)
        progress.report("ranking each day", days[-1] + 1, len(cells))
        return tuple(int(each[days].sum()) for each in cells.figures[:3]), figures


def _groups(cells: GroupedResult, parts: int) -> list[list[int]]:
    """Return the numbers of the cells that share the first parts of their keys."""
    same = groupby(range(len(cells)), lambda number: cells.key_tuples[number][:parts])
    return [list(numbers) for _, numbers in same]


@dataclass(frozen=True)
class TopPerDay(DailyMetric):
    """A quantity when each day's highest rows are flagged: `precision(top_per_day=100)`."""

    quantity: Quantity

    @property
    def traits(self) -> Traits:  # type: ignore[override]
        return self.quantity.traits

    @property
    def needs(self) -> frozenset[str]:
        return super().needs | ({"amount"} if self.quantity.money else set())

    def of_days(self, days: Iterable[Result]) -> Array:
        """They are the flagged `Tally`, and then the total one, with NaN for None."""
        tallies = ((ranks.top(day, np.array([self.top_per_day]))[1].pick(0), day) for day in days)
        return np.array([[*flagged, *day.sweep.total] for flagged, day in tallies], np.float64)

    def of_sums(self, sums: Array, result: Result, share: float) -> Any:
        return self.quantity.of(self._matrix(sums / share, result))

    def why_undefined(self, result: Result) -> str:
        return self.quantity.traits.undefined(self._matrix(self._figures(result).sum(0), result))

    def _matrix(self, sums: Array, result: Result) -> Matrix[Any]:
        fields = [None if np.isnan(each).any() else each for each in np.moveaxis(sums, -1, 0)]
        flagged, total = fields[: len(Tally._fields)], fields[len(Tally._fields) :]
        return Matrix(flagged, total, result.provenance.costs, result.provenance.days)


@register
class CardPrecision(DailyMetric):
    """Of Le Borgne, Siblini, Lebichot and Bontempi (2022): the mean, over the days, of the share of
    the reviewed cards that is positive. A card that was caught is not reviewed again."""

    traits = Traits("card_precision", HIGHER, SHARE, needs="per.day")

    def cluster(self, result: Result) -> str | None:
        per = result.provenance.options["per"]
        day = period_of_per(result.provenance.options)
        assert day is not None
        return next((each for each in per if split_period(each)[0] != day[0]), per[0])  # type: ignore[no-any-return]

    def of_days(self, days: Iterable[Result]) -> Array:
        found = positives_by_day(self.top_per_day, days)
        return np.array([[positives, self.top_per_day] for positives in found])

    def of_sums(self, sums: Array, result: Result, share: float) -> Any:
        return ratio(sums[..., 0], sums[..., 1])

    def why_undefined(self, result: Result) -> str:
        return "no row has a label"

    def value(self, result: Result) -> float:
        return super().value(result) if sum(result.sizes) else math.nan
