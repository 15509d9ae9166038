"""Matching stays exact, and a near miss warns."""

import pyarrow as pa
import pytest

from scoresweep.core.options import Events, LabelTable
from tests.scan.reading import read, refusal, says, write


def log(values):
    rows = len(values)
    return {"s": [n / rows for n in range(rows)], "y": [n % 2 for n in range(rows)], "k": values}


def warnings(source, **options):
    return read(source, **options).provenance.warnings


@pytest.mark.parametrize("coded", [False, True])
@pytest.mark.parametrize(
    ("typed", "stored"), [("fraud", "FRAUD"), ("McDonald", "mcdonald "), ("Zürich", "ZÜRICH")]
)
def test_a_value_in_another_case(typed, stored, coded):
    values = pa.array([typed, *(f"other {n}" for n in range(300)), stored])
    source = log(values.dictionary_encode() if coded else values)
    assert len(read(source, where=f"k={typed}").scores) == 1
    for option in ({"where": f"k={typed}"}, {"where": f"k!={typed}"}, {"unknown": f"k={typed}"}):
        says(*warnings(source, **option), repr(stored), "letter case")


def test_healthy_conditions_are_quiet():
    assert not warnings(log(["de", "DE", "FR"]), where="k=de,DE")
    assert not warnings(log(["DE", "FR"]), where="k!=test")
    assert not warnings(log(["TRUE", "False"]), where="k=true")
    unused = pa.DictionaryArray.from_arrays([0, 0], ["DE", "de"])
    assert not warnings(log(unused), where="k=DE")


def test_pruning_does_not_hide_one(tmp_path):
    path = write(
        tmp_path / "a.parquet", log(["DE", "DK", "de", "de", "dE", "dE"]), row_group_size=2
    )
    says(*warnings(path, where="k=de"), "'DE'")
    says(refusal(path, where="k=fr,dk"), "No rows", "'DK'")
    for key in ("DE", "de"):
        write(tmp_path / "parts" / f"k={key}" / "a.parquet")
    says(*warnings(tmp_path / "parts", where="k=de"), "'DE'")


def test_the_conditions_of_a_joined_table():
    table = {"k": [1, 3], "reason": ["fraud", "FRAUD"], "y": [1, 0]}
    says(*warnings(log([1, 2, 3]), events=Events(table, "k", where="reason=fraud")), "'FRAUD'")
    says(refusal(log([1, 2]), events=Events(table, "k", where="reason=Fraud")), "letter case")
    says(refusal(log([1]), label_from=LabelTable(table, "k", where="reason=Fraud")), "letter case")


@pytest.mark.parametrize(
    ("in_log", "in_events"),
    [
        ("0998", "998"),
        ("998", "0998"),
        ("ab-1", "AB-1"),
        ("AB", "ab"),
        ("a ", "a"),
        ("a", "a "),
        ("7", "007"),
        ("Ab", "aB"),
    ],
)
def test_a_key_that_is_spelt_otherwise(in_log, in_events):
    source = log([in_log, "1000", "1001"])
    rows = read(source, events=Events({"k": [in_events, "1000"]}, "k"))
    assert rows.labels == [0, 1, 0]
    says(*rows.provenance.warnings, repr(in_log), repr(in_events), "leading zeros")
    says(refusal(source, events=Events({"k": [in_events]}, "k")), "leading zeros")


def test_keys_that_both_exist_are_two_keys():
    assert not warnings(log(["007", "7", "aB", "ab"]), events=Events({"k": ["7", "ab"]}, "k"))


def test_labels_given_as_events_and_a_key_of_another_name():
    says(*warnings(log([1, 2, 3]), events=Events({"k": [3, 2, 1]}, "k")), "--label-from")
    says(refusal(log([1, 2]), events=Events({"id": [1]}, "id")), "--log-key")


@pytest.mark.parametrize("kind", [pa.string(), pa.large_string()])
@pytest.mark.parametrize(("typed", "stored"), [("de", "dE"), ("DE", "De"), ("De", "de")])
def test_one_late_row_in_another_case(kind, typed, stored):
    values = pa.array([stored] + [typed] * 9000 + [stored], kind)
    says(*warnings(log(values[1:]), where=f"k={typed}"), repr(stored))
    assert not warnings(log(values[1:-1]), where=f"k={typed}")


def test_the_remedy_for_spaces_works():
    rows = read(log(["DE ", "DE", "FR"]), where='k=DE,"DE "')
    assert (len(rows.scores), rows.provenance.warnings) == (2, ())
