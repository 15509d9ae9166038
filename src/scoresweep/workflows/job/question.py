"""Read a job file, and refuse all that can be refused without reading any data.

The keys that a job file may have, and the kind of value that each takes.
"""

import math
import os
import tomllib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from scoresweep.core.constraints import Constraint
from scoresweep.core.errors import InputError, read_twice, typo_of
from scoresweep.core.options import (
    NUMBER,
    PATHS,
    SWITCH,
    TEXT,
    TEXTS,
    WHOLE,
    AvailableInputs,
    Events,
    LabelTable,
    Options,
    ValueType,
    declared,
    read_options,
)
from scoresweep.core.scalars import check_level
from scoresweep.core.uris import is_remote, local_path
from scoresweep.engine.budget import parse_size
from scoresweep.engine.query import Query
from scoresweep.engine.result import Result
from scoresweep.io.open import one_shot_source
from scoresweep.scan.conditions.predicates import parse_conditions
from scoresweep.stats.metrics.operating_points import typed_threshold
from scoresweep.stats.metrics.parser import (
    check_names,
    parse_alert_budget,
    parse_estimate,
    parse_metric,
)
from scoresweep.workflows.job.gates import Gate
from scoresweep.workflows.job.manifest import spelling
from scoresweep.workflows.watch.question import WatchQuestion, is_period_of, read_question
from scoresweep.workflows.watch.settings import CONFIDENCE, WATCH_OPTIONS


def keys_of(table: type) -> dict[str, ValueType]:
    return {name: option.value_type for name, option in declared(table).items()}


OF_EVALUATE = {"source": PATHS, **keys_of(Options)}
TOP = {
    **OF_EVALUATE,
    **dict.fromkeys(("by", "metrics", "require"), TEXTS),
    "thresholds": ValueType((int, float), "a list of numbers, such as [0.31]", several=True),
    "at": TEXT,
    "baseline": TEXT,
    "out": TEXT,
    "sweeps": SWITCH,
    "strict": SWITCH,
    "watch": ValueType((dict,), "a table, under [watch]"),
    "gate": ValueType((dict,), "tables, each under [[gate]]", several=True),
}
EVENTS, LABEL_FROM = keys_of(Events), keys_of(LabelTable)
GATE = {
    "metric": TEXT,
    **dict.fromkeys(("max_drop", "max_rise", "confidence"), NUMBER),
    "relative": SWITCH,
    "per_group": SWITCH,
    "min_positives": WHOLE,
}
WATCH = {"last": OF_EVALUATE["last"], "confidence": NUMBER}

_TOML_NAMES = {str: "text", int: "whole number", float: "number", bool: "boolean", dict: "table"}


def checked(
    table: Mapping[str, Any], kinds: Mapping[str, ValueType], *needed: str
) -> dict[str, Any]:
    """Return a table whose keys are all known and of the right kind, with lists where due."""
    found = {}
    for key, value in table.items():
        if key not in kinds:
            misplaced = " Move it above the first [table] heading." if key in TOP else ""
            hint = misplaced or typo_of(key, kinds) or f" The keys are {', '.join(kinds)}."
            raise InputError(f"There is no key {key!r}.{hint}")
        kind = kinds[key]
        values = value if kind.several and isinstance(value, list) else [value]
        for each in values:
            # The value itself is never shown, since a source may hold credentials.
            if type(each) not in kind.types:
                given = _TOML_NAMES.get(type(each), type(each).__name__)
                raise InputError(f"`{key}` must be {kind.wanted}, not a {given}.")
            if each != each:
                raise InputError(f"`{key}` must be {kind.wanted}, not nan.")
            if isinstance(each, str) and (not each or "\0" in each):
                raise InputError(f"`{key}` is empty or holds a NUL. Give a value, or leave it out.")
        found[key] = values if kind.several else value
    for key in needed:
        if not found.get(key):
            raise InputError(f"`{key}` is missing. Give {kinds[key].wanted}.")
    return found


_LARGEST = 1 << 20


