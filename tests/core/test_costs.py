"""Costs as people give them."""

import math

import pytest

import scoresweep as ss
from tests.logs import COLUMNS, fraud_log

LOG = fraud_log(400, rate=0.2)


@pytest.mark.parametrize(
    ("costs", "words"),
    [
        ({"fn_amuont": 1}, "Did you mean 'fn_amount'"),
        ({"fp": math.inf}, "finite"),
        ({"fn_amount": 1}, "`amount`"),
        ("fp=1,fp=2", "twice"),
        ("fp=2,5", "tp=5,fp=2.5"),
        (5, "ss.Costs"),
    ],
)
def test_wrong_costs(costs, words):
    with pytest.raises(ss.InputError, match=words):
        ss.evaluate(LOG, costs=costs, **COLUMNS)


def test_costs_as_text_or_a_mapping():
    ways = [ss.Costs(fp=2.5, fn_amount=1), {"fp": 2.5, "fn_amount": 1}, " FP = 2.5, fn_amount=1,"]
    points = {ss.evaluate(LOG, amount="amount", costs=way, **COLUMNS).best("cost") for way in ways}
    assert len(points) == 1
