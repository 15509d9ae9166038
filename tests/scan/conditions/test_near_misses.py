"""Matching stays exact, and a near miss is refused."""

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
    assert len(read(source, where=f'k={typed},"{stored}"').scores) == 2
    for option in ({"where": f"k={typed}"}, {"where": f"k!={typed}"}, {"unknown": f"k={typed}"}):
        says(refusal(source, **option), repr(stored), "letter case")


def test_healthy_conditions_are_quiet():
    assert not warnings(log(["de", "DE", "FR"]), where="k=de,DE")
    assert not warnings(log(["DE", "FR"]), where="k!=test")
    assert not warnings(log(["TRUE", "False"]), where="k=true")
    unused = pa.DictionaryArray.from_arrays([0, 0], ["DE", "de"])
    assert not warnings(log(unused), where="k=DE")


def test_values_that_really_differ_by_case_are_settled_by_naming_both():
    source = log(["a", "A", "b", "a"])
    assert len(read(source, where=["k=a", "k!=A"]).scores) == 2
    assert not warnings(source, where="k=a,A,b", unknown="k=A")
    control = {"unknown": "k=a", "control": "k=A", "control_rate": 0.5}
    assert not warnings(log(["a", "A", "b", "b"]), **control)


def test_a_near_miss_in_rows_that_are_left_out_anyway(tmp_path):
    source = log(["DE", "DE", "de", "de"]) | {"ts": ["2026-03-01"] * 2 + ["2020-01-01"] * 2}
    assert len(read(source, where=["k=DE", "s<0.5"]).scores) == 2
    assert len(read(source, where="k=DE", time="ts", as_of="2026-03-02", last="1d").scores) == 2
    for folder in ("k=DE/year=2026", "k=de/year=2020"):
        write(tmp_path / folder / "a.parquet")
    assert len(read(tmp_path, where=["k=DE", "year=2026"]).scores) == 4


@pytest.mark.parametrize("group", [["DE ", "DK"], [" DE", "AT"], ["dE", "dk"], ["DK", "De"]])
def test_a_row_groups_statistics_hide_no_spelling(tmp_path, group):
    path = write(tmp_path / "a.parquet", log(["DE", "DE", *group]), row_group_size=2)
    says(refusal(path, where="k=DE"), "letter case")


def test_pruning_does_not_hide_one(tmp_path):
    path = write(
        tmp_path / "a.parquet", log(["DE", "DK", "de", "de", "dE", "dE"]), row_group_size=2
    )
    says(refusal(path, where="k=de"), "'DE'")
    says(refusal(path, where="k=fr,dk"), "'DK'")
    for key in ("DE", "de"):
        write(tmp_path / "parts" / f"k={key}" / "a.parquet")
    says(refusal(tmp_path / "parts", where="k=de"), "'DE'")


def test_the_conditions_of_a_joined_table():
    table = {"k": [1, 3], "reason": ["fraud", "FRAUD"], "y": [1, 0]}
    says(refusal(log([1, 2, 3]), events=Events(table, "k", where="reason=fraud")), "'FRAUD'")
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
        ("txn_000000000000AZ9", "TXN_000000000000az9 "),
    ],
)
def test_a_key_that_is_spelt_otherwise(in_log, in_events):
    source = log([in_log, "1000", "1001"])
    message = refusal(source, events=Events({"k": [in_events, "1000"]}, "k"))
    says(message, "row 1", "leading zeros")
    assert f"ends in {in_log[-4:]!r}" in message
    assert len(in_log) <= 4 or in_log[:-4] not in message
    says(refusal(source, events=Events({"k": [in_events]}, "k")), "leading zeros")


def test_keys_that_both_exist_are_two_keys():
    assert not warnings(log(["007", "7", "aB", "ab"]), events=Events({"k": ["7", "ab"]}, "k"))


def test_keys_that_differ_in_more_than_spelling():
    in_log = ["0a", "a@", "a[", "70", "a b", "é€", "long_key_@", "1"]
    in_events = ["a", "a`", "a{", "7", "ab", "É€x", "long_key_`", "1"]
    assert not warnings(log(in_log), events=Events({"k": in_events}, "k"))


def test_a_log_whose_keys_depend_on_case_is_not_refused():
    rows = read(log(["aB", "ab", "cD"]), events=Events({"k": ["ab", "cd"]}, "k"))
    assert rows.labels == [0, 1, 0]


def test_one_late_key_among_many():
    keys = [f"ID{number}" for number in range(80_000)]
    events = Events({"k": [*keys[:70_000], "id79999"]}, "k")
    says(refusal(log(keys), events=events), "row 80,000")


def test_labels_given_as_events_and_a_key_of_another_name():
    says(*warnings(log([1, 2, 3]), events=Events({"k": [3, 2, 1]}, "k")), "--label-from")
    everyone = {"k": list(range(40))}
    says(refusal(log(everyone["k"]), events=Events(everyone, "k")), "--label-from")
    assert not warnings(log(everyone["k"]), events=Events(everyone, "k", where="k>=0"))
    says(refusal(log([1, 2]), events=Events({"id": [1]}, "id")), "--log-key")


@pytest.mark.parametrize("kind", [pa.string(), pa.large_string()])
@pytest.mark.parametrize(
    ("typed", "stored"), [("de", "dE"), ("DE", "De"), ("De", "de"), ("DE", "DE ")]
)
def test_one_late_row_in_another_case(kind, typed, stored):
    values = pa.array([stored] + [typed] * 9000 + [stored], kind)
    says(refusal(log(values[1:]), where=f"k={typed}"), repr(stored))
    assert not warnings(log(values[1:-1]), where=f"k={typed}")


def test_the_remedy_for_spaces_works():
    rows = read(log(["DE ", "DE", "FR"]), where='k=DE,"DE "')
    assert (len(rows.scores), rows.provenance.warnings) == (2, ())
