"""The report in a real Chromium."""

import json
import math
import re
import shutil
import unicodedata
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
import pytest
from pypdf import PdfReader

import scoresweep as ss
from scoresweep.cli import execute
from tests.workflows.watch.days import daily_log, on, watch

pytest.importorskip("altair")
sync_api = pytest.importorskip("playwright.sync_api")

CHROMIUM = next(
    filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None
)
pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(CHROMIUM is None, reason="there is no chromium on PATH"),
]

LOG = Path(__file__).resolve().parents[2] / "data" / "fraud_log.parquet"
RANGE = "input[type=range]"
QUIET = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


@pytest.fixture(scope="module")
def browser():
    with sync_api.sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=QUIET)
        yield browser
        browser.close()


@pytest.fixture
def report(tmp_path):
    return tmp_path / "report.html"


@pytest.fixture
def visit(browser, report):
    """Open the report; afterwards, check that it fetched nothing and complained of nothing."""
    # West of UTC, a day that was read as local time would show as the day before.
    page = browser.new_page(timezone_id="America/Los_Angeles")
    requests = []
    complaints = []
    page.on("request", lambda request: requests.append(request.url))
    page.on("console", lambda message: complaints.append(message.text))
    page.on("pageerror", lambda error: complaints.append(str(error)))

    def visit(width=1280):
        page.set_viewport_size({"width": width, "height": 900})
        page.goto(report.as_uri())
        page.wait_for_selector("body[data-drawn]", timeout=120_000)
        assert page.locator(".chart canvas").count() == page.locator(".chart").count() > 0
        assert page.evaluate("document.documentElement.scrollWidth") == width
        return page

    yield visit
    page.close()
    assert (requests, complaints) == ([report.as_uri()], [])


def shown_counts(slider):
    text = slider.inner_text()
    cells = re.findall(r"([\d,]+) [a-z ]+ \((tp|fn|fp|tn)\)", text)
    at = re.search(r"t threshold (\S+)", text)
    return float(at[1]) if at else math.inf, {c: int(n.replace(",", "")) for n, c in cells}


def true_counts(name, threshold):
    log = pq.read_table(LOG)
    flagged, fraud = log[name].to_numpy() >= threshold, log["is_fraud"].to_numpy()
    cells = [flagged & fraud, ~flagged & fraud, flagged & ~fraud, ~flagged & ~fraud]
    return dict(zip(("tp", "fn", "fp", "tn"), (int(cell.sum()) for cell in cells), strict=True))


def test_the_verdict_leads_and_the_slider_is_exact(visit, report):
    flags = "--score p_fraud --label is_fraud --amount amount --time ts --costs fp=5,fn_amount=1"
    execute(["eval", str(LOG), *flags.split(), "--require", "ks > 0.99", "--report", str(report)])
    page = visit()
    assert page.locator("h2").first.inner_text().startswith("FAILED")
    slider, handle = page.locator(".slider"), page.locator(RANGE)
    assert shown_counts(slider) == (0.5, true_counts("p_fraud", 0.5))

    def picture():
        return page.locator("#chart-cost canvas").evaluate("canvas => canvas.toDataURL()")

    before, thresholds = picture(), []
    for key in ("Home", "ArrowRight", "End", "ArrowLeft", "PageDown", "PageDown"):
        handle.press(key)
        threshold, counts = shown_counts(slider)
        assert counts == true_counts("p_fraud", threshold)
        thresholds.append(threshold)
    assert len(set(thresholds)) == 6
    assert picture() != before
    page.get_by_text("Reset").click()
    assert shown_counts(slider)[0] == 0.5


def test_each_model_has_a_slider_on_a_phone(visit, report):
    names = ["p_fraud", "p_challenger"]
    ss.compare(LOG, names, ["roc_auc"], label="is_fraud").report(report)
    page = visit(width=375)
    for number, name in enumerate(names):
        slider = page.locator(".slider").nth(number)
        page.locator(RANGE).nth(number).press("PageUp")
        threshold, counts = shown_counts(slider)
        assert threshold > 0.5
        assert counts == true_counts(name, threshold)
        for table in slider.locator(".scroll").all():
            assert table.evaluate("table => table.scrollWidth <= table.clientWidth")


