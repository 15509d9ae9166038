"""Parts that were encoded apart join into the file that Arrow's one writer makes."""

from datetime import UTC, datetime
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from scoresweep.io import parquet_parts


def joined(schema, batches):
    return b"".join(parquet_parts.joined(schema, map(parquet_parts.encode, batches)))


def from_one_writer(schema, batches):
    sink = pa.BufferOutputStream()
    with pq.ParquetWriter(sink, schema, use_dictionary=False, write_page_checksum=True) as writer:
        for batch in filter(len, batches):
            writer.write_batch(batch)
    return sink.getvalue().to_pybytes()


def many_types(rows):
    columns = {
        "text": pa.array(["é" * 200, None, ""]),
        "category": pa.array(["a", "b", "a"]).dictionary_encode(),
        "time": pa.array([datetime(2026, 1, 1, tzinfo=UTC)] * 3),
        "money": pa.array([Decimal("-1.50"), None, Decimal("2")]),
        "nested": pa.array([{"a": [1, 2], "b": True}, None, {"a": [], "b": None}]),
        "id": pa.array([bytes(16)] * 3, pa.uuid()),
        "small": pa.array([-1, 0, 1], pa.int8()),
    }
    # Thrift stores a list of 15 or more in another way.
    columns |= {f"x{number}": pa.array([0.5, -np.inf, None]) for number in range(15)}
    return pa.record_batch(columns, metadata={"key": "value"}).take(np.arange(rows) % 3)


@pytest.mark.parametrize("lengths", [[], [0], [1], [3, 0, 20_000, 1, 2], [2] * 20])
def test_the_joined_file_is_the_one_that_arrow_writes(lengths):
    schema, batches = many_types(0).schema, [many_types(rows) for rows in lengths]
    assert joined(schema, batches) == from_one_writer(schema, batches)


def test_offsets_beyond_four_gigabytes():
    _, footer = parquet_parts._split(parquet_parts.encode(many_types(3)))
    distance = 5 * 2**40
    before = parquet_parts._parsed(footer).row_group(0)
    after = parquet_parts._parsed(parquet_parts._moved(footer, distance)).row_group(0)
    for column in range(before.num_columns):
        expected = before.column(column).data_page_offset + distance
        assert after.column(column).data_page_offset == expected


@pytest.mark.parametrize("rows", [0, 1, 200_000])
@pytest.mark.parametrize("compression", ["none", "snappy", "zstd"])
def test_numbers_that_no_encoding_can_shrink_fit_their_buffer(rows, compression):
    random = np.random.default_rng(0)
    words = random.integers(-(2**63), 2**63, rows)
    batch = pa.record_batch({"steps": words, "gaps": pa.array(words, mask=words % 50 == 0)})
    part = parquet_parts.encode(
        batch, compression=compression, column_encoding={"steps": "DELTA_BINARY_PACKED"}
    )
    assert pq.read_table(part).equals(pa.Table.from_batches([batch]))
