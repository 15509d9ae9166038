"""The result of evaluating one model on one log."""

import warnings
from collections.abc import Iterable
from os import PathLike
from typing import Any

import pyarrow as pa

from scoresweep.core.confusion import Confusion
from scoresweep.core.days import Window
from scoresweep.core.errors import InputError
from scoresweep.core.outputs import StrPath, as_path
from scoresweep.core.scalars import check_whole, listed
from scoresweep.engine.cautions import dropped_volume
from scoresweep.engine.result import Result
from scoresweep.report.schema import ChartData, EvaluationDocument
from scoresweep.report.views.evaluate import EvaluationView
from scoresweep.stats.curves.calibration import MOST_BINS, calibration
from scoresweep.stats.curves.curve import DEFAULT_COLUMNS, Columns, batches, reader
from scoresweep.stats.curves.ranks import gains
from scoresweep.stats.inference.intervals import Interval, IntervalSettings, intervals_of
from scoresweep.stats.metrics import parser
from scoresweep.stats.metrics.operating_points import threshold_at
from scoresweep.workflows.evaluate.document import evaluation_document, flat_evaluation
from scoresweep.workflows.evaluate.question import Question
from scoresweep.workflows.result import Thresholds, WorkflowResult


class OneModelResult(WorkflowResult):
    """What an `Evaluation` and `Groups` share: the document that answers their question."""

    def __init__(self, result: Result, question: Question) -> None:
        self._result = result
        self._provenance = result.provenance
        self._question = question
        self._kept_view: EvaluationView | None = None
        if question.require:
            self._view()  # so that `passed` outlives the rows

    @property
    def passed(self) -> bool | None:
        """Whether all of `require` passed, or None if nothing was required."""
        return super().passed if self._question.require else None

    def to_dict(
        self,
        thresholds: Thresholds = None,
        metrics: Iterable[str] = (),
        intervals: bool | str = False,
        require: Iterable[str] = (),
    ) -> dict[str, Any]:
        """Return what `scoresweep eval --json` prints: None for undefined, "inf" for infinity.

        An argument takes the place of the one of that name that `evaluate` was given. Without
        `thresholds`, the one point is at 0.5 if all scores lie in [0, 1].

        >>> import scoresweep as ss
        >>> result = ss.evaluate(score=[0.9, 0.7, 0.4, 0.2], label=[1, 0, 1, 0])
        >>> result.to_dict(require=["roc_auc >= 0.9"])["requirements"]
        [{'requirement': 'roc_auc >= 0.9', 'value': 0.75, 'passed': False}]
        """
        question = self._question.amended(
            thresholds, metrics=metrics, intervals=intervals, require=require
        )
        if question is self._question and self._kept_view is not None:
            return super().to_dict()
        return dict(self._answer(question))

    def to_flat(
        self, thresholds: Thresholds = None, metrics: Iterable[str] = ()
    ) -> dict[str, float]:
        """Return the finite figures of `to_dict`, under names that MLflow and the like take.

        A group's key is a prefix of its figures, as in `country_DE/roc_auc`.

        >>> import scoresweep as ss
        >>> result = ss.evaluate(score=[0.9, 0.7, 0.4, 0.2], label=[1, 0, 1, 0])
        >>> result.to_flat(metrics=["recall(fpr<=1%)"])["recall_fpr_le_0.01"]
        0.5
        """
        return flat_evaluation(self._view_with(thresholds, metrics).document)

    def report(
        self, path: StrPath, thresholds: Thresholds = None, metrics: Iterable[str] = ()
    ) -> None:
        """Write a report, in the format that the file's ending names: `.html`, `.md` or `.xml`."""
        self._write_report(path, self._view_with(thresholds, metrics))

    def _answer(self, question: Question) -> EvaluationDocument:
        return evaluation_document(self._result, question)

    def _view(self) -> EvaluationView:
        if self._kept_view is None:
            self._kept_view = EvaluationView(self._answer(self._question))
        return self._kept_view

    def _view_with(self, thresholds: Thresholds, metrics: Iterable[str]) -> EvaluationView:
        question = self._question.amended(thresholds, metrics=metrics)
        if question is self._question:
            return self._view()
        return EvaluationView(self._answer(question))

    def _chart_data(self) -> ChartData:
        from scoresweep.workflows.evaluate.chart_data import model_curves

        return ChartData(self._provenance, model_curves([self._result]))


