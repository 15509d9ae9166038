"""Windows and late labels, against the same rules written in SQL."""

import itertools
import uuid
from datetime import UTC, date, datetime, timedelta

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.csv
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from scoresweep.core.options import Events
from scoresweep.scan.scanner import Scanner
from tests.scan.reading import read, refusal, says, select, write

AS_OF, MATURITY, LAST = date(2026, 3, 31), 10, 5
MIDNIGHT = datetime(2026, 3, 31)
TICK = timedelta(microseconds=1)


@pytest.fixture(scope="module")
def boundaries():
    """Rows around every midnight near the window, with events around maturity and as_of."""
    rows, events = [], []
    for days, nudge in itertools.product(range(8, 18), (-TICK, 0 * TICK, TICK, timedelta(hours=9))):
        ts = MIDNIGHT - timedelta(days) + nudge
        due = ts + timedelta(MATURITY)
        cases = [[], [due - TICK], [due], [due + TICK], [MIDNIGHT - TICK], [MIDNIGHT], [ts - TICK]]
        for reports in [*cases, [due + TICK, ts, ts], [MIDNIGHT + TICK, due + TICK]]:
            events += [{"id": len(rows), "reported": reported} for reported in reports]
            rows.append({"id": len(rows), "s": len(rows), "ts": ts})
    return pa.Table.from_pylist(rows), pa.Table.from_pylist(events)


def by_sql(log, events, maturity, last):
    end = f"date '{AS_OF}' - {maturity or 0}"
    return duckdb.connect().sql(f"""
        select s, exists (
            select 1 from events e where e.id = log.id and reported < date '{AS_OF}'
            {f"and reported <= ts + interval {maturity} days" if maturity else ""})::int
        from log where ts::date + 1 <= {end} {f"and ts::date >= {end} - {last}" if last else ""}
        order by s
    """).fetchall()  # fmt: skip


def restyled(table, column, style, path):
    times = table[column]
    if style == "zoned":
        times = times.cast(pa.timestamp("ns", "UTC")).cast(pa.timestamp("ns", "Pacific/Auckland"))
    elif style == "offsets":
        zones = itertools.cycle([("+05:30", 330), ("-0800", -480), ("Z", 0), ("", 0), (" UTC", 0)])
        times = pa.array(
            (ts + timedelta(minutes=minutes)).isoformat() + suffix
            for ts, (suffix, minutes) in zip(times.to_pylist(), zones, strict=False)
        )
    table = table.drop_columns(column).append_column(column, times)
    if style == "csv":
        pyarrow.csv.write_csv(table, path.with_suffix(".csv"))
        return path.with_suffix(".csv")
    return write(path, table, row_group_size=7)


@pytest.mark.parametrize("style", ["naive", "zoned", "offsets", "csv"])
@pytest.mark.parametrize(("maturity", "last"), [(MATURITY, LAST), (MATURITY, None), (None, 12)])
def test_every_boundary(boundaries, tmp_path, style, maturity, last):
    log, events = boundaries
    rows = read(
        restyled(log, "ts", style, tmp_path / "log.parquet"),
        events=Events(restyled(events, "reported", style, tmp_path / "e.pq"), "id", "reported"),
        time="ts",
        as_of=AS_OF,
        maturity=maturity or "none",
        last=last,
    )
    expected = by_sql(log, events, maturity, last)
    assert 0 < sum(label for _, label in expected) < len(expected) < len(log)
    assert sorted(zip(rows.scores, rows.labels, strict=True)) == expected
    assert len(rows.scores) + sum(rows.provenance.left_out.values()) == len(log)
    assert (rows.provenance.event_age_days, rows.provenance.positive) == (0, "event")


def daily(*days):
    return {"s": days, "y": [1] * len(days), "ts": [date(2026, 3, day) for day in days]}


def test_the_window_and_what_it_leaves_out(tmp_path):
    path = write(tmp_path / "log.parquet", daily(1, 2, 16, 17, 20, 21, 30), row_group_size=2)
    options = {"time": "ts", "as_of": "2026-03-31", "maturity": "10d", "last": timedelta(5)}
    provenance = read(path, where="s!=17", **options).provenance
    window = provenance.calendar.window
    assert (window.start, window.end) == (date(2026, 3, 16), date(2026, 3, 20))
    assert (window.days, window.empty_days, window.as_of) == (5, 2, AS_OF)
    assert provenance.left_out == {"before_window": 2, "immature": 2, "where": 1}
    assert (provenance.dropped, provenance.calendar.maturity_days) == (0, 10)
    assert Scanner(select(path, **options)).rows == 4


def test_without_options_the_window_is_that_of_the_rows():
    window = read(daily(3, 9), time="ts").provenance.calendar.window
    assert (window.start.day, window.end.day, window.empty_days, window.as_of) == (3, 9, 5, None)


