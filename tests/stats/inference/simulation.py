"""How often intervals cover the truth, and how often equal models are told apart.

These are the tables of docs/internals/measured-rates.md.
A population draws logs, and knows its true values.
"""

import math
from collections import Counter
from functools import cache
from typing import NamedTuple

import numpy as np
import pyarrow.parquet as pq
from scipy.special import ndtr, ndtri

import scoresweep as ss
from tests.rates import in_parallel, markdown_table
from tests.shared import REAL

LOGS = 500
REPLICATES = 199
"""The fifth from either end then bounds exactly 95%, on average."""

COSTS = {"fp": 10, "fn_amount": 1}
PARETO_SHAPE = 1.4
MEAN_AMOUNT = math.exp(3.5 + 1.2**2 / 2)
DELONG = "roc_auc, delong"
COMPARED = ["roc_auc", "accuracy(threshold=1.5)", "average_precision", "recall(top=10%)"]


class Generated(NamedTuple):
    """A score is N(0, 1) for a negative and N(shift, 1) for a positive.

    The rival is as good, and shares half of the score's variance.
    """

    positives: int
    area: float
    kept: float = 1
    """The share of the negatives that is kept."""
    clustered: bool = False
    """Units are cards of 4 rows on average, which share a label and 70% of the scores' variance."""
    pareto: bool = False
    """Whether amounts have a Pareto distribution, and so no variance. Others are lognormal."""
    units: int = 2000

    @property
    def shift(self):
        return math.sqrt(2) * ndtri(self.area)

    def truths(self):
        rate = self.positives / self.units
        rows = self.units * (4 if self.clustered else 1)

        def figures(threshold):
            recall, fpr = ndtr(self.shift - threshold), ndtr(-threshold)
            precision = rate * recall / (rate * recall + (1 - rate) * fpr)
            cost = rate * (1 - recall) * MEAN_AMOUNT + (1 - rate) * fpr * COSTS["fp"]
            return {"recall": recall, "fpr": fpr, "precision": precision, "cost": rows * cost}

        curve, point = figures(np.linspace(9, -6, 10_001)), figures(1.5)
        return {
            "roc_auc": self.area,
            DELONG: self.area,
            "average_precision": np.trapezoid(curve["precision"], curve["recall"]),
            "ks": np.max(curve["recall"] - curve["fpr"]),
            "precision(threshold=1.5)": point["precision"],
            "recall(fpr<=0.1)": figures(-ndtri(0.1))["recall"],
            "best(f1)": np.max(2 / (1 / curve["precision"] + 1 / curve["recall"])),
            "amount_recall(threshold=1.5)": point["recall"],
            "amount_precision(threshold=1.5)": point["precision"],
            "cost(threshold=1.5)": point["cost"],
            "best(cost)": np.min(curve["cost"]),
        }

    def draw(self, rng):
        """Return the columns of a log, and the options that say how it was drawn."""
        is_positive = rng.random(self.units) < self.positives / self.units
        card = np.flatnonzero(is_positive | (rng.random(self.units) < self.kept))
        if self.clustered:
            card = np.repeat(card, 1 + rng.poisson(3, len(card)))
        label = is_positive[card]
        card_noise = rng.normal(size=(3, self.units))[:, card]
        noise = math.sqrt(0.7) * card_noise + math.sqrt(0.3) * rng.normal(size=(3, len(card)))
        score, rival = self.shift * label + (noise[0] + noise[1:]) / math.sqrt(2)
        if self.pareto:
            smallest = MEAN_AMOUNT * (PARETO_SHAPE - 1) / PARETO_SHAPE
            amount = smallest * (1 + rng.pareto(PARETO_SHAPE, len(card)))
        else:
            amount = rng.lognormal(3.5, 1.2, len(card))
        columns = {"score": score, "rival": rival, "label": label, "amount": amount, "card": card}
        columns["weight"] = np.where(label, 1, 1 / self.kept)
        return columns, {
            "weight": "weight" if self.kept < 1 else None,
            "cluster": "card" if self.clustered else None,
        }


