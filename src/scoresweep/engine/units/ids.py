"""The columns of a run that say which unit each entry belongs to.

An id is a 64-bit word, evenly spread, that depends on nothing but the log's rows. A cluster's comes
from its key (see `io.arrow.key_hash`), and a row's from its number in the log.
"""

import numpy as np

from scoresweep.engine import alloc
from scoresweep.engine.alloc import Array
from scoresweep.engine.runs import Run
from scoresweep.kernels import shuffling
from scoresweep.kernels.jit import U
from scoresweep.scan.batch import FRAGMENT_BITS
from scoresweep.scan.stats import ScanStats

_ID_COLUMNS = ("cluster", "row", "class")
"""The columns that tell rows apart. Entries that have one cannot be folded together."""


def has_ids(run: Run) -> bool:
    return any(name in run.columns for name in _ID_COLUMNS)


def without_ids(run: Run) -> Run:
    return run.without(*_ID_COLUMNS)


def ids_of(run: Run, most: int | None = None) -> Array:
    """Load the id of each entry's unit, or of the first so many: its cluster, or else its row."""
    name = "cluster" if "cluster" in run.columns else "row"
    return np.asarray(run.columns[name][:most])


def first_rows(all_stats: list[ScanStats]) -> Array:
    """Return the number of each fragment's first row, among all that were kept."""
    return np.cumsum([0, *(stats.rows for stats in all_stats)]).astype(U)


def row_ids(places: Array, fragment_starts: Array) -> Array:
    """Return the ids of rows that the scanner numbered by fragment, given `first_rows`."""
    ids = alloc.empty(len(places), U)
    shuffling.spread_places(np.asarray(places), fragment_starts, U(FRAGMENT_BITS), ids)
    return ids
