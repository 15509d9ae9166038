"""Print the figures of a small workload that runs every kernel, and the kernels that it missed."""

import json
import sys
import tempfile
from unittest import mock

import numpy as np
import pyarrow as pa
import pyarrow.csv

import scoresweep as ss
from scoresweep.io.formats import csv
from scoresweep.kernels.prebuild import all_kernels
from tests.logs import COLUMNS, fraud_log, shrunk

ROWS = 900


def curve(source, **options):
    result = ss.evaluate(source, threads=1, **options)
    return [result.roc_auc, result.average_precision, result.ks, result.curve().to_pydict()]


def figures():
    log = fraud_log(ROWS, rate=0.2)
    numbers = np.arange(ROWS)
    table = pa.table(
        log
        | {
            "logit": (np.log(log["score"]) + 4).astype(np.float32),
            "band": np.where(numbers % 2, 0.01 + 1e-12 * log["score"], log["score"]),
            "id": [f"transaction-{i}" for i in numbers],
            "card": [f"c{i % 70}" for i in numbers],
        }
    )
    sized = COLUMNS | {"weight": "weight", "amount": "amount"}
    events = ss.Events(table.filter(log["label"]).select(["id"]), key="id")
    with shrunk(range_rows=50, span_rows=400):
        results = [
            curve(table, **COLUMNS),
            curve(table, **sized),
            curve(table, score="logit", label="label", amount="amount"),
            curve(table, score="band", label="label"),
            curve(table, score="score", events=events),
            curve(table, unknown="shop=2", **sized),
            curve(table, per="card", amount="amount", **COLUMNS),
            ss.evaluate_by(table, ["shop", "card"], threads=1, **sized).table().to_pydict(),
        ]
    with tempfile.TemporaryDirectory() as folder, mock.patch.object(csv, "BLOCK_BYTES", 1 << 15):
        path = f"{folder}/log.csv"
        pyarrow.csv.write_csv(table, path)
        results.append(curve(path, **COLUMNS))
    coded = table.append_column("side", pa.array(numbers % 2))
    results.append(
        ss.evaluate_by(coded, ["shop", "side"], threads=1, **COLUMNS).table().to_pydict()
    )
    dated = table.append_column("day", [np.datetime64("2026-03-01") + numbers % 3])
    by_day = ss.evaluate_by(dated, "shop", time="day", threads=1, **sized)
    results.append(by_day.table(metrics=["recall(top_per_day=3)"]).to_pydict())
    results.append(len(ss.evaluate(table, threads=1, **COLUMNS).outcomes(0.5).read_all()))
    for cluster in (None, "card"):
        result = ss.evaluate(table, cluster=cluster, threads=1, **COLUMNS)
        for metric in ("average_precision", "recall(threshold=0.1)", "recall(fpr<=0.1)"):
            interval = result.interval(metric, replicates=100)
            results.append([interval.low, interval.high])
        results.append(result.best("recall", ["precision>=0.5"], confidence=0.9).threshold)
    with shrunk(range_rows=50, span_rows=400):
        pair = ss.compare(table, ["score", "logit"], label="label", replicates=140, threads=1)
    results.append(pair.differences.to_pydict())
    scores = np.random.default_rng(0).random((300, 3))
    results.append(
        ss.evaluate_classes(label=numbers[:300] % 3, scores=scores).to_dict("accuracy(k=2)")
    )
    with shrunk(span_rows=400):
        slices = ss.explain(table, over=["shop", "amount"], threshold=0.1, threads=1, **sized)
    results.append(slices.to_flat())
    many = fraud_log(17_000, places=1)
    results.append(curve(None, score=many["score"], label=many["label"]))
    many = fraud_log(4_500)
    results.append(curve(None, score=many["score"], label=many["label"], weight=many["weight"]))
    return results


def numbers(value):
    """Return the numbers in nested lists and dictionaries."""
    if isinstance(value, dict):
        return numbers(list(value.values()))
    if isinstance(value, list):
        return [number for item in value for number in numbers(item)]
    return [value] if isinstance(value, int | float) else []


if __name__ == "__main__":
    results = figures()
    unused = [kernel.name for kernel in all_kernels() if not kernel.entries]
    json.dump({"figures": results, "unused": unused}, sys.stdout)
