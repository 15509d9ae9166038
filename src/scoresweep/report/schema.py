"""What workflows hand to reports: the JSON documents, and the data of the charts.

The keys of the JSON are public, so they are only ever added to.
"""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, NotRequired, TypedDict

from scoresweep.core.provenance import Provenance

Number = float | str | None
"""None is undefined, and "inf" and "-inf" are the infinities."""

Point = dict[str, Any]
"""The threshold, and each of `QUANTITIES` that the result has."""


class WindowEntry(TypedDict):
    start: str
    end: str
    days: int
    empty_days: int
    as_of: str | None
    timezone: NotRequired[str]


class RowCounts(TypedDict):
    """The part of every document that says which rows it covers."""

    schema: int
    rows: int
    positives: int
    negatives: int
    unknown: int
    dropped: int
    distinct_scores: NotRequired[int]
    left_out: dict[str, int]
    per: NotRequired[list[str]]
    source_rows: NotRequired[int]
    control_rows: NotRequired[int]
    lower_is_positive: NotRequired[bool]
    missing_score: NotRequired[str]
    missing_score_rate: NotRequired[float]
    unread_files: NotRequired[dict[str, int]]
    table_version: NotRequired[int]
    window: NotRequired[WindowEntry]
    event_age_days: NotRequired[int]
    events_within_maturity: NotRequired[float]


class IntervalEntry(TypedDict):
    low: Number
    high: Number
    level: float
    method: str
    warnings: list[str]


class RequirementEntry(TypedDict):
    """A requirement; a gate, with the keys from `model`; or a check, from `signal`."""

    requirement: str
    value: Number
    passed: bool | None
    reason: NotRequired[str]
    within_chance: NotRequired[bool]
    """True where it passed only because chance could explain a change past its limit."""
    cannot_fail: NotRequired[str]
    """Why it could not catch a regression, and the remedy."""
    not_judged: NotRequired[str]
    """Where it fails because it is judged nowhere, the remedy."""
    failing_since: NotRequired[str]
    """In a job with a history: the `as_of` of the first run of this unbroken series of failures."""
    failing_runs: NotRequired[int]
    """The runs in that series, with this one."""
    model: NotRequired[str]
    metric: NotRequired[str]
    key: NotRequired[dict[str, Any]]
    baseline: NotRequired[Number]
    change: NotRequired[Number]
    bound: NotRequired[Number]
    p_value: NotRequired[float | None]
    extra_missed: NotRequired[float | None]
    signal: NotRequired[str]
    threshold: NotRequired[Number]
    day: NotRequired[str]
    low: NotRequired[float | None]
    high: NotRequired[float | None]


class Judged(TypedDict):
    """The part of a document that sets the exit code."""

    passed: bool | None
    """None if there are no checks."""
    requirements: list[RequirementEntry]
    warnings: list[str]


class GroupEntry(TypedDict):
    key: dict[str, Any]
    rows: int
    positives: int
    negatives: int
    unknown: int
    distinct_scores: int
    metrics: dict[str, Number]
    points: list[Point]


class EvaluationExtras(TypedDict, total=False):
    at: str
    """The alert budget that chose the first point."""
    typed_thresholds: list[Number]
    """The points' thresholds as they were given, if the score column's type has rounded any."""
    undefined: dict[str, str]
    intervals: dict[str, IntervalEntry]
    groups: list[GroupEntry]
    provenance: dict[str, Any]
    """Only a job has this key, and those below."""
    currency: str
    days: list[dict[str, Any]]
    explanation: "ExplanationDocument"


class EvaluationDocument(RowCounts, EvaluationExtras, Judged):
    """What `eval`, `merge` and `run` print."""

    metrics: dict[str, Number]
    points: list[Point]


class DifferenceEntry(TypedDict):
    key: NotRequired[dict[str, Any]]
    model: str
    baseline: str
    metric: str
    difference: Number
    low: Number
    high: Number
    p_value: float | None
    method: str
    value: Number
    baseline_value: Number
    winner: str | None


class ModelThresholds(TypedDict, total=False):
    at: str
    thresholds: dict[str, Number]


class ComparisonDocument(RowCounts, Judged, ModelThresholds):
    """What `compare` prints. Each model has its own `distinct_scores`."""

    level: float
    models: dict[str, EvaluationDocument]
    differences: list[DifferenceEntry]


class ConstraintEntry(TypedDict):
    constraint: str
    value: Number
    passed: bool


class DailyEntry(TypedDict):
    busiest_day: str
    busiest_alerts: float
    budget: Number
    days_over_budget: int | None


class DayEntry(TypedDict):
    day: str
    alerts: float
    over_budget: bool | None
    held_out: bool


class ChoiceChecks(TypedDict, total=False):
    """How a chosen threshold fares day by day, and on a holdout."""

    band: Point
    daily: DailyEntry
    days: list[DayEntry]
    holdout: Point
    holdout_band: Point
    holdout_constraints: list[ConstraintEntry]
    holdout_daily: DailyEntry
    holdout_counts: RowCounts


class ChoiceDocument(RowCounts, ChoiceChecks, Judged):
    """What `choose` prints. Its requirements are the holdout's constraints, if those must hold."""

    best: str
    confidence: float | None
    declined_at: float | None
    day_quantile: float | None
    point: Point
    constraints: list[ConstraintEntry]


