"""A scan whose targets are the classes, each against the rest."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import chain
from typing import Any, NamedTuple, TypeVar

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from scoresweep.core.errors import InputError
from scoresweep.core.options import Options
from scoresweep.core.provenance import Provenance
from scoresweep.core.score_scale import ScoreScale
from scoresweep.io.arrow.convert import Mask, either, nans
from scoresweep.io.arrow.key_map import SpillLimit
from scoresweep.io.arrow.text import NULL_WORDS
from scoresweep.io.arrow.types import is_list, kind_of
from scoresweep.io.source import Chunk, ReadOptions, Source, batch_rows
from scoresweep.kernels import classes as kernels
from scoresweep.scan import refusals
from scoresweep.scan.batch import Batch, TargetValues
from scoresweep.scan.classes import lists
from scoresweep.scan.classes.arguments import ClassColumns
from scoresweep.scan.classes.codes import (
    MOST_CLASSES,
    NO_CLASS,
    ClassCodes,
    in_order,
)
from scoresweep.scan.classes.counts import ClassCounts, ClassStats, PairCounter, PairSums
from scoresweep.scan.column_roles import Target
from scoresweep.scan.columns import numeric
from scoresweep.scan.columns.label_text import canonical
from scoresweep.scan.columns.labels import check_label_type
from scoresweep.scan.columns.temporal import Times
from scoresweep.scan.outcomes import Marks
from scoresweep.scan.scanner import Gaps, Scanner
from scoresweep.scan.stats import ScanStats, total

Array = NDArray[Any]

Answer = TypeVar("Answer")

_DEFAULT_THRESHOLD = 0.5


class _Ranks(NamedTuple):
    """What each row's scores say across the classes."""

    sums: Array
    best: Array
    """The first class with the highest score."""
    above: Array
    """How many classes score above the true one."""
    level: Array
    """How many score the same as the true one, itself included."""


