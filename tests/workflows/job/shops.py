"""Logs whose recall at 0.5 is exactly known, and the job files that read them."""

from datetime import date, timedelta
from pathlib import Path

import numpy as np

from tests.logs import write

JOB = """
source = "log.parquet"
score = "score"
label = "label"
by = ["shop"]
baseline = "approved"
"""
WITH_SWEEPS = f"{JOB}sweeps = true\n"
FIRST = "--no-baseline --out approved"


def columns(shops, start=0, days=10):
    """Return rows for each shop's (caught, positives), with 20 negatives of which 2 are flagged."""
    rows = [
        (shop, score, label)
        for shop, (caught, positives) in shops.items()
        for score, label, count in [
            (0.9, True, caught),
            (0.3, True, positives - caught),
            (0.7, False, 2),
            (0.1, False, 18),
        ]
        for _ in range(count)
    ]
    log = dict(zip(("shop", "score", "label"), map(list, zip(*rows, strict=True)), strict=True))
    place = np.arange(len(rows))
    day = [date(2026, 1, 1) + timedelta(start + row % days) for row in range(len(rows))]
    return log | {"day": day, "row": place, "card": place // 10, "weight": 1.0 + place % 3}


def log(shops, path="log.parquet", **options):
    write(path, columns(shops, **options))


def gate(metric="recall(threshold=0.5)", **keys):
    lines = (f"{key} = {str(value).lower()}\n" for key, value in keys.items())
    return f'[[gate]]\nmetric = "{metric}"\n{"".join(lines)}'


def contents(folder):
    """Return all under a folder, hidden things too."""
    paths = sorted(Path(folder).rglob("*"))
    return {str(p.relative_to(folder)): p.is_file() and p.read_bytes() for p in paths}
