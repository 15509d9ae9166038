"""Gates, which limit how far a metric may move from its baseline, and the checks that they make."""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from datetime import date
from typing import Any, NamedTuple

from scoresweep.core.constraints import Limit
from scoresweep.engine.result import Result
from scoresweep.stats.cannot_fail import Side, why_it_cannot_fail
from scoresweep.stats.checks import Check, PValue, holm
from scoresweep.stats.metric import Metric
from scoresweep.workflows.job.significance import Estimate, Uncertainty, p_value

Key = tuple[tuple[str, Any], ...]
"""A group's columns and values. It is empty for all rows together."""


@dataclass(frozen=True, kw_only=True)
class Gate:
    """One limit of a job's [[gate]] table."""

    name: str
    """The metric, as typed."""
    metric: Metric | None
    """None for psi, which is a figure of a run and its baseline together."""
    limit: float
    on_rise: bool = False
    relative: bool = False
    """Whether the limit is a share of the baseline's value."""
    confidence: float | None = None
    per_group: bool = False
    min_positives: int = 0
    of_all_rows: bool = True
    """False only with `per_group`, where another gate sets the same limit on all rows."""

    def judges(self, key: Key) -> bool:
        return self.per_group if key else self.of_all_rows

    @property
    def side(self) -> Side | None:
        return None if self.metric is None else Side(self.metric, is_floor=not self.on_rise)

    @property
    def needs(self) -> frozenset[str]:
        """The options on which its verdicts depend."""
        names = set(self.metric.needs if self.metric else ())
        if self.per_group:
            names.add("by")
        if self.confidence:
            names.add("cluster")
        return frozenset(names)

    @property
    def counts_misses(self) -> bool:
        """Whether a change in its metric is one in the positives caught. A volume's is not."""
        return bool(self.metric and self.metric.method and not self.metric.traits.is_volume)

    @property
    def comparison(self) -> str:
        return "<=" if self.on_rise else ">="

    def allowed_change(self, baseline: float) -> float:
        """Return the worst change from a baseline's value that passes. A drop is negative."""
        size = self.limit * abs(baseline) if self.relative else self.limit
        return size if self.on_rise else -size

    def to_dict(self) -> dict[str, Any]:
        """Return the gate's keys, as a job file has them."""
        return {
            "metric": self.name,
            "max_rise" if self.on_rise else "max_drop": self.limit,
            "relative": self.relative,
            "confidence": self.confidence,
            "per_group": self.per_group,
            "min_positives": self.min_positives,
        }

    def __str__(self) -> str:
        tested = f" (confidence {self.confidence})" if self.confidence else ""
        limit = f"{self.limit * 100:.10g}%" if self.relative else self.limit
        return f"{self.name} {'rises' if self.on_rise else 'drops'} by at most {limit}{tested}"


class Measurement(NamedTuple):
    """A gate's metric on one group in one run. result.json stores these fields by name."""

    value: float
    caught: float
    positives: float
    """With `caught`, the weighted counts from which extra misses are worked out."""
    undefined: str | None = None
    """Why there is no value."""


class Observation(NamedTuple):
    """A measurement, with what a test of its change needs."""

    measured: Measurement
    estimate: Estimate

    @classmethod
    def of(
        cls,
        measured: Measurement,
        uncertainty: Uncertainty | None,
        days: frozenset[date],
        counted: bool,
    ) -> "Observation":
        uncertainty = uncertainty or Uncertainty(math.nan)
        return cls(measured, Estimate(measured.value, uncertainty, days, counted))


BaselineObservations = Mapping[Key, Observation | str]
"""A text stands for a group that is not to be judged, and says why."""


