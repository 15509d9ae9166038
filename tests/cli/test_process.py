"""How the process starts and ends."""

import os
import re
import signal
import subprocess
import sys
import threading
from pathlib import Path

import click
import pytest

import scoresweep as ss
from scoresweep.cli import commands
from scoresweep.cli import process as progress_bar
from scoresweep.core import progress
from scoresweep.engine.query import Query

LOG = str(Path(__file__).resolve().parents[2] / "data" / "fraud_log.parquet")
EVAL = ["eval", LOG, "--score", "p_fraud", "--label", "is_fraud"]
PROGRAM = [sys.executable, "-m", "scoresweep"]

posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals and pipes")


def imported(*args):
    done = subprocess.run(
        [sys.executable, "-X", "importtime", *PROGRAM[1:], *args], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}


@pytest.mark.parametrize("line", ["--help", "--version", "eval --help"])
def test_help_imports_nothing_heavy(line):
    modules = imported(*line.split())
    assert "click" in modules
    packages = {name.partition(".")[0] for name in modules}
    assert not packages & {"scipy", "dask"}
    assert not packages & {"numba", "numpy", "pyarrow", "pandas", "altair", "jinja2", "tqdm"}


def workflows_among(modules):
    """Return the packages of workflows that have loaded more than their flags' settings."""
    paths = [name.split(".") for name in modules if name.startswith("scoresweep.workflows.")]
    return {path[2] for path in paths if len(path) > 3 and path[3] not in ("settings", "question")}


def test_eval_imports_only_what_it_needs():
    imported(*EVAL)  # fills the kernel cache
    modules = imported(*EVAL)
    # Arrow and the standard library try these two, and Python lists even imports that fail.
    packages = {name.partition(".")[0] for name in modules} - {"cloudpickle", "org"}
    at_start = {name.partition(".")[0] for name in imported("--version")}
    added = {name for name in packages - at_start if name not in sys.stdlib_module_names}
    assert added == {"numpy", "pyarrow", "llvmlite"}
    assert not modules & {"numpy.ma", "numpy.random", "asyncio", "multiprocessing", "xml"}
    assert not modules & {"pyarrow.compute", "pyarrow.dataset", "pyarrow.csv", "pyarrow.json"}
    assert not modules & {"scoresweep.report.page", "scoresweep.report.charts.curves"}
    assert workflows_among(modules) == {"evaluate"}


@pytest.mark.slow
def test_a_job_that_passes_imports_neither_the_search_nor_monitoring(tmp_path):
    job = tmp_path / "job.toml"
    keys = f"source = '{LOG}'\nscore = 'p_fraud'\nlabel = 'is_fraud'\nrequire = 'roc_auc >= 0.5'\n"
    job.write_text(f"{keys}[explain]\nover = 'channel'\n")
    assert workflows_among(imported("run", str(job))) == {"evaluate", "job"}


def test_version_and_help(cli):
    assert cli("--version").out == f"scoresweep {ss.__version__}\n"
    assert cli("").code == 2
    listed = " ".join(commands.commands)
    assert listed == "demo eval choose compare explain classes merge init run approve watch"
    for name in commands.commands:
        assert cli(f"{name} --help").out.startswith(f"Usage: scoresweep {name}")


@pytest.mark.parametrize("name", commands.commands)
def test_help_starts_with_an_example_and_the_common_flags_and_lists_each_flag_once(cli, name):
    _, summary, example, *_ = cli(f"{name} --help").out.split("\n\n")
    assert summary.count("\n") == 0
    assert example.lstrip().startswith("Example")
    assert f"scoresweep {name} " in example

    command = commands.commands[name]
    context = click.Context(command)
    sections = command.sections(context)
    assert next(iter(sections)) == "Common options"
    assert len(sections["Common options"]) <= 8
    listed = [flag for section in sections.values() for flag in section]
    declared = [flag for flag in command.get_params(context) if isinstance(flag, click.Option)]
    assert sorted(flag.name for flag in listed) == sorted(flag.name for flag in declared)
    for flag in listed:
        assert re.fullmatch(r"[A-Z].+\.", flag.help), flag.name
        assert not flag.help.startswith("Default"), flag.name


