"""What a metric must declare. The metrics themselves are in `catalog`.

Nothing here has a default that stands for another metric: one that leaves a part out cannot be
built.

The exact curves of many small groups, as arrays with a row for each group.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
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
from scoresweep.engine.span import Tally
from scoresweep.stats.curves.group_curves import group_curves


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
