"""A number that is the same for two reads only if they gave the same rows, in whatever order.

It is the sum of a hash of each row, so the digests of a log's parts add up to that of the whole.
Each model has one. It ties the model's score to the row's class. In a log that has days, it ties
both to all that a daily figure depends on: the day, weights, amount, group and key of `per`.
"""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from scoresweep.core.time_zone import Zone
from scoresweep.io.arrow.key_hash import Words, key_ids, key_type
from scoresweep.io.arrow.key_table import few_values
from scoresweep.io.source import Chunk, Source
from scoresweep.kernels import digests, hashing
from scoresweep.kernels.jit import bits
from scoresweep.scan.batch import Batch, TargetValues
from scoresweep.scan.column_roles import Roles
from scoresweep.scan.columns.temporal import Times, period_numbers, read_times

NEGATIVE, POSITIVE, UNKNOWN = 0, 1, 2


def added(parts: Iterable[int]) -> int:
    """Return the digest of some rows, given those of their parts."""
    return sum(parts) % 2**64


def digest_of_class(scores: NDArray[Any], row_class: int, repeats: NDArray[Any] | None) -> int:
    """Return the digest of rows of one class, in a log with no days. A score may be repeated."""
    classes = np.full(len(scores), row_class, np.uint8)
    return int(digests.sum_hashes(scores, classes, None, repeats))


class RowDigest:
    """Takes the digests of a scan's batches."""

    def __init__(self, roles: Roles, source: Source, zone: Zone) -> None:
        self._zone = zone
        self._has_days = roles.has_days
        # A period of these columns follows from the day, and a second read may add one to `by`.
        dated = (roles.time, roles.per_time)
        self._group_parts = [
            (name, period) for name, period in roles.by.values() if not period or name not in dated
        ]
        self._types = {
            name: key_type(name, source.all_types(name))
            for name, period in self._group_parts
            if period is None
        }

    def of(self, batch: Batch, chunk: Chunk, times: Times | None) -> list[int]:
        """Return each target's digest, for a batch that has no groups or ids yet."""
        hashes = _row_hashes(self._columns(batch, chunk, times)) if self._has_days else None
        return [
            int(digests.sum_hashes(target.scores, _classes(target), hashes, None))
            for target in batch.targets
        ]

    def _columns(self, batch: Batch, chunk: Chunk, times: Times | None) -> list[NDArray[Any]]:
        """Return what all targets share, as unsigned integers. The first column has 64 bits."""
        columns = [] if times is None else [bits(times.days)]
        columns += map(bits, batch.columns.values())
        for name, period in self._group_parts:
            if period is None:
                columns.append(_key_hashes(name, chunk.columns[name], self._types[name]))
            else:
                key_times = read_times(chunk, name, self._zone)
                numbers = period_numbers(key_times, period)
                if key_times.null is not None:
                    numbers = np.where(key_times.null, np.iinfo(np.int64).min, numbers)
                columns.append(bits(numbers))
        return columns


def _row_hashes(columns: Sequence[NDArray[Any]]) -> Words:
    if len(columns) == 1:
        return columns[0]
    first, second, *others = columns
    # Arrow's pool reuses its pages, where NumPy would ask the system for fresh ones.
    hashes = np.frombuffer(pa.allocate_buffer(first.nbytes), np.uint64)
    digests.start_hashes(first, second, hashes)
    for column in others:
        digests.extend_hashes(column, hashes)
    return hashes


def _key_hashes(name: str, keys: pa.Array, data_type: pa.DataType) -> NDArray[np.uint32]:
    """Return a hash of each row's key. Unlike a group's code, it is the same in every read."""
    few = few_values(keys)
    if few is None:
        return key_ids(name, keys, data_type).astype(np.uint32)
    hashes = np.empty(len(keys), np.int32)
    of_values = key_ids(name, few.values, data_type).astype(np.int32)
    hashing.recode(of_values, few.indices, few.first_index, hashes)
    return hashes.view(np.uint32)


def _classes(target: TargetValues) -> NDArray[np.uint8]:
    if target.positive is None:
        return np.full(len(target.scores), UNKNOWN, np.uint8)
    if target.unknown is None:
        return target.positive
    return np.where(target.unknown, np.uint8(UNKNOWN), target.positive)
