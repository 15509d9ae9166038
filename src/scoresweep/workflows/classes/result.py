"""The evaluation of many classes, and its result."""

import math
from collections.abc import Iterable, Iterator, Mapping
from copy import deepcopy
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from scoresweep.core.errors import InputError
from scoresweep.core.outputs import StrPath
from scoresweep.core.scalars import listed
from scoresweep.engine.grouped_result import key_tuples
from scoresweep.io.arrow.convert import texts, to_arrow
from scoresweep.report.schema import ChartData
from scoresweep.report.views.classes import LEAST_SHOWN, ClassesView, shown_classes
from scoresweep.workflows.classes.counts import ClassesResult
from scoresweep.workflows.classes.document import (
    class_columns,
    class_curves,
    classes_document,
    flat_classes,
    group_columns,
    precisions,
)
from scoresweep.workflows.classes.question import (
    ClassesQuestion,
    ClassQuery,
    parse_classes_metric,
    parse_of_one_class,
)
from scoresweep.workflows.evaluate.groups import Key, as_key, keyed_table
from scoresweep.workflows.evaluate.result import Evaluation
from scoresweep.workflows.result import Thresholds, WorkflowResult


class Classes(WorkflowResult, Mapping[Any, Evaluation]):
    """A mapping from each class to its `Evaluation` against the rest, in the classes' order.

    `evaluate_classes` returns one. The examples use this one:

    >>> import scoresweep as ss
    >>> result = ss.evaluate_classes(label=["a", "a", "b", "c"], predicted=["a", "b", "b", "c"])
    >>> list(result), result["a"].at(0.5).recall
    (['a', 'b', 'c'], 0.5)
    """

    def __init__(self, result: ClassesResult, question: ClassesQuestion) -> None:
        self._result = result
        self._question = question
        self._provenance = result.provenance
        self._available = result.provenance.available
        self._evaluations: dict[int, Evaluation] = {}
        self._raised: list[str] = []
        self._kept_view: ClassesView | None = None
        if question.require:
            self._view()  # so that `passed` outlives the rows

    def __len__(self) -> int:
        return len(self._result.classes)

    def __iter__(self) -> Iterator[Any]:
        return iter(self._result.classes)

    def __getitem__(self, key: Any) -> Evaluation:
        number = self._result.counts.codes.find(key)
        if number is None or number < 0:
            raise KeyError(key)
        if number not in self._evaluations:
            self._evaluations[number] = Evaluation(self._result[number])
        return self._evaluations[number]

    @property
    def rows(self) -> int:
        """The rows that were evaluated, whatever their weights."""
        return self._result.rows

    @property
    def warnings(self) -> list[str]:
        """Reasons to doubt the figures, as sentences."""
        return self._result.warnings + self._raised

    @property
    def passed(self) -> bool | None:
        """Whether all of `require` passed, or None if nothing was required."""
        return super().passed if self._question.require else None

    @cached_property
    def groups(self) -> Mapping[Key, "Classes"]:
        """With `by`, a mapping from each group's key, a tuple, to the result of its rows."""
        return _GroupsOfClasses(self._result, self._group_keys())

    def group_table(self, metrics: Iterable[str] = ()) -> pa.Table:
        """With `by`, return each group's key, its rows, the usual metrics and `metrics`."""
        keys = self._group_keys()
        columns = group_columns(self._result, listed(metrics))
        return keyed_table(keys, {name: to_arrow(values) for name, values in columns.items()})

    def matrix(self) -> pa.Table:
        """Return a row for each true class, in `label`, and a column for each predicted one.

        >>> result.matrix().to_pylist()[0]
        {'label': 'a', 'a': 1, 'b': 1, 'c': 0}
        """
        columns = map(to_arrow, np.ascontiguousarray(self._result.matrix().T))
        return keyed_table(self._keys("label"), dict(zip(map(str, self), columns, strict=True)))

    def table(self, metrics: Iterable[str] = ()) -> pa.Table:
        """Return a row for each class: its cells and rates as predicted, its areas, and `metrics`.

        >>> result.table(["fpr"]).select(["class", "precision", "fpr"]).to_pylist()[0]
        {'class': 'a', 'precision': 1.0, 'fpr': 0.0}
        """
        more = {name: parse_of_one_class(name, self._available) for name in listed(metrics)}
        columns = class_columns(self._result, more)
        columns = {name: to_arrow(values) for name, values in columns.items()}
        return keyed_table(self._keys("class"), columns)

    def metric(self, name: str) -> float:
        """Return the value of a name such as "accuracy" or "macro(roc_auc)"; NaN if undefined.

        docs/reference/metrics.md has every formula, and `to_dict` says why one is undefined.

        >>> result.metric("accuracy"), round(result.metric("macro(recall)"), 4)
        (0.75, 0.8333)
        """
        metric = parse_classes_metric(name, self._available)
        value, reason, warning = metric.measure(self._result)
        if math.isnan(value):
            warning = f"{name} is undefined: {reason}."
        if warning and warning not in self._raised:
            self._raised.append(warning)
        return float(value)

    def to_dict(self, metrics: Iterable[str] = (), require: Iterable[str] = ()) -> dict[str, Any]:
        """Return what `scoresweep classes --json` prints."""
        return deepcopy(dict(self._view_with(metrics, require).document))

    def to_flat(
        self, thresholds: Thresholds = None, metrics: Iterable[str] = ()
    ) -> dict[str, float]:
        """Return the finite figures, with each class as a prefix: `stolen/roc_auc`.

        `metrics` are of all classes. `thresholds` add each class's points against the rest.

        >>> result.to_flat()["a/recall"]
        0.5
        """
        typed = [] if thresholds is None else listed(thresholds)
        evaluations = [self[name].to_dict(typed) for name in self] if typed else []
        return flat_classes(self._view_with(metrics).document, evaluations)

    def report(self, path: StrPath, metrics: Iterable[str] = ()) -> None:
        """Write a report, in the format that the file's ending names: `.html`, `.md` or `.xml`."""
        self._write_report(path, self._view_with(metrics))

    def close(self) -> None:
        """Free the rows, and any spill files."""
        self._result.close()

    def _chart_data(self) -> ChartData:
        return ChartData(self._provenance, classes=class_curves(self._result))

    def __repr__(self) -> str:
        counts = f"classes={len(self):_}, rows={self.rows:_}"
        return f"Classes({counts}, accuracy={self.metric('accuracy'):.4f})"

    def _view(self) -> ClassesView:
        if self._kept_view is None:
            self._kept_view = ClassesView(classes_document(self._result, self._question))
        return self._kept_view

    def _view_with(self, metrics: Iterable[str], require: Iterable[str] = ()) -> ClassesView:
        question = self._question.amended(metrics, require)
        if question == self._question:
            return self._view()
        return ClassesView(classes_document(self._result, question))

    def _terminal_view(self) -> ClassesView:
        """A terminal cannot draw curves, so it gets a few points of each in a table."""
        document = self._view().document
        shown = shown_classes(document, LEAST_SHOWN)
        return ClassesView(document, precisions(self._result, shown))

    def _group_keys(self) -> pa.Table:
        if self._result.groups is None:
            raise InputError("This result has no groups. Give `by` to evaluate_classes.")
        return self._result.groups.keys

    def _keys(self, name: str) -> pa.Table:
        """Return the classes as a column: of numbers or booleans if all are alike, else of text."""
        classes = self._result.classes
        values = np.array(classes) if set(map(type, classes)) in ({bool}, {int}, {float}) else None
        if values is not None and values.dtype != object:
            return pa.Table.from_arrays([to_arrow(values)], [name])
        return pa.Table.from_arrays([texts(list(map(str, classes)))], [name])


