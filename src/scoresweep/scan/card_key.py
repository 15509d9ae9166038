"""The key of `per`, as words that are equal for two rows only if their keys are."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from scoresweep.io.arrow.convert import Mask
from scoresweep.io.arrow.key_hash import key_type, key_words, word_count
from scoresweep.io.source import Chunk, Source
from scoresweep.scan.column_roles import Roles
from scoresweep.scan.columns.temporal import Times, period_numbers, read_times
from scoresweep.scan.stats import ScanStats

Words = dict[str, NDArray[np.uint64]]


class CardKey:
    def __init__(self, roles: Roles, source: Source) -> None:
        self.name = ", ".join(roles.per)
        self._parts, self._time, self._dated = list(roles.per.values()), roles.time, roles.per_time
        self._types = {
            name: key_type(name, source.all_types(name))
            for name, period in self._parts
            if period is None
        }
        count = sum(1 if period else word_count(self._types[name]) for name, period in self._parts)
        self.words: Sequence[str] = [f"key{number}" for number in range(count)]
        """The columns of a batch that hold the key."""

    def read(self, chunk: Chunk, times: Times | None) -> tuple[Words, dict[str, Mask | None]]:
        """Return the words, and where each column is missing."""
        words, gaps = [], {}
        for name, period in self._parts:
            if period is None:
                own, gaps[name] = key_words(name, chunk.columns[name], self._types[name])
            else:
                dated = self._times(chunk, name, times)
                own, gaps[name] = [period_numbers(dated, period).view(np.uint64)], dated.null
            words += own
        return dict(zip(self.words, words, strict=True)), gaps

    def note_days(self, chunk: Chunk, times: Times | None, stats: ScanStats) -> None:
        """Record the days of rows that are kept, where the key has a period."""
        if self._dated is not None:
            stats.key_days.update(self._times(chunk, self._dated, times).distinct_days())

    def _times(self, chunk: Chunk, name: str, times: Times | None) -> Times:
        return times if times and name == self._time else read_times(chunk, name)