def test_users_text_stays_text(visit, report):
    nasty = "</script><!--<img src=x onerror=console.log(1)>{{7*7}}'\"\\"
    log = {nasty: [0.9, 0.1, 0.6, 0.3], "constructor": [0.2, 0.1, 0.6, 0.3], "y": [1, 0, 0, 1]}
    comparison = ss.compare(log, [nasty, "constructor"], ["roc_auc"], label="y")
    comparison.report(report)
    page = visit(width=375)
    page.locator(RANGE).first.press("Home")
    assert page.locator(".slider h3").first.inner_text() == nasty
    assert page.locator(".slider h2").first.inner_text() == "At threshold 0.1"
    assert page.title().startswith("Comparison of </script>")
    assert page.locator("img").count() == 0


def test_one_class_and_infinite_scores_still_draw(visit, report):
    log = {"s": [math.inf, -math.inf, 2.0], "y": [0, 0, 0], "g": ["<b>x</b>", None, ""]}
    ss.evaluate_by(log, "g", score="s", label="y").report(report)
    page = visit()
    assert "<b>x</b>" in page.locator(".groups").inner_text()


def test_monitoring_draws_each_signal_and_alarm(report, visit):
    shop = "</script>{{ '\" ${constructor}"
    log = daily_log({"a": 900, shop: 100})
    watch(log[~on(log, shop=shop)], by="shop").report(report)
    page = visit(390)
    assert page.locator(".chart canvas").count() == 6
    assert page.locator(".failed td").first.text_content() == f"shop={shop}"


def test_monitoring_of_one_day(report, visit):
    watch(daily_log(days=1)).report(report)
    assert visit().locator(".chart canvas").count() == 2


def test_the_holdout_follows_the_slider_and_is_among_the_sources(visit, report, tmp_path):
    log = pq.read_table(LOG)
    pq.write_table(later := log.slice(40_000), tmp_path / "later.parquet")
    asked = {"best": "recall", "subject_to": "alerts_per_day<=6", "declined_at": 0.9}
    options = {"score": "p_fraud", "label": "is_fraud", "time": "ts"}
    choice = ss.choose(log.slice(0, 40_000), holdout=tmp_path / "later.parquet", **options, **asked)
    choice.report(report)
    page, tried = visit(), ss.evaluate(later, **options)
    assert "later.parquet" in page.locator(".inputs").inner_text()
    assert page.locator("#chart-days canvas, #chart-holdout_days canvas").count() == 2
    assert "40,000 rows that chose" in page.locator(".slider").inner_text()
    for key in ("ArrowRight", "PageDown", "Home", "End"):
        page.locator(RANGE).press(key)
        threshold, counts = shown_counts(page.locator(".slider"))
        assert threshold <= 0.9
        row = page.locator(".holdout tr", has_text="(fp)").locator("td").all_inner_texts()
        assert row[1:] == [f"{counts['fp']:,}", f"{tried.at(threshold).fp:,}"]
    box = page.locator(".control input[type=text]")
    box.fill("0.95")
    box.press("Enter")
    assert "The slider ends here" in page.locator(".control output").inner_text()
    for width in (1280, 390):
        page.set_viewport_size({"width": width, "height": 900})
        page.locator("nav").get_by_text("Holdout").click()
        controls = page.locator(".controls").bounding_box()
        heading = page.locator("#holdout h2").bounding_box()
        assert controls["y"] + controls["height"] <= heading["y"] < 800
    assert choice.charts()["holdout_days"].to_dict()["title"].startswith("Reviews on each day")


JOB = """
source = "{}"
score = "p_fraud"
label = "is_fraud"
time = "ts"
as_of = 2026-03-30
by = ["country", "channel"]
metrics = [{}]
[watch]
[[gate]]
metric = "recall(threshold=0.3)"
max_drop = 0.05
per_group = true
min_positives = 15
"""


