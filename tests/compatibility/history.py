"""Earlier commits of this project, from the git history."""

import os
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
RELEASES = {"0.1": "2b84250", "0.2": "ddadf0c"}
"""The commit of each release whose stored results and documented examples must keep working."""


def git(*arguments):
    return subprocess.run(["git", *arguments], cwd=ROOT, capture_output=True, check=True).stdout


def require_history():
    """Skip in a copy that lacks the history. In CI that fails, so that no check drops out."""
    if not (ROOT / ".git").exists() or git("rev-parse", "--is-shallow-repository") != b"false\n":
        stop = pytest.fail if os.environ.get("CI") else pytest.skip
        stop("this needs an earlier commit, and this copy lacks the git history")


def export(commit, folder):
    """Write a commit's files in a folder, and return the folder."""
    require_history()
    subprocess.run(["tar", "-x"], cwd=folder, input=git("archive", commit), check=True)
    return folder
