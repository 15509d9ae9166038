"""The metrics of a whole log. Each class is a complete declaration, and `@register` names it."""

import inspect
import math
from abc import abstractmethod
from dataclasses import dataclass, is_dataclass
from functools import partial
from typing import Any, NamedTuple, TypeVar

import numpy as np

from scoresweep.core.costs import Costs
from scoresweep.core.errors import InputError
from scoresweep.core.provenance import DroppedWeights, Provenance
from scoresweep.core.quantities import (
    HIGHER,
    LOWER,
    NON_NEGATIVE,
    SHARE,
    SIGNED_UNIT,
    UNIT,
    Range,
    Traits,
    missing_class,
    ratio,
)
from scoresweep.core.scalars import are_probabilities
from scoresweep.core.score_scale import ScoreScale
from scoresweep.engine.alloc import Array
from scoresweep.engine.areas import Summary
from scoresweep.engine.group_sweeps import GroupBatch
from scoresweep.engine.grouped_result import GroupedResult
from scoresweep.engine.result import Result
from scoresweep.engine.runs import Run
from scoresweep.stats.curves import calibration, ranks
from scoresweep.stats.curves.sums import Sums, block_sums, times
from scoresweep.stats.inference.methods import Logit
from scoresweep.stats.metric import CurveMetric, Curves, Grid, Metric, Payload

M = TypeVar("M", bound=type[Metric])

STATISTICS: dict[str, list[Any]] = {}
"""The classes of each name. They differ in their fields, which are the name's arguments."""

AREAS = ("roc_auc", "gini", "average_precision", "ks")
"""The names that every result reports."""


@dataclass(frozen=True)
class Statistic(Metric):
    """A metric of a whole log. Two are equal if they have the same class and arguments."""


def register(metric: M) -> M:
    """Make a class a frozen dataclass that the parser knows by the name in its traits."""
    assert hasattr(metric, "method"), f"{metric.traits.name} declares no method"
    assert not inspect.isabstract(metric), f"{metric.traits.name} leaves a part undeclared"
    # Making a dataclass slows every start-up, so a class with no new field inherits the methods.
    if inspect.get_annotations(metric) or not is_dataclass(metric):
        dataclass(frozen=True)(metric)
    STATISTICS.setdefault(metric.traits.name, []).append(metric)
    return metric


class NeedsBothClasses(Statistic):
    """A metric that is undefined only where a class has no rows."""

    def why_undefined(self, result: Result) -> str:
        return missing_class(result.sweep.positives, result.sweep.negatives) or "it has no value"


class FromSummary(NeedsBothClasses):
    """A figure that follows from what the engine sums as it sorts."""

    @abstractmethod
    def of_summary(self, summary: Summary) -> Any:
        """Return the value for the summary of one log, or for those of many groups."""

    def value(self, result: Result) -> float:
        return float(self.of_summary(result.sweep.summary))

    def of_groups(self, groups: GroupedResult) -> Array:
        return np.asarray(self.of_summary(groups.figures.summary))


@register
class RocAuc(FromSummary):
    traits = Traits("roc_auc", HIGHER, SHARE)
    method = Logit()

    def of_summary(self, summary: Summary) -> Any:
        return self.method.of_area(summary.roc_auc)


@register
class Gini(RocAuc):
    traits = Traits("gini", HIGHER, SIGNED_UNIT)
    method = Logit(slope=2, intercept=-1)


@register
class AveragePrecision(FromSummary, CurveMetric):
    traits = Traits("average_precision", HIGHER, SHARE)
    averages_precision = True

    def of_summary(self, summary: Summary) -> Any:
        return summary.average_precision

    def grid(self, costs: Costs | None) -> Grid:
        return Grid(positives=True)

    def of_curves(self, curves: Curves) -> Any:
        terms = np.diff(curves.flagged.tp) * curves.matrix().precision[:, 1:]
        mean = ratio(np.nansum(terms, axis=1), curves.total.tp[:, 0])
        return np.minimum(mean, 1)  # Rounding can carry it just past 1.


@register
class KolmogorovSmirnov(FromSummary, CurveMetric):
    traits = Traits("ks", HIGHER, SHARE)

    def is_optimum(self, result: Result) -> bool:
        return True

    def of_summary(self, summary: Summary) -> Any:
        return summary.ks

    def grid(self, costs: Costs | None) -> Grid:
        return Grid(positives=True, approaches=True)

    def of_curves(self, curves: Curves) -> Any:
        return self.merits(curves).max(axis=1)

    def merits(self, curves: Curves) -> Array:
        return np.asarray(np.abs(curves.matrix().youden))


@register
class EqualErrorRate(NeedsBothClasses, CurveMetric):
    traits = Traits("eer", LOWER, SHARE)

    def value(self, result: Result) -> float:
        return ranks.equal_error_rate(result.sweep)

    def grid(self, costs: Costs | None) -> Grid:
        return Grid(positives=True, approaches=True)

    def of_curves(self, curves: Curves) -> Any:
        matrix = curves.matrix()
        return ranks.equal_error_rates(matrix.recall, matrix.fpr)


