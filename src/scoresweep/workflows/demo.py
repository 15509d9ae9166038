"""A generated card-fraud log. Running this module on a folder writes the copy in data/."""

import sys
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

_SEED = 7
_PAYMENTS = 56_000
_CARDS = 4_000
_STOLEN_CARDS = 230
_START = np.datetime64("2026-01-01T00:00:00", "s")
_DAY = 86_400
_SECONDS = 90 * _DAY
_COUNTRIES = {"US": 0.34, "GB": 0.2, "DE": 0.17, "FR": 0.12, "BR": 0.1, "NL": 0.07}
_CHANNELS = np.array(["web", "app", "store"])
_BLOCKED_SCORE, _CONTROL_RATE = 0.5, 0.2

_Columns = dict[str, Any]


def generate() -> tuple[pa.Table, pa.Table]:
    """Return 90 days of payments scored by two models, and the chargebacks of the frauds."""
    # NumPy promises a stable stream for RandomState alone, and the committed files rely on it.
    random = np.random.RandomState(_SEED)
    homes = random.choice(list(_COUNTRIES), _CARDS, p=list(_COUNTRIES.values()))
    honest, stolen = _honest_payments(random), _frauds(random)
    log = {name: np.concatenate([honest[name], stolen[name]]) for name in honest}
    order = np.argsort(log["second"], kind="stable")
    log = {name: values[order] for name, values in log.items()}
    log["country"] = homes[log["card"]]

    # Both models are weak in Brazil. The challenger is the better at small test payments and the
    # worse at large ones, so counting cases and counting money pick different winners.
    local = np.where(log["country"] == "BR", 0.55, 1.0)
    size = np.tanh(np.log(log["amount"] / 60) / 1.5)
    common = 0.7 * random.normal(size=_CARDS)[log["card"]] + 0.5 * random.normal(size=len(order))
    payments = {
        "txn_id": 1_000_001 + np.arange(len(order), dtype=np.int64),
        "ts": _times(log["second"]),
        "card": log["card"].astype(np.int32) + 10_000,
        "country": log["country"],
        "channel": _CHANNELS[log["channel"]],
        "amount": log["amount"],
        "p_fraud": _score(random, log["is_fraud"], common, local * (3.1 + 0.5 * size)),
        "p_challenger": _score(random, log["is_fraud"], common, local * (3.3 - 0.6 * size)),
        "is_fraud": log["is_fraud"],
    }
    frauds = np.flatnonzero(log["is_fraud"])
    delay = np.minimum(random.lognormal(np.log(18), 0.6, len(frauds)), 59) * _DAY
    chargebacks = {
        "txn_id": payments["txn_id"][frauds],
        "reported_at": _times(log["second"][frauds] + delay.astype(np.int64)),
    }
    return pa.table(payments), pa.table(chargebacks).sort_by("reported_at")


def with_blocking(payments: pa.Table) -> pa.Table:
    """Return the payments as production logs them, if it blocks all but a few of the riskiest."""
    risky = payments["p_fraud"].to_numpy() >= _BLOCKED_SCORE
    drawn = np.random.RandomState(_SEED).uniform(size=len(risky)) < _CONTROL_RATE
    decision = np.where(risky, np.where(drawn, "control", "block"), "pass")
    fraud = payments["is_fraud"].to_numpy()
    kept = {name: payments[name] for name in ("txn_id", "ts", "p_fraud")}
    outcome = {"decision": decision, "charged_back": fraud & (decision != "block")}
    return pa.table({**kept, **outcome, "is_fraud": fraud})


def _honest_payments(random: np.random.RandomState) -> _Columns:
    activity = random.gamma(2.0, size=_CARDS)
    day = random.randint(0, _SECONDS // _DAY, _PAYMENTS, dtype=np.int64)
    hour = random.normal(15, 4.5, _PAYMENTS) % 24
    return {
        "second": day * _DAY + (hour * 3600).astype(np.int64),
        "card": random.choice(_CARDS, _PAYMENTS, p=activity / activity.sum()),
        "channel": random.choice(3, _PAYMENTS, p=[0.4, 0.25, 0.35]),
        "amount": _money(random.lognormal(np.log(32), 0.95, _PAYMENTS)),
        "is_fraud": np.zeros(_PAYMENTS, bool),
    }


def _frauds(random: np.random.RandomState) -> _Columns:
    """A stolen card is used in one burst, so its rows are not independent."""
    burst = np.repeat(np.arange(_STOLEN_CARDS), random.geometric(0.36, _STOLEN_CARDS))
    start = random.uniform(0, _SECONDS - _DAY / 2, _STOLEN_CARDS)[burst]
    usual = np.where(random.uniform(size=_STOLEN_CARDS) < 0.45, 4.0, 170.0)[burst]
    return {
        "second": (start + random.uniform(0, _DAY / 2, len(burst))).astype(np.int64),
        "card": random.choice(_CARDS, _STOLEN_CARDS, replace=False)[burst],
        "channel": random.choice(3, _STOLEN_CARDS, p=[0.62, 0.26, 0.12])[burst],
        "amount": _money(usual * random.lognormal(0, 0.8, len(burst))),
        "is_fraud": np.ones(len(burst), bool),
    }


def _score(random: np.random.RandomState, fraud: Any, common: Any, skill: Any) -> Any:
    """Return the chance of fraud given evidence that a fraud shifts by `skill` deviations."""
    evidence = common + 0.5 * random.normal(size=len(fraud)) + skill * fraud
    logit = np.log(fraud.mean() / (1 - fraud.mean())) + skill * (evidence - skill / 2)
    return np.clip(np.round(1 / (1 + np.exp(-logit)), 5), 0.00001, 0.99999)


def _money(amounts: Any) -> Any:
    return np.maximum(np.round(amounts, 2), 0.5)


def _times(seconds: Any) -> pa.Array:
    return pa.array(_START + seconds).cast(pa.timestamp("ms", "UTC"))


def write(folder: Path) -> None:
    """Write fraud_log.parquet, chargebacks.parquet and live_log.parquet."""
    log, chargebacks = generate()
    tables = {"fraud_log": log, "chargebacks": chargebacks, "live_log": with_blocking(log)}
    for name, table in tables.items():
        rising = dict.fromkeys(table.column_names[:2], "DELTA_BINARY_PACKED")
        pq.write_table(
            table,
            folder / f"{name}.parquet",
            compression="zstd",
            column_encoding=rising,
            use_dictionary=table.column_names[2:],
            write_page_checksum=True,
        )


if __name__ == "__main__":
    write(Path(sys.argv[1]))
