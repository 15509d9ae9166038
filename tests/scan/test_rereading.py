"""Every second read of a source sees the rows of the first, or is refused."""

from datetime import date, timedelta

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import pytest

import scoresweep as ss
from scoresweep.engine.query import Query
from tests.logs import shrunk

ROWS = 400
COLUMNS = {"score": "score", "label": "label"}
TOP = "precision(top_per_day=5)"
CARDS = "card_precision(top_per_day=5)"
DAILY = ["card", "day(ts)"]


def generated(seed=0):
    rng = np.random.default_rng(seed)
    label = rng.random(ROWS) < 0.3
    return {
        "id": np.arange(ROWS),
        "ts": np.datetime64("2026-03-01") + rng.integers(0, 8, ROWS),
        "card": rng.integers(0, 150, ROWS),
        "shop": rng.choice(["a", "b", "c"], ROWS),
        "weight": rng.integers(1, 4, ROWS).astype(float),
        "amount": rng.integers(1, 99, ROWS).astype(float),
        "score": (rng.random(ROWS) + label) / 2,
        "label": label,
    }


def write(path, log):
    path.parent.mkdir(exist_ok=True)
    pq.write_table(pa.table(log), path)
    return path


def listed(result, keep=None):
    return sorted(map(str, result.outcomes(0.6, keep=keep).read_all().to_pylist()))


def by_group(groups):
    return groups.table(metrics=[TOP]).to_pylist()


SECOND_READS = {
    "outcomes": ({}, listed),
    "outcomes with days": ({"time": "ts"}, listed),
    "top_per_day": ({"time": "ts"}, lambda result: result.metric(TOP)),
    "groups": ({"time": "ts", "by": "shop"}, by_group),
    "card_precision": ({"per": DAILY}, lambda result: result.metric(CARDS)),
}
each_second_read = pytest.mark.parametrize(
    ("options", "ask"), SECOND_READS.values(), ids=SECOND_READS
)


def evaluate(source, by=None, **options):
    if by:
        return ss.evaluate_by(source, by, **COLUMNS, **options)
    return ss.evaluate(source, **COLUMNS, **options)


@each_second_read
@pytest.mark.parametrize("in_memory", [False, True])
def test_scores_that_changed_rows_are_refused(tmp_path, options, ask, in_memory):
    """Each column keeps its values, so only the tie between them shows the change."""
    log = generated()
    path = write(tmp_path / "log.parquet", log)
    result = evaluate(log if in_memory else path, **options)
    # Both scores are below the threshold, so the counts there stay as they are.
    positive = np.flatnonzero(log["label"] & (log["score"] < 0.6))[0]
    negative = np.flatnonzero(~log["label"])[0]
    log["score"][[positive, negative]] = log["score"][[negative, positive]]
    write(path, log)
    with pytest.raises(ss.InputError, match="gave other rows"):
        ask(result)


@pytest.mark.parametrize(
    ("column", "options", "metric"),
    [
        ("ts", {"time": "ts"}, TOP),
        ("weight", {"time": "ts", "weight": "weight"}, TOP),
        ("amount", {"time": "ts", "amount": "amount"}, TOP),
        ("shop", {"time": "ts", "by": "shop"}, TOP),
        ("card", {"time": "ts", "by": "card"}, TOP),
        ("card", {"per": DAILY}, CARDS),
        ("ts", {"per": DAILY}, CARDS),
    ],
)
def test_all_that_a_daily_figure_depends_on_is_checked(column, options, metric):
    log = generated()
    result = evaluate(log, **options)
    log[column] = np.roll(log[column], 1)
    with pytest.raises(ss.InputError, match="gave other rows"):
        result.to_dict(metrics=[metric])


@each_second_read
def test_the_same_rows_in_another_order_and_layout_are_accepted(tmp_path, options, ask):
    log = pa.table(generated())
    path = write(tmp_path / "log.parquet", log)
    result = evaluate(path, **options)
    shuffled = log.take(np.random.default_rng(1).permutation(ROWS))
    pq.write_table(shuffled, path, row_group_size=70, use_dictionary=False)
    assert ask(result) == ask(evaluate(log, **options))


@each_second_read
def test_a_new_file_and_another_working_directory_change_nothing(
    tmp_path, monkeypatch, options, ask
):
    write(tmp_path / "logs/a.parquet", generated())
    (tmp_path / "other").mkdir()
    write(tmp_path / "other/logs/a.parquet", generated(1))
    monkeypatch.chdir(tmp_path)
    result = evaluate("logs", spill_dir="logs", **options)
    write(tmp_path / "logs/b.parquet", generated(2))
    monkeypatch.chdir("other")
    assert ask(result) == ask(evaluate(generated(), **options))


@pytest.mark.parametrize("mode", ["append", "overwrite"])
def test_a_delta_table_is_read_in_the_same_version(tmp_path, mode):
    deltalake = pytest.importorskip("deltalake")
    deltalake.write_deltalake(tmp_path, pa.table(generated()))
    result = evaluate(tmp_path, time="ts")
    deltalake.write_deltalake(tmp_path, pa.table(generated(1)), mode=mode)
    expected = evaluate(generated(), time="ts")
    assert result.metric(TOP) == expected.metric(TOP)
    assert listed(result, "id") == listed(expected, "id")


