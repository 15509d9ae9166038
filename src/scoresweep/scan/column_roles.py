"""Which column plays which part: the caller's options, checked and reduced to names."""

from collections.abc import Container, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from scoresweep.core.days import period_of_per, split_period
from scoresweep.core.errors import InputError
from scoresweep.core.options import Events, LabelTable, Options, key_columns
from scoresweep.io.arrow.text import fold


class Target(NamedTuple):
    """What one sweep evaluates: a column of scores, against labels, events or nothing."""

    score: str
    label: str | Events | None


@dataclass(kw_only=True)
class Roles:
    """The names of the columns that a scan reads, by their part."""

    targets: tuple[Target, ...]
    hard: bool
    """Whether the models' columns are predicted labels and not scores."""
    label: str | None
    joined_label: str | None
    """The label column, if it is not in the log."""
    key: tuple[str, ...]
    """The log's columns that join it to events or to a table of labels."""
    weight: str | None
    amount: str | None
    cluster: str | None
    time: str | None
    by: dict[str, tuple[str, str | None]]
    """For each group key as typed: its column, and "day", "week", "month" or None."""
    per: dict[str, tuple[str, str | None]]
    """Likewise, for each part of the key whose rows become one."""

    @property
    def per_time(self) -> str | None:
        """The column that gives the key of `per` its period."""
        column_and_period = period_of_per({"per": list(self.per), "time": self.time})
        return column_and_period[0] if column_and_period else None

    @property
    def has_days(self) -> bool:
        """Whether each row, or each key of `per`, lies in one period of time."""
        return (self.per_time if self.per else self.time) is not None

    @property
    def key_parts(self) -> list[tuple[str, str | None]]:
        """The column and the period of each part of `by` and `per`."""
        return [*self.by.values(), *self.per.values()]

    @property
    def models(self) -> list[str]:
        return [target.score for target in self.targets]

    @property
    def label_columns(self) -> list[str]:
        labels = (target.label for target in self.targets if isinstance(target.label, str))
        return list(dict.fromkeys(labels))

    @property
    def event_key(self) -> tuple[str, ...]:
        """The log's columns that join it to events. Where one is null, the label is missing."""
        return () if self.joined_label else self.key

    @property
    def key_is_a_unit(self) -> bool:
        """Whether the joined key is known to have several rows, as that of `per` or `cluster`."""
        units = [name for name, period in self.per.values() if period is None]
        if self.cluster is not None:
            units.append(self.cluster)
        return bool(self.key) and set(map(fold, self.key)) <= set(map(fold, units))

    def lacking(self, columns: Container[str]) -> tuple[str, ...]:
        """Return which of "label" and "score" are among some columns that have missing values."""
        roles = {"label": [*self.label_columns, *self.event_key], "score": self.models}
        return tuple(
            role for role, names in roles.items() if any(name in columns for name in names)
        )

    @property
    def _labels_in_log(self) -> list[str]:
        return [name for name in self.label_columns if name != self.joined_label]

    @property
    def names(self) -> tuple[str, ...]:
        """Every column of the log that has a role."""
        others = (
            *self._labels_in_log,
            *self.key,
            self.weight,
            self.amount,
            self.cluster,
            self.time,
        )
        columns = (*self.models, *others, *(column for column, _ in self.key_parts))
        return tuple(dict.fromkeys(name for name in columns if name is not None))

    @property
    def key_names(self) -> list[str]:
        """The columns that groups, clusters and the key of `per` are made from."""
        names = (self.cluster, *(column for column, _ in self.key_parts))
        return [name for name in names if name is not None]

    @property
    def numbers(self) -> frozenset[str]:
        """The columns that are read as numbers."""
        scores = [] if self.hard else self.models
        return frozenset(name for name in (self.weight, self.amount, *scores) if name is not None)

    @property
    def convertible(self) -> frozenset[str]:
        """The columns of numbers or labels that play no other part."""
        return (self.numbers ^ self.labels) - {*self.key, self.time, *self.key_names}

    @property
    def labels(self) -> frozenset[str]:
        """The log's columns that are read as labels, which hard predictions are too."""
        predictions = self.models if self.hard else []
        return frozenset([*self._labels_in_log, *predictions])


