"""Guess which columns of a log a new job should use, from their names and a sample.

A column on which the figures rest is taken only if its name and its values both fit, and no other
column's do. Otherwise the user is asked. Every guess is listed, with the flag that replaces it.
"""

import math
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from datetime import date
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from scoresweep.core.errors import InputError
from scoresweep.core.options import CSV_OPTIONS
from scoresweep.core.scalars import listed
from scoresweep.core.time_zone import read_zone, today
from scoresweep.engine.alloc import Array
from scoresweep.io.arrow.convert import compute, to_numpy
from scoresweep.io.arrow.text import fold, parse_floats, without_null_words
from scoresweep.io.arrow.types import kind_of
from scoresweep.io.sample import sample_columns
from scoresweep.io.source import ReadOptions
from scoresweep.scan.columns.label_text import canonical
from scoresweep.scan.columns.temporal import from_stored, from_text
from scoresweep.scan.conditions.predicates import can_name_column

_SCORE_WORDS = {"score", "p", "prob", "proba", "probability", "pred", "prediction", "risk"}
_LABEL_WORDS = {"label", "y", "target", "truth", "fraud", "fraudulent", "class", "chargeback"}
_DECISION_WORDS = {"pred", "predicted", "prediction", "flag", "flagged", "alert", "decision"}
_AMOUNT_WORDS = {"amount", "amt"}
_UNIT_WORDS = ("card", "account", "customer", "user")
"""What frauds come in bursts on, the likeliest first."""
_ID_WORDS = {"id", "key", "hash", "token", "number", "no"}
_GROUP_WORDS = ("country", "region", "market", "segment", "channel")
_PLAIN_LABELS = {"1", "0", "-1", "t", "f", "y", "n"}
_MOST_GROUPS = 60
_CASES_PER_GROUP = 100
_MOST_SEARCHED_VALUES = 200
_ROWS_PER_VALUE = 20
"""A column with fewer is too like an id to be quoted in a report."""
_MOST_SEARCHED_COLUMNS = 8


class Guess(NamedTuple):
    key: str
    value: str
    flag: str
    """What replaces it."""
    why: str


