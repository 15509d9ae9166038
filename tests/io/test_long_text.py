"""Chunks hold a bounded amount of text, however it is stored."""

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from scoresweep.io.open import open_source
from scoresweep.io.source import ReadOptions


@pytest.mark.parametrize("distinct", [3, 900, 20_000])
@pytest.mark.parametrize("kept_in", ["one file", "small files", "memory", "a stream"])
def test_chunks_are_shorter_where_text_is_long(tmp_path, monkeypatch, distinct, kept_in):
    monkeypatch.setattr("scoresweep.io.source.BATCH_TEXT_BYTES", 1 << 20)
    keys = [f"{row % distinct:0200}" for row in range(20_000)]
    table = pa.table({"key": keys})
    given = {"memory": table, "a stream": table.to_reader()}.get(kept_in, tmp_path)
    step = 1000 if kept_in == "small files" else len(keys)
    for start in range(0, len(keys), step):
        pq.write_table(table.slice(start, step), tmp_path / f"{start:05}.parquet")
    opened = open_source(given, ReadOptions(names=("key",)))
    chunks = [chunk for fragment in opened.fragments for chunk in opened.chunks(fragment)]
    assert [key for chunk in chunks for key in chunk.columns["key"].to_pylist()] == keys
    assert 4000 < max(chunk.rows for chunk in chunks) < 8000
