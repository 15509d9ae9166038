"""Lakehouse tables against their own Parquet files, and JSON Lines against Arrow's read."""

from functools import partial

import polars as pl
import pyarrow.json as arrow_json
import pyarrow.parquet as pq
import pytest
from deltalake import write_deltalake

import scoresweep as ss
from benchmarks import answers, logs
from tests.io.tables.lakehouse import iceberg_table

FILES = 10


def parts():
    log = pq.read_table(logs.log())
    return (log.slice(n * len(log) // FILES, len(log) // FILES) for n in range(FILES))


def delta(folder):
    for part in parts():
        write_deltalake(folder, part, mode="append")


@pytest.fixture(scope="module")
def iceberg(tmp_path_factory):
    """Its manifests hold whole paths, so it is written where it is read."""
    table = iceberg_table(tmp_path_factory.mktemp("iceberg"), pq.read_schema(logs.log()))
    for part in parts():
        table.append(part)
    return table


def evaluate(source):
    return ss.evaluate(source, score="score", label="label")


@pytest.mark.parametrize("who", ["scoresweep", "its Parquet files"])
@pytest.mark.parametrize("kind", ["a Delta table", "an Iceberg table"])
@pytest.mark.filterwarnings("ignore::ResourceWarning")
def test_a_table(race, request, tmp_path, kind, who):
    if "Delta" in kind:
        source = logs.kept("delta", delta)
        files = source.glob("*.parquet")
    else:
        table = request.getfixturevalue("iceberg")
        source = table.metadata_location
        files = (task.file.file_path.removeprefix("file://") for task in table.scan().plan_files())
    for number, file in enumerate(files):
        (tmp_path / f"{number}.parquet").symlink_to(file)
    targets = {"its Parquet files": 1 / 1.3} if who == "scoresweep" else None
    call = partial(evaluate, source if targets else tmp_path)
    race(kind, who, call, answer=answers.of_evaluation, targets=targets, rounds=15)


def json_lines(folder):
    pl.read_parquet(logs.log()).write_ndjson(folder / "log.jsonl")


@pytest.mark.parametrize("who", ["scoresweep", "Arrow's read alone"])
def test_json_lines(race, who):
    path = logs.kept("json-lines", json_lines) / "log.jsonl"
    targets = {"Arrow's read alone": 1 / 1.5} if who == "scoresweep" else None
    call = partial(evaluate if targets else arrow_json.read_json, path)
    race(
        "one JSON Lines file",
        who,
        call,
        answer=answers.of_table_or_evaluation,
        targets=targets,
        rounds=3,
    )
