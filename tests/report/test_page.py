import json
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import scoresweep as ss
from scoresweep.report.views.job import gate_sections

alt = pytest.importorskip("altair")

LOG = Path(__file__).resolve().parents[2] / "data" / "fraud_log.parquet"
COLUMNS = {"score": "p_fraud", "label": "is_fraud"}
ALWAYS = {"threshold", "scores"}
TWO_CLASSES = {"caught", "precision_recall", "roc", "roc_log", "gains", "lift"}


def test_charts_are_valid_altair_objects_with_exact_data():
    options = {"amount": "amount", "time": "ts", "costs": ss.Costs(fp=5, fn_amount=1)}
    result = ss.evaluate(LOG, score="p_fraud", label="is_fraud", **options)
    charts = result.charts()
    assert set(charts) == ALWAYS | TWO_CLASSES | {"cost", "calibration"}
    assert all(isinstance(chart, alt.TopLevelMixin) for chart in charts.values())
    both = (charts["cost"] | charts["roc"]).to_dict()
    line, _, chosen, _ = (
        both["datasets"][layer["data"]["name"]] for layer in both["hconcat"][0]["layer"]
    )
    assert [row["cost"] for row in chosen] == [result.at(0.5).cost]
    for row in line[::40]:
        point = result.at(row["threshold"])
        for name in ("tp", "fp", "cost", "amount_recall", "alerts_per_day"):
            assert row[name] == getattr(point, name)


def test_charts_that_make_no_sense_are_left_out():
    assert set(ss.evaluate(score=[3.0, -1.0], label=[0, 0]).charts()) == ALWAYS


def test_the_cost_of_flagging_everything_does_not_flatten_the_chart():
    scores = np.linspace(0, 1, 1000)
    result = ss.evaluate(score=scores, label=scores > 0.99, costs=ss.Costs(fp=5, fn=2))
    chart = result.charts()["cost"].to_dict()
    # The axis must still reach the reported point, whatever it costs.
    assert result.at(0.5).cost < chart["layer"][0]["encoding"]["y"]["scale"]["domain"][1]
    assert chart["layer"][0]["encoding"]["y"]["scale"]["domain"][1] < result.at(0).cost


def test_the_page_says_what_it_was_computed_from(tmp_path):
    options = {"where": "country=DE", "time": "ts", "maturity": "60d", "as_of": "2026-05-01"}
    result = ss.evaluate(LOG, score="p_fraud", label="is_fraud", costs={"fp": 2.5}, **options)
    result.report(tmp_path / "report.html")
    html = (tmp_path / "report.html").read_text(encoding="utf-8")
    cells = re.findall(">([^<]+)</td>", re.search("Computed from.*?</section>", html)[0])
    assert dict(zip(cells[::2], cells[1::2], strict=True)) == {
        "files": str(LOG),
        "label": "is_fraud",
        "time": "ts",
        "where": "country=DE",
        "positive": "1",
        "maturity": "60d",
        "costs": "fp=2.5",
    }


@pytest.mark.parametrize("count", [2, 30])
def test_the_page_stays_small(tmp_path, count):
    random = np.random.default_rng(0)
    names = [f"{i}{'<' * 200}" for i in range(count)]
    log = {name: random.random(20_000) for name in [*names, "w", "a"]}
    log["y"] = random.random(20_000) < 0.3
    options = {"label": "y", "weight": "w", "amount": "a", "costs": ss.Costs(fp=1, fn_amount=3)}
    ss.compare(log, names, ["roc_auc"], **options).report(tmp_path / "report.html")
    assert (tmp_path / "report.html").stat().st_size < 3_000_000


def test_many_long_group_names_stay_small(tmp_path):
    groups = [f"{i}{'<' * 5000}" for i in range(1000)]
    log = {"s": np.linspace(0, 1, 1000), "y": np.arange(1000) % 2, "g": groups}
    ss.evaluate_by(log, "g", score="s", label="y").report(tmp_path / "report.html")
    assert (tmp_path / "report.html").stat().st_size < 3_000_000


def test_a_report_never_replaces_its_input(tmp_path):
    copy = tmp_path / "log.html"
    copy.write_bytes(LOG.read_bytes())
    with pytest.raises(ss.InputError, match="also an input"):
        ss.evaluate(copy, **COLUMNS).report(copy)
    with pytest.raises(ss.InputError, match="also an input"):
        ss.choose(LOG, best="f1", holdout=copy, **COLUMNS).report(copy)
    assert copy.read_bytes() == LOG.read_bytes()


def test_a_small_log_has_a_stop_at_every_score(tmp_path):
    ss.evaluate(score=[7, 3, 3, 1], label=[1, 1, 0, 0]).report(tmp_path / "report.html")
    html = (tmp_path / "report.html").read_text(encoding="utf-8")
    (slider,) = json.loads(re.search('id="page">(.*?)</script>', html)[1])["sliders"]
    titles = [stop["cells"]["0"] for stop in slider["stops"]]
    assert titles == [*(f"At threshold {score}.0" for score in (1, 3, 7)), "Flagging nothing"]
    assert titles[slider["start"]] == "At threshold 3.0"


