"""What `scoresweep explain --json` prints, and its figures under flat names."""

import os
from collections.abc import Iterator
from typing import Any

from scoresweep.core.declaration import declared, flag_of
from scoresweep.core.options import Resources, log_and_tables
from scoresweep.core.scalars import json_number, listed
from scoresweep.core.uris import without_secrets
from scoresweep.io.open import one_shot_source
from scoresweep.report.schema import ExplanationDocument, SliceEntry
from scoresweep.scan.settings import job_settings
from scoresweep.workflows.evaluate.document import note_source
from scoresweep.workflows.explain.figures import NamedSlice
from scoresweep.workflows.explain.runner import ExplainResult
from scoresweep.workflows.flat import Flat, flat

_SLICE_FIGURES = ("rows", "positives", "value", "expected", "excess", "excess_amount", "p_value")


def explanation_document(result: ExplainResult) -> ExplanationDocument:
    """Return the JSON."""
    question, provenance = result.question, result.provenance
    positives, negatives, unknown = result.classes
    values = [_value(question.metric, rate) for rate in result.error_rates]
    document: ExplanationDocument = {
        "schema": 1,
        "passed": None,
        "metric": question.metric,
        "threshold": json_number(result.threshold),
        "over": list(question.over),
        "since": question.since.isoformat() if question.since else None,
        "level": question.level,
        "value": values[-1],
        "change": None if question.since is None else values[1] - values[0],
        "mix": None,
        "mix_column": None,
        "mix_condition": None,
        "slices": [_slice_entry(named, question.metric) for named in result.slices],
        "slices_tested": result.slices_tested,
        "complete": result.is_complete,
        "values_in_pairs": dict(result.partly_paired),
        "rows": positives + negatives + unknown,
        "positives": positives,
        "negatives": negatives,
        "unknown": unknown,
        "dropped": provenance.dropped,
        "left_out": dict(provenance.left_out),
        "eval_arguments": _eval_arguments(result),
        "warnings": result.warnings,
    }
    if result.mix is not None:
        document["mix"] = _value(question.metric, result.mix.change) - _value(question.metric, 0)
        document["mix_column"] = result.mix.column
        document["mix_condition"] = result.mix.condition
    if question.at is not None:
        document["at"] = question.at
    if provenance.scale.reversed:
        document["lower_is_positive"] = True
    note_source(document, provenance)
    return document


def flat_explanation(document: ExplanationDocument) -> Flat:
    """Return the overall figures, and each slice's after its conditions."""
    figures = {
        "slices": len(document["slices"]),
        document["metric"]: document["value"],
        "change": document["change"],
        "mix": document["mix"],
    }
    parts = []
    for entry in document["slices"]:
        of_slice = flat((name, value) for name, value in entry.items() if name in _SLICE_FIGURES)
        parts.append((" ".join(entry["conditions"]) or "all rows", of_slice))
    return flat(figures.items(), parts)


def _value(metric: str, error_rate: float) -> float:
    return 1 - error_rate if metric in ("recall", "precision") else error_rate


def _slice_entry(named: NamedSlice, metric: str) -> SliceEntry:
    return {
        "conditions": named.conditions,
        "rows": named.rows,
        "positives": named.positives,
        "value": _value(metric, named.error_rate),
        "expected": _value(metric, named.expected_rate),
        "excess": named.excess,
        "excess_amount": json_number(named.excess_amount),
        "p_value": named.p_value,
        "onset": named.onset.isoformat() if named.onset else None,
        "days": {day.isoformat(): _value(metric, rate) for day, rate in named.daily_rates.items()},
    }


def _eval_arguments(result: ExplainResult) -> list[str] | None:
    """Return what makes `scoresweep eval` read the same rows, or None if they are not in files."""
    options = result.question.options
    tables = log_and_tables(options).values()
    in_files = all(table.sql is None and _is_paths(table.source) for table in tables)
    if one_shot_source(options) or not in_files:
        return None
    arguments = [_shown(path) for path in _paths(options.source)]
    # The days are counted from `as_of`, which is by default the day on which a command runs.
    recorded = job_settings(options)
    settled = {name: recorded[name] for name in ("as_of", "last") if recorded[name]}
    if options.maturity is not None and not isinstance(options.maturity, str):
        settled["maturity"] = recorded["maturity"] or "0d"
    arguments += _flags(options, settled)
    if not options.predicted:
        arguments += ["--threshold", repr(result.threshold)]
    if result.question.since is not None:
        arguments += ["--where", f"{options.time}>={result.question.since}"]
    return arguments


def _flags(table: Any, settled: dict[str, Any]) -> Iterator[str]:
    """Yield the flags of the options that are set, apart from the resources."""
    for name, option in declared(type(table)).items():
        value = settled.get(name, getattr(table, name))
        if name in declared(Resources) or value is None or value is option.default:
            continue
        if option.table is not None:
            yield from _flags(value, {})
        elif option.value_type.types == (bool,):
            if bool(value) != option.default:
                yield flag_of(name, option)
        elif option.value_type.is_path:
            for path in _paths(value):
                yield from (flag_of(name, option), _shown(path))
        elif value != option.default:
            for item in listed(value):
                yield from (flag_of(name, option), str(item))


def _paths(source: Any) -> list[Any]:
    return list(source) if isinstance(source, list | tuple) else [source]


def _is_paths(source: Any) -> bool:
    return all(isinstance(path, str | os.PathLike) for path in _paths(source))


def _shown(path: Any) -> str:
    name = without_secrets(os.fsdecode(path))
    return f"./{name}" if name.startswith("-") else name
