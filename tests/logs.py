"""Generated logs, and ways to make small ones take the paths of large ones."""

from contextlib import ExitStack, contextmanager
from unittest import mock

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from scoresweep.engine import budget, reading, span_store
from scoresweep.engine.sorting import merge, ranges, rows, sort
from scoresweep.io import in_memory, source

COLUMNS = {"score": "score", "label": "label"}


def fraud_log(size, seed=0, rate=0.05, places=None):
    rng = np.random.default_rng(seed)
    label = rng.random(size) < rate
    score = 1 / (1 + np.exp(-(rng.normal(-4, 1.5, size) + 3 * label)))
    return {
        "score": score if places is None else score.round(places),
        "label": label,
        "weight": rng.uniform(0.1, 30, size),
        "amount": rng.lognormal(3, 1, size),
        "shop": np.minimum(rng.geometric(0.3, size), 20),
    }


def write(path, columns, row_group_size=None):
    pq.write_table(pa.table(columns), path, row_group_size=row_group_size)
    return path


@contextmanager
def shrunk(range_rows=4, span_rows=8, memory_bytes=None):
    """Make batches, ranges and spans tiny; with `memory_bytes`, spill past so many for rows."""
    changes = [
        (ranges, "RANGE_ROWS", range_rows),
        (sort, "TASK_ROWS", 4 * range_rows),
        (sort, "STREAMED_ROWS", 16 * range_rows),
        (span_store, "SPAN_ROWS", span_rows),
        (merge, "SLICE_BYTES", 64 * span_rows),
        (rows, "_SMALL_ROWS", 1),
        (reading, "STEP_BYTES", 8 * span_rows),
        *((module, "BATCH_ROWS", span_rows) for module in (in_memory, source)),
    ]
    if memory_bytes:
        changes.append((budget.Budget, "row_bytes", memory_bytes))
    with ExitStack() as stack:
        for change in changes:
            stack.enter_context(mock.patch.object(*change))
        yield


def is_spilled(result):
    spans = getattr(result._sweep._store, "_spans", None)
    return spans is None or not all(run.in_memory for span in spans for run in span)


def assert_same(actual, expected):
    """Unweighted counts and roc_auc are identical; weighted ones agree to 1e-12 of their total."""
    counts = ("rows", "positives", "negatives", "distinct_scores")
    assert [getattr(actual, name) for name in counts] == [getattr(expected, n) for n in counts]
    money = ["amount_recall"] if hasattr(expected.at(None), "amount_recall") else []
    ours, theirs = (r.curve(["threshold", "tp", "fp", *money]) for r in (actual, expected))
    exact = theirs["tp"].type == pa.int64()
    assert ours.schema == theirs.schema
    for name in theirs.column_names:
        a, b = ours[name].to_numpy(), theirs[name].to_numpy()
        if name == "threshold" or (exact and name not in money):
            np.testing.assert_array_equal(a, b)
        else:
            np.testing.assert_allclose(a, b, rtol=0, atol=1e-12 * np.nansum(b[-1:]))
    np.testing.assert_allclose(actual.roc_auc, expected.roc_auc, rtol=0, atol=0 if exact else 1e-12)
    for name in ("average_precision", "ks"):
        np.testing.assert_allclose(
            getattr(actual, name), getattr(expected, name), atol=1e-12, rtol=0
        )


def assert_same_tables(actual, expected, rtol=1e-9):
    assert actual.schema == expected.schema
    for ours, theirs in zip(actual.columns, expected.columns, strict=True):
        if ours.type == pa.float64():
            np.testing.assert_allclose(ours, theirs, rtol=rtol, atol=1e-9)
        else:
            assert ours == theirs
