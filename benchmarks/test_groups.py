"""ROC AUC in each of many groups, from a Parquet file."""

from functools import partial

import duckdb
import numpy as np
import polars as pl
import pytest

import scoresweep as ss
from benchmarks import logs


def by_scoresweep(path, key):
    return ss.evaluate_by(path, key, score="score", label="label").table()["roc_auc"]


def by_polars(path, key):
    """The rank-sum formula."""
    label, positives = pl.col("label") == 1, pl.col("label").sum().cast(pl.Float64)
    won = pl.col("score").rank().filter(label).sum() - positives * (positives + 1) / 2
    areas = pl.scan_parquet(path).group_by(key).agg(auc=won / (positives * (pl.len() - positives)))
    return areas.sort(key).collect()["auc"]


def by_duckdb(path, key):
    query = f"""
        SELECT sum(p * (below - n / 2)) / (sum(p) * sum(n)) AS auc
        FROM (
            SELECT *,
                sum(n) OVER (PARTITION BY key ORDER BY score ROWS UNBOUNDED PRECEDING) AS below
            FROM (
                SELECT "{key}" AS key, score, sum(label)::DOUBLE AS p, sum(1 - label)::DOUBLE AS n
                FROM read_parquet($path) GROUP BY ALL
            )
        )
        GROUP BY key ORDER BY key"""
    return duckdb.sql(query, params={"path": path}).to_arrow_table()["auc"]


CONTENDERS = {"scoresweep": by_scoresweep, "Polars": by_polars, "DuckDB": by_duckdb}
KEYS = {"group": ("1,000", 5), "merchant": ("100,000", 1)}


def digest(areas):
    areas = np.nan_to_num(areas.to_numpy(), nan=-1)
    return {"groups": len(areas), "areas": float(np.dot(areas, np.arange(len(areas)) % 997 + 1))}


@pytest.mark.parametrize("who", CONTENDERS)
@pytest.mark.parametrize("key", KEYS)
def test_groups(race, key, who):
    (groups, target), ours = KEYS[key], who == "scoresweep"
    race(
        f"roc_auc in {groups} groups",
        who,
        partial(CONTENDERS[who], logs.log(extra=key), key),
        answer=digest,
        targets={"peers": target} if ours else None,
        rounds=11 if ours else 3,
    )
