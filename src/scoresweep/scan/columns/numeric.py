"""Scores, weights and amounts: any numeric type to floats, exactly or not at all."""

import re
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from scoresweep.core.errors import InputError
from scoresweep.core.score_scale import ScoreScale
from scoresweep.io.arrow.convert import Mask, compute, decoded, nans, nulls, to_numpy, truths
from scoresweep.io.arrow.text import (
    EXACT_INTEGERS,
    NUMBER,
    decoding,
    fold,
    number_cells,
    parse_floats,
)
from scoresweep.io.arrow.types import class_fields, is_list, is_spark_vector, kind_of
from scoresweep.io.source import Chunk, Source

Floats = NDArray[np.floating[Any]]


def float_type(name: str, role: str, source: Source) -> str:
    """Check that a column holds numbers, and return the float type that its values compare in."""
    types = {kind: file for kind, file in source.types[name].items() if kind_of(kind) != "null"}
    for kind, file in types.items():
        if kind_of(kind) not in ("float", "integer", "decimal", "bool", "text"):
            raise InputError(
                f"The {role} column {name!r} of {file} holds {_not_numbers(name, role, kind)}"
            )
    listed = [f"{_type_name(kind)} in {file}" for kind, file in types.items()]
    if name in source.untyped:
        listed.append("text in a CSV file")
    floats = [_type_name(kind) for kind in types if kind_of(kind) == "float"]
    if len(listed) <= 1:
        return floats[0] if floats else "float64"
    # Only a narrow float raises a doubt: its 0.7 is not the 0.7 of the other files.
    if any(float_name != "float64" for float_name in floats):
        source.warnings.append(
            f"Column {name!r} has mixed types ({', '.join(listed)}), so it is widened to float64."
        )
    return "float64"


def dtype_of(score_type: str) -> np.dtype[Any]:
    """Return the type that a batch holds scores in. Numba has no float16."""
    return np.dtype(np.float64 if score_type == "float64" else np.float32)


def _type_name(kind: pa.DataType) -> str:
    return f"float{kind.bit_width}" if kind_of(kind) == "float" else str(kind)


def _not_numbers(name: str, role: str, kind: pa.DataType) -> str:
    """Say what a column holds in place of numbers, and what to name instead."""
    all_classes = ""
    if role == "score":
        all_classes = " For all classes, use evaluate_classes (scoresweep classes)."
    if class_fields(kind):
        examples = f"'{name}[fraud]' or '{name}[class=1]'"
        return f"a value for each class. Name one, as in {examples}.{all_classes}"
    if is_list(kind) or is_spark_vector(kind):
        return f"a list in each row. Name one item, counting from 0: '{name}[1]'.{all_classes}"
    if isinstance(kind, pa.StructType) and kind.names:
        item = re.fullmatch(r"(.+)\[(\d+)\]", name)
        if item and class_fields(pa.list_(kind)):
            return f"one (class, number) struct. For the class, write '{item[1]}[class={item[2]}]'."
        return f"a struct. Name one of its fields, such as '{name}.{kind.names[0]}'."
    return f"{kind}, not numbers. Store it as numbers, or name another column."


def read_scores(chunk: Chunk, name: str, dtype: np.dtype[Any]) -> tuple[Floats, Mask | None]:
    """Return the scores, and where they are missing."""
    values = _floats(chunk, name, exact=True).astype(dtype, copy=False)
    return values, nans(values)


def on_scale(
    scores: Floats, gap: Mask | None, scale: ScoreScale, chunk: Chunk, name: str
) -> tuple[Floats, Mask | None]:
    """Return scores as a sweep has them, and the rows that are still missing one."""
    turned: Floats = scale.turned(scores)
    if scale.missing is None:
        return turned, gap
    reserved = turned == scale.missing
    if reserved.any():
        row = int(reserved.argmax())
        raise InputError(
            f"The score column {name!r} holds {scores[row]} at {chunk.place(row)}, which is the "
            "place that missing_score (--missing-score) gives to rows with no score. Make such "
            "scores null if they are missing, and finite if they are not."
        )
    return turned if gap is None else np.where(gap, scale.missing, turned), None


def read_sizes(chunk: Chunk, name: str, role: str) -> tuple[NDArray[np.float64], Mask | None]:
    """Return weights or amounts, and where they are missing."""
    values = _floats(chunk, name, exact=False).astype(np.float64, copy=False)
    if values.min() >= 0 and values.max() < np.inf:
        return values, None
    invalid = (values < 0) | (values == np.inf)
    if invalid.any():
        row = int(invalid.argmax())
        raise InputError(
            f"The {role} column {name!r} holds {values[row]:g} at {chunk.place(row)}, but "
            f"{role}s must be finite and at least 0. Correct it, or leave such rows out with "
            f'where="{name}>=0" (--where).'
        )
    return values, nans(values)


