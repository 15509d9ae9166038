"""Standard input, iterables and tensors."""

import io
import json
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import scoresweep as ss
from scoresweep.cli import execute
from scoresweep.io import filesystem
from scoresweep.io.formats import csv, json_lines
from tests.io.formats.test_choice import TABLE, WRITERS
from tests.scan.reading import LABELS, SCORES, read, refusal, says, write


@pytest.fixture
def pipe(monkeypatch):
    return lambda data: monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(data)))


def write_stream(table, path):
    with pa.ipc.new_stream(path, table.schema) as stream:
        stream.write_table(table, max_chunksize=1000)


@pytest.mark.parametrize(("choice", "writer"), [*WRITERS.items(), ("arrow", write_stream)])
def test_standard_input_longer_than_what_is_kept(tmp_path, monkeypatch, pipe, choice, writer):
    monkeypatch.setattr(filesystem, "_KEPT_BYTES", 1 << 16)
    for module in (csv, json_lines):
        monkeypatch.setattr(module, "BLOCK_BYTES", 1 << 12)
    scores = np.random.default_rng(0).random(20_000)
    writer(pa.table({"s": scores, "y": scores > 0.5}), tmp_path / "log")
    pipe((tmp_path / "log").read_bytes())
    rows = read("-", format=choice)
    assert (rows.scores, rows.provenance.files) == (scores.tolist(), ("standard input",))
    says(refusal("-", format=choice), "only once")


@pytest.mark.slow
def test_a_real_pipe():
    line = "-m scoresweep eval - --format csv --score s --label y --json"
    text = TABLE.to_pandas().to_csv()
    done = subprocess.run(
        [sys.executable, *line.split()], input=text, text=True, stdout=subprocess.PIPE
    )
    assert json.loads(done.stdout)["metrics"]["roc_auc"] == 0.75


@pytest.mark.parametrize(
    ("data", "line", "words"),
    [
        (b"s,y\n1,1\n", "eval - --label y", "--format csv"),
        (b"", "eval - --label y --format csv", "Standard input is empty"),
        (b"s,y\n,1\n", "eval - --label y --format csv", "of standard input"),
        (b"s,y\n1,1\n", "eval - --format csv --events - --key y --event-format csv", "only once"),
        (b"s,y\n1,1\n", "eval - --label y --format csv --scheduler nowhere", "workers"),
        (b"", "choose - --label y --best f1 --time t --holdout-last 3", "holdout"),
    ],
)
def test_refusals_of_standard_input(pipe, capsys, data, line, words):
    pipe(data)
    assert execute([*line.split(), "--score", "s"]) == 2
    says(capsys.readouterr().err, words)


BATCHES = {
    "record batches": lambda part: part.to_batches()[0],
    "tables": lambda part: part,
    "mappings": lambda part: part.to_pydict(),
    "pandas": lambda part: part.to_pandas(),
    "polars": pl.from_arrow,
    "queries": lambda part: pl.from_arrow(part).lazy(),
}


@pytest.mark.parametrize("kind", BATCHES)
@pytest.mark.parametrize("container", [list, iter])
def test_an_iterable_of_batches(kind, container):
    parts = [{"s": [], "y": [], "id": []}, *(BATCHES[kind](p) for p in (TABLE[:1], TABLE[1:]))]
    rows = read(container(parts), where="id<4", by=("id",))
    assert (rows.scores, rows.labels, rows.groups) == (SCORES[:3], LABELS[:3], [(1,), (2,), (3,)])


def test_a_producer_may_fill_one_buffer_again():
    rng = np.random.default_rng(0)
    labels = rng.random((30, 100)) < 0.3
    scores = rng.normal(labels * 2.0)

    def batches(buffer):
        for batch_scores, batch_labels in zip(scores, labels, strict=True):
            buffer[:] = batch_scores
            yield {"s": buffer, "y": batch_labels}

    whole = ss.evaluate(score=scores.ravel(), label=labels.ravel())
    assert ss.evaluate(batches(np.empty(100)), score="s", label="y").curve() == whole.curve()


def test_chunks_of_pandas_whose_types_drift():
    text = io.StringIO("s,y,g\n1,1,7\n0,0,7\n0.5,true,\n0.25,false,8\n")
    rows = read(pd.read_csv(text, chunksize=2), by=("g",))
    assert (rows.scores, rows.labels) == ([1, 0, 0.5, 0.25], LABELS)
    assert rows.groups == [(7,), (7,), (None,), (8,)]


def failing():
    yield TABLE
    raise ConnectionError("the warehouse went away")


@pytest.mark.parametrize(
    ("batches", "words"),
    [
        ([{"s": np.ones(1, "f4"), "y": [1]}, TABLE], ["starts as float", "row 1 of batch 2"]),
        ([TABLE, {"s": [0.5]}], ["no column 'y' in batch 2"]),
        ([TABLE, {"s": [1, None], "y": [1, 1]}], ["row 2 of batch 2"]),
        ([TABLE, "a.parquet"], ["cannot hold this str"]),
        ([{"s": 0.5, "y": 1}], ["from_pylist"]),
        (failing(), ["after 1 of its items", "the warehouse went away"]),
    ],
)
def test_bad_batches(batches, words):
    says(refusal(batches), *words)


@pytest.mark.parametrize("source", [iter([TABLE]), TABLE.to_reader()])
def test_a_second_read_says_why_it_found_nothing(source):
    assert read(source).scores == SCORES
    says(refusal(source), "only once", "collect them in a table")


def test_a_generator_of_paths_is_still_files(tmp_path):
    write(tmp_path / "a.parquet")
    assert read(tmp_path.glob("*.parquet")).scan.portable


class Tensor:
    """It speaks DLPack, and nothing else."""

    def __init__(self, values):
        self.__dlpack__, self.__dlpack_device__ = values.__dlpack__, values.__dlpack_device__


def test_dlpack_arrays_are_viewed_in_place():
    scores = np.array(SCORES, np.float32)
    rows = read(score=Tensor(scores), label=Tensor(np.array(LABELS, bool)[:, None]))
    assert (rows.scores, rows.labels) == (scores.tolist(), LABELS)
    assert np.shares_memory(rows.batches[0].targets[0].scores, scores)
    both = Tensor(np.column_stack([LABELS, SCORES]))
    assert read([{"p": both, "y": LABELS}], score="p[1]").scores == SCORES
    says(refusal(score=Tensor(np.array(["a"])), label=[1]), "'score'", "detach()")


def test_a_column_that_is_empty_in_the_first_chunks():
    text = io.StringIO("s,y,g\n1,1,\n0,0,\n0.5,1,a\n0.25,0,b\n0.1,0,\n")
    groups = read(pd.read_csv(text, chunksize=2), by=("g",)).groups
    assert groups == [(None,), (None,), ("a",), ("b",), (None,)]