@dataclass(frozen=True, kw_only=True)
class Job:
    name: str
    query: Query
    thresholds: list[float]
    ceiling: Constraint | None
    metrics: list[str]
    require: list[str]
    gates: list[Gate]
    watch: WatchQuestion | None
    sweeps: bool
    strict: bool
    baseline: Path | None
    out: Path

    @property
    def at(self) -> str | None:
        return None if self.ceiling is None else self.ceiling.text

    def thresholds_of(self, overall: Result) -> list[float]:
        """Return the job's thresholds, after any that its ceiling gives on these rows."""
        chosen = [] if self.ceiling is None else [typed_threshold(overall, self.ceiling)]
        return chosen + self.thresholds


def read_job(
    path: str,
    *,
    as_of: str | None = None,
    out: str | None = None,
    baseline: str | None = None,
    strict: bool = False,
) -> Job:
    """Return the job in a file. The other arguments replace its keys, and are as typed here."""
    table = _toml(path)
    with within(path):
        top = checked(table, TOP, "source")
        folder = os.path.dirname(path)
        arguments = _arguments(top, Options, folder)
        if as_of is not None:
            arguments["as_of"] = as_of
        with within("`memory_limit`"):
            parse_size(arguments.get("memory_limit", 0))
        sources, by = [_beside(folder, each) for each in top["source"]], top.get("by", [])
        query = Query(read_options(sources, arguments, by))
        as_of = query.settings["as_of"]
        if query.options.time is None:
            # No window will record the day, so fix it: midnight may pass before the read.
            query = Query(replace(query.options, as_of=as_of))
        available, at = query.available, top.get("at")
        ceiling = None if at is None else parse_alert_budget(at, available)
        with within("`metrics`"):
            check_names(available, metrics=top.get("metrics", ()), at=at)
        with within("`require`"):
            check_names(available, requirements=top.get("require", ()), at=at)
        gates = []
        for number, each in enumerate(top.get("gate", ()), 1):
            with within(f"[[gate]] {number}"):
                gates += _gates(each, available, ceiling, grouped=bool(by))
        with within("[watch]"):
            watch = (
                _watch(top, query, strict or top.get("strict", False)) if "watch" in top else None
            )
        return Job(
            name=Path(path).stem,
            query=query,
            thresholds=top.get("thresholds", []),
            ceiling=ceiling,
            metrics=top.get("metrics", []),
            require=top.get("require", []),
            gates=gates,
            watch=watch,
            sweeps=top.get("sweeps", True),
            strict=strict or top.get("strict", False),
            baseline=_folder("baseline", baseline, folder, top.get("baseline")),
            out=_folder("out", out, folder, top.get("out")) or Path(folder, "out"),
        )


def _toml(path: str) -> dict[str, Any]:
    try:
        with open(path, "rb") as file:
            data = file.read(_LARGEST + 1)
    except OSError as error:
        raise InputError(f"Cannot read the job file {path}: {error.strerror}.") from None
    if len(data) > _LARGEST:
        raise InputError(f"{path} is over 1 MiB, the limit for a job file. Is it the log?")
    try:
        return tomllib.loads(data.decode("utf-8-sig"))
    except UnicodeDecodeError:
        raise InputError(f"The job file {path} is not UTF-8 text. Save it as UTF-8.") from None
    except RecursionError:
        raise InputError(f"A value in {path} is nested too deeply. No key takes that.") from None
    except ValueError as error:
        raise InputError(
            f'{path} is not valid TOML: {error}. Write each key once, as in last = "30d", and '
            "put a text that has a backslash in single quotes."
        ) from None


