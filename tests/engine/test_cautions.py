"""The warnings about labels come once where a figure misleads, and never on a healthy log."""

import json
from datetime import date, timedelta
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
import pytest
from scipy.stats import chi2_contingency

import scoresweep as ss
from scoresweep.cli import execute
from scoresweep.engine.rate_fall import _log_likelihood_ratio
from tests.engine.healthy_logs import SHAPES, about_labels, warned, with_events
from tests.logs import shrunk, write
from tests.scan.reading import says
from tests.shared import REAL, expected, needs_shared

DATA = Path(__file__).resolve().parents[2] / "data"


@pytest.mark.parametrize("shape", [*SHAPES, "events"])
def test_healthy_generated_logs_are_quiet(shape):
    assert warned(shape, 40) == 0


@needs_shared
@pytest.mark.parametrize("case", expected(REAL), ids=lambda case: f"{case['file']}-{case['score']}")
def test_real_logs_are_quiet(case):
    options = {name: case[name] for name in ("score", "label", "positive", "negative", "weight")}
    rest = case["negative"] is None
    result = ss.evaluate(REAL / case["file"], missing="drop", one_vs_rest=rest, **options)
    assert about_labels(result) == []


def test_the_demo_log_is_quiet_in_every_group():
    events = ss.Events(DATA / "chargebacks.parquet", "txn_id", "reported_at")
    options = {"events": events, "time": "ts", "as_of": "2026-05-31", "maturity": "60d"}
    for score in ("p_fraud", "p_challenger"):
        groups = ss.evaluate_by(DATA / "fraud_log.parquet", "country", score=score, **options)
        assert [result.warnings for result in (groups.overall, *groups.values())] == [[]] * 7


def blocked(size=20_000, share=0.01, leak=0.04):
    """Return a log whose top scores have lost all but `leak` of their positives."""
    rng = np.random.default_rng(0)
    label = rng.random(size) < 3 * share
    score = rng.normal(size=size) + 3 * label
    top = score > np.quantile(score, 1 - share)
    return {"s": score, "y": label & (~top | (rng.random(size) < leak)), "top": top}


@pytest.mark.parametrize(
    ("size", "share"), [(400, 0.08), (20_000, 0.01), (1_000_000, 0.0001), (3_000_000, 0.15)]
)
def test_blocked_rows_are_noticed(size, share):
    log = blocked(size, share)
    (warning,) = ss.evaluate(log, score="s", label="y").warnings
    says(warning, "`unknown`", "--unknown", "above")
    assert about_labels(ss.evaluate(log, score="s", label="y", unknown="top=true")) == []


