"""Checks that two reads of one query, each with its own window, agree on the days that they share.

A job's monitoring, evaluation and explanation are such reads. Files are pinned for them
(`io.pins`), but a database may change between them.
"""

from collections import Counter

import numpy as np

from scoresweep.core.errors import InputError
from scoresweep.io.arrow.key_hash import key_ids, key_type
from scoresweep.io.source import Chunk, Source
from scoresweep.scan.columns.temporal import Times, to_date, totals_by_day
from scoresweep.scan.time_window import Bounds

EarlierReads = list[tuple[Bounds, Counter[int]]]
"""Each read's window, and the digest of each of its days."""


class SharedDays:
    """Takes a digest of each day's scores, in whatever order they come, for one thread."""

    def __init__(self, score: str, source: Source, bounds: Bounds, earlier: EarlierReads) -> None:
        self._score = score
        self._type = key_type(score, source.all_types(score))
        self._bounds = bounds
        self._earlier = earlier
        self._digests: Counter[int] = Counter()

    def add(self, chunk: Chunk, times: Times) -> None:
        hashes = key_ids(self._score, chunk.columns[self._score], self._type)
        # A float holds a chunk's sum of 32-bit hashes exactly. With 1 added, every row counts.
        summands = hashes.astype(np.uint32) + 1.0
        dated = slice(None) if times.null is None else ~times.null
        for day, total in totals_by_day(times.days[dated], summands[dated]).items():
            self._digests[day] += int(total)

    def check(self) -> None:
        """Refuse a day on which an earlier read had other rows, and keep this read for the next."""
        for bounds, digests in self._earlier:
            for day in sorted({*digests, *self._digests}):
                is_shared = not (bounds.rules_out(day, day) or self._bounds.rules_out(day, day))
                if is_shared and digests[day] != self._digests[day]:
                    raise InputError(
                        f"The query gave other rows for {to_date(day)} than it did when it was "
                        "first read: the database has changed, or the query picks its rows by "
                        "chance. Run again, once that day's rows stay as they are."
                    )
        self._earlier.append((self._bounds, self._digests))
