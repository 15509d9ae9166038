"""Open an earlier run's folder, check that it suits a job, and find what the gates compare."""

import json
import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

from scoresweep.core import progress
from scoresweep.core.errors import Error, InputError
from scoresweep.core.options import OPTIONS
from scoresweep.engine.budget import Budget
from scoresweep.engine.result import Result
from scoresweep.engine.saved.sweep_file import load
from scoresweep.engine.threads import stream
from scoresweep.io.arrow.text import fold
from scoresweep.report.baseline import ShownBaseline, shown_baseline
from scoresweep.stats.curves.psi import Reference
from scoresweep.stats.metrics.operating_points import AtAlertBudget
from scoresweep.workflows.evaluate.chart_data import model_curves, outline
from scoresweep.workflows.job.folder import check_apart_from_baseline
from scoresweep.workflows.job.gates import Gate, Key, Observation
from scoresweep.workflows.job.manifest import (
    NO_SWEEPS,
    RESULT,
    Manifest,
    SweepEntry,
    read_manifest,
    spelling,
)
from scoresweep.workflows.job.measurements import measure, observe_psi, uncertainty_of
from scoresweep.workflows.job.question import Job
from scoresweep.workflows.job.significance import Uncertainty
from scoresweep.workflows.job.sweep_files import checksum

Settings = Mapping[str, Any]


_MAKE_ANOTHER = "To make a new baseline, run with --no-baseline and a new folder as --out"


def open_baseline(job: Job, skipped: bool) -> "Baseline | None":
    """Return the job's baseline, unless it has none or its gates are skipped."""
    if job.baseline is None:
        if job.gates and not skipped:
            raise InputError(
                "The job has gates and no `baseline`. Name the `out` of an earlier run there or "
                "with --baseline, or make the first one with --no-baseline."
            )
        return None
    # The first baseline may be written straight to its place.
    if not skipped or (job.baseline / RESULT).exists():
        check_apart_from_baseline(job.out, job.baseline)
    return None if skipped else Baseline(job.baseline, job)


