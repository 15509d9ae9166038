"""Other words for our names: those that are taken, and those that are suggested."""

import json

import pytest

import scoresweep as ss
from scoresweep.cli import execute

LOG = {"p": [0.9, 0.7, 0.6, 0.4, 0.2], "y": [1, 0, 1, 1, 0], "shop": list("ababa")}


@pytest.fixture(scope="module")
def result():
    return ss.evaluate(LOG, score="p", label="y")


@pytest.mark.parametrize(
    ("alias", "name"), [("tpr", "recall"), ("Sensitivity", "recall"), ("PPV", "precision")]
)
def test_an_alias_stands_wherever_its_name_does(result, alias, name):
    for form in ("{}(threshold=0.8)", "{}(top=2)", "{}(fpr<=0.5)", "best({})", "fpr({}>=0.7)"):
        assert result.metric(form.format(alias)) == result.metric(form.format(name))
    assert result.best(alias) == result.best(name)
    assert result.best("f1", f"{alias}>=0.9") == result.best("f1", f"{name}>=0.9")
    assert result.curve([alias])[alias] == result.curve([name])[name]
    assert result.interval(f"{alias}(threshold=0.5)") == result.interval(f"{name}(threshold=0.5)")


def test_a_gate_finds_its_baseline_under_another_word(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    for name, caught in (("recall", 3), ("tpr", 2)):
        rows = ["0.9,1\n" * caught, "0.1,1\n" * (4 - caught), "0.2,0\n"]
        (tmp_path / "log.csv").write_text("".join(["p,y\n", *rows]))
        (tmp_path / "job.toml").write_text(
            'source = "log.csv"\nscore = "p"\nlabel = "y"\n'
            f'[[gate]]\nmetric = "{name}(threshold=0.5)"\nmax_drop = 0.1\n'
        )
        baseline = ["--no-baseline"] if name == "recall" else ["--baseline", "recall"]
        code = execute(["run", "job.toml", "--out", name, "--json", *baseline])
        document = json.loads(capsys.readouterr().out)
    assert (code, document["requirements"][0]["change"]) == (1, -0.25)


@pytest.mark.parametrize(
    "name",
    [
        "fdr(top=1)",
        "for(top=1)",
        "f2(top=1)",
        "mse",
        "neg_log_loss",
        "roc_auc_ovr",
        "mean_average_precision",
        "count_recall(top=1)",
        "alerts_per_week(top=1)",
        "unbalanced_accuracy(top=1)",
        "roc_auc(max_tpr=0.1)",
        "roc_auc(min_fpr=0.1)",
    ],
)
def test_a_near_name_with_another_meaning_is_not_suggested(result, name):
    with pytest.raises(ss.InputError) as refusal:
        result.metric(name)
    assert "Did you mean" not in str(refusal.value)


@pytest.mark.parametrize(
    ("option", "meant"),
    [("threshold", None), ("pos_label", "positive"), ("weights", "weight"), ("mount", None)],
)
def test_an_option_is_suggested_only_for_the_same_meaning(option, meant):
    with pytest.raises(ss.InputError) as refusal:
        ss.evaluate_by(LOG, "shop", score="p", label="y", **{option: 1})
    hint = f" Did you mean {meant!r}?" if meant else ""
    assert str(refusal.value) == f"There is no option {option!r}.{hint}"
