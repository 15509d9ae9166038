"""The engine's view of any source: fragments that yield checked batches, and their provenance."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from scoresweep.core.days import Calendar
from scoresweep.core.errors import InputError
from scoresweep.core.options import CSV_OPTIONS, Events, Options
from scoresweep.core.provenance import DroppedWeights, Provenance
from scoresweep.io.arrow.convert import Mask, either
from scoresweep.io.arrow.key_hash import key_ids, key_type
from scoresweep.io.arrow.key_map import SpillLimit
from scoresweep.io.column_paths import NoSuchColumn
from scoresweep.io.pins import Pins
from scoresweep.io.source import Chunk, Fragment, ReadOptions, Source
from scoresweep.scan import label_arrival, refusals
from scoresweep.scan.batch import FRAGMENT_BITS, Batch, TargetValues
from scoresweep.scan.column_roles import Target, assign_roles
from scoresweep.scan.columns import numeric
from scoresweep.scan.columns.labels import LabelReader, check_label_type
from scoresweep.scan.columns.temporal import (
    Times,
    check_time_type,
    read_times,
    to_date,
)
from scoresweep.scan.columns.time_format import TimeFormat, open_with_times
from scoresweep.scan.conditions.near_misses import refuse_near_misses
from scoresweep.scan.conditions.predicates import parse_conditions, share_spellings
from scoresweep.scan.conditions.row_filter import RowFilter
from scoresweep.scan.daily_cells import DailyCells, DailyCounter
from scoresweep.scan.gaps import Gaps, among_known, unknown_to_all, usable_rows
from scoresweep.scan.group_keys import GroupKeys
from scoresweep.scan.origins import digest_of_first_rows, origin_of
from scoresweep.scan.outcomes import Marks, Outcomes
from scoresweep.scan.per_key import PerKey
from scoresweep.scan.rare_filter import count_days_again, days_of_rare_filter, is_rare
from scoresweep.scan.rereading import SecondRead
from scoresweep.scan.row_digest import RowDigest, added
from scoresweep.scan.settings import sweep_settings
from scoresweep.scan.shared_days import SharedDays
from scoresweep.scan.stats import ANY_COLUMN, ScanStats, total
from scoresweep.scan.time_window import takes_labels_as_they_are, window_bounds

if TYPE_CHECKING:
    from scoresweep.scan.columns.event_labels import EventLabels
    from scoresweep.scan.columns.joined_table import JoinedRows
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
        second_read: SecondRead | None = None,
        rereads: bool = False,
    ) -> None:
        """Check the options, find the files and columns, and load the events; read no row yet.

        Without `targets`, each of the options' models is a target, and several are paired by row.
        A lone CSV file is parsed on `threads`. Events past `key_limit` go to a spill file, and
        DuckDB may take as much memory for a query.
        Batches carry the columns in `keep` as they are. `rereads` says that a second read may come.
        """
        refusals.check_workers_can_read(options)
        roles, given_source = assign_roles(options, targets)
        self._roles = roles
        self._kept = keep
        self._lowest_negative = second_read.lowest_negative if second_read else None
        self._labels = LabelReader(options)
        self._ignored = self._labels.ignored
        self._drop = options.missing == "drop"
        self._keep_unlabelled = bool(options.missing_label)
        self._bounds = window_bounds(options)
        self._labels_are_final = takes_labels_as_they_are(options)
        zone = self._bounds.zone
        split_by = roles.by if second_read is None else second_read.split_by
        self._group_keys = GroupKeys(roles, split_by, zone)
        conditions = parse_conditions(options.where, zone)
        self._row_filter = RowFilter(conditions, roles.time, self._bounds)
        self._outcomes = Outcomes(options)
        share_spellings([*self._row_filter.predicates, *self._outcomes.predicates])
        self._allows_repeats = options.repeated_keys == "keep" or roles.key_is_a_unit
        self._time_format = (
            None if options.time_format is None else TimeFormat(options.time_format, zone)
        )
        self._names = tuple(dict.fromkeys([*roles.names, *self._outcomes.names, *keep]))
        """The columns that are still needed once the rows have been filtered."""
        self._paired = roles.cluster is None and not targets and len(roles.targets) > 1

        self.clustered = roles.cluster is not None
        self.has_ids = self.clustered or self._paired
        self.has_amount = roles.amount is not None
        self.has_unknown = bool(options.unknown or options.missing_label) or any(
            target.label is None for target in roles.targets
        )
        self.period_of_time = self._group_keys.period_of_time
        """The parts of `by` that are periods of the `time` column, by their place in it."""

        read_options = self._read_options(options, threads, key_limit)
        source = self._open(given_source, read_options)
        self._source = source
        self._reopening = (given_source, read_options)
        self._check_types()
        self.kept_types = [source.all_types(name) for name in keep]
        self.kept_untyped = source.untyped.intersection(keep)
        self.score_types = self._check_targets()
        self.score_dtypes = tuple(map(numeric.dtype_of, self.score_types))
        self.portable = source.portable
        self.fragments: Sequence[Fragment] = source.fragments
        sizes = [fragment.rows for fragment in self.fragments if fragment.rows is not None]
        self.rows = sum(sizes) if len(sizes) == len(self.fragments) else None
        """The rows before any are filtered, if every fragment knows its size."""

        self.groups = self._group_keys.encoder(self._source)
        if roles.cluster is not None:
            self._cluster_type = key_type(roles.cluster, source.all_types(roles.cluster))
        self.card_key = PerKey(roles, source, zone) if roles.per else None
        # Without days, a sweep holds all that the digest covers, so a first read need not take it.
        needs_digest = second_read is not None or (rereads and roles.has_days)
        self._digest = RowDigest(roles, source, zone) if needs_digest else None
        self.digests: list[int] | None = None
        """Each target's `row_digest`, if it was taken. It is set by `finish`."""
        self._shared_days = self._days_to_compare(read_options.pins)

        self._events = self._load_events(options, read_options, key_limit)
        self._label_table = self._load_label_table(options, read_options, key_limit)
        joined_labels = self._events or self._label_table
        self._joined = joined_labels.table if joined_labels else None
        self.held_bytes = source.held_bytes + (self._joined.nbytes if self._joined else 0)
        formats = source.formats | self._joined.formats if self._joined else source.formats
        refusals.check_options_are_used(options, roles, formats)

        self._provenance = self._provenance_before_reading(options)
        self.scale = self._provenance.scale
        days_at = options.days_at
        self._daily_counter = DailyCounter(days_at, self.scale, self.rows) if days_at else None
        self.daily_cells: DailyCells | None = None
        """What `days_at` asks for. It is set by `finish`."""

    def __getstate__(self) -> dict[str, Any]:
        """Dask's workers only read fragments, so the source as it was given stays behind."""
        return {name: value for name, value in vars(self).items() if name != "_reopening"}

    def _read_options(
        self, options: Options, threads: int, query_limit: SpillLimit | None
    ) -> ReadOptions:
        roles = self._roles
        rate = self._outcomes.rate
        needed_as_stored = {*self._row_filter.names, *self._outcomes.names, *self._kept}
        return ReadOptions(
            names=tuple(dict.fromkeys([*self._names, *self._row_filter.names])),
            pruner=self._row_filter or None,
            numbers=roles.numbers | {rate} if isinstance(rate, str) else roles.numbers,
            labels=roles.labels,
            convertible=roles.convertible - needed_as_stored,
            null_labels=self._labels.null_words,
            zone=self._bounds.zone,
            threads=threads,
            format=options.format,
            table_version=options.table_version,
            sql=options.sql,
            window=self._bounds.start_and_end,
            query_limit=query_limit,
            pins=options.pins or Pins(),
            **{name: getattr(options, name) for name in CSV_OPTIONS},
        )

    def _open(self, given: Any, options: ReadOptions) -> Source:
        roles = self._roles
        # `time_format` is that of `time`. Beside it, the column of a period may be ISO text.
        allows_iso = {name: roles.time is not None for name, period in roles.key_parts if period}
        if roles.time:
            allows_iso[roles.time] = False
        try:
            return open_with_times(given, options, self._time_format, allows_iso)
        except NoSuchColumn as error:
            message = str(error)
            if error.name in roles.key:
                message += " If the log has another name for the key, give log_key (--log-key)."
            raise InputError(message) from None

    def _days_to_compare(self, pins: Pins) -> SharedDays | None:
        if self._source.query_digest is None or pins.query_days is None:
            return None
        earlier_reads = pins.query_days.setdefault(self._row_filter.typed, [])
        return SharedDays(self._roles.models[0], self._source, self._bounds, earlier_reads)

    def _load_events(
        self, options: Options, read_options: ReadOptions, key_limit: SpillLimit | None
    ) -> "EventLabels | None":
        if options.events is None:
            return None
        from scoresweep.scan.columns.event_labels import EventLabels

        return EventLabels(
            options.events,
            self._source,
            read_options,
            self._bounds,
            self._drop,
            key_limit,
            self._time_format,
        )

    def _load_label_table(
        self, options: Options, read_options: ReadOptions, key_limit: SpillLimit | None
    ) -> "TableLabels | None":
        if options.label_from is None:
            return None
        from scoresweep.scan.columns.table_labels import TableLabels

        return TableLabels(
            options.label_from, options.label, self._labels, self._source, read_options, key_limit
        )

    def _provenance_before_reading(self, options: Options) -> Provenance:
        roles = self._roles
        # A control group is a sample, and so gives rows weights.
        weight_kind = "sampling" if options.control else roles.weight and options.weight_kind
        return Provenance(
            score=roles.models[0],
            score_type=self.score_types[0],
            hard_predictions=roles.hard,
            positive="event" if self._events else self._labels.positive,
            weight_kind=weight_kind,
            has_amount=self.has_amount,
            clustered=self.clustered,
            costs=options.costs,
            options=sweep_settings(options),
            table_version=self._source.version,
        )

    def _chunks(self, fragment: int) -> Iterator[Chunk]:
        return self._source.chunks(self.fragments[fragment])

    def _check_targets(self) -> tuple[str, ...]:
        """Check the types of the labels and the scores, and return those that scores compare in."""
        for name in self._roles.labels:
            check_label_type(name, self._source)
        return tuple(
            "float64" if self._roles.hard else numeric.float_type(name, "score", self._source)
            for name in self._roles.models
        )

    def _check_types(self) -> None:
        """Check the types of the columns that all targets share."""
        roles = self._roles
        self._row_filter.check_types(self._source)
        self._outcomes.check_types(self._source)
        for role, name in (("weight", roles.weight), ("amount", roles.amount)):
            if name is not None:
                numeric.float_type(name, role, self._source)
        if roles.time is not None:
            check_time_type(roles.time, self._source)
        for name, period in roles.key_parts:
            if period:
                check_time_type(name, self._source)

    def read(self, fragment: int, stats: ScanStats) -> Iterator[Batch]:
        """Yield the selected rows of the n-th fragment. What is wrong with them goes in `stats`."""
        time = self._roles.time
        for chunk in self._chunks(fragment):
            times = None if time is None else read_times(chunk, time, self._bounds.zone)
            if times and not (fragment or self.portable or stats.first_rows):
                scores = chunk.columns[self._roles.models[0]]
                stats.first_rows = digest_of_first_rows(scores, times, self.rows)
            selected = self._row_filter.keep(chunk, times, stats) if self._row_filter else None
            if selected is not None:
                if not selected.any():
                    continue
                chunk = chunk.only(selected, self._names)
                times = times.only(selected) if times else None
            if self._ignored and (wanted := self._not_ignored(chunk, stats)) is not None:
                if not wanted.any():
                    continue
                chunk = chunk.only(wanted, self._names)
                times = times.only(wanted) if times else None
            if self._shared_days and times:
                self._shared_days.add(chunk, times)
            batch, usable = self._convert(chunk, times, stats)
            if usable is not None:
                if not usable.any():
                    continue
                batch = batch.only(usable)
                chunk = chunk.only(usable, [*self._roles.key_names, *self._kept])
                times = times.only(usable) if times else None
            if self._digest:
                stats.digests.update(dict(enumerate(self._digest.of(batch, chunk, times))))
            if self.card_key:
                self.card_key.note_days(chunk, times, stats)
            elif self._paired:
                first_id = (fragment << FRAGMENT_BITS) + stats.rows
                batch.columns["row"] = np.arange(first_id, first_id + chunk.rows, dtype=np.uint64)
            stats.rows += chunk.rows
            if times is not None:
                stats.days.add(times, self._labelled_target(batch), batch.columns.get("weight"))
                if self._daily_counter:
                    target = batch.targets[0]
                    self._daily_counter.add(target, batch.columns, times.days, stats.daily_cells)
            if self._lowest_negative is not None:
                needed = _positive_or_high(batch.targets[0], self._lowest_negative)
                stats.passed_over += chunk.rows - int(np.count_nonzero(needed))
                if not needed.any():
                    continue
                batch = batch.only(needed)
                chunk = chunk.only(needed, self._roles.key_names)
                times = times.only(needed) if times else None
            columns = batch.columns | self._groups_and_clusters(chunk, times, stats)
            kept = tuple(chunk.columns[name] for name in self._kept)
            yield Batch(batch.targets, columns, kept, None if times is None else times.days)

    def _not_ignored(self, chunk: Chunk, stats: ScanStats) -> Mask | None:
        """Count the rows whose label is ignored, and return the others, or None for all."""
        name = self._roles.label
        if name is None:
            return None
        if self._label_table:
            ignored = self._label_table.ignored_rows(chunk)
        else:
            ignored = self._ignored.rows(chunk.columns[name], name)
        if not ignored.any():
            return None
        stats.left_out["ignored"] += int(np.count_nonzero(ignored))
        return ~ignored

    def _labelled_target(self, batch: Batch) -> TargetValues | None:
        """Return the target whose labels are counted by day."""
        return batch.targets[0]

    def _convert(
        self, chunk: Chunk, times: Times | None, stats: ScanStats
    ) -> tuple[Batch, Mask | None]:
        """Return all the rows as a batch, and which of them are usable, or None if all are."""
        gaps: Gaps = {}
        marks = self._outcomes.marks(chunk, stats)
        joined = self._joined.find(chunk, stats) if self._joined else None
        labels = {
            name: self._read_label(chunk, name, joined, marks.unknown, gaps, stats)
            for name in self._roles.label_columns
        }
        has_event = None
        unknown_event = None
        if self._events and joined:
            has_event = self._events.read(chunk, joined, times, marks.unknown, stats)
            for name, keyless in joined.keyless.items():
                unlabelled = self._unlabelled(name, keyless, marks.unknown, gaps)
                unknown_event = either(unknown_event, unlabelled)
        targets = []
        for (name, label), dtype in zip(self._roles.targets, self.score_dtypes, strict=True):
            scores, gap = self._read_model(chunk, name, dtype, stats)
            gaps[name] = either(gaps.get(name), gap)
            if label is None:
                targets.append(TargetValues(scores, None))
            elif isinstance(label, Events):
                targets.append(TargetValues(scores, has_event, unknown_event))
            else:
                positive, unknown = labels[label]
                targets.append(TargetValues(scores, positive, unknown))
        unknown = unknown_to_all(targets)
        columns, usable = self._shared_columns(chunk, times, gaps, marks, unknown, stats)
        if self._joined and joined:
            self._joined.note_used(joined, usable, stats)
        return Batch(tuple(targets), columns), usable

    def _read_label(
        self,
        chunk: Chunk,
        name: str,
        joined: "JoinedRows | None",
        unknown: Mask | None,
        gaps: Gaps,
        stats: ScanStats,
    ) -> tuple[NDArray[np.uint8], Mask | None]:
        """Return 1 for each positive row, and the rows whose label is not used."""
        if self._label_table and joined and name == self._roles.joined_label:
            positive, gap = self._label_table.read(chunk, joined, stats)
        else:
            positive, gap = self._labels.read(chunk.columns[name], name, stats, unknown)
        return positive, self._unlabelled(name, gap, unknown, gaps)

    def _unlabelled(
        self, name: str, gap: Mask | None, unknown: Mask | None, gaps: Gaps
    ) -> Mask | None:
        """Return the rows whose label is not used. Any others that lack one go in `gaps`."""
        if self._keep_unlabelled:
            return either(unknown, gap)
        gaps[name] = among_known(gap, unknown)
        return unknown

    def _read_model(
        self, chunk: Chunk, name: str, dtype: np.dtype[Any], stats: ScanStats
    ) -> tuple[numeric.Floats, Mask | None]:
        """Return a model's scores on the sweep's scale, and where they are missing."""
        if self._roles.hard:
            flagged, gap = self._labels.read(chunk.columns[name], name, stats)
            scores: numeric.Floats = flagged.astype(dtype)
        else:
            scores, gap = numeric.read_scores(chunk, name, dtype)
        return numeric.on_scale(scores, gap, self.scale, chunk, name)

    def _shared_columns(
        self,
        chunk: Chunk,
        times: Times | None,
        gaps: Gaps,
        marks: Marks,
        unknown: Mask | None,
        stats: ScanStats,
    ) -> tuple[dict[str, Any], Mask | None]:
        """Return the weights, amounts and key of `per`, and which rows are usable.

        `gaps` holds those of the targets, and gains those of these columns.
        """
        roles = self._roles
        sizes = {}
        if roles.weight is not None:
            sizes["weight"], gap = numeric.read_sizes(chunk, roles.weight, "weight")
            gaps[roles.weight] = either(gaps.get(roles.weight), gap)
        if roles.amount is not None:
            sizes["amount"], gap = numeric.read_sizes(chunk, roles.amount, "amount")
            if gap is not None and unknown is not None:
                # An unknown row is in no cell, and so needs no amount.
                sizes["amount"] = np.where(gap, 0, sizes["amount"])
                gap = among_known(gap, unknown)
            gaps[roles.amount] = either(gaps.get(roles.amount), gap)
        if roles.time is not None and times is not None:
            gaps[roles.time] = times.null
        key_words, key_gaps = self.card_key.read(chunk, times) if self.card_key else ({}, {})
        for name, gap in key_gaps.items():
            gaps[name] = either(gaps.get(name), gap)
        usable = usable_rows(chunk, gaps, sizes.get("weight"), stats)
        sizes = self._outcomes.weights(chunk, marks, unknown, usable, sizes, stats)
        return sizes | key_words, usable

    def _groups_and_clusters(
        self, chunk: Chunk, times: Times | None, stats: ScanStats
    ) -> dict[str, Any]:
        roles = self._roles
        codes: dict[str, Any] = {}
        if self.groups is not None:
            codes["group"] = self.groups.encode_columns(self._group_keys.read(chunk, times))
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
        stats = total(all_stats)
        roles = self._roles
        left_out = dict(stats.left_out + self._source.skipped_rows)  # the sum drops counts of 0
        if self._shared_days:
            self._shared_days.check()
        warnings = self._check_all_rows(stats, left_out)
        if self._digest:
            self.digests = [added([stats.digests[target]]) for target in range(len(roles.targets))]
        if self._daily_counter:
            self.daily_cells = stats.daily_cells
            self.daily_cells.sums["rows"] = stats.days.rows
        shared = replace(
            self._provenance,
            left_out=left_out,
            unread_files=dict(self._source.skipped_files),
            calendar=None if roles.time is None else self._calendar(roles.time, stats),
            source_rows=stats.rows if roles.per else None,
            key_days=frozenset(map(to_date, stats.key_days)),
            event_age_days=self._events.age_days if self._events else None,
            control_rows=stats.outcomes["control_in_cells"],
            older_events=self._events.older(stats) if self._events else None,
            dropped_for=roles.lacking(stats.missing),
            files=(*self._source.files, *(self._joined.files if self._joined else ())),
            warnings=tuple(dict.fromkeys(warnings)),
            origins=(origin_of(self._source, roles, self._row_filter.typed, stats),),
        )
        return [
            replace(
                shared,
                score=name,
                score_type=score_type,
                dropped_weights=self._dropped_weights(stats, name),
            )
            for name, score_type in zip(roles.models, self.score_types, strict=True)
        ]

    def _calendar(self, time: str, stats: ScanStats) -> Calendar:
        """Return the window, and the days that daily figures divide by."""
        selected = stats.days.rows
        if not stats.unfiltered_days or not is_rare(selected):
            return self._bounds.calendar(selected.keys())
        if self._source.skipped_rows["where"] or self._source.skipped_files["where"]:
            given_source, read_options = self._reopening
            of_days = self._row_filter.of_days(time)
            stats = count_days_again(given_source, read_options, time, self._time_format, of_days)
        return self._bounds.calendar(days_of_rare_filter(selected, stats.unfiltered_days))

    def _check_all_rows(self, stats: ScanStats, left_out: dict[str, int]) -> list[str]:
        """Refuse a log that cannot be evaluated, and return the warnings about one that can."""
        source = self._source
        refuse_near_misses(stats.near_misses, source.name)
        warnings = list(source.warnings)
        label_table = self._label_table.table if self._label_table else None
        if label_table and (stats.rows or stats.missing):
            warnings += label_table.check(stats, source.name, self._allows_repeats)
        if stats.labels:
            warnings += self._labels.check(stats, (label_table or source).name)
        if stats.missing and not self._drop:
            raise refusals.missing_values(stats, self._roles, self._labels.unnamed(stats))
        if not stats.rows:
            raise refusals.no_rows(source, left_out, stats, self._row_filter, self._bounds)
        if self._events is not None:
            warnings += self._events.check(stats, source.name, self._allows_repeats)
        if not self._labels_are_final:
            warnings += self._check_labels_have_arrived(stats)
        warnings += self._outcomes.check(stats)
        if self._time_format:
            warnings += self._time_format.check(stats.days.rows)
        if stats.null_clusters:
            warnings.append(
                f"{stats.null_clusters:,} of the rows have no {self._roles.cluster!r}, and count "
                "as one cluster."
            )
        return warnings

    def _check_labels_have_arrived(self, stats: ScanStats) -> list[str]:
        if self._events is not None and self._events.feed:
            label_arrival.check_events(stats, self._bounds, self._events.feed)
            return []
        frequency = self._provenance.weight_kind == "frequency"
        return label_arrival.check_daily_rates(stats.days, self._bounds, frequency)

    def _dropped_weights(self, stats: ScanStats, score: str) -> DroppedWeights | None:
        unscored = float(stats.dropped_weights[score])
        if self._roles.per:
            # The result counts keys, so the weight of dropped rows is no share of it.
            return None if unscored else DroppedWeights()
        return DroppedWeights(float(stats.dropped_weights[ANY_COLUMN]), unscored)


def _positive_or_high(target: TargetValues, lowest_score: float) -> Mask:
    is_high = target.scores >= np.float64(lowest_score)
    return is_high if target.positive is None else is_high | target.positive.view(bool)
