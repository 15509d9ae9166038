"""What a result was computed from, and how that merges and slices."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from typing import Any, NamedTuple

from scoresweep.core.costs import Costs, charged
from scoresweep.core.errors import InputError
from scoresweep.core.options import (
    MEANINGS,
    OPTIONS,
    AvailableInputs,
    available_inputs,
    period_of_per,
)
from scoresweep.core.score_scale import MISSING_SCORES, ScoreScale


@dataclass(frozen=True, kw_only=True)
class Window:
    """The UTC days that a result covers; `start` and `end` are both included."""

    start: date
    end: date
    days: int
    empty_days: int
    as_of: date | None = None


@dataclass(frozen=True, kw_only=True)
class Calendar:
    """The days of a window, and those of them that have rows."""

    days: frozenset[date]
    days_with_rows: frozenset[date]
    as_of: date | None = None
    maturity_days: int | None = None

    @property
    def window(self) -> Window:
        return Window(
            start=min(self.days),
            end=max(self.days),
            days=len(self.days),
            empty_days=len(self.days - self.days_with_rows),
            as_of=self.as_of,
        )


class DroppedWeights(NamedTuple):
    """The weight of the rows that `missing="drop"` left out, as far as they had one."""

    all: float = 0.0
    unscored: float = 0.0
    """Of those that had no score."""


class OlderEvents(NamedTuple):
    """The rows of the older half of a window that have an event, which had longest to get one."""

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
    """Rows by reason: "missing", "zero_weight", "where", "immature" and "before_window"."""
    dropped_weights: DroppedWeights | None = field(default_factory=DroppedWeights)
    """None where it is not known: in an older sweep, or in a part of a log that dropped some."""
    dropped_for: tuple[str, ...] = ()
    """Which of "label" and "score" some dropped row lacked. A part of a log has the whole's."""
    unread_files: Mapping[str, int] = field(default_factory=dict)
    """Files by reason, that their partition keys ruled out. Their rows are not in `left_out`."""
    calendar: Calendar | None = None
    source_rows: int | None = None
    """With `per`, the rows of the log behind those of the result. A group does not know its own."""
    key_days: frozenset[date] = frozenset()
    """Where the key of `per` has a period: the days that have rows, by that column."""
    event_age_days: int | None = None
    older_events: OlderEvents | None = None
    control_rows: int = 0
    """Those in the cells. A part of a log has the whole's."""
    files: tuple[str, ...] = ()
    """Every input file or table, of events too, without credentials."""
    table_version: int | None = None
    """The Delta version or Iceberg snapshot of the log that was read."""
    warnings: tuple[str, ...] = ()

    @property
    def dropped(self) -> int:
        """The rows that `missing="drop"` left out."""
        return self.left_out.get("missing", 0)

    @property
    def all_warnings(self) -> list[str]:
        """Those of the read, and one for any days with no rows."""
        found, calendar = list(self.warnings), self.calendar
        if calendar and (empty := calendar.window.empty_days):
            verb, days = "has" if empty == 1 else "have", len(calendar.days)
            found.append(f"{empty} of the window's {days} days {verb} no rows: is data missing?")
        return found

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
        """Those of the window, unless a key of `per` may have rows on several."""
        if "per" in self.options and "days" not in available_inputs(self.options):
            return None
        return len(self.calendar.days) if self.calendar else None

    @property
    def day_set(self) -> frozenset[date]:
        return self.calendar.days if self.calendar else frozenset()

    @property
    def settings(self) -> dict[str, Any]:
        """All that is known of the options, by their names. One that is only known to be set is
        True, as where merged parts had different columns."""
        maturity = self.calendar and self.calendar.maturity_days
        own_weights = "weight" in self.options or not self.has_control
        return {
            **self.options,
            "predicted": self.hard_predictions,
            "positive": self.positive,
            "weight_kind": self.weight_kind if own_weights else None,
            "amount": self.options.get("amount", self.has_amount),
            "time": self.calendar and self.options.get("time", True),
            "maturity": f"{maturity}d" if maturity else None,
            "costs": self.costs and charged(self.costs),
        }

    @property
    def available(self) -> AvailableInputs:
        # Once a result exists, events with no time have an undefined age, and not a wrong name.
        timed = {"events.time"} if self.positive == "event" else set()
        return available_inputs(self.settings) | timed

    def sliced(self, days: Iterable[date] | None = None) -> "Provenance":
        """Return that of some of the rows, on some of the days. The whole keeps the left-outs."""
        calendar, key_days = self.calendar, self.key_days
        if calendar is not None and days is not None:
            kept = frozenset(days)
            calendar = replace(calendar, days=kept, days_with_rows=kept & calendar.days_with_rows)
            if (period := period_of_per(self.options)) and period[0] == self.options.get("time"):
                key_days &= kept
        scored = self.dropped_weights is not None and not self.dropped_weights.unscored
        dropped = DroppedWeights() if scored else None
        return replace(
            self,
            left_out={},
            dropped_weights=dropped,
            unread_files={},
            calendar=calendar,
            source_rows=None,
            key_days=key_days,
        )

    def split(self, first: date, rows: int) -> tuple["Provenance", "Provenance"]:
        """Return that of the days before `first`, and that of the others, which hold `rows`."""
        assert self.calendar is not None
        later = {day for day in self.calendar.days if day >= first}
        earlier = replace(
            self,
            calendar=self.sliced(self.calendar.days - later).calendar,
            left_out={**self.left_out, "held_out": rows},
            dropped_weights=self.sliced().dropped_weights,
        )
        return earlier, replace(self.sliced(later), warnings=(), older_events=None, control_rows=0)


