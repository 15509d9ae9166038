"""A query gives the figures of its rows, on SQLite and on DuckDB, or a clear refusal."""

import json
import sqlite3
import sys
from contextlib import closing

import duckdb
import pyarrow as pa
import pyarrow.compute as pc
import pytest
from sklearn.metrics import roc_auc_score

import scoresweep as ss
from scoresweep.cli import execute
from scoresweep.io.sql import query as sql_query
from scoresweep.workflows.job import causes
from scoresweep.workflows.watch import alarms
from tests.io.sql.databases import COLUMNS, LOG, WINDOW, figures, parquet_file, sqlite_database
from tests.scan.reading import says

ALL = "SELECT * FROM log"
IN_WINDOW = "SELECT * FROM log WHERE day >= '{start}' AND day < '{end}'"
DUCKDB_VIEW = "CREATE VIEW log AS FROM 'log.parquet'; "


@pytest.fixture(autouse=True)
def _in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def uri(tmp_path):
    return sqlite_database(tmp_path / "log.db", log=LOG)


@pytest.fixture(params=["SQLite", "DuckDB over files", "a DuckDB file"])
def query(request, tmp_path):
    """Turn a query of the table `log` into the arguments `source` and `sql`."""
    if request.param == "SQLite":
        uri = sqlite_database(tmp_path / "log.db", log=LOG)
        return lambda sql: {"source": uri, "sql": sql}
    parquet_file(tmp_path / "log.parquet")
    if request.param == "DuckDB over files":
        return lambda sql: {"sql": DUCKDB_VIEW + sql}
    with duckdb.connect("log.duckdb") as connection:
        connection.execute("CREATE TABLE log AS FROM 'log.parquet'")
    return lambda sql: {"source": "duckdb://log.duckdb", "sql": sql}


@pytest.fixture
def queries_run(monkeypatch):
    """The text of each query, as it reaches its driver."""
    texts = []
    query_batches = sql_query.query_batches

    def noted(address, folder, sql, *others):
        texts.append(sql)
        return query_batches(address, folder, sql, *others)

    monkeypatch.setattr(sql_query, "query_batches", noted)
    return texts


def change(statement):
    with closing(sqlite3.connect("log.db")) as connection, connection:
        connection.execute(statement)


def refusal(source=None, error=ss.InputError, **options):
    with pytest.raises(error) as caught:
        ss.evaluate(source, **COLUMNS | options)
    return str(caught.value)


def test_the_figures_are_those_of_the_rows(query):
    result = ss.evaluate(**query(ALL), **COLUMNS)
    assert result.roc_auc == pytest.approx(roc_auc_score(LOG["y"], LOG["s"]), rel=1e-14)
    options = {**COLUMNS, **WINDOW, "by": "country", "where": "txn>100", "cluster": "txn"}
    assert ss.evaluate(**query(ALL), **options).to_dict() == ss.evaluate(LOG, **options).to_dict()


def test_only_the_windows_dates_are_written_into_a_query(query, queries_run):
    sql = IN_WINDOW + " AND '{as_of} ${HOME} {} %s' != '' -- it's up to {end}"
    result = ss.evaluate(**query(sql), **COLUMNS, **WINDOW, where="country=DE")
    assert figures(result) == figures(ss.evaluate(LOG, **COLUMNS, **WINDOW, where="country=DE"))
    (text,) = queries_run  # A rare `where` has the log's days, and they take no second read.
    assert text.endswith(sql.replace("{start}", "2026-03-16").replace("{end}", "2026-03-26", 1))


def test_a_date_needs_its_quotes_and_a_window(uri):
    says(refusal(uri, sql=ALL + " WHERE day >= {start}", **WINDOW), "Write '{start}'")
    says(refusal(uri, sql=IN_WINDOW, time="day", as_of="2026-03-31"), "{start}", "--last")
    says(refusal(uri, sql=ALL + " WHERE day < '{end}'", time="day"), "{end}", "as_of")
    old_window = WINDOW | {"as_of": "2025-03-31"}
    says(refusal(uri, sql=IN_WINDOW, **old_window), "no rows", "{start} is 2025-03-16")


def test_events_and_labels_may_be_queries(query):
    expected = ss.evaluate(LOG, **COLUMNS).roc_auc
    events = ss.Events(**query("SELECT txn FROM log WHERE y = 1"), key="txn")
    labels = ss.LabelTable(**query("SELECT txn, y FROM log"), key="txn")
    for log in (query("SELECT txn, s FROM log"), {"source": LOG.select(["txn", "s"])}):
        assert ss.evaluate(**log, score="s", events=events).roc_auc == expected
        assert ss.evaluate(**log, **COLUMNS, label_from=labels).roc_auc == expected
    says(refusal(LOG, label_from=ss.LabelTable(key="txn")), "needs a source or sql")


