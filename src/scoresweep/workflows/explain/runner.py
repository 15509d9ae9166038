"""Answer a question: find the threshold, read the log, search it and measure the slices."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from scoresweep.core.errors import InputError
from scoresweep.core.options import Options
from scoresweep.core.provenance import Provenance
from scoresweep.core.scalars import DEFAULT_THRESHOLD
from scoresweep.engine.alloc import Array
from scoresweep.engine.budget import (
    LEAST_LIMIT,
    MIB,
    PROCESS_BYTES,
    THREAD_BYTES,
    Budget,
    size_text,
)
from scoresweep.engine.query import Query
from scoresweep.io.arrow.key_map import SpillLimit
from scoresweep.scan.columns.temporal import day_number
from scoresweep.scan.rereading import Rereading, SecondRead
from scoresweep.scan.scanner import Scanner
from scoresweep.stats.metrics.operating_points import typed_threshold
from scoresweep.stats.metrics.parser import parse_alert_budget
from scoresweep.workflows.explain.facets import Facet, Values, column_facets
from scoresweep.workflows.explain.figures import NamedSlice, named_slices
from scoresweep.workflows.explain.kept_rows import Rule, column_coders
from scoresweep.workflows.explain.mix import largest_mix
from scoresweep.workflows.explain.passes import DaskPasses, LocalPasses, Passes
from scoresweep.workflows.explain.question import SECOND_READ, ExplainQuestion
from scoresweep.workflows.explain.search import Search
from scoresweep.workflows.explain.settings import LEAST_CASES
from scoresweep.workflows.explain.tables import Measures, Tables

_COLUMNS_IN_LEAST_LIMIT = 8
_BYTES_PER_COLUMN = 20 * MIB
"""What a further column takes while it is decoded, and in the tables of its pairs."""
_CASES = {
    "recall": "positives",
    "precision": "labelled alerts",
    "fpr": "negatives",
    "alert_rate": "rows",
}


@dataclass(frozen=True)
class MixFigures:
    column: str
    change: float
    """In the rate of errors."""
    condition: str | None
    """The value that makes the most of it, if the column gives values."""


@dataclass(frozen=True)
class ExplainResult:
    question: ExplainQuestion
    provenance: Provenance
    threshold: float
    """As a user would type it."""
    classes: list[int]
    """The positive, negative and unknown rows of the whole window."""
    error_rates: list[float]
    """Of all cases. With `since`, before it and then from it on."""
    slices: list[NamedSlice]
    slices_tested: int
    is_complete: bool
    partly_paired: list[tuple[str, int]]
    mix: MixFigures | None
    warnings: list[str]


def find_slices(question: ExplainQuestion) -> ExplainResult:
    """Read the log, and return the slices that account for the metric's errors."""
    options, threshold = question.options, question.threshold
    rereading = None
    if question.at is not None:
        threshold, rereading = _threshold_at(question.at, options)
        options = rereading.options(SECOND_READ, other_columns=True)
    typed = DEFAULT_THRESHOLD if threshold is None else threshold
    scan, passes = _read(question, options, typed, is_second=rereading is not None)
    summaries = passes.summaries
    (provenance,) = scan.finish([stats for part in summaries for stats in part.all_stats])
    if rereading is not None:
        rereading.check(SECOND_READ, scan.digests or ())

    passes.facets = [
        facet
        for column, coder in enumerate(column_coders(scan, question.over))
        for facet in column_facets(column, coder, [part.columns[column] for part in summaries])
    ]
    since = None if question.since is None else day_number(question.since)
    measures = Measures.of(provenance.weight_kind, provenance.clustered)
    tables = Tables(passes.facets, measures, periods=1 if since is None else 2)
    sums = tables.sums(passes)
    _check_cases(sums, measures, question, provenance)
    either_way = question.metric == "alert_rate"
    search = Search(passes, tables, sums, since=since, either_way=either_way, level=question.level)
    findings = search.run()
    weights = sums[measures.weight, :, :, 0]
    warnings = provenance.all_warnings
    if not search.slices_tested:
        warnings.append(
            f"No slice could be tested: each needs {LEAST_CASES} {_CASES[question.metric]}, and "
            "as many to compare it with. Give more rows, or coarser columns."
        )
    return ExplainResult(
        question=question,
        provenance=provenance,
        threshold=typed,
        classes=np.sum([part.classes for part in summaries], axis=0).tolist(),
        error_rates=(weights[:, 1] / weights.sum(axis=1)).tolist(),
        slices=named_slices(findings, passes, question, provenance),
        slices_tested=search.slices_tested,
        is_complete=search.is_complete,
        partly_paired=tables.partly_paired,
        mix=None if since is None else _mix_figures(sums, tables, passes.facets),
        warnings=warnings,
    )


