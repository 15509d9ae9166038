"""Every workflow's result has the same interface, and its command agrees with it."""

import json
from pathlib import Path

import pytest

import scoresweep as ss
from scoresweep.cli import execute

LOG = str(Path(__file__).resolve().parents[2] / "data" / "fraud_log.parquet")
MODEL = {"score": "p_fraud", "label": "is_fraud"}
FLAGS = "--score p_fraud --label is_fraud"
CASES = {
    f"eval {FLAGS}": (None, lambda: ss.evaluate(LOG, **MODEL)),
    f"eval {FLAGS} --at alerts<=500 --require recall>=0.5": (
        True,
        lambda: ss.evaluate(LOG, **MODEL, at="alerts<=500", require="recall>=0.5"),
    ),
    f"eval {FLAGS} --by country --threshold 0.3 --require ks>0.99": (
        False,
        lambda: ss.evaluate(LOG, **MODEL, by="country", thresholds=0.3, require="ks>0.99"),
    ),
    f"compare {FLAGS} --score p_challenger --metric gini --require change(gini)>0.2": (
        False,
        lambda: ss.compare(
            LOG, ["p_fraud", "p_challenger"], ["gini"], label="is_fraud", require="change(gini)>0.2"
        ),
    ),
    f"choose {FLAGS} --best f1": (None, lambda: ss.choose(LOG, **MODEL, best="f1")),
    "classes --label country --predicted channel --require accuracy>0.5": (
        False,
        lambda: ss.evaluate_classes(
            LOG, label="country", predicted="channel", require="accuracy>0.5"
        ),
    ),
    f"explain {FLAGS} --over country --over amount --threshold 0.3": (
        None,
        lambda: ss.explain(LOG, **MODEL, over=["country", "amount"], threshold=0.3),
    ),
    "watch --score p_fraud --time ts --as-of 2026-04-01": (
        True,
        lambda: ss.watch(LOG, score="p_fraud", time="ts", as_of="2026-04-01"),
    ),
}


@pytest.mark.parametrize("line", CASES)
def test_a_command_prints_its_result_and_fails_exactly_when_that_did(line, capsys):
    passed, run = CASES[line]
    command, *flags = line.split()
    code = execute([command, LOG, *flags, "--json"])
    with run() as result:
        assert result.to_dict() == json.loads(capsys.readouterr().out)
        assert all(isinstance(warning, str) for warning in result.warnings)
        assert {type(value) for value in result.to_flat().values()} == {float}
    assert result.passed is passed  # it is still known once the rows are freed
    assert code == (1 if passed is False else 0)


def test_changing_a_dictionary_does_not_change_the_result():
    result = ss.evaluate(LOG, **MODEL, require="ks>0.99")
    result.to_dict()["requirements"].clear()
    assert len(result.to_dict()["requirements"]) == 1


def test_an_argument_of_to_dict_replaces_that_of_evaluate():
    result = ss.evaluate(LOG, **MODEL, thresholds=0.3, metrics=["brier"])
    document = result.to_dict(thresholds=0.7)
    assert [point["threshold"] for point in document["points"]] == [0.7]
    assert "brier" in document["metrics"]


def test_a_wrong_name_is_refused_before_the_source_is_opened():
    with pytest.raises(ss.InputError, match="Did you mean 'roc_auc'"):
        ss.evaluate("absent.parquet", **MODEL, require="roc_acu > 0.5")


def test_scikit_learns_names_of_the_columns_lead_to_ours():
    with pytest.raises(ss.InputError, match="'label'"):
        ss.evaluate(y_true=[0, 1], y_score=[0.1, 0.9])
