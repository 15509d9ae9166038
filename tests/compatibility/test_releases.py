"""The two promises: what a release stored opens here, and what ran on it runs here."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from deltalake import write_deltalake

import scoresweep as ss
from scoresweep.cli import execute
from scoresweep.core import options
from tests.compatibility import history, store_results
from tests.docs import pages


@pytest.fixture(scope="module", params=history.RELEASES)
def release(request, tmp_path_factory):
    return history.export(request.param, tmp_path_factory.mktemp("release"))


@pytest.fixture(scope="module")
def stored(release):
    """The figures of the results that the release has stored in its own folder."""
    environment = os.environ | {"PYTHONPATH": str(release / "src")}
    environment.pop("NUMBA_DISABLE_JIT", None)
    command = [sys.executable, store_results.__file__]
    subprocess.run(command, cwd=release, env=environment, check=True, stdout=subprocess.DEVNULL)
    figures = json.loads((release / "figures.json").read_text())
    assert Path(figures["package"]).is_relative_to(release)
    return figures


def assert_kept(now, then, place=""):
    """Objects may gain keys, and results may gain warnings. All else stays, to the last digits."""
    if isinstance(then, dict):
        for key, value in then.items():
            if key == "warnings":
                assert set(value) <= set(now[key]), place
            else:
                assert_kept(now[key], value, f"{place}.{key}")
    elif isinstance(then, list) and any(isinstance(each, dict) for each in then):
        for number, pair in enumerate(zip(now, then, strict=True)):
            assert_kept(*pair, f"{place}[{number}]")
    else:
        rel = 1e-6 if place.endswith("p_value") else 1e-9  # some come from a numerical derivative
        if place.endswith("(top=1%).standard_error"):  # a bootstrap's digits are not promised
            rel = 0.15
        assert now == then or now == pytest.approx(then, rel=rel, abs=0), place


@pytest.mark.parametrize("name", store_results.SWEEPS)
def test_a_saved_sweep_opens_with_the_same_figures(release, stored, name):
    assert_kept(store_results.figures(ss.load(release / f"{name}.sweep")), stored[name])


@pytest.mark.parametrize("name", store_results.SWEEPS)
def test_the_log_gives_the_same_figures(release, stored, name, monkeypatch):
    monkeypatch.chdir(release)
    result = ss.evaluate(store_results.LOG, **store_results.SWEEPS[name])
    assert_kept(store_results.figures(result), stored[name])


def test_saved_sweeps_merge_to_the_same_figures(release, stored):
    merged = ss.merge([release / "plain.sweep", release / "float32.sweep"])
    assert_kept(store_results.figures(merged), stored["merged"])


@pytest.mark.parametrize("name", store_results.JOBS)
def test_a_job_folder_serves_as_the_same_baseline(release, stored, name, tmp_path):
    job, baseline = release / f"{name}.toml", release / name
    code = execute(["run", str(job), "--baseline", str(baseline), "--out", str(tmp_path)])
    now, then = (
        json.loads((folder / "result.json").read_text())
        for folder in (tmp_path, release / f"{name}-next")
    )
    assert code == any(each["passed"] is False for each in then["requirements"])
    assert len(then["requirements"]) == 8
    del then["provenance"]["version"], then["provenance"]["files"]
    assert_kept(now, then)


@pytest.mark.parametrize("key", ["", "sweeps = false"])
def test_the_release_refuses_a_new_folder(release, stored, tmp_path, key):
    (release / "new.toml").write_text(store_results.JOB.format(key))
    assert execute(["run", str(release / "new.toml"), "--no-baseline", "--out", str(tmp_path)]) == 0
    (release / "old.toml").write_text(store_results.JOB.format("").replace("0.0", "0.001"))
    done = subprocess.run(
        [sys.executable, "-m", "scoresweep", "run", "old.toml", "--baseline", tmp_path],
        cwd=release,
        env=os.environ | {"PYTHONPATH": str(release / "src")},
        capture_output=True,
        text=True,
    )
    assert (done.returncode, "Upgrade scoresweep" in done.stderr) == (2, True)


LOG = {"s": [1, 2.0, 3], "y": [0, 1, 0], "k": [1, 2, 3], "t": [20260301] * 3}
MEANINGS = {
    "unknown": {"unknown": "k=1"},
    "control": {"unknown": "k=1", "control": "k=2", "control_rate": 0.5},
    "missing_label": {"missing_label": "unknown"},
    "no_labels": {"no_labels": True, "label": None},
    "lower_is_positive": {"lower_is_positive": True},
    "missing_score": {"missing_score": "never_flag"},
    "label_from": {"label_from": ss.LabelTable(LOG, "k")},
    "per": {"per": "k"},
}
READ_BY_THE_RELEASE = """
import json, pathlib, sys, scoresweep as ss
from scoresweep.job.record import read_record

