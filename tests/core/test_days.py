"""Daily figures divide by the days that have rows, and a placeholder date costs nothing."""

import json
import tracemalloc
from datetime import date, timedelta

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import scoresweep as ss
from scoresweep.core.days import Calendar, days_in, spans_of
from scoresweep.scan.columns.temporal import totals_by_day
from scoresweep.workflows.job.manifest import _checksum, read_manifest
from tests.scan.reading import says

MONDAY = np.datetime64("2026-03-02")
COLUMNS = {"score": "s", "label": "y", "time": "ts"}
STRAYS = ["1970-01-01", "9999-12-31", "0001-01-01"]


def daily_log(days=range(30), rows_a_day=200, stray=None):
    rng = np.random.default_rng(0)
    times = np.repeat(MONDAY + np.array(days), rows_a_day)
    if stray:
        times[0] = stray
    label = rng.random(len(times)) < 0.2
    shop = rng.integers(5, size=len(times))
    return {"ts": times, "y": label, "s": rng.normal(size=len(times)) + label, "shop": shop}


def days_divided_by(result):
    point = result.at(-100)
    return round(point.alerts / point.alerts_per_day)


@settings(max_examples=100, deadline=None, derandomize=True)
@given(st.sets(st.integers(0, 40), min_size=1), st.integers(0, 40), st.integers(0, 40))
def test_spans_against_sets(numbers, start, length):
    def day(number):
        return date(2026, 1, 1) + timedelta(number)

    days = frozenset(map(day, numbers))
    assert list(days_in(spans_of(days))) == sorted(days)
    calendar = Calendar(spans=spans_of(days, 3), days_with_rows=days)
    window = set(days_in(calendar.spans))
    assert (calendar.window.days, calendar.window.empty_days) == (len(window), len(window - days))
    part = calendar.between(day(start), day(start + length))
    wanted = set(map(day, range(start, start + length + 1)))
    assert (set(days_in(part.spans)), part.days_with_rows) == (window & wanted, days & wanted)


@pytest.mark.parametrize("distinct", [[5], [5, 6], [-3, 0, 9], [0, 20_000, 2_932_896]])
def test_totals_by_day(distinct):
    days = np.random.default_rng(0).choice(distinct, 50)
    weights = np.arange(1.0, 51)
    assert totals_by_day(days) == {day: (days == day).sum() for day in distinct}
    assert totals_by_day(days, weights) == {day: weights[days == day].sum() for day in distinct}


@pytest.mark.parametrize("stray", STRAYS)
def test_a_placeholder_date_is_one_more_day(stray, tmp_path):
    log = daily_log(stray=stray)
    result = ss.evaluate(log, **COLUMNS)
    assert result.at("alerts_per_day<=10").alerts == 310
    says(*result.warnings, "no rows")
    result.save(tmp_path / "sweep.parquet")
    assert len(pq.read_schema(tmp_path / "sweep.parquet").metadata[b"scoresweep"]) < 1500
    assert ss.load(tmp_path / "sweep.parquet").window == result.window
    assert days_divided_by(ss.merge([tmp_path / "sweep.parquet"])) == 31
    budget = {"best": "recall", "subject_to": "alerts_per_day<=10", "day_quantile": 0.9}
    choice = ss.choose(log, **COLUMNS, **budget)
    assert len(choice.days) == 31
    assert sum(choice.days["over_budget"].to_pylist()) <= 3


@pytest.mark.parametrize("stray", STRAYS)
def test_a_placeholder_date_takes_no_memory_or_disk(stray, tmp_path):
    pq.write_table(pa.table(daily_log(range(10), 20, stray)), tmp_path / "log.parquet")
    (tmp_path / "job.toml").write_text(
        'source = "log.parquet"\nscore = "s"\nlabel = "y"\ntime = "ts"\nsweeps = true\n'
        'by = ["shop", "week(ts)", "month(ts)"]\n[[gate]]\nmetric = "roc_auc"\nmax_drop = 0.1\n'
        "confidence = 0.95\n"
    )
    ss.run(tmp_path / "job.toml", out=tmp_path / "first", no_baseline=True)
    tracemalloc.start()
    try:
        result = ss.run(tmp_path / "job.toml", out=tmp_path / "next", baseline=tmp_path / "first")
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert result.passed
    assert peak < 40 << 20
    assert max(file.stat().st_size for file in (tmp_path / "next").rglob("*.parquet")) < 20_000
    assert len(read_manifest(tmp_path / "next").entries[0].days) == 11


def test_a_placeholder_date_is_no_holdout():
    log = daily_log(stray="9999-12-31")
    with pytest.raises(ss.InputError, match="placeholder"):
        ss.choose(log, **COLUMNS, best="f1", holdout_last="7d")
    choice = ss.choose(log, **COLUMNS, best="f1", holdout_last="7d", as_of="2026-04-01")
    assert choice.holdout.alerts_per_day == choice.holdout.alerts / 7


def test_an_old_extract_has_only_its_own_days():
    result = ss.evaluate(daily_log(), **COLUMNS, maturity="60d", as_of="2028-04-01")
    assert (result.at("alerts_per_day<=10").alerts, result.warnings) == (300, [])
    stopped = ss.evaluate(daily_log(), **COLUMNS, last="30d", as_of="2026-04-04")
    says(*stopped.warnings, "3 of the window's 30 days", "first 2026-04-01")


