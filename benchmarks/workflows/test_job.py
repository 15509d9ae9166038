"""A job whose gate tests each of many groups, as a whole process."""

import sys
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from benchmarks import logs
from benchmarks.processes import measure

PROGRAM = [sys.executable, "-m", "scoresweep"]
GROUPS = 10_000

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
