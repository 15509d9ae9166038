"""What a metric must declare. The metrics themselves are in `stats.metrics`.

The value, the values of groups and the reason for being undefined are all abstract, so a metric
that leaves one out cannot be built.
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
    """How a metric's uncertainty is estimated. This base class leaves it all to the bootstrap.

    A subclass overrides the parts that it has in closed form; see `inference.methods`.
    """

    def interval_name(self, result: Result) -> str:
        return "bootstrap"

    def test_name(self, result: Result) -> str:
        return "bootstrap"

    def interval(self, result: Result, z: float) -> tuple[float, float]:
        """Return the interval's ends. It is called unless `interval_name` is "bootstrap"."""
        raise NotImplementedError

    def test(self, first: Result, second: Result, z: float) -> tuple[float, float, float]:
        """Return the interval's ends and the p-value of the second value minus the first.

        It is called unless `test_name` is "bootstrap".
        """
        raise NotImplementedError

    def standard_error(self, result: Result) -> float | None:
        """Return the standard error, or None to bootstrap it."""
        return None

    def paired_error(self, first: Result, second: Result) -> tuple[float, float] | None:
        """Return the standard error of the difference, and its degrees of freedom.

        None leaves them to the bootstrap.
        """
        return None

    def row_effect(self, result: Result) -> float:
        """Return how far one effective row can move the value. It is called where `test` is."""
        raise NotImplementedError


class Metric(ABC):
    """A metric, as parsed from its name. Subclasses are frozen dataclasses."""

    traits: Traits
    method: Method | None
    """It is None for a figure that has no interval."""
    why_no_interval = "is counted, not estimated"
    """What a message says of it, if it has no method."""
    averages_precision = False
    """Whether it is a mean of precisions, all of which one high negative would lower."""
    rereads = False
    """Whether it reads the source again, so that a saved sweep cannot give it."""

    @property
    def name(self) -> str:
        return self.traits.name

    @property
    def range(self) -> Range:
        """The values that it can take. Its arguments may narrow those of its traits."""
        return self.traits.range

    @property
    def has_budget(self) -> bool:
        """Whether it flags a number of rows, not a share, so that each group flags as many."""
        return False

    @property
    def uses_volume(self) -> bool:
        """Whether it depends on how many rows are flagged, with a label or not."""
        return False

    @property
    def needs(self) -> frozenset[str]:
        """The options on which its value depends."""
        return frozenset([self.traits.needs] if self.traits.needs else [])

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
        """Return the metric to apply to one group alone, given the result of all rows."""
        return self

    def cells_used(self, result: Result) -> Confusion | None:
        """Return the point whose cells give the value, if there is just one."""
        return None

    def is_optimum(self, result: Result) -> bool:
        """Whether it is the best over all thresholds, and so better than the truth on average."""
        return False


Carried = Literal["amount"] | Callable[[Run, bool], Array] | None
"""What one class adds up in the place of its amount: the column itself, nothing, or a function.

The function takes a run and whether it holds positives, and returns a value for each entry.
"""

Payload = tuple[Carried, Carried]
"""What the positives carry, and what the negatives carry."""


class Grid(NamedTuple):
    """The thresholds at which a curve must be counted to give a metric's value."""

    positives: bool = False
    """The positives' scores, where the curve has its corners."""
    negatives: bool = False
    """The negatives' scores."""
    approaches: bool = False
    """The point just before each of those, which flags all that lies above it."""


class Curves(NamedTuple):
    """Several small curves: bootstrap replicates, or groups."""

    flagged: Tally
    """The tallies by curve and point, from flagging nothing to flagging everything."""
    provenance: Provenance
    days: Any
    """The days that have rows: one number, or a column with one for each curve."""
    thresholds: Array | None = None
    """The thresholds of the points between the first and the last, if all curves share them."""

    @property
    def total(self) -> Tally:
        return self.flagged.pick(np.s_[:, -1:])

    def matrix(self, flagged: Tally | None = None) -> Matrix[Any]:
        return Matrix(flagged or self.flagged, self.total, self.provenance.costs, self.days)

    @property
    def reachable(self) -> Array | bool:
        """Which points a threshold can give. No threshold moves the rows that have no score."""
        scale = self.provenance.scale
        if scale.missing is None:
            return True
        assert self.thresholds is not None
        can_flag_nothing = scale.highest is None
        can_flag_everything = scale.lowest == -np.inf
        inner = self.thresholds >= scale.lowest
        return np.concatenate([[can_flag_nothing], inner, [can_flag_everything]])

    def rounded(self, typed: float) -> float:
        """Return a typed threshold on the sweep's scale."""
        return self.provenance.scale.rounded(typed)


class CurveMetric(Metric):
    """A metric with a formula on `Curves`, which gives both its replicates and its groups."""

    method: Method | None = Method()

    @abstractmethod
    def grid(self, costs: Costs | None) -> Grid:
        """Return the kinds of threshold at which a curve must be counted."""

    @abstractmethod
    def of_curves(self, curves: Curves) -> Any:
        """Return the value for each curve."""

    def merits(self, curves: Curves) -> Array:
        """Return the value at each point of each curve, signed so that more is better.

        It is -inf at a point that does not qualify. It is called if the metric `is_optimum`.
        """
        raise NotImplementedError

    def thresholds(self, result: Result) -> Any:
        """Return the thresholds that replicates need beside those of `grid`."""
        return np.empty(0)

    def payload(self, provenance: Provenance) -> Payload:
        """Return what each class must add up beside its weight."""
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
        _, negatives_carry = self.payload(provenance)
        every_score = self.grid(provenance.costs).negatives or negatives_carry is not None
        values = np.empty(len(batch.ends[0]))
        for groups, flagged in group_curves(batch, every_score):
            group_days = None if days is None else days[groups, None]
            values[groups] = self.of_curves(Curves(flagged, provenance, group_days))
        return values
