"""Whether two lists of conditions can be shown, without any data, to keep no row in common."""

import math
from collections.abc import Sequence
from functools import lru_cache
from itertools import product
from typing import Any, NamedTuple

from scoresweep.core.time_zone import Zone
from scoresweep.io.arrow.text import fold
from scoresweep.scan.columns.temporal import DAY_NANOS
from scoresweep.scan.conditions.operands import Operand
from scoresweep.scan.conditions.predicates import Predicate, parse_condition


class _Values(NamedTuple):
    """What an operand stands for: one value, or all the instants of a day."""

    kind: str
    low: Any
    high: Any


_parsed = lru_cache(maxsize=1 << 12)(parse_condition)


def exclude_each_other(first: Sequence[str], second: Sequence[str], zone: Zone = None) -> bool:
    """Tell whether a condition of one list contradicts a condition of the other."""
    conditions = [_parsed(typed, zone) for typed in first]
    other_conditions = [_parsed(typed, zone) for typed in second]
    return any(
        fold(one.name) == fold(other.name) and (_bars(one, other) or _bars(other, one))
        for one, other in product(conditions, other_conditions)
    )


def _bars(barring: Predicate, other: Predicate) -> bool:
    """Tell whether one condition fails for every value that meets the other."""
    if _clocks_change_between([*barring.operands, *other.operands]):
        return False
    limits = list(map(_values_of, barring.operands))
    values = list(map(_values_of, other.operands))
    if len({named.kind for named in (*limits, *values)}) > 1:
        # Such values have no order, but a list may still be barred value by value.
        is_negation = (barring.operator, other.operator) == ("!=", "=")
        return is_negation and set(values) <= set(limits)
    match barring.operator, other.operator:
        case "=", "=":
            pairs = product(limits, values)
            return all(value.high < limit.low or limit.high < value.low for limit, value in pairs)
        case "!=", "=":
            return set(values) <= set(limits)
        case "<", "=" | ">=":
            return all(value.low >= limits[0].low for value in values)
        case "<=", "=" | ">=":
            return all(value.low > limits[0].high for value in values)
        case "<", ">":
            return bool(values[0].high >= limits[0].low)
        case "<=", ">":
            return bool(values[0].high >= limits[0].high)
        case ">", "=":
            return all(value.high <= limits[0].high for value in values)
        case ">=", "=":
            return all(value.high < limits[0].low for value in values)
    return False


def _clocks_change_between(operands: Sequence[Operand]) -> bool:
    """Tell whether two times of one day have different offsets, and so no sure order."""
    offsets = {
        (operand.day, (operand.clock.nanos - operand.utc.nanos) % DAY_NANOS)
        for operand in operands
        if operand.clock and operand.utc
    }
    return len(offsets) > len({day for day, _ in offsets})


def _values_of(operand: Operand) -> _Values:
    number = operand.truth if operand.number is None else operand.number
    if number is not None:
        return _Values("number", number, number)
    if operand.day is None:
        return _Values("text", operand.text, operand.text)
    if operand.clock is None:
        return _Values("time", (operand.day, 0), (operand.day, math.inf))
    return _Values("time", operand.clock, operand.clock)
