"""Queries of a real PostgreSQL server, which these tests start on loopback."""

import sys
from urllib.parse import quote

import pyarrow as pa
import pytest

import scoresweep as ss
from benchmarks.processes import measure
from scoresweep.cli import execute
from scoresweep.engine.budget import LEAST_LIMIT
from scoresweep.scan.scanner import Scanner
from tests.io.sql import postgres
from tests.io.sql.databases import COLUMNS, LOG, WINDOW, figures, sqlite_database
from tests.scan.reading import drain, says, select

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def uri():
    with postgres.server() as uri:
        postgres.ingest(uri, "log", LOG)
        yield uri


def refusal(source, sql, error=ss.InputError, **options):
    with pytest.raises(error) as caught:
        ss.evaluate(source, sql=sql, **COLUMNS | options)
    assert "hunter" not in str(caught.value)
    return str(caught.value)


def test_the_figures_are_those_of_the_rows(uri, monkeypatch):
    monkeypatch.setenv("PASSWORD", postgres.PASSWORD)
    source = uri.replace(quote(postgres.PASSWORD, safe=""), "${PASSWORD}")
    events = ss.Events(source, sql="SELECT txn FROM log WHERE y = 1; ", key="txn")
    result = ss.evaluate(source, sql="SELECT * FROM log -- all", score="s", events=events, **WINDOW)
    assert result.roc_auc == ss.evaluate(LOG, **COLUMNS, **WINDOW).roc_auc


def test_the_querys_days_begin_when_the_windows_do(uri):
    """The server's own days are New York's, which begin after these rows' times."""
    times = "SELECT s, y, (day || ' 01:00+00')::timestamptz AS day FROM log"
    sql = f"SELECT * FROM ({times}) AS log WHERE day >= '{{start}}' AND day < '{{end}}'"
    result = ss.evaluate(uri, sql=sql, **COLUMNS, **WINDOW)
    assert figures(result) == figures(ss.evaluate(LOG, **COLUMNS, **WINDOW))


def test_postgresqls_own_types(uri):
    sql = """
        SELECT s::numeric(4, 3), y::numeric(2, 1), amount::numeric(8, 2), amount::money AS cash,
            country::char(3), txn::numeric, md5(txn::text)::uuid AS card
        FROM (VALUES (0.9, 1, 100, 'DE', 1), (0.2, 0, 20.5, 'DE', 2), (0.7, 0, 9, 'DEU', 3))
            AS log(s, y, amount, country, txn)
    """
    groups = ss.evaluate(uri, sql=sql, **COLUMNS, amount="amount", by="country", cluster="card")
    assert groups["DE"].rows == 2
    assert "type" not in str(groups.warnings)
    assert groups.overall.metric("amount_precision(threshold=0.5)") == 100 / 109
    for where, rows in (("amount>10", 2), ("amount=100,9", 2), ("country=DE", 2)):
        assert ss.evaluate(uri, sql=sql, **COLUMNS, where=where).rows == rows
    assert ss.evaluate(uri, sql=sql, score="s", events=ss.Events({"txn": [1]}, "txn")).roc_auc == 1
    says(refusal(uri, sql, amount="cash"), "money", "cash::numeric")


def test_a_wrong_query_or_password_is_refused(uri):
    says(refusal(uri, "SELECT nope FROM log"), 'column "nope" does not exist', "127.0.0.1")
    says(refusal(uri.replace("hunter2", "hunter3"), "TABLE log"), "authentication failed")
    refusal(uri.replace("%40", "%zz"), "TABLE log")


def test_a_query_changes_nothing(uri):
    ss.evaluate(uri, sql="WITH gone AS (DELETE FROM log RETURNING *) TABLE gone", **COLUMNS)
    assert postgres.execute(uri, "SELECT count(*) FROM log") == [(len(LOG),)]


def test_a_lost_connection_gives_no_result(uri, tmp_path, capsys):
    label = "CASE WHEN i < 900000 THEN i % 2 = 0 ELSE pg_terminate_backend(pg_backend_pid()) END"
    sql = f"SELECT i AS s, {label} AS y FROM (SELECT generate_series(1, 1000000) AS i) AS numbers"
    says(refusal(uri, sql, ss.ResourceError), "after", "terminating connection", "Try again")
    saved = tmp_path / "sweep.parquet"
    assert execute(["eval", uri, "--sql", sql, "--score=s", "--label=y", f"--save={saved}"]) == 3
    assert capsys.readouterr().out == ""
    assert not saved.exists()


def test_a_server_that_dies_does_not_look_like_the_end_of_the_rows():
    with postgres.server() as uri:
        endless = "SELECT generate_series(1, 1e15::bigint) AS s, 1 AS y"
        scan = Scanner(select(uri, sql=endless))
    with pytest.raises(ss.ResourceError, match=r"after [\d,]+ rows.*Try again"):
        drain(scan)
    says(refusal(uri, endless, ss.ResourceError), "Connection refused")


def test_a_refused_row_ends_an_endless_query(uri):
    endless = "SELECT 0.5::float8 AS s, 1 AS y, -generate_series(1, 1e15::bigint) AS weight"
    says(refusal(uri, endless, weight="weight"), "at least 0")


@pytest.mark.parametrize("database", ["PostgreSQL", "DuckDB", "SQLite"])
def test_a_result_of_600_mb_keeps_to_the_least_limit(uri, tmp_path, database):
    text = "repeat('x', 1000)"
    if database == "PostgreSQL":
        source, numbers = [uri], "(SELECT generate_series(1, 600000) AS i) AS numbers"
    elif database == "DuckDB":
        source, numbers = [], "range(600000) AS numbers(i)"
    else:
        table = pa.table({"i": range(600_000)})
        source, numbers = [sqlite_database(tmp_path / "log.db", numbers=table)], "numbers"
        text = "hex(zeroblob(500))"
    sql = f"SELECT i AS s, i % 2 AS y, {text} || (i % 3) AS note FROM {numbers}"
    flags = ["--score=s", "--label=y", "--where=note!=x", f"--memory-limit={LEAST_LIMIT}", "--json"]
    done = measure([sys.executable, "-m", "scoresweep", "eval", *source, "--sql", sql, *flags])
    assert done.json["rows"] == 600_000
    assert done.peak_bytes < LEAST_LIMIT
