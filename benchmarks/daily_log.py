"""A generated log in the shape of a production one: daily partitions, and late chargebacks."""

import os
import shutil
from datetime import date, timedelta

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks.logs import FOLDER, ROWS, sigmoid

FIRST_DAY = date(2025, 3, 1)
FRAUD_RATE = 0.002
COUNTRIES = [
    *("US", "GB", "DE", "FR", "BR", "MX", "IN", "CA", "AU", "ES"),
    *("IT", "NL", "JP", "SE", "PL", "TR", "ZA", "SG", "AR", "NG"),
]
CHANNELS = ["web", "app", "store"]
ID_LENGTH = 22
ID_LETTERS = np.frombuffer(b"0123456789abcdefghijklmnopqrstuvwxyz", np.uint8)
DAY = 86_400_000_000
TIME = pa.timestamp("us", "UTC")


def identifiers(rng, rows):
    """Return texts such as txn_0h3k..., whose 18 random letters make each one unique."""
    letters = ID_LETTERS[rng.integers(0, len(ID_LETTERS), (rows, ID_LENGTH), np.uint8)]
    letters[:, :4] = np.frombuffer(b"txn_", np.uint8)
    ends = np.arange(rows + 1, dtype=np.int32) * ID_LENGTH
    return pa.StringArray.from_buffers(rows, pa.py_buffer(ends), pa.py_buffer(letters))


def skewed(rng, names, rows):
    """Return `rows` of the names, of which the nth is 1/n as frequent as the first."""
    shares = 1 / np.arange(1, len(names) + 1)
    return pa.array(names).take(rng.choice(len(names), rows, p=shares / shares.sum()))


def one_day(number, rows, cards):
    """Return one day's transactions, in order of time, and the chargebacks that they led to."""
    rng = np.random.default_rng(number)
    midnight = ((FIRST_DAY - date(1970, 1, 1)).days + number) * DAY
    times = midnight + np.sort(rng.integers(0, DAY, rows))
    fraud = rng.random(rows) < FRAUD_RATE
    shared = rng.normal(0, 1.2, rows) - 5
    log = pa.table(
        {
            "txn_id": identifiers(rng, rows),
            "ts": pa.array(times, TIME),
            "card": rng.integers(0, cards, rows),
            "country": skewed(rng, COUNTRIES, rows),
            "channel": skewed(rng, CHANNELS, rows),
            "amount": rng.lognormal(3.5, 1.2, rows).round(2),
            "champion": sigmoid(shared + rng.normal(0, 0.9, rows) + 3.5 * fraud),
            "challenger": sigmoid(shared + rng.normal(0, 0.9, rows) + 3.7 * fraud),
            "is_fraud": fraud,
        }
    )
    delays = (rng.gamma(2, 8, fraud.sum()) * DAY).astype(np.int64)
    reported = pa.array(times[fraud] + delays, TIME)
    return log, pa.table({"txn_id": log["txn_id"].filter(fraud), "reported_at": reported})


def daily_log(rows_per_day=ROWS // 10, days=30):
    """Return the folder of a log and the file of its chargebacks, written once and kept in FOLDER.

    The partitions are day=2025-03-01 and onwards. Each row with `is_fraud` has one chargeback,
    which comes 16 days later on average.
    """
    home = FOLDER / f"night-{rows_per_day}-{days}"
    if not home.exists():
        draft = home.with_suffix(f".{os.getpid()}.draft")
        chargebacks = []
        for number in range(days):
            log, events = one_day(number, rows_per_day, max(1, rows_per_day * days // 10))
            partition = draft / "log" / f"day={FIRST_DAY + timedelta(number)}"
            partition.mkdir(parents=True)
            pq.write_table(log, partition / "part-0.parquet", compression="zstd")
            chargebacks.append(events)
        pq.write_table(pa.concat_tables(chargebacks), draft / "chargebacks.parquet")
        try:
            draft.replace(home)
        except OSError:  # Another process wrote it first.
            shutil.rmtree(draft)
    return str(home / "log"), str(home / "chargebacks.parquet")
