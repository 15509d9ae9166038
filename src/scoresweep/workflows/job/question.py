"""Read a job file, and refuse all that can be refused before any data is read."""

import math
import os
import re
import tomllib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import date
from pathlib import Path
from typing import Any

from scoresweep.core.constraints import Constraint
from scoresweep.core.databases import Database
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
from scoresweep.scan.time_window import day_of_run
from scoresweep.stats.cannot_fail import Side, sides_of
from scoresweep.stats.metrics.operating_points import typed_threshold
from scoresweep.stats.metrics.parser import (
    Requirement,
    parse_alert_budget,
    parse_estimate,
    parse_metric,
    parse_requirement,
)
from scoresweep.workflows.explain.question import read_question as read_explain_question
from scoresweep.workflows.job.gates import Gate
from scoresweep.workflows.job.manifest import spelling
from scoresweep.workflows.watch.question import WatchQuestion, is_period_of, read_question
from scoresweep.workflows.watch.settings import CONFIDENCE, WATCH_OPTIONS


def _keys_of(table: type) -> dict[str, ValueType]:
    return {name: option.value_type for name, option in declared(table).items()}


# The keys of each table of a job file, and the kind of value that each takes.
OF_EVALUATE = {"source": PATHS, **_keys_of(Options)}
TOP = {
    **OF_EVALUATE,
    "by": TEXTS,
    "metrics": TEXTS,
    "require": TEXTS,
    "thresholds": ValueType((int, float), "a list of numbers, such as [0.31]", several=True),
    "at": TEXT,
    "baseline": TEXT,
    "out": TEXT,
    "history": TEXT,
    "currency": TEXT,
    "sweeps": SWITCH,
    "strict": SWITCH,
    "watch": ValueType((dict,), "a table, under [watch]"),
    "explain": ValueType((dict,), "a table, under [explain]"),
    "gate": ValueType((dict,), "tables, each under [[gate]]", several=True),
}
EVENTS = _keys_of(Events)
LABEL_FROM = _keys_of(LabelTable)
GATE = {
    "metric": TEXT,
    "max_drop": NUMBER,
    "max_rise": NUMBER,
    "confidence": NUMBER,
    "relative": SWITCH,
    "per_group": SWITCH,
    "min_positives": WHOLE,
}
WATCH = {"last": OF_EVALUATE["last"], "confidence": NUMBER}
EXPLAIN = {"over": TEXTS}

_TOML_NAMES = {str: "text", int: "whole number", float: "number", bool: "boolean", dict: "table"}
_MOST_BYTES = 1 << 20
AS_OF = "{as_of}"
"""In `out`, this becomes the day of the run."""


@dataclass(frozen=True, kw_only=True)
class Job:
    """A job file's keys, parsed and checked."""

    path: str
    """The file, as typed."""
    query: Query
    thresholds: list[float]
    budget: Constraint | None
    """From `at`."""
    metrics: list[str]
    require: list[str]
    requirements: list[Requirement]
    """`require`, parsed."""
    gates: list[Gate]
    watch: WatchQuestion | None
    over: tuple[str, ...]
    """The columns in which a failure is explained, if any."""
    sweeps: bool
    strict: bool
    baseline: Path | None
    out: Path
    out_pattern: str
    """`out`, with any `AS_OF` still in it."""
    as_of: date
    history: str | None
    """A folder or a URI."""
    currency: str | None

    @property
    def name(self) -> str:
        return Path(self.path).stem

    @property
    def sides(self) -> list[Side]:
        """What its requirements and gates limit."""
        return [*sides_of(self.requirements), *(gate.side for gate in self.gates if gate.side)]

    @property
    def at(self) -> str | None:
        return None if self.budget is None else self.budget.text

    def thresholds_of(self, overall: Result) -> list[float]:
        """Return the job's thresholds, after any that its budget gives on these rows."""
        chosen = [] if self.budget is None else [typed_threshold(overall, self.budget)]
        return chosen + self.thresholds


def read_job(
    path: str,
    *,
    as_of: str | date | None = None,
    out: str | None = None,
    baseline: str | None = None,
    strict: bool = False,
) -> Job:
    """Return the job in a file.

    The other arguments replace its keys. Their paths are relative to the current folder, whereas
    the file's own are relative to the file.
    """
    table = _read_toml(path)
    return parse_job(table, path, as_of=as_of, out=out, baseline=baseline, strict=strict)