class _Column:
    """A sample of one column. The cells of a CSV file are text, whatever they stand for."""

    def __init__(self, name: str, values: pa.Array) -> None:
        self.name = name
        self.kind = kind_of(values.type)
        self.values = values
        if self.kind == "text":
            self.values = without_null_words(values.cast(pa.large_string()))
        spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)
        self.words = set(re.findall(r"[a-z]+", spaced.lower()))

    @cached_property
    def distinct(self) -> pa.Array:
        return compute().unique(self.values).drop_null()

    @cached_property
    def numbers(self) -> Array | None:
        """Its values, if they are numbers. NaN is a missing one."""
        if self.kind in ("integer", "float", "decimal"):
            return to_numpy(self.values.cast(pa.float64(), safe=False))
        return parse_floats(self.values) if self.kind == "text" else None

    @cached_property
    def days(self) -> Array | None:
        """Each row's day, if every row has a time."""
        if self.kind in ("timestamp", "date"):
            times = from_stored(self.values)
        elif self.kind == "text" and self.numbers is None:
            times, _ = from_text(self.values)
        else:
            return None
        return times.days if times.null is None else None

    @property
    def has_fractions(self) -> bool:
        numbers = self.numbers
        return numbers is not None and bool((numbers[np.isfinite(numbers)] % 1).any())

    @property
    def is_two_valued(self) -> bool:
        if not 0 < len(self.distinct) <= 2:
            return False
        return _PLAIN_LABELS.issuperset(map(canonical, self.distinct.to_pylist()))

    @property
    def is_category(self) -> bool:
        most = min(_MOST_SEARCHED_VALUES, len(self.values) // _ROWS_PER_VALUE)
        is_plain = self.kind in ("text", "integer", "bool") and not self.has_fractions
        return is_plain and 1 < len(self.distinct) <= most and self.days is None


class Guesser:
    """Fills in the arguments of `evaluate` that were not given."""

    def __init__(self, sources: Sequence[str], given: Mapping[str, Any]) -> None:
        self.arguments = dict(given)
        self.guesses: list[Guess] = []
        self.doubts: list[str] = []
        """Sentences on what was left out."""
        file_options = {name: given[name] for name in CSV_OPTIONS if name in given}
        zone = read_zone(given.get("timezone"))
        every_day = (date(1970, 1, 1), today(zone))  # These fill a query's {start} and {end}.
        self._table_options = ReadOptions(names=(), zone=zone, window=every_day, **file_options)
        log_options = replace(
            self._table_options,
            format=given.get("format"),
            table_version=given.get("table_version"),
            sql=given.get("sql"),
        )
        self._columns = _sampled(sources, log_options)
        self._guess_score()
        self._guess_time()
        self._guess_labels()
        self._guess_amount()
        self._guess_cluster()
        self._note_unused("weight", {"weight"}, "holds sampling weights, give --weight")
        self._note_unused("unknown", {"decision", "blocked"}, "marks blocked rows, give --unknown")

    def groups(self, cases: float) -> list[str]:
        """Return the columns whose groups are worth a gate each, given the positives or alerts.

        A break in one country's one channel hardly moves that country's figures. So a second column
        is crossed with the first, if the groups stay large enough to be judged.
        """
        if "per" in self.arguments:  # A column may vary within a key, which no group can.
            return []
        few = [
            column
            for column in self._categories()
            if column.kind == "text" and len(column.distinct) <= _MOST_GROUPS
        ]
        named = [column for word in _GROUP_WORDS for column in few if word in column.words]
        chosen = list(dict.fromkeys([*named, *few]))[:2]
        groups = math.prod(len(column.distinct) for column in chosen)
        if groups > min(_MOST_GROUPS, cases / _CASES_PER_GROUP):
            chosen = chosen[:1]
        names = [column.name for column in chosen]
        if names:
            self.guesses.append(Guess("by", ", ".join(names), "--by", "gates judge each group"))
        return names

    def searched(self) -> list[str]:
        """Return the columns in which a failure's cause may be sought."""
        if "per" in self.arguments:  # `explain` does not take it.
            return []
        names = [column.name for column in self._categories()][:_MOST_SEARCHED_COLUMNS]
        names = list(filter(can_name_column, [*names, *listed(self.arguments.get("amount") or [])]))
        if names:
            why = "reports quote their values"
            self.guesses.append(Guess("over", ", ".join(names), "--over", why))
        return names

    def _categories(self) -> list[_Column]:
        """A column that gives away the label or the alert would explain nothing."""
        telling = _SCORE_WORDS | _DECISION_WORDS | _LABEL_WORDS - {"class"} | {"weight"}
        return [
            column for column in self._unused() if column.is_category and not column.words & telling
        ]

    def _unused(self) -> list[_Column]:
        roles = ("score", "predicted", "label", "time", "weight", "amount", "cluster")
        used = {fold(self.arguments[role]) for role in roles if role in self.arguments}
        return [column for column in self._columns if fold(column.name) not in used]

    def _take(self, key: str, column: _Column, why: str) -> None:
        self.arguments[key] = column.name
        self.guesses.append(Guess(key, column.name, f"--{key}", why))

    def _guess_score(self) -> None:
        if "score" in self.arguments or "predicted" in self.arguments:
            return
        numeric = [column for column in self._unused() if column.numbers is not None]
        named = [
            column for column in numeric if column.words & _SCORE_WORDS and len(column.distinct) > 2
        ]
        column = _the_one(named, "the score", "--score", numeric)
        self._take("score", column, "by its name")

    def _guess_time(self) -> None:
        if "time" in self.arguments:
            return
        dated = _without_twins([column for column in self._unused() if column.days is not None])
        if dated:
            self._take("time", _the_one(dated, "each row's time", "--time"), "it holds times")
        else:
            self.doubts.append(
                "No column holds a time in every row, so each run reads the whole log, with no "
                "days and no monitoring. If one does, give --time, and perhaps --time-format."
            )

    def _guess_labels(self) -> None:
        for name in ("events", "label_from"):
            if name in self.arguments:
                self.arguments[name] = self._completed(name, self.arguments[name])
        if self.arguments.keys() & {"label", "events", "label_from", "no_labels"}:
            return
        two_valued = [column for column in self._unused() if column.is_two_valued]
        named = [
            column
            for column in two_valued
            if column.words & _LABEL_WORDS and not column.words & _DECISION_WORDS
        ]
        flags = "--label, or give --events or --no-labels"
        self._take("label", _the_one(named, "the label", flags, two_valued), "by its name")

    def _completed(self, name: str, table: Any) -> Any:
        """Return a table of events or labels with its key, and with the time of its events."""
        options = replace(self._table_options, header=True, format=table.format, sql=table.sql)
        columns = _sampled(table.source, options)
        in_log = {fold(column.name): column for column in self._columns}
        if not table.key:
            shared = [column for column in columns if fold(column.name) in in_log]
            keys = [column for column in shared if _is_id(in_log[fold(column.name)])]
            key = _the_one(keys, "the key that both tables share", "--key", shared)
            self.guesses.append(Guess("key", key.name, "--key", "both tables have it"))
            table = replace(table, key=key.name)
        if name == "events" and table.time is None:
            dated = _without_twins([column for column in columns if column.days is not None])
            # A column that the log has too may be a copy of the row's own time.
            later = [column for column in dated if fold(column.name) not in in_log]
            if dated:
                time = _the_one(later, "when each event became known", "--event-time", dated)
                self.guesses.append(
                    Guess("event time", time.name, "--event-time", "it holds times")
                )
                table = replace(table, time=time.name)
        return table

    def _guess_amount(self) -> None:
        if "amount" in self.arguments:
            return
        named = [
            column
            for column in self._unused()
            if column.words & _AMOUNT_WORDS and column.numbers is not None
        ]
        if len(named) == 1 and np.all(np.asarray(named[0].numbers) >= 0):
            self._take("amount", named[0], "by its name")
        elif named:
            self.doubts.append(
                f"No money is counted, since {_names(named)} gave no single column with an amount "
                "in every row. Name it with --amount."
            )

    def _guess_cluster(self) -> None:
        if self.arguments.keys() & {"cluster", "per"}:
            return
        for word in _UNIT_WORDS:
            for column in self._unused():
                is_many = len(column.distinct) > _MOST_SEARCHED_VALUES
                if column.words - _ID_WORDS == {word} and is_many and not column.values.null_count:
                    self._take("cluster", column, "its rows may not be independent")
                    return

    def _note_unused(self, key: str, words: Collection[str], advice: str) -> None:
        for column in self._unused():
            if key not in self.arguments and column.words.intersection(words):
                self.doubts.append(f"{column.name!r} is not used. If it {advice}.")


def _sampled(source: Any, options: ReadOptions) -> list[_Column]:
    columns = (_Column(*column) for column in sample_columns(source, options).items())
    return [column for column in columns if column.kind not in ("other", "null", "binary")]


def _is_id(column: _Column) -> bool:
    """Whether each row of the sample has a value of its own, which is no time or measure."""
    is_unique = len(column.distinct) == len(column.values) - column.values.null_count
    return is_unique and column.days is None and not column.has_fractions


def _without_twins(dated: Sequence[_Column]) -> list[_Column]:
    """Leave out a column that has only the days of another, as a partition key does."""
    kept: list[_Column] = []
    for column in sorted(dated, key=lambda column: -len(column.distinct)):
        days = np.asarray(column.days)
        has_only_days = len(column.distinct) == len(np.unique(days))
        if not (
            has_only_days and any(np.array_equal(days, np.asarray(finer.days)) for finer in kept)
        ):
            kept.append(column)
    return kept


def _the_one(
    fitting: Sequence[_Column], role: str, flag: str, possible: Sequence[_Column] = ()
) -> _Column:
    """Return the only column that fits a role, or ask for it."""
    if len(fitting) == 1:
        return fitting[0]
    candidates = fitting or possible
    hint = f" It may be {_names(candidates)}." if candidates else ""
    raise InputError(f"Cannot tell which column is {role}.{hint} Name it with {flag}.")


def _names(columns: Sequence[_Column]) -> str:
    return " or ".join(repr(column.name) for column in columns[:10])