def test_every_workflow_takes_a_query(query):
    log = query("SELECT *, s * s * y AS other, txn % 2 AS flag FROM log")
    table = LOG.append_column("other", pc.multiply(pc.multiply(LOG["s"], LOG["s"]), LOG["y"]))
    table = table.append_column("flag", pc.bit_wise_and(LOG["txn"], 1))
    for function, options in [
        (ss.compare, {"scores": ["s", "other"], "label": "y"}),
        (ss.choose, {**COLUMNS, **WINDOW, "best": "f1", "holdout_last": "3d"}),
        (ss.choose, {**COLUMNS, "best": "f1", "holdout": LOG.slice(100)}),
        (ss.watch, {"score": "s", "time": "day", "as_of": "2026-03-31"}),
        (ss.explain, {**COLUMNS, "over": "country", "at": "alert_rate<=0.2"}),
        (ss.evaluate_classes, {"label": "y", "predicted": "flag"}),
    ]:
        assert function(**log, **options).to_dict() == function(table, **options).to_dict()


def test_the_flags(uri, tmp_path, capsys):
    parquet_file(tmp_path / "log.parquet")
    expected = ss.evaluate(LOG, **COLUMNS).roc_auc
    in_files = ["--sql", "FROM 'log.parquet'"]
    for flags in (
        [uri, "--sql", ALL, "--label=y", "--save=sweep.parquet", "--outcomes=rows.csv"],
        [*in_files, "--label=y"],
        [*in_files, "--events", uri, "--event-sql", ALL + " WHERE y", "--key=txn"],
        ["log.parquet", "--label=y", "--label-sql", "FROM 'log.parquet'", "--key=txn"],
    ):
        assert execute(["eval", *flags, "--score=s", "--json"]) == 0
        assert json.loads(capsys.readouterr().out)["metrics"]["roc_auc"] == expected
    assert execute(["watch", *in_files, "--score=s", "--time=day", "--as-of=2026-03-31"]) == 0
    with_flag = "SELECT y, txn % 2 AS flag FROM 'log.parquet'"
    assert execute(["classes", "--sql", with_flag, "--label=y", "--predicted=flag"]) == 0
    assert execute(["eval", "--score=s", "--label=y"]) == 2
    says(capsys.readouterr().err, "SOURCE", "--sql")
    assert execute(["eval", *in_files, "--score=s", "--event-sql", ALL]) == 2
    says(capsys.readouterr().err, "--event-sql needs --key")


def test_a_wrong_query_is_refused(query):
    says(refusal(**query("SELECT nope FROM log")), "Cannot read the query", "nope", "Check the")
    says(refusal(**query("SELECT y FROM log")), "no column 's'", "'y'")
    says(refusal(**query(ALL + " WHERE s > 2")), "no rows in the query")
    says(refusal(**query(ALL), format="csv"), "format is for files")
    says(refusal(**query(ALL), scheduler="unused"), "sql (--sql) cannot go with scheduler")
    refusal(**query("DELETE FROM log"))
    assert ss.evaluate(**query(ALL), **COLUMNS).rows == len(LOG)


def test_a_query_that_fails_midway_gives_no_result():
    score = "CASE WHEN range < 3000000 THEN range ELSE error('too far') END"
    sql = f"SELECT {score} AS s, range % 2 AS y FROM range(3000001)"
    says(refusal(sql=sql), "after", "too far")


def test_a_wrong_source_is_refused(uri, tmp_path, monkeypatch):
    says(refusal(uri), "needs a query", "--sql")
    says(refusal(uri, sql=" "), "the text of a query")
    for source in ("log.db", tmp_path / "log.db", [uri, uri], LOG):
        says(refusal(source, sql=ALL), "one database's URI", "leave the source out")
    says(refusal("sqlite://absent.db", sql=ALL), "no database at", "absent.db")
    assert not (tmp_path / "absent.db").exists()
    says(refusal("sqlite://${NOT_SET_ANYWHERE}", sql=ALL), "${NOT_SET_ANYWHERE}", "not set")
    says(refusal("nosuch://logs", ss.ResourceError, sql=ALL), "adbc_driver_nosuch")
    for source, module in ((uri, "adbc_driver_sqlite.dbapi"), (None, "duckdb")):
        monkeypatch.setitem(sys.modules, module, None)
        says(refusal(source, ss.ResourceError, sql=ALL), "'sql' extra")