class _GroupsOfClasses(Mapping[Key, Classes]):
    """Makes a group's result when it is asked for. A key of one column need not be a tuple."""

    def __init__(self, result: ClassesResult, keys: pa.Table) -> None:
        self._result = result
        self._numbers = {key: number for number, key in enumerate(key_tuples(keys))}

    def __len__(self) -> int:
        return len(self._numbers)

    def __iter__(self) -> Iterator[Key]:
        return iter(self._numbers)

    def __getitem__(self, key: Key) -> Classes:
        return Classes(self._result.group(self._numbers[as_key(key)]), ClassesQuestion())


def evaluate_classes(
    source: Any = None,
    *,
    label: Any,
    scores: Any = None,
    classes: Iterable[Any] | None = None,
    predicted: Any = None,
    threshold: float | Mapping[Any, float] | None = None,
    by: Any = None,
    metrics: Iterable[str] = (),
    require: Iterable[str] = (),
    strict: bool = False,
    **options: Any,
) -> Classes:
    """Evaluate up to 1,000 classes in one read: the matrix, and each class against the rest.

    Args:
        source: As for `evaluate`. Without one, the columns below are arrays.
        label: The column of true classes. Lists of classes, a 2-D array of 0 and 1, or a list of
            columns of 0 and 1, give each row several labels.
        scores: A list of columns, each named after its class; a mapping from class to column; or
            one column of lists or maps, or a 2-D array.
        classes: The classes, in the order of their scores. For lists, by default 0, 1, 2...
        predicted: The column of predicted classes. By default it is the class with the highest
            score, the first among equals.
        threshold: Where each of several labels is flagged; by default 0.5. A mapping gives each
            its own.
        by: Columns whose groups are each evaluated too, in the same read.
        metrics: More metrics for `to_dict` and `report` to show, such as "log_loss".
        require: Requirements, such as "macro(f1) >= 0.8", which decide `passed`.
        strict: Also fail a check that could not be judged.
        options: Those of `evaluate` that choose and weigh rows, read files or set resources.

    >>> import scoresweep as ss
    >>> scores = [[0.7, 0.2, 0.1], [0.4, 0.5, 0.1], [0.2, 0.6, 0.2], [0.1, 0.1, 0.8]]
    >>> result = ss.evaluate_classes(label=[0, 0, 1, 2], scores=scores)
    >>> result.metric("accuracy"), result[0].roc_auc
    (0.75, 1.0)
    """
    columns = {"label": label, "scores": scores, "classes": classes, "predicted": predicted}
    query = ClassQuery(source, {**columns, "threshold": threshold, "by": by, **options})
    question = ClassesQuestion(strict=strict).amended(metrics, require)
    question.check(query.available)
    return Classes(query.run(), question)
