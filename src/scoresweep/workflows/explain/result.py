"""`explain`, and its result."""

from collections.abc import Iterable, Sequence
from datetime import date
from typing import Any

import pyarrow as pa

from scoresweep.core.errors import InputError
from scoresweep.core.scalars import listed
from scoresweep.report.schema import ChartData
from scoresweep.report.views.explain import ExplanationView
from scoresweep.workflows.explain.document import explanation_document, flat_explanation
from scoresweep.workflows.explain.question import read_arguments, read_question
from scoresweep.workflows.explain.runner import ExplainResult, find_slices
from scoresweep.workflows.explain.settings import LEVEL
from scoresweep.workflows.result import Thresholds, WorkflowResult

_SLICES = pa.schema(
    {
        "conditions": pa.list_(pa.string()),
        "rows": pa.int64(),
        "positives": pa.int64(),
        "value": pa.float64(),
        "expected": pa.float64(),
        "excess": pa.float64(),
        "excess_amount": pa.float64(),
        "p_value": pa.float64(),
        "onset": pa.date32(),
    }
)


def explain(
    source: Any = None,
    *,
    score: str | None = None,
    over: str | Sequence[str],
    threshold: float | None = None,
    at: str | None = None,
    metric: str = "recall",
    since: str | date | None = None,
    level: float = LEVEL,
    **options: Any,
) -> "Explanation":
    """Find the slices of a log that account for a metric's errors.

    A slice is a value or a range of one column, or of each of two.
    docs/internals/methods.md has the method.

    Args:
        source: As for `evaluate`.
        score: The column of scores.
        over: The columns to search.
        threshold: Rows with a score from this up are flagged. The default is 0.5, if all scores
            lie in [0, 1].
        at: In place of `threshold`, a budget such as "alerts_per_day<=500". It takes a second read.
        metric: "recall", "precision", "fpr" or "alert_rate". The last needs no labels.
        since: A date. A slice's rows from that day on are set against its own earlier rows. Without
            it, a slice is set against the other rows.
        level: The chance that a healthy log has no slice named.
        options: Those of `evaluate` that choose, label and weigh rows, read files or set resources.

    >>> import scoresweep as ss
    >>> log = {"p": [0.1] * 20 + [0.9] * 80, "y": [1] * 100, "shop": list("abcde") * 20}
    >>> log["shop"].sort()
    >>> ss.explain(log, score="p", label="y", over="shop").slices["conditions"].to_pylist()
    [['shop=a']]
    """
    question = read_question(
        read_arguments(source, {"score": score, **options}, metric),
        over=over,
        threshold=threshold,
        at=at,
        metric=metric,
        since=since,
        level=level,
    )
    return Explanation(find_slices(question))


class Explanation(WorkflowResult):
    """The slices that account for a metric's errors. `explain` returns one.

    >>> import scoresweep as ss
    >>> log = {"p": [0.9] * 60 + [0.1] * 20, "y": [1] * 80, "shop": ["a"] * 40 + ["b"] * 40}
    >>> log["day"] = (["2026-03-01"] * 20 + ["2026-03-02"] * 20) * 2
    >>> result = ss.explain(log, score="p", label="y", over="shop", time="day", since="2026-03-02")
    """

    def __init__(self, result: ExplainResult) -> None:
        self._provenance = result.provenance
        # The question holds the source, which may be a large frame, so only the JSON is kept.
        self._json = explanation_document(result)

    @property
    def slices(self) -> pa.Table:
        """One row for each slice, with the largest `excess` first.

        >>> result.slices.select(["conditions", "value", "expected", "excess"]).to_pylist()
        [{'conditions': ['shop=b'], 'value': 0.0, 'expected': 1.0, 'excess': 20.0}]
        """
        rows = [
            {**entry, "onset": date.fromisoformat(entry["onset"]) if entry["onset"] else None}
            for entry in self._json["slices"]
        ]
        return pa.Table.from_pylist(rows, _SLICES)

    @property
    def change(self) -> float | None:
        """With `since`, the metric of all rows from that day on, less its earlier value.

        >>> result.change
        -0.5
        """
        return self._json["change"]

    @property
    def mix(self) -> float | None:
        """The part of `change` that comes from traffic moving between the values of `mix_column`.

        >>> result.mix
        0.0
        """
        return self._json["mix"]

    @property
    def mix_column(self) -> str | None:
        """With `since`, the column for which `mix` is largest.

        >>> result.mix_column
        'shop'
        """
        return self._json["mix_column"]

    @property
    def warnings(self) -> list[str]:
        """Reasons to doubt the figures, as sentences."""
        return list(self._json["warnings"])

    def to_flat(
        self, thresholds: Thresholds = None, metrics: Iterable[str] = ()
    ) -> dict[str, float]:
        """Return the overall figures, and each slice's with its conditions as a prefix."""
        if thresholds is not None or listed(metrics):
            raise InputError(
                "An explanation keeps no rows, and so has no other figures. Give the threshold and "
                "the metric to `explain`."
            )
        return flat_explanation(self._json)

    def close(self) -> None:
        """Do nothing, since an explanation keeps no rows."""

    def __repr__(self) -> str:
        document = self._json
        details = f"metric={document['metric']!r}, slices={len(document['slices'])}"
        return f"Explanation({self._provenance.score!r}, {details})"

    def _view(self) -> ExplanationView:
        return ExplanationView(self._json)

    def _chart_data(self) -> ChartData:
        return ChartData(self._provenance)
