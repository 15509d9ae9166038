"""The ids of units: 64-bit words, evenly spread, that depend on nothing but the log's rows."""

import numpy as np

from scoresweep.engine import alloc
from scoresweep.engine.alloc import Array
from scoresweep.engine.runs import Run
from scoresweep.kernels import shuffling
from scoresweep.kernels.jit import U, frozen
from scoresweep.scan.batch import FRAGMENT_BITS
from scoresweep.scan.stats import ScanStats

_IDS = ("cluster", "row", "class")
"""What tells rows apart, so that they must be kept one by one."""


def has_ids(run: Run) -> bool:
    return any(name in run.columns for name in _IDS)


def without_ids(run: Run) -> Run:
    return run.without(*_IDS)


def ids_of(run: Run, most: int | None = None) -> Array:
    """Load the id of each entry's unit, or of the first so many: its cluster, or else its row."""
    return frozen(np.asarray(run.columns["cluster" if "cluster" in run.columns else "row"][:most]))


def first_rows(all_stats: list[ScanStats]) -> Array:
    """Return the number of each fragment's first row, among all that were kept."""
    return np.cumsum([0, *(stats.rows for stats in all_stats)]).astype(U)


def row_ids(places: Array, starts: Array) -> Array:
    """Return the ids of rows that the scanner numbered by fragment, given `first_rows`."""
    ids = alloc.empty(len(places), U)
    shuffling.spread_places(frozen(np.asarray(places)), frozen(starts), U(FRAGMENT_BITS), ids)
    return ids
