import shlex
import tomllib
from datetime import date
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from scoresweep.report import page
from tests.workflows.job import month

ROWS = 2000


@pytest.fixture(autouse=True)
def without_charts(monkeypatch):
    monkeypatch.setattr(page, "render_page", lambda *_: "<!doctype html> - scoresweep</title>")


@pytest.fixture
def columns():
    random = np.random.RandomState(0)
    label = random.uniform(size=ROWS) < 0.2
    return {"score": (random.uniform(size=ROWS) + label) / 2, "label": label}


def written(path="job.toml"):
    return tomllib.loads(Path(path).read_text(encoding="utf-8"))


def follow(cli, outcome):
    """Run the first two commands that `init` prints, and then the job against its baseline."""
    assert outcome.code == 0, outcome.err
    commands = [
        line for line in map(str.strip, outcome.out.splitlines()) if line[:11] == "scoresweep "
    ]
    first, approve, _ = (command.removeprefix("scoresweep ") for command in commands)
    for command in (first, approve):
        step = cli(command)
        assert step.code == 0, step.out + step.err
    return cli(first.replace("--no-baseline", "--json")).json


def test_three_commands_make_a_job_of_logs_and_chargebacks(cli):
    month.write_until(date(2026, 3, 1))
    result = follow(cli, cli("init logs --events chargebacks.parquet"))
    job = written()
    assert job["events"] == {
        "source": "chargebacks.parquet",
        "key": "txn_id",
        "time": "reported_at",
    }
    guessed = [job[key] for key in ("score", "time", "amount", "cluster", "last", "by")]
    assert guessed == ["risk_score", "ts", "amount", "card_id", "30d", ["country", "channel"]]
    assert job["maturity"] in ("5d", "6d")
    assert job["explain"] == {"over": ["country", "channel", "amount"]}
    assert "as_of" not in job
    assert result["passed"] is True
    assert {"signal", "baseline"} <= {key for check in result["requirements"] for key in check}
    assert Path("history/as_of=2026-03-01/metrics.parquet").exists()


@pytest.mark.parametrize("flags", ["", "--no-labels", "--at 'alert_rate<=0.1'", "--predicted flag"])
def test_a_csv_file_with_no_times(cli, columns, flags):
    if "predicted" in flags:
        columns["flag"] = columns["score"] > 0.6
    pd.DataFrame(columns).to_csv("log.csv")
    outcome = cli(f"init log.csv {flags}")
    assert follow(cli, outcome)["passed"] is True
    assert "No column holds a time" in outcome.out
    assert not written().keys() & {"time", "watch", "explain"}


def test_a_log_of_a_few_days_gets_no_monitoring(cli, write, columns):
    write(**columns, day=np.datetime64("2026-03-01") + np.arange(ROWS) % 3)
    assert follow(cli, cli("init log.parquet"))["window"]["days"] == 3
    assert "watch" not in written()


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"p_new": "score"}, "'score' or 'p_new'. Name it with --score"),
        ({"is_fraud": "label"}, "'label' or 'is_fraud'. Name it with --label"),
        ({"label": None, "is_mobile": "label"}, "It may be 'is_mobile'. Name it with --label"),
        ({"label": None, "fraud_flag": "label"}, "Name it with --label"),
        ({"score": None, "age": "score"}, "It may be 'age'. Name it with --score"),
        ({"score": "reversed"}, "--lower-is-positive"),
        ({"paid": "day", "opened": "earlier_day"}, "Name it with --time"),
    ],
)
def test_it_asks_where_a_guess_could_be_wrong(cli, write, columns, changes, words):
    day = np.datetime64("2026-03-01") + np.arange(ROWS) % 20
    sources = columns | {"reversed": -columns["score"], "day": day, "earlier_day": day - 40}
    log = columns | {name: sources.get(source) for name, source in changes.items()}
    write(**{name: values for name, values in log.items() if values is not None})
    assert words in cli("init log.parquet").refusal
    assert not Path("job.toml").exists()


