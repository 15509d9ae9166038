"""The curve: any quantities at every distinct score, one batch for each span."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from functools import partial

import pyarrow as pa

from scoresweep.core.quantities import CELLS, Quantity
from scoresweep.core.score_scale import ScoreScale
from scoresweep.engine.alloc import Array, kept
from scoresweep.engine.result import Result, Totals
from scoresweep.engine.span import Span, Tally
from scoresweep.io.arrow.convert import to_arrow, wrap

Columns = Mapping[str, Quantity | None]
"""Each column's quantity; None is the threshold."""

_TASK_COLUMNS = 12
"""A task's spans times its columns, which bounds what it holds."""


def columns_of(quantities: Iterable[str]) -> Columns:
    """Return the threshold, and these quantities."""
    return {"threshold": None} | {name: Quantity(name) for name in quantities}


DEFAULT_COLUMNS = columns_of([*CELLS, "precision", "recall", "fpr"])


def reader(result: Result, columns: Columns = DEFAULT_COLUMNS) -> pa.RecordBatchReader:
    whole = () if result.sweep.weighted else (*CELLS, "alerts", "unknown_alerts")
    schema = pa.schema(
        (name, pa.int64() if quantity and quantity.name in whole else pa.float64())
        for name, quantity in columns.items()
    )
    return pa.RecordBatchReader.from_batches(schema, batches(result, columns))


def batches(result: Result, columns: Columns) -> Iterator[pa.RecordBatch]:
    task = partial(_span_batch, result.totals, result.scale, columns)
    if any(_amounts_used(result.totals, columns)):
        return result.sweep.map(task)
    return result.sweep.map_joined(task, max(1, _TASK_COLUMNS // len(columns)))


def batch(totals: Totals, columns: Columns, thresholds: Array, flagged: Tally) -> pa.RecordBatch:
    """Return the columns at some thresholds, with null for undefined."""
    matrix = totals.matrix(flagged)
    arrays = []
    for quantity in columns.values():
        values = thresholds if quantity is None else kept(quantity.of(matrix))
        always_defined = quantity is None or quantity.name in CELLS
        arrays.append(wrap(values) if always_defined else to_arrow(values))
    return pa.RecordBatch.from_arrays(arrays, names=list(columns))


def _amounts_used(totals: Totals, columns: Columns) -> list[bool]:
    """Return whether the columns need the positives' amounts, and the negatives'."""
    used = [quantity.amounts_used(totals.costs) for quantity in columns.values() if quantity]
    return [any(each[side] for each in used) for side in range(2)]


def _span_batch(totals: Totals, scale: ScoreScale, columns: Columns, span: Span) -> pa.RecordBatch:
    positives, negatives = (
        run if used else run.without("amount")
        for run, used in zip(span.runs[:2], _amounts_used(totals, columns), strict=True)
    )
    thresholds, flagged = replace(span, positives=positives, negatives=negatives).steps()
    real = scale.real(thresholds)
    return batch(totals, columns, scale.turned(thresholds[real]), flagged.pick(real))
