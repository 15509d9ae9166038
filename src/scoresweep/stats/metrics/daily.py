"""The metrics of each day's highest rows. A sweep has no days, so these read the source again."""

import math
from abc import abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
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
from scoresweep.stats.inference.sampling_units import effective_row
from scoresweep.stats.metric import Method, Metric
from scoresweep.stats.metrics.whole_log import register


class _GroupDays(NamedTuple):
    """What the second reading gave for one group of one model."""

    counts: tuple[int, ...]
    """The rows of each class, which must be those of the first reading."""
    figures: Array
    """A row for each day."""


@dataclass(frozen=True)
class DailyMetric(Metric):
    """A metric that takes some figures from each day that has rows, and combines their sums."""

    top_per_day: float
    rereads = True
    has_budget = True
    uses_volume = True

    def __post_init__(self) -> None:
        if not 1 <= self.top_per_day < math.inf:
            raise InputError(f"at least 1 row a day: {self.name}(top_per_day=100)")

    @abstractmethod
    def of_days(self, days: Iterable[Result]) -> Array:
        """Return a row of figures for each day, given the days in order."""

    @abstractmethod
    def of_sums(self, sums: Array, result: Result, share: float) -> Any:
        """Return the value, given the figures' sums over this share of the days.

        The figures lie along the last axis of `sums`.
        """

    @abstractmethod
    def with_miss(self, sums: Array, result: Result) -> Array:
        """Return the figures' sums if a negative were reviewed in the place of a positive."""

    def cluster(self, result: Result) -> str | None:
        """Return the column whose ids `of_days` needs, if any."""
        return None

    @property
    def method(self) -> Method:  # type: ignore[override]
        return Jackknife(self.value, self._without_each_day, self._effect_of_miss)

    def value(self, result: Result) -> float:
        return float(self.of_sums(self._figures(result).sum(axis=0), result, share=1))

    def of_groups(self, groups: GroupedResult) -> Array:
        return np.array([self.value(groups[number]) for number in range(len(groups))])

    def _without_each_day(self, result: Result) -> Array:
        """Return the value with each day left out in turn."""
        figures = self._figures(result)
        if len(figures) < 2:
            return np.empty(0)
        other_days = figures.sum(axis=0) - figures
        return np.asarray(self.of_sums(other_days, result, share=1 - 1 / len(figures)))

    def _effect_of_miss(self, result: Result) -> float:
        sums = self.with_miss(self._figures(result).sum(axis=0), result)
        return abs(float(self.of_sums(sums, result, share=1)) - self.value(result))

    def _figures(self, result: Result) -> Array:
        """Return `of_days` for a result. One reading serves all of its models and groups."""
        rereading = result.rereading
        key = (type(self), self.top_per_day, rereading.group is None)
        if key not in rereading.known:
            rereading.known[key] = self._read(result)
        days: _GroupDays = rereading.known[key][rereading.target][rereading.group or 0]
        if days.counts != result.sweep.counts:
            raise InputError(
                "The source gave other rows for top_per_day than it did for the result: it has "
                "changed, or can be read only once. Evaluate a copy that stays as it is."
            )
        return days.figures

    def _read(self, result: Result) -> list[list[_GroupDays]]:
        """Read the source again, split by group and day. Return the figures by model and group."""
        options = result.provenance.options
        period = period_of_per(options)
        time_column = period[0] if period else options.get("time")
        models, group_columns = result.rereading.by_day(
            "top_per_day", f"day({time_column})", self.cluster(result)
        )
        by_model = []
        with ExitStack() as stack:
            for group_days in models:
                stack.callback(group_days.overall.close)
                groups = _numbers_by_group(group_days, group_columns)
                by_model.append([self._of_group(group_days, numbers) for numbers in groups])
        return by_model

    def _of_group(self, group_days: GroupedResult, numbers: Sequence[int]) -> _GroupDays:
        with progress.silenced():
            figures = self.of_days(group_days[number] for number in numbers)
        progress.report("ranking each day", numbers[-1] + 1, len(group_days))
        rows = group_days.figures
        classes = (rows.positives, rows.negatives, rows.unknown)
        return _GroupDays(tuple(int(counts[numbers].sum()) for counts in classes), figures)


def _numbers_by_group(group_days: GroupedResult, group_columns: int) -> list[list[int]]:
    """Return the numbers of each group's days. A key has the group's columns, and then the day."""
    keys = group_days.key_tuples
    by_group = groupby(range(len(group_days)), lambda number: keys[number][:group_columns])
    return [list(numbers) for _, numbers in by_group]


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
        """Return the fields of each day's flagged and total tallies, with NaN for None."""
        figures = []
        for day in days:
            _, flagged = ranks.top(day, np.array([self.top_per_day]))
            figures.append([*flagged.pick(0), *day.sweep.total])
        return np.array(figures, np.float64)

    def of_sums(self, sums: Array, result: Result, share: float) -> Any:
        return self.quantity.of(self._matrix(sums / share, result))

    def with_miss(self, sums: Array, result: Result) -> Array:
        row = effective_row(result, money=self.quantity.money and result.sweep.has_amount)
        change = np.zeros(len(sums))
        change[:3] = -row.tp, row.tp, -(row.tp_amount or 0)  # the flagged tp, fp and tp_amount
        return sums + change

    def why_undefined(self, result: Result) -> str:
        sums = self._figures(result).sum(axis=0)
        return self.quantity.traits.undefined(self._matrix(sums, result))

    def _matrix(self, sums: Array, result: Result) -> Matrix[Any]:
        fields = [None if np.isnan(field).any() else field for field in np.moveaxis(sums, -1, 0)]
        flagged = fields[: len(Tally._fields)]
        total = fields[len(Tally._fields) :]
        return Matrix(flagged, total, result.provenance.costs, result.provenance.days)


