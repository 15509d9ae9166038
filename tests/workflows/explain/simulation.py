"""Generated logs of positives, healthy and broken, and how often `explain` names a slice."""

from datetime import date
from functools import partial

import numpy as np
import pyarrow as pa

import scoresweep as ss
from tests.rates import in_parallel, markdown_table

POSITIVES = 6000
RECALL = 0.6
BROKEN_RECALL = 0.25
SINCE = date(2026, 3, 15)
VALUES = {"new": 2, "channel": 3, "brand": 5, "device": 10, "country": 20, "shop": 50, "city": 200}
OVER = [*VALUES, "amount"]
PAIR = ["channel=v1", "country=v3"]
LOGS = 300


def skewed(rng, values, rows):
    """Return codes of which the nth is 1/n as frequent as the first."""
    shares = 1 / np.arange(1, values + 1)
    return rng.choice(values, rows, p=shares / shares.sum())


def draw(rng, rows, late):
    """Return rows of 14 days, as codes, each with its chance of being flagged."""
    log = {name: skewed(rng, values, rows) for name, values in VALUES.items()}
    log["amount"] = rng.lognormal(3.5, 1.2, rows).round(2)
    log["day"] = np.datetime64(SINCE) + rng.integers(0, 14, rows) - (0 if late else 14)
    log["chance"] = np.full(rows, RECALL)
    return log


def flag(rng, log):
    log["score"] = (rng.random(len(log["chance"])) < log["chance"]).astype(float)
    return log


def plain(rng, late):
    return flag(rng, draw(rng, POSITIVES, late))


def weighted(rng, late):
    log = plain(rng, late)
    return log | {"weight": rng.lognormal(0, 1, POSITIVES)}


def sampled_by_score(rng, late):
    """Half of the flagged rows are blocked, and one in 20 of those stands for them."""
    log = flag(rng, draw(rng, POSITIVES, late))
    blocked = (log["score"] > 0) & (rng.random(POSITIVES) < 0.5)
    kept = ~blocked | (rng.random(POSITIVES) < 0.05)
    log["weight"] = np.where(blocked, 20.0, 1.0)
    return {name: column[kept] for name, column in log.items()}


def bursts(rng, late):
    """A card's rows share their values and their fate. It has 4 on average, and a few have 50."""
    cards = flag(rng, draw(rng, POSITIVES // 4, late))
    cards["card"] = rng.integers(0, 2**62, POSITIVES // 4)
    sizes = np.ceil(rng.lognormal(0.75, 1, POSITIVES // 4)).astype(int)
    return {name: np.repeat(column, sizes) for name, column in cards.items()}


def moved(rng, late, column, is_weak):
    """Traffic moves towards weak values: a third of the later rows are redrawn among them."""
    log = draw(rng, POSITIVES, late)
    weak = np.flatnonzero(is_weak(np.arange(VALUES[column])))
    if late:
        redrawn = rng.random(POSITIVES) < 1 / 3
        log[column][redrawn] = rng.choice(weak, redrawn.sum())
    log["chance"][is_weak(log[column])] = BROKEN_RECALL
    return log


def mix_to_one_value(rng, late):
    return flag(rng, moved(rng, late, "device", lambda codes: codes == 4))


def mix_to_many_values(rng, late):
    return flag(rng, moved(rng, late, "city", lambda codes: codes % 4 == 3))


def planted(rng, log, late, size):
    """Put exactly so many rows in the slice PAIR, and break those that are late."""
    log["channel"][(log["channel"] == 1) & (log["country"] == 3)] = 0
    rows = rng.choice(POSITIVES, size, replace=False)
    log["channel"][rows] = 1
    log["country"][rows] = 3
    if late:
        log["chance"][rows] *= BROKEN_RECALL / RECALL
    return flag(rng, log)


def broken_pair(rng, late, size=150):
    return planted(rng, draw(rng, POSITIVES, late), late, size)


def broken_pair_in_a_mix(rng, late):
    return planted(rng, moved(rng, late, "device", lambda codes: codes == 4), late, 300)


def explained(generate, seed, since):
    """Return the slices' conditions. With `since`, the log has as many earlier rows again."""
    rng = np.random.default_rng(seed)
    periods = [generate(rng, late) for late in ([False, True] if since else [True])]
    log = {name: np.concatenate([period[name] for period in periods]) for name in periods[0]}
    for name, values in VALUES.items():
        log[name] = pa.DictionaryArray.from_arrays(log[name], [f"v{i}" for i in range(values)])
    log["label"] = np.ones(len(log["score"]), bool)
    result = ss.explain(
        log,
        score="score",
        label="label",
        over=OVER,
        weight="weight" if "weight" in log else None,
        cluster="card" if "card" in log else None,
        time="day",
        maturity="none",
        since=SINCE if since else None,
        threads=1,
    )
    return result.slices["conditions"].to_pylist()


HEALTHY = {
    "plain": plain,
    "with log-normal weights": weighted,
    "with a control group's weights": sampled_by_score,
    "in bursts, with `cluster`": bursts,
}
MIXED = {
    "with traffic moving to one weak value": mix_to_one_value,
    "with traffic moving to 50 weak values": mix_to_many_values,
}


def false_rate(generate, since, logs=LOGS):
    return np.mean([bool(explained(generate, seed, since)) for seed in range(logs)])


def first_and_alone(generate, since, logs=LOGS):
    named = [explained(generate, seed, since) for seed in range(logs)]
    first = np.mean([slices[:1] == [PAIR] for slices in named])
    return first, np.mean([slices == [PAIR] for slices in named])


def _healthy_row(name):
    with_since = f"{false_rate((HEALTHY | MIXED)[name], True):.1%}"
    without = f"{false_rate(HEALTHY[name], False):.1%}" if name in HEALTHY else ""
    return [[f"a healthy log has a slice named: {name}", without, with_since]]


def _broken_rows(size):
    rates = [first_and_alone(partial(broken_pair, size=size), since) for since in (False, True)]
    first, alone = ([f"{rate:.1%}" for rate in pair] for pair in zip(*rates, strict=True))
    return [[f"a broken pair of {size} positives is named first", *first], ["and alone", *alone]]


def _rows(case):
    return _broken_rows(case) if isinstance(case, int) else _healthy_row(case)


def table():
    parts = in_parallel(_rows, [*HEALTHY, *MIXED, 150, 60])
    header = [f"of {LOGS} generated logs", "against the other rows", "with `since`"]
    return markdown_table(header, [row for part in parts for row in part])