class ClassScanner(Scanner):
    """With only hard predictions it has no target, and its counts are all that there is."""

    counts: ClassCounts
    """Set by `finish`, as is `provenance`."""
    provenance: Provenance

    def __init__(
        self,
        columns: ClassColumns,
        options: Options,
        threads: int = 1,
        query_limit: SpillLimit | None = None,
    ) -> None:
        self._columns = columns
        self._class_columns = [columns.label]
        if columns.predicted and columns.predicted != columns.label:
            self._class_columns.append(columns.predicted)
        self._peeked: tuple[list[Chunk], Iterator[Chunk]] | None = None
        """The first fragment's chunks that have been looked at, and the rest of them."""
        models = options.score or options.predicted
        targets = [Target(model, columns.label) for model in models]
        super().__init__(options, targets, threads, query_limit)
        self._names = tuple(dict.fromkeys([*self._names, *self._class_columns]))
        self._multilabel = self._has_lists(columns.label)
        self._check_predicted()
        self._indicators = self._find_indicators()
        classes, self._score_columns = self._find_scores()
        if classes is None and self._indicators:
            classes = list(range(max(self._indicators.values())))
        self._classes = ClassCodes(classes, _advice_for_new_class(columns))
        score_types = [score_type for _, score_type in self._score_columns]
        self.score_dtypes = tuple(map(numeric.dtype_of, score_types))
        self.has_ids = not self._multilabel
        threshold = _DEFAULT_THRESHOLD if columns.threshold is None else columns.threshold
        self._thresholds = [
            np.float64(ScoreScale(score_type).rounded(threshold)) for score_type in score_types
        ]
        self.threshold = float(threshold) if self._multilabel and not columns.predicted else None
        if columns.threshold is not None and self.threshold is None:
            raise InputError(
                "threshold (--threshold) is for the scores of rows with several labels. Here the "
                "predicted class is the one with the highest score, or that of predicted "
                "(--predicted). Leave it out."
            )

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_peeked": None}

    def _open(self, given: Any, options: ReadOptions) -> Source:
        labels = frozenset(self._class_columns)
        scores = self._columns.scores
        named_classes = set(map(str, self._columns.classes or ()))
        options = replace(
            options,
            names=tuple(dict.fromkeys([*options.names, *self._class_columns])),
            labels=labels,
            lists=labels | {scores} if isinstance(scores, str) else labels,
            convertible=options.convertible - labels,
            null_labels=tuple(word for word in NULL_WORDS if word not in named_classes),
        )
        return super()._open(given, options)

    def _check_targets(self) -> tuple[str, ...]:
        for name in self._class_columns:
            if not self._has_lists(name):
                check_label_type(name, self._source)
        return ("float64",) * len(self._roles.models)  # `_find_scores` gives the real types

    def _has_lists(self, name: str) -> bool:
        """Whether a column holds lists of single values, in every file."""
        kinds = [kind for kind in self._source.all_types(name) if kind_of(kind) != "null"]
        scalars = ("null", "bool", "integer", "float", "text", "binary")
        return bool(kinds) and all(
            is_list(kind) and kind_of(kind.value_type) in scalars for kind in kinds
        )

    def _has_fixed_size(self, name: str) -> bool:
        return any(isinstance(kind, pa.FixedSizeListType) for kind in self._source.all_types(name))

    def _find_indicators(self) -> dict[str, int]:
        """Return the columns whose lists hold a 0 or a 1 for each class, with their lengths."""
        if not self._multilabel:
            return {}
        widths = {
            name: width
            for name in self._class_columns
            if (width := self._ask_first_chunk(name, lists.indicator_width))
        }
        if len(widths) == len(self._class_columns):
            return widths
        # Beside a column of lists of classes, [0, 1] is a list of two classes too.
        return {
            name: width for name, width in widths.items() if width > 2 or self._has_fixed_size(name)
        }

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
        source = self._source
        classes = self._columns.classes
        scores = self._columns.scores
        if not isinstance(scores, str):
            names = scores or []
            return classes, [(name, numeric.float_type(name, "score", source)) for name in names]
        kinds = {
            kind: file for kind, file in source.types[scores].items() if kind_of(kind) != "null"
        }
        if scores in source.untyped or not all(map(lists.score_types, kinds)):
            raise InputError(
                f"Column {scores!r} of {source.name} holds one value in each row, not a list or a "
                "map. Name a column for each class (--score, repeated); for one score, use "
                "`evaluate` (scoresweep eval)."
            )
        # The items get a name of their own, so that their types are checked like a column's.
        items = f"{scores}[]"
        source.types[items] = {
            item_type: file for kind, file in kinds.items() for item_type in lists.score_types(kind)
        }
        score_type = numeric.float_type(items, "score", source)
        classes = classes or self._ask_first_chunk(scores, lists.first_classes)
        if classes is None and self.fragments:
            raise InputError(
                f"The first rows of {source.name} have no {scores!r}, so the classes are not "
                "known. Name them with classes (--class)."
            )
        return classes, [(f"{scores}[{value}]", score_type) for value in classes or ()]

    def _ask_first_chunk(self, name: str, ask: Callable[[Chunk, str], Answer]) -> Answer | None:
        """Ask the first chunk that has a value in a column.

        The chunks up to it are kept for the scan, since a stream can be read only once.
        """
        if not self.fragments:
            return None
        if self._peeked is None:
            self._peeked = [], super()._chunks(0)
        held, rest = self._peeked
        for chunk in held:
            if chunk.columns[name].null_count < chunk.rows:
                return ask(chunk, name)
        for chunk in rest:
            held.append(chunk)
            if chunk.columns[name].null_count < chunk.rows:
                return ask(chunk, name)
        return None

    def _chunks(self, fragment: int) -> Iterator[Chunk]:
        if fragment == 0 and self._peeked:
            chunks: Iterator[Chunk] = chain.from_iterable(self._peeked)
            self._peeked = None
        else:
            chunks = super()._chunks(fragment)
        if not (self._score_columns or self._multilabel):
            yield from chunks
            return
        # A row takes room for each class, so a batch gets fewer rows.
        size = batch_rows(len(self._classes) or MOST_CLASSES)
        for chunk in chunks:
            yield from chunk.slices(size)

    def _labelled_target(self, batch: Batch) -> None:
        """No class is the positive one."""

    def _convert(
        self, chunk: Chunk, times: Times | None, stats: ScanStats
    ) -> tuple[Batch, Mask | None]:
        if stats.classes is None:
            stats.classes = ClassStats(ClassCodes() if self._classes.is_open else None)
        class_stats = stats.classes
        codes = self._classes if class_stats.codes is None else class_stats.codes
        gaps: Gaps = {}
        blocks = self._read_scores(chunk, gaps)
        class_scores = [line for block in blocks for line in block]
        labels = {}
        for name in self._class_columns:
            labels[name], gaps[name] = self._read_classes(chunk, name, codes)
        true = labels[self._columns.label]
        predicted = labels[self._columns.predicted] if self._columns.predicted else None
        ranks = None
        if self._multilabel:
            if predicted is None:
                limits = zip(class_scores, self._thresholds, strict=True)
                predicted = np.array([scores >= threshold for scores, threshold in limits])
            # The predictions may have brought new classes, which no row truly has.
            true = np.pad(true, [(0, len(predicted) - len(true)), (0, 0)])
            positives = true
        else:
            positives = true == np.arange(len(class_scores), dtype=np.int16)[:, None]
            if blocks:
                ranks = _rank(blocks, true)
                predicted = ranks.best if predicted is None else predicted
        assert predicted is not None
        # A missing score makes its row's sum NaN, so sums that are all numbers spare the search.
        if ranks is None or nans(ranks.sums) is not None:
            self._note_gaps_in_lists(blocks, gaps)
        columns, usable = self._shared_columns(chunk, times, gaps, Marks(), None, stats)

        weight = _only(columns["weight"], usable) if "weight" in columns else None
        if self._multilabel:
            _count_sets(class_stats, _only(true, usable), _only(predicted, usable), weight)
        else:
            class_stats.cells.count(_only(true, usable), _only(predicted, usable), weight)
            columns = columns | {"class": true}
        if ranks is not None:
            class_stats.ranks.count(_only(ranks.above, usable), _only(ranks.level, usable), weight)
            with np.errstate(over="ignore"):
                class_stats.off_one += float(np.abs(_only(ranks.sums, usable) - 1).sum())
        targets = tuple(map(TargetValues, class_scores, positives.view(np.uint8)))
        if not targets:
            columns = {"class": np.empty(chunk.rows, bool)}  # it only gives the batch its length
        return Batch(targets, columns), usable

    def _note_gaps_in_lists(self, blocks: list[Array], gaps: Gaps) -> None:
        """Where one column has all the scores, a row that lacks any of them lacks that column."""
        name = self._columns.scores
        if isinstance(name, str):
            for block in blocks:
                if (gap := nans(block)) is not None:
                    gaps[name] = either(gaps.get(name), np.asarray(gap.any(axis=0)))

    def _read_scores(self, chunk: Chunk, gaps: Gaps) -> list[Array]:
        """Return blocks with a line for each class. The gaps of a column of lists are NaN."""
        names = self._columns.scores
        if isinstance(names, str):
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
        if not self._drop:
            self._refuse_missing_values(total(all_stats))
        shared = super().finish(all_stats)[0]
        self.counts = self._added_up(all_stats)
        classes = self.counts.codes.classes
        if self._classes.is_open:
            shared = replace(
                shared, warnings=(*shared.warnings, *_spelt_alike(classes, self.counts.cells))
            )
        self.provenance = shared
        return [
            replace(shared, score=name, score_type=score_type, positive=str(canonical(value)))
            for value, (name, score_type) in zip(classes, self._score_columns, strict=False)
        ]

    def _refuse_missing_values(self, stats: ScanStats) -> None:
        if not stats.missing:
            return
        # With no targets, the message suggests no option that `evaluate_classes` lacks.
        message = str(refusals.missing_values(stats, replace(self._roles, targets=()), ()))
        if self._source.untyped & set(self._class_columns) & stats.missing.keys():
            message += " If a cell such as NA is a class, name the classes (--class)."
        raise InputError(message)

    def _added_up(self, all_stats: Sequence[ScanStats]) -> ClassCounts:
        codes = self._classes
        cell_counter = PairCounter()
        rank_counter = PairCounter()
        parts = [stats.classes for stats in all_stats if stats.rows and stats.classes]
        for part in parts:
            cells = part.cells.total()
            if part.codes is not None:
                cells = cells.renumbered(codes.adopt(part.codes))
            cell_counter.add(cells)
            if part.ranks:
                rank_counter.add(part.ranks.total())
        cells = cell_counter.total()
        if codes.is_open:
            codes, cells = self._sorted_classes(cells)
        ranks = rank_counter.total() if rank_counter else None
        off_one = sum(part.off_one for part in parts) / sum(stats.rows for stats in all_stats)
        return ClassCounts(codes, self._multilabel, cells, ranks, off_one)

    def _sorted_classes(self, cells: PairSums) -> tuple[ClassCodes, PairSums]:
        """Number the classes that were read in their sorted order, and the cells to match."""
        # A value that only left-out rows had is no class.
        used = np.setdiff1d(np.union1d(cells.first, cells.second), [NO_CLASS])
        untyped = bool(self._source.untyped & set(self._class_columns))
        classes, order = in_order([self._classes.classes[number] for number in used], untyped)
        if not classes:
            raise InputError(f"Every list in {self._columns.label!r} is empty: there is no class.")
        new_numbers = np.zeros(len(self._classes), np.int16)
        new_numbers[used[order]] = np.arange(len(order))
        return ClassCodes(classes[place] for place in order), cells.renumbered(new_numbers)


