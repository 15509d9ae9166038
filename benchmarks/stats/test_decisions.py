"""Bootstrap intervals against rapidstats, and `best` against the `evaluate` before it."""

from functools import partial

import polars as pl
import pytest
import rapidstats

import scoresweep as ss
from benchmarks import logs

BOOTSTRAP_ROWS = 1_000_000
REPLICATES = 100
COLUMNS = {"score": "score", "label": "label"}


def our_interval(path, name):
    result = ss.evaluate(path, **COLUMNS)
    interval = result.interval(name, replicates=REPLICATES)
    return interval.low, result.metric(name), interval.high


def rapidstats_interval(path, name):
    frame = pl.read_parquet(path)
    bootstrap = rapidstats.Bootstrap(REPLICATES, seed=0, sampling_method="poisson")
    if name == "roc_auc":
        return bootstrap.roc_auc(frame["label"], frame["score"])
    return bootstrap.max_ks(frame["label"], frame["score"])


_widths = {}


@pytest.mark.parametrize("who", ["scoresweep", "rapidstats"])
@pytest.mark.parametrize("work", ["ks", "area"])
def test_bootstrap(race, work, who):
    """From the file, so the sort is included.

    Our interval for roc_auc needs no replicates. So that both sides resample, we bootstrap the
    same area as roc_auc(max_fpr=1).
    """
    path = logs.log(BOOTSTRAP_ROWS)
    ours = who == "scoresweep"
    name = {"ks": "ks", "area": "roc_auc(max_fpr=1)" if ours else "roc_auc"}[work]
    low, _, high = race(
        f"{REPLICATES} replicates of {'ks' if work == 'ks' else 'roc_auc'}, 1M rows",
        who,
        partial(our_interval if ours else rapidstats_interval, path, name),
        answer=lambda ends: {"value": ends[1]},
        targets={"rapidstats": 50} if ours else None,
        rounds=15 if ours else 1,
    )
    # Two sets of 100 replicates agree only roughly.
    assert high - low == pytest.approx(_widths.setdefault(work, high - low), rel=0.4)


GOALS = {
    "recall at 90% precision": ("recall", ["precision>=0.9"]),
    "precision at 80% recall": ("precision", ["recall>=0.8"]),
    "youden": ("youden", []),
    "cost": ("cost", []),
}
LOGS = {
    "plain": {"costs": ss.Costs(fp=1, fn=100)},
    "weight": {"costs": ss.Costs(fp=1, fn=100), "weight": "weight"},
    "amount": {"costs": ss.Costs(tp=1, fp=1, fn_amount=2), "amount": "amount"},
}


def evaluate(kind):
    path = logs.log(extra=None if kind == "plain" else kind)
    return ss.evaluate(path, **LOGS[kind], **COLUMNS)


def work(kind):
    return f"best against evaluate, 10M rows, {kind}"


@pytest.mark.parametrize("kind", LOGS)
def test_evaluate(race, kind):
    race(work(kind), "evaluate", partial(evaluate, kind), answer=lambda _: {})


@pytest.mark.parametrize("goal", GOALS)
@pytest.mark.parametrize("kind", LOGS)
def test_best(race, kind, goal):
    metric, constraints = GOALS[goal]
    result = evaluate(kind)
    call = partial(result.best, metric, constraints)
    point = race(work(kind), goal, call, answer=lambda _: {}, targets={"evaluate": 1})
    curve = pl.from_arrow(result.curve({metric, "precision", "recall"}))
    values = curve.filter(True, *map(pl.sql_expr, constraints))[metric]
    assert getattr(point, metric) == (values.min() if metric == "cost" else values.max())
