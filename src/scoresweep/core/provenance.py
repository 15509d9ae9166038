"""What a result was computed from, and how that merges and slices."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import date, timedelta
from typing import Any, NamedTuple

from scoresweep.core.available_inputs import AvailableInputs, available_inputs
from scoresweep.core.costs import Costs, charged
from scoresweep.core.days import Calendar, Span, period_of_per, united
from scoresweep.core.errors import InputError, plural
from scoresweep.core.options import MEANINGS, OPTIONS
from scoresweep.core.origin import Origin
from scoresweep.core.score_scale import MISSING_SCORES, ScoreScale


class DroppedWeights(NamedTuple):
    """The weight of the rows that `missing="drop"` left out, as far as they had one."""

    all: float = 0.0
    unscored: float = 0.0
    """Of those that had no score."""


class OlderEvents(NamedTuple):
    """The rows with an event in the older half of a window, where events had longest to come."""

    mature: int
    """Those whose event came within maturity."""
    all: int

    @property
    def share(self) -> float:
        return self.mature / self.all


@dataclass(frozen=True, kw_only=True)
class Provenance:
    """Everything about one target's rows, apart from the rows themselves."""

    score: str
    """The column, as the caller spelt it."""
    score_type: str
    """The type that a typed threshold is rounded to: "float16", "float32" or "float64"."""
    hard_predictions: bool = False
    positive: str
    """The positive label, spelt one way for all sources: "1" for true, yes and 1, or "event"."""
    weight_kind: str | None = None
    """None without weights."""
    has_amount: bool = False
    clustered: bool = False
    costs: Costs | None = None
    options: Mapping[str, Any] = field(default_factory=dict)
    """The other options that are set and that a sweep stores, ready for JSON."""
    left_out: Mapping[str, int] = field(default_factory=dict)
    """Rows by reason, such as "missing", "ignored", "where" or "immature"."""
    dropped_weights: DroppedWeights | None = field(default_factory=DroppedWeights)
    """None if a saved sweep lacks it, or in a part of a log that dropped rows with no score."""
    dropped_for: tuple[str, ...] = ()
    """Which of "label" and "score" some dropped row lacked, anywhere in the whole log."""
    unread_files: Mapping[str, int] = field(default_factory=dict)
    """Files by reason, that their partition keys ruled out. Their rows are not in `left_out`."""
    calendar: Calendar | None = None
    source_rows: int | None = None
    """With `per`, the rows of the log behind those of the result. None for a group."""
    key_days: frozenset[date] = frozenset()
    """Where the key of `per` has a period: the days that have rows, by that column."""
    event_age_days: int | None = None
    """The days from the newest event to `as_of`."""
    older_events: OlderEvents | None = None
    control_rows: int = 0
    """The control rows in the cells. A part of a log has the count of the whole log."""
    files: tuple[str, ...] = ()
    """Every input file or table, of events too, without credentials."""
    table_version: int | None = None
    """The Delta version or Iceberg snapshot of the log that was read."""
    warnings: tuple[str, ...] = ()
    origins: tuple[Origin, ...] = field(default=(), compare=False, repr=False)
    """It is empty in a sweep of format 1 or 2."""

    @property
    def dropped(self) -> int:
        """The rows that `missing="drop"` left out."""
        return self.left_out.get("missing", 0)

    @property
    def all_warnings(self) -> list[str]:
        """The warnings from reading the log, and one for any days whose rows seem to be missing."""
        warnings = list(self.warnings)
        calendar = self.calendar
        if calendar is None:
            return warnings
        days = calendar.window.days
        if "last" not in self.options:  # Nobody expects an old extract to reach `as_of`.
            calendar = calendar.between(date.min, max(calendar.days_with_rows))
        if missing := calendar.missing_days():
            count, first = missing
            warnings.append(
                f"{count:,} of the window's {days:,} days {plural(count, 'has', 'have')} no rows, "
                f"first {first}: is data missing, or a date wrong?"
            )
        return warnings

    @property
    def scale(self) -> ScoreScale:
        missing = MISSING_SCORES.get(self.options.get("missing_score", ""))
        return ScoreScale(self.score_type, "lower_is_positive" in self.options, missing)

    @property
    def has_unknown(self) -> bool:
        """Whether rows may have no known outcome, even if none has."""
        return any(name in self.options for name in ("unknown", "missing_label", "no_labels"))

    @property
    def has_control(self) -> bool:
        return "control" in self.options

    @property
    def days(self) -> int | None:
        """The number of days that have rows, unless a key of `per` may have rows on several."""
        if "per" in self.options and "days" not in available_inputs(self.options):
            return None
        return len(self.day_set) if self.calendar else None

    @property
    def day_set(self) -> frozenset[date]:
        """The days that have rows."""
        return self.calendar.days_with_rows if self.calendar else frozenset()

    @property
    def settings(self) -> dict[str, Any]:
        """All that is known of the options, by their names.

        One that is only known to be set is True, as where merged parts had different columns.
        """
        maturity = self.calendar and self.calendar.maturity_days
        # A control group gives rows weights even where the user named none.
        weights_are_users = "weight" in self.options or not self.has_control
        return {
            **self.options,
            "predicted": self.hard_predictions,
            "positive": self.positive,
            "weight_kind": self.weight_kind if weights_are_users else None,
            "amount": self.options.get("amount", self.has_amount),
            "time": self.calendar and self.options.get("time", True),
            "maturity": f"{maturity}d" if maturity else None,
            "costs": self.costs and charged(self.costs),
        }

    @property
    def available(self) -> AvailableInputs:
        # Once a result exists, events with no time have an undefined age, and not a wrong name.
        timed = {"events.time"} if self.positive == "event" else set()
        # Only the result itself knows whether it still holds groups.
        return available_inputs(self.settings) | timed | {"by"}

    def dated_origins(self) -> list[Origin]:
        """Return where the rows came from, each with its days if those are known."""
        days = self.calendar.days_with_rows if self.calendar else None
        span = (min(days), max(days)) if days else None
        origins = self.origins or [Origin(where=tuple(self.options.get("where", ())))]
        return [origin._replace(days=origin.days or span) for origin in origins]

    def of_group(self, number: int) -> "Provenance":
        """Return the same provenance, marked as that of one group."""
        origins = tuple(origin._replace(group=number) for origin in self.origins)
        return replace(self, origins=origins)

    def sliced(self, days: Span | None = None) -> "Provenance":
        """Return the provenance of some of the rows, on some of the days.

        What was left out is known only of the whole log, so the slice does not have it.
        """
        calendar = self.calendar
        key_days = self.key_days
        if calendar is not None and days is not None:
            calendar = calendar.between(*days)
            period = period_of_per(self.options)
            if period and period[0] == self.options.get("time"):
                key_days &= calendar.days_with_rows
        all_scored = self.dropped_weights is not None and not self.dropped_weights.unscored
        return replace(
            self,
            left_out={},
            dropped_weights=DroppedWeights() if all_scored else None,
            unread_files={},
            calendar=calendar,
            source_rows=None,
            key_days=key_days,
        )

    def split(self, first: date, rows: int) -> tuple["Provenance", "Provenance"]:
        """Return the provenance of the days before `first`, and of the rest, which hold `rows`."""
        assert self.calendar is not None
        later = self.sliced((first, date.max))
        earlier = replace(
            self,
            calendar=self.calendar.between(date.min, first - timedelta(1)),
            left_out={**self.left_out, "held_out": rows},
            dropped_weights=self.sliced().dropped_weights,
        )
        return earlier, replace(later, warnings=(), older_events=None, control_rows=0)


