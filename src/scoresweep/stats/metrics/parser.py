"""Read metric names, constraints and requirements. They are parsed, never evaluated as code."""

import math
import re
from collections.abc import Iterable
from dataclasses import MISSING, dataclass, fields
from typing import Any

from scoresweep.core.available_inputs import AvailableInputs, check_days, how_to_give
from scoresweep.core.constraints import Constraint, Limit, Objective
from scoresweep.core.errors import InputError, typo_of
from scoresweep.core.quantities import QUANTITIES, Quantity, Traits, is_beta
from scoresweep.core.scalars import listed
from scoresweep.stats.inference.intervals import method_of
from scoresweep.stats.metric import Metric
from scoresweep.stats.metrics.daily import TopPerDay
from scoresweep.stats.metrics.group_mean import GroupMean
from scoresweep.stats.metrics.operating_points import (
    BUDGET_QUANTITIES,
    At,
    AtAlertBudget,
    Best,
    Top,
)
from scoresweep.stats.metrics.whole_log import STATISTICS

_LONGEST_TEXT = 1000
_NAMES_IN_OTHER_TOOLS = {
    "auc": "roc_auc",
    "auroc": "roc_auc",
    "ap": "average_precision",
    "pr_auc": "average_precision",
    "auprc": "average_precision",
    "roc_auc_score": "roc_auc",
    "average_precision_score": "average_precision",
    "brier_score": "brier",
    "brier_score_loss": "brier",
    "f1_score": "f1",
    "matthews_corrcoef": "mcc",
    "tnr": "specificity",
    "iou": "jaccard",
    "cohen_kappa": "kappa",
    "gauc": "group_mean",
}
"""These are refused, with a suggestion that their spelling alone would not give."""
_ALIASES = {"tpr": "recall", "sensitivity": "recall", "ppv": "precision"}
"""These are accepted."""

_CALL = re.compile(r"(\w+)\s*(?:\((.*)\))?", re.DOTALL)
_CONDITION = re.compile(r"(.*[^<>=!])(<=|>=|==|<|>)([^<>=()]*)", re.DOTALL)
_CHANGE = re.compile(r"change\s*\((.+)\)", re.DOTALL | re.IGNORECASE)
_SETTING = re.compile(r"(\w+)\s*=([^<>=]*)")
_OUTER_COMMA = re.compile(r",(?![^()]*\))")


@dataclass(frozen=True)
class Requirement(Limit):
    """A limit on a metric: `recall(fpr<=0.001) >= 0.6`."""

    name: str
    """The metric, as typed."""
    metric: Metric


def check_names(
    available: AvailableInputs,
    metrics: str | Iterable[str] = (),
    requirements: str | Iterable[str] = (),
    constraints: str | Iterable[str] = (),
    at: str | None = None,
) -> None:
    """Raise for the first name that is wrong or needs an option, before any data is read."""
    budget = None if at is None else parse_alert_budget(at, available)
    for text in listed(metrics):
        parse_metric(text, available, budget)
    for text in listed(requirements):
        parse_requirement(text, available, budget)
    parse_constraints(constraints, available)


def parse_metric(text: str, available: AvailableInputs, at: Constraint | None = None) -> Metric:
    """Read a name such as `roc_auc`, `precision(top=1%)` or `recall(fpr<=0.001)`.

    With an alert budget `at`, a bare quantity is taken at the threshold that it gives.
    """
    name, arguments = _call(text, "recall(fpr<=0.001)")
    _check_known(name, (*STATISTICS, *QUANTITIES, "best", "group_mean"), available)
    if name == "group_mean":
        if not arguments:
            raise InputError(f"{text!r} needs a metric, as in group_mean(roc_auc).")
        if "by" not in available:
            raise InputError(f"{text!r} needs groups. Name their column with `by` (--by).")
        return GroupMean(parse_metric(", ".join(arguments), available - {"by"}, at))
    if name == "best":
        if not arguments:
            raise InputError(f"{text!r} needs a metric to optimise, as in best(f1).")
        quantity = parse_quantity(arguments[0], available)
        return Best(quantity, parse_constraints(arguments[1:], available))
    if name in STATISTICS:
        return _statistic(text, name, arguments)
    return _quantity_at_a_point(text, name, arguments, available, at)