@pytest.fixture(scope="module")
def job_folder(tmp_path_factory):
    """A run in which the scores of one country have fallen."""
    folder, log = tmp_path_factory.mktemp("job"), pq.read_table(LOG).to_pandas()
    log.loc[log["country"] == "DE", "p_fraud"] *= 0.1
    log.to_parquet(folder / "bad.parquet")
    wide = ", ".join(f'"recall(fpr<=0.0{n})"' for n in range(1, 7))
    for name, source, flag in (
        ("old", LOG, "--no-baseline"),
        ("new", "bad.parquet", f"--baseline={folder}/old"),
    ):
        (folder / "job.toml").write_text(JOB.format(source, wide))
        execute(["run", str(folder / "job.toml"), "--out", str(folder / name), flag])
    return folder


@pytest.fixture
def result(job_folder, report):
    shutil.copy(job_folder / "new" / "report.html", report)
    return json.loads((job_folder / "new" / "result.json").read_text())


def on_screen(locator, width):
    box = locator.bounding_box()
    return 0 <= box["x"] <= width - box["width"] and 0 <= box["y"] <= 900 - box["height"]


def column(table, name):
    place = table.locator("th").all_text_contents().index(name) + 1
    return table.locator(f"tbody tr:visible td:nth-child({place})").all_text_contents()


def test_a_phone_shows_the_verdict_its_cause_and_working_links(visit, result):
    page = visit(390)
    first = page.locator(".failed tbody tr").first
    assert first.locator(".note").inner_text().startswith("recall(threshold=0.3) drops")
    assert all(on_screen(cell, 390) for cell in first.locator("td:visible").all())
    links = page.locator("nav a").all()
    assert {"Gates", "Baseline", "Groups", "Monitoring"} < {link.inner_text() for link in links}
    for link in links:
        assert page.locator(link.get_attribute("href")).count() == 1
    hidden = "boxes => boxes.filter(box => box.scrollWidth > box.clientWidth).length"
    assert page.locator(".scroll").evaluate_all(hidden) == 0
    row = page.locator("#groups tbody tr").first
    places = {
        cell.get_attribute("data-label"): (cell.bounding_box()["y"], cell.bounding_box()["x"])
        for cell in row.locator(".figure").all()
    }
    assert sorted(places, key=places.get)[:2] == ["excess missed", "recall"]


def test_a_job_has_every_gate_its_baseline_and_the_days(visit, result):
    page = visit()
    gates = [check for check in result["requirements"] if "baseline" in check]
    table = page.locator("#gates table")
    assert len(column(table, "group")) == len(gates) == 19
    assert table.locator(".weak").count() == sum(gate["passed"] is False for gate in gates) == 4
    assert "of the 15 positives needed" in column(table, "why")[-1]
    assert float(column(table, "change")[0]) == pytest.approx(gates[0]["change"], abs=1e-4)
    assert "Its days are 2026-01-01 to 2026-03-29" in page.locator("#baseline").inner_text()
    old = ss.evaluate(LOG, score="p_fraud", label="is_fraud", time="ts", as_of="2026-03-30")
    assert f"the baseline roc_auc {old.roc_auc:.4f}" in page.locator("#chart-roc").inner_text()
    assert page.evaluate("JSON.parse(page.textContent).rows.baseline.length") > 100
    assert "2026-03-29 Sun" in page.locator("#monitoring").inner_text()
    assert page.locator("#signals canvas").count() > 3


def test_tables_sort_and_filter(visit, result):
    page = visit()
    table = page.locator("#groups table")
    assert column(table, "country")[0] == "DE"
    assert table.locator("tbody tr").first.get_attribute("class") == "weak"
    rows = sorted(group["rows"] for group in result["groups"])
    for expected in (rows, rows[::-1]):
        table.get_by_role("button", name=re.compile("^rows")).click()
        assert column(table, "rows") == [f"{count:,}" for count in expected]
    table.get_by_role("button", name=re.compile("^precision")).click()
    assert column(table, "precision")[-1] == "undefined"
    page.locator("#groups input").fill("de WEB")
    assert (column(table, "country"), column(table, "channel")) == (["DE"], ["web"])
    assert table.locator("tfoot").inner_text().startswith("(all)")