@pytest.mark.slow
def test_the_page_is_written_without_altair(tmp_path):
    code = "import sys, scoresweep as ss; ss.evaluate(score=[1], label=[1]).report('report.html')"
    command = [sys.executable, "-c", f"{code}; print('altair' in sys.modules)"]
    assert subprocess.check_output(command, cwd=tmp_path, text=True) == "False\n"


def test_every_chart_is_valid_and_can_be_changed_in_altair():
    log = {"a": [0.9, 0.2, 0.6], "b": [0.1, 0.5, 0.7], "y": [1, 0, 0], "m": [1, 2, 3]}
    charts = ss.compare(log, ["a", "b"], ["ks"], label="y", amount="m", costs={"fp": 1}).charts()
    assert len(alt.vconcat(*charts.values()).to_dict(validate=True)["vconcat"]) == 10
    scores = charts["scores"]
    changed = scores.encode(x=scores.encoding.x.title("risk")) + charts["calibration"]
    assert changed.to_dict()["layer"][0]["encoding"]["x"]["title"] == "risk"


@pytest.mark.parametrize("count", [3, 8])
def test_many_classes_have_charts_of_the_matrix_and_the_curves(count):
    random = np.random.default_rng(0)
    names = [f"class {number}" for number in range(count)]
    labels = random.choice(names, 60)
    result = ss.evaluate_classes(label=labels, scores=random.random((60, count)), classes=names)
    charts = result.charts()
    assert list(charts) == ["matrix", "precision_recall", "roc"]
    spec = alt.hconcat(*charts.values()).to_dict(validate=True)
    cells, curves, _ = (
        spec["datasets"][(chart.get("data") or chart["layer"][0]["data"])["name"]]
        for chart in spec["hconcat"]
    )
    assert [int(cell["count"]) for cell in cells] == np.ravel(result.to_dict()["matrix"]).tolist()
    for name, curve in zip(names, curves, strict=True):
        area = np.trapezoid(curve["recall"], curve["fpr"])
        assert (curve["class"], area) == (name, pytest.approx(result[name].roc_auc, abs=1e-4))


@pytest.mark.slow
def test_a_legend_can_hold_a_word_of_javascript():
    import vl_convert

    log = {"if": [0.9, 0.2, 0.6], "constructor": [0.1, 0.5, 0.7], "y": [1, 0, 0]}
    chart = ss.compare(log, ["if", "constructor"], ["roc_auc"], label="y").charts()["lift"]
    texts = re.findall(">([^<]+)</text>", vl_convert.vegalite_to_svg(chart.to_dict()))
    assert {"if", "constructor"} < set(texts)


def test_groups_have_the_charts_of_all_rows():
    log = {"s": [0.9, 0.2, 0.6], "y": [1, 0, 0], "g": [1, 1, 2]}
    groups = ss.evaluate_by(log, "g", score="s", label="y")
    assert set(groups.charts()) == ALWAYS | TWO_CLASSES | {"calibration"}


def test_a_table_of_groups_states_its_limit(tmp_path):
    log = {"s": np.linspace(0, 1, 2001), "y": np.arange(2001) % 2, "g": np.arange(2001)}
    ss.evaluate_by(log, "g", score="s", label="y").report(tmp_path / "report.html")
    html = (tmp_path / "report.html").read_text(encoding="utf-8")
    table = re.search('id="groups">.*?</section>', html)[0]
    assert table.count("<tr") == 2002  # with the headings and all rows together
    assert "The JSON has all 2,001 groups.</p><p>This table has the first 2,000." in table


@pytest.mark.parametrize("sign", [1, -1])
def test_the_slider_of_a_review_band_ends_where_rows_are_declined(tmp_path, sign):
    log = {"s": sign * np.arange(1, 9), "y": [0, 0, 1, 0, 1, 1, 0, 1]}
    options = {"score": "s", "label": "y", "lower_is_positive": sign < 0}
    ss.choose(log, best="f1", declined_at=sign * 6, **options).report(tmp_path / "report.html")
    html = (tmp_path / "report.html").read_text(encoding="utf-8")
    (slider,) = json.loads(re.search('id="page">(.*?)</script>', html)[1])["sliders"]
    thresholds = [float(stop["cells"]["0"].split()[-1]) for stop in slider["stops"]]
    assert thresholds == sorted(sign * score for score in range(1, 7))


def test_a_jobs_failed_gates_come_before_any_pass():
    def entry(gate, shop, passed):
        figures = dict.fromkeys(("value", "baseline", "change"), 0.5)
        return {
            "requirement": gate,
            "metric": "gini",
            "key": {"shop": shop},
            "passed": passed,
            **figures,
        }

    entries = [entry(gate, shop, gate == "fine") for gate in ("bad", "fine") for shop in range(8)]
    bad, fine = gate_sections(entries, 10)
    assert (len(bad.parts[0].rows), len(fine.parts[0].rows)) == (8, 2)
    assert fine.parts[1] == "result.json has 6 more."