def parse_estimate(text: str, available: AvailableInputs, at: Constraint | None = None) -> Metric:
    """Read the name of a metric that can have an interval."""
    metric = parse_metric(text, available, at)
    method_of(metric)  # This refuses a metric that has none.
    return metric


def parse_quantity(text: str, available: AvailableInputs) -> Quantity:
    """Read something that a confusion matrix has: `precision` or `fbeta(beta=2)`."""
    name, arguments = _call(text, "precision")
    if name in STATISTICS:
        raise InputError(
            f"{name} is a figure of the whole log, the same at every threshold. "
            "Use one that depends on it, such as precision, recall, f1 or cost."
        )
    _check_known(name, tuple(QUANTITIES), available)
    if any(map(_is_limit, arguments)):
        raise InputError(
            f"Give only the name of a quantity here, such as {name}, not {text!r}. Constraints go "
            "in `subject_to` (--subject-to)."
        )
    settings = _settings(text, arguments, _quantity_settings(name))
    return _quantity(text, name, settings.get("beta"))


def parse_column(text: str, available: AvailableInputs) -> Quantity | None:
    """Read a column of the curve: a quantity, or None for the threshold."""
    name, arguments = _call(text, "precision")
    if name not in STATISTICS:
        _check_known(name, ("threshold", *QUANTITIES), available)
    return None if name == "threshold" and not arguments else parse_quantity(text, available)


def parse_constraints(
    texts: str | Iterable[str], available: AvailableInputs
) -> tuple[Constraint, ...]:
    """Read constraints such as `precision>=0.9`; commas may join several in one text."""
    example = "precision>=0.9"
    parts = [part for text in listed(texts) for part in _split(_text(text, example))]
    constraints = []
    for text in parts:
        left, comparison, limit = split_condition(text, example)
        if comparison == "==":
            raise InputError(f"A threshold seldom meets {text!r} exactly. Use <= or >=.")
        quantity = parse_quantity(left, available)
        check_upper_limit(text, quantity.traits, comparison, limit)
        constraints.append(Constraint(text, comparison, limit, quantity))
    return tuple(constraints)


def parse_alert_budget(text: str, available: AvailableInputs) -> Constraint:
    """Read what `at` takes: `alerts_per_day<=500`."""
    if _is_limit(_text(text, "alerts_per_day<=500")):
        budget, *others = parse_constraints(text, available)
        if not others and not budget.is_floor and budget.quantity.name in BUDGET_QUANTITIES:
            return budget
        remedy = "For other constraints, use `best` (scoresweep choose)."
    else:
        remedy = "For a fixed threshold, use `thresholds` (--threshold)."
    names = f"{', '.join(BUDGET_QUANTITIES[:-1])} or {BUDGET_QUANTITIES[-1]}"
    raise InputError(
        f"`at` (--at) takes one budget on {names}, as in 'alerts_per_day<=500', not {text!r}. "
        f"{remedy}"
    )


def parse_objective(
    quantity: str, constraints: str | Iterable[str], available: AvailableInputs
) -> Objective:
    """Read what a threshold is to make best, and what it must meet."""
    return Objective(parse_quantity(quantity, available), parse_constraints(constraints, available))


def parse_requirement(
    text: str, available: AvailableInputs, at: Constraint | None = None
) -> Requirement:
    """Read a name, a comparison and a number: `recall(fpr<=0.001) >= 0.6`."""
    left, comparison, limit = split_condition(text, "recall(fpr<=0.001) >= 0.6")
    metric = parse_metric(left, available, at)
    check_upper_limit(text, metric.traits, comparison, limit)
    return Requirement(text, comparison, limit, left, metric)


def parse_change(text: str, available: AvailableInputs, at: Constraint | None) -> Requirement:
    """Read a limit on a model's change from the baseline: `change(recall) >= -0.02`."""
    example = "change(recall) >= -0.02"
    left, comparison, limit = split_condition(text, example)
    match = _CHANGE.fullmatch(left)
    if match is None or comparison == "==":
        raise InputError(
            f"A comparison requires a change to be at least or at most a limit, as in {example!r}, "
            f"not {text!r}. To require a value of one model, use `scoresweep eval --require`."
        )
    name = match[1].strip()
    return Requirement(text, comparison, limit, name, parse_estimate(name, available, at))


