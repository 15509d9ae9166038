"""Paired comparisons and clustered intervals on the daily log: their cost, and beyond memory."""

import sys
from functools import partial
from pathlib import Path

import pytest

import scoresweep as ss
from benchmarks.daily_log import daily_log
from benchmarks.processes import measure

DAYS = 9
MIB, GIB = 1 << 20, 1 << 30
COLUMNS = {"label": "is_fraud", "amount": "amount"}
MODELS = ["champion", "challenger"]


def evaluate(files):
    return ss.evaluate(files, score="champion", **COLUMNS).to_dict()


def compare(files):
    comparison = ss.compare(files, MODELS, **COLUMNS)
    assert comparison.differences["p_value"].null_count == 0
    return comparison.models["champion"].to_dict()


def intervals(files):
    result = ss.evaluate(files, score="champion", cluster="card", **COLUMNS)
    return result.to_dict(intervals=True)


WORKS = {
    "evaluate": (evaluate, None),
    "compare, two models": (compare, {"evaluate": 1 / 5}),
    "cluster, with intervals": (intervals, {"evaluate": 1 / 6}),
}


@pytest.mark.parametrize("who", WORKS)
def test_against_one_evaluation(race, who):
    files = sorted(map(str, Path(daily_log()[0]).glob("*/*.parquet")))[:DAYS]
    work, targets = WORKS[who]
    call = partial(work, files)
    race(f"{DAYS}M rows with amounts", who, call, lambda d: d["metrics"], targets=targets, rounds=5)


BOTH = ["compare", *(f"--score={name}" for name in MODELS)]
COMMANDS = {
    "compare": BOTH,
    "compare by card": [*BOTH, "--cluster=card"],
    "intervals by card": ["eval", "--score=champion", "--cluster=card", "--intervals"],
}


def ends(finished):
    """Return both ends of every interval that a command printed, bootstrapped or not."""
    rows = {row["metric"]: row for row in finished.json.get("differences", [])}
    intervals = rows or finished.json["intervals"]
    return {(name, end): row[end] for name, row in intervals.items() for end in ("low", "high")}


@pytest.mark.parametrize("who", ["in 512 MiB", "in memory"])
@pytest.mark.parametrize("work", COMMANDS)
def test_beyond_memory(race, work, who):
    limit = 8 * GIB if who == "in memory" else 512 * MIB
    flags = [f"--{name}={column}" for name, column in COLUMNS.items()]
    command = [sys.executable, "-m", "scoresweep", *COMMANDS[work], daily_log()[0], *flags]
    call = partial(measure, [*command, "--json", f"--memory-limit={limit}"])
    goals = {} if who == "in memory" else {"targets": {"in memory": 1 / 2.5}, "most_bytes": limit}
    race(f"whole process, {work}, 30M rows and 3M cards", who, call, ends, rounds=3, **goals)
