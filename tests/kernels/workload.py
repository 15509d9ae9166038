"""Print the figures of a small workload that runs every kernel, and the kernels that it missed."""

import json
import pkgutil
import sys
import tempfile
from importlib import import_module
from unittest import mock

import numpy as np
import pyarrow as pa
import pyarrow.csv

import scoresweep as ss
from scoresweep import kernels
from scoresweep.io.formats import csv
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
        found = [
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
        pyarrow.csv.write_csv(table, path := f"{folder}/log.csv")
        found.append(curve(path, **COLUMNS))
    coded = table.append_column("side", pa.array(numbers % 2))
    found.append(ss.evaluate_by(coded, ["shop", "side"], threads=1, **COLUMNS).table().to_pydict())
    for cluster in (None, "card"):
        result = ss.evaluate(table, cluster=cluster, threads=1, **COLUMNS)
        for metric in ("average_precision", "recall(threshold=0.1)", "recall(fpr<=0.1)"):
            interval = result.interval(metric, replicates=100)
            found.append([interval.low, interval.high])
        found.append(result.best("recall", ["precision>=0.5"], confidence=0.9).threshold)
    with shrunk(range_rows=50, span_rows=400):
        pair = ss.compare(table, ["score", "logit"], label="label", replicates=140, threads=1)
    found.append(pair.differences.to_pydict())
    scores = np.random.default_rng(0).random((300, 3))
    found.append(
        ss.evaluate_classes(label=numbers[:300] % 3, scores=scores).to_dict("accuracy(k=2)")
    )
    many = fraud_log(17_000, places=1)
    found.append(curve(None, score=many["score"], label=many["label"]))
    many = fraud_log(4_500)
    found.append(curve(None, score=many["score"], label=many["label"], weight=many["weight"]))
    return found


def unused_kernels():
    for module in pkgutil.iter_modules(kernels.__path__):
        for name, value in vars(import_module(f"{kernels.__name__}.{module.name}")).items():
            if getattr(value, "signatures", None) == []:
                yield f"{module.name}.{name}"


if __name__ == "__main__":
    json.dump({"figures": figures(), "unused": list(unused_kernels())}, sys.stdout)
