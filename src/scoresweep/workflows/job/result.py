"""`run`, and its result."""

import os
from collections.abc import Iterable
from datetime import date
from pathlib import Path

from scoresweep.core.errors import Infeasible, InputError
from scoresweep.core.options import paths_read
from scoresweep.core.outputs import StrPath, as_path, real_place
from scoresweep.core.scalars import listed
from scoresweep.report.charts.vega import bundling_ahead
from scoresweep.report.page import require_extra
from scoresweep.report.schema import ChartData
from scoresweep.report.views.job import JobView
from scoresweep.workflows.evaluate.document import flat_evaluation
from scoresweep.workflows.job import folder
from scoresweep.workflows.job.baseline import open_baseline
from scoresweep.workflows.job.history import History
from scoresweep.workflows.job.question import Job, read_job
from scoresweep.workflows.job.runner import run_job
from scoresweep.workflows.result import Thresholds, WorkflowResult


def run(
    job: StrPath,
    *,
    as_of: str | date | None = None,
    out: StrPath | None = None,
    baseline: StrPath | None = None,
    no_baseline: bool = False,
    strict: bool = False,
) -> "JobResult":
    """Run a job file: evaluate its log, judge it, and write its folder of results.

    It needs the `report` extra. A failed check raises nothing: read `passed`.
    docs/reference/job-file.md has the file's keys.

    Args:
        job: The path of the TOML file.
        as_of: The day of the run, in place of the job's `as_of`; by default today.
        out: The folder to write, in place of the job's `out`.
        baseline: An earlier run's folder, in place of the job's `baseline`.
        no_baseline: Skip the gates, to make the first baseline.
        strict: Also fail each group or signal that has too little data to be judged.

    Raises:
        InputError: The job file, the baseline or the data is wrong. The last run's files stay.
        ResourceError: The disk, the scheduler or an extra failed.

    >>> import pathlib
    >>> import scoresweep as ss
    >>> _ = pathlib.Path("log.csv").write_text("p,y\\n0.9,1\\n0.7,0\\n0.4,1\\n0.2,0\\n")
    >>> keys = ['source = "log.csv"', 'score = "p"', 'label = "y"', 'require = ["roc_auc >= 0.7"]']
    >>> _ = pathlib.Path("job.toml").write_text("\\n".join(keys))
    >>> ss.run("job.toml", out="today").passed
    True
    """
    if no_baseline and baseline is not None:
        raise InputError("Give baseline (--baseline) or no_baseline (--no-baseline), not both.")
    question = read_job(
        as_path(job, "The job"),
        as_of=as_of,
        out=None if out is None else as_path(out, "`out`"),
        baseline=None if baseline is None else as_path(baseline, "`baseline`"),
        strict=strict,
    )
    require_extra()
    options = question.query.options
    saves_groups = question.sweeps and bool(options.by)
    with bundling_ahead():
        opened_baseline = open_baseline(question, skipped=no_baseline)
        folder.check_apart_from_inputs(question.out, saves_groups, paths_read(options))
        history = _open_history(question)
        with folder.drafting(question.out, saves_groups) as draft:
            try:
                view, chart_data = run_job(question, opened_baseline, history, draft)
            except Infeasible as error:
                # Exit code 1 promises this run's files, and with no threshold there are none.
                raise InputError(f"The job's `at` cannot be met. {error}") from None
    return JobResult(view, chart_data, question.out)


def _open_history(job: Job) -> History | None:
    if job.history is None:
        return None
    if job.baseline and Path(real_place(job.history)).is_relative_to(job.baseline.resolve()):
        raise InputError(
            f"`history` lies within the baseline {job.baseline}, which is never written to. "
            "Choose another folder."
        )
    return History(job.history, job.as_of, paths_read(job.query.options))


class JobResult(WorkflowResult):
    """A job's run, whose files are in `out` already. `run` returns one.

    `to_dict()` is what result.json holds. It keeps no rows: with `sweeps = true`, `load` opens
    its saved sweeps.

    >>> import pathlib
    >>> import scoresweep as ss
    >>> _ = pathlib.Path("log.csv").write_text("p,y\\n0.9,1\\n0.7,0\\n0.4,1\\n0.2,0\\n")
    >>> keys = ['source = "log.csv"', 'score = "p"', 'label = "y"', 'require = ["roc_auc >= 0.7"]']
    >>> _ = pathlib.Path("job.toml").write_text("\\n".join(keys))
    >>> ss.run("job.toml", out="today").to_dict()["metrics"]["roc_auc"]
    0.75
    """

    def __init__(self, view: JobView, chart_data: ChartData, out: Path) -> None:
        self._job_view = view
        self._charts = chart_data
        self._provenance = chart_data.provenance
        self._out = out

    @property
    def out(self) -> Path:
        """The folder that the run wrote."""
        return self._out

    @property
    def warnings(self) -> list[str]:
        """Reasons to doubt the figures, as sentences."""
        return list(self._job_view.document["warnings"])

    def to_flat(
        self, thresholds: Thresholds = None, metrics: Iterable[str] = ()
    ) -> dict[str, float]:
        """Return the finite figures of all rows, and those of each group after its key."""
        if thresholds is not None or listed(metrics):
            raise InputError(
                "A job's result keeps no rows, and so has no other figures. Add them to the job's "
                "`thresholds` or `metrics`."
            )
        return flat_evaluation(self._job_view.document)

    def close(self) -> None:
        """Do nothing, since the run has freed its rows."""

    def __repr__(self) -> str:
        return f"JobResult(out={os.fspath(self._out)!r}, passed={self.passed})"

    def _view(self) -> JobView:
        return self._job_view

    def _chart_data(self) -> ChartData:
        return self._charts
