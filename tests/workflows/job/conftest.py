import json
import shlex
from contextlib import nullcontext
from pathlib import Path
from typing import NamedTuple

import pytest

from scoresweep.cli import execute
from scoresweep.report import page
from scoresweep.scan.scanner import Scanner
from scoresweep.workflows.job import result


class Outcome(NamedTuple):
    code: int
    out: str
    err: str

    @property
    def result(self):
        assert self.code in (0, 1), self.err
        return json.loads(self.out, parse_constant=pytest.fail)

    @property
    def gates(self):
        """The gates' entries by group, in the order listed; the overall one is under None."""
        entries = [entry for entry in self.result["requirements"] if "baseline" in entry]
        return {entry.get("key", {}).get("shop"): entry for entry in entries}

    @property
    def refusal(self):
        assert (self.code, self.out, self.err.count("Error:")) == (2, "", 1), self.err
        return self.err


@pytest.fixture
def run_in_full(capsys, tmp_path, monkeypatch):
    """Write a job file in an empty folder, and run it."""
    monkeypatch.chdir(tmp_path)

    def run(text, flags="", path="job.toml"):
        if text is not None:
            Path(path).write_text(text, encoding="utf-8")
        code = execute(["run", path, "--json", *shlex.split(flags)])
        return Outcome(code, *capsys.readouterr())

    return run


@pytest.fixture
def run(run_in_full, monkeypatch):
    """The same without drawing the report's charts, which takes most of the time."""
    monkeypatch.setattr(page, "render_page", lambda *_: "<!doctype html> - scoresweep</title>")
    monkeypatch.setattr(result, "bundling_ahead", nullcontext)
    return run_in_full


@pytest.fixture
def forbid_reading(monkeypatch):
    def forbid():
        monkeypatch.setattr(Scanner, "__init__", lambda *_: pytest.fail("The log was opened."))

    return forbid
