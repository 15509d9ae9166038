"""What each metric declares is true of it, on one log and on groups."""

import math
from unittest import mock

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import scoresweep as ss
from scoresweep.core.available_inputs import EVERY_INPUT
from scoresweep.core.quantities import HIGHER, QUANTITIES, SHARE, Traits
from scoresweep.stats.metric import CurveMetric, Grid
from scoresweep.stats.metrics import whole_log
from scoresweep.stats.metrics.parser import parse_metric
from tests.logs import COLUMNS, fraud_log, shrunk

STATISTICS = [
    f"{name}(max_fpr=0.3)" if issubclass(form, whole_log.PartialAuc) else name
    for name, forms in whole_log.STATISTICS.items()
    for form in forms
    if name not in ("event_age_days", "card_precision")
]
POINTS = ["threshold=0.5", "top=2", "top=30%", "fp<=1", "alerts>=3", "precision>=0.5, fn<=2"]
NAMES = [
    *STATISTICS,
    "ece(bins=4)",
    *(f"{name}({point})" for name in QUANTITIES if name != "fbeta" for point in POINTS),
    *(f"fbeta(beta=2, {point})" for point in POINTS),
    *(f"best({name})" for name in QUANTITIES if name != "fbeta"),
]
ROW = st.tuples(
    st.sampled_from([-1.0, 0.0, 0.125, 0.25, 0.5, 0.75, 0.875, 1.0]),
    st.booleans(),
    st.sampled_from([0.5, 1.0, 4.0]),
    st.sampled_from([0.0, 2.0, 16.0]),
    st.integers(0, 3),
    st.integers(0, 9),
)
COSTS = st.sampled_from([{"fp": 1, "fn_amount": 1}, {"tn": 2, "fn": 1}, {"fp_amount": 1, "fn": 9}])
COLUMN_NAMES = ["score", "label", "weight", "amount", "shop", "day"]
GROUPED_LOGS = {
    "rows": st.lists(ROW, min_size=1, max_size=40),
    "costs": COSTS,
    "weight": st.sampled_from([None, "weight"]),
    "by": st.sampled_from(["shop", "week(day)"]),
    "span_rows": st.sampled_from([8, 1000]),
}


@pytest.mark.parametrize(
    ("costs", "weight", "by", "span_rows"),
    [
        ({"fp": 1, "fn_amount": 1}, None, "shop", 1000),
        ({"tn": 2, "fn": 1}, "weight", "week(day)", 1000),
        ({"fp_amount": 1, "fn": 9}, "weight", "shop", 8),
    ],
)
def test_groups_have_the_values_of_their_own_rows(costs, weight, by, span_rows):
    rng = np.random.default_rng(span_rows)
    columns = [
        rng.integers(0, 9, 40) / 8,
        rng.random(40) < 0.4,
        rng.choice([0.5, 1, 4], 40),
        rng.choice([0.0, 2, 16], 40),
        np.minimum(rng.geometric(0.5, 40), 4),
        rng.integers(0, 10, 40),
    ]
    assert_groups_match(list(zip(*columns, strict=True)), costs, weight, by, span_rows)


@pytest.mark.slow
@settings(max_examples=40)
@given(**GROUPED_LOGS)
def test_the_groups_of_any_small_log_do_too(rows, costs, weight, by, span_rows):
    assert_groups_match(rows, costs, weight, by, span_rows)


def assert_groups_match(rows, costs, weight, by, span_rows):
    columns = map(np.array, zip(*rows, strict=True))
    log = dict(zip(COLUMN_NAMES, columns, strict=True))
    log["day"] = np.datetime64("2026-01-01") + log["day"]
    options = {"weight": weight, "amount": "amount", "costs": costs, "time": "day", "threads": 1}
    with shrunk(span_rows=span_rows):
        groups = ss.evaluate_by(log, by, **COLUMNS, **options)
        for entry, alone in zip(
            groups.to_dict(metrics=NAMES)["groups"], groups.values(), strict=True
        ):
            for name, value in entry["metrics"].items():
                expected, value = alone.metric(name), math.nan if value is None else float(value)
                assert value == pytest.approx(expected, rel=1e-12, abs=1e-12, nan_ok=True), name
                metric = parse_metric(name, EVERY_INPUT)
                if math.isnan(expected):
                    assert metric.why_undefined(alone._result) != "it has no value", name
                else:
                    low, high, _ = metric.traits.range
                    assert low - 1e-12 <= expected <= high + 1e-12, name


