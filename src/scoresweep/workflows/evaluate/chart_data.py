"""What the charts and the slider draw: exact points, few enough for one page."""

from collections.abc import Sequence

import numpy as np

from scoresweep.core import progress
from scoresweep.engine.alloc import Array
from scoresweep.engine.result import Result
from scoresweep.report.schema import ModelCurve, Outline
from scoresweep.stats.curves.calibration import calibration_between
from scoresweep.stats.curves.downsample import downsample
from scoresweep.workflows.evaluate.document import records

_POINTS_PER_MODEL = 900
_POINTS_IN_ALL = 1500
_OUTLINE_POINTS = 120
_OUTLINED = ("alert_rate", "alerts", "alerts_per_day", "precision", "recall", "fpr", "lift")
_TENTHS = np.arange(11) / 10
_NEAR_ZERO = np.array([1e-4, 3e-4, 1e-3, 3e-3, 0.01, 0.03])
_RARE = 0.05


def model_curves(results: Sequence[Result]) -> list[ModelCurve]:
    """Return what is drawn of each of the open results that share a page."""
    progress.report("drawing the report", 0, None)
    most_points = min(_POINTS_PER_MODEL, _POINTS_IN_ALL // len(results))
    return [_curve(result, most_points) for result in results]


def outline(curve: ModelCurve) -> Outline:
    """Return a few of a curve's points, which a job keeps for later runs to draw."""
    places = np.unique(np.linspace(0, len(curve.points) - 1, _OUTLINE_POINTS).round().astype(int))
    names = [name for name in (*_OUTLINED, "amount_recall") if name in curve.points[0]]
    return {name: [curve.points[place][name] for place in places] for name in names}


def _curve(result: Result, most_points: int) -> ModelCurve:
    scale = result.scale
    sample = downsample(result.sweep, most_points, scale)
    is_score = scale.real(sample.thresholds)  # the others stand for rows with no score
    columns = {
        "threshold": scale.turned(sample.thresholds[is_score]),
        **result.totals.matrix(sample.tally.pick(is_score)).quantities(),
    }
    step = -1 if scale.reversed else 1
    positives, negatives = sample.histogram(scale)
    histograms = {"negatives": negatives[::step], "positives": positives[::step]}
    bins = calibration_between(result, _calibration_edges(result)).to_pylist()
    summary = result.sweep.summary
    return ModelCurve(
        provenance=result.provenance,
        points=[result.at(None).to_dict(), *records(columns)],
        calibration=[row for row in bins if row["rows"]],
        edges=scale.turned(sample.edges[::step]).tolist(),
        histograms={
            name: (counts / counts.sum()).tolist()
            for name, counts in histograms.items()
            if counts.sum()
        },
        areas={
            "roc_auc": float(summary.roc_auc),
            "average_precision": float(summary.average_precision),
        },
    )


def _calibration_edges(result: Result) -> Array:
    """Return tenths of the scale. Where positives are rare, the safest tenth is split further."""
    total = result.sweep.total
    if total.tp >= _RARE * (total.tp + total.fp):
        return _TENTHS
    return np.union1d(_TENTHS, 1 - _NEAR_ZERO if result.scale.reversed else _NEAR_ZERO)