def job_arguments(path: str, command: str) -> dict[str, Any]:
    """Return what other commands take of a job: its log, groups, thresholds and columns to search.

    For `watch`, the window, the groups and the confidence are those of its [watch].
    """
    table = _read_toml(path)
    options = parse_job(table, path).query.options
    keys = _checked(table, TOP)
    arguments = _arguments(keys, Options, os.path.dirname(local_path(path)))
    arguments |= {key: keys[key] for key in ("by", "thresholds", "at") if key in keys}
    arguments |= {"sources": options.source, **keys.get("explain", {})}
    if command == "explain":
        arguments.pop("costs", None)  # It refuses them, since it counts money by `amount` alone.
    if command == "watch":
        arguments["by"] = [
            name for name in options.by if not is_period_of(options.time or "", name)
        ]
        arguments |= {"last": None, **keys.get("watch", {})}
    return arguments


def parse_job(
    table: Mapping[str, Any],
    path: str,
    *,
    as_of: str | date | None = None,
    out: str | None = None,
    baseline: str | None = None,
    strict: bool = False,
) -> Job:
    """Return the job that a file at `path` would give, if it held this table."""
    folder = os.path.dirname(local_path(path))
    with within(path):
        keys = _checked(table, TOP)
        strict = strict or keys.get("strict", False)
        query = _query(keys, folder, as_of)
        available = query.available
        budget = parse_alert_budget(keys["at"], available) if "at" in keys else None
        metrics = keys.get("metrics", [])
        with within("`metrics`"):
            measured = [parse_metric(name, available, budget) for name in metrics]
        require = keys.get("require", [])
        with within("`require`"):
            requirements = [parse_requirement(text, available, budget) for text in require]
        gates = []
        for number, gate_table in enumerate(keys.get("gate", ()), 1):
            with within(f"[[gate]] {number}"):
                gates += _gates(gate_table, available, budget, grouped=bool(keys.get("by")))
        measured += [check.metric for check in requirements]
        measured += [gate.metric for gate in gates if gate.metric]
        query = Query(query.options, rereads=any(metric.rereads for metric in measured))
        with within("[watch]"):
            watch = _watch(keys, query.options, strict) if "watch" in keys else None
        with within("[explain]"):
            over = _searched_columns(keys["explain"], query.options) if "explain" in keys else ()
        _check_placeholders("out", (out or keys.get("out", "")).replace(AS_OF, ""))
        _check_placeholders("baseline", baseline or keys.get("baseline", ""))
        if baseline is None and "baseline" in keys:
            baseline = _beside(folder, keys["baseline"])
        if out is None:
            out = _beside(folder, keys.get("out", "out"))
        out_pattern = os.fspath(_local_folder("out", out))
        run_day = day_of_run(query.options)
        return Job(
            path=path,
            query=query,
            thresholds=keys.get("thresholds", []),
            budget=budget,
            metrics=metrics,
            require=require,
            requirements=requirements,
            gates=_with_all_rows_once(gates),
            watch=watch,
            over=over,
            sweeps=keys.get("sweeps", False),
            strict=strict,
            baseline=None if baseline is None else _local_folder("baseline", baseline),
            out=Path(out_pattern.replace(AS_OF, run_day.isoformat())),
            out_pattern=out_pattern,
            as_of=run_day,
            history=_history(folder, keys["history"]) if "history" in keys else None,
            currency=keys.get("currency"),
        )