@pytest.mark.parametrize("name", [n for n in NAMES if "(" not in n or "top=30%" in n or "max" in n])
def test_a_better_model_moves_it_in_its_direction(name):
    log = fraud_log(2000, rate=0.3) | {"day": np.full(2000, np.datetime64("2026-01-01"))}
    options = {"label": "label", "amount": "amount", "costs": {"fp": 1, "fn": 1}, "time": "day"}
    good, bad = (
        ss.evaluate(log | {"s": scores}, score="s", **options).metric(name)
        for scores in (log["score"], np.random.default_rng(0).permutation(log["score"]))
    )
    metric = parse_metric(name, EVERY_INPUT)
    if (metric.method is None and name != "ece") or "alert" in name:  # the same for any model
        assert good == bad
    else:
        assert metric.traits.better * (good - bad) > 0


@pytest.mark.parametrize("name", ["partial_auc(max_fpr=0.3)", "roc_auc(max_fpr=0.3)"])
def test_the_worst_and_the_best_model_are_the_ends_of_a_partial_area(name):
    worst = ss.evaluate(score=[0.9, 0.1], label=[0, 1]).metric(name)
    best = ss.evaluate(score=[0.9, 0.1], label=[1, 0]).metric(name)
    declared = parse_metric(name, EVERY_INPUT).range
    assert (declared.low, declared.high) == pytest.approx((worst, best))


def test_replicates_of_ks_measure_a_gap_in_either_direction():
    log = fraud_log(1000, rate=0.3)
    backwards = ss.evaluate(score=-log["score"], label=log["label"])
    interval = backwards.interval("ks", replicates=200)
    assert 0.5 < interval.low < backwards.ks < interval.high


@pytest.mark.parametrize(
    ("costs", "threshold"),
    [
        ({"fn": 9, "fp": 1}, 0.9),
        ({"fn": 9, "tn": 1}, 0.1),
        ({"fn": 9, "fp": 10, "tn_amount": 1}, 0.5),
    ],
)
def test_the_grid_has_the_negatives_just_where_the_least_cost_may_be_at_one(costs, threshold):
    rows = {"score": [0.9, 0.5, 0.1], "label": [1, 0, 0], "amount": [1, 100, 1]}
    assert ss.evaluate(**rows, costs=costs).best("cost").threshold == threshold
    grid = parse_metric("best(cost)", EVERY_INPUT).grid(ss.Costs(**costs))
    assert grid.negatives == (threshold != 0.9)


@pytest.fixture
def temporary_registry():
    with mock.patch.dict(whole_log.STATISTICS):
        yield


def test_one_class_is_a_whole_metric(temporary_registry):
    @whole_log.register
    class BreakEven(whole_log.NeedsBothClasses, CurveMetric):
        traits = Traits("break_even", HIGHER, SHARE)

        def value(self, result):
            curve = ss.Evaluation(result).curve().to_pydict()
            return max(map(min, curve["precision"], curve["recall"]))

        def grid(self, costs):
            return Grid(positives=True)

        def of_curves(self, curves):
            return np.nanmax(np.minimum(curves.matrix().precision, curves.matrix().recall), axis=1)

    log = fraud_log(3000, rate=0.2)
    groups = ss.evaluate_by(log | {"shop": log["shop"] % 3}, "shop", **COLUMNS)
    entries = groups.to_dict(metrics=["break_even"])["groups"]
    assert [entry["metrics"]["break_even"] for entry in entries] == [
        group.metric("break_even") for group in groups.values()
    ]
    value, interval = groups.overall.metric("break_even"), groups.overall.interval("break_even")
    assert interval.low < value < interval.high < groups.overall.interval("average_precision").low
    compared = ss.compare(log, ["amount", "score"], ["break_even"], label="label").differences
    assert compared["winner"].to_pylist() == ["score"]


def test_a_metric_that_leaves_a_part_out_is_refused(temporary_registry):
    class NoReplicates(whole_log.NeedsBothClasses, CurveMetric):
        traits = Traits("unfinished", HIGHER, SHARE)

        def value(self, result):
            return 0.5

    with pytest.raises(AssertionError, match="unfinished leaves a part undeclared"):
        whole_log.register(NoReplicates)
