import re

import pyarrow as pa
import pytest

import scoresweep as ss
from tests.cli.conftest import DATA

BUDGET = "choose $LOG --time ts --best recall --subject-to 'alerts_per_day<=6'"


def counts(frame, threshold):
    flagged = frame[frame.p_fraud >= threshold]
    return flagged.is_fraud.sum(), (~flagged.is_fraud).sum()


def test_the_printed_threshold_is_the_best(cli, frame):
    lines = cli("choose $LOG --best recall --subject-to 'precision>=0.9'").lines
    printed = float(re.fullmatch(r"Flag rows with score >= (\S+)", lines[0])[1])
    curve = frame.groupby("p_fraud").is_fraud.agg(["sum", "count"])[::-1].cumsum()
    assert printed == curve[10 * curve["sum"] >= 9 * curve["count"]]["sum"].idxmax()
    assert "--holdout" in " ".join(lines)


def test_holding_out_the_last_days_splits_the_window(cli, frame):
    result = cli(f"{BUDGET} --holdout-last 2w --json").json
    earlier, later = frame[frame.day < "2026-03-18"], frame[frame.day >= "2026-03-18"]
    alone = cli(f"{BUDGET} --where 'ts<2026-03-18' --json").json
    assert (result["point"], result["window"]) == (alone["point"], alone["window"])
    assert (result["rows"], result["left_out"]) == (len(earlier), {"held_out": len(later)})
    threshold = result["point"]["threshold"]
    assert (result["holdout"]["tp"], result["holdout"]["fp"]) == counts(later, threshold)
    assert result["holdout"]["alerts_per_day"] == sum(counts(later, threshold)) / 14

    lines = cli(f"{BUDGET} --holdout-last 2w").lines
    a, b = (rows[rows.p_fraud >= threshold].groupby("day").size() for rows in (earlier, later))
    assert lines[-3:] == [
        f"busiest day {a.idxmax()} {b.idxmax()}",
        f"its alerts {a.max()} {b.max()}",
        f"days over the budget of 6 {(a > 6).sum()} of 76 {(b > 6).sum()} of 14",
    ]


@pytest.mark.parametrize("as_text", [False, True])
def test_the_holdout_starts_at_midnight_utc(cli, write, as_text):
    texts = ["2026-03-01T12:00:00+09:00", "2026-03-03T08:59:59+09:00", "2026-03-03T09:00:00+09:00"]
    times = pa.array(texts)
    times = times if as_text else times.cast(pa.timestamp("s", "Asia/Tokyo"))
    write(s=[0.9, 0.2, 0.95], y=[1, 0, 1], t=times)
    line = "choose log.parquet --score s --label y --time t --best f1 --holdout-last 1d --json"
    result = cli(line).json
    assert (result["rows"], result["holdout_counts"]["rows"]) == (2, 1)


def test_a_fixed_window_is_shared_out_with_its_empty_days(cli):
    result = cli(f"{BUDGET} --as-of 2026-04-04 --last 30d --holdout-last 10d --json").json
    window, held = result["window"], result["holdout_counts"]["window"]
    assert (window["start"], window["days"], window["empty_days"]) == ("2026-03-05", 20, 0)
    assert (held["start"], held["days"], held["empty_days"]) == ("2026-03-25", 10, 3)
    assert result["point"]["alerts_per_day"] == result["point"]["alerts"] / 20
    assert result["holdout"]["alerts_per_day"] == result["holdout"]["alerts"] / 7
    assert result["rows"] + sum(result["left_out"].values()) == 56_657


def test_a_holdout_says_whether_the_constraints_survive(cli, write):
    write(s=[0.9, 0.6, 0.4], y=[1, 1, 0])
    write("good.parquet", s=[0.7, 0.1], y=[1, 0])
    write("bad.parquet", s=[0.7, 0.8], y=[1, 0])
    line = "choose log.parquet --score s --label y --best recall --subject-to 'precision>=0.9'"
    assert "holds precision>=0.9 1.0000 1.0000" in cli(f"{line} --holdout good.parquet").lines
    bad = cli(f"{line} --holdout bad.parquet")
    assert "FAILS precision>=0.9 1.0000 0.5000" in bad.lines
    assert bad.code == 0
    assert "shares a file" in cli(f"{line} --holdout .").refusal


def test_flagging_nothing_can_be_best(cli, write):
    write(s=[0.9, 0.6], y=[0, 1])
    line = "choose log.parquet --score s --label y --best cost --costs fp=10,fn=1"
    assert cli(line).lines[0] == "Flag nothing"
    assert cli(f"{line} --json").json["point"]["threshold"] is None


def test_confidence_raises_the_threshold(cli):
    line = "choose $LOG --best recall --subject-to 'precision>=0.8' --json"
    plain, safe = (cli(line + more).json["point"] for more in ("", " --confidence 0.95"))
    assert safe["threshold"] > plain["threshold"]


