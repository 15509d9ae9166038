"""Open an earlier run's folder, and find in it what today's gates compare.

Which of a job's settings its baseline must share, as the options declare.
"""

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


def conflict(baseline: Settings, job: Settings, gates: Sequence[Gate]) -> str | None:
    """Describe the first difference with which these gates would compare unlike things."""
    always = [name for name, option in OPTIONS.items() if option.baseline == "refuse"]
    used = {name for gate in gates for name in gate.needs}
    # `by` is an argument of jobs, and not of `evaluate`.
    if_used = ["by", *(name for name, option in OPTIONS.items() if option.baseline == "if_used")]
    return next(
        iter(_differences([*always, *filter(used.__contains__, if_used)], baseline, job)), None
    )


def cautions(baseline: Settings, job: Settings) -> list[str]:
    """Return a warning for each difference that leaves the gates some meaning."""
    names = [name for name, option in OPTIONS.items() if option.baseline == "warn"]
    return [f"The baseline covers other rows: {e}." for e in _differences(names, baseline, job)]


def other_model(baseline: Settings, job: Settings) -> list[str]:
    """Return a warning if the baseline has another model's scores."""
    names = [name for name, option in OPTIONS.items() if option.per_model]
    if not (found := _differences(names, baseline, job)):
        return []
    return [
        f"The baseline is of another model: {found[0]}. A fixed threshold may flag another share "
        "of its rows, and the tests take the two runs to be independent. To judge a new model on "
        "the same rows, use `scoresweep compare` with --at and --require."
    ]


def _differences(names: Sequence[str], baseline: Settings, job: Settings) -> list[str]:
    """Say how these settings differ, where they do in more than case, order and outer spaces."""
    found = []
    for name in names:
        # A setting that an earlier release did not record had its default.
        values = [
            each.get(name, name in OPTIONS and OPTIONS[name].default) for each in (baseline, job)
        ]
        if _folded(name, values[0]) != _folded(name, values[1]):
            before, now = (json.dumps(v, ensure_ascii=False) if v else "unset" for v in values)
            found.append(f"`{name}` is {before} there and {now} in this job")
    return found


