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
from scoresweep.stats.curves.sums import times
from scoresweep.stats.metric import Metric
from scoresweep.stats.metrics.pairwise import outscored_weights, pair_areas
from scoresweep.stats.metrics.whole_log import FromSummary, LogLoss
from scoresweep.workflows.classes.counts import ClassesResult

OfOneClass = Quantity | Metric
"""A bare quantity is that of the predicted class."""


class Measured(NamedTuple):
    value: float
    reason: str = "it has no value"
    """Why it is NaN, if it is."""


class ClassesMetric(ABC):
    """The name of a metric of many classes, once it has been read."""

    traits: Traits

    @property
    def range(self) -> Range:
        return self.traits.range

    @abstractmethod
    def measure(self, result: ClassesResult) -> Measured: ...

    def cautions(self, result: ClassesResult) -> list[str]:
        return []


def of_classes(metric: OfOneClass, result: ClassesResult) -> Array:
    """Return each class's value against the rest."""
    if isinstance(metric, Quantity):
        return np.asarray(metric.of(result.point()))
    if isinstance(metric, FromSummary):  # too quick for threads
        return np.array([metric.value(each) for each in result.scored])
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
        used = weights > 0
        if not used.any():
            return Measured(math.nan, "no row has a class")
        if (undefined := np.isnan(values) & used).any():
            why = self._why_undefined(result, int(undefined.argmax()))
            first = " for the first" * (int(undefined.sum()) > 1)
            named = result.named(undefined)
            return Measured(math.nan, f"{self.name} is undefined for {named}, since{first} {why}")
        return Measured(math.fsum(values[used] * weights[used]) / math.fsum(weights[used]))

    def _pooled(self, result: ClassesResult) -> Measured:
        if isinstance(self.metric, Quantity):
            point = result.point(summed=True)
            return Measured(float(self.metric.of(point)), self.metric.traits.undefined(point))
        value = self.metric.value(result.pooled)
        return (
            Measured(value)
            if value == value
            else Measured(value, self.metric.why_undefined(result.pooled))
        )

    def _why_undefined(self, result: ClassesResult, number: int) -> str:
        if not isinstance(self.metric, Quantity):
            return self.metric.why_undefined(result[number])
        cells = {name: getattr(result.point(), name)[number].item() for name in CELLS}
        return self.metric.traits.undefined(Confusion(**cells))


@dataclass(frozen=True)
class Overall(ClassesMetric):
    """A figure of all classes at once."""

    traits: Traits
    function: Callable[[ClassesResult], Measured]
    needs_scores: bool = False
    multilabel: str | None = None
    """What to ask for in its place, if rows with several labels do not have it."""

    def measure(self, result: ClassesResult) -> Measured:
        if result.multilabel and self.multilabel:
            raise InputError(
                f"{self.traits.name} needs one true class in each row, and these rows have lists "
                f"of them. Use {self.multilabel}."
            )
        return self.function(result)

    def cautions(self, result: ClassesResult) -> list[str]:
        off = result.counts.off_one
        if self.function is not _log_loss or not result.probabilities or off < _FAR_FROM_ONE:
            return []
        return [
            f"A row's scores miss a sum of 1 by {off:.2g} on average, so log_loss can mislead. "
            "Give a probability for every class, or use macro(log_loss)."
        ]


_FAR_FROM_ONE = 0.02
"""More than rounding to two places leaves."""


def _accuracy(result: ClassesResult) -> Measured:
    """Of several labels, it is the share of the rows that have all of them right."""
    cells, ranks = result.counts.cells, result.counts.ranks
    if result.multilabel and ranks is not None:
        return Measured(_share(ranks.weight, ranks.first == 0))
    return Measured(_share(cells.weight, cells.first == cells.second))


def _top_accuracy(k: int, result: ClassesResult) -> Measured:
    ranks = result.counts.ranks
    assert ranks is not None
    return Measured(_share(ranks.weight, np.clip((float(k) - ranks.first) / ranks.second, 0, 1)))


def _share(weight: Array, credit: Array) -> float:
    return math.fsum(weight * credit) / math.fsum(weight)


def _balanced_accuracy(result: ClassesResult) -> Measured:
    """The mean recall of the classes that have rows."""
    recalls = result.point().recall[result.positives > 0]
    return Measured(math.fsum(recalls) / len(recalls))


def _agreement(result: ClassesResult) -> tuple[float, Array, Array, Array, Array]:
    """Return the agreement beyond chance; and the shares that are, and are not, of each class: in
    truth, and as predicted. All but the first are sums, so that none cancels."""
    point, total = result.point(), result.total.tp.sum()
    tp, fp, fn, tn = (each / total for each in (point.tp, point.fp, point.fn, point.tn))
    return math.fsum(tp * tn - fp * fn), tp + fn, fp + tn, tp + fp, fn + tn


def _mcc(result: ClassesResult) -> Measured:
    """Gorodkin's (2004). It is 0 where either side has only one class."""
    beyond, true, untrue, predicted, unpredicted = _agreement(result)
    cells = result.counts.cells
    if np.ptp(cells.first) == 0 or np.ptp(cells.second) == 0:
        return Measured(0.0)
    spread = math.sqrt(math.fsum(true * untrue) * math.fsum(predicted * unpredicted))
    return Measured(float(np.clip(ratio(beyond, spread), -1, 1)))


def _kappa(result: ClassesResult) -> Measured:
    """Cohen's (1960)."""
    beyond, true, _, _, unpredicted = _agreement(result)
    value = ratio(beyond, math.fsum(true * unpredicted))
    return Measured(float(np.clip(value, -1, 1)), "every row and prediction is of one class")


def _log_loss(result: ClassesResult) -> Measured:
    if not result.probabilities:
        return Measured(math.nan, "a score lies outside [0, 1]")
    losses = result.map(lambda each: math.fsum(each.sweep.map(_positives_loss)))
    return Measured(math.fsum(losses) / float(result.total.tp.sum()))


def _positives_loss(span: Span) -> float:
    losses = LogLoss().loss(span.positives.scores.astype(np.float64), True)
    return float(times(losses, span.positives.measure("weight")).sum())


def _pairwise(result: ClassesResult) -> Measured:
    if (absent := result.positives == 0).any():
        return Measured(math.nan, f"no row is of {result.named(absent)}")
    outscored = result.map(partial(outscored_weights, len(result.classes)))
    return Measured(float(pair_areas(outscored, result.total.tp).mean()))


def _of_the_log(metric: Metric, result: ClassesResult) -> Measured:
    first: Result = result[0]
    return Measured(metric.value(first))


def top_accuracy(k: int) -> Overall:
    traits = Traits(f"accuracy(k={k})", HIGHER, SHARE)
    return Overall(traits, partial(_top_accuracy, k), True, "accuracy or micro(recall)")


def of_the_log(metric: Metric) -> Overall:
    """Return a count that is the same for every class."""
    return Overall(metric.traits, partial(_of_the_log, metric))


OVERALL = {
    each.traits.name: each
    for each in (
        Overall(QUANTITIES["accuracy"], _accuracy),
        Overall(QUANTITIES["balanced_accuracy"], _balanced_accuracy, False, "macro(recall)"),
        Overall(QUANTITIES["mcc"], _mcc, False, "macro(mcc)"),
        Overall(Traits("kappa", HIGHER, SIGNED_UNIT), _kappa, False, "macro(mcc)"),
        Overall(LogLoss.traits, _log_loss, True, "macro(log_loss)"),
        Overall(Traits("pairwise(roc_auc)", HIGHER, SHARE), _pairwise, True, "macro(roc_auc)"),
    )
}
