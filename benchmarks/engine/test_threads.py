"""The whole process, as a nightly job pays for it; and what a second thread gives."""

import hashlib
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import count

import pytest

import scoresweep as ss
from benchmarks import answers, logs
from benchmarks.processes import evaluation, measure, peer


@pytest.mark.parametrize("who", ["scoresweep", "Polars"])
@pytest.mark.parametrize(("rows", "target"), [(logs.ROWS, 1), (10 * logs.ROWS, 3)])
def test_process(race, rows, target, who):
    path = logs.log(rows)
    ours = who == "scoresweep"
    race(
        f"whole process, {rows // 10**6}M rows",
        who,
        partial(measure, evaluation(path) if ours else peer("polars_without_curve", path)),
        answer=answers.of_process,
        targets={"Polars": target} if ours else None,
        most_bytes=12 * rows if ours and rows > logs.ROWS else None,
        rounds=7 if rows == logs.ROWS else 3,
    )


@pytest.mark.parametrize("cache", ["empty cache", "warm cache"])
def test_first_run(race, tmp_path, cache):
    runs = count()

    def run():
        folder = tmp_path / str(next(runs) if cache == "empty cache" else 0)
        return measure(evaluation(logs.log()), NUMBA_CACHE_DIR=str(folder))

    targets = {"warm cache": "+5"} if cache == "empty cache" else None
    race(
        "whole process, first run", cache, run, answer=answers.of_process, targets=targets, rounds=5
    )


@pytest.mark.parametrize("threads", ["one thread", "two threads"])
def test_threads(race, threads):
    def run():
        result = ss.evaluate(path, score="score", label="label", threads=2 if two else 1)
        return {"thresholds": len(result.curve(["threshold", "tp", "fp"])), "auc": result.roc_auc}

    path = logs.log()
    two = threads == "two threads"
    race("curve, threads", threads, run, targets={"one thread": 1.7} if two else None, rounds=25)


@pytest.mark.parametrize("threads", ["one thread", "two threads"])
def test_what_the_machine_gives_two_threads(race, threads):
    """A control: work of about the same length that shares nothing, and so should take half."""

    def run():
        with ThreadPoolExecutor(2 if two else 1) as pool:
            return {"blocks": len(list(pool.map(hashlib.md5, [block] * 8)))}

    block = bytes(1 << 24)
    two = threads == "two threads"
    targets = {"one thread": 1.7} if two else None
    race("control, hashing only", threads, run, targets=targets, rounds=25)
