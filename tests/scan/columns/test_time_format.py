"""Times in any format give what timestamps give."""

from datetime import UTC, date, datetime, timedelta, timezone

import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

import scoresweep as ss
from scoresweep.scan.columns.time_format import TimeFormat
from tests.scan.reading import read, refusal, says, write

PATTERNS = [
    *("%d/%m/%Y", "%m/%d/%y %I:%M %p", "%Y%m%d%H%M%S", "%d.%m.%Y %H:%M:%S.%f"),
    *("%a, %d %b %Y %H:%M:%S %z", "%B %d, %Y", "%d%b%Y:%H:%M:%S", "%Y年%m月%d日 (100%%)"),
]
TIMES = [datetime(2026, 3, 1, tzinfo=UTC) + timedelta(hours=7 * n) for n in range(40)]
SECONDS = [int(time.timestamp()) for time in TIMES]
WINDOW = {"time": "ts", "as_of": "2026-03-10", "last": "4d", "where": "ts!=2026-03-07"}


def log(times):
    return {"s": [n / 40 for n in range(40)], "y": [0, 1] * 20, "ts": times}


@given(
    time=st.datetimes(datetime(1970, 1, 1), datetime(2068, 1, 1)),
    minutes=st.integers(-720, 720),
    pattern=st.sampled_from(PATTERNS),
)
def test_patterns_read_as_strptime_does(time, minutes, pattern):
    text = time.replace(tzinfo=timezone(timedelta(minutes=minutes))).strftime(pattern)
    expected = datetime.strptime(text, pattern)
    times, unread = TimeFormat(pattern).read(pa.array([text, None, "NA"]), False)
    assert times.to_pylist() == [expected.replace(tzinfo=expected.tzinfo or UTC), None, None]
    assert unread is None


@pytest.mark.parametrize(
    ("time_format", "stored"),
    [
        ("epoch_s", SECONDS),
        ("epoch_s", [second + 0.25 for second in SECONDS]),
        ("epoch_s", [f"{second}.5" for second in SECONDS]),
        ("epoch_ms", [str(second * 1000) for second in SECONDS]),
        ("epoch_us", pa.array([second * 10**6 for second in SECONDS], pa.decimal128(20))),
        ("epoch_ns", [second * 10**9 + 1 for second in SECONDS]),
        ("%Y%m%d", [int(f"{time:%Y%m%d}") for time in TIMES]),
        ("%d%m%Y", [float(f"{time:%d%m%Y}") for time in TIMES]),
        ("%d/%m/%Y", [f"{time.day}/{time.month}/2026" for time in TIMES]),
        (None, [f"{time:%Y%m%dT%H%M%SZ}" for time in TIMES]),
        ("epoch_s", TIMES),
    ],
)
def test_windows_conditions_groups_and_pruning(tmp_path, time_format, stored):
    path = write(tmp_path / "log.parquet", log(stored), row_group_size=3)
    rows = read(path, time_format=time_format, by=("day(ts)",), **WINDOW)
    expected = read(log(TIMES), by=("day(ts)",), **WINDOW)
    assert (rows.scores, rows.groups) == (expected.scores, expected.groups)
    assert (rows.provenance.calendar, rows.provenance.warnings) == (
        expected.provenance.calendar,
        (),
    )


def test_row_groups_and_partitions_are_ruled_out(tmp_path):
    path = write(tmp_path / "log.parquet", log(SECONDS), row_group_size=3)
    assert read(path, time_format="epoch_s", **WINDOW).scan.rows < 20
    for day in ("05-03-2026", "06-03-2026", "03-06-2026"):
        write(tmp_path / "days" / f"ts={day}" / "a.parquet")
    provenance = read(tmp_path / "days", time_format="%d-%m-%Y", **WINDOW).provenance
    assert provenance.unread_files == {"before_window": 1, "immature": 1}
    assert provenance.calendar.days_with_rows == {date(2026, 3, 6)}


@pytest.mark.parametrize(
    "when", [["02/03/2026", "09/04/2026"], ["2026-03-02", "2026-04-09T01:00Z"]]
)
def test_events_have_the_format_or_are_iso(when):
    rows = {"s": [0.9, 0.5], "id": [1, 2], "ts": ["01/03/2026"] * 2}
    events = ss.Events({"id": [1, 2], "at": when}, "id", time="at")
    labelled = read(rows, events=events, time="ts", time_format="%d/%m/%Y", maturity="7d")
    assert labelled.labels == [1, 0]


def test_a_holdout_and_monitoring_take_the_format():
    options = {"score": "s", "time": "ts", "time_format": "epoch_s"}
    choice = ss.choose(log(SECONDS), best="f1", label="y", holdout_last="3d", **options)
    assert sum(choice.days["held_out"].to_pylist()) == 3
    assert ss.watch(log(SECONDS), as_of="2026-03-10", **options).days.num_rows


def test_refusals_and_the_wrong_unit():
    def of(value, time_format=None):
        return refusal(log([value] * 40), time="ts", time_format=time_format)

    says(of("31/02/2026", "%d/%m/%Y"), "'31/02/2026'", "row 1", "%d/%m/%Y")
    says(of("1/2/26", "%d/%m/%Y"), "no time in the format")
    says(of("03/31/2026", "%d/%m/%Y"), "no time in the format")
    says(of("soon", "epoch_s"), "'soon'")
    says(of(1e300, "epoch_s"), "no time in the format")
    says(of(SECONDS[0] * 1000, "epoch_s"), "outside the years")
    says(of("01/02/2026 10:30"), "'%d/%m/%Y %H:%M' or '%m/%d/%Y %H:%M'", "--time-format")
    says(of(SECONDS[0]), "--time-format", "epoch_s")
    for typed in ("epoch", "%d/%m", "%Y%m%d%d", "%Y%m%d %Q", "%Y%m%d %I", "dd/mm/yyyy", 5, "%"):
        says(of("x", typed), "must be epoch_s")
    says(*read(log(SECONDS), time="ts", time_format="epoch_ms").provenance.warnings, "1970")
