import pyarrow as pa
import pytest
from sklearn.metrics import average_precision_score, roc_auc_score

from scoresweep.cli import commands
from scoresweep.core.options import OPTIONS
from tests.shared import REAL, needs_shared

SMALL = "eval log.parquet --score s --label y"


def test_json_agrees_with_scikit_learn(cli, frame):
    result = cli("eval $LOG --json --threshold 0.3").json
    assert result["metrics"]["roc_auc"] == pytest.approx(
        roc_auc_score(frame.is_fraud, frame.p_fraud), abs=1e-12
    )
    assert result["metrics"]["average_precision"] == pytest.approx(
        average_precision_score(frame.is_fraud, frame.p_fraud), abs=1e-12
    )
    flagged = frame[frame.p_fraud >= 0.3].is_fraud
    assert [(p["tp"], p["fp"]) for p in result["points"]] == [(flagged.sum(), (~flagged).sum())]


def test_the_matrix_is_labelled_and_accuracy_is_put_in_its_place(cli, write):
    write(s=[0.9, 0.2, 0.1] + [0.8] * 3 + [0.3] * 994, y=[1] * 3 + [0] * 997)
    lines = cli(SMALL).lines
    assert "positive 1 caught (tp) 2 missed (fn)" in lines
    assert "negative 3 false alarms (fp) 994 cleared (tn)" in lines
    assert "accuracy 0.9950 flagging nothing would score 0.9970" in lines


@pytest.mark.parametrize(
    ("scores", "words"),
    [([0.9, 0.8, 0.2, 0.1], "leakage"), ([0.1, 0.2, 0.8, 0.9], "reversed"), ([1, 3, 2, 0], "few")],
)
def test_warnings_are_shown(cli, write, scores, words):
    write(s=scores, y=[1, 1, 0, 0])
    assert words in cli(SMALL).out


def test_undefined_figures_give_their_reason_and_fail_requirements(cli, write):
    write(s=[0.1, 0.2], y=[0, 0])
    outcome = cli(f"{SMALL} --require 'roc_auc >= 0'")
    assert outcome.code == 1
    assert "roc_auc undefined no row is positive" in outcome.lines
    assert "precision undefined nothing is flagged" in outcome.lines


def test_other_scales_have_no_default_threshold(cli, write):
    write(s=[900, 20, 500], y=[1, 0, 0])
    assert "--threshold" in cli(SMALL).out
    assert "positive 1 caught (tp) 0 missed (fn)" in cli(f"{SMALL} --threshold 600").lines


def test_a_printed_threshold_is_the_exact_float64(cli, write):
    write(s=pa.array([0.7, 0.1], pa.float32()), y=[1, 0])
    assert "At threshold 0.699999988079071" in cli(f"{SMALL} --at alerts<=1").lines


def test_infinities_keep_the_json_strict(cli, write):
    write(s=[0.0, 1.0], y=[1, 0])
    line = f"{SMALL} --metric log_loss --threshold -inf --threshold inf"
    result = cli(f"{line} --json").json
    assert result["metrics"]["log_loss"] == "inf"
    assert [point["threshold"] for point in result["points"]] == ["-inf", "inf"]
    assert {"log_loss inf", "threshold -inf inf", "caught (tp) 1 0"} <= set(cli(line).lines)


def test_requirements_set_the_exit_code_and_come_first(cli):
    assert cli("eval $LOG --require 'roc_auc >= 0.9'").code == 0
    failed = cli("eval $LOG --require 'roc_auc >= 0.9' --require 'ks >= 0.99'")
    assert failed.code == 1
    assert failed.lines[0] == "FAILED: 1 of 2 requirements not met"
    assert failed.lines[2].startswith("FAILED ks >= 0.99")
    assert cli("eval $LOG --require 'ks >= 0.99' --json").code == 1


def test_days_are_all_shown_in_order_with_their_alerts(cli, frame):
    lines = cli("eval $LOG --by 'day(ts)'").lines
    alerts = (frame.p_fraud >= 0.5).groupby(frame.day).sum()
    start = lines.index("90 groups, in order of time, at threshold 0.5") + 2
    shown = [line.split() for line in lines[start : start + 90]]
    assert [(cells[0], int(cells[3])) for cells in shown] == [
        (str(d), n) for d, n in alerts.items()
    ]


