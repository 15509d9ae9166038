"""Install scoresweep as users do, with pip, in a clean environment outside the checkout."""

import itertools
import json
import os
import re
import shutil
import socket
import subprocess
import sys
import tomllib
import venv
import zipfile
from pathlib import Path

import pytest

from scoresweep.kernels.prebuild import all_kernels
from scoresweep.kernels.processors import LEVELS, Processor
from tests.kernels.workload import numbers

pytestmark = pytest.mark.packaging

ROOT = Path(__file__).resolve().parents[2]
LOG = "fraud_log.parquet"
EVAL = ["eval", ROOT / "data" / LOG, "--score", "p_fraud", "--label", "is_fraud"]
ROC_AUC = 0.979002908240922  # scikit-learn's, on that log


def call(*command, cwd, code=0, **variables):
    leaks = ("PYTHON", "VIRTUAL_ENV", "GIT_DIR", "GIT_INDEX_FILE")
    env = {name: value for name, value in os.environ.items() if not name.startswith(leaks)}
    env |= variables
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
    """The wheel of `make wheel`, but built from the source distribution, which tests that too."""
    folder = tmp_path_factory.mktemp("dist")
    build = [sys.executable, "-m", "build", "--no-isolation", "--outdir", folder, repository]
    call(*build, cwd=folder, HATCH_BUILD_HOOKS_ENABLE="true")
    (built,) = folder.glob("*.whl")
    return built


def install(package, folder):
    """Install a package in a new environment, and return the folder of its programs."""
    venv.create(folder / "env", symlinks=True)
    pip = [sys.executable, "-m", "pip", "--python", folder / "env/bin/python", "install"]
    call(*pip, "--no-compile", "--constraint", ROOT / "requirements.lock", package, cwd=folder)
    return folder / "env/bin"


@pytest.fixture(scope="module")
def from_wheel(wheel, tmp_path_factory):
    """A function that runs a program of the wheel's environment, and checks that it built nothing.

    The home is empty and read-only, as in a fresh container.
    """
    folder = tmp_path_factory.mktemp("wheel")
    programs = install(f"{wheel}[report]", folder)
    home = folder / "home"
    home.mkdir(mode=0o555)

    def run(program, *arguments, cwd, emulator=()):
        caches = {"HOME": str(home), "XDG_CACHE_HOME": "", "NUMBA_CACHE_DIR": ""}
        command = [*emulator, programs / program, *arguments]
        done = call(*command, cwd=cwd, PYTHONPROFILEIMPORTTIME="1", **caches)
        imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
        assert "scoresweep" in imported
        assert not imported & {"numba", "vl_convert"}
        assert not list(home.iterdir())  # root may write there all the same
        return done.stdout

    yield run
    shutil.rmtree(folder)


@pytest.fixture(scope="module")
def from_git(repository, tmp_path_factory):
    """A function that runs the `scoresweep` of an install from a git URL, with no extras."""
    folder = tmp_path_factory.mktemp("git")
    programs = install(f"git+{repository.as_uri()}", folder)
    yield lambda *arguments, code=0: call(
        programs / "scoresweep", *arguments, cwd=folder, code=code
    )
    shutil.rmtree(folder)


def test_the_wheel_holds_the_whole_package_and_all_that_is_prebuilt(wheel, repository):
    source = repository / "src"
    expected = {str(path.relative_to(source)) for path in source.rglob("*") if path.is_file()}
    expected.add("scoresweep/prebuilt/vega.js")
    for kernel in all_kernels():
        for signature, level in itertools.product(kernel.signatures, LEVELS):
            name = kernel.file_name(signature, Processor.of_level(level))
            expected.add(f"scoresweep/prebuilt/{name}")
    with zipfile.ZipFile(wheel) as archive:
        shipped = {name for name in archive.namelist() if ".dist-info/" not in name}
    assert shipped == expected
    assert {"scoresweep/py.typed", "scoresweep/report/templates/page.html"} <= shipped


JOB = f"""
source = "{LOG}"
score = "p_fraud"
label = "is_fraud"
by = "channel"
require = ["roc_auc >= 0.9"]
"""
SCORED = f"{LOG} --score p_fraud --label is_fraud"
COMMANDS = [
    "demo --report demo.html",
    f"eval {SCORED} --where ts<2026-02-01 --save early.parquet --curve curve.parquet",
    f"eval {SCORED} --where ts>=2026-02-01 --save late.parquet",
    f"eval {SCORED} --by channel --per card --per channel --amount amount",
    "merge early.parquet late.parquet",
    f"choose {SCORED} --best recall --subject-to precision>=0.5 --confidence 0.9",
    f"compare {SCORED} --score p_challenger --amount amount --cluster card --report compare.html",
    "classes classes.csv --label kind --score a --score b --score c",
    f"explain {SCORED} --over channel --over amount --time ts --report explain.html",
    f"init {SCORED} --out first.toml",
    "run job.toml --out out",
    "approve job.toml --out out --baseline approved",
    f"watch {LOG} --score p_fraud --time ts --by channel --threshold 0.3 --as-of 2026-04-01",
]


