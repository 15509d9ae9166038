"""The metrics of many classes together."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from scoresweep.core.confusion import Confusion
from scoresweep.core.errors import InputError
from scoresweep.core.quantities import (
    CELLS,
    HIGHER,
    LOWER,
    QUANTITIES,
    SHARE,
    SIGNED_UNIT,
    Quantity,
    Range,
    Traits,
    ratio,
)
from scoresweep.engine.alloc import Array
from scoresweep.engine.result import Result
from scoresweep.engine.span import Span
from scoresweep.scan.classes.codes import listing
from scoresweep.stats.curves.sums import times
from scoresweep.stats.metric import Metric
from scoresweep.stats.metrics.group_mean import (
    UNDEFINED_IN_EVERY_GROUP,
    mean_traits,
    mean_where_defined,
    no_groups,
)
from scoresweep.stats.metrics.pairwise import outscored_weights, pair_areas
from scoresweep.stats.metrics.whole_log import FromSummary, LogLoss, RowCount
from scoresweep.workflows.classes.counts import ClassesResult

OfOneClass = Quantity | Metric
"""A bare quantity is that of the predicted class."""


class Measured(NamedTuple):
    value: float
    reason: str = "it has no value"
    """Why it is NaN, if it is."""
    warning: str | None = None


class ClassesMetric(ABC):
    """The name of a metric of many classes, once it has been read."""

    traits: Traits

    @property
    def range(self) -> Range:
        return self.traits.range

    @abstractmethod
    def measure(self, result: ClassesResult) -> Measured: ...

    def in_groups(self) -> "ClassesMetric":
        """Return the metric to apply to one group alone."""
        return self


def of_classes(metric: OfOneClass, result: ClassesResult) -> Array:
    """Return each class's value against the rest."""
    if isinstance(metric, Quantity):
        return np.asarray(metric.of(result.point()))
    if isinstance(metric, FromSummary):  # too quick for threads
        return np.array([metric.value(of_class) for of_class in result.scored])
    return np.array(result.map(metric.value))


@dataclass(frozen=True)
class Average(ClassesMetric):
    """`macro(M)`, `weighted(M)` or `micro(M)`."""

    how: str
    name: str
    """That of M, as typed."""
    metric: OfOneClass

    @property
    def traits(self) -> Traits:  # type: ignore[override]
        return self.metric.traits

    def measure(self, result: ClassesResult) -> Measured:
        if self.how == "micro":
            return self._pooled(result)
        values = of_classes(self.metric, result)
        weights = result.total.tp if self.how == "weighted" else np.ones(len(values))
        lacks_rows = np.isnan(values) & (result.positives == 0)
        used = (weights > 0) & ~lacks_rows
        if not used.any():
            return Measured(math.nan, "no row has a class")
        undefined = np.isnan(values) & used
        if undefined.any():
            why = self._why_undefined(result, int(undefined.argmax()))
            first = " for the first" if undefined.sum() > 1 else ""
            named = result.named(undefined)
            return Measured(math.nan, f"{self.name} is undefined for {named}, since{first} {why}")
        return Measured(math.fsum(values[used] * weights[used]) / math.fsum(weights[used]))

    def _pooled(self, result: ClassesResult) -> Measured:
        if isinstance(self.metric, Quantity):
            point = result.point(summed=True)
            return Measured(float(self.metric.of(point)), self.metric.traits.undefined(point))
        value = self.metric.value(result.pooled)
        if math.isnan(value):
            return Measured(value, self.metric.why_undefined(result.pooled))
        return Measured(value)

    def _why_undefined(self, result: ClassesResult, number: int) -> str:
        if not isinstance(self.metric, Quantity):
            return self.metric.why_undefined(result[number])
        cells = {name: getattr(result.point(), name)[number].item() for name in CELLS}
        return self.metric.traits.undefined(Confusion(**cells))


