"""The internal result: a sweep, with the provenance that gives its counts a meaning.

It is immutable. Every figure is a function of it, and the public classes are faces over it.
"""

import math
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any, NamedTuple

from scoresweep.core.confusion import Confusion, Matrix, confusion_at
from scoresweep.core.costs import Costs
from scoresweep.core.errors import Error, InputError
from scoresweep.core.provenance import Provenance
from scoresweep.core.scalars import are_probabilities, listed
from scoresweep.core.score_scale import ScoreScale
from scoresweep.engine.cautions import (
    RateFall,
    blocked_rows,
    cautions,
    few_controls,
    late_events,
    rate_fall,
)
from scoresweep.engine.span import Span, Tally
from scoresweep.engine.sweep import Sweep
from scoresweep.engine.units.row_store import RowStore
from scoresweep.scan.rereading import Rereading


class Totals(NamedTuple):
    """What turns a tally into a confusion matrix. It is small, so tasks carry it to their spans."""

    total: Tally
    costs: Costs | None
    days: int | None

    def matrix(self, flagged: Tally) -> Matrix[Any]:
        return Matrix(flagged, self.total, self.costs, self.days)


@dataclass(frozen=True)
class Result:
    sweep: Sweep
    provenance: Provenance
    threads: int = 1
    rereading: Rereading = field(default_factory=Rereading)

    def __post_init__(self) -> None:
        self.sweep.summary, self.score_range  # noqa: B018  (found now, to outlive `close`)

    def close(self) -> None:
        """Free the rows, and any spill files."""
        self.rate_fall  # noqa: B018  (found now, for `warnings`)
        self.sweep.close()
        self.rereading.close()

    @property
    def rows(self) -> int:
        return sum(self.sweep.counts)

    @property
    def warnings(self) -> list[str]:
        found, sweep = self.provenance.all_warnings, self.sweep
        if "no_labels" in self.provenance.options:
            return found
        if sweep.unknown and self.provenance.costs and not self.provenance.has_control:
            found.append(
                f"{sweep.unknown:,} unknown rows are in no cell, so `cost` takes them to be free. "
                "To estimate their cost, give a control group (--control, --control-rate)."
            )
        found += few_controls(self.provenance)
        found += late_events(self.provenance) + blocked_rows(self.rate_fall, self.scale)
        return found + cautions(sweep.positives, sweep.negatives, sweep.summary.roc_auc)

    @cached_property
    def rate_fall(self) -> RateFall | None:
        """The mark of blocked rows that `unknown` does not name. A reversed score has its own."""
        if "unknown" not in self.provenance.options and 0.5 < self.sweep.summary.roc_auc < 1:
            with suppress(Error):  # warnings outlive the rows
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
        if self.scale.missing not in (self.sweep.highest[0], self.sweep.lowest[-1]):
            return 0
        if self.scale.highest is not None:
            return self.at(None).alerts
        return self.volume - self.at(self.scale.lowest).alerts

    @property
    def distinct_scores(self) -> int:
        missing = self.scale.missing in (self.sweep.highest[0], self.sweep.lowest[-1])
        return int(self.sweep.summary.distinct_scores) - missing

    @property
    def probabilities(self) -> bool:
        """Whether there are scores, and all lie in [0, 1]."""
        return are_probabilities(*self.score_range)  # type: ignore[no-any-return]

    @cached_property
    def score_range(self) -> tuple[float, float]:
        """The lowest and highest score, on the user's scale; NaN if no row has one."""
        ends = [*self.sweep.highest.tolist(), *self.sweep.lowest.tolist()]
        if self.scale.missing in ends:
            span = 0 if self.scale.highest else len(self.sweep) - 1
            (inner,) = self.sweep.map(partial(_real_ends, self.scale), [span])
            ends = [each for each in ends if each != self.scale.missing] + inner
        shown = list(map(self.scale.turned, ends))
        return min(shown, default=math.nan), max(shown, default=math.nan)

    def thresholds_or_default(self, thresholds: Any) -> list[Any]:
        """Return the thresholds asked for; for None, 0.5 if the scores are probabilities."""
        if thresholds is None:
            return [0.5] if self.probabilities else []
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
        """The measures that sum to the variance of a weight, its covariance with the amount, and
        the variance of the amount, over independent rows."""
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
        total = self.sweep.total
        if threshold is None:
            return self.point(None, Tally(*(each and each * 0 for each in total)))
        return self.point(threshold, self.sweep.at(threshold))

    def point(self, threshold: float | None, flagged: Tally) -> Confusion:
        """Return the confusion for a tally of Python numbers."""
        return confusion_at(self.scale.shown(threshold), flagged, *self.totals)

    def row_store(self) -> RowStore:
        """Return all rows, for work that needs the ids of their units."""
        if self.sweep.row_store is None:
            self.sweep.map(id, ())  # a closed sweep says so itself
            unit = "cluster" if self.provenance.clustered else "identity"
            raise InputError(
                f"This needs to know each row's {unit}, which a saved or merged sweep does not "
                "hold. Evaluate the source instead."
            )
        return self.sweep.row_store


def _real_ends(scale: ScoreScale, span: Span) -> list[float]:
    scores, _ = span.steps()
    real = scores[scale.real(scores)]
    return [*real[:1].tolist(), *real[-1:].tolist()]


def check_scale(sweep: Sweep) -> None:
    """Refuse sums whose squares and products would leave the range of a float64."""
    names = ("weights", "weights", "amounts", "amounts", "weights")
    for name, total in zip(names, sweep.total, strict=False):
        if total and not 1e-100 <= total <= 1e100:
            raise InputError(
                f"The {name} of one class add up to {total:.3g}, but intervals, tests, top, "
                "gains and partial areas need a sum from 1e-100 to 1e100. Scale them all by "
                "one factor, which changes no rate."
            )


def numbers(tally: Tally) -> Tally:
    """Return the tally at one threshold as Python numbers."""
    return Tally(*(None if each is None else each.item() for each in tally))
