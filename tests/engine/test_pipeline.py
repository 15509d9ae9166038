"""Any number of targets go through the one pipeline, wherever it runs."""

import numpy as np
import pytest

import scoresweep as ss
from scoresweep.core.options import read_options
from scoresweep.engine.budget import Budget
from scoresweep.engine.dask.driver import sweep_on_dask
from scoresweep.engine.group_sweeps import figures
from scoresweep.engine.grouped_result import GroupedResult
from scoresweep.engine.pipeline import sweep_locally
from scoresweep.engine.result import Result
from scoresweep.scan.column_roles import Target
from scoresweep.scan.scanner import Scanner
from scoresweep.workflows.evaluate.question import Question
from tests.engine.dask.local_cluster import cluster
from tests.logs import assert_same, assert_same_tables, fraud_log, is_spilled, shrunk, write

TARGETS = [
    Target("score", "label"),
    Target("other", "label"),
    Target("score", "late"),
    Target("other", None),
]


@pytest.mark.parametrize("where", ["memory", "disk", pytest.param("dask", marks=pytest.mark.slow)])
def test_each_target_is_as_if_it_were_read_alone(tmp_path, where):
    log, other = fraud_log(3000, rate=0.2), fraud_log(3000, seed=1, places=2)
    more = {"other": other["score"].astype(np.float32), "late": other["label"]}
    path = write(tmp_path / "log.parquet", log | more, 500)
    shared = {"weight": "weight", "amount": "amount", "where": "amount>5"}
    options = read_options(
        path, {"score": "score", "label": "label", "missing_label": "unknown", **shared}, ["shop"]
    )
    with shrunk(64, 256, 40_000 if where == "disk" else None):
        if where == "dask":
            with cluster() as dask:
                assert_as_if_alone(
                    sweep_on_dask(Scanner(options, TARGETS), dask.client), path, shared, True
                )
        else:
            targets = sweep_locally(Scanner(options, TARGETS), Budget.of(options))
            assert_as_if_alone(targets, path, shared, where == "disk")


def assert_as_if_alone(targets, path, shared, elsewhere):
    for (score, label), (provenance, sweep, keys, groups) in zip(TARGETS, targets, strict=True):
        labels = {"label": label, "missing_label": "unknown"} if label else {"no_labels": True}
        alone = ss.evaluate_by(path, "shop", score=score, **labels, **shared)
        together = ss.Groups(
            GroupedResult(Result(sweep, provenance), keys, groups, figures(groups), {}), Question()
        )
        assert (provenance.score, is_spilled(together.overall)) == (score, elsewhere)
        assert_same(together.overall, alone.overall)
        assert_same_tables(together.table(0.1), alone.table(0.1))
