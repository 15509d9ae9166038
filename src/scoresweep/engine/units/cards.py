"""The step of `per`: shuffle a scan's rows by their key, and fold those of each key into one.

A row's record has the key, what must not vary within it, the class, each score, and any amount.
A folded record has the same words, so it can be folded again with more rows.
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
from scoresweep.kernels.jit import U, frozen
from scoresweep.kernels.shuffling import POSITIVE, UNKNOWN
from scoresweep.scan.batch import Batch, TargetValues
from scoresweep.scan.scanner import Scanner
from scoresweep.scan.stats import ScanStats

T = TypeVar("T")


class Cards:
    """Turns a scan's batches of rows into records, and their buckets into batches of cards."""

    def __init__(self, scan: Scanner) -> None:
        assert scan.card_key is not None
        self._scan, self._key = scan, scan.card_key
        self._fixed = ["group"] * (scan.groups is not None) + ["cluster"] * scan.clustered
        self._keyed = len(self._key.words)
        self._class = self._keyed + len(self._fixed)
        self.width = self._class + 1 + len(scan.score_dtypes) + scan.has_amount

    def shuffle(self, fragments: range, all_stats: list[ScanStats], budget: Budget) -> LocalBuckets:
        """Read some fragments into buckets."""
        rows = self._scan.rows or 4 * span_store.SPAN_ROWS * len(fragments)  # a guess will do
        buckets = LocalBuckets((), rows, self.width, budget.workspace)

        def pieces(batches: list[Batch]) -> list[Piece]:
            return [buckets.piece(self.records(batches))] if batches else []

        for step in read(self._scan, fragments, all_stats, pieces, budget.threads):
            for piece in step.result:
                buckets.add(step.place, piece)
        return buckets

    def records(self, batches: Sequence[Batch]) -> Array:
        """Return a record for each row."""
        made, start = empty_records(sum(batch.rows for batch in batches), self.width), 0
        for batch in batches:
            own, start = made[start : start + batch.rows], start + batch.rows
            first, *others = (batch.columns[name] for name in self._key.words)
            words = [
                ids_of_words([first, *others], alloc.empty(batch.rows, U)),
                *others,
                *map(batch.columns.get, self._fixed),
            ]
            floats = [_classes(batch.targets[0]), *(target.scores for target in batch.targets)]
            floats += [batch.columns["amount"]] if self._scan.has_amount else []
            for place, column in enumerate([*words, *floats]):
                (own if place < self._class else own.view(np.float64))[:, place] = column
        return made

    def recoded(self, records: Array, codes: Array | None) -> Array:
        """Return records whose groups have other codes."""
        if codes is not None:
            records = records.copy()
            records[:, self._keyed] = codes[records[:, self._keyed]]
        return records

    def map(self, buckets: LocalBuckets, task: Callable[[list[Batch]], T]) -> Iterator[T]:
        """Yield the task of each bucket's cards, in a fixed order."""
        return buckets.map_chunks(partial(self._visit, task))

    def _visit(self, task: Callable[[list[Batch]], T], chunks: Sequence[Chunk]) -> T:
        cards = self._folded(chunks[0]())
        for chunk in chunks[1:]:
            cards = self._folded(np.concatenate([cards, chunk()]))
        return task([self._batch(cards)])

    def _folded(self, records: Array) -> Array:
        bits = (3 * len(records) // 2 + 1).bit_length()
        slots, out = alloc.empty(1 << bits, np.uint32), empty_records(*records.shape)
        slots.fill(0)
        records, layout = frozen(records), (U(self._keyed), U(self._class), self._scan.has_amount)
        views = records, records.view(np.float64), out, out.view(np.float64)
        if (count := shuffling.fold_records(*views, *layout, slots, U(64 - bits))) < 0:
            raise self._varies(out[0], records[~count])
        return out[:count]

    def _batch(self, cards: Array) -> Batch:
        scan, floats = self._scan, cards.view(np.float64)[:, self._class :]
        positive = (floats[:, 0] == POSITIVE).view(np.uint8)
        unknown = floats[:, 0] == UNKNOWN if scan.has_unknown else None
        targets = tuple(
            TargetValues(floats[:, place].astype(dtype), positive, unknown)
            for place, dtype in enumerate(scan.score_dtypes, 1)
        )
        columns = {"amount": floats[:, -1].copy()} if scan.has_amount else {}
        for place, name in enumerate(self._fixed, self._keyed):
            columns[name] = cards[:, place].astype(np.int32 if name == "group" else U)
        if scan.has_ids and not scan.clustered:
            columns["row"] = cards[:, 0].copy()
        return Batch(targets, columns)

    def _varies(self, first: Array, second: Array) -> InputError:
        """Return the error for two records of one key that differ where they must not."""
        groups, codes = self._scan.groups, (int(first[self._keyed]), int(second[self._keyed]))
        within = f"within a key of `per` ({self._key.name})"
        if groups is None or codes[0] == codes[1]:
            return InputError(
                f"The `cluster` column varies {within}, so that key would be in two clusters. "
                "Add the column to `per` (--per), or leave out `cluster` (--cluster)."
            )
        keys = groups.keys()
        one, other = (keys.slice(code, 1).to_pylist()[0] for code in codes)
        name = next(name for name in one if one[name] != other[name])
        values = " and ".join(sorted(repr(str(each[name])) for each in (one, other)))
        return InputError(
            f"The `by` column {name!r} varies {within}: one has rows with {values}, so it would "
            f"be in two groups. Add {name!r} to `per` (--per), or group by another column."
        )


def _classes(target: TargetValues) -> Array:
    if target.positive is None:
        return np.array(UNKNOWN)
    classes = target.positive * np.uint8(POSITIVE)
    return classes if target.unknown is None else np.where(target.unknown, UNKNOWN, classes)
