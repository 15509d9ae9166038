"""Install scoresweep as users do, with pip, in a clean environment outside the checkout."""

import json
import os
import shutil
import socket
import subprocess
import sys
import tomllib
import venv
import zipfile
from pathlib import Path

import pytest

pytestmark = pytest.mark.packaging

ROOT = Path(__file__).resolve().parents[2]
EVAL = ["eval", ROOT / "data/fraud_log.parquet", "--score", "p_fraud", "--label", "is_fraud"]
ROC_AUC = 0.979002908240922  # scikit-learn's, on that log


def call(*command, cwd, code=0):
    leaks = ("PYTHON", "VIRTUAL_ENV", "GIT_DIR", "GIT_INDEX_FILE")
    env = {name: value for name, value in os.environ.items() if not name.startswith(leaks)}
    done = subprocess.run(command, cwd=cwd, env=env, capture_output=True, text=True, timeout=900)
    assert done.returncode == code, done.stdout + done.stderr
    return done


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """A git repository of the working tree, so that what is not yet committed is tested too."""
    folder = tmp_path_factory.mktemp("repository")
    listed = call("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=ROOT)
    for name in listed.stdout.split("\0"):
        if (ROOT / name).is_file():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, folder / name)
    settings = ["-c", "user.name=test", "-c", "user.email=", "-c", "commit.gpgsign=false"]
    for command in (["init"], ["add", "."], ["commit", "--no-verify", "--message", "Snapshot"]):
        call("git", *settings, *command, cwd=folder)
    return folder


@pytest.fixture(scope="module")
def wheel(repository, tmp_path_factory):
    """Built from the source distribution, which tests that too."""
    folder = tmp_path_factory.mktemp("dist")
    call(sys.executable, "-m", "build", "--outdir", folder, repository, cwd=folder)
    (built,) = folder.glob("*.whl")
    return built


@pytest.fixture(scope="module", params=["wheel", "git"])
def installed(request, tmp_path_factory):
    """A function that runs the `scoresweep` of an environment with no extras."""
    if request.param == "wheel":
        package = request.getfixturevalue("wheel")
    else:
        package = f"git+{request.getfixturevalue('repository').as_uri()}"
    folder = tmp_path_factory.mktemp(request.param)
    venv.create(folder / "env", symlinks=True)
    pip = [sys.executable, "-m", "pip", "--python", folder / "env/bin/python", "install"]
    call(*pip, "--no-compile", "--constraint", ROOT / "requirements.lock", package, cwd=folder)
    yield lambda *args, code=0: call(folder / "env/bin/scoresweep", *args, cwd=folder, code=code)
    shutil.rmtree(folder)


def test_the_wheel_holds_the_whole_package_and_nothing_else(wheel, repository):
    source = repository / "src"
    expected = {str(path.relative_to(source)) for path in source.rglob("*") if path.is_file()}
    with zipfile.ZipFile(wheel) as archive:
        shipped = {name for name in archive.namelist() if ".dist-info/" not in name}
    assert shipped == expected
    assert {"scoresweep/py.typed", "scoresweep/report/templates/page.html"} <= shipped


def test_demo_and_eval_need_no_extra(installed):
    assert "56,657 rows: 657 positives" in installed("demo").stdout
    result = json.loads(installed(*EVAL, "--json").stdout)
    assert (result["rows"], result["positives"]) == (56_657, 657)
    assert result["metrics"]["roc_auc"] == pytest.approx(ROC_AUC, abs=1e-12)


@pytest.fixture
def address():
    """A loopback address that is ours, and on which nothing listens."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"tcp://127.0.0.1:{held.getsockname()[1]}"


def test_a_missing_extra_names_its_install_command(installed, tmp_path, address):
    (job := tmp_path / "job.toml").write_text('source = "a.parquet"\nscore = "s"\nlabel = "y"\n')
    for extra, args in [
        ("report", [*EVAL, "--report", tmp_path / "report.html"]),
        ("report", ["run", job]),
        ("dask", [*EVAL, "--scheduler", address]),
    ]:
        (message,) = installed(*args, code=3).stderr.splitlines()
        assert "pip install" in message
        assert f"[{extra}]" in message
    assert list(tmp_path.iterdir()) == [job]


SHORT_SUITE = [
    *("docs/test_pages.py", "engine/test_known_answers.py", "scan/test_known_answers.py"),
    *("io/tables", "io/formats/test_json_lines.py", "io/formats/test_csv_exports.py"),
    *("scan/columns/test_time_format.py", "scan/conditions/test_near_misses.py"),
    *("multiclass/test_input.py", "kernels/test_jit.py"),
]
TEST_TOOLS = ["hypothesis", "markdown-it-py", "polars", "pytest", "pytest-xdist", "scikit-learn"]


def test_a_short_suite_on_the_lowest_declared_versions(wheel, tmp_path):
    if sys.version_info >= (3, 13):
        pytest.skip("NumPy 2.0 has no wheels for this Python")
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    extras = [each for name, each in project["optional-dependencies"].items() if name != "dev"]
    lowest = [
        each.replace(">=", "==") for some in (project["dependencies"], *extras) for each in some
    ]
    venv.create(tmp_path / "env", symlinks=True)
    python, tools = (
        tmp_path / "env/bin/python",
        [*TEST_TOOLS, "pandas<3", "duckdb", "sqlalchemy", "pyiceberg-core"],
    )
    pip = [sys.executable, "-m", "pip", "--python", python, "install", "--no-compile"]
    call(*pip, wheel, *lowest, *tools, cwd=tmp_path)
    flags = ["--numprocesses=2", "-q", "--tb=short", "-W", "default", "-k", "not training.md"]
    call(python, "-m", "pytest", *flags, *(f"tests/{each}" for each in SHORT_SUITE), cwd=ROOT)
    shutil.rmtree(tmp_path / "env")