def test_every_command_runs_from_the_wheel_and_builds_nothing(from_wheel, tmp_path):
    listing = from_wheel("scoresweep", "--help", cwd=tmp_path).partition("Commands:")[2]
    names = set(re.findall(r"^  (\w+)", listing, re.MULTILINE))
    assert names == {command.split()[0] for command in COMMANDS}

    (tmp_path / LOG).symlink_to(ROOT / "data" / LOG)
    (tmp_path / "job.toml").write_text(JOB)
    (tmp_path / "classes.csv").write_text("kind,a,b,c\na,.5,.3,.2\nb,.1,.6,.3\nc,.4,.3,.3\n")
    for command in COMMANDS:
        from_wheel("scoresweep", *command.split(), cwd=tmp_path)
    assert (tmp_path / "demo.html").stat().st_size > 500_000  # it holds the script


WORKLOAD = ["python", "-m", "tests.kernels.workload"]
LEVELS_OF_THE_PROCESSOR = """
from scoresweep.kernels.processors import runnable_levels
print(*[level.cpu for level in runnable_levels()])
"""


@pytest.fixture(scope="module")
def figures():
    """What every kernel gives when it is compiled for this very processor."""
    done = subprocess.run(
        [sys.executable, *WORKLOAD[1:]], cwd=ROOT, capture_output=True, check=True
    )
    return numbers(json.loads(done.stdout)["figures"])


@pytest.mark.parametrize(
    ("processor", "levels"),
    [(None, None), ("Nehalem", "x86-64-v2"), ("Haswell", "x86-64-v3 x86-64-v2")],
)
def test_every_kernel_runs_from_the_wheel_on_any_processor(from_wheel, figures, processor, levels):
    emulator = []
    if processor is not None:
        if shutil.which("qemu-x86_64") is None:
            pytest.skip("qemu-x86_64, of the package qemu-user, is not installed")
        # The emulator ends a process that uses an instruction which its processor lacks.
        emulator = ["qemu-x86_64", "-cpu", processor]
        listed = from_wheel("python", "-c", LEVELS_OF_THE_PROCESSOR, cwd=ROOT, emulator=emulator)
        assert listed.strip() == levels
    result = json.loads(from_wheel(*WORKLOAD, cwd=ROOT, emulator=emulator))
    assert result["unused"] == []
    # NumPy's own functions round differently from one processor to another.
    assert numbers(result["figures"]) == pytest.approx(figures, rel=1e-9, nan_ok=True)


def test_demo_and_eval_need_no_extra(from_git):
    assert "56,657 rows: 657 positives" in from_git("demo").stdout
    result = json.loads(from_git(*EVAL, "--json").stdout)
    assert (result["rows"], result["positives"]) == (56_657, 657)
    assert result["metrics"]["roc_auc"] == pytest.approx(ROC_AUC, abs=1e-12)


@pytest.fixture
def address():
    """A loopback address that is ours, and on which nothing listens."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"tcp://127.0.0.1:{held.getsockname()[1]}"


def test_a_missing_extra_names_its_install_command(from_git, tmp_path, address):
    job = tmp_path / "job.toml"
    job.write_text('source = "a.parquet"\nscore = "s"\nlabel = "y"\n')
    for extra, args in [
        ("report", [*EVAL, "--report", tmp_path / "report.html"]),
        ("report", ["run", job]),
        ("dask", [*EVAL, "--scheduler", address]),
    ]:
        (message,) = from_git(*args, code=3).stderr.splitlines()
        assert "pip install" in message
        assert f"[{extra}]" in message
    assert list(tmp_path.iterdir()) == [job]


SHORT_SUITE = [
    "docs/test_pages.py",
    "engine/test_known_answers.py",
    "scan/test_known_answers.py",
    "io/tables",
    "io/formats/test_json_lines.py",
    "io/formats/test_csv_exports.py",
    "scan/columns/test_time_format.py",
    "scan/conditions/test_near_misses.py",
    "workflows/classes/test_input.py",
    "kernels/test_calls.py",
]
TEST_TOOLS = ["hypothesis", "markdown-it-py", "polars", "pytest", "pytest-xdist", "scikit-learn"]


def test_a_short_suite_on_the_lowest_declared_versions(wheel, figures, tmp_path):
    if sys.version_info >= (3, 13):
        pytest.skip("some of the lowest versions have no wheels for this Python")
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    requirements = list(project["dependencies"])
    for extra, packages in project["optional-dependencies"].items():
        if extra != "dev":
            requirements += packages
    lowest = [requirement.replace(">=", "==") for requirement in requirements]
    tools = [*TEST_TOOLS, "pandas<3", "duckdb", "sqlalchemy", "pyiceberg-core"]
    venv.create(tmp_path / "env", symlinks=True)
    python = tmp_path / "env/bin/python"
    pip = [sys.executable, "-m", "pip", "--python", python, "install", "--no-compile"]
    call(*pip, wheel, *lowest, *tools, cwd=tmp_path)
    flags = ["--numprocesses=2", "-q", "--tb=short", "-W", "default", "-k", "not training.md"]
    call(python, "-m", "pytest", *flags, *(f"tests/{name}" for name in SHORT_SUITE), cwd=ROOT)

    # Without the wheel's code, the lowest Numba compiles every kernel.
    (prebuilt,) = (tmp_path / "env").glob("lib/*/site-packages/scoresweep/prebuilt")
    shutil.rmtree(prebuilt)
    workload = [python, "-W", "error::RuntimeWarning", *WORKLOAD[1:]]
    done = call(*workload, cwd=ROOT, NUMBA_CACHE_DIR=str(tmp_path / "cache"))
    assert numbers(json.loads(done.stdout)["figures"]) == pytest.approx(figures, nan_ok=True)
    shutil.rmtree(tmp_path / "env")