@dataclass(frozen=True)
class MeanOfGroups(ClassesMetric):
    """`group_mean(M)`, where M is a metric of many classes."""

    metric: ClassesMetric

    @property
    def traits(self) -> Traits:  # type: ignore[override]
        return mean_traits(self.metric.traits)

    def measure(self, result: ClassesResult) -> Measured:
        if result.groups is None:
            raise no_groups(self.traits.name)
        pairs = [(self.metric.measure(group).value, group.volume) for group in result.each_group()]
        values, rows = np.array(pairs).T
        return Measured(mean_where_defined(values, rows), UNDEFINED_IN_EVERY_GROUP)

    def in_groups(self) -> ClassesMetric:
        return self.metric


@dataclass(frozen=True)
class Overall(ClassesMetric):
    """A figure of all classes at once."""

    traits: Traits
    function: Callable[[ClassesResult], Measured]
    needs_scores: bool = False
    with_several_labels: str | None = None
    """What to ask for in its place, if rows with several labels do not have it."""

    def measure(self, result: ClassesResult) -> Measured:
        if result.multilabel and self.with_several_labels:
            raise InputError(
                f"{self.traits.name} needs one true class in each row, and these rows have lists "
                f"of them. Use {self.with_several_labels}."
            )
        return self.function(result)


_ALL_OF_ONE_CLASS = "every row and prediction is of one class"
_FAR_FROM_ONE = 0.02
"""More than rounding to two places leaves."""


def _accuracy(result: ClassesResult) -> Measured:
    """With several labels, this is the share of the rows that have all of them right."""
    cells, ranks = result.counts.cells, result.counts.ranks
    if result.multilabel and ranks is not None:
        return Measured(_share(ranks.weight, ranks.first == 0))
    return Measured(_share(cells.weight, cells.first == cells.second))


def _top_accuracy(k: int, result: ClassesResult) -> Measured:
    ranks = result.counts.ranks
    assert ranks is not None
    # A true class that ties with others at the k-th place gets its share of the credit.
    classes_above, classes_tied = ranks.first, ranks.second
    credit = np.clip((float(k) - classes_above) / classes_tied, 0, 1)
    return Measured(_share(ranks.weight, credit))


def _share(weight: Array, credit: Array) -> float:
    return math.fsum(weight * credit) / math.fsum(weight)


def _balanced_accuracy(result: ClassesResult) -> Measured:
    """The mean recall of the classes that have rows."""
    recalls = result.point().recall[result.positives > 0]
    return Measured(math.fsum(recalls) / len(recalls))


class _Agreement(NamedTuple):
    """Shares of all rows. Each array is a sum and not 1 less another, so that no digits cancel."""

    beyond_chance: float
    in_class: Array
    not_in_class: Array
    predicted: Array
    not_predicted: Array


def _agreement(result: ClassesResult) -> _Agreement:
    point = result.point()
    total = result.total.tp.sum()
    tp, fp, fn, tn = (cell / total for cell in (point.tp, point.fp, point.fn, point.tn))
    return _Agreement(math.fsum(tp * tn - fp * fn), tp + fn, fp + tn, tp + fp, fn + tn)


def _mcc(result: ClassesResult) -> Measured:
    """Gorodkin's (2004) form of Matthews' coefficient."""
    cells = result.counts.cells
    if np.ptp(cells.first) == 0 or np.ptp(cells.second) == 0:
        return Measured(math.nan, "every row, or every prediction, is of one class")
    shares = _agreement(result)
    true_variance = math.fsum(shares.in_class * shares.not_in_class)
    predicted_variance = math.fsum(shares.predicted * shares.not_predicted)
    value = ratio(shares.beyond_chance, math.sqrt(true_variance * predicted_variance))
    return Measured(float(np.clip(value, -1, 1)))


def _kappa(result: ClassesResult) -> Measured:
    """Cohen's (1960) kappa."""
    shares = _agreement(result)
    chance_disagreement = math.fsum(shares.in_class * shares.not_predicted)
    value = ratio(shares.beyond_chance, chance_disagreement)
    return Measured(float(np.clip(value, -1, 1)), _ALL_OF_ONE_CLASS)