@pytest.mark.parametrize(
    ("error", "code", "words"),
    [
        (ss.InputError("bad\x1b[0m"), 2, r"bad\x1b[0m"),
        (ss.ResourceError("no scheduler"), 3, "no scheduler"),
        (MemoryError(), 3, "--memory-limit"),
        (OSError(5, "Input/output error"), 3, "Input/output error"),
        (ZeroDivisionError("oops"), 3, "ZeroDivisionError: oops"),
    ],
)
def test_each_failure_is_one_line_and_its_code(cli, monkeypatch, error, code, words):
    def fail(*_, **__):
        raise error

    monkeypatch.setattr(Query, "run", fail)
    outcome = cli("eval $LOG")
    assert (outcome.code, outcome.out, outcome.err.count("\n")) == (code, "", 1)
    assert words in outcome.err


@posix
@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGHUP"])
def test_a_signal_ends_quietly_and_leaves_no_draft(tmp_path, name):
    stalling = (
        "import time, pyarrow.parquet as pq, scoresweep.cli as cli\n"
        "def stall(*_, **__): print('writing', flush=True); time.sleep(60)\n"
        "pq.ParquetWriter.write_batch = stall\n"
        "cli.main()"
    )
    curve, number = tmp_path / "curve.parquet", getattr(signal, name)
    curve.touch()
    # The test run itself may have been started with this signal ignored, as by nohup.
    heeding = f"import signal; signal.signal({number:d}, signal.SIG_DFL)\n"
    with subprocess.Popen(
        [sys.executable, "-c", heeding + stalling, *EVAL, "--curve", curve],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
    ) as process:
        assert process.stdout.readline() == b"writing\n"
        assert len(list(tmp_path.iterdir())) == 2
        process.send_signal(number)
        assert process.communicate(timeout=50) == (b"", b"")
    assert process.returncode == 128 + number
    assert [path.read_text() for path in tmp_path.iterdir()] == [""]


@posix
def test_a_signal_that_a_finaliser_swallows_still_ends_the_work(cli, monkeypatch):
    class Interrupted:
        def __del__(self):
            signal.raise_signal(signal.SIGTERM)

    def work(*_, **__):
        Interrupted()
        threading.Event().wait(20)
        pytest.fail("the work went on")

    monkeypatch.setattr(Query, "run", work)
    assert cli("eval $LOG") == (128 + signal.SIGTERM, "", "")


@posix
def test_a_second_signal_lets_clean_up_finish(cli, monkeypatch):
    cleaned = []

    def work(*_, **__):
        try:
            signal.raise_signal(signal.SIGTERM)
        finally:
            signal.raise_signal(signal.SIGTERM)
            cleaned.append(True)

    monkeypatch.setattr(Query, "run", work)
    assert cli("eval $LOG").code == 128 + signal.SIGTERM
    assert cleaned


@posix
@pytest.mark.parametrize("args", [["--help"], EVAL])
def test_a_closed_pipe_ends_quietly(args):
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run([*PROGRAM, *args], stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (done.returncode, done.stderr) == (141, b"")


@posix
@pytest.mark.parametrize("unbuffered", ["", "1"])
def test_output_that_is_cut_short_is_a_failure(tmp_path, unbuffered):
    nearly_full = (
        "import resource, scoresweep.cli as cli\n"
        "resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))\n"
        "cli.main()"
    )
    with open(tmp_path / "out.txt", "wb") as out:
        done = subprocess.run(
            [sys.executable, "-B", "-c", nearly_full, "--help"],
            stdout=out,
            stderr=subprocess.PIPE,
            env=os.environ | {"PYTHONUNBUFFERED": unbuffered},
        )
    assert (done.returncode, done.stderr.count(b"\n")) == (3, 1)


def test_progress_shows_only_on_a_terminal_and_for_long_work(cli, monkeypatch):
    evaluate, write, seen = Query.run, sys.stderr.write, threading.Event()

    def long_work(*args, **options):
        progress.report("reading", 1, 4)
        seen.wait(20 if sys.stderr.isatty() else 0.05)
        return evaluate(*args, **options)

    def watch(line):
        if "25%" in line:
            seen.set()
        return write(line)

    with monkeypatch.context() as patch:
        patch.setattr(sys.stderr, "isatty", lambda: True)
        patch.setattr(progress_bar, "_PATIENCE", 600)
        assert cli("eval $LOG").err == ""
    monkeypatch.setattr(Query, "run", long_work)
    monkeypatch.setattr(sys.stderr, "write", watch)
    monkeypatch.setattr(progress_bar, "_PATIENCE", 0)
    assert cli("eval $LOG").err == ""
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    shown = cli("eval $LOG").err
    assert "reading  25% |█████               | 00:00" in shown
    *_, last, erased, after = shown.split("\r")
    assert (erased, after) == (" " * len(last.rstrip()), "")