def test_sqlites_changing_types_are_read_exactly_or_refused(uri):
    def zeros_and_then(count):
        numbers = f"WITH n(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n WHERE i < {count})"
        return f"{numbers}, log AS (SELECT iif(i < {count}, 0, 0.7) s, i = {count} y FROM n) "

    assert ss.evaluate(uri, sql=zeros_and_then(3000) + ALL, **COLUMNS).roc_auc == 1
    says(refusal(uri, sql=zeros_and_then(70_000) + ALL), "'s'", "CAST(s AS REAL)")
    cast = zeros_and_then(70_000) + "SELECT CAST(s AS REAL) s, y FROM log"
    assert ss.evaluate(uri, sql=cast, **COLUMNS).roc_auc == 1

    mixed = "WITH log(s, y) AS (VALUES (0.50000002, 1), (0.50000001, 0), ('', 0)) "
    says(refusal(uri, sql=mixed + ALL, missing="drop"), "rounds", "CAST(NULLIF(s, '') AS REAL)")
    cast = mixed + "SELECT CAST(NULLIF(s, '') AS REAL) s, y FROM log"
    assert ss.evaluate(uri, sql=cast, **COLUMNS, missing="drop").roc_auc == 1


def test_a_second_read_that_gives_other_rows_is_refused(uri):
    result = ss.evaluate(uri, sql=ALL, **COLUMNS, **WINDOW)
    expected = ss.evaluate(LOG, **COLUMNS, **WINDOW).outcomes(0.5, "txn").read_all()
    change("INSERT INTO log VALUES (-1, 0.9, 1, '2026-03-31', 'DE')")  # after the window
    assert result.outcomes(0.5, "txn").read_all() == expected
    change("UPDATE log SET y = 1 - y WHERE txn = 20")
    with pytest.raises(ss.InputError, match="other rows"):
        result.outcomes(0.5, "txn").read_all()
    with pytest.raises(ss.InputError, match="other rows"):
        result.metric("precision(top_per_day=5)")


def test_parts_of_one_query_do_not_count_twice(uri, tmp_path):
    def part(source=uri, **window):
        return ss.evaluate(source, sql=IN_WINDOW, **COLUMNS, **WINDOW | window)

    assert ss.merge([part(), part(as_of="2026-03-21")]).rows == 2000
    with pytest.raises(ss.InputError, match="same log"):
        ss.merge([part(), part(as_of="2026-03-22")])
    with pytest.raises(ss.InputError, match="same log"):
        ss.merge([ss.evaluate(uri, sql=ALL, **COLUMNS) for _ in range(2)])
    other_log = LOG.set_column(1, "s", pc.multiply(LOG["s"], 0.9))
    other_database = sqlite_database(tmp_path / "other.db", log=other_log)
    assert ss.merge([part(), part(other_database)]).rows == 2000


def job_file(path, keys):
    path.parent.mkdir(exist_ok=True)
    path.write_text(f'score = "s"\ntime = "day"\nas_of = "2026-03-31"\nlast = "10d"\n{keys}')
    return str(path)


def test_a_jobs_paths_are_beside_it_and_its_uri_is_no_path(uri, tmp_path, monkeypatch):
    monkeypatch.setenv("WAREHOUSE", uri)
    folder = tmp_path / "jobs"
    parquet_file(folder / "logs" / "a.parquet")
    sqlite_database(folder / "near.db", log=LOG)
    expected = ss.evaluate(LOG, **COLUMNS, time="day", as_of="2026-03-31", last="10d").roc_auc
    events = "[events]\nkey = 'txn'\nsql = \"FROM 'logs/a.parquet' WHERE y = 1\""
    for keys in (
        f'label = "y"\nsource = "${{WAREHOUSE}}"\nsql = "{IN_WINDOW}"',
        f'label = "y"\nsource = "sqlite://near.db"\nsql = "{ALL}"',
        f"sql = \"FROM 'logs/*.parquet'\"\n{events}",
    ):
        job = job_file(folder / "job.toml", keys)
        assert ss.run(job).to_dict()["metrics"]["roc_auc"] == expected
    parquet_file(tmp_path / "logs" / "a.parquet", LOG.slice(1000))
    with pytest.raises(ss.InputError, match=r"'logs/a.parquet' .* from the current folder"):
        ss.run(job)
    with pytest.raises(ss.InputError, match=r"`source` is missing.*`sql`"):
        ss.run(job_file(folder / "job.toml", 'label = "y"'))


