"""Unsorted rows, as they wait to be sorted."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from scoresweep.engine import alloc
from scoresweep.engine.alloc import Array
from scoresweep.engine.runs import Allocator, Run, copied
from scoresweep.kernels import aggregating, sorting
from scoresweep.kernels.jit import U, bits
from scoresweep.scan.batch import Batch

Place = tuple[int, ...]
"""Where some rows belong in the input. Threads deliver them in any order."""

_SMALL_ROWS = 1 << 16
"""Smaller batches would cost more time in Python than in the kernels."""
_PROBE_ROWS = 1 << 10
"""The size of the sample that tells whether a batch has many ties."""
_MOST_COUNTED_SCORES = 1 << 15


class Rows(NamedTuple):
    """Unsorted entries, with the columns that `Run` describes."""

    scores: Array
    packed: Array
    """One bit per entry, set for a positive."""
    columns: Mapping[str, Array]

    @classmethod
    def of(cls, scores: Array, positive: Array, columns: Mapping[str, Array]) -> "Rows":
        return cls(scores, np.packbits(positive), columns)

    @classmethod
    def of_run(cls, run: Run, positive: bool) -> "Rows":
        """Return the entries of a loaded run, which are all of one class."""
        packed = np.full((len(run) + 7) // 8, 0xFF if positive else 0, np.uint8)
        return cls(run.scores, packed, run.columns)

    @property
    def positive(self) -> Array:
        """One byte per entry: 1 for a positive, and else 0."""
        return np.unpackbits(self.packed, count=len(self.scores))

    @property
    def entries(self) -> Run:
        return Run(self.scores, self.columns)


def from_batch(batch: Batch, target: int, has_unknown: bool) -> list[Rows]:
    """Return one target's labelled rows; with `has_unknown`, then its unknown ones as negatives."""
    scores, positive, unknown = batch.targets[target]
    columns = dict(batch.columns)
    if "amount" in columns and "weight" in columns:
        with np.errstate(over="ignore"):  # A sweep refuses an infinite total.
            columns["amount"] = columns["amount"] * columns["weight"]
    entries = Run(scores, columns)
    unknown_count = 0 if unknown is None else int(np.count_nonzero(unknown))
    if positive is None:  # The log has no labels.
        labelled, unlabelled = entries[:0], entries
        positive = np.empty(0, np.uint8)
    elif unknown is None or not unknown_count:
        labelled, unlabelled = entries, entries[:0]
    else:
        labelled, unlabelled = _split_entries(entries, unknown, unknown_count)
        positive, _ = _split(positive, unknown, unknown_count)
    labelled = _kept(labelled)
    sides = [Rows.of(labelled.scores, positive, labelled.columns)]
    if has_unknown:
        sides.append(Rows.of_run(_kept(unlabelled.without("amount", "volume")), positive=False))
    return sides


def _split_entries(entries: Run, is_marked: Array, count: int) -> tuple[Run, Run]:
    """Return the entries that are not marked, and the `count` that are."""
    unmarked = {}
    marked = {}
    for name, column in entries.columns.items():
        unmarked[name], marked[name] = _split(column, is_marked, count)
    unmarked_scores, marked_scores = _split(entries.scores, is_marked, count)
    return Run(unmarked_scores, unmarked), Run(marked_scores, marked)


def _split(values: Array, is_marked: Array, count: int) -> tuple[Array, Array]:
    """Return the values that are not marked, and the `count` that are."""
    # The kernel writes each value to both outputs, to avoid a branch, so each has a spare place.
    unmarked = alloc.empty(len(values) - count + 1, values.dtype)
    marked = alloc.empty(count + 1, values.dtype)
    word = f"u{values.itemsize}"
    sorting.split(
        values.view(word),
        is_marked.view(np.uint8),
        unmarked.view(word),
        marked.view(word),
    )
    return unmarked[:-1], marked[:-1]