def _threshold_at(at: str, options: Options) -> tuple[float, Rereading]:
    """Evaluate the log for a budget's threshold, and return it with the way back to those rows."""
    query = Query(options)
    result, _ = query.run()
    try:
        rereading = result.rereading.of(0)
        _ = rereading.digest  # This is cached now, so that the rows can be freed.
        return typed_threshold(result, parse_alert_budget(at, query.available)), rereading
    finally:
        result.close()


def _read(
    question: ExplainQuestion, options: Options, threshold: float, is_second: bool
) -> tuple[Scanner, Passes]:
    second_read = SecondRead() if is_second else None
    budget = _for_wide_rows(Budget.of(options), len(question.over))
    if options.scheduler is None:
        key_limit = SpillLimit(budget.row_bytes // 4, budget.spill_folder)
        scan = Scanner(options, (), budget.threads, key_limit, question.over, second_read)
    else:
        scan = Scanner(options, keep=question.over, second_read=second_read)
    rule = Rule(
        metric=question.metric,
        threshold=scan.scale.rounded(threshold),
        scale=scan.scale,
        since=None if question.since is None else day_number(question.since),
        needs_probabilities=question.threshold is None and question.at is None,
        weights_are_counts=options.weight is not None and options.weight_kind == "frequency",
    )
    if options.scheduler is None:
        return scan, LocalPasses(scan, question.over, rule, budget)
    return scan, DaskPasses(scan, question.over, rule, options.scheduler)


def _for_wide_rows(budget: Budget, columns: int) -> Budget:
    """Set memory aside for many columns, and give each thread twice its usual memory."""
    reserved = max(0, columns - _COLUMNS_IN_LEAST_LIMIT) * _BYTES_PER_COLUMN
    if budget.limit - reserved < LEAST_LIMIT:
        raise InputError(
            f"A search of {columns} columns needs {size_text(LEAST_LIMIT + reserved)} of memory. "
            "Give that as memory_limit (--memory-limit), or fewer columns in over (--over)."
        )
    budget = replace(budget, limit=budget.limit - reserved)
    threads = min(budget.threads, (budget.limit - PROCESS_BYTES) // (3 * THREAD_BYTES))
    if threads <= 1:
        return replace(budget, threads=1)
    return replace(budget, threads=threads, limit=budget.limit - threads * THREAD_BYTES)


def _check_cases(
    sums: Array, measures: Measures, question: ExplainQuestion, provenance: Provenance
) -> None:
    """Refuse a log in which the metric is undefined, on the whole or on one side of `since`."""
    metric = question.metric
    if not sums[..., 0].any():
        raise InputError(f"The log has no {_CASES[metric]}, so it has no {metric} to explain.")
    if not np.isfinite(sums[..., 0]).all():
        raise InputError("The weights are too large to be squared. Divide them by a constant.")
    cases = sums[measures.weight, :, :, 0].sum(axis=1)
    if not cases.all():
        days = provenance.day_set
        side = "from" if cases[0] else "before"
        raise InputError(
            f"The log has no {_CASES[metric]} {side} {question.since}, so {metric} cannot be "
            f"compared. Its rows run from {min(days)} to {max(days)}: give a day between as since "
            "(--since), or a wider window."
        )


def _mix_figures(sums: Array, tables: Tables, facets: Sequence[Facet]) -> MixFigures | None:
    mix = largest_mix(sums, tables)
    if mix is None:
        return None
    facet = facets[mix.facet]
    names_value = isinstance(facet, Values) and mix.level < len(facet.values)
    condition = facet.condition(mix.level, mix.level + 1) if names_value else None
    return MixFigures(facet.name, mix.change, condition)
