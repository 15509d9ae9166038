"""The internal result of many classes: what was counted across them, and each one's own result."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, TypeVar

import numpy as np
import pyarrow as pa

from scoresweep.core import progress
from scoresweep.core.confusion import Matrix
from scoresweep.core.errors import InputError
from scoresweep.core.provenance import Provenance
from scoresweep.engine.alloc import Array
from scoresweep.engine.budget import Budget
from scoresweep.engine.cautions import FEW_ROWS
from scoresweep.engine.grouped_result import GroupedResult
from scoresweep.engine.result import Result
from scoresweep.engine.runs import Run, Runs
from scoresweep.engine.span import Tally
from scoresweep.engine.sweep import Sweep
from scoresweep.engine.threads import parallel_map
from scoresweep.scan.classes.codes import NO_CLASS, listing
from scoresweep.scan.classes.counts import ClassCounts, weight_of
from scoresweep.scan.columns.label_text import canonical

T = TypeVar("T")


class _ClassTotals(NamedTuple):
    """Arrays with a column for each class. Their lines hold rows, weights and squared weights."""

    tp: Array
    fn: Array
    fp: Array
    tn: Array


class ClassGroups(NamedTuple):
    """The groups of `by`, by number, in the order of their keys."""

    keys: pa.Table
    counts: ClassCounts
    codes: Array
    """Each group's code in `counts`."""
    provenances: list[Provenance]
    scored: list[GroupedResult]
    """Each class's groups, if there are scores."""