@pytest.mark.parametrize(
    ("check", "remedy"),
    [
        ("recall(threshold=0.5) >= 0", "Tighten the limit"),
        ("fpr(threshold=500) <= 0.01", "Check its scale"),
        ("fnr(threshold=0.5) >= 0.1", "Reverse the limit"),
    ],
)
def test_a_requirement_that_cannot_fail_fails_with_the_remedy(cli, check, remedy):
    done = cli(f"eval $LOG --require '{check}'")
    assert (done.code, remedy in " ".join(done.lines)) == (1, True)


def test_groups_are_ranked_by_positives_missed_beyond_the_overall_rate(cli, frame):
    lines = cli("eval $LOG --by country --by channel").lines
    frauds = frame[frame.is_fraud].assign(missed=lambda rows: rows.p_fraud < 0.5)
    frauds["extra"] = frauds.missed - frauds.missed.mean()
    sums = frauds.groupby(["country", "channel"])[["extra", "missed"]].sum()
    title = "18 groups, ranked by positives missed beyond the overall rate, at threshold 0.5"
    start = lines.index(title) + 2
    shown = [line.split() for line in lines[start : start + 10]]
    assert [float(cells[4]) for cells in shown] == sums.extra.nlargest(10).round(1).tolist()
    assert all(sums.missed[cells[0], cells[1]] == int(cells[5]) for cells in shown)
    assert lines[start + 10].startswith("(all) (all) 56,657")
    assert len(cli("eval $LOG --by country --by channel --json").json["groups"]) == 18


def test_every_row_is_accounted_for(cli, frame):
    lines = cli(
        "eval $DATA/fraud_log.parquet --score p_fraud --time ts --as-of 2026-05-01 --maturity 60d "
        "--last 30d --events $DATA/chargebacks.parquet --key txn_id --event-time reported_at"
    ).lines
    kept = frame[frame.day.between("2026-01-31", "2026-03-01")]
    assert lines[0].startswith(f"{len(kept):,} rows: {kept.is_fraud.sum()} positives")
    assert lines[1] == "Window: 2026-01-31 to 2026-03-01 (30 days), as of 2026-05-01."
    text = " ".join(lines)
    assert f"{(frame.day > '2026-03-01').sum():,} rows too recent to be mature" in text
    assert f"{(frame.day < '2026-01-31').sum():,} rows before the window" in text
    assert "The newest event is" in text


def test_dropped_rows_and_unread_files_are_counted(cli, write):
    write("country=DE/a.parquet", s=[0.1, None, 0.7], y=[0, 1, 1])
    write("country=FR/a.parquet", s=[0.1], y=[0])
    lines = cli("eval . --score s --label y --where country=DE --missing drop").lines
    assert "Left out: 1 row with a missing value; 1 unread file failing a condition." in lines


def test_intervals_stand_beside_their_values(cli):
    line = "eval $LOG --where country=NL --intervals"
    result, lines = cli(f"{line} --json").json, cli(line).lines
    for name, value in [
        ("roc_auc", result["metrics"]["roc_auc"]),
        ("recall(threshold=0.5)", result["points"][0]["recall"]),
    ]:
        low, high, method = (result["intervals"][name][key] for key in ("low", "high", "method"))
        assert f"{name} {value:.4f} {low:.4f} to {high:.4f} {method}" in lines


def test_labels_and_csv_flags_reach_the_reader(cli, tmp_path):
    rows = "s|y\n0,9|sí\n0,6|no\n0,7|?\n0,1|nunca\n"
    (tmp_path / "log.csv").write_text(rows, encoding="latin-1")
    line = "eval log.csv --score s --label y --delimiter '|' --decimal , --encoding latin-1 --json"
    named = cli(f"{line} --positive sí --negative no --negative nunca --missing drop").json
    assert (named["positives"], named["negatives"], named["dropped"]) == (1, 2, 1)
    assert cli(f"{line} --positive sí --one-vs-rest").json["negatives"] == 3