def _advice_for_new_class(columns: ClassColumns) -> str:
    """Say what to do about a label that is none of the classes."""
    if columns.scores is None:
        remedy = "Add it to classes (--class)"
    elif isinstance(columns.scores, str):
        remedy = "Name the classes in the order of their scores, with classes (--class)"
    else:
        remedy = "Give it a score, as in {class: column} (--score CLASS=COL)"
    return f"{remedy}, or leave its rows out with where (--where)."


def _only(values: Array, usable: Mask | None) -> Array:
    """Select the usable rows, which lie along the last axis."""
    return values if usable is None else values[..., usable]


def _rank(blocks: list[Array], true: Array) -> _Ranks:
    """Rank each row's true class among the scores, which come in blocks of classes."""
    rows = len(true)
    first_classes = np.cumsum([0, *map(len, blocks[:-1])]).tolist()
    true_scores = np.zeros(rows)
    for first, block in zip(first_classes, blocks, strict=True):
        kernels.own_scores(block, first, true, true_scores)
    floats = np.zeros((2, rows))  # the highest score, and the sum
    floats[0] = -np.inf
    integers = np.zeros((3, rows), np.int16)
    for first, block in zip(first_classes, blocks, strict=True):
        kernels.rank(block, first, true_scores, floats, integers)
    return _Ranks(sums=floats[1], best=integers[0], above=integers[1], level=integers[2])


