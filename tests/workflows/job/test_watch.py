"""A job's [watch] table, and its gates on psi."""

from pathlib import Path

import pytest

import scoresweep as ss
from scoresweep.cli import execute
from tests.workflows.job.shops import FIRST, gate
from tests.workflows.watch.days import daily_log, on, watch

JOB = """
source = "log.parquet"
score = "p"
label = "y"
time = "ts"
as_of = 2026-03-30
maturity = "20d"
last = "5d"
where = "shop!=c"
by = ["shop"]
thresholds = [0.9]
"""
GATED = f'{JOB}baseline = "approved"\nsweeps = true\n'


def write(log):
    """Young rows have no label yet."""
    log.assign(y=(log.p * (log.index % 3) > 0.8).mask(on(log, *range(20)))).to_parquet(
        "log.parquet"
    )


def test_the_checks_join_the_requirements_whatever_the_maturity(run):
    write(log := daily_log())
    done = run(f'{JOB}require = "roc_auc > 0.5"\n[watch]')
    assert (done.code, done.result["warnings"]) == (0, [])
    assert [entry["passed"] for entry in done.result["requirements"]] == [True] * 13

    write(log := log[~on(log, shop="b")])
    done = run(f'{JOB}[watch]\nlast = "22d"\nconfidence = 0.9')
    options = {"where": "shop!=c", "by": "shop", "last": "22d", "confidence": 0.9}
    expected = watch(log, thresholds=[0.9], **options).to_dict()["alarms"]
    failed = [entry for entry in done.result["requirements"] if entry["passed"] is False]
    assert (done.code, expected[-1]["key"]) == (1, {"shop": "b"})
    assert [{name: entry.get(name, {}) for name in expected[0]} for entry in failed] == expected
    assert done.result["provenance"]["options"]["watch"] == {"last": "22d", "confidence": 0.9}
    usual = f"{failed[-1]['low']:.0f} to {failed[-1]['high']:.0f} for 2026-03-29"
    assert all(usual in Path("out", name).read_text() for name in ("junit.xml", "summary.md"))
    assert 'classname="job.watch"' in Path("out/junit.xml").read_text()


def test_what_is_not_judged_says_so(run):
    write(daily_log())
    done = run(JOB.replace('["shop"]', '["week(ts)"]') + "[watch]\nlast = 7")
    assert {entry["reason"] for entry in done.result["requirements"]} == {"under 14 earlier days"}
    assert (done.code, "longer last" in Path("out/summary.md").read_text()) == (1, True)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (f"{JOB}[watch]\nlats = 3", "[watch]: There is no key 'lats'. Did you mean 'last'?"),
        (f"{JOB}[watch]\nconfidence = 99", "[watch]: `confidence` must lie"),
        (f"{JOB}watch = true", "`watch` must be a table"),
        ('source = "log"\nscore = "p"\nlabel = "y"\n[watch]', "needs the job's `score` and `time`"),
        (GATED + gate("psi", max_rise=0.1, confidence=0.9), "psi takes no `confidence`"),
        (GATED + gate("psi", max_drop=0.1), "psi takes no `max_drop`"),
        (f'{JOB}require = "psi < 0.1"', "psi needs a reference"),
    ],
)
def test_refusals(run, forbid_reading, text, words):
    forbid_reading()
    assert words in run(text).refusal


def test_a_gate_on_psi(run):
    write(log := daily_log())
    assert run(GATED, FIRST).code == 0
    text = GATED + gate("psi", max_rise=0.1) + gate("PSI", max_rise=0.1, per_group=True)
    assert {entry["value"] for entry in run(text).gates.values()} == {0}

    log.loc[log.shop == "b", "p"] **= 2
    write(log.replace({"shop": {"c": "new"}}))
    done = run(text)
    verdicts = {shop: entry["passed"] for shop, entry in done.gates.items()}
    assert (done.code, verdicts) == (1, {"b": False, None: True, "a": True, "new": None})
    for shop, name in ((None, "sweep"), ("b", "groups/2")):
        value = ss.load(f"out/{name}.parquet").psi(f"approved/{name}.parquet")
        keys = ("value", "baseline", "change", "extra_missed")
        assert [done.gates[shop][key] for key in keys] == [value, 0, value, None]
    # A run with such gates is a baseline like any other.
    assert execute(["approve", "job.toml", "--accept-failures"]) == 0
    assert ss.run("job.toml").passed


def test_a_baseline_with_one_bin_fails_the_gate_and_says_why(run):
    write(daily_log().assign(p=0.5))
    run(GATED, FIRST)
    entry = run(GATED + gate("psi", max_rise=0.1)).gates[None]
    assert (entry["passed"], "only one bin" in entry["reason"]) == (False, True)
