"""What is asked of an evaluation: which figures to show, and which requirements to judge."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, Self

from scoresweep.core.available_inputs import AvailableInputs
from scoresweep.core.scalars import listed
from scoresweep.core.score_scale import ScoreScale
from scoresweep.stats.inference.intervals import IntervalSettings
from scoresweep.stats.metrics.parser import check_names
from scoresweep.workflows.result import Thresholds


@dataclass(frozen=True)
class Question:
    """The arguments of `evaluate` that choose its figures, and not its rows."""

    thresholds: tuple[float, ...] | None = None
    """None stands for 0.5, if all scores lie in [0, 1]."""
    at: str | None = None
    metrics: tuple[str, ...] = ()
    intervals: IntervalSettings | None = None
    require: tuple[str, ...] = ()
    strict: bool = False

    def amended(
        self,
        thresholds: Thresholds = None,
        at: str | None = None,
        metrics: Iterable[str] = (),
        intervals: bool | str = False,
        require: Iterable[str] = (),
        strict: bool = False,
    ) -> Self:
        """Return this question, with each argument that a caller gave in place of its own."""
        given: dict[str, Any] = {}
        if thresholds is not None:
            given["thresholds"] = tuple(listed(thresholds))
        if at is not None:
            given["at"] = at
        if names := tuple(listed(metrics)):
            given["metrics"] = names
        if intervals:
            method = intervals if isinstance(intervals, str) else None
            given["intervals"] = IntervalSettings(method=method)
        if requirements := tuple(listed(require)):
            given["require"] = requirements
        if strict:
            given["strict"] = True
        return replace(self, **given) if given else self

    def check(self, available: AvailableInputs) -> None:
        """Refuse now what would otherwise fail after all the reading."""
        for threshold in self.thresholds or ():
            if threshold is not None:  # None flags nothing
                ScoreScale().rounded(threshold)
        check_names(available, self.metrics, self.require, at=self.at)
