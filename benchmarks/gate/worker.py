"""Time the gate's workloads on request, with whichever scoresweep is on the path.

It reads a workload's name from each line of its input, and prints the seconds and the answer.
"""

import io
import json
import os
import sys
import tempfile
import time
from contextlib import redirect_stdout
from functools import cache, partial
from pathlib import Path

import pyarrow.parquet as pq

import scoresweep as ss
from benchmarks import logs
from benchmarks.contenders import nightly_job, peers
from benchmarks.daily_log import daily_log
from scoresweep.cli import execute

COLUMNS = {"score": "score", "label": "label"}


def curve(path, **extra):
    return peers.scoresweep(path, **extra)[1]["roc_auc"]


def groups(path):
    return ss.evaluate_by(path, "group", **COLUMNS).table()["roc_auc"][0].as_py()


def spill(path):
    return ss.evaluate(path, memory_limit="400MiB", **COLUMNS).roc_auc


def decide(path):
    result = ss.evaluate(path, **COLUMNS)
    result.interval("average_precision", replicates=200)
    return result.best("recall", ["precision>=0.5"]).threshold


def printed(arguments):
    with redirect_stdout(output := io.StringIO()):
        assert execute([*arguments, "--json"]) == 0
    return json.loads(output.getvalue())


def curve_file(path):
    with tempfile.TemporaryDirectory() as folder:
        file = f"{folder}/curve.parquet"
        printed(["eval", path, "--score", "score", "--label", "label", "--curve", file])
        return pq.read_metadata(file).num_rows


@cache
def small_job():
    """Return the folder of a job on 1.5M rows, with a baseline that this package has made."""
    folder = tempfile.TemporaryDirectory()
    job = Path(folder.name, "job.toml")
    job.write_text(nightly_job.job(*daily_log(50_000)))
    printed(nightly_job.first_run(job))
    return folder


def run_job(folder):
    return printed(["run", f"{folder.name}/job.toml"])["metrics"][nightly_job.METRIC]


WORKS = {
    "float64": ({}, curve),
    "float32": ({"shape": "float32"}, curve),
    "balanced classes": ({"rate": 0.5}, curve),
    "rounded": ({"shape": "rounded"}, curve),
    "weights": ({"extra": "weight"}, partial(curve, weight="weight")),
    "groups": ({"extra": "group"}, groups),
    "spilling": ({}, spill),
    "an interval and a threshold": ({}, decide),
    "the curve file": ({"rows": logs.ROWS // 4}, curve_file),
    "the nightly job": (None, run_job),
}

if __name__ == "__main__":
    os.fsync = lambda _: None  # A shared machine's disk varies more than the gate allows.
    print(json.dumps(ss.__file__), flush=True)
    for line in sys.stdin:
        recipe, work = WORKS[line.strip()]
        path = small_job() if recipe is None else logs.log(**recipe)
        start = time.perf_counter()
        answer = work(path)
        print(json.dumps([time.perf_counter() - start, answer]), flush=True)
