"""Generated logs with nothing wrong, on which the warnings about labels must stay quiet.

`python -m tests.engine.healthy_logs` prints the counts in docs/internals/measured-rates.md.
"""

import numpy as np

import scoresweep as ss

SHAPES = ["strong", "weak", "random", "plateau", "tied", "bursts", "downsampled", "money"]


def scored(shape, rng):
    """Return a log of 30 to 300,000 rows whose positive rate never falls as the score rises."""
    size, rate = int(10 ** rng.uniform(1.5, 5.5)), 10 ** rng.uniform(-2.7, -0.3)
    label, noise = rng.random(size) < rate, rng.normal(size=size)
    score = noise + {"strong": 3, "weak": 0.3, "random": 0}.get(shape, 1.5) * label
    weight = None
    if shape == "plateau":  # the top tenth is in a random order
        score = np.where(score > np.quantile(score, 0.9), 9 + rng.random(size), score)
    elif shape == "tied":
        score = score.round(int(rng.integers(0, 2)))
    elif shape == "bursts":  # a card's rows share a label, and 70% of the scores' variance
        card = np.repeat(np.arange(size), rng.geometric(0.3, size))[:size]
        label = label[card]
        score = 2.5 * label + 0.84 * noise[card] + 0.55 * rng.normal(size=size)
    elif shape == "downsampled":  # every high negative is kept, and 2% of the others
        weight = np.where(label | (score > 1), 1.0, 50)
        kept = rng.random(size) * weight < 1
        kept[:2] = True
        score, label, weight = score[kept], label[kept], weight[kept]
    elif shape == "money":
        weight = rng.lognormal(0, 2, size)
    return {"score": score, "label": label, "weight": weight}


def with_events(rng, median_days=12):
    """Return the options of a log of 120 days, whose events come after a lognormal delay."""
    size, as_of = int(10 ** rng.uniform(2.5, 5)), np.datetime64("2026-06-01", "s")
    log = {"id": np.arange(size), "ts": as_of - rng.integers(1, 120 * 86_400, size)}
    log["score"] = rng.normal(size=size)
    frauds = np.flatnonzero((rng.random(size) < 0.02) | (log["id"] == log["ts"].argmin()))
    log["score"][frauds] += 2
    delay = rng.lognormal(np.log(median_days * 86_400), 0.6, len(frauds)).astype(np.int64)
    # As dates, some events are before their rows.
    events = {"id": frauds, "on": (log["ts"][frauds] + delay).astype("datetime64[D]")}
    window = {"time": "ts", "as_of": "2026-06-01", "maturity": "40d"}
    return {"source": log, "score": "score", "events": ss.Events(events, "id", "on"), **window}


def about_labels(result):
    names = ("`unknown`", "`maturity`", "`key`")
    return [text for text in result.warnings if any(name in text for name in names)]


def warned(shape, logs):
    """Return how many logs get a warning about their labels."""
    rng = np.random.default_rng(0)
    draws = (with_events(rng) if shape == "events" else scored(shape, rng) for _ in range(logs))
    return sum(bool(about_labels(ss.evaluate(**options, threads=1))) for options in draws)


if __name__ == "__main__":
    for shape in [*SHAPES, "events"]:
        print(f"{shape}: {warned(shape, 1000)} of 1,000", flush=True)
