"""Generated logs of cards, and what `per` should make of them, a row at a time."""

from collections import defaultdict
from datetime import datetime, timedelta

import numpy as np
import pyarrow as pa

from tests.logs import COLUMNS, assert_same

START = datetime(2025, 12, 20)
PARTS = {
    "day(ts)": lambda row: row["ts"].date(),
    "week(ts)": lambda row: row["ts"].isocalendar()[:2],
    "month(ts)": lambda row: (row["ts"].year, row["ts"].month),
}
UNKNOWN_ROWS = {"unknown": "decision=block", "missing_label": "unknown", "amount": "amount"}


def card_log(size, cards, seed=0, gaps=0.0, days=16):
    """Return a table with many ties. With `gaps`, that share of some columns is null."""
    rng = np.random.default_rng(seed)
    card, label = rng.integers(0, cards, size), rng.random(size) < 0.15

    def with_gaps(values):
        return pa.array(values, mask=rng.random(size) < gaps)

    return pa.table(
        {
            "card": card - 3,
            "name": [f"{'card ' * (number % 4)}{number}" for number in card],
            "ts": [START + timedelta(hours=int(hour)) for hour in rng.integers(0, 24 * days, size)],
            "shop": rng.integers(0, 3, size),
            "home": np.array(["DE", "FR", None])[card % 3],
            "score": with_gaps(((rng.random(size) + 0.4 * label) / 1.4).round(1 + seed % 3)),
            "other": rng.random(size).astype(np.float32),
            "label": with_gaps(label),
            "decision": np.where(rng.random(size) < 0.1, "block", "pass"),
            "amount": rng.integers(0, 64, size) / 4,
        }
    )


def folded(log, per, **options):
    """Return the last row of each key, with the key's scores, label and amount."""
    keyed = defaultdict(list)
    for row in log.to_pylist():
        if "unknown" in options and row["decision"] == "block":
            row["label"] = None
        keyed[tuple(PARTS[part](row) if part in PARTS else row[part] for part in per)].append(row)
    riskiest = min if options.get("lower_is_positive") else max
    cards = []
    for rows in keyed.values():
        card = dict(rows[-1])
        labels = [row["label"] for row in rows]
        if True in labels:
            card["label"] = True
        else:
            card["label"] = None if None in labels else False
        card["amount"] = sum(row["amount"] for row in rows if row["label"] or True not in labels)
        for name in ("score", "other"):
            scores = [row[name] for row in rows if row[name] is not None]
            flagged = len(scores) < len(rows) and options.get("missing_score") == "always_flag"
            card[name] = None if flagged else riskiest(scores, default=None)
        cards.append(card)
    return pa.Table.from_pylist(cards, log.schema)


def of_folded(options):
    """Return the options that read `folded` rows, whose unknown ones have no label."""
    return COLUMNS | {name: value for name, value in options.items() if name != "unknown"}


def assert_same_cards(actual, expected):
    assert_same(actual, expected)
    assert actual.unknown == expected.unknown
    names = [name for name in ("alerts", "amount_precision") if hasattr(expected.at(0), name)]
    for name in names:
        np.testing.assert_array_equal(actual.curve([name])[name], expected.curve([name])[name])
