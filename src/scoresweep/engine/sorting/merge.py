"""Merge sorted runs, a slice of scores at a time.

A task reads one slice of every run and sorts it again, which is several times quicker than taking
the entries from a heap of the runs.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from scoresweep.core import progress
from scoresweep.engine.budget import Budget
from scoresweep.engine.runs import Allocator, Run, Runs, joined
from scoresweep.engine.sorting.rows import Rows
from scoresweep.engine.sorting.sort import sort
from scoresweep.engine.span_store import cut, single_score
from scoresweep.engine.threads import stream

SLICE_BYTES = 4 << 20
"""The least that one task merges."""
_RUNS_PER_SLICE = 8
"""With more runs than this, a task's share grows in step with them."""
_MOST_SLICE_BYTES = 128 << 20


class _Job(NamedTuple):
    """The slices that one task reads, and where in the merged run it writes them."""

    start: int
    slices: list[Run]


def merge(parts: Sequence[Runs], allocate: Allocator, budget: Budget) -> Runs:
    """Return all entries of `parts` in order, in columns from `allocate`."""
    return Runs(*(_merge_class(runs, allocate, budget) for runs in zip(*parts, strict=True)))


def _merge_class(runs: Sequence[Run], allocate: Allocator, budget: Budget) -> Run:
    # If any run has entries of several rows, the merged run needs its columns.
    layout = next((run for run in runs if "rows" in run.columns), runs[0])
    out = layout.empty_like(sum(map(len, runs)), allocate)

    def merge_slices(job: _Job) -> int:
        loaded = [run.load() for run in job.slices]
        entries = joined([run.measured() for run in loaded] if "rows" in out.columns else loaded)
        del loaded
        if len(job.slices) > 1:
            with progress.silenced():
                entries = sort([Rows.of_run(entries, positive=False)], threads=1).negatives
        out.write(job.start, entries)
        return job.start + len(entries)

    # Each slice is sought in every run, so slices grow with the runs as far as memory allows.
    most_bytes = min(budget.row_bytes // (8 * budget.threads), _MOST_SLICE_BYTES)
    slice_bytes = max(SLICE_BYTES, min(SLICE_BYTES * len(runs) // _RUNS_PER_SLICE, most_bytes))
    for done in stream(merge_slices, _jobs(runs, slice_bytes // out.entry_bytes), budget.threads):
        progress.report("merging", done, len(out))
    return out


def _jobs(runs: Sequence[Run], rows: int) -> Iterator[_Job]:
    """Yield jobs of about so many entries, from the highest scores down."""
    start = 0
    for slices in cut(runs, rows):
        if sum(map(len, slices)) > rows and single_score(slices):
            # Entries of one score need no order, so a long tie is copied piece by piece.
            tasks = [[run[i : i + rows]] for run in slices for i in range(0, len(run), rows)]
        else:
            tasks = [[run for run in slices if len(run)]]
        for task in tasks:
            if task:
                yield _Job(start, task)
                start += sum(map(len, task))