class CheckEntry(TypedDict):
    """One signal of all rows, whose key is empty, or of one group."""

    signal: str
    key: dict[str, Any]
    threshold: NotRequired[Number]
    """Only `alert_rate` has it."""


class AlarmEntry(CheckEntry):
    value: float
    low: float | None
    """None where only a rise counts."""
    high: float
    reason: NotRequired[str]
    """Only where the scores are stuck. Then `high` is None, and `value` may be."""


class UnjudgedEntry(CheckEntry):
    reason: str


class WatchDocument(TypedDict):
    """What `watch` prints."""

    schema: int
    passed: bool | None
    day: str
    confidence: float
    checks: int
    """How many were judged."""
    failures: int
    """How many fail the run: the alarms, and those that fail for want of evidence."""
    alarms: list[AlarmEntry]
    not_judged: list[UnjudgedEntry]
    cannot_fail: NotRequired[list[str]]
    """Why some alert rates could not alarm."""
    remedy: NotRequired[str]
    """What to do, if nothing is judged."""
    strict: bool
    thresholds: list[Number]
    days: list[dict[str, Any]]
    """Each has "key", "day" and the signals. Those of all rows come first."""
    rows: int
    dropped: int
    window: WindowEntry
    warnings: list[str]


# "class" is a keyword.
ClassEntry = TypedDict(
    "ClassEntry", {"class": Any, "positives": int, "point": Point, "metrics": dict[str, Any]}
)


class ConfusedEntry(TypedDict):
    label: Any
    predicted: Any
    count: float
    share: float
    """Of the true class."""


class ClassesGroupEntry(TypedDict):
    key: dict[str, Any]
    rows: int
    metrics: dict[str, Number]
    classes: list[ClassEntry]


class ClassesDocument(Judged):
    """What `classes` prints. Rows with several labels have no `matrix` and no `confused`."""

    schema: int
    rows: int
    dropped: int
    left_out: dict[str, int]
    unread_files: NotRequired[dict[str, int]]
    table_version: NotRequired[int]
    window: NotRequired[WindowEntry]
    multilabel: bool
    threshold: NotRequired[Number | dict[str, Number]]
    metrics: dict[str, Number]
    undefined: NotRequired[dict[str, str]]
    classes: list[ClassEntry]
    matrix: NotRequired[list[list[float]]]
    confused: NotRequired[list[ConfusedEntry]]
    groups: NotRequired[list[ClassesGroupEntry]]


def typed_thresholds(document: Mapping[str, Any]) -> list[Any]:
    """Return the thresholds of an evaluation's points as they were given, before any rounding."""
    return document.get("typed_thresholds") or [point["threshold"] for point in document["points"]]


class SliceEntry(TypedDict):
    conditions: list[str]
    rows: int
    positives: int
    value: float
    expected: float
    excess: float
    excess_amount: float | None
    p_value: float
    onset: str | None
    days: dict[str, float]
    """The slice's value on each day on which it has one."""


class ExplanationDocument(RowCounts):
    passed: None
    metric: str
    threshold: Number
    at: NotRequired[str]
    over: list[str]
    since: str | None
    level: float
    value: float
    change: float | None
    mix: float | None
    mix_column: str | None
    mix_condition: str | None
    slices: list[SliceEntry]
    slices_tested: int
    complete: bool
    """False if the search stopped at one of its limits."""
    values_in_pairs: dict[str, int]
    """The columns of which only so many values were searched in pairs."""
    eval_arguments: list[str] | None
    """What makes `scoresweep eval` read the same rows, if they are in files."""
    warnings: list[str]


Outline = dict[str, list[Any]]
"""A small curve as columns, which a job keeps for the runs that take it as their baseline."""


class ModelCurve(NamedTuple):
    provenance: Provenance
    points: list[Point]
    """From flagging nothing to flagging all."""
    calibration: list[dict[str, float]]
    """The bins that have rows."""
    edges: list[float]
    histograms: dict[str, list[float]]
    """For each class that has rows, its share between each two edges."""
    areas: dict[str, float]
    holdout: "HoldoutCurve | None" = None


class HoldoutCurve(NamedTuple):
    files: list[str]
    """Those that only the holdout read."""
    points: dict[float | str | None, Point]
    """By the threshold of each of the model's points, and of the chosen one."""


class ClassCurve(NamedTuple):
    """Some exact points, from the highest score down. A class with no curve has none."""

    recall: list[float]
    precision: list[float]
    fpr: list[float]


class SignalHistory(NamedTuple):
    """One signal of all rows or of one group, for a chart."""

    label: str
    key: dict[str, Any]
    days: list[dict[str, Any]]
    """Each has "day", "value", "low", "high" and "alarm"."""


class Trend(NamedTuple):
    """One figure over a job's days or over its runs, for a chart."""

    title: str
    subtitle: str
    points: list[dict[str, Any]]
    """Each has "day", "value", "baseline", "limit" and "failed"."""


class ChartData(NamedTuple):
    """What a page shows beyond the document: the inputs, and the points of its charts."""

    provenance: Provenance
    models: Sequence[ModelCurve] = ()
    classes: Sequence[ClassCurve] = ()
    signals: Sequence[SignalHistory] = ()
    trends: Sequence[Trend] = ()
