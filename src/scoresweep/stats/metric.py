"""What a metric must declare. The metrics themselves are in `catalog`.

Nothing here has a default that stands for another metric: one that leaves a part out cannot be
built.

The exact curves of many small groups, as arrays with a row for each group.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from typing import Any, Literal, NamedTuple

import numpy as np

from scoresweep.core.confusion import Confusion, Matrix
from scoresweep.core.costs import Costs
from scoresweep.core.provenance import Provenance
from scoresweep.core.quantities import Range, Traits
from scoresweep.engine.alloc import Array
from scoresweep.engine.group_sweeps import GroupBatch
from scoresweep.engine.grouped_result import GroupedResult
from scoresweep.engine.result import Result
from scoresweep.engine.runs import Run
from scoresweep.engine.span import Tally, find_corners, running_sums


def group_curves(batch: GroupBatch, every_score: bool) -> Iterator[tuple[Array, Tally]]:
    """Yield the numbers of some groups in the batch, and their tallies by group and point.

    A curve that is shorter than its row repeats its last point. Curves of like length go together,
    so that this at most doubles the work. Without `every_score`, a curve has only its corners, the
    point before each, and its highest score.
    """
    group, *flagged = _points(batch, every_score)
    sums: list[Array | None] = []
    for name in ("weight", "amount"):
        for run, ends, index in zip(batch.runs, batch.ends, flagged, strict=False):
            if name == "amount" and name not in run.columns:
                sums.append(None)
            elif (values := run.measure(name)) is None:
                sums.append(index - np.append(0, ends[:-1])[group])
            else:
                sums.append(running_sums(values, ends)[index + group])
    lengths = np.bincount(group)
    ends, octaves = np.cumsum(lengths), np.frexp(lengths)[1]
    for octave in np.unique(octaves):
        some = np.flatnonzero(octaves == octave)
        points = (ends - lengths)[some, None] + np.arange(lengths[some].max())
        yield some, Tally(*sums).pick(np.minimum(points, ends[some, None] - 1))


def _points(batch: GroupBatch, every_score: bool) -> tuple[Array, Array, Array]:
    """Return each point's group, and its index into either run, in order."""
    through, before, level, corner_ends, _ = find_corners(batch.runs, *batch.ends[:2])
    ends, groups = batch.ends[:2], np.arange(len(corner_ends))
    starts = [np.append(0, each[:-1]) for each in ends]
    of_corner = np.repeat(groups, np.diff(corner_ends, prepend=0))
    previous = np.append(0, through)

    # Each negative that ends a tie is a point, with the positives of the corners down to it.
    scores = batch.runs.negatives.scores
    last = np.flatnonzero(np.append(scores[1:] != scores[:-1], True))[: len(scores)]
    if len(last) and not every_score:
        last = last[np.searchsorted(last[:-1], starts[1])]
    past = last + 1
    of_tie = np.searchsorted(ends[1], past)
    reached = np.maximum(previous[np.searchsorted(before, past)], starts[0][of_tie])

    group = np.concatenate([groups, of_corner, of_corner, of_tie, groups])
    positives = np.concatenate([starts[0], previous[:-1], through, reached, ends[0]])
    negatives = np.concatenate([starts[1], before, level, past, ends[1]])
    # This sum rises along each curve, and from each group to the next.
    keys = group + positives + negatives
    order = np.argsort(keys, kind="stable")
    order = order[np.diff(keys[order], prepend=-1) > 0]
    return group[order], positives[order], negatives[order]


class Method:
    """How a metric's uncertainty is found. This one bootstraps all of it.

    A subclass names the parts that it has in closed form; see `inference.methods`.
    """

    def interval_name(self, result: Result) -> str:
        return "bootstrap"

    def test_name(self, result: Result) -> str:
        return "bootstrap"

    def interval(self, result: Result, z: float) -> tuple[float, float]:
        """Return the ends, where `interval_name` is not "bootstrap"."""
        raise NotImplementedError

    def test(self, first: Result, second: Result, z: float) -> tuple[float, float, float]:
        """Return the ends and p of second less first, where `test_name` is not "bootstrap"."""
        raise NotImplementedError

    def standard_error(self, result: Result) -> float | None:
        """Return the standard error, or None to bootstrap it."""
        return None

    def paired_error(self, first: Result, second: Result) -> tuple[float, float] | None:
        """Return that of second less first, and its degrees of freedom; or None to bootstrap it."""
        return None


