"""Intervals and safety margins, against their textbook forms and a bootstrap of actual rows."""

import math
from functools import cache
from unittest import mock

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import scoresweep as ss
from scoresweep.core.available_inputs import EVERY_INPUT
from scoresweep.stats.inference.bootstrap import thresholds as threshold_grid
from scoresweep.stats.inference.intervals import standard_error
from scoresweep.stats.metrics.parser import parse_metric
from tests.logs import COLUMNS, fraud_log
from tests.stats import brute
from tests.stats.inference.textbook import Z, delong_variance, only_seen_rows, resampled

LOG = fraud_log(3000, rate=0.1) | {"card": np.random.default_rng(1).integers(0, 500, 3000)}
MONEY = {"amount": "amount", "costs": ss.Costs(tp=5, fp=5, fn_amount=1)}
CLOSED = ["roc_auc", "gini", "precision(threshold=0.1)", "accuracy(threshold=0.1)"]
BOOTSTRAPPED = [
    "average_precision",
    "ks",
    "brier",
    "log_loss",
    "roc_auc(max_fpr=0.1)",
    "f1(threshold=0.1)",
    "amount_recall(threshold=0.1)",
    "amount_precision(threshold=0.1)",
    "precision(top=10%)",
    "amount_precision(top=10%)",
    "recall(fpr<=0.05)",
    "precision(alert_rate>=0.2)",
    "best(mcc)",
]
SIZED = ["alerts(threshold=0.1)", "cost(threshold=0.1)", "best(cost)"]
KINDS = {"plain": {}, "weighted": {"weight": "weight"}, "clustered": {"cluster": "card"}}
KINDS["both"] = KINDS["weighted"] | KINDS["clustered"]


def ends(result, name, **options):
    interval = result.interval(name, **options)
    return interval.low, interval.high


def evaluate(log=LOG, **options):
    return ss.evaluate(log, **COLUMNS, **MONEY, **options)


def wilson(successes, trials, level):
    """With 1 to 3 of the rarer outcome, its end reaches the exact one-sided bound."""
    low, high = stats.binomtest(successes, trials).proportion_ci(level, "wilson")
    failures = trials - successes
    if 0 < successes < min(4, failures):
        low = min(
            low, stats.binomtest(successes, trials, alternative="greater").proportion_ci(level).low
        )
    if 0 < failures < min(4, successes):
        high = max(
            high, stats.binomtest(successes, trials, alternative="less").proportion_ci(level).high
        )
    return low, high


@settings(max_examples=40)
@given(brute.logs(weights=(0, 1, 2, 5)), st.sampled_from([0.8, 0.95]))
def test_delong_and_wilson_with_frequency_weights(rows, level):
    result = brute.evaluate(rows, weight_kind="frequency")
    score, label = (np.repeat([r[i] for r in rows], [r[2] for r in rows]) for i in (0, 1))
    half = stats.norm.ppf((1 + level) / 2) * math.sqrt(delong_variance(score, label))
    wanted = np.clip([result.roc_auc - half, result.roc_auc + half], 0, 1)
    assert ends(result, "roc_auc", level=level, method="delong") == pytest.approx(
        wanted, abs=1e-12, nan_ok=True
    )
    flag = score >= 0.125
    trials = {"precision": label[flag], "fpr": flag[~label], "accuracy": flag == label}
    for name, hits in trials.items():
        interval = result.interval(f"{name}(threshold=0.125)", level)
        wanted = wilson(hits.sum(), len(hits), level) if len(hits) else (math.nan, math.nan)
        assert (interval.low, interval.high) == pytest.approx(wanted, abs=1e-9, nan_ok=True)
        assert interval.method == "wilson"


@cache
def by_hand(kind):
    """Return each metric on logs whose rows, or cards, were really drawn again."""
    names = CLOSED + BOOTSTRAPPED + SIZED
    weight = LOG["weight"] if "weight" in KINDS[kind] else 1.0
    units = LOG["card"] if "cluster" in KINDS[kind] else np.arange(3000)
    logs = (evaluate(LOG | {"w": w}, weight="w", threads=1) for w in resampled(units, weight, 250))
    return dict(zip(names, np.transpose([list(map(r.metric, names)) for r in logs]), strict=True))


@pytest.mark.parametrize(
    "kind",
    [
        "plain",
        pytest.param("weighted", marks=pytest.mark.slow),
        pytest.param("both", marks=pytest.mark.slow),
    ],
)
def test_every_interval_matches_a_bootstrap_of_actual_rows(kind):
    result = evaluate(**KINDS[kind])
    for name, values in by_hand(kind).items():
        with only_seen_rows():
            low, high = ends(result, name, method="delong" if name in ("roc_auc", "gini") else None)
        metric, width = parse_metric(name, EVERY_INPUT), (high - low) / (2 * Z * values.std())
        shift = ((low + high) / 2 - values.mean()) / values.std()
        if metric.is_optimum(result._result):  # corrected, to the worse side
            assert 0.83 < width < 1.7, name
            assert -3 < shift * metric.traits.better < 0.1, name
        else:
            assert width == pytest.approx(1, rel=0.17), name
            assert abs(shift) < 0.4, name
        assert standard_error(result._result, metric) == pytest.approx(values.std(), rel=0.17), name


