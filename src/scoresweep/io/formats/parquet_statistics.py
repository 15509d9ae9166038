"""The least and greatest values that a Parquet footer records, as Arrow arrays."""

from typing import Any

import numpy as np
import pyarrow as pa

from scoresweep.arrow.convert import texts, to_numpy, wrap
from scoresweep.arrow.types import kind_of
from scoresweep.io.source import ColumnStatistics

_PHYSICAL = {"INT32": "i4", "INT64": "i8", "FLOAT": "f4", "DOUBLE": "f8", "BOOLEAN": "?"}
_UNITS = {"milliseconds": "ms", "microseconds": "us", "nanoseconds": "ns"}


def column_statistics(column_chunk: Any, kind: pa.DataType, writer: str) -> ColumnStatistics | None:
    """Return what the footer says of a column in one row group, if that can be used."""
    stored = column_chunk.statistics
    if stored is None or not stored.has_min_max or (extremes := _extremes(stored, kind)) is None:
        return None
    # fastparquet gives a categorical's first and last category, whatever their order.
    if writer.startswith("fastparquet") and column_chunk.has_dictionary_page:
        return None
    low, high = extremes.to_pylist() if kind_of(kind) == "text" else to_numpy(extremes)
    if low > high:
        return None
    return ColumnStatistics(kind, extremes, stored.has_null_count and stored.null_count == 0)


def _extremes(statistics: Any, kind: pa.DataType) -> pa.Array | None:
    raw = [statistics.min_raw, statistics.max_raw]
    if kind_of(kind) == "text" and statistics.physical_type == "BYTE_ARRAY":
        try:
            return texts([bound.decode() for bound in raw])
        except UnicodeDecodeError:  # a writer may cut a long bound short, inside a letter
            return None
    if statistics.physical_type not in _PHYSICAL:
        return None
    stored = np.array(raw).astype(_PHYSICAL[statistics.physical_type])
    match kind_of(kind):
        case "integer" if pa.types.is_unsigned_integer(kind):
            return wrap(stored.view(f"u{stored.itemsize}"))
        case "integer" | "float" | "bool":
            return wrap(stored)
        case "date" if stored.itemsize == 4:
            return wrap(stored, kind=pa.date32())
        case "timestamp":
            # Parquet has no unit of seconds, so the stored unit may not be the column's.
            logical = statistics.logical_type.to_json()
            units = [unit for word, unit in _UNITS.items() if word in logical]
            return wrap(stored, kind=pa.timestamp(units[0])) if units else None
    return None
