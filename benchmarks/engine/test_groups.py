"""ROC AUC in each of many groups, from a Parquet file."""

from functools import partial

import duckdb
import numpy as np
import polars as pl
import pyarrow as pa
import pytest

import scoresweep as ss
from benchmarks import answers, logs


def by_scoresweep(path, key):
    return ss.evaluate_by(path, key, score="score", label="label").table()["roc_auc"]


def by_polars(path, key):
    """The rank-sum formula."""
    label, positives = pl.col("label") == 1, pl.col("label").sum().cast(pl.Float64)
    won = pl.col("score").rank().filter(label).sum() - positives * (positives + 1) / 2
    areas = pl.scan_parquet(path).group_by(key).agg(auc=won / (positives * (pl.len() - positives)))
    return areas.sort(key).collect()["auc"]


def by_duckdb(path, key):
    """The rank-sum formula. DuckDB sorts and NumPy ranks, which beats a window query."""
    rows = duckdb.read_parquet(path).select(key, "score", "label").order(f'"{key}", score')
    keys, scores, labels = rows.fetchnumpy().values()
    new_group = np.append(True, keys[1:] != keys[:-1])
    starts, at = np.flatnonzero(new_group), np.flatnonzero(labels)
    ties = np.flatnonzero(np.append(new_group | np.append(True, scores[1:] != scores[:-1]), True))
    group = np.searchsorted(starts, at, "right") - 1
    tie = np.searchsorted(ties, at, "right") - 1
    ranks = (ties[tie] + ties[tie + 1] + 1) / 2 - starts[group]
    positives = np.bincount(group, minlength=len(starts))
    won = np.bincount(group, ranks, len(starts)) - positives * (positives + 1) / 2
    with np.errstate(invalid="ignore"):
        return pa.array(won / (positives * (np.diff(starts, append=len(keys)) - positives)))


CONTENDERS = {"scoresweep": by_scoresweep, "Polars": by_polars, "DuckDB": by_duckdb}
KEYS = {"group": ("1,000", 5), "merchant": ("100,000", 1)}


def digest(areas):
    areas = np.nan_to_num(areas.to_numpy(), nan=-1)
    return {"groups": len(areas), "areas": answers.checksum(areas)}


@pytest.mark.parametrize("who", CONTENDERS)
@pytest.mark.parametrize("key", KEYS)
def test_groups(race, key, who):
    groups, target = KEYS[key]
    ours = who == "scoresweep"
    race(
        f"roc_auc in {groups} groups",
        who,
        partial(CONTENDERS[who], logs.log(extra=key), key),
        answer=digest,
        targets={"peers": target} if ours else None,
        rounds=11 if ours else 3,
    )
