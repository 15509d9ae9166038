"""Which column plays which part: the caller's options, checked and reduced to names."""

from collections.abc import Container, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from scoresweep.core.errors import InputError
from scoresweep.core.options import Events, LabelTable, Options, period_of_per, split_period


class Target(NamedTuple):
    """What one sweep is of: a column of scores, and one of labels, or events, or neither."""

    score: str
    label: str | Events | None


@dataclass(kw_only=True)
class Roles:
    targets: tuple[Target, ...]
    hard: bool
    """Whether the models' columns are predicted labels and not scores."""
    label: str | None
    joined_label: str | None
    """The label column, if it is not in the log."""
    key: str | None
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
        found = period_of_per({"per": list(self.per), "time": self.time})
        return found[0] if found else None

    @property
    def key_parts(self) -> list[tuple[str, str | None]]:
        return [*self.by.values(), *self.per.values()]

    @property
    def models(self) -> list[str]:
        return [target.score for target in self.targets]

    @property
    def label_columns(self) -> list[str]:
        return list(dict.fromkeys(t.label for t in self.targets if isinstance(t.label, str)))

    def lacking(self, columns: Container[str]) -> tuple[str, ...]:
        """Return which of "label" and "score" are among some columns that have missing values."""
        parts = {"label": self.label_columns, "score": self.models}
        return tuple(role for role, names in parts.items() if any(n in columns for n in names))

    @property
    def _own_labels(self) -> list[str]:
        return [name for name in self.label_columns if name != self.joined_label]

    @property
    def names(self) -> tuple[str, ...]:
        others = (*self._own_labels, self.key, self.weight, self.amount, self.cluster, self.time)
        columns = (*self.models, *others, *(column for column, _ in self.key_parts))
        return tuple(dict.fromkeys(name for name in columns if name is not None))

    @property
    def key_names(self) -> list[str]:
        """The columns that groups, clusters and cards are made from."""
        names = (self.cluster, *(column for column, _ in self.key_parts))
        return [name for name in names if name is not None]

    @property
    def numbers(self) -> frozenset[str]:
        names = (self.weight, self.amount, *(() if self.hard else self.models))
        return frozenset(name for name in names if name is not None)

    @property
    def convertible(self) -> frozenset[str]:
        """The columns of numbers or labels that play no other part."""
        return (self.numbers ^ self.labels) - {self.key, self.time, *self.key_names}

    @property
    def labels(self) -> frozenset[str]:
        return frozenset([*self._own_labels, *(self.models if self.hard else ())])


def assign_roles(options: Options, targets: Sequence[Target] = ()) -> tuple[Roles, Any]:
    """Return the roles and the source, which is a mapping if arrays stood in place of names.

    Without `targets`, each model is one, with the log's labels.
    """
    _check(options)
    arrays: dict[str, Any] = {}

    def name(option: str, value: Any, fallback: str | None = None) -> str:
        if options.source is None:
            if isinstance(value, str):
                raise InputError(
                    f"{option}={value!r} names a column, but there is no source. "
                    f"Give a source, or pass an array as {option}."
                )
            arrays[fallback or option] = value
            return fallback or option
        if not isinstance(value, str):
            raise InputError(
                f"With a source, {option} is the name of a column, not {type(value).__name__}. "
                "To pass arrays, leave the source out."
            )
        return value

    def optional(option: str) -> str | None:
        value = getattr(options, option)
        return None if value is None else name(option, value)

    def numbered(option: str, values: tuple[Any, ...]) -> tuple[str, ...]:
        return tuple(
            name(option, value, f"{option}_{number}" if len(values) > 1 else None)
            for number, value in enumerate(values, 1)
        )

    def key(table: Events | LabelTable) -> str:
        own = name("key", table.key)
        return own if table.log_key is None else name("log_key", table.log_key)

    hard = bool(options.predicted)
    by, per = numbered("by", tuple(options.by)), numbered("per", _per(options))
    for option, parts in (("by", by), ("per", per)):
        if len(set(parts)) < len(parts):
            raise InputError(f"{option} names a column twice: {', '.join(parts)}. Name each once.")
    models = numbered("predicted" if hard else "score", options.predicted or options.score)
    label = optional("label")
    # Roles travel to Dask's workers, and the events' source may be a connection that cannot.
    events = options.events and replace(options.events, source=None)
    roles = Roles(
        targets=tuple(targets or (Target(model, events or label) for model in models)),
        hard=hard,
        label=label,
        joined_label=label if options.label_from else None,
        key=None if (table := options.events or options.label_from) is None else key(table),
        weight=optional("weight"),
        amount=optional("amount"),
        cluster=optional("cluster"),
        time=optional("time"),
        by={typed: split_period(typed) for typed in by},
        per={typed: split_period(typed) for typed in per},
    )
    return roles, arrays if options.source is None else options.source


def _per(options: Options) -> tuple[Any, ...]:
    """Return the parts of the key. Without a source there is one, and a list is its values."""
    per = () if options.per is None else options.per
    several = isinstance(per, list | tuple) and (options.source is not None or not per)
    return tuple(per) if several else (per,)


def _check(options: Options) -> None:
    if _per(options) and (options.weight is not None or options.control):
        name = "weight" if options.weight is not None else "control"
        raise InputError(
            f"`per` (--per) cannot go with `{name}` (--{name}): sampling rows does not sample "
            "cards, whose highest score may be in a row that was left out. Leave one of them out."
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
    if (options.label is not None) + (options.events is not None) + bool(options.no_labels) != 1:
        raise InputError(
            "Give either label (--label), a column of true labels, or events (--events), a table "
            "of the positive rows' keys, or no_labels (--no-labels) if there are none yet."
        )
    if (
        options.no_labels
        and not options.predicted
        and not (options.positive is options.negative is None)
    ):
        raise InputError("With no_labels (--no-labels), positive and negative have no use.")
    if options.events is not None:
        if not isinstance(options.events, Events):
            raise InputError('events must be an ss.Events(source, key="...").')
        if options.source is None:
            raise InputError("With events, give a source that has the key among its columns.")
        named = options.positive is not None or options.negative is not None
        if not options.predicted and (named or options.one_vs_rest):
            raise InputError(
                "With events, a row is positive when its key has an event, so positive, negative "
                "and one_vs_rest have no use. To choose among events, give them a where "
                "(--event-where)."
            )
