"""What `explain` cannot do, it refuses by name."""

import numpy as np
import pyarrow as pa
import pytest

import scoresweep as ss
from scoresweep.workflows.explain.settings import MOST_VALUES
from tests.workflows.explain.generated import MODEL, broken_log, conditions

LOG = broken_log(2000)
LOG |= {"a=b": LOG["hour"], "ts": LOG["day"].astype("M8[s]"), "logit": LOG["score"] - 1}
LOG |= {"never": np.zeros(2000, bool)}


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"by": "country"}, "does not take `by`"),
        ({"per": "card"}, "does not take `per`"),
        ({"costs": {"fp": 1}}, "does not take `costs`"),
        ({"over": []}, "needs over"),
        ({"over": [f"c{number}" for number in range(50)]}, "at most 20 columns"),
        ({"over": list("abcdefghij"), "memory_limit": "320MiB"}, "needs 360MiB"),
        ({"over": ["hour", "Hour"]}, "twice"),
        ({"over": "a=b"}, "No condition can name"),
        ({"over": "ts"}, "cannot search the column 'ts'"),
        ({"over": "contry"}, "country"),
        ({"metric": "roc_auc"}, "recall, precision, fpr or alert_rate"),
        ({"label": None, "no_labels": True}, "recall needs labels"),
        ({"label": "never"}, "no positives"),
        ({"threshold": 0.5, "at": "alerts<=5"}, "not both"),
        ({"score": "logit"}, "needs a threshold"),
        ({"level": 95}, "`level` must lie"),
        ({"since": "2026-03-14"}, "needs time"),
        ({"since": "soon", "time": "day"}, "since is 'soon'"),
        ({"since": "2026-03-01", "time": "day"}, "no positives before 2026-03-01"),
        ({"since": "2026-04-01", "time": "day"}, "no positives from 2026-04-01"),
    ],
)
def test_refusals(arguments, words):
    with pytest.raises(ss.InputError, match=words):
        ss.explain(LOG, **{**MODEL, "over": "country", **arguments})


def test_a_stream_is_read_once_and_so_takes_no_budget():
    table = pa.table(LOG)
    result = ss.explain(table.to_reader(), over=["country", "amount"], **MODEL)
    assert result.slices == ss.explain(table, over=["country", "amount"], **MODEL).slices
    with pytest.raises(ss.InputError, match="can be read only once"):
        ss.explain(table.to_reader(), over="country", at="alerts<=5", **MODEL)


def test_a_source_that_changes_between_the_reads_is_refused():
    class Changing:
        reads = 0

        def __iter__(self):
            self.reads += 1
            yield pa.table(LOG | {"score": LOG["score"] / self.reads})

    with pytest.raises(ss.InputError, match="gave other rows"):
        ss.explain(Changing(), over="country", at="alerts<=50", **MODEL)


def test_too_many_texts_are_refused_and_as_many_numbers_give_ranges():
    ids = np.arange(MOST_VALUES + 50_000)
    log = {"id": ids, "name": pa.array(ids).cast(pa.string()), "label": ids % 50 == 0}
    log["score"] = np.where(ids < 100_000, 0.1, 0.9)
    assert conditions(ss.explain(log, over="id", **MODEL)) == [["id<100000"]]
    with pytest.raises(ss.InputError, match="'name' has more than 200,000 values"):
        ss.explain(log, over="name", **MODEL)


def test_a_log_too_small_to_search_says_so():
    result = ss.explain(pa.table(LOG)[:30], over="country", **MODEL)
    assert conditions(result) == []
    assert "No slice could be tested" in result.warnings[0]
