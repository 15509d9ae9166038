"""One read of the log, which keeps a few bytes of each row: in memory, or past the limit on disk.

A case is a row that the metric divides by, such as a positive for recall. An error is a case that
counts against the metric, or for `alert_rate`, an alert. The search goes over the cases alone. The
other rows only give a named slice its counts of rows and positives.
"""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from scoresweep.core.errors import InputError
from scoresweep.core.score_scale import ScoreScale
from scoresweep.engine import threads
from scoresweep.engine.alloc import Array
from scoresweep.engine.budget import Budget
from scoresweep.engine.reading import read
from scoresweep.engine.spill import ColumnFile
from scoresweep.io.arrow.convert import Mask, wrap
from scoresweep.kernels import tabulating
from scoresweep.scan.batch import Batch
from scoresweep.scan.scanner import Scanner
from scoresweep.scan.stats import ScanStats
from scoresweep.workflows.explain.columns import Coded, ColumnCoder

Block = dict[str, Any]
"""Some rows as arrays of one length, which may be in a spill file. It has:

- "codes0", "numbers0" and so on: each searched column, as `Coded`;
- "tally": 0 for a row before `since`, and else 1, or 2 for a positive.

A block of cases also has "slot": 1 for an error, plus 2 from `since` on. If the log has them, it
has "day", "weight", "amount" and "bucket". With clusters, "discount" is 1/n for each of the n
errors that a cluster has in a batch.
"""

BUCKETS = 1 << 15
"""Clusters are hashed into so many buckets. Those are independent too, and need no shuffle."""
_SPREAD = np.sort(np.arange(1000) * (math.sqrt(5) - 1) / 2 % 1)
"""Where in a batch the cases lie that stand for it in the deciles."""
_LEAST_BLOCK_ROWS = 1 << 16


def column_coders(scan: Scanner, over: Sequence[str]) -> list[ColumnCoder]:
    """Return a new coder for each of the columns that a scan keeps."""
    return [
        ColumnCoder(name, types, name in scan.kept_untyped)
        for name, types in zip(over, scan.kept_types, strict=True)
    ]


def coded_column(block: Block, column: int) -> Coded:
    """Return one searched column of a block, in memory."""
    codes, numbers = block.get(f"codes{column}"), block.get(f"numbers{column}")
    return Coded(
        None if codes is None else np.asarray(codes),
        None if numbers is None else np.asarray(numbers),
    )


def only(block: Block, wanted: Mask) -> Block:
    """Return some rows of a block, in any order."""
    count = int(np.count_nonzero(wanted))
    if count == len(wanted):
        return block
    if 2 * count < len(wanted):
        rows = np.flatnonzero(wanted)
        return {name: np.asarray(array).take(rows) for name, array in block.items()}
    # Where most rows stay, it is far faster to fill the gaps with the last ones.
    gaps = np.flatnonzero(~wanted[:count])
    last_rows = count + np.flatnonzero(wanted[count:])
    kept = {}
    for name, array in block.items():
        values = np.asarray(array)
        kept[name] = values[:count].copy()
        kept[name][gaps] = values[last_rows]
    return kept


@dataclass(frozen=True)
class Rule:
    """What makes a row a case, and an error."""

    metric: str
    threshold: float
    """On the sweep's scale."""
    scale: ScoreScale
    since: int | None
    """In days from 1970."""
    needs_probabilities: bool
    """Whether the threshold is the default one, which suits only scores in [0, 1]."""
    weights_are_counts: bool


class ColumnSummary(NamedTuple):
    """What some of the log's fragments hold in one column."""

    values: pa.Array
    """Of a column that gives only ranges, just the missing ones."""
    cases: Array
    """The cases of each value."""
    only_ranges: bool
    sample: Array | None
    """The numbers of some cases, or None if the column does not hold numbers."""
    sample_weights: Array
    """How many cases each of those stands for."""


class Summary(NamedTuple):
    """What the reader of some fragments tells the search."""

    all_stats: list[ScanStats]
    classes: Array
    """The positive, negative and unknown rows."""
    columns: list[ColumnSummary]


class _SplitBatch(NamedTuple):
    cases: Block
    others: Block
    sample: Block
    classes: Array


