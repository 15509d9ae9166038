"""A query is asked for only the columns and rows that are needed, and changes no figure."""

from datetime import date

import duckdb
import polars as pl
import pyarrow as pa
import pyarrow.dataset as ds
import pytest

import scoresweep as ss
from tests.io.tables.lakehouse import generated
from tests.scan.reading import LABELS, SCORES, read, refusal, says, write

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
        *("day=2026-03-02,2026-03-04", "day>2026-03-02", "shop=7", "shop=a b", "kind=web,WEB"),
        ["id>100", "kind=app", "ts<2026-03-05"],
    ],
)
def test_the_rows_the_counts_and_the_warnings_are_those_of_the_table(query, where):
    pushed, whole = read(query(LOG), where=where), read(LOG, where=where)
    assert pushed.scores == whole.scores
    assert pushed.provenance == whole.provenance


@pytest.mark.parametrize("query", [ds.dataset, lambda table: pl.from_arrow(table).lazy()])
def test_a_query_does_not_hide_another_case(query):
    says(refusal(query(LOG), where="kind=web"), "'WEB'", "letter case")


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


@pytest.fixture
def connection():
    with duckdb.connect() as connection:
        # A temporary table is not seen from another cursor.
        connection.execute("create temp table log as select range id, range s from range(2100000)")
        connection.execute("create temp table truth as select id, id % 7 = 0 y from log limit 70")
        yield connection


def test_log_and_labels_from_one_duckdb_connection(connection):
    log = connection.table("log")
    truth = connection.table("truth")
    events = ss.Events(truth, "id", where="y=true")
    result = ss.evaluate(log, score="s", events=events)
    assert (result.rows, result.positives) == (2_100_000, 10)
    expected = [int(row % 7 == 0) for row in range(70)]
    assert read(log.limit(70), label_from=ss.LabelTable(truth, "id")).labels == expected
    assert read([log.limit(30), log.limit(40, 30)], events=events).labels == expected


def test_a_refusal_leaves_the_connection_free(connection):
    with pytest.raises(ss.InputError) as caught:
        ss.evaluate(
            connection.sql("select s, id % 2 y, -1 w from log"), score="s", label="y", weight="w"
        )
    assert connection.sql("select count(*) from truth").fetchall() == [(70,)]
    says(str(caught.value), "'w'")


def test_a_relation_over_a_stream_loses_no_rows():
    stream = pa.table({"s": SCORES, "y": LABELS}).to_reader(1)
    assert read(duckdb.connect().from_arrow(stream)).scores == SCORES


class SparkFrame:
    """Has the members of Spark's DataFrame that we use, and records what it converts."""

    __module__ = "pyspark.sql.classic.dataframe"
    sparkSession = None

    def __init__(self, table, converted):
        self.table = table
        self.columns = table.column_names
        self.converted = converted

    def select(self, names):
        assert all(name.startswith("`") and name.endswith("`") for name in names)
        names = [name[1:-1] for name in names]
        return SparkFrame(self.table.select(names), self.converted)

    def __arrow_c_stream__(self, requested_schema=None):
        self.converted += self.columns
        return self.table.__arrow_c_stream__(requested_schema)


def test_a_spark_frame_converts_only_the_needed_columns():
    table = pa.table({"note": list("abcd"), "m": [{"p": p} for p in SCORES], "is fraud": LABELS})
    converted = []
    rows = read(SparkFrame(table, converted), score="m.p", label="is fraud")
    assert (rows.scores, sorted(converted)) == (SCORES, ["is fraud", "m"])
    says(refusal(SparkFrame(table, []), score="m.p", label="not"), "Did you mean 'note'?")
