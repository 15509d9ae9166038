"""Start-up on a small log: against bare imports, and against a command's later runs."""

from functools import partial

import pytest

from benchmarks import answers
from benchmarks.tables.published import IMPORTS, SMALL_LOG, command_work
from benchmarks.wheel import ROOT

pytestmark = pytest.mark.first_runs

SCORED = "log.parquet --score p_fraud --label is_fraud"
JOB = 'source = "log.parquet"\nscore = "p_fraud"\nlabel = "is_fraud"\nby = "channel"\n'
COMMANDS = [
    "demo --report demo.html",
    f"eval {SCORED} --intervals --curve curve.parquet",
    f"choose {SCORED} --best recall --subject-to precision>=0.5 --confidence 0.9",
    f"compare {SCORED} --score p_challenger --amount amount",
    "classes classes.csv --label kind --score a --score b --score c",
    "merge saved.parquet",
    "run job.toml",
    "watch log.parquet --score p_fraud --time ts --threshold 0.3 --as-of 2026-04-01",
]


@pytest.fixture(scope="module")
def folder(installed, tmp_path_factory):
    """The folder that holds what the commands read."""
    folder = tmp_path_factory.mktemp("commands")
    (folder / "log.parquet").symlink_to(ROOT / "data" / "fraud_log.parquet")
    (folder / "job.toml").write_text(JOB)
    (folder / "classes.csv").write_text("kind,a,b,c\na,.5,.3,.2\nb,.1,.6,.3\nc,.4,.3,.3\n")
    installed.run([installed.scoresweep, *f"eval {SCORED} --save saved.parquet".split()], folder)
    return folder


@pytest.mark.parametrize("who", ["scoresweep", IMPORTS])
def test_a_small_log(race, installed, folder, who):
    if who == IMPORTS:
        command = [installed.python, "-c", "import numpy, pyarrow.parquet; print('{}')"]
    else:
        command = [installed.scoresweep, "eval", *SCORED.split(), "--json"]
    race(
        SMALL_LOG,
        who,
        partial(installed.run_for_json, command, folder),
        answer=lambda done: done.json.get("metrics", {}),
        targets=None if who == IMPORTS else {IMPORTS: 1 / 2},
        rounds=15,
    )


@pytest.mark.parametrize("who", ["first run", "later runs"])
@pytest.mark.parametrize("line", COMMANDS, ids=lambda line: line.split()[0])
def test_a_first_run_against_later_ones(race, installed, folder, tmp_path, line, who):
    is_first = who == "first run"
    command = [installed.scoresweep, *line.split(), "--json"]
    race(
        command_work(line.split()[0]),
        who,
        partial(installed.run_for_json, command, folder, home=None if is_first else tmp_path),
        answer=lambda done: answers.numbers_in(done.json),
        targets={"later runs": 1 / 1.15} if is_first else None,
        rounds=5,
    )