@pytest.mark.parametrize("kind", KINDS)
def test_methods(kind):
    result = evaluate(**KINDS[kind])
    methods = [result.interval(name, replicates=2).method for name in CLOSED + BOOTSTRAPPED]
    of_shares = "wilson" if kind == "plain" else "linearised"
    assert methods == ["logit", "logit", of_shares, of_shares] + ["bootstrap"] * len(BOOTSTRAPPED)
    of_area = result.interval("roc_auc", method="delong").method
    assert of_area == ("delong" if kind == "plain" else "linearised")


@pytest.mark.parametrize("kind", ["weighted", "both"])
@pytest.mark.parametrize("scale", [1e-9, 1000 / 3])
def test_scaling_sampling_weights_changes_no_interval(kind, scale):
    logs = [LOG, LOG | {"weight": scale * LOG["weight"]}]
    first, second = (evaluate(log, **KINDS[kind]) for log in logs)
    for name in CLOSED + BOOTSTRAPPED:
        wanted = ends(first, name, replicates=50)
        assert ends(second, name, replicates=50) == pytest.approx(wanted, rel=1e-6), name


@pytest.mark.parametrize("kind", ["plain", "both"])
@pytest.mark.parametrize("cell", ["tp", "fp", "fn", "tn"])
def test_the_amounts_of_any_cell_vary(kind, cell):
    costs = {f"{cell}_amount": 1}
    result = ss.evaluate(LOG, amount="amount", costs=costs, **COLUMNS, **KINDS[kind])
    with only_seen_rows():
        low, high = ends(result, "cost(threshold=0.1)")
    inside = (LOG["score"] >= 0.1) == (cell[1] == "p")
    inside &= LOG["label"] == (cell in ("tp", "fn"))
    money = inside * LOG["amount"] * (LOG["weight"] if kind == "both" else 1)
    error = np.linalg.norm(np.bincount(LOG["card"], money) if kind == "both" else money)
    assert low < money.sum() < high
    assert high - low == pytest.approx(2 * Z * error, rel=0.12)


def test_frequency_weights_are_repeated_rows():
    times = np.random.default_rng(0).integers(1, 9, 3000)
    folded = evaluate(LOG | {"n": times}, weight="n", weight_kind="frequency")
    repeated = evaluate({name: np.repeat(column, times) for name, column in LOG.items()})
    for name in CLOSED + BOOTSTRAPPED + SIZED:
        low, high = ends(repeated, name, replicates=500)
        room = (high - low) * (1e-9 if name in CLOSED else 0.12)
        assert ends(folded, name, replicates=500) == pytest.approx((low, high), abs=room), name


def test_copies_within_a_cluster_add_no_certainty():
    once = evaluate()
    copies = {name: np.repeat(column, 9) for name, column in LOG.items()}
    copies["card"] = np.arange(27_000) // 9
    naive, clustered = evaluate(copies), evaluate(copies, cluster="card")
    for name in ("roc_auc", "precision(threshold=0.1)", "average_precision"):
        widths = [np.ptp(ends(result, name)) for result in (once, clustered, naive)]
        assert widths == pytest.approx([widths[0], widths[0], widths[0] / 3], rel=0.1), name


@pytest.mark.parametrize("kind", ["plain", "both"])
def test_the_seed_alone_settles_the_digits(kind):
    order = np.random.default_rng(0).permutation(3000)
    shuffled = evaluate({n: c[order] for n, c in LOG.items()}, threads=1, **KINDS[kind])
    result = evaluate(threads=2, **KINDS[kind])
    together = result.to_dict([], ["best(cost)", "precision(top=10%)"], intervals=True)["intervals"]
    for name, interval in together.items():
        wanted = pytest.approx((interval["low"], interval["high"]), rel=1e-12)
        assert ends(result, name) == wanted == ends(shuffled, name), name
    assert ends(result, "ks", seed=1) != ends(result, "ks")


@pytest.mark.parametrize("kind", ["plain", "both"])
def test_only_the_order_of_scores_matters(kind):
    places = np.unique(LOG["score"].round(2), return_inverse=True)[1]
    odd = np.array([-np.inf, -1e30, 0, *np.arange(1, places.max() - 2) / 10, np.inf], np.float32)
    first, second = (evaluate(LOG | {"score": s}, **KINDS[kind]) for s in (places, odd[places]))
    names = ["roc_auc", "ks", "average_precision", "cost(top=10%)", "best(f1)"]
    pairs = [*zip(names, names, strict=True), ("f1(threshold=9)", "f1(threshold=0.7)")]
    for name, twin in pairs:
        wanted = ends(first, name, replicates=50)
        assert ends(second, twin, replicates=50) == pytest.approx(wanted, rel=1e-12), name


