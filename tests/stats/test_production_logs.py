"""Reversed scores, rows with no score and rows with no label, against a brute force."""

import math
from unittest import mock

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import scoresweep as ss
from scoresweep.stats.curves import search
from tests.logs import shrunk
from tests.stats import brute, production
from tests.stats.brute import close, constraints_on, records, texts, with_arguments
from tests.stats.inference.textbook import only_seen_rows

SPAN_ROWS = st.sampled_from([4, 100])
NAMES = [
    *("roc_auc", "average_precision", "ks", "brier", "log_loss", "partial_auc(max_fpr=0.4)"),
    *("recall(alerts<=4)", "best(recall)", "precision(alert_rate>=0.5)", "best(cost)", "best(fp)"),
    *("precision(top=3)", "alerts(top=50%)", "alert_rate(threshold=0.125)", "missing_score_rate"),
    *("cost(threshold=0.5)", "rows", "unknown"),
]


@pytest.fixture(autouse=True)
def small_blocks():
    with mock.patch.multiple(search, BLOCK=2, BATCH=3):
        yield


def assert_figures(result, log):
    points = log.points()
    assert records(result.curve(list(points[0]))) == list(map(close, points[1:]))
    assert (result.rows, result.distinct_scores) == (len(log.rows), len(points) - 1)
    assert result.unknown == sum(map(log.is_unknown, log.rows))
    for typed in (None, 0.1, 0.125, *(point["threshold"] for point in points[1:3])):
        actual, wanted = result.at(typed), log.at(typed)
        assert actual.threshold == wanted.pop("threshold")
        del wanted["fbeta(beta=2)"]
        assert {name: getattr(actual, name) for name in wanted} == close(wanted)
    assert (result.roc_auc, result.metric("brier")) == close((log.roc_auc(), log.brier()))
    unscored = sum(log.volume(row) for row in log.rows if row.score is None)
    rate = unscored / sum(map(log.volume, log.rows))
    assert result.metric("missing_score_rate") == close(float(rate))
    for name in ("precision", "amount_recall", "alerts", "fp"):
        assert result.metric(f"{name}(top=2.5)") == close(log.top(2.5)[name]), name


@settings(max_examples=70)
@given(production.logs(), SPAN_ROWS)
def test_every_figure(log, span_rows):
    with shrunk(span_rows=span_rows):
        assert_figures(log.evaluate(), log)


@settings(max_examples=100)
@given(production.logs(), SPAN_ROWS, st.data())
def test_best(log, span_rows, data):
    with shrunk(span_rows=span_rows):
        result, points = log.evaluate(), log.points()
    for name in data.draw(st.lists(st.sampled_from(brute.NAMES), min_size=3, max_size=3)):
        constraints = data.draw(constraints_on(points))
        wanted, limits = brute.best(points, name, constraints), texts(constraints)
        typed = with_arguments(name, ", ".join(limits)) if limits else f"best({name})"
        if wanted is None:
            assert math.isnan(result.metric(typed))
            with pytest.raises(ss.Infeasible):
                result.best(name, limits)
        else:
            assert result.best(name, limits).threshold == wanted["threshold"]
            assert result.metric(typed) == close(wanted[name])


@settings(max_examples=35)
@given(production.logs(), SPAN_ROWS)
def test_each_group_is_as_if_alone(log, span_rows):
    with shrunk(span_rows=span_rows):
        groups = ss.evaluate_by(log.table(), "shop", score="score", threads=1, **log.arguments())
        entries = groups.to_dict([0.125], NAMES)["groups"]
    assert [entry["key"]["shop"] for entry in entries] == sorted({row.shop for row in log.rows})
    for entry, group in zip(entries, groups.values(), strict=True):
        shop_log = log.of(entry["key"]["shop"])
        assert_figures(group, shop_log)
        alone = shop_log.evaluate().to_dict([0.125], NAMES)
        for name, value in entry["metrics"].items():
            wanted = alone["metrics"][name]
            assert value == wanted or value == close(wanted), name
        assert entry["points"] == alone["points"]
        counts = entry.keys() - {"key", "metrics", "points"}
        assert {name: entry[name] for name in counts} == {name: alone[name] for name in counts}