def test_every_cell_is_printed_on_a4(visit, result, tmp_path):
    page = visit()
    page.locator("#groups input").fill("DE")
    page.pdf(path=tmp_path / "a.pdf", format="A4")
    text = " ".join(sheet.extract_text() for sheet in PdfReader(tmp_path / "a.pdf").pages)
    printed = "".join(unicodedata.normalize("NFKC", text).split()).replace("▲", "")
    for row in page.locator("#groups tbody tr").all():
        assert "".join(row.locator("td.figure").all_text_contents()) in printed


@pytest.mark.parametrize("screen", [1280, 390])
def test_every_column_fits_on_narrower_paper(visit, result, screen):
    page = visit(screen)
    page.emulate_media(media="print")
    cut = """tables => tables.filter(table =>
        table.getBoundingClientRect().right > table.parentElement.getBoundingClientRect().right + 1
    ).length"""
    for paper in (700, 609, 470):
        page.set_viewport_size({"width": paper, "height": 900})
        assert page.locator("table").evaluate_all(cut) == 0


def test_all_of_400_groups_sort_and_filter(visit, report):
    shops = np.repeat(np.arange(400), 2)
    log = {"s": np.tile([0.9, 0.1], 400), "y": np.tile([1, 0], 400), "shop": shops}
    ss.evaluate_by(log, "shop", score="s", label="y").report(report)
    page = visit()
    table = page.locator("#groups table")
    table.locator("th button").first.dblclick()
    assert column(table, "shop") == [str(shop) for shop in range(399, -1, -1)]
    page.locator("#groups input").fill("399")
    assert column(table, "shop") == ["399"]


def test_a_comparison_lists_the_groups_that_passed(visit, report):
    options = {"label": "is_fraud", "by": "country", "require": "change(roc_auc) >= -0.01"}
    comparison = ss.compare(LOG, ["p_fraud", "p_challenger"], ["roc_auc"], **options)
    comparison.report(report)
    page = visit()
    table = page.locator("#groups table")
    checks = [check for check in comparison.to_dict()["requirements"] if "key" in check]
    assert len(column(table, "group")) == len(checks) == 6
    page.locator("#groups input").fill("country=NL")
    (check,) = (check for check in checks if check["key"] == {"country": "NL"})
    assert column(table, "verdict") == ["passed"]
    assert float(*column(table, "difference")) == pytest.approx(check["change"], abs=1e-4)


DAY_LABELS = """async name => {
  const { charts, rows } = JSON.parse(document.getElementById("page").textContent);
  const holder = document.body.appendChild(document.createElement("div"));
  await vegaEmbed(holder, { ...charts[name], width: 600, datasets: rows }, { renderer: "svg" });
  const middle = (mark) => mark.getBoundingClientRect().x + mark.getBoundingClientRect().width / 2;
  const marks = [...holder.querySelectorAll(".role-mark:is(.mark-rect, .mark-symbol) path")];
  const ticks = [...holder.querySelector(".role-axis-tick").children];
  return [...holder.querySelector(".role-axis-label").children].map((label, number) => [
    label.textContent,
    marks.find((mark) => Math.abs(middle(mark) - middle(ticks[number])) < 2)?.__data__.datum.day,
  ]);
}"""


@pytest.mark.parametrize("chart", ["days", "signal0"])
def test_a_date_stands_under_its_own_day(visit, report, chart):
    log = daily_log({"a": 50})
    if chart == "days":
        log["y"] = log["p"] > 0.5
        ss.choose(log, score="p", label="y", time="ts", best="f1").report(report)
    else:
        watch(log).report(report)
    labels = visit().evaluate(DAY_LABELS, chart)
    assert labels == [[f"Mar {day:02}", f"2026-03-{day:02}"] for day in (5, 11, 17, 23, 29)]


