"""The sweep: a sorted log, from which every count follows without sorting again."""

import math
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property, partial
from itertools import pairwise
from typing import Any, NamedTuple, TypeVar

import numpy as np

from scoresweep.core.errors import InputError
from scoresweep.engine import span_store
from scoresweep.engine.alloc import Array
from scoresweep.engine.areas import PartialAreas, Summary, partial_areas, summarise
from scoresweep.engine.budget import Workspace
from scoresweep.engine.partition import batch_edges
from scoresweep.engine.runs import Run, Runs
from scoresweep.engine.span import Span, Tally, leading
from scoresweep.engine.span_store import LocalSpans, SpanStore, spans
from scoresweep.engine.units.ids import has_ids
from scoresweep.engine.units.row_store import LocalRows, RowStore

T = TypeVar("T")

_JOINED = 4


class _Extent(NamedTuple):
    highest: float
    lowest: float
    rows: list[int]
    tally: Tally


class Sweep:
    """Spans of sorted rows, wherever they are kept, and the totals above each."""

    highest: Array
    """Each span's highest score."""
    lowest: Array
    """Each span's lowest score."""
    edges: Tally
    """The tally above each span, and then that of all rows."""
    total: Tally
    """The tally of all rows, as Python numbers."""
    positives: int
    """Rows, whatever their weights."""
    negatives: int
    unknown: int
    span_rows: tuple[list[int], ...]
    """The rows of each class in each span."""
    row_store: RowStore | None
    """All rows with the ids of their units, if they have any."""
    identity: object
    """Equal for two sweeps that were loaded from one file."""

    _plain: Runs | None = None
    """All scores, if they are in memory and each stands for one unweighted row."""

    def __init__(self, store: SpanStore, row_store: RowStore | None = None) -> None:
        self._store: SpanStore | None = store
        self.row_store, self.identity = row_store, object()
        extents = list(store.map(_extent, ((i, None) for i in range(len(store)))))
        highest, lowest, rows, tallies = zip(*extents, strict=True)
        self.highest, self.lowest, self.span_rows = np.array(highest), np.array(lowest), rows
        self.positives, self.negatives, self.unknown, *_ = *map(sum, zip(*rows, strict=True)), 0
        self.edges = Tally(*map(_edges, zip(*tallies, strict=True)))
        self.total = _scalars(self.edges.pick(-1))
        if not math.isfinite(sum(each or 0 for each in self.total)):
            raise InputError("The weights or amounts add up to more than 1e308. Scale them down.")

    @classmethod
    def of(cls, runs: Runs, workspace: Workspace) -> "Sweep":
        """Return the sweep of sorted runs, in memory or spilled."""
        rows = LocalRows(runs, workspace) if has_ids(runs.positives) else None
        sweep = cls(LocalSpans(spans(runs), workspace.threads), rows)
        plain = len(runs) == 2 and not {"weight", "rows"} & set(runs.positives.columns)
        if plain and runs.positives.in_memory:
            sweep._plain = Runs(*(Run(run.scores) for run in runs))
        return sweep

    def __len__(self) -> int:
        """The number of spans."""
        return len(self.highest)

    @property
    def counts(self) -> tuple[int, int, int]:
        """The rows of each class."""
        return self.positives, self.negatives, self.unknown

    @property
    def weighted(self) -> bool:
        return isinstance(self.total.tp, float)

    @property
    def has_amount(self) -> bool:
        return self.total.tp_amount is not None

    def map(self, task: Callable[[Span], T], indices: Iterable[int] | None = None) -> Iterator[T]:
        """Yield `task(span)` for these spans, or all, in order; a few run ahead in parallel.

        The task may run on a Dask worker, so it should hold no reference to the sweep.
        """
        if self._store is None:
            raise InputError("This result has been closed. Use it inside its `with` block.")
        chosen = range(len(self)) if indices is None else indices
        return self._store.map(partial(_visit, task), ((i, self.edges.pick(i)) for i in chosen))

    def map_joined(self, task: Callable[[Span], T], most: int) -> Iterator[T]:
        """Like `map`, for a task that uses only scores and counts, and may get spans joined.

        Up to `most` come as one where their rows are in memory and have no weights. That spares
        Python, which runs on one thread at a time.
        """
        if self._plain is None or self._store is None or len(self) == 1:
            return self.map(task)
        plain, counts = self._plain, self.edges[:2]

        def visit(runs: Runs, which: tuple[int, int]) -> T:
            first, stop = which
            if stop == first + 1:  # it may be one frequent score, folded
                return _visit(task, runs, self.edges.pick(first))
            runs = Runs(
                *(run[c[first] : c[stop]] for run, c in zip(plain, counts, strict=True))
            ).load()
            positives, negatives = (c[first + 1 : stop + 1] - c[first] for c in counts)
            return task(Span(runs[0], runs[1], self.edges.pick(first), (positives, negatives)))

        edges = batch_edges(np.diff(counts[0] + counts[1]), most * span_store.SPAN_ROWS)
        return self._store.map(visit, ((pair[0], pair) for pair in pairwise(edges)))

    def at(self, threshold: float) -> Tally:
        """Return the tally of the rows at or above an exact threshold, as Python numbers."""
        index = int(np.count_nonzero(self.lowest >= threshold))
        if index == len(self) or threshold > self.highest[index]:
            return _scalars(self.edges.pick(index))
        (tally,) = self.map(partial(Span.at, threshold=threshold), [index])
        return _scalars(tally)

    @cached_property
    def summary(self) -> Summary:
        total = self.edges.pick([-1])
        summary = summarise(self.map_joined(partial(_partial_areas, total), _JOINED), total)
        return Summary(*(each.item() for each in summary))

    def close(self) -> None:
        """Free the rows, and any files that hold them."""
        self._store = self.row_store = self._plain = None


def _extent(runs: Runs, _: None) -> _Extent:
    ends = [float(run.scores[i]) for run in runs if len(run) for i in (0, len(run) - 1)]
    rows = [int(np.sum(run.columns["rows"])) if "rows" in run.columns else len(run) for run in runs]
    return _Extent(max(ends), min(ends), rows, leading(runs, list(map(len, runs))))


def _edges(totals: tuple[Any, ...]) -> Array | None:
    # Added plainly, as a span adds its own sums to its edge: the last threshold then flags
    # exactly the total, and leaves no true negatives.
    with np.errstate(over="ignore"):
        return None if totals[0] is None else np.cumsum([0, *totals])


def _scalars(tally: Tally) -> Tally:
    return Tally(*(None if each is None else np.asarray(each).item() for each in tally))


def _visit(task: Callable[[Span], T], runs: Runs, above: Tally) -> T:
    return task(Span.of(runs.load(), above))


def _partial_areas(total: Tally, span: Span) -> PartialAreas:
    if span.parts is None:
        return partial_areas(span.runs, span.ends, span.above, total)
    # Each span is summed apart, as if a group, so that joining them changes no digit.
    starts = (n + np.append(0, e[:-1]) for n, e in zip(span.above[:2], span.parts, strict=True))
    return partial_areas(span.runs, span.parts, Tally(*starts), total)
