"""The options of `evaluate`, each declared once. Each layer validates the values that it uses."""

# ruff: noqa: RUF009  (`declare` makes a field)

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date, timedelta
from os import PathLike
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo

from scoresweep.core.costs import Costs, read_costs
from scoresweep.core.databases import Database
from scoresweep.core.declaration import (
    PATHS,
    SWITCH,
    TEXT,
    TEXTS,
    WHOLE,
    MustAgree,
    ValueType,
    declare,
    declare_meaning,
    declared,
)
from scoresweep.core.errors import InputError, counted, typo_of

_DAYS = ValueType((str, int), 'a number of days, such as "60d"')
_LABEL = (str, int, float, bool)

_COLUMNS = "Scores"
_LABELS = "Labels"
_JOINED = "Labels from another table"
_ROWS = "Which rows and days to read"
_GAPS = "Blocked rows and missing values"
_WEIGHTS = "Weights and money"
_FILES = "Files and databases"
_CSV = "CSV files"
_RESOURCES = "Threads, memory and clusters"
HEADINGS = (_COLUMNS, _LABELS, _JOINED, _ROWS, _GAPS, _WEIGHTS, _FILES, _CSV, _RESOURCES)
"""The sections of `--help`, in order."""

FORMAT_CHOICES = ("parquet", "csv", "jsonl", "arrow", "orc", "delta", "iceberg")


HOW_TO_KEEP = {
    "label": 'missing_label="unknown" (--missing-label unknown)',
    "score": 'missing_score="never_flag" or "always_flag" (--missing-score)',
}
"""How messages name the option that keeps a row which lacks one of these."""


# fmt: off
def _key() -> Any:
    return declare(
        _JOINED, TEXTS, "COL",
        "The column that joins the other table to the log, such as a payment's id. Repeat it for a "
        "key of several columns.", required=True)


def _log_key() -> Any:
    return declare(
        _JOINED, TEXTS, "COL", "The name of each --key column in the log, if the names differ.")


def _format(of: str, flag: str) -> Any:
    return declare(
        _JOINED, TEXT, "NAME", f"The format of the {of} files, if their names do not tell.",
        choices=FORMAT_CHOICES, flag=flag, stored="never")


def _sql(source_flag: str, flag: str) -> Any:
    return declare(
        _JOINED, TEXT, "QUERY",
        f"Read the {source_flag} table with this query. {source_flag} is then a database's URI; "
        "without it, DuckDB runs the query.",
        flag=flag, stored="never")


@dataclass(frozen=True)
class Events:
    """Labels that live in another table: a row is positive when its key has an event.

    `key` is the column that both tables share, or a list of them. `time` is when the event became
    known, and `where` holds conditions on the events. `log_key` is the key's name in the log, where
    it differs, and `format` is that of the events' files, where their names do not tell. With
    `sql`, the events are a query's rows, as for the log.

    >>> import scoresweep as ss
    >>> log = {"txn": [1, 2, 3], "p": [0.9, 0.5, 0.1]}
    >>> ss.evaluate(log, score="p", events=ss.Events({"txn": [1]}, key="txn")).positives
    1
    """

    source: Any = declare(
        _JOINED, PATHS, "SOURCE",
        "Take labels from a table of events, such as chargebacks, in place of --label. A row is "
        "positive if its --key is in that table, and negative if not.",
        flag="--events", stored="never")
    key: str | Sequence[str] = _key()
    time: str | None = declare(
        _JOINED, TEXT, "COL", "The column of --events that says when each event became known.",
        flag="--event-time")
    where: str | Sequence[str] = declare(
        _JOINED, TEXTS, "CONDITION",
        "Use only the events that meet this condition, such as reason=fraud. Repeatable.", (),
        flag="--event-where")
    log_key: str | Sequence[str] | None = _log_key()
    format: str | None = _format("--events", "--event-format")
    sql: str | None = _sql("--events", "--event-sql")


