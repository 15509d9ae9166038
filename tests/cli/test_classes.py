"""`scoresweep classes`."""

import pytest

LINE = "classes log.parquet --label y --score ok --score stolen=p"


@pytest.fixture(autouse=True)
def log(write):
    stolen = [0.9, 0.6, 0.4, 0.2, 0.7] * 40
    labels = ["stolen", "stolen", "stolen", "ok", "ok"] * 40
    both = [[1 - p, p] for p in stolen]
    write(y=labels, p=stolen, ok=[1 - p for p in stolen], both=both, guess=["ok"] * 200)


def test_the_screen_has_the_matrix_the_pairs_and_each_class(cli):
    lines = cli(LINE).lines
    assert lines[0] == "200 rows of 2 classes"
    for wanted in ("ok 40 40", "stolen 40 80", "ok stolen 40 50.0%", "Each class against the rest"):
        assert wanted in lines
    assert "Best precision along each class's curve" in lines


def test_json_and_requirements(cli):
    passed = cli(f"{LINE} --metric 'accuracy(k=2)' --require 'accuracy>=0.6' --json")
    assert (passed.code, passed.json["matrix"]) == (0, [[40, 40], [40, 80]])
    assert passed.json["metrics"]["accuracy(k=2)"] == 1
    listed = cli("classes log.parquet --label y --score both --class ok --class stolen --json")
    assert listed.json["classes"] == cli(f"{LINE} --json").json["classes"]
    assert cli(f"{LINE} --require 'macro(f1)>=0.9'").code == 1
    undefined = cli(
        "classes log.parquet --label y --predicted guess --require 'macro(ppv)>=0' --json"
    )
    assert (undefined.code, "'stolen'" in undefined.json["requirements"][0]["reason"]) == (1, True)


@pytest.mark.parametrize("check", ["accuracy<=0.9", "kappa>=-1"])
def test_a_check_that_cannot_fail_fails(cli, check):
    done = cli(f"{LINE} --require '{check}' --json")
    assert (done.code, "cannot catch" in done.json["requirements"][0]["reason"]) == (1, True)


def test_refusals(cli):
    assert "macro(f1)" in cli(f"{LINE} --metric f1").refusal
    assert "twice" in cli(f"{LINE} --score stolen=ok").refusal
    assert "limits nothing" in cli(f"{LINE} --require 'accuracy<=90'").refusal


def test_groups_and_an_ignored_label(cli):
    done = cli(f"{LINE} --by p --ignore ok --require 'group_mean(accuracy) >= 0.7' --json")
    assert (done.code, done.json["left_out"]) == (1, {"ignored": 80})
    assert [group["metrics"]["accuracy"] for group in done.json["groups"]] == [0, 1, 1]
    assert "5 groups" in cli(f"{LINE} --by p").lines


def test_columns_of_labels_with_a_threshold_each(cli, write):
    write(a=[1, 0, 1], b=[1, 1, 0], pa=[0.3, 0.1, 0.4], pb=[0.9, 0.8, 0.6])
    line = "classes log.parquet --label a --label b --score pa --score pb"
    done = cli(f"{line} --threshold a=0.2 --threshold b=0.7 --json")
    assert (done.json["metrics"]["accuracy"], done.json["threshold"]) == (1, {"a": 0.2, "b": 0.7})
    assert cli(f"{line} --threshold 0.2 --json").json["metrics"]["accuracy"] == 2 / 3
    assert "CLASS=NUMBER" in cli(f"{line} --threshold a=high").refusal