@contextmanager
def within(place: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{place}: {error}") from None


def _arguments(values: Mapping[str, Any], table: type, folder: str) -> dict[str, Any]:
    """Return the options among checked keys, with tables built and paths beside the job."""
    arguments = {}
    for name, option in declared(table).items():
        if (value := values.get(name)) is None:
            continue
        if option.table:
            needed = [key for key, part in declared(option.table).items() if part.required]
            with within(f"[{name}]"):
                parts = checked(value, keys_of(option.table), *needed)
                value = option.table(**_arguments(parts, option.table, folder))
        elif option.value_type.is_path:
            several = option.value_type.several
            value = [_beside(folder, each) for each in value] if several else _beside(folder, value)
        elif option.is_condition:
            with within(f"`{name}`"):
                parse_conditions(value)
        arguments[name] = value
    return arguments


def _beside(folder: str, path: str) -> str:
    return path if "://" in path or path == "-" else os.path.join(folder, os.path.expanduser(path))


def _folder(key: str, typed: str | None, folder: str, in_file: str | None) -> Path | None:
    path = typed if typed is not None else in_file and _beside(folder, in_file)
    if path is not None and (not path or is_remote(path)):
        raise InputError(f"`{key}` must be a local folder. Give a path.")
    return None if path is None else Path(local_path(path))


def _watch(top: Mapping[str, Any], query: Query, strict: bool) -> WatchQuestion:
    """Return the morning check of a job's rows. Labels, and so their maturity, play no part."""
    own, options = checked(top["watch"], WATCH), query.options
    if not options.score or options.time is None:
        raise InputError("The morning check needs the job's `score` and `time`.")
    if once := one_shot_source(replace(options, events=None, label_from=None)):
        raise read_twice(once, "the morning check")
    arguments = {name: getattr(options, name) for name in WATCH_OPTIONS}
    arguments |= {"score": options.score[0], "last": own.get("last")}
    by = [each for each in options.by if not is_period_of(options.time, each)]
    thresholds, confidence = top.get("thresholds") or None, own.get("confidence", CONFIDENCE)
    return read_question(
        options.source,
        arguments,
        by=by,
        thresholds=thresholds,
        confidence=confidence,
        strict=strict,
        allow_unused=True,  # the job's CSV options may be for its events alone
    )


def _gates(
    table: Mapping[str, Any], available: AvailableInputs, ceiling: Constraint | None, grouped: bool
) -> list[Gate]:
    """Return a gate for each of a table's limits."""
    found = checked(table, GATE, "metric")
    limits = [key for key in ("max_drop", "max_rise") if key in found]
    if not limits:
        raise InputError("Give `max_drop` or `max_rise`, or both.")
    for key in (*limits, "min_positives"):
        if not 0 <= found.get(key, 0) < math.inf:
            raise InputError(f"`{key}` must be finite and at least 0, not {found[key]}.")
    if "confidence" in found:
        check_level("confidence", found["confidence"], above=0.5)
    if found.get("per_group") and not grouped:
        raise InputError("`per_group` needs groups. Name their columns in `by`.")
    with within("`metric`"):
        metric = None
        if spelling(found["metric"]) != "psi":
            parse = parse_estimate if "confidence" in found else parse_metric
            metric = parse(found["metric"], available, ceiling)
        elif wrong := [
            key
            for key in ("confidence", "max_drop", "relative")
            if found.get(key, False) is not False
        ]:
            raise InputError(
                f"A gate on psi takes no `{wrong[0]}`: psi is a distance from the baseline, whose "
                "own is 0. Give only a limit, such as max_rise = 0.1."
            )
    name, sizes = found.pop("metric").strip(), {key: found.pop(key) for key in limits}
    for key, size in sizes.items():
        if size < 1 or metric is None:
            continue
        if not found.get("relative") and metric.traits.range.is_share:
            raise InputError(
                f"{metric.name} lies between 0 and 1, so a `{key}` of {size:g} could never fail. "
                f"For {size:g} points, write {size / 100:g}."
            )
        if found.get("relative") and key == "max_drop" and metric.range.low >= 0:
            raise InputError(
                f"{metric.name} is never negative, so a relative `max_drop` of {size:g} could "
                f"never fail. For {size:g}%, write {size / 100:g}."
            )
    return [
        Gate(name=name, metric=metric, limit=size, on_rise=key == "max_rise", **found)
        for key, size in sizes.items()
    ]
