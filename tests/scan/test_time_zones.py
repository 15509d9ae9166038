"""Days in a time zone are those that Python's `zoneinfo` gives each row, whatever the storage."""

import json
import pickle
from collections import Counter
from datetime import UTC, date, datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import scoresweep as ss
from scoresweep.cli import execute
from scoresweep.scan.conditions.exclusion import exclude_each_other
from scoresweep.scan.scanner import Scanner
from tests.scan.reading import drain, read, refusal, says, select

NEW_YORK = "America/New_York"
# Each zone has a day near which its clocks change: at 02:00, at midnight, or by half an hour.
CHANGES = [
    (NEW_YORK, date(2026, 3, 8)),
    (NEW_YORK, date(2026, 11, 1)),
    ("America/Santiago", date(2026, 9, 6)),
    ("America/Santiago", date(2026, 4, 5)),
    ("Australia/Lord_Howe", date(2026, 4, 5)),
    ("Asia/Kathmandu", date(2026, 1, 1)),
    ("Pacific/Kiritimati", date(2026, 3, 1)),
]


def instants_around(day):
    """Return every quarter of an hour for six days, and the microsecond before each."""
    start = datetime(day.year, day.month, day.day, tzinfo=UTC) - timedelta(3)
    steps = [start + timedelta(minutes=15 * step) for step in range(6 * 96)]
    return [instant - timedelta(microseconds=early) for instant in steps for early in (1, 0)]


def log_of(times, **columns):
    rows = np.arange(len(times))
    return pa.table({"s": rows.astype(float), "y": rows % 3 == 0, "ts": times, **columns})


def clock(instant, zone):
    return instant.astimezone(ZoneInfo(zone)).replace(tzinfo=None)


def mixed_text(instants, zone):
    spellings = (
        datetime.isoformat,
        lambda instant: clock(instant, zone).isoformat(),
        lambda instant: f"{instant:%d %b %Y %H:%M:%S.%f} UTC",
    )
    return [spellings[row % 3](instant) for row, instant in enumerate(instants)]


def stored_as(storage, instants, zone):
    """Return a column, and the options that read it."""
    match storage:
        case "instants":
            return pa.array(instants).cast(pa.timestamp("ns", "Europe/Paris")), {}
        case "clocks":
            return [clock(instant, zone) for instant in instants], {}
        case "text":
            return pa.array(mixed_text(instants, zone)).dictionary_encode(), {}
        case "epoch":
            return pa.array(instants).cast(pa.int64()), {"time_format": "epoch_us"}
    pattern = "%d/%m/%Y %H:%M:%S.%f"
    return [f"{clock(instant, zone):{pattern}}" for instant in instants], {"time_format": pattern}


@pytest.mark.parametrize("storage", ["instants", "clocks", "text", "epoch", "pattern"])
@pytest.mark.parametrize(("zone", "day"), CHANGES)
def test_groups_windows_and_conditions_have_the_local_days(tmp_path, zone, day, storage):
    instants = instants_around(day)
    days = [clock(instant, zone).date() for instant in instants]
    times, options = stored_as(storage, instants, zone)
    path = tmp_path / "log.parquet"
    pq.write_table(log_of(times), path, row_group_size=24)
    options |= {"timezone": zone, "time": "ts"}

    rows = read(path, by=("day(ts)", "week(ts)", "month(ts)"), **options)
    assert rows.groups == [(local, f"{local:%G-W%V}", f"{local:%Y-%m}") for local in days]
    on_the_day = [row for row, local in enumerate(days) if local == day]
    assert read(path, as_of=day + timedelta(1), last=1, **options).scores == on_the_day
    assert read(path, where=f"ts={day}", **options).scores == on_the_day
    assert read(path, where=[f"ts>={day}", f"ts<={day}"], **options).scores == on_the_day


def test_a_query_is_asked_for_the_whole_local_day():
    duckdb = pytest.importorskip("duckdb")
    instants = instants_around(date(2026, 3, 8))
    for zone in (NEW_YORK, "Asia/Tokyo"):
        days = [str(clock(instant, zone).date()) for instant in instants]
        relation = duckdb.from_arrow(log_of(instants))
        rows = read(relation, where="ts=2026-03-08", timezone=zone)
        assert len(rows.scores) == days.count("2026-03-08")


def test_row_groups_outside_the_local_window_are_not_read(tmp_path):
    """The partitions are UTC's days. Each row group is one quarter of an hour."""
    instants = instants_around(date(2026, 3, 8))
    for utc_day in {instant.date() for instant in instants}:
        times = [instant for instant in instants if instant.date() == utc_day]
        folder = tmp_path / f"day={utc_day}"
        folder.mkdir()
        pq.write_table(log_of(times), folder / "a.parquet", row_group_size=2)
    options = {"time": "ts", "timezone": NEW_YORK, "as_of": "2026-03-09", "last": 1}
    scan = Scanner(select(tmp_path, **options))
    assert scan.rows == 23 * 8
    assert len(read(tmp_path, **options).scores) == 23 * 8
    assert len(read(tmp_path, **options | {"time": "day"}).scores) == 24 * 8


