"""The times of ORC files, whose stripes name the zone of their writer."""

from datetime import date, datetime

import pyarrow as pa
import pytest
from pyarrow import orc

from scoresweep.io.formats.orc_zone import writer_zone
from tests.scan.reading import read, refusal, says

LOG = pa.table({"s": [0.9, 0.1], "y": [1, 0], "ts": [datetime(2026, 3, 1, 23, 30)] * 2})


def written_in(folder, zone, by_spark=False):
    """Arrow writes in GMT. The bytes of another zone with as short a name can take its place."""
    path = folder / "log.orc"
    orc.write_table(LOG, path)
    stored = path.read_bytes().replace(b"GMT", zone.encode())
    path.write_bytes(with_sparks_mark(stored) if by_spark else stored)
    return path


def with_sparks_mark(stored):
    """Add a `UserMetadataItem` to the footer, whose length is the postscript's first field."""
    item = b"\x0a\x18org.apache.spark.version\x12\x053.5.1"
    added = bytes([0x2A, len(item)]) + item
    length = orc.ORCFile(pa.BufferReader(stored)).file_footer_length
    footer_end = len(stored) - 1 - stored[-1]
    other_fields = stored[footer_end + (2 if length < 128 else 3) : -1]
    high, low = divmod(length + len(added), 128)
    postscript = bytes([0x08, 0x80 | low, high]) + other_fields
    return stored[:footer_end] + added + postscript + bytes([len(postscript)])


@pytest.mark.parametrize("compression", ["uncompressed", "zlib", "snappy", "lz4", "zstd"])
def test_the_zone_is_found_under_each_codec(tmp_path, compression):
    path = tmp_path / "log.orc"
    wide = pa.table({f"time_of_step_{number}": LOG["ts"] for number in range(200)})
    orc.write_table(wide, path, compression=compression)
    with pa.OSFile(str(path)) as handle:
        assert writer_zone(handle, orc.ORCFile(handle)) == "GMT"


@pytest.mark.parametrize(
    ("written", "by_spark", "timezone", "day", "warns"),
    [
        ("EST", True, None, 2, False),
        ("EST", True, "EST", 1, False),
        ("EST", True, "America/Los_Angeles", 1, False),
        ("GMT", True, "Asia/Tokyo", 2, False),
        ("GMT", False, "Asia/Tokyo", 1, False),
        ("EST", False, "EST", 1, False),
        ("EST", False, None, 1, True),
    ],
)
def test_spark_stores_instants_and_others_clock_times(
    tmp_path, written, by_spark, timezone, day, warns
):
    rows = read(written_in(tmp_path, written, by_spark), by=("day(ts)",), timezone=timezone)
    assert rows.groups == [(date(2026, 3, day),)] * 2
    assert any('timezone="EST"' in warning for warning in rows.provenance.warnings) == warns


def test_a_zone_that_the_system_lacks_is_no_damage(tmp_path):
    message = refusal(written_in(tmp_path, "PST"), time="ts")
    says(message, "time zone", "PST", "TZDIR")
    assert "Restore" not in message
