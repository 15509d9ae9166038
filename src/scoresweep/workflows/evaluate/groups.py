"""The result of evaluating one model on each group of a log."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any

import pyarrow as pa

from scoresweep.core.scalars import listed
from scoresweep.engine.grouped_result import GroupedResult
from scoresweep.io.arrow.convert import to_arrow
from scoresweep.report.schema import EvaluationDocument
from scoresweep.stats.metrics.parser import parse_metric
from scoresweep.stats.metrics.whole_log import AREAS
from scoresweep.workflows.evaluate.document import evaluation_document
from scoresweep.workflows.evaluate.question import Question
from scoresweep.workflows.evaluate.result import Evaluation, OneModelResult

Key = tuple[Any, ...]


class Groups(OneModelResult, Mapping[Key, Evaluation]):
    """A mapping from each group's key, a tuple, to its `Evaluation`. Keys rise, and None is last.

    Rows that were dropped or left out belong to no group: `overall` accounts for them.

    >>> import scoresweep as ss
    >>> log = {"p": [0.9, 0.2, 0.4, 0.7], "y": [1, 0, 1, 0], "shop": ["a", "a", "b", "b"]}
    >>> groups = ss.evaluate(log, score="p", label="y", by="shop")
    >>> list(groups), groups.table(0.5)["recall"].to_pylist()
    ([('a',), ('b',)], [1.0, 0.0])
    """

    def __init__(self, groups: GroupedResult, question: Question) -> None:
        self._groups = groups
        self._keys = groups.keys
        self._overall = Evaluation(groups.overall, replace(question, require=(), strict=False))
        super().__init__(groups.overall, question)

    @property
    def warnings(self) -> list[str]:
        """Reasons to doubt the figures of all rows together, as sentences."""
        return self._overall.warnings

    @property
    def overall(self) -> Evaluation:
        """The result of all rows together."""
        return self._overall

    @property
    def by(self) -> tuple[str, ...]:
        """The name of each part of a key."""
        return tuple(self._keys.column_names)

    def __len__(self) -> int:
        return len(self._keys)

    def __iter__(self) -> Iterator[Key]:
        return iter(self._numbers)

    def __contains__(self, key: object) -> bool:
        return as_key(key) in self._numbers

    def __getitem__(self, key: Key) -> Evaluation:
        return Evaluation(self._groups[self._numbers[as_key(key)]])

    def table(self, threshold: float | None = None, metrics: Iterable[str] = ()) -> pa.Table:
        """Return each group's key, counts, areas, `metrics`, and confusion at `threshold`."""
        groups = self._groups
        available = groups.overall.provenance.available
        named = {name: parse_metric(name, available) for name in (*AREAS, *listed(metrics))}
        columns = groups.counts | {name: metric.of_groups(groups) for name, metric in named.items()}
        if threshold is not None:
            columns |= groups.point(threshold)
        columns |= groups.counts  # as integers, even if they are asked for as metrics
        return keyed_table(self._keys, {name: to_arrow(values) for name, values in columns.items()})

    def close(self) -> None:
        """Free the rows, and any spill files, once no group's result is held."""
        self._groups = self._groups.closed()
        self._overall.close()

    def __repr__(self) -> str:
        return f"Groups(by={self.by!r}, groups={len(self):_}, overall={self._overall!r})"

    def _answer(self, question: Question) -> EvaluationDocument:
        return evaluation_document(self._result, question, self._groups)

    @cached_property
    def _numbers(self) -> dict[Key, int]:
        return {key: number for number, key in enumerate(self._groups.key_tuples)}


def keyed_table(
    keys: pa.Table, columns: Mapping[str, pa.Array], before: Mapping[str, pa.Array] | None = None
) -> pa.Table:
    """Return groups' keys, and then columns about them."""
    before = before or {}
    # A key named like one of our columns would make both unreachable.
    taken = {*before, *columns}
    names = [f"by.{name}" if name in taken else name for name in keys.column_names]
    arrays = [*before.values(), *keys.columns, *columns.values()]
    return pa.Table.from_arrays(arrays, [*before, *names, *columns])


def as_key(key: Any) -> Key:
    """Return a group's key as a tuple, even if it was given as one value."""
    return tuple(key) if isinstance(key, tuple | list) else (key,)