@dataclass(frozen=True)
class LabelTable:
    """The table that has the `label` column. A row whose key is not there has a missing label.

    `key` is the column that both tables share, or a list of them, and `log_key` is its name in the
    log where it differs. `where` holds conditions on the table's rows, and `format` is that of its
    files, where their names do not tell. With `sql`, the table is a query's rows, as for the log.

    >>> import scoresweep as ss
    >>> log = {"txn": [1, 2, 3], "p": [0.9, 0.5, 0.1]}
    >>> reviews = ss.LabelTable({"txn": [3, 2, 1], "fraud": [0, 1, 1]}, key="txn")
    >>> ss.evaluate(log, score="p", label="fraud", label_from=reviews).positives
    2
    """

    source: Any = declare(
        _JOINED, PATHS, "SOURCE",
        "Read the --label column from this table, which is joined to the log by --key.",
        flag="--label-from", stored="never")
    key: str | Sequence[str] = _key()
    log_key: str | Sequence[str] | None = _log_key()
    where: str | Sequence[str] = declare(
        _JOINED, TEXTS, "CONDITION",
        "Use only the rows of --label-from that meet this condition. Repeatable.", (),
        flag="--label-where")
    format: str | None = _format("--label-from", "--label-format")
    sql: str | None = _sql("--label-from", "--label-sql")


@dataclass(frozen=True, kw_only=True)
class Resources:
    """Where the work runs. None of it changes a result."""

    threads: int | None = declare(
        _RESOURCES, WHOLE, "N",
        "The number of threads. Default: one for each core that the process may use.",
        stored="never")
    memory_limit: int | str | None = declare(
        _RESOURCES, ValueType((str, int), 'a size, such as "2GiB"'), "SIZE",
        "Use temporary files to stay under this much memory, such as 2GiB. Default: half of the "
        "machine's or container's memory.",
        stored="never")
    spill_dir: str | PathLike[str] | None = declare(
        _RESOURCES, TEXT._replace(is_path=True), "FOLDER",
        "The folder for those temporary files. Default: the system's.", stored="never")
    scheduler: Any = declare(
        _RESOURCES, TEXT, "ADDRESS", "Run on the Dask cluster whose scheduler has this address.",
        stored="never")


class DaysAt(NamedTuple):
    """Asks a read to count each day's confusion matrix."""

    threshold: float | None
    """As typed, or None if it is chosen after the read, as an alert budget's is."""