@pytest.mark.parametrize(
    ("where", "kept"),
    [
        ("ts>=2026-11-01T06:00Z", [2, 3, 4]),
        ("ts<2026-11-01T01:30-05:00", [0, 1, 2]),
        ("ts=2026-11-01T06:30Z,2026-11-01T01:00", [0, 3]),
        ("ts>2026-11-01 01:00", [1, 2, 3, 4]),
        ("ts>=2026-11-01 02:00", [4]),
    ],
)
def test_instants_keep_their_order_in_the_repeated_hour(tmp_path, where, kept):
    start = datetime(2026, 11, 1, 5, tzinfo=UTC)  # The clocks show 1:00, 1:30, 1:00, 1:30, 2:00.
    log = log_of([start + timedelta(minutes=30 * step) for step in range(5)])
    pq.write_table(log, tmp_path / "log.parquet", row_group_size=2)
    assert read(tmp_path, where=where, timezone=NEW_YORK).scores == kept


def test_conditions_that_overlap_in_the_repeated_hour_are_not_taken_to_be_apart():
    zone = ZoneInfo(NEW_YORK)
    assert not exclude_each_other(["ts<2026-11-01T06:10Z"], ["ts>=2026-11-01T05:30Z"], zone)
    assert not exclude_each_other(["ts<=2026-03-01"], ["ts>=2026-03-02T00:00Z"], zone)
    assert exclude_each_other(["ts<=2026-03-01"], ["ts>=2026-03-02T05:00Z"], zone)


def test_a_workers_copy_of_a_scan_has_the_zone(tmp_path):
    pq.write_table(log_of(instants_around(date(2026, 3, 8))), tmp_path / "log.parquet")
    scan = Scanner(select(tmp_path, time="ts", where="ts=2026-03-08", timezone=NEW_YORK))
    assert len(drain(pickle.loads(pickle.dumps(scan))).scores) == 23 * 8


def test_a_clock_time_is_compared_with_an_instant_in_the_zone():
    log = log_of([datetime(2026, 1, 10, hour) for hour in (8, 9, 10)])
    assert read(log, where="ts>=2026-01-10T00:00Z", timezone="Asia/Tokyo").scores == [1, 2]
    assert read(log, where="ts=2026-01-10T00:00Z", timezone="Asia/Tokyo").scores == [1]


def test_placeholders_and_nulls_are_kept():
    times = ["0001-01-01T00:00Z", None, "2026-07-01T03:59Z", "9999-12-31T23:59Z"]
    for zone, day in ((NEW_YORK, date(2026, 6, 30)), ("Asia/Tokyo", date(2026, 7, 1))):
        rows = read(log_of(times), by=("day(ts)",), timezone=zone)
        assert rows.groups == [(date.min,), (None,), (day,), (date.max,)]


@pytest.mark.parametrize("has_zone", [True, False])
@pytest.mark.parametrize("store_schema", [True, False])
def test_int96_holds_instants_unless_its_writer_says_otherwise(tmp_path, has_zone, store_schema):
    time = datetime(2026, 1, 10, 16, tzinfo=UTC if has_zone else None)
    path = tmp_path / "log.parquet"
    old_times = {"use_deprecated_int96_timestamps": True, "store_schema": store_schema}
    pq.write_table(log_of([time] * 2), path, **old_times)
    day = 10 if store_schema and not has_zone else 11
    rows = read(path, by=("day(ts)",), timezone="Asia/Tokyo")
    assert rows.groups == [(date(2026, 1, day),)] * 2


