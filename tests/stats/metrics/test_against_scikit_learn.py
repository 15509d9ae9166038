"""Weighted partial areas, losses and quantities, against scikit-learn."""

import numpy as np
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from sklearn import metrics

from tests.stats import brute
from tests.stats.brute import close


@settings(max_examples=40)
@given(brute.logs(weights=(0.1, 1, 33.3)), st.sampled_from([0.01, 0.25, 1 / 3, 0.9, 1.0]))
def test_against_scikit_learn(rows, max_fpr):
    rows = [(0.01 + 0.98 * score, *rest) for score, *rest in rows]
    score, label, weight, _ = map(np.array, zip(*rows, strict=True))
    assume(0 < label.sum() < len(label))
    flag, result, w = score >= 0.1, brute.evaluate(rows), {"sample_weight": weight}
    wanted = {
        f"roc_auc(max_fpr={max_fpr!r})": metrics.roc_auc_score(label, score, max_fpr=max_fpr, **w),
        "brier": metrics.brier_score_loss(label, score, **w),
        "log_loss": metrics.log_loss(label, score, **w),
        "fbeta(beta=0.3, threshold=0.1)": metrics.fbeta_score(label, flag, beta=0.3, **w),
        "balanced_accuracy(threshold=0.1)": metrics.balanced_accuracy_score(label, flag, **w),
    }
    if 0 < flag.sum() < len(flag):
        wanted["mcc(threshold=0.1)"] = metrics.matthews_corrcoef(label, flag, **w)
    assert {name: result.metric(name) for name in wanted} == close(wanted)
