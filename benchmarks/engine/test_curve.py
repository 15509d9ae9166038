"""From a Parquet file to `threshold, tp, fp` at every distinct score, and both areas."""

from functools import partial

import pytest

import scoresweep as ss
from benchmarks import answers, logs
from benchmarks.contenders import peers
from benchmarks.engine.lock_share import lock_share

CONTENDERS = {
    "scoresweep": peers.scoresweep,
    "floor": peers.floor,
    "Polars": peers.polars,
    "DuckDB": peers.duckdb,
    "rapidstats": peers.rapidstats,
    "scikit-learn": peers.scikit_learn,
}

# Each work's log, and the least speed-up that scoresweep must reach.
WORKS = {
    "float64": ({}, {"peers": 7, "scikit-learn": 25, "floor": 1 / 4}),
    "float32": ({"shape": "float32"}, {"peers": 7}),
    "balanced classes": ({"rate": 0.5}, {"peers": 6}),
    "rounded to three places": ({"shape": "rounded"}, {"peers": 1.2}),
    "a weight on every row": ({"extra": "weight"}, {"peers": 4}),
    "amounts": ({"extra": "amount"}, {"peers": 4}),
}
AWKWARD = [shape for shape in logs.SHAPES if shape not in ("float32", "rounded")]


@pytest.mark.parametrize("who", CONTENDERS)
@pytest.mark.parametrize("work", WORKS)
def test_curve(race, work, who):
    recipe, targets = WORKS[work]
    extra = recipe.get("extra")
    if extra == "amount" and who in ("rapidstats", "scikit-learn"):
        pytest.skip(f"{who} has no amounts")
    options = {extra: extra} if extra else {}
    if who in ("Polars", "DuckDB"):
        options["few"] = recipe.get("shape") == "rounded"
    call = partial(CONTENDERS[who], logs.log(**recipe), **options)
    quick = who in ("scoresweep", "floor") or recipe.get("shape") == "rounded"
    targets = targets if who == "scoresweep" else None
    race(
        f"curve, {work}",
        who,
        call,
        answer=answers.of_curve,
        targets=targets,
        rounds=15 if quick else 3,
    )


@pytest.mark.parametrize("shape", AWKWARD)
def test_awkward_scores(race, shape):
    path = logs.log(shape=shape)
    targets = None if shape == "float64" else {"float64": 1 / 3}
    call = partial(peers.scoresweep, path)
    result = race("awkward scores", shape, call, answer=lambda _: {}, targets=targets)
    assert answers.of_curve(result) == pytest.approx(answers.of_curve(peers.polars(path)), rel=1e-9)


@pytest.mark.parametrize(("rows", "most"), [(logs.ROWS, 0.05), (10 * logs.ROWS, 0.03)])
def test_the_share_of_pythons_lock(benchmark, rows, most):
    """A share s of one thread's time caps the speed-up on any number of cores at 1 / s."""

    def work():
        for _ in range(2 * 10 * logs.ROWS // rows):
            assert ss.evaluate(path, score="score", label="label", threads=1).rows == rows

    path = logs.log(rows)
    work()
    share = benchmark.pedantic(lock_share, [work])
    assert 0 < share < 1
    benchmark.extra_info.update(
        work=f"evaluate, {rows // 10**6}M rows", lock_share=share, most=most
    )