def _why_no_probabilities(result: Result) -> str:
    if not result.distinct_scores or result.probabilities:
        return "no labelled row has a score"
    return "a score lies outside [0, 1]"


class MeanLoss(Statistic, CurveMetric):
    """The weighted mean of a loss that takes each score for a probability.

    With `lower_is_positive`, a score is the probability of a negative. Rows with no score are left
    out.
    """

    @abstractmethod
    def loss(self, scores: Array, positive: bool) -> Any:
        """Return the loss of each probability, for rows that are all positive or all negative."""

    def value(self, result: Result) -> float:
        if not result.probabilities:
            return math.nan
        sums = Sums(result.sweep, partial(self._measures, result.scale)).blocks(np.empty(0))
        loss, weight = sums.sum(axis=(0, 2)).tolist()
        return float(ratio(loss, weight))

    def why_undefined(self, result: Result) -> str:
        return _why_no_probabilities(result)

    def grid(self, costs: Costs | None) -> Grid:
        return Grid()

    def thresholds(self, result: Result) -> Any:
        """Cut blocks within which the loss is alike, and one for the rows with no score."""
        scale = result.scale
        probabilities = 1 / (1 + np.exp(np.linspace(-20, 20, 161)))
        thresholds = scale.turned(probabilities)
        if scale.missing is None:
            return thresholds
        return np.append(thresholds, scale.lowest if scale.highest is None else scale.highest)

    def payload(self, provenance: Provenance) -> Payload:
        losses = partial(self._losses, provenance.scale)
        return losses, losses

    def of_curves(self, curves: Curves) -> Any:
        scale = curves.provenance.scale
        weight = curves.flagged.tp + curves.flagged.fp
        if scale.missing is None:
            scored_weight = weight[:, -1]
        elif scale.highest is None:  # The rows with no score are the last block.
            scored_weight = weight[:, -2]
        else:  # They are the first block.
            scored_weight = weight[:, -1] - weight[:, 1]
        # The payload has put the losses in the place of the amounts.
        loss = curves.total.tp_amount + curves.total.fp_amount
        return ratio(loss[:, 0], scored_weight)

    def of_batch(self, batch: GroupBatch, provenance: Provenance, days: Array | None) -> Any:
        scale = provenance.scale
        group_losses = np.zeros(len(batch.ends[0]))
        group_weights = np.zeros(len(batch.ends[0]))
        for run, ends, positive in zip(batch.runs, batch.ends, (True, False), strict=False):
            with np.errstate(invalid="ignore", over="ignore"):
                losses, weights = self._measures(scale, run, positive)
            scores = scale.turned(run.scores)
            defined = are_probabilities(scores, scores)
            if scale.missing is not None:
                defined |= run.scores == scale.missing
            bounds = np.append(0, ends)
            group_losses += block_sums(np.where(defined, losses, np.nan), bounds)
            group_weights += block_sums(weights, bounds)
        return ratio(group_losses, group_weights)

    def _losses(self, scale: ScoreScale, run: Run, positive: bool) -> Any:
        """Return each entry's loss, which is 0 where it has no score."""
        scores = scale.turned(run.scores.astype(np.float64, copy=False))
        is_predicted_class = not positive if scale.reversed else positive
        if scale.missing is not None:
            perfect_score = 1.0 if is_predicted_class else 0.0
            scores = np.where(np.isinf(scores), perfect_score, scores)
        return self.loss(scores, is_predicted_class)

    def _measures(self, scale: ScoreScale, run: Run, positive: bool) -> tuple[Array, Array | None]:
        """Return each entry's weighted loss, and its weight if it has a score."""
        weight = run.measure("weight")
        losses = times(self._losses(scale, run, positive), weight)
        if scale.missing is None:
            return losses, weight
        has_score = np.isfinite(run.scores).astype(np.float64)
        return losses, times(has_score, weight)


@register
class Brier(MeanLoss):
    traits = Traits("brier", LOWER, UNIT)

    def loss(self, scores: Array, positive: bool) -> Any:
        return np.square(1 - scores if positive else scores)


@register
class LogLoss(MeanLoss):
    traits = Traits("log_loss", LOWER, NON_NEGATIVE)

    def loss(self, scores: Array, positive: bool) -> Any:
        with np.errstate(divide="ignore"):
            return -(np.log(scores) if positive else np.log1p(-scores))


@register
class CalibrationError(Statistic):
    """The expected calibration error, over the bins of the calibration table."""

    bins: float = 10
    traits = Traits("ece", LOWER, SHARE)
    method = None
    why_no_interval = "is biased upwards in any sample, and more so in the bootstrap"

    def __post_init__(self) -> None:
        if not 1 <= self.bins <= calibration.MOST_BINS or self.bins % 1:
            raise InputError(
                f"a whole number of bins from 1 to {calibration.MOST_BINS:,}: ece(bins=10)"
            )

    def value(self, result: Result) -> float:
        if not result.probabilities:
            return math.nan
        return calibration.calibration_error(result, int(self.bins))

    def of_groups(self, groups: GroupedResult) -> Array:
        return groups.map(self._of_batch, self.value)

    def why_undefined(self, result: Result) -> str:
        return _why_no_probabilities(result)

    def _of_batch(self, batch: GroupBatch, provenance: Provenance, days: Array | None) -> Array:
        return calibration.calibration_errors(batch, provenance.scale, int(self.bins))