@pytest.mark.parametrize("weeks", [2, 8])
def test_a_weekday_log_warns_only_of_a_missing_weekday(weeks):
    weekdays = [day for day in range(7 * weeks) if day % 7 < 5]
    result = ss.evaluate(daily_log(weekdays), **COLUMNS)
    assert (days_divided_by(result), result.warnings) == (5 * weeks, [])
    weekdays.remove(9)
    says(*ss.evaluate(daily_log(weekdays), **COLUMNS).warnings, "1 of the", "first 2026-03-11")


def test_merged_results_have_the_days_of_any_part():
    parts = [ss.evaluate(daily_log(days), **COLUMNS) for days in ([0, 1, 3], [10, 11])]
    merged = ss.merge(parts)
    assert (days_divided_by(merged), merged.window.days, merged.window.empty_days) == (5, 6, 1)


def with_a_rare_shop():
    """Return 20 weekdays, on three of which shop 9 has rows."""
    log = daily_log([day for day in range(28) if day % 7 < 5])
    log["shop"][[900, 901, 1500, 2700]] = 9
    return pa.table(log)


@pytest.mark.parametrize("layout", ["table", "row groups", "partitions", "query"])
def test_a_rare_filter_has_the_days_of_its_group(layout, tmp_path):
    source = table = with_a_rare_shop()
    if layout == "row groups":
        source = tmp_path / "log.parquet"
        pq.write_table(table.sort_by("shop"), source, row_group_size=100)
    elif layout == "partitions":
        source = tmp_path
        pq.write_to_dataset(table, source, ["shop"])
    elif layout == "query":
        source = pl.from_arrow(table).lazy()
    filtered = ss.evaluate(source, **COLUMNS, where="shop=9")
    assert filtered.at(-100).alerts_per_day == 4 / 20
    assert not any("no rows" in warning for warning in filtered.warnings)
    later = ss.evaluate(source, **COLUMNS, where=["shop=9", "ts>=2026-03-09"])
    assert later.at(-100).alerts_per_day == 2 / 15
    rates = ss.evaluate(table, **COLUMNS, by="shop").table(-100)["alerts_per_day"].to_pylist()
    assert (rates[-1], sum(rates)) == (4 / 20, pytest.approx(200))


@pytest.mark.parametrize(
    ("rows_a_day", "where"), [(200, "test=true"), (5, "test=true"), (50, ["test=true", "shop=1"])]
)
def test_a_filter_that_picks_a_period_has_only_its_days(rows_a_day, where):
    log = daily_log(range(60), rows_a_day)
    log["test"] = log["ts"] >= MONDAY + 50
    assert days_divided_by(ss.evaluate(log, **COLUMNS, where=where)) == 10


def as_format_2(path, days, empty_days):
    """Rewrite a saved sweep's calendar as the lists of days that format 2 has."""
    table = pq.read_table(path)
    footer = json.loads(table.schema.metadata[b"scoresweep"])
    calendar = {"days": days, "empty_days": empty_days, "as_of": None, "maturity_days": None}
    footer |= {"format": 2, "calendar": calendar}
    metadata = {"scoresweep": json.dumps(footer)}
    pq.write_table(table.replace_schema_metadata(metadata), path, write_page_checksum=True)


def test_a_sweep_of_format_2_divides_by_its_days_with_rows(tmp_path):
    path = tmp_path / "sweep.parquet"
    days = np.arange("1970-01-01", "2026-04-01", dtype="datetime64[D]").astype(str).tolist()
    result = ss.evaluate(daily_log(stray="1970-01-01"), **COLUMNS)
    result.save(path)
    as_format_2(path, days, days[1:-30])
    assert (days_divided_by(ss.load(path)), ss.load(path).window) == (31, result.window)

    ss.evaluate(daily_log(rows_a_day=5), **COLUMNS, where="shop=1").save(path)
    as_format_2(path, days[-30:], days[-20:-10])
    assert days_divided_by(ss.load(path)) == 30


def test_a_baseline_of_format_2_is_measured_again_if_it_had_empty_days(tmp_path):
    pq.write_table(pa.table(daily_log([0, 1, 9])), tmp_path / "log.parquet")
    metric = "recall(alerts_per_day<=10)"
    (tmp_path / "job.toml").write_text(
        'source = "log.parquet"\nscore = "s"\nlabel = "y"\ntime = "ts"\nsweeps = true\n'
        f'[[gate]]\nmetric = "{metric}"\nmax_drop = 0.01\n'
    )
    ss.run(tmp_path / "job.toml", out=tmp_path / "old", no_baseline=True)
    path = tmp_path / "old" / "result.json"
    document = json.loads(path.read_text())
    stored = document["provenance"]
    del stored["sweeps"][0]["days_with_rows"]
    stored["sweeps"][0]["measurements"][metric]["value"] = 0.9
    stored |= {"format": 2, "crc32": _checksum(stored)}
    path.write_text(json.dumps(document))
    assert ss.run(tmp_path / "job.toml", out=tmp_path / "new", baseline=tmp_path / "old").passed


def test_frequency_weights_are_not_too_few_rows():
    log = {"score": [1, 0, 1, 0], "label": [1, 1, 0, 0], "weight": [800, 200, 200, 98_800]}
    assert ss.evaluate(**log, weight_kind="frequency").warnings == []
    says(ss.evaluate(**log).warnings[0], "Only 2 rows are positive")
