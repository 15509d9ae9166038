"""Beyond memory, and beyond one process. Each roc_auc must be the in-memory one, bit for bit."""

import shutil
import tempfile
from functools import partial

import pytest

import scoresweep as ss
from benchmarks import answers, logs
from benchmarks.processes import Failed, evaluation, measure, peer
from tests.engine.dask.local_cluster import cluster

ROWS = 10 * logs.ROWS
BILLION = 10 * ROWS
MIB, GIB = 1 << 20, 1 << 30
PEER_SECONDS = 900


def counts(document):
    point = document["points"][0]
    exact = {"roc_auc": document["metrics"]["roc_auc"], "tp": point["tp"], "fp": point["fp"]}
    return exact | {name: document[name] for name in ("rows", "positives", "distinct_scores")}


def printed_counts(finished):
    return counts(finished.json)


@pytest.mark.parametrize("who", ["in 512 MiB", "in memory"])
def test_spill(race, who):
    limit = 8 * GIB if who == "in memory" else 512 * MIB
    call = partial(measure, evaluation(logs.log(ROWS), "--memory-limit", limit))
    goals = {} if who == "in memory" else {"targets": {"in memory": 1 / 2}, "most_bytes": limit}
    race("whole process, 100M rows, spilling", who, call, printed_counts, rounds=3, rel=0, **goals)


@pytest.fixture(scope="module")
def dask():
    with cluster(workers=2) as running:
        yield running


@pytest.mark.parametrize("who", ["two Dask workers", "two threads"])
def test_dask(race, dask, who):
    def run():
        return ss.evaluate(path, score="score", label="label", **options).to_dict()

    path = logs.log(ROWS)
    local = who == "two threads"
    options = {"threads": 2} if local else {"scheduler": dask.client}
    targets = None if local else {"two threads": 1 / 3}
    race("evaluate, 100M rows", who, run, counts, targets=targets, rounds=3, rel=0)


@pytest.mark.parametrize("rows", [logs.ROWS, ROWS])
def test_the_memory_of_a_dask_client(race, dask, rows):
    call = partial(measure, evaluation(logs.log(rows), "--scheduler", dask.address))
    race("Dask's client", f"{rows // 10**6}M rows", call, lambda _: {}, rounds=1)


@pytest.fixture(scope="module")
def billion():
    # The file takes 8 GB and our spill files 16; DuckDB's take more.
    if shutil.disk_usage(tempfile.gettempdir()).free < 50 * GIB:
        pytest.skip(f"{tempfile.gettempdir()} has less than 50 GiB free")
    return logs.log(BILLION)


@pytest.mark.billion
@pytest.mark.parametrize("who", ["scoresweep", "100M rows"])
def test_a_billion_rows(race, billion, who):
    ours = who == "scoresweep"
    call = partial(measure, evaluation(billion if ours else logs.log(ROWS), "--memory-limit", GIB))
    done = race(
        "whole process, 1B rows in 1 GiB",
        who,
        call,
        answers.of_process if ours else lambda _: {},
        targets={"100M rows": 1 / 15, "DuckDB": 1, "Polars": 1} if ours else None,
        most_bytes=GIB,
        rounds=1 if ours else 3,
    )
    if ours:
        # The sort holds about 10 bytes a row, though it plans for 19.
        held = measure(evaluation(billion, "--memory-limit", 24 * GIB))
        assert printed_counts(done) == printed_counts(held)


@pytest.mark.billion
@pytest.mark.parametrize("who", ["DuckDB", "Polars"])
def test_peers_on_a_billion_rows(race, benchmark, billion, tmp_path, who):
    def run():
        command = peer(f"{who.lower()}_out_of_core", billion)
        try:
            return answers.of_process(measure(command, GIB, PEER_SECONDS, TMPDIR=str(tmp_path)))
        except Failed as failure:
            benchmark.extra_info["failed"] = str(failure)
            return {}
        finally:
            shutil.rmtree(tmp_path)

    race("whole process, 1B rows in 1 GiB", who, run, rounds=1)
