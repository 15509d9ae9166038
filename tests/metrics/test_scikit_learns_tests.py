"""Run the tests in scikit-learn's installed package on our functions; see swapped.py."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
import sklearn

PACKAGE = Path(sklearn.__file__).parent
ROOT = Path(__file__).parents[2]
FILES = [PACKAGE / "metrics" / "tests" / f"test_{name}.py" for name in ("ranking", "common")]


@pytest.mark.slow
def test_they_pass_but_for_wording(tmp_path):
    settings = tmp_path / "pytest.ini"
    settings.touch()
    flags = "-q --tb=short --disable-warnings --assert=plain -p no:cacheprovider"
    command = [sys.executable, "-m", "pytest", *flags.split(), "-p", "tests.metrics.swapped"]
    places = ["-c", settings, "--rootdir", PACKAGE, "--confcutdir", PACKAGE]
    environment = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "SKLEARN_SKIP_NETWORK_TESTS": "1"}
    environment["PYTEST_ADDOPTS"] = ""
    done = subprocess.run(
        [*command, *places, *FILES],
        cwd=ROOT,
        env=os.environ | environment,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout[-20_000:] + done.stderr
    assert int(re.search(r"(\d+) passed", done.stdout)[1]) > 500
