"""What `explain` is asked, checked before any data is read."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import date
from typing import Any

from scoresweep.core.errors import InputError
from scoresweep.core.options import Options, read_options
from scoresweep.core.scalars import check_level, listed
from scoresweep.core.score_scale import ScoreScale
from scoresweep.core.time_zone import read_zone
from scoresweep.engine.query import Query
from scoresweep.io.arrow.text import fold
from scoresweep.scan.conditions.predicates import can_name_column
from scoresweep.scan.rereading import check_rereadable
from scoresweep.scan.time_window import parse_date
from scoresweep.stats.metrics.parser import parse_alert_budget
from scoresweep.workflows.explain.settings import LEVEL, METRICS, MOST_COLUMNS, WHY_NOT_TAKEN

SECOND_READ = "With `at` (--at), explain"


@dataclass(frozen=True)
class ExplainQuestion:
    options: Options
    over: tuple[str, ...]
    metric: str
    threshold: float | None
    """As typed. With no `at` either, it is 0.5 if all scores lie in [0, 1]."""
    at: str | None
    since: date | None
    level: float


def read_arguments(source: Any, arguments: Mapping[str, Any], metric: str) -> Options:
    """Return the options of `evaluate` that `explain` was given, or refuse them."""
    for name in WHY_NOT_TAKEN:
        if name in arguments:
            raise _not_taken(name)
    if source is None and arguments.get("sql") is None:
        raise InputError("explain needs a source. For arrays, give a mapping of them by name.")
    options = read_options(source, arguments)
    if metric == "alert_rate" and options.label is None and options.events is None:
        return replace(options, no_labels=True)
    return options


def read_question(
    options: Options,
    *,
    over: Any,
    threshold: float | None = None,
    at: str | None = None,
    metric: str = "recall",
    since: str | date | None = None,
    level: float = LEVEL,
) -> ExplainQuestion:
    """Return the question, or refuse it. Any groups and costs of the options are left out."""
    options = replace(options, by=(), costs=None)
    if options.per:
        raise _not_taken("per")
    if metric not in METRICS:
        raise InputError(
            f"explain takes {', '.join(METRICS[:-1])} or {METRICS[-1]} as its metric (--metric), "
            f"not {metric!r}. Give the threshold on its own, as `threshold` or `at`."
        )
    if options.no_labels and metric != "alert_rate":
        raise InputError(f"{metric} needs labels. With none, explain alert_rate (--metric).")
    check_level("level", level, above=0.5)
    query = Query(options)
    if threshold is not None:
        ScoreScale().rounded(threshold)  # This refuses what is not a number.
    if at is not None:
        if threshold is not None:
            raise InputError("explain takes one threshold. Give `threshold` or `at`, not both.")
        parse_alert_budget(at, query.available)
        check_rereadable(options, SECOND_READ)
    if since is not None and options.time is None:
        raise InputError("since (--since) needs time (--time), the column that dates each row.")
    return ExplainQuestion(
        options=options,
        over=checked_columns(over),
        metric=metric,
        threshold=None if threshold is None else float(threshold),
        at=at,
        since=None if since is None else parse_date(since, "since", read_zone(options.timezone)),
        level=float(level),
    )


def checked_columns(over: Any) -> tuple[str, ...]:
    """Return the columns of `over`, or refuse them."""
    columns = [] if over is None else listed(over)
    if not columns or not all(isinstance(name, str) for name in columns):
        raise InputError("explain needs over (--over): the names of the columns to search.")
    if len(columns) > MOST_COLUMNS:
        raise InputError(
            f"explain searches at most {MOST_COLUMNS} columns and their pairs, and over (--over) "
            f"names {len(columns):,}. Search them in several runs."
        )
    folded = [fold(name) for name in columns]
    for name in columns:
        if folded.count(fold(name)) > 1:
            raise InputError(f"over (--over) names {name!r} twice. Give each column once.")
        if not can_name_column(name):
            raise InputError(
                f"No condition can name the column {name!r}, so explain cannot search it. Rename "
                "it without = ! < > or spaces at its ends, or leave it out of over (--over)."
            )
    return tuple(columns)


def _not_taken(name: str) -> InputError:
    return InputError(
        f"explain does not take `{name}` (--{name}): {WHY_NOT_TAKEN[name]}. Leave it out."
    )