def test_cards_and_daily_figures_go_by_local_days():
    instants = instants_around(date(2026, 11, 1))
    days = [clock(instant, NEW_YORK).date() for instant in instants]
    log = log_of(instants, card=np.arange(len(instants)) // 50)
    options = {"score": "s", "label": "y", "time": "ts", "timezone": ZoneInfo(NEW_YORK)}
    cards = ss.evaluate(log, per=["card", "day(ts)"], **options)
    assert cards.rows == len(set(zip(log["card"].to_pylist(), days, strict=True)))

    result = ss.evaluate(log, **options)
    top_rows = {day: row for row, day in enumerate(days)}.values()
    precision = sum(row % 3 == 0 for row in top_rows) / len(top_rows)
    assert result.metric("precision(top_per_day=1)") == pytest.approx(precision)
    assert result.to_dict()["window"]["timezone"] == NEW_YORK


def test_events_are_known_and_mature_by_the_local_clock():
    log = {"id": [1, 2, 3, 4], "s": [0.1] * 4, "ts": ["2026-10-30T16:00Z"] * 4}  # noon in New York
    came = ["2026-11-02T17:00Z", "2026-11-02T17:01Z", "2026-11-03T04:59Z", "2026-11-03T05:00Z"]
    events = ss.Events({"id": [1, 2, 3, 4], "at": came}, "id", time="at")
    options = {"events": events, "time": "ts", "timezone": NEW_YORK, "as_of": "2026-11-03"}
    assert read(log, maturity="3d", **options).labels == [1, 0, 0, 0]
    assert read(log, maturity="none", **options).labels == [1, 1, 1, 0]


def test_dates_of_events_are_local_beside_a_log_that_counts_from_1970():
    log = {"id": [1, 2], "s": [0.1, 0.2], "ts": [1_767_225_600] * 2}  # 1 January 2026
    events = ss.Events({"id": [1, 2], "at": ["2026-01-04", "2026-01-05"]}, "id", time="at")
    options = {"time": "ts", "time_format": "epoch_s", "as_of": "2026-01-05", "maturity": "none"}
    for zone in (NEW_YORK, "Asia/Tokyo"):
        assert read(log, events=events, timezone=zone, **options).labels == [1, 0]


@pytest.mark.parametrize("zone", ["Pacific/Kiritimati", "Pacific/Pago_Pago"])
def test_today_is_the_zones(zone):
    before = datetime.now(ZoneInfo(zone)).date()
    log = log_of([before - timedelta(2)] * 2)
    as_of = read(log, time="ts", last="5d", timezone=zone).provenance.calendar.as_of
    assert as_of in (before, datetime.now(ZoneInfo(zone)).date())


def test_watch_counts_local_days():
    instants = instants_around(date(2026, 3, 8))
    rows = Counter(clock(instant, NEW_YORK).date() for instant in instants)
    options = {"time": "ts", "as_of": "2026-03-10", "last": "4d", "timezone": NEW_YORK}
    signals = ss.watch(log_of(instants), score="s", **options).days.to_pylist()
    volumes = {row["day"]: row["volume"] for row in signals}
    assert volumes == {date(2026, 3, day): rows[date(2026, 3, day)] for day in range(6, 10)}


def test_merges_and_baselines_must_agree(tmp_path, capsys):
    path = tmp_path / "log.parquet"
    pq.write_table(log_of(instants_around(date(2026, 3, 8))), path)

    def part(day, zone):
        return ss.evaluate(path, score="s", label="y", time="ts", as_of=day, last=1, timezone=zone)

    part("2026-03-08", NEW_YORK).save(tmp_path / "sweep.parquet")
    saved = ss.load(tmp_path / "sweep.parquet")
    assert ss.merge([saved, part("2026-03-09", NEW_YORK)]).rows == 47 * 8
    assert ss.merge([part("2026-03-08", None), part("2026-03-09", "UTC")]).rows == 48 * 8
    with pytest.raises(ss.InputError, match=r"timezone .UTC and America/New_York"):
        ss.merge([saved, part("2026-03-09", None)])

    job = tmp_path / "job.toml"
    keys = 'source = "log.parquet"\nscore = "s"\nlabel = "y"\ntime = "ts"\nout = "out"\n'
    job.write_text(f'{keys}timezone = "{NEW_YORK}"')
    assert execute(["run", str(job), "--out", str(tmp_path / "base")]) == 0
    assert (
        "timezone"
        in json.loads((tmp_path / "base" / "result.json").read_text())["provenance"]["requires"]
    )
    job.write_text(f'{keys}baseline = "base"\n[[gate]]\nmetric = "roc_auc"\nmax_drop = 0.1')
    capsys.readouterr()
    assert execute(["run", str(job)]) == 2
    assert "timezone" in capsys.readouterr().err


@pytest.mark.parametrize("zone", ["Asia/Tokio", "+09:00", "../etc", "", 9, "Asia", "localtime"])
def test_what_is_no_zone_is_refused(zone):
    says(refusal(log_of(["2026-01-01"]), time="ts", timezone=zone), "--timezone", "Asia/Tokyo")


def test_a_zone_with_no_times_is_refused():
    says(refusal(log_of(["2026-01-01"]), timezone=NEW_YORK), "timezone (--timezone) does nothing")


@pytest.mark.parametrize(
    "text", ["1 Mar 2026", "01-MAR-2026", "01Mar2026", "March 1, 2026", "Mar. 1 2026 11:59 PM"]
)
def test_a_date_with_its_months_name(text):
    log = log_of([text, "2026-03-02", "NA", "Mar 3, 2026 12:00 AM"])
    days = [date(2026, 3, 1), date(2026, 3, 2), None, date(2026, 3, 3)]
    assert read(log, by=("day(ts)",)).groups == [(day,) for day in days]
    assert read(log, where="ts<=2 Mar 2026").scores == [0, 1]


@pytest.mark.parametrize("text", ["1-Mar-26", "30 Feb 2026", "1 marraskuu 2026", "Mar 2026"])
def test_a_named_month_with_no_one_meaning_is_refused(text):
    says(refusal(log_of(["1 Mar 2026", text]), time="ts"), repr(text), "time_format")