@register
class CardPrecision(DailyMetric):
    """The mean, over the days, of the share of the reviewed cards that is positive.

    Each day's highest cards are reviewed, but for those already found to be positive. It is the
    card precision of Le Borgne, Siblini, Lebichot and Bontempi (2022).
    """

    traits = Traits("card_precision", HIGHER, SHARE, needs="per.day")

    def value(self, result: Result) -> float:
        return super().value(result) if sum(result.sizes) else math.nan

    def why_undefined(self, result: Result) -> str:
        return "no row has a label"

    def cluster(self, result: Result) -> str | None:
        """Return the card's column: the first part of `per` that is not the day."""
        per: list[str] = result.provenance.options["per"]
        period = period_of_per(result.provenance.options)
        assert period is not None
        time_column = period[0]
        return next((part for part in per if split_period(part)[0] != time_column), per[0])

    def of_days(self, days: Iterable[Result]) -> Array:
        """Return each day's positives among the reviewed cards, and the number of reviews."""
        by_day = _positives_reviewed(self.top_per_day, days)
        return np.array([[positives, self.top_per_day] for positives in by_day])

    def of_sums(self, sums: Array, result: Result, share: float) -> Any:
        return ratio(sums[..., 0], sums[..., 1])

    def with_miss(self, sums: Array, result: Result) -> Array:
        positives, reviews = sums
        return np.array([positives - 1, reviews])


class _TopCards(NamedTuple):
    """The highest cards, among those not yet caught, in one slice of a day's rows."""

    scores: Array
    """Distinct and falling scores, which are enough to fill the day's reviews."""
    cards: Array
    """The number of cards at each score."""
    positives: Array
    """The number of positive cards at each score."""
    positive_scores: Array
    """The score of each of the highest positive cards."""
    positive_ids: Array
    lowest: float
    """The lowest score of the whole slice. The next slice may have it too."""


def _positives_reviewed(reviews: float, days: Iterable[Result]) -> Iterator[float]:
    """Yield the positives among each day's reviews. The days have cards' ids, and are in order.

    A tie at the cut counts in proportion, and its cards are not caught.
    """
    caught = np.empty(0, np.uint64)
    for day in days:
        positives, newly_caught = _review_day(reviews, day, caught)
        yield positives
        caught = np.concatenate([caught, newly_caught])


def _review_day(reviews: float, day: Result, caught: Array) -> tuple[float, Array]:
    """Return the positives among a day's reviews, and the ids of the cards that they catch."""
    store = day.row_store()
    task = partial(_top_cards, int(reviews) + 1)
    slices: list[_TopCards] = []
    for index in range(len(store)):
        slices += store.map(task, [(index, caught)])
        slice_scores = np.hstack([top.scores for top in slices])
        negated, score_index = np.unique(-slice_scores, return_inverse=True)
        scores = -negated
        cards = np.bincount(score_index, np.hstack([top.cards for top in slices]))
        # The scores above the slice's lowest have all their cards counted.
        if cards[scores > slices[-1].lowest].sum() >= reviews:
            break
    cards_above = np.cumsum(cards) - cards
    reviewed_share = np.clip((reviews - cards_above) / cards, 0, 1)
    positives = reviewed_share[score_index] @ np.hstack([top.positives for top in slices])
    fully_reviewed = scores[reviewed_share == 1]
    ids = [top.positive_ids[np.isin(top.positive_scores, fully_reviewed)] for top in slices]
    return float(positives), np.concatenate(ids)


def _top_cards(count: int, runs: Runs, caught: Array) -> _TopCards:
    uncaught = [~np.isin(ids_of(run), caught) for run in runs]
    class_scores = [
        np.asarray(run.scores, np.float64)[kept] for run, kept in zip(runs, uncaught, strict=True)
    ]
    highest = np.hstack([scores[:count] for scores in class_scores])
    distinct = np.unique(highest)[::-1][:count]
    class_cards = [
        np.searchsorted(-scores, -distinct, "right") - np.searchsorted(-scores, -distinct, "left")
        for scores in class_scores
    ]
    return _TopCards(
        scores=distinct,
        cards=np.sum(class_cards, axis=0),
        positives=class_cards[0],
        positive_scores=class_scores[0][:count],
        positive_ids=ids_of(runs.positives)[uncaught[0]][:count],
        lowest=min(float(run.scores[len(run) - 1]) for run in runs if len(run)),
    )