class Evaluation(OneModelResult):
    """One model's exact counts at every threshold. `evaluate`, `load` and `merge` return one.

    A figure with no value, such as `roc_auc` with one class, is NaN. The examples use this one:

    >>> import scoresweep as ss
    >>> result = ss.evaluate(score=[0.9, 0.7, 0.4, 0.2], label=[1, 0, 1, 0])
    >>> result.rows, result.positives
    (4, 2)
    """

    def __init__(self, result: Result, question: Question | None = None) -> None:
        self._sweep = result.sweep
        self._available = result.provenance.available
        self._raised: list[str] = []
        super().__init__(result, question or Question())

    @property
    def rows(self) -> int:
        """The rows that were evaluated, whatever their weights."""
        return self._result.rows

    @property
    def positives(self) -> int:
        return self._sweep.positives

    @property
    def negatives(self) -> int:
        return self._sweep.negatives

    @property
    def unknown(self) -> int:
        """The rows with no known outcome, which count as alerts and in no cell."""
        return self._sweep.unknown

    @property
    def dropped(self) -> int:
        """The rows that `missing="drop"` left out."""
        return self._provenance.dropped

    @property
    def left_out(self) -> dict[str, int]:
        """The rows that were read and not evaluated, by reason."""
        return dict(self._provenance.left_out)

    @property
    def distinct_scores(self) -> int:
        return self._result.distinct_scores

    @property
    def window(self) -> Window | None:
        """The days that the result covers, if it was evaluated with `time`."""
        return self._provenance.calendar.window if self._provenance.calendar else None

    @property
    def event_age_days(self) -> int | None:
        """Whole days from the newest event to `as_of`, if the events have a time."""
        return self._provenance.event_age_days

    @property
    def roc_auc(self) -> float:
        """The chance that a positive outscores a negative; a tie counts as half.

        With P positives and N negatives, it is (pairs won + pairs tied / 2) / (P N), which is the
        area under the ROC curve (Hanley and McNeil, 1982). Weights multiply within a pair.

        >>> result.roc_auc
        0.75
        """
        return self.metric("roc_auc")

    @property
    def gini(self) -> float:
        """Twice `roc_auc`, minus 1.

        It is Somers' D (1962) of the score against the label.

        >>> result.gini
        0.5
        """
        return self.metric("gini")

    @property
    def average_precision(self) -> float:
        """The precision at each threshold, weighted by the recall that it adds.

        It is the sum of (R[k] - R[k-1]) P[k] over the distinct scores, with no interpolation, as
        scikit-learn's `average_precision_score` defines it.

        >>> round(result.average_precision, 4)
        0.8333
        """
        return self.metric("average_precision")

    @property
    def ks(self) -> float:
        """The largest gap between recall and the false-positive rate.

        It is max |recall - fpr|, the two-sample statistic of Kolmogorov and Smirnov.

        >>> result.ks
        0.5
        """
        return self.metric("ks")

    @property
    def warnings(self) -> list[str]:
        """Reasons to doubt the figures, as sentences."""
        return self._result.warnings + self._raised

    def at(self, threshold: float | str | None) -> Confusion:
        """Return the confusion when rows with `score >= threshold` are flagged; None flags nothing.

        The threshold is first rounded to the score column's type, so 0.7 flags a float32 0.7.
        With `lower_is_positive` it is `score <= threshold`. Rows that `missing_score` always flags
        are flagged at None too.

        A budget on alerts, alert_rate, alerts_per_day, fp or fpr takes the lowest threshold that
        meets it. A tie is never split, so that may be to flag nothing.

        >>> point = result.at(0.7)
        >>> point.tp, point.fp, point.fn, point.tn
        (1, 1, 1, 1)
        >>> result.at("alerts<=3").threshold
        0.4
        """
        return self._result.at(self._exact_threshold(threshold))

    def days(self, threshold: float | str | None) -> pa.Table:
        """Return a row for each day that has rows, at a threshold or a budget as `at` takes it.

        The columns are day, rows, positives, tp, fp, fn, alerts, precision and recall; and with
        `amount`, tp_amount, fp_amount, fn_amount and amount_recall. This needs `time`, and reads
        the source again, so a loaded or merged result has none.

        >>> log = {"p": [0.9, 0.4, 0.7], "y": [1, 1, 1], "ts": ["2026-03-01"] * 2 + ["2026-03-02"]}
        >>> ss.evaluate(log, score="p", label="y", time="ts").days(0.5)["recall"].to_pylist()
        [0.5, 1.0]
        """
        from scoresweep.io.arrow.convert import to_arrow, wrap
        from scoresweep.stats.days import daily_figures

        figures = daily_figures(self._result, self._exact_threshold(threshold))
        days = wrap(figures.pop("day"), None, pa.date32())
        return pa.Table.from_arrays([days, *map(to_arrow, figures.values())], ["day", *figures])

    def curve(self, columns: Iterable[str] | None = None) -> pa.Table:
        """Return one row for each distinct score, highest first.

        `columns` may name "threshold" and any quantity of `Confusion`. The default is threshold,
        tp, fp, fn, tn, precision, recall and fpr.

        >>> result.curve(["threshold", "tp"]).to_pydict()
        {'threshold': [0.9, 0.7, 0.4, 0.2], 'tp': [1, 1, 2, 2]}
        """
        return pa.Table.from_batches(list(batches(self._result, self._columns(columns))))

    def curve_reader(self, columns: Iterable[str] | None = None) -> pa.RecordBatchReader:
        """Return the rows of `curve` a batch at a time, in bounded memory.

        >>> sum(len(batch) for batch in result.curve_reader())
        4
        """
        return reader(self._result, self._columns(columns))

    def write_curve(self, path: StrPath, columns: Iterable[str] | None = None) -> None:
        """Write the rows of `curve` to a `.parquet` or `.csv` file, in bounded memory."""
        from scoresweep.io.table_writer import table_format
        from scoresweep.workflows.evaluate.curve_file import write_curve

        path = as_path(path, "The curve's file")
        write_curve(path, table_format(path, "its name"), self._result, self._columns(columns))

    def outcomes(
        self, threshold: float | None, keep: str | Iterable[str] = ()
    ) -> pa.RecordBatchReader:
        """Return the rows that are flagged or missed, a batch at a time, in the source's order.

        They have the columns in `keep`, the score, and `outcome`: tp, fp, fn or unknown. This reads
        the source again, so a loaded or merged result has none.

        >>> result.outcomes(0.5).read_all().to_pydict()
        {'score': [0.9, 0.7, 0.4], 'outcome': ['tp', 'fp', 'fn']}
        """
        from scoresweep.workflows.evaluate.outcome_rows import outcome_rows

        return outcome_rows(self._result, threshold, keep)

    def best(
        self, metric: str, subject_to: Iterable[str] = (), confidence: float | None = None
    ) -> Confusion:
        """Return the point at which a quantity is best, among all that meet the constraints.

        Best is lowest for cost, fp, fn, fpr, fnr and the alert quantities, and highest otherwise.
        The candidates are every distinct score, and flagging nothing. Among equals, the most tp
        wins, and then the fewest fp. With `confidence`, a constraint on a rate must hold at its
        one-sided bound. Raises `Infeasible`, naming the nearest miss.

        For a proportion, that bound is Clopper and Pearson's (1934).

        >>> result.best("recall", subject_to=["precision>=0.6"]).threshold
        0.4
        """
        from scoresweep.stats.inference.margin import choose

        objective = parser.parse_objective(metric, subject_to, self._available)
        self._check_volume(objective.uses_volume)
        return choose(self._result, objective, confidence)

    def metric(self, name: str) -> float:
        """Return the value of a name such as "brier" or "recall(fpr<=0.001)"; NaN if undefined.

        "brier" is the mean of (score - label)^2 (Brier, 1950), and "roc_auc(max_fpr=0.1)" is the
        partial area as McClish (1989) standardises it. docs/reference/metrics.md has every formula.

        >>> result.metric("recall(fpr<=0.25)")
        0.5
        """
        metric = parser.parse_metric(name, self._available)
        self._check_volume(metric.uses_volume)
        return float(metric.value(self._result))

    def interval(
        self,
        name: str,
        level: float = 0.95,
        replicates: int = 1000,
        seed: int = 0,
        method: str | None = None,
    ) -> Interval:
        """Return a two-sided confidence interval for a metric: `low`, `high`, `method`, `warnings`.

        It respects weights and clusters. `replicates` and `seed` matter where it is bootstrapped.

        The area's is a logit interval on the variance of DeLong, DeLong and Clarke-Pearson (1988);
        `method="delong"` gives their normal one. That of a proportion at a threshold is from Wilson
        (1927). Any other comes from a Poisson bootstrap. docs/internals/methods.md has the details.

        >>> interval = result.interval("recall(threshold=0.5)")
        >>> interval.method, round(interval.low, 3), round(interval.high, 3)
        ('wilson', 0.095, 0.905)
        """
        metrics = {name: parser.parse_estimate(name, self._available)}
        self._check_volume(metrics[name].uses_volume)
        return intervals_of(
            self._result, metrics, IntervalSettings(level, replicates, seed, method)
        )[name]

    def gains(self, bins: int = 10) -> pa.Table:
        """Return what the highest-scored 1/bins, 2/bins... of the rows hold.

        A tie at a cut counts in proportion.

        >>> result.gains(2)["recall"].to_pylist()
        [0.5, 1.0]
        """
        check_whole("bins", bins, 1, MOST_BINS)
        return gains(self._result, bins)

    def calibration(self, bins: int = 10) -> pa.Table:
        """Return the mean score and the share of positives in equal widths of score.

        All but `low` and `high` are null if a score lies outside [0, 1].

        >>> result.calibration(2)["positive_rate"].to_pylist()
        [0.5, 0.5]
        """
        check_whole("bins", bins, 1, MOST_BINS)
        return calibration(self._result, bins)

    def psi(self, reference: "Evaluation | StrPath", bins: int = 10) -> float:
        """Return the population stability index against another result, or a saved sweep.

        It is the sum of (q - p) ln(q / p), where p and q are the weighted shares of the reference
        and of this result between the thresholds of the reference's `gains(bins)`. An empty bin
        counts as half a row. Labels and rows with no score play no part. With one bin it is NaN.

        >>> later = ss.evaluate(score=[0.9, 0.8, 0.7, 0.2], label=[1, 0, 1, 0])
        >>> round(later.psi(result, bins=2), 4)
        0.2747
        """
        from scoresweep.engine.saved.sweep_file import load
        from scoresweep.stats.curves.psi import Reference

        check_whole("bins", bins, 1, MOST_BINS)
        other = unwrapped(reference)
        if not isinstance(other, Result | str | PathLike):
            raise InputError(
                "The reference of psi is an Evaluation or the path of a saved sweep, not "
                f"{type(other).__name__}. Evaluate it first."
            )
        before = other if isinstance(other, Result) else load(other, self._result.threads)
        return Reference.of(before, bins).psi(self._result)

    def save(self, path: StrPath) -> None:
        """Write the sweep to one Parquet file, for `load` and `merge`."""
        from scoresweep.engine.saved.sweep_file import save

        save(path, self._result)

    def close(self) -> None:
        """Free the rows, and any spill files."""
        self._result.close()

    def __repr__(self) -> str:
        shown = f"{self._provenance.score!r}, rows={self.rows:_}, positives={self.positives:_}"
        try:
            areas = f"roc_auc={self.roc_auc:.4f}, average_precision={self.average_precision:.4f}"
        except InputError:
            areas = "closed"
        return f"Evaluation({shown}, {areas})"

    def _exact_threshold(self, typed: float | str | None) -> float | None:
        """Return a typed threshold, or that of a budget, on the sweep's scale."""
        if isinstance(typed, str) and any(sign in typed for sign in "<=>"):
            budget = parser.parse_alert_budget(typed, self._available)
            self._check_volume(budget.quantity.traits.is_volume, stacklevel=4)
            return threshold_at(self._result, budget)
        return None if typed is None else self._result.rounded(typed)

    def _check_volume(self, uses_volume: bool, stacklevel: int = 3) -> None:
        """Warn that dropped rows are missing from a count of alerts.

        A bare number cannot carry this warning, so it is raised, and kept for `warnings`.
        """
        if uses_volume and not self._raised:
            self._raised = dropped_volume(self._provenance)
            for sentence in self._raised:
                warnings.warn(sentence, stacklevel=stacklevel)

    def _columns(self, columns: Iterable[str] | None) -> Columns:
        names = DEFAULT_COLUMNS if columns is None else listed(columns)
        if not names:
            raise InputError("`columns` is empty. Name some, or leave it out for the usual ones.")
        return {name: parser.parse_column(name, self._available) for name in names}


def unwrapped(part: object) -> Any:
    """Return the internal result of an `Evaluation`, and anything else as it is."""
    return part._result if isinstance(part, Evaluation) else part  # noqa: SLF001
