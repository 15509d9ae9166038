"""The key of `per`, such as a card and a day, as columns of a batch."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from scoresweep.core.time_zone import Zone
from scoresweep.io.arrow.convert import Mask
from scoresweep.io.arrow.key_hash import key_type, key_words, word_count
from scoresweep.io.source import Chunk, Source
from scoresweep.scan.column_roles import Roles
from scoresweep.scan.columns.temporal import Times, period_numbers, read_times, totals_by_day
from scoresweep.scan.stats import ScanStats


class PerKey:
    """The key of `per`, as 64-bit words that are equal for two rows only if their keys are."""

    def __init__(self, roles: Roles, source: Source, zone: Zone) -> None:
        self._zone = zone
        self.name = ", ".join(roles.per)
        self._parts = list(roles.per.values())
        self._time_column = roles.time
        self._period_column = roles.per_time
        self._types = {
            name: key_type(name, source.all_types(name))
            for name, period in self._parts
            if period is None
        }
        count = sum(1 if period else word_count(self._types[name]) for name, period in self._parts)
        self.words: Sequence[str] = [f"key{number}" for number in range(count)]
        """The columns of a batch that hold the key."""

    def read(
        self, chunk: Chunk, times: Times | None
    ) -> tuple[dict[str, NDArray[np.uint64]], dict[str, Mask | None]]:
        """Return the words by their names in a batch, and where each column is missing."""
        words: list[NDArray[np.uint64]] = []
        gaps = {}
        for name, period in self._parts:
            if period is None:
                part_words, gaps[name] = key_words(name, chunk.columns[name], self._types[name])
                words += part_words
            else:
                part_times = self._times(chunk, name, times)
                words.append(period_numbers(part_times, period).view(np.uint64))
                gaps[name] = part_times.null
        return dict(zip(self.words, words, strict=True)), gaps

    def note_days(self, chunk: Chunk, times: Times | None, stats: ScanStats) -> None:
        """Record the days of rows that are kept, where the key has a period."""
        if self._period_column is not None:
            key_times = self._times(chunk, self._period_column, times)
            stats.key_days.update(totals_by_day(key_times.days, span=key_times.span))

    def _times(self, chunk: Chunk, name: str, times: Times | None) -> Times:
        """Read a column of times, unless it is the one that `times` came from."""
        if times and name == self._time_column:
            return times
        return read_times(chunk, name, self._zone)
