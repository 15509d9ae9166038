"""Count one batch's rows across the classes."""

from typing import NamedTuple

import numpy as np

from scoresweep.io.arrow.convert import Mask
from scoresweep.kernels import classes as kernels
from scoresweep.scan.classes.codes import NO_CLASS
from scoresweep.scan.classes.counts import Array, ClassStats
from scoresweep.scan.stats import ScanStats


class Rows(NamedTuple):
    """Which rows of a batch count, and the weights and groups of those."""

    usable: Mask | None
    weight: Array | None
    groups: Array | None


class Ranks(NamedTuple):
    """What each row's scores say across the classes."""

    sums: Array
    best: Array
    """The first class with the highest score."""
    above: Array
    """How many classes score above the true one."""
    level: Array
    """How many score the same as the true one, itself included."""


def only(values: Array, usable: Mask | None) -> Array:
    """Select the usable rows, which lie along the last axis."""
    return values if usable is None else values[..., usable]


def rank(blocks: list[Array], true: Array) -> Ranks:
    """Rank each row's true class among the scores, which come in blocks of classes."""
    rows = len(true)
    first_classes = np.cumsum([0, *map(len, blocks[:-1])]).tolist()
    true_scores = np.zeros(rows)
    for first, block in zip(first_classes, blocks, strict=True):
        kernels.own_scores(block, first, true, true_scores)
    floats = np.zeros((2, rows))  # the highest score, and the sum
    floats[0] = -np.inf
    integers = np.zeros((3, rows), np.int16)
    for first, block in zip(first_classes, blocks, strict=True):
        kernels.rank(block, first, true_scores, floats, integers)
    return Ranks(sums=floats[1], best=integers[0], above=integers[1], level=integers[2])


def count_classes(
    stats: ClassStats, rows: Rows, true: Array, predicted: Array, ranks: Ranks | None
) -> None:
    """Count rows with one label, as `ClassCounts` describes."""
    usable, weight, groups = rows
    stats.cells.count(only(true, usable), only(predicted, usable), weight, groups)
    if ranks is not None:
        stats.ranks.count(only(ranks.above, usable), only(ranks.level, usable), weight, groups)
        with np.errstate(over="ignore"):
            stats.count_off_one(np.abs(only(ranks.sums, usable) - 1), groups)


def count_sets(
    stats: ClassStats, rows: Rows, true: Mask, flagged: Mask, unknown: Mask | None
) -> None:
    """Count rows with several labels, which come as a line for each class."""
    usable, weight, groups = rows
    true = only(true, usable)
    flagged = only(flagged, usable)
    if stats.all_have_one_label:
        stats.all_have_one_label = unknown is None and bool((true.sum(axis=0) == 1).all())
        stats.all_have_one_flag &= bool((flagged.sum(axis=0) == 1).all())
    if unknown is not None:
        unknown = only(unknown, usable)
        flagged = flagged & ~unknown
        classes, places = np.nonzero(unknown)
        stats.unknown.count(
            classes, np.zeros_like(classes), _at(weight, places), _at(groups, places)
        )
    classes, places = np.nonzero(true | flagged)
    stats.cells.count(
        np.where(true[classes, places], classes, NO_CLASS),
        np.where(flagged[classes, places], classes, NO_CLASS),
        _at(weight, places),
        _at(groups, places),
    )
    wrong = (true != flagged).any(axis=0)
    stats.ranks.count(wrong, np.ones(len(wrong), np.int16), weight, groups)


def _at(values: Array | None, places: Array) -> Array | None:
    return None if values is None else values[places]


def without_unlabelled(usable: Mask | None, unknown: Mask, stats: ScanStats) -> Mask | None:
    """Count the usable rows of which no label is known, and return the others."""
    unlabelled = np.asarray(unknown.all(axis=0))
    if usable is not None:
        unlabelled &= usable
    if not unlabelled.any():
        return usable
    stats.left_out["missing"] += int(np.count_nonzero(unlabelled))
    return ~unlabelled if usable is None else usable & ~unlabelled