def _count_sets(stats: ClassStats, true: Mask, flagged: Mask, weight: Array | None) -> None:
    """Count rows with several labels, as `ClassCounts` describes."""
    classes, rows = np.nonzero(true | flagged)
    stats.cells.count(
        np.where(true[classes, rows], classes, NO_CLASS),
        np.where(flagged[classes, rows], classes, NO_CLASS),
        None if weight is None else weight[rows],
    )
    wrong = (true != flagged).any(axis=0)
    stats.ranks.count(wrong, np.ones(len(wrong), np.int16), weight)


def _spelt_alike(classes: list[Any], cells: PairSums) -> list[str]:
    """Check the classes that `evaluate` would take for one label.

    Where the labels have both spellings, they may well be two classes, as among letters.
    """
    labelled = set(cells.first.tolist())
    numbers_by_key = defaultdict(list)
    for number, value in enumerate(classes):
        numbers_by_key[canonical(value)].append(number)
    warnings = []
    for numbers in numbers_by_key.values():
        if len(numbers) == 1:
            continue
        alike = " and ".join(repr(classes[number]) for number in numbers)
        if labelled.issuperset(numbers):
            warnings.append(
                f"{alike} count as different classes. If they are one, name each class once with "
                "classes (--class)."
            )
        elif labelled.intersection(numbers):
            raise InputError(
                f"The predictions spell a class otherwise than the labels: {alike}. Name the "
                "classes (--class), with one of these if they are one, and else with each."
            )
    return warnings[:1]
