"""The rows of a chunk that lack a value, and those that remain usable."""

from collections.abc import Sequence
from functools import reduce
from typing import Any

import numpy as np

from scoresweep.io.arrow.convert import Mask, either
from scoresweep.io.source import Chunk
from scoresweep.scan.batch import TargetValues
from scoresweep.scan.columns import numeric
from scoresweep.scan.stats import ANY_COLUMN, ScanStats

Gaps = dict[str, Mask | None]
"""For each column, the rows that lack a value that they need. None means that no row does."""


def unknown_to_all(targets: Sequence[TargetValues]) -> Mask | None:
    """Return the rows that are in no target's cells."""
    masks = []
    for target in targets:
        if target.positive is not None:
            if target.unknown is None:
                return None
            masks.append(target.unknown)
    return reduce(np.logical_and, masks) if masks else np.ones(len(targets[0].scores), bool)


def among_known(gap: Mask | None, unknown: Mask | None) -> Mask | None:
    """Return the missing values of the rows that are not unknown, or None if there are none."""
    if gap is None or unknown is None:
        return gap
    known_gap = gap & ~unknown
    return known_gap if known_gap.any() else None


def usable_rows(
    chunk: Chunk, gaps: Gaps, weight: numeric.Floats | None, stats: ScanStats
) -> Mask | None:
    """Count the rows that lack a value or weigh nothing, and return the others, or None for all."""
    unusable = None
    for name, gap in gaps.items():
        if gap is not None:
            stats.note_missing(name, int(np.count_nonzero(gap)), chunk.place(int(gap.argmax())))
            unusable = either(unusable, gap)
    for name, gap in {**gaps, ANY_COLUMN: unusable}.items():
        if gap is not None:
            dropped: Any = gap.sum() if weight is None else np.nansum(weight[gap])
            stats.dropped_weights[name] += dropped.item()
    missing = 0 if unusable is None else int(np.count_nonzero(unusable))
    if weight is not None and not weight.min() > 0:  # the minimum may be NaN
        unusable = either(unusable, weight == 0)
    if unusable is None:
        return None
    stats.left_out["missing"] += missing
    stats.left_out["zero_weight"] += int(np.count_nonzero(unusable)) - missing
    return ~unusable