class Metric(ABC):
    """A metric name, once it has been read. Subclasses are frozen dataclasses."""

    traits: Traits
    method: Method | None
    """None for a figure that is counted, not estimated."""
    rests_on_top_negatives = False
    """Whether the highest few negatives drive its variance, as when it averages precision."""
    rereads = False
    """Whether it reads the source again, so that a saved sweep cannot give it."""

    @property
    def name(self) -> str:
        return self.traits.name

    @property
    def range(self) -> Range:
        """That of its traits, or less where its arguments narrow it."""
        return self.traits.range

    @property
    def has_budget(self) -> bool:
        """Whether it flags a number of rows, not a share, so that each group gets all of it."""
        return False

    @property
    def uses_volume(self) -> bool:
        """Whether it depends on how many rows are flagged, with a label or not."""
        return False

    @property
    def needs(self) -> frozenset[str]:
        """The options on which its value depends."""
        return frozenset(filter(None, [self.traits.needs]))

    @abstractmethod
    def value(self, result: Result) -> float:
        """Return the exact value, in bounded memory; NaN if it is undefined."""

    @abstractmethod
    def of_groups(self, groups: GroupedResult) -> Array:
        """Return `value` for all groups at once."""

    @abstractmethod
    def why_undefined(self, result: Result) -> str:
        """Return why `value` is NaN, as a clause."""

    def in_groups(self, overall: Result) -> "Metric":
        """Return the metric of each group alone, given all rows."""
        return self

    def cells_used(self, result: Result) -> Confusion | None:
        """Return the point whose cells give the value, if there is just one."""
        return None

    def is_optimum(self, result: Result) -> bool:
        """Whether it is the best over all thresholds, and so better than the truth on average."""
        return False

    def few_decisive_rows(self, result: Result) -> str | None:
        """Say so, as a clause, if a handful of rows decide its variance."""
        return None


Carried = Literal["amount"] | Callable[[Run, bool], Array] | None
Payload = tuple[Carried, Carried]
"""What the positives and the negatives add up as their amount: the column, nothing, or a function
of a run and of whether it holds positives."""


class Grid(NamedTuple):
    """The thresholds at which a curve must be counted to give a metric's value."""

    positives: bool = False
    """The positives' scores, where the curve has its corners."""
    negatives: bool = False
    approaches: bool = False
    """The point just before each of those, which flags all that lies above it."""


class Curves(NamedTuple):
    """Several small curves: bootstrap replicates, or groups."""

    flagged: Tally
    """By curve and point, from flagging nothing to flagging everything."""
    provenance: Provenance
    days: Any
    """A number, or a column with each curve's."""
    thresholds: Array | None = None
    """Those of the points between the first and the last, if all curves share them."""

    @property
    def total(self) -> Tally:
        return self.flagged.pick(np.s_[:, -1:])

    def matrix(self, flagged: Tally | None = None) -> Matrix[Any]:
        return Matrix(flagged or self.flagged, self.total, self.provenance.costs, self.days)

    @property
    def reachable(self) -> Array | bool:
        """Which points a threshold can give: not those that move the rows with no score."""
        scale = self.provenance.scale
        if scale.missing is None:
            return True
        assert self.thresholds is not None
        inner = self.thresholds >= scale.lowest
        return np.concatenate([[scale.highest is None], inner, [scale.lowest == -np.inf]])

    def rounded(self, typed: float) -> float:
        return self.provenance.scale.rounded(typed)


class CurveMetric(Metric):
    """A metric with a formula on `Curves`, which gives both its replicates and its groups."""

    method: Method | None = Method()

    @abstractmethod
    def grid(self, costs: Costs | None) -> Grid: ...

    @abstractmethod
    def of_curves(self, curves: Curves) -> Any:
        """Return the value for each curve."""

    def thresholds(self, result: Result) -> Any:
        """Return the thresholds that replicates need beside those of `grid`."""
        return np.empty(0)

    def payload(self, provenance: Provenance) -> Payload:
        return None, None

    def of_groups(self, groups: GroupedResult) -> Array:
        if self.needs_whole_sweep(groups.overall):
            return np.array([self.value(groups[number]) for number in range(len(groups))], float)
        return groups.map(self.of_batch, self.value)

    def needs_whole_sweep(self, result: Result) -> bool:
        """Whether the curves of groups, which have only cells, cannot give its value."""
        return self.uses_volume and result.provenance.has_unknown

    def of_batch(self, batch: GroupBatch, provenance: Provenance, days: Array | None) -> Any:
        """Return the exact value for each of some small groups, which have these days."""
        # Negatives' amounts do not rise evenly between corners.
        every_score = self.grid(provenance.costs).negatives or bool(self.payload(provenance)[1])
        values = np.empty(len(batch.ends[0]))
        for some, flagged in group_curves(batch, every_score):
            own_days = None if days is None else days[some, None]
            values[some] = self.of_curves(Curves(flagged, provenance, own_days))
        return values
