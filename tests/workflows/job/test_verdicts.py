"""Verdicts hide nothing: chance, checks that cannot fail, `strict`, and relative limits."""

from pathlib import Path

import pytest
from scipy import stats

from tests.logs import write
from tests.workflows.job.shops import FIRST, JOB, columns, gate, log

SAME = {"a": (40, 100), "b": (67, 100)}


@pytest.fixture
def two_runs(run):
    def gated(text, now=SAME, flags=""):
        log(SAME)
        assert run(text, FIRST).code in (0, 1)
        log(now)
        return run(text, flags)

    return gated


def cannot_fail_warnings(outcome):
    return [text for text in outcome.result["warnings"] if "cannot catch a regression" in text]


def test_a_group_within_chance_shows_in_every_medium(run_in_full):
    text = JOB + gate(max_drop=0.05, confidence=0.95, per_group=True)
    log(SAME)
    run_in_full(text, FIRST)
    log(SAME | {"b": (55, 100), "new": (1, 2)})
    outcome = run_in_full(text)
    assert outcome.code == 0
    assert [shop for shop, entry in outcome.gates.items() if entry.get("within_chance")] == ["b"]
    for name in ("summary.md", "report.html", "junit.xml"):
        assert "WITHIN CHANCE" in Path("out", name).read_text(encoding="utf-8")
    heading = "PASSED: 1 of 3 requirements met, 1 within chance, 1 not judged"
    assert heading in Path("out/summary.md").read_text()


def test_a_run_that_judged_nothing_does_not_say_passed(two_runs, run):
    text = JOB + gate(max_drop=0.05, per_group=True, min_positives=1000)
    assert two_runs(text).code == 0
    summary = Path("out/summary.md").read_text()
    assert summary.startswith("### NOT JUDGED: 2 requirements")
    assert "positives needed" in summary
    assert [run(text, "--strict").code, run(f"strict = true\n{text}").code] == [1, 1]
    assert 'failures="2"' in Path("out/junit.xml").read_text()
    assert run(None, "--no-baseline").code == 0


@pytest.mark.parametrize(
    ("check", "words"),
    [
        (gate("cost(threshold=0.5)", max_drop=5), "cost is better when lower"),
        (gate("fpr(threshold=0.5)", max_drop=0.01), "fpr is better when lower"),
        (gate("log_loss", max_drop=0.01), "log_loss is better when lower"),
        (gate("roc_auc", max_rise=0.01), "roc_auc is better when higher"),
        (gate("gini", max_drop=5), "gini is never below -1"),
        (gate("mcc(threshold=0.5)", max_drop=2), "mcc is never below -1"),
        (gate("brier", max_rise=1), "brier is never above 1"),
        (gate("partial_auc(max_fpr=0.1)", max_drop=0.1), "partial_auc is never below 0"),
        (gate("roc_auc(max_fpr=0.1)", max_drop=0.6), "roc_auc is never below 0.4737"),
        (gate(max_drop=0.7, per_group=True), "recall is never below 0"),
        (gate("recall(threshold=50)", max_drop=0.05), "50 lies beyond the scores"),
        ('require = "fpr(threshold=50) <= 0.01"', "which run from 0.1 to 0.9"),
        ('require = "recall(threshold=-1) >= 0.5"', "-1 lies beyond the scores"),
        ('require = "gini >= -1"', "gini is never below -1"),
        ('require = "brier < 2"', "brier is never above 1"),
        ('require = "log_loss >= 0.01"', "log_loss is better when lower"),
    ],
)
def test_a_check_that_cannot_fail_warns_and_strict_fails_it(two_runs, run, check, words):
    outcome = two_runs(f"{JOB}costs = {{ fp = 1 }}\n{check}")
    (warning,) = cannot_fail_warnings(outcome)
    assert (outcome.code, words in warning) == (0, True)
    assert run(None, "--strict").code == 1


@pytest.mark.parametrize(
    "check",
    [
        gate("roc_auc", max_drop=0.01, max_rise=0.001),
        gate("alerts(threshold=0.5)", max_drop=0.3, relative=True),
        gate("rows", max_rise=100),
        gate(max_drop=0.5, per_group=True),
        'require = ["roc_auc >= 0.6", "roc_auc < 0.999", "rows <= 1e6", "dropped <= 0"]',
    ],
)
def test_a_sound_check_passes_a_strict_job_in_silence(two_runs, check):
    outcome = two_runs(f"strict = true\n{JOB}{check}")
    assert (outcome.code, outcome.result["warnings"]) == (0, [])


def test_the_first_run_warns_already(run):
    log(SAME)
    assert (
        len(
            cannot_fail_warnings(run(JOB + gate("brier", max_drop=0.1) + gate(max_drop=0.1), FIRST))
        )
        == 1
    )


