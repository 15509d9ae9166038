"""The nightly job, as a whole process: join, window, groups, gates, saved sweeps and report."""

import sys
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from benchmarks import logs
from benchmarks.contenders import nightly_job
from benchmarks.daily_log import daily_log
from benchmarks.processes import measure

PROGRAM = [sys.executable, "-m", "scoresweep"]
SCRIPTS = {"floor": "floor", "Polars script": "polars"}
TARGETS = {
    "run": {"Polars script": 1.4, "floor": 1 / 4.5},
    "run, sweeps = false": {"Polars script": 1.4, "floor": 1 / 4.5},
    "eval": {"Polars script": 1.4, "floor": 1 / 1.8},
}
GROUPS = 10_000


@pytest.fixture(scope="module")
def jobs(tmp_path_factory):
    """A folder with the job, the same without sweeps, and their baseline."""
    folder = tmp_path_factory.mktemp("jobs")
    text = nightly_job.job(*daily_log())
    (folder / "run").write_text(f"sweeps = true\n{text}")
    (folder / "run, sweeps = false").write_text(text)
    measure([*PROGRAM, *nightly_job.first_run(folder / "run"), "--json"])
    yield folder
    for path in folder.rglob("*.parquet"):
        path.unlink()


@pytest.mark.parametrize("who", [*SCRIPTS, *TARGETS])
def test_the_nightly_job(race, jobs, who):
    def answer(done):
        if who.startswith("run"):
            assert [check["passed"] for check in done.json["requirements"]] == [True] * 62
        return done.json if who in SCRIPTS else nightly_job.figures(done.json)

    if who in SCRIPTS:
        command = [sys.executable, nightly_job.__file__, SCRIPTS[who], *daily_log()]
    else:
        arguments = nightly_job.evaluation(*daily_log()) if who == "eval" else ["run", jobs / who]
        command = [*PROGRAM, *arguments, "--json"]
    race(
        "the nightly job",
        who,
        partial(measure, command),
        answer,
        targets=TARGETS.get(who),
        rounds=3,
    )


MANY = """
source = "log.parquet"
score = "score"
label = "label"
by = "merchant"
baseline = "approved"
[[gate]]
metric = "recall(threshold=0.1)"
max_drop = 0.05
confidence = 0.95
per_group = true
"""


@pytest.mark.parametrize("who", ["eval", "run"])
def test_a_gate_on_many_groups(race, tmp_path, who):
    log = logs.table(200 * GROUPS, rate=0.1)
    merchants = np.random.default_rng(1).integers(0, GROUPS, len(log))
    pq.write_table(log.append_column("merchant", pa.array(merchants)), tmp_path / "log.parquet")
    job = tmp_path / "job.toml"
    job.write_text(MANY)
    columns = ["--score", "score", "--label", "label", "--by", "merchant"]
    command = [*PROGRAM, "eval", tmp_path / "log.parquet", *columns, "--json"]
    if who == "run":
        measure([*PROGRAM, "run", job, "--no-baseline", "--out", tmp_path / "approved", "--json"])
        command = [*PROGRAM, "run", job, "--json"]
    race(
        f"a tested gate on {GROUPS:,} groups",
        who,
        partial(measure, command),
        lambda done: {"areas": sum(group["metrics"]["roc_auc"] for group in done.json["groups"])},
        targets={"eval": f"+{1.5e-3 * GROUPS:g}"} if who == "run" else None,
        rounds=2,
    )
