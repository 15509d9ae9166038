"""A generated folder of daily logs with a table of chargebacks, in which one slice breaks."""

from datetime import date, timedelta
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

START = date(2026, 1, 20)
BREAK = date(2026, 3, 14)
THRESHOLD = 0.5


def payments(day, rows):
    """Recall at 0.5 is about 0.61. From the break on, it is about 0.22 in DE on the app."""
    random = np.random.RandomState(day.toordinal())
    country = random.choice(["US", "GB", "DE", "FR"], rows)
    channel = random.choice(["web", "app", "store"], rows)
    fraud = random.uniform(size=rows) < 120 / rows
    is_broken = (country == "DE") & (channel == "app") & (day >= BREAK)
    shift = np.where(fraud, np.where(is_broken, -0.77, 0.28), -2.6)
    seconds = np.sort(random.randint(0, 86_400, rows))
    columns = {
        "txn_id": day.toordinal() * 10**6 + np.arange(rows),
        "ts": np.datetime64(day, "ms") + 1000 * seconds,
        "card_id": random.randint(0, 50_000, rows),
        "country": country,
        "channel": channel,
        "amount": random.lognormal(5, 0.8, rows).round(2),
        "risk_score": 1 / (1 + np.exp(-shift - random.normal(size=rows))),
    }
    delays = (random.uniform(0.1, 4.5, rows) * 86_400_000).astype(np.int64)
    reported = {"txn_id": columns["txn_id"], "reported_at": columns["ts"] + delays}
    return pa.table(columns), pa.table(reported).filter(fraud)


def write_until(today, rows=600, start=START):
    """Write what is known on the morning of a day: the earlier days, and their chargebacks."""
    chargebacks = []
    for number in range((today - start).days):
        day = start + timedelta(number)
        log, reported = payments(day, rows)
        chargebacks.append(reported)
        if not (path := Path(f"logs/day={day}/part.parquet")).exists():
            path.parent.mkdir(parents=True)
            pq.write_table(log, path)
    known = pa.concat_tables(chargebacks)
    has_come = known["reported_at"].to_numpy() < np.datetime64(today)
    pq.write_table(known.filter(has_come), "chargebacks.parquet")
