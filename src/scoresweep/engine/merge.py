"""Merge sorted runs, a slice of scores at a time."""

from collections.abc import Iterator, Sequence

from scoresweep import progress
from scoresweep.engine.rows import Rows
from scoresweep.engine.runs import Allocator, Run, Runs, joined
from scoresweep.engine.shelf import cut, single_score
from scoresweep.engine.sort import sort
from scoresweep.engine.threads import stream

SLICE_BYTES = 4 << 20
"""About what one task merges. Sorting that much again beats a heap of its runs several times."""


def merge(parts: Sequence[Runs], allocate: Allocator, threads: int) -> Runs:
    """Return all entries of `parts` in order, in columns from `allocate`."""
    return Runs(*(_merge(runs, allocate, threads) for runs in zip(*parts, strict=True)))


def _merge(runs: Sequence[Run], allocate: Allocator, threads: int) -> Run:
    widest = max(runs, key=lambda run: "rows" in run.columns)
    out = widest.blank(sum(map(len, runs)), allocate)

    def task(job: tuple[int, list[Run]]) -> int:
        start, slices = job
        loaded = [run.load() for run in slices]
        entries = joined([run.measured() for run in loaded] if "rows" in out.columns else loaded)
        del loaded
        if len(slices) > 1:
            with progress.silenced():
                entries = sort([Rows.of_run(entries, False)], 1).negatives
        out.write(start, entries)
        return start + len(entries)

    for done in stream(task, _jobs(runs, SLICE_BYTES // out.entry_bytes), threads):
        progress.report("merging", done, len(out))
    return out


def _jobs(runs: Sequence[Run], rows: int) -> Iterator[tuple[int, list[Run]]]:
    """Yield where each task writes, and what it reads. Entries of one score need no order."""
    start = 0
    for slices in cut(runs, rows):
        tasks = [[run for run in slices if len(run)]]
        if sum(map(len, slices)) > rows and single_score(slices):
            tasks = [[run[i : i + rows]] for run in slices for i in range(0, len(run), rows)]
        for task in filter(None, tasks):
            yield start, task
            start += sum(map(len, task))
