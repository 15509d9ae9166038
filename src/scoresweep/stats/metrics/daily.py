"""The metrics of each day's highest rows. A sweep has no days, so these read the source again."""

import math
from abc import abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from scoresweep.core import progress
from scoresweep.core.confusion import Matrix
from scoresweep.core.days import period_of_per, split_period
from scoresweep.core.errors import InputError
from scoresweep.core.quantities import HIGHER, SHARE, Quantity, Traits, ratio
from scoresweep.engine.alloc import Array
from scoresweep.engine.grouped_result import GroupedResult
from scoresweep.engine.result import Result
from scoresweep.engine.runs import Runs
from scoresweep.engine.span import Tally
from scoresweep.engine.units.ids import ids_of
from scoresweep.io.arrow.key_encoder import KeyEncoder
from scoresweep.stats.curves import ranks
from scoresweep.stats.inference.methods import Jackknife
from scoresweep.stats.inference.sampling_units import effective_row
from scoresweep.stats.metric import Method, Metric
from scoresweep.stats.metrics.whole_log import register

_SHARE_OF_CARDS_KEPT = 1 / 32
_SPARE_REVIEWS = 20
"""A second read keeps that share of the cards, or so many for each review if that is more."""


class _DailyFigures(NamedTuple):
    """What the second read gave for one model."""

    figures: Array
    """A row for each day, group after group."""
    edges: Array
    """The row at which each group starts, and then the number of rows."""

    def of_group(self, group: int) -> Array:
        return self.figures[self.edges[group] : self.edges[group + 1]]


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
    def read(self, result: Result) -> list[_DailyFigures]:
        """Read the source again, and return the figures of each model.

        For a group, they are those of all groups.
        """

    @abstractmethod
    def of_sums(self, sums: Array, result: Result, share: float) -> Any:
        """Return the value, given the figures' sums over this share of the days.

        The figures lie along the last axis of `sums`.
        """

    @abstractmethod
    def with_miss(self, sums: Array, result: Result) -> Array:
        """Return the figures' sums if a negative were reviewed in the place of a positive."""

    @property
    def method(self) -> Method:  # type: ignore[override]
        return Jackknife(self.value, self._without_each_day, self._effect_of_miss)

    def value(self, result: Result) -> float:
        return float(self.of_sums(self._figures(result).sum(axis=0), result, share=1))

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
        """Return a row of figures for each of a result's days."""
        return self._of_all_groups(result).of_group(result.rereading.group or 0)

    def _of_all_groups(self, result: Result) -> _DailyFigures:
        """Return the figures of a result's model. One read serves all models and groups."""
        rereading = result.rereading
        key = (type(self), self.top_per_day, rereading.group is None)
        if key not in rereading.known:
            rereading.known[key] = self.read(result)
        figures: _DailyFigures = rereading.known[key][rereading.target]
        return figures


@contextmanager
def read_by_day(
    result: Result,
    cluster: str | None = None,
    lowest_negative: float | None = None,
    purpose: str = "top_per_day",
) -> Iterator[tuple[list[GroupedResult], Array]]:
    """Yield each model's days, group after group, and the edges of the groups among them."""
    options = result.provenance.options
    period = period_of_per(options)
    time_column = period[0] if period else options.get("time")
    models, group_columns = result.rereading.by_day(
        purpose, f"day({time_column})", cluster, lowest_negative
    )
    with ExitStack() as stack:
        for days in models:
            stack.callback(days.overall.close)
        yield models, _group_edges(models[0], group_columns)