NamedProvenance = tuple[str, Provenance]


def check_mergeable(first: NamedProvenance, other: NamedProvenance) -> None:
    """Refuse a part whose rows mean something else than the first part's."""
    first_name, first_part = first
    other_name, other_part = other
    for name, option in OPTIONS.items():
        if option.merge is None:
            continue
        expected = option.merge.describe(first_part.settings.get(name))
        actual = option.merge.describe(other_part.settings.get(name))
        if actual != expected:
            raise InputError(
                f"Cannot merge {other_name} with {first_name}: they differ in "
                f"{option.merge.subject} ({actual} and {expected}). Evaluate both with the same "
                "options."
            )


def merged(named: Sequence[NamedProvenance]) -> Provenance:
    """Return the provenance of mergeable parts together, with warnings about how they differ."""
    parts = [part for _, part in named]
    first = parts[0]
    newest = max(parts, key=_as_of)
    warnings = [warning for part in parts for warning in part.warnings]
    warnings += _column_warnings(parts)
    calendar = _merged_calendar(named, newest.calendar, warnings)
    same_costs = all(part.costs == first.costs for part in parts)
    if not same_costs:
        warnings.append(
            "The parts have different costs, so none of theirs is used. To count costs, give "
            "`costs` (--costs)."
        )
    same_type = all(part.score_type == first.score_type for part in parts)
    same_version = all(part.table_version == first.table_version for part in parts)
    source_rows = [part.source_rows for part in parts if part.source_rows is not None]
    return replace(
        first,
        score_type=first.score_type if same_type else "float64",
        clustered=any(part.clustered for part in parts),
        costs=first.costs if same_costs else None,
        options=_shared_options([part.options for part in parts]),
        left_out=_added_counts(part.left_out for part in parts),
        dropped_weights=_added_dropped_weights(parts),
        unread_files=_added_counts(part.unread_files for part in parts),
        calendar=calendar,
        source_rows=sum(source_rows) if len(source_rows) == len(parts) else None,
        key_days=frozenset(day for part in parts for day in part.key_days),
        event_age_days=newest.event_age_days,
        older_events=_added_older_events(parts),
        control_rows=sum(part.control_rows for part in parts),
        dropped_for=tuple(sorted({role for part in parts for role in part.dropped_for})),
        files=tuple(dict.fromkeys(file for part in parts for file in part.files)),
        table_version=first.table_version if same_version else None,
        warnings=tuple(dict.fromkeys(warnings)),
        origins=tuple(dict.fromkeys(origin for part in parts for origin in part.dated_origins())),
    )


