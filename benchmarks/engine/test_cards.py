"""The curve of cards: each card's highest score and label, and then the sort."""

import sys
from functools import partial

import polars as pl
import pytest

import scoresweep as ss
from benchmarks.contenders.peers import polars_areas, polars_steps
from benchmarks.daily_log import daily_log
from benchmarks.processes import measure

MIB = 1 << 20
SIZE = "30M rows on 3M cards"
ASKED = {
    "per card": ["--per=card"],
    "card_precision": ["--per=card", "--per=day(ts)", "--metric=card_precision(top_per_day=100)"],
}


def figures(result):
    curve, areas = result
    sums = {name: curve[name].to_numpy().sum(dtype=float) for name in ("threshold", "tp", "fp")}
    return {"thresholds": len(curve), **sums, **areas}


def ours(folder):
    result = ss.evaluate(folder, score="champion", label="is_fraud", per="card")
    areas = {"roc_auc": result.roc_auc, "average_precision": result.average_precision}
    return result.curve(["threshold", "tp", "fp"]), areas


def polars(folder, engine):
    rows = pl.scan_parquet(f"{folder}/*/*.parquet", hive_partitioning=False)
    cards = rows.group_by("card").agg(
        score=pl.col("champion").max(), label=pl.col("is_fraud").max()
    )
    curve = polars_steps(cards.drop("card").collect(engine=engine).lazy()).collect()
    return curve, curve.lazy().select(**polars_areas()).collect().row(0, named=True)


CONTENDERS = {
    "scoresweep": ours,
    "Polars": partial(polars, engine="in-memory"),
    "Polars, streaming": partial(polars, engine="streaming"),
}


@pytest.mark.parametrize("who", CONTENDERS)
def test_against_a_group_by(race, who):
    call = partial(CONTENDERS[who], daily_log()[0])
    targets = {"peers": 2.5} if who == "scoresweep" else None
    work = f"the curve of cards, {SIZE}"
    race(work, who, call, figures, targets=targets, rounds=5)


@pytest.mark.parametrize("who", ["in 512 MiB", "in memory"])
@pytest.mark.parametrize("work", ASKED)
def test_beyond_memory(race, work, who):
    limit = 8192 * MIB if who == "in memory" else 512 * MIB
    flags = ["--score=champion", "--label=is_fraud", "--amount=amount", "--json", *ASKED[work]]
    command = [sys.executable, "-m", "scoresweep", "eval", daily_log()[0], *flags]
    call = partial(measure, [*command, f"--memory-limit={limit}"])
    goals = {} if who == "in memory" else {"targets": {"in memory": 1 / 2.5}, "most_bytes": limit}
    race(
        f"whole process, {work}, {SIZE}",
        who,
        call,
        lambda done: done.json["metrics"],
        rounds=3,
        **goals,
    )