class KeptRows:
    """The rows of some fragments, and the coders that give their codes a meaning."""

    def __init__(
        self, scan: Scanner, fragments: range, over: Sequence[str], rule: Rule, budget: Budget
    ) -> None:
        self.coders = column_coders(scan, over)
        self.cases: list[Block] = []
        self.others: list[Block] = []
        self._rule = rule
        self._budget = budget
        self._held_bytes = 0
        self._file: ColumnFile | None = None
        self._samples: list[Block] = []
        self._all_stats = [ScanStats() for _ in fragments]
        self.classes = np.zeros(3, np.int64)
        """The positive, negative and unknown rows."""

        small_blocks: list[Block] = []
        for step in read(scan, fragments, self._all_stats, self._split_all, budget.threads):
            for cases, others, sample, classes in step.result:
                self.classes += classes
                self._hold(others, self.others)
                self._hold(sample, self._samples)
                if small_blocks and not _can_join(small_blocks, cases):
                    self._hold(_joined(small_blocks), self.cases)
                    small_blocks = []
                small_blocks.append(cases)
        if small_blocks:
            self._hold(_joined(small_blocks), self.cases)

    def __sizeof__(self) -> int:
        """Dask moves results to disk by this."""
        return self._held_bytes

    def map(self, task: Callable[[Block], Array], blocks: list[Block]) -> Iterator[Array]:
        """Yield the task's result for each block."""
        return threads.stream(task, blocks, self._budget.threads)

    def summary(self) -> Summary:
        columns = [self._column_summary(column) for column in range(len(self.coders))]
        return Summary(self._all_stats, self.classes, columns)

    def _split_all(self, batches: list[Batch]) -> list[_SplitBatch]:
        return [self._split(batch) for batch in batches]

    def _split(self, batch: Batch) -> _SplitBatch:
        rule = self._rule
        is_case, is_error, is_positive, classes = _outcomes(batch, rule)
        block: Block = {}
        for column, (coder, array) in enumerate(zip(self.coders, batch.kept, strict=True)):
            for name, values in coder.encode(array)._asdict().items():
                if values is not None:
                    block[f"{name}{column}"] = values
        block["tally"] = is_positive.view(np.uint8) + np.uint8(1)
        is_late = None
        if rule.since is not None and batch.days is not None:
            is_late = batch.days >= rule.since
            block["tally"] *= is_late

        of_cases = block | _sizes(batch, rule.metric) | {"slot": is_error.view(np.uint8)}
        cases = only(of_cases, is_case)
        if "day" in cases:
            cases["day"] = cases["day"].astype(np.int32)
        if is_late is not None:
            cases["slot"] = cases["slot"] + np.uint8(2) * (cases["tally"] > 0)
        if "cluster" in cases:
            clusters = cases.pop("cluster")
            cases["bucket"] = (clusters % np.uint64(BUCKETS)).astype(np.uint16)
            cases["discount"] = _discounts(clusters, cases["slot"])

        others = block | {"tally": block["tally"] * ~is_case}
        if 2 * np.count_nonzero(others["tally"]) < batch.rows:  # Copying the rest would cost more.
            others = only(others, others["tally"] > 0)
        return _SplitBatch(cases, others, _sample(cases, block.keys()), classes)

    def _hold(self, block: Block, blocks: list[Block]) -> None:
        """Add a block to a list, after writing it to the spill file if memory is short."""
        if not len(block["tally"]):
            return
        room = self._budget.row_bytes - sum(coder.table.nbytes for coder in self.coders)
        if room < 0:
            raise InputError(
                "The distinct values of the columns in over (--over) do not fit in memory. Leave "
                "out those with the most, or raise memory_limit (--memory-limit)."
            )
        size = sum(array.nbytes for array in block.values())
        if self._held_bytes + size <= room // 2:  # The search needs the other half.
            self._held_bytes += size
            blocks.append(block)
            return
        self._file = self._file or ColumnFile(self._budget.spill_folder)
        spilled = {
            name: self._file.column(len(array), array.dtype) for name, array in block.items()
        }
        for name, column in spilled.items():
            column[:] = block[name]
        blocks.append(spilled)

    def _column_summary(self, column: int) -> ColumnSummary:
        coder = self.coders[column]
        values = coder.values()
        cases = np.zeros(len(values) + 1)
        count = partial(_cases_by_code, column, len(cases), self._rule.weights_are_counts)
        for of_block in self.map(count, self.cases):
            cases += of_block
        cases = cases[1:]

        value_numbers = coder.numbers_of(values)
        sample = None
        if value_numbers is not None:
            parts = [
                _numbers(coded_column(block, column), value_numbers) for block in self._samples
            ]
            sample = np.concatenate([np.empty(0), *parts])
            if coder.only_ranges:
                missing = np.flatnonzero(np.isnan(value_numbers))
                values, cases = values.take(wrap(missing)), cases[missing]
        weights = np.concatenate([np.empty(0), *(block["stands_for"] for block in self._samples)])
        return ColumnSummary(values, cases, coder.only_ranges, sample, weights)


