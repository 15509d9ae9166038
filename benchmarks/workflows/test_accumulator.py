"""Many small updates of an accumulator, beside one `evaluate` of the same rows."""

from functools import cache

import pytest

import scoresweep as ss
from benchmarks import logs

BATCH_ROWS = 1000


@cache
def arrays():
    log = logs.table(logs.ROWS)
    return log["score"].to_numpy(), log["label"].to_numpy()


def at_once(score, label):
    return ss.evaluate(score=score, label=label)


def in_batches(score, label):
    accumulator = ss.Accumulator()
    for start in range(0, len(score), BATCH_ROWS):
        accumulator.update(score[start : start + BATCH_ROWS], label[start : start + BATCH_ROWS])
    return accumulator.result()


def areas(result):
    return {name: result.metric(name) for name in ("rows", "roc_auc", "average_precision")}


@pytest.mark.parametrize(("who", "call"), [("evaluate", at_once), ("Accumulator", in_batches)])
def test_many_updates(race, who, call):
    columns = arrays()
    targets = {"evaluate": 1 / 3} if call is in_batches else None
    work = f"{logs.ROWS // BATCH_ROWS:,} updates of {BATCH_ROWS:,} rows"
    race(work, who, lambda: areas(call(*columns)), targets=targets, rel=0)