def test_it_asks_for_a_key_that_is_not_plain(cli, write, columns):
    write(score=columns["score"], txn=np.arange(ROWS), order=np.arange(ROWS))
    write("events.parquet", txn=[1, 2], order=[1, 2])
    assert (
        "'txn' or 'order'. Name it with --key"
        in cli("init log.parquet --events events.parquet").refusal
    )


def test_users_text_stays_text(cli, write, columns):
    name = 'a "b"\\\n[watch]\x7f é'
    write("my logs/it's.parquet", **{name: columns["score"], "label": columns["label"]})
    Path("jobs").mkdir()
    line = ["init", "my logs", "--score", name, "--out", "jobs/$(x) y.toml", "--currency", '"\n#']
    assert follow(cli, cli(shlex.join(line)))["currency"] == '"\n#'
    job = written("jobs/$(x) y.toml")
    assert (job["score"], job["source"], "watch" in job) == (name, "../my logs", False)


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("log.parquet --out taken.toml", "never replaced"),
        ("log.parquet --out other.toml", "other-approved, which exists"),
        ("logs --out logs/job.toml", "Name a job file outside it"),
        ("-", "not standard input"),
        ("postgresql://me:secret@127.0.0.1:9/db --sql 'SELECT 1'", "in the environment"),
        ("--sql 'SELECT 1' --out logs/job.toml", "from the job's folder"),
        ("log.parquet --by absent", "absent"),
        ("s3://key:secret@bucket/log?endpoint_override=127.0.0.1:9", "in the environment"),
    ],
)
def test_what_a_job_could_not_use_is_refused(cli, write, columns, line, words):
    write(**columns)
    write("logs/a.parquet", **columns)
    Path("taken.toml").touch()
    Path("other-approved").mkdir()
    assert words in cli(f"init {line}").refusal
    assert [path.read_text() for path in Path().rglob("*.toml")] == [""]


def test_a_job_of_queries(cli):
    month.write_until(date(2026, 3, 1))
    log = "FROM 'logs/**/*.parquet' WHERE ts >= '{start}' AND ts < '{end}'"
    events = "FROM 'chargebacks.parquet'"
    result = follow(cli, cli(shlex.join(["init", "--sql", log, "--event-sql", events])))
    job = written()
    assert (job["sql"], job["score"], "source" in job) == (log, "risk_score", False)
    assert job["events"] == {"sql": events, "key": "txn_id", "time": "reported_at"}
    assert result["passed"] is True


def test_a_job_per_card_and_day_runs_and_has_days(cli, write, columns):
    rows = np.arange(ROWS)
    log = pd.DataFrame(columns).assign(
        card=rows % 97,
        ts=pd.Timestamp("2026-03-01") + pd.to_timedelta(rows // 400, "D"),
        country=np.where(rows % 2, "DE", "FR"),
    )
    log.to_parquet("log.parquet")
    typed = "init log.parquet --per card --per 'day(ts)' --threshold 0.75"
    assert "per" in cli(f"{typed} --over country").refusal
    days = follow(cli, cli(typed))["days"]
    assert "by" not in written()
    cards = log.groupby(["ts", "card"])[["score", "label"]].max()
    caught = (cards.label & (cards.score >= 0.75)).groupby("ts").sum()
    assert [(day["rows"], day["tp"]) for day in days] == [(97, count) for count in caught]


def test_a_flags_query_or_labels_replace_those_of_the_job(cli, write, columns):
    write(score=columns["score"], label=np.where(np.arange(ROWS) < 5, -100, columns["label"]))
    assert cli("init log.parquet --label label --ignore -100").code == 0
    assert cli("eval --job job.toml --no-labels --json").json["rows"] == ROWS
    query = shlex.quote("FROM 'log.parquet' LIMIT 100")
    assert cli(f"eval --job job.toml --sql {query} --json").json["rows"] == 95