def test_the_figures_in_the_warning():
    log = {"s": 1000 - np.arange(1000), "y": (np.arange(1000) // 50 == 1)}
    lead = (
        "Only 0.0% of the 50 rows that score above 950.0 are positive, against 100.0% of the next"
    )
    assert ss.evaluate(log, score="s", label="y").warnings[0].startswith(lead)
    turned = ss.evaluate(log | {"s": -log["s"]}, score="s", label="y", lower_is_positive=True)
    says(turned.warnings[0], "50 rows that score below -950")


def test_the_likelihood_ratio_agrees_with_scipy():
    table = np.array([[3.0, 90], [40, 25]])
    g = chi2_contingency(table, correction=False, lambda_="log-likelihood").statistic
    assert _log_likelihood_ratio(table, table[::-1]) == pytest.approx([g / 2, 0])


def test_blocked_rows_with_ties_weights_and_many_spans(tmp_path):
    log = blocked(3000, 0.05) | {"w": np.linspace(1, 9, 3000)}
    tied = log | {"s": np.where(log["top"], 9, log["s"].round())}
    with shrunk(span_rows=40):
        results = [ss.evaluate(rows, score="s", label="y", weight="w") for rows in (log, tied)]
    results[0].save(tmp_path / "sweep.parquet")
    results.append(ss.load(tmp_path / "sweep.parquet"))
    for result in results:
        result.close()
        assert len(about_labels(result)) == 1


def test_frequency_weights_count_as_rows():
    log = {"score": [3, 3, 2, 2, 1, 1], "label": [1, 0] * 3, "weight": [1, 99, 80, 20, 9, 990]}
    assert about_labels(ss.evaluate(**log, weight_kind="frequency"))
    assert not about_labels(ss.evaluate(**log))


@pytest.mark.parametrize("span_rows", [50, 100_000])
@pytest.mark.parametrize("rule", ["always_flag", "never_flag"])
def test_rows_with_no_score_are_neither_the_top_nor_the_band(rule, span_rows):
    for leak, warnings in ((1, 0), (0, 1)):
        log = blocked(4000, 0.02, leak)
        # They are all negative where they come first, and all positive where they come last.
        score = np.append(log["s"], np.full(100, np.nan))
        label = np.append(log["y"], np.full(100, rule == "never_flag"))
        with shrunk(span_rows=span_rows):
            result = ss.evaluate(score=score, label=label, missing_score=rule)
        assert len(about_labels(result)) == warnings


GAPS = {
    "s": [0.9, 0.8, None, 0.4, 0.2],
    "t": [5, 3, 4, 2, 1],
    "y": [1, None, 1, 0, 0],
    "g": [1] * 5,
}
DROPPED = {"score": "s", "label": "y", "missing": "drop"}


def about_volume(warnings):
    return [warning for warning in warnings if "were dropped" in warning]


@pytest.mark.parametrize(
    "name", ["alerts(threshold=0.5)", "recall(top=1)", "recall(alert_rate<=0.5)"]
)
def test_a_volume_after_rows_were_dropped(name, tmp_path):
    ss.merge([ss.evaluate(GAPS, **DROPPED) for _ in "ab"]).save(tmp_path / "sweep.parquet")
    result = ss.load(tmp_path / "sweep.parquet")
    result.metric("recall(fpr<=0.5)")
    assert about_volume(result.warnings + result.to_dict()["warnings"]) == []
    (warning,) = about_volume(result.to_dict(metrics=name, require=f"{name} >= 0")["warnings"])
    says(warning, "missing_label", "missing_score")
    assert warning in result.to_dict(require=f"{name} >= 0")["warnings"]
    with pytest.warns(UserWarning, match="missing_label") as caught:
        result.metric(name), result.interval(name)
    assert [warning.filename for warning in caught] == [__file__]
    assert about_volume(result.warnings) == [warning]
    compared = ss.compare(GAPS, ["t", "s"], [name], label="y", missing="drop", replicates=20)
    assert about_volume(compared.warnings) == [warning]


def test_only_the_option_that_mends_it_is_named():
    with pytest.warns(UserWarning, match="no score were dropped(?!.*missing_label)"):
        ss.evaluate(GAPS, **DROPPED, missing_label="unknown").best("recall", ["alerts<=2"])
    with pytest.warns(UserWarning, match="no label were dropped(?!.*missing_score)"):
        ss.evaluate_by(GAPS, "g", **DROPPED, missing_score="never_flag")[1].best("alerts")
    kept = ss.evaluate(GAPS, **DROPPED, missing_label="unknown", missing_score="never_flag")
    assert kept.best("recall", ["alerts<=2"]).alerts == 1


def test_a_volume_in_commands_and_jobs(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    write(tmp_path / "log.parquet", GAPS)
    job = 'source = "log.parquet"\nscore = "s"\nlabel = "y"\nmissing = "drop"\n'
    gate = '[[gate]]\nmetric = "recall(top=1)"\nmax_drop = 0.1'
    (tmp_path / "gate.toml").write_text(job + gate)
    (tmp_path / "both.toml").write_text(job + 'metrics = ["recall(top=2)"]\n' + gate)
    choose = "choose log.parquet --score s --label y --missing drop --best recall --subject-to"
    for line, count in {
        f"{choose} alerts<=2": 1,
        f"{choose} fp<=1": 0,
        "run gate.toml --no-baseline": 1,
        "run both.toml --no-baseline": 1,
    }.items():
        execute([*line.split(), "--json"])
        assert len(about_volume(json.loads(capsys.readouterr().out)["warnings"])) == count


def delayed(delays, **options):
    """Evaluate ten days whose rows each have an event after so many days, or none."""
    days = [date(2026, 1, 1) + timedelta(row % 10) for row in range(len(delays))]
    rows = [row for row, delay in enumerate(delays) if delay is not None]
    events = {"id": rows, "on": [days[row] + timedelta(delays[row]) for row in rows]}
    log = {"id": range(len(days)), "day": days, "s": range(len(days))}
    options = {"time": "day", "as_of": "2026-03-01", "maturity": "20d"} | options
    return ss.evaluate(log, score="s", events=ss.Events(events, "id", "on"), **options)


def test_old_events_need_no_maturity():
    for options in ({}, {"time": None}):
        result = delayed([1, None], maturity=None, **options)
        assert about_labels(result) == []
        assert "events_within_maturity" not in result.to_dict()


def test_the_share_of_older_events_within_maturity(tmp_path):
    # The younger five days do not count, nor do events after as_of.
    fine = delayed(([20] * 5 + [30] * 5) * 9 + [21] * 5 + [None] * 5 + [99] * 10)
    assert (fine.to_dict()["events_within_maturity"], about_labels(fine)) == (0.9, [])
    short = delayed([1] * 30 + [25] * 20)
    says(*about_labels(short), "Only 15 of the 25 events", "`maturity` of 20d")
    short.save(tmp_path / "sweep.parquet")
    both = ss.merge([fine, tmp_path / "sweep.parquet"], allow_overlap=True)
    assert both.to_dict()["events_within_maturity"] == 60 / 75
    says(*about_labels(both), "Only 60 of the 75 events")
    assert "80.0% of the older days" in both._repr_html_()


def test_a_short_maturity_is_noticed():
    rng = np.random.default_rng(1)
    results = (ss.evaluate(**with_events(rng, median_days=40)) for _ in range(20))
    assert {len(about_labels(result)) for result in results if result.positives > 10} == {1}


def test_events_before_their_rows():
    assert about_labels(delayed([-1, 0, None])) == []
    says(*about_labels(delayed([-2, -9, -1, None])), "2 of the rows", "days before them", "--key")


def test_a_key_that_repeats_among_matched_rows():
    log = {"id": [1, 1, 1, 2, 3, 3], "s": range(6)}
    assert about_labels(ss.evaluate(log, score="s", events=ss.Events({"id": [2, 2]}, "id"))) == []
    with shrunk(span_rows=2), pytest.raises(ss.InputError, match=r"repeats in .*: 2 of the rows"):
        ss.evaluate(log, score="s", events=ss.Events({"id": [1, 2]}, "id"))


def test_unknown_rows_that_have_events():
    assert about_labels(delayed([1, 1, None, 99], unknown="id>=2")) == []
    says(*about_labels(delayed([1, 1, None], unknown="id>=1")), "1 of the unknown rows have")
    control = {"control": "id=1", "control_rate": 0.5}
    assert about_labels(delayed([1, 1, None], unknown="id>=1", **control)) == []


@needs_shared
def test_a_budget_on_sales_that_are_mostly_uninspected():
    options = {"source": REAL / "dmwr_sales.parquet", "score": "score_lgbm", "label": "label"}
    log = pq.read_table(options["source"]).to_pandas()
    with pytest.warns(UserWarning, match="missing_label"):
        dropped = ss.evaluate(**options, missing="drop").best("recall", ["alerts<=1000"])
    assert (log.score_lgbm >= dropped.threshold).sum() > 3000
    result = ss.evaluate(**options, missing_label="unknown")
    assert (result.rows, result.unknown, result.positives) == (401_146, 385_414, 1270)
    assert (result.roc_auc, result.warnings) == (pytest.approx(0.9848858044486937), [])
    point = result.best("recall", ["alerts<=1000"])
    flagged = log[log.score_lgbm >= point.threshold]
    assert point.alerts == len(flagged) <= 1000
    assert (point.tp, point.unknown_alerts) == (flagged.label.sum(), flagged.label.isna().sum())
    cut = np.sort(log.score_lgbm)[-1001]
    assert point.tp == log.label[log.score_lgbm > cut].sum()
