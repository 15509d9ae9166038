"""Logs as users have them: in a thousand files or in CSV, filtered, and with labels elsewhere."""

from functools import partial

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as arrow_csv
import pyarrow.parquet as pq
import pytest

import scoresweep as ss
from benchmarks import answers, logs
from benchmarks.contenders import peers
from benchmarks.processes import LEAST_MEMORY_MIB, evaluation, measure

FILES = 1000
LISTED = 100


def split_log(folder):
    log = pq.read_table(logs.log())
    rows = len(log) // FILES
    for number in range(FILES):
        pq.write_table(log.slice(number * rows, rows), folder / f"{number:04}.parquet")


@pytest.mark.parametrize("who", ["scoresweep", "one file", "Polars"])
def test_many_files(race, who):
    source = logs.log() if who == "one file" else str(logs.kept(f"{FILES}-files", split_log))
    call = partial(peers.polars if who == "Polars" else peers.scoresweep, source)
    targets = {"one file": 1 / 3, "Polars": 1} if who == "scoresweep" else None
    rounds = 3 if who == "Polars" else 11
    race(
        f"curve, {FILES:,} files",
        who,
        call,
        answer=answers.of_curve,
        targets=targets,
        rounds=rounds,
    )


def joined_by_scoresweep(log, events):
    return ss.evaluate(log, score="score", events=ss.Events(events, key="id"))


def joined_by_duckdb(log, events, whole=False):
    query = duckdb.sql(
        f"SELECT score, id IN (SELECT id FROM '{events}') AS label FROM '{log}'"  # repeats no row
    )
    return ss.evaluate(query.to_arrow_table() if whole else query, score="score", label="label")


JOINS = {
    "scoresweep": joined_by_scoresweep,
    "DuckDB's join, streamed": joined_by_duckdb,
    "DuckDB's join, as a table": partial(joined_by_duckdb, whole=True),
}


@pytest.mark.parametrize("who", JOINS)
@pytest.mark.parametrize("keys", ["integer", "text"])
def test_events(race, keys, who):
    folder = logs.with_events(keys)
    call = partial(JOINS[who], folder / "log.parquet", folder / "events.parquet")
    targets = dict.fromkeys(list(JOINS)[1:], 1) if who == "scoresweep" else None
    race(
        f"labels from {logs.EVENTS:,} events, {keys} keys",
        who,
        call,
        answer=answers.of_evaluation,
        targets=targets,
    )


@pytest.mark.parametrize("labels", ["a label column", "events"])
def test_the_memory_of_events(race, labels):
    folder = logs.with_events("integer")
    command = evaluation(folder / "log.parquet")
    if labels == "events":
        place = command.index("--label")
        command[place : place + 2] = ["--events", folder / "events.parquet", "--key", "id"]
    race("whole process, labels", labels, partial(measure, command), answers.of_process, rounds=2)


def an_event_for_each_row(folder):
    """Write as many events as the log has rows. Those of its negative rows have other keys."""
    log = pq.read_table(logs.with_events("integer") / "log.parquet")
    keys = log["id"].to_numpy() + (log["label"].to_numpy() == 0)
    pq.write_table(pa.table({"id": keys}), folder / "events.parquet")


@pytest.mark.parametrize("limit", [None, LEAST_MEMORY_MIB])
def test_the_memory_of_many_events(race, limit):
    log = logs.with_events("integer") / "log.parquet"
    events = logs.kept("many-events", an_event_for_each_row) / "events.parquet"
    command = evaluation(log, *(["--memory-limit", f"{limit}MiB"] if limit else []))
    place = command.index("--label")
    command[place : place + 2] = ["--events", events, "--key", "id"]
    race(
        f"whole process, {logs.ROWS:,} events",
        f"in {limit} MiB" if limit else "no memory limit",
        partial(measure, command),
        answers.of_process,
        most_bytes=limit and limit << 20,
        rounds=2,
    )


def csv_log(folder):
    arrow_csv.write_csv(pq.read_table(logs.log()), folder / "log.csv")


@pytest.mark.parametrize("who", ["scoresweep", "Arrow's read alone", "Arrow's read, then ours"])
def test_csv(race, who):
    path = logs.kept("csv", csv_log) / "log.csv"

    def call():
        source = path if who == "scoresweep" else arrow_csv.read_csv(path)
        return source if "alone" in who else ss.evaluate(source, score="score", label="label")

    targets = {"Arrow's read alone": 1 / 1.6} if who == "scoresweep" else None
    race(
        "one CSV file", who, call, answer=answers.of_table_or_evaluation, targets=targets, rounds=5
    )


@pytest.mark.parametrize("who", ["scoresweep", "Arrow's is_in"])
@pytest.mark.parametrize("keys", ["integer", "text"])
def test_a_list_of_values(race, keys, who):
    log = pq.read_table(logs.log(extra="merchant"))
    listed = pa.array(np.arange(LISTED, dtype=np.int32) * 997)
    if keys == "text":
        names = pa.array([f"shop {number}" for number in range(100_000)])
        log, listed = log.set_column(2, "merchant", names.take(log["merchant"])), names.take(listed)

    def call():
        if who == "scoresweep":
            where = f"merchant={','.join(map(str, listed.to_pylist()))}"
            return ss.evaluate(log, score="score", label="label", where=where)
        chosen = log.filter(pc.is_in(log["merchant"], listed))
        return ss.evaluate(chosen, score="score", label="label")

    targets = {"Arrow's is_in": 1} if who == "scoresweep" else None
    race(
        f"where with {LISTED} values, {keys}",
        who,
        call,
        answer=answers.of_evaluation,
        targets=targets,
    )