@dataclass(frozen=True, kw_only=True)
class Options(Resources):
    """Which rows and columns to read, and what they mean.

    Without a `source`, the columns are arrays; with one, they are names.
    """

    source: Any = field(default=None, repr=False)
    by: tuple[str, ...] = ()
    allow_unused: bool = False
    """Whether options that do nothing pass. It is set for one read among several that share the
    user's options, since another of those reads may need them."""
    pins: Any = None
    """The `io.pins.Pins` that it shares with other reads, which must open the same files."""
    days_at: DaysAt | None = None
    score: tuple[Any, ...] = declare(
        _COLUMNS, TEXT, "COL", "The column of scores. A higher score means more likely positive.",
        (), per_model=True, stored="job")
    predicted: tuple[Any, ...] = declare(
        _COLUMNS, TEXT, "COL", "The column of predicted labels, for a model that gives no scores.",
        (), per_model=True, stored="job",
        merge=MustAgree("what they score", lambda hard: "hard predictions" if hard else "scores"))
    lower_is_positive: bool = declare_meaning(
        "lower_is_positive", _COLUMNS, SWITCH, None,
        "Take a lower score as more likely positive, as with credit scores. A row is then flagged "
        "when score <= threshold.", False)
    label: Any = declare(
        _LABELS, TEXT, "COL",
        "The column of true labels: booleans, 0 and 1, or other values with --positive.",
        baseline="refuse")
    positive: Any = declare(
        _LABELS, ValueType(_LABEL, "one label"), "VALUE",
        "The label of the positive class, such as fraud.",
        stored="job", baseline="refuse", merge=MustAgree("the positive label"))
    negative: Any = declare(
        _LABELS, ValueType(_LABEL, "a label, or a list of them", several=True), "VALUE",
        "A label of the negative class. Labels that are neither this nor --positive then count as "
        "missing. Repeatable.",
        baseline="refuse")
    ignore: Any = declare_meaning(
        "ignore", _LABELS, ValueType(_LABEL, "a label, or a list of them", several=True), "VALUE",
        "Leave out the rows with this label, such as -100. Repeatable.", ())
    one_vs_rest: bool = declare(
        _LABELS, SWITCH, None, "Count every label other than --positive as negative.", False,
        baseline="refuse")
    no_labels: bool = declare_meaning(
        "no_labels", _LABELS, SWITCH, None,
        "Read a log that has no labels, to count its alerts.", False)
    unknown: str | Sequence[str] = declare_meaning(
        "unknown", _GAPS, TEXTS, "CONDITION",
        "Mark the rows whose outcome cannot be known, such as decision=block. They count towards "
        "the number of alerts, but stay out of the confusion matrix. Repeatable.", ())
    control: str | Sequence[str] = declare_meaning(
        "control", _GAPS, TEXTS, "CONDITION",
        "Mark the control group: rows that would have been blocked, but were let through at "
        "random. They are weighted to stand for the --unknown rows. Repeatable.", ())
    control_rate: float | str | None = declare(
        _GAPS, ValueType((str, float, int), "a number, such as 0.05, or a column"), "RATE",
        "The chance that a row to be blocked went to the control group: a number such as 0.05, "
        "or a column.")
    missing_label: str | None = declare_meaning(
        "missing_label", _GAPS, TEXT, None,
        "Keep the rows that have no label, and count them as --unknown rows.",
        choices=("unknown",))
    missing: str = declare(
        _GAPS, TEXT, None,
        "Stop with an error at a null or NaN, or drop its row. Default: error.", "error",
        choices=("error", "drop"))
    missing_score: str | None = declare_meaning(
        "missing_score", _GAPS, TEXT, None,
        "Keep the rows that have no score, and flag none or all of them, as production does.",
        choices=("never_flag", "always_flag"))
    weight: Any = declare(
        _WEIGHTS, TEXT, "COL", "The column of row weights, such as those that undo downsampling.",
        baseline="refuse")
    weight_kind: str = declare(
        _WEIGHTS, TEXT, None,
        "Tell intervals and tests whether a weight is the inverse of the row's chance of being "
        "sampled, or a count of identical rows. Default: sampling.", "sampling",
        choices=("sampling", "frequency"), stored="job", baseline="refuse",
        merge=MustAgree("weights", lambda kind: f"{kind} weights" if kind else "none"))
    amount: Any = declare(
        _WEIGHTS, TEXT, "COL", "The column of the money at stake in each row.", baseline="if_used",
        merge=MustAgree("amounts", lambda amount: "with amounts" if amount else "none"))
    costs: Costs | None = declare(
        _WEIGHTS, ValueType((str, dict), "a table, such as { fp = 5, fn_amount = 1 }"), "COSTS",
        "What each outcome (tp, fp, fn, tn) costs. With tp=5,fp=5,fn_amount=1, an alert costs 5 "
        "and a missed positive costs its whole --amount.",
        stored="job", baseline="if_used")
    cluster: Any = declare(
        _WEIGHTS, TEXT, "COL",
        "The column that marks related rows, such as a customer's id. Intervals and tests then "
        "allow for their correlation.",
        baseline="if_used")
    per: Any = declare_meaning(
        "per", _COLUMNS, TEXTS, "COL",
        "Count the rows that share a value of this column, such as an account's id, as one case "
        "with their highest score. Add --per 'day(ts)' for one case per account and day.", ())
    where: str | Sequence[str] = declare(
        _ROWS, TEXTS, "CONDITION",
        "Keep only the rows that meet this condition, such as country=DE,FR or 'amount>=100'. "
        "Repeatable.", (),
        baseline="warn")
    time: str | None = declare(_ROWS, TEXT, "COL", "The column of each row's date or time.")
    timezone: str | ZoneInfo | None = declare_meaning(
        "timezone", _ROWS, TEXT, "ZONE",
        "The time zone in which days begin and end, such as Asia/Tokyo. Default: UTC.",
        merge=MustAgree("timezone", lambda zone: zone or "UTC"))
    time_format: str | None = declare(
        _ROWS, TEXT, "FORMAT",
        "How times are written, if not in ISO 8601: epoch_s, epoch_ms, epoch_us, epoch_ns, or a "
        "pattern such as %d/%m/%Y.",
        stored="job")
    as_of: str | date | None = declare(
        _ROWS, ValueType((str, date), "a date, such as 2026-03-31"), "DATE",
        "Evaluate as if today were this date, such as 2026-03-31. Default: today.", stored="job")
    maturity: str | int | timedelta | None = declare(
        _ROWS, _DAYS, "DAYS",
        "How long labels take to arrive, such as 60d. More recent days are left out. Give none to "
        "take the labels as they are.",
        stored="job", baseline="refuse", merge=MustAgree("maturity", lambda days: days or "none"))
    last: str | int | timedelta | None = declare(
        _ROWS, _DAYS, "DAYS",
        "Keep only this many days, such as 30d, ending with the newest that --maturity allows.")
    events: Events | None = declare(
        _JOINED, ValueType((dict,), "a table, under [events]"), None, "", table=Events,
        baseline="refuse")
    label_from: LabelTable | None = declare_meaning(
        "label_from", _JOINED, ValueType((dict,), "a table, under [label_from]"), None, "",
        table=LabelTable,
        merge=MustAgree(
            "the key of label_from", lambda table: repr(table["key"]) if table else "none"))
    repeated_keys: str = declare(
        _JOINED, TEXT, None,
        "Stop with an error if several rows of the log have the same joined --key, or keep them "
        "all, with that key's label. Default: error.", "error", choices=("error", "keep"))
    format: str | None = declare(
        _FILES, TEXT, "NAME",
        f"The log's format, if the files' names do not tell: {', '.join(FORMAT_CHOICES)}.",
        choices=FORMAT_CHOICES, stored="job")
    table_version: int | None = declare(
        _FILES, WHOLE, "N",
        "Read this version of a Delta table, or this snapshot of an Iceberg table. Default: the "
        "current one.", stored="job")
    sql: str | None = declare(
        _FILES, TEXT, "QUERY",
        "Read the log with this query. SOURCE is then a database's URI; without it, DuckDB runs "
        "the query. '{start}' and '{end}' in it become the dates of the days to read.",
        stored="never")
    header: bool = declare(
        _CSV, SWITCH, None,
        "Read a file that has no header. Its columns are named column1, column2 and so on.", True,
        flag="--no-header", stored="job")
    escape: str | None = declare(
        _CSV, TEXT, "CHAR", "The character that escapes a quote, such as Spark's backslash.",
        stored="job")
    delimiter: str | None = declare(
        _CSV, TEXT, "CHAR", "The character between fields. Default: detected in the file.",
        stored="job")
    decimal: str = declare(
        _CSV, TEXT, "CHAR", "The decimal mark. Default: a point.", ".", stored="job")
    encoding: str = declare(
        _CSV, TEXT, "NAME", "The text's encoding, such as cp1252. Default: utf-8.", "utf-8",
        stored="job")

    def __post_init__(self) -> None:
        for name, option in OPTIONS.items():
            value = getattr(self, name)
            if value is option.default:
                continue
            if option.value_type is SWITCH and not _is_switch(value):
                raise InputError(f"{name} must be True or False, not {value!r}.")
            if option.choices and not (isinstance(value, str) and value in option.choices):
                choices = " or ".join(f'"{choice}"' for choice in option.choices)
                raise InputError(f"{name} must be {choices}, not {value!r}.")
