"""Read a job file, and refuse all that can be refused before any data is read."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import date
from pathlib import Path
from typing import Any

from scoresweep.core.constraints import Constraint
from scoresweep.core.databases import Database
from scoresweep.core.declaration import PATHS, declared
from scoresweep.core.errors import InputError, read_twice
from scoresweep.core.options import Options, read_options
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
    parse_metric,
    parse_requirement,
)
from scoresweep.workflows.explain.question import read_question as read_explain_question
from scoresweep.workflows.job.gate_tables import read_gates, with_all_rows_once
from scoresweep.workflows.job.gates import Gate
from scoresweep.workflows.job.job_file import (
    EXPLAIN,
    TOP,
    WATCH,
    checked_keys,
    keys_of,
    read_toml,
    within,
)
from scoresweep.workflows.watch.question import WatchQuestion, is_period_of, read_question
from scoresweep.workflows.watch.settings import CONFIDENCE, WATCH_OPTIONS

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
    table = read_toml(path)
    return parse_job(table, path, as_of=as_of, out=out, baseline=baseline, strict=strict)


def job_arguments(path: str, command: str) -> dict[str, Any]:
    """Return what other commands take of a job: its log, groups, thresholds and columns to search.

    For `watch`, the window, the groups and the confidence are those of its [watch].
    """
    table = read_toml(path)
    options = parse_job(table, path).query.options
    keys = checked_keys(table, TOP)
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
        keys = checked_keys(table, TOP)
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
                gates += read_gates(gate_table, available, budget, grouped=bool(keys.get("by")))
        measured += [check.metric for check in requirements]
        measured += [gate.metric for gate in gates if gate.metric]
        rereads_for_days = {"per", "time", "days"} <= query.available
        rereads = rereads_for_days or any(metric.rereads for metric in measured)
        query = Query(query.options, rereads=rereads)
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
            gates=with_all_rows_once(gates),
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


# Paths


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
                parts = checked_keys(value, keys_of(option.table), *required)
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
    watch_keys = checked_keys(keys["watch"], WATCH)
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
    over = checked_keys(table, EXPLAIN, "over")["over"]
    if source := one_shot_source(options):
        raise read_twice(source, "an explanation")
    return read_explain_question(options, over=over, metric="alert_rate").over
