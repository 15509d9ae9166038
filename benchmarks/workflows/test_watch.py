"""Monitoring 29 days of 1M rows in 60 groups, against decoding its four columns."""

import os
import sys
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from functools import partial
from pathlib import Path

import pyarrow.parquet as pq
import pytest

import scoresweep as ss
from benchmarks.daily_log import FIRST_DAY, daily_log
from benchmarks.processes import measure

WORK = "watch, 29M rows in 60 groups"
BY = ["country", "channel"]
AS_OF = FIRST_DAY + timedelta(30)


def floor(log):
    """Only decode, a file to a thread."""

    def decode(path):
        with pq.ParquetFile(path, pre_buffer=False, read_dictionary=BY) as file:
            columns = ["ts", "champion", *BY]
            return sum(map(len, file.iter_batches(1 << 18, columns=columns, use_threads=False)))

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        return {"rows": sum(pool.map(decode, sorted(Path(log).rglob("*.parquet"))[-29:]))}


def by_scoresweep(log):
    return figures(ss.watch(log, score="champion", time="ts", by=BY, as_of=AS_OF).to_dict())


def figures(document):
    assert (document["checks"], document["alarms"]) == (61 * 5, [])
    return {"rows": document["rows"], "psi": sum(day["psi"] for day in document["days"])}


@pytest.mark.parametrize("who", ["floor", "scoresweep"])
def test_watch(race, who):
    call = partial(floor if who == "floor" else by_scoresweep, daily_log()[0])
    race(WORK, who, call, targets=None if who == "floor" else {"floor": 1 / 3}, rounds=5)


def test_watch_in_bounded_memory(race):
    command = [sys.executable, "-m", "scoresweep", "watch", daily_log()[0], "--json"]
    command += ["--score", "champion", "--time", "ts", "--as-of", AS_OF, "--memory-limit", "512MiB"]
    race(
        WORK,
        "held to 512 MiB",
        partial(measure, [*command, *(f"--by={column}" for column in BY)]),
        lambda done: figures(done.json),
        most_bytes=512 << 20,
        rounds=1,
    )
