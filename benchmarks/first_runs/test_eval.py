"""`scoresweep eval` in a fresh container, beside a Polars script."""

from functools import partial
from itertools import count

import pytest

from benchmarks import answers, logs
from benchmarks.contenders import peers
from benchmarks.tables.published import areas_work, curve_file_work

pytestmark = pytest.mark.first_runs

COLUMNS = ["--score", "score", "--label", "label", "--json"]
LARGE = 10 * logs.ROWS


@pytest.mark.parametrize("who", ["scoresweep", "Polars script"])
@pytest.mark.parametrize(("rows", "target"), [(logs.ROWS, 2.8), (LARGE, 3)])
def test_the_areas(race, installed, rows, target, who):
    path, ours = logs.log(rows), who == "scoresweep"
    if ours:
        command = [installed.scoresweep, "eval", path, *COLUMNS]
    else:
        command = [installed.python, peers.__file__, "polars_without_curve", path]
    # A short run is timed bare, since measuring memory takes a process of its own.
    run = installed.measure if rows == LARGE else installed.run_for_json
    race(
        areas_work(rows),
        who,
        partial(run, command),
        answer=answers.of_process,
        targets={"Polars script": target} if ours else None,
        most_bytes=12 * rows if ours and rows == LARGE else None,
        rounds=3 if rows == LARGE else 7,
    )


@pytest.mark.parametrize("who", ["scoresweep", "Polars script"])
@pytest.mark.parametrize("rows", [logs.ROWS, LARGE])
def test_the_curve_file(race, benchmark, installed, scratch, rows, who):
    path, ours = logs.log(rows), who == "scoresweep"
    if ours:
        command = [installed.scoresweep, "eval", path, *COLUMNS, "--curve"]
    else:
        command = [installed.python, peers.__file__, "polars_curve_file", path]
    # Each run writes a new file, since replacing one makes some file systems flush it.
    files = (scratch / f"curve-{number}.parquet" for number in count())

    def run():
        file = next(files)
        installed.run([*command, file])
        return file

    written = race(
        curve_file_work(rows),
        who,
        run,
        answer=answers.of_curve_file,
        targets={"Polars script": 2} if ours else None,
        rounds=3 if rows == LARGE else 5,
    )
    benchmark.extra_info["written_bytes"] = written.stat().st_size
