"""`where` is pushed into a dataset or a LazyFrame, and changes no figure."""

from datetime import date

import polars as pl
import pyarrow as pa
import pyarrow.dataset as ds
import pytest

from tests.io.tables.lakehouse import generated
from tests.scan.reading import read, write

LOG = generated().drop_columns("model")
LOG = LOG.append_column("day", LOG["ts"].cast(pa.date32()))
LOG = LOG.append_column("local", LOG["ts"].cast(pa.timestamp("ns", "Asia/Tokyo")))
LOG = LOG.append_column("small", pa.array([n % 200 for n in range(600)], pa.uint8()))
LOG = LOG.append_column("kind", pa.array(["web", "WEB", "app"] * 200))


@pytest.mark.parametrize("query", [ds.dataset, lambda table: pl.from_arrow(table).lazy()])
@pytest.mark.parametrize(
    "where",
    [
        *("id>10.5", "id<=7", "id=3,500", "id!=3", "small>-5", "small<1e9", "small=7,300", "s>0"),
        *("ts<=2026-03-02", "ts>2026-03-02T12:00Z", "local=2026-03-03", "local<9999-01-01"),
        *("day=2026-03-02,2026-03-04", "day>2026-03-02", "shop=7", "shop=a b", "kind=web"),
        ["id>100", "kind=app", "ts<2026-03-05"],
    ],
)
def test_the_rows_the_counts_and_the_warnings_are_those_of_the_table(query, where):
    pushed, whole = read(query(LOG), where=where), read(LOG, where=where)
    assert pushed.scores == whole.scores
    assert pushed.provenance == whole.provenance


@pytest.mark.parametrize("where", ["day>=2026-03-02", "n=2", "kind=app"])
def test_a_query_does_not_decode_what_is_ruled_out(tmp_path, where):
    for day, kind in ((1, "x"), (2, "app")):
        columns = {"s": [0.5], "y": [1], "day": [date(2026, 3, day)], "n": [day], "kind": [kind]}
        path = write(tmp_path / f"{day}.parquet", columns)
    path = tmp_path / "1.parquet"
    path.write_bytes(b"PAR1" + b"\xff" * 60 + path.read_bytes()[64:])
    for query in (ds.dataset(tmp_path), pl.scan_parquet(tmp_path)):
        rows = read(query, where=where)
        assert (rows.scores, rows.provenance.left_out) == ([0.5], {"where": 1})


def test_text_that_arrow_cannot_filter():
    table = pa.table({"s": [0.1, 0.9], "y": [0, 1], "k": pa.array(["a", "b"], pa.string_view())})
    assert read(ds.dataset(table), where="k=a").scores == [0.1]