@pytest.mark.parametrize(
    ("statement", "is_refused"),
    [
        ("UPDATE log SET s = s / 2 WHERE txn = 25", True),
        ("DELETE FROM log WHERE day = '2026-03-26'", True),
        ("UPDATE log SET s = s / 2 WHERE txn = 5", False),  # Only monitoring reads that day.
        ("INSERT INTO log VALUES (-1, 0.9, 1, '2026-03-31', 'DE')", False),
    ],
)
def test_monitoring_and_evaluation_see_the_same_days(
    uri, tmp_path, monkeypatch, statement, is_refused
):
    monitor = alarms.monitor

    def monitor_and_change(question):
        monitored = monitor(question)
        change(statement)
        return monitored

    monkeypatch.setattr(alarms, "monitor", monitor_and_change)
    keys = f'label = "y"\nsource = "{uri}"\nsql = "{IN_WINDOW} ORDER BY random()"\n[watch]'
    job = job_file(tmp_path / "job.toml", keys)
    if is_refused:
        with pytest.raises(ss.InputError, match="other rows for 2026-03-26"):
            ss.run(job)
        assert not (tmp_path / "out" / "result.json").exists()
    else:
        assert ss.run(job).to_dict()["rows"] == 1000


def test_a_failure_is_not_explained_by_other_rows(uri, tmp_path, monkeypatch):
    keys = f'label = "y"\nsource = "{uri}"\nsql = "{IN_WINDOW}"\n'
    keys += "require = 'recall(threshold=0.5) >= 0.99'\n[explain]\nover = 'country'"
    job = job_file(tmp_path / "job.toml", keys)
    assert "explanation" in ss.run(job).to_dict()
    explanation = causes.explanation

    def change_and_explain(*arguments):
        change("UPDATE log SET s = s / 2 WHERE txn = 25")
        return explanation(*arguments)

    monkeypatch.setattr(causes, "explanation", change_and_explain)
    result = ss.run(job)
    assert not result.passed
    assert "explanation" not in result.to_dict()
    says(str(result.warnings), "not explained", "other rows for 2026-03-26")


def test_a_baseline_of_another_query_gets_a_warning(uri, tmp_path):
    def run(sql, **arguments):
        gate = "[[gate]]\nmetric = 'roc_auc'\nmax_drop = 0.1"
        keys = f'label = "y"\nsource = "{uri}"\nsql = "{sql}"\n{gate}'
        return ss.run(job_file(tmp_path / "job.toml", keys), **arguments)

    run(ALL, out="approved", no_baseline=True)
    assert run(ALL.replace(" ", "  "), baseline="approved").warnings == []
    (warning,) = run(ALL + " WHERE txn > 500", baseline="approved").warnings
    says(warning, "another `sql`")


def test_duckdbs_days_begin_when_the_windows_do(tmp_path):
    times = pa.array(["2026-03-15T14:30Z", "2026-03-15T15:30Z", "2026-03-25T14:30Z"])
    log = {"day": times.cast(pa.timestamp("us", "UTC")), "s": [0.1, 0.2, 0.3], "y": [1, 0, 1]}
    parquet_file(tmp_path / "log.parquet", pa.table(log))
    result = ss.evaluate(sql=DUCKDB_VIEW + IN_WINDOW, **COLUMNS, **WINDOW, timezone="Asia/Tokyo")
    assert (result.rows, result.to_dict()["left_out"]) == (2, {})


@pytest.mark.parametrize(
    ("times", "timezone", "is_cut"),
    [
        (["2026-03-15T15:30Z", "2026-03-25T14:30Z"], "Asia/Tokyo", True),
        (["2026-03-15T20:30-05:00", "2026-03-26T08:30+09:00"], None, True),
        (["2026-03-16 00:30", "2026-03-25 23:30"], "Asia/Tokyo", False),
        (["2026-03-16T00:30Z", "2026-03-25T23:30+00:00"], None, False),
    ],
)
def test_sqlites_days_never_cut_hours_off_the_window(tmp_path, times, timezone, is_cut):
    log = pa.table({"day": times, "s": [0.1, 0.2], "y": [0, 1]})
    log = pa.concat_tables(
        [log, log.slice(0, 1).set_column(0, "day", [[f"2026-03-20{times[0][10:]}"]])]
    )
    options = {
        "source": sqlite_database(tmp_path / "log.db", log=log),
        "timezone": timezone,
        **WINDOW,
    }
    sql = IN_WINDOW
    if is_cut:
        assert "Select a day more on each side" in refusal(sql=sql, **options)
        sql = sql.replace("'{start}'", "date('{start}', '-1 day')")
        assert "Select a day more on each side" in refusal(sql=sql, **options)
        sql = sql.replace("'{end}'", "date('{end}', '+1 day')")
    assert ss.evaluate(sql=sql, **COLUMNS, **options).rows == 3
