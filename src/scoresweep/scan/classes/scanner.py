"""A scan whose targets are the classes, each against the rest."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from scoresweep.core.errors import InputError
from scoresweep.core.options import Options
from scoresweep.core.provenance import Provenance
from scoresweep.core.score_scale import ScoreScale
from scoresweep.io.arrow.convert import Mask, either, nans
from scoresweep.io.arrow.text import NULL_WORDS
from scoresweep.io.arrow.types import is_list, kind_of
from scoresweep.io.source import Chunk, ReadOptions, Source, batch_rows
from scoresweep.kernels import classes as kernels
from scoresweep.kernels.jit import frozen
from scoresweep.scan import refusals
from scoresweep.scan.batch import Batch, TargetValues
from scoresweep.scan.classes import lists
from scoresweep.scan.classes.arguments import ClassColumns
from scoresweep.scan.classes.codes import (
    MOST_CLASSES,
    NO_CLASS,
    ClassCodes,
    ClassCounts,
    ClassStats,
    PairCounter,
    in_order,
)
from scoresweep.scan.column_roles import Target
from scoresweep.scan.columns import numeric
from scoresweep.scan.columns.label_text import canonical
from scoresweep.scan.columns.labels import check_label_type
from scoresweep.scan.columns.temporal import Times
from scoresweep.scan.outcomes import Marks
from scoresweep.scan.scanner import Scanner
from scoresweep.scan.stats import ScanStats, total

Array = NDArray[Any]

THRESHOLD = 0.5
_ADVICE = {
    list: "Give it a score, as in {class: column} (--score CLASS=COL)",
    str: "Name the classes in the order of their scores, with classes (--class)",
    type(None): "Add it to classes (--class)",
}


class ClassScanner(Scanner):
    """With only hard predictions it has no target, and its counts are all that there is."""

    counts: ClassCounts
    """Set by `finish`, as is `provenance`."""
    provenance: Provenance

    def __init__(self, columns: ClassColumns, options: Options, threads: int = 1) -> None:
        self._columns = columns
        self._class_columns = [*dict.fromkeys(filter(None, (columns.label, columns.predicted)))]
        self._peeked: tuple[list[Chunk], Iterator[Chunk]] | None = None
        models = options.score or options.predicted
        super().__init__(options, [Target(each, columns.label) for each in models], threads)
        self._names = tuple(dict.fromkeys([*self._names, *self._class_columns]))
        self._multilabel = self._has_lists(columns.label)
        self._check_predicted()
        self._indicators = {
            name: width
            for name in self._class_columns
            if self._multilabel and (width := self._first(name, lists.indicator_width))
        }
        if len(self._indicators) < len(self._class_columns):  # [0, 1] is then two classes too
            self._indicators = {
                n: w for n, w in self._indicators.items() if w > 2 or self._is_fixed(n)
            }
        classes, self._scored = self._find_scores()
        if classes is None and self._indicators:
            classes = list(range(max(self._indicators.values())))
        advice = f"{_ADVICE[type(columns.scores)]}, or leave its rows out with where (--where)."
        self._classes = ClassCodes(classes, advice)
        self.score_dtypes = tuple(
            np.dtype(np.float64 if kind == "float64" else np.float32) for _, kind in self._scored
        )
        self.has_ids = not self._multilabel
        typed = THRESHOLD if columns.threshold is None else columns.threshold
        self._thresholds = [np.float64(ScoreScale(k).rounded(typed)) for _, k in self._scored]
        self.threshold = float(typed) if self._multilabel and not columns.predicted else None
        if columns.threshold is not None and self.threshold is None:
            raise InputError(
                "threshold (--threshold) is for the scores of rows with several labels. Here the "
                "predicted class is the one with the highest score, or that of predicted "
                "(--predicted). Leave it out."
            )

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_peeked": None}

    def _open(self, given: Any, options: ReadOptions) -> Source:
        labels, scores = frozenset(self._class_columns), self._columns.scores
        whole = frozenset([scores] if isinstance(scores, str) else [])
        named = set(map(str, self._columns.classes or ()))
        own = replace(
            options,
            names=tuple(dict.fromkeys([*options.names, *self._class_columns])),
            labels=labels,
            lists=labels | whole,
            convertible=options.convertible - labels,
            null_labels=tuple(word for word in NULL_WORDS if word not in named),
        )
        return super()._open(given, own)

    def _check_targets(self) -> tuple[str, ...]:
        for name in self._class_columns:
            if not self._has_lists(name):
                check_label_type(name, self._source)
        return ("float64",) * len(self._roles.models)  # `_scored` has each class's own

    def _has_lists(self, name: str) -> bool:
        kinds = [each for each in self._source.all_types(name) if kind_of(each) != "null"]
        plain = ("null", "bool", "integer", "float", "text", "binary")
        return bool(kinds) and all(is_list(k) and kind_of(k.value_type) in plain for k in kinds)

    def _is_fixed(self, name: str) -> bool:
        return any(isinstance(k, pa.FixedSizeListType) for k in self._source.all_types(name))

    def _check_predicted(self) -> None:
        label, predicted = self._columns.label, self._columns.predicted
        if predicted and self._has_lists(predicted) != self._multilabel:
            several, one = (label, predicted) if self._multilabel else (predicted, label)
            raise InputError(
                f"Column {several!r} holds a list in each row, and {one!r} one class. Give both in "
                "one form. A score for each class goes in scores (--score)."
            )

    def _find_scores(self) -> tuple[list[Any] | None, list[tuple[str, str]]]:
        """Return the classes if they can be known, and the name and type of each one's scores."""
        source, (classes, name, *_) = self._source, self._columns
        if not isinstance(name, str):
            return classes, [
                (each, numeric.float_type(each, "score", source)) for each in name or ()
            ]
        kinds = {k: file for k, file in source.types[name].items() if kind_of(k) != "null"}
        if name in source.untyped or not all(map(lists.score_types, kinds)):
            raise InputError(
                f"Column {name!r} of {source.name} holds one value in each row, not a list or a "
                "map. Name a column for each class (--score, repeated); for one score, use "
                "`evaluate` (scoresweep eval)."
            )
        items = f"{name}[]"
        source.types[items] = {t: file for k, file in kinds.items() for t in lists.score_types(k)}
        kind = numeric.float_type(items, "score", source)
        classes = classes or self._first(name, lists.first_classes)
        if classes is None and self.fragments:
            raise InputError(
                f"The first rows of {source.name} have no {name!r}, so the classes are not known. "
                "Name them with classes (--class)."
            )
        return classes, [(f"{name}[{each}]", kind) for each in classes or ()]

    def _first(self, name: str, question: Any) -> Any:
        """Ask the first chunk that has a value in a column. A stream's is kept, to be read."""
        if not self.fragments:
            return None
        held, rest = self._peeked = self._peeked or ([], super()._chunks(0))
        while not (found := [c for c in held if c.columns[name].null_count < c.rows]):
            if (chunk := next(rest, None)) is None:
                return None
            held.append(chunk)
        return question(found[0], name)

    def _chunks(self, fragment: int) -> Iterator[Chunk]:
        if fragment == 0 and self._peeked:
            chunks: Iterator[Chunk] = chain(*self._peeked)
            self._peeked = None
        else:
            chunks = super()._chunks(fragment)
        wide = bool(self._scored) or self._multilabel
        size = batch_rows(len(self._classes) or MOST_CLASSES) if wide else None
        for chunk in chunks:
            yield from [chunk] if size is None else chunk.slices(size)

    def _measure(
        self, chunk: Chunk, times: Times | None, stats: ScanStats
    ) -> tuple[Batch, Mask | None]:
        if stats.classes is None:
            stats.classes = ClassStats(ClassCodes() if self._classes.is_open else None)
        own: ClassStats = stats.classes
        codes = self._classes if own.codes is None else own.codes
        gaps: dict[str, Mask | None] = {}
        blocks, labels = self._read_scores(chunk, gaps), {}
        for name in self._class_columns:
            labels[name], gaps[name] = self._read_classes(chunk, name, codes)
        true, predicted = labels[self._columns.label], labels.get(self._columns.predicted or "")
        lines = [line for block in blocks for line in block]
        ranks = sums = None
        if self._multilabel:
            if predicted is None:
                predicted = np.array([s >= t for s, t in zip(lines, self._thresholds, strict=True)])
            # The predicted ones may have brought new classes.
            true = np.pad(true, [(0, len(predicted) - len(true)), (0, 0)])
            positives = true
        else:
            positives = true == np.arange(len(lines), dtype=np.int16)[:, None]
            if blocks:
                sums, (best, *ranks) = _ranked(blocks, true)
                predicted = best if predicted is None else predicted
        if isinstance(whole := self._columns.scores, str) and (
            sums is None or nans(sums) is not None
        ):
            for block in blocks:
                if (gap := nans(block)) is not None:
                    gaps[whole] = either(gaps.get(whole), np.asarray(gap.any(axis=0)))
        columns, keep = self._shared_columns(chunk, times, gaps, Marks(), None, stats)
        assert predicted is not None

        def kept(values: Any) -> Any:
            return values if keep is None or values is None else values[..., keep]

        weight = kept(columns.get("weight"))
        if self._multilabel:
            _count_sets(own, kept(true), kept(predicted), weight)
        else:
            own.cells.count(kept(true), kept(predicted), weight)
            columns = columns | {"class": true}
        if ranks is not None and sums is not None:
            own.ranks.count(kept(ranks[0]), kept(ranks[1]), weight)
            with np.errstate(over="ignore"):
                own.off_one += float(np.abs(kept(sums) - 1).sum())
        targets = tuple(map(TargetValues, lines, positives.view(np.uint8)))
        return Batch(targets, columns if targets else {"class": np.empty(chunk.rows, bool)}), keep

    def _read_scores(self, chunk: Chunk, gaps: dict[str, Mask | None]) -> list[Array]:
        """Return blocks with a line for each class. The gaps of a column of lists are NaN."""
        if isinstance(names := self._columns.scores, str):
            return lists.read_blocks(chunk, names, self._classes, self.score_dtypes[0])
        blocks = []
        for name, dtype in zip(names or (), self.score_dtypes, strict=True):
            scores, gaps[name] = numeric.read_scores(chunk, name, dtype)
            blocks.append(scores[None])
        return blocks

    def _read_classes(
        self, chunk: Chunk, name: str, codes: ClassCodes
    ) -> tuple[Array, Mask | None]:
        """Return each row's class, or for several labels a line for each class; and the gaps."""
        if name in self._indicators:
            return lists.read_indicators(chunk, name, len(codes))
        if self._multilabel:
            return lists.read_sets(chunk, name, codes)
        numbers = codes.encode(chunk.columns[name], name, chunk.place)
        return numbers, numbers == NO_CLASS if numbers.min() == NO_CLASS else None

    def finish(self, all_stats: Sequence[ScanStats]) -> list[Provenance]:
        if not self._drop and (stats := total(all_stats)).missing:
            error = refusals.missing_values(stats, replace(self._roles, targets=()), ())
            in_text = self._source.untyped & {*self._class_columns} & stats.missing.keys()
            hint = " If a cell such as NA is a class, name the classes (--class)."
            raise InputError(f"{error}{hint * bool(in_text)}")
        shared, *_ = super().finish(all_stats)
        self.counts = self._added_up(all_stats)
        classes = self.counts.codes.classes
        alike = _spelt_alike(classes) if self._classes.is_open else []
        self.provenance = shared = replace(shared, warnings=(*shared.warnings, *alike))
        return [
            replace(shared, score=name, score_type=kind, positive=str(canonical(each)))
            for each, (name, kind) in zip(classes, self._scored, strict=False)
        ]

    def _added_up(self, all_stats: Sequence[ScanStats]) -> ClassCounts:
        codes, cells, ranks = self._classes, PairCounter(), PairCounter()
        parts: list[ClassStats] = [each.classes for each in all_stats if each.rows and each.classes]
        for own in parts:
            part = own.cells.total()
            cells.add(part if own.codes is None else part.renumbered(codes.adopt(own.codes)))
            if own.ranks:
                ranks.add(own.ranks.total())
        counted = cells.total()
        if codes.is_open:
            # A value that only left-out rows had is no class.
            used = np.setdiff1d(np.union1d(counted.first, counted.second), [NO_CLASS])
            untyped = bool(self._source.untyped & {*self._class_columns})
            classes, order = in_order([codes.classes[each] for each in used], untyped)
            if not classes:
                raise InputError(
                    f"Every list in {self._columns.label!r} is empty: there is no class."
                )
            numbers = np.zeros(len(codes), np.int16)
            numbers[used[order]] = np.arange(len(order))
            codes, counted = (
                ClassCodes(classes[each] for each in order),
                counted.renumbered(numbers),
            )
        off_one = sum(own.off_one for own in parts) / sum(each.rows for each in all_stats)
        ranked = ranks.total() if ranks else None
        return ClassCounts(codes, self._multilabel, counted, ranked, off_one)