def test_long_class_names_stay_whole_and_the_confused_pairs_lead(visit, report):
    names = [f"payments_fraud_category_{n}_card_not_present_online" for n in range(40)]
    labels = names * 3 + [names[17]] * 5
    ss.evaluate_classes(label=labels, predicted=names * 3 + [names[31]] * 5).report(report)
    page = visit(390)
    titles = page.locator("h2").all_text_contents()
    assert titles.index("Most confused") < titles.index("Confusion matrix")
    pair = page.locator("section", has_text="Most confused").first.locator("td.name")
    assert pair.all_text_contents() == [names[17], names[31]]
    assert all(cell.evaluate("cell => cell.scrollWidth <= cell.clientWidth") for cell in pair.all())
    rows = [name.split() for name in page.locator("#matrix td.name").all_text_contents()]
    assert {name for _, name in rows} < set(names)
    assert page.locator("#matrix th").all_text_contents()[1:-1] == [number for number, _ in rows]


@pytest.mark.parametrize("width", [1280, 390])
def test_a_typed_threshold_and_the_charts_that_it_moves(visit, report, width):
    ss.evaluate(LOG, score="p_fraud", label="is_fraud").report(report, [0.5, 0.2])
    page = visit(width)
    box, slider = page.locator(".control input[type=text]"), page.locator(".slider")
    page.locator("#chart-lift").scroll_into_view_if_needed()
    assert on_screen(box, width)
    for typed, said in (
        ("0.2", "recall"),
        ("0.3333", "nearest threshold above"),
        ("x", "not a number"),
    ):
        box.fill(typed)
        box.press("Enter")
        threshold, counts = shown_counts(slider)
        assert counts == true_counts("p_fraud", threshold)
        assert 0 <= threshold - (0.2 if typed == "0.2" else 0.3333) < 0.01
        assert said in page.locator(".control output").inner_text()
    assert on_screen(page.locator("#chart-lift canvas"), width)


def test_models_keep_their_names_colours_and_scales(visit, report):
    log, names = pq.read_table(LOG), ["fraud_model_score_2026_03", "fraud_model_score_2026_04"]
    points = np.append(-9999, np.round(1000 * log["p_challenger"].to_numpy()[1:]))
    columns = {names[0]: points, names[1]: log["p_fraud"], "y": log["is_fraud"], "m": log["amount"]}
    ss.compare(columns, names, label="y", amount="m", replicates=50).report(report)
    page = visit()
    assert "wins on money" in page.locator(".summary").inner_text()
    colours = "all => all.map(e => e.textContent + getComputedStyle(e, '::before').backgroundColor)"
    assert {*page.locator(".model").evaluate_all(colours)} == {
        f"{names[0]}rgb(0, 114, 178)",
        f"{names[1]}rgb(213, 94, 0)",
    }
    charts = json.loads(page.locator("#page").text_content())["charts"]
    assert charts["calibration"]["layer"][1]["encoding"]["color"]["scale"]["domain"] == [0, 1]
    domains = [charts[name]["encoding"]["x"]["scale"]["domain"] for name in ("scores", "scores_2")]
    assert domains == [[0, 1000], [0, 1]]
    bins = json.loads(page.locator("#page").text_content())["rows"]["calibration"]
    assert max(row["rows"] for row in bins) < len(log) / 2


def test_scores_near_the_largest_float(visit, report):
    ss.evaluate(score=[1.7e308, 3.0, 1.0, -1.7e308], label=[1, 0, 1, 0]).report(report)
    assert visit().locator("#chart-threshold canvas").count() == 1


@pytest.mark.parametrize("count", [3, 40])
def test_many_classes(visit, report, count):
    names = ["</script><b>'\"", "constructor", *(f"class {n}" for n in range(count - 2))]
    rng = np.random.default_rng(0)
    given = {"label": rng.choice(names, 2000), "scores": rng.random((2000, count))}
    ss.evaluate_classes(classes=names, **given).report(report)
    page = visit(390)
    assert page.locator("#chart-matrix, #chart-roc, #chart-precision_recall").count() == 3
    assert set(column(page.locator("#classes table"), "class")) == set(names)
    assert page.locator("#class option").count() == (count > 7) * count


LONG_NAME = "fraud_model_gradient_boosted_v2026_{}_calibrated_probability_of_chargeback"
LONG_COLUMN = "merchant_category_description_as_reported_by_the_acquirer"


