"""Parquet's own columns are found by their paths, in which a dot is ambiguous."""

from tests.scan.reading import LABELS, SCORES, read, write


def test_nested_fields_beside_names_with_dots(tmp_path):
    columns = {
        "model": [{"p": [1 - score, score], "name": "m"} for score in SCORES],
        "y": LABELS,
        "y.late": [0, 0, 0, 0],
        "shop.name": ["a", "b", "a", None],
    }
    path = write(tmp_path / "log.parquet", columns, row_group_size=1)
    rows = read(path, score="model.p[1]", by=("shop.name", "model.name"))
    assert (rows.scores, rows.labels) == (SCORES, LABELS)
    assert rows.groups == [(shop, "m") for shop in columns["shop.name"]]
    assert read(path, score="model.p[1]", where="y=1").scan.rows == 2


def test_a_column_and_a_nested_field_with_one_path(tmp_path):
    columns = {"m": [{"p": -score} for score in SCORES], "m.p": SCORES, "y": LABELS}
    rows = read(write(tmp_path / "log.parquet", columns), scores=("m.p", "m[p]"))
    assert rows.models == [SCORES, [-score for score in SCORES]]