def _group_edges(days: GroupedResult, group_columns: int) -> Array:
    """Return where each group's days start, and their number. A key starts with its group's."""
    if not group_columns:
        return np.array([0, len(days)])
    keys = days.keys.select(range(group_columns))
    codes = KeyEncoder({field.name: field.type for field in keys.schema}).encode(keys)
    return np.append(np.flatnonzero(np.diff(codes, prepend=-1)), len(days))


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

    def read(self, result: Result) -> list[_DailyFigures]:
        """Return the fields of each day's flagged and total tallies, with NaN for None."""
        by_model = []
        with read_by_day(result) as (models, edges):
            for days in models:
                fields = [*ranks.top_of_groups(days, self.top_per_day), *days.figures.total]
                figures = np.empty((len(days), len(fields)))
                for column, field in enumerate(fields):
                    figures[:, column] = np.nan if field is None else field
                by_model.append(_DailyFigures(figures, edges))
        return by_model

    def of_sums(self, sums: Array, result: Result, share: float) -> Any:
        return self.quantity.of(_matrix(sums / share, result, result.provenance.days))

    def of_groups(self, groups: GroupedResult) -> Array:
        figures, edges = self._of_all_groups(groups[0])
        sums = np.add.reduceat(figures, edges[:-1])
        return np.asarray(self.quantity.of(_matrix(sums, groups.overall, groups.days)), np.float64)

    def with_miss(self, sums: Array, result: Result) -> Array:
        row = effective_row(result, money=self.quantity.money and result.sweep.has_amount)
        change = np.zeros(len(sums))
        change[:3] = -row.tp, row.tp, -(row.tp_amount or 0)  # the flagged tp, fp and tp_amount
        return sums + change

    def why_undefined(self, result: Result) -> str:
        sums = self._figures(result).sum(axis=0)
        return self.quantity.traits.undefined(_matrix(sums, result, result.provenance.days))


def _matrix(sums: Array, result: Result, days: Any) -> Matrix[Any]:
    """Return the confusion matrix for sums of the figures of `TopPerDay`."""
    fields = [None if np.isnan(field).any() else field for field in np.moveaxis(sums, -1, 0)]
    flagged = fields[: len(Tally._fields)]
    total = fields[len(Tally._fields) :]
    return Matrix(flagged, total, result.provenance.costs, days)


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

    def of_groups(self, groups: GroupedResult) -> Array:
        figures, edges = self._of_all_groups(groups[0])
        values = self.of_sums(np.add.reduceat(figures, edges[:-1]), groups.overall, share=1)
        labelled = groups.figures.positives + groups.figures.negatives
        return np.where(labelled > 0, values, np.nan)

    def of_sums(self, sums: Array, result: Result, share: float) -> Any:
        return ratio(sums[..., 0], sums[..., 1])

    def with_miss(self, sums: Array, result: Result) -> Array:
        positives, reviews = sums
        return np.array([positives - 1, reviews])

    def read(self, result: Result) -> list[_DailyFigures]:
        """Return each day's positives among the reviewed cards, and the number of reviews."""
        card = _card_column(result)
        # Most rows score too low to be reviewed, so it first tries without sorting those. It keeps
        # the positive ones, since any of a card's rows makes it positive.
        lowest_negative = self._likely_lowest_review(result)
        if lowest_negative is not None:
            with read_by_day(result, card, lowest_negative) as (models, edges):
                by_model, lowest_reviewed = self._review(models, edges)
            has_all_days = edges[-1] == len(result.provenance.key_days)
            if has_all_days and lowest_reviewed >= lowest_negative:
                return by_model
        with read_by_day(result, card) as (models, edges):
            by_model, _ = self._review(models, edges)
        return by_model

    def _likely_lowest_review(self, result: Result) -> float | None:
        """Return a score that no day's reviews are likely to reach, if it spares most rows."""
        if result.rereading.group is not None or result.rereading.has_other_models:
            return None
        reviews = self.top_per_day * len(result.provenance.key_days)
        kept = max(_SHARE_OF_CARDS_KEPT * result.rows, _SPARE_REVIEWS * reviews)
        if kept > result.rows / 4:
            return None
        scores, _ = ranks.top(result, np.array([kept]))
        return float(scores[0])

    def _review(
        self, models: Sequence[GroupedResult], edges: Array
    ) -> tuple[list[_DailyFigures], float]:
        """Return each model's figures, and the lowest score that any review reached."""
        by_model = []
        lowest = math.inf
        for days in models:
            figures = np.full((len(days), 2), float(self.top_per_day))
            for first, stop in pairwise(edges.tolist()):
                caught = np.empty(0, np.uint64)
                for number in range(first, stop):
                    with progress.silenced():
                        review = _review_day(self.top_per_day, days[number], caught)
                    figures[number, 0] = review.positives
                    caught = np.sort(np.concatenate([caught, review.caught]), kind="stable")
                    lowest = min(lowest, review.lowest)
                    progress.report("ranking each day", number + 1, len(days))
            by_model.append(_DailyFigures(figures, edges))
        return by_model, lowest


