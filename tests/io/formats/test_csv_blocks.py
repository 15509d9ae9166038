"""A CSV file reads the same wherever it is cut into blocks, and on any number of threads."""

import csv
import io
import threading
from unittest import mock

import pyarrow as pa
import pyarrow.csv as arrow_csv
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from scoresweep.core.errors import InputError
from scoresweep.io.formats import csv as csv_format
from scoresweep.io.open import open_source
from scoresweep.io.source import ReadOptions
from tests.scan.reading import refusal, says


def chunks(path, threads, **options):
    with mock.patch.object(csv_format, "BLOCK_BYTES", 64):
        source = open_source(path, ReadOptions(names=("a", "b"), threads=threads, **options))
        yield from source.chunks(source.fragments[0])


def rows(path, threads, **options):
    tables = [pa.table(chunk.columns) for chunk in chunks(path, threads, **options)]
    return [list(row.values()) for table in tables for row in table.to_pylist()]


CELLS = st.sampled_from(
    [
        "x",
        "é",
        '5" disk',
        'x""y',
        '"x,y"',
        '"x\ny"',
        '"x\r\n\r\ny"',
        '"x""\n""y"',
        '"x"y"z',
        "\ufeffx",
    ]
)


@settings(max_examples=60, deadline=None, derandomize=True)
@given(
    cells=st.lists(st.tuples(CELLS, CELLS, CELLS), min_size=1, max_size=30),
    end=st.sampled_from(["\n", "\r\n", "\r", "\n\n"]),
    title=st.sampled_from(["", 'A 5" title\n', "A long title. " * 9 + "\r\n"]),
    encoding=st.sampled_from(["utf-8", "utf-16"]),
    threads=st.sampled_from([1, 3]),
)
def test_quoted_line_ends_anywhere(tmp_path_factory, cells, end, title, encoding, threads):
    body = end.join(f"{a},{other},{b},z" for a, other, b in cells)
    path = tmp_path_factory.getbasetemp() / "blocks.csv"
    path.write_bytes(f"{title}a,other,b,last{end}{body}".encode(encoding))
    by_python = [[row[0], row[2]] for row in csv.reader(io.StringIO(body, newline="")) if row]
    by_arrow = arrow_csv.read_csv(
        io.BytesIO(f"a,other,b,last\n{body}\n".encode()),
        parse_options=arrow_csv.ParseOptions(newlines_in_values=True),
    )
    assert rows(path, threads, encoding=encoding) == by_python
    assert by_python == [[row["a"], row["b"]] for row in by_arrow.to_pylist()]


@pytest.mark.parametrize("threads", [1, 3])
def test_messages_count_rows_and_lines_from_the_start_of_the_file(tmp_path, threads):
    path = tmp_path / "log.csv"
    above = "Title\na;b;c\n" + "0,5;1;x\n;;\n;\n" * 40
    options = {"numbers": frozenset("a"), "convertible": frozenset("a"), "decimal": ","}
    path.write_text(above + "0,7;1;x\n")
    *_, last = chunks(path, threads, **options)
    assert last.columns["a"][-1].as_py() == 0.7
    assert last.place(last.rows - 1) == f"row 81 below the header of {path}"
    faults = {
        "0.7;1;x\n": "row 81 below",
        "0,7;1\n" + "1;1;1;1\n" * 40: "row 81 below the header has 2",
    }
    for below, words in faults.items():
        path.write_text(above + below)
        with pytest.raises(InputError) as caught:
            rows(path, threads, **options)
        says(str(caught.value), words)


def test_a_reader_that_is_dropped_leaves_no_thread(tmp_path):
    (path := tmp_path / "log.csv").write_text("a,b\n" + "1,2\n" * 1000)
    before = threading.active_count()
    reader = chunks(path, 3)
    next(reader)
    assert threading.active_count() > before
    reader.close()
    assert threading.active_count() == before


@pytest.mark.parametrize("megabytes", [3, 9])
@pytest.mark.parametrize("stray", ['1,"x,y\n', '1,x,"y\n'])
@pytest.mark.parametrize("below", ["", '1,x,"y"\n'])
def test_a_stray_quote_that_swallows_megabytes(tmp_path, megabytes, stray, below):
    (path := tmp_path / "log.csv").write_text(
        f"s,y,c\n{stray}" + "words\n" * (megabytes * 170_000) + below
    )
    says(refusal(path), "log.csv", "longer than 2 MiB", "quote that is never closed")
