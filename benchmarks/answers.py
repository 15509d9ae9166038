"""Reduce what a contender returns to a few numbers, on which all contenders must agree."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq


def checksum(values, start=0):
    """Return a sum that any wrong or misplaced value would move. `start` is the first's place."""
    return float(np.dot(values, np.arange(start, start + len(values)) % 997 + 1))


def of_curve(result):
    """Return the figures of a function in `peers`, and a checksum of each column of its curve."""
    curve, figures = result
    if curve is None:
        return figures
    curve = pa.table(curve)
    columns = {name: np.asarray(curve[name], np.float64) for name in curve.column_names}
    columns["threshold"] = np.tanh(columns["threshold"])  # One huge score would hide the others.
    checksums = {name: checksum(values) for name, values in columns.items()}
    return figures | checksums | {"thresholds": len(curve)}


def of_curve_file(path):
    """Return the length of a curve of probabilities, and a checksum of each of its columns."""
    checksums = dict.fromkeys(
        ("threshold", "tp", "fp", "fn", "tn", "precision", "recall", "fpr"), 0
    )
    rows = 0
    with pq.ParquetFile(path, pre_buffer=False) as file:
        for batch in file.iter_batches(1 << 18):
            for name in checksums:
                checksums[name] += checksum(np.asarray(batch[name], np.float64), rows)
            rows += len(batch)
    return checksums | {"thresholds": rows}


def numbers_in(value, path=""):
    """Return the floats of a JSON document, each under its path."""
    if isinstance(value, float):
        return {path: value}
    if isinstance(value, list):
        value = dict(enumerate(value))
    numbers = {}
    if isinstance(value, dict):
        for key, item in value.items():
            numbers |= numbers_in(item, f"{path}/{key}")
    return numbers


def of_evaluation(result):
    names = ("rows", "positives", "distinct_scores", "roc_auc", "average_precision")
    return {name: getattr(result, name) for name in names}


def of_table_or_evaluation(result):
    if isinstance(result, pa.Table):
        return {"rows": len(result), "positives": pc.sum(result["label"]).as_py()}
    return of_evaluation(result)


def of_process(finished):
    """Return the areas that a whole process printed."""
    return {name: finished.json["metrics"][name] for name in ("roc_auc", "average_precision")}
