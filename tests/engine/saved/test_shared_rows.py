"""Parts of one log that could share rows are refused, and parts that cannot are merged."""

from itertools import product

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import scoresweep as ss
from scoresweep.cli import execute
from scoresweep.scan.conditions.exclusion import exclude_each_other
from scoresweep.scan.conditions.predicates import Predicate

ROWS = 3000
EARLY, LATE = "ts<=2026-03-20", "ts>=2026-03-11"


def table(seed=0):
    random = np.random.default_rng(seed)
    scores = random.random(ROWS)
    return pa.table(
        {
            "s": scores,
            "y": random.random(ROWS) < scores,
            "ts": np.datetime64("2026-03-01") + np.arange(ROWS) // 100,
            "country": random.choice(["DE", "FR", "NL"], ROWS),
        }
    )


@pytest.fixture
def log(tmp_path):
    pq.write_table(table(), tmp_path / "log.parquet")
    return tmp_path / "log.parquet"


def part(source, where=(), time="ts", **options):
    return ss.evaluate(source, score="s", label="y", time=time, where=where, **options)


def assert_merges_quietly(parts, rows=ROWS):
    merged = ss.merge(parts)
    assert (merged.rows, merged.warnings) == (rows, [])
    return merged


def assert_refused(parts):
    with pytest.raises(ss.InputError, match=r"same log.*allow_overlap"):
        ss.merge(parts)


def test_shared_days_of_one_log(log):
    assert_refused([part(table(), EARLY), part(table(), LATE)])
    assert_refused([part(log, EARLY, time=None), part(log, LATE, time=None)])
    paths = [str(log.with_name(name)) for name in ("early.sweep", "late.sweep")]
    part(log, EARLY).save(paths[0])
    part(log, LATE).save(paths[1])
    assert_refused(paths)
    assert ss.merge(paths, allow_overlap=True).rows == 4000
    assert execute(["merge", *paths]) == 2
    assert execute(["merge", *paths, "--allow-overlap"]) == 0


def test_different_countries_over_the_same_days(log):
    assert_merges_quietly([part(log, "country=DE,NL"), part(log, "country=FR")])
    assert_merges_quietly([part(log, "country=DE"), part(log, "country!=DE")])
    assert_merges_quietly([part(log, "ts<2026-03-11", time=None), part(log, LATE, time=None)])
    assert_refused([part(log, "country=DE,NL"), part(log, "country=NL,FR")])


def test_different_files_of_the_same_days(log):
    pq.write_table(table(seed=1), log.with_name("other.parquet"))
    assert_merges_quietly([part(log), part(log.with_name("other.parquet"))], 2 * ROWS)
    assert_refused([part(log), part(log.parent)])


def test_a_file_that_is_written_again_for_each_run(log):
    first = part(log, time=None)
    pq.write_table(table(seed=1)[:1000], log)
    assert_merges_quietly([first, part(log, time=None)], 4000)


def test_groups(log):
    for by in ("country", "day(ts)", ["country", "week(ts)"]):
        groups = part(log, by=by)
        merged = ss.merge(list(groups.values()))
        assert merged.rows == ROWS
        assert not any("overlap" in warning for warning in merged.warnings)
        assert_refused([groups.overall, next(iter(groups.values()))])


def test_a_merged_part_remembers_its_own(log):
    saved = log.with_name("both.sweep")
    ss.merge([part(log, "country=DE"), part(log, "country=FR")]).save(saved)
    assert_merges_quietly([saved, part(log, "country=NL")])
    assert_refused([saved, part(log, "country=FR")])


@pytest.mark.parametrize(
    ("operands", "stored"),
    [
        (["1", "2", "2.0"], ["0.5", "1", "1.5", "2", "3"]),
        (
            ["2026-03-01", "2026-03-02", "2026-03-01T12:00", "2026-03-02T00:00"],
            [f"2026-03-0{day}T{hour:02}:00" for day in (1, 2, 3) for hour in (0, 6, 12, 18)],
        ),
    ],
)
def test_conditions_that_are_said_to_exclude_each_other_do(operands, stored):
    operators = ["=", "!=", "<", "<=", ">", ">="]
    conditions = [f"x{operator}{value}" for operator, value in product(operators, operands)]
    met = {typed: Predicate(typed).holds(pa.array(stored), "") for typed in conditions}
    excluded = [pair for pair in product(conditions, conditions) if exclude_each_other(*zip(pair))]
    assert len(excluded) > 50
    assert [(first, second) for first, second in excluded if (met[first] & met[second]).any()] == []


def test_an_accumulator_whose_rows_were_all_dropped():
    full, emptied = ss.Accumulator(missing="drop"), ss.Accumulator(missing="drop")
    full.update([0.9, 0.1], [1, 0])
    emptied.update([np.nan, np.nan], [1, 0])
    merged = ss.merge([emptied, full])
    assert (merged.rows, merged.dropped, merged.roc_auc) == (2, 2, 1)
