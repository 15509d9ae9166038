"""No refusal shows a value of a column that was not named."""

import io
import traceback

import duckdb
import pandas as pd
import polars as pl
import pyarrow.csv as arrow_csv
import pyarrow.dataset as ds
import pytest
from deltalake import write_deltalake

import scoresweep as ss
from tests.scan.reading import read, refusal, says

CARD = "4000000000000002"
NAME = "Lovelace"
HEADER = "card,shop,s,y\n"
ROW = f"{CARD},{NAME},0.9,1\n"
RAGGED = f"{HEADER}{ROW}{CARD},{NAME}, Maps,0.9,1\n"
OBJECT = f'{{"card": "{CARD}", "s": 0.9, "y": 1}}'


def assert_refused_without_values(words, source, **options):
    with pytest.raises(ss.InputError) as caught:
        read(source, **options)
    printed = "".join(traceback.format_exception(caught.value))
    says(printed, words)
    assert CARD not in printed
    assert NAME not in printed


BROKEN = {
    "ragged.csv": (RAGGED, "row 2 below the header has 5"),
    "cut.csv": (f"{HEADER}{ROW}{CARD},{NAME}", "cut off"),
    "stray quote.csv": (f'{HEADER}{CARD},"a,0.9,1\n{ROW}{CARD},"b",0.1,0\n', "Cell 2 of row 1"),
    "open quote.csv": (f's,y,note\n0.9,1,"{NAME}\n0.1,0,{CARD}\n', "inside a quoted cell"),
    "no header.csv": (ROW * 3, "--no-header"),
    "no header, and a label that is its name.csv": (f"{NAME},0.9,y\n" * 3, "--no-header"),
    "no header, and no first score.csv": (f"{NAME},NA,y\n{NAME},,n\na,0.9,n\n", "--no-header"),
    "no header, and another separator.csv": (f"{NAME}^0.9^1\n" * 3, "--delimiter"),
    "a header with fewer names.csv": (f",shop,p,t\n{ROW}", "'shop', 'p', 't'"),
    "a title alone.csv": (f"Export\n{ROW}{ROW}", "--no-header"),
    "cut.jsonl": (f"{OBJECT}\n{OBJECT[:-5]}", "Line 2 of"),
    "cut array.jsonl": (f"[{OBJECT}, {OBJECT[:-5]}", "Item 2 of"),
    "arrays.jsonl": (f"[[{OBJECT}]]", "Line 1 of"),
    "by card.jsonl": (f'{{"{CARD}": {OBJECT}}}', "no column 's'"),
}


@pytest.mark.parametrize("name", BROKEN)
def test_broken_files(tmp_path, name):
    text, words = BROKEN[name]
    (tmp_path / name).write_text(text)
    assert_refused_without_values(words, tmp_path / name)


@pytest.mark.parametrize("text", [f"{CARD}\n{CARD}\n", f"{NAME}\nBabbage\n"])
def test_events_with_no_header(tmp_path, text):
    (tmp_path / "events.csv").write_text(text)
    events = ss.Events(tmp_path / "events.csv", "id")
    assert_refused_without_values("has a header", {"s": [0.9], "id": ["a"]}, events=events)


def test_the_siblings_of_a_nested_field(tmp_path):
    (path := tmp_path / "log.jsonl").write_text(f'{{"m": {OBJECT}}}\n{{"m": [{OBJECT}]}}')
    assert_refused_without_values("one is a list", path, score="m.s", label="m.y")


def test_a_log_that_is_taken_for_a_tables_metadata(tmp_path):
    (path := tmp_path / "log.csv").write_text(ROW)
    assert_refused_without_values("not a table's metadata", path, format="iceberg")


def test_the_statistics_in_a_damaged_delta_log(tmp_path):
    write_deltalake(tmp_path, arrow_csv.read_csv(io.BytesIO((HEADER + ROW).encode())))
    [log] = tmp_path.glob("_delta_log/*.json")
    text = log.read_text()
    log.write_text(text[: text.index(NAME) + 20])
    assert_refused_without_values("Delta", tmp_path)


def test_a_frame_whose_names_are_a_row():
    assert_refused_without_values("values of a row", pd.read_csv(io.StringIO(ROW * 3)))


@pytest.mark.parametrize(
    "query",
    [
        lambda path: ds.dataset(path, format="csv"),
        lambda path: duckdb.connect().sql(
            f"from read_csv('{path}', auto_detect=false, header=true, "
            "columns={card: text, shop: text, s: double, y: int})"
        ),
        pl.scan_csv,
    ],
)
def test_a_query_on_a_broken_file(tmp_path, query):
    (path := tmp_path / "log.csv").write_text(RAGGED.replace(ROW, ROW * 40_000))
    assert_refused_without_values("InputError", query(str(path)))


def test_an_iterable_that_fails_to_decode():
    def batches():
        yield {"s": [0.9], "y": [1]}
        (ROW.encode() + b"\xff").decode()

    assert_refused_without_values("UnicodeDecodeError", batches())


@pytest.mark.parametrize(
    ("text", "listed"),
    [
        (f"card,shop,p,t\n{ROW}", "'card', 'shop', 'p', 't'"),
        (f"Export of 2026\n\ncard,shop,p,t\n{ROW}", "'card', 'shop', 'p', 't'"),
        ("id,at\na,2026-03-01 12:00\n", "'id', 'at'"),
        ("s,truth\n", "'s', 'truth'"),
    ],
)
def test_a_real_header_is_still_listed(tmp_path, text, listed):
    (tmp_path / "log.csv").write_text(text)
    says(refusal(tmp_path / "log.csv"), f"Its columns are: {listed}.")
