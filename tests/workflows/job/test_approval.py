"""`scoresweep approve`, failed runs as baselines, and `{as_of}` in `out`."""

import json
import shutil
from pathlib import Path

import pytest

from scoresweep.cli import execute
from scoresweep.workflows.job import approval
from tests.workflows.job.shops import JOB, WITH_SWEEPS, contents, gate, log

GATE = gate(max_drop=0.05)
DATED = f'{JOB}time = "day"\nout = "runs/{{as_of}}"\n{GATE}'


@pytest.fixture
def approve(capsys):
    def command(*flags):
        code = execute(["approve", "job.toml", *flags])
        return code, " ".join("".join(capsys.readouterr()).split())

    return command


@pytest.fixture
def failed(run, approve):
    """Approve a recall of 0.8, and leave a failed run with 0.3 in `out`."""
    log({"a": (80, 100)})
    run(JOB + GATE, "--no-baseline")
    assert approve()[0] == 0
    log({"a": (30, 100)})
    assert run(None).code == 1


@pytest.mark.parametrize("job", [JOB, WITH_SWEEPS])
def test_the_baseline_becomes_a_copy_and_the_change_is_shown(run, approve, job):
    for shops in ({"a": (40, 100), "b": (4, 10)}, {"a": (60, 100)}):
        log(shops)
        run(job + GATE, "--no-baseline")
        code, shown = approve()
        assert (code, contents("approved")) == (0, contents("out"))
    assert "recall(threshold=0.5) 0.4000 0.6000 +0.2000" in shown
    assert run(None).gates[None]["baseline"] == 0.6


@pytest.mark.usefixtures("failed")
def test_a_failed_run_is_approved_only_on_purpose(run, approve):
    before = contents("approved")
    code, message = approve()
    assert (code, "--accept-failures" in message, contents("approved")) == (2, True, before)
    code, shown = approve("--accept-failures")
    assert (code, "Accepted, though it failed" in shown) == (0, True)
    assert run(None).code == 0
    assert "failures_accepted" not in Path("out/result.json").read_text()


@pytest.mark.usefixtures("failed")
@pytest.mark.parametrize("has_verdict", [True, False])
def test_a_copy_of_a_failed_run_is_refused_and_the_remedy_works(run, approve, has_verdict):
    shutil.copytree("out", "approved", dirs_exist_ok=True)
    if not has_verdict:  # Releases 0.1 and 0.2 wrote one only for each check.
        document = json.loads(Path("approved/result.json").read_text())
        del document["passed"]
        Path("approved/result.json").write_text(json.dumps(document))
    flags = "--out approved --baseline approved --accept-failures"
    assert flags in run(None).refusal
    assert approve(*flags.split())[0] == 0
    assert run(None).code == 0


@pytest.mark.usefixtures("failed")
def test_a_fault_while_copying_leaves_the_baseline(approve, monkeypatch):
    def copy_until_the_report(source, target):
        if source.name == "report.html":
            raise OSError(28, "No space left on device")
        shutil.copyfile(source, target)

    before = contents("approved")
    monkeypatch.setattr(approval.shutil, "copy", copy_until_the_report)
    assert (approve("--accept-failures")[0], contents("approved")) == (3, before)


def test_each_day_has_its_folder_and_the_newest_is_approved(run, approve):
    log({"a": (40, 100)})
    for day in ("2026-02-02", "2026-02-01"):
        run(DATED, f"--no-baseline --as-of {day}")
    Path("runs/2026-02-03").mkdir()  # A run that was refused leaves no result.
    assert approve()[0] == 0
    assert contents("approved") == contents("runs/2026-02-02")
    assert approve("--out", "runs/2026-02-01", "--baseline", "other")[0] == 0
    assert contents("other") == contents("runs/2026-02-01")
    assert run(None).code == 0
    assert len(list(Path("runs").glob("????-??-??/result.json"))) == 3  # Today has joined them.


@pytest.mark.parametrize("flags", ["--out runs/{date}", "--baseline runs/{as_of}"])
def test_another_placeholder_is_refused(run, flags):
    assert "stands for nothing" in run(JOB + GATE, flags).refusal


@pytest.mark.parametrize(
    ("job", "words"),
    [
        (DATED, "no run to approve"),
        (f'{JOB}out = "elsewhere"', "no run to approve"),
        (JOB.replace('baseline = "approved"', ""), "no `baseline`"),
        (JOB + gate("roc_auc", max_drop=0.1), "cannot be used for the gate"),
        (JOB.replace('"label"', '"other"'), "other settings"),
    ],
)
def test_refusals(run, approve, job, words):
    log({"a": (4, 10)})
    run(JOB + GATE, "--no-baseline")
    Path("job.toml").write_text(job)
    code, message = approve()
    assert (code, words in message, Path("approved").exists()) == (2, True, False)
