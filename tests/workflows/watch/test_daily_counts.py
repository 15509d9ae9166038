"""Every signal of every day equals a brute force's, on every path of the engine."""

from datetime import timedelta
from fractions import Fraction

import numpy as np
import pyarrow as pa
import pytest

import scoresweep as ss
from tests.logs import assert_same_tables, shrunk, write
from tests.workflows.watch import days as brute
from tests.workflows.watch.days import AS_OF, daily_log, on, watch

DAYS = [AS_OF - timedelta(age) for age in range(5, 0, -1)]
SHAPES = {
    "distinct": lambda scores: scores,
    "tied": lambda scores: scores.round(1),
    "mostly one": lambda scores: np.where(scores < 0.8, 0.25, scores),
    "constant": lambda scores: 0 * scores,
    "infinite": lambda scores: np.where(scores > 0.85, np.inf, scores),
}


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("seed", range(8))
def test_signals_equal_a_brute_force(shape, seed):
    rng = np.random.default_rng(seed)
    size, weighted, lower = rng.choice([12, 300, 1500]), seed % 2, seed % 4 == 3
    day, shop = rng.choice(DAYS, size, p=[0.3, 0.02, 0.18, 0.3, 0.2]), rng.geometric(0.6, size)
    score = SHAPES[shape](rng.random(size) ** shop).astype([np.float64, np.float32][seed % 3 == 1])
    score[rng.random(size) < 0.1 * (seed % 3)] = np.nan
    weight = rng.integers(1, 40, size) / 4 if weighted else np.ones(size)
    log = {"ts": day.tolist(), "shop": shop, "p": -score if lower else score, "w": weight}
    sign, typed = (-1 if lower else 1), [0.7, 0.25] if seed < 3 else None
    with shrunk(8, rng.choice([40, 400]), memory_bytes=4000 if seed > 5 else None):
        result = watch(
            log,
            by="shop",
            last="5d",
            thresholds=typed,
            weight="w" if weighted else None,
            lower_is_positive=lower,
        )

    rows = list(zip(day, score.tolist(), weight.tolist(), strict=True))
    if typed:
        exact = score.dtype.type(typed).tolist()
    else:
        earlier = [row[1:] for row in rows if row[0] < DAYS[-1]]
        total, scored = sum(w for _, w in earlier), [row for row in earlier if row[0] == row[0]]
        tops = (brute.cut(scored, Fraction(total) / n) for n in (100, 1000))
        exact = list(dict.fromkeys(tops))
    names = [f"alert_rate(threshold={sign * cut + 0.0!r})" for cut in typed or exact]
    assert result.days.column_names[3:] == ["volume", "missing_score_rate", *names, "psi"]
    parts = [rows, *([rows[i] for i in np.flatnonzero(shop == s)] for s in np.unique(shop))]
    expected = [row for part in parts for row in brute.signals(part, DAYS, exact)]
    actual = np.column_stack([column.to_numpy() for column in result.days.columns[3:]])
    np.testing.assert_allclose(actual, expected, rtol=1e-10, atol=1e-14)
    assert result.days["day"].to_pylist() == DAYS * len(parts)
    assert result.days["shop"].to_pylist()[::5] == [None, *np.unique(shop)]


def test_the_newest_psi_is_that_of_two_evaluations():
    log = daily_log().assign(y=True, w=0.1)
    today, earlier = (
        ss.evaluate_by(log[rows], "shop", score="p", label="y") for rows in (on(log), ~on(log))
    )
    expected = [today.overall.psi(earlier.overall), *(today[k].psi(earlier[k]) for k in today)]
    assert watch(log, by="shop").days["psi"].to_pylist()[28::29] == pytest.approx(expected)
    # Sums of tenths round, which may move a cut by a row, and never by a block.
    actual = watch(log, by="shop", weight="w").days["psi"].to_pylist()[28::29]
    assert actual == pytest.approx(expected, rel=0.1)


@pytest.mark.slow
def test_dask_gives_the_same(tmp_path):
    pytest.importorskip("distributed")
    from tests.engine.dask.local_cluster import cluster

    path = write(tmp_path / "log.parquet", pa.Table.from_pandas(daily_log()), row_group_size=9000)
    with cluster() as running:
        result = watch(path, by="shop", scheduler=running.address)
    assert_same_tables(result.days, watch(path, by="shop").days)