@pytest.mark.slow
@settings(max_examples=30)
@given(production.logs(), SPAN_ROWS)
def test_saved_and_merged(tmp_path, log, span_rows):
    shops = sorted({row.shop for row in log.rows})
    with shrunk(span_rows=span_rows):
        for shop in shops:
            log.of(shop).evaluate().save(tmp_path / f"{shop}.parquet")
        assert_figures(ss.load(tmp_path / f"{shops[0]}.parquet"), log.of(shops[0]))
        assert_figures(ss.merge([tmp_path / f"{shop}.parquet" for shop in shops]), log)


@settings(max_examples=30)
@given(production.logs())
def test_calibration_is_of_the_labelled_scores_as_given(log):
    scored = [(abs(s), y, w) for s, y, w, _ in log.cells() if math.isfinite(s)]
    for number, actual in enumerate(records(log.evaluate().calibration(4))):
        inside = [(s, y, w) for s, y, w in scored if min(int(s * 4), 3) == number]
        weight = sum(w for *_, w in inside)
        if any(row.score is not None for row in log.rows):
            assert actual["rows"] == len(inside)
        sums = sum(s * w for s, _, w in inside), sum(y * w for _, y, w in inside)
        wanted = [float(brute.over(total, weight)) for total in sums]
        assert [actual["mean_score"], actual["positive_rate"]] == close(wanted)


INTERVALS = [*NAMES[:9], "precision(top=10%)", "recall(threshold=0.25)", "cost(threshold=0.25)"]


@pytest.mark.parametrize("more", [{}, {"cluster": "amount"}, {"missing_score": "always_flag"}])
def test_turning_the_scores_round_changes_no_interval(more):
    plain, turned = (
        production.generated(600, lower_is_positive=lower, **more) for lower in (False, True)
    )
    for name in INTERVALS:
        wanted = plain.evaluate().interval(name, replicates=200)
        actual = turned.evaluate().interval(name.replace("=0.25", "=0.75"), replicates=200)
        # The blocks of a loss lie the other way round, so it has other draws.
        rel = 0.1 if name in ("brier", "log_loss") else 1e-9
        ends = pytest.approx((wanted.low, wanted.high), rel=rel, nan_ok=True)
        assert (actual.low, actual.high) == ends, name


@pytest.mark.parametrize("cluster", [None, "amount"])
@pytest.mark.parametrize("missing_score", ["never_flag", "always_flag"])
def test_replicates_treat_missing_scores_as_the_log_does(missing_score, cluster):
    result = production.generated(3000, missing_score=missing_score).evaluate(cluster=cluster)
    for name in ("brier", "best(recall)", "best(fp)", "recall(alerts<=500)", "average_precision"):
        with only_seen_rows():
            actual, value = result.interval(name, replicates=200), result.metric(name)
        assert actual.low <= value <= actual.high, name
        assert abs(value - (actual.low + actual.high) / 2) <= (actual.high - actual.low) / 4, name


def test_a_dropped_row_with_no_score_still_counts_as_one(tmp_path):
    log = {"s": [0.9, None, 0.2, None, 0.1], "y": [1, 0, 0, 1, None], "w": [1, 2, 3, 4, 10.0]}
    result = ss.evaluate(log, score="s", label="y", weight="w", missing="drop")
    result.save(tmp_path / "day")
    for copy in (result, ss.load(tmp_path / "day"), ss.merge([result, tmp_path / "day"])):
        assert copy.metric("missing_score_rate") == 6 / 20


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"missing_score": "never"}, '"never_flag" or "always_flag"'),
        ({"missing_score": "never_flag"}, "holds -inf at row 2"),
        ({"missing_score": "always_flag", "lower_is_positive": True}, "holds -inf at row 2"),
        ({"lower_is_positive": "yes"}, "must be True or False"),
        ({"lower_is_positive": True, "score": None, "predicted": "y"}, "is for scores"),
    ],
)
def test_bad_options(options, words):
    with pytest.raises(ss.InputError, match=words):
        ss.evaluate({"s": [1, -math.inf], "y": [1, 0]}, **{"score": "s", "label": "y"} | options)


@pytest.mark.parametrize("option", [{"lower_is_positive": True}, {"missing_score": "never_flag"}])
def test_parts_of_another_meaning_do_not_merge(option):
    parts = [production.generated(20, **options).evaluate() for options in ({}, option)]
    with pytest.raises(ss.InputError, match=f"differ in {next(iter(option))}"):
        ss.merge(parts)