def _floats(chunk: Chunk, name: str, exact: bool) -> Floats:
    """Convert a column, with NaN for null. With `exact`, unequal values must stay unequal."""
    array = decoded(chunk.columns[name])
    kind = kind_of(array.type)
    if kind == "float":
        return to_numpy(array)
    if kind == "null":
        return np.full(len(array), np.nan)
    if kind == "text":
        with decoding(f"Column {name!r} of {chunk.source_name}"):
            values, inexact = _from_text(array, chunk, name, exact)
    elif kind == "decimal":
        values, inexact = _from_decimals(array, exact)
    else:
        values, inexact = _from_integers(array)
    if exact and inexact is not None and inexact.any():
        row = int(inexact.argmax())
        raise InputError(
            f"The score column {name!r} holds {array[row].as_py()} at {chunk.place(row)}, which "
            "has more digits than a float64, so different scores could become one threshold. "
            "Round the scores, or store them as floats or ranks."
        )
    return values


def _from_integers(array: pa.Array) -> tuple[Floats, Mask | None]:
    """Return floats, and where an integer may have been rounded."""
    stored = to_numpy(array)
    null = nulls(array)
    values = stored.astype(np.float64)
    if null is not None:
        values[null] = np.nan
    if stored.itemsize < 8 or (
        int(stored.min()) >= -EXACT_INTEGERS and int(stored.max()) <= EXACT_INTEGERS
    ):
        return values, None
    return values, ((stored > EXACT_INTEGERS) | (stored < -EXACT_INTEGERS)) & ~np.isnan(values)


def unscaled(array: pa.Array) -> NDArray[np.int64] | None:
    """Return the integers that decimals are stored as, with 0 for null; None if any is too long."""
    width = array.type.byte_width
    word_bytes = min(width, 8)
    words_per_value = width // word_bytes
    words = np.frombuffer(
        array.buffers()[1],
        f"<i{word_bytes}",
        count=len(array) * words_per_value,
        offset=array.offset * width,
    ).reshape(len(array), words_per_value)
    if (null := nulls(array)) is not None:
        words = np.where(null[:, None], 0, words)
    low = words[:, 0].astype(np.int64)
    # A value fits in its low word if the higher words only repeat its sign.
    fits = (words[:, 1:] == (low >> 63)[:, None]).all()
    return low if fits else None


def _from_decimals(array: pa.Array, exact: bool) -> tuple[Floats, Mask | None]:
    """Round correctly, which Arrow's cast does not: a stored 0.7 must meet a threshold of 0.7."""
    integers = unscaled(array)
    scale = array.type.scale
    if integers is not None and 0 <= scale <= 22:  # 10**22 is the last exact float64 power of 10
        values = integers.astype(np.float64)
        if np.abs(values).max() < EXACT_INTEGERS // 2:
            values /= float(10**scale)  # both are exact floats, so the quotient rounds correctly
            if (null := nulls(array)) is not None:
                values[null] = np.nan
            return values, None
    floats = array.cast(pa.string()).cast(pa.float64())
    if not exact:
        return to_numpy(floats), None
    # Decimals that are the shortest spellings of their floats cannot share one.
    widest = pa.decimal256(76, scale)
    shortest = compute().cast(floats.cast(pa.string()), widest, safe=False)
    return to_numpy(floats), truths(compute().not_equal(shortest, array.cast(widest)))


def _from_text(
    array: pa.Array, chunk: Chunk, name: str, is_score: bool
) -> tuple[Floats, Mask | None]:
    """Return floats, and where a whole number may have been rounded."""
    values = parse_floats(array)
    if values is None:
        is_number = compute().match_substring_regex(number_cells(array), NUMBER)
        row = int(truths(compute().invert(is_number)).argmax())
        cell = array[row].as_py()
        raise InputError(
            f"Column {name!r} holds {cell!r} at {chunk.place(row)}, which is not a number. "
            + _number_advice(cell, name, is_score)
        )
    large = np.abs(values) >= EXACT_INTEGERS
    if not large.any():
        return values, None
    return values, large & truths(compute().match_substring_regex(array, r"^\s*[+-]?\d+\s*$"))


def _number_advice(cell: str, name: str, is_score: bool) -> str:
    if fold(cell) == fold(name):
        return "The header is repeated there. Remove it, or give the files that were joined."
    if re.fullmatch(r"[+-]?\d*,\d+([eE][+-]?\d+)?", cell):
        return (
            'If that is a decimal comma in a CSV file, pass decimal="," (--decimal ,); '
            "if it separates thousands, save the file without it."
        )
    if is_score and not re.search(r"\d", cell):
        return "Name a column of numbers, or for hard predictions use predicted (--predicted)."
    return "Write plain numbers, without units, percent signs or thousands separators."
