"""Many classes, against scikit-learn and Polars."""

import sys
from functools import cache, partial

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from sklearn import metrics as sk

import scoresweep as ss
from benchmarks import logs
from benchmarks.processes import measure

AREAS = ("macro(roc_auc)", "macro(average_precision)")


def generated(rows, classes, dtype=np.float64):
    """Return labels, and the softmax of N(0, 1) with 2 more for the true class."""
    rng = np.random.default_rng(0)
    label, scores = rng.integers(0, classes, rows), rng.standard_normal((rows, classes), dtype)
    scores[np.arange(rows), label] += 2
    np.exp(scores, out=scores)
    scores /= scores.sum(axis=1, keepdims=True)
    return label, scores


def ten_columns(folder):
    label, scores = generated(5_000_000, 10)
    columns = {"label": label.astype(np.int8)} | {
        str(c): column for c, column in enumerate(scores.T)
    }
    pq.write_table(pa.table(columns), folder / "log.parquet", row_group_size=logs.GROUP_ROWS)


def our_areas(*source, **columns):
    with ss.evaluate_classes(*source, **columns) as result:
        return {name: result.metric(name) for name in AREAS}


def scikit_learns_areas(label, scores):
    """One sort for each class gives both areas, which is faster than its two functions."""
    areas = []
    for number, class_scores in enumerate(scores):
        _, fp, _, tp, _ = sk.confusion_matrix_at_thresholds(label == number, class_scores)
        area = np.trapezoid(np.append(0, tp), np.append(0, fp)) / (tp[-1] * fp[-1])
        areas.append((area, np.diff(tp, prepend=0) @ (tp / (tp + fp)) / tp[-1]))
    return dict(zip(AREAS, np.mean(areas, axis=0), strict=True))


def scikit_learn_from_parquet(path):
    label, *scores = (column.to_numpy() for column in pq.read_table(path).columns)
    return scikit_learns_areas(label, scores)


def polars_areas(path):
    """Sort each class's scores, take running sums, and keep the last row of each tie."""
    log, tp, fp = pl.read_parquet(path).lazy(), pl.col("tp"), pl.col("fp")
    queries = [
        log.select(score=str(number), positive=pl.col("label") == number)
        .sort("score", descending=True)
        .select("score", tp=pl.col("positive").cum_sum(), n=pl.int_range(1, pl.len() + 1))
        .filter(pl.col("score").ne_missing(pl.col("score").shift(-1)))
        .select(tp=tp.cast(float), fp=(pl.col("n") - tp).cast(float))
        .select(
            area=((fp - fp.shift(fill_value=0)) * (tp + tp.shift(fill_value=0))).sum()
            / (2 * tp.last() * fp.last()),
            precision=((tp - tp.shift(fill_value=0)) * tp / (tp + fp)).sum() / tp.last(),
        )
        for number in range(10)
    ]
    return dict(zip(AREAS, pl.concat(pl.collect_all(queries)).mean().row(0), strict=True))


FROM_PARQUET = {
    "scoresweep": partial(our_areas, label="label", scores=list(map(str, range(10)))),
    "Polars": polars_areas,
    "scikit-learn": scikit_learn_from_parquet,
}


@pytest.mark.parametrize("who", FROM_PARQUET)
def test_ten_classes(race, who):
    call = partial(FROM_PARQUET[who], logs.kept("ten-classes", ten_columns) / "log.parquet")
    targets = {"scikit-learn": 20, "Polars": 4} if who == "scoresweep" else None
    race("macro areas, 10 classes, 5M rows", who, call, targets=targets, rounds=5 if targets else 3)


def our_matrix(label, guess):
    result = ss.evaluate_classes(label=label, predicted=guess)
    return result.matrix()["3"][0].as_py(), result.table()["f1"].to_numpy()


def scikit_learns_matrix(label, guess):
    """The matrix has all that the figures need, which is faster than asking for them."""
    matrix = sk.confusion_matrix(label, guess)
    return matrix[0, 3], 2 * matrix.diagonal() / (matrix.sum(0) + matrix.sum(1))


@pytest.mark.parametrize(
    ("who", "call"), [("scoresweep", our_matrix), ("scikit-learn", scikit_learns_matrix)]
)
def test_hard_predictions(race, who, call):
    rng = np.random.default_rng(0)
    label = rng.integers(0, 10, logs.ROWS)
    guess = np.where(rng.random(logs.ROWS) < 0.7, label, rng.integers(0, 10, logs.ROWS))
    race(
        "the matrix and each class's figures, hard predictions",
        who,
        partial(call, label, guess),
        answer=lambda result: {"cell": result[0], "f1": result[1].mean()},
        targets={"scikit-learn": 10} if who == "scoresweep" else None,
        rounds=5,
    )


wide = cache(partial(generated, 50_000, 1000, np.float32))


@pytest.mark.parametrize("who", ["scoresweep", "scikit-learn"])
def test_a_thousand_classes(race, who):
    label, scores = wide()
    targets = {"scikit-learn": 10} if who == "scoresweep" else None
    ours = partial(our_areas, label=label, scores=scores)
    call = ours if targets else partial(scikit_learns_areas, label, scores.T)
    race("macro areas, 1,000 classes, 50,000 rows", who, call, targets=targets, rounds=3)


def lists_of_scores(rows, classes, folder):
    label, scores = generated(rows, classes, np.float32)
    lists = pa.FixedSizeListArray.from_arrays(scores.ravel(), classes)
    pq.write_table(pa.table({"label": label, "scores": lists}), folder / "log.parquet")


@pytest.mark.parametrize(("rows", "classes"), [(50_000, 500), (50_000, 1000), (100_000, 1000)])
def test_the_memory_of_many_classes(race, rows, classes):
    path = logs.kept(f"{rows}x{classes}", partial(lists_of_scores, rows, classes)) / "log.parquet"
    flags = ["--label", "label", "--score", "scores", "--json"]
    line = [sys.executable, "-m", "scoresweep", "classes", path, *flags]
    most = (400 << 20) + 16 * rows * classes
    who = f"{classes:,} of {rows:,} rows"
    race(
        "whole process, classes",
        who,
        partial(measure, line),
        lambda _: {},
        most_bytes=most,
        rounds=1,
    )
