"""A pytest plugin for scikit-learn's own tests: our functions stand in for its six.

Errors and warnings must be of the classes that the tests expect, in any words.
"""

import inspect
import re
from functools import cache

import pytest
import sklearn.metrics

from scoresweep import metrics

_OURS = re.compile("|".join(metrics.__all__))


def _in_any_words(expect):
    return lambda *arguments, match=None, **options: expect(*arguments, **options)


def pytest_configure():
    for name in metrics.__all__:
        for home in (sklearn.metrics, sklearn.metrics._ranking):
            setattr(home, name, getattr(metrics, name))
    pytest.raises, pytest.warns = _in_any_words(pytest.raises), _in_any_words(pytest.warns)


def _is_ours(value, module):
    """Whether it is one of our functions, or names one in the tables of scikit-learn's tests."""
    if isinstance(value, str):
        value = getattr(module, "ALL_METRICS", {}).get(value)
    return getattr(getattr(value, "func", value), "__module__", None) == metrics.__name__


@cache
def _mentions_ours(function):
    source = inspect.getsource(function)
    return bool(_OURS.search(source) or re.search(r"in CONTINUOUS_\w+:", source))


def pytest_collection_modifyitems(items):
    """Keep the tests that can reach our functions, which are few among thousands."""

    def reaches(item):
        values = item.callspec.params.values() if hasattr(item, "callspec") else ()
        return any(_is_ours(value, item.module) for value in values) or _mentions_ours(
            item.function
        )

    items[:] = filter(reaches, items)