def test_as_of_is_today_by_default():
    today = datetime.now(UTC).date()
    log = {"s": [1, 2], "y": [1, 1], "ts": [today - timedelta(9), today - timedelta(3)]}
    rows = read(log, time="ts", maturity="1w")
    assert rows.scores == [1]
    assert rows.provenance.calendar.as_of - today <= timedelta(1)


def test_an_empty_window():
    message = refusal(daily(1, 2), time="ts", as_of="2026-06-01", last="30 days")
    says(
        message, "2 rows before the window", "2026-05-02 to 2026-05-31", "2026-03-01 to 2026-03-02"
    )


def test_a_null_time_is_missing_even_in_a_group_outside_the_window(tmp_path):
    log = {"s": [1, 2, 3], "y": [1] * 3, "ts": [date(2020, 1, 1), None, date(2026, 3, 30)]}
    path = write(tmp_path / "log.parquet", log, row_group_size=2)
    says(refusal(path, time="ts", as_of=AS_OF, last=5), "'ts' has 1 missing value", "row 2")
    provenance = read(path, time="ts", as_of=AS_OF, last=5, missing="drop").provenance
    assert provenance.left_out == {"before_window": 1, "missing": 1}


@settings(max_examples=60, deadline=None, derandomize=True)
@given(st.datetimes(datetime(1000, 1, 2), datetime(9999, 12, 30)), st.integers(-839, 839))
def test_text_is_read_as_python_reads_it(local, minutes):
    text = f"{local.isoformat()}{'+-'[minutes < 0]}{abs(minutes) // 60:02}:{abs(minutes) % 60:02}"
    utc = datetime.fromisoformat(text).astimezone(UTC)
    for texts in ([text], [text, "20260331"]):  # alone it takes Arrow's parser; mixed, ours
        log = {"s": range(len(texts)), "y": [1] * len(texts), "ts": texts}
        rows = read(log, by=("day(ts)",), where=f"ts={utc.isoformat()}")
        assert rows.groups == [(utc.date(),)]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"maturity": "60d"}, "maturity needs time"),
        ({"as_of": "2026-01-01"}, "as_of needs time"),
        ({"time": "ts", "maturity": "36h"}, "whole number of days"),
        ({"time": "ts", "maturity": timedelta(hours=36)}, "whole number of days"),
        ({"time": "ts", "maturity": -1}, "whole number of days"),
        ({"time": "ts", "last": "0d"}, "at least one day"),
        ({"time": "ts", "last": 10**8}, "before the year 1"),
        ({"time": "ts", "as_of": "01/02/2026"}, "ambiguous"),
        ({"time": "ts", "as_of": datetime(2026, 1, 1, 12)}, "must be a date"),
        ({"time": "s"}, "not times"),
        ({"time": "far"}, "outside the years"),
        ({"time": "bad"}, "'2026-02-30' at row 1"),
    ],
)
def test_bad_windows(options, words):
    log = daily(1) | {"far": pa.array([10**12], pa.timestamp("s")), "bad": ["2026-02-30"]}
    says(refusal(log, **options), words)


def keyed(keys):
    return {"s": range(len(keys)), "id": keys}


@pytest.mark.parametrize(
    ("keys", "events"),
    [
        ([7, 8, 7, None], [7, 7, 9, None]),
        (pa.array([7, 8, 7, None], pa.int8()), [7.0, np.nan]),
        (pa.array([7, 8, 7, None], pa.decimal128(20, 0)), [7, None]),
        ([2**62 + 1, 2**62, 2**62 + 1, None], [2**62 + 1, None]),
        (["a", "A", "a", None], ["a", "a", "", None]),
        (pa.array(["a", "b", "a", None]).dictionary_encode(), pa.array([b"a", None])),
        (["1" + "x" * 80, "2" + "x" * 80, "1" + "x" * 80, None], ["1" + "x" * 80, None]),
    ],
)
def test_events_label_each_row_once_and_null_matches_nothing(keys, events):
    options = {"missing": "drop", "repeated_keys": "keep"}
    rows = read(keyed(keys), events=Events({"id": events}, "id"), **options)
    assert (rows.labels, rows.provenance.dropped) == ([1, 0, 1], 1)
    says(" ".join(rows.provenance.warnings), "1 of the events have no")


@settings(max_examples=80, deadline=None, derandomize=True)
@given(
    st.data(), st.sampled_from([st.integers(-(2**63), 2**63 - 1), st.text("ab\0é", max_size=20)])
)
def test_events_against_a_set(data, keys):
    log = data.draw(st.lists(keys, min_size=1, max_size=40))
    events = data.draw(st.lists(st.sampled_from(log), min_size=1)) + data.draw(st.lists(keys))
    table = pa.table({"id": events, "kind": ["fraud"] * len(events)})
    chosen = Events(table, "id", where="kind=fraud")
    rows = read(pa.table(keyed(log)), events=chosen, repeated_keys="keep")
    assert rows.labels == [int(key in set(events)) for key in log]


