"""The same decisions from a result that was spilled, saved and loaded, or merged."""

import tracemalloc
from unittest import mock

import numpy as np
import pytest

import scoresweep as ss
from scoresweep.stats.inference.bootstrap import thresholds as threshold_grid
from tests.logs import COLUMNS, fraud_log, is_spilled, shrunk

ROWS = 4000
NAMES = [
    "roc_auc",
    "average_precision",
    "ks",
    "brier",
    "log_loss",
    "roc_auc(max_fpr=0.2)",
    "precision(threshold=0.05)",
    "amount_precision(threshold=0.05)",
    "lift(top=7%)",
    "cost(top=300)",
    "recall(fpr<=0.05)",
    "precision(alert_rate>=0.3)",
    "best(cost)",
]
WEIGHTS = {
    "plain": {},
    "sampling": {"weight": "weight"},
    "frequency": {"weight": "shop", "weight_kind": "frequency"},
}


@pytest.fixture(autouse=True)
def negatives_share_landmarks():
    with mock.patch.object(threshold_grid, "EVERY_ROW", 1000):
        yield


def answers(result):
    points = [
        result.at(0.05),
        result.best("mcc"),
        result.best("recall", ["precision>=0.4"], confidence=0.9),
        result.best("cost", ["amount_recall>=0.8", "f1>=0.2"], confidence=0.9),
    ]
    figures = [point.to_dict() for point in points]
    for name in NAMES:
        interval = result.interval(name, replicates=40)
        figures.append({name: result.metric(name), "low": interval.low, "high": interval.high})
    return figures + result.gains(7).to_pylist() + result.calibration(3).to_pylist()


def spilled(log, folder, **options):
    with shrunk(range_rows=100, span_rows=400, memory_bytes=20_000):
        result = ss.evaluate(log, spill_dir=folder, **options)
    assert is_spilled(result)
    return result


def saved(log, folder, **options):
    with shrunk(range_rows=100, span_rows=400):
        ss.evaluate(log, **options).save(folder / "saved.parquet")
    return ss.load(folder / "saved.parquet")


def merged(log, folder, **options):
    halves = [{name: column[k::2] for name, column in log.items()} for k in (0, 1)]
    with shrunk(range_rows=100, span_rows=400):
        return ss.merge([saved(halves[0], folder, **options), ss.evaluate(halves[1], **options)])


@pytest.mark.parametrize("keep", [spilled, saved, merged])
@pytest.mark.parametrize("weights", WEIGHTS)
@pytest.mark.parametrize(
    "places",
    [pytest.param(None, id="distinct", marks=pytest.mark.slow), pytest.param(2, id="tied")],
)
def test_the_same_answers(tmp_path, keep, weights, places):
    log = fraud_log(ROWS, rate=0.1)
    if places:
        log["score"] = log["score"].round(places).clip(0.01, 0.99)
    options = {"amount": "amount", "costs": ss.Costs(tp=5, fp=5, fn_amount=1), "threads": 1}
    options |= COLUMNS | WEIGHTS[weights]
    wanted = answers(ss.evaluate(log, **options))
    for actual, expected in zip(answers(keep(log, tmp_path, **options)), wanted, strict=True):
        assert actual == pytest.approx(expected, rel=1e-6 if "low" in actual else 1e-10)


@pytest.mark.parametrize("keep", [saved, merged])
def test_what_needs_clusters_asks_for_the_source(tmp_path, keep):
    log = fraud_log(ROWS, rate=0.1)
    result, source = keep(log, tmp_path, cluster="shop", **COLUMNS), ss.evaluate(log, **COLUMNS)
    assert result.best("f1") == source.best("f1")
    for call in (
        lambda: result.interval("roc_auc"),
        lambda: result.interval("ks"),
        lambda: result.best("recall", ["precision>=0.4"], confidence=0.9),
    ):
        with pytest.raises(ss.InputError, match=r"cluster.*Evaluate the source"):
            call()


@pytest.mark.parametrize("cluster", [None, "shop"])
def test_a_closed_result_says_so(cluster):
    with ss.evaluate(fraud_log(ROWS), cluster=cluster, **COLUMNS) as result:
        area = result.roc_auc
    assert result.roc_auc == area
    for call in (result.gains, lambda: result.best("f1"), lambda: result.interval("roc_auc")):
        with pytest.raises(ss.InputError, match="closed"):
            call()


@pytest.mark.slow
def test_no_answer_holds_the_whole_log():
    rows = 2_500_000  # an interval's thresholds grow with the root of the rows, and must not count
    options = {"amount": "amount", "costs": ss.Costs(fp=5, fn_amount=1), "weight": "weight"}
    log = fraud_log(rows, rate=0.0003)
    with shrunk(range_rows=6000, span_rows=25_000):
        result = ss.evaluate(log, threads=1, **options, **COLUMNS)
    calls = {name: lambda name=name: result.interval(name, replicates=2) for name in NAMES}
    calls |= {"gains": result.gains, "calibration": result.calibration}
    calls["margin"] = lambda: result.best("cost", ["recall>=0.8"], confidence=0.9)
    for name, call in calls.items():
        call()  # compiling is not what is measured
        tracemalloc.start()
        try:
            call()
            peak = tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()
        assert peak < rows * np.dtype(float).itemsize, name
