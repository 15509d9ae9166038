"""Choosing a threshold or a review band, and the result."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date, timedelta
from typing import Any

import numpy as np
import pyarrow as pa

from scoresweep.core.confusion import Confusion
from scoresweep.core.errors import InputError
from scoresweep.core.options import read_options
from scoresweep.io.arrow.convert import wrap
from scoresweep.report.schema import ChartData
from scoresweep.report.views.choose import ChoiceView
from scoresweep.scan.columns.temporal import day_number
from scoresweep.workflows.choose.document import (
    band_figures,
    choice_curve,
    choice_document,
    flat_choice,
)
from scoresweep.workflows.choose.policy import ChoiceResult, Trial, decide
from scoresweep.workflows.choose.question import read_policy, read_with_holdout
from scoresweep.workflows.evaluate.document import evaluation_document
from scoresweep.workflows.evaluate.question import Question
from scoresweep.workflows.result import Thresholds, WorkflowResult


@dataclass(frozen=True)
class Band:
    """The flagged rows that are not declined. `alerts_per_day` is NaN without `time`."""

    alerts: float
    alert_rate: float
    alerts_per_day: float
    precision: float
    tp: float
    fp: float


class Choice(WorkflowResult):
    """A chosen threshold, and how it fares day by day and on a holdout. `choose` returns one.

    >>> import scoresweep as ss
    >>> days = ["2026-03-01"] * 3 + ["2026-03-02"] * 2
    >>> log = {"ts": days, "p": [0.9, 0.7, 0.6, 0.5, 0.2], "y": [1, 1, 0, 1, 0]}
    >>> choice = ss.choose(
    ...     log, score="p", label="y", time="ts", declined_at=0.8,
    ...     best="recall", subject_to=["alerts_per_day<=1.5"],
    ... )
    """

    def __init__(self, result: ChoiceResult, require_holdout: bool = False) -> None:
        self._result = result
        self._provenance = result.chosen.result.provenance
        # It is made now, so that it outlives the rows.
        self._kept_view = ChoiceView(choice_document(result, require_holdout))

    @property
    def threshold(self) -> float | None:
        """Flag the rows from this score on. None flags nothing; an empty band gives `declined_at`.

        >>> choice.threshold
        0.5
        """
        return self.point.threshold

    @property
    def point(self) -> Confusion:
        """The confusion there, on the rows that chose it. Declined rows count as flagged."""
        return self._result.chosen.point

    @property
    def holdout(self) -> Confusion | None:
        """The confusion at the same threshold on the holdout, if there is one."""
        return None if self._result.holdout is None else self._result.holdout.point

    @property
    def band(self) -> Band | None:
        """With `declined_at`, the figures of the review band alone.

        >>> choice.band.alerts, choice.point.alerts
        (3, 4)
        """
        return _band(self._result.chosen)

    @property
    def holdout_band(self) -> Band | None:
        """The same band on the holdout."""
        return _band(self._result.holdout)

    @property
    def days(self) -> pa.Table | None:
        """With `time`, every day's alerts, or the band's; then those of the holdout's days.

        `over_budget` is null without a limit on `alerts_per_day`.

        >>> choice.days.drop_columns("day").to_pydict()
        {'alerts': [2, 1], 'over_budget': [True, False], 'held_out': [False, False]}
        """
        entries = self._kept_view.document.get("days")
        if entries is None:
            return None
        days = np.array(
            [day_number(date.fromisoformat(entry["day"])) for entry in entries], np.int32
        )
        over_budget = [entry["over_budget"] for entry in entries]
        has_no_budget = np.array([over is None for over in over_budget])
        columns = {
            "day": wrap(days, None, pa.date32()),
            "alerts": wrap(np.array([entry["alerts"] for entry in entries])),
            "over_budget": wrap(np.array(over_budget, bool), has_no_budget),
            "held_out": wrap(np.array([entry["held_out"] for entry in entries])),
        }
        return pa.Table.from_arrays(list(columns.values()), list(columns))

    @property
    def warnings(self) -> list[str]:
        """Reasons to doubt the figures, as sentences."""
        return list(self._result.warnings)

    def to_flat(
        self, thresholds: Thresholds = None, metrics: Iterable[str] = ()
    ) -> dict[str, float]:
        """Return the finite figures of the chosen point, and after `holdout/` those of the holdout.

        `thresholds` and `metrics` add to those of the rows that chose it.
        """
        question = Question(thresholds=()).amended(thresholds, metrics=metrics)
        evaluation = evaluation_document(self._result.chosen.result, question)
        return flat_choice(self._document(), evaluation)

    def close(self) -> None:
        """Free the rows, and any spill files. Only `report` and `charts` need them."""
        for trial in self._result.trials:
            trial.result.close()

    def _chart_data(self) -> ChartData:
        return ChartData(self._provenance, [choice_curve(self._result)])

    def __repr__(self) -> str:
        result = self._result
        shown = [f"threshold={self.threshold!r}"]
        if result.policy.declined_at is not None:
            shown.append(f"declined_at={result.policy.declined_at!r}")
        quantity = result.policy.objective.quantity
        shown.append(f"{quantity}={quantity.of(self.point):.6g}")
        if result.policy.budget and (days := self.days) is not None:
            shown.append(f"days_over_budget={sum(days['over_budget'].to_pylist())}/{len(days)}")
        if result.holdout and result.holdout.constraints:
            broken = [
                verdict.check.name for verdict in result.holdout.constraints if not verdict.passed
            ]
            shown.append(f"broken_on_holdout={broken!r}")
        return f"Choice({', '.join(shown)})"

    def _view(self) -> ChoiceView:
        return self._kept_view

    def _input_files(self) -> list[str]:
        return [name for trial in self._result.trials for name in trial.result.provenance.files]


def _band(trial: Trial | None) -> Band | None:
    if trial is None or trial.band is None:
        return None
    return Band(**band_figures(trial.band))


def choose(
    source: Any = None,
    *,
    best: str,
    subject_to: str | Iterable[str] = (),
    confidence: float | None = None,
    holdout: Any = None,
    holdout_last: str | timedelta | None = None,
    require_holdout: bool = False,
    declined_at: float | None = None,
    day_quantile: float | None = None,
    **options: Any,
) -> Choice:
    """Choose the best threshold that meets some constraints, exactly, and try it on other rows.

    Args:
        source: As for `evaluate`.
        best: The quantity to make best, as in `Evaluation.best`.
        subject_to: What must hold, such as "precision>=0.9" or "alerts_per_day<=500".
        confidence: Constraints on rates must hold at their one-sided bound at this level.
        holdout: Another source, read with the same options, on which to try the threshold.
        holdout_last: Choose without the window's last days, such as "14d", and try it on them.
        require_holdout: Let `passed` be false if a constraint breaks on the holdout.
        declined_at: Rows from this score on are already declined; choose a review band under it.
            Constraints on `alerts`, `alert_rate`, `alerts_per_day` and `precision` are then the
            band's own, and all else counts both levels.
        day_quantile: A limit on `alerts_per_day` must also hold on this share of the days.
        options: Those of `evaluate`.

    Raises:
        Infeasible: No threshold meets the constraints.

    >>> import scoresweep as ss
    >>> log = {"p": [0.9, 0.7, 0.4, 0.2], "y": [1, 0, 1, 0]}
    >>> later = {"p": [0.8, 0.6, 0.5], "y": [1, 0, 0]}
    >>> ss.choose(
    ...     log, score="p", label="y", best="recall", subject_to=["precision>=0.6"], holdout=later
    ... )
    Choice(threshold=0.4, recall=1, broken_on_holdout=['precision>=0.6'])
    """
    log_options = read_options(source, options)
    policy = read_policy(log_options, best, subject_to, confidence, declined_at, day_quantile)
    has_holdout = holdout is not None or holdout_last is not None
    if require_holdout and not (policy.objective.constraints and has_holdout):
        raise InputError(
            "require_holdout (--require-holdout) needs constraints (--subject-to), and --holdout "
            "or --holdout-last."
        )
    rows, held_out = read_with_holdout(log_options, holdout, holdout_last)
    return Choice(decide(policy, rows, held_out), require_holdout)