@dataclass(frozen=True)
class ClassesResult:
    counts: ClassCounts
    scored: list[Result]
    """Empty where there are only hard predictions."""
    provenance: Provenance
    threshold: float | list[float] | None
    """Where several labels are flagged, if scores decide that: one for all, or one for each."""
    budget: Budget
    groups: ClassGroups | None = None

    def __post_init__(self) -> None:
        if not self.counts.cells.sums[:2].sum() < 1e300:
            raise InputError("The weights add up to more than 1e300. Scale them down.")

    @property
    def classes(self) -> list[Any]:
        return self.counts.codes.classes

    @property
    def multilabel(self) -> bool:
        return self.counts.multilabel

    @property
    def rows(self) -> int:
        return int(self._total[0])

    @property
    def positives(self) -> Array:
        """Each class's rows, whatever their weights."""
        rows: Array = (self._cells.tp[0] + self._cells.fn[0]).astype(np.int64)
        return rows

    @property
    def unknown(self) -> Array:
        """The rows in which each of several labels is not known."""
        rows: Array = self._unknown[0].astype(np.int64)
        return rows

    @property
    def volume(self) -> float:
        """The rows, with a frequency weight counted as so many."""
        is_frequency = self.provenance.weight_kind == "frequency"
        return float(weight_of(self._total)) if is_frequency else self.rows

    def group(self, number: int) -> "ClassesResult":
        """Return the result of one group's rows."""
        groups = self.groups
        assert groups is not None
        return replace(
            self,
            counts=groups.counts.of_group(int(groups.codes[number])),
            scored=[of_class[number] for of_class in groups.scored],
            provenance=groups.provenances[number],
            groups=None,
        )

    def each_group(self) -> Iterator["ClassesResult"]:
        return map(self.group, range(0 if self.groups is None else len(self.groups.keys)))

    @cached_property
    def total(self) -> Tally:
        """The weight of each class, and of its rest."""
        tp, fn, fp, tn = map(weight_of, self._cells)
        return Tally(tp + fn, fp + tn)

    @cached_property
    def flagged(self) -> Tally:
        """What is predicted as each class, rightly and wrongly."""
        return Tally(weight_of(self._cells.tp), weight_of(self._cells.fp))

    def point(self, summed: bool = False) -> Matrix[Any]:
        """Return each class's confusion against the rest, or with `summed` the sum of those."""
        flagged, total = self.flagged, self.total
        if summed:
            flagged = Tally(flagged.tp.sum(), flagged.fp.sum())
            total = Tally(total.tp.sum(), total.fp.sum())
        return Matrix(flagged, total, None, self.provenance.days)

    def matrix(self) -> Array:
        """Return the weight of each true class, by line, and predicted class."""
        if self.multilabel:
            raise InputError(
                "Rows with several labels have no single confusion matrix. `table()` has each "
                "class's counts."
            )
        cells = self.counts.cells
        matrix = np.zeros((len(self.classes), len(self.classes)), cells.weight.dtype)
        matrix[cells.first, cells.second] = cells.weight
        return matrix

    def __getitem__(self, number: int) -> Result:
        """Return a class's result against the rest. Hard predictions score 1 and 0."""
        if self.scored:
            return self.scored[number]
        cells = self._cells
        positives = _run_of_predictions(cells.tp[:, number], cells.fn[:, number])
        negatives = _run_of_predictions(cells.fp[:, number], cells.tn[:, number])
        provenance = replace(self.provenance, positive=str(canonical(self.classes[number])))
        return Result(
            Sweep.of(Runs(positives, negatives).load(), self.budget.workspace), provenance
        )

    def map(self, task: Callable[[Result], T], numbers: Iterable[int] | None = None) -> list[T]:
        """Return what a task finds in the result of each class, or of these."""
        chosen = range(len(self.classes)) if numbers is None else numbers
        # A sweep of several spans uses the threads itself.
        is_small = not self.scored or len(self.scored[0].sweep) == 1
        threads = self.budget.threads if is_small else 1
        with progress.silenced():
            return parallel_map(lambda number: task(self[number]), chosen, threads)

    @cached_property
    def pooled(self) -> Result:
        """The result of all (row, class) pairs together."""
        from scoresweep.engine.saved.merging import merge_results

        parts = (self[number] for number in range(len(self.classes)))
        alike = (replace(part, provenance=replace(part.provenance, positive="1")) for part in parts)
        merged = merge_results(alike, None, self.budget, allow_overlap=True)
        provenance = replace(self[0].provenance, score_type=merged.provenance.score_type)
        return replace(merged, provenance=provenance)

    @property
    def warnings(self) -> list[str]:
        warnings = self.provenance.all_warnings
        rows = self.positives
        absent = rows == 0
        if absent.any():
            warnings.append(
                f"No row is of {self.named(absent)}, so some figures are undefined, and means over "
                "the classes leave those out."
            )
        few = (rows > 0) & (rows < FEW_ROWS)
        if few.any():
            warnings.append(
                f"Under {FEW_ROWS} rows are of {self.named(few)}: too few to conclude anything."
            )
        areas = np.array([result.sweep.summary.roc_auc for result in self.scored])
        if self.scored and (chance := (areas <= 0.5) & (rows >= FEW_ROWS)).any():
            warnings.append(
                f"roc_auc is no better than chance for {self.named(chance)}: are the scores in the "
                "order of the classes? See classes (--class)."
            )
        if self.scored and (areas == 1).all():
            warnings.append(
                "roc_auc is exactly 1 for every class: is there leakage from the label, or are "
                "these training rows?"
            )
        if not self.scored and not self.flagged.tp.any():
            warnings.append("No prediction is right: are the classes spelt alike in both columns?")
        return warnings

    @property
    def probabilities(self) -> bool:
        return all(result.probabilities for result in self.scored)

    def named(self, which: Array) -> str:
        """Return "the class 'a'" or "the classes 'a', 'b'", for a mask of them."""
        classes = [self.classes[number] for number in np.flatnonzero(which)]
        noun = "classes" if len(classes) > 1 else "class"
        return f"the {noun} {listing(classes)}"

    def close(self) -> None:
        """Free the rows, and any spill files."""
        vars(self).pop("pooled", None)
        for result in self.scored:
            result.sweep.close()
        if self.groups is not None:
            self.groups.scored[:] = [of_class.closed() for of_class in self.groups.scored]

    @cached_property
    def _total(self) -> Array:
        counts = self.counts
        total: Array = (counts.cells if counts.ranks is None else counts.ranks).sums.sum(axis=1)
        return total

    @cached_property
    def _unknown(self) -> Array:
        sums = np.zeros((len(self._total), len(self.classes)))
        if (unknown := self.counts.unknown) is not None:
            sums[:, unknown.first] = unknown.sums
        return sums

    @cached_property
    def _cells(self) -> _ClassTotals:
        true, predicted, sums, _ = self.counts.cells

        def by_class(classes: Array, chosen: Array) -> Array:
            chosen = chosen & (classes != NO_CLASS)
            lines = [np.bincount(classes[chosen], line[chosen], len(self.classes)) for line in sums]
            return np.array(lines, np.float64)

        right = true == predicted
        tp = by_class(true, right)
        fn = by_class(true, ~right)
        fp = by_class(predicted, ~right)
        with np.errstate(invalid="ignore"):  # squares of weights may be infinite
            tn = np.maximum(self._total[:, None] - (tp + fn + fp + self._unknown), 0)
        return _ClassTotals(tp, fn, fp, np.where(tn[0] > 0, tn, 0))


def _run_of_predictions(flagged: Array, cleared: Array) -> Run:
    """Return a run with the scores 1 and 0, from one column of two of the `_ClassTotals`."""
    sums = np.column_stack([flagged, cleared])
    has_rows = sums[0] > 0
    rows, *weights = sums[:, has_rows].copy()
    columns = {"rows": rows.astype(np.int64), **dict(zip(("weight", "w2"), weights, strict=False))}
    return Run(np.array([1.0, 0.0])[has_rows], columns)