class Subsampled(NamedTuple):
    """Rows are drawn with replacement from each class of a public data set."""

    data_set: str
    score: str
    positives: int
    negatives: int

    def truths(self):
        """They are the whole file's figures, with each class weighted to its size in a log."""
        columns = _labelled_rows(self.data_set, self.score)
        label = columns["label"]
        weight = np.where(label, self.positives / label.sum(), self.negatives / (~label).sum())
        whole = _evaluate(columns | {"weight": weight}, weight="weight")
        names = ["average_precision", "ks", "precision(threshold=0.5)", "recall(threshold=0.5)"]
        names += ["recall(fpr<=0.01)", "amount_recall(threshold=0.5)", "cost(threshold=0.5)"]
        areas = {"roc_auc": whole.roc_auc, DELONG: whole.roc_auc}
        return areas | {name: whole.metric(name) for name in names}

    def draw(self, rng):
        columns = _labelled_rows(self.data_set, self.score)
        positives = rng.choice(np.flatnonzero(columns["label"]), self.positives)
        negatives = rng.choice(np.flatnonzero(~columns["label"]), self.negatives)
        rows = np.append(positives, negatives)
        return {name: column[rows] for name, column in columns.items()}, {}


@cache
def _labelled_rows(data_set, score):
    table = pq.read_table(REAL / f"{data_set}.parquet", columns=[score, "label", "amount"])
    scores, labels, amounts = (column.to_numpy() for column in table.drop_null().columns)
    return {"score": scores, "label": labels.astype(bool), "amount": amounts}


def _evaluate(columns, **options):
    return ss.evaluate(
        columns, score="score", label="label", amount="amount", costs=COSTS, threads=1, **options
    )


def coverage(population, logs=LOGS, names=None):
    """Return, for each metric, the share of the logs whose interval holds the truth."""
    rng, truths = np.random.default_rng(0), population.truths()
    covered = dict.fromkeys(names or truths, 0)
    for seed in range(logs):
        columns, options = population.draw(rng)
        result = _evaluate(columns, **options)
        for name in covered:
            if name == DELONG:
                interval = result.interval("roc_auc", method="delong")
            else:
                interval = result.interval(name, replicates=REPLICATES, seed=seed)
            if interval.low <= truths[name] <= interval.high:
                covered[name] += 1
    return {name: count / logs for name, count in covered.items()}


def false_winners(population, logs=LOGS, names=COMPARED):
    """Return, for each metric, the share of the logs in which one of two equal models wins."""
    rng, winners = np.random.default_rng(0), Counter()
    for seed in range(logs):
        columns, options = population.draw(rng)
        options |= {"label": "label", "replicates": REPLICATES, "seed": seed, "threads": 1}
        comparison = ss.compare(columns, ["score", "rival"], names, **options)
        winners.update(row["metric"] for row in comparison.differences.to_pylist() if row["winner"])
    return {name: winners[name] / logs for name in names}


KINDS = {"p": {}, "d": {"kept": 0.2}, "c": {"clustered": True}}
GENERATED = {
    f"{positives} {kind}": Generated(positives, area, **design)
    for positives, area in [(200, 0.86), (100, 0.6), (40, 0.97)]
    for kind, design in KINDS.items()
}
HEAVY_TAILED = {
    "200 h": Generated(200, 0.86, pareto=True),
    "40 h": Generated(40, 0.86, pareto=True),
}
SUBSAMPLED = {
    "sales, trees, 40 + 100": Subsampled("dmwr_sales", "score_lgbm", 40, 100),
    "40 + 450": Subsampled("dmwr_sales", "score_lgbm", 40, 450),
    "100 + 1,140": Subsampled("dmwr_sales", "score_lgbm", 100, 1140),
    "cards, linear, 40 + 770": Subsampled("ulb_creditcard_sample", "score_lr", 40, 770),
    "100 + 1,930": Subsampled("ulb_creditcard_sample", "score_lr", 100, 1930),
    "cards, trees, 40 + 2,000": Subsampled("ulb_creditcard_sample", "score_lgbm", 40, 2000),
}


def _table(title, measure, populations):
    columns = in_parallel(measure, populations.values())
    rows = [
        [f"`{name}`", *(f"{100 * rates[name]:.1f}" for rates in columns)] for name in columns[0]
    ]
    return markdown_table([title, *populations], rows)


def generated_table():
    return _table(f"covers, of {LOGS} logs", coverage, GENERATED | HEAVY_TAILED)


def subsampled_table():
    return _table(f"covers, of {LOGS} logs", coverage, SUBSAMPLED) if REAL.is_dir() else None


def winners_table():
    populations = {head: GENERATED[head] for head in GENERATED if not head.startswith("100")}
    return _table(f"equal models get a winner, of {LOGS} logs", false_winners, populations)
