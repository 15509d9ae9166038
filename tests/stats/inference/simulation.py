"""How often intervals cover the truth, and how often equal models are told apart.

`python -m tests.stats.inference.simulation` prints the tables of docs/uncertainty.md.

The logs are generated. A score is N(0, 1) for a negative and N(shift, 1) for a positive, so every
true value is known. The rival is as good, and shares half of the score's variance.
"""

import argparse
import math
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri

import scoresweep as ss


class Design(NamedTuple):
    units: int = 2000
    rate: float = 0.1
    shift: float = 1.5
    kept: float = 1
    """The share of the negatives that is kept."""
    clustered: bool = False
    """Units are cards of 4 rows on average, which share a label and 70% of the scores' variance."""


KINDS = {"plain": {}, "downsampled": {"kept": 0.2}, "clustered": {"clustered": True}}
MODELS = {200: {}, 100: {"rate": 0.05, "shift": 0.8}, 40: {"rate": 0.02, "shift": 2.7}}
"""By their positives."""
DESIGNS = {
    (positives, kind): Design(**model, **drawn)
    for positives, model in MODELS.items()
    for kind, drawn in KINDS.items()
}
LOGIT, MONEY = "roc_auc, logit", "amount_recall(threshold=1.5)"
REVIEW = 10
"""What a false positive costs. A miss costs its amount."""
PRECISION, RECALL = "precision(threshold=1.5)", "recall(fpr<=0.1)"
COMPARED = ["roc_auc", "accuracy(threshold=1.5)", "average_precision", "recall(top=10%)"]


def truths(design):
    def curve(cuts):
        recall, fpr = ndtr(design.shift - cuts), ndtr(-cuts)
        return recall, fpr, design.rate * recall / (design.rate * recall + (1 - design.rate) * fpr)

    recall, fpr, precision = curve(np.linspace(9, -6, 10_001))
    rows = design.units * (4 if design.clustered else 1)
    lost = design.rate * math.exp(3.5 + 1.2**2 / 2)

    def cost(recall, fpr, _):
        return rows * (lost * (1 - recall) + REVIEW * (1 - design.rate) * fpr)

    return {
        "roc_auc": ndtr(design.shift / math.sqrt(2)),
        LOGIT: ndtr(design.shift / math.sqrt(2)),
        PRECISION: curve(1.5)[2],
        RECALL: curve(-ndtri(0.1))[0],
        "average_precision": np.trapezoid(precision, recall),
        MONEY: curve(1.5)[0],
        "amount_precision(threshold=1.5)": curve(1.5)[2],
        "cost(threshold=1.5)": cost(*curve(1.5)),
        "best(cost)": np.min(cost(recall, fpr, precision)),
        "best(f1)": np.max(2 * precision * recall / (precision + recall)),
        "ks": np.max(recall - fpr),
    }


def log(design, rng):
    """Return the columns of a log, and the options that declare its design."""
    label, noise = rng.random(design.units) < design.rate, rng.normal(size=(3, design.units))
    card = np.flatnonzero(label | (rng.random(design.units) < design.kept))
    if design.clustered:
        card = np.repeat(card, 1 + rng.poisson(3, len(card)))
    label = label[card]
    noise = math.sqrt(0.7) * noise[:, card] + math.sqrt(0.3) * rng.normal(size=(3, len(card)))
    score, rival = design.shift * label + (noise[0] + noise[1:]) / math.sqrt(2)
    columns = {"score": score, "rival": rival, "label": label, "card": card}
    columns["weight"] = np.where(label, 1, 1 / design.kept)
    columns["amount"] = rng.lognormal(3.5, 1.2, len(card))
    return columns, {
        "label": "label",
        "amount": "amount",
        "costs": {"fp": REVIEW, "fn_amount": 1},
        "weight": "weight" if design.kept < 1 else None,
        "cluster": "card" if design.clustered else None,
        "threads": 1,
    }


def simulate(design, logs, replicates, estimated=None, compared=COMPARED):
    """Return the share of logs whose interval covers each truth, and that name a winner."""
    rng, true, covered, alarms = np.random.default_rng(0), truths(design), Counter(), Counter()
    for seed in range(logs):
        columns, options = log(design, rng)
        draws = {"replicates": replicates, "seed": seed}
        comparison = ss.compare(columns, ["score", "rival"], compared, **options, **draws)
        for row in comparison.differences.to_pylist():
            alarms[row["metric"]] += row["winner"] is not None
        for name in estimated or true:
            asked = {"name": "roc_auc", "method": "logit"} if name == LOGIT else {"name": name}
            interval = comparison.models["score"].interval(**asked, **draws)
            covered[name] += bool(interval.low <= true[name] <= interval.high)
    return tuple({name: n / logs for name, n in each.items()} for each in (covered, alarms))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--logs", type=int, default=1000)
    parser.add_argument("--replicates", type=int, default=199)
    asked = parser.parse_args()
    with ProcessPoolExecutor() as pool:
        each_design = partial(simulate, logs=asked.logs, replicates=asked.replicates)
        found = list(pool.map(each_design, DESIGNS.values()))
    heads = " | ".join(f"{positives} {kind[0]}" for positives, kind in DESIGNS)
    for k, title in enumerate(("95% interval covers the truth", "equal models get a winner")):
        print(f"\n| {title} | {heads} |\n|---|{'--:|' * len(DESIGNS)}")
        for name in found[0][k]:
            print(f"| `{name}` | {' | '.join(f'{100 * each[k][name]:.1f}' for each in found)} |")


if __name__ == "__main__":
    main()