def assign_roles(options: Options, targets: Sequence[Target] = ()) -> tuple[Roles, Any]:
    """Return the roles and the source, which is a mapping if arrays stood in place of names.

    Without `targets`, each model is a target, with the log's labels.
    """
    _check_combinations(options)
    columns = _ColumnNames(has_source=options.source is not None)
    by = columns.several("by", options.by)
    per = columns.several("per", _per_parts(options))
    for option, parts in (("by", by), ("per", per)):
        if len(set(parts)) < len(parts):
            raise InputError(f"{option} names a column twice: {', '.join(parts)}. Name each once.")
    hard = bool(options.predicted)
    models = columns.several("predicted" if hard else "score", options.predicted or options.score)
    label = columns.optional("label", options.label)
    if label in models and options.label_from is None:
        raise same_column("predicted" if hard else "score", label)
    key: tuple[str, ...] = ()
    if table := options.events or options.label_from:
        if table.source is None and table.sql is None:
            raise InputError(f"ss.{type(table).__name__} needs a source or sql.")
        _, key = key_columns(table)
    # Roles travel to Dask's workers, and the events' source may be a connection that cannot.
    events = replace(options.events, source=None, sql=None) if options.events else None
    roles = Roles(
        targets=tuple(targets or (Target(model, events or label) for model in models)),
        hard=hard,
        label=label,
        joined_label=label if options.label_from else None,
        key=key,
        weight=columns.optional("weight", options.weight),
        amount=columns.optional("amount", options.amount),
        cluster=columns.optional("cluster", options.cluster),
        time=columns.optional("time", options.time),
        by={typed: split_period(typed) for typed in by},
        per={typed: split_period(typed) for typed in per},
    )
    return roles, columns.arrays if options.source is None else options.source


def same_column(option: str, name: str) -> InputError:
    """Return the error for a model's column that is the label's too."""
    return InputError(
        f"label (--label) and {option} (--{option}) are the same column, {name!r}, which would be "
        "evaluated against itself. Name one column of true labels, and another of the model's "
        "output."
    )


class _ColumnNames:
    """Checks that options name columns. With no source, it collects their arrays under names."""

    def __init__(self, has_source: bool) -> None:
        self._has_source = has_source
        self.arrays: dict[str, Any] = {}

    def one(self, option: str, value: Any, array_name: str | None = None) -> str:
        if self._has_source:
            if not isinstance(value, str):
                raise InputError(
                    f"With a source, {option} is the name of a column, not {type(value).__name__}. "
                    "To pass arrays, leave the source out."
                )
            return value
        if isinstance(value, str):
            raise InputError(
                f"{option}={value!r} names a column, but there is no source. "
                f"Give a source, or pass an array as {option}."
            )
        name = array_name or option
        self.arrays[name] = value
        return name

    def optional(self, option: str, value: Any) -> str | None:
        return None if value is None else self.one(option, value)

    def several(self, option: str, values: Sequence[Any]) -> tuple[str, ...]:
        return tuple(
            self.one(option, value, f"{option}_{number}" if len(values) > 1 else None)
            for number, value in enumerate(values, 1)
        )


def _per_parts(options: Options) -> tuple[Any, ...]:
    """Return the parts of the key. Without a source there is one, and a list is its values."""
    if options.per is None:
        return ()
    if isinstance(options.per, list | tuple) and (options.source is not None or not options.per):
        return tuple(options.per)
    return (options.per,)


def _check_combinations(options: Options) -> None:
    """Refuse options that contradict each other, or that lack another."""
    if _per_parts(options) and (options.weight is not None or options.control):
        name = "weight" if options.weight is not None else "control"
        raise InputError(
            f"`per` (--per) cannot go with `{name}` (--{name}): a sample of rows is not a sample "
            "of keys, since a key's highest score may be in a row that was left out. Leave one "
            "of them out."
        )
    if options.lower_is_positive and options.predicted:
        raise InputError(
            "lower_is_positive (--lower-is-positive) is for scores. With predicted, name the "
            "label that flags a row as positive (--positive)."
        )
    if bool(options.score) == bool(options.predicted):
        raise InputError(
            "Give either score (--score), a column of scores, or predicted (--predicted), "
            "a column of predicted labels."
        )
    if options.label_from is not None:
        if not isinstance(options.label_from, LabelTable):
            raise InputError('label_from must be an ss.LabelTable(source, key="...").')
        if options.label is None or options.events is not None:
            raise InputError(
                "With label_from (--label-from), name that table's column of labels as label "
                "(--label), and give no events (--events)."
            )
        if options.source is None:
            raise InputError("With label_from, give a source that has the key among its columns.")
    truths_given = [options.label is not None, options.events is not None, bool(options.no_labels)]
    if truths_given.count(True) != 1:
        raise InputError(
            "Give either label (--label), a column of true labels, or events (--events), a table "
            "of the positive rows' keys, or no_labels (--no-labels) if there are none yet."
        )
    names_classes = options.positive is not None or options.negative is not None
    if options.no_labels and not options.predicted and names_classes:
        raise InputError(
            "With no_labels (--no-labels), positive and negative have no use. Leave them out."
        )
    if options.events is not None:
        if not isinstance(options.events, Events):
            raise InputError('events must be an ss.Events(source, key="...").')
        if options.source is None:
            raise InputError("With events, give a source that has the key among its columns.")
        if not options.predicted and (names_classes or options.one_vs_rest):
            raise InputError(
                "With events, a row is positive when its key has an event, so positive, negative "
                "and one_vs_rest have no use. To choose among events, give them a where "
                "(--event-where)."
            )
