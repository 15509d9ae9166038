"""How often a release gate passes and fails. Run it to print the table of docs/releases.md.

The logs are generated. A score is N(0, 1) for a negative and N(shift, 1) for a positive, and the
two models share half of its variance. The budget is as many alerts as there are positives.
"""

import argparse
import math
from typing import NamedTuple

import numpy as np
from scipy.optimize import brentq
from scipy.special import ndtr, ndtri

import scoresweep as ss

RATE, SHIFT, LIMIT = 0.1, 2.0, -0.02


def true_recall(shift):
    """At the budget, false alarms and misses are equally many."""
    cut = brentq(lambda t: (1 - RATE) * ndtr(-t) - RATE * ndtr(t - shift), -9, 9)
    return ndtr(shift - cut)


RECALL = true_recall(SHIFT)
AT_LIMIT = brentq(lambda shift: true_recall(shift) - RECALL - LIMIT, 0, SHIFT)
HALVED = SHIFT - ndtri(RECALL) + ndtri(RECALL / 2)


class Case(NamedTuple):
    positives: list[int]
    """Of each group."""
    shift: float = SHIFT
    first_shift: float | None = None
    """The challenger's, in the first group."""


def verdicts(case, seed, replicates):
    """Return whether all rows passed, and the numbers of the groups that failed."""
    rng = np.random.default_rng(seed)
    group = np.repeat(np.arange(len(case.positives)), np.divide(case.positives, RATE).astype(int))
    label, noise = rng.random(len(group)) < RATE, rng.normal(size=(3, len(group))) / math.sqrt(2)
    shift = np.where(group == 0, case.first_shift or case.shift, case.shift)
    old, new = noise[0] + noise[1] + SHIFT * label, noise[0] + noise[2] + shift * label
    entries = ss.compare(
        {"old": old, "new": new, "label": label, "group": group},
        ["old", "new"],
        ["recall"],
        label="label",
        at=f"alert_rate<={RATE}",
        by=["group"] * (len(case.positives) > 1),
        require=f"change(recall) >= {LIMIT}",
        replicates=replicates,
        seed=seed,
        threads=1,
    ).to_dict()["requirements"]
    (overall,) = (entry["passed"] for entry in entries if "key" not in entry)
    return overall, [
        entry["key"]["group"] for entry in entries if "key" in entry and entry["passed"] is False
    ]


CASES = {
    "an equal model fails one of 18 groups, of 30 to 540 positives": (
        Case([30 * n for n in range(1, 19)]),
        lambda _, failed: bool(failed),
    ),
    "a model that is worse by just the limit passes, with 2,000 positives": (
        Case([2000], AT_LIMIT),
        lambda passed, _: passed,
    ),
    "an equal model passes, with 6,000 positives": (Case([6000]), lambda passed, _: passed),
    "a group of 300 positives whose recall halves is named, among 60": (
        Case([300] + [50] * 59, first_shift=HALVED),
        lambda _, failed: 0 in failed,
    ),
    "the same, among 1,000": (
        Case([300] + [5] * 999, first_shift=HALVED),
        lambda _, failed: 0 in failed,
    ),
}


def rate(name, logs, replicates=199):
    case, counts = CASES[name]
    return sum(counts(*verdicts(case, seed, replicates)) for seed in range(logs)) / logs


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--logs", type=int, default=2000)
    logs = parser.parse_args().logs
    print(f"| case | of {logs:,} logs |\n|---|--:|")
    for case in CASES:
        print(f"| {case} | {rate(case, logs):.1%} |", flush=True)
