"""`ignore`, and labels that are not what they seem."""

import numpy as np
import pandas as pd
import pytest

import scoresweep as ss

LOG = {
    "txn": [1, 2, 3, 4, 5, 6],
    "p": [0.9, 0.7, None, 0.4, 0.2, 0.95],
    "y": [1, 0, -100, 1, 0, -100],
    "shop": ["a", "a", "c", "b", "b", "b"],
}
COLUMNS = {"score": "p", "label": "y"}


def figures(result):
    return result.roc_auc, result.rows, result.dropped, result.to_dict()["left_out"]


EXPECTED = (0.75, 4, 0, {"ignored": 2})


@pytest.mark.parametrize("ignore", [-100, "-100", [-100.0, 7], np.array([-100, 255])])
def test_its_rows_are_left_out_and_counted(ignore):
    groups = ss.evaluate(LOG, **COLUMNS, ignore=ignore, by="shop")
    assert figures(groups.overall) == EXPECTED
    assert list(groups) == [("a",), ("b",)]


@pytest.mark.parametrize("word", ["NA", "Pending"])
def test_a_word_in_a_csv_file_and_in_a_job(tmp_path, word):
    pd.DataFrame(LOG | {"y": [1, 0, word, 1, 0, word]}).to_csv(tmp_path / "log.csv")
    assert figures(ss.evaluate(tmp_path / "log.csv", **COLUMNS, ignore=word.lower())) == EXPECTED
    job = tmp_path / "job.toml"
    job.write_text(f'source = "log.csv"\nscore = "p"\nlabel = "y"\nignore = "{word}"\n')
    assert ss.run(job).to_dict()["left_out"] == {"ignored": 2}


def test_a_table_of_labels_and_an_accumulator():
    table = ss.LabelTable({"txn": LOG["txn"][::-1], "y": LOG["y"][::-1]}, key="txn")
    log = {"txn": LOG["txn"], "p": LOG["p"]}
    assert figures(ss.evaluate(log, **COLUMNS, label_from=table, ignore=-100)) == EXPECTED
    accumulator = ss.Accumulator(ignore=-100)
    for rows in ([2], [0, 5], [1], [3, 4]):
        accumulator.update(np.array(LOG["p"], float)[rows], np.array(LOG["y"])[rows])
    assert figures(accumulator.result()) == EXPECTED


def test_it_is_saved_and_parts_must_agree_on_it(tmp_path):
    ss.evaluate(LOG, **COLUMNS, ignore=-100).save(tmp_path / "a.parquet")
    assert figures(ss.load(tmp_path / "a.parquet")) == EXPECTED
    with pytest.raises(ss.InputError, match="ignore"):
        ss.merge([tmp_path / "a.parquet", ss.evaluate(score=[0.1, 0.3], label=[0, 1])])


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"label": "y", "missing": "drop"}, "leave -100 out with ignore"),
        ({"label": "y", "ignore": [0, 1, -100]}, "6 rows with an ignored label"),
        ({"label": "y", "ignore": 1, "positive": 1}, "names a class"),
        ({"label": "y", "ignore": [None]}, "must be a label value"),
        ({"no_labels": True, "ignore": 0}, "does nothing"),
        ({"label": "p"}, "the same column"),
    ],
)
def test_refusals(options, words):
    with pytest.raises(ss.InputError, match=words):
        ss.evaluate(LOG, score="p", **options)


def test_a_positive_code_that_another_equals_as_a_number():
    rows = {"score": [0.9, 0.5, 0.1], "label": ["250.0", "250.00", "401.1"], "one_vs_rest": True}
    with pytest.raises(ss.InputError, match=r"'250\.0' and '250\.00'"):
        ss.evaluate(**rows, positive="250.0")
    assert ss.evaluate(**rows, positive="401.1").positives == 1
    assert ss.evaluate(**rows, positive=250).positives == 2