@pytest.mark.parametrize(("caught", "passed"), [(30, [1, 1]), (29, [0, 1]), (61, [1, 0])])
def test_relative_limits_on_both_sides(run, caught, passed):
    text = JOB + gate(max_drop=0.25, max_rise=0.5, relative=True)
    log({"a": (40, 100)})
    run(text, FIRST)
    log({"a": (caught, 100)})
    outcomes = {entry["requirement"]: entry["passed"] for entry in run(text).result["requirements"]}
    names = [
        f"recall(threshold=0.5) {limit}"
        for limit in ("drops by at most 25%", "rises by at most 50%")
    ]
    assert outcomes == dict(zip(names, passed, strict=True))


@pytest.mark.parametrize(
    ("check", "words"),
    [
        (gate("rows", max_drop=5, relative=True), "For 5%, write 0.05"),
        (gate("psi", max_rise=0.1, relative=True), "psi takes no `relative`"),
    ],
)
def test_refusals(run, check, words):
    assert words in run(JOB + check).refusal


@pytest.mark.parametrize("metric", ["alerts(threshold=0.5)", "rows", "dropped"])
def test_a_volume_gate_has_no_extra_missed(two_runs, metric):
    outcome = two_runs(JOB + gate(metric, max_rise=5), {"a": (10, 100)})
    assert outcome.gates[None]["extra_missed"] is None


@pytest.mark.parametrize(("metric", "warns"), [("recall(alerts<=50)", 1), ("recall(top=9%)", 0)])
def test_a_budget_for_each_group_warns(two_runs, metric, warns):
    outcome = two_runs(JOB + gate(metric, max_drop=0.01, per_group=True))
    assert sum("the whole budget" in text for text in outcome.result["warnings"]) == warns


def test_another_score_warns_and_shares_no_errors(run):
    text = JOB + 'time = "day"\n' + gate(max_drop=0.05, confidence=0.95)
    log({"a": (80, 200)})
    run(text, FIRST)
    rows = columns({"a": (68, 200)})
    write("log.parquet", rows | {"other": rows["score"]})
    assert run(text).code == 1
    outcome = run(text.replace('score = "score"', 'score = "other"'))
    apart = stats.chi2_contingency([[80, 120], [68, 132]]).pvalue / 2
    assert (outcome.code, outcome.gates[None]["p_value"]) == (0, pytest.approx(apart))
    assert "scoresweep compare" in " ".join(outcome.result["warnings"])


def test_a_baseline_with_another_kind_of_weights_is_refused(run):
    text = JOB + 'weight = "weight"\n{}\n' + gate(max_drop=0.05)
    log(SAME)
    run(text.format(""), FIRST)
    assert "`weight_kind`" in run(text.format('weight_kind = "frequency"')).refusal


def test_a_verdict_on_a_part_of_the_log_warns(run):
    rows = columns({"a": (400, 1000)})
    kept = [None if place % 20 else score for place, score in enumerate(rows["score"])]
    write("log.parquet", rows | {"score": kept})
    outcome = run(JOB + 'missing = "drop"\nrequire = "roc_auc > 0.5"', "--no-baseline")
    assert "969 of the 1,020 rows (95%) were dropped" in " ".join(outcome.result["warnings"])


@pytest.mark.parametrize("first", ['at = "alerts<=120"\n{}', 'at = "alerts<=5"\n{}', ""])
def test_at_gives_all_groups_one_threshold_chosen_in_each_run(run, first):
    check = gate("recall", max_drop=0.05, confidence=0.95, per_group=True)
    log(SAME)
    assert run(JOB + first.format(check), FIRST).code == 0
    rows = columns(SAME | {"b": (30, 100)})
    write("log.parquet", rows | {"score": [score / 2 for score in rows["score"]]})
    outcome = run(f'{JOB}at = "alerts<=120"\n{check}')
    assert outcome.result["points"][0]["threshold"] == 0.35
    outcomes = {
        shop: (entry["baseline"], entry["value"], entry["passed"])
        for shop, entry in outcome.gates.items()
    }
    assert outcomes == {"a": (0.4, 0.4, True), "b": (0.67, 0.3, False)}
    assert outcome.gates["b"]["extra_missed"] == pytest.approx(37)
    assert outcome.result["warnings"] == []


@pytest.mark.parametrize("per_group", [False, True])
def test_a_gate_on_each_days_top_is_recorded(run, per_group):
    text, name = JOB + 'time = "day"\n', "precision(top_per_day=5)"
    log(SAME)
    run(text + gate(name, max_drop=0.1, per_group=per_group), FIRST)
    log({"a": (0, 100), "b": (0, 100)}, start=20)
    tested = gate(name, max_drop=0.1, confidence=0.95, per_group=per_group)
    outcome = run(f"{text}thresholds = [0.2]\n{tested}")
    assert [entry["p_value"] is not None for entry in outcome.gates.values()] == [True] * (
        1 + per_group
    )
    assert "cannot serve" in run(text + gate("recall(top_per_day=9)", max_drop=0.1)).refusal
