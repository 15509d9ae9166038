"""On a Dask cluster, answers are those of one process, whatever happens to a worker."""

import asyncio
import gc
import json
import os
import socket
import time
from unittest import mock

import distributed
import numpy as np
import pyarrow.parquet as pq
import pytest

import scoresweep as ss
from scoresweep.cli import execute
from scoresweep.core import progress
from scoresweep.engine.dask import connection, driver
from tests.engine.dask.local_cluster import cluster
from tests.engine.units.card_logs import UNKNOWN_ROWS, assert_same_cards, card_log
from tests.logs import COLUMNS, assert_same, assert_same_tables, fraud_log, is_spilled, write
from tests.stats.inference.logs_with_units import CASES, answers, log_with_units

pytestmark = pytest.mark.slow

FLAGS = ["--score", "score", "--label", "label"]
MONEY = {"weight": "weight", "amount": "amount", "costs": ss.Costs(fp=5, fn_amount=1)}
METRICS = ["brier", "recall(precision>=0.5)", "precision(top=1%)", "roc_auc(max_fpr=0.01)"]
ROWS = 900_000


@pytest.fixture(scope="module")
def dask():
    with cluster() as running, mock.patch.object(driver, "PART_ROWS", ROWS // 4):
        yield running


def write_parts(folder, log):
    for i in range(6):
        part = slice(i * ROWS // 6, (i + 1) * ROWS // 6)
        write(folder / f"{i}.parquet", {name: log[name][part] for name in log})
    return folder


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    log = fraud_log(ROWS, rate=0.005)
    log["day"] = np.datetime64("2026-03-01") + np.arange(ROWS) // 100_000
    log["name"] = np.array(["x", "y", None])[log["shop"] % 3]
    return write_parts(tmp_path_factory.mktemp("log"), log)


@pytest.mark.parametrize("options", [{}, MONEY], ids=["plain", "money"])
def test_every_answer_is_the_local_one(dask, folder, tmp_path, options):
    result = ss.evaluate(folder, scheduler=dask.client, **COLUMNS, **options)
    expected = ss.evaluate(folder, **COLUMNS, **options)
    assert is_spilled(result)
    assert_same(result, expected)

    def figures_of(answer):
        best = answer.best("cost" if options else "f1", ["recall>=0.1"])
        interval = answer.interval("roc_auc")
        figures = [*map(answer.metric, METRICS), best.threshold, interval.low, answer.at(0.3).fp]
        return [
            *figures,
            *answer.gains()["tp"].to_pylist(),
            *answer.calibration()["rows"].to_pylist(),
        ]

    assert figures_of(result) == pytest.approx(figures_of(expected), rel=1e-10)
    result.save(tmp_path / "log.sweep")
    assert_same(ss.load(tmp_path / "log.sweep"), expected)
    result.write_curve(tmp_path / "curve.parquet")
    assert pq.read_table(tmp_path / "curve.parquet") == result.curve()


@pytest.mark.parametrize("shape", ["sorted", "rounded", "constant", "one score in 90%"])
def test_awkward_scores(dask, tmp_path, shape):
    log = fraud_log(ROWS, places=2 if shape == "rounded" else None)
    if shape == "sorted":
        log["score"].sort()
    elif shape != "rounded":
        log["score"][(np.arange(ROWS) % 10 > 0) | (shape == "constant")] = 0.02
    folder = write_parts(tmp_path, log)
    for options in (COLUMNS, COLUMNS | {"weight": "weight"}):
        result = ss.evaluate(folder, scheduler=dask.client, **options)
        assert_same(result, ss.evaluate(folder, **options))


def test_events_from_a_query_with_a_key_of_two_columns(dask, folder):
    sql = "FROM (VALUES (3, 'x'), (4, 'y')) AS events(shop, name)"
    options = {"score": "score", "events": ss.Events(sql=sql, key=["shop", "name"])}
    options |= {"repeated_keys": "keep", "missing": "drop"}
    result = ss.evaluate(folder, scheduler=dask.client, **options)
    assert_same(result, ss.evaluate(folder, **options))


def test_groups_windows_and_events(dask, folder):
    events = ss.Events({"shop": [2, 5, 5]}, key="shop")
    options = {"score": "score", "events": events, "time": "day", "where": "day>=2026-03-05"}
    options["repeated_keys"] = "keep"
    groups, expected = (
        ss.evaluate_by(folder, ["name", "day(day)"], scheduler=scheduler, **options)
        for scheduler in (dask.client, None)
    )
    assert list(groups) == list(expected)
    assert len(groups) == 15
    assert groups.overall.window == expected.overall.window
    assert groups.overall.left_out == {"where": 400_000}
    assert_same_tables(groups.table(0.1), expected.table(0.1))
    for key in list(groups)[::7]:
        assert_same(groups[key], expected[key])
    part = next(iter(expected.values()))
    assert_same(
        ss.merge([groups.overall, part], allow_overlap=True),
        ss.merge([expected.overall, part], allow_overlap=True),
    )


def test_a_table_of_labels_and_a_key_that_repeats_across_tasks(dask, tmp_path):
    log = fraud_log(3000) | {"id": np.arange(3000) % 2990}
    labels = ss.LabelTable({"id": log["id"][:2990], "y": log["label"][:2990]}, "id")
    path = write(tmp_path / "log.parquet", log, 400)
    options = {"score": "score", "label": "y", "label_from": labels}
    with mock.patch.object(driver, "PART_ROWS", 800):
        with pytest.raises(ss.InputError, match=r"repeats in .*: 10 of the rows"):
            ss.evaluate(path, scheduler=dask.client, **options)
        result, expected = (
            ss.evaluate(path, repeated_keys="keep", scheduler=scheduler, **options)
            for scheduler in (dask.client, None)
        )
    assert_same(result, expected)
    assert result.warnings == expected.warnings


@pytest.mark.parametrize("case", CASES)
def test_comparisons_and_clusters_are_the_local_ones(dask, tmp_path, case):
    path = write(tmp_path / "log.parquet", log_with_units(3000), 400)
    with mock.patch.object(driver, "PART_ROWS", 800):
        actual, results = answers(path, scheduler=dask.client, **CASES[case])
    assert all(map(is_spilled, results))
    assert actual == pytest.approx(answers(path, **CASES[case])[0], rel=1e-9, abs=1e-14)


def test_a_tie_of_several_spans_keeps_its_ids(dask, tmp_path):
    log = fraud_log(ROWS, rate=0.001) | {"card": np.arange(ROWS) % 50_000}
    folder = write_parts(tmp_path, log | {"hard": 1.0 * (log["score"] > 0.1)})
    options = {"metrics": ["roc_auc", "ks"], "label": "label", "replicates": 50}
    for column in (None, "card"):
        pairs = (
            ss.compare(folder, ["hard", "score"], cluster=column, scheduler=scheduler, **options)
            for scheduler in (dask.client, None)
        )
        assert_same_tables(*(pair.differences for pair in pairs))


def test_the_command_takes_an_address_and_a_relative_path(dask, folder, capsys, monkeypatch):
    monkeypatch.chdir(folder)
    assert execute(["eval", "0.parquet", *FLAGS, "--scheduler", dask.address, "--json"]) == 0
    printed = json.loads(capsys.readouterr().out)
    assert printed["points"] == ss.evaluate("0.parquet", **COLUMNS).to_dict()["points"]


def test_bad_input_is_reported_as_it_is_locally(dask, tmp_path):
    log = fraud_log(ROWS)
    log["score"][[500_000, 800_000]] = np.nan
    log["weight"][700_000] = -1
    folder = write_parts(tmp_path, log)
    for options in (COLUMNS, {"score": "amount", "label": "label", "weight": "weight"}):
        messages = []
        for scheduler in (dask.client, None):
            with pytest.raises(ss.InputError) as refusal:
                ss.evaluate(folder, scheduler=scheduler, **options)
            messages.append(str(refusal.value))
        assert messages[0] == messages[1]


def test_a_result_that_is_slow_to_fetch_outlasts_a_poll(dask, monkeypatch):
    async def delayed(client, *arguments):
        await asyncio.sleep(0.4)
        return await fetch(client, *arguments)

    fetch = distributed.Client._gather_remote
    workers = connection.Workers(dask.address)
    monkeypatch.setattr(connection, "_POLL_SECONDS", 0.3)
    monkeypatch.setattr(distributed.Client, "_gather_remote", delayed)
    assert workers.result(workers.submit(time.sleep, 0.05)) is None


def test_what_a_cluster_cannot_do(dask, folder):
    for source, options, words in [
        (fraud_log(10), {}, "must be files"),
        (folder, {"scheduler": "localhost"}, "an address with its port"),
    ]:
        with pytest.raises(ss.InputError, match=words):
            ss.evaluate(source, **(COLUMNS | {"scheduler": dask.client} | options))


def test_workers_are_killed_in_mid_run_and_then_the_scheduler(folder):
    def kill(stage, done, total):
        if done == 1 and stage in stages:
            stages.remove(stage)
            holders = {address for address, keys in doomed.client.has_what().items() if keys}
            pids = doomed.client.run(os.getpid, workers=list(holders))
            next(worker for worker in doomed.workers if worker.pid in pids.values()).kill()

    stages = {"reading", "merging"}
    expected = ss.evaluate_by(folder, "name", **COLUMNS)
    with cluster(workers=3) as doomed, mock.patch.object(driver, "PART_ROWS", ROWS // 4):
        with progress.listening(kill):
            groups = ss.evaluate_by(folder, "name", scheduler=doomed.address, **COLUMNS)
        assert sum(worker.poll() is not None for worker in doomed.workers) == 2
        assert_same(groups.overall, expected.overall)
        assert_same(groups["y"], expected["y"])
        doomed.scheduler.kill()
        with pytest.raises(ss.ResourceError, match="Cannot work with the Dask scheduler"):
            groups.overall.curve()
        # Its client would go on reconnecting, and write to the standard error of later tests.
        del groups
        gc.collect()


def test_an_unreachable_scheduler(folder, capsys):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{closed.getsockname()[1]}"
        assert execute(["eval", str(folder), *FLAGS, "--scheduler", address]) == 3
    out, err = capsys.readouterr()
    assert (out, err.count("\n")) == ("", 1)
    assert f"Cannot work with the Dask scheduler at {address}" in err


@pytest.mark.parametrize("per", [["name", "day(ts)"], ["home"]], ids=["many keys", "two keys"])
def test_cards(dask, tmp_path, per):
    log = card_log(4000, 500, gaps=0.1).sort_by("home")  # so that tasks number groups differently
    path = write(tmp_path / "log.parquet", log, 500)
    options = {"per": per, "label": "label", "missing": "drop", **UNKNOWN_ROWS}
    with mock.patch.object(driver, "PART_ROWS", 800):
        (groups, pair), (expected, expected_pair) = (
            (
                ss.evaluate_by(path, "home", score="score", scheduler=scheduler, **options),
                ss.compare(path, ["score", "other"], replicates=50, scheduler=scheduler, **options),
            )
            for scheduler in (dask.client, None)
        )
        with pytest.raises(ss.InputError, match="`by` column 'shop' varies"):
            ss.evaluate_by(path, "shop", score="score", scheduler=dask.client, **options)
    assert_same_cards(groups.overall, expected.overall)
    assert groups.overall.to_dict()["source_rows"] == expected.overall.to_dict()["source_rows"]
    assert_same_tables(groups.table(0.5), expected.table(0.5))
    assert_same_tables(pair.differences, expected_pair.differences)


@pytest.mark.parametrize("cluster", [None, "card"])
def test_a_release_gate_on_each_days_cards(dask, tmp_path, cluster):
    path = write(tmp_path / "log.parquet", card_log(4000, 500, days=4), 500)
    metrics = ["recall", "roc_auc", "card_precision(top_per_day=9)", "recall(top_per_day=9)"]
    options = {"label": "label", "per": ["card", "day(ts)"], "cluster": cluster, "replicates": 50}
    options |= {"at": "alerts<=200", "by": "home"}
    with mock.patch.object(driver, "PART_ROWS", 800):
        actual, expected = (
            ss.compare(
                path, ["score", "other"], metrics, scheduler=scheduler, **options
            ).differences
            for scheduler in (dask.client, None)
        )
    assert_same_tables(actual, expected)


def test_an_adaptive_cluster_starts_from_no_worker(folder):
    settings = {"processes": False, "protocol": "tcp", "dashboard_address": "127.0.0.1:0"}
    with (
        distributed.LocalCluster(
            n_workers=0, host="127.0.0.1", worker_dashboard_address="127.0.0.1:0", **settings
        ) as idle,
        distributed.Client(idle, set_as_default=False) as client,
    ):
        idle.adapt(minimum=0, maximum=1, interval="100ms", wait_count=50)
        actual = ss.evaluate(folder, scheduler=client, **COLUMNS)
        assert actual.roc_auc == ss.evaluate(folder, **COLUMNS).roc_auc


def test_another_version_and_the_loss_of_every_worker(folder, monkeypatch):
    with cluster(workers=1) as doomed:
        with (
            mock.patch.object(connection, "__version__", "9.9"),
            pytest.raises(
                ss.ResourceError, match=f"has scoresweep {ss.__version__}, and this is 9.9"
            ),
        ):
            ss.evaluate(folder, scheduler=doomed.client, **COLUMNS)
        monkeypatch.setattr(connection, "WORKER_SECONDS", 0.5)
        with (
            progress.listening(lambda *_: doomed.workers[0].kill()),
            pytest.raises(ss.ResourceError, match="has had no worker"),
        ):
            ss.evaluate(folder, scheduler=doomed.client, **COLUMNS)


def test_second_reads_see_the_same_rows_or_refuse(dask, tmp_path):
    log = card_log(3000, 2000, seed=2, days=3)
    write(tmp_path / "a.parquet", log, 500)
    options = {"scheduler": dask.client, **COLUMNS}
    per = ["card", "day(ts)"]
    plain = ss.evaluate(tmp_path, **options)
    cards = ss.evaluate(tmp_path, per=per, **options)
    write(tmp_path / "b.parquet", log)
    name = "card_precision(top_per_day=4)"  # So few reviews need only the highest rows.
    assert cards.metric(name) == ss.evaluate(log, per=per, **COLUMNS).metric(name)
    assert plain.outcomes(0.5).read_all() == ss.evaluate(log, **COLUMNS).outcomes(0.5).read_all()
    write(tmp_path / "a.parquet", log.drop("score").append_column("score", log["score"][::-1]))
    with pytest.raises(ss.InputError, match="gave other rows"):
        cards.metric("card_precision(top_per_day=5)")
    with pytest.raises(ss.InputError, match="gave other rows"):
        plain.outcomes(0.5).read_all()