def _card_column(result: Result) -> str:
    """Return the first part of `per` that is not the day."""
    per: list[str] = result.provenance.options["per"]
    period = period_of_per(result.provenance.options)
    assert period is not None
    time_column = period[0]
    return next((part for part in per if split_period(part)[0] != time_column), per[0])


class _Review(NamedTuple):
    """What one day's reviews found."""

    positives: float
    caught: Array
    """The ids of the positive cards that were reviewed in full."""
    lowest: float
    """The score at the cut, or minus infinity if the cards ran out before the reviews."""


class _TopCards(NamedTuple):
    """The highest cards, among those not yet caught, in one slice of a day's rows."""

    scores: Array
    """Distinct and falling scores: all of the slice's, or enough to use up the reviews."""
    cards: Array
    """The number of cards at each score."""
    positives: Array
    """The number of positive cards at each score."""
    positive_scores: Array
    """The score of each of the highest positive cards."""
    positive_ids: Array


_NO_CARDS = _TopCards(np.empty(0), np.empty(0), np.empty(0), np.empty(0), np.empty(0, np.uint64))


def _review_day(reviews: float, day: Result, caught: Array) -> _Review:
    """Review a day's highest cards, but for those whose ids are in the sorted array `caught`.

    A tie at the cut counts in proportion, and its cards are not caught.
    """
    store = day.row_store()
    task = partial(_top_cards, math.ceil(reviews) + 1)
    positives = 0.0
    newly_caught = []
    lowest = -math.inf
    # The cards at a slice's lowest score wait for the next slice, which may have that score too.
    waiting = _NO_CARDS
    for index in range(len(store)):
        (of_slice,) = store.map(task, [(index, caught)])
        top = _joined(waiting, of_slice)
        is_last = index == len(store) - 1
        complete = len(top.scores) if is_last else max(0, len(top.scores) - 1)
        cards = top.cards[:complete]
        cards_above = np.cumsum(cards) - cards
        reviewed_share = np.clip((reviews - cards_above) / cards, 0, 1)
        positives += float(reviewed_share @ top.positives[:complete])
        fully_reviewed = top.scores[:complete][reviewed_share == 1]
        if len(fully_reviewed):
            newly_caught.append(top.positive_ids[top.positive_scores >= fully_reviewed[-1]])
        reviews -= float(cards.sum())
        if reviews <= 0:
            lowest = float(top.scores[np.count_nonzero(reviewed_share) - 1])
            break
        waiting = _below(top, complete)
    return _Review(positives, np.concatenate([caught[:0], *newly_caught]), lowest)


def _joined(higher: _TopCards, lower: _TopCards) -> _TopCards:
    """Return the cards of two neighbouring slices, which may share a score."""
    top = _TopCards._make(map(np.concatenate, zip(higher, lower, strict=True)))
    if not len(top.scores):
        return top
    starts = np.flatnonzero(np.append(True, top.scores[1:] != top.scores[:-1]))
    return top._replace(
        scores=top.scores[starts],
        cards=np.add.reduceat(top.cards, starts),
        positives=np.add.reduceat(top.positives, starts),
    )


def _below(top: _TopCards, scores: int) -> _TopCards:
    """Return the cards below the first so many scores."""
    is_below = np.isin(top.positive_scores, top.scores[scores:])
    return _TopCards(
        top.scores[scores:],
        top.cards[scores:],
        top.positives[scores:],
        top.positive_scores[is_below],
        top.positive_ids[is_below],
    )


def _not_among(ids: Array, sorted_ids: Array) -> Array:
    if not len(sorted_ids):
        return np.ones(len(ids), bool)
    is_absent: Array = sorted_ids.take(sorted_ids.searchsorted(ids), mode="clip") != ids
    return is_absent


def _top_cards(count: int, runs: Runs, caught: Array) -> _TopCards:
    uncaught = [_not_among(ids_of(run), caught) for run in runs]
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
    )
