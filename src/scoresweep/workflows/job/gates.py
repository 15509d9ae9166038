"""Gates: limits on how far a metric may move from its baseline.

Whether a change between two runs is more than chance.

Gates on psi, which is a figure of a run and its baseline together.
"""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from typing import Any, NamedTuple

from scoresweep.core.constraints import Limit
from scoresweep.core.scalars import json_number
from scoresweep.engine.result import Result
from scoresweep.stats.cannot_fail import Side, beyond_scores, out_of_range, wrong_way
from scoresweep.stats.checks import holm, past_limit
from scoresweep.stats.curves.psi import Reference
from scoresweep.stats.inference.distributions import student_tail
from scoresweep.stats.metric import Metric


class Uncertainty(NamedTuple):
    standard_error: float
    trials: float = math.nan
    """For a proportion, the number of independent rows that would vary as much."""


class Estimate(NamedTuple):
    value: float
    uncertainty: Uncertainty
    days: frozenset[date]
    counted: bool
    """Whether the rows are independent and unweighted, so that `trials` is known exactly."""


def p_value(higher: Estimate, lower: Estimate) -> float:
    """Return the chance that one would lie so far above the other if nothing had changed.

    It is NaN if either has too few rows for a standard error.
    """
    gap = higher.value - lower.value
    (first, m), (second, n) = higher.uncertainty, lower.uncertainty
    if math.isfinite(m + n):
        # A proportion's own error shrinks to nothing at 0 and 1, and it moves in steps. Without
        # the pooled share and the half step, small groups would fail too often.
        share = (m * higher.value + n * lower.value) / (m + n)
        first, second = (math.sqrt(share * (1 - share) / trials) for trials in (m, n))
        gap -= (1 / m + 1 / n) / 2
    unshared = 1 - _overlap(higher.days, lower.days)
    error = math.sqrt((first - second) ** 2 + 2 * unshared * first * second)
    if not error > 0:
        return math.nan if error else float(gap <= 0)
    if math.isfinite(m + n) and not (higher.counted and lower.counted):
        return student_tail(gap / error, max(m + n - 2, 1))
    return math.erfc(gap / error / math.sqrt(2)) / 2


def _overlap(first: frozenset[date], second: frozenset[date]) -> float:
    """Return the correlation between the means over two sets of like, independent days."""
    return len(first & second) / math.sqrt(len(first) * len(second)) if first and second else 0.0


Key = tuple[tuple[str, Any], ...]
"""A group's columns and values; empty for all rows together."""


@dataclass(frozen=True, kw_only=True)
class Gate:
    name: str
    """The metric, as typed."""
    metric: Metric | None
    """None for psi, which no one result has."""
    limit: float
    on_rise: bool = False
    relative: bool = False
    """Whether the limit is a share of the baseline's value."""
    confidence: float | None = None
    per_group: bool = False
    min_positives: int = 0

    @property
    def needs(self) -> frozenset[str]:
        """The options on which its verdicts depend."""
        own = {"by": self.per_group, "cluster": self.confidence}
        used = frozenset(name for name, used in own.items() if used)
        return used | self.metric.needs if self.metric else used

    @property
    def counts_misses(self) -> bool:
        """Whether a change in it is one in the positives caught. That of a volume is not."""
        return bool(self.metric and self.metric.method and not self.metric.traits.is_volume)

    def allowed(self, baseline: float) -> float:
        """Return how far it lets the metric move from a baseline's value."""
        return self.limit * abs(baseline) if self.relative else self.limit

    def to_dict(self) -> dict[str, Any]:
        """Return the gate's keys, as a job file has them."""
        keys = "relative", "confidence", "per_group", "min_positives"
        others = {key: getattr(self, key) for key in keys}
        return {
            "metric": self.name,
            f"max_{'rise' if self.on_rise else 'drop'}": self.limit,
        } | others

    def __str__(self) -> str:
        tested = f" (confidence {self.confidence})" if self.confidence else ""
        limit = f"{self.limit * 100:.10g}%" if self.relative else self.limit
        return f"{self.name} {'rises' if self.on_rise else 'drops'} by at most {limit}{tested}"


class Measurement(NamedTuple):
    """A gate's metric on one group in one run."""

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
        return cls(
            measured, Estimate(measured.value, uncertainty or Uncertainty(math.nan), days, counted)
        )


Observations = Mapping[Key, Observation | str]
"""A text stands for a group that is not to be judged, and says why."""


