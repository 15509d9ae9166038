"""A label for each row in another table, and rows whose outcome is unknown."""

from functools import partial

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import scoresweep as ss
from benchmarks import answers, logs
from benchmarks.processes import LEAST_MEMORY_MIB, evaluation, measure


def log_and_labels(keys):
    """Return a log with random keys, and a table of all its labels in another order."""
    log = logs.with_events(keys) / "log.parquet"

    def fill(folder):
        labels = pq.read_table(log, columns=["id", "label"]).rename_columns(["id", "outcome"])
        shuffled = labels.take(np.random.default_rng(2).permutation(len(labels)))
        pq.write_table(shuffled, folder / "labels.parquet", row_group_size=logs.GROUP_ROWS)

    return log, logs.kept(f"labels-{keys}", fill) / "labels.parquet"


def joined_by_scoresweep(log, labels):
    return ss.evaluate(log, score="score", label="outcome", label_from=ss.LabelTable(labels, "id"))


def joined_by_polars(log, labels, engine):
    """Unlike ours, this join does not look for a key with two labels."""
    joined = pl.scan_parquet(log).join(pl.scan_parquet(labels), on="id", how="left")
    frame = joined.select("score", "outcome").collect(engine=engine)
    return ss.evaluate(frame, score="score", label="outcome")


JOINS = {
    "scoresweep": joined_by_scoresweep,
    "Polars' join, then ours": partial(joined_by_polars, engine="in-memory"),
    "Polars' streaming join, then ours": partial(joined_by_polars, engine="streaming"),
}


@pytest.mark.parametrize("who", JOINS)
@pytest.mark.parametrize("keys", ["integer", "text"])
def test_label_from(race, keys, who):
    call = partial(JOINS[who], *log_and_labels(keys))
    targets = dict.fromkeys(list(JOINS)[1:], 1) if who == "scoresweep" else None
    workload = f"a table of {logs.ROWS:,} labels, {keys} keys"
    race(workload, who, call, answer=answers.of_evaluation, targets=targets, rounds=3)


@pytest.mark.parametrize("limit", [None, LEAST_MEMORY_MIB])
def test_the_memory_of_label_from(race, limit):
    log, labels = log_and_labels("integer")
    command = evaluation(log, *(["--memory-limit", f"{limit}MiB"] if limit else []))
    place = command.index("--label")
    command[place : place + 2] = ["--label", "outcome", "--label-from", labels, "--key", "id"]
    race(
        f"whole process, {logs.ROWS:,} labels",
        f"in {limit} MiB" if limit else "no memory limit",
        partial(measure, command),
        answers.of_process,
        most_bytes=limit and limit << 20,
        rounds=2,
    )


def with_decisions(folder):
    """Write the usual log, with its riskiest 1% blocked but for a tenth of them."""
    log = pq.read_table(logs.log())
    scores = log["score"].to_numpy()
    risky = scores >= np.quantile(scores, 0.99)
    drawn = np.random.default_rng(3).random(len(log)) < 0.1
    codes = np.select([risky & drawn, risky], [2, 1], default=0)
    decision = pa.array(["pass", "block", "control"]).take(codes)
    log = log.append_column("decision", decision)
    log = log.append_column("reviewed", pa.array(log["label"].to_numpy(), mask=~drawn))
    pq.write_table(log, folder / "log.parquet", row_group_size=logs.GROUP_ROWS)


BLOCKED = {"unknown": "decision=block"}
UNKNOWN = {
    "a plain run": {},
    "1% blocked": BLOCKED,
    "with a control group": BLOCKED | {"control": "decision=control", "control_rate": 0.1},
    "90% with no label": {"label": "reviewed", "missing_label": "unknown"},
}


def volume(result):
    names = {"rows": result.rows, "distinct_scores": result.distinct_scores}
    return names | {"alerts": result.at(0.5).alerts}


@pytest.mark.parametrize("who", UNKNOWN)
def test_unknown_rows(race, who):
    log = logs.kept("decisions", with_decisions) / "log.parquet"
    call = partial(ss.evaluate, log, **{"score": "score", "label": "label"} | UNKNOWN[who])
    targets = {"a plain run": 1 / 1.3} if UNKNOWN[who] else None
    race("unknown rows", who, call, answer=volume, targets=targets, rounds=11)
