"""Notice parts of a merge that could hold the same rows, which would then count twice."""

from datetime import date
from typing import NamedTuple

from scoresweep.core.errors import InputError
from scoresweep.core.origin import Origin
from scoresweep.core.provenance import Provenance
from scoresweep.core.time_zone import Zone, read_zone
from scoresweep.engine.sweep import Sweep
from scoresweep.scan.conditions.exclusion import exclude_each_other

_FEWEST_SHARED_SCORES = 20
"""Fewer than this are no plain sign, however rare ties are."""


class _Part(NamedTuple):
    name: str
    days: frozenset[date]


class SharedRows:
    """Remembers where the parts so far came from."""

    def __init__(self) -> None:
        self._parts: dict[Origin, dict[int | None, _Part]] = {}
        """The parts by their selection, and then by their group: one read may have thousands."""
        self.warning: str | None = None

    def check(self, name: str, provenance: Provenance) -> None:
        """Refuse a part that could share rows with an earlier one of the same log.

        Where it is not known whether the log is the same, there is a warning instead.
        """
        calendar = provenance.calendar
        part = _Part(name, calendar.days_with_rows if calendar else frozenset())
        origins = provenance.dated_origins()
        zone = read_zone(provenance.options.get("timezone"))
        for origin in origins:
            for selection, groups in self._parts.items():
                self._compare(part, origin, selection, groups, zone)
        for origin in origins:
            self._parts.setdefault(origin._replace(group=None), {})[origin.group] = part

    def _compare(
        self,
        part: _Part,
        origin: Origin,
        selection: Origin,
        groups: dict[int | None, _Part],
        zone: Zone,
    ) -> None:
        """Compare one origin of a new part with the earlier parts of one selection."""
        same_read = origin._replace(group=None) == selection
        if same_read and origin.group is not None:
            earlier = groups.get(origin.group) or groups.get(None)
        else:
            earlier = groups.get(None) or next(iter(groups.values()))
        if earlier is None:
            return
        same_contents = origin.contents is not None and origin.contents == selection.contents
        if origin.days and selection.days:
            first = max(origin.days[0], selection.days[0])
            last = min(origin.days[1], selection.days[1])
            if first > last:
                return
            shared = [day for day in part.days & earlier.days if first <= day <= last]
            # A part that was merged with a timeless one has lost its calendar.
            if not shared and part.days and earlier.days:
                return
            evidence = f"both have rows of {min(shared, default=first)}"
        elif same_contents:
            evidence = "no `time` sets their days apart"
        else:
            return
        same_log = same_contents or not origin.files.isdisjoint(selection.files)
        other_files = origin.files and selection.files and not same_log
        if other_files or exclude_each_other(origin.where, selection.where, zone):
            return
        # Groups keep no keys, so those of two different selections may or may not be one.
        all_rows = origin.group is None and None in groups
        whole_and_group = origin.where == selection.where and (
            origin.group is None or None in groups
        )
        if same_log and (same_read or all_rows or whole_and_group):
            raise InputError(
                f"Cannot merge {part.name} with {earlier.name}: they come from the same log, and "
                f"{evidence}, so a row may count twice. Evaluate days or a `where` that do not "
                "overlap. If they share no rows, pass allow_overlap=True (--allow-overlap)."
            )
        self.warning = self.warning or (
            f"{part.name} and {earlier.name} may overlap, since {evidence}. A row that is in both "
            "counts twice. If they share none, pass allow_overlap=True (--allow-overlap)."
        )


class SharedScores:
    """Settles a doubt about the parts by their scores, since a row has one score in all of them."""

    def __init__(self) -> None:
        self._parts = 0
        self._rows = 0
        self._distinct_scores = 0

    def add(self, part: Sweep) -> None:
        self._parts += 1
        self._rows += sum(part.counts)
        self._distinct_scores += int(part.summary.distinct_scores)

    def settle(self, doubt: str, merged: Sweep) -> list[str]:
        """Refuse parts that plainly share rows. Return the doubt as a warning if it remains."""
        shared_scores = self._distinct_scores - int(merged.summary.distinct_scores)
        if not shared_scores:
            return []
        # By chance, two parts tie with each other no more often than both do with themselves.
        ties_by_chance = (self._parts - 1) * (self._rows - self._distinct_scores)
        if shared_scores < _FEWEST_SHARED_SCORES + 2 * ties_by_chance:
            return [doubt]
        raise InputError(
            f"Cannot merge the parts: {shared_scores:,} scores are in more than one of them, which "
            f"is far more than chance explains. {doubt}"
        )
