import gzip

import pyarrow as pa
import pytest

from scoresweep.scan.scanner import Scanner
from scoresweep.scan.stats import ScanStats
from tests.scan.reading import LABELS, SCORES, read, refusal, says, select

CLEAN = "id,s,y,note\n1,0.9,1,a\n2,0.7,0,b\n3,0.4,1,c\n4,0.2,0,d\n"


@pytest.fixture
def saved(tmp_path):
    def save(content, name="log.csv"):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save


SAME = {
    "clean": CLEAN,
    "semicolons": CLEAN.replace(",", ";"),
    "a comma in a name": CLEAN.replace(",", ";").replace("note", "note, long"),
    "a semicolon in a quoted name": CLEAN.replace("note", '"note;long"'),
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", "|"),
    "byte-order mark": "\ufeff" + "s,y\n0.9,1\n0.7,0\n0.4,1\n0.2,0\n",
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "empty rows": "\n" + CLEAN.replace("\n", "\n\n"),
    "rows of separators": CLEAN.replace("\n", "\n,,,\n , , , \n,\n  \n"),
    "spaces": CLEAN.replace(",", " ,  "),
    "quotes": "\n".join('"' + line.replace(",", '","') + '"' for line in CLEAN.split()),
    "quotes after spaces": "\n".join('"' + s.replace(",", '", "') + '"' for s in CLEAN.split()),
    "no-break spaces": CLEAN.replace(",0.", ",\u00a00."),
    "upper case": CLEAN.upper(),
    "exponents": CLEAN.replace("0.9", "9e-1").replace("0.7", "+.70").replace("0.4", "4E-01"),
    "words for labels": CLEAN.replace(",1,", ",TRUE,").replace(",0,", ",False,"),
    "a title": 'Fraud export, "May"; s\n\nsep=,\n' + CLEAN,
    "a title and crlf": ("Export\n\n" + CLEAN).replace("\n", "\r\n"),
    "a line end in a cell": CLEAN.replace(",d", ',"d\ne"').replace(",a", ',"a,\n"'),
    "an address": CLEAN.replace(",b", ',"1 High St\nFlat 2, Soho, London, UK"'),
    "a line end in a name": CLEAN.replace("note", '"long\nnote"'),
    "unnamed and repeated columns": CLEAN.replace("id", "").replace("note", ""),
}


@pytest.mark.parametrize("variant", SAME)
def test_files_as_people_save_them(saved, variant):
    rows = read(saved(SAME[variant]))
    assert (rows.scores, rows.labels, rows.provenance.left_out) == (SCORES, LABELS, {})


@pytest.mark.parametrize("ending", ["gz", "bz2", "zst", "lz4"])
def test_compressed_files(saved, tmp_path, ending):
    path = tmp_path / f"log.TSV.{ending}"
    with pa.output_stream(path) as stream:
        stream.write(CLEAN.replace(",", "\t").encode())
    assert read(path).scores == SCORES
    cut = saved(path.read_bytes()[:-4], f"cut.tsv.{ending}")
    says(refusal(cut), cut.name, "truncated")


def test_another_separator_or_name(saved):
    says(refusal(saved(CLEAN.replace(",", "^"))), "no column 's'", "--delimiter")
    assert read(saved(CLEAN.replace(",", "^"), "log.dat"), delimiter="^").scores == SCORES
    assert read(saved(CLEAN.replace(",", "\t"), "log.txt"), delimiter="\\t").scores == SCORES
    says(refusal(saved(CLEAN, "log.parquet")), "not a Parquet file", "--format csv")


def test_late_fractions_are_not_rounded_to_the_type_of_early_rows(saved):
    rows = read(saved("s,y\n" + "0,0\n" * 300_000 + "0.7,1\n"))
    assert (len(rows.scores), rows.scores[-1]) == (300_001, 0.7)


def test_decimal_commas(saved):
    path = saved(CLEAN.replace(",", ";").replace(".", ","))
    says(refusal(path), "'0,9'", "row 1 below the header", 'decimal=","')
    assert read(path, decimal=",", where="s<0.8").scores == SCORES[1:]
    says(refusal(saved("s;y\n1.234,5;1\n"), decimal=","), "'1.234,5'", "thousands")


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-16-le"])
def test_other_encodings(saved, encoding):
    path = saved(("Übersicht\n" + CLEAN.replace(",a", ",é")).encode(encoding))
    says(refusal(path), "log.csv", "--encoding")
    assert read(path, encoding=encoding, by=("note",)).groups[0] == ("é",)


