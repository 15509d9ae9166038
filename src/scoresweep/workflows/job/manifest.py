"""What result.json says of its own run. Later releases read this, so it only ever gains keys."""

import json
import re
import zlib
from collections.abc import Iterable, Mapping, Sequence
from datetime import date
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from scoresweep import __version__
from scoresweep.core.days import days_in, spans_from_json, spans_of, spans_to_json
from scoresweep.core.errors import InputError
from scoresweep.core.format_version import check_format, stored_format
from scoresweep.core.scalars import from_json_number, json_number
from scoresweep.stats.cannot_fail import Flagged
from scoresweep.stats.curves.psi import Reference
from scoresweep.workflows.job.gates import Key, Measurement
from scoresweep.workflows.job.significance import Uncertainty

RESULT = "result.json"
GROUPS = "groups"
SWEEP_NAME = re.compile(rf"sweep\.parquet|{GROUPS}/[0-9]+\.parquet")
NO_SWEEPS = "no_sweeps"
"""What a folder "requires" of its reader if the run saved no sweeps."""
FAILURES_ACCEPTED = "failures_accepted"
"""The key of "provenance" with which `approve` lets a failed run be a baseline."""
_MOST_ASSUMED_DAYS = 10_000
"""A longer window comes from a placeholder date, and does not tell which days had rows."""


class SweepEntry(NamedTuple):
    """What a run records of all rows together, or of one group."""

    key: Key
    rows: int
    positives: int
    days: frozenset[date]
    """Those that have rows."""
    measurements: Mapping[str, Measurement]
    """What the run's own gates compare, by the metric's `spelling`."""
    uncertainties: Mapping[str, Uncertainty]
    flagged: Mapping[str, Flagged]
    """For all rows, what each gate's typed threshold flags."""
    psi_reference: Reference | None
    """The bins of the scores, if a gate on psi judges these rows."""
    file: str | None = None
    crc32: int | None = None


class Manifest(NamedTuple):
    """An earlier run's result.json."""

    version: str
    settings: Mapping[str, Any]
    window: Mapping[str, Any] | None
    requires: Sequence[str]
    entries: Sequence[SweepEntry]
    """That of all rows, and then those of the groups."""
    document: Any
    """The whole file, unchecked."""
    failures: Sequence[str]
    """The checks that failed the run, each named once."""
    failures_accepted: bool


def sweep_name(number: int) -> str:
    """Return the file of all rows for 0, and otherwise that of a group, counted from 1."""
    return f"{GROUPS}/{number}.parquet" if number else "sweep.parquet"


def spelling(metric: str) -> str:
    """Return a metric's name as it is recorded: in lower case, with no spaces."""
    return "".join(metric.lower().split())


# Writing


def manifest_entry(
    options: Mapping[str, Any], files: Iterable[str], entries: Sequence[SweepEntry]
) -> dict[str, Any]:
    """Return the keys of "provenance" that `read_manifest` reads."""
    features = [NO_SWEEPS] if entries[0].file is None else []
    stored: dict[str, Any] = {
        **stored_format(options, *features),
        "version": __version__,
        "options": dict(options),
        "files": list(files),
        "sweeps": [_stored_entry(entry) for entry in entries],
    }
    if entries[0].days:
        stored["sweeps"][0]["days_with_rows"] = spans_to_json(spans_of(entries[0].days))
    return stored | {"crc32": _checksum(stored)}


def _stored_entry(entry: SweepEntry) -> dict[str, Any]:
    stored: dict[str, Any] = {
        "key": dict(entry.key),
        "file": entry.file,
        "rows": entry.rows,
        "positives": entry.positives,
    }
    if entry.crc32 is not None:
        stored["crc32"] = entry.crc32
    if entry.days:
        stored["days"] = list(_first_and_last(entry.days))
    if entry.measurements:
        stored["measurements"] = _stored_by_metric(entry.measurements)
    if entry.uncertainties:
        stored["standard_errors"] = _stored_by_metric(entry.uncertainties)
    if entry.flagged:
        stored["flagged"] = _stored_by_metric(entry.flagged)
    if reference := entry.psi_reference:
        stored["psi_reference"] = reference._asdict() | {
            "cuts": list(map(json_number, reference.cuts.tolist())),
            "weights": list(map(json_number, reference.weights.tolist())),
            "rows": float(reference.rows),
        }
    return stored


def _stored_by_metric(
    by_metric: Mapping[str, Measurement | Uncertainty | Flagged],
) -> dict[str, Any]:
    return {
        metric: dict(zip(figures._fields, map(json_number, figures), strict=True))
        for metric, figures in by_metric.items()
    }


@lru_cache(maxsize=1024)
def _first_and_last(days: frozenset[date]) -> tuple[str, str]:
    """The ends are enough, since a group has all of its run's days between them."""
    return min(days).isoformat(), max(days).isoformat()


def _checksum(stored: Mapping[str, Any]) -> int:
    """Return the CRC-32 of what gates rely on, however a tool has since spaced it or spelt 1.0."""
    values = json.loads(json.dumps([stored["options"], stored["sweeps"]]), parse_int=float)
    return zlib.crc32(json.dumps(values, sort_keys=True).encode())


