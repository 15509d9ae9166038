"""How often a release gate passes and fails: the tables of docs/internals/measured-rates.md.

The logs are generated. In each, the gate allows the challenger to be 2 points worse.
"""

import math
from functools import cache, partial
from typing import NamedTuple

import numpy as np
from scipy.optimize import brentq
from scipy.special import ndtr, ndtri

import scoresweep as ss
from tests.rates import in_parallel, markdown_table

LIMIT = -0.02
RATE = 0.1
"""The share of the rows that is positive."""
SHIFT = 2.0
"""The champion's score is N(0, 1) for a negative, and N(SHIFT, 1) for a positive."""
REPLICATES = 199

THRESHOLD = SHIFT - ndtri(0.8)
RECALL = f"recall(threshold={THRESHOLD:.4f})"
MONEY = f"amount_{RECALL}"
AREA = ndtr(SHIFT / math.sqrt(2))


class Twin(NamedTuple):
    """The challenger scores as the champion does, but for some positives that it loses or gains.

    A small log may have none of those, and then shows no difference at all.
    """

    metric: str
    change: float
    positives: int
    clustered: bool = False
    """Whether each unit is a card of 3 equal rows."""

    def passes(self, seed):
        rng = np.random.default_rng(seed)
        label = np.arange(round(self.positives / RATE)) < self.positives
        old = rng.normal(size=len(label)) + SHIFT * label
        value = AREA if self.metric == "roc_auc" else 0.8
        if self.change < 0:
            share, new_score = -self.change / value, -9
        else:
            share, new_score = self.change / (1 - value), 9
        new = np.where(label & (rng.random(len(label)) < share), new_score, old)
        log = {"old": old, "new": new, "label": label, "card": np.arange(len(label))}
        log["amount"] = rng.lognormal(3.5, 1.2, len(label))
        options = {"amount": "amount"}
        if self.clustered:
            log = {name: np.repeat(column, 3) for name, column in log.items()}
            options["cluster"] = "card"
        return _compare(log, self.metric, seed, **options).passed


def recall_at_budget(shift):
    """At a budget of as many alerts as positives, false alarms and misses are equally many."""
    threshold = brentq(lambda t: (1 - RATE) * ndtr(-t) - RATE * ndtr(t - shift), -9, 9)
    return ndtr(shift - threshold)


@cache
def shift_for(change):
    return brentq(lambda shift: recall_at_budget(shift) - recall_at_budget(SHIFT) - change, 0, 9)


class Rival(NamedTuple):
    """The challenger shares half of its score's variance with the champion.

    They are compared on recall, at a budget of as many alerts as there are positives.
    """

    change: float
    positives: int

    def passes(self, seed):
        log = _rival_log([self.positives], [shift_for(self.change)], seed)
        return _compare(log, "recall", seed, at=f"alert_rate<={RATE}").passed


def _rival_log(group_positives, challenger_shifts, seed):
    rng = np.random.default_rng(seed)
    group_rows = [round(positives / RATE) for positives in group_positives]
    group = np.repeat(np.arange(len(group_rows)), group_rows)
    label = rng.random(len(group)) < RATE
    shared, of_old, of_new = rng.normal(size=(3, len(group))) / math.sqrt(2)
    old = shared + of_old + SHIFT * label
    new = shared + of_new + np.array(challenger_shifts)[group] * label
    return {"old": old, "new": new, "label": label, "group": group}


def _compare(log, metric, seed, **options):
    options |= {"label": "label", "replicates": REPLICATES, "seed": seed, "threads": 1}
    requirement = f"change({metric}) >= {LIMIT}"
    return ss.compare(log, ["old", "new"], [metric], require=requirement, **options)


def pass_rate(case, logs):
    return sum(case.passes(seed) for seed in range(logs)) / logs


def failed_groups(group_positives, first_is_halved, seed):
    """Return the groups that fail. The models are equal in all but, perhaps, the first."""
    shifts = [SHIFT] * len(group_positives)
    if first_is_halved:
        recall = recall_at_budget(SHIFT)
        shifts[0] = SHIFT - ndtri(recall) + ndtri(recall / 2)
    log = _rival_log(group_positives, shifts, seed)
    comparison = _compare(log, "recall", seed, at=f"alert_rate<={RATE}", by="group")
    entries = comparison.to_dict()["requirements"]
    return [
        entry["key"]["group"] for entry in entries if "key" in entry and entry["passed"] is False
    ]


def false_failure_rate(logs):
    group_positives = range(30, 541, 30)
    return sum(bool(failed_groups(group_positives, False, seed)) for seed in range(logs)) / logs


def naming_rate(other_groups, logs):
    """Return how often a group of 300 positives is named, among others that share 3,000."""
    group_positives = [300] + [3000 // other_groups] * other_groups
    return sum(0 in failed_groups(group_positives, True, seed) for seed in range(logs)) / logs


CHALLENGERS = {
    "a twin, 2 points worse on `recall`": partial(Twin, RECALL, LIMIT),
    "the same, by cards of 3 rows": partial(Twin, RECALL, LIMIT, clustered=True),
    "a twin, 2 points worse on `amount_recall`": partial(Twin, MONEY, LIMIT),
    "a twin, 2 points worse on `roc_auc`": partial(Twin, "roc_auc", LIMIT),
    "a rival, 2 points worse": partial(Rival, LIMIT),
    "an equal twin, on `recall`": partial(Twin, RECALL, 0),
    "an equal twin, on `amount_recall`": partial(Twin, MONEY, 0),
    "an equal rival": partial(Rival, 0),
    "a twin, 10 points better on `recall`": partial(Twin, RECALL, 0.1),
    "a rival, 10 points better": partial(Rival, 0.1),
}
LOGS_BY_POSITIVES = {40: 500, 200: 500, 1000: 400, 6000: 200}


def _percent(case):
    return f"{100 * pass_rate(case, LOGS_BY_POSITIVES[case.positives]):.1f}"


def _row(title):
    return [title, *(_percent(CHALLENGERS[title](positives)) for positives in LOGS_BY_POSITIVES)]


def passes_table():
    header = ["passes, in percent, with so many positives", *(f"{n:,}" for n in LOGS_BY_POSITIVES)]
    return markdown_table(
        header, [*in_parallel(_row, CHALLENGERS), ["logs", *LOGS_BY_POSITIVES.values()]]
    )


def groups_table():
    rows = [
        [
            "an equal rival fails one of 18 groups, of 30 to 540 positives",
            false_failure_rate(500),
            500,
        ],
        [
            "a group of 300 positives whose recall halves is named, among 60",
            naming_rate(59, 100),
            100,
        ],
        ["the same, among 1,000", naming_rate(999, 100), 100],
    ]
    return markdown_table(
        ["case", "rate", "logs"], [[case, f"{rate:.1%}", logs] for case, rate, logs in rows]
    )
