"""How well a control group recovers what blocking hides, for docs/internals/measured-rates.md.

The logs are generated. A score is N(0, 1) for a negative and N(2.5, 1) for a positive, so every
true value is known. Rows that score high are blocked and read as negative, but for a random share.
"""

from collections import defaultdict
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

import scoresweep as ss
from tests.rates import in_parallel, markdown_table

RATE, SHIFT, BLOCKED = 0.02, 2.5, 2.5
PRECISION, RECALL = "precision(threshold=2.5)", "recall(threshold=2)"


class Blocking(NamedTuple):
    rows: int
    control_rate: float
    """About 1.6% of the rows are due to be blocked."""


DESIGNS = {
    "320 control rows": Blocking(100_000, 0.2),
    "80 control rows": Blocking(50_000, 0.1),
    "32 control rows": Blocking(40_000, 0.05),
}


def truths():
    def curve(cuts):
        recall = ndtr(SHIFT - cuts)
        return recall, RATE * recall / (RATE * recall + (1 - RATE) * ndtr(-cuts))

    recall, precision = curve(np.linspace(9, -6, 10_001))
    return {
        PRECISION: curve(2.5)[1],
        RECALL: curve(2)[0],
        "average_precision": np.trapezoid(precision, recall),
    }


def blocked_log(design, rng):
    fraud = rng.random(design.rows) < RATE
    score = rng.normal(size=design.rows) + SHIFT * fraud
    risky = score >= BLOCKED
    control = risky & (rng.random(design.rows) < design.control_rate)
    return {"score": score, "label": fraud & (control | ~risky), "risky": risky, "control": control}


def simulate(design, logs, replicates):
    """Return each metric's mean and its intervals' coverage, and how many logs kept the budget."""
    rng, true_values = np.random.default_rng(0), truths()
    options = {"score": "score", "label": "label", "unknown": "risky=true", "threads": 1}
    options |= {"control": "control=true", "control_rate": design.control_rate}
    budget = design.rows // 50
    outcomes, kept_budget = defaultdict(list), 0
    for seed in range(logs):
        log = blocked_log(design, rng)
        result = ss.evaluate(log, **options)
        for name, truth in true_values.items():
            interval = result.interval(name, replicates=replicates, seed=seed)
            outcomes[name].append((result.metric(name), interval.low <= truth <= interval.high))
        point = result.best("recall", [f"alerts<={budget}"])
        if np.count_nonzero(log["score"] >= point.threshold) == point.alerts <= budget:
            kept_budget += 1
    return {name: tuple(np.mean(pairs, axis=0)) for name, pairs in outcomes.items()}, kept_budget


def table():
    columns = in_parallel(partial(simulate, logs=500, replicates=199), DESIGNS.values())
    rows = []
    for name, truth in truths().items():
        cells = ["{:.3f}; {:.1%}".format(*metrics[name]) for metrics, _ in columns]
        rows.append([f"`{name}`", f"{truth:.3f}", *cells])
    rows.append(["logs that kept the budget", "", *(f"{kept:,}" for _, kept in columns)])
    return markdown_table(["", "truth", *DESIGNS], rows)
