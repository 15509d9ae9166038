"""Write a run's sweeps on all threads, and tie each file to result.json by its checksum."""

import os
import zlib
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from threading import Event

import numpy as np

from scoresweep.core import progress
from scoresweep.core.outputs import writing
from scoresweep.engine import span_store
from scoresweep.engine.grouped_result import GroupedResult
from scoresweep.engine.partition import batch_edges
from scoresweep.engine.result import Result
from scoresweep.engine.saved.sweep_file import write, write_groups
from scoresweep.workflows.job.manifest import sweep_name

MOST_SWEEPS = 10_000
"""Each saved group is a file, so only so many are saved: those with the most positives."""
_FLUSHING_THREADS = 8
"""They only wait for the disk, which commits the files that wait together."""


def checksum(path: Path) -> int:
    """Return the CRC-32 of a file."""
    crc = 0
    with path.open("rb", buffering=0) as file:
        while block := file.read(1 << 18):
            crc = zlib.crc32(block, crc)
    return crc


@contextmanager
def saving(folder: Path, overall: Result, groups: GroupedResult | None) -> Iterator[dict[int, int]]:
    """Write the sweeps in a draft folder, and yield their checksums by `sweep_name`'s numbers.

    The files reach the disk while the block runs.
    """
    flushes: list[Future[None]] = []
    stopped = Event()

    def check_stopped(*_: object) -> None:
        """Writers report their progress often, so that is where a failed run stops them."""
        if stopped.is_set():
            raise InterruptedError

    def save(numbers: list[int]) -> dict[int, int]:
        paths = {number: folder / sweep_name(number) for number in numbers}
        with writing(paths[numbers[0]]), progress.listening(check_stopped):
            if groups is None or numbers == [0]:
                write(paths[0], overall)
            elif len(numbers) == 1:
                write(paths[numbers[0]], groups[numbers[0] - 1])
            else:
                write_groups(groups, {number - 1: path for number, path in paths.items()})
            flushes.append(disk.submit(_flush, list(paths.values())))
            return {number: checksum(path) for number, path in paths.items()}

    tasks = [[0]]
    if groups is not None:
        tasks += _group_tasks(groups)
    disk = ThreadPoolExecutor(_FLUSHING_THREADS)
    writers = ThreadPoolExecutor(overall.threads)
    try:
        checksums: dict[int, int] = {}
        file_count = sum(map(len, tasks))
        for saved in writers.map(save, tasks):
            checksums |= saved
            progress.report("saving sweeps", len(checksums), file_count)
        yield checksums
        for flush in flushes:
            flush.result()
    finally:
        stopped.set()
        for pool in (writers, disk):
            pool.shutdown(cancel_futures=True)


def _group_tasks(groups: GroupedResult) -> Iterator[list[int]]:
    """Yield the numbers of the groups to save: a large one alone, and small neighbours together."""
    saved = np.sort(np.argsort(-groups.figures.positives, kind="stable")[:MOST_SWEEPS])
    # Each file counts as some rows, so that the threads share the small ones too.
    edges = batch_edges(groups.counts["rows"] + span_store.SPAN_ROWS // 256, span_store.SPAN_ROWS)
    parts = np.split(saved + 1, np.searchsorted(saved, edges))
    return (part.tolist() for part in parts if len(part))


def _flush(paths: list[Path]) -> None:
    for path in paths:
        with writing(path), path.open("rb+", buffering=0) as file:
            os.fsync(file.fileno())