@contextmanager
def within(place: str) -> Iterator[None]:
    """Start the message of any input error with the place in the job that caused it."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{place}: {error}") from None


# The file and its tables


def _read_toml(path: str) -> dict[str, Any]:
    try:
        with open(local_path(path), "rb") as file:
            data = file.read(_MOST_BYTES + 1)
    except OSError as error:
        raise InputError(f"Cannot read the job file {path}: {error.strerror}.") from None
    if len(data) > _MOST_BYTES:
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


def _checked(
    table: Mapping[str, Any], kinds: Mapping[str, ValueType], *required: str
) -> dict[str, Any]:
    """Return a table whose keys are all known and of the right kind, with lists where due."""
    checked = {}
    for key, value in table.items():
        if key not in kinds:
            if key in TOP:
                hint = " Move it above the first [table] heading."
            else:
                hint = typo_of(key, kinds) or f" The keys are {', '.join(kinds)}."
            raise InputError(f"There is no key {key!r}.{hint}")
        kind = kinds[key]
        items = value if kind.several and isinstance(value, list) else [value]
        for item in items:
            _check_value(key, item, kind)
        checked[key] = items if kind.several else value
    for key in required:
        if not checked.get(key):
            raise InputError(f"`{key}` is missing. Give {kinds[key].wanted}.")
    return checked


def _check_value(key: str, value: Any, kind: ValueType) -> None:
    # The value itself is never shown, since a source may hold credentials.
    if type(value) not in kind.types:
        given = _TOML_NAMES.get(type(value), type(value).__name__)
        raise InputError(f"`{key}` must be {kind.wanted}, not a {given}.")
    if isinstance(value, float) and math.isnan(value):
        raise InputError(f"`{key}` must be {kind.wanted}, not nan.")
    if isinstance(value, str) and (not value or "\0" in value):
        raise InputError(f"`{key}` is empty or holds a NUL. Give a value, or leave it out.")


def _beside(folder: str, path: str) -> str:
    """Return a path of the job file as it is seen from the current folder."""
    if "://" in path or path == "-":
        return path
    return os.path.join(folder, os.path.expanduser(path))


def _local_folder(key: str, path: str) -> Path:
    if not path or is_remote(path):
        raise InputError(f"`{key}` must be a local folder. Give a path.")
    return Path(local_path(path))


def _history(folder: str, place: str) -> str:
    _check_placeholders("history", place)
    return place if is_remote(place) else local_path(_beside(folder, place))


def _check_placeholders(key: str, path: str) -> None:
    if placeholder := re.search(r"\{\s*\w+\s*\}", path):
        raise InputError(
            f"`{key}` holds {placeholder[0]}, which stands for nothing. Only `out` takes a "
            f"placeholder, and only {AS_OF}."
        )


# The log


def _query(keys: Mapping[str, Any], folder: str, as_of: str | date | None) -> Query:
    arguments = _arguments(keys, Options, folder)
    if as_of is not None:
        arguments["as_of"] = as_of
    with within("`memory_limit`"):
        parse_size(arguments.get("memory_limit", 0))
    query = Query(read_options(_source(keys, folder), arguments, keys.get("by", [])))
    recorded_day = query.settings["as_of"]
    if query.options.time is None:
        # No window will record the day, so fix it now: midnight may pass before the read.
        return Query(replace(query.options, as_of=recorded_day))
    return query


def _source(keys: Mapping[str, Any], folder: str) -> Database | list[str]:
    """Return the source of the log or of a joined table: its paths, or its query's database."""
    if "sql" in keys:
        return Database.of(keys.get("source"), folder)
    if not keys.get("source"):
        raise InputError(f"`source` is missing. Give {PATHS.wanted}; or give a query as `sql`.")
    return [_beside(folder, path) for path in keys["source"]]


def _arguments(keys: Mapping[str, Any], table: type, folder: str) -> dict[str, Any]:
    """Return the options among checked keys, with tables built and paths beside the job."""
    arguments = {}
    for name, option in declared(table).items():
        if name not in keys or name == "source":
            continue
        value = keys[name]
        if option.table:
            required = [key for key, part in declared(option.table).items() if part.required]
            with within(f"[{name}]"):
                parts = _checked(value, _keys_of(option.table), *required)
                value = option.table(
                    _source(parts, folder), **_arguments(parts, option.table, folder)
                )
        elif option.value_type.is_path:
            value = _beside(folder, value)
        elif option.is_condition:
            with within(f"`{name}`"):
                parse_conditions(value)
        arguments[name] = value
    return arguments


