"""The models' curves as the named tables that the charts refer to."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from scoresweep.report.schema import ModelCurve, Point
from scoresweep.report.text import plain, threshold
from scoresweep.report.views.choose import ChoiceView, days_title
from scoresweep.report.views.job import JobView
from scoresweep.report.views.operating_point import quantities
from scoresweep.report.views.view import View

Row = dict[str, Any]

# Okabe and Ito's colours, which readers with any common colour blindness can tell apart.
COLOURS = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#555555"]
BASELINE, BASELINE_COLOUR = "the baseline", "#98a2b0"
_LARGEST = 1e300
"""An axis that is any longer overflows."""


@dataclass(frozen=True)
class ChartRows:
    models: list[str]
    quantities: list[str]
    has_positives: bool
    has_negatives: bool
    lower_is_positive: bool
    points: list[list[Point]]
    """Each model's exact points, from flagging nothing to flagging all, and the reported ones."""
    rows: dict[str, list[Row]]
    """Each named table of the charts, where "model" is a number. "curve" has `points`."""
    day_charts: dict[str, str]
    """The titles of the charts of each day's alerts, by the names of their tables."""
    score_ranges: list[tuple[float, float]]
    """Each model's, without its outliers."""
    areas: list[dict[str, float]]
    """Each model's, and then any baseline's."""

    @property
    def names(self) -> list[str]:
        """The models, and then any baseline."""
        return self.models + [BASELINE] * (len(self.areas) > len(self.models))

    @property
    def colours(self) -> list[str]:
        own = [COLOURS[number % len(COLOURS)] for number in range(len(self.models))]
        return own + [BASELINE_COLOUR] * (len(self.areas) > len(self.models))

    @property
    def share_a_scale(self) -> bool:
        """Whether each model's scores fill a fair part of one axis."""
        lows, highs = zip(*self.score_ranges, strict=True)
        return all(high - low >= (max(highs) - min(lows)) / 4 for low, high in self.score_ranges)

    def extent(self, name: str, *, log: bool = False) -> list[float]:
        """Return the least and the greatest value of a quantity that an axis can show."""
        values = [
            row[name]
            for row in self.rows["curve"] + self.rows["baseline"]
            if row.get(name) is not None
        ]
        shown = [value for value in values if value > 0] if log else values
        return [min(shown, default=1), max(shown, default=1)]


def chart_rows(view: View, curves: Sequence[ModelCurve]) -> ChartRows:
    """Return the rows of all charts."""
    unflagged = curves[0].points[0]
    names = ["tp", "fp", "alert_rate", "lift", *(n for n in quantities(unflagged) if n != "f1")]
    models = [plain(curve.provenance.score) for curve in curves]
    rows: dict[str, list[Row]] = {
        name: [] for name in ("curve", "chosen", "slider", "calibration", "scores", "baseline")
    }
    points = []
    for model, (curve, reported) in enumerate(zip(curves, view.points, strict=True)):
        points.append(own := _with_reported(curve, reported))
        rows["curve"] += [_row(model, each, names) | {"order": i} for i, each in enumerate(own)]
        rows["chosen"] += [_row(model, point, names) for point in reported]
        rows["calibration"] += [{**each, "model": model} for each in curve.calibration]
        rows["scores"] += _scores(model, curve)
    classes = (bool(unflagged[hit] + unflagged[miss]) for hit, miss in (("tp", "fn"), ("fp", "tn")))
    (positives, negatives), lower = classes, curves[0].provenance.scale.reversed
    titles = {}
    if isinstance(view, ChoiceView) and "days" in view.document:
        document = view.document
        shared = {"model": 0, "budget": _drawable(document["daily"]["budget"])}
        for name, held_out in (("days", False), ("holdout_days", True)):
            if own_days := [{**d, **shared} for d in document["days"] if d["held_out"] == held_out]:
                rows[name], titles[name] = own_days, days_title(document, held_out)
    rows["diagonal"] = [{}]
    areas = [curve.areas for curve in curves]
    if isinstance(view, JobView) and view.baseline and (outline := view.baseline.curve):
        for order, values in enumerate(zip(*outline.values(), strict=False)):
            own_row = dict(zip(outline, map(_drawable, values), strict=True))
            rows["baseline"].append(own_row | {"model": len(models), "order": order})
        areas.append(view.baseline.figures.get(frozenset(), {}))
    ranges = [(_clipped(curve.edges[0]), _clipped(curve.edges[-1])) for curve in curves]
    return ChartRows(
        models,
        names,
        positives,
        negatives,
        lower,
        points,
        rows,
        titles,
        [(min(each), max(each)) for each in ranges],
        areas,
    )


def _with_reported(curve: ModelCurve, reported: list[Point]) -> list[Point]:
    points, falling = curve.points, not curve.provenance.scale.reversed
    at = {float(p["threshold"]): p for p in (*points, *reported) if p["threshold"] is not None}
    return [points[0], *(at[each] for each in sorted(at, reverse=falling))]


def _row(model: int, point: Point, names: list[str]) -> Row:
    row = {name: _drawable(point[name]) for name in ("threshold", *names)}
    return row | {"model": model, "exact": threshold(point["threshold"])}


def _drawable(value: Any) -> Any:
    """An axis has no place for an infinity."""
    return value if value is not None and abs(float(value)) <= _LARGEST else None


def _clipped(score: float) -> float:
    return min(max(score, -_LARGEST), _LARGEST)


def _scores(model: int, curve: ModelCurve) -> Iterator[Row]:
    for series, shares in curve.histograms.items():
        # A step needs an end, so the last bin is given twice.
        for edge, share in zip(curve.edges, [*shares, shares[-1]], strict=True):
            yield {"model": model, "series": series, "score": _clipped(edge), "share": share}
