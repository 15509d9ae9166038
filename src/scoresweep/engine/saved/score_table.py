"""The table in a saved sweep: a row for each distinct score, with each class's sums there."""

from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from scoresweep.core.provenance import Provenance
from scoresweep.core.score_scale import ScoreScale
from scoresweep.engine import alloc
from scoresweep.engine.alloc import Array
from scoresweep.engine.runs import Run, Runs, measures_in_use
from scoresweep.engine.span import Ends, Span, find_corners
from scoresweep.io.arrow.convert import wrap

_CLASS_NAMES = ("positive", "negative", "unknown")
"""The prefix of each class's columns, in the order of `Runs`."""
_STORED_SCORE_TYPES = {"float16": pa.float32(), "float32": pa.float32(), "float64": pa.float64()}


def schema_of(provenance: Provenance) -> pa.Schema:
    """Return the columns that a sweep with this provenance has."""
    weighted = provenance.weight_kind is not None
    labelled = measures_in_use(weighted, provenance.has_amount)
    if provenance.has_control:
        labelled.append("volume")
    unknown = measures_in_use(weighted, has_amount=False) if provenance.has_unknown else []
    fields = [pa.field("score", _STORED_SCORE_TYPES[provenance.score_type], nullable=False)]
    for class_name, measures in zip(_CLASS_NAMES, (labelled, labelled, unknown), strict=True):
        for measure in measures:
            data_type = pa.int64() if measure == "rows" else pa.float64()
            fields.append(pa.field(f"{class_name}_{measure}", data_type, nullable=False))
    return pa.schema(fields)


class ScoreTable(NamedTuple):
    """Two runs with one entry for each score, and the rows of the table that they fill."""

    sparse: Run
    dense: Run
    """Both have their columns named as in the file."""
    sparse_rows: Array
    """The row of each entry of `sparse`."""
    sparse_only_rows: Array
    """The rows that have no entry of `dense`."""
    ends: Array
    """Where each group's rows end."""

    @classmethod
    def of_span(cls, span: Span) -> "ScoreTable":
        return cls.of_groups(span.runs, span.ends)

    @classmethod
    def of_groups(cls, runs: Runs, ends: Ends) -> "ScoreTable":
        """Return the tables of loaded runs whose groups end at these indices, one after another."""
        folded_runs = []
        folded_ends = []
        for class_name, run, group_ends in zip(_CLASS_NAMES, runs, ends, strict=False):
            run, group_ends = run.folded_groups(group_ends)
            columns = {f"{class_name}_{name}": sums for name, sums in run.columns.items()}
            folded_runs.append(Run(run.scores, columns))
            folded_ends.append(group_ends)
        labelled = cls._join(folded_runs[0], folded_ends[0], folded_runs[1], folded_ends[1])
        if len(runs) == 2:
            return labelled
        return cls._join(folded_runs[2], folded_ends[2], labelled.filled(), labelled.ends)

    @classmethod
    def _join(cls, sparse: Run, sparse_ends: Array, dense: Run, dense_ends: Array) -> "ScoreTable":
        runs = Runs(sparse, dense).load()
        corners = find_corners(runs, sparse_ends, dense_ends)
        is_sparse_only = corners.level == corners.before
        sparse_only_above = np.cumsum(is_sparse_only) - is_sparse_only
        rows = corners.before + sparse_only_above
        return cls(runs[0], runs[1], rows, rows[is_sparse_only], np.cumsum(corners.distinct))

    def record_batch(self, schema: pa.Schema, scale: ScoreScale) -> pa.RecordBatch:
        """Return the rows as the file stores them."""
        rows = self.filled()
        # A merge has widened its scores to float64, whatever their type.
        score_dtype = f"f{schema.field('score').type.byte_width}"
        scores = scale.turned(rows.scores).astype(score_dtype, copy=False)
        sums = [wrap(rows.columns[name]) for name in schema.names[1:]]
        return pa.RecordBatch.from_arrays([wrap(scores), *sums], schema=schema)

    def filled(self) -> Run:
        """Return the table as one run, with zeros where a class lacks a score."""
        row_count = int(self.ends[-1])
        has_dense = np.ones(row_count, bool)
        has_dense[self.sparse_only_rows] = False

        def column(values: Array, rows: Array, fill: Any, fill_rows: Array | slice) -> Array:
            out = alloc.empty(row_count, values.dtype)
            out[fill_rows] = fill
            out[rows] = values
            return out

        columns = {}
        for name, sums in self.sparse.columns.items():
            columns[name] = column(sums, self.sparse_rows, 0, slice(None))
        for name, sums in self.dense.columns.items():
            columns[name] = column(sums, has_dense, 0, self.sparse_only_rows)
        scores = column(self.dense.scores, has_dense, self.sparse.scores, self.sparse_rows)
        return Run(scores, columns)