def _watch(keys: Mapping[str, Any], options: Options, strict: bool) -> WatchQuestion:
    """Return the monitoring of a job's rows. Labels, and so their maturity, play no part."""
    watch_keys = _checked(keys["watch"], WATCH)
    if not options.score or options.time is None:
        raise InputError("Monitoring needs the job's `score` and `time`.")
    if source := one_shot_source(replace(options, events=None, label_from=None)):
        raise read_twice(source, "monitoring")
    arguments = {name: getattr(options, name) for name in WATCH_OPTIONS}
    return read_question(
        options.source,
        arguments | {"score": options.score[0], "last": watch_keys.get("last")},
        by=[column for column in options.by if not is_period_of(options.time, column)],
        thresholds=keys.get("thresholds") or None,
        confidence=watch_keys.get("confidence", CONFIDENCE),
        strict=strict,
        allow_unused=True,  # the job's CSV options may be for its events alone
    )


def _searched_columns(table: Mapping[str, Any], options: Options) -> tuple[str, ...]:
    over = _checked(table, EXPLAIN, "over")["over"]
    if source := one_shot_source(options):
        raise read_twice(source, "an explanation")
    return read_explain_question(options, over=over, metric="alert_rate").over


# Gates


def _gates(
    table: Mapping[str, Any], available: AvailableInputs, budget: Constraint | None, grouped: bool
) -> list[Gate]:
    """Return a gate for each of a table's limits."""
    keys = _checked(table, GATE, "metric")
    limits = [key for key in ("max_drop", "max_rise") if key in keys]
    if not limits:
        raise InputError("Give `max_drop` or `max_rise`, or both.")
    for key in (*limits, "min_positives"):
        if not 0 <= keys.get(key, 0) < math.inf:
            raise InputError(f"`{key}` must be finite and at least 0, not {keys[key]}.")
    if "confidence" in keys:
        check_level("confidence", keys["confidence"], above=0.5)
    if keys.get("per_group") and not grouped:
        raise InputError("`per_group` needs groups. Name their columns in `by`.")
    with within("`metric`"):
        if spelling(keys["metric"]) == "psi":
            _check_psi_keys(keys)
            metric = None
        elif "confidence" in keys:
            metric = parse_estimate(keys["metric"], available, budget)
        else:
            metric = parse_metric(keys["metric"], available, budget)
    gates = [
        Gate(
            name=keys["metric"].strip(),
            metric=metric,
            limit=keys[key],
            on_rise=key == "max_rise",
            relative=keys.get("relative", False),
            confidence=keys.get("confidence"),
            per_group=keys.get("per_group", False),
            min_positives=keys.get("min_positives", 0),
        )
        for key in limits
    ]
    for gate in gates:
        _check_not_in_percent(gate)
    return gates


def _with_all_rows_once(gates: list[Gate]) -> list[Gate]:
    """Leave all rows out of each gate with `per_group` whose limit another gate sets on them."""

    def has_twin(gate: Gate) -> bool:
        return any(
            str(other) == str(gate) and other.min_positives <= gate.min_positives
            for other in gates
            if not other.per_group
        )

    return [
        replace(gate, of_all_rows=False) if gate.per_group and has_twin(gate) else gate
        for gate in gates
    ]


def _check_psi_keys(keys: Mapping[str, Any]) -> None:
    for key in ("confidence", "max_drop", "relative"):
        if keys.get(key, False) is not False:  # A limit of 0 counts as given.
            raise InputError(
                f"A gate on psi takes no `{key}`: psi is a distance from the baseline, whose own "
                "is 0. Give only a limit, such as max_rise = 0.1."
            )


def _check_not_in_percent(gate: Gate) -> None:
    """Refuse a limit such as 5, where only 0.05 can have been meant."""
    metric, size = gate.metric, gate.limit
    if metric is None or size < 1:
        return
    if not gate.relative and metric.traits.range.is_share:
        key = "max_rise" if gate.on_rise else "max_drop"
        raise InputError(
            f"{metric.name} lies between 0 and 1, so a `{key}` of {size:g} could never fail. "
            f"For {size:g} points, write {size / 100:g}."
        )
    if gate.relative and not gate.on_rise and metric.range.low >= 0:
        raise InputError(
            f"{metric.name} is never negative, so a relative `max_drop` of {size:g} could "
            f"never fail. For {size:g}%, write {size / 100:g}."
        )