@pytest.mark.parametrize("places", [None, 1], ids=["distinct", "tied"])
def test_large_classes_share_thresholds(places):
    result = ss.evaluate(fraud_log(12_000, rate=0.5, places=places), **COLUMNS)
    names = ["precision(top=50%)", "precision(top=2000)", "roc_auc(max_fpr=0.1)"]
    for name in ("average_precision", "ks", "recall(fpr<=0.01)", *names):
        with mock.patch.object(threshold_grid, "EVERY_ROW", 20_000):
            low, high = ends(result, name, replicates=400)
        shared = ends(result, name, replicates=400)
        assert shared == pytest.approx((low, high), abs=0.15 * (high - low)), name


@pytest.mark.parametrize("name", ["roc_auc", "ks", "recall(alerts<=5)", "cost(threshold=0.1)"])
def test_a_healthy_log_gets_no_warning(name):
    assert evaluate().interval(name, replicates=100).warnings == ()


@pytest.mark.parametrize(
    ("label", "options", "name", "words"),
    [
        ([1, 0, 1, 0], {}, "average_precision", "replicates, which are left out"),
        ([1, 0, 0, 0], {}, "roc_auc", "too few independent rows"),
        ([1, 0, 1, 0], {"cluster": [1, 2, 3, 3]}, "roc_auc", "only 2 clusters"),
        ([1, 0, 1, 0], {"cluster": [1] * 4}, "recall(threshold=3)", "too few independent rows"),
    ],
)
def test_doubtful_intervals_say_so(label, options, name, words):
    result = ss.evaluate(score=[4, 3, 2, 1], label=label, **options)
    interval = result.interval(name)
    assert any(words in warning for warning in interval.warnings), interval
    assert math.isnan(interval.low) == ("too few" in words)
    assert set(interval.warnings) <= set(result.to_dict([], [name], intervals=True)["warnings"])


def test_delongs_interval_of_a_perfect_ranking_warns():
    result = ss.evaluate(score=[4, 3, 2, 1], label=[1, 1, 0, 0])
    (warning,) = result.interval("roc_auc", method="delong").warnings
    assert "zero width" in warning


@settings(max_examples=40)
@given(
    brute.logs(most=8),
    st.sampled_from([None, "amount"]),
    st.sampled_from(["sampling", "frequency"]),
)
def test_tiny_logs_give_ordered_ends_or_a_reason(rows, cluster, weight_kind):
    result = brute.evaluate(
        rows, {"fp": 1, "fn_amount": 1}, cluster=cluster, weight_kind=weight_kind
    )
    for name in CLOSED + BOOTSTRAPPED + SIZED:
        interval = result.interval(name, replicates=20)
        assert interval.low <= interval.high or (math.isnan(interval.low) and interval.warnings), (
            name
        )
        if name not in [*SIZED, "gini", "log_loss", "best(mcc)"]:
            assert not interval.low < 0, name
            assert not interval.high > 1 + 1e-12, name


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("limit", ["precision", "f1", "amount_precision"])
def test_a_margin_is_the_one_sided_bound(kind, limit):
    result = evaluate(**KINDS[kind])
    bare, safe = (result.best("recall", f"{limit}>=0.5", level) for level in (None, 0.95))
    name = f"{limit}(threshold={safe.threshold!r})"
    low, high = ends(result, name, level=0.9)
    assert safe.threshold > bare.threshold
    assert low == pytest.approx(0.5, abs=0.2 * (high - low))


@pytest.mark.parametrize("name", ["ks", "best(f1)", "best(cost)", "mcc(alerts>=1)"])
def test_an_optimum_reaches_further_to_its_worse_side(name):
    result = evaluate()
    (low, high), value = ends(result, name), result.metric(name)
    assert low < value < high
    assert (value - low > high - value) == (name != "best(cost)")


def test_a_margin_that_the_rows_cannot_give():
    result = ss.evaluate(score=[4, 3, 2, 1], label=[1, 1, 0, 0])
    with pytest.raises(ss.Infeasible, match=r"threshold 3.0.*confidence of only 0.19:"):
        result.best("recall", ["precision>=0.9"], confidence=0.95)
    assert result.best("recall", ["alerts<=2"], confidence=0.95).threshold == 3


@pytest.mark.parametrize("limit", ["f1>=0.9", "mcc>=0.9", "youden>=0.9", "lift>=1.9"])
@pytest.mark.parametrize("weight", [None, 50.0])
def test_a_few_rows_without_a_mistake_are_no_guarantee(limit, weight):
    def best(rows):
        label, weights = np.arange(rows) < rows / 2, weight and np.full(rows, weight)
        result = ss.evaluate(score=1.0 * label, label=label, weight=weights)
        return result.best("recall", [limit], confidence=0.95)

    assert best(4000).threshold == 1
    with pytest.raises(ss.Infeasible, match="confidence of only"):
        best(20)
