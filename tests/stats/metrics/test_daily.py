"""Each day's top rows and cards, against a review made a row at a time."""

from collections import defaultdict
from fractions import Fraction

import numpy as np
import pyarrow.compute as pc
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import scoresweep as ss
from tests.engine.units.card_logs import UNKNOWN_ROWS, card_log, folded
from tests.logs import COLUMNS, shrunk, write

DAILY = ["card", "day(ts)"]
LOG = card_log(900, 60)
PRECISION, CARDS = "precision(top_per_day=7)", "card_precision(top_per_day=7)"


def by_day(log):
    days = defaultdict(list)
    for row in log.to_pylist():
        days[row["ts"].date()].append(row)
    return [days[day] for day in sorted(days)]


def reviewed(rows, k, score="score"):
    """Yield each row, and the share of it that lies among the k highest."""
    for row in rows:
        above = sum(other[score] > row[score] for other in rows)
        level = sum(other[score] == row[score] for other in rows)
        yield row, min(max(Fraction(k - above, level), 0), 1)


def daily_card_precisions(log, k, score="score", **options):
    caught = set()
    precisions = []
    for rows in by_day(folded(log, DAILY, **options)):
        shares = list(reviewed([row for row in rows if row["card"] not in caught], k, score))
        precisions.append(float(sum(share for row, share in shares if row["label"]) / k))
        caught |= {row["card"] for row, share in shares if row["label"] and share == 1}
    return np.array(precisions)


DRAWN = {
    "size": st.integers(1, 200),
    "seed": st.integers(0, 99),
    "k": st.integers(1, 12),
    "span_rows": st.sampled_from([4, 1000]),
}


@settings(max_examples=40)
@given(**DRAWN)
def test_top_per_day(size, seed, k, span_rows):
    log = card_log(size, 50, seed, days=4)
    shares = [pair for rows in by_day(log) for pair in reviewed(rows, k)]
    with shrunk(span_rows=span_rows):
        result = ss.evaluate(log, time="ts", amount="amount", costs={"fn_amount": 1}, **COLUMNS)
        actual = [result.metric(f"{name}(top_per_day={k})") for name in ("tp", "alerts", "cost")]
    expected = [
        sum(share for row, share in shares if row["label"]),
        sum(share for _, share in shares),
        sum((1 - share) * row["amount"] for row, share in shares if row["label"]),
    ]
    assert actual == pytest.approx(list(map(float, expected)), abs=1e-9)


