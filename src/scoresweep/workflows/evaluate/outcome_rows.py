"""The rows that a threshold flags or misses, from a second read of the source."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from scoresweep.core import progress
from scoresweep.core.errors import InputError
from scoresweep.core.options import Options
from scoresweep.core.output_kinds import OUTCOME_NAMES
from scoresweep.core.scalars import listed
from scoresweep.core.score_scale import ScoreScale
from scoresweep.engine import threads
from scoresweep.engine.budget import Budget
from scoresweep.engine.reading import STEP_BYTES
from scoresweep.engine.result import Result
from scoresweep.io.arrow.convert import texts, wrap
from scoresweep.io.arrow.key_hash import key_type
from scoresweep.io.arrow.key_map import SpillLimit
from scoresweep.io.arrow.text import fold
from scoresweep.io.arrow.types import kind_of
from scoresweep.scan.batch import Batch
from scoresweep.scan.column_roles import assign_roles
from scoresweep.scan.rereading import Rereading, SecondRead, check_rereadable
from scoresweep.scan.scanner import Scanner
from scoresweep.scan.stats import ScanStats

PURPOSE = "`outcomes` (--outcomes)"
_OUTCOME = "outcome"
_POSITIVE, _NEGATIVE, _UNKNOWN = range(3)
"""The places in `OUTCOME_NAMES` of a flagged positive, negative and unknown row."""


class _ListedBatch(NamedTuple):
    """What one batch of the scan gives."""

    rows: pa.RecordBatch
    rows_read: int


class _OutcomeRows:
    """A source, opened again with the columns to keep. No row is read until `reader` is."""

    def __init__(self, options: Options, target: int, keep: Sequence[str]) -> None:
        self._target = target
        roles, _ = assign_roles(options)
        if roles.per:
            raise InputError(
                f"{PURPOSE} lists rows of the log, and with `per` (--per) only all the rows of a "
                "key together have an outcome. Leave out `per`, and add the key's column to "
                "`keep` (--keep)."
            )
        score = roles.models[self._target]
        if not all(isinstance(name, str) for name in keep):
            raise InputError(
                "`keep` holds the names of columns. To keep an array, give a mapping of arrays "
                "as the source."
            )
        self._kept = [name for name in dict.fromkeys(keep) if fold(name) != fold(score)]
        names = [*self._kept, score]
        if roles.hard:
            self._kept.append(score)  # a predicted label is shown as it is stored
        budget = Budget.of(options)
        self._threads = budget.threads
        key_limit = SpillLimit(budget.row_bytes // 4, budget.spill_folder)
        self._scan = Scanner(options, (), budget.threads, key_limit, self._kept, SecondRead())
        types = list(map(_one_type, self._kept, self._scan.kept_types))
        if not roles.hard:
            types.append(pa.from_numpy_dtype(self._scan.score_dtypes[self._target]))
        names = [f"keep.{name}" if fold(name) == _OUTCOME else name for name in names]
        self.schema = pa.schema([*zip(names, types, strict=True), (_OUTCOME, pa.string())])

    def reader(self, result: Result, typed: float | None) -> pa.RecordBatchReader:
        """Return the result's rows at a threshold, in the source's order."""
        threshold = result.scale.highest if typed is None else result.rounded(typed)
        # The reader may outlive the result, so it gets a rereading of its own, with the digest.
        rereading = result.rereading.of(self._target)
        _ = rereading.digest
        batches = self._batches(rereading, result.scale, threshold, result.rows)
        return pa.RecordBatchReader.from_batches(self.schema, batches)

    def _batches(
        self, rereading: Rereading, scale: ScoreScale, threshold: float | None, total_rows: int
    ) -> Iterator[pa.RecordBatch]:
        """Yield the rows, and then make sure that they were the result's."""
        all_stats = [ScanStats() for _ in self._scan.fragments]

        def of_fragment(number: int) -> Iterator[_ListedBatch]:
            for batch in self._scan.read(number, all_stats[number]):
                yield self._listed(batch, scale, threshold)

        fragments = map(of_fragment, range(len(all_stats)))
        rows_read = 0
        for fragment in threads.stream(_with_first_step_read, fragments, self._threads):
            for batch in fragment:
                rows_read += batch.rows_read
                progress.report("listing the outcomes", rows_read, total_rows)
                if len(batch.rows):
                    yield batch.rows
        rereading.check(PURPOSE, (stats.digests[self._target] for stats in all_stats))

    def _listed(self, batch: Batch, scale: ScoreScale, threshold: float | None) -> _ListedBatch:
        scores, positive, unknown = batch.targets[self._target]
        if positive is None:
            classes = np.full(batch.rows, _UNKNOWN, np.uint8)
        else:
            classes = np.where(positive, np.uint8(_POSITIVE), np.uint8(_NEGATIVE))
        if unknown is not None:
            classes[unknown] = _UNKNOWN
        flagged = scores >= np.float64(np.nan if threshold is None else threshold)
        rows = np.flatnonzero(flagged | (classes == _POSITIVE))
        codes = np.where(flagged[rows], classes[rows], OUTCOME_NAMES.index("fn"))
        columns = [
            _cast(column.take(wrap(rows)), field)
            for column, field in zip(batch.kept, self.schema, strict=False)
        ]
        if len(columns) < len(self.schema) - 1:
            missing = None if scale.missing is None else scores[rows] == scale.missing
            columns.append(wrap(scale.turned(scores[rows]), missing))
        columns.append(texts(OUTCOME_NAMES).take(wrap(codes)))
        return _ListedBatch(pa.RecordBatch.from_arrays(columns, schema=self.schema), batch.rows)


def _with_first_step_read(batches: Iterator[_ListedBatch]) -> Iterable[_ListedBatch]:
    """Read a fragment's first batches now. Any rest waits, since it may not fit in memory."""
    first_step = []
    size = 0
    for batch in batches:
        first_step.append(batch)
        size += batch.rows.nbytes
        if size >= STEP_BYTES:
            break
    return chain(first_step, batches)


def _one_type(name: str, types: list[pa.DataType]) -> pa.DataType:
    """Return the type that holds a column of all files, and that any writer takes."""
    stored = set(types) - {pa.null()}
    if len(stored) == 1:
        (only,) = stored
        if kind_of(only) not in ("text", "binary"):
            return only
    try:
        return key_type(name, stored)
    except InputError:
        raise InputError(
            f"Cannot keep {name!r}, which holds {' and '.join(sorted(map(str, stored)))}. Give it "
            "one type in all files, or leave it out of `keep` (--keep)."
        ) from None


def _cast(column: pa.Array, field: pa.Field) -> pa.Array:
    try:
        return column.cast(field.type)
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError) as error:
        raise InputError(
            f"Cannot keep {field.name!r} as {field.type} ({error}). Give it one type in all "
            "files, or leave it out of `keep` (--keep)."
        ) from None


def outcome_rows(
    result: Result, threshold: float | None, keep: str | Iterable[str] | None
) -> pa.RecordBatchReader:
    """Return the rows that a typed threshold flags or misses, in the source's order."""
    rereading = result.rereading
    names = [] if keep is None else listed(keep)
    options = rereading.options(PURPOSE, other_columns=bool(names))
    return _OutcomeRows(options, rereading.target, names).reader(result, threshold)


def outcomes_schema(options: Options, keep: Iterable[str]) -> pa.Schema:
    """Return the columns that `outcomes` would give for a log, without reading a row."""
    check_rereadable(options, PURPOSE)
    return _OutcomeRows(replace(options, allow_unused=True), 0, list(keep)).schema
