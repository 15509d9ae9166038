"""The zone in which days begin, and how far its clocks are ahead of UTC."""

from bisect import bisect_left
from datetime import UTC, date, datetime, timedelta
from functools import lru_cache
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError, available_timezones

from scoresweep.core.errors import InputError, did_you_mean

Zone = ZoneInfo | None
"""None is UTC, in which no time needs converting."""

DAY_SECONDS = 86_400
NAMES_OF_UTC = ("UTC", "Etc/UTC", "GMT", "Etc/GMT", "Z")
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_SHIFTED_DAYS = range((date.min - _EPOCH.date()).days + 2, (date.max - _EPOCH.date()).days - 2)
"""A placeholder such as 9999-12-31 stays as it is, since a zone could move it out of range."""


def read_zone(given: Any) -> Zone:
    """Read the option `timezone`: a name from the IANA database, or a `ZoneInfo`."""
    name = str(given)
    if given is None or name in NAMES_OF_UTC:
        return None
    if name == "localtime":
        raise _unknown_zone(name, " It would depend on the machine.")
    try:
        return ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        known = sorted(available_timezones())
    if not known:
        raise _unknown_zone(name, " This system has no list of zones: pip install tzdata.")
    raise _unknown_zone(name, did_you_mean(name, known))


def _unknown_zone(name: str, hint: str) -> InputError:
    return InputError(
        'timezone (--timezone) must be the name of a zone, such as "Asia/Tokyo" or '
        f'"America/New_York", not {name!r}.{hint}'
    )


def today(zone: Zone) -> date:
    return datetime.now(zone or UTC).date()


class Offset(NamedTuple):
    """How many seconds a zone's clocks are ahead of UTC, from some instant on."""

    start: int
    """The instant, in seconds from 1970."""
    seconds: int


@lru_cache(maxsize=1 << 14)
def offsets_on(zone: ZoneInfo, day: int) -> tuple[Offset, ...]:
    """Return the offset as a UTC day begins, and a second one if the clocks change on that day."""
    start = day * DAY_SECONDS
    if day not in _SHIFTED_DAYS:
        return (Offset(start, 0),)

    def offset_at(instant: int) -> int:
        offset = (_EPOCH + timedelta(seconds=instant)).astimezone(zone).utcoffset()
        return (offset or timedelta()) // timedelta(seconds=1)

    instants = range(start, start + DAY_SECONDS)
    first = offset_at(instants[0])
    last = offset_at(instants[-1])
    if first == last:
        return (Offset(start, first),)
    change = bisect_left(instants, True, key=lambda instant: offset_at(instant) == last)
    return Offset(start, first), Offset(instants[change], last)
