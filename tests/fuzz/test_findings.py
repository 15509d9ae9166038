"""What fuzzing found, and its seeds: only our own errors come out."""

import json

import pytest

import scoresweep as ss
from scoresweep.core.options import OPTIONS
from tests.fuzz import parsers

FINDINGS = [
    ("conditions", b't="\xff\xff,c'),
    ("job_files", b"source = " + b"[" * 2000 + b"]" * 2000),
    ("job_files", b"threads = " + b"9" * 5000),
    ("sweep_footers", b"[" * 5000),
    ("sweep_footers", b"7"),
]
JUNK = [None, True, -1, 10**400, float("nan"), "", "x", [], [None], [[]], {}, {"a": "b"}]


@pytest.mark.parametrize(("name", "data"), FINDINGS, ids=lambda value: str(value)[:20])
def test_a_finding_is_refused(name, data):
    with pytest.raises(ss.InputError):
        getattr(parsers, name)(data.decode(errors="surrogateescape"))


@pytest.mark.parametrize("name", parsers.SEEDS)
def test_the_seeds_cut_short(name):
    for seed in parsers.SEEDS[name]:
        for end in {*range(0, len(seed), 7), len(seed)}:
            parsers.run(name, seed[:end].encode())


@pytest.mark.slow
def test_any_value_under_any_key_of_a_footer():
    healthy = json.loads(parsers.saved().schema.metadata[b"scoresweep"])
    parsers.sweep_footers("{}")
    for value in JUNK:
        changes = [{key: value} for key in healthy]
        changes += [{"calendar": healthy["calendar"] | {key: value}} for key in healthy["calendar"]]
        changes += [{"options": {key: value}} for key in OPTIONS]
        for change in changes:
            parsers.run("sweep_footers", json.dumps(change).encode())