def _folded(name: str, value: Any) -> Any:
    if isinstance(value, Mapping):
        return {key: _folded(key, each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return sorted(_folded(name, each) for each in value) or None
    # The values in a condition are matched with their case.
    exact = name in OPTIONS and OPTIONS[name].is_condition
    return fold(value) if isinstance(value, str) and not exact else value or None


_REMAKE = "To make a new baseline, run with --no-baseline and a new folder as --out."


class Baseline:
    """All that the gates rely on is checked before the log is read.

    A gate that the baseline's own run had takes the values recorded then. Only a new one is
    measured on the sweeps.
    """

    def __init__(self, folder: Path, job: Job) -> None:
        self.folder, self._job, self._budget = folder, job, Budget.of(job.query.options)
        self.manifest = manifest = _manifest(folder)
        if found := conflict(manifest.settings, job.query.settings, job.gates):
            raise InputError(
                f"The baseline {folder} was made with other settings: {found}. {_REMAKE}"
            )
        self._other_model = other_model(manifest.settings, job.query.settings)
        self.warnings = self._other_model + cautions(manifest.settings, job.query.settings)
        self.observations: dict[Gate, dict[Key, Observation | str]] = {g: {} for g in job.gates}
        self.references: dict[Key, Reference] = {}
        """For the gates on psi."""
        settings = manifest.settings
        sampled = settings.get("weight_kind") == "sampling" or settings.get("control")
        self._counted = not settings.get("cluster") and not sampled
        # The positives caught, where a metric has no threshold of its own, are those at the first.
        thresholds = [float(each) for each in settings.get("thresholds", ())]
        self._same_ceiling = spelling(settings.get("at") or "") == spelling(job.at or "")
        self._same_threshold = self._same_ceiling and thresholds[:1] == job.thresholds[:1]
        judged = [(entry, gates) for entry in manifest.entries if (gates := self._judged(entry))]
        checked = stream(self._check, (entry for entry, _ in judged), self._budget.threads)
        for done, ((entry, gates), _) in enumerate(zip(judged, checked, strict=True), 1):
            self._read(entry, gates)
            progress.report("reading the baseline", done, len(judged))

    def shown(self) -> ShownBaseline:
        """Return what a night's report shows of it. No verdict rests on this."""
        document, curve = self.manifest.document, None
        with suppress(Error):
            # An earlier release kept no curve, and decoding a large sweep takes seconds.
            curve = document["provenance"].get("curve") or outline(*model_curves([self._overall]))
        return shown_baseline(os.fspath(self.folder), document, curve)

    def _key(self, entry: SweepEntry) -> Key:
        """Return a key with today's spelling and order of the columns."""
        values = {fold(name): value for name, value in entry.key}
        by = self._job.query.options.by if values else ()
        return tuple((name, values[fold(name)]) for name in by)

    def _judged(self, entry: SweepEntry) -> list[Gate]:
        """Return the gates that judge an entry, and note why its others do not."""
        judged = []
        for gate, observations in self.observations.items():
            if gate.per_group != bool(entry.key):
                continue
            if entry.positives < gate.min_positives:
                few = f"{entry.positives:,} of the {gate.min_positives:,} positives needed"
                observations[self._key(entry)] = f"the baseline has {few}"
            elif entry.file is None:
                observations[self._key(entry)] = "the baseline has no sweep of this group"
            else:
                observations[self._key(entry)] = ""  # keeps the groups in order
                judged.append(gate)
        return judged

    def _check(self, entry: SweepEntry) -> None:
        path = self.folder / str(entry.file)
        if not path.is_file():
            raise InputError(f"The baseline lacks {path}. Copy the whole of a run's folder.")
        if entry.crc32 is not None and checksum(path) != entry.crc32:
            load(path, 1)  # a damaged file says so itself
            raise _foreign(path)

    def _read(self, entry: SweepEntry, gates: list[Gate]) -> None:
        key, result = self._key(entry), None
        for gate in gates:
            name = spelling(gate.name)
            measured, error = entry.measurements.get(name), entry.uncertainties.get(name)
            if isinstance(gate.metric, AtAlertBudget) and not self._same_ceiling:
                error = None
            if gate.metric is None:
                result = result or self._open(entry)
                self.references[key] = Reference.of(result)
                found = observe_psi(result, self.references[key])
            elif (
                measured
                and (error or not gate.confidence)
                and (self._same_threshold or gate.metric.rereads)
            ):
                found = Observation.of(measured, error, entry.days, self._counted)
            else:
                result = result or self._open(entry)
                found = self._measured(result, gate, error)
            if self._other_model:  # two models do not share their errors on shared days
                found = found._replace(estimate=found.estimate._replace(days=frozenset()))
            self.observations[gate][key] = found

    @cached_property
    def _overall(self) -> Result:
        """All rows, from which a ceiling gives the groups their threshold."""
        self._check(entry := self.manifest.entries[0])
        return self._open(entry)

    def _open(self, entry: SweepEntry) -> Result:
        path = self.folder / str(entry.file)
        result = load(path, self._budget.threads, self._budget.row_bytes)
        if (result.rows, result.sweep.positives) != (entry.rows, entry.positives):
            raise _foreign(path)
        return result

    def _measured(self, result: Result, gate: Gate, error: Uncertainty | None) -> Observation:
        assert gate.metric is not None
        try:
            overall = self._overall if gate.per_group and self._job.ceiling else result
            metric = gate.metric.in_groups(overall) if gate.per_group else gate.metric
            if gate.confidence and error is None:
                if result.provenance.clustered:
                    raise InputError(
                        "with `cluster`, a run stores standard errors only for its own gates, and "
                        "for the groups that reach their `min_positives`."
                    )
                error = uncertainty_of(result, metric)
            measured = measure(result, metric, self._job.thresholds_of(overall))
        except InputError as failure:
            raise InputError(
                f"The baseline {self.folder} cannot serve the gate on {gate.name}: {failure} "
                f"{_REMAKE}"
            ) from None
        return Observation.of(measured, error, result.provenance.day_set, result.counted)


def _foreign(path: Path) -> InputError:
    return InputError(
        f"{path} is not from the run that wrote the {RESULT} of the baseline. "
        "Copy the whole of one run's folder."
    )


def _manifest(folder: Path) -> Manifest:
    if (manifest := read_manifest(folder)) is None:
        if (folder / RESULT).exists():
            problem = f"{folder / RESULT} is damaged, or was not written by `scoresweep run`"
        else:
            problem = f"it has no {RESULT}" if folder.is_dir() else "there is no such folder"
        raise InputError(
            f"Cannot use {folder} as the baseline: {problem}. Give the `out` of an earlier run. "
            "To make the first, run with --no-baseline, and copy the output there."
        )
    if NO_SWEEPS in manifest.requires:
        raise InputError(
            f"Cannot use {folder} as the baseline: it was written with `sweeps = false`, so it has "
            f"no saved sweeps. {_REMAKE[:-1]}, and leave that key out."
        )
    return manifest
