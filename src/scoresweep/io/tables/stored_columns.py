"""Finds a table's column in one of its files, which may be older than a rename or an addition."""

from collections.abc import Callable, Sequence

import pyarrow as pa

from scoresweep.arrow.types import value_type
from scoresweep.io.column_paths import ClassStep, ColumnPath

FIELD_ID = b"PARQUET:field_id"

FindField = Callable[[pa.Field, Sequence[pa.Field]], int | None]
"""Gives the place of a table's field among those of a file, or of one of its structs."""


def place_by_id(wanted: bytes | None, fields: Sequence[pa.Field]) -> int | None:
    ids = [(field.metadata or {}).get(FIELD_ID) for field in fields]
    return ids.index(wanted) if wanted is not None and wanted in ids else None


def stored_column(
    column: ColumnPath, table: pa.Schema, file: pa.Schema, find: FindField
) -> ColumnPath | None:
    """Return the column in the file's own names and type, or None if the file lacks it."""
    ours, theirs = pa.struct(list(table)), pa.struct(list(file))
    steps: list[str | int | ClassStep] = []
    for step in (column.field, *column.steps):
        if isinstance(step, str):
            if (place := find(field := ours.field(step), list(theirs))) is None:
                return None
            steps.append(theirs.field(place).name)
            ours, theirs = field.type, theirs.field(place).type
        elif isinstance(step, int):
            steps.append(step)
            ours, theirs = _item_type(ours), _item_type(theirs)
        else:
            is_map, ours, theirs = pa.types.is_map(ours), _item_type(ours), _item_type(theirs)
            label, value = (at if is_map else find(ours[at], list(theirs)) for at in step.fields)
            if label is None or value is None:
                return None
            steps.append(ClassStep(step.name, (label, value)))
            ours, theirs = ours[step.fields[1]].type, theirs[value].type
        ours, theirs = value_type(ours), value_type(theirs)
    kind = column.type if column.extension else theirs
    return column._replace(field=str(steps[0]), steps=tuple(steps[1:]), type=kind)


def _item_type(kind: pa.DataType) -> pa.DataType:
    """Return that of the entries of a list, a map or a Spark vector."""
    return value_type(
        (kind.field("values").type if pa.types.is_struct(kind) else kind).field(0).type
    )