def test_no_feasible_threshold_exits_with_1(cli):
    outcome = cli("choose $LOG --best f1 --subject-to 'precision>=0.9' --subject-to 'recall>=0.9'")
    assert (outcome.code, outcome.out) == (1, "")
    assert "precision" in outcome.err


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("--best recal", "Did you mean 'recall'"),
        ("--best f1 --subject-to 'alerts_per_day<=5'", "--time"),
        ("--best f1 --subject-to 'fpr<=0.1' --confidence 95", "0.95"),
        ("--best f1 --confidence 0.95", "--subject-to"),
        ("--best f1 --holdout-last 7d", "--time"),
        ("--best f1 --time t --holdout-last 7d --holdout x", "not both"),
        ("--best f1 --time t --holdout-last soon", "whole number of days"),
        ("--best f1 --time t --holdout-last 0d", "at least one day"),
        ("--best f1 --holdout x --require-holdout", "--subject-to"),
        ("--best f1 --subject-to 'fp<=1' --require-holdout", "--holdout-last"),
        ("--best f1 --day-quantile 0.9", "--time"),
    ],
)
def test_mistakes_are_refused_before_any_reading(cli, flags, words):
    assert words in cli(f"choose absent.parquet --score s --label y {flags}").refusal


def test_a_holdout_must_leave_rows_on_both_sides(cli):
    assert "no rows to choose" in cli(f"{BUDGET} --holdout-last 90d").refusal
    assert "no rows to try" in cli(f"{BUDGET} --as-of 2026-05-01 --holdout-last 7d").refusal


def week(write, name, alerts):
    """Write a log with so many high scores on each day from Monday, 2 March."""
    days = [f"2026-03-{2 + n:02}" for n, count in enumerate(alerts) for _ in range(count + 1)]
    scores = [score for count in alerts for score in [0.9] * count + [0.1]]
    write(name, s=scores, y=[score > 0.5 for score in scores], t=days)


def test_days_over_budget_are_in_the_verdict_and_all_days_are_shown(cli, write):
    week(write, "log.parquet", [2, 2, 2, 2, 2, 2, 2, 3])
    week(write, "later.parquet", [1, 5, 0, 1, 4, 1, 1])
    line = "choose log.parquet --score s --label y --time t --best recall --holdout later.parquet"
    line += " --subject-to 'alerts_per_day<=3' --require-holdout"
    outcome = cli(line)
    assert (outcome.code, "Every constraint" in outcome.out) == (0, False)
    assert "The holdout meets its budget only on average: 2 of 7 days went over it" in outcome.lines
    assert {"2026-03-02 2 2 2 2 2 2 2", "2026-03-09 3", "2026-03-02 1 *5 0 1 *4 1 1"} < {
        *outcome.lines
    }
    assert cli(f"{line} --day-quantile 0.7").code == 0
    broken = cli(f"{line} --day-quantile 0.8")
    assert broken.code == 1
    assert "FAILS alerts_per_day<=3 on 80% of days 2 4" in broken.lines


def test_the_command_prints_what_python_returns(cli):
    printed = cli(f"{BUDGET} --declined-at 0.9 --day-quantile 0.9 --holdout-last 14d --json").json
    asked = {"best": "recall", "subject_to": ["alerts_per_day<=6"], "holdout_last": "14d"}
    log = {"source": DATA / "fraud_log.parquet", "score": "p_fraud", "label": "is_fraud"}
    choice = ss.choose(**log, time="ts", declined_at=0.9, day_quantile=0.9, **asked)
    assert printed == choice.to_dict()
    assert cli(f"{BUDGET} --declined-at 0.9 --day-quantile 0.9 --holdout-last 14d").lines[0] == (
        f"Decline rows with score >= 0.9, and review the others with score >= {choice.threshold}"
    )


@pytest.mark.parametrize("policy", ["never_flag", "always_flag"])
@pytest.mark.parametrize("holdout", ["--holdout-last 7d", "--holdout later.parquet"])
def test_a_holdout_with_missing_scores(cli, frame, write, policy, holdout):
    frame = frame.assign(p_fraud=frame.p_fraud.mask(frame.index % 50 == 0))
    later = frame[frame.day >= "2026-03-25"]
    write("later.parquet", **later)
    write("log.parquet", **(frame if "7d" in holdout else frame.drop(later.index)))
    flags = f"--score p_fraud --label is_fraud --time ts --best f1 --missing-score {policy}"
    assert cli(f"choose log.parquet {flags} {holdout}").lines[0].startswith("Flag rows with")
    result = cli(f"choose log.parquet {flags} {holdout} --json").json
    scored = later.fillna({"p_fraud": -1 if policy == "never_flag" else 2})
    expected = counts(scored, result["point"]["threshold"])
    assert (result["holdout"]["tp"], result["holdout"]["fp"]) == expected
