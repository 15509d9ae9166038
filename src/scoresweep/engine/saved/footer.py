"""The JSON in a saved sweep's footer: what its rows mean, and where they came from."""

import json
import math
from datetime import date
from functools import lru_cache
from types import NoneType
from typing import Any, NamedTuple

from scoresweep import __version__
from scoresweep.core.costs import Costs, charged
from scoresweep.core.days import (
    FEW_ROWS_A_DAY,
    Calendar,
    Span,
    days_in,
    spans_from_json,
    spans_of,
    spans_to_json,
    united,
)
from scoresweep.core.declaration import Option
from scoresweep.core.format_version import check_format, stored_format
from scoresweep.core.options import MEANINGS, OPTIONS
from scoresweep.core.origin import Origin
from scoresweep.core.provenance import DroppedWeights, OlderEvents, Provenance

_TYPES: dict[str, tuple[type, ...]] = {
    "score": (str,),
    "score_type": (str,),
    "positive": (str,),
    "hard_predictions": (bool,),
    "has_amount": (bool,),
    "clustered": (bool,),
    "options": (dict,),
    "left_out": (dict,),
    "unread_files": (dict,),
    "costs": (dict, NoneType),
    "calendar": (dict, NoneType),
    "table_version": (int, NoneType),
    "event_age_days": (int, NoneType),
    "source_rows": (int, NoneType),
    "control_rows": (int,),
    "weight_kind": (str, NoneType),
    "warnings": (list,),
}
_LONGEST_CHANCE_GAP = 30
"""The most days on end that a rare filter is taken to have left empty, in formats 1 and 2."""


class Footer(NamedTuple):
    """A sweep's provenance, and the rows that each class must add up to."""

    provenance: Provenance
    positives: int
    negatives: int
    unknown: int = 0


def encode(footer: Footer) -> str:
    """Return a footer as JSON, in the newest format."""
    provenance = footer.provenance
    return json.dumps(
        {
            **stored_format(provenance.options),
            "written_by": __version__,
            "score": provenance.score,
            "score_type": provenance.score_type,
            "hard_predictions": provenance.hard_predictions,
            "positive": provenance.positive,
            "weight_kind": provenance.weight_kind,
            "has_amount": provenance.has_amount,
            "clustered": provenance.clustered,
            "costs": provenance.costs and charged(provenance.costs),
            "options": dict(provenance.options),
            "positives": footer.positives,
            "negatives": footer.negatives,
            "unknown": footer.unknown,
            "control_rows": provenance.control_rows,
            "source_rows": provenance.source_rows,
            "key_days": _iso_days(provenance.key_days),
            "dropped": provenance.dropped,
            "dropped_weights": provenance.dropped_weights,
            "left_out": dict(provenance.left_out),
            "unread_files": dict(provenance.unread_files),
            "calendar": provenance.calendar and _calendar_fields(provenance.calendar),
            "table_version": provenance.table_version,
            "event_age_days": provenance.event_age_days,
            "older_events": provenance.older_events,
            "dropped_for": provenance.dropped_for,
            "origins": [origin.stored() for origin in provenance.origins],
            "warnings": list(provenance.warnings),
        }
    )


def decode(text: bytes, path: str) -> Footer:
    """Read a footer of any format. One that is malformed raises KeyError, TypeError or ValueError.

    The keys that are read with a default may be absent from format 1.
    """
    fields = json.loads(text)
    check_format(fields, f"{path} is a saved sweep of")
    _check_values(fields)
    provenance = Provenance(
        score=fields["score"],
        score_type=fields["score_type"],
        hard_predictions=fields["hard_predictions"],
        positive=fields["positive"],
        clustered=fields["clustered"],
        options=fields["options"],
        weight_kind=fields["weight_kind"],
        has_amount=fields["has_amount"],
        costs=None if fields["costs"] is None else Costs(**fields["costs"]),
        dropped_weights=_dropped_weights(fields),
        control_rows=fields.get("control_rows", 0),
        source_rows=fields.get("source_rows"),
        key_days=frozenset(map(date.fromisoformat, fields.get("key_days", ()))),
        left_out=fields["left_out"],
        unread_files=fields["unread_files"],
        calendar=None if fields["calendar"] is None else _calendar(fields),
        event_age_days=fields["event_age_days"],
        older_events=_older_events(fields.get("older_events")),
        dropped_for=_dropped_for(fields),
        files=(path,),
        table_version=fields.get("table_version"),
        warnings=tuple(fields["warnings"]),
        origins=tuple(map(Origin.from_stored, fields.get("origins", ()))),
    )
    return Footer(provenance, fields["positives"], fields["negatives"], fields.get("unknown", 0))


