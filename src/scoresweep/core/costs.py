"""What each outcome costs."""

import math
from collections.abc import Mapping
from dataclasses import asdict, dataclass, fields
from numbers import Real
from typing import Any

from scoresweep.core.errors import InputError, typo_of


@dataclass(frozen=True, kw_only=True)
class Costs:
    """A cost per row in each cell of the confusion matrix, plus a share of the row's amount.

    A review that costs 5, and the whole amount lost on a miss, is
    `Costs(tp=5, fp=5, fn_amount=1)`. A gain is a negative cost.

    >>> import scoresweep as ss
    >>> log = {"p": [0.9, 0.7, 0.4], "y": [1, 0, 1], "eur": [80, 20, 50]}
    >>> costs = ss.Costs(tp=5, fp=5, fn_amount=1)
    >>> ss.evaluate(log, score="p", label="y", amount="eur", costs=costs).at(0.5).cost
    60.0
    """

    tp: float = 0
    fp: float = 0
    fn: float = 0
    tn: float = 0
    tp_amount: float = 0
    fp_amount: float = 0
    fn_amount: float = 0
    tn_amount: float = 0

    def __post_init__(self) -> None:
        for name, value in asdict(self).items():
            if isinstance(value, bool) or not is_finite(value):
                raise InputError(f"The cost {name} must be a finite number, not {value!r}.")
            object.__setattr__(self, name, float(value))

    def __repr__(self) -> str:
        listed = ", ".join(f"{name}={value:.15g}" for name, value in charged(self).items())
        return f"Costs({listed})"


def is_finite(value: Any) -> bool:
    """Whether this is a number that a float64 can hold."""
    try:
        return isinstance(value, Real) and math.isfinite(value)
    except OverflowError:
        return False


def charged(costs: Costs) -> dict[str, float]:
    """Return the costs that are not zero, by cell."""
    return {name: value for name, value in vars(costs).items() if value}


def read_costs(costs: Costs | Mapping[str, Any] | str | None, *, amount: bool) -> Costs | None:
    """Return costs given as `Costs`, a mapping or "tp=5,fp=5"; `amount` says if there is one."""
    if costs is None:
        return None
    if isinstance(costs, str):
        costs = _parse_costs(costs)
    if isinstance(costs, Mapping):
        known = [field.name for field in fields(Costs)]
        for name in costs:
            if name not in known:
                hint = typo_of(str(name), known)
                raise InputError(f"There is no cost {name!r}.{hint} Use {', '.join(known)}.")
        costs = Costs(**costs)
    if not isinstance(costs, Costs):
        raise InputError(f"`costs` must be like ss.Costs(fp=5, fn=100), not {costs!r}.")
    shares = [name for name in charged(costs) if name.endswith("_amount")]
    if shares and not amount:
        raise InputError(
            f"The cost {shares[0]} is a share of each row's amount, but no amount was given. "
            "Name its column with `amount` (--amount)."
        )
    return costs


def _parse_costs(text: str) -> dict[str, float]:
    """Read text such as "tp=5,fp=2.5"."""
    costs = {}
    for part in text.split(","):
        if not part.strip():
            continue
        name, _, value = part.partition("=")
        name = name.strip().lower()
        if name in costs:
            raise InputError(f"The costs {text!r} give {name} twice. Give each cost once.")
        try:
            costs[name] = float(value)
        except ValueError:
            raise InputError(
                f"Cannot read {part.strip()!r} in the costs {text!r}. "
                "Write them like tp=5,fp=2.5,fn_amount=1."
            ) from None
    return costs
