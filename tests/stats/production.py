"""Logs as production has them, and their figures by brute force, in exact fractions.

A row may have no score, be blocked, or be let through in a control group.
"""

import math
from fractions import Fraction
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from hypothesis import strategies as st

import scoresweep as ss
from tests.stats import brute

RATE = 0.25
COSTS = {"fp": 1, "fn": 2, "fn_amount": 0.5}


class Row(NamedTuple):
    score: float | None
    label: bool
    weight: float
    amount: float
    decision: str
    shop: int


class Log(NamedTuple):
    rows: list[Row]
    options: dict

    def table(self):
        columns = dict(zip(Row._fields, map(list, zip(*self.rows, strict=True)), strict=True))
        more = {"score": pa.array(columns["score"], pa.float64())}
        return pa.table(columns | more | {"day": ["2026-03-02"] * len(self.rows)})

    def arguments(self):
        labels = {} if self.options.get("no_labels") else {"label": "label"}
        window = {"time": "day", "as_of": "2026-03-04", "last": "3d"}
        return {"amount": "amount", "costs": COSTS, **labels, **window, **self.options}

    def evaluate(self, **more):
        return ss.evaluate(self.table(), score="score", threads=1, **self.arguments() | more)

    def of(self, shop):
        return self._replace(rows=[row for row in self.rows if row.shop == shop])

    def risk(self, score):
        if score is None:
            return math.inf if self.options["missing_score"] == "always_flag" else -math.inf
        return -score if self.options.get("lower_is_positive") else score

    def volume(self, row):
        return Fraction(row.weight if self.options.get("weight") else 1)

    def is_control(self, row):
        return "control" in self.options and row.decision == "control"

    def is_unknown(self, row):
        blocked = "unknown" in self.options and row.decision != "pass"
        return bool(self.options.get("no_labels")) or (blocked and not self.is_control(row))

    def cells(self):
        """Return the labelled rows as `brute` takes them, with risks for scores."""
        return [
            (
                self.risk(row.score),
                row.label,
                self.volume(row) / (Fraction(RATE) if self.is_control(row) else 1),
                row.amount,
            )
            for row in self.rows
            if not self.is_unknown(row)
        ]

    def quantities(self, flags):
        """A flag is the share of its row that is flagged."""
        pairs = list(zip(self.rows, flags, strict=True))
        known = [flag for row, flag in pairs if not self.is_unknown(row)]
        alerts = sum(self.volume(row) * flag for row, flag in pairs)
        return brute.quantities(self.cells(), known, COSTS) | {
            "alerts": float(alerts),
            "alert_rate": float(alerts / sum(map(self.volume, self.rows))),
            "alerts_per_day": float(alerts),  # Only one of the window's three days has rows.
            "unknown_alerts": float(
                sum(self.volume(r) * f for r, f in pairs if self.is_unknown(r))
            ),
        }

    def at(self, threshold):
        least = math.inf if threshold is None else self.risk(threshold)
        flags = [self.risk(row.score) >= least for row in self.rows]
        return self.quantities(flags) | {"threshold": threshold}

    def points(self):
        """Return the point that reaches no score, and then each score from the riskiest."""
        scores = sorted({row.score for row in self.rows} - {None}, key=self.risk, reverse=True)
        return [self.at(score) for score in (None, *scores)]

    def top(self, alerts):
        flags = []
        for row in self.rows:
            risk = self.risk(row.score)
            above = sum(self.volume(r) for r in self.rows if self.risk(r.score) > risk)
            tied = sum(self.volume(r) for r in self.rows if self.risk(r.score) == risk)
            flags.append(min(1, max(0, (Fraction(alerts) - above) / tied)))
        return self.quantities(flags)

    def roc_auc(self):
        positives = [row for row in self.cells() if row[1]]
        negatives = [row for row in self.cells() if not row[1]]
        won = all_pairs = 0
        for positive_risk, _, positive_weight, _ in positives:
            for negative_risk, _, negative_weight, _ in negatives:
                weight = positive_weight * negative_weight
                all_pairs += weight
                if positive_risk > negative_risk:
                    won += weight
                elif positive_risk == negative_risk:
                    won += weight / 2
        return float(brute.over(won, all_pairs))

    def brier(self):
        lower = bool(self.options.get("lower_is_positive"))
        scored = [(abs(s), y != lower, w) for s, y, w, _ in self.cells() if math.isfinite(s)]
        losses = sum(w * (Fraction(s) - y) ** 2 for s, y, w in scored)
        return float(brute.over(losses, sum(w for *_, w in scored)))


SCALES = {
    "lower_is_positive": st.booleans(),
    "missing_score": st.sampled_from(["never_flag", "always_flag"]),
    "weight": st.just("weight"),
}
BLOCKED = {"unknown": "decision=block,control"}
CONTROL = {"unknown": "decision=block", "control": "decision=control", "control_rate": RATE}
OUTCOMES = [{}, BLOCKED, BLOCKED, CONTROL, CONTROL, {"no_labels": True}]


@st.composite
def logs(draw, most=30):
    options = draw(st.fixed_dictionaries({}, optional=SCALES)) | draw(st.sampled_from(OUTCOMES))
    scores = st.integers(0, draw(st.sampled_from([3, 16]))).map(lambda n: n / 16)
    row = st.builds(
        Row,
        st.one_of(scores, scores, scores, st.none()) if "missing_score" in options else scores,
        st.booleans(),
        st.sampled_from([0.25, 1.0, 3.0]),
        st.sampled_from([0.0, 1.0, 40.0]),
        st.sampled_from(["pass", "pass", "block", "control"]),
        st.integers(0, 2),
    )
    size = draw(st.integers(1, most))
    return Log(draw(st.lists(row, min_size=size, max_size=size)), options)


def generated(size, seed=0, **options):
    """Return a larger log, in which the riskiest rows were blocked and some have no score."""
    rng = np.random.default_rng(seed)
    label = rng.random(size) < 0.15
    risk = (1 / (1 + np.exp(2 - 3 * label - rng.normal(size=size)))).round(3)
    decision = np.where(risk < 0.6, "pass", np.where(rng.random(size) < RATE, "control", "block"))
    scores = (1 - risk if options.get("lower_is_positive") else risk).tolist()
    if "missing_score" in options:
        scores = [
            None if gone else s for s, gone in zip(scores, rng.random(size) < 0.1, strict=True)
        ]
    others = rng.choice([0.5, 1, 4], size), rng.lognormal(3, 1, size).round(), decision
    columns = [label, *others, rng.integers(0, 3, size)]
    return Log(list(map(Row, scores, *(column.tolist() for column in columns))), options)
