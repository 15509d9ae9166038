"""The key of `by`, such as a country and a week, as Arrow arrays."""

from collections.abc import Iterable

import pyarrow as pa

from scoresweep.core.time_zone import Zone
from scoresweep.io.arrow.key_encoder import MAX_GROUPS, KeyEncoder
from scoresweep.io.arrow.key_hash import key_type
from scoresweep.io.arrow.text import fold
from scoresweep.io.source import Chunk, Source
from scoresweep.scan.column_roles import Roles
from scoresweep.scan.columns.temporal import (
    Times,
    period_type,
    periods,
    read_times,
)


class GroupKeys:
    """The parts of `by` that one read is split by. There may be none."""

    def __init__(self, roles: Roles, split_by: Iterable[str], zone: Zone) -> None:
        self._parts = {typed: roles.by[typed] for typed in split_by}
        self._time_column = roles.time
        self._zone = zone
        self.period_of_time = {
            place: period
            for place, (name, period) in enumerate(self._parts.values())
            if period and roles.time is not None and fold(name) == fold(roles.time)
        }

    def encoder(self, source: Source) -> KeyEncoder | None:
        """Return a new encoder that numbers the groups, or None if there are none."""
        if not self._parts:
            return None
        types = {
            typed: period_type(period) if period else key_type(name, source.all_types(name))
            for typed, (name, period) in self._parts.items()
        }
        return KeyEncoder(types, MAX_GROUPS)

    def read(self, chunk: Chunk, times: Times | None) -> list[pa.Array]:
        """Return each part of the rows' keys."""
        keys = []
        for name, period in self._parts.values():
            if period is None:
                keys.append(chunk.columns[name])
            elif times and name == self._time_column:
                keys.append(periods(times, period))
            else:
                keys.append(periods(read_times(chunk, name, self._zone), period))
        return keys
