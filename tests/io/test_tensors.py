"""Narrow floats are widened to float32, which is exact."""

import ml_dtypes
import numpy as np
import pytest

import scoresweep as ss
from scoresweep import metrics
from scoresweep.io.tensors import element_type_of

RNG = np.random.default_rng(0)
SCORES = RNG.normal(size=(200, 3))
LABEL = RNG.integers(0, 3, 200)


def curve(score):
    return ss.evaluate(score=score, label=LABEL == 1).curve().to_pydict()


@pytest.mark.parametrize("name", ["bfloat16", "float8_e5m2", "float8_e4m3fn"])
def test_arrays_of_ml_dtypes(name):
    narrow = SCORES.astype(getattr(ml_dtypes, name))
    wide = narrow.astype(np.float64)
    assert curve(narrow[:, 1]) == curve(list(narrow[:, 1])) == curve(wide[:, 1])
    tables = [ss.evaluate_classes(label=LABEL, scores=scores).table() for scores in (narrow, wide)]
    assert tables[0] == tables[1]
    accumulator = ss.Accumulator()
    accumulator.update(narrow[:, 1], LABEL == 1)
    area = metrics.roc_auc_score(LABEL == 1, wide[:, 1])
    assert accumulator.result().roc_auc == metrics.roc_auc_score(LABEL == 1, narrow[:, 1]) == area


class Bfloat16Tensor:
    """It speaks DLPack and nothing else, in the old form or in the one that has a version."""

    def __init__(self, values, has_version):
        self.bits = values.view(np.uint16)
        self.has_version = has_version

    def __dlpack_device__(self):
        return self.bits.__dlpack_device__()

    def __dlpack__(self, **options):
        capsule = self.bits.__dlpack__(**(options if self.has_version else {}))
        element_type = element_type_of(capsule)
        assert element_type[:] == [1, 16]
        element_type[0] = 4
        return capsule


@pytest.mark.parametrize("has_version", [False, True])
def test_a_tensor_of_bfloat16(has_version):
    narrow = SCORES.astype(ml_dtypes.bfloat16)[:, 1]
    assert curve(Bfloat16Tensor(narrow, has_version)) == curve(narrow.astype(np.float32))
