"""The step of `per`: shuffle a scan's rows by their key, and fold those of each key into one.

The folded row is called a card here, though its key may as well be an account or a card on one day.

A row's record is a row of 64-bit words. First come integers: the key, and then what must not vary
within it, which is the group and the cluster. Then come floats: the class, each score, and any
amount. A folded record has the same words, so it can be folded again with more rows.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import TypeVar

import numpy as np

from scoresweep.core.errors import InputError
from scoresweep.engine import alloc, span_store
from scoresweep.engine.alloc import Array
from scoresweep.engine.budget import Budget
from scoresweep.engine.reading import read
from scoresweep.engine.units.buckets import Chunk, LocalBuckets, Piece, empty_records
from scoresweep.io.arrow.key_hash import ids_of_words
from scoresweep.kernels import shuffling
from scoresweep.kernels.jit import U
from scoresweep.kernels.shuffling import POSITIVE, UNKNOWN
from scoresweep.scan.batch import Batch, TargetValues
from scoresweep.scan.scanner import Scanner
from scoresweep.scan.stats import ScanStats

T = TypeVar("T")

_FOLDED_BLOCK_ROWS = 64


class Cards:
    """Turns a scan's batches of rows into records, and their buckets into batches of cards."""

    def __init__(self, scan: Scanner) -> None:
        assert scan.card_key is not None
        self._scan = scan
        self._key = scan.card_key
        self._constant_columns = []
        if scan.groups is not None:
            self._constant_columns.append("group")
        if scan.clustered:
            self._constant_columns.append("cluster")
        self._key_words = len(self._key.words)
        self._first_float = self._key_words + len(self._constant_columns)
        self._width = self._first_float + 1 + len(scan.score_dtypes)
        if scan.has_amount:
            self._width += 1

    def shuffle(self, fragments: range, all_stats: list[ScanStats], budget: Budget) -> LocalBuckets:
        """Read some fragments into buckets."""
        # The rows only set the number of buckets, so a guess will do.
        rows = self._scan.rows or 4 * span_store.SPAN_ROWS * len(fragments)
        buckets = LocalBuckets((), rows, self._width, budget.workspace)

        def piece_of(batches: list[Batch]) -> Piece | None:
            return buckets.piece(self.records(batches)) if batches else None

        for step in read(self._scan, fragments, all_stats, piece_of, budget.threads):
            if step.result is not None:
                buckets.add(step.place, step.result)
        return buckets

    def records(self, batches: Sequence[Batch]) -> Array:
        """Return a record for each row."""
        records = empty_records(sum(batch.rows for batch in batches), self._width)
        start = 0
        for batch in batches:
            self._fill(records[start : start + batch.rows], batch)
            start += batch.rows
        return records

    def _fill(self, records: Array, batch: Batch) -> None:
        key = [batch.columns[name] for name in self._key.words]
        constants = [batch.columns[name] for name in self._constant_columns]
        ids = ids_of_words(key, alloc.empty(batch.rows, U))
        for word, column in enumerate([ids, *key[1:], *constants]):
            records[:, word] = column
        floats = [_classes(batch.targets[0]), *(target.scores for target in batch.targets)]
        if self._scan.has_amount:
            floats.append(batch.columns["amount"])
        for word, column in enumerate(floats, self._first_float):
            records.view(np.float64)[:, word] = column

    def recoded(self, records: Array, new_codes: Array | None) -> Array:
        """Return records in which each group code i has become `new_codes[i]`."""
        if new_codes is None:
            return records
        records = records.copy()
        records[:, self._key_words] = new_codes[records[:, self._key_words]]
        return records

    def map(self, buckets: LocalBuckets, task: Callable[[list[Batch]], T]) -> Iterator[T]:
        """Yield the task's result for each bucket's cards, in a fixed order."""
        return buckets.map_chunks(partial(self._visit, task))

    def _visit(self, task: Callable[[list[Batch]], T], chunks: Sequence[Chunk]) -> T:
        cards = self._folded(chunks[0]())
        for chunk in chunks[1:]:
            cards = self._folded(np.concatenate([cards, chunk()]))
        return task([self._batch(cards)])

    def _folded(self, records: Array) -> Array:
        """Return one record for each key."""
        slot_bits = (3 * len(records) // 2 + 1).bit_length()
        slots = alloc.empty(1 << slot_bits, np.uint32)
        slots.fill(0)
        cards = empty_records(len(records), self._width)
        count = shuffling.fold_records(
            records,
            records.view(np.float64),
            cards,
            cards.view(np.float64),
            U(self._key_words),
            U(self._first_float),
            self._scan.has_amount,
            slots,
            U(64 - slot_bits),
            np.empty(_FOLDED_BLOCK_ROWS, U),
        )
        if count < 0:  # The kernel then gives the two records that conflict.
            raise self._conflict(cards[0], records[~count])
        return cards[:count]

    def _batch(self, cards: Array) -> Batch:
        scan = self._scan
        floats = cards.view(np.float64)[:, self._first_float :]
        classes = floats[:, 0]
        positive = (classes == POSITIVE).view(np.uint8)
        unknown = classes == UNKNOWN if scan.has_unknown else None
        targets = tuple(
            TargetValues(floats[:, word].astype(dtype), positive, unknown)
            for word, dtype in enumerate(scan.score_dtypes, 1)
        )
        columns = {"amount": floats[:, -1].copy()} if scan.has_amount else {}
        for word, name in enumerate(self._constant_columns, self._key_words):
            columns[name] = cards[:, word].astype(np.int32 if name == "group" else U)
        if scan.has_ids and not scan.clustered:
            columns["row"] = cards[:, 0].copy()
        return Batch(targets, columns)

    def _conflict(self, first: Array, second: Array) -> InputError:
        """Return the error for two records of one key that differ where they must not."""
        groups = self._scan.groups
        codes = int(first[self._key_words]), int(second[self._key_words])
        within = f"within a key of `per` ({self._key.name})"
        if groups is None or codes[0] == codes[1]:
            return InputError(
                f"The `cluster` column varies {within}, so that key would be in two clusters. "
                "Add the column to `per` (--per), or leave out `cluster` (--cluster)."
            )
        keys = groups.keys()
        first_key, second_key = (keys.slice(code, 1).to_pylist()[0] for code in codes)
        name = next(name for name in first_key if first_key[name] != second_key[name])
        values = " and ".join(sorted(repr(str(key[name])) for key in (first_key, second_key)))
        return InputError(
            f"The `by` column {name!r} varies {within}: one has rows with {values}, so it would "
            f"be in two groups. Add {name!r} to `per` (--per), or group by another column."
        )


def _classes(target: TargetValues) -> Array:
    """Return each row's class, as `shuffling.fold_records` numbers them."""
    if target.positive is None:
        return np.array(UNKNOWN)
    classes = target.positive * np.uint8(POSITIVE)
    return classes if target.unknown is None else np.where(target.unknown, UNKNOWN, classes)