def _ranked(blocks: list[Array], true: Array) -> tuple[Array, Array]:
    """Return each row's sum; and its best class, and those above and level with its true one."""
    own, floats = np.zeros(len(true)), np.zeros((2, len(true)))
    wholes, floats[0] = np.zeros((3, len(true)), np.int16), -np.inf
    firsts = np.cumsum([0, *map(len, blocks[:-1])]).tolist()
    blocks = list(map(frozen, blocks))
    for first, block in zip(firsts, blocks, strict=True):
        kernels.own_scores(block, first, true, own)
    for first, block in zip(firsts, blocks, strict=True):
        kernels.rank(block, first, own, floats, wholes)
    return floats[1], wholes


def _count_sets(own: ClassStats, true: Mask, flagged: Mask, weight: Array | None) -> None:
    classes, rows = np.nonzero(true | flagged)
    cells = (np.where(each[classes, rows], classes, NO_CLASS) for each in (true, flagged))
    own.cells.count(next(cells), next(cells), None if weight is None else weight[rows])
    wrong = (true != flagged).any(axis=0)
    own.ranks.count(wrong, np.ones(len(wrong), np.int16), weight)


def _spelt_alike(classes: list[Any]) -> list[str]:
    for key, count in Counter(map(canonical, classes)).items():
        if count > 1:
            alike = " and ".join(repr(each) for each in classes if canonical(each) == key)
            return [
                f"{alike} count as different classes. If they are one, name each class once with "
                "classes (--class)."
            ]
    return []
