"""`compare`, and its result."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from scoresweep.core.errors import InputError
from scoresweep.core.options import read_options
from scoresweep.core.scalars import listed
from scoresweep.engine.query import Query
from scoresweep.io.arrow.convert import texts, to_arrow, wrap
from scoresweep.report.schema import ChartData, ComparisonDocument
from scoresweep.report.views.compare import ComparisonView
from scoresweep.stats.checks import run_passed
from scoresweep.stats.inference.intervals import IntervalSettings
from scoresweep.workflows.checks import with_verdict_warnings
from scoresweep.workflows.compare.differences import Difference, PairedResult, compare_models
from scoresweep.workflows.compare.document import comparison_document, flat_comparison
from scoresweep.workflows.compare.question import read_question
from scoresweep.workflows.compare.release_gate import release_verdicts
from scoresweep.workflows.evaluate.chart_data import model_curves
from scoresweep.workflows.evaluate.groups import keyed_table
from scoresweep.workflows.evaluate.result import Evaluation
from scoresweep.workflows.result import Thresholds, WorkflowResult


def compare(
    source: Any = None,
    scores: Sequence[Any] | None = None,
    metrics: Sequence[str] | None = None,
    *,
    predicted: Sequence[Any] | None = None,
    level: float = 0.95,
    replicates: int = 1000,
    seed: int = 0,
    thresholds: Iterable[float] | float | None = None,
    at: str | None = None,
    by: str | Sequence[str] = (),
    require: str | Sequence[str] = (),
    strict: bool = False,
    **options: Any,
) -> "Comparison":
    """Evaluate several models on the same rows, and test each against the first.

    Areas are tested as in DeLong, DeLong and Clarke-Pearson (1988), accuracy as in McNemar (1947),
    and all else by a paired bootstrap.

    Args:
        source: As for `evaluate`.
        scores: One column for each model. A row that lacks one model's score is missing for all.
        metrics: What to compare. By default the areas, and recall at an equal number of alerts.
        predicted: In place of `scores`, one column of predicted labels for each model.
        level: Of the intervals and the tests.
        replicates: How many the bootstrap draws.
        seed: Of the bootstrap.
        thresholds: Where to show each model's confusion matrix.
        at: A budget, such as "alerts_per_day<=500", which gives each model its own threshold. A
            bare quantity is taken there.
        by: Columns whose groups are compared too, at those same thresholds.
        require: Limits such as "change(recall) >= -0.02", which decide `passed`.
        strict: Also fail a requirement in each group that is too small to judge.
        options: Those of `evaluate`.

    >>> import scoresweep as ss
    >>> log = {"old": [0.9, 0.7, 0.4, 0.2], "new": [0.9, 0.3, 0.4, 0.2], "y": [1, 0, 1, 0]}
    >>> ss.compare(log, ["old", "new"], ["roc_auc"], label="y").differences["difference"][0].as_py()
    0.25
    """
    if "score" in options:
        raise InputError("There is no option 'score'. Did you mean 'scores'?")
    if scores is not None:
        options["score"] = listed(scores)
    if predicted is not None:
        options["predicted"] = listed(predicted)
    group_columns = [] if by is None else listed(by)
    question = read_question(
        Query(read_options(source, options, group_columns, models=True)),
        IntervalSettings(level, replicates, seed),
        metrics=metrics,
        thresholds=thresholds,
        at=at,
        require=require,
        strict=strict,
    )
    return Comparison(compare_models(question))


class Comparison(WorkflowResult):
    """Models side by side. The first is the baseline. `compare` returns one.

    >>> import scoresweep as ss
    >>> log = {"old": [0.9, 0.7, 0.4, 0.2], "new": [0.9, 0.3, 0.4, 0.2], "y": [1, 0, 1, 0]}
    >>> comparison = ss.compare(log, ["old", "new"], ["roc_auc"], label="y")
    >>> comparison.models["new"].roc_auc, comparison.differences["winner"].to_pylist()
    (1.0, [None])
    """

    def __init__(self, paired: PairedResult) -> None:
        self._paired = paired
        self._verdicts = release_verdicts(paired)
        self._provenance = paired.champion.provenance
        self._models = {name: Evaluation(result) for name, result in paired.models.items()}

    @property
    def models(self) -> dict[str, Evaluation]:
        """Each model's result, by the name of its column."""
        return dict(self._models)

    @property
    def thresholds(self) -> dict[str, float | None]:
        """With `at`, each model's threshold. None flags nothing."""
        return dict(self._paired.thresholds)

    @property
    def differences(self) -> pa.Table:
        """One row for each later model and metric: its value less the baseline's, and the test.

        `winner` names the better of the two, and is null where the data cannot tell. With `by`, the
        rows of the groups follow those that are `overall`; their p-values have Holm's correction.
        """
        group_numbers, rows = zip(*self._paired.differences(), strict=True)
        columns = {}
        for name, kind in Difference.__annotations__.items():
            values = [getattr(row, name) for row in rows]
            is_number = kind is float
            columns[name] = to_arrow(np.array(values, np.float64)) if is_number else texts(values)
        if not self._paired.groups:
            return pa.Table.from_arrays(list(columns.values()), list(columns))
        overall = np.array([number is None for number in group_numbers])
        indices = wrap(np.array([number or 0 for number in group_numbers]), overall)
        keys = next(iter(self._paired.groups.values())).keys.take(indices)
        return keyed_table(keys, columns, {"overall": wrap(overall)})

    @property
    def passed(self) -> bool | None:
        """Whether every challenger met the requirements, or None without `require`."""
        return run_passed(self._verdicts)

    @property
    def warnings(self) -> list[str]:
        """Reasons to doubt the figures, as sentences."""
        paired = self._paired
        return with_verdict_warnings(self._verdicts, paired.warnings, paired.question.strict)

    def to_dict(self, thresholds: Thresholds = None) -> dict[str, Any]:
        """Return what `scoresweep compare --json` prints. `thresholds` replace those given."""
        return dict(self._document_at(thresholds))

    def to_flat(
        self, thresholds: Thresholds = None, metrics: Iterable[str] = ()
    ) -> dict[str, float]:
        """Return the finite figures and differences, with each model's name as a prefix."""
        names = listed(metrics)
        extra_metrics = {
            model: evaluation.to_dict([], names)["metrics"]
            for model, evaluation in self._models.items()
        }
        return flat_comparison(self._document_at(thresholds), extra_metrics)

    def close(self) -> None:
        """Free the rows of every model."""
        closed = {model: groups.closed() for model, groups in self._paired.groups.items()}
        self._paired = replace(self._paired, groups=closed)
        for evaluation in self._models.values():
            evaluation.close()

    def __repr__(self) -> str:
        names = ", ".join(map(repr, self._models))
        lines = [f"Comparison({names}, rows={self._paired.champion.rows:_})"]
        lines += [_in_words(change.overall) for change in self._paired.changes]
        return "\n  ".join(lines)

    def _view(self) -> ComparisonView:
        return ComparisonView(self._shown_document)

    def _chart_data(self) -> ChartData:
        return ChartData(self._provenance, model_curves(list(self._paired.models.values())))

    @cached_property
    def _shown_document(self) -> ComparisonDocument:
        return self._document_at(None)

    def _document_at(self, thresholds: Thresholds) -> ComparisonDocument:
        typed = self._paired.question.thresholds if thresholds is None else listed(thresholds)
        return comparison_document(self._paired, self._verdicts, typed)


def _in_words(row: Difference) -> str:
    if math.isnan(row.p_value):
        return f"{row.model} and {row.baseline} cannot be compared on {row.metric}."
    interval = f"from {row.low:+.3g} to {row.high:+.3g}"
    figures = f"({row.difference:+.3g}, {interval}; p = {row.p_value:.2g})"
    if row.winner is None:
        return f"The data cannot tell {row.model} from {row.baseline} on {row.metric} {figures}."
    outcome = "beats" if row.winner == row.model else "loses to"
    return f"{row.model} {outcome} {row.baseline} on {row.metric} {figures}."
