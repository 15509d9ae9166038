"""Every quantity from its textbook formula, in exact fractions, at every threshold."""

import math
import operator
from fractions import Fraction

import pytest
from hypothesis import strategies as st

import scoresweep as ss
from tests.logs import shrunk

CELLS = ("tp", "fp", "fn", "tn")
LOWER_IS_BETTER = {"cost", "fp", "fn", "fpr", "fnr", "alerts", "alert_rate", "alerts_per_day"}
OPERATORS = {"<=": operator.le, ">=": operator.ge, "<": operator.lt, ">": operator.gt}


def over(a, b):
    return Fraction(a) / b if b else math.nan


def quantities(rows, flags, costs):
    """Return all quantities as floats; a flag is the share of its row that is flagged."""
    cells = dict.fromkeys([*CELLS, *(f"{cell}_amount" for cell in CELLS)], Fraction(0))
    for (_, label, weight, amount), flag in zip(rows, flags, strict=True):
        for cell, share in zip(
            ("tp", "fn") if label else ("fp", "tn"), (flag, 1 - flag), strict=True
        ):
            cells[cell] += share * Fraction(weight)
            cells[f"{cell}_amount"] += share * Fraction(weight) * Fraction(amount)
    tp, fp, fn, tn = (cells[cell] for cell in CELLS)
    n, determinant = tp + fp + fn + tn, tp * tn - fp * fn
    recall, specificity, precision = over(tp, tp + fn), over(tn, tn + fp), over(tp, tp + fp)
    square = over(determinant**2, (tp + fp) * (tp + fn) * (tn + fp) * (tn + fn))
    by_chance = (tp + fp) * (tp + fn) + (tn + fn) * (tn + fp)
    values = {cell: cells[cell] for cell in CELLS} | {
        "alerts": tp + fp,
        "alert_rate": over(tp + fp, n),
        "alerts_per_day": over(tp + fp, min(len(rows), 3)),
        "accuracy": over(tp + tn, n),
        "balanced_accuracy": (recall + specificity) / 2,
        "precision": precision,
        "recall": recall,
        "specificity": specificity,
        "npv": over(tn, tn + fn),
        "fpr": 1 - specificity,
        "fnr": 1 - recall,
        "f1": over(2 * tp, 2 * tp + fp + fn),
        "fbeta(beta=2)": over(5 * tp, 5 * tp + 4 * fn + fp),
        "mcc": math.copysign(math.sqrt(square), determinant),
        "youden": recall + specificity - 1,
        "lift": precision * over(n, tp + fn),
        "jaccard": over(tp, tp + fp + fn),
        "kappa": over(n * (tp + tn) - by_chance, n * n - by_chance),
        "amount_recall": over(cells["tp_amount"], cells["tp_amount"] + cells["fn_amount"]),
        "amount_precision": over(cells["tp_amount"], cells["tp_amount"] + cells["fp_amount"]),
        "cost": sum(Fraction(price) * cells[cell] for cell, price in costs.items()),
    }
    return {name: float(value) for name, value in values.items()}


NAMES = list(quantities([(0, True, 1, 1)], [1], {}))


def at(rows, threshold, costs):
    flags = [threshold is not None and score >= threshold for score, *_ in rows]
    return quantities(rows, flags, costs) | {"threshold": threshold}


def points(rows, costs):
    """Return flagging nothing, and then each distinct score from the highest."""
    scores = sorted({score for score, _, weight, _ in rows if weight}, reverse=True)
    return [at(rows, threshold, costs) for threshold in (None, *scores)]


def top(rows, alerts, costs):
    flags = []
    for score, *_ in rows:
        above = sum(Fraction(w) for s, _, w, _ in rows if s > score)
        tied = sum(Fraction(w) for s, _, w, _ in rows if s == score)
        flags.append(min(1, max(0, (Fraction(alerts) - above) / tied)) if tied else 0)
    return quantities(rows, flags, costs)


def best(candidates, name, constraints):
    """Return the best of these points, or None. A constraint is (name, operator, limit)."""
    sign = -1 if name in LOWER_IS_BETTER else 1
    allowed = [
        point
        for point in candidates
        if not math.isnan(point[name])
        and all(
            OPERATORS[comparison](point[limited], limit)
            for limited, comparison, limit in constraints
        )
    ]
    return max(allowed, key=lambda p: (sign * p[name], p["tp"], -p["fp"]), default=None)


@st.composite
def logs(draw, weights=(0, 0.25, 1, 1, 3, 16), most=30):
    """Rows of (score, label, weight, amount), whose sums are exact in floats."""
    score = st.integers(0, draw(st.sampled_from([3, 16]))).map(lambda n: n / 16)
    weight = st.sampled_from(weights) if draw(st.booleans()) else st.just(1)
    row = st.tuples(score, st.booleans(), weight, st.sampled_from([0, 1, 2.5, 40, 900]))
    size = draw(st.integers(1, most))
    rows = st.lists(row, min_size=size, max_size=size)
    return draw(rows.filter(lambda rows: any(weight for _, _, weight, _ in rows)))


COSTS = st.dictionaries(
    st.sampled_from([*CELLS, *(f"{cell}_amount" for cell in CELLS)]),
    st.sampled_from([-2, 0.5, 1, 5, 100]),
    max_size=4,
)


def evaluate(rows, costs=None, span_rows=4, **options):
    """Evaluate rows in spans of a few entries, dealt in turn to three days."""
    score, label, weight, amount = zip(*rows, strict=True)
    columns = {
        "score": list(score),
        "label": list(label),
        "weight": list(map(float, weight)),
        "amount": list(map(float, amount)),
        "day": [f"2026-03-0{1 + row % 3}" for row in range(len(rows))],
    }
    weighted = set(weight) != {1}
    if not weighted:
        options.pop("weight_kind", None)
    window = {"time": "day", "as_of": "2026-03-04", "last": "3d"}
    with shrunk(span_rows=span_rows):
        return ss.evaluate(
            columns,
            score="score",
            label="label",
            weight="weight" if weighted else None,
            amount="amount",
            costs=ss.Costs(**costs or {}),
            threads=1,
            **window | options,
        )


@st.composite
def constraints_on(draw, points):
    """Draw limits that lie exactly on a point's value, where a slip of one digit would show."""
    constraints = []
    for name in draw(st.lists(st.sampled_from(NAMES), max_size=3)):
        limit = draw(st.sampled_from(points))[name]
        comparison = draw(st.sampled_from(list(OPERATORS)))
        constraints.append((name, comparison, 0.5 if math.isnan(limit) else limit))
    return constraints


def texts(constraints):
    """Return constraints as a user would type them."""
    return [f"{name}{comparison}{limit!r}" for name, comparison, limit in constraints]


def with_arguments(name, arguments):
    """Add arguments to a quantity's name, which may have some already."""
    return f"{name[:-1]}, {arguments})" if "(" in name else f"{name}({arguments})"


def close(value):
    return pytest.approx(value, rel=1e-12, abs=1e-10, nan_ok=True)


def records(table):
    """Return a table's rows, with NaN for null. Arrow must hold no NaN of its own."""
    rows = table.to_pylist()
    assert all(value == value for row in rows for value in row.values())
    return [{k: math.nan if v is None else v for k, v in row.items()} for row in rows]
