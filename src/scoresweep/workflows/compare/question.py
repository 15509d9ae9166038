"""What a comparison is asked: its metrics, its ceiling and its requirements. It needs no data."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from scoresweep.core.constraints import Constraint
from scoresweep.core.options import AvailableInputs
from scoresweep.core.scalars import listed
from scoresweep.stats.metric import Metric
from scoresweep.stats.metrics.parser import (
    Requirement,
    parse_alert_budget,
    parse_change,
    parse_estimate,
)


@dataclass(frozen=True)
class Questions:
    metrics: Mapping[str, Metric]
    """By name, as typed. Those of the requirements are among them."""
    ceiling: Constraint | None
    requirements: tuple[Requirement, ...]


def read_questions(
    available: AvailableInputs,
    names: Iterable[str] | None,
    at: str | None = None,
    require: Iterable[str] | None = None,
) -> Questions:
    ceiling = None if at is None else parse_alert_budget(at, available)
    typed = ([] if names is None else listed(names)) or _usual(available, ceiling is not None)
    metrics = {name: parse_estimate(name, available, ceiling) for name in typed}
    texts = [] if require is None else listed(require)
    requirements = tuple(parse_change(text, available, ceiling) for text in texts)
    for each in requirements:
        if each.metric not in metrics.values():
            metrics[each.name] = each.metric
    return Questions(metrics, ceiling, requirements)


def _usual(available: AvailableInputs, has_ceiling: bool) -> list[str]:
    money = ["amount_recall"] * ("amount" in available) + ["cost"] * ("costs" in available)
    if "predicted" in available:
        return ["accuracy", "precision", "recall", *money]
    if has_ceiling:
        return ["roc_auc", "average_precision", "recall", "precision", *money]
    # One threshold means something else to each model, so they meet at equal alert volume.
    return ["roc_auc", "average_precision", *(f"{name}(top=1%)" for name in ("recall", *money))]
