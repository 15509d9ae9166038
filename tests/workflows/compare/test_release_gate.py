"""`compare` with `at`, `by` and `require`, against counts made a row at a time."""

import math
import re

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import scoresweep as ss
from tests.logs import assert_same_tables, shrunk
from tests.workflows.compare import simulation
from tests.workflows.compare.simulation import MONEY, RECALL, Rival, Twin

MODELS, AT = ["old", "new"], "alerts<=400"
REQUIRED = "change(recall) >= -0.05"


def models(rows=4000, seed=0, weak=None):
    """The new model is no better than chance in the shop `weak`."""
    rng = np.random.default_rng(seed)
    label, shop, shared = rng.random(rows) < 0.15, rng.integers(0, 5, rows), rng.normal(size=rows)
    log = {"label": label, "shop": shop, "card": rng.integers(0, rows // 3, rows)}
    log["old"] = shared + 0.3 * rng.normal(size=rows) + 2 * label
    log["new"] = 10 * (shared + 0.3 * rng.normal(size=rows) + 2 * label * (shop != weak))
    log |= {"weight": rng.integers(1, 4, rows) * 1.0, "amount": rng.lognormal(3, 1, rows)}
    return pd.DataFrame(log)


def compare(log, metrics=None, **options):
    return ss.compare(log, MODELS, metrics, **{"label": "label", "at": AT} | options)


def verdicts(log, require=REQUIRED, **options):
    entries = compare(log, ["recall"], require=require, **options).to_dict()["requirements"]
    return {entry.get("key", {}).get("shop"): entry for entry in entries}


def test_each_model_gets_its_own_threshold_in_every_group():
    log = models()
    comparison = compare(log, by="shop", amount="amount")
    assert comparison.thresholds == {name: log[name].nlargest(400).min() for name in MODELS}
    assert comparison.to_dict()["thresholds"] == comparison.thresholds
    table = comparison.differences.to_pandas()
    names = ["roc_auc", "average_precision", "recall", "precision", "amount_recall"]
    assert list(table[table.overall].metric) == names
    recalls, positives = table[~table.overall & (table.metric == "recall")], log[log.label]
    for column, name in zip(("baseline_value", "value"), MODELS, strict=True):
        caught = positives[name] >= comparison.thresholds[name]
        assert list(recalls[column]) == list(caught.groupby(positives.shop).mean())


@pytest.mark.parametrize("span_rows", [300, 2000, 10_000])
@pytest.mark.parametrize("metric", ["recall", "amount_recall", "cost"])
@pytest.mark.parametrize("options", [{}, {"weight": "weight"}, {"cluster": "card"}])
def test_a_groups_error_is_that_of_the_rows_that_only_one_model_flags(span_rows, metric, options):
    log, money = models(), {"amount": "amount", "costs": {"fp": 5, "fn_amount": 1}}
    with shrunk(span_rows=span_rows):
        comparison = compare(log, [metric], by="shop", replicates=9, **money, **options)
    gained = 1 * (log.new >= comparison.thresholds["new"]) - (
        log.old >= comparison.thresholds["old"]
    )
    weight = log.weight if "weight" in options else 1
    effect = weight * log.label * (1 if metric == "recall" else log.amount)
    if metric == "cost":
        effect = 5 * weight * ~log.label - effect
    else:
        effect = effect / effect.groupby(log.shop).transform("sum")
    units = (gained * effect).groupby([log.shop, log.card if "cluster" in options else log.index])
    errors = np.sqrt((units.sum() ** 2).groupby(level=0).sum())
    table = comparison.differences.to_pandas().query("~overall")
    assert list(table.high - table.difference) == pytest.approx(list(1.959964 * errors), rel=1e-6)


def test_frequency_weights_are_repeated_rows():
    log = models()
    folded = compare(log, ["f1"], by="shop", weight="weight", weight_kind="frequency")
    repeated = compare(log.loc[log.index.repeat(log.weight)], ["f1"], by="shop")
    assert_same_tables(folded.differences[1:], repeated.differences[1:], 1e-6)


def test_a_groups_area_is_tested_as_that_of_its_rows_alone():
    log = models()
    row = compare(log, ["roc_auc"], by="shop").differences.to_pylist()[3]
    (alone,) = compare(log[log.shop == 2], ["roc_auc"]).differences.to_pylist()
    widening = stats.t.ppf(0.975, log.label[log.shop == 2].sum() - 1) / stats.norm.ppf(0.975)
    assert row["difference"] == pytest.approx(alone["difference"])
    assert row["high"] - row["low"] == pytest.approx((alone["high"] - alone["low"]) * widening)


def test_a_group_fails_by_mcnemars_test_with_holms_correction():
    log = models(weak=3)
    entries, cuts = verdicts(log, by="shop"), compare(log).thresholds
    assert [
        shop for shop, entry in entries.items() if not entry["passed"] and shop is not None
    ] == [3]
    old, new = (log[log.label & (log.shop == 3)][name] >= cuts[name] for name in MODELS)
    lost, gained = (old & ~new).sum(), (new & ~old).sum()
    p_value = stats.norm.sf((lost - gained) / math.sqrt(lost + gained))
    assert entries[3]["p_value"] == pytest.approx(5 * p_value, rel=1e-4, abs=0)
    assert entries[3]["extra_missed"] == lost - gained


def test_all_rows_pass_only_if_the_bound_does():
    log = models()
    passed = verdicts(log)[None]
    assert passed["passed"]
    assert -0.05 < passed["bound"] < passed["change"]
    limit = (passed["bound"] + passed["change"]) / 2
    unshown = verdicts(log, f"change(recall) >= {limit}")[None]
    # Half the margin takes four times the rows, but only twice for the three that may be unseen.
    margin = passed["change"] - passed["bound"]
    expected = 4 * log.label.sum() - 2 * 3 / margin
    needed = re.search(r"about ([\d,]+) positives", unshown["reason"])[1]
    assert (unshown["passed"], unshown["reason"][:9]) == (False, "not shown")
    assert int(needed.replace(",", "")) == pytest.approx(expected, rel=0.05)
    assert "reason" not in verdicts(log, "change(recall) >= 0.2")[None]


def test_an_upper_limit_takes_the_upper_bound():
    entry = verdicts(models(), "change(fnr) <= 0.05")[None]
    assert entry["bound"] == pytest.approx(-verdicts(models())[None]["bound"])


@pytest.mark.parametrize("metric", ["recall", "roc_auc", "average_precision", "recall(top=2)"])
def test_a_tiny_group_neither_fails_nor_hides(metric):
    tiny = {"label": [True, True, False, False, False], "shop": [7, 7, 7, 7, 8]}
    tiny |= {"old": [9, 9, -9, -9, 0], "new": [-90, -90, 90, 90, 0]}
    log = pd.concat([models(), pd.DataFrame(tiny)])
    entries = verdicts(log, f"change({metric}) >= -0.05", by="shop")
    assert "past the limit" in entries[7]["reason"]
    assert entries[7]["passed"] is not False
    assert entries[8]["passed"] is None


def test_a_budget_that_flags_nothing():
    comparison = compare(models(), ["recall"], at="alerts<=0", by="shop", require=REQUIRED)
    assert comparison.thresholds == {"old": None, "new": None}
    assert set(comparison.differences["value"].to_pylist()) == {0}
    assert "cannot catch" in comparison.to_dict()["requirements"][0]["reason"]


def test_lower_scores_give_the_same():
    log = models()
    turned = compare(log.assign(old=-log.old, new=-log.new), by="shop", lower_is_positive=True)
    assert_same_tables(turned.differences, compare(log, by="shop").differences)


@pytest.mark.parametrize(
    ("require", "words"),
    [("change(recall) <= 0.5", "better when higher"), ("change(recall) >= -2", "never below 0")],
)
def test_a_requirement_that_cannot_fail_says_why(require, words):
    assert words in verdicts(models(), require)[None]["cannot_fail"]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"require": "recall >= 0.5"}, "scoresweep eval --require"),
        ({"require": "change(recall) == 0"}, "at least or at most"),
        ({"require": "change(rows) >= 0"}, "no interval or test"),
        ({"require": REQUIRED, "at": None}, "--at"),
        ({"thresholds": [math.nan]}, "threshold"),
        ({"require": REQUIRED, "level": 0.4}, "between 0.5 and 1"),
        ({"at": "precision>=0.9"}, "one budget"),
    ],
)
def test_refusals_come_before_any_reading(options, words):
    with pytest.raises(ss.InputError, match=words):
        compare("absent.parquet", **options)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("challenger", "logs", "least", "most"),
    [
        (Twin(RECALL, -0.02, 40), 100, 0, 0.07),
        (Twin(RECALL, -0.02, 160), 300, 0.01, 0.07),
        (Twin("roc_auc", -0.02, 160), 300, 0.01, 0.07),
        (Twin(MONEY, -0.02, 200), 100, 0, 0.1),
        (Twin(MONEY, -0.02, 1000), 200, 0.01, 0.1),
        (Rival(-0.02, 500), 300, 0.01, 0.07),
        (Rival(0, 6000), 100, 0.9, 1),
        (Twin(MONEY, 0, 6000), 10, 0.9, 1),
        (Twin(RECALL, 0.1, 100), 50, 0.9, 1),
    ],
    ids=str,
)
def test_how_often_a_challenger_passes(challenger, logs, least, most):
    assert least <= simulation.pass_rate(challenger, logs) <= most