# fmt: on


OPTIONS = declared(Options)
CSV_OPTIONS = tuple(name for name, option in OPTIONS.items() if option.heading == _CSV)
_NAMES_IN_SCIKIT_LEARN = {
    "pos_label": "positive",
    "sample_weight": "weight",
    "y_true": "label",
    "y_score": "score",
    "ignore_index": "ignore",
}
MEANINGS = tuple(name for name, option in OPTIONS.items() if option.is_meaning)
_SHARED_WITH_CLASSES = (
    "ignore",
    "weight",
    "weight_kind",
    "missing",
    "missing_label",
    "where",
    "time",
    "timezone",
    "time_format",
    "as_of",
    "maturity",
    "last",
    "format",
    "table_version",
    "sql",
)
CLASS_OPTIONS = tuple(
    name
    for name, option in OPTIONS.items()
    if name in _SHARED_WITH_CLASSES or option.heading in (_CSV, _RESOURCES)
)
"""Those that `evaluate_classes` takes too."""


def _is_switch(value: Any) -> bool:
    """Accept NumPy's booleans too, by their name, since `--help` must not import NumPy."""
    return value is None or type(value).__name__ in ("bool", "bool_")


def read_options(
    source: Any, arguments: Mapping[str, Any], by: Sequence[str] = (), *, models: bool = False
) -> Options:
    """Return the keyword arguments of `evaluate`, checked as far as their declarations allow.

    With `models`, an option that is `per_model` holds a sequence.
    """
    values = dict(arguments)
    for name, value in arguments.items():
        if name not in OPTIONS:
            hint = typo_of(name, OPTIONS, _NAMES_IN_SCIKIT_LEARN)
            raise InputError(f"There is no option {name!r}.{hint}")
        if not OPTIONS[name].per_model:
            continue
        if value is None:
            values[name] = ()
        else:
            values[name] = tuple(value) if models else (value,)
    values["costs"] = read_costs(values.get("costs"), amount=values.get("amount") is not None)
    if values.get("sql") is not None:
        source = Database.of(source)
    return Options(source=source, by=tuple(by), **values)


