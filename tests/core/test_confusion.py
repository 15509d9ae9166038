"""A confusion matrix that is built from its four cells."""

import pytest

import scoresweep as ss


def test_a_confusion_built_by_hand():
    point = ss.Confusion(tp=12, fp=8, fn=3, tn=77)
    assert point.threshold is None
    assert (point.accuracy, point.precision, point.recall) == (0.89, 0.6, 0.8)
    assert not hasattr(point, "cost")
    assert repr(point).startswith(
        "Confusion(threshold=None, tp=12, fp=8, fn=3, tn=77, precision=0.6"
    )
    assert ss.Confusion(tp=0.1, fp=0, fn=0.2, tn=0).fn == 0.2
    with pytest.raises(ss.InputError, match="fp"):
        ss.Confusion(tp=1, fp=-1, fn=0, tn=0)
    with pytest.raises(ss.InputError, match="beta"):
        point.fbeta(0)


def test_products_of_large_counts_do_not_wrap():
    small, large = (ss.Confusion(tp=3 * n, fp=n, fn=2 * n, tn=9 * n) for n in (1, 2**40))
    assert (large.mcc, large.youden, large.lift) == (small.mcc, small.youden, small.lift)