def test_events_are_pinned_and_checked_too(tmp_path):
    log = generated()
    path = write(tmp_path / "events/a.parquet", {"id": log["id"][log["label"]]})
    result = ss.evaluate(log, score="score", events=ss.Events(path.parent, "id"))
    write(tmp_path / "events/b.parquet", {"id": log["id"][~log["label"]][:9]})
    assert listed(result) == listed(evaluate(log))
    write(path, {"id": np.roll(log["id"], 1)[log["label"]]})
    with pytest.raises(ss.InputError, match="gave other rows"):
        listed(result)


def test_kept_columns_do_not_come_from_a_rewritten_file(tmp_path):
    log = generated()
    path = write(tmp_path / "log.parquet", log)
    result = evaluate(path)
    write(path, log | {"id": log["id"][::-1]})
    with pytest.raises(ss.InputError, match="between two reads"):
        listed(result, "id")


def test_a_csv_file_may_grow_outside_the_window(tmp_path):
    path = tmp_path / "log.csv"
    pa.csv.write_csv(pa.table(generated()), path)
    result = evaluate(path, time="ts", as_of="2026-03-09")
    expected = listed(result, "id")
    with path.open("a") as file:
        file.write("900,2026-03-09,1,a,1,1,0.99,true\n")
    assert listed(result, "id") == expected
    with path.open("a") as file:
        file.write("901,2026-03-08,1,a,1,1,0.99,true\n")
    with pytest.raises(ss.InputError, match="gave other rows"):
        listed(result, "id")


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
@pytest.mark.parametrize("options", [{}, {"unknown": "shop=a"}, {"weight": "weight"}])
def test_a_sweep_that_folds_its_ties_has_the_digest_of_its_rows(dtype, options):
    log = generated()
    log["score"] = (log["score"] - 0.5).round(1).astype(dtype)  # Some are -0.0.
    with shrunk(span_rows=8, memory_bytes=3000):
        result = evaluate(log, **options)
        outcomes = result.outcomes(0).read_all()
    assert len(outcomes) == np.count_nonzero((log["score"] >= 0) | log["label"])


def test_a_time_format_that_only_by_applies_still_holds_for_where():
    log = generated()
    days = [date(2026, 3, 1) + timedelta(row % 8) for row in range(ROWS)]
    log["settled"] = [day.strftime("%d/%m/%Y") for day in days]
    options = {"time_format": "%d/%m/%Y", "where": "settled>=2026-03-05", "by": "day(settled)"}
    expected = evaluate(pa.table(log).filter([day.day >= 5 for day in days]), time="ts")
    assert listed(evaluate(log, **options).overall, "id") == listed(expected, "id")
    log["ts"] = [day.strftime("%d/%m/%Y") for day in log["ts"].tolist()]
    assert evaluate(log, time="ts", **options).overall.metric(TOP) == expected.metric(TOP)


def after_read(monkeypatch, number, action):
    """Have `action` happen once so many reads are done."""
    run_models = Query.run_models
    reads = []

    def counted(self, *arguments):
        reads.append(run_models(self, *arguments))
        if len(reads) == number:
            action()
        return reads[-1]

    monkeypatch.setattr(Query, "run_models", counted)


def choose(source):
    return ss.choose(source, time="ts", holdout_last="3d", best="f1", **COLUMNS).to_dict()


@pytest.mark.parametrize("reads", [1, 2])
def test_a_holdout_of_days_is_of_the_version_that_chose(tmp_path, monkeypatch, reads):
    log = generated()
    path = write(tmp_path / "log.parquet", log)
    after_read(monkeypatch, reads, lambda: write(path, log | {"score": 1 - log["score"]}))
    with pytest.raises(ss.InputError, match=r"other rows for holdout_last|between two reads"):
        choose(path)


@pytest.mark.parametrize("reads", [1, 2])
def test_a_holdout_of_days_checks_a_source_that_is_not_files(monkeypatch, reads):
    log = generated()
    after_read(monkeypatch, reads, lambda: log.update(score=1 - log["score"]))
    with pytest.raises(ss.InputError, match="other rows for holdout_last"):
        choose(log)


def test_a_holdout_of_days_ignores_a_new_file(tmp_path, monkeypatch):
    write(tmp_path / "a.parquet", generated())
    expected = choose(tmp_path)
    after_read(monkeypatch, 1, lambda: write(tmp_path / "b.parquet", generated(1)))
    assert choose(tmp_path) == expected


@pytest.fixture
def job(tmp_path):
    write(tmp_path / "logs/a.parquet", generated())
    path = tmp_path / "job.toml"
    path.write_text(
        'source = "logs"\nscore = "score"\nlabel = "label"\ntime = "ts"\nas_of = 2026-03-09\n'
        'out = "out"\n[watch]\nlast = "8d"\n'
    )
    return path


def test_a_job_and_its_monitoring_read_the_same_files(job, monkeypatch):
    after_read(monkeypatch, 1, lambda: write(job.parent / "logs/b.parquet", generated(1)))
    assert ss.run(job).to_dict()["rows"] == ROWS


def test_a_job_refuses_a_file_rewritten_after_its_monitoring(job, monkeypatch):
    after_read(monkeypatch, 1, lambda: write(job.parent / "logs/a.parquet", generated(1)))
    with pytest.raises(ss.InputError, match="between two reads"):
        ss.run(job)