@settings(max_examples=60)
@given(**DRAWN, card=st.sampled_from(["card", "name"]), memory=st.sampled_from([None, 3000]))
def test_card_precision(size, seed, k, span_rows, card, memory):
    log = card_log(size, 1 + seed // 2, seed, days=5)
    with shrunk(span_rows=span_rows, memory_bytes=memory):
        result = ss.evaluate(log, per=["day(ts)", card], **COLUMNS, **UNKNOWN_ROWS)
        actual = result.metric(f"card_precision(top_per_day={k})")
    expected = daily_card_precisions(log, k, **UNKNOWN_ROWS).mean()
    assert actual == pytest.approx(
        expected if result.rows > result.unknown else np.nan, nan_ok=True
    )


@pytest.mark.parametrize("name", [PRECISION, CARDS])
def test_each_group_has_places_of_its_own(name):
    groups = ss.evaluate_by(LOG, "home", per=DAILY, **COLUMNS)
    kept = [pc.field("home") == "DE", pc.field("home") == "FR", pc.field("home").is_null()]
    alone = [ss.evaluate(LOG.filter(rows), per=DAILY, **COLUMNS).metric(name) for rows in kept]
    assert groups.table(metrics=[name])[name].to_pylist() == pytest.approx(alone)
    assert groups["FR"].metric(name) == pytest.approx(alone[1])
    assert "the whole budget" in groups.to_dict(metrics=[name])["warnings"][-1]


def test_days_are_the_units_of_intervals_and_tests():
    old, new = (daily_card_precisions(LOG, 7, score) for score in ("score", "other"))
    actual = ss.compare(LOG, ["score", "other"], [CARDS], label="label", per=DAILY)
    (row,), expected = actual.differences.to_pylist(), stats.ttest_rel(new, old)
    assert (row["low"], row["high"]) == pytest.approx(expected.confidence_interval())
    assert (row["p_value"], row["method"]) == (pytest.approx(expected.pvalue), "jackknife")
    interval = actual.models["score"].interval(CARDS)
    ends = stats.ttest_1samp(old, 0).confidence_interval()
    assert (interval.low, interval.high) == pytest.approx(ends)


def test_it_needs_the_source_as_it_was(tmp_path):
    result = ss.evaluate(write(tmp_path / "log.parquet", LOG), time="ts", **COLUMNS)
    result.save(tmp_path / "saved.parquet")
    with pytest.raises(ss.InputError, match="a loaded, merged or unpickled result has none"):
        ss.load(tmp_path / "saved.parquet").metric(PRECISION)
    write(tmp_path / "log.parquet", LOG[1:])
    with pytest.raises(ss.InputError, match="gave other rows"):
        result.metric(PRECISION)


@pytest.mark.parametrize(
    ("name", "options", "words"),
    [
        (PRECISION, {}, "needs `time`"),
        (PRECISION, {"per": "card", "time": "ts"}, "needs a day in the key"),
        ("precision(top_per_day=0.1)", {"time": "ts"}, "at least 1 row a day"),
        ("precision(top_per_day=3, top=3)", {"time": "ts"}, "only one"),
        (CARDS, {"time": "ts"}, "a card and a day"),
        ("card_precision", {"per": DAILY}, "top_per_day=100"),
    ],
)
def test_refusals(name, options, words):
    with pytest.raises(ss.InputError, match=words):
        ss.evaluate(LOG, **COLUMNS, **options).metric(name)


def test_the_interval_of_a_total_is_that_of_the_daily_mean_times_the_days():
    daily = [
        float(sum(share for row, share in reviewed(rows, 7) if row["label"]))
        for rows in by_day(LOG)
    ]
    interval = ss.evaluate(LOG, time="ts", **COLUMNS).interval("tp(top_per_day=7)")
    ends = stats.ttest_1samp(np.multiply(daily, len(daily)), 0).confidence_interval()
    assert (interval.low, interval.high) == pytest.approx(ends)


@pytest.mark.parametrize("k", [1, 2.5, 7, 1e30])
@pytest.mark.parametrize(
    "options",
    [
        {"amount": "amount"},
        {"weight": "amount"},
        UNKNOWN_ROWS,
        {"unknown": "score>=0.5", "control": "card<20", "control_rate": 0.55},
    ],
)
def test_the_days_of_all_groups_are_cut_as_each_would_be_alone(k, options):
    if "amount" in options:
        options = options | {"costs": {"fp_amount": 1, "fn_amount": 3}}
    days = ss.evaluate_by(LOG, ["home", "day(ts)"], time="ts", **COLUMNS, **options)
    groups = ss.evaluate_by(LOG, "home", time="ts", **COLUMNS, **options)
    names = ["tp", "fp", "alerts", *(["cost"] if "amount" in options else [])]
    table = groups.table(metrics=[f"{name}(top_per_day={k})" for name in names])
    for row in table.to_pylist():
        of_group = [days[key] for key in days if key[0] == row["home"]]
        for name in names:
            expected = sum(day.metric(f"{name}(top={k})") for day in of_group)
            assert row[f"{name}(top_per_day={k})"] == pytest.approx(expected)


@pytest.mark.parametrize("last_day", ["like the others", "low", "short"])
def test_card_precision_where_most_rows_are_too_low_to_be_sorted(last_day):
    rng = np.random.default_rng(0)
    rows = 1500
    days = rng.integers(0, 3, rows)
    if last_day == "short":
        days = np.append(days[1:] % 2, 2)
    scores = rng.random(rows).round(3)
    if last_day == "low":
        scores[days == 2] /= 2
    log = card_log(rows, 900)
    log = log.set_column(log.schema.get_field_index("score"), "score", [scores])
    times = (np.datetime64("2026-03-01") + days).astype("datetime64[us]")
    log = log.set_column(log.schema.get_field_index("ts"), "ts", [times])
    actual = ss.evaluate(log, per=DAILY, **COLUMNS).metric("card_precision(top_per_day=4)")
    assert actual == pytest.approx(daily_card_precisions(log, 4).mean())
