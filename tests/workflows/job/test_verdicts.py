"""Verdicts hide nothing: chance, checks that cannot fail, `strict`, and relative limits."""

from pathlib import Path

import pytest
from scipy import stats

from tests.logs import write
from tests.workflows.job.shops import FIRST, JOB, WITH_SWEEPS, columns, gate, log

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
    assert [shop for shop, entry in outcome.gates.items() if entry.get("within_chance")] == [
        None,
        "b",
    ]
    for name in ("summary.md", "report.html", "junit.xml"):
        assert "WITHIN CHANCE" in Path("out", name).read_text(encoding="utf-8")
    heading = "PASSED: 1 of 4 requirements met, 2 within chance, 1 not judged"
    assert heading in Path("out/summary.md").read_text()


@pytest.mark.parametrize("per_group", [False, True])
def test_a_gate_that_judges_nothing_fails_in_every_medium(run_in_full, per_group):
    text = (
        JOB
        + 'require = "rows > 1"\n'
        + gate(max_drop=0.05, per_group=per_group, min_positives=1000)
    )
    log(SAME)
    assert run_in_full(text, FIRST).code == 0
    assert run_in_full(text).code == 1
    assert Path("out/summary.md").read_text().startswith("### NOT JUDGED: ")
    for name in ("summary.md", "report.html", "junit.xml"):
        page = Path("out", name).read_text(encoding="utf-8")
        assert all(words in page for words in ("NOT JUDGED", "positives needed", "longer")), name


def test_a_gate_whose_groups_are_all_too_small_still_judges_all_rows(two_runs, run):
    text = JOB + gate(max_drop=0.05, per_group=True, min_positives=150)
    outcome = two_runs(text)
    assert (outcome.code, "and no group" in outcome.result["warnings"][0]) == (0, True)
    log({"a": (10, 100), "b": (10, 100)})
    assert (run(text).code, run(text).gates[None]["passed"]) == (1, False)


def test_a_fall_in_all_groups_fails_though_none_shows_it(run):
    text = JOB + gate(max_drop=0.05, confidence=0.95, per_group=True)
    log(dict.fromkeys(range(30), (32, 40)))
    run(text, FIRST)
    log(dict.fromkeys(range(30), (24, 40)))
    outcome = run(text)
    assert [shop for shop, entry in outcome.gates.items() if not entry["passed"]] == [None]


def test_all_rows_are_judged_once_where_two_gates_set_one_limit(two_runs):
    outcome = two_runs(JOB + gate(max_drop=0.05, per_group=True) + gate(max_drop=0.05))
    assert len(outcome.result["requirements"]) == 3


@pytest.mark.parametrize(("positives", "passed"), [(2, None), (20, False)])
def test_with_confidence_a_group_may_vanish_by_chance(run, positives, passed):
    text = JOB + gate(max_drop=0.05, confidence=0.95, per_group=True)
    log(SAME | {"rare": (1, positives), "calm": (1, positives)})
    run(text, FIRST)
    log(SAME | {"calm": (0, 0)})
    gates = run(text).gates
    assert (gates["rare"]["passed"], gates["calm"]["passed"]) == (passed, passed)


def test_a_day_that_has_left_the_window_has_not_vanished(run):
    text = (
        JOB.replace('"shop"', '"day(day)"') + 'time = "day"\n' + gate(max_drop=0.3, per_group=True)
    )
    log(SAME)
    run(text, FIRST)
    log(SAME, start=2)
    outcome = run(text)
    reasons = [entry.get("reason") for entry in outcome.result["requirements"]]
    assert (outcome.code, reasons.count("its days have left the window")) == (0, 2)
    log(SAME, start=10)
    assert any("leave it out of `by`" in warning for warning in run(text).result["warnings"])


@pytest.mark.parametrize(
    ("other_check", "code"),
    [
        ("", 1),
        ('require = "roc_auc > 0.5"\n', 1),
        ('require = "fpr(threshold=0.5) <= 0.95"\n', 0),
        (gate("precision(threshold=0.5)", max_drop=0.6), 0),
    ],
)
def test_a_gain_by_flagging_far_more_rows_fails_unless_that_is_limited(run, other_check, code):
    text = JOB + other_check + gate(max_drop=0.05)
    shops = dict.fromkeys(range(20), (8, 10))
    log(shops)
    run(text, FIRST)
    rows = columns(shops)
    scores = [score + 0.45 * (row % 10 > 0) for row, score in enumerate(rows["score"])]
    write("log.parquet", rows | {"score": scores})
    outcome = run(text)
    assert (outcome.code, "`at`" in outcome.out) == (code, code == 1)


def test_more_frauds_are_no_flood_of_alerts(run):
    text = JOB + gate(max_drop=0.05)
    log(dict.fromkeys(range(20), (4, 5)))
    run(text, FIRST)
    log(dict.fromkeys(range(20), (40, 50)))
    assert run(text).code == 0


@pytest.mark.parametrize(
    "check",
    [
        'require = "recall(threshold=0.5) >= 0.5"',
        'require = ["roc_auc >= 0.9", "roc_auc <= 1"]',
        gate(max_drop=0.05, max_rise=0.05),
        'require = "recall(threshold=0.5) >= 0.5"\n' + gate(max_rise=0.05),
    ],
)
def test_a_perfect_model_passes(run, check):
    rows = columns(SAME)
    write("log.parquet", rows | {"score": [float(label) for label in rows["label"]]})
    assert [run(JOB + check, FIRST).code, run(JOB + check).code] == [0, 0]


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
def test_a_check_that_cannot_fail_fails_with_the_reason(run, check, words):
    log(SAME)
    text = f"{JOB}costs = {{ fp = 1 }}\n{check}"
    outcome = run(text, FIRST)
    if "[[gate]]" in check:
        assert outcome.code == 0
        outcome = run(text)
    assert (outcome.code, words in outcome.result["requirements"][0]["reason"]) == (1, True)
    assert words in Path("out" if "[[gate]]" in check else "approved", "junit.xml").read_text()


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
    assert run(WITH_SWEEPS + first.format(check), FIRST).code == 0
    rows = columns(SAME | {"b": (30, 100)})
    write("log.parquet", rows | {"score": [score / 2 for score in rows["score"]]})
    outcome = run(f'{JOB}at = "alerts<=120"\n{check}')
    assert outcome.result["points"][0]["threshold"] == 0.35
    outcomes = {
        shop: (entry["baseline"], entry["value"], entry["passed"])
        for shop, entry in outcome.gates.items()
        if shop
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
        1 + 2 * per_group
    )
    assert (
        "cannot be used for the gate"
        in run(text + gate("recall(top_per_day=9)", max_drop=0.1)).refusal
    )
