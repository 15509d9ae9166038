import pytest

import scoresweep as ss
from scoresweep.report import terminal
from scoresweep.report.views.evaluate import EvaluationView

LOG = {"s": [0.9, 0.4, 0.6, 0.1], "y": [1, 1, 0, 0], "city": ["東京", "Lyon", "東京", "Lyon"]}


@pytest.fixture
def document():
    return ss.evaluate_by(LOG, "city", score="s", label="y").to_dict()


def render(document, **options):
    return terminal.render(EvaluationView(document), **options)


def lines(document):
    return [" ".join(line.split()) for line in render(document).splitlines()]


def test_wide_letters_keep_columns_straight(document, monkeypatch):
    monkeypatch.setenv("COLUMNS", "200")
    shown = render(document).replace("東京", "Kyot").splitlines()
    assert len({len(line) for line in shown if "Kyot" in line or "Lyon" in line}) == 1


def test_a_narrow_terminal_moves_notes_to_their_own_line(document, monkeypatch):
    monkeypatch.setenv("COLUMNS", "54")
    del document["groups"]
    shown = render(document)
    assert max(map(len, shown.splitlines())) <= 54
    assert "share of the alerts that are positives" in shown


def test_a_wide_table_is_split_and_loses_no_figure(document, monkeypatch):
    def lyon(columns):
        monkeypatch.setenv("COLUMNS", str(columns))
        assert max(map(len, render(document).splitlines())) <= columns
        return [line.split()[1:] for line in lines(document) if line.startswith("Lyon")]

    (whole,), (left, right) = lyon(200), lyon(60)
    assert left + right == whole


def test_colour_only_when_asked(document):
    assert "\x1b" not in render(document)
    assert "\x1b[1;33mWarning" in render(document, colour=True)


def test_the_verdict_lists_failed_groups_and_counts_the_rest(document):
    def entry(passed, **more):
        return {"requirement": "recall", "value": 0.5, "passed": passed, **more}

    document["requirements"] = [
        entry(True),
        *(entry(True, key={"city": f"fine{i}"}) for i in range(30)),
        entry(None, key={"city": "new"}),
        *(entry(False, key={"city": f"bad{i}"}) for i in range(12)),
    ]
    shown = lines(document)
    assert shown[0] == "FAILED: 12 of 44 requirements not met, 31 met, 1 not judged"
    assert shown[2:12] == [f"FAILED city=bad{i} 0.5000 recall" for i in range(10)]
    assert shown[12] == "passed all rows 0.5000 recall"
    assert shown[14] == "The JSON has 33 more, by group."


def test_many_failed_gates_hide_no_other_kind_of_failure(document):
    def failed(requirement, city, **more):
        return {
            "requirement": requirement,
            "value": 5,
            "passed": False,
            "key": {"city": city},
            **more,
        }

    usual = {"signal": "volume", "day": "2026-03-29", "low": 10.0, "high": 20.0}
    document["requirements"] = [
        *(failed("recall", f"bad{i}", baseline=9) for i in range(15)),
        failed("precision", "late", baseline=9),
        *(failed("volume", f"quiet{i}", **usual) for i in range(3)),
    ]
    cities = [line.split()[1] for line in lines(document) if line.startswith("FAILED city=")]
    expected = [*(f"bad{i}" for i in range(10)), "late", "quiet0", "quiet1", "quiet2"]
    assert cities == [f"city={city}" for city in expected]


def test_a_cost_is_plainly_money():
    result = ss.evaluate(LOG, score="s", label="y", costs={"fp": 12_000, "fn": 500})
    shown = lines(result.to_dict(thresholds=[0.5, 0.3]))
    assert "cost 12,500.00 in money, over all four outcomes" in shown
    assert "cost, in money 12,500.00 12,000.00" in shown


def test_a_near_miss_does_not_look_like_the_limit(document):
    missed = {"requirement": "roc_auc >= 0.9", "value": 0.899996, "passed": False}
    assert "FAILED roc_auc >= 0.9 0.899996" in lines(document | {"requirements": [missed]})


def test_groups_without_a_threshold_say_how_they_are_ranked():
    groups = ss.evaluate_by(LOG | {"s": [9, 4, 6, 1]}, "city", score="s", label="y")
    assert "2 groups, ranked by positives" in lines(groups.to_dict())
    assert "to rank them by positives missed" in render(groups.to_dict())


def test_notebooks_get_a_table_of_escaped_text():
    log = {"<i>": LOG["s"], "t": LOG["s"][::-1], "y": LOG["y"], "g": ["<b>", "&"] * 2}
    results = [
        ss.evaluate(log, score="<i>", label="y"),
        ss.evaluate_by(log, "g", score="<i>", label="y"),
        ss.compare(log, ["<i>", "t"], ["roc_auc"], label="y"),
    ]
    one, groups, models = (result._repr_html_() for result in results)
    assert ">roc_auc</td>" in one
    assert ">0.7500</td>" in one
    assert "&lt;b&gt;" in groups
    assert "&lt;i&gt;" in models
    assert not any(tag in html for tag in ("<b>", "<i>") for html in (one, groups, models))