def _check_values(fields: dict[str, Any]) -> None:
    """Refuse impossible values. Parquet has no checksum on its footer, and tools may rewrite it."""
    for name, types in _TYPES.items():
        if name in fields and type(fields[name]) not in types:
            raise TypeError(f"its footer's {name} is {fields[name]!r}")
    calendar = fields["calendar"] or {}
    counts = [
        *fields["left_out"].values(),
        *fields["unread_files"].values(),
        *(fields.get("older_events") or ()),
        calendar.get("maturity_days") or 0,
        fields.get("control_rows") or 0,
        fields.get("source_rows") or 0,
    ]
    if not all(type(count) is int and 0 <= count < 2**63 for count in counts):
        raise ValueError("its footer has a count that is not one")
    if not all(type(warning) is str for warning in fields["warnings"]):
        raise ValueError("its footer has warnings that are not text")
    if not all(0 <= weight < math.inf for weight in _dropped_weights(fields) or ()):
        raise ValueError("its footer has a weight that is not one")
    for name, value in fields["options"].items():
        if name in MEANINGS and not _is_value_of(OPTIONS[name], value):
            raise ValueError(f"its footer's {name} is {value!r}")


def _is_value_of(option: Option, value: Any) -> bool:
    """Whether a stored value is one that this option can have when it is set."""
    if option.choices:
        return value in option.choices
    if option.table:
        return type(value) is dict and "key" in value
    if option.value_type.several:
        return type(value) is list and all(type(item) is str for item in value)
    return type(value) in option.value_type.types and value is not False


def _calendar_fields(calendar: Calendar) -> dict[str, Any]:
    return {
        "window": spans_to_json(calendar.spans),
        "days_with_rows": spans_to_json(spans_of(calendar.days_with_rows)),
        "as_of": calendar.as_of and calendar.as_of.isoformat(),
        "maturity_days": calendar.maturity_days,
    }


@lru_cache(maxsize=64)  # A job saves thousands of groups that have the same days.
def _iso_days(days: frozenset[date]) -> list[str]:
    return [day.isoformat() for day in sorted(days)]


def _dropped_weights(fields: dict[str, Any]) -> DroppedWeights | None:
    """Return the dropped rows' weights, or None if there are such rows and no record of them."""
    stored = fields.get("dropped_weights", None if fields["dropped"] else ())
    return None if stored is None else DroppedWeights(*map(float, stored))


def _older_events(stored: Any) -> OlderEvents | None:
    if not stored:
        return None
    events = OlderEvents(*map(int, stored))
    return events if events.all else None


def _dropped_for(fields: dict[str, Any]) -> tuple[str, ...]:
    """Return what the dropped rows lacked. Where that is not recorded, it may be either."""
    roles = ("label", "score")
    stored = fields.get("dropped_for", roles if fields["dropped"] else ())
    return tuple(role for role in roles if role in stored)


def _calendar(footer: dict[str, Any]) -> Calendar:
    fields = footer["calendar"]
    if "window" in fields:
        spans = spans_from_json(fields["window"])
        days_with_rows = frozenset(days_in(spans_from_json(fields["days_with_rows"])))
    else:
        spans, days_with_rows = _listed_days(footer)
    if not days_with_rows or united([*spans, *spans_of(days_with_rows)]) != spans:
        raise ValueError("its footer lacks its days, or has some outside its window")
    return Calendar(
        spans=spans,
        days_with_rows=days_with_rows,
        as_of=fields["as_of"] and date.fromisoformat(fields["as_of"]),
        maturity_days=fields["maturity_days"],
    )


def _listed_days(footer: dict[str, Any]) -> tuple[tuple[Span, ...], frozenset[date]]:
    """Return the window and the days with rows, from the lists of days of formats 1 and 2."""
    days = frozenset(map(date.fromisoformat, footer["calendar"]["days"]))
    with_rows = days - set(map(date.fromisoformat, footer["calendar"]["empty_days"]))
    spans = united((day, day) for day in days)
    rows = footer["positives"] + footer["negatives"] + footer.get("unknown", 0)
    if "where" in footer["options"] and rows < FEW_ROWS_A_DAY * len(with_rows):
        # The log's own days were not recorded. It is taken to have had rows in the short gaps.
        gaps = united((day, day) for day in days - with_rows)
        short_gaps = [gap for gap in gaps if (gap[1] - gap[0]).days < _LONGEST_CHANCE_GAP]
        with_rows = with_rows.union(days_in(short_gaps))
    return spans, with_rows