@register
class PartialAuc(NeedsBothClasses, CurveMetric):
    """The raw area under the start of the ROC curve."""

    max_fpr: float
    traits = Traits("partial_auc", HIGHER, UNIT)

    def __post_init__(self) -> None:
        if not 0 < self.max_fpr <= 1:
            raise InputError(f"a max_fpr above 0 and at most 1: {self.name}(max_fpr=0.01)")

    @property
    def range(self) -> Range:
        return Range(self.of_area(0.0), self.of_area(self.max_fpr))

    def of_area(self, raw: Any) -> Any:
        """Return the value, given the raw area."""
        return raw

    def value(self, result: Result) -> float:
        return float(self.of_area(ranks.partial_area(result.sweep, self.max_fpr)))

    def grid(self, costs: Costs | None) -> Grid:
        return Grid(positives=True, approaches=True)

    def of_curves(self, curves: Curves) -> Any:
        return self.of_area(ranks.partial_areas(curves.flagged, curves.total, self.max_fpr))


@register
class StandardisedPartialAuc(PartialAuc):
    """The partial area in McClish's form, which is named `roc_auc(max_fpr=...)`."""

    traits = RocAuc.traits

    def of_area(self, raw: Any) -> Any:
        return ranks.standardised(raw, self.max_fpr)


class ClassRows(NamedTuple):
    """The rows of each class: numbers, or arrays with one for each group."""

    positives: Any
    negatives: Any
    unknown: Any


class Count(Statistic):
    """A figure that is counted, not estimated, and so has no interval."""

    method = None

    @abstractmethod
    def count(self, rows: ClassRows, provenance: Provenance) -> Any:
        """Return the count, or None where it is undefined."""

    def value(self, result: Result) -> float:
        count = self.count(ClassRows._make(result.sweep.counts), result.provenance)
        return math.nan if count is None else int(count)

    def of_groups(self, groups: GroupedResult) -> Array:
        figures = groups.figures
        values = np.empty(len(groups))
        for number, provenance in enumerate(groups.provenances):
            sharing = np.flatnonzero(groups.provenance_numbers == number)
            rows = ClassRows(
                figures.positives[sharing], figures.negatives[sharing], figures.unknown[sharing]
            )
            values[sharing] = self.count(rows, provenance)
        return values

    def why_undefined(self, result: Result) -> str:
        return "it has no value"


@register
class RowCount(Count):
    traits = Traits("rows", HIGHER, NON_NEGATIVE, is_volume=True)

    def count(self, rows: ClassRows, provenance: Provenance) -> Any:
        return sum(rows)


@register
class PositiveCount(Count):
    traits = Traits("positives", HIGHER, NON_NEGATIVE, is_volume=True)

    def count(self, rows: ClassRows, provenance: Provenance) -> Any:
        return rows.positives


@register
class NegativeCount(Count):
    traits = Traits("negatives", HIGHER, NON_NEGATIVE, is_volume=True)

    def count(self, rows: ClassRows, provenance: Provenance) -> Any:
        return rows.negatives


@register
class UnknownCount(Count):
    traits = Traits("unknown", LOWER, NON_NEGATIVE, is_volume=True)

    def count(self, rows: ClassRows, provenance: Provenance) -> Any:
        return rows.unknown


@register
class DroppedCount(Count):
    traits = Traits("dropped", LOWER, NON_NEGATIVE)

    def count(self, rows: ClassRows, provenance: Provenance) -> Any:
        return provenance.dropped


@register
class EmptyDays(Count):
    traits = Traits("empty_days", LOWER, NON_NEGATIVE, needs="time")

    def count(self, rows: ClassRows, provenance: Provenance) -> Any:
        calendar = provenance.calendar
        return None if calendar is None else calendar.window.empty_days


@register
class EventAge(Count):
    traits = Traits("event_age_days", LOWER, NON_NEGATIVE, needs="events.time")

    def count(self, rows: ClassRows, provenance: Provenance) -> Any:
        return provenance.event_age_days

    def why_undefined(self, result: Result) -> str:
        return "no event has a time before as_of"


@register
class MissingScoreRate(Statistic):
    """The weighted share of the selected rows that had no score, kept or dropped."""

    traits = Traits("missing_score_rate", LOWER, SHARE)
    method = None

    def value(self, result: Result) -> float:
        return float(self._rate(result.unscored, result.volume, result.provenance))

    def of_groups(self, groups: GroupedResult) -> Array:
        return np.asarray(self._rate(groups.unscored, groups.volume, groups.provenances[0]))

    def why_undefined(self, result: Result) -> str:
        return "it is not known how many of its dropped rows had no score; see missing_score"

    def _rate(self, unscored: Any, volume: Any, provenance: Provenance) -> Any:
        dropped = provenance.dropped_weights or DroppedWeights(math.nan, math.nan)
        return (unscored + dropped.unscored) / (volume + dropped.all)
