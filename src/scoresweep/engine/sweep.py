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
from scoresweep.engine.span import Span, Tally, leading, starts_of
from scoresweep.engine.span_store import LocalSpans, SpanStore, cut_into_spans, end_scores
from scoresweep.engine.units.ids import has_ids
from scoresweep.engine.units.row_store import LocalRows, RowStore

T = TypeVar("T")

_SPANS_PER_AREAS_TASK = 8


class _Extent(NamedTuple):
    """What one span holds."""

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
    negatives: int
    unknown: int
    """The rows of each class, whatever their weights."""
    span_rows: tuple[list[int], ...]
    """The rows of each class in each span."""
    row_store: RowStore | None
    """All rows with the ids of their units, if they have any."""
    identity: object
    """Equal for two sweeps that were loaded from one file."""

    _unweighted: Runs | None = None
    """All scores, if they are in memory and each stands for one unweighted row."""

    def __init__(self, store: SpanStore, row_store: RowStore | None = None) -> None:
        self._store: SpanStore | None = store
        self.row_store = row_store
        self.identity = object()
        extents = list(store.map(_extent, ((span, None) for span in range(len(store)))))
        self.highest = np.array([extent.highest for extent in extents])
        self.lowest = np.array([extent.lowest for extent in extents])
        self.span_rows = tuple(extent.rows for extent in extents)
        class_rows = [sum(rows) for rows in zip(*self.span_rows, strict=True)]
        self.positives, self.negatives = class_rows[:2]
        self.unknown = class_rows[2] if len(class_rows) > 2 else 0
        tallies = [extent.tally for extent in extents]
        self.edges = Tally(*map(_edges, zip(*tallies, strict=True)))
        self.total = self.edges.pick(-1).as_numbers()
        if not math.isfinite(sum(total for total in self.total if total is not None)):
            raise InputError("The weights or amounts add up to more than 1e308. Scale them down.")

    @classmethod
    def of(cls, runs: Runs, workspace: Workspace) -> "Sweep":
        """Return the sweep of sorted runs, in memory or spilled."""
        row_store = LocalRows(runs, workspace) if has_ids(runs.positives) else None
        sweep = cls(LocalSpans(cut_into_spans(runs), workspace.threads), row_store)
        columns = runs.positives.columns
        entries_count_once = "weight" not in columns and "rows" not in columns
        if len(runs) == 2 and entries_count_once and runs.positives.in_memory:
            sweep._unweighted = Runs(*(Run(run.scores) for run in runs))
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
        store = self.open_store()
        chosen = range(len(self)) if indices is None else indices
        return store.map(partial(_visit, task), ((i, self.edges.pick(i)) for i in chosen))

    def map_joined(self, task: Callable[[Span], T], most: int) -> Iterator[T]:
        """Like `map`, for a task that uses only scores and counts, and may get spans joined.

        Up to `most` spans come as one, where their rows are in memory and have no weights. Fewer
        calls spend less time in Python, which runs on one thread at a time. A positive counts as
        two rows, since it takes more time and memory.
        """
        if self._unweighted is None or self._store is None or len(self) == 1:
            return self.map(task)
        positives, negatives = self._unweighted
        # Without weights, the counts above a span are also where it starts in the runs.
        tp, fp = self.edges.tp, self.edges.fp

        def visit(first_span: Runs, spans: tuple[int, int]) -> T:
            first, stop = spans
            above = self.edges.pick(first)
            if stop == first + 1:  # The store may have folded it, if it is one frequent score.
                return _visit(task, first_span, above)
            span_ends = tp[first + 1 : stop + 1] - tp[first], fp[first + 1 : stop + 1] - fp[first]
            joined = Span(
                positives[tp[first] : tp[stop]],
                negatives[fp[first] : fp[stop]],
                above,
                parts=span_ends,
            )
            return task(joined)

        edges = batch_edges(np.diff(2 * tp + fp), most * span_store.SPAN_ROWS)
        return self._store.map(visit, ((first, (first, stop)) for first, stop in pairwise(edges)))

    def at(self, threshold: float) -> Tally:
        """Return the tally of the rows at or above an exact threshold, as Python numbers."""
        index = int(np.count_nonzero(self.lowest >= threshold))
        if index == len(self) or threshold > self.highest[index]:
            return self.edges.pick(index).as_numbers()
        (tally,) = self.map(partial(Span.at, threshold=threshold), [index])
        return tally.as_numbers()

    @cached_property
    def summary(self) -> Summary:
        """The areas of the whole sweep, as Python numbers."""
        total = self.edges.pick([-1])
        summary = summarise(
            self.map_joined(partial(_partial_areas, total), _SPANS_PER_AREAS_TASK), total
        )
        return Summary(*(figure.item() for figure in summary))

    def open_store(self) -> SpanStore:
        """Return the spans, or refuse if the sweep has been closed."""
        if self._store is None:
            raise InputError("This result has been closed. Use it inside its `with` block.")
        return self._store

    def close(self) -> None:
        """Free the rows, and any files that hold them."""
        self._store = self.row_store = self._unweighted = None


def _extent(runs: Runs, _: None) -> _Extent:
    scores = end_scores(runs)
    rows = [int(np.sum(run.columns["rows"])) if "rows" in run.columns else len(run) for run in runs]
    return _Extent(max(scores), min(scores), rows, leading(runs, [len(run) for run in runs]))


def _edges(span_totals: tuple[Any, ...]) -> Array | None:
    """Return the sum above each span, and then the sum of all."""
    if span_totals[0] is None:
        return None
    # These are added without compensation, just as a span adds its own sums to its edge. The last
    # threshold then flags exactly the total, and leaves no true negatives.
    with np.errstate(over="ignore"):
        return np.cumsum([0, *span_totals])


def _visit(task: Callable[[Span], T], runs: Runs, above: Tally) -> T:
    return task(Span.of(runs.load(), above))


def _partial_areas(total: Tally, span: Span) -> PartialAreas:
    if span.parts is None:
        return partial_areas(span.runs, span.ends, span.above, total)
    # Each span is summed apart, as if a group, so that joining them changes no digit.
    positive_ends, negative_ends = span.parts
    above_each_span = Tally(
        span.above.tp + starts_of(positive_ends), span.above.fp + starts_of(negative_ends)
    )
    return partial_areas(span.runs, span.parts, above_each_span, total)