def _outcomes(batch: Batch, rule: Rule) -> tuple[Array, Array, Array, Array]:
    """Return which rows are cases, errors and positives, and the rows of each class."""
    scores, label, unknown = batch.targets[0]
    if rule.needs_probabilities:
        _check_probabilities(scores, rule.scale)
    flagged = scores >= np.float64(rule.threshold)
    if label is None:
        is_positive = is_negative = np.zeros(batch.rows, bool)
    else:
        is_positive = label.view(bool)
        is_negative = ~is_positive
        if unknown is not None:
            is_positive = is_positive & ~unknown
            is_negative &= ~unknown
    positives, negatives = np.count_nonzero(is_positive), np.count_nonzero(is_negative)
    classes = np.array([positives, negatives, batch.rows - positives - negatives])
    match rule.metric:
        case "recall":
            return is_positive, ~flagged, is_positive, classes
        case "precision":
            return flagged & (is_positive | is_negative), is_negative, is_positive, classes
        case "fpr":
            return is_negative, flagged, is_positive, classes
    return np.ones(batch.rows, bool), flagged, is_positive, classes


def _check_probabilities(scores: Array, scale: ScoreScale) -> None:
    real = scale.turned(scores if scale.missing is None else scores[scores != scale.missing])
    if real.min(initial=0) < 0 or real.max(initial=0) > 1:
        raise InputError(
            "explain needs a threshold, since the scores do not all lie in [0, 1]. Give one as "
            "threshold (--threshold), or a budget of alerts as at (--at)."
        )


def _sizes(batch: Batch, metric: str) -> Block:
    """Return the days, weights, amounts and clusters that a batch has."""
    names = ("weight", "amount", "cluster")
    sizes = {name: batch.columns[name] for name in names if name in batch.columns}
    if metric == "alert_rate" and "volume" in batch.columns:
        sizes["weight"] = batch.columns["volume"]  # As an alert, a control row counts only once.
    return sizes if batch.days is None else sizes | {"day": batch.days}


def _discounts(clusters: Array, slots: Array) -> Array:
    errors = np.flatnonzero(slots & 1)
    _, places, counts = np.unique(clusters[errors], return_inverse=True, return_counts=True)
    discounts = np.ones(len(slots), np.float32)
    discounts[errors] = 1 / counts[places]
    return discounts


def _sample(cases: Block, names: Iterable[str]) -> Block:
    """Return evenly spread cases. Every nth one could fall in step with a pattern in the log."""
    count = len(cases["slot"])
    rows = np.arange(count) if count <= len(_SPREAD) else (_SPREAD * count).astype(np.intp)
    sample = {name: cases[name][rows] for name in names}
    return sample | {"stands_for": np.full(len(rows), max(1, count / len(_SPREAD)), np.float32)}


def _can_join(blocks: list[Block], block: Block) -> bool:
    """Tell whether small blocks can take another, which spares Python's time in every pass."""
    if sum(len(part["slot"]) for part in [*blocks, block]) > _LEAST_BLOCK_ROWS:
        return False
    first = blocks[0]
    return first.keys() == block.keys() and all(
        array.dtype == block[name].dtype for name, array in first.items()
    )


def _joined(blocks: list[Block]) -> Block:
    if len(blocks) == 1:
        return blocks[0]
    return {name: np.concatenate([block[name] for block in blocks]) for name in blocks[0]}


def _cases_by_code(column: int, size: int, weights_are_counts: bool, block: Block) -> Array:
    codes = block.get(f"codes{column}")
    if codes is None:
        return np.zeros(size)
    if weights_are_counts:
        return np.bincount(np.asarray(codes), np.asarray(block["weight"]), size)
    counts = np.zeros(size, np.int64)
    tabulating.count_codes(np.asarray(codes), counts)
    return counts


def _numbers(column: Coded, value_numbers: Array) -> Array:
    if column.numbers is not None:
        return column.numbers
    assert column.codes is not None
    numbers: Array = value_numbers[column.codes - 1]
    return numbers
