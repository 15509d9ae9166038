"""What one task noticed while it read, to be checked with all the others at the end."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from scoresweep.scan.daily_cells import DailyCells
from scoresweep.scan.daily_totals import DailyTotals

if TYPE_CHECKING:
    from scoresweep.scan.classes.counts import ClassStats
    from scoresweep.scan.columns.matched_keys import MatchedKeys

LISTED_LABELS = 12
"""Enough label values to check them and to show them; the rest are not kept."""

ANY_COLUMN = ""


@dataclass
class ScanStats:
    """The counts and examples of one fragment, or their `total`."""

    rows: int = 0
    """Rows handed to the engine, and those in `passed_over`."""
    passed_over: int = 0
    """Rows that a second read did not need."""
    digests: Counter[int] = field(default_factory=Counter)
    """The `row_digest` of each target, by its number, if the scan takes any."""
    left_out: Counter[str] = field(default_factory=Counter)
    missing: dict[str, tuple[int, str]] = field(default_factory=dict)
    """For each column with missing values, their count and the first place."""
    dropped_weights: Counter[str] = field(default_factory=Counter)
    """The weight of the rows with a missing value, by column, and under `ANY_COLUMN`."""
    outcomes: Counter[str] = field(default_factory=Counter)
    """Counts and sums of the unknown rows and the control rows."""
    labels: dict[str, str] = field(default_factory=dict)
    """Each label value as it is compared, and as it was first spelt."""
    label_columns: dict[str, str] = field(default_factory=dict)
    """The column in which each of `labels` was first seen."""
    number_spellings: set[tuple[str, str]] = field(default_factory=set)
    """The text labels that read as whole numbers, each after its column."""
    days: DailyTotals = field(default_factory=DailyTotals)
    daily_cells: DailyCells = field(default_factory=DailyCells)
    """It is filled only if the options have `days_at`."""
    unfiltered_days: Counter[int] = field(default_factory=Counter)
    """The rows of each day before `where`, if that has conditions on other columns than `time`."""
    key_days: set[int] = field(default_factory=set)
    """The days that have rows, by the time whose period is in the key of `per`."""
    time_span: tuple[int, int] | None = None
    """The first and last day of all rows read, in the window or not."""
    matched_keys: int = 0
    """The rows whose key is in a joined table."""
    used_keys: list["MatchedKeys"] = field(default_factory=list)
    """Which of a joined table's keys the rows had, apart from rows that were dropped."""
    used_matches: int = 0
    """The rows that had those keys. If there are more rows than keys, some key repeats."""
    event_days: Counter[int] = field(default_factory=Counter)
    """The rows that have an event, by their own day."""
    late_event_days: Counter[int] = field(default_factory=Counter)
    """Those whose event came after maturity."""
    event_arrivals: Counter[int] = field(default_factory=Counter)
    """The positive rows, by the day of their event."""
    event_delays: Counter[int] = field(default_factory=Counter)
    """The positive rows, by the days from each to its event."""
    early_events: int = 0
    """The rows whose event is dated days before them."""
    unknown_events: int = 0
    """The unknown rows that have an event."""
    null_clusters: int = 0
    key_shape: str | None = None
    """What one of the log's keys looks like, to say if none matches."""
    near_misses: dict[str, str] = field(default_factory=dict)
    """For a condition as typed, a stored value that it misses only by its spelling."""
    near_keys: dict[int, tuple[str, str]] = field(default_factory=dict)
    """By a joined table's key code: the place of a row that spells it otherwise, and its ending."""
    first_rows: str | None = None
    """A digest of the first scores and times of a log that is not in files."""
    classes: "ClassStats | None" = None
    """Set in a scan of many classes, which adds these up itself."""

    def note_missing(self, name: str, count: int, place: str) -> None:
        count_so_far, first_place = self.missing.get(name, (0, place))
        self.missing[name] = (count_so_far + count, first_place)

    def note_label(self, value: str, spelling: str, column: str) -> None:
        if value not in self.labels:
            self.labels[value] = spelling
            self.label_columns[value] = column

    def note_span(self, first: int, last: int) -> None:
        low, high = self.time_span or (first, last)
        self.time_span = (min(low, first), max(high, last))


def total(all_stats: Iterable[ScanStats]) -> ScanStats:
    """Add up stats, given in the order of their fragments."""
    parts = list(all_stats)
    if len(parts) == 1:
        return parts[0]
    whole = ScanStats()
    for stats in parts:
        whole.rows += stats.rows
        whole.passed_over += stats.passed_over
        whole.digests.update(stats.digests)
        whole.left_out.update(stats.left_out)
        whole.outcomes.update(stats.outcomes)
        whole.dropped_weights.update(stats.dropped_weights)
        for name, (count, place) in stats.missing.items():
            whole.note_missing(name, count, place)
        for value, spelling in stats.labels.items():
            whole.note_label(value, spelling, stats.label_columns[value])
        whole.number_spellings |= stats.number_spellings
        whole.days.update(stats.days)
        whole.daily_cells.update(stats.daily_cells)
        whole.unfiltered_days.update(stats.unfiltered_days)
        whole.key_days |= stats.key_days
        if stats.time_span:
            whole.note_span(*stats.time_span)
        whole.matched_keys += stats.matched_keys
        whole.used_keys += stats.used_keys
        whole.used_matches += stats.used_matches
        whole.event_days.update(stats.event_days)
        whole.late_event_days.update(stats.late_event_days)
        whole.event_arrivals.update(stats.event_arrivals)
        whole.event_delays.update(stats.event_delays)
        whole.early_events += stats.early_events
        whole.unknown_events += stats.unknown_events
        whole.null_clusters += stats.null_clusters
        whole.key_shape = whole.key_shape or stats.key_shape
        whole.first_rows = whole.first_rows or stats.first_rows
        whole.near_misses = stats.near_misses | whole.near_misses
        whole.near_keys = stats.near_keys | whole.near_keys
    return whole