class Baseline:
    """An earlier run. All that the gates rely on is checked before the log is read.

    A gate that the baseline's own run had takes the values that were recorded then. Only a new gate
    is measured on the saved sweeps.
    """

    def __init__(self, folder: Path, job: Job) -> None:
        self.folder = folder
        self.manifest = _usable_manifest(folder)
        self._job = job
        self._resources = Budget.of(job.query.options)
        settings = self.manifest.settings
        if difference := conflict(settings, job.query.settings, job.gates):
            raise InputError(
                f"The baseline {folder} was made with other settings: {difference}. "
                f"{_MAKE_ANOTHER}."
            )
        model_warnings = _other_model_warnings(settings, job.query.settings)
        self.warnings = model_warnings + cautions(settings, job.query.settings)
        self._is_other_model = bool(model_warnings)
        is_sampled = settings.get("weight_kind") == "sampling" or settings.get("control")
        self._counted = not settings.get("cluster") and not is_sampled
        self._same_budget = spelling(settings.get("at") or "") == spelling(job.at or "")
        # Where a metric has no threshold of its own, the positives caught are those at the first.
        thresholds = [float(threshold) for threshold in settings.get("thresholds", ())]
        self._same_threshold = self._same_budget and thresholds[:1] == job.thresholds[:1]

        self.observations: dict[Gate, dict[Key, Observation | str]] = {
            gate: {} for gate in job.gates
        }
        self.psi_references: dict[Key, Reference] = {}
        self._read_observations()

    def shown(self) -> ShownBaseline:
        """Return what a run's report shows of it. No verdict rests on this."""
        document = self.manifest.document
        curve = document["provenance"].get("curve")
        if not curve:  # Release 0.1 kept none.
            with suppress(Error):
                (model_curve,) = model_curves([self._overall])
                curve = outline(model_curve)
        return shown_baseline(os.fspath(self.folder), document, curve)

    def _read_observations(self) -> None:
        judged = []
        for entry in self.manifest.entries:
            if gates := self._gates_that_judge(entry):
                judged.append((entry, gates))
        # Other threads check the next files while this one reads.
        checks = stream(self._check_file, (entry for entry, _ in judged), self._resources.threads)
        for number, _ in enumerate(checks):
            entry, gates = judged[number]
            self._observe(entry, gates)
            progress.report("reading the baseline", number + 1, len(judged))

    def _gates_that_judge(self, entry: SweepEntry) -> list[Gate]:
        """Return the gates that judge an entry. For its other gates, record why they do not."""
        gates = []
        for gate, observations in self.observations.items():
            if gate.per_group != bool(entry.key):
                continue
            key = self._key(entry)
            if entry.positives < gate.min_positives:
                observations[key] = (
                    f"the baseline has {entry.positives:,} of the {gate.min_positives:,} "
                    "positives needed"
                )
            elif entry.file is None:
                observations[key] = "the baseline has no sweep of this group"
            else:
                observations[key] = "not read yet"  # This keeps the groups in order.
                gates.append(gate)
        return gates

    def _key(self, entry: SweepEntry) -> Key:
        """Return an entry's key, with the job's spelling and order of the columns."""
        if not entry.key:
            return ()
        values = {fold(name): value for name, value in entry.key}
        return tuple((name, values[fold(name)]) for name in self._job.query.options.by)

    def _observe(self, entry: SweepEntry, gates: list[Gate]) -> None:
        key = self._key(entry)
        result = None  # The sweep is opened only if a gate needs it.
        for gate in gates:
            name = spelling(gate.name)
            measured = entry.measurements.get(name)
            uncertainty = entry.uncertainties.get(name)
            if isinstance(gate.metric, AtAlertBudget) and not self._same_budget:
                uncertainty = None
            if gate.metric is None:
                result = result or self._open(entry)
                self.psi_references[key] = Reference.of(result)
                observation = observe_psi(result, self.psi_references[key])
            elif (
                measured
                and (uncertainty or not gate.confidence)
                and (self._same_threshold or gate.metric.rereads)
            ):
                observation = Observation.of(measured, uncertainty, entry.days, self._counted)
            else:
                result = result or self._open(entry)
                observation = self._measure_on_sweep(result, gate, uncertainty)
            if self._is_other_model:  # Two models do not share their errors on shared days.
                estimate = observation.estimate._replace(days=frozenset())
                observation = observation._replace(estimate=estimate)
            self.observations[gate][key] = observation

    def _measure_on_sweep(
        self, result: Result, gate: Gate, uncertainty: Uncertainty | None
    ) -> Observation:
        assert gate.metric is not None
        try:
            overall = self._overall if gate.per_group and self._job.budget else result
            metric = gate.metric.in_groups(overall) if gate.per_group else gate.metric
            if gate.confidence and uncertainty is None:
                if result.provenance.clustered:
                    raise InputError(
                        "with `cluster`, a run stores standard errors only for its own gates, and "
                        "for the groups that reach their `min_positives`."
                    )
                uncertainty = uncertainty_of(result, metric)
            measured = measure(result, metric, self._job.thresholds_of(overall))
        except InputError as error:
            raise InputError(
                f"The baseline {self.folder} cannot serve the gate on {gate.name}: {error} "
                f"{_MAKE_ANOTHER}."
            ) from None
        return Observation.of(measured, uncertainty, result.provenance.day_set, result.counted)

    @cached_property
    def _overall(self) -> Result:
        """All rows, from which a budget gives the groups their threshold."""
        entry = self.manifest.entries[0]
        self._check_file(entry)
        return self._open(entry)

    def _check_file(self, entry: SweepEntry) -> None:
        path = self.folder / str(entry.file)
        if not path.is_file():
            raise InputError(f"The baseline lacks {path}. Copy the whole of a run's folder.")
        if entry.crc32 is not None and checksum(path) != entry.crc32:
            load(path, 1)  # A damaged file says so itself.
            raise _from_another_run(path)

    def _open(self, entry: SweepEntry) -> Result:
        path = self.folder / str(entry.file)
        result = load(path, self._resources.threads, self._resources.row_bytes)
        if (result.rows, result.sweep.positives) != (entry.rows, entry.positives):
            raise _from_another_run(path)
        return result


