"""What each release stored opens here with the same figures, and its documented examples run."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import pytest

import scoresweep as ss
from scoresweep.cli import execute
from tests.compatibility import history, store_results
from tests.docs import pages

pytestmark = pytest.mark.slow


class Release(NamedTuple):
    name: str
    folder: Path
    """It holds the release's files, and then the results that it stores."""

    def python(self, *arguments):
        """Run Python in the release's folder, with the release as scoresweep."""
        environment = os.environ | {"PYTHONPATH": str(self.folder / "src")}
        environment.pop("NUMBA_DISABLE_JIT", None)
        command = [sys.executable, *arguments]
        return subprocess.run(
            command, cwd=self.folder, env=environment, capture_output=True, text=True
        )


@pytest.fixture(scope="module", params=history.RELEASES)
def release(request, tmp_path_factory):
    folder = history.export(history.RELEASES[request.param], tmp_path_factory.mktemp("release"))
    return Release(request.param, folder)


@pytest.fixture(scope="module")
def stored(release):
    """Have the release store its results, and return the figures that it gave for them."""
    done = release.python(store_results.__file__, release.name)
    assert done.returncode == 0, done.stderr
    figures = json.loads((release.folder / "figures.json").read_text())
    assert Path(figures["package"]).is_relative_to(release.folder)
    return figures


def gist(warning):
    """A warning may be reworded. Its opening words and its figures tell which one it is."""
    return *warning.split()[:4], *re.findall(r"\d+(?:[.,]\d+)*", warning)


def assert_kept(now, then, place=""):
    """Objects may gain keys, and results may gain warnings. All else stays, to the last digits."""
    if isinstance(then, dict):
        for key, value in then.items():
            if key == "warnings":
                assert set(map(gist, value)) <= set(map(gist, now[key])), place
            elif key != "crc32":  # A checksum covers the format and the version that wrote a file.
                assert_kept(now[key], value, f"{place}.{key}")
    elif isinstance(then, list) and any(isinstance(item, dict) for item in then):
        for number, (item_now, item_then) in enumerate(zip(now, then, strict=True)):
            assert_kept(item_now, item_then, f"{place}[{number}]")
    elif now != then:
        assert now == pytest.approx(then, rel=tolerance(place), abs=0), place


def tolerance(place):
    if place.endswith("(top=1%).standard_error"):  # A bootstrap's digits are not promised.
        return 0.15
    if place.endswith("p_value"):  # Some come from a numerical derivative.
        return 1e-6
    return 1e-9


@pytest.mark.parametrize(
    "now", [{"a": [1, 3], "warnings": ["w"]}, {"a": [1, 2], "warnings": []}, {"warnings": ["w"]}]
)
def test_a_changed_figure_is_noticed(now):
    with pytest.raises((AssertionError, KeyError)):
        assert_kept(now, {"a": [1, 2], "warnings": ["w"]})


def test_its_saved_sweeps_open_with_the_same_figures(release, stored):
    for name in store_results.sweeps(release.name):
        result = ss.load(release.folder / f"{name}.sweep")
        assert_kept(store_results.figures(result), stored[name], name)


def test_its_log_gives_the_same_figures(release, stored, monkeypatch):
    monkeypatch.chdir(release.folder)
    for name, options in store_results.sweeps(release.name).items():
        result = ss.evaluate(store_results.LOG, **options)
        assert_kept(store_results.figures(result), stored[name], name)


def test_its_saved_sweeps_merge_to_the_same_figures(release, stored):
    merged = ss.merge([release.folder / "plain.sweep", release.folder / "float32.sweep"])
    assert_kept(store_results.figures(merged), stored["merged"])


def assert_same_verdicts(now, then, job_name):
    """A gate with `per_group` has gained a check of all rows, which shares its error rate."""

    def place(check):
        return check["requirement"], str(check.get("key"))

    checks = {place(check): check for check in now}
    for old in then:
        new = checks.pop(place(old))
        if "key" in old and old.get("p_value") is not None:
            assert 1 - 1e-6 <= new["p_value"] / old.pop("p_value") <= 2 + 1e-6, job_name
            old.pop("reason", None)
        if old.get("metric") == "psi":  # A heavy tie has a bin of its own now.
            for name in ("value", "change"):
                assert new[name] == pytest.approx(old.pop(name), abs=1e-3), job_name
        assert_kept(new, old, job_name)
    assert not any("key" in check for check in checks.values()), job_name


def test_its_job_folders_serve_as_the_same_baselines(release, stored, tmp_path):
    for name in store_results.jobs(release.name):
        job = release.folder / f"{name}-now.toml"
        job.write_text(f"sweeps = true\n{(release.folder / f'{name}.toml').read_text()}")
        baseline = release.folder / name
        code = execute(
            ["run", str(job), "--baseline", str(baseline), "--out", str(tmp_path / name)]
        )
        now = json.loads((tmp_path / name / "result.json").read_text())
        then = json.loads((release.folder / f"{name}-next" / "result.json").read_text())
        verdicts = [check["passed"] for check in then["requirements"]]
        assert len(verdicts) >= 8, name
        assert code == (1 if False in verdicts else 0), name
        assert_same_verdicts(now["requirements"], then.pop("requirements"), name)
        for key in ("format", "version", "files"):
            del then["provenance"][key]
        assert_kept(now, then, name)


@pytest.mark.parametrize("line", ["", "sweeps = true"])
def test_it_refuses_a_job_folder_that_is_stored_here(release, stored, tmp_path, line):
    job = release.folder / "new.toml"
    job.write_text(store_results.JOB.format(line))
    assert execute(["run", str(job), "--no-baseline", "--out", str(tmp_path)]) == 0
    done = release.python("-m", "scoresweep", "run", "rows.toml", "--baseline", tmp_path)
    assert done.returncode == 2
    assert "Upgrade scoresweep" in done.stderr


LOAD_EACH = """
import pathlib, sys, scoresweep as ss

for path in pathlib.Path(sys.argv[1]).iterdir():
    try:
        ss.load(path)
        print(path.name, "was read")
    except ss.InputError as error:
        print(error)
"""


def test_it_refuses_the_sweeps_that_are_saved_here(release, stored, tmp_path, monkeypatch):
    monkeypatch.chdir(release.folder)
    newest = list(history.RELEASES)[-1]
    sweeps = store_results.sweeps(newest)
    for name, options in sweeps.items():
        ss.evaluate(store_results.LOG, **options).save(tmp_path / name)
    done = release.python("-c", LOAD_EACH, tmp_path)
    assert done.stdout.count("Upgrade scoresweep") == len(sweeps), done.stdout + done.stderr


def test_the_examples_in_its_docs_still_run(release, tmp_path, monkeypatch):
    manual = [release.folder / "README.md", *sorted((release.folder / "docs").glob("*.md"))]
    assert len(manual) > 10
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{tmp_path}/mlflow.db")
    for page in manual:
        shutil.copytree(release.folder / "data", tmp_path / page.stem / "data")
        monkeypatch.chdir(tmp_path / page.stem)
        pages.run_examples(page, wording=False)
