"""The generated log, saved in many ways, through `ss.evaluate` and `scoresweep eval`."""

import json
import shlex
from pathlib import Path

import duckdb
import polars as pl
import pyarrow.dataset
import pyarrow.parquet as pq
import pytest
from sklearn.metrics import average_precision_score, roc_auc_score

import scoresweep as ss
from scoresweep.cli import execute
from tests.scan.reading import says, write

DATA = Path(__file__).resolve().parents[2] / "data"
LOG, CHARGEBACKS = DATA / "fraud_log.parquet", DATA / "chargebacks.parquet"


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    """Run `scoresweep eval` in an empty folder, and return its JSON, or else its refusal."""
    monkeypatch.chdir(tmp_path)

    def run(line):
        code = execute(["eval", *shlex.split(line), "--json"])
        out, err = capsys.readouterr()
        assert (code, bool(out), err.count("Error:")) in ((0, True, 0), (2, False, 1)), err
        return json.loads(out) if code == 0 else " ".join(err.split())

    return run


@pytest.fixture(scope="module")
def sql():
    connection = duckdb.connect()
    connection.execute("set timezone = 'UTC'")
    connection.execute(f"create table log as from '{LOG}'")
    connection.execute(f"create table chargebacks as from '{CHARGEBACKS}'")
    return connection.sql


def check(result, rows):
    """Compare a result with scikit-learn's on a query of scores and labels."""
    scores, labels = zip(*rows.fetchall(), strict=True)
    assert (result["rows"], result["positives"]) == (len(labels), sum(labels))
    for name, oracle in ("roc_auc", roc_auc_score), ("average_precision", average_precision_score):
        assert result["metrics"][name] == pytest.approx(oracle(labels, scores), rel=1e-12)


WRITERS = {
    "pandas.parquet": lambda rows, path: rows.df().to_parquet(path),
    "pandas.csv.gz": lambda rows, path: rows.df().to_csv(path, sep=";"),
    "polars.parquet": lambda rows, path: rows.pl().write_parquet(path),
    "polars.tsv": lambda rows, path: rows.pl().write_csv(path, separator="\t"),
    "polars.arrow": lambda rows, path: rows.pl().write_ipc(path),
    "duckdb.parquet": lambda rows, path: rows.write_parquet(path),
    "duckdb.csv": lambda rows, path: rows.write_csv(path),
    "duckdb": lambda rows, path: rows.write_parquet(path, partition_by=["country", "channel"]),
}
LATE_LABELS = """
    select p_fraud, exists (
        from chargebacks c where c.txn_id = log.txn_id
        and reported_at < date '2026-04-15' and reported_at <= ts + interval 30 days)
    from log where ts::date between date '2026-02-14' and date '2026-03-15' and country <> 'DE'
"""


@pytest.mark.parametrize("name", WRITERS)
def test_late_labels_in_the_files_of_other_writers(run, sql, name):
    WRITERS[name](sql("from log"), name)
    result = run(
        f"{name} --score p_fraud --where country!=DE --time ts --as-of 2026-04-15 --maturity 30d "
        f"--last 30d --events {shlex.quote(str(CHARGEBACKS))} --key txn_id --event-time reported_at"
    )
    check(result, sql(LATE_LABELS))
    window = result["window"]
    assert (window["start"], window["end"], window["days"]) == ("2026-02-14", "2026-03-15", 30)
    unread = "where country <> 'DE'" if result.get("unread_files") else ""
    assert result["rows"] + sum(result["left_out"].values()) == len(sql(f"from log {unread}"))


FRAMES = {
    "pandas": lambda path: pq.read_table(path).to_pandas(),
    "polars": pl.read_parquet,
    "lazy polars": pl.scan_parquet,
    "duckdb": lambda path: duckdb.connect().read_parquet(str(path)),
    "dataset": pyarrow.dataset.dataset,
    "reader": lambda path: pq.read_table(path).to_reader(1000),
}


@pytest.mark.parametrize("library", FRAMES)
def test_late_labels_in_frames_and_streams(sql, library):
    result = ss.evaluate(
        FRAMES[library](LOG),
        score="p_fraud",
        events=ss.Events(FRAMES[library](CHARGEBACKS), key="txn_id", time="reported_at"),
        where="country!=DE",
        time="ts",
        as_of="2026-04-15",
        maturity="30d",
        last="30d",
    )
    check(result.to_dict(), sql(LATE_LABELS))


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("logs absent.parquet", ["no file or folder absent.parquet"]),
        ("logs cut.parquet", ["cut.parquet", "truncated"]),
        ("logs lacking.parquet --missing drop", ["no column 'y' in lacking.parquet"]),
        ("logs --where dya=1", ["no column 'dya'", "Did you mean 'day'?"]),
        ("logs --where s>high", ["'high'", "column 's'", "Give a number"]),
        ("logs --time day --as-of 2020-01-01", ["No rows", "too recent", "--as-of"]),
        ("logs --weight w", ["'w'", "-1", "row 2 of logs/day=2026-01-01/a.parquet"]),
        ("ragged.csv", ["ragged.csv", "row 2 below the header"]),
        ("comma.csv", ["'0,5'", "--decimal"]),
    ],
)
def test_bad_input_gets_one_message_and_exit_code_2(run, line, words):
    path = write(Path("logs/day=2026-01-01/a.parquet"), {"s": [1, 2], "y": [0, 1], "w": [1, -1]})
    write(Path("lacking.parquet"), {"s": [1]})
    Path("cut.parquet").write_bytes(path.read_bytes()[:-9])
    Path("ragged.csv").write_text("s,y\n0.5,1\n0.")
    Path("comma.csv").write_text("s;y\n0,5;1\n")
    says(run(f"{line} --score s --label y"), *words)