def as_given(table: Any) -> dict[str, Any]:
    """Return the options that are recorded, with tables as mappings and lists for several."""
    settings = {}
    for name, option in declared(type(table)).items():
        value = getattr(table, name)
        if option.table and isinstance(value, option.table):
            value = _table_as_given(value)
        elif option.value_type.several and option.default == ():
            if isinstance(value, list | tuple):
                value = list(value)
            else:
                value = [] if value is None else [value]
        elif isinstance(option.default, bool):
            value = bool(value)
        if option.stored != "never":
            settings[name] = value
    return settings


def _table_as_given(table: Any) -> dict[str, Any]:
    """Record a key in one way, so that two runs' settings differ only if their joins do."""
    pairs = sorted(zip(*key_columns(table), strict=True))
    key: Any = [name for name, _ in pairs]
    log_key: Any = [log_name for _, log_name in pairs]
    if len(pairs) == 1:
        ((key, log_key),) = pairs
    settings = as_given(table) | {"key": key, "log_key": log_key}
    if log_key == key:
        del settings["log_key"]
    return settings


def key_columns(table: Events | LabelTable) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """Return the key's columns in a joined table, and their names in the log."""
    names = _column_names("key", table.key)
    log_names = names if table.log_key is None else _column_names("log_key", table.log_key)
    if len(log_names) != len(names):
        raise InputError(
            f"key (--key) has {counted(len(names), 'column')}, and log_key (--log-key) has "
            f"{len(log_names)}. Name each of the key's columns in the log, in the same order."
        )
    return names, log_names


def _column_names(option: str, given: Any) -> tuple[str, ...]:
    names = tuple(given) if isinstance(given, list | tuple) else (given,)
    if not names or not all(isinstance(name, str) for name in names):
        raise InputError(f"{option} is the name of a column, or a list of names. Give one.")
    if len(set(names)) < len(names):
        raise InputError(f"{option} names a column twice: {', '.join(names)}. Name each once.")
    return names


def paths_read(options: Options) -> list[str]:
    """Return the sources of a command or a job: the log's, and those of other tables."""
    tables = log_and_tables(options).values()
    return [path for table in tables if table.sql is None for path in table.source]


def log_and_tables(options: Options) -> dict[str, Options | Events | LabelTable]:
    """Return all that has a `source` and an `sql`: the log, and any table that is joined to it."""
    tables = {name: getattr(options, name) for name, option in OPTIONS.items() if option.table}
    return {"log": options} | {name: table for name, table in tables.items() if table is not None}


AREA_METHODS = ("delong", "logit")
"""The intervals that the area under the ROC curve can have."""
