"""The text of a new job file. Its comments are ours alone, and all else is quoted."""

import json
import math
from collections.abc import Mapping
from datetime import date
from typing import Any

_HEAD = """\
# A job for `scoresweep run`. Paths are relative to this file.
# `scoresweep init` guessed some of it, so read it through before you schedule it.
"""
_COMMENTS = {
    "source": "The log: files, folders, globs, URIs or a table, or the database of `sql`.",
    "sql": "The query whose rows are the log.",
    "maturity": "How long labels take to arrive. Younger days are left out.",
    "last": "How many mature days each run judges.",
    "cluster": "Tests take the rows of one of these together, since frauds come in bursts.",
    "amount": 'The money at stake. A key such as currency = "EUR" labels its sums.',
    "by": "Each group of these columns is evaluated too.",
    "thresholds": "Use the threshold of production, here and in the gates below.",
    "at": "Each run finds the lowest threshold that meets this budget.",
    "require": "Fixed limits, which need no baseline.",
    "out": "Each run replaces the results in this folder.",
    "baseline": "`scoresweep approve` copies a run here, and the gates compare later runs with it.",
    "history": "Each run adds its metrics here. It may be a URI, such as s3://bucket/history.",
    "events": "A row is positive if its key is in this table.",
    "label_from": "The table that has the label.",
    "watch": "Also judge the day before each run, with no labels.",
    "explain": "When a check fails, its cause is sought here. Reports quote these columns' values.",
    "gate": "A gate fails on a change from the baseline that is past its limit, and beyond chance.",
}
_TABLES = ("events", "label_from", "watch", "explain")


def job_text(keys: Mapping[str, Any]) -> str:
    """Return a job's keys as TOML, with a comment on each of the main ones."""
    lines = [_HEAD]
    for key, value in keys.items():
        if key not in (*_TABLES, "gate"):
            if key in _COMMENTS:
                lines.append(f"# {_COMMENTS[key]}")
            lines += _assignments({key: value})
    for key in _TABLES:
        if key in keys:
            lines += ["", f"# {_COMMENTS[key]}", f"[{key}]", *_assignments(keys[key])]
    for number, gate in enumerate(keys["gate"]):
        comment = [] if number else [f"# {_COMMENTS['gate']}"]
        lines += ["", *comment, "[[gate]]", *_assignments(gate)]
    return "\n".join(lines) + "\n"


def _assignments(table: Mapping[str, Any]) -> list[str]:
    return [f"{key} = {_value(value)}" for key, value in table.items()]


def _value(value: Any) -> str:
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_value, value))}]"
    if isinstance(value, date) or (isinstance(value, float) and not math.isfinite(value)):
        return str(value)
    # JSON's texts, numbers and booleans are TOML's too, once the character DEL is escaped.
    return json.dumps(value, ensure_ascii=False).replace("\x7f", r"\u007f")
