"""The models' curves, as the named tables that their charts draw."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import cycle, islice

from scoresweep.report.baseline import ALL_ROWS, ShownBaseline
from scoresweep.report.charts.drawing import COLOURS, Row, SliderPoints, clipped, drawable
from scoresweep.report.schema import ModelCurve, Outline, Point
from scoresweep.report.text import plain, threshold

_BASELINE_NAME = "the baseline"
_BASELINE_COLOUR = "#98a2b0"
_QUANTITIES = (
    "tp",
    "fp",
    "alert_rate",
    "lift",
    "precision",
    "recall",
    "fpr",
    "accuracy",
    "alerts",
    "unknown_alerts",
    "alerts_per_day",
    "amount_recall",
    "amount_precision",
    "cost",
)


class CurveRows:
    """The rows of the charts of some models, and what their axes need to know of those rows."""

    def __init__(
        self,
        curves: Sequence[ModelCurve],
        reported: Sequence[Sequence[Point]],
        baseline: ShownBaseline | None = None,
    ) -> None:
        """`reported` has each model's points in the document, which the charts mark."""
        unflagged = curves[0].points[0]
        self.quantities = [name for name in _QUANTITIES if name in unflagged]
        self.has_positives = unflagged["tp"] + unflagged["fn"] > 0
        self.has_negatives = unflagged["fp"] + unflagged["tn"] > 0
        self.lower_is_positive = curves[0].provenance.scale.reversed
        self.models = [plain(curve.provenance.score) for curve in curves]
        # The edges of the histograms leave out outliers.
        self.score_ranges = [
            sorted([clipped(curve.edges[0]), clipped(curve.edges[-1])]) for curve in curves
        ]

        # These three have an item for each model, and then one for any baseline.
        self.names = list(self.models)
        self.colours = list(islice(cycle(COLOURS), len(curves)))
        self.areas: list[Mapping[str, float]] = [curve.areas for curve in curves]

        # Each model's exact points, from flagging nothing to flagging every row.
        self.points: list[list[Point]] = []
        self.sliders: list[SliderPoints] = []
        self.tables: dict[str, list[Row]] = {
            "curve": [],
            "chosen": [],
            "slider": [],  # the page's script fills it
            "calibration": [],
            "scores": [],
            "baseline": [],
            "diagonal": [{}],  # a rule is drawn once for each row
        }
        for model, (curve, points) in enumerate(zip(curves, reported, strict=True)):
            self._add_model(model, curve, points)
        if baseline and baseline.curve:
            self.names.append(_BASELINE_NAME)
            self.colours.append(_BASELINE_COLOUR)
            self.areas.append(baseline.figures.get(ALL_ROWS, {}))
            self.tables["baseline"] += _outline_rows(len(curves), baseline.curve)

    @property
    def share_a_scale(self) -> bool:
        """Whether each model's scores fill at least a quarter of an axis that holds them all."""
        lowest, highest = self.score_range(range(len(self.models)))
        return all(high - low >= (highest - lowest) / 4 for low, high in self.score_ranges)

    def score_range(self, models: Sequence[int]) -> tuple[float, float]:
        """Return the least and the greatest score of some models, without outliers."""
        ranges = [self.score_ranges[model] for model in models]
        return min(low for low, _ in ranges), max(high for _, high in ranges)

    def extent(self, quantity: str, *, log: bool = False) -> tuple[float, float]:
        """Return the least and the greatest value of a quantity that an axis can show."""
        rows = self.tables["curve"] + self.tables["baseline"]
        values = [row[quantity] for row in rows if row.get(quantity) is not None]
        if log:
            values = [value for value in values if value > 0]
        return min(values, default=1), max(values, default=1)

    def _add_model(self, model: int, curve: ModelCurve, reported: Sequence[Point]) -> None:
        points = _with_reported(curve, reported)
        self.points.append(points)
        by_row = dict(enumerate(points, start=len(self.tables["curve"])))
        self.sliders.append(
            SliderPoints(curve.provenance, by_row, reported[0] if reported else None)
        )
        self.tables["curve"] += [
            self._row(model, point) | {"order": order} for order, point in enumerate(points)
        ]
        self.tables["chosen"] += [self._row(model, point) for point in reported]
        self.tables["calibration"] += [{**row, "model": model} for row in curve.calibration]
        self.tables["scores"] += _histogram_rows(model, curve)

    def _row(self, model: int, point: Point) -> Row:
        row = {name: drawable(point[name]) for name in ("threshold", *self.quantities)}
        return row | {"model": model, "exact": threshold(point["threshold"])}


def _with_reported(curve: ModelCurve, reported: Sequence[Point]) -> list[Point]:
    """Return a curve's points, with the reported ones in their places."""
    by_threshold = {
        float(point["threshold"]): point
        for point in (*curve.points, *reported)
        if point["threshold"] is not None
    }
    thresholds = sorted(by_threshold, reverse=not curve.provenance.scale.reversed)
    return [curve.points[0], *(by_threshold[at] for at in thresholds)]


def _histogram_rows(model: int, curve: ModelCurve) -> Iterator[Row]:
    for series, shares in curve.histograms.items():
        # A step needs an end, so the last bin is given twice.
        for edge, share in zip(curve.edges, [*shares, shares[-1]], strict=True):
            yield {"model": model, "series": series, "score": clipped(edge), "share": share}


def _outline_rows(model: int, outline: Outline) -> Iterator[Row]:
    for order, values in enumerate(zip(*outline.values(), strict=False)):
        row = dict(zip(outline, map(drawable, values), strict=True))
        yield row | {"model": model, "order": order}
