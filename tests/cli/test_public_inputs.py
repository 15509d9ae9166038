"""Small logs as people really have them, each with the figures or the words that it must give."""

import pytest

from tests.shared import SHARED, expected, needs_shared


def at(document, path):
    for key in path.split("."):
        document = document[int(key) if isinstance(document, list) else key]
    return document


@needs_shared
@pytest.mark.parametrize("case", expected(SHARED / "inputs"), ids=lambda case: case.get("case"))
def test_a_right_answer_or_its_cause(cli, monkeypatch, case):
    monkeypatch.chdir(SHARED / "inputs")
    outcome = cli(f"{case['command']} --json")
    said = outcome.refusal if outcome.code else " ".join(outcome.json["warnings"])
    named = "names" in case and all(word in said for word in case["names"])
    if not (named and (outcome.code or "gives" not in case)):
        assert {path: at(outcome.json, path) for path in case["gives"]} == case["gives"]
