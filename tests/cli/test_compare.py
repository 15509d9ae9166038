import pyarrow as pa
import pytest
from sklearn.metrics import roc_auc_score


def test_cases_and_money_pick_different_winners(cli):
    lines = cli("compare $LOG --score p_challenger --amount amount").lines
    assert lines[0] == "p_challenger against p_fraud"
    assert lines[1] == "p_challenger wins on cases: recall(top=1%) goes from 0.5479 to 0.6301."
    assert lines[2].startswith("p_fraud wins on money: amount_recall(top=1%) goes from")
    assert lines[3] == "p_challenger wins on roc_auc, average_precision."


def test_a_comparison_fits_80_columns(cli, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    outcome = cli("compare $LOG --score p_challenger --amount amount --where country=DE")
    assert max(map(len, outcome.out.splitlines())) <= 80
    assert "difference 95% interval p method" in outcome.lines


def test_the_first_score_is_the_baseline(cli, frame):
    result = cli("compare $LOG --score p_challenger --metric roc_auc --threshold 0.2 --json").json
    (difference,) = result["differences"]
    new, old = (roc_auc_score(frame.is_fraud, frame[name]) for name in ("p_challenger", "p_fraud"))
    assert (difference["model"], difference["baseline"]) == ("p_challenger", "p_fraud")
    assert difference["difference"] == pytest.approx(new - old, abs=1e-12)
    assert result["models"]["p_fraud"]["points"][0]["threshold"] == 0.2


def test_close_hard_predictions_cannot_be_told_apart(cli, write):
    write(a=[1, 0, 1, 0, 0, 1], b=[1, 1, 0, 0, 0, 1], y=[1, 1, 1, 0, 0, 0])
    lines = cli("compare log.parquet --predicted a --predicted b --label y").lines
    assert lines[1].startswith("The data cannot tell who wins on cases")
    assert lines[2].startswith("The data cannot tell which is better on accuracy")
    assert "caught (tp) 2 2" in lines


def test_one_class_is_undefined_and_no_error(cli, write):
    write(a=[0.1, 0.2], b=[5, 3], y=[0, 0])
    lines = cli("compare log.parquet --score a --score b --label y").lines
    assert "roc_auc undefined undefined" in lines
    assert not any("wins" in line for line in lines)


def test_one_model_is_refused(cli):
    assert "two or more" in cli("compare $LOG").refusal
    assert "Did you mean" in cli("compare absent --score a --score b --metric ginni").refusal


GATE = "compare $LOG --score p_challenger --time ts --amount amount --at 'alerts_per_day<=10'"


def test_a_release_gate_in_one_command(cli, frame, tmp_path):
    outcome = cli(f"{GATE} --by country --require 'change(amount_recall) >= -0.02' --report r.html")
    assert (outcome.code, outcome.lines[0][:7]) == (1, "FAILED:")
    shown, page = "\n".join(outcome.lines), (tmp_path / "r.html").read_text(encoding="utf-8")
    for name in ("p_fraud", "p_challenger"):
        assert f"{name} {frame[name].nlargest(900).min()} " in shown
    for words in (
        "p_challenger wins on cases",
        "p_fraud wins on money",
        "p_challenger is worse in",
    ):
        assert words in shown
        assert words in page
    assert "At threshold 0.5" not in shown


def test_a_group_that_fails_is_among_the_worse_groups(cli):
    later = "--where 'ts>=2026-02-01' --cluster card --by country"
    lines = cli(f"{GATE} {later} --require 'change(amount_recall) >= -0.02'").lines
    assert any(line.startswith("FAILED country=US") for line in lines)
    assert any(line.startswith("country=US amount_recall") for line in lines)
    assert not any("not shown to be worse" in line for line in lines)


def test_a_requirement_that_cannot_fail_fails(cli):
    line = f"{GATE} --require 'change(recall) <= 0.3'"
    assert cli(line).code == 1


def test_a_threshold_is_shown_as_typed(cli, write):
    write(a=pa.array([0.1, 0.3], pa.float32()), b=[0.1, 0.3], y=[0, 1])
    for command in ("compare log.parquet --score b", "eval log.parquet --by y"):
        line = f"{command} --score a --label y --threshold 0.2"
        assert "At threshold 0.2" in cli(line).lines
        assert "0.2000000" not in cli(line).out
        assert '"threshold": 0.20000000298023224' in cli(f"{line} --json").out


@pytest.mark.parametrize("name", ["alerts", "unknown_alerts"])
def test_a_group_with_only_unknown_rows(cli, frame, name):
    flags = f"--unknown country=DE --by country --metric '{name}(threshold=0.05)' --json"
    differences = cli(f"compare $LOG --score p_challenger {flags}").json["differences"]
    (entry,) = [entry for entry in differences if entry.get("key") == {"country": "DE"}]
    rows = frame[frame.country == "DE"]
    changes = (rows.p_challenger >= 0.05).astype(int) - (rows.p_fraud >= 0.05)
    assert entry["difference"] == changes.sum()
    half_width = 1.96 * changes.std() * len(rows) ** 0.5
    assert (entry["high"] - entry["low"]) / 2 == pytest.approx(half_width, rel=0.15)
