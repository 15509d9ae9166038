"""Open an earlier run's folder, check that it suits a job, and find what the gates compare."""

import json
import math
import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import date
from functools import cached_property, partial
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
from scoresweep.stats.cannot_fail import Flagged, at_typed_threshold, is_one_sided
from scoresweep.stats.curves.psi import Reference
from scoresweep.stats.metrics.operating_points import At, AtAlertBudget
from scoresweep.stats.metrics.parser import parse_metric
from scoresweep.workflows.evaluate.chart_data import model_curves, outline
from scoresweep.workflows.job.folder import check_apart_from_baseline
from scoresweep.workflows.job.gates import Gate, Key, Measurement, Observation
from scoresweep.workflows.job.manifest import (
    NO_SWEEPS,
    RESULT,
    Manifest,
    SweepEntry,
    read_manifest,
    spelling,
)
from scoresweep.workflows.job.measurements import measure, own_psi, uncertainty_of
from scoresweep.workflows.job.question import Job
from scoresweep.workflows.job.significance import Uncertainty
from scoresweep.workflows.job.sweep_files import checksum

Settings = Mapping[str, Any]


_MAKE_ANOTHER = "To make a new baseline, run with --no-baseline, and then `scoresweep approve`"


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
    if skipped:
        return None
    manifest = _baseline_manifest(job.baseline)
    if manifest.failures and not manifest.failures_accepted:
        raise InputError(
            f"Cannot use {job.baseline} as the baseline: its own run failed, on "
            f"{named_failures(manifest)}. Approve a run that passed, or keep this one with "
            f"`scoresweep approve JOB.toml --out {job.baseline} --baseline {job.baseline} "
            "--accept-failures`."
        )
    return Baseline(job.baseline, manifest, job)


def named_failures(manifest: Manifest) -> str:
    first, *others = manifest.failures
    return f"'{first}' and {len(others):,} more" if others else f"'{first}'"


class Baseline:
    """An earlier run. All that the gates rely on is checked before the log is read.

    A gate that the baseline's own run had takes the values that were recorded then. Only a new gate
    needs the saved sweeps, and only then are they checked and opened.
    """

    def __init__(self, folder: Path, manifest: Manifest, job: Job) -> None:
        self.folder = folder
        self.manifest = manifest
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

        self._recorded_names = {gate: _recorded_name(gate, settings, job) for gate in job.gates}

        self.observations: dict[Gate, dict[Key, Observation | str]] = {
            gate: {} for gate in job.gates
        }
        self.psi_references: dict[Key, Reference] = {}
        self._read_observations()
        self.flagged: dict[Gate, Flagged] = {}
        """What it flagged, for each gate that a model could meet just by moving its scores."""
        for gate in job.gates:
            if gate.of_all_rows and gate.side and is_one_sided(gate.side, job.sides):
                self.flagged[gate] = self._flagged(gate)

    @property
    def as_of(self) -> date | None:
        """The day of its run, if that was recorded."""
        recorded = self.manifest.settings.get("as_of")
        return date.fromisoformat(recorded) if recorded else None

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
        to_measure = []
        for entry in self.manifest.entries:
            if gates := self._take_recorded(entry):
                to_measure.append((entry, gates))
        # Other threads check the next files while this one reads.
        entries = (entry for entry, _ in to_measure)
        checks = stream(partial(check_sweep_file, self.folder), entries, self._resources.threads)
        for number, _ in enumerate(checks):
            entry, gates = to_measure[number]
            result = self._open(entry)
            for gate in gates:
                self.observations[gate][self._key(entry)] = self._measure(entry, result, gate)
            progress.report("reading the baseline", number + 1, len(to_measure))

    def _take_recorded(self, entry: SweepEntry) -> list[Gate]:
        """Take what the gates need from an entry's record. Return those that need its sweep."""
        key = self._key(entry)
        unserved = []
        for gate, observations in self.observations.items():
            if not gate.judges(key):
                continue
            if entry.positives < gate.min_positives:
                observations[key] = (
                    f"the baseline has {entry.positives:,} of the {gate.min_positives:,} "
                    "positives needed"
                )
            elif recorded := self._recorded(entry, gate):
                observations[key] = recorded
            elif NO_SWEEPS in self.manifest.requires:
                raise self._not_recorded(gate)
            elif entry.file is None:
                observations[key] = "the baseline has no saved result for this group"
            else:
                observations[key] = "not read yet"  # This keeps the groups in order.
                unserved.append(gate)
        return unserved

    def _key(self, entry: SweepEntry) -> Key:
        """Return an entry's key, with the job's spelling and order of the columns."""
        if not entry.key:
            return ()
        values = {fold(name): value for name, value in entry.key}
        by = self._job.query.options.by
        if values.keys() != set(map(fold, by)):  # No gate judges groups, or it would be refused.
            return entry.key
        return tuple((name, values[fold(name)]) for name in by)

    def _recorded(self, entry: SweepEntry, gate: Gate) -> Observation | None:
        """Return what a gate compares, if the baseline's run recorded all of it."""
        measured = entry.measurements.get(self._recorded_names[gate])
        uncertainty = self._recorded_uncertainty(entry, gate)
        if measured is None or (gate.confidence and uncertainty is None):
            return None
        if gate.metric is None:
            if entry.psi_reference is None:
                return None
            self.psi_references[self._key(entry)] = entry.psi_reference
        elif isinstance(gate.metric, AtAlertBudget):
            if not self._same_budget:
                return None
        elif not (self._same_threshold or isinstance(gate.metric, At) or gate.metric.rereads):
            # A saved sweep holds no groups, and so cannot give a mean over them.
            if entry.file is not None and "by" not in gate.metric.needs:
                return None
            if gate.metric.name != "recall":  # Only the order of the failures rests on this.
                measured = measured._replace(caught=math.nan)
        return self._observation(measured, uncertainty, entry.days, self._counted)

    def _recorded_uncertainty(self, entry: SweepEntry, gate: Gate) -> Uncertainty | None:
        if isinstance(gate.metric, AtAlertBudget) and not self._same_budget:
            return None
        return entry.uncertainties.get(self._recorded_names[gate])

    def _measure(self, entry: SweepEntry, result: Result, gate: Gate) -> Observation | str:
        """Return what a gate compares, from the entry's sweep."""
        if gate.metric is None:
            reference = Reference.of(result)
            self.psi_references[self._key(entry)] = reference
            return self._observation(own_psi(result, reference), None, frozenset(), counted=True)
        uncertainty = self._recorded_uncertainty(entry, gate)
        try:
            overall = self._overall if entry.key and self._job.budget else result
            metric = gate.metric.in_groups(overall) if entry.key else gate.metric
            if gate.confidence and uncertainty is None:
                if result.provenance.clustered:
                    raise InputError(
                        "with `cluster`, a run stores standard errors only for its own gates, and "
                        "for the groups that reach their `min_positives`."
                    )
                uncertainty = uncertainty_of(result, metric)
            measured = measure(result, metric, self._job.thresholds_of(overall))
        except InputError as error:
            if gate.per_group and not entry.key:
                # Releases 0.1 and 0.2 recorded such a gate for its groups alone, and they serve.
                return "the baseline has no record of all rows"
            raise InputError(
                f"The baseline {self.folder} cannot be used for the gate on {gate.name}: {error} "
                f"{self._run_again()}."
            ) from None
        return self._observation(measured, uncertainty, result.provenance.day_set, result.counted)

    def _observation(
        self,
        measured: Measurement,
        uncertainty: Uncertainty | None,
        days: frozenset[date],
        counted: bool,
    ) -> Observation:
        if self._is_other_model:  # Two models do not share their errors on shared days.
            days = frozenset()
        return Observation.of(measured, uncertainty, days, counted)

    def _flagged(self, gate: Gate) -> Flagged:
        point = at_typed_threshold(gate.metric)
        assert point is not None
        if recorded := self.manifest.entries[0].flagged.get(self._recorded_names[gate]):
            return recorded
        if NO_SWEEPS in self.manifest.requires:
            raise self._not_recorded(gate)
        return Flagged.of(self._overall, point)

    def _not_recorded(self, gate: Gate) -> InputError:
        return InputError(
            f"The baseline {self.folder} cannot be used for the gate on {gate.name}: that gate "
            "was added or changed after its run, which had no `sweeps = true`. "
            f"{self._run_again()}."
        )

    def _run_again(self) -> str:
        as_of = self.manifest.settings.get("as_of")
        # A job with a history records its day even if it has no times, and so takes no --as-of.
        options = self._job.query.options
        has_times = options.time or (options.events and options.events.time)
        day = f"--as-of {as_of} " if as_of and has_times else ""
        return (
            f"Run the baseline's `as_of` again, with `scoresweep run JOB.toml {day}--no-baseline "
            "--out FOLDER`, and then `scoresweep approve JOB.toml --out FOLDER`"
        )

    @cached_property
    def _overall(self) -> Result:
        """All rows, from which a budget gives the groups their threshold."""
        entry = self.manifest.entries[0]
        check_sweep_file(self.folder, entry)
        return self._open(entry)

    def _open(self, entry: SweepEntry) -> Result:
        path = self.folder / str(entry.file)
        result = load(path, self._resources.threads, self._resources.row_bytes)
        if (result.rows, result.sweep.positives) != (entry.rows, entry.positives):
            raise _from_another_run(path)
        return result


