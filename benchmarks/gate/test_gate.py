"""Fail on a slowdown. Each ratio is of runs that take turns, so it holds on any machine."""

import compileall
import json
import operator
import os
import shutil
import subprocess
import sys
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from statistics import median
from tempfile import mkdtemp
from time import perf_counter

import pytest

from benchmarks import logs, wheel
from benchmarks.contenders import peers
from benchmarks.gate.worker import WORKS
from benchmarks.processes import evaluation, measure
from scoresweep.kernels.processors import runnable_levels
from tests.compatibility.history import ROOT, export

pytestmark = pytest.mark.gate

MOST_SLOWDOWN = 1.4
"""Halfway, in ratio, between no change and twice the time."""
GAINS = {"the curve file": 0.65, "the nightly job": 0.7, "a first run": 0.7}
"""The share of the baseline's time that a work is known to take, so that it cannot slip back."""
LEAST_LEAD = 3
"""Over Polars. Loose, since it varies with the CPU; it stops small slowdowns from adding up."""


@contextmanager
def worker(source):
    """Yield a function that does a work with the package in `source`: its seconds and answer."""
    with subprocess.Popen(
        [sys.executable, "-m", "benchmarks.gate.worker"],
        cwd=ROOT,
        env=os.environ | {"PYTHONPATH": str(source)},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    ) as process:

        def run(work):
            print(work, file=process.stdin, flush=True)
            return json.loads(process.stdout.readline())

        assert Path(json.loads(process.stdout.readline())).is_relative_to(source)
        yield run


@pytest.fixture(scope="module")
def baseline_source(tmp_path_factory):
    commit = Path(__file__).with_name("baseline.txt").read_text().split()[-1]
    return export(commit, tmp_path_factory.mktemp("baseline")) / "src"


@pytest.fixture(scope="module")
def trees(baseline_source):
    with worker(ROOT / "src") as ours, worker(baseline_source) as baseline:
        yield ours, baseline


def time_ratio(benchmark, candidate, reference, rounds):
    """Return the median ratio of the times of two functions that give (seconds, answer)."""
    candidate_runs, reference_runs = [], []
    benchmark.pedantic(
        lambda: candidate_runs.append(candidate()),
        setup=lambda: reference_runs.append(reference()),
        rounds=rounds,
        warmup_rounds=1,
    )
    candidate_seconds, candidate_answers = zip(*candidate_runs, strict=True)
    reference_seconds, reference_answers = zip(*reference_runs, strict=True)
    assert candidate_answers[-1] == pytest.approx(reference_answers[-1], rel=1e-9)
    # The first run of each only warms up.
    ratio = median(map(operator.truediv, candidate_seconds[1:], reference_seconds[1:]))
    benchmark.extra_info["time_ratio"] = ratio
    return ratio


@pytest.mark.parametrize("work", WORKS)
def test_no_slower_than_the_baseline(benchmark, trees, work):
    ours, baseline = trees
    rounds = 5 if work == "the nightly job" else 13
    ratio = time_ratio(benchmark, partial(ours, work), partial(baseline, work), rounds)
    assert ratio <= MOST_SLOWDOWN * GAINS.get(work, 1)


@pytest.mark.skipif(not runnable_levels(), reason="the wheel has no kernels for this machine")
def test_a_first_run_from_the_wheel_beats_the_baselines_later_runs(
    benchmark, baseline_source, tmp_path
):
    def timed(source, variables):
        start = perf_counter()
        done = measure(evaluation(path), **variables | {"PYTHONPATH": str(source)})
        return perf_counter() - start, done.json["metrics"]["roc_auc"]

    def first_run():
        return timed(unpacked, wheel.at_home(Path(mkdtemp(dir=tmp_path))))

    path = logs.log(logs.ROWS // 4)
    unpacked = tmp_path / "unpacked"
    shutil.unpack_archive(wheel.build(tmp_path), unpacked, "zip")
    for source in (unpacked, baseline_source):
        compileall.compile_dir(source, quiet=2)  # as pip does
    ratio = time_ratio(benchmark, first_run, partial(timed, baseline_source, {}), rounds=7)
    assert ratio <= MOST_SLOWDOWN * GAINS["a first run"]


def test_well_ahead_of_polars(benchmark):
    def timed(contender):
        path = logs.log()
        start = perf_counter()
        roc_auc = contender(path)[1]["roc_auc"]
        return perf_counter() - start, roc_auc

    ours = partial(timed, peers.scoresweep)
    polars = partial(timed, peers.polars)
    assert time_ratio(benchmark, ours, polars, rounds=5) <= 1 / LEAST_LEAD
