"""Each function of scoresweep.metrics against scikit-learn's: values, types, warnings, errors."""

import inspect
import subprocess
import sys
import warnings

import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn.metrics
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.sparse import csr_array
from sklearn.datasets import make_classification
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score

import scoresweep as ss
from scoresweep import metrics

each_function = pytest.mark.parametrize("name", metrics.__all__)

# Some bad input only trips scikit-learn up.
ANY_REFUSAL = (ValueError, IndexError, TypeError, AttributeError)
CLASSES = [[0, 1], [-1, 1], [False, True], [0.0, 1.0], [1, 2], [0, 2], ["fraud", "ok"]]
SCORES = {
    "float64": st.floats(-1e300, 1e300),
    "float32": st.floats(-(2.0**100), 2.0**100, width=32),
    "float16": st.floats(-1000, 1000, width=16),
    "longdouble": st.floats(0, 1),
    "int64": st.integers(2**62, 2**62 + 9) | st.integers(0, 9),
    "int16": st.integers(-999, 999),
    "uint8": st.integers(0, 255),
    "bool": st.booleans(),
}


def outcome(function, arguments, options):
    """Return the result, or None if the input is refused, and the kinds of warning given."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            result = function(*arguments, **options)
        except ValueError as error:
            assert isinstance(error, ss.InputError) or function.__module__.startswith("sklearn")  # noqa: PT017
            return None, set()
    return result, {warning.category for warning in caught}


def assert_same(name, *arguments, **options):
    ours, our_warnings = outcome(getattr(metrics, name), arguments, options)
    expected, expected_warnings = outcome(getattr(sklearn.metrics, name), arguments, options)
    assert (ours is None) == (expected is None)
    assert our_warnings == expected_warnings
    if isinstance(expected, tuple):
        for our_array, expected_array in zip(ours[:-1], expected[:-1], strict=True):
            np.testing.assert_allclose(
                our_array, expected_array, rtol=1e-10, atol=1e-10, strict=True
            )
        np.testing.assert_array_equal(ours[-1], expected[-1], strict=True)
    elif expected is not None:
        assert type(ours) is float
        assert ours == pytest.approx(expected, abs=1e-12, nan_ok=True)
    return ours


@st.composite
def calls(draw, name):
    rows = draw(st.integers(1, 25))

    def column(values):
        return draw(st.lists(values, min_size=rows, max_size=rows))

    classes = draw(st.sampled_from(CLASSES))
    dtype = draw(st.sampled_from(list(SCORES)))
    pool = draw(st.lists(SCORES[dtype], min_size=1, max_size=12))
    y_true, y_score = column(st.sampled_from(classes)), column(st.sampled_from(pool))
    optional = {
        "pos_label": st.sampled_from([*classes, *classes, None, 7]),
        "drop_intermediate": st.booleans(),
        "average": st.sampled_from(["micro", "weighted", None]),
        "max_fpr": st.sampled_from([1, 0.5, 0.25]) | st.floats(0.001, 1),
    }
    accepted = inspect.signature(getattr(metrics, name)).parameters
    options = {k: draw(v) for k, v in optional.items() if k in accepted and draw(st.booleans())}
    if draw(st.booleans()):
        # Sums of these are exact, so both sides agree on which points are in line.
        weights = st.sampled_from([0, 0.25, 1, 1, 3])
        if name != "roc_curve" or options.get("drop_intermediate") is False:
            weights |= st.floats(0.01, 100)
        options["sample_weight"] = column(weights)
        weighed = {y for y, w in zip(y_true, options["sample_weight"], strict=True) if w}
        if name == "roc_auc_score" and len(weighed) < 2:
            # scikit-learn fails by accident on a partial area here, and skips its weight checks.
            options.pop("max_fpr", None)
            options["sample_weight"][0] = 1
    return (np.array(y_true), np.array(y_score, dtype)), options


@each_function
@settings(max_examples=120)
@given(data=st.data())
def test_any_small_input(name, data):
    arguments, options = data.draw(calls(name))
    assert_same(name, *arguments, **options)


@each_function
@pytest.mark.parametrize("shape", ["distinct", "rounded", "half rounded", "weighted"])
def test_several_batches(name, shape):
    random = np.random.default_rng(1)
    y_true = random.random(300_000) < 0.1
    y_score = random.normal(size=len(y_true)) + y_true
    rounded = {"rounded": len(y_true), "half rounded": 1 << 18}.get(shape, 0)
    y_score[:rounded] = y_score[:rounded].round(1)
    weights = random.integers(0, 4, len(y_true)) if shape == "weighted" else None
    options = {"max_fpr": 0.97} if name == "roc_auc_score" and shape != "distinct" else {}
    assert assert_same(name, y_true, y_score, sample_weight=weights, **options) is not None


@each_function
@pytest.mark.parametrize(
    "wrap",
    [
        list,
        tuple,
        pl.Series,
        lambda values: pd.Series(values, index=range(len(values), 0, -1)),
        lambda values: pd.Series(values).convert_dtypes(),
        lambda values: pd.Series(values, dtype="category"),
        lambda values: pd.DataFrame({"only": values}),
        lambda values: np.array(values)[:, None],
        lambda values: np.repeat(values, 2)[::2],
        lambda values: np.frombuffer(np.array(values, float).tobytes()),
        lambda values: np.frombuffer(b"x" + np.array(values, float).tobytes(), offset=1),
    ],
)
def test_containers(name, wrap):
    y_true, y_score, weights = [0, 1, 1, 0, 1], [0.1, 0.4, 0.4, 0.6, 0.9], [1, 2, 1, 3, 1]
    assert assert_same(name, wrap(y_true), wrap(y_score), sample_weight=wrap(weights)) is not None


@pytest.mark.parametrize("dtype", [object, "string", "category"])
def test_text_labels(dtype):
    y_true, y_score = pd.Series(["ok", "fraud", "ok", "fraud"], dtype=dtype), [1, 4, 3, 2]
    assert assert_same("roc_auc_score", y_true, y_score) == 0.25
    assert assert_same("roc_curve", y_true, y_score, pos_label="fraud") is not None


@pytest.mark.parametrize(
    "name", ["roc_curve", "precision_recall_curve", "confusion_matrix_at_thresholds"]
)
def test_a_curve_takes_one_class_against_the_rest(name):
    assert assert_same(name, [0, 1, 2, 2, 1], [1, 5, 3, 4, 2], pos_label=2) is not None


@each_function
def test_signature(name):
    def plain(module):
        parameters = inspect.signature(getattr(module, name)).parameters.values()
        return [(parameter.name, parameter.kind, parameter.default) for parameter in parameters]

    assert plain(metrics) == plain(sklearn.metrics)


@each_function
@pytest.mark.parametrize(
    ("y_true", "y_score", "weights", "words"),
    [
        ([], [], None, "y_true is empty"),
        ([0, 1], [0.1], None, "2 rows and y_score has 1"),
        ([0, 1], [0.1, np.nan], None, "y_score contains NaN, first at index 1"),
        ([0, 1], [0.1, np.inf], None, "y_score contains infinity"),
        ([0, 1], [0.1, 1j], None, "complex"),
        ([0, np.nan], [0.1, 0.2], None, "y_true contains NaN"),
        ([0, None], [0.1, 0.2], None, "missing labels"),
        ([0.2, 0.7], [0, 1], None, "continuous"),
        ([0, 1, 2], [0.1, 0.2, 0.3], None, "multiclass"),
        ([0, 1], [[0.9, 0.1], [0.2, 0.8]], None, r"\[:, 1\]"),
        ([[0], [0, 1]], [0.1, 0.2], None, "different lengths"),
        (1, 0.5, None, "dense array or a list, not int"),
        ([0, 1], [0.1, 0.2], [1], "sample_weight has 1"),
        ([0, 1], [0.1, 0.2], [0, 0], "Every sample_weight is 0"),
        ([0, 1], [0.1, 0.2], [1, np.nan], "sample_weight contains NaN"),
        ([0, 1], [0.1, 0.2], 2, "sample_weight must be"),
    ],
)
def test_both_refuse(name, y_true, y_score, weights, words):
    with pytest.raises(ss.InputError, match=words):
        getattr(metrics, name)(y_true, y_score, sample_weight=weights)
    with (
        warnings.catch_warnings(action="ignore"),
        pytest.raises(ANY_REFUSAL),
    ):
        getattr(sklearn.metrics, name)(y_true, y_score, sample_weight=weights)


@pytest.mark.parametrize(
    ("name", "option", "value"),
    [
        ("roc_auc_score", "max_fpr", 0),
        ("roc_auc_score", "max_fpr", 1.5),
        ("roc_auc_score", "max_fpr", "0.1"),
        ("roc_auc_score", "average", "mean"),
        ("roc_auc_score", "multi_class", None),
        ("average_precision_score", "pos_label", None),
        ("roc_curve", "pos_label", [1]),
        ("roc_curve", "drop_intermediate", "yes"),
        ("det_curve", "drop_intermediate", None),
    ],
)
def test_both_refuse_an_option(name, option, value):
    assert assert_same(name, [0, 1], [0.1, 0.2], **{option: value}) is None


@pytest.mark.parametrize("name", ["roc_auc_score", "average_precision_score"])
def test_what_only_scikit_learn_does_is_refused_by_name(name):
    function = getattr(metrics, name)
    with pytest.raises(ss.InputError, match="dense"):
        function(csr_array(np.eye(2)), np.eye(2))
    with pytest.raises(ss.InputError, match="negative weights"):
        function([0, 1, 1], [1, 2, 3], sample_weight=[1, 2, -1])


def test_the_callers_arrays_are_left_alone():
    y_score, weights = np.array([0.1, -0.0, 0.9, 0.5]), np.array([1.0, 2.0, 3.0, 4.0])
    before = y_score.tobytes(), weights.tobytes()
    metrics.roc_curve([0, 1, 1, 0], y_score, sample_weight=weights)
    assert (y_score.tobytes(), weights.tobytes()) == before


@pytest.mark.parametrize(
    ("name", "options"), [("roc_auc_score", {}), ("average_precision_score", {"pos_label": "a"})]
)
@pytest.mark.slow
def test_cross_validation_in_two_processes(name, options):
    features, classes = make_classification(300, random_state=0, flip_y=0.2)
    labels = np.array(["a", "b"])[classes]

    def scores(module):
        function = getattr(module, name)
        scorer = sklearn.metrics.make_scorer(function, response_method="predict_proba", **options)
        model = LogisticRegression()
        return cross_val_score(
            model, features, labels, scoring=scorer, n_jobs=2, error_score="raise"
        )

    np.testing.assert_allclose(scores(metrics), scores(sklearn.metrics), rtol=1e-12)


@pytest.mark.slow
def test_it_warns_without_importing_scikit_learn():
    code = (
        "import sys; from scoresweep.metrics import roc_auc_score\n"
        "print(roc_auc_score([1, 1], [1, 2]), {'sklearn', 'pandas'} & set(sys.modules))"
    )
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert done.stdout == "nan set()\n"
    assert "<string>:2: UserWarning: Only one class" in done.stderr