def _as_of(part: Provenance) -> date:
    return part.calendar.as_of if part.calendar and part.calendar.as_of else date.min


def _column_warnings(parts: Sequence[Provenance]) -> Iterator[str]:
    """Warn where the parts' columns have different names or types."""
    scores = sorted({part.score for part in parts})
    if len(scores) > 1:
        yield (
            f"The parts come from different columns: {', '.join(map(repr, scores))}. Check that "
            "they are one model's scores."
        )
    for option in ("label", "weight", "amount"):
        names = sorted({str(part.options[option]) for part in parts if option in part.options})
        if len(names) > 1:
            yield (
                f"The parts' `{option}` is in different columns: {', '.join(map(repr, names))}. "
                "Check that they mean the same."
            )
    types = sorted({part.score_type for part in parts})
    if len(types) > 1:
        yield (
            f"The parts' scores are of mixed types ({', '.join(types)}), and compare as float64, "
            "so scores that print alike may differ."
        )


def _added_counts(counts: Iterable[Mapping[str, int]]) -> dict[str, int]:
    return dict(sum(map(Counter, counts), Counter()))


def _added_dropped_weights(parts: Sequence[Provenance]) -> DroppedWeights | None:
    known = [part.dropped_weights for part in parts if part.dropped_weights is not None]
    if len(known) < len(parts):
        return None
    return DroppedWeights(
        all=sum(weights.all for weights in known),
        unscored=sum(weights.unscored for weights in known),
    )


def _added_older_events(parts: Sequence[Provenance]) -> OlderEvents | None:
    known = [part.older_events for part in parts if part.older_events]
    if not known:
        return None
    return OlderEvents(
        mature=sum(events.mature for events in known), all=sum(events.all for events in known)
    )


def _shared_options(options: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    """Return the options that all parts have alike; of `label_from`, at least its key.

    The parts agree on each meaning, even where they spell it in another order.
    """
    shared = {
        name: value
        for name, value in options[0].items()
        if name in MEANINGS or all(part.get(name) == value for part in options)
    }
    if "control" in options[0] and "weight" in options[0]:
        shared.setdefault("weight", True)
    if "label_from" in options[0]:
        shared["label_from"] = _shared_options([part["label_from"] for part in options])
    return shared


def _merged_calendar(
    named: Sequence[NamedProvenance], newest: Calendar | None, warnings: list[str]
) -> Calendar | None:
    """Unite the parts' days, and add to `warnings` what is doubtful about them."""
    calendars = [part.calendar for _, part in named if part.calendar]
    if len(calendars) < len(named) or newest is None:
        if calendars:
            timeless = next(name for name, part in named if not part.calendar)
            warnings.append(f"The result has no window, since {timeless} was made without `time`.")
        return None
    with_rows = frozenset(day for calendar in calendars for day in calendar.days_with_rows)
    spans = united(span for calendar in calendars for span in calendar.spans)
    return replace(newest, spans=spans, days_with_rows=with_rows)
