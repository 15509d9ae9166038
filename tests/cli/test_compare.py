import pytest
from sklearn.metrics import roc_auc_score


def test_cases_and_money_pick_different_winners(cli):
    lines = cli("compare $LOG --score p_challenger --amount amount").lines
    assert lines[0] == "p_challenger against p_fraud"
    assert lines[1].startswith("p_challenger wins on roc_auc, average_precision")
    assert lines[2] == "p_fraud wins on amount_recall(top=1%)."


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
    assert lines[1].startswith("The data cannot tell which is better on accuracy")
    assert "caught (tp) 2 2" in lines


def test_one_class_is_undefined_and_no_error(cli, write):
    write(a=[0.1, 0.2], b=[5, 3], y=[0, 0])
    lines = cli("compare log.parquet --score a --score b --label y").lines
    assert "roc_auc undefined undefined" in lines
    assert not any("wins" in line for line in lines)


def test_one_model_is_refused(cli):
    assert "two or more" in cli("compare $LOG").refusal
    assert "Did you mean" in cli("compare absent --score a --score b --metric ginni").refusal
