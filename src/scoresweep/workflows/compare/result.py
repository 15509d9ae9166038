"""Several models on the same rows, and how they differ."""

import math
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from scoresweep.core.scalars import listed
from scoresweep.io.arrow.convert import texts, to_arrow, wrap
from scoresweep.report.schema import ChartData
from scoresweep.report.views.compare import ComparisonView
from scoresweep.workflows.compare.differences import Difference, PairedResult
from scoresweep.workflows.compare.document import comparison_document
from scoresweep.workflows.evaluate.chart_data import model_curves
from scoresweep.workflows.evaluate.groups import keyed_table
from scoresweep.workflows.evaluate.result import Evaluation
from scoresweep.workflows.flat import flat_comparison
from scoresweep.workflows.result import WorkflowResult


class Comparison(WorkflowResult):
    """Models side by side. The first is the baseline. `compare` returns one.

    >>> import scoresweep as ss
    >>> log = {"old": [0.9, 0.7, 0.4, 0.2], "new": [0.9, 0.3, 0.4, 0.2], "y": [1, 0, 1, 0]}
    >>> comparison = ss.compare(log, ["old", "new"], ["roc_auc"], label="y")
    >>> comparison.models["new"].roc_auc, comparison.differences["winner"].to_pylist()
    (1.0, [None])
    """

    def __init__(self, paired: PairedResult) -> None:
        self._paired, self._results = paired, list(paired.models.values())
        self._provenance = self._results[0].provenance
        self._models = {name: Evaluation(each) for name, each in paired.models.items()}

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
        numbers, found = zip(*self._paired.differences(), strict=True)
        columns = {
            name: to_arrow(np.array(values, np.float64)) if kind is float else texts(values)
            for (name, kind), values in zip(
                Difference.__annotations__.items(), zip(*found, strict=True), strict=True
            )
        }
        if not self._paired.groups:
            return pa.Table.from_arrays(list(columns.values()), list(columns))
        overall = np.array([number is None for number in numbers])
        places = wrap(np.array([number or 0 for number in numbers]), overall)
        keys = next(iter(self._paired.groups.values())).keys.take(places)
        return keyed_table(keys, columns, {"overall": wrap(overall)})

    @property
    def warnings(self) -> list[str]:
        """Reasons to doubt the figures, as sentences."""
        return list(self._paired.warnings)

    def to_dict(self, thresholds: Iterable[float] | float | None = None) -> dict[str, Any]:
        """Return what `scoresweep compare --json` prints."""
        return dict(comparison_document(self._paired, thresholds))

    def to_flat(
        self, thresholds: Iterable[float] | float | None = None, metrics: Iterable[str] = ()
    ) -> dict[str, float]:
        """Return the finite figures and differences, with each model's name as a prefix."""
        typed, names = None if thresholds is None else listed(thresholds), listed(metrics)
        more = {name: each.to_dict([], names)["metrics"] for name, each in self._models.items()}
        return flat_comparison(comparison_document(self._paired, typed), more)

    def close(self) -> None:
        """Free the rows of every model."""
        closed = {name: each.closed() for name, each in self._paired.groups.items()}
        self._paired = replace(self._paired, groups=closed)
        for each in self._models.values():
            each.close()

    def _chart_data(self) -> ChartData:
        return ChartData(self._provenance, model_curves(self._results))

    def __repr__(self) -> str:
        names = ", ".join(map(repr, self._models))
        return "\n  ".join(
            [
                f"Comparison({names}, rows={self._results[0].rows:_})",
                *(_sentence(each.overall) for each in self._paired.changes),
            ]
        )

    def _view(self) -> ComparisonView:
        return ComparisonView(comparison_document(self._paired))


def _sentence(found: Difference) -> str:
    if math.isnan(found.p_value):
        return f"{found.model} and {found.baseline} cannot be compared on {found.metric}."
    figures = f"{found.difference:+.3g}, from {found.low:+.3g} to {found.high:+.3g}"
    figures = f"({figures}; p = {found.p_value:.2g})"
    if found.winner is None:
        return (
            f"The data cannot tell {found.model} from {found.baseline} on {found.metric} {figures}."
        )
    outcome = "beats" if found.winner == found.model else "loses to"
    return f"{found.model} {outcome} {found.baseline} on {found.metric} {figures}."
