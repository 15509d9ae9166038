"""The curve's file: other programs read the same rows from it, however it was encoded."""

import threading

import duckdb
import fastparquet
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import pytest

import scoresweep as ss
from scoresweep.engine import span_store
from scoresweep.workflows.evaluate import curve_file

ROWS = 60_000


def generated(kind):
    """Return the arguments of `evaluate` for a log. The kinds differ in how they are encoded."""
    random = np.random.default_rng(0)
    share = {"balanced": 0.5, "separated": 0.5, "no positives": 0, "mostly positive": 0.98}
    label = random.random(ROWS) < share.get(kind, 0.002)
    logits = random.normal(0, 1.5, ROWS) - 5 + (20 if kind == "separated" else 3.5) * label
    score = 1 / (1 + np.exp(-logits))
    if kind == "float32":
        score = score.astype(np.float32)
    if kind == "rounded":
        score = score.round(5)
    weight = random.uniform(0.5, 50, ROWS) if kind == "weighted" else None
    return {"score": score, "label": label, "weight": weight}


@pytest.fixture(autouse=True)
def several_spans(monkeypatch):
    monkeypatch.setattr(span_store, "SPAN_ROWS", 1 << 13)


def read_with_fastparquet(path):
    with path.open("rb") as file:
        return pa.Table.from_pandas(fastparquet.ParquetFile(file).to_pandas())


READERS = {
    "Arrow": lambda path: pq.read_table(path, page_checksum_verification=True),
    "DuckDB": lambda path: duckdb.connect().read_parquet(str(path)).to_arrow_table(),
    "Polars": lambda path: pl.read_parquet(path).to_arrow(),
    "pandas": lambda path: pa.Table.from_pandas(pd.read_parquet(path)),
    "fastparquet": read_with_fastparquet,
}
KINDS = [
    *("rare positives", "balanced", "separated", "no positives"),
    *("mostly positive", "float32", "rounded", "weighted"),
]


@pytest.mark.parametrize("kind", KINDS)
def test_every_reader_gets_the_curve_from_a_file_no_larger_than_arrows_own(kind, tmp_path):
    result = ss.evaluate(**generated(kind), threads=3)
    curve, path = result.curve(), tmp_path / "curve.parquet"
    result.write_curve(path)
    for name, read in READERS.items():
        assert read(path).equals(curve), name

    metadata = pq.read_metadata(path)
    assert metadata.num_row_groups > 1
    plain = tmp_path / "plain.parquet"
    with pq.ParquetWriter(
        plain, curve.schema, use_dictionary=False, write_page_checksum=True
    ) as writer:
        for batch in curve.to_batches():
            writer.write_batch(batch)
    assert path.stat().st_size <= plain.stat().st_size


@pytest.mark.parametrize("kind", ["rare positives", "balanced", "weighted"])
def test_only_what_spark_3_3_reads_is_used(kind, tmp_path):
    ss.evaluate(**generated(kind)).write_curve(tmp_path / "curve.parquet")
    for group in pq.read_metadata(tmp_path / "curve.parquet").to_dict()["row_groups"]:
        for column in group["columns"]:
            assert set(column["encodings"]) <= {"PLAIN", "RLE", "DELTA_BINARY_PACKED"}
            assert column["compression"] in ("UNCOMPRESSED", "SNAPPY")


def test_fastparquet_reads_the_counts_of_a_huge_tie(tmp_path):
    counts = pa.record_batch({"fp": np.cumsum([1, 2**30 + 12345, 1, 2**29 + 7, 3] * 20)})
    (tmp_path / "curve.parquet").write_bytes(curve_file._parquet_part(counts))
    assert read_with_fastparquet(tmp_path / "curve.parquet")["fp"].chunk(0) == counts["fp"]


def test_a_curve_may_have_no_rows(tmp_path):
    result = ss.evaluate(score=[np.nan, np.nan], label=[1, 0], missing_score="never_flag")
    result.write_curve(tmp_path / "curve.parquet")
    assert pq.read_table(tmp_path / "curve.parquet") == result.curve_reader().read_all()


def test_a_filter_on_the_threshold_finds_its_rows(tmp_path):
    result = ss.evaluate(**generated("rare positives"))
    result.write_curve(tmp_path / "curve.parquet", ["threshold", "f1"])
    kept = pl.scan_parquet(tmp_path / "curve.parquet").filter(pl.col("threshold") < 0.001).collect()
    curve = pl.from_arrow(result.curve(["threshold", "f1"]))
    assert len(kept) > 1000
    assert kept.equals(curve.filter(pl.col("threshold") < 0.001))


def test_a_csv_curve_is_what_arrow_writes_in_one_go(tmp_path, monkeypatch):
    monkeypatch.setattr(curve_file, "_CSV_ROWS", 3000)
    result = ss.evaluate(**generated("no positives"), threads=3)
    result.write_curve(tmp_path / "curve.csv")
    pyarrow.csv.write_csv(result.curve(), tmp_path / "whole.csv")
    assert (tmp_path / "curve.csv").read_bytes() == (tmp_path / "whole.csv").read_bytes()


@pytest.mark.parametrize(
    ("name", "encoder"), [("c.parquet", "_parquet_part"), ("c.csv", "csv_part")]
)
def test_threads_encode_at_the_same_time(name, encoder, tmp_path, monkeypatch):
    encode = getattr(curve_file, encoder)
    encoding_threads = set()
    two_have_started = threading.Event()

    def wait_for_another(batch):
        encoding_threads.add(threading.get_ident())
        if len(encoding_threads) > 1:
            two_have_started.set()
        assert two_have_started.wait(30)
        return encode(batch)

    monkeypatch.setattr(curve_file, encoder, wait_for_another)
    ss.evaluate(**generated("balanced"), threads=2).write_curve(tmp_path / name)
    assert len(encoding_threads) == 2


def test_an_unknown_ending_is_refused(tmp_path):
    with pytest.raises(ss.InputError, match=r"End its name in \.parquet or \.csv"):
        ss.evaluate(score=[0.9, 0.2], label=[1, 0]).write_curve(tmp_path / "curve.xlsx")
    assert not list(tmp_path.iterdir())
