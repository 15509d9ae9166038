"""What a failed run says first, and its [explain] table."""

import json
import shlex
import shutil
from datetime import date, timedelta
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from scoresweep.cli import execute
from scoresweep.workflows.job import causes
from tests.workflows.job import month

JOB = """
source = "logs"
score = "risk_score"
time = "ts"
amount = "amount"
currency = "EUR"
maturity = "5d"
last = "14d"
by = ["country", "channel"]
where = "country!=FR"
baseline = "approved"
history = "history"
[events]
source = "chargebacks.parquet"
key = "txn_id"
time = "reported_at"
[[gate]]
metric = "recall(threshold=0.5)"
max_drop = 0.15
confidence = 0.95
per_group = true
"""
EXPLAIN = '[explain]\nover = ["country", "channel"]\n'
START = date(2026, 2, 10)
SLICE = ["country=DE", "channel=app"]


@pytest.fixture
def approved(run):
    """The baseline's days end on 23 February, and a run on 31 March has 12 to 25 March."""
    month.write_until(date(2026, 3, 31), rows=400, start=START)
    assert run(JOB, "--as-of 2026-03-01 --no-baseline --out approved").code == 0


def slice_rows(first, last):
    """Return the broken slice's frauds on some days, straight from the generator."""
    frames = []
    for day in pd.date_range(first, last):
        log, chargebacks = (table.to_pandas() for table in month.payments(day.date(), 400))
        frames.append(log[log.txn_id.isin(chargebacks.txn_id)])
    frauds = pd.concat(frames)
    return frauds[(frauds.country == "DE") & (frauds.channel == "app")]


def first_screen(capsys, flags):
    assert execute(["run", "job.toml", *shlex.split(flags)]) == 1
    screen = capsys.readouterr().out.split("\n\n")[0]
    *sentences, command = screen.splitlines()
    return " ".join(" ".join(sentences).split()), shlex.split(command)


def test_a_failed_run_says_what_broke_where_since_when_and_what_it_costs(approved, run, capsys):
    assert run(JOB + EXPLAIN, "--as-of 2026-03-30").code == 1
    sentences, command = first_screen(capsys, "--as-of 2026-03-31")
    explanation = json.loads(Path("out/result.json").read_text())["explanation"]
    (named,) = explanation["slices"]
    onset = date.fromisoformat(named["onset"])
    assert named["conditions"] == SLICE
    assert abs(onset - month.BREAK) <= timedelta(1)

    now = slice_rows(onset, "2026-03-25")
    before = pd.concat(
        [slice_rows(START, "2026-02-23"), slice_rows("2026-03-12", onset - timedelta(1))]
    )
    usual, recall = (np.mean(rows.risk_score >= 0.5) for rows in (before, now))
    assert (named["expected"], named["value"]) == pytest.approx((usual, recall))
    sentence = (
        f"recall in country=DE, channel=app fell from {usual:.2f} to {recall:.2f} on {onset.day} "
        f"March: {round((usual - recall) * len(now))} more positives missed, worth "
        f"{named['excess_amount']:,.0f} EUR."
    )
    assert f"{sentence} Failing for 2 runs, since that of 30 March." in sentences
    assert sentence in Path("out/summary.md").read_text()

    assert execute(command[1:]) == 0
    assert "Warning" not in capsys.readouterr().out
    listed = pd.read_csv("rows.csv")
    assert set(listed[listed.outcome == "fn"].txn_id) == set(now[now.risk_score < 0.5].txn_id)


def test_without_the_baselines_days_a_slice_is_set_against_the_other_rows(approved, run):
    for day in Path("logs").glob("day=2026-02-*"):
        shutil.rmtree(day)
    explanation = run(JOB + EXPLAIN, "--as-of 2026-03-31").result["explanation"]
    assert (explanation["since"], explanation["slices"][0]["conditions"]) == (None, SLICE)


def test_without_explain_the_worst_gate_comes_first(approved, capsys):
    sentences, command = first_screen(capsys, "--as-of 2026-03-31")
    assert "recall(threshold=0.5) in country=DE, channel=app fell from" in sentences
    assert "This is new in this run." in sentences
    assert execute(command[1:]) == 0
    listed = pd.read_csv("rows.csv")
    frauds = slice_rows("2026-03-12", "2026-03-25")
    assert set(listed[listed.outcome != "fp"].txn_id) == set(frauds.txn_id)


def test_a_passing_run_searches_nothing(approved, run, monkeypatch):
    monkeypatch.setattr(causes, "find_slices", lambda _: pytest.fail("It searched."))
    outcome = run(JOB + EXPLAIN, "--as-of 2026-03-10")
    assert (outcome.code, "explanation" in outcome.result) == (0, False)


def test_a_search_that_is_refused_leaves_the_verdict(approved, run):
    outcome = run(f'{JOB}[explain]\nover = "shop"\n', "--as-of 2026-03-31")
    assert outcome.code == 1
    assert "no column 'shop'" in outcome.result["warnings"][-1]


def test_an_alarm_is_explained_against_the_days_before_it(run):
    month.write_until(date(2026, 3, 5), start=date(2026, 2, 4))
    path = "logs/day=2026-03-04/part.parquet"
    log = pd.read_parquet(path, partitioning=None)
    log.loc[log.channel == "web", "risk_score"] = 0.9
    log.to_parquet(path)
    job = 'source = "logs"\nscore = "risk_score"\ntime = "ts"\nno_labels = true\n[watch]\n'
    explanation = run(job + EXPLAIN, "--as-of 2026-03-05").result["explanation"]
    assert (explanation["metric"], explanation["since"]) == ("alert_rate", "2026-03-04")
    assert explanation["slices"][0]["conditions"] == ["channel=web"]


@pytest.mark.parametrize(
    ("table", "words"),
    [("[explain]\n", "`over` is missing"), ('[explain]\nover = ["a", "A"]\n', "twice")],
)
def test_a_wrong_table_is_refused_before_reading(run, forbid_reading, table, words):
    forbid_reading()
    assert words in run(JOB + table, "--no-baseline").refusal


def test_currency_labels_a_cost(approved, run):
    run(JOB.replace("currency", "costs = { fp = 1000 }\ncurrency"), "--as-of 2026-03-01")
    assert ",000.00 EUR |" in Path("out/summary.md").read_text()
