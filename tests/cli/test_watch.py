import shutil
from pathlib import Path
from xml.etree import ElementTree

import pytest

from tests.workflows.watch.days import daily_log, on, watch

WATCH = "watch logs --score p --time day --as-of 2026-03-30 --by shop --threshold 0.9"


def partitioned(log):
    log.rename(columns={"ts": "day"}).to_parquet("logs", partition_cols=["day"], index=False)


def test_a_healthy_day_and_then_a_partition_that_never_arrives(cli):
    partitioned(log := daily_log())
    done = cli(WATCH)
    assert (done.code, done.lines[0]) == (0, "NO ALARM on 2026-03-29: 16 checks passed")
    assert "day volume no score flagged at 0.9 psi" in done.lines
    assert done.lines[-1].startswith(f"2026-03-29 Sun {on(log).sum():,} 0.0000 ")
    assert cli(f"{WATCH} --json").json == watch(log, by="shop", thresholds=[0.9]).to_dict()

    shutil.rmtree("logs/day=2026-03-29")
    done = cli(WATCH)
    assert (done.code, done.lines[0]) == (1, "ALARM on 2026-03-29: 4 of 4 checks failed")
    alarm = cli(f"{WATCH} --json").json["alarms"][0]
    assert done.lines[2] == f"(all) volume fell to 0 {alarm['low']:,.0f} to {alarm['high']:,.0f}"
    assert (alarm["key"], done.lines[-1]) == ({}, "2026-03-29 Sun 0 - - -")


def test_a_csv_with_a_filter_and_too_few_days(cli):
    daily_log(days=5).to_csv("log.csv", sep=";", decimal=",")
    done = cli("watch log.csv --score p --time ts --as-of 2026-03-30 --decimal , --where shop=c")
    assert (done.code, done.lines[0]) == (1, "NOT JUDGED: 2026-03-29, so the run fails")
    assert "needs 14 earlier days: give a longer last (--last)" in " ".join(done.lines)


def test_users_text_stays_text(cli):
    pytest.importorskip("altair")
    shop = "\x1b[2J</script><b>"
    log = daily_log({"a": 300, shop: 300})
    log[~on(log, shop=shop)].to_parquet("log.parquet")
    done = cli("watch log.parquet --score p --time ts --as-of 2026-03-30 --by shop --report r.html")
    assert (done.code, done.lines[-1]) == (1, "Wrote r.html")
    assert "\x1b" not in done.out
    assert r"shop=\x1b[2J</script><b> volume fell to 0" in " ".join(done.lines)
    assert "</script><b>" not in Path("r.html").read_text()


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("--score p_fraud", "--time"),
        ("--score p_fraud --time ts --label is_fraud", "--label"),
        ("--score p_fraud --time ts --confidence 99", "confidence"),
        ("--score p_fraud --time ts --threshold nan", "must be a number"),
        ("--score p_frod --time ts", "p_fraud"),
        ("--score p_fraud --time ts --report $DATA/fraud_log.parquet", "input"),
    ],
)
def test_refusals(cli, flags, words):
    assert words in cli(f"watch $DATA/fraud_log.parquet {flags}").refusal


def test_strict_fails_what_is_not_judged_in_every_medium(cli):
    log = daily_log({"a": 300, "tiny": 3})
    log.to_parquet("log.parquet")
    line = "watch log.parquet --score p --time ts --as-of 2026-03-30 --by shop --threshold 0.9"
    assert (cli(line).code, cli(f"{line} --json").json["passed"]) == (0, True)
    done = cli(f"{line} --strict --report r.xml --report r.md")
    assert (done.code, done.lines[0]) == (1, "FAILED: strict, and 4 checks not judged")
    assert Path("r.md").read_text().startswith("### FAILED: strict")
    suite = ElementTree.parse("r.xml").find("testsuite")
    assert (suite.get("tests"), suite.get("failures")) == ("12", "4")
    assert watch(log, by="shop", thresholds=0.9, strict=True).passed is False
