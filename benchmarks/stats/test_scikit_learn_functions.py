"""scoresweep.metrics beside scikit-learn, on arrays that are already in memory."""

from functools import cache, partial

import numpy as np
import pytest
import sklearn.metrics

from benchmarks import answers, logs
from scoresweep import metrics

MODULES = {"scoresweep": metrics, "scikit-learn": sklearn.metrics}


@cache
def arrays(rows):
    log = logs.table(rows, rate=max(0.002, 50 / rows))
    return log["label"].to_numpy().astype(np.int64), log["score"].to_numpy()


def digest(result):
    """Return the area, or a checksum of each array."""
    if isinstance(result, float):
        return {"area": result}
    return {i: answers.checksum(np.nan_to_num(array, posinf=2)) for i, array in enumerate(result)}


def run(race, name, rows, who, speed_up, rounds):
    call = partial(getattr(MODULES[who], name), *arrays(rows))
    targets = {"scikit-learn": speed_up} if who == "scoresweep" else None
    race(f"{name}, {rows:,} rows", who, call, answer=digest, targets=targets, rounds=rounds)


@pytest.mark.parametrize("who", MODULES)
@pytest.mark.parametrize(("name", "speed_up"), [("roc_auc_score", 10), ("roc_curve", 4)])
def test_many_rows(race, name, speed_up, who):
    run(race, name, logs.ROWS, who, speed_up, rounds=9 if who == "scoresweep" else 2)


@pytest.mark.parametrize("who", MODULES)
@pytest.mark.parametrize("name", metrics.__all__)
def test_few_rows(race, name, who):
    run(race, name, 1000, who, speed_up=1, rounds=200)