def _kept(entries: Run) -> Run:
    columns = {name: alloc.kept(column) for name, column in entries.columns.items()}
    return Run(alloc.kept(entries.scores), columns)


def compacted(batches: Sequence[Rows]) -> list[Rows]:
    """Return batches of one layout with the small ones joined, and frequent scores counted.

    If all are empty, one is kept to tell which columns they have.
    """
    return [aggregated(batch) for batch in _coalesced(batches)] or list(batches[:1])


def _coalesced(batches: Iterable[Rows]) -> Iterator[Rows]:
    """Join small batches, and leave out empty ones."""
    waiting: list[Rows] = []
    rows = 0
    for batch in batches:
        if len(batch.scores):
            waiting.append(batch)
            rows += len(batch.scores)
        if rows >= _SMALL_ROWS:
            yield _concatenated(waiting)
            waiting = []
            rows = 0
    if waiting:
        yield _concatenated(waiting)


def _concatenated(batches: Sequence[Rows]) -> Rows:
    return batches[0] if len(batches) == 1 else _copied(batches, alloc.empty)


def unpooled(batches: list[Rows]) -> list[Rows]:
    """Move a large log's rows out of the pool, which would keep their pages through the sort."""
    if not batches or any("rows" in batch.columns for batch in batches):
        return batches
    return [_copied(batches, alloc.mapped)]


def _copied(batches: Sequence[Rows], allocate: Allocator) -> Rows:
    entries = copied([batch.entries for batch in batches], allocate)
    positive = np.concatenate([batch.positive for batch in batches])
    return Rows.of(entries.scores, positive, entries.columns)


def aggregated(batch: Rows) -> Rows:
    """Return plain rows as a count for each score and class, if there are few distinct scores."""
    rows = len(batch.scores)
    if batch.columns or rows < 16 * _PROBE_ROWS:
        return batch
    probe = np.sort(batch.scores[:: rows // _PROBE_ROWS])
    ties = np.count_nonzero(probe[1:] == probe[:-1])
    if ties < _PROBE_ROWS // 64:
        return batch
    slots = alloc.empty(1 << aggregating.SLOT_BITS, U)
    slots.fill(aggregating.EMPTY)
    counts = alloc.empty(2 * len(slots), np.uint32)
    used_slots = alloc.empty(min(_MOST_COUNTED_SCORES, rows // 8), np.int64)
    words = bits(batch.scores)
    distinct = aggregating.count_scores(words, batch.positive, slots, counts, used_slots)
    if distinct < 0:  # There were too many scores after all.
        return batch
    # Slot i counts its negatives in cell 2i, and its positives in cell 2i + 1.
    negative_cells = 2 * used_slots[:distinct]
    cells = np.concatenate([negative_cells, negative_cells + 1])
    cells = cells[counts[cells] > 0]
    scores = slots[cells >> 1].astype(words.dtype).view(batch.scores.dtype)
    return Rows.of(scores, cells & 1, {"rows": counts[cells].astype(np.int64)})


def unify_layouts(batches: list[Rows]) -> None:
    """Give batches one layout, in place, where only some have entries of several rows.

    Counts are expanded into single rows if most rows are single already. Otherwise every entry gets
    the measures in use. Expanding never takes more memory than that would.
    """
    counted = [batch for batch in batches if "rows" in batch.columns]
    if len(counted) in (0, len(batches)):
        return
    single_rows = sum(len(batch.scores) for batch in batches if not batch.columns)
    counted_rows = sum(int(batch.columns["rows"].sum()) for batch in counted)
    for i, batch in enumerate(batches):
        if single_rows < counted_rows:
            batches[i] = batch._replace(columns=batch.entries.measured().columns)
        elif "rows" in batch.columns:
            repeats = batch.columns["rows"]
            batches[i] = Rows.of(batch.scores.repeat(repeats), batch.positive.repeat(repeats), {})
