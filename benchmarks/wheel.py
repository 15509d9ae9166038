"""Build the wheel of `make wheel` from the working tree, and run what a user would install."""

import json
import os
import subprocess
import sys
import venv
from itertools import count
from pathlib import Path
from typing import NamedTuple

from benchmarks.processes import measure

ROOT = Path(__file__).resolve().parents[1]


class Printed(NamedTuple):
    json: dict


def build(folder):
    """Return the path of a new wheel in a folder."""
    subprocess.run(
        [sys.executable, "-m", "hatchling", "build", "--target", "wheel", "--directory", folder],
        cwd=ROOT,
        env=os.environ | {"HATCH_BUILD_HOOKS_ENABLE": "true"},
        check=True,
    )
    (wheel,) = Path(folder).glob("*.whl")
    return wheel


def at_home(home):
    """Return the variables under which a process has no cache but what is in this folder."""
    home.mkdir(exist_ok=True)
    return {"HOME": str(home), "XDG_CACHE_HOME": "", "NUMBA_CACHE_DIR": "", "PYTHONPATH": ""}


class Installation:
    """A clean environment with the wheel and Polars. Each run has a new, empty home by default."""

    def __init__(self, folder):
        self._folder = folder
        self._homes = (folder / f"home-{number}" for number in count())
        self.python = folder / "env/bin/python"
        self.scoresweep = folder / "env/bin/scoresweep"
        venv.create(folder / "env", symlinks=True)
        pip = [sys.executable, "-m", "pip", "--python", self.python, "install", "--quiet"]
        packages = [f"{build(folder)}[report]", "polars"]
        subprocess.run(
            [*pip, "--constraint", ROOT / "requirements.lock", *packages],
            env=os.environ | {"PYTHONPATH": ""},
            check=True,
        )

    def run(self, command, cwd=None, home=None):
        """Return what a command prints."""
        variables = os.environ | at_home(home or next(self._homes))
        done = subprocess.run(command, cwd=cwd, env=variables, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def run_for_json(self, command, cwd=None, home=None):
        return Printed(json.loads(self.run(command, cwd, home)))

    def measure(self, command):
        """Return a command's JSON and its peak memory. This adds a small process's start to it."""
        return measure(command, **at_home(next(self._homes)))
