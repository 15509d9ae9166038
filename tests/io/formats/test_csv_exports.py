"""CSV as warehouses and Spark export it: escapes, no header, repeated names and empty parts."""

import csv
import io

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from scoresweep.core.errors import InputError
from scoresweep.core.options import Events
from scoresweep.io.formats import csv as csv_format
from tests.scan.reading import read, refusal, says, write

CELLS = st.lists(st.text('ab ,"\\\n', min_size=1).map(lambda t: f"x{t}x"), min_size=1, max_size=12)


def saved(folder, text, name="log.csv"):
    (folder / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return folder / name


def as_spark_writes(notes):
    """Spark quotes a cell that needs it, and there escapes quotes and backslashes."""
    cells = ('"' + note.replace("\\", "\\\\").replace('"', '\\"') + '"' for note in notes)
    return "note,s,y\n" + "".join(f"{cell},{n},{n % 2}\n" for n, cell in enumerate(cells))


@given(notes=CELLS, block=st.sampled_from([7, 40, 1 << 20]), quoted=st.booleans())
def test_escapes_are_read_across_blocks(tmp_path, monkeypatch, notes, block, quoted):
    monkeypatch.setattr(csv_format, "BLOCK_BYTES", block)
    text = io.StringIO()
    rows = [("note", "s", "y"), *((note, n, n % 2) for n, note in enumerate(notes))]
    csv.writer(text, escapechar="\\", quoting=csv.QUOTE_NONE, lineterminator="\n").writerows(rows)
    path = saved(tmp_path, as_spark_writes(notes) if quoted else text.getvalue())
    assert read(path, escape="\\", by=("note",)).groups == [(note,) for note in notes]


@given(notes=st.lists(st.text('a ,"\\', min_size=1), min_size=1, max_size=8))
@example(notes=['",,'])
@example(notes=['",\\,'])
@example(notes=['",,', "a", '",,'])
def test_without_the_option_no_row_is_lost_in_silence(tmp_path, notes):
    try:
        outcome = read(saved(tmp_path, as_spark_writes(notes))).scores
    except InputError as error:
        outcome = "--escape" in str(error)
    assert outcome in (True, list(range(len(notes))))


@given(notes=CELLS)
def test_backslashes_in_a_plain_file_are_text(tmp_path, notes):
    text = io.StringIO()
    notes = [f"{note}\\" for note in notes]
    rows = [("note", "s", "y"), *((note, n, n % 2) for n, note in enumerate(notes))]
    csv.writer(text, lineterminator="\n").writerows(rows)
    assert read(saved(tmp_path, text.getvalue()), by=("note",)).groups == [(n,) for n in notes]


def test_an_escaped_null_is_no_label(tmp_path):
    path = saved(tmp_path, "s,y\n0.9,y\n0.5,\\N\n\\N,n\n0.1,n\n0.2,\\N")
    assert read(path, escape="\\", missing="drop").scores == [0.9, 0.1]
    says(refusal(path, escape='"'), "escape must be")


@pytest.mark.parametrize("start", ["", "\ufeff", "\n\n"])
def test_no_header(tmp_path, start):
    path = saved(tmp_path, f"{start}1;0.9;a\n0;0.6;b\n")
    events = Events(saved(tmp_path, "id\nb\n", "events.csv"), "id", log_key="column3")
    assert read(path, header=False, score="column2", label="column1").scores == [0.9, 0.6]
    assert read(path, header=False, score="column2", events=events).labels == [0, 1]
    says(refusal(path), "--no-header")
    says(refusal(path, score="column2", label="column1"), "--no-header")
    says(refusal(path, header=False, score="column4"), "'column1', 'column2', 'column3'")


def test_a_row_of_equal_cells_is_no_header(tmp_path):
    says(refusal(saved(tmp_path, "1,0.5\n0,0\n1,1\n"), score="column2", label="column1"), "header")


def test_a_name_twice(tmp_path):
    path = saved(tmp_path, "s,y,s\n0.9,1,9\n0.6,0,6\n")
    says(refusal(path), "column1 and column3")
    assert read(path, score="column3").scores == [9, 6]


def test_an_empty_part(tmp_path):
    saved(tmp_path, "s,y\n0.9,1\n", "part-0.csv")
    says(refusal(saved(tmp_path, "", "part-1.csv")), "is empty")
    assert read(tmp_path).scores == [0.9]


def test_row_names_and_a_ragged_row_that_is_not_text(tmp_path):
    says(refusal(saved(tmp_path, '"s"\t"y"\n"1"\t0.9\t1\n')), "row names")
    rows = b"s,y\n" + b"0.9,1\n" * 20_000
    says(refusal(saved(tmp_path, rows + b"0.1,0,caf\xe9\n")), "row 20,001 below the header has 3")


def test_csv_options_serve_the_events_too(tmp_path):
    log = write(tmp_path / "log.parquet", {"s": [0.9, 0.1], "id": [1, 2]})
    events = Events(saved(tmp_path, "id^x\n1^a\n"), "id")
    assert read(log, events=events, delimiter="^").provenance.warnings == ()


@pytest.mark.parametrize("first", ["Mozilla/5.0 (X11; Linux)", "a|b", '"a;b;c"'])
def test_with_no_header_a_rows_text_does_not_choose_the_separator(tmp_path, first):
    path = saved(tmp_path, f"{first},0.1,0\nb,0.9,1\n")
    assert read(path, header=False, score="column2", label="column3").scores == [0.1, 0.9]