def judge(gate: Gate, baseline: Observations, current: Observations) -> list[dict[str, Any]]:
    """Return an entry of "requirements" for each group that either run has."""
    pairs = {key: (baseline.get(key), current.get(key)) for key in {**baseline, **current}}
    chances = holm([_chance(gate, *pair) for pair in pairs.values()])
    entries = []
    for (key, (before, now)), chance in zip(pairs.items(), chances, strict=True):
        passed, reason = _outcome(gate, before, now, chance)
        entry = {
            "requirement": str(gate),
            "metric": gate.name,
            **({"key": dict(key)} if key else {}),
            "value": _value(now),
            "baseline": _value(before),
            "change": _value(now) - _value(before),
            **({"p_value": chance} if gate.confidence else {}),
            "extra_missed": _extra_missed(before, now) if gate.counts_misses else math.nan,
            "passed": passed,
            **({"reason": reason} if reason else {}),
            **({"within_chance": True} if passed and reason else {}),
        }
        entries.append({name: json_number(value) for name, value in entry.items()})
    return entries


def why_blind(
    gate: Gate, gates: Iterable[Gate], result: Result, baselines: Sequence[float]
) -> str | None:
    """Say why a gate could not catch a regression from any of these baselines' values."""
    if (metric := gate.metric) is None:
        return None
    sides = [Side(each.metric, not each.on_rise) for each in gates if each.metric]
    low, high, _ = metric.range
    sign, comparison = (1, "<=") if gate.on_rise else (-1, ">=")
    # With no baseline yet, take the one that leaves the metric most room.
    starts = baselines or [low if gate.on_rise else high] * (not gate.relative)
    ends = [each + sign * gate.allowed(each) for each in starts]
    tightest = (min if gate.on_rise else max)(ends, default=math.nan)
    return (
        wrong_way(Side(metric, not gate.on_rise), sides)
        or beyond_scores(metric, result)
        or out_of_range(metric, Limit(str(gate), comparison, tightest))
    )


def _value(observation: Observation | str | None) -> float:
    return observation.estimate.value if isinstance(observation, Observation) else math.nan


def _chance(gate: Gate, before: Observation | str | None, now: Observation | str | None) -> float:
    if not (gate.confidence and isinstance(before, Observation) and isinstance(now, Observation)):
        return math.nan
    if not math.isfinite(_value(before) + _value(now)):
        return math.nan
    higher, lower = (now, before) if gate.on_rise else (before, now)
    return p_value(higher.estimate, lower.estimate)


def _outcome(
    gate: Gate, before: Observation | str | None, now: Observation | str | None, chance: float
) -> tuple[bool | None, str | None]:
    if not isinstance(before, Observation):
        return None, before or "the group is new"
    if not math.isfinite(old := _value(before)):
        why = f"the baseline has no value: {before.measured.undefined or 'it is infinite'}"
        return None if gate.per_group else False, why
    if not isinstance(now, Observation):
        return False, "the group has vanished"
    if math.isnan(new := _value(now)):
        return False, now.measured.undefined
    worse, limit = new - old if gate.on_rise else old - new, gate.allowed(old)
    # 0.4 - 0.35 is a little over 0.05 in floats, and a change of just the limit is allowed.
    if worse <= limit + 4 * math.ulp(max(abs(old), limit)):
        return True, None
    if gate.confidence is None or math.isinf(worse):
        return False, None
    return past_limit(chance, gate.confidence)


def _extra_missed(before: Observation | str | None, now: Observation | str | None) -> float:
    """Return how many more of today's positives the baseline's recall would have caught."""
    if not isinstance(before, Observation) or not before.measured.positives:
        return math.nan
    if not isinstance(now, Observation) or not now.measured.positives:
        return before.measured.caught
    expected = before.measured.caught * now.measured.positives / before.measured.positives
    # Weighted counts of the same rows agree only to 1e-12 of their total.
    return (
        0.0
        if abs(expected - now.measured.caught) <= 1e-12 * now.measured.positives
        else expected - now.measured.caught
    )


def observed(result: Result, reference: Reference | None) -> Observation:
    """Return a result's psi, as a gate compares it. A new group has no reference."""
    value, why = math.nan if reference is None else reference.psi(result), None
    if math.isnan(value):
        why = "its scores fill only one bin" if result.distinct_scores else "no row has a score"
    # With no positives, no misses are put down to it.
    return Observation.of(Measurement(value, math.nan, 0, why), None, frozenset(), True)
