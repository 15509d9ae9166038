"""A generated log with one broken slice."""

from datetime import date

import numpy as np
import pyarrow as pa

SINCE = date(2026, 3, 14)
BROKEN = ["country=DE", "channel=app"]
OVER = ["country", "channel", "hour", "amount"]
MODEL = {"score": "score", "label": "label"}
DATED = {**MODEL, "time": "day", "maturity": "none"}


def broken_log(rows=24_000, seed=0):
    """From SINCE on, the slice BROKEN misses most positives and flags many negatives."""
    rng = np.random.default_rng(seed)
    log = {
        "day": np.datetime64("2026-03-01") + np.sort(rng.integers(0, 24, rows)),
        "country": rng.choice(["DE", "FR", "US"], rows),
        "channel": rng.choice(["app", "web"], rows),
        "hour": rng.integers(0, 24, rows),
        "amount": rng.lognormal(4, 1, rows).round(2),
        "label": rng.random(rows) < 0.3,
        "weight": rng.uniform(1, 3, rows),
        "copies": rng.choice([1, 2], rows, p=[0.95, 0.05]),
        "card": rng.integers(0, rows // 2, rows),
        "decision": rng.choice(["pass", "block", "control"], rows, p=[0.8, 0.1, 0.1]),
    }
    is_broken = (log["country"] == "DE") & (log["channel"] == "app")
    is_broken &= log["day"] >= np.datetime64(SINCE)
    chance = np.where(log["label"], np.where(is_broken, 0.2, 0.7), np.where(is_broken, 0.6, 0.05))
    log["score"] = 0.5 * (rng.random(rows) < chance) + 0.49 * rng.random(rows)
    return log


def one_weak_value(values, weak, rows_each=60):
    """Return positives with each of an array's values, of which those at one place are missed."""
    places = np.repeat(np.arange(len(values)), rows_each)
    scores = np.where(places == weak, 0.1, 0.9)
    return pa.table({"shop": values.take(places), "score": scores, "label": scores > 0})


def conditions(result):
    return result.slices["conditions"].to_pylist()
