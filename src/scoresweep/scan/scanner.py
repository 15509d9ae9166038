"""The engine's view of any source: fragments that yield checked batches, and their provenance."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import reduce
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from scoresweep.core.options import Events, Options
from scoresweep.core.provenance import DroppedWeights, Provenance
from scoresweep.io.arrow.convert import Mask, either
from scoresweep.io.arrow.key_encoder import MAX_GROUPS, KeyEncoder
from scoresweep.io.arrow.key_hash import key_ids, key_type
from scoresweep.io.arrow.key_map import SpillLimit
from scoresweep.io.arrow.text import fold
from scoresweep.io.source import Chunk, Fragment, ReadOptions, Source
from scoresweep.scan import refusals
from scoresweep.scan.batch import FRAGMENT_BITS, Batch, TargetValues
from scoresweep.scan.card_key import CardKey
from scoresweep.scan.column_roles import Target, assign_roles
from scoresweep.scan.columns import numeric
from scoresweep.scan.columns.labels import LabelReader, check_label_type
from scoresweep.scan.columns.temporal import (
    Times,
    check_time_type,
    period_type,
    periods,
    read_times,
    to_date,
)
from scoresweep.scan.columns.time_format import TimeFormat
from scoresweep.scan.conditions.predicates import condition_warnings, parse_conditions
from scoresweep.scan.conditions.row_filter import RowFilter
from scoresweep.scan.opening import file_options, open_log, unused_options
from scoresweep.scan.outcomes import Marks, Outcomes
from scoresweep.scan.settings import sweep_settings
from scoresweep.scan.stats import ScanStats, total
from scoresweep.scan.time_window import window_bounds

if TYPE_CHECKING:
    from scoresweep.scan.columns.event_labels import EventLabels
    from scoresweep.scan.columns.table_labels import TableLabels


class Scanner:
    """Selected rows, ready to be read from any number of threads."""

    def __init__(
        self,
        options: Options,
        targets: Sequence[Target] = (),
        threads: int = 1,
        key_limit: SpillLimit | None = None,
        keep: Sequence[str] = (),
    ) -> None:
        """Check the options, find the files and columns, and load the events; read no row yet.

        Without `targets`, each of the options' models is one, and several are paired by row.
        A lone CSV file is parsed on `threads`. Events past `key_limit` go to a spill file.
        Batches carry the columns in `keep` as they are.
        """
        roles, given = assign_roles(options, targets)
        self._paired = roles.cluster is None and not targets and len(roles.targets) > 1
        self.has_ids = roles.cluster is not None or self._paired
        self._roles, self._kept, self.clustered = roles, keep, roles.cluster is not None
        self._labels = LabelReader(options)
        self._drop = options.missing == "drop"
        self._bounds = window_bounds(options)
        self._row_filter = RowFilter(parse_conditions(options.where), roles.time, self._bounds)
        self._outcomes, self._keep_unlabelled = Outcomes(options), bool(options.missing_label)
        self._names = tuple(dict.fromkeys([*roles.names, *self._outcomes.names, *keep]))
        rates = {self._outcomes.rate} if isinstance(self._outcomes.rate, str) else set()
        read_options = ReadOptions(
            names=tuple(dict.fromkeys([*self._names, *self._row_filter.names])),
            pruner=self._row_filter or None,
            numbers=roles.numbers | rates,
            labels=roles.labels,
            convertible=roles.convertible - {*self._row_filter.names, *self._outcomes.names, *keep},
            null_labels=self._labels.null_words,
            threads=threads,
            **file_options(options),
        )
        self._time_format = None if options.time_format is None else TimeFormat(options.time_format)
        self._source = source = self._open(given, read_options)
        self._check_types()
        self.kept_types = [source.all_types(name) for name in keep]
        self.score_types = self._check_targets()
        self.score_dtypes: tuple[np.dtype[Any], ...] = tuple(
            np.dtype(np.float64 if kind == "float64" else np.float32) for kind in self.score_types
        )
        self.has_unknown = bool(options.unknown or options.missing_label) or any(
            target.label is None for target in roles.targets
        )
        # A control group is a sample, and so gives rows weights.
        weight_kind = "sampling" if options.control else roles.weight and options.weight_kind
        self.has_amount = roles.amount is not None
        self.filtered = bool(self._row_filter)
        self.period_of_time = {
            place: period
            for place, (name, period) in enumerate(roles.by.values())
            if period and roles.time is not None and fold(name) == fold(roles.time)
        }
        self.portable = source.portable
        self.fragments: Sequence[Fragment] = source.fragments
        known = [fragment.rows for fragment in self.fragments if fragment.rows is not None]
        self.rows = sum(known) if len(known) == len(self.fragments) else None
        self.groups: KeyEncoder | None = None
        if roles.by:
            types = {
                typed: period_type(period) if period else key_type(name, source.all_types(name))
                for typed, (name, period) in roles.by.items()
            }
            self.groups = KeyEncoder(types, MAX_GROUPS)
        if (name := roles.cluster) is not None:
            self._cluster_type = key_type(name, source.all_types(name))
        self.card_key = CardKey(roles, source) if roles.per else None
        self._events: EventLabels | None = None
        if options.events is not None:
            from scoresweep.scan.columns import event_labels

            self._events = event_labels.EventLabels(
                options.events,
                source,
                read_options,
                self._bounds,
                self._drop,
                key_limit,
                self._time_format,
            )
        self._label_table: TableLabels | None = None
        if options.label_from is not None:
            from scoresweep.scan.columns import table_labels

            self._label_table = table_labels.TableLabels(
                options.label_from, options.label, self._labels, source, read_options, key_limit
            )
        self._joined = joined.table if (joined := self._events or self._label_table) else None
        formats = source.formats | (self._joined.formats if self._joined else set())
        source.warnings += unused_options(options, roles, formats)
        self.held_bytes = self._joined.nbytes if self._joined else 0
        self._provenance = Provenance(
            score=roles.models[0],
            score_type=self.score_types[0],
            hard_predictions=roles.hard,
            positive="event" if self._events else self._labels.positive,
            weight_kind=weight_kind,
            has_amount=self.has_amount,
            clustered=self.clustered,
            costs=options.costs,
            options=sweep_settings(options),
            table_version=source.version,
        )
        self._scale = self._provenance.scale

    def _open(self, given: Any, options: ReadOptions) -> Source:
        return open_log(given, options, self._roles, self._time_format)

    def _chunks(self, fragment: int) -> Iterator[Chunk]:
        return self._source.chunks(self.fragments[fragment])

    def _check_targets(self) -> tuple[str, ...]:
        """Check the types of the labels and the scores, and return those that scores compare in."""
        roles, source = self._roles, self._source
        for name in roles.labels:
            check_label_type(name, source)
        return tuple(
            "float64" if roles.hard else numeric.float_type(name, "score", source)
            for name in roles.models
        )

    def _check_types(self) -> None:
        roles, source = self._roles, self._source
        self._row_filter.check_types(source)
        self._outcomes.check_types(source)
        for role, column in (("weight", roles.weight), ("amount", roles.amount)):
            if column is not None:
                numeric.float_type(column, role, source)
        for column in (roles.time, *(name for name, period in roles.key_parts if period)):
            if column is not None:
                check_time_type(column, source)

    def read(self, fragment: int, stats: ScanStats) -> Iterator[Batch]:
        """Yield the selected rows of the n-th fragment. What is wrong with them goes in `stats`."""
        time = self._roles.time
        for chunk in self._chunks(fragment):
            times = None if time is None else read_times(chunk, time)
            if (
                self._row_filter
                and (keep := self._row_filter.keep(chunk, times, stats)) is not None
            ):
                if not keep.any():
                    continue
                chunk, times = chunk.only(keep, self._names), times and times.only(keep)
            batch, keep = self._measure(chunk, times, stats)
            if keep is not None:
                if not keep.any():
                    continue
                batch, times = batch.only(keep), times and times.only(keep)
                chunk = chunk.only(keep, [*self._roles.key_names, *self._kept])
            if self.card_key:
                self.card_key.note_days(chunk, times, stats)
            elif self._paired:
                first = (fragment << FRAGMENT_BITS) + stats.rows
                batch.columns["row"] = np.arange(first, first + chunk.rows, dtype=np.uint64)
            stats.rows += chunk.rows
            if times is not None:
                stats.days.update(times.distinct_days())
            kept = tuple(chunk.columns[name] for name in self._kept)
            yield Batch(batch.targets, batch.columns | self._codes(chunk, times, stats), kept)

    def _measure(
        self, chunk: Chunk, times: Times | None, stats: ScanStats
    ) -> tuple[Batch, Mask | None]:
        """Convert the columns, and return the rows to keep unless all are."""
        roles = self._roles
        gaps: dict[str, Mask | None] = {}
        labels, marks = {}, self._outcomes.marks(chunk, stats)
        for name in roles.label_columns:
            if self._label_table and name == roles.joined_label:
                positive, gap = self._label_table.read(chunk, stats)
            else:
                positive, gap = self._labels.read(chunk.columns[name], name, stats, marks.unknown)
            if self._keep_unlabelled:
                labels[name] = positive, either(marks.unknown, gap)
            else:
                labels[name], gaps[name] = (positive, marks.unknown), _outside(gap, marks.unknown)
        by_events = self._events.read(chunk, times, marks.unknown, stats) if self._events else None
        targets = []
        for (name, label), dtype in zip(roles.targets, self.score_dtypes, strict=True):
            if roles.hard:
                flags, gap = self._labels.read(chunk.columns[name], name, stats)
                values: numeric.Floats = flags.astype(dtype)
            else:
                values, gap = numeric.read_scores(chunk, name, dtype)
            values, gap = numeric.on_scale(values, gap, self._scale, chunk, name)
            known = (
                (by_events, marks.unknown) if isinstance(label, Events) else labels.get(label or "")
            )
            targets.append(TargetValues(values, *(known or (None, None))))
            gaps[name] = either(gaps.get(name), gap)
        unknown = _unknown_to_all(targets)
        columns, keep = self._shared_columns(chunk, times, gaps, marks, unknown, stats)
        return Batch(tuple(targets), columns), keep

    def _shared_columns(
        self,
        chunk: Chunk,
        times: Times | None,
        gaps: dict[str, Mask | None],
        marks: Marks,
        unknown: Mask | None,
        stats: ScanStats,
    ) -> tuple[dict[str, Any], Mask | None]:
        """Return the weights and amounts, and the rows to keep, given the targets' gaps."""
        roles, sizes = self._roles, {}
        for role, sized in (("weight", roles.weight), ("amount", roles.amount)):
            if sized is not None:
                sizes[role], gap = numeric.read_sizes(chunk, sized, role)
                if (
                    role == "amount" and gap is not None and unknown is not None
                ):  # only cells use it
                    sizes[role], gap = np.where(gap, 0, sizes[role]), _outside(gap, unknown)
                gaps[sized] = either(gaps.get(sized), gap)
        if roles.time is not None and times is not None:
            gaps[roles.time] = times.null
        words, key_gaps = self.card_key.read(chunk, times) if self.card_key else ({}, {})
        gaps |= {name: either(gaps.get(name), gap) for name, gap in key_gaps.items()}
        keep = _usable(chunk, gaps, sizes.get("weight"), stats)
        return self._outcomes.weights(chunk, marks, unknown, keep, sizes, stats) | words, keep

    def _codes(self, chunk: Chunk, times: Times | None, stats: ScanStats) -> dict[str, Any]:
        roles = self._roles
        codes: dict[str, Any] = {}
        if self.groups is not None:
            keys: list[pa.Array] = []
            for name, period in roles.by.values():
                if period is None:
                    keys.append(chunk.columns[name])
                else:
                    own = times if times and name == roles.time else read_times(chunk, name)
                    keys.append(periods(own, period))
            codes["group"] = self.groups.encode_columns(keys)
        if roles.cluster is not None:
            column = chunk.columns[roles.cluster]
            stats.null_clusters += column.null_count
            codes["cluster"] = key_ids(roles.cluster, column, self._cluster_type)
        return codes

    def check_so_far(self, stats: ScanStats) -> list[str]:
        """Refuse what no later row could make right, and return the source's warnings."""
        self._labels.check_so_far(stats, self._source.name)
        if stats.missing and not self._drop:
            raise refusals.missing_values(stats, self._roles, self._labels.unnamed(stats))
        return self._source.warnings

    def finish(self, all_stats: Sequence[ScanStats]) -> list[Provenance]:
        """Check all that was read, given each fragment's stats; return each target's provenance."""
        stats, source, roles, events = total(all_stats), self._source, self._roles, self._events
        left_out = dict(stats.left_out + source.skipped_rows)  # the sum drops counts of 0
        stats.near_misses |= self._row_filter.near_misses
        warnings = [*source.warnings, *condition_warnings(stats.near_misses)]
        label_table = self._label_table and self._label_table.table
        if label_table and (stats.rows or stats.missing):
            warnings += label_table.check(stats, source.name)
        if stats.labels:
            warnings += self._labels.check(stats, (label_table or source).name)
        if stats.missing and not self._drop:
            raise refusals.missing_values(stats, roles, self._labels.unnamed(stats))
        if not stats.rows:
            raise refusals.no_rows(source, left_out, stats, self._row_filter, self._bounds)
        if events is not None:
            warnings += events.check(stats, source.name)
        warnings += self._outcomes.check(stats)
        if self._time_format:
            warnings += self._time_format.check(stats.days)
        if stats.null_clusters:
            warnings.append(
                f"{stats.null_clusters:,} of the rows have no {roles.cluster!r}, and count as "
                "one cluster."
            )
        calendar = None if roles.time is None else self._bounds.calendar(stats.days)
        shared = replace(
            self._provenance,
            left_out=left_out,
            unread_files=dict(source.skipped_files),
            calendar=calendar,
            source_rows=stats.rows if roles.per else None,
            key_days=frozenset(map(to_date, stats.key_days)),
            event_age_days=events.age_days if events else None,
            control_rows=stats.outcomes["control_in_cells"],
            older_events=events.older(stats) if events else None,
            dropped_for=roles.lacking(stats.missing),
            files=(*source.files, *(self._joined.files if self._joined else ())),
            warnings=tuple(dict.fromkeys(warnings)),
        )
        provenances = [
            replace(
                shared,
                score=name,
                score_type=kind,
                dropped_weights=DroppedWeights(
                    *(1.0 * stats.dropped_weights[n] for n in ("", name))
                ),
            )
            for name, kind in zip(roles.models, self.score_types, strict=True)
        ]
        if roles.per:  # the rows that were dropped are no share of cards
            return [replace(e, dropped_weights=e.sliced().dropped_weights) for e in provenances]
        return provenances


