"""What the caller asked for, as plain data. Each layer validates the part that it uses."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from os import PathLike
from typing import Any


@dataclass(frozen=True)
class Events:
    """Labels that live in another table: a row is positive when its key has an event.

    `key` is the column that both tables share, `time` is when the event became known, and `where`
    holds conditions on the events.
    """

    source: Any
    key: str
    time: str | None = None
    where: str | Sequence[str] = ()


@dataclass(frozen=True, kw_only=True)
class Selection:
    """Which rows and columns to read, and what they mean.

    Without a `source`, the columns are arrays; with one, they are names. Each of `scores`, or else
    each of `predicted`, is one model.
    """

    source: Any = None
    scores: tuple[Any, ...] = ()
    predicted: tuple[Any, ...] = ()
    label: Any = None
    positive: Any = None
    negative: Any = None
    one_vs_rest: bool = False
    missing: str = "error"
    weight: Any = None
    amount: Any = None
    cluster: Any = None
    by: tuple[str, ...] = ()
    where: str | Sequence[str] = ()
    delimiter: str | None = None
    decimal: str = "."
    encoding: str = "utf-8"
    time: str | None = None
    as_of: str | date | None = None
    maturity: str | int | timedelta | None = None
    last: str | int | timedelta | None = None
    events: Events | None = None


@dataclass(frozen=True, kw_only=True)
class Resources:
    """Where the work runs. None of it changes a result."""

    threads: int | None = None
    memory_limit: int | str | None = None
    spill_dir: str | PathLike[str] | None = None
    scheduler: Any = None
