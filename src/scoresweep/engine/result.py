"""The internal result: a sweep, with the provenance that gives its counts a meaning.

It is immutable. Every figure is a function of it, and the public classes wrap it.
"""

import math
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any, NamedTuple

import pyarrow as pa

from scoresweep.core.confusion import Confusion, Matrix, confusion_at
from scoresweep.core.costs import Costs
from scoresweep.core.errors import Error, InputError
from scoresweep.core.provenance import Provenance
from scoresweep.core.scalars import DEFAULT_THRESHOLD, are_probabilities, listed
from scoresweep.core.score_scale import ScoreScale
from scoresweep.engine import cautions
from scoresweep.engine.group_sweeps import Figures, GroupSweeps
from scoresweep.engine.rate_fall import RateFall, rate_fall
from scoresweep.engine.span import Span, Tally
from scoresweep.engine.sweep import Sweep
from scoresweep.engine.units.row_store import RowStore
from scoresweep.scan.daily_cells import DailyCells
from scoresweep.scan.rereading import Rereading


class Totals(NamedTuple):
    """What turns a tally into a confusion matrix. It is small, so tasks carry it to their spans."""

    total: Tally
    costs: Costs | None
    days: int | None

    def matrix(self, flagged: Tally) -> Matrix[Any]:
        return Matrix(flagged, self.total, self.costs, self.days)


class Split(NamedTuple):
    """The groups of a result's rows, as `GroupedResult` takes them."""

    keys: pa.Table
    sweeps: GroupSweeps
    figures: Figures
    periods: Mapping[int, str]


