"""What the charts and the slider draw: exact points, few enough for one page."""

from collections.abc import Sequence

import numpy as np

from scoresweep.core import progress
from scoresweep.engine.result import Result
from scoresweep.report.schema import ModelCurve, Outline
from scoresweep.stats.curves.calibration import calibration_between
from scoresweep.stats.curves.downsample import downsample
from scoresweep.workflows.evaluate.document import records

_POINTS_A_MODEL = 900
_POINTS_IN_ALL = 1500
_OUTLINE_POINTS = 120
_OUTLINED = ("alert_rate", "alerts", "alerts_per_day", "precision", "recall", "fpr", "lift")
_TENTHS = np.arange(11) / 10
_NEAR_ZERO = np.array([1e-4, 3e-4, 1e-3, 3e-3, 0.01, 0.03])
_RARE = 0.05


def model_curves(results: Sequence[Result]) -> list[ModelCurve]:
    """Return what is drawn of each of the open results that share a page."""
    progress.report("drawing the report", 0, None)
    return [_curve(each, min(_POINTS_A_MODEL, _POINTS_IN_ALL // len(results))) for each in results]


def outline(curve: ModelCurve) -> Outline:
    places = np.unique(np.linspace(0, len(curve.points) - 1, _OUTLINE_POINTS).round().astype(int))
    names = [name for name in (*_OUTLINED, "amount_recall") if name in curve.points[0]]
    return {name: [curve.points[place][name] for place in places] for name in names}


def _curve(result: Result, points: int) -> ModelCurve:
    scale = result.scale
    kept = downsample(result.sweep, points, scale)
    real, order = scale.real(kept.thresholds), slice(None, None, -1 if scale.reversed else 1)
    quantities = result.totals.matrix(kept.tally.pick(real)).quantities()
    columns = {"threshold": scale.turned(kept.thresholds[real]), **quantities}
    positives, negatives = (each[order] for each in kept.histogram(scale))
    total, summary = result.sweep.total, result.sweep.summary
    # Where positives are rare, the first tenth of the scale would hold nearly every row.
    near = _NEAR_ZERO if total.tp < _RARE * (total.tp + total.fp) else _NEAR_ZERO[:0]
    bins = np.union1d(_TENTHS, np.subtract(1, near) if scale.reversed else near)
    return ModelCurve(
        result.provenance,
        [result.at(None).to_dict(), *records(columns)],
        [each for each in calibration_between(result, bins).to_pylist() if each["rows"]],
        scale.turned(kept.edges[order]).tolist(),
        {
            name: (counts / counts.sum()).tolist()
            for name, counts in (("negatives", negatives), ("positives", positives))
            if counts.sum()
        },
        {name: float(getattr(summary, name)) for name in ("roc_auc", "average_precision")},
    )