@pytest.mark.parametrize("name", ["eval", "choose", "compare"])
def test_every_argument_of_evaluate_is_a_flag(name):
    flags = {flag for param in commands.commands[name].params for flag in param.opts}
    names = {*OPTIONS, "no_header"} - {"header"}
    assert {f"--{option.replace('_', '-')}" for option in names} <= flags


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("--metric roc_acu", "Did you mean 'roc_auc'"),
        ("--metric 'cost(threshold=0.5)'", "--costs"),
        ("--require roc_auc", "quotes"),
        ("--threshold nan", "must be a number"),
        ("--threshold half", "--threshold"),
        ("--costs fp=five", "fp=five"),
        ("--costs fn_amount=1", "--amount"),
        ("--score t", "scoresweep compare"),
        ("--key id", "--key needs --events"),
        ("--events e.parquet", "--events needs --key"),
        ("--thresold 1", "--threshold"),
    ],
)
def test_mistakes_are_refused_before_any_reading(cli, flags, words):
    assert words in cli(f"eval absent.parquet --score s --label y {flags}").refusal


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("eval lgo.parquet --score score --label y", "Did you mean 'log.parquet'"),
        ("eval log.parquet --score scroe --label y", "Did you mean 'score'"),
        ("eval log.parquet --label y", "--score"),
        ("eval log.parquet --score score", "--label"),
        ("eval log.parquet --score score --label y", "--missing drop"),
    ],
)
def test_bad_input_gets_one_message(cli, write, line, words):
    write(score=[0.1, None], y=[0, 1])
    assert words in cli(line).refusal


def test_control_characters_never_reach_the_terminal(cli, write):
    nasty = "a\x1b[2J\x9b\r\n\u202eb"
    write(**{"s": [0.1, 0.9], nasty: [nasty, "ok"], "y": [0, 1]})
    shown = cli(f"{SMALL} --by '{nasty}'")
    led = [line.split()[1] for line in shown.lines if line.startswith(r"a\x1b[2J\x9b\r\n\u202eb")]
    assert led[:2] == ["rows", "1"]
    refused = cli(f"eval log.parquet --score s --label '{nasty}'").refusal
    for text in (shown.out, refused, cli(f"{SMALL} --by '{nasty}' --json").out):
        assert text.replace("\n", "").isprintable()


@needs_shared
def test_real_weighted_card_fraud(cli):
    source = REAL / "ulb_creditcard_sample.parquet"
    lines = cli(f"eval '{source}' --score score_lgbm --label label --weight weight").lines
    assert "positive 422 caught (tp) 70 missed (fn)" in lines
    assert "accuracy 0.99912 flagging nothing would score 0.99827" in lines


def test_all_groups_share_the_threshold_of_a_ceiling(cli, frame):
    line = "eval $LOG --time ts --at 'alerts_per_day<=10' --by country --metric recall"
    result = cli(f"{line} --threshold 0.5 --require 'precision >= 0.99' --json").json
    threshold = frame.p_fraud.nlargest(10 * frame.day.nunique()).min()
    assert [point["threshold"] for point in result["points"]] == [threshold, 0.5]
    assert result["requirements"][0]["value"] == frame.is_fraud[frame.p_fraud >= threshold].mean()
    recalls = (frame.p_fraud >= threshold)[frame.is_fraud == 1].groupby(frame.country).mean()
    found = {each["key"]["country"]: each["metrics"]["recall"] for each in result["groups"]}
    assert found == recalls.to_dict()
    assert f"With alerts_per_day<=10, the threshold is {threshold}" in cli(line).lines


def test_a_ceiling_may_flag_nothing(cli):
    lines = cli("eval $LOG --at 'alerts<=0' --by country --intervals --report page.html").lines
    assert "With alerts<=0, no score is flagged" in lines
    assert "--threshold" in cli("eval absent --score p --label y --at 0.5").refusal


@pytest.mark.parametrize(("budget", "code"), [(1, 0), (9, 1)])
@pytest.mark.parametrize("weight", ["", "--weight w"])
def test_rows_with_no_label_count_towards_flagging_every_row(cli, write, budget, code, weight):
    write(s=[0.9, 0.5, 0.1], w=[0.1, 0.7, 1.3])
    line = SMALL.replace("--label y", f"--no-labels {weight}")
    done = cli(f"{line} --at alerts<={budget} --require alert_rate>=0.01 --strict")
    assert done.code == code
    assert ("flags every row" in " ".join(done.lines)) == bool(code)