def _unknown_to_all(targets: Sequence[TargetValues]) -> Mask | None:
    """Return the rows that are in no target's cells."""
    masks = [each.unknown for each in targets if each.positive is not None]
    if any(mask is None for mask in masks):
        return None
    return reduce(np.logical_and, masks) if masks else np.ones(len(targets[0].scores), bool)  # type: ignore[arg-type]


def _outside(gap: Mask | None, unknown: Mask | None) -> Mask | None:
    """Return the missing values that would have been used."""
    if gap is None or unknown is None:
        return gap
    return left if (left := gap & ~unknown).any() else None


def _usable(
    chunk: Chunk, gaps: dict[str, Mask | None], weight: numeric.Floats | None, stats: ScanStats
) -> Mask | None:
    """Count the rows that lack a value or weigh nothing, and return the others."""
    unusable = None
    for name, gap in gaps.items():
        if gap is not None:
            stats.note_missing(name, int(np.count_nonzero(gap)), chunk.place(int(gap.argmax())))
            unusable = either(unusable, gap)
    for name, gap in {**gaps, "": unusable}.items():
        if gap is not None:
            dropped: Any = gap.sum() if weight is None else np.nansum(weight[gap])
            stats.dropped_weights[name] += dropped.item()
    missing = 0 if unusable is None else int(np.count_nonzero(unusable))
    if weight is not None and not weight.min() > 0:
        unusable = either(unusable, weight == 0)
    if unusable is None:
        return None
    stats.left_out["missing"] += missing
    stats.left_out["zero_weight"] += int(np.count_nonzero(unusable)) - missing
    return ~unusable
