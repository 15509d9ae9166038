import json
import os
import shutil
from datetime import date, timedelta
from pathlib import Path

import duckdb
import pyarrow.parquet as pq
import pytest

import scoresweep as ss
from scoresweep.workflows.job import history
from tests.workflows.job.shops import FIRST, JOB, contents, gate, log

RECALL = "recall( threshold=0.5 )"
KEYS = 'time = "day"\nhistory = "history"\nrequire = ["roc_auc >= 0.6"]\n'
TEXT = JOB + KEYS + gate(RECALL, max_drop=0.2, per_group=True)
HEALTHY = {"a": (80, 100), "b": (80, 100)}
BROKEN = {"a": (80, 100), "b": (50, 100)}


@pytest.fixture
def run_on(run):
    """Approve a first run, and return a function that runs a day of February on some shops."""

    def run_on(day, shops, text=TEXT, flags=""):
        log(shops)
        return run(text, f"--as-of 2026-02-{day:02} {flags}")

    assert run_on(1, HEALTHY, flags=FIRST).code == 0
    return run_on


def failing(outcome):
    entry = outcome.gates["b"]
    return entry.get("failing_since"), entry.get("failing_runs")


def rewrite_footer(path, **keys):
    table = pq.read_table(path, partitioning=None)
    footer = json.loads(table.schema.metadata[b"scoresweep_history"]) | keys
    pq.write_table(table.replace_schema_metadata({"scoresweep_history": json.dumps(footer)}), path)


def test_duckdb_reads_the_folder_as_it_is(run_on):
    run_on(2, BROKEN)
    rows = duckdb.sql(
        "SELECT as_of, shop, overall, value, baseline, passed, approved_as_of "
        f"FROM '{Path.cwd()}/history/*/*.parquet' WHERE metric = '{RECALL}' ORDER BY as_of, shop"
    ).fetchall()
    first, second = date(2026, 2, 1), date(2026, 2, 2)
    assert rows == [
        (first, "a", False, 0.8, None, None, None),
        (first, "b", False, 0.8, None, None, None),
        (first, None, True, 0.8, None, None, None),
        (second, "a", False, 0.8, 0.8, True, first),
        (second, "b", False, 0.5, 0.8, False, first),
        (second, None, True, 0.65, 0.8, True, first),
    ]


def test_a_failure_is_new_or_continues_a_series(run_on):
    assert failing(run_on(2, BROKEN)) == ("2026-02-02", 1)
    assert failing(run_on(3, HEALTHY)) == (None, None)
    assert failing(run_on(4, BROKEN)) == ("2026-02-04", 1)
    assert failing(run_on(7, BROKEN)) == ("2026-02-04", 2)
    assert failing(run_on(7, BROKEN)) == ("2026-02-04", 2)
    other_shop = run_on(8, {"a": (50, 100), "b": (50, 100)})
    assert (other_shop.gates["a"]["failing_runs"], other_shop.gates["b"]["failing_runs"]) == (1, 3)
    summary = Path("out/summary.md").read_text()
    assert "| new |" in summary
    assert "| 3 runs |" in summary


def test_an_old_date_replaces_only_its_own_run(run_on):
    for day, shops in ((2, BROKEN), (3, HEALTHY), (4, BROKEN)):
        run_on(day, shops)
    before = contents("history")
    assert failing(run_on(3, BROKEN)) == ("2026-02-02", 2)
    changed = [name for name, data in contents("history").items() if before[name] != data]
    assert changed == ["as_of=2026-02-03/metrics.parquet"]
    assert failing(run_on(5, BROKEN)) == ("2026-02-02", 4)


def test_a_run_that_is_stopped_leaves_no_part_of_itself(run, run_on, monkeypatch):
    run_on(2, BROKEN)
    before = {name: data for name, data in contents("history").items() if data}
    write_table = pq.ParquetWriter.write_table

    def stop_after_all_rows(*args, **keywords):
        write_table(*args, **keywords)
        visible = {str(path.relative_to("history")) for path in Path("history").glob("*/*.parquet")}
        assert visible == before.keys()
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(history.pq.ParquetWriter, "write_table", stop_after_all_rows)
        assert [run(None, f"--as-of 2026-02-0{day}").code for day in (2, 3)] == [130, 130]
    assert {name: data for name, data in contents("history").items() if data} == before
    assert failing(run_on(4, BROKEN)) == ("2026-02-02", 2)


@pytest.mark.parametrize("day", [1, 2, 3])
def test_a_newer_format_is_refused_before_the_log_is_read(run_on, forbid_reading, day):
    run_on(2, HEALTHY)
    rewrite_footer("history/as_of=2026-02-02/metrics.parquet", format=history.FORMAT + 1)
    forbid_reading()
    assert "Upgrade scoresweep" in run_on(day, HEALTHY).refusal


@pytest.mark.parametrize(("day", "words"), [(1, "not a run's history"), (2, "is damaged")])
def test_another_file_in_the_history_is_refused_and_kept(run_on, day, words):
    path = Path("history/as_of=2026-02-01/metrics.parquet")
    shutil.copy("log.parquet", path)
    assert words in run_on(day, HEALTHY).refusal
    assert pq.read_metadata(path).num_rows == 240


@pytest.mark.parametrize(
    ("place", "words"),
    [("approved/runs", "within the baseline"), ("job.toml", "is a file"), ("{as_of}", "nothing")],
)
def test_a_wrong_place_is_refused(run_on, place, words):
    assert words in run_on(2, HEALTHY, TEXT.replace('"history"', f'"{place}"')).refusal


def test_a_group_column_may_have_one_of_our_names(run):
    log(HEALTHY)
    pq.write_table(pq.read_table("log.parquet").rename_columns({"shop": "Value"}), "other.parquet")
    run(TEXT.replace("shop", "Value").replace("log.parquet", "other.parquet"), FIRST)
    (path,) = Path("history").glob("*/metrics.parquet")
    assert pq.read_schema(path).names[:4] == ["by.Value", "overall", "metric", "value"]


def test_the_charts_have_the_runs_the_days_the_baseline_and_the_limit(run_on):
    run_on(2, HEALTHY)
    log(BROKEN)
    charts = ss.run("job.toml", as_of="2026-02-03").charts()
    runs = charts[f"{RECALL} in each run [shop=b]"].layer[0].data["values"]
    assert [(run["value"], run["baseline"], run["failed"]) for run in runs] == [
        (0.8, None, False),
        (0.8, 0.8, False),
        (0.5, 0.8, True),
    ]
    days = charts["recall on each day [at threshold=0.5]"].layer[0].data["values"]
    assert [day["day"] for day in days] == [str(date(2026, 1, 1) + timedelta(n)) for n in range(10)]
    assert runs[-1]["limit"] == days[0]["limit"] == pytest.approx(0.6)


def test_a_run_removes_the_drafts_of_killed_runs(run_on):
    drafts = [Path(f"history/as_of=2026-02-0{day}/.scoresweep-0f.tmp") for day in (2, 3, 4)]
    for draft in drafts:
        draft.parent.mkdir()
        draft.write_bytes(b"PAR1")
    old, of_same_day, in_progress = drafts
    os.utime(old, (0, 0))
    assert run_on(3, HEALTHY).code == 0
    assert (old.exists(), of_same_day.exists(), in_progress.exists()) == (False, False, True)
