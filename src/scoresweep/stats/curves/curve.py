"""The curve: any quantities at every distinct score, one batch for each span."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from typing import TypeVar

import pyarrow as pa

from scoresweep.core.quantities import CELLS, Quantity
from scoresweep.core.score_scale import ScoreScale
from scoresweep.engine.alloc import kept
from scoresweep.engine.result import Result, Totals
from scoresweep.engine.span import Span
from scoresweep.io.arrow.convert import to_arrow, wrap

T = TypeVar("T")

Columns = Mapping[str, Quantity | None]
"""The quantity in each column. None stands for the threshold."""

DEFAULT_COLUMNS: Columns = {"threshold": None} | {
    name: Quantity(name) for name in (*CELLS, "precision", "recall", "fpr")
}

_COUNTS = (*CELLS, "alerts", "unknown_alerts")
"""The quantities that are whole numbers in a log without weights."""

_TASK_COLUMNS = 12
"""The most spans times columns in one task, which bounds the memory that it holds."""


def schema(result: Result, columns: Columns) -> pa.Schema:
    """Return the types of the curve's columns."""
    fields = []
    for name, quantity in columns.items():
        is_count = quantity is not None and quantity.name in _COUNTS and not result.sweep.weighted
        fields.append((name, pa.int64() if is_count else pa.float64()))
    return pa.schema(fields)


def reader(result: Result, columns: Columns = DEFAULT_COLUMNS) -> pa.RecordBatchReader:
    """Return the curve as a stream, from the riskiest score to the least risky."""
    return pa.RecordBatchReader.from_batches(schema(result, columns), batches(result, columns))


def batches(result: Result, columns: Columns) -> Iterator[pa.RecordBatch]:
    """Yield the curve's rows in order, with null where a quantity is undefined."""
    task = partial(_span_batch, result.totals, result.scale, columns)
    if any(_amounts_used(result.totals, columns)):
        return result.sweep.map(task)
    return result.sweep.map_joined(task, max(1, _TASK_COLUMNS // len(columns)))


def map_batches(
    result: Result, columns: Columns, task: Callable[[pa.RecordBatch], T]
) -> Iterator[T]:
    """Yield `task(batch)` for each span's rows in order, run where they have just been computed."""
    return result.sweep.map(partial(_visit, task, result.totals, result.scale, columns))


def _visit(
    task: Callable[[pa.RecordBatch], T],
    totals: Totals,
    scale: ScoreScale,
    columns: Columns,
    span: Span,
) -> T:
    return task(_span_batch(totals, scale, columns, span, is_kept=False))


def _amounts_used(totals: Totals, columns: Columns) -> tuple[bool, bool]:
    """Return whether the columns need the positives' amounts, and the negatives'."""
    used = [quantity.amounts_used(totals.costs) for quantity in columns.values() if quantity]
    return any(positives for positives, _ in used), any(negatives for _, negatives in used)


def _span_batch(
    totals: Totals, scale: ScoreScale, columns: Columns, span: Span, is_kept: bool = True
) -> pa.RecordBatch:
    needs_positive_amounts, needs_negative_amounts = _amounts_used(totals, columns)
    if not needs_positive_amounts:
        span = replace(span, positives=span.positives.without("amount"))
    if not needs_negative_amounts:
        span = replace(span, negatives=span.negatives.without("amount"))
    thresholds, flagged = span.steps()
    scored = scale.real(thresholds)
    matrix = totals.matrix(flagged.pick(scored))
    arrays = []
    for quantity in columns.values():
        if quantity is None:
            arrays.append(wrap(scale.turned(thresholds[scored])))
        else:
            values = quantity.of(matrix)
            if is_kept:
                values = kept(values)
            # A cell is never undefined, so it needs no search for NaN.
            arrays.append(wrap(values) if quantity.name in CELLS else to_arrow(values))
    return pa.RecordBatch.from_arrays(arrays, names=list(columns))