def test_keys_in_a_csv_file_take_the_type_of_the_other_side(tmp_path):
    path = tmp_path / "events.csv"
    path.write_text("id\n007\n")
    assert read(keyed([7, 8]), events=Events(path, "id")).labels == [1, 0]
    assert read(keyed(["7", "007"]), events=Events(path, "id")).labels == [0, 1]
    path.write_text("id\nT7\n")
    says(refusal(keyed([7, 8]), events=Events(path, "id")), "cannot be compared", "whole numbers")


def test_keys_that_two_csv_files_spell_differently(tmp_path):
    log, events = tmp_path / "log.csv", tmp_path / "events.csv"
    log.write_text("s,id\n1,7.0\n2,8\n3,NA\n4,v1.0\n5,9\n")
    events.write_text("id\n7\n8.0\nNA\nv1\n")
    assert read(log, events=Events(events, "id"), missing="drop").labels == [1, 1, 0, 0]
    events.write_text("id\n7\n1.23457E+15\n")
    says(refusal(log, events=Events(events, "id")), "exponent at row 2", "lost digits")


def test_uuids_are_read_as_their_text(tmp_path):
    ids = [uuid.UUID(bytes=bytes(range(first, first + 16))) for first in (48, 65, 200)]
    column = pa.array([None, *(key.bytes for key in ids), None], pa.uuid())[1:]
    columns = keyed(column) | {"y": [0, 1, 0, 1]}
    path = write(tmp_path / "log.parquet", columns, row_group_size=1, store_schema=False)
    for log in (path, columns):
        rows = read(
            log, events=Events({"id": [str(ids[2])]}, "id"), by=("id",), missing_label="unknown"
        )
        assert rows.labels == [0, 0, 1, 0]
        assert rows.groups == list(zip([*map(str, ids), None]))
        assert read(log, where=f"id={ids[1]}").scores == [1]


def test_a_nanosecond_past_maturity_is_late():
    log = keyed([1, 2]) | {"ts": pa.array([0, 0], pa.timestamp("ns"))}
    day = 86_400 * 10**9
    events = Events({"id": [1, 2], "t": pa.array([day, day + 1], pa.timestamp("ns"))}, "id", "t")
    assert read(log, events=events, time="ts", maturity=1, as_of="1970-01-09").labels == [1, 0]


def test_a_stalled_feed_shows_in_the_age_of_its_newest_event():
    feed = {
        "id": [1, 99, 2, 3],
        "t": ["2026-03-01", "2026-03-20T12:00", "2026-03-31", "2026-03-30"],
        "kind": ["fraud", "fraud", "fraud", "refund"],
    }
    rows = read(keyed([1, 2, 3]), events=Events(feed, "id", "t", "kind=fraud"), as_of=AS_OF)
    assert (rows.labels, rows.provenance.event_age_days) == ([1, 0, 0], 10)


@pytest.mark.parametrize(
    ("events", "options", "words"),
    [
        (Events({"id": ["1"]}, "id"), {}, ["cannot be compared", "int64", "string in the events"]),
        (Events({"id": [1.5]}, "id"), {}, ["cannot be compared"]),
        (Events({"id": [2.0**53]}, "id"), {}, ["lost digits"]),
        (Events({"id": [5]}, "id"), {}, ["matches any", "a number of 1 digit"]),
        (Events({"id": []}, "id"), {}, ["no events"]),
        (Events({"id": [1]}, "id", where="id>1"), {}, ["no events that meet"]),
        (Events({"txn": [1]}, "id"), {}, ["no column 'id' in the events"]),
        (Events({"id": [1], "t": [None]}, "id", "t"), {}, ["missing in 1 of the events"]),
        (Events({"id": [1]}, "id"), {"label": "s"}, ["either label"]),
        (Events({"id": [1]}, "id"), {"positive": "x"}, ["no use"]),
        ("events.parquet", {}, ["ss.Events"]),
    ],
)
def test_bad_events(events, options, words):
    says(refusal(keyed([1, 2]), events=events, **options), *words)


def test_provenance_records_the_options_that_were_set():
    events = Events({"s": [20]}, "s", where="s>0")
    rows = read(daily(20), events=events, time="ts", as_of=AS_OF, last="2w", by=("y", "week(TS)"))
    assert rows.provenance.options == {
        "time": "ts",
        "last": "14d",
        "events": {"key": "s", "where": ["s>0"]},
    }
    assert rows.scan.period_of_time == {1: "week"}
