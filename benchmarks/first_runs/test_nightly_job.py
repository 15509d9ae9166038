"""The nightly job in a fresh container: join, window, groups, baseline, gates and report."""

from functools import partial

import pytest

from benchmarks.contenders import nightly_job
from benchmarks.daily_log import daily_log
from benchmarks.tables.published import JOB

pytestmark = pytest.mark.first_runs

SCRIPTS = {"floor": "floor", "Polars script": "polars"}
SETTINGS = {"run": "", "run, sweeps = true": "sweeps = true\n"}
TARGETS = {
    "run": {"Polars script": 2.5},
    "run, sweeps = true": {"Polars script": 1.4, "floor": 1 / 4.5},
    "eval": {"Polars script": 2.5, "floor": 1 / 1.8},
}
CHECKS = 62
"""One gate judges all rows, and the other all rows and 60 groups."""


@pytest.mark.parametrize("who", [*SCRIPTS, *TARGETS])
def test_the_nightly_job(race, benchmark, installed, scratch, who):
    if who in SCRIPTS:
        command = [installed.python, nightly_job.__file__, SCRIPTS[who], *daily_log()]
    elif who == "eval":
        command = [installed.scoresweep, *nightly_job.evaluation(*daily_log()), "--json"]
    else:
        job = scratch / "job.toml"
        job.write_text(SETTINGS[who] + nightly_job.job(*daily_log()))
        installed.run([installed.scoresweep, *nightly_job.first_run(job)])
        command = [installed.scoresweep, "run", job, "--json"]

    def answer(done):
        return done.json if who in SCRIPTS else nightly_job.figures(done.json)

    call = partial(installed.measure, command)
    done = race(JOB, who, call, answer, targets=TARGETS.get(who), rounds=3)
    if who in SETTINGS:
        assert len(done.json["requirements"]) == CHECKS
        files = [path for path in (scratch / "out").rglob("*") if path.is_file()]
        benchmark.extra_info["written_bytes"] = sum(path.stat().st_size for path in files)