def split_condition(text: str, example: str) -> tuple[str, str, float]:
    """Return the name, the comparison and the number in a text such as `precision>=0.9`."""
    match = _CONDITION.fullmatch(_text(text, example))
    if match is None:
        raise InputError(
            f"{text!r} is not a name, a comparison (<=, >=, < or >) and a number, like "
            f"{example!r}. In a shell, put it in quotes."
        )
    return match[1].strip(), match[2], _number(text, match[3])


def check_upper_limit(text: str, traits: Traits, comparison: str, limit: float) -> None:
    """Refuse an upper limit above 1 on a share, which would always be met.

    A lower limit above 1 needs no refusal, since it plainly fails.
    """
    if traits.range.is_share and limit > 1 and comparison in ("<", "<="):
        raise InputError(
            f"{traits.name} lies between 0 and 1, so {text!r} limits nothing. "
            f"For a percentage, write {limit:g}%."
        )


def _text(text: Any, example: str) -> str:
    """Return a text without its outer spaces, and refuse anything else."""
    if not isinstance(text, str):
        raise InputError(f"Expected a text such as {example!r}, not {text!r}.")
    if len(text) > _LONGEST_TEXT:
        raise InputError(
            f"{text[:40]!r}... is longer than the limit of {_LONGEST_TEXT:,} characters."
        )
    return text.strip()


def _split(text: str) -> list[str]:
    """Split a text at the commas outside its brackets.

    A comma before a digit is a decimal or thousands mark. It stays, for `_number` to refuse.
    """
    parts: list[str] = []
    for part in _OUTER_COMMA.split(text):
        if parts and part[:1].isdigit():
            parts[-1] += f",{part}"
        else:
            parts.append(part)
    return [part.strip() for part in parts]


def _call(text: str, example: str) -> tuple[str, list[str]]:
    """Return the name and the arguments in a text such as `recall(top=1%)`."""
    match = _CALL.fullmatch(_text(text, example).lower())
    if match is None:
        raise InputError(f"Cannot read the name {text!r}. Write it like {example}.")
    name = _ALIASES.get(match[1], match[1])
    arguments = (match[2] or "").strip()
    return name, (_split(arguments) if arguments else [])


def _number(text: str, number: str) -> float:
    """Read a number or a percentage. `text` is what it stands in, for the message."""
    digits = number.strip()
    try:
        # Moving the point in the text keeps 0.7% the same float as 0.007.
        value = float(f"{digits[:-1].strip()}e-2" if digits.endswith("%") else digits)
    except ValueError:
        value = math.nan
    if math.isnan(value):
        raise InputError(f"{digits!r} in {text!r} is not a number like 1000, 0.05 or 5%.")
    return value


def _check_known(name: str, known: tuple[str, ...], available: AvailableInputs) -> None:
    """Refuse a name that is not known here, or that needs an option which is not set."""
    if name == "psi":
        raise InputError(
            "psi needs a reference. Use it in a job's [[gate]], `scoresweep watch` or "
            "`Evaluation.psi(reference)`."
        )
    if name == "change":
        raise InputError(
            "change(...) needs two models. Use it in `require` of `compare` (--require), or give a "
            "job a [[gate]]."
        )
    if name not in known:
        hint = typo_of(name, known, _NAMES_IN_OTHER_TOOLS) or f" Use {', '.join(known)}."
        raise InputError(f"There is no metric {name!r}.{hint}")
    if name == "alerts_per_day":
        check_days(name, available)
    traits = STATISTICS[name][0].traits if name in STATISTICS else QUANTITIES.get(name)
    if traits and traits.needs and traits.needs not in available:
        raise InputError(f"{name} needs {how_to_give(traits.needs)}.")


def _is_limit(argument: str) -> bool:
    return "<" in argument or ">" in argument


def _quantity_settings(name: str) -> tuple[str, ...]:
    """Return the settings that belong to a quantity itself, wherever it is taken."""
    return ("beta",) if name == "fbeta" else ()


