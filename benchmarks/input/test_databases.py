"""A query's whole evaluation, against its driver's own read of the same rows."""

from functools import partial

import adbc_driver_postgresql.dbapi
import adbc_driver_sqlite.dbapi
import duckdb
import pyarrow.parquet as pq
import pytest

import scoresweep as ss
from benchmarks import logs
from tests.io.sql import postgres
from tests.io.sql.databases import sqlite_database

DRIVER = "the driver's read alone"
QUERY = "SELECT score, label FROM log"


@pytest.fixture(scope="module", params=["SQLite", "PostgreSQL"])
def database(request, tmp_path_factory):
    """Its name, its URI, and what connects its driver."""
    log = pq.read_table(logs.log())
    if request.param == "SQLite":
        path = tmp_path_factory.mktemp("sqlite") / "log.db"
        uri = sqlite_database(path, log=log)
        yield request.param, uri, partial(adbc_driver_sqlite.dbapi.connect, str(path))
    else:
        with postgres.server() as uri:
            postgres.ingest(uri, "log", log)
            yield request.param, uri, partial(adbc_driver_postgresql.dbapi.connect, uri)


def evaluated_rows(source, sql):
    return {"rows": ss.evaluate(source, sql=sql, score="score", label="label").rows}


def rows_from_driver(connect):
    with connect() as connection, connection.cursor() as cursor:
        return {"rows": sum(map(len, cursor.execute(QUERY).fetch_record_batch()))}


@pytest.mark.parametrize("who", ["scoresweep", DRIVER])
def test_a_database(race, database, who):
    name, uri, connect = database
    targets = {DRIVER: 1 / 1.2} if who == "scoresweep" else None
    call = partial(evaluated_rows, uri, QUERY) if targets else partial(rows_from_driver, connect)
    race(f"a query of {name}", who, call, targets=targets, rounds=3)


def rows_from_duckdb(sql):
    with duckdb.connect() as connection:
        return {"rows": sum(map(len, connection.sql(sql).to_arrow_reader()))}


@pytest.mark.parametrize("who", ["scoresweep", DRIVER])
def test_duckdb_over_files(race, who):
    """DuckDB reads Parquet about as fast as the rows are sorted, so there is no target."""
    sql = f"SELECT score, label FROM '{logs.log()}'"
    call = partial(rows_from_duckdb, sql) if who == DRIVER else partial(evaluated_rows, None, sql)
    race("a query of Parquet in DuckDB", who, call)
