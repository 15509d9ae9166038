"""Write the whole curve to a Parquet or CSV file, encoding it on all threads."""

from collections.abc import Iterator
from typing import TypeVar

import numpy as np
import pyarrow as pa

from scoresweep.core import progress
from scoresweep.core.output_kinds import curve_with
from scoresweep.core.outputs import whole_file
from scoresweep.engine.alloc import Array
from scoresweep.engine.result import Result
from scoresweep.engine.threads import stream
from scoresweep.io import parquet_parts
from scoresweep.io.arrow.convert import to_numpy
from scoresweep.io.table_writer import csv_part, write_parts
from scoresweep.stats.curves import curve

T = TypeVar("T")

_CSV_ROWS = 1 << 15
"""The rows of one task. The text of a whole span would not fit in a thread's share of memory."""
_LARGEST_STEP = 1 << 28
"""fastparquet misreads counts that are stored as steps, if a step is larger than this."""
_PROBE_STEP = 61
"""Every so many rows are looked at, to choose a column's encoding."""


def write_curve(path: str, file_format: str, result: Result, columns: curve.Columns) -> None:
    """Write a row for each distinct score. The file appears whole or not at all."""
    if file_format == "csv":
        parts = stream(csv_part, _slices(result, columns), result.threads)
    else:
        parts = _with_progress(curve.map_batches(result, columns, _parquet_part), result)
    with whole_file(path, result.provenance.files, curve_with(columns)) as draft:
        write_parts(draft, file_format, curve.schema(result, columns), parts)


def _slices(result: Result, columns: curve.Columns) -> Iterator[pa.RecordBatch]:
    for batch in _with_progress(curve.map_batches(result, columns, _unchanged), result):
        for start in range(0, len(batch), _CSV_ROWS):
            yield batch.slice(start, _CSV_ROWS)


def _unchanged(batch: pa.RecordBatch) -> pa.RecordBatch:
    return batch


def _with_progress(spans: Iterator[T], result: Result) -> Iterator[T]:
    for done, span in enumerate(spans, 1):
        yield span
        progress.report("writing the curve", done, len(result.sweep))


def _parquet_part(batch: pa.RecordBatch) -> pa.Buffer:
    """Encode rows in the quickest way that keeps them small, and that Spark reads from 3.3 on.

    A column that mostly stands still, as a rare class's count does, compresses at little cost.
    Other counts move in small steps, and are stored as those. That saves more than compressing the
    floats that change at every row would, which takes longer than all the rest together.
    """
    names = batch.schema.names
    has_counts = pa.int64() in batch.schema.types
    compression = dict.fromkeys(names, "snappy")
    encodings = {}
    for name, column in zip(names, batch.columns, strict=True):
        values = to_numpy(column)
        repeats = _share_of_repeats(values)
        if column.type == pa.int64():
            if len(values) > 1 and repeats < 0.9 and abs(values[-1] - values[0]) < _LARGEST_STEP:
                encodings[name] = "DELTA_BINARY_PACKED"
        elif has_counts and repeats < 0.1:
            compression[name] = "none"
    return parquet_parts.encode(
        batch,
        compression=compression,
        column_encoding=encodings,
        # In pages of version 2, fastparquet misreads steps without a word.
        data_page_version="1.0",
        **parquet_parts.LONG_PAGES,
    )


def _share_of_repeats(values: Array) -> float:
    """Estimate the share of a column's values that equal the one before."""
    is_repeat = values[1::_PROBE_STEP] == values[:-1:_PROBE_STEP]
    return int(np.count_nonzero(is_repeat)) / max(1, len(is_repeat))