def _settings(text: str, arguments: list[str], allowed: tuple[str, ...]) -> dict[str, str]:
    """Read arguments such as `top=1%`."""
    settings = {}
    for argument in arguments:
        match = _SETTING.fullmatch(argument)
        if match is None or match[1] not in allowed:
            takes = " or ".join(f"{setting}=" for setting in allowed) or "no argument here"
            word = argument.partition("=")[0].strip()
            if word in QUANTITIES or word in _ALIASES:
                hint = " A constraint has <= or >=."
            else:
                hint = typo_of(word, allowed)
            raise InputError(f"Cannot use {argument!r} in {text!r}, which takes {takes}.{hint}")
        if match[1] in settings:
            raise InputError(f"{text!r} gives {match[1]} twice.")
        settings[match[1]] = match[2].strip()
    return settings


def _quantity(text: str, name: str, typed_beta: str | None) -> Quantity:
    if name != "fbeta":
        return Quantity(name)
    beta = None if typed_beta is None else _number(text, typed_beta)
    if not is_beta(beta):
        raise InputError(f"{text!r} needs a beta above 0, as in fbeta(beta=2).")
    return Quantity(name, beta)


def _statistic(text: str, name: str, arguments: list[str]) -> Metric:
    """Build the class of this name that has the fewest fields and takes these arguments."""
    classes = {tuple(field.name for field in fields(cls)): cls for cls in STATISTICS[name]}
    allowed = tuple(dict.fromkeys(key for keys in classes for key in keys))
    settings = _settings(text, arguments, allowed)
    keys = min((keys for keys in classes if set(settings) <= set(keys)), key=len)
    # A needed setting that is left out is NaN, which the class refuses by saying what it needs.
    values = {field.name: math.nan for field in fields(classes[keys]) if field.default is MISSING}
    values |= {key: _number(text, typed) for key, typed in settings.items()}
    try:
        metric: Metric = classes[keys](**values)
    except InputError as error:
        raise InputError(f"{text!r} needs {error}.") from None
    return metric


def _quantity_at_a_point(
    text: str, name: str, arguments: list[str], available: AvailableInputs, at: Constraint | None
) -> Metric:
    limits = [argument for argument in arguments if _is_limit(argument)]
    others = [argument for argument in arguments if not _is_limit(argument)]
    allowed = ("threshold", "top", "top_per_day", *_quantity_settings(name))
    settings = _settings(text, others, allowed)
    quantity = _quantity(text, name, settings.pop("beta", None))
    if len(settings) > 1 or (settings and limits):
        raise InputError(
            f"{text!r} may have a threshold, a top or constraints, but only one of the three. "
            "Leave the others out."
        )
    if limits:
        return Best(quantity, parse_constraints(limits, available))
    if "top" in settings:
        return _top(text, quantity, settings["top"])
    if "top_per_day" in settings:
        return _top_per_day(text, quantity, settings["top_per_day"], available)
    if "threshold" in settings:
        return At(quantity, _number(text, settings["threshold"]))
    if at is not None:
        return AtAlertBudget(quantity, at)
    if "predicted" in available:  # Hard predictions have only one threshold.
        return At(quantity, 0.5)
    opening = f"{name}(" if quantity.beta is None else f"{str(quantity).removesuffix(')')}, "
    raise InputError(
        f"{text!r} depends on the threshold. Write {opening}threshold=0.5), {opening}top=1%), "
        f"{opening}fpr<=0.01) or best({quantity}). Or give a budget of alerts as `at` (--at), to "
        "measure it at that budget's threshold."
    )


def _top(text: str, quantity: Quantity, top: str) -> Top:
    percent = top.endswith("%")
    size = _number(text, top.removesuffix("%"))
    is_valid = 0 < size <= 100 if percent else 1 <= size < math.inf
    if not is_valid:
        raise InputError(
            f"The top in {text!r} must be at least 1 row, as in top=1000, "
            "or a share of the rows up to 100%, as in top=1%."
        )
    return Top(quantity, size, percent)


def _top_per_day(text: str, quantity: Quantity, top: str, available: AvailableInputs) -> TopPerDay:
    check_days("top_per_day", available)
    if "days" not in available:
        raise InputError(f"top_per_day needs {how_to_give('time')}.")
    size = _number(text, top)
    try:
        return TopPerDay(size, quantity)
    except InputError as error:
        raise InputError(f"{text!r} needs {error}.") from None