@pytest.mark.slow
def test_how_often_groups_fail():
    assert simulation.false_failure_rate(100) <= 0.1
    assert simulation.naming_rate(59, 20) >= 0.9
    assert simulation.naming_rate(999, 10) >= 0.9


@pytest.mark.parametrize(
    ("at", "words"), [("alerts<=4000", "flags every row"), ("alerts<=0", "flags no row")]
)
def test_a_budget_that_tells_no_models_apart_cannot_fail(at, words):
    assert words in verdicts(models(), at=at)[None]["cannot_fail"]


def test_a_threshold_beyond_the_challengers_scores_cannot_fail():
    log = models().assign(new=lambda log: log.new - 1000)
    entries = verdicts(log, "change(fpr(threshold=1)) <= 0.001")
    assert "beyond the scores" in entries[None]["cannot_fail"]


def passes(challenger, *require):
    """Set a challenger, as a function of the log, against a champion that flags 4% of the rows."""
    random = np.random.default_rng(0)
    log = pd.DataFrame({"label": random.random(20_000) < 0.03})
    log["old"] = random.normal(size=len(log)) + 2.8 * log.label - 1.5
    log["new"] = challenger(log)
    comparison = ss.compare(log, MODELS, ["roc_auc"], label="label", require=require, replicates=99)
    return comparison.passed, " ".join(
        entry.get("reason", "") for entry in comparison.to_dict()["requirements"]
    )