def gate_checks(
    gate: Gate,
    baseline: BaselineObservations,
    current: Mapping[Key, Observation],
    cannot_fail: str | None = None,
) -> list[Check]:
    """Return a gate's check of all rows, and of each group that either run has.

    They share the gate's error rate.
    """
    keys = list({**baseline, **current})
    p_values = holm([_p_value(gate, baseline.get(key), current.get(key)) for key in keys])
    name = str(gate)
    subject = {"metric": gate.name}
    counts_misses = gate.counts_misses
    checks = []
    for key, adjusted_p_value in zip(keys, p_values, strict=True):
        before = baseline.get(key, "the group is new")
        now = current.get(key)
        why_not_judged, why_undefined = _what_is_missing(key, before, now)
        if why_undefined and key and _could_vanish_by_chance(gate, before, len(keys)):
            why_not_judged = f"{why_undefined}, but it had too few rows to tell that from chance"
        baseline_value = _value(before)
        checks.append(
            Check(
                name,
                _value(now),
                Limit(name, gate.comparison, gate.allowed_change(baseline_value)),
                key=dict(key),
                subject=subject,
                why_not_judged=why_not_judged,
                why_undefined=why_undefined,
                why_it_cannot_fail=cannot_fail,
                baseline=baseline_value,
                evidence=PValue(adjusted_p_value, gate.confidence) if gate.confidence else None,
                extra_missed=_extra_missed(before, now) if counts_misses else math.nan,
            )
        )
    return checks


def why_gate_cannot_fail(
    gate: Gate, sides: Collection[Side], result: Result, baseline: BaselineObservations
) -> str | None:
    """Return why a gate could not catch a regression in any group. The baseline may be empty."""
    metric = gate.metric
    if metric is None:
        return None
    starts = [value for value in map(_value, baseline.values()) if math.isfinite(value)]
    if not starts and not gate.relative:
        # With no baseline yet, take the one that leaves the metric most room.
        starts = [metric.range.low if gate.on_rise else metric.range.high]
    worst_allowed = [start + gate.allowed_change(start) for start in starts]
    tightest = min if gate.on_rise else max
    limit = Limit(str(gate), gate.comparison, tightest(worst_allowed, default=math.nan))
    return why_it_cannot_fail(metric, limit, sides, [result])


def _what_is_missing(
    key: Key, before: Observation | str, now: Observation | None
) -> tuple[str | None, str | None]:
    """Return a check's `why_not_judged` and `why_undefined`."""
    if isinstance(before, str):
        return before, None
    if not math.isfinite(before.measured.value):
        why = f"the baseline has no value: {before.measured.undefined or 'it is infinite'}"
        return (why, None) if key else (None, why)
    if now is None:
        return None, "the group has vanished"
    if math.isnan(now.measured.value):
        return None, now.measured.undefined
    return None, None


def _could_vanish_by_chance(gate: Gate, before: Observation | str, tests: int) -> bool:
    """Whether a gate with `confidence` lacks evidence against a group that has no value now.

    If nothing has changed, each of its rows is as likely to fall in either run.
    """
    if gate.confidence is None or isinstance(before, str):
        return False
    rows = before.estimate.uncertainty.trials
    if math.isnan(rows) and before.estimate.counted:
        rows = before.measured.positives
    return bool(tests * 0.5**rows > 1 - gate.confidence)


def _value(observation: Observation | str | None) -> float:
    return observation.measured.value if isinstance(observation, Observation) else math.nan


def _p_value(gate: Gate, before: Observation | str | None, now: Observation | None) -> float:
    if not (gate.confidence and isinstance(before, Observation) and now is not None):
        return math.nan
    if not math.isfinite(before.measured.value + now.measured.value):
        return math.nan
    if gate.on_rise:
        return p_value(higher=now.estimate, lower=before.estimate)
    return p_value(higher=before.estimate, lower=now.estimate)


def _extra_missed(before: Observation | str, now: Observation | None) -> float:
    """Return how many more of this run's positives the baseline's recall would have caught."""
    if isinstance(before, str) or not before.measured.positives:
        return math.nan
    if now is None or not now.measured.positives:
        return before.measured.caught
    expected = before.measured.caught * now.measured.positives / before.measured.positives
    extra = expected - now.measured.caught
    # Weighted counts of the same rows agree only to 1e-12 of their total.
    return 0.0 if abs(extra) <= 1e-12 * now.measured.positives else extra
