"""What kernels declare, and what a call does with arguments that are not as declared."""

import ast
import json
import os
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest

import scoresweep as ss
from scoresweep.kernels import classes, counting, sorting
from scoresweep.kernels.prebuild import all_kernels
from tests.kernels.workload import numbers

ROOT = Path(__file__).resolve().parents[2]
VALUES, ENDS, SUMS = np.array([0.5, 2, 4]), np.array([3]), [0, 0.5, 2.5, 6.5]


def read_only(array):
    array.setflags(write=False)
    return array


def unaligned(array):
    shifted = np.zeros(array.nbytes + 1, np.uint8)[1:].view(array.dtype)
    shifted[:] = array
    return shifted


def test_each_signature_has_a_type_for_each_parameter():
    for kernel in all_kernels():
        lengths = {len(signature) for signature in kernel.signatures}
        assert lengths == {len(kernel.parameters.parameters)}, kernel.name


def test_a_kernel_depends_only_on_the_files_that_name_its_code():
    for path in {kernel.function.__code__.co_filename for kernel in all_kernels()}:
        nodes = ast.walk(ast.parse(Path(path).read_text()))
        modules = {node.module for node in nodes if isinstance(node, ast.ImportFrom)}
        ours = {module for module in modules if module.startswith("scoresweep")}
        assert ours <= {"scoresweep.kernels.jit", "scoresweep.kernels.signatures"}, path


@pytest.mark.parametrize(
    "values",
    [VALUES.repeat(2)[::2], VALUES[::-1].copy()[::-1], unaligned(VALUES), read_only(VALUES.copy())],
    ids=["strided", "reversed", "unaligned", "read-only"],
)
def test_an_input_may_have_any_layout(values):
    sums = np.empty(4)
    counting.running_sums(values, ENDS, sums)
    assert sums.tolist() == SUMS


def test_a_matrix_may_be_in_the_order_of_its_columns():
    rows = np.asfortranarray(np.arange(12, dtype=np.uint64).reshape(4, 3))
    block = np.empty((3, 4), np.uint64)
    classes.transpose(rows, 0, block)
    np.testing.assert_array_equal(block, rows.T)


@pytest.mark.parametrize(
    ("sums", "wanted"),
    [
        (np.zeros(8)[::2], "contiguous"),
        (unaligned(np.zeros(4)), "aligned"),
        (read_only(np.zeros(4)), "writable"),
        (np.zeros((4, 1)), "1-dimensional"),
        (np.zeros(4, np.dtype(float).newbyteorder()), "byte order"),
        (np.float64(0), "an array"),
        ([0.0] * 4, "an array"),
    ],
)
def test_an_output_that_cannot_be_written_in_place_is_refused(sums, wanted):
    counting.running_sums(VALUES, ENDS, np.empty(4))
    with pytest.raises(TypeError, match=f"Argument 3 of the kernel .* must be .*{wanted}"):
        counting.running_sums(VALUES, ENDS, sums)
    assert not np.any(sums)


def test_a_kernel_takes_keywords_and_can_be_pickled():
    sums = np.empty(4)
    pickle.loads(pickle.dumps(counting.running_sums))(VALUES, sums=sums, ends=ENDS)
    assert sums.tolist() == SUMS


def test_a_type_that_is_not_declared_warns_and_is_compiled():
    counts = np.zeros(3, np.uint64)
    with pytest.warns(RuntimeWarning, match=r"sorting.count does not declare \(int8, uint64\)"):
        sorting.count(np.array([2, 0, 2], np.int8), counts)
    assert counts.tolist() == [1, 0, 2]


@pytest.mark.parametrize(
    "index_type", [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
)
def test_every_index_type_of_arrow_is_declared(index_type):
    indices = np.arange(400) % 2
    coded = pa.DictionaryArray.from_arrays(indices.astype(index_type), ["a", "b"])
    log = pa.table({"score": indices / 2, "label": indices, "shop": coded, "desk": coded})
    for by in (["shop"], ["shop", "desk"]):
        groups = ss.evaluate_by(log, by, score="score", label="label")
        assert groups.table()["positives"].to_pylist() == [0, 200]
    assert ss.evaluate_classes(log, label="shop", predicted="desk").metric("accuracy") == 1


def workload(**variables):
    done = subprocess.run(
        [sys.executable, "-W", "error", "-m", "tests.kernels.workload"],
        cwd=ROOT,
        env=os.environ | variables,
        capture_output=True,
        text=True,
    )
    assert (done.returncode, done.stderr) == (0, "")
    return json.loads(done.stdout)


@pytest.mark.slow
def test_every_kernel_gives_the_same_with_the_jit_off():
    compiled, plain = workload(NUMBA_DISABLE_JIT="0"), workload(NUMBA_DISABLE_JIT="1")
    assert compiled["unused"] == []
    assert len(plain["unused"]) == len(all_kernels())
    np.testing.assert_array_equal(numbers(plain["figures"]), numbers(compiled["figures"]))