RECALL = "change(recall(threshold=0.5)) >= -0.02"
FPR = "change(fpr(threshold=0.5)) <= 0.01"


@pytest.mark.parametrize(
    ("challenger", "require", "words"),
    [
        (lambda log: np.random.default_rng(1).random(len(log)) * 1000, [RECALL], "far more"),
        (lambda log: log.old + 1, [RECALL], "far more"),
        (lambda log: log.old + 1, ["change(fnr(threshold=0.5)) <= 0.02"], "far more"),
        (lambda log: log.old + 1, [RECALL, "change(roc_auc) >= -0.01"], "far more"),
        (lambda log: log.old - 2, [FPR], "far fewer"),
    ],
)
def test_moving_the_scores_is_no_way_to_pass(challenger, require, words):
    passed, reasons = passes(challenger, *require)
    assert (passed, words in reasons, "`at`" in reasons) == (False, True, True)


@pytest.mark.parametrize(
    ("challenger", "require"),
    [
        (lambda log: log.old + 0.1 + 0.5 * log.label, [RECALL]),
        (lambda log: log.old + 3 * log.label, [RECALL]),
        (lambda log: log.old - 2 * ~log.label, [FPR]),
        (lambda log: log.old + 1, [RECALL, "change(fpr(threshold=0.5)) <= 0.2"]),
    ],
)
def test_a_better_model_passes_and_so_does_one_within_both_limits(challenger, require):
    assert passes(challenger, *require) == (True, " " * (len(require) - 1))


def test_the_remedy_for_hard_predictions_is_one_that_they_can_take():
    log = models()
    log = log.assign(old=log.old > 1, new=log.old > -1)
    options = {"predicted": MODELS, "label": "label", "require": REQUIRED}
    (entry,) = ss.compare(log, **options).to_dict()["requirements"]
    assert entry["reason"].endswith("nothing limits that. Limit fpr or precision too")


@pytest.mark.parametrize("metric", ["recall(threshold=0.5)", "amount_recall(threshold=0.5)"])
def test_the_positives_that_would_show_an_equal_model_are_about_enough(metric):
    def verdict(positives):
        label = np.arange(5 * positives) % 5 == 0
        score = np.random.default_rng(0).normal(size=len(label)) + 2 * label
        log = {"old": score, "new": score, "label": label, "amount": np.ones(len(label))}
        require = f"change({metric}) >= -0.02"
        comparison = ss.compare(
            log, MODELS, [metric], label="label", amount="amount", require=require
        )
        return comparison.to_dict()["requirements"][0]

    needed = int(re.search(r"about (\d+) positives", verdict(40)["reason"])[1])
    assert not verdict(round(0.8 * needed))["passed"]
    assert verdict(round(1.2 * needed))["passed"]


def test_a_group_need_not_show_a_gain():
    entries = verdicts(models(), "change(recall) >= 0.5", by="shop")
    assert not entries.pop(None)["passed"]
    assert all(
        entry["passed"] and "short of the required gain" in entry["reason"]
        for entry in entries.values()
    )


@pytest.mark.parametrize(
    ("options", "passed"),
    [
        ({}, None),
        ({"require": REQUIRED}, True),
        ({"require": "change(recall) >= 0.5"}, False),
        ({"require": "change(recall) >= -2"}, False),
    ],
)
def test_passed_and_warnings_are_the_documents_and_outlive_the_rows(options, passed):
    with compare(models(), ["recall"], replicates=99, thresholds=1.5, **options) as comparison:
        document = comparison.to_dict()
    assert (comparison.passed, document["passed"]) == (passed, passed)
    assert comparison.warnings == document["warnings"]
    assert document["models"]["old"]["points"][1]["threshold"] == 1.5