def outcome(read, path):
    try:
        found = read(path)
    except ss.InputError as error:
        return str(error)
    return getattr(found, "roc_auc", found is not None)

paths = pathlib.Path(sys.argv[1]).iterdir()
print(json.dumps({p.name: outcome(read_record if p.is_dir() else ss.load, p) for p in paths}))
"""


def test_the_release_refuses_what_is_stored_here(release, tmp_path):
    assert MEANINGS.keys() == {*options.MEANINGS}
    (kept := tmp_path / "kept").mkdir()
    pq.write_table(pa.table(LOG), log := tmp_path / "log.parquet")
    harmless = {
        "time_format": {"time": "t", "time_format": "%Y%m%d"},
        "format": {"format": "parquet"},
    }
    for name, given in (MEANINGS | harmless).items():
        given = {"score": "s", "label": "y", **given}
        ss.evaluate(log, **given).save(kept / f"{name}.sweep")
        keys = [f"{k} = {json.dumps(v)}" for k, v in given.items() if v and k != "label_from"]
        keys += ["[label_from]", 'source = "log.parquet"', 'key = "k"'] * (name == "label_from")
        (tmp_path / "job.toml").write_text("\n".join(['source = "log.parquet"', *keys]))
        assert execute(["run", str(tmp_path / "job.toml"), "--out", str(kept / name)]) == 0
    write_deltalake(tmp_path / "table", pa.table(LOG))
    ss.evaluate(tmp_path / "table", score="s", label="y", table_version=0).save(
        kept / "delta.sweep"
    )
    ss.evaluate_classes(LOG, label="y", scores={0: "k", 1: "s"})[1].save(kept / "class.sweep")
    environment = os.environ | {"PYTHONPATH": str(release / "src")}
    command = [sys.executable, "-c", READ_BY_THE_RELEASE, kept]
    for name, found in json.loads(subprocess.check_output(command, env=environment)).items():
        assert "Upgrade scoresweep" in found, name


def test_the_examples_in_its_docs_still_run(release, tmp_path, monkeypatch):
    written = [release / "README.md", *sorted((release / "docs").glob("*.md"))]
    assert len(written) > 10
    for page in written:
        shutil.copytree(release / "data", tmp_path / page.stem / "data")
        monkeypatch.chdir(tmp_path / page.stem)
        pages.run_examples(page, wording=False)


def test_its_surface_is_all_still_here(release):
    def words(folder):
        lines = (folder / "tests" / "surface.txt").read_text().splitlines()
        parts = (re.split(r"[:(]", line, maxsplit=1) for line in lines)
        return {
            (head, word) for head, *rest in parts for word in re.split("[ ,()]", " ".join(rest))
        }

    assert words(release) - words(history.ROOT) == set()


@pytest.mark.parametrize(
    "now", [{"a": [1, 3], "warnings": ["w"]}, {"a": [1, 2], "warnings": []}, {"warnings": ["w"]}]
)
def test_a_changed_figure_is_noticed(now):
    with pytest.raises((AssertionError, KeyError)):
        assert_kept(now, {"a": [1, 2], "warnings": ["w"]})