def test_a_late_byte_of_another_encoding(saved):
    path = saved(b"s,y,g\n" + b"1,1,a\n" * 5000 + b"1,0,\xe9\n")
    says(refusal(path, by=("g",)), "--encoding")
    says(refusal(path, encoding="ascii"), "--encoding")


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (CLEAN + "5,0.", ["has 4 cells", "row 5 below the header has 2", "cut off"]),
        (CLEAN.replace(",b", ",b,c"), ["row 2 below the header has 5"]),
        (CLEAN.replace("\n", "\n\n ,\n") + "5,0.", ["row 5 below the header has 2"]),
        (CLEAN.replace(",b", ',"b'), ["ends inside a quoted cell", "last of row 2 below"]),
        (CLEAN.replace(",b", ',"b').rstrip(), ["3 lines that look like rows"]),
        (CLEAN.replace(",b", ',"b') + "5,0.1,0,e\n" * 400_000, ["quote that is never closed"]),
        (CLEAN.replace(",a", ',"a').replace(",c", ',"c"'), ["3 lines that look like rows"]),
        (
            'note;s;y\r"a;0.9;1\r"b";0.7;0\rc;0.4;1\r',
            ["2 lines that look like rows", "Cell 1 of row 1"],
        ),
        (CLEAN.replace("0.7", "70%"), ["'70%'", "row 2", "not a number"]),
        (CLEAN.replace("0.7", "9007199254740993"), ["9007199254740993"]),
        (CLEAN.replace("0.7,0", ","), ["'s' has 1 missing", "'y' has 1 missing"]),
        (CLEAN.replace("id", "s"), ["matches 2 columns"]),
        ("Title\n" + CLEAN.replace(",y,", ",yy,"), ["no column 'y'", "Did you mean 'yy'?"]),
        (CLEAN * 2, ["row 5", "header is repeated"]),
        ("", ["is empty"]),
        ("s,y", ["no rows"]),
        ("s,y\n\n", ["no rows"]),
    ],
    ids=lambda value: value[0] if isinstance(value, list) else "",
)
def test_broken_files(saved, content, words):
    says(refusal(saved(content)), "log.csv", *words)


def test_na_is_a_missing_number_or_label_but_also_a_country(saved):
    path = saved("s,y,g\n1,1,NA\nNA,0,DE\n3,NULL,DE\n4,0,\n")
    rows = read(path, by=("g",), missing="drop")
    assert (rows.groups, rows.provenance.dropped) == ([("NA",), (None,)], 2)
    assert read(path, where="g=NA").scores == [1]
    assert read(saved("s,y\n1,card\n2,NA\n"), positive="card", negative="NA").labels == [1, 0]


def test_an_ambiguous_date(saved):
    message = refusal(saved("s,y,ts\n1,1,2026-02-01\n1,0,01/02/2026\n"), time="ts")
    says(message, "'01/02/2026'", "row 2", "ambiguous", "2026-03-31")


@pytest.mark.parametrize(
    "options",
    [{"delimiter": ";;"}, {"decimal": "x"}, {"encoding": "latin-99"}, {"encoding": "hex"}],
)
def test_bad_options(saved, options):
    says(refusal(saved(CLEAN), **options), *options, *options.values())


def test_a_long_file_is_read_in_bounded_memory(saved):
    megabyte = f"0.5,1,{'x' * 1017}\n".encode() * 1024
    members = [gzip.compress(b"s,y,note\n"), *[gzip.compress(megabyte)] * 200]
    scan, stats = Scanner(select(saved(b"".join(members), "log.csv.gz"))), ScanStats()
    before = pa.total_allocated_bytes()
    held = [pa.total_allocated_bytes() - before for _ in scan.read(0, stats)]
    assert stats.rows == 200 * 1024
    assert max(held) < 50 * len(megabyte)


def test_a_column_with_two_parts_keeps_its_spelling(saved):
    path = saved("s,y\n0.50,1\n0.5,0\n0.1000000000000000001,0\n")
    assert read(path, by=("s", "y")).groups[:2] == [("0.50", "1"), ("0.5", "0")]
    assert read(path, where="s!=0.1").scores == [0.5, 0.5, 0.1]
