"""Each day's figures, against plain sums over the rows."""

from datetime import date, timedelta

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import scoresweep as ss
from scoresweep.scan import daily_cells
from scoresweep.scan.scanner import Scanner

JOB = 'source = "log.parquet"\nscore = "score"\nlabel = "label"\ntime = "day"\n'
CASES = {
    "plain": {},
    "money": {"weight": "weight", "amount": "amount"},
    "reversed": {"lower_is_positive": True},
    "control": {"unknown": "decision=block", "control": "decision=control", "control_rate": 0.25},
    "unscored": {"missing_score": "always_flag"},
}


def generated(case, rows=12_000):
    random = np.random.RandomState(3)
    label = random.uniform(size=rows) < 0.1
    score = (random.uniform(size=rows) * 0.7 + 0.3 * label).round(3).astype(np.float32)
    if case == "unscored":
        score[::200] = np.nan
    risky = np.where(random.uniform(size=rows) < 0.25, "control", "block")
    return {
        "score": 1 - score if case == "reversed" else score,
        "label": label,
        "day": np.datetime64("2026-03-01") + random.choice([0, 1, 2, 5], rows),
        "weight": random.uniform(0.5, 2, rows),
        "amount": random.uniform(1, 90, rows).round(2),
        "decision": np.where(score > 0.65, risky, "pass"),
        "shop": random.choice(["a", "b"], rows),
    }


def naive_days(log, case, threshold):
    flagged = ~(log["score"] < np.float32(threshold))
    if case == "reversed":
        flagged = log["score"] <= np.float32(threshold)
    volume = log["weight"] if case == "money" else np.ones(len(flagged))
    weight = volume.copy()
    if case == "control":
        weight = np.select([log["decision"] == "block", log["decision"] == "control"], [0, 4], 1)
    label = log["label"]
    for day in np.unique(log["day"]):
        on_day = log["day"] == day
        cells = {"tp": label & flagged, "fp": ~label & flagged, "fn": label & ~flagged}
        row = {name: weight[cell & on_day].sum() for name, cell in cells.items()}
        row |= {"rows": on_day.sum(), "alerts": volume[flagged & on_day].sum()}
        row["positives"] = (label & on_day & (weight > 0)).sum()
        row["precision"] = row["tp"] / (row["tp"] + row["fp"])
        row["recall"] = row["tp"] / (row["tp"] + row["fn"])
        if case == "money":
            money = weight * log["amount"]
            row |= {f"{name}_amount": money[cell & on_day].sum() for name, cell in cells.items()}
            row["amount_recall"] = row["tp_amount"] / money[label & on_day].sum()
        yield {"day": str(day)} | {name: pytest.approx(row[name], rel=1e-12) for name in row}


def listed(table):
    return [row | {"day": str(row["day"])} for row in table.to_pylist()]


@pytest.fixture
def reads(monkeypatch):
    scans, finish = [], Scanner.finish
    monkeypatch.setattr(Scanner, "finish", lambda *args: scans.append(args) or finish(*args))
    return scans


@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize("point", ["thresholds = [0.6]", 'at = "alert_rate<=0.05"'])
def test_a_job_counts_its_days_in_its_one_read(run, reads, case, point):
    log = generated(case)
    pq.write_table(pa.table(log), "log.parquet", row_group_size=5000)
    keys = (f"{key} = {value!r}\n".replace("True", "true") for key, value in CASES[case].items())
    result = run(f"{JOB}{''.join(keys)}{point}\n").result
    assert result["days"] == list(naive_days(log, case, result["points"][0]["threshold"]))
    assert len(reads) == 1


@pytest.mark.parametrize(("budget", "most_held"), [(0.8, 1 << 20), (0.05, 0)])
def test_a_budget_beyond_the_held_rows_is_still_exact(run, reads, monkeypatch, budget, most_held):
    monkeypatch.setattr(daily_cells, "_MOST_HELD", most_held)
    log = generated("plain")
    pq.write_table(pa.table(log), "log.parquet")
    result = run(f'{JOB}at = "alert_rate<={budget}"\n').result
    assert result["days"] == list(naive_days(log, "plain", result["points"][0]["threshold"]))
    assert len(reads) == 2


@pytest.mark.slow
def test_a_job_counts_its_days_on_dask(run, reads):
    from tests.engine.dask.local_cluster import cluster

    log = generated("plain")
    pq.write_table(pa.table(log), "log.parquet", row_group_size=5000)
    with cluster(workers=1) as started:
        result = run(f'{JOB}scheduler = "{started.address}"\nat = "alert_rate<=0.05"\n').result
    assert result["days"] == list(naive_days(log, "plain", result["points"][0]["threshold"]))
    assert len(reads) == 1


@pytest.mark.parametrize("case", CASES)
def test_the_days_of_an_evaluation(case):
    log = generated(case)
    result = ss.evaluate(log, score="score", label="label", time="day", **CASES[case])
    assert listed(result.days(0.6)) == list(naive_days(log, case, 0.6))


def test_the_days_of_a_group_and_at_a_budget():
    log = generated("plain")
    groups = ss.evaluate(log, score="score", label="label", time="day", by="shop")
    of_shop = {name: column[log["shop"] == "b"] for name, column in log.items()}
    assert listed(groups["b"].days(0.6)) == list(naive_days(of_shop, "plain", 0.6))
    threshold = groups.overall.at("alerts<=500").threshold
    assert listed(groups.overall.days("alerts<=500")) == list(naive_days(log, "plain", threshold))


def test_the_days_of_cards():
    days = [date(2026, 3, 1) + timedelta(number // 3) for number in range(6)]
    log = {"p": [0.9, 0.1, 0.2] * 2, "y": [0, 1, 1] * 2, "card": [1, 1, 2, 1, 2, 3], "ts": days}
    result = ss.evaluate(log, score="p", label="y", time="ts", per=["card", "day(ts)"])
    assert result.days(0.5).select(["rows", "tp", "fn"]).to_pydict() == {
        "rows": [2, 3],
        "tp": [1, 0],
        "fn": [1, 2],
    }


def test_days_need_a_time():
    with pytest.raises(ss.InputError, match="`days` needs `time`"):
        ss.evaluate(score=[0.9, 0.1], label=[1, 0]).days(0.5)
