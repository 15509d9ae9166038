"""Reduce what a contender returns to a few numbers, on which all contenders must agree."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc


def checksum(values):
    """Return a sum that any wrong or misplaced value would move."""
    return float(np.dot(values, np.arange(len(values)) % 997 + 1))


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
