"""The mean of any metric over the groups of `by`."""

import math
from dataclasses import dataclass, replace

import numpy as np

from scoresweep.core.errors import InputError
from scoresweep.core.quantities import Range, Traits
from scoresweep.engine.alloc import Array
from scoresweep.engine.grouped_result import GroupedResult
from scoresweep.engine.result import Result
from scoresweep.stats.metric import Metric

UNDEFINED_IN_EVERY_GROUP = "it is undefined in every group"


@dataclass(frozen=True)
class GroupMean(Metric):
    """`group_mean(roc_auc)`. In one group alone, it is that group's value."""

    metric: Metric
    method = None
    why_no_interval = "is a mean over groups"

    @property
    def traits(self) -> Traits:  # type: ignore[override]
        return mean_traits(self.metric.traits)

    @property
    def rereads(self) -> bool:  # type: ignore[override]
        return self.metric.rereads

    @property
    def range(self) -> Range:
        return self.metric.range

    @property
    def has_budget(self) -> bool:
        return self.metric.has_budget

    @property
    def uses_volume(self) -> bool:
        return self.metric.uses_volume

    @property
    def needs(self) -> frozenset[str]:
        return self.metric.needs | {"by"}

    def value(self, result: Result) -> float:
        if result.split is None:
            raise no_groups(self.name)
        groups = GroupedResult(result, *result.split)
        rows = groups.volume if result.frequency else groups.counts["rows"]
        return mean_where_defined(self.of_groups(groups), rows)

    def of_groups(self, groups: GroupedResult) -> Array:
        return self.metric.of_groups(groups)

    def in_groups(self, overall: Result) -> Metric:
        return self.metric.in_groups(overall)

    def why_undefined(self, result: Result) -> str:
        return UNDEFINED_IN_EVERY_GROUP


def no_groups(name: str) -> InputError:
    return InputError(
        f"{name} needs the groups of `by` (--by), and there are none here. A result has none if it "
        "is one group's or one class's, or is saved, merged or closed."
    )


def mean_traits(traits: Traits) -> Traits:
    """Return the traits of a metric's mean over the groups."""
    return replace(traits, name=f"group_mean({traits.name})")


def mean_where_defined(values: Array, rows: Array) -> float:
    """Return the mean of the groups' values that are not NaN, weighted by their rows."""
    defined = ~np.isnan(values)
    if not defined.any():
        return math.nan
    return float(np.average(values[defined], weights=rows[defined]))
