"""The public functions that give an `Evaluation`: from a log, a saved sweep, or several parts."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import date, timedelta
from typing import Any, overload
from zoneinfo import ZoneInfo

from scoresweep.core.available_inputs import EVERY_INPUT
from scoresweep.core.costs import Costs, read_costs
from scoresweep.core.errors import InputError
from scoresweep.core.options import OPTIONS, Events, LabelTable, Resources, read_options
from scoresweep.core.outputs import StrPath
from scoresweep.core.scalars import listed
from scoresweep.engine.budget import Budget
from scoresweep.engine.query import Query
from scoresweep.workflows.evaluate.accumulator import Accumulator, merge_part
from scoresweep.workflows.evaluate.groups import Groups
from scoresweep.workflows.evaluate.question import Question
from scoresweep.workflows.evaluate.result import Evaluation, unwrapped
from scoresweep.workflows.result import Thresholds


@overload
def evaluate(source: Any = None, *, by: None = None, **arguments: Any) -> Evaluation: ...


@overload
def evaluate(source: Any = None, *, by: str | Sequence[str], **arguments: Any) -> Groups: ...


def evaluate(
    source: Any = None,
    *,
    score: Any = None,
    label: Any = None,
    predicted: Any = None,
    lower_is_positive: bool = False,
    positive: Any = None,
    negative: Any = None,
    ignore: Any = (),
    one_vs_rest: bool = False,
    no_labels: bool = False,
    unknown: str | Sequence[str] = (),
    control: str | Sequence[str] = (),
    control_rate: float | str | None = None,
    missing_label: str | None = None,
    missing: str = "error",
    missing_score: str | None = None,
    weight: Any = None,
    weight_kind: str = "sampling",
    amount: Any = None,
    costs: Costs | Mapping[str, float] | None = None,
    where: str | Sequence[str] = (),
    format: str | None = None,
    table_version: int | None = None,
    sql: str | None = None,
    header: bool = True,
    escape: str | None = None,
    delimiter: str | None = None,
    decimal: str = ".",
    encoding: str = "utf-8",
    time: str | None = None,
    timezone: str | ZoneInfo | None = None,
    time_format: str | None = None,
    as_of: str | date | None = None,
    maturity: str | timedelta | None = None,
    last: str | timedelta | None = None,
    events: Events | None = None,
    label_from: LabelTable | None = None,
    repeated_keys: str = "error",
    cluster: Any = None,
    per: Any = (),
    threads: int | None = None,
    memory_limit: int | str | None = None,
    spill_dir: StrPath | None = None,
    scheduler: Any = None,
    by: str | Sequence[str] | None = None,
    thresholds: Thresholds = None,
    at: str | None = None,
    metrics: Iterable[str] = (),
    intervals: bool | str = False,
    require: Iterable[str] = (),
    strict: bool = False,
    **misspelt: Any,
) -> Evaluation | Groups:
    """Count true and false positives at every distinct score, exactly.

    Args:
        source: A path, folder, glob or URI, or a list of them; "-" for standard input; a mapping
            of arrays; a frame or anything else with `__arrow_c_stream__`; or an iterable of
            batches. Without one, the columns below are arrays.
        score: The column of scores. A row is flagged when `score >= threshold`.
        label: The column of true labels. Booleans, 0/1, -1/+1, yes/no and t/f need no `positive`.
        predicted: In place of `score`, a column of predicted labels.
        lower_is_positive: Flag a row when `score <= threshold`, as with credit scores.
        positive: The label of the positive class.
        negative: The labels of the negative class; any others then count as missing.
        ignore: Labels whose rows are left out, and counted in `left_out`, such as -100.
        one_vs_rest: Take every label but `positive` as negative.
        no_labels: In place of `label` and `events`: every row is unknown.
        unknown: Conditions for rows whose outcome cannot be known, such as "decision=block". They
            count as alerts, and in no cell.
        control: Conditions for rows that would have been unknown, and were let through at random.
        control_rate: The chance of that, or its column. A control row counts 1/rate in its cell.
        missing_label: "unknown" keeps a row that has no label, as an unknown one.
        missing: "error" refuses a null or NaN; "drop" leaves its row out and counts it.
        missing_score: "never_flag" or "always_flag" keeps a row that has no score.
        weight: The column of row weights.
        weight_kind: What intervals take a weight for: "sampling" or "frequency".
        amount: The column of the money at stake in each row.
        costs: What each outcome costs.
        where: Conditions that rows must meet, such as "country=DE,FR" or "day>=2026-01-01".
        format: "parquet", "csv", "jsonl", "arrow", "orc", "delta" or "iceberg", whatever the
            files are named.
        table_version: The version of a Delta table, or the snapshot id of an Iceberg one.
        sql: A query whose rows are the log. `source` is then a database's URI, or is absent, and
            DuckDB runs it. '{start}' and '{end}' become the window's first day and the day after
            its last.
        header: False if the log's CSV has none. Its columns are then "column1", "column2"...
        escape: The escape character of a CSV file, such as Spark's backslash.
        delimiter: The separator of a CSV file; by default it is sniffed.
        decimal: The decimal mark of a CSV file.
        encoding: The encoding of a CSV file.
        time: The column of times, which gives the result a window of days.
        timezone: The zone in which days begin, such as "Asia/Tokyo"; by default UTC. A time with
            no zone is a clock time there.
        time_format: "epoch_s", "epoch_ms", "epoch_us", "epoch_ns", or a pattern like "%d/%m/%Y".
        as_of: The day from which `maturity` and `last` count back; by default today.
        maturity: How long labels take to arrive, such as "60d". Younger days are left out.
            Without it, labels that are plainly still arriving are refused; "none" takes them.
        last: How many mature days to keep, such as "30d".
        events: In place of `label`, a table that holds the keys of the positive rows.
        label_from: The table that has the `label` column, where the log has not.
        repeated_keys: "error" refuses a key of `events` or `label_from` that several rows have,
            unless it is in `per` or `cluster`; "keep" gives each of those rows its label.
        cluster: A column, such as the card, whose rows intervals must resample together.
        per: A key, such as "card" or ["card", "day(ts)"], whose rows first become one. It has their
            highest score, and is positive if any is.
        threads: By default, the container's cores.
        memory_limit: Such as "2GiB"; by default half the container's. Past it, rows go to disk.
        spill_dir: Where they go; by default the system's temporary folder.
        scheduler: A Dask `Client` or address, whose workers then read and hold the rows.
        by: Columns whose groups are each evaluated too, in the same read. `day(ts)`, `week(ts)` and
            `month(ts)` group a time column.
        thresholds: The points that `to_dict` and `report` show. The default is 0.5, if all scores
            lie in [0, 1].
        at: A budget, such as "alerts_per_day<=500", whose threshold is shown first. A bare quantity
            in `metrics` or `require`, such as "recall", is taken there.
        metrics: More metrics for them to show, such as "recall(fpr<=0.01)".
        intervals: Whether they show 95% intervals; or the method for that of `roc_auc`.
        require: Requirements, such as "roc_auc >= 0.9", which decide `passed`.
        strict: Also fail a check that could not be judged.

    Returns:
        An `Evaluation`; or with `by`, `Groups`.

    Raises:
        InputError: The data or an option is wrong.
        ResourceError: The disk, the scheduler or an extra failed.

    >>> import scoresweep as ss
    >>> ss.evaluate(score=[0.9, 0.7, 0.4, 0.2], label=[1, 0, 1, 0]).roc_auc
    0.75
    """
    arguments = {name: value for name, value in locals().items() if name in OPTIONS}
    query = Query(
        read_options(source, arguments | misspelt, [] if by is None else _group_columns(by))
    )
    question = Question().amended(thresholds, at, metrics, intervals, require, strict)
    question.check(query.available)
    overall, groups = query.run()
    return Evaluation(overall, question) if groups is None else Groups(groups, question)


def evaluate_by(
    source: Any,
    by: str | Sequence[str],
    *,
    score: Any = None,
    predicted: Any = None,
    **options: Any,
) -> Groups:
    """Evaluate each group of rows, and all of them together, as `evaluate` does with `by`.

    >>> import scoresweep as ss
    >>> log = {"p": [0.9, 0.2, 0.4, 0.7], "y": [1, 0, 1, 0], "shop": ["a", "a", "b", "b"]}
    >>> ss.evaluate_by(log, "shop", score="p", label="y")["a"].roc_auc
    1.0
    """
    return evaluate(source, by=_group_columns(by), score=score, predicted=predicted, **options)


def _group_columns(by: str | Sequence[str] | None) -> list[str]:
    columns = [] if by is None else listed(by)
    if not columns:
        raise InputError("`by` is empty. Name a column to group by, or evaluate without it.")
    return columns


def load(path: StrPath) -> Evaluation:
    """Open a sweep that `Evaluation.save` wrote. Its rows stay in the file.

    >>> import scoresweep as ss
    >>> ss.evaluate(score=[0.9, 0.7, 0.4, 0.2], label=[1, 0, 1, 0]).save("monday.parquet")
    >>> ss.load("monday.parquet").roc_auc
    0.75
    """
    from scoresweep.engine.saved import sweep_file

    return Evaluation(sweep_file.load(path, Budget.of(Resources()).threads))


def merge(
    evaluations: Iterable[Evaluation | Accumulator | StrPath],
    *,
    costs: Costs | Mapping[str, float] | None = None,
    allow_overlap: bool = False,
    threads: int | None = None,
    memory_limit: int | str | None = None,
    spill_dir: StrPath | None = None,
    **figures: Any,
) -> Evaluation:
    """Return the exact result of the rows of results, accumulators or saved sweeps together.

    Parts of one log that could share rows are refused, unless `allow_overlap` is set. `costs`
    replaces those of the parts. `figures` are `thresholds`, `at`, `metrics`, `intervals`,
    `require` and `strict`, as for `evaluate`.

    >>> import scoresweep as ss
    >>> days = [ss.evaluate(score=scores, label=[1, 0]) for scores in ([0.9, 0.7], [0.4, 0.2])]
    >>> ss.merge(days).roc_auc
    0.75
    """
    from scoresweep.engine.saved.merging import merge_results

    budget = Budget.of(Resources(threads=threads, memory_limit=memory_limit, spill_dir=spill_dir))
    question = Question().amended(**figures)
    question.check(EVERY_INPUT)  # only the parts know whether they have amounts, costs or days
    prices = read_costs(costs, amount=True)
    return Evaluation(merge_results(_parts(evaluations), prices, budget, allow_overlap), question)


def _parts(evaluations: Iterable[Evaluation | Accumulator | StrPath]) -> Iterator[Any]:
    """Yield the paths and the internal results. An accumulator with no rows adds nothing."""
    for part in listed(evaluations):
        if not isinstance(part, Accumulator):
            yield unwrapped(part)
        elif part.rows:
            yield merge_part(part)
