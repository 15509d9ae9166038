"""Make a run's folder the baseline of its job, in one step."""

import glob
import json
import os
import shutil
import stat
from pathlib import Path

from scoresweep.core.errors import InputError
from scoresweep.core.options import paths_read
from scoresweep.core.output_kinds import PRIVATE_FILE
from scoresweep.core.outputs import whole_file
from scoresweep.report.baseline import ALL_ROWS, ShownBaseline, shown_baseline
from scoresweep.report.layout import Section
from scoresweep.report.views.job import approval_section
from scoresweep.workflows.job import folder
from scoresweep.workflows.job.baseline import Baseline, check_sweep_file, named_failures
from scoresweep.workflows.job.manifest import FAILURES_ACCEPTED, RESULT, Manifest, read_manifest
from scoresweep.workflows.job.question import AS_OF, read_job

_DATE = "[0-9][0-9][0-9][0-9]-[0-9][0-9]-[0-9][0-9]"
"""An ISO date, as a glob."""


def approve(path: str, *, out: str | None, baseline: str | None, accept_failures: bool) -> Section:
    """Replace a job's baseline with a copy of its `out`, and return what has changed."""
    job = read_job(path, out=out, baseline=baseline)
    if job.baseline is None:
        raise InputError("The job has no `baseline`. Name its folder there, or with --baseline.")
    run_folder = _newest_run(job.out_pattern)
    manifest = read_manifest(run_folder)
    if manifest is None:
        raise InputError(
            f"There is no run to approve: {run_folder / RESULT} is absent or damaged. Run the job "
            "first, or name a run's folder with --out."
        )
    if manifest.failures and not accept_failures:
        raise InputError(
            f"The run in {run_folder} failed, on {named_failures(manifest)}. As the baseline, it "
            "would let later runs pass that are as bad. If that is meant, add --accept-failures."
        )
    Baseline(run_folder, manifest, job)  # This refuses what the next run would refuse.

    saves_groups = any(entry.file for entry in manifest.entries[1:])
    folder.check_apart_from_inputs(job.baseline, saves_groups, paths_read(job.query.options))
    with folder.drafting(job.baseline, saves_groups, "baseline") as draft:
        replaced = read_manifest(job.baseline)
        _copy_run(run_folder, manifest, draft)
    before = None if replaced is None else _shown(job.baseline, replaced)
    after = _shown(run_folder, manifest)
    return approval_section(os.fspath(job.baseline), before, after, manifest.failures)


def _newest_run(pattern: str) -> Path:
    """Return `out`, or with a placeholder in it, the folder of the latest day that has a run."""
    if AS_OF not in pattern:
        return Path(pattern)
    parts = pattern.split(AS_OF)
    runs = glob.glob(os.path.join(_DATE.join(map(glob.escape, parts)), RESULT))
    if not runs:
        raise InputError(f"There is no run to approve in {pattern}. Run the job first.")
    return Path(max(runs)).parent  # The names differ only in their dates.


def _copy_run(run_folder: Path, manifest: Manifest, draft: Path) -> None:
    """Copy the files that a run wrote, and no others."""
    for entry in manifest.entries:
        if entry.file:
            check_sweep_file(run_folder, entry)
    pages = [name for name in folder.PAGES if (run_folder / name).is_file()]
    for name in [*pages, *(entry.file for entry in manifest.entries if entry.file)]:
        with whole_file(draft / name) as copy:
            shutil.copy(run_folder / name, copy)
            # The run's own files may be read-only, and a draft must be writable.
            copy.chmod(copy.stat().st_mode | stat.S_IWUSR)
    latest = read_manifest(run_folder)
    if latest is None or latest.document != manifest.document:
        raise InputError(f"Another job wrote to {run_folder} meanwhile. Look at it, and try again.")
    if manifest.failures:
        provenance = manifest.document["provenance"] | {FAILURES_ACCEPTED: True}
        text = json.dumps(manifest.document | {"provenance": provenance}, indent=2)
        with whole_file(draft / RESULT, kind=PRIVATE_FILE) as copy:
            copy.write_text(f"{text}\n", encoding="utf-8")


def _shown(run_folder: Path, manifest: Manifest) -> ShownBaseline:
    """Return a run's figures, with those of its gates among them."""
    shown = shown_baseline(os.fspath(run_folder), manifest.document, curve={})
    gated = {name: measured.value for name, measured in manifest.entries[0].measurements.items()}
    gated.pop("psi", None)  # A baseline's own is always 0.
    return shown._replace(figures={ALL_ROWS: shown.figures.get(ALL_ROWS, {}) | gated})
