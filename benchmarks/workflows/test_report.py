"""What the outputs add to an evaluation: the report, and a metric in each of many groups."""

import sys
from itertools import count
from pathlib import Path

import pytest

import scoresweep as ss
from benchmarks import answers, logs
from benchmarks.processes import measure

SMALL_LOG = Path(__file__).resolve().parents[2] / "data" / "fraud_log.parquet"
METRICS = ["recall(fpr<=0.001)", "precision(top=1%)", "best(f1)", "brier"]


@pytest.mark.parametrize("who", ["scoresweep", "no report"])
@pytest.mark.parametrize("cache", ["warm cache", "empty cache"])
def test_report_process(race, tmp_path, cache, who):
    runs = count()
    ours = who == "scoresweep"
    command = [sys.executable, "-m", "scoresweep", "eval", SMALL_LOG, "--json"]
    command += ["--score", "p_fraud", "--label", "is_fraud"]
    if ours:
        command += ["--report", tmp_path / "report.html"]

    def run():
        folder = tmp_path / str(next(runs) if cache == "empty cache" else 0)
        return measure(command, NUMBA_CACHE_DIR=str(folder))

    race(
        f"whole process with --report, small log, {cache}",
        who,
        run,
        answer=answers.of_process,
        targets={"no report": 1 / 2.5} if ours else None,
        rounds=3 if cache == "empty cache" else 7,
    )


@pytest.mark.parametrize("metric", ["no metric", *METRICS])
def test_groups_with_a_metric(race, metric):
    def run():
        groups = ss.evaluate_by(path, "group", score="score", label="label")
        return groups.to_dict(metrics=[metric] if ours else [])["groups"]

    def answer(groups):
        return {"groups": len(groups), "areas": sum(g["metrics"]["roc_auc"] or 0 for g in groups)}

    path = logs.log(extra="group")
    ours = metric != "no metric"
    targets = {"no metric": 1 / 1.5} if ours else None
    race("1,000 groups with one more metric", metric, run, answer=answer, targets=targets)
