"""What each metric declares is true of it, on one log and on groups."""

import math
from dataclasses import fields
from unittest import mock

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import scoresweep as ss
from scoresweep.core.options import EVERY_INPUT
from scoresweep.core.quantities import HIGHER, QUANTITIES, SHARE, Traits
from scoresweep.stats.metric import CurveMetric, Grid
from scoresweep.stats.metrics import whole_log as statistics
from scoresweep.stats.metrics.parser import parse_metric
from tests.logs import COLUMNS, fraud_log, shrunk

STATISTICS = [
    name + "(max_fpr=0.3)" * bool(fields(form))
    for name, forms in statistics.STATISTICS.items()
    for form in forms
    if name not in ("event_age_days", "card_precision")
]
POINTS = ["threshold=0.5", "top=2", "top=30%", "fp<=1", "alerts>=3", "precision>=0.5, fn<=2"]
NAMES = [
    *STATISTICS,
    *(f"{name}({'beta=2, ' * (name == 'fbeta')}{at})" for name in QUANTITIES for at in POINTS),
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


@settings(max_examples=40)
@given(
    st.lists(ROW, min_size=1, max_size=40),
    COSTS,
    st.sampled_from([None, "weight"]),
    st.sampled_from(["shop", "week(day)"]),
    st.sampled_from([8, 1000]),
)
def test_groups_have_the_values_of_their_own_rows(rows, costs, weight, by, span_rows):
    log = dict(
        zip(
            ["score", "label", "weight", "amount", "shop", "day"],
            zip(*rows, strict=True),
            strict=True,
        )
    )
    log = {name: np.array(values) for name, values in log.items()}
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
    if metric.method is None or "alert" in name:  # the same for any model
        assert good == bad
    else:
        assert metric.traits.better * (good - bad) > 0


@pytest.fixture
def catalog():
    with mock.patch.dict(statistics.STATISTICS):
        yield


def test_one_class_is_a_whole_metric(catalog):
    @statistics.register
    class BreakEven(statistics.NeedsBothClasses, CurveMetric):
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
    found = groups.to_dict(metrics=["break_even"])["groups"]
    assert [e["metrics"]["break_even"] for e in found] == [
        each.metric("break_even") for each in groups.values()
    ]
    value, interval = groups.overall.metric("break_even"), groups.overall.interval("break_even")
    assert interval.low < value < interval.high < groups.overall.interval("average_precision").low
    compared = ss.compare(log, ["amount", "score"], ["break_even"], label="label").differences
    assert compared["winner"].to_pylist() == ["score"]


def test_a_metric_that_leaves_a_part_out_is_refused(catalog):
    class NoReplicates(statistics.NeedsBothClasses, CurveMetric):
        traits = Traits("unfinished", HIGHER, SHARE)

        def value(self, result):
            return 0.5

    with pytest.raises(AssertionError, match="unfinished leaves a part undeclared"):
        statistics.register(NoReplicates)