def _weighted_kappa(power: int, result: ClassesResult) -> Measured:
    """Cohen's (1968) kappa, in which an error counts by how far apart the two classes stand."""
    matrix = result.matrix()
    shares = matrix / matrix.sum()
    places = np.arange(len(shares))
    distances = np.abs(places[:, None] - places) ** power
    by_chance = np.outer(shares.sum(axis=1), shares.sum(axis=0))
    value = 1 - ratio(float((distances * shares).sum()), float((distances * by_chance).sum()))
    warning = None
    if result.counts.is_alphabetical and len(places) > 2:
        warning = (
            f"A weighted kappa takes the classes in the order {listing(result.classes)}. If that "
            "is not their scale, name them in order with classes (--class)."
        )
    return Measured(float(np.clip(value, -1, 1)), _ALL_OF_ONE_CLASS, warning)


def _hamming_loss(result: ClassesResult) -> Measured:
    """The share of the labels that are wrong. With one class in each row, that of the rows."""
    if not result.multilabel:
        cells = result.counts.cells
        return Measured(_share(cells.weight, cells.first != cells.second))
    point = result.point(summed=True)
    wrong = point.fp + point.fn
    return Measured(float(ratio(wrong, wrong + point.tp + point.tn)))


def _log_loss(result: ClassesResult) -> Measured:
    if not result.probabilities:
        return Measured(math.nan, "a score lies outside [0, 1]")
    off_one = result.counts.mean_off_one
    if off_one >= _FAR_FROM_ONE:  # Scores of 1 for every class would lose nothing.
        return Measured(
            math.nan,
            f"a row's scores miss a sum of 1 by {off_one:.2g} on average; give a "
            "probability for every class, or use macro(log_loss)",
        )
    losses = result.map(lambda of_class: math.fsum(of_class.sweep.map(_positives_loss)))
    return Measured(math.fsum(losses) / float(result.total.tp.sum()))


def _positives_loss(span: Span) -> float:
    losses = LogLoss().loss(span.positives.scores.astype(np.float64), True)
    return float(times(losses, span.positives.measure("weight")).sum())


def _pairwise(result: ClassesResult) -> Measured:
    present = np.flatnonzero(result.positives)
    if len(present) < 2:
        return Measured(math.nan, "every row is of one class")
    outscored = result.map(partial(outscored_weights, len(result.classes)), present.tolist())
    areas = pair_areas([weights[present] for weights in outscored], result.total.tp[present])
    return Measured(float(areas.mean()))


def _of_the_log(metric: Metric, result: ClassesResult) -> Measured:
    if isinstance(metric, RowCount):
        return Measured(result.rows)
    first: Result = result[0]
    return Measured(metric.value(first))


def top_accuracy(k: int) -> Overall:
    traits = Traits(f"accuracy(k={k})", HIGHER, SHARE)
    return Overall(
        traits,
        partial(_top_accuracy, k),
        needs_scores=True,
        with_several_labels="accuracy or micro(recall)",
    )


def of_the_log(metric: Metric) -> Overall:
    """Return a count that is the same for every class."""
    return Overall(metric.traits, partial(_of_the_log, metric))


OVERALL = {
    metric.traits.name: metric
    for metric in (
        Overall(QUANTITIES["accuracy"], _accuracy),
        Overall(
            QUANTITIES["balanced_accuracy"], _balanced_accuracy, with_several_labels="macro(recall)"
        ),
        Overall(QUANTITIES["mcc"], _mcc, with_several_labels="macro(mcc)"),
        Overall(QUANTITIES["kappa"], _kappa, with_several_labels="macro(kappa)"),
        *(
            Overall(
                Traits(f"kappa(weights={weights})", HIGHER, SIGNED_UNIT),
                partial(_weighted_kappa, power),
                with_several_labels="macro(kappa)",
            )
            for weights, power in (("linear", 1), ("quadratic", 2))
        ),
        Overall(Traits("hamming_loss", LOWER, SHARE), _hamming_loss),
        Overall(
            LogLoss.traits, _log_loss, needs_scores=True, with_several_labels="macro(log_loss)"
        ),
        Overall(
            Traits("pairwise(roc_auc)", HIGHER, SHARE),
            _pairwise,
            needs_scores=True,
            with_several_labels="macro(roc_auc)",
        ),
    )
}