def _usable_manifest(folder: Path) -> Manifest:
    manifest = read_manifest(folder)
    if manifest is None:
        if (folder / RESULT).exists():
            problem = f"{folder / RESULT} is damaged, or was not written by `scoresweep run`"
        elif folder.is_dir():
            problem = f"it has no {RESULT}"
        else:
            problem = "there is no such folder"
        raise InputError(
            f"Cannot use {folder} as the baseline: {problem}. Give the `out` of an earlier run. "
            "To make the first, run with --no-baseline, and copy the output there."
        )
    if NO_SWEEPS in manifest.requires:
        raise InputError(
            f"Cannot use {folder} as the baseline: it was written with `sweeps = false`, so it has "
            f"no saved sweeps. {_MAKE_ANOTHER}, and leave that key out."
        )
    return manifest


def _from_another_run(path: Path) -> InputError:
    return InputError(
        f"{path} is not from the run that wrote the {RESULT} of the baseline. "
        "Copy the whole of one run's folder."
    )


# The settings that a job must share with its baseline, as each option declares


def conflict(baseline: Settings, job: Settings, gates: Sequence[Gate]) -> str | None:
    """Describe the first difference with which these gates would compare unlike things."""
    always = [name for name, option in OPTIONS.items() if option.baseline == "refuse"]
    # `by` is a key of jobs, and not among the options.
    if_used = ["by", *(name for name, option in OPTIONS.items() if option.baseline == "if_used")]
    used = {name for gate in gates for name in gate.needs}
    differences = _differences(always + [name for name in if_used if name in used], baseline, job)
    return differences[0] if differences else None


def cautions(baseline: Settings, job: Settings) -> list[str]:
    """Return a warning for each difference that leaves the gates some meaning."""
    names = [name for name, option in OPTIONS.items() if option.baseline == "warn"]
    return [
        f"The baseline covers other rows: {difference}."
        for difference in _differences(names, baseline, job)
    ]


def _other_model_warnings(baseline: Settings, job: Settings) -> list[str]:
    names = [name for name, option in OPTIONS.items() if option.per_model]
    differences = _differences(names, baseline, job)
    if not differences:
        return []
    return [
        f"The baseline is of another model: {differences[0]}. A fixed threshold may flag another "
        "share of its rows, and the tests take the two runs to be independent. To judge a new "
        "model on the same rows, use `scoresweep compare` with --at and --require."
    ]


def _differences(names: Sequence[str], baseline: Settings, job: Settings) -> list[str]:
    """Say how these settings differ, where they do in more than case, order and outer spaces."""
    differences = []
    for name in names:
        # A setting that an earlier release did not record had its default.
        default = OPTIONS[name].default if name in OPTIONS else None
        before = baseline.get(name, default)
        now = job.get(name, default)
        if _comparable(name, before) != _comparable(name, now):
            differences.append(f"`{name}` is {_shown(before)} there and {_shown(now)} in this job")
    return differences


def _comparable(name: str, value: Any) -> Any:
    if isinstance(value, Mapping):
        return {key: _comparable(key, part) for key, part in value.items()}
    if isinstance(value, list | tuple):
        return sorted(_comparable(name, item) for item in value) or None
    # The values in a condition are matched with their case.
    is_condition = name in OPTIONS and OPTIONS[name].is_condition
    if isinstance(value, str) and not is_condition:
        return fold(value)
    return value or None


def _shown(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False) if value else "unset"
