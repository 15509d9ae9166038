"""With --job, a command gives what it gives with the job's keys typed as flags."""

from pathlib import Path

import pytest

from tests.cli.conftest import DATA

JOB = f"""
source = "{DATA}/fraud_log.parquet"
score = "p_fraud"
time = "ts"
as_of = 2026-04-01
maturity = "60d"
last = "20d"
amount = "amount"
costs = {{ fp = 5, fn_amount = 1 }}
where = "country!=NL"
by = ["channel", "month(ts)"]
thresholds = [0.31, 0.6]
require = ["roc_auc >= 0.999"]
[events]
source = "../chargebacks.parquet"
key = "txn_id"
time = "reported_at"
[watch]
last = "20d"
confidence = 0.9
[explain]
over = ["country", "channel"]
"""
ROWS = "$DATA/fraud_log.parquet --score p_fraud --time ts --as-of 2026-04-01 --where country!=NL"
WINDOW = f"{ROWS} --maturity 60d --last 20d --amount amount"
LOG = f"{WINDOW} --events chargebacks.parquet --key txn_id --event-time reported_at"
COSTS = "--costs fp=5,fn_amount=1"
GROUPS = f"{COSTS} --by channel --by 'month(ts)'"
POINTS = "--threshold 0.31 --threshold 0.6"


@pytest.fixture(autouse=True)
def job(cli):
    Path("jobs").mkdir()
    Path("jobs/job.toml").write_text(JOB)
    Path("chargebacks.parquet").symlink_to(DATA / "chargebacks.parquet")


@pytest.mark.parametrize(
    ("command", "more", "typed"),
    [
        ("eval", "", f"{LOG} {GROUPS} {POINTS}"),
        ("eval", "--by country --threshold 0.2", f"{LOG} {COSTS}"),
        ("eval", "--at 'alerts<=50'", f"{LOG} {GROUPS}"),
        ("eval", "--label is_fraud", f"{WINDOW} {GROUPS} {POINTS}"),
        ("choose", "--best cost", f"{LOG} {COSTS}"),
        ("compare", "--score p_challenger --metric roc_auc", f"{LOG} {GROUPS} {POINTS}"),
        ("watch", "", f"{ROWS} --last 20d --confidence 0.9 --by channel {POINTS}"),
        ("explain", "", f"{LOG} --over country --over channel --threshold 0.31"),
    ],
)
def test_the_keys_stand_for_their_flags(cli, command, more, typed):
    with_job = cli(f"{command} --job jobs/job.toml {more} --json").json
    with_flags = cli(f"{command} {typed} {more} --json").json
    for document in (with_job, with_flags):
        document.pop("eval_arguments", None)  # It spells the paths as they were given.
    assert with_job == with_flags


@pytest.mark.parametrize(
    ("keys", "text"),
    [
        ('header = true\nscore = "p"\nlabel = "y"', "p,y\n1,1\n2,0\n"),
        ('header = false\nscore = "column1"\nlabel = "column2"', "1,1\n2,0\n"),
    ],
)
def test_switches_keep_their_meaning(cli, keys, text):
    Path("log.csv").write_text(text)
    Path("csv.toml").write_text(f'source = "log.csv"\nlower_is_positive = true\n{keys}\n')
    assert cli("eval --job csv.toml --json").json["metrics"]["roc_auc"] == 1


def test_a_jobs_queries_start_from_its_folder(cli, write):
    write("jobs/log.parquet", p=[0.9, 0.2, 0.1], txn=[1, 2, 3])
    query = "FROM 'log.parquet'"
    Path("jobs/sql.toml").write_text(
        f'sql = "{query}"\nscore = "p"\n[events]\nsql = "{query} WHERE txn = 2"\nkey = "txn"\n'
    )
    assert cli("eval --job jobs/sql.toml --json").json["metrics"]["roc_auc"] == 0.5


def test_a_source_replaces_the_jobs(cli):
    assert "absent.parquet" in cli("eval absent.parquet --job jobs/job.toml").refusal


def test_a_wrong_job_is_refused_by_its_name(cli):
    Path("wrong.toml").write_text(f"scor = 1\n{JOB}")
    assert "wrong.toml: There is no key 'scor'" in cli("eval --job wrong.toml").refusal
    assert "Missing argument" in cli("eval --score p").refusal