NamedProvenance = tuple[str, Provenance]


def check_mergeable(first: NamedProvenance, other: NamedProvenance) -> None:
    """Refuse a part whose rows mean something else than the first part's."""
    settings = other[1].settings, first[1].settings
    for name, option in OPTIONS.items():
        if option.merge:
            own, wanted = (option.merge.describe(each.get(name)) for each in settings)
            if own != wanted:
                raise InputError(
                    f"Cannot merge {other[0]} with {first[0]}: they differ in "
                    f"{option.merge.subject} ({own} and {wanted}). Evaluate both with the same "
                    "options."
                )


def merged(named: Sequence[NamedProvenance]) -> Provenance:
    """Return that of mergeable parts together, with warnings about how they differ."""
    first, *_ = parts = [part for _, part in named]
    warnings = [warning for part in parts for warning in part.warnings]
    if len(names := sorted({part.score for part in parts})) > 1:
        warnings.append(f"The parts come from different columns: {', '.join(map(repr, names))}.")
    for option in ("label", "weight", "amount"):
        if len(names := sorted({str(p.options[option]) for p in parts if option in p.options})) > 1:
            warnings.append(
                f"The parts' `{option}` is in different columns: {', '.join(map(repr, names))}. "
                "Check that they mean the same."
            )
    if len(types := sorted({part.score_type for part in parts})) > 1:
        warnings.append(
            f"The parts' scores are of mixed types ({', '.join(types)}), and compare as float64."
        )
    newest = max(parts, key=lambda part: (part.calendar and part.calendar.as_of) or date.min)
    calendar = _merged_calendar(named, newest.calendar, warnings)
    if other_costs := any(part.costs != first.costs for part in parts):
        warnings.append("The parts have different costs, so none of theirs is used.")
    dropped = [part.dropped_weights for part in parts if part.dropped_weights is not None]
    behind = [part.source_rows for part in parts if part.source_rows is not None]
    older = [part.older_events for part in parts if part.older_events]
    versions = {part.table_version for part in parts}
    return replace(
        first,
        score_type=types[0] if len(types) == 1 else "float64",
        clustered=any(part.clustered for part in parts),
        costs=None if other_costs else first.costs,
        options=_shared([part.options for part in parts]),
        left_out=dict(sum((Counter(part.left_out) for part in parts), Counter())),
        dropped_weights=(
            DroppedWeights(*map(sum, zip(*dropped, strict=True)))
            if len(dropped) == len(parts)
            else None
        ),
        unread_files=dict(sum((Counter(part.unread_files) for part in parts), Counter())),
        calendar=calendar,
        source_rows=sum(behind) if len(behind) == len(parts) else None,
        key_days=frozenset().union(*(part.key_days for part in parts)),
        event_age_days=newest.event_age_days,
        older_events=OlderEvents(*map(sum, zip(*older, strict=True))) if older else None,
        control_rows=sum(part.control_rows for part in parts),
        dropped_for=tuple(sorted({role for part in parts for role in part.dropped_for})),
        files=tuple(dict.fromkeys(file for part in parts for file in part.files)),
        table_version=versions.pop() if len(versions) == 1 else None,
        warnings=tuple(dict.fromkeys(warnings)),
    )


def _shared(options: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    """Return the options that all parts have alike; of `label_from`, at least its key.

    The parts agree on each meaning, even where they spell it in another order.
    """
    shared = {
        name: value
        for name, value in options[0].items()
        if name in MEANINGS or all(each.get(name) == value for each in options)
    }
    if "control" in options[0] and "weight" in options[0]:
        shared.setdefault("weight", True)
    if "label_from" in options[0]:
        shared["label_from"] = _shared([each["label_from"] for each in options])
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
    days = Counter(day for calendar in calendars for day in calendar.days)
    if shared := sorted(day for day, count in days.items() if count > 1):
        warnings.append(
            f"The parts' windows overlap on {len(shared):,} of their days, first on {shared[0]}. "
            "A row that is in two parts counts twice."
        )
    with_rows = frozenset().union(*(calendar.days_with_rows for calendar in calendars))
    return replace(newest, days=frozenset(days), days_with_rows=with_rows)
