"""A scan whose targets are the classes, each against the rest."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain, repeat
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from scoresweep.core.errors import InputError
from scoresweep.core.options import Options
from scoresweep.core.provenance import Provenance
from scoresweep.core.scalars import DEFAULT_THRESHOLD
from scoresweep.core.score_scale import ScoreScale
from scoresweep.io.arrow.convert import Mask, either, nans
from scoresweep.io.arrow.key_encoder import KeyEncoder
from scoresweep.io.arrow.key_map import SpillLimit
from scoresweep.io.arrow.text import NULL_WORDS
from scoresweep.io.arrow.types import class_fields, is_list, kind_of
from scoresweep.io.source import Chunk, ReadOptions, Source, batch_rows
from scoresweep.scan import refusals
from scoresweep.scan.batch import Batch, TargetValues
from scoresweep.scan.classes import counting, doubts, lists
from scoresweep.scan.classes.arguments import ClassColumns, Names, column_names
from scoresweep.scan.classes.codes import (
    MOST_CLASSES,
    NO_CLASS,
    ClassCodes,
    are_numbers,
    class_key,
    in_order,
    listing,
)
from scoresweep.scan.classes.counts import ClassCounts, ClassStats, add_up
from scoresweep.scan.column_roles import Target
from scoresweep.scan.columns import numeric
from scoresweep.scan.columns.label_text import canonical
from scoresweep.scan.columns.labels import IgnoredLabels, check_label_type
from scoresweep.scan.columns.temporal import Times
from scoresweep.scan.gaps import Gaps
from scoresweep.scan.outcomes import Marks
from scoresweep.scan.scanner import Scanner
from scoresweep.scan.stats import ScanStats, total

Array = NDArray[Any]

Answer = TypeVar("Answer")


class ClassScanner(Scanner):
    """With only hard predictions it has no target, and its counts are all that there is."""

    counts: ClassCounts
    """Set by `finish`, as are `provenance` and `counted_groups`."""
    provenance: Provenance
    counted_groups: KeyEncoder | None
    """With `by`, the keys of the groups in `counts`."""

    def __init__(
        self,
        columns: ClassColumns,
        options: Options,
        threads: int = 1,
        query_limit: SpillLimit | None = None,
    ) -> None:
        self._columns = columns
        label_columns = column_names(columns.label)
        self._class_columns = [*label_columns, *column_names(columns.predicted)]
        self._ignored_classes = IgnoredLabels(options.ignore, class_key)
        self._peeked: tuple[list[Chunk], Iterator[Chunk]] | None = None
        """The first fragment's chunks that have been looked at, and the rest of them."""
        models = options.score or options.predicted
        targets = [Target(model, label_columns[0]) for model in models]
        super().__init__(options, targets, threads, query_limit)
        self._ignored = self._ignored_classes
        self._names = tuple(dict.fromkeys([*self._names, *self._class_columns]))
        self._multilabel = self._has_several(columns.label)
        self._check_predicted()
        self._indicators = self._find_indicators()
        classes, self._score_columns = self._find_scores()
        if classes is None and self._indicators:
            classes = list(range(max(self._indicators.values())))
        self._classes = ClassCodes(classes, _advice_for_new_class(columns))
        self._binary = ClassCodes([0, 1], "Each of several labels is a column of 0 and 1.")
        score_types = [score_type for _, score_type in self._score_columns]
        self.score_dtypes = tuple(map(numeric.dtype_of, score_types))
        self.has_ids = not self._multilabel
        if not score_types:
            self.groups = None  # The engine has no rows to put in groups.

        self.threshold = self._typed_threshold()
        """Where several labels are flagged: one number, or one for each class."""
        typed = self.threshold if isinstance(self.threshold, list) else repeat(self.threshold)
        self._thresholds = [
            np.float64(ScoreScale(score_type).rounded(threshold))
            for score_type, threshold in zip(score_types, typed, strict=False)
            if threshold is not None
        ]

        has_indicators = isinstance(columns.label, list) or columns.label in self._indicators
        self._check_label_options(has_indicators)
        self._allows_unknown = has_indicators and (self._drop or columns.keeps_unlabelled)
        recorded = {**self._provenance.options, "label": ", ".join(label_columns)}
        if self._allows_unknown and score_types:
            self.has_unknown = True
            recorded["missing_label"] = "unknown"
        self._provenance = replace(self._provenance, options=recorded)

    def _typed_threshold(self) -> float | list[float] | None:
        threshold = self._columns.threshold
        if not self._multilabel or self._columns.predicted:
            if threshold is not None:
                raise InputError(
                    "threshold (--threshold) is for the scores of rows with several labels. Here "
                    "the predicted class is the one with the highest score, or that of predicted "
                    "(--predicted). Leave it out."
                )
            return None
        if threshold is None:
            return DEFAULT_THRESHOLD
        if not isinstance(threshold, Mapping):
            return float(ScoreScale().rounded(threshold))
        by_number = {self._classes.find(name): value for name, value in threshold.items()}
        numbers = range(len(self._classes))
        if len(threshold) != len(numbers) or by_number.keys() != set(numbers):
            raise InputError(
                f"threshold (--threshold) names {listing(list(threshold))}, but the classes are "
                f"{listing(self._classes.classes)}. Give one for each class, or one for all."
            )
        return [float(ScoreScale().rounded(by_number[number])) for number in numbers]

    def _check_label_options(self, has_indicators: bool) -> None:
        if self._ignored and self._multilabel:
            raise InputError(
                "ignore (--ignore) is for rows with one label. With several, make such a value "
                'null, and pass missing_label="unknown" (--missing-label unknown).'
            )
        if self._columns.keeps_unlabelled and not has_indicators:
            raise InputError(
                "missing_label (--missing-label) is for several labels that are each 0 or 1. To "
                'leave out the rows that have no class, pass missing="drop" (--missing drop).'
            )

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_peeked": None}

    def _open(self, given: Any, options: ReadOptions) -> Source:
        labels = frozenset(self._class_columns)
        scores = self._columns.scores
        of_lists = {scores} if isinstance(scores, str) else set()
        named_classes = {*map(str, self._columns.classes or ()), *self._ignored_classes.keys}
        options = replace(
            options,
            names=tuple(dict.fromkeys([*options.names, *self._class_columns])),
            labels=labels,
            lists=labels | of_lists,
            numbers=options.numbers - of_lists,
            convertible=options.convertible - labels - of_lists,
            null_labels=tuple(word for word in NULL_WORDS if word not in named_classes),
        )
        return super()._open(given, options)

    def _check_targets(self) -> tuple[str, ...]:
        for name in self._class_columns:
            if not self._has_lists(name):
                check_label_type(name, self._source)
        return ("float64",) * len(self._roles.models)  # `_find_scores` gives the real types

    def _has_several(self, names: Names) -> bool:
        """Whether a label or a prediction gives each row several classes."""
        return isinstance(names, list) or self._has_lists(names)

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
        of_lists = [name for name in self._class_columns if self._has_lists(name)]
        widths = {
            name: width
            for name in of_lists
            if (width := self._ask_first_chunk(name, lists.indicator_width))
        }
        if len(widths) == len(of_lists):
            return widths
        # Beside a column of lists of classes, [0, 1] is a list of two classes too.
        return {
            name: width for name, width in widths.items() if width > 2 or self._has_fixed_size(name)
        }

    def _check_predicted(self) -> None:
        label, predicted = self._columns.label, self._columns.predicted
        if predicted and self._has_several(predicted) != self._multilabel:
            several, one = (label, predicted) if self._multilabel else (predicted, label)
            raise InputError(
                f"Each row has a list of classes in {several!r}, and one class in {one!r}. Give "
                "both in one form. A score for each class goes in scores (--score)."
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
        if scores in source.untyped:
            kinds[pa.string()] = source.name
        if not all(map(lists.score_types, kinds)):
            raise lists.one_value_in_each_row(f"Column {scores!r} of {source.name}")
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

    def read(self, fragment: int, stats: ScanStats) -> Iterator[Batch]:
        own_codes = ClassCodes() if self._classes.is_open else None
        class_stats = stats.classes = ClassStats(own_codes, self._group_keys.encoder(self._source))
        yield from super().read(fragment, stats)
        if class_stats.encoder is not None and stats.rows:
            class_stats.keys = class_stats.encoder.keys()
        class_stats.encoder = None
        codes = self._classes if own_codes is None else own_codes
        stats.number_spellings |= codes.number_spellings

    def _convert(
        self, chunk: Chunk, times: Times | None, stats: ScanStats
    ) -> tuple[Batch, Mask | None]:
        class_stats = stats.classes
        assert class_stats is not None
        codes = self._classes if class_stats.codes is None else class_stats.codes
        gaps: Gaps = {}
        blocks = self._read_scores(chunk, gaps)
        class_scores = [line for block in blocks for line in block]
        true, unknown = self._read_classes(
            chunk, self._columns.label, codes, gaps, self._allows_unknown
        )
        predicted = None
        if self._columns.predicted:
            predicted, _ = self._read_classes(chunk, self._columns.predicted, codes, gaps)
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
                ranks = counting.rank(blocks, true)
                predicted = ranks.best if predicted is None else predicted
        assert predicted is not None
        # A missing score makes its row's sum NaN, so sums that are all numbers spare the search.
        if ranks is None or nans(ranks.sums) is not None:
            self._note_gaps_in_lists(blocks, gaps)
        columns, usable = self._shared_columns(chunk, times, gaps, Marks(), None, stats)
        if unknown is not None:
            usable = counting.without_unlabelled(usable, unknown, stats)

        if usable is None or usable.any():
            weight = counting.only(columns["weight"], usable) if "weight" in columns else None
            rows = counting.Rows(
                usable, weight, self._group_codes(chunk, times, usable, class_stats)
            )
            if self._multilabel:
                counting.count_sets(class_stats, rows, true, predicted, unknown)
            else:
                counting.count_classes(class_stats, rows, true, predicted, ranks)
            class_stats.partly_scored += self._count_partly_scored(chunk, blocks, usable)
        if not self._multilabel:
            columns = columns | {"class": true}
        unknown_lines = repeat(None) if unknown is None else unknown
        targets = tuple(map(TargetValues, class_scores, positives.view(np.uint8), unknown_lines))
        if not targets:
            columns = {"class": np.empty(chunk.rows, bool)}  # it only gives the batch its length
        return Batch(targets, columns), usable

    def _group_codes(
        self, chunk: Chunk, times: Times | None, usable: Mask | None, stats: ClassStats
    ) -> Array | None:
        """Return the group of each usable row, in the task's own numbering."""
        if stats.encoder is None:
            return None
        if usable is not None:
            chunk = chunk.only(usable, self._roles.key_names)
            times = times.only(usable) if times else None
        return stats.encoder.encode_columns(self._group_keys.read(chunk, times))

    def _count_partly_scored(self, chunk: Chunk, blocks: list[Array], usable: Mask | None) -> int:
        name = self._columns.scores
        if not isinstance(name, str) or not class_fields(chunk.columns[name].type):
            return 0
        lowest = np.min([block.min(axis=0) for block in blocks], axis=0)
        return int(
            np.count_nonzero(counting.only(lowest, usable) == lists.unlisted_score(lowest.dtype))
        )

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
        self,
        chunk: Chunk,
        names: Names,
        codes: ClassCodes,
        gaps: Gaps,
        may_be_unknown: bool = False,
    ) -> tuple[Array, Mask | None]:
        """Return each row's class, or for several labels a line for each class.

        If they `may_be_unknown`, the missing labels come back in such lines, and not in `gaps`.
        """
        if isinstance(names, list):
            lines = [self._binary.encode(chunk.columns[name], name, chunk.place) for name in names]
            values = np.array(lines)
            ones, missing = values == 1, values == NO_CLASS
            lacking = dict(zip(names, missing, strict=True))
        elif names in self._indicators:
            ones, missing = lists.read_indicators(chunk, names, len(codes))
            lacking = {names: missing.any(axis=0)}
        elif self._multilabel:
            ones, gaps[names] = lists.read_sets(chunk, names, codes)
            return ones, None
        else:
            numbers = codes.encode(chunk.columns[names], names, chunk.place)
            gaps[names] = numbers == NO_CLASS if numbers.min() == NO_CLASS else None
            return numbers, None
        if may_be_unknown:
            return ones, np.ascontiguousarray(missing) if missing.any() else None
        gaps.update({name: gap for name, gap in lacking.items() if gap.any()})
        return ones, None

    def finish(self, all_stats: Sequence[ScanStats]) -> list[Provenance]:
        stats = total(all_stats)
        if not self._drop:
            self._refuse_missing_values(stats)
        shared = super().finish(all_stats)[0]
        parts = [part.classes for part in all_stats if part.rows and part.classes]
        self.counted_groups = self._group_keys.encoder(self._source)
        self.counts = add_up(parts, self._classes, self._multilabel, self.counted_groups)
        warnings = list(shared.warnings)
        if not self._columns.are_classes_named:
            doubts.refuse_two_spellings(stats.number_spellings, self._classes)
        if self._classes.is_open:
            self.counts = self._with_sorted_classes(self.counts)
            doubts.refuse_padding(self.counts)
            warnings += doubts.spelt_alike(self.counts)
        if self.threshold is not None and self._columns.threshold is None:
            doubts.refuse_one_hot(parts)
        warnings += doubts.partly_scored(parts)
        self.provenance = shared = replace(shared, warnings=tuple(warnings))
        classes = self.counts.codes.classes
        return [
            replace(shared, score=name, score_type=score_type, positive=str(canonical(value)))
            for value, (name, score_type) in zip(classes, self._score_columns, strict=False)
        ]

    def _refuse_missing_values(self, stats: ScanStats) -> None:
        if not stats.missing:
            return
        # With no targets, the message suggests no option that `evaluate_classes` lacks.
        message = str(refusals.missing_values(stats, replace(self._roles, targets=()), ()))
        if self._multilabel and stats.missing.keys() & column_names(self._columns.label):
            message += " With labels of 0 and 1, each class then keeps the rows that have its own."
        elif self._source.untyped & set(self._class_columns) & stats.missing.keys():
            message += " If a cell such as NA is a class, name the classes (--class)."
        raise InputError(message)

    def _with_sorted_classes(self, counts: ClassCounts) -> ClassCounts:
        """Number the classes that were read in their sorted order, and the cells to match."""
        cells = counts.cells
        # A value that only left-out rows had is no class.
        used = np.setdiff1d(np.union1d(cells.first, cells.second), [NO_CLASS])
        untyped = bool(self._source.untyped & set(self._class_columns))
        classes, order = in_order([self._classes.classes[number] for number in used], untyped)
        if not classes:
            raise InputError(f"Every list in {self._columns.label!r} is empty: there is no class.")
        new_numbers = np.zeros(len(self._classes), np.int16)
        new_numbers[used[order]] = np.arange(len(order))
        return counts._replace(
            codes=ClassCodes(classes[place] for place in order),
            cells=cells.renumbered(new_numbers),
            is_alphabetical=not are_numbers(classes),
        )


def _advice_for_new_class(columns: ClassColumns) -> str:
    """Say what to do about a label that is none of the classes."""
    if columns.scores is None:
        remedy = "Add it to classes (--class)"
    elif isinstance(columns.scores, str):
        remedy = "Name the classes in the order of their scores, with classes (--class)"
    else:
        remedy = "Give it a score, as in {class: column} (--score CLASS=COL)"
    return f"{remedy}, or leave its rows out with ignore (--ignore)."
