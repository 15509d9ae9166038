"""Time the gate's works on request, with whichever scoresweep is on the path.

It reads a work's name from each line of its input, and prints the seconds and the answer.
"""

import json
import sys
import time
from functools import partial

import scoresweep as ss
from benchmarks import logs, peers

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


WORKS = {
    "float64": ({}, curve),
    "float32": ({"shape": "float32"}, curve),
    "balanced classes": ({"rate": 0.5}, curve),
    "rounded": ({"shape": "rounded"}, curve),
    "weights": ({"extra": "weight"}, partial(curve, weight="weight")),
    "groups": ({"extra": "group"}, groups),
    "spilling": ({}, spill),
    "an interval and a threshold": ({}, decide),
}

if __name__ == "__main__":
    print(json.dumps(ss.__file__), flush=True)
    for line in sys.stdin:
        recipe, work = WORKS[line.strip()]
        path = logs.log(**recipe)
        start = time.perf_counter()
        answer = work(path)
        print(json.dumps([time.perf_counter() - start, answer]), flush=True)