def test_the_picker_of_long_class_names_fits_a_phone(visit, report):
    names = [LONG_NAME.format(number) for number in range(8)]
    ss.evaluate_classes(label=names, scores=np.eye(8), classes=names).report(report)
    assert visit(390).locator("#class").bounding_box()["width"] < 390


def test_long_names_are_whole_and_hide_no_figure(visit, report):
    log, models = pq.read_table(LOG), [LONG_NAME.format("03"), LONG_NAME.format("04")]
    shops = [LONG_NAME.format(country) for country in log["country"].to_pylist()]
    columns = {models[0]: log["p_fraud"], models[1]: log["p_challenger"], LONG_COLUMN: shops}
    columns["y"] = log["is_fraud"]
    ss.compare(columns, models, ["roc_auc"], label="y", by=LONG_COLUMN).report(report)
    page = visit()
    hidden = "boxes => boxes.filter(box => box.scrollWidth > box.clientWidth).length"
    assert page.locator(".scroll").evaluate_all(hidden) == 0
    page.locator("#groups input").fill("v2026_NL")
    groups = column(page.locator("#groups table"), "group")
    assert groups == [f"{LONG_COLUMN}={LONG_NAME.format('NL')}"]


def test_each_sheet_of_a_long_table_has_its_headings(visit, report, tmp_path):
    shops = np.repeat([f"shop{number}" for number in range(150)], 2)
    log = {"s": np.tile([0.9, 0.1], 150), "y": np.tile([1, 0], 150), "seller": shops}
    ss.evaluate_by(log, "seller", score="s", label="y").report(report)
    visit().pdf(path=tmp_path / "a.pdf", format="A4")
    sheets = [sheet.extract_text() for sheet in PdfReader(tmp_path / "a.pdf").pages]
    has_headings = ["seller" in sheet for sheet in sheets if "shop" in sheet]
    assert len(has_headings) > 2
    assert all(has_headings)


DRAWN_TEXT = """async name => {
  const { charts, rows, theme } = JSON.parse(document.getElementById("page").textContent);
  const holder = document.body.appendChild(document.createElement("div"));
  const spec = { ...charts[name], width: 340, autosize: "fit-x", datasets: rows };
  const { view } = await vegaEmbed(holder, spec, { renderer: "svg", config: theme });
  const texts = (role) => [...holder.querySelectorAll(`.${role} text`)].map((t) => t.textContent);
  return [view.width(), texts("role-title-subtitle"), texts("role-axis-label")];
}"""


def test_a_long_slice_is_named_whole_and_leaves_room_for_its_chart(visit, report):
    log = pq.read_table(LOG).to_pandas()
    log[LONG_COLUMN] = log["country"].astype(str)
    options = {"score": "p_fraud", "label": "is_fraud", "time": "ts"}
    ss.explain(log, over=[LONG_COLUMN], **options).report(report)
    page = visit()
    plot_width, subtitle, _ = page.evaluate(DRAWN_TEXT, "slice0")
    assert plot_width > 250
    assert subtitle == [f"{LONG_COLUMN}=BR"]
    assert f"{LONG_COLUMN}=BR" in page.evaluate(DRAWN_TEXT, "slices")[2]


def test_the_tick_at_12_percent_says_so(visit, report):
    days = np.repeat(np.arange("2026-03-01", "2026-03-03", dtype="datetime64[D]"), 1000)
    log = {"p": np.tile(np.arange(1000) < 115, 2) * 0.9, "ts": days}
    ss.watch(log, score="p", time="ts", thresholds=0.5, as_of="2026-03-03").report(report)
    *_, labels = visit().evaluate(DRAWN_TEXT, "signal2")  # the alert rate
    assert labels[-2:] == ["10%", "12%"]


def test_a_typed_threshold_is_rounded_only_as_the_scores_are(visit, report):
    ss.evaluate(score=[0.6, 0.5, 0.4], label=[1, 0, 1]).report(report)
    page = visit()
    box = page.locator(".control input[type=text]")
    box.fill("0.50000001")
    box.press("Enter")
    assert shown_counts(page.locator(".slider"))[0] == 0.6
