"""Turn a job file's [[gate]] tables into gates, and refuse limits that cannot be meant."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from scoresweep.core.available_inputs import AvailableInputs
from scoresweep.core.constraints import Constraint
from scoresweep.core.errors import InputError
from scoresweep.core.scalars import check_level
from scoresweep.stats.metrics.parser import (
    parse_estimate,
    parse_metric,
)
from scoresweep.workflows.job.gates import Gate
from scoresweep.workflows.job.job_file import GATE, checked_keys, within
from scoresweep.workflows.job.manifest import spelling


def read_gates(
    table: Mapping[str, Any], available: AvailableInputs, budget: Constraint | None, grouped: bool
) -> list[Gate]:
    """Return a gate for each of a table's limits."""
    keys = checked_keys(table, GATE, "metric")
    limits = [key for key in ("max_drop", "max_rise") if key in keys]
    if not limits:
        raise InputError("Give `max_drop` or `max_rise`, or both.")
    for key in (*limits, "min_positives"):
        if not 0 <= keys.get(key, 0) < math.inf:
            raise InputError(f"`{key}` must be finite and at least 0, not {keys[key]}.")
    if "confidence" in keys:
        check_level("confidence", keys["confidence"], above=0.5)
    if keys.get("per_group") and not grouped:
        raise InputError("`per_group` needs groups. Name their columns in `by`.")
    with within("`metric`"):
        if spelling(keys["metric"]) == "psi":
            _check_psi_keys(keys)
            metric = None
        elif "confidence" in keys:
            metric = parse_estimate(keys["metric"], available, budget)
        else:
            metric = parse_metric(keys["metric"], available, budget)
    gates = [
        Gate(
            name=keys["metric"].strip(),
            metric=metric,
            limit=keys[key],
            on_rise=key == "max_rise",
            relative=keys.get("relative", False),
            confidence=keys.get("confidence"),
            per_group=keys.get("per_group", False),
            min_positives=keys.get("min_positives", 0),
        )
        for key in limits
    ]
    for gate in gates:
        _check_not_in_percent(gate)
    return gates


def with_all_rows_once(gates: list[Gate]) -> list[Gate]:
    """Leave all rows out of each gate with `per_group` whose limit another gate sets on them."""

    def has_twin(gate: Gate) -> bool:
        return any(
            str(other) == str(gate) and other.min_positives <= gate.min_positives
            for other in gates
            if not other.per_group
        )

    return [
        replace(gate, of_all_rows=False) if gate.per_group and has_twin(gate) else gate
        for gate in gates
    ]


def _check_psi_keys(keys: Mapping[str, Any]) -> None:
    for key in ("confidence", "max_drop", "relative"):
        if keys.get(key, False) is not False:  # A limit of 0 counts as given.
            raise InputError(
                f"A gate on psi takes no `{key}`: psi is a distance from the baseline, and so is 0 "
                "there. Give only a limit, such as max_rise = 0.1."
            )


def _check_not_in_percent(gate: Gate) -> None:
    """Refuse a limit such as 5, where only 0.05 can have been meant."""
    metric, size = gate.metric, gate.limit
    if metric is None or size < 1:
        return
    if not gate.relative and metric.traits.range.is_share:
        key = "max_rise" if gate.on_rise else "max_drop"
        raise InputError(
            f"{metric.name} lies between 0 and 1, so a `{key}` of {size:g} could never fail. "
            f"For {size:g} points, write {size / 100:g}."
        )
    if gate.relative and not gate.on_rise and metric.range.low >= 0:
        raise InputError(
            f"{metric.name} is never negative, so a relative `max_drop` of {size:g} could "
            f"never fail. For {size:g}%, write {size / 100:g}."
        )
