"""What a second thread gives."""

import hashlib
from concurrent.futures import ThreadPoolExecutor

import pytest

import scoresweep as ss
from benchmarks import logs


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
