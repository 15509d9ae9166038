"""ORC files, with a fragment for each stripe.

Arrow gives ORC's usual timestamps as the clock times of their writer. Hive means clock times by
them, but Spark means instants.
"""

import zlib
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

import pyarrow as pa
from pyarrow.orc import ORCFile

from scoresweep.core.time_zone import NAMES_OF_UTC
from scoresweep.io.arrow.convert import as_instants
from scoresweep.io.column_paths import ColumnPath, resolve_all
from scoresweep.io.filesystem import DataFile
from scoresweep.io.formats.orc_zone import writer_zone
from scoresweep.io.formats.protocol import FilePlan
from scoresweep.io.source import Chunk, Fragment, ReadOptions, to_chunks

_SPARK_VERSION = b"org.apache.spark.version"
_CLOCK_TIME = pa.timestamp("ns")
_INSTANT = pa.timestamp("ns", "UTC")


class _Stripe(NamedTuple):
    columns: Sequence[ColumnPath]
    number: int
    zones: dict[str, str]
    """For each column whose clock times stand for instants, the zone of those clocks."""


class OrcFormat:
    def __init__(self, options: ReadOptions) -> None:
        self._zone = options.zone.key if options.zone else "UTC"

    def plan(self, file: DataFile, names: Sequence[str], optional: Collection[str]) -> FilePlan:
        with file.open() as handle:
            reader = ORCFile(handle)
            columns = resolve_all(names, optional, reader.schema, file)
            clock_times = [column.name for column in columns if column.type == _CLOCK_TIME]
            written_in = _writer_zone(handle, reader) if clock_times else self._zone
            is_from_spark = _SPARK_VERSION in reader.metadata
            stripes = reader.nstripes
        zones = {}
        warnings = []
        if is_from_spark and written_in != self._zone:
            zones = dict.fromkeys(clock_times, written_in)
        elif written_in not in ("UTC", self._zone):
            warnings.append(
                f"Some ORC files were written in the zone {written_in}. Their times are read as "
                f"its clocks showed them, and not moved to {self._zone}. If the days are that "
                f'zone\'s, say so with timezone="{written_in}" (--timezone).'
            )
        types = {column.name: column.type for column in columns} | dict.fromkeys(zones, _INSTANT)
        fragments = [Fragment(None, _Stripe(columns, number, zones)) for number in range(stripes)]
        return FilePlan(types, fragments, warnings=warnings)

    def read(self, file: DataFile, locator: _Stripe) -> Iterator[Chunk]:
        columns, stripe, zones = locator
        with file.open() as handle:
            reader = ORCFile(handle)
            # With no column, as where all are partition keys, Arrow would read every one.
            fields = {column.field for column in columns} or reader.schema.names[:1]
            batch = reader.read_stripe(stripe, list(fields))
        # Arrow does not tell how many rows the earlier stripes hold.
        source_name = f"stripe {stripe + 1} of {file.shown}" if stripe else file.shown
        for chunk in to_chunks([batch], columns, source_name):
            for name, zone in zones.items():
                chunk.columns[name] = as_instants(chunk.columns[name], zone)
            yield chunk


def _writer_zone(handle: pa.NativeFile, reader: ORCFile) -> str:
    try:
        name = writer_zone(handle, reader)
    except (zlib.error, ValueError, TypeError, AttributeError, OverflowError):
        raise pa.ArrowInvalid("the footer of its last stripe cannot be read") from None
    return "UTC" if not name or name in NAMES_OF_UTC else name
