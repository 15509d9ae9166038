"""What result.json says of its own run. Later releases read this, so it only ever gains keys."""

import json
import math
import re
import zlib
from collections.abc import Iterable, Mapping, Sequence
from datetime import date, timedelta
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from scoresweep import __version__
from scoresweep.core.errors import InputError
from scoresweep.core.format_version import check_format, stored_format
from scoresweep.core.scalars import json_number
from scoresweep.workflows.job.gates import Key, Measurement
from scoresweep.workflows.job.significance import Uncertainty

RESULT = "result.json"
GROUPS = "groups"
SWEEP_NAME = re.compile(rf"sweep\.parquet|{GROUPS}/[0-9]+\.parquet")
NO_SWEEPS = "no_sweeps"
"""What a folder may require, beside the options that are meanings."""


class SweepEntry(NamedTuple):
    """All rows together, or one group."""

    key: Key
    rows: int
    positives: int
    days: frozenset[date]
    measurements: Mapping[str, Measurement]
    """What the run's own gates compare, by the metric's `spelling`."""
    uncertainties: Mapping[str, Uncertainty]
    file: str | None = None
    crc32: int | None = None


class Manifest(NamedTuple):
    version: str
    settings: Mapping[str, Any]
    window: Mapping[str, Any] | None
    requires: Sequence[str]
    entries: Sequence[SweepEntry]
    document: Any
    """All of result.json, unchecked: it is only shown."""


def sweep_name(group: int) -> str:
    """Return the file of the n-th group, from 1; or, for 0, that of all rows."""
    return f"{GROUPS}/{group}.parquet" if group else "sweep.parquet"


def spelling(metric: str) -> str:
    return "".join(metric.lower().split())


def recorded(
    options: Mapping[str, Any], files: Iterable[str], entries: Sequence[SweepEntry]
) -> dict[str, Any]:
    """Return the "provenance" of result.json."""
    run = stored_format(options, *[NO_SWEEPS] * (entries[0].file is None))
    run |= {"version": __version__, "options": dict(options), "files": list(files)}
    run["sweeps"] = list(map(_written, entries))
    return run | {"crc32": _checksum(run)}


def _written(entry: SweepEntry) -> dict[str, Any]:
    known = {
        "crc32": entry.crc32,
        "days": _ends(entry.days),
        "measurements": _objects(entry.measurements),
        "standard_errors": _objects(entry.uncertainties),
    }
    counts = {"rows": entry.rows, "positives": entry.positives}
    optional = {name: value for name, value in known.items() if value is not None}
    return {"key": dict(entry.key), "file": entry.file, **counts, **optional}


def _objects(named: Mapping[str, Measurement | Uncertainty]) -> dict[str, Any] | None:
    return {
        name: dict(zip(each._fields, map(json_number, each), strict=True))
        for name, each in named.items()
    } or None


@lru_cache(maxsize=1024)
def _ends(days: frozenset[date]) -> list[str] | None:
    """A run's days, and a group's, have no gaps."""
    return [min(days).isoformat(), max(days).isoformat()] if days else None


@lru_cache(maxsize=1024)
def _days(first: str, last: str) -> frozenset[date]:
    start, end = map(date.fromisoformat, (first, last))
    return frozenset(start + timedelta(each) for each in range((end - start).days + 1))


def _checksum(run: Mapping[str, Any]) -> int:
    """Sum up what gates rely on, however a tool has since spaced it, or spelt 1.0."""
    values = json.loads(json.dumps([run["options"], run["sweeps"]]), parse_int=float)
    return zlib.crc32(json.dumps(values, sort_keys=True).encode())


def read_manifest(folder: Path, *, values: bool = True) -> Manifest | None:
    """Return the manifest of the run that wrote a folder; None if there is no whole one.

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
        document = json.loads(data)
        run = document["provenance"]
        check_format(run, f"{path} is of", NO_SWEEPS)
        checked, settings = values and "crc32" in run, dict(run["options"])
        first, *others = entries = [_entry(each, checked) for each in run["sweeps"]]
        keyed = all([name for name, _ in each.key] == settings["by"] for each in others)
        intact = not checked or run["crc32"] == _checksum(run)
        found = run["version"], settings, document.get("window"), run.get("requires", []), entries
    except InputError:
        raise
    except (AttributeError, LookupError, TypeError, ValueError):
        return None
    return Manifest(*found, document) if keyed and intact and not first.key else None


def _entry(sweep: Mapping[str, Any], checked: bool) -> SweepEntry:
    # These files are read and later removed, so no name may lead out of the folder.
    if sweep["file"] is not None and not SWEEP_NAME.fullmatch(sweep["file"]):
        raise ValueError(sweep["file"])
    # With no checksum to vouch for them, values are measured on the sweep again.
    measurements = {
        name: Measurement(
            _number(each["value"]), _number(each["caught"]), each["positives"], each["undefined"]
        )
        for name, each in (sweep.get("measurements", {}) if checked else {}).items()
    }
    errors = {
        name: Uncertainty(*(_number(each[field]) for field in Uncertainty._fields))
        for name, each in sweep.get("standard_errors", {}).items()
    }
    days = _days(*sweep["days"]) if "days" in sweep else frozenset()
    key, counts = tuple(sweep["key"].items()), (int(sweep["rows"]), int(sweep["positives"]))
    return SweepEntry(key, *counts, days, measurements, errors, sweep["file"], sweep.get("crc32"))


def _number(value: Any) -> float:
    return math.nan if value is None else float(value)