def _recorded_name(gate: Gate, baseline: Settings, job: Job) -> str:
    """Return the name under which a baseline would hold a gate's metric, such as tpr for recall."""
    names = [spelling(recorded["metric"]) for recorded in baseline.get("gates", ())]
    if spelling(gate.name) not in names:
        for name in names:
            with suppress(InputError):  # The metric may need an option that this job lacks.
                if parse_metric(name, job.query.available, job.budget) == gate.metric:
                    return name
    return spelling(gate.name)


def check_sweep_file(folder: Path, entry: SweepEntry) -> None:
    """Refuse an entry's saved sweep if it is absent, or is not the one that its run wrote."""
    path = folder / str(entry.file)
    if not path.is_file():
        raise InputError(f"The baseline lacks {path}. Copy the whole of a run's folder.")
    if entry.crc32 is not None and checksum(path) != entry.crc32:
        load(path, 1)  # A damaged file says so itself.
        raise _from_another_run(path)


def _baseline_manifest(folder: Path) -> Manifest:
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
            "To make the first, run with --no-baseline, and then `scoresweep approve`."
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
    warnings = [
        f"The baseline covers other rows: {difference}."
        for difference in _differences(names, baseline, job)
    ]
    for table, query in job.get("sql", {}).items():
        if baseline.get("sql", {}).get(table, query) != query:
            of_table = "" if table == "log" else f" under [{table}]"
            warnings.append(f"The baseline may cover other rows: it had another `sql`{of_table}.")
    return warnings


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
    if name == "log_key" and isinstance(value, list):  # Its order pairs it with the key's columns.
        return list(map(fold, value))
    if isinstance(value, list | tuple):
        return sorted(_comparable(name, item) for item in value) or None
    # The values in a condition are matched with their case.
    is_condition = name in OPTIONS and OPTIONS[name].is_condition
    if isinstance(value, str) and not is_condition:
        return fold(value)
    return value or None


def _shown(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False) if value else "unset"
