"""A job that is killed at any step, and two jobs in one folder."""

import errno
import json
import os
import shutil
import subprocess
import sys
from itertools import count
from pathlib import Path

import pytest

from scoresweep.cli import execute
from scoresweep.workflows.job import folder
from scoresweep.workflows.job.folder import FileSwap, locked

OLD, NEW = ["a", "b", "c"], ["b", "d"]
# Forked from a process that has no threads, since a new one for each step would be slow.
KILLER = """
import os, signal, shutil, sys
from pathlib import Path
from scoresweep.workflows.job import folder

out, new, links = Path(sys.argv[1]), sys.argv[2], sys.argv[3] == "True"

def refuse(*_, **__):
    raise OSError(95, "no links")

def count(event, _):
    global left
    if event in ("os.rename", "os.remove", "os.rmdir", "os.mkdir", "os.link", "os.symlink"):
        if (left := left - 1) < 0:
            os.kill(os.getpid(), signal.SIGKILL)

for line in sys.stdin:
    if not (child := os.fork()):
        left = int(line)
        if not links:
            os.symlink = refuse
        sys.addaudithook(count)
        with folder.drafting(out, True) as draft:
            shutil.copytree(new, draft, ignore=shutil.ignore_patterns(".*"), dirs_exist_ok=True)
        os._exit(0)
    print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)
"""


def job(place, shops):
    place.mkdir(exist_ok=True)
    rows = "".join(f"0.9,1,{shop}\n0.{len(shops)},0,{shop}\n" for shop in shops)
    (place / "log.csv").write_text(f"p,y,shop\n{rows}")
    keys = 'source = "log.csv"\nscore = "p"\nlabel = "y"\nby = "shop"\nsweeps = true'
    (place / "job.toml").write_text(keys)
    return str(place / "job.toml")


def seen(out):
    """Return what a reader finds in a folder."""
    paths = [*out.glob("[!.]*"), *out.glob("groups/*")]
    return {str(path.relative_to(out)): path.read_bytes() for path in paths if path.is_file()}


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    top = tmp_path_factory.mktemp("runs")
    for name, shops in (("old", OLD), ("new", NEW)):
        assert execute(["run", job(top / "job", shops), "--out", str(top / name)]) == 0
    return top / "old", top / "new"


@pytest.mark.slow
@pytest.mark.parametrize("links", [True, False])
@pytest.mark.parametrize("first", [True, False])
def test_a_kill_at_each_step(runs, tmp_path, first, links):
    out, notes = tmp_path / "out", {"notes.txt": b"mine"}
    old, new = notes | ({} if first else seen(runs[0])), notes | seen(runs[1])
    command = [sys.executable, "-c", KILLER, out, runs[1], str(links)]
    outcomes = []
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as killer:
        for step in count():
            shutil.rmtree(out, ignore_errors=True)
            out.mkdir() if first else shutil.copytree(runs[0], out)
            (out / "notes.txt").write_bytes(b"mine")
            print(step, file=killer.stdin, flush=True)
            code = int(killer.stdout.readline())
            left = seen(out)
            assert left in (old, new) or not (links or "result.json" in left), step
            with pytest.raises(KeyError), folder.drafting(out, True):
                raise KeyError  # the next run starts, and fails
            whole = seen(out)
            assert whole in (old, new), step
            assert whole == left or not links
            assert [path.name for path in out.glob(".*")] == [folder.LOCK], step
            assert not any(path.is_symlink() for path in out.rglob("*")), step
            outcomes.append(whole == new)
            if code != -9:
                break
    assert (code, outcomes) == (0, sorted(outcomes))
    assert 5 < sum(outcomes) < len(outcomes) - 5


@pytest.mark.slow
def test_a_second_job_waits(tmp_path):
    out = tmp_path / "out"
    command = [sys.executable, "-m", "scoresweep", "run", job(tmp_path, NEW), "--out", out]
    with locked(out):
        second = subprocess.Popen(
            command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
        )
        assert second.stderr.readline().startswith("Waiting for another job")
        assert os.listdir(out) == [".scoresweep.lock"]
    second.communicate()
    assert (second.returncode, json.loads(seen(out)["result.json"])["rows"]) == (0, 4)
    assert [path.name for path in out.glob(".*")] == [folder.LOCK]


def test_a_job_runs_on_a_filesystem_without_locks(run, monkeypatch, tmp_path):
    def refuse(*_):
        raise OSError(errno.ENOSYS, "no locks")

    monkeypatch.setattr("fcntl.flock", refuse)
    assert run(None, path=job(tmp_path, NEW)).result["rows"] == 4


@pytest.mark.usefixtures("run")
def test_a_run_with_no_groups_leaves_no_folder_of_them(tmp_path):
    path = job(tmp_path, OLD)
    assert execute(["run", path, "--out", str(tmp_path / "out")]) == 0
    Path(path).write_text(Path(path).read_text().replace("sweeps = true", ""))
    assert execute(["run", path, "--out", str(tmp_path / "out")]) == 0
    assert sorted(os.listdir(tmp_path / "out")) == sorted([folder.LOCK, *folder.PAGES])
    assert 'tests="1"' in (tmp_path / "out" / "junit.xml").read_text()


@pytest.mark.slow
def test_a_killed_jobs_links_may_be_deleted(runs, tmp_path):
    swap = FileSwap(tmp_path, "result.json")
    (tmp_path / "groups").mkdir()
    shutil.copytree(runs[1], swap.draft, ignore=shutil.ignore_patterns(".*"))
    swap.commit([])
    shutil.rmtree(tmp_path / "groups")
    swap.finish()
    assert seen(tmp_path) == seen(runs[1])
