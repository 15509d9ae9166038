"""Logs whose rows share ids in awkward ways, and every answer that depends on those ids."""

import numpy as np

import scoresweep as ss
from tests.logs import fraud_log

NAMES = [
    "roc_auc",
    "accuracy(threshold=0.05)",
    "average_precision",
    "brier",
    "amount_recall(top=10%)",
    "cost(top=10%)",
]
OPTIONS = {"label": "label", "amount": "amount", "costs": ss.Costs(fp_amount=0.1, fn_amount=1)}
CASES = {
    "rows": {},
    "weighted rows with ties": {"scores": ["coarse", "tied"], "weight": "weight"},
    "repeated rows": {"weight": "shop", "weight_kind": "frequency", "where": "amount>5"},
    "cards": {"cluster": "card"},
    "text cards with ties": {"scores": ["tied", "coarse"], "cluster": "text", "weight": "weight"},
    "one huge cluster, of nulls": {"cluster": "sparse"},
}


def log_with_units(rows):
    log, rng = fraud_log(rows, rate=0.1), np.random.default_rng(7)
    old, card = log.pop("score"), rng.integers(0, rows // 5, rows)
    new = (old * rng.lognormal(0.3 * log["label"], 0.5)).clip(0, 1).astype(np.float32)
    return log | {
        "old": old,
        "new": new,
        "coarse": 1.0 * (old > 0.05),
        "tied": np.where(rng.random(rows) < 0.7, 0.03, new),
        "card": card,
        "text": np.char.add("card-4000-", card.astype(str)),
        "sparse": np.where(card % 10 < 8, np.nan, card),
        "half": card % 2,
    }


def answers(source, scores=("old", "new"), **options):
    """Return the figures, as a flat list, and the results that they came from."""
    options = OPTIONS | options
    pair = ss.compare(source, scores, NAMES, replicates=150, **options)
    figures = [
        row[key] for row in pair.differences.to_pylist() for key in ("low", "high", "p_value")
    ]
    results = list(pair.models.values())
    if "cluster" in options:
        groups = ss.evaluate_by(source, "half", score=scores[0], **options)
        results += [groups.overall, groups[1]]
        for result in results[2:]:
            for name in NAMES:
                interval = result.interval(name, replicates=20)
                figures += [interval.low, interval.high]
            limits = ["amount_recall>=0.3", "recall>=0.2"]
            figures.append(result.best("precision", limits, confidence=0.9).threshold)
    return figures, results