# Reading


def read_manifest(folder: Path, *, values: bool = True) -> Manifest | None:
    """Return the manifest of the run that wrote a folder, or None if it is absent or damaged.

    Without `values`, the measurements are neither read nor checked.
    """
    path = folder / RESULT
    try:
        data = path.read_bytes()
    except (FileNotFoundError, NotADirectoryError, IsADirectoryError):
        return None
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    try:
        return _parsed(json.loads(data), path, values)
    except InputError:
        raise
    except (AttributeError, LookupError, TypeError, ValueError):
        return None


def _parsed(document: Any, path: Path, values: bool) -> Manifest | None:
    stored = document["provenance"]
    check_format(stored, f"{path} is of", NO_SWEEPS)
    # Release 0.1 wrote no checksum to vouch for its values, so its sweeps are measured again.
    with_values = values and "crc32" in stored
    if with_values and stored["crc32"] != _checksum(stored):
        return None
    settings = dict(stored["options"])
    run_days = _days_of_run(stored["sweeps"][0])
    entries = [_parsed_entry(sweep, with_values, run_days) for sweep in stored["sweeps"]]
    if stored["format"] < 3 and (document.get("window") or {}).get("empty_days"):
        entries = [_without_daily_rates(entry, settings) for entry in entries]
    overall, *groups = entries
    if overall.key or any([name for name, _ in group.key] != settings["by"] for group in groups):
        return None
    # Releases 0.1 and 0.2 wrote no verdict on the whole run.
    failed = [check for check in document.get("requirements", ()) if check["passed"] is False]
    return Manifest(
        version=stored["version"],
        settings=settings,
        window=document.get("window"),
        requires=stored.get("requires", []),
        entries=entries,
        document=document,
        failures=list(dict.fromkeys(str(check["requirement"]) for check in failed)),
        failures_accepted=stored.get(FAILURES_ACCEPTED) is True,
    )


def _days_of_run(overall: Mapping[str, Any]) -> frozenset[date]:
    """Return a run's days with rows. Formats 1 and 2 have only the ends of its window."""
    if "days_with_rows" in overall:
        return frozenset(days_in(spans_from_json(overall["days_with_rows"])))
    if "days" not in overall:
        return frozenset()
    first, last = map(date.fromisoformat, overall["days"])
    if (last - first).days > _MOST_ASSUMED_DAYS:
        return frozenset()
    return frozenset(days_in([(first, last)]))


def _without_daily_rates(entry: SweepEntry, settings: Mapping[str, Any]) -> SweepEntry:
    """Drop the values for which format 2 divided by empty days, so that they are measured again."""
    has_daily_budget = "alerts_per_day" in spelling(settings.get("at") or "")

    def is_kept(metric: str) -> bool:
        if "alerts_per_day" in metric:
            return False
        # A sweep cannot give the figures of each day's top, and no budget changes them.
        return not has_daily_budget or "top_per_day" in metric

    return entry._replace(
        measurements={name: value for name, value in entry.measurements.items() if is_kept(name)},
        uncertainties={name: value for name, value in entry.uncertainties.items() if is_kept(name)},
    )


def _parsed_entry(
    stored: Mapping[str, Any], with_values: bool, run_days: frozenset[date]
) -> SweepEntry:
    # These files are read and later removed, so no name may lead out of the folder.
    if stored["file"] is not None and not SWEEP_NAME.fullmatch(stored["file"]):
        raise ValueError(stored["file"])
    stored_measurements = stored.get("measurements", {}) if with_values else {}
    return SweepEntry(
        key=tuple(stored["key"].items()),
        rows=int(stored["rows"]),
        positives=int(stored["positives"]),
        days=_days_between(run_days, *stored["days"]) if "days" in stored else frozenset(),
        measurements={
            metric: Measurement(
                value=from_json_number(figures["value"]),
                caught=from_json_number(figures["caught"]),
                positives=figures["positives"],
                undefined=figures["undefined"],
            )
            for metric, figures in stored_measurements.items()
        },
        uncertainties={
            metric: Uncertainty(
                from_json_number(figures["standard_error"]), from_json_number(figures["trials"])
            )
            for metric, figures in stored.get("standard_errors", {}).items()
        },
        flagged={
            metric: Flagged(*(from_json_number(figures[name]) for name in Flagged._fields))
            for metric, figures in stored.get("flagged", {}).items()
        },
        psi_reference=_parsed_reference(stored.get("psi_reference")),
        file=stored["file"],
        crc32=stored.get("crc32"),
    )


def _parsed_reference(stored: Mapping[str, Any] | None) -> Reference | None:
    if stored is None:
        return None
    return Reference(
        cuts=np.array(list(map(from_json_number, stored["cuts"])), np.float64),
        weights=np.array(list(map(from_json_number, stored["weights"])), np.float64),
        rows=np.float64(stored["rows"]),
        reversed=stored["reversed"],
        per=stored["per"],
    )


@lru_cache(maxsize=1024)
def _days_between(days: frozenset[date], first: str, last: str) -> frozenset[date]:
    start, end = date.fromisoformat(first), date.fromisoformat(last)
    return frozenset(day for day in days if start <= day <= end)
