"""Store results with whichever scoresweep is on the path, in the current folder.

Each release runs it, as `python store_results.py 0.2`, so it uses only names that were released.
"""

import json
import sys
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

import scoresweep as ss
from scoresweep.cli import execute

LOG = "log.parquet"
LABELLED = {"score": "p_fraud", "label": "is_fraud"}
MONEY = {"amount": "amount", "costs": {"tp": 5, "fp": 5, "fn_amount": 1}}
BLOCKED = {"unknown": "channel=web"}
SWEEPS = {
    "plain": LABELLED,
    "float32": LABELLED | {"score": "p32"},
    "predicted": {"predicted": "flag", "label": "is_fraud"},
    "weighted": LABELLED | MONEY | {"weight": "w", "where": "country!=BR"},
    "frequency": LABELLED | {"weight": "w", "weight_kind": "frequency", "time": "ts"},
    "clustered": LABELLED | {"cluster": "card"},
    "events": {
        "score": "p_fraud",
        "events": ss.Events("data/chargebacks.parquet", "txn_id", "reported_at"),
        "time": "ts",
        "as_of": "2026-04-01",
        "maturity": "30d",
        "last": "30d",
        **MONEY,
    },
}
"""The options of the sweeps that every release stores."""
JOB = """
source = "log.parquet"
score = "p_fraud"
label = "is_fraud"
amount = "amount"
time = "ts"
by = ["country"]
thresholds = [0.3]
{}
[[gate]]
metric = "recall(threshold=0.3)"
max_drop = 0.0
confidence = 0.95
per_group = true
[[gate]]
metric = "roc_auc"
max_drop = 0.0
confidence = 0.95
[[gate]]
metric = "amount_recall(top=1%)"
max_drop = 0.0
"""
JOBS = {
    "rows": JOB.format(""),
    "weights": JOB.format('weight = "w"'),
    "clusters": JOB.format('cluster = "card"'),
}
"""The job files that every release runs."""
BUDGET_AND_PSI = """
[[gate]]
metric = "precision"
max_drop = 0.0
[[gate]]
metric = "psi"
max_rise = 0.1
per_group = true
"""


def sweeps(release):
    """Return the options of each sweep that a release stores."""
    if release == "0.1":
        return SWEEPS
    return SWEEPS | {
        "unknown": LABELLED | BLOCKED,
        "control": LABELLED | BLOCKED | {"control": "country=BR", "control_rate": 0.2},
        "missing_label": LABELLED | {"label": "reviewed", "missing_label": "unknown"},
        "no_labels": {"score": "p_fraud", "no_labels": True},
        "lower_is_positive": LABELLED | {"score": "p_genuine", "lower_is_positive": True},
        "missing_score": LABELLED | {"score": "p_gaps", "missing_score": "always_flag"},
        "label_from": LABELLED | {"label_from": ss.LabelTable("data/fraud_log.parquet", "txn_id")},
        "per": LABELLED | MONEY | {"per": ["card", "day(ts)"]},
    }


def jobs(release):
    """Return the text of each job that a release runs."""
    if release == "0.1":
        return JOBS
    return JOBS | {
        "budget": JOB.format('at = "alert_rate<=1%"') + BUDGET_AND_PSI,
        "unknown": JOB.format('unknown = "amount>500"'),
        "per": JOB.format('per = ["card", "day(ts)"]'),
    }


def figures(result):
    """Return all that a result says, but for its intervals, whose digits are not promised."""
    names = ["brier", "recall(fpr<=0.01)", "precision(top=1%)", "roc_auc(max_fpr=0.1)", "best(f1)"]
    tables = {"curve": result.curve(), "gains": result.gains(), "bins": result.calibration()}
    document = result.to_dict([0.3, 0.7], names)
    return document | {name: table.to_pydict() for name, table in tables.items()}


def write_log():
    log = pq.read_table("data/fraud_log.parquet")
    scores = log["p_fraud"].to_numpy()
    every_tenth = np.arange(len(log)) % 10 == 0
    more = {
        "p32": scores.astype(np.float32),
        "p_genuine": 1 - scores,
        "p_gaps": pa.array(scores, mask=every_tenth),
        "reviewed": pa.array(log["is_fraud"].to_numpy(), mask=every_tenth),
        "flag": scores >= 0.5,
        "w": 1.0 + np.arange(len(log)) % 3,
    }
    pq.write_table(pa.table(dict(zip(log.column_names, log.columns, strict=True)) | more), LOG)


def store(release):
    write_log()
    stored = {"package": ss.__file__}
    for name, options in sweeps(release).items():
        ss.evaluate(LOG, **options).save(f"{name}.sweep")
        stored[name] = figures(ss.load(f"{name}.sweep"))
    stored["merged"] = figures(ss.merge(["plain.sweep", "float32.sweep"]))
    for name, text in jobs(release).items():
        job = Path(f"{name}.toml")
        job.write_text(text)
        assert execute(["run", job.name, "--no-baseline", "--out", name]) == 0
        # The next run has other rows, so that the gates have changes to judge.
        job.write_text(f"where = 'channel!=web'\n{text}")
        assert execute(["run", job.name, "--baseline", name, "--out", f"{name}-next"]) in (0, 1)
    Path("figures.json").write_text(json.dumps(stored))


if __name__ == "__main__":
    store(sys.argv[1])