@dataclass(frozen=True)
class Result:
    """The sorted rows of one target, and all else that is known of them."""

    sweep: Sweep
    provenance: Provenance
    threads: int = 1
    rereading: Rereading = field(default_factory=Rereading)
    daily_cells: DailyCells | None = None
    """What the read counted by day, if it was asked to."""
    split: Split | None = None
    """Its groups, if it was read with `by` and is not closed."""

    def __post_init__(self) -> None:
        # These are cached now, so that they are still known after `close`.
        _ = self.sweep.summary
        _ = self.score_range

    def close(self) -> None:
        """Free the rows, and any spill files."""
        _ = self.rate_fall  # This is cached now, since `warnings` needs it afterwards.
        self.sweep.close()
        self.rereading.close()
        vars(self)["split"] = None

    @property
    def rows(self) -> int:
        return sum(self.sweep.counts)

    @property
    def warnings(self) -> list[str]:
        provenance, sweep = self.provenance, self.sweep
        warnings = provenance.all_warnings
        if "no_labels" in provenance.options:
            return warnings
        return [
            *warnings,
            *cautions.uncosted_rows(provenance, sweep.unknown),
            *cautions.few_controls(provenance),
            *cautions.late_events(provenance),
            *cautions.blocked_rows(self.rate_fall, self.scale),
            *cautions.small_classes(*self.sizes),
            *cautions.implausible_auc(sweep.summary.roc_auc),
        ]

    @cached_property
    def rate_fall(self) -> RateFall | None:
        """The sign of blocked rows that `unknown` does not name, if the log shows one.

        A score that is reversed or perfect gets another warning, and is not tested.
        """
        if "unknown" not in self.provenance.options and 0.5 < self.sweep.summary.roc_auc < 1:
            with suppress(Error):  # Warnings are still given when the rows are out of reach.
                return rate_fall(self.sweep, self.scale, self.frequency)
        return None

    @property
    def totals(self) -> Totals:
        return Totals(self.sweep.total, self.provenance.costs, self.provenance.days)

    @property
    def scale(self) -> ScoreScale:
        return self.provenance.scale

    @property
    def volume(self) -> float:
        """The weight of all rows."""
        total: float = self.sweep.total.alerts
        return total

    @cached_property
    def unscored(self) -> float:
        """The weight of the rows that were kept with no score."""
        if not self._has_unscored_rows:
            return 0
        if self.scale.highest is not None:
            return self.at(None).alerts
        return self.volume - self.at(self.scale.lowest).alerts

    @property
    def distinct_scores(self) -> int:
        """The number of scores, apart from the infinity that stands for a missing one."""
        distinct = int(self.sweep.summary.distinct_scores)
        return distinct - 1 if self._has_unscored_rows else distinct

    @property
    def probabilities(self) -> bool:
        """Whether there are scores, and all lie in [0, 1]."""
        return are_probabilities(*self.score_range)  # type: ignore[no-any-return]

    @cached_property
    def score_range(self) -> tuple[float, float]:
        """The lowest and highest score, on the user's scale; NaN if no row has one."""
        ends = [*self.sweep.highest.tolist(), *self.sweep.lowest.tolist()]
        if self.scale.missing in ends:
            # The span that holds the rows with no score hides its last real score behind them.
            span = 0 if self.scale.highest else len(self.sweep) - 1
            (real_ends,) = self.sweep.map(partial(_real_ends, self.scale), [span])
            ends = [score for score in ends if score != self.scale.missing] + real_ends
        shown = [self.scale.turned(score) for score in ends]
        return min(shown, default=math.nan), max(shown, default=math.nan)

    @property
    def _has_unscored_rows(self) -> bool:
        return self.scale.missing in (self.sweep.highest[0], self.sweep.lowest[-1])

    def thresholds_or_default(self, thresholds: Any) -> list[Any]:
        """Return the thresholds asked for; for None, 0.5 if the scores are probabilities."""
        if thresholds is None:
            return [DEFAULT_THRESHOLD] if self.probabilities else []
        return listed(thresholds)

    @property
    def frequency(self) -> bool:
        """Whether a weight says how many rows an entry stands for, not how rarely it was kept."""
        return self.provenance.weight_kind == "frequency"

    @property
    def counted(self) -> bool:
        """Whether the cells count independent rows, so that the binomial's formulas hold."""
        return not self.provenance.clustered and (self.frequency or not self.sweep.weighted)

    @property
    def squares(self) -> tuple[str, str, str]:
        """The measures whose sums give variances over independent rows.

        They are for the weight, for its covariance with the amount, and for the amount.
        """
        return ("weight", "amount", "wa2") if self.frequency else ("w2", "w2a", "w2a2")

    @property
    def sizes(self) -> tuple[float, float]:
        """How many observations each class has."""
        sweep = self.sweep
        return sweep.total[:2] if self.frequency else (sweep.positives, sweep.negatives)

    def rounded(self, typed: Any) -> float:
        """Return a typed threshold on the sweep's scale."""
        return self.scale.rounded(typed)

    def at(self, threshold: float | None) -> Confusion:
        """Return the confusion at an exact threshold of the sweep; None reaches no score."""
        threshold = self.scale.highest if threshold is None else threshold
        if threshold is None:
            return self.point(None, self.sweep.total.zeroed())
        return self.point(threshold, self.sweep.at(threshold))

    def point(self, threshold: float | None, flagged: Tally) -> Confusion:
        """Return the confusion for a tally of Python numbers."""
        total, costs, days = self.totals
        return confusion_at(self.scale.shown(threshold), flagged, total, costs, days)

    def row_store(self) -> RowStore:
        """Return all rows, for work that needs the ids of their units."""
        self.sweep.open_store()  # A closed sweep has an error of its own.
        if self.sweep.row_store is None:
            unit = "cluster" if self.provenance.clustered else "identity"
            raise InputError(
                f"This needs to know each row's {unit}, which a saved or merged result does not "
                "hold. Evaluate the source instead."
            )
        return self.sweep.row_store


def _real_ends(scale: ScoreScale, span: Span) -> list[float]:
    """Return the highest and lowest score of a span's rows that have one."""
    scores, _ = span.steps()
    real = scores[scale.real(scores)]
    return [*real[:1].tolist(), *real[-1:].tolist()]


def check_scale(sweep: Sweep) -> None:
    """Refuse sums whose squares and products would leave the range of a float64."""
    totals = sweep.total
    for name, total in (
        ("weights", totals.tp),
        ("weights", totals.fp),
        ("amounts", totals.tp_amount),
        ("amounts", totals.fp_amount),
        ("weights", totals.unknown),
    ):
        if total and not 1e-100 <= total <= 1e100:
            raise InputError(
                f"The {name} of one class add up to {total:.3g}, but intervals, tests, top, "
                "gains and partial areas need a sum from 1e-100 to 1e100. Scale them all by "
                "one factor, which changes no rate."
            )
