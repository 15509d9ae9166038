"""The engine's view of any source: pieces that yield validated batches, and an account of them."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from scoresweep.options import Selection
from scoresweep.sources import numbers, verdict
from scoresweep.sources.account import Account
from scoresweep.sources.batch import Batch
from scoresweep.sources.buffers import Mask, either
from scoresweep.sources.codebook import MAX_GROUPS, Codebook, key_type
from scoresweep.sources.columns import fold
from scoresweep.sources.conditions import parse_conditions
from scoresweep.sources.distinct import places_used
from scoresweep.sources.labels import Labels, check_label_type
from scoresweep.sources.ledger import Ledger, total
from scoresweep.sources.opening import open_origin
from scoresweep.sources.origin import Chunk, Piece, Request
from scoresweep.sources.record import recorded_options
from scoresweep.sources.roles import assign_roles
from scoresweep.sources.sieve import Sieve
from scoresweep.sources.times import Times, check_time_type, period_type, periods, read_times
from scoresweep.sources.window import window_bounds

if TYPE_CHECKING:
    from scoresweep.sources.events import EventLabels


class Scan:
    """Selected rows, ready to be read from any number of threads."""

    def __init__(self, selection: Selection) -> None:
        """Check the options, find the files and columns, and load the events; read no row yet."""
        roles, source = assign_roles(selection)
        self._roles = roles
        self._labels = Labels(selection)
        self._drop = selection.missing == "drop"
        self._bounds = window_bounds(selection)
        self._sieve = Sieve(parse_conditions(selection.where), roles.time, self._bounds)
        self._names = roles.names
        request = Request(
            names=tuple(dict.fromkeys([*self._names, *self._sieve.names])),
            sieve=self._sieve,
            numbers=roles.numbers,
            labels=roles.labels,
            null_labels=self._labels.null_words,
            delimiter=selection.delimiter,
            decimal=selection.decimal,
            encoding=selection.encoding,
        )
        self._origin = origin = open_origin(source, request)
        self._check_types()
        self._score_types = tuple(
            "float64" if roles.hard else numbers.float_type(name, "score", origin)
            for name in roles.models
        )
        self.score_dtypes: tuple[np.dtype[Any], ...] = tuple(
            np.dtype(np.float64 if kind == "float64" else np.float32) for kind in self._score_types
        )
        self.weighted = roles.weight is not None
        self.has_amount = roles.amount is not None
        self.filtered = bool(self._sieve)
        self.period_of_time = {
            place: period
            for place, (name, period) in enumerate(roles.by.values())
            if period and roles.time is not None and fold(name) == fold(roles.time)
        }
        self.portable = origin.portable
        self.pieces: Sequence[Piece] = origin.pieces
        known = [piece.rows for piece in self.pieces if piece.rows is not None]
        self.rows = sum(known) if len(known) == len(self.pieces) else None
        self.groups: Codebook | None = None
        self.clusters: Codebook | None = None
        if roles.by:
            types = {
                typed: period_type(period) if period else key_type(name, origin.all_types(name))
                for typed, (name, period) in roles.by.items()
            }
            self.groups = Codebook(types, MAX_GROUPS)
        if (name := roles.cluster) is not None:
            self.clusters = Codebook({name: key_type(name, origin.all_types(name))})
        self._events: EventLabels | None = None
        if selection.events is not None:
            from scoresweep.sources import events

            self._events = events.EventLabels(
                selection.events, origin, request, self._bounds, self._drop
            )
        self._options = recorded_options(selection, roles, self._labels, self._bounds)

    def _check_types(self) -> None:
        roles, origin = self._roles, self._origin
        self._sieve.check_types(origin)
        for name in roles.labels:
            check_label_type(name, origin)
        for role, column in (("weight", roles.weight), ("amount", roles.amount)):
            if column is not None:
                numbers.float_type(column, role, origin)
        for column in (roles.time, *(name for name, period in roles.by.values() if period)):
            if column is not None:
                check_time_type(column, origin)

    def read(self, piece: Piece, ledger: Ledger) -> Iterator[Batch]:
        """Yield the piece's selected rows. What is wrong with them goes in the ledger."""
        time = self._roles.time
        for chunk in self._origin.chunks(piece):
            times = None if time is None else read_times(chunk, time)
            if self._sieve and (keep := self._sieve.keep(chunk, times, ledger)) is not None:
                if not keep.any():
                    continue
                chunk, times = chunk.only(keep, self._names), times and times.only(keep)
            batch, keep = self._measure(chunk, times, ledger)
            if keep is not None:
                if not keep.any():
                    continue
                batch, times = _only(batch, keep), times and times.only(keep)
                chunk = chunk.only(keep, self._roles.key_names)
            ledger.rows += chunk.rows
            if times is not None:
                first, last = int(times.days.min()), int(times.days.max())
                used = places_used(times.days - first, last - first + 1)
                ledger.days.update((used + first).tolist())
            yield self._with_codes(batch, chunk, times, ledger)

    def _measure(
        self, chunk: Chunk, times: Times | None, ledger: Ledger
    ) -> tuple[Batch, Mask | None]:
        """Convert the columns, and return the rows to keep unless all are."""
        roles = self._roles
        gaps: dict[str, Mask | None] = {}
        if roles.label is not None:
            column = chunk.columns[roles.label]
            positive, gaps[roles.label] = self._labels.read(column, roles.label, ledger)
        else:
            assert self._events is not None
            positive = self._events.read(chunk, times, ledger)
        scores = []
        for name, dtype in zip(roles.models, self.score_dtypes, strict=True):
            if roles.hard:
                flags, gap = self._labels.read(chunk.columns[name], name, ledger)
                values: numbers.Floats = flags.astype(dtype)
            else:
                values, gap = numbers.read_scores(chunk, name, dtype)
            scores.append(values)
            gaps[name] = either(gaps.get(name), gap)
        sizes = {}
        for role, sized in (("weight", roles.weight), ("amount", roles.amount)):
            if sized is not None:
                sizes[role], gap = numbers.read_sizes(chunk, sized, role)
                gaps[sized] = either(gaps.get(sized), gap)
        if roles.time is not None and times is not None:
            gaps[roles.time] = times.null
        batch = Batch(tuple(scores), positive, sizes.get("weight"), sizes.get("amount"))
        return batch, _usable(chunk, gaps, batch.weight, ledger)

    def _with_codes(self, batch: Batch, chunk: Chunk, times: Times | None, ledger: Ledger) -> Batch:
        roles = self._roles
        if self.groups is not None:
            keys: list[pa.Array] = []
            for name, period in roles.by.values():
                if period is None:
                    keys.append(chunk.columns[name])
                else:
                    own = times if times and name == roles.time else read_times(chunk, name)
                    keys.append(periods(own, period))
            batch = batch._replace(group=self.groups.encode_columns(keys))
        if self.clusters is not None and roles.cluster is not None:
            column = chunk.columns[roles.cluster]
            ledger.null_clusters += column.null_count
            batch = batch._replace(cluster=self.clusters.encode_columns([column]))
        return batch

    def finish(self, ledgers: Sequence[Ledger]) -> Account:
        """Judge all that was read, given the ledgers in the order of their pieces."""
        ledger, origin, roles, events = total(ledgers), self._origin, self._roles, self._events
        left_out = dict(ledger.left_out + origin.skipped_rows)  # the sum drops counts of 0
        warnings = list(origin.warnings)
        if ledger.labels:
            warnings += self._labels.judge(ledger, origin.name)
        if ledger.missing and not self._drop:
            raise verdict.missing_values(ledger, roles.labels, self._labels.unnamed(ledger))
        if not ledger.rows:
            raise verdict.no_rows(origin, left_out, ledger, self._sieve, self._bounds)
        if events is not None:
            warnings += events.judge(ledger, origin.name)
        if ledger.null_clusters:
            warnings.append(
                f"{ledger.null_clusters:,} of the rows have no {roles.cluster!r}, and count as "
                "one cluster."
            )
        calendar = None if roles.time is None else self._bounds.calendar(ledger.days)
        return Account(
            score_names=roles.models,
            score_types=self._score_types,
            hard_predictions=roles.hard,
            clustered=roles.cluster is not None,
            options=self._options,
            positive="event" if events else self._labels.positive,
            dropped=left_out.get("missing", 0),
            left_out=left_out,
            unread_files=dict(origin.skipped_files),
            calendar=calendar,
            event_age_days=events.age_days if events else None,
            files=(*origin.files, *(events.files if events else ())),
            warnings=tuple(dict.fromkeys(warnings)),
        )


def _usable(
    chunk: Chunk, gaps: dict[str, Mask | None], weight: numbers.Floats | None, ledger: Ledger
) -> Mask | None:
    """Count the rows that lack a value or weigh nothing, and return the others."""
    unusable = None
    for name, gap in gaps.items():
        if gap is not None:
            ledger.note_missing(name, int(np.count_nonzero(gap)), chunk.place(int(gap.argmax())))
            unusable = either(unusable, gap)
    missing = 0 if unusable is None else int(np.count_nonzero(unusable))
    if weight is not None and not weight.min() > 0:
        unusable = either(unusable, weight == 0)
    if unusable is None:
        return None
    ledger.left_out["missing"] += missing
    ledger.left_out["zero_weight"] += int(np.count_nonzero(unusable)) - missing
    return ~unusable


def _only(batch: Batch, keep: Mask) -> Batch:
    return Batch(
        tuple(scores[keep] for scores in batch.scores),
        batch.positive[keep],
        None if batch.weight is None else batch.weight[keep],
        None if batch.amount is None else batch.amount[keep],
    )
