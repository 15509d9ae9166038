"""The types of a kernel's arguments, and the text that declares them.

A signature lists the arguments in order, such as `"float64[], int64, out uint8[,]"`:

    int64         a number, of NumPy's type of that name
    float64[]     an array that the kernel only reads; `float64[,]` has two dimensions
    out uint8[]   an array that it writes, whether as a result or as scratch
    None[]        an array that is left out, for which the kernel gets None

`{name}` stands for each of several types in turn, and for the same one throughout a signature.
"""

import itertools
import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

FLOATS = ("float32", "float64")
"""The types of scores."""
SCORE_BITS = ("uint32", "uint64")
"""The types of scores, viewed as their bits."""
COLUMN_BITS = ("uint16", "uint32", "uint64")
"""The types of any column of a run, viewed as its bits."""
BUCKETS = ("uint16", "int32")
"""The types of the buckets that rows are scattered to: ranges of scores, and groups."""
OFFSETS = ("int32", "int64")
"""The types of the offsets of Arrow's text."""
INTEGERS = ("int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64")
"""The types of the indices of Arrow's dictionaries."""

_PARAMETER = re.compile(r"(out )?(\w+)(\[,*\])?")


class Parameter(NamedTuple):
    """The type of one argument."""

    dtype: str | None
    """None for an array that is left out."""
    dimensions: int
    is_written: bool

    @property
    def is_number(self) -> bool:
        return self.dimensions == 0

    @property
    def is_array(self) -> bool:
        return self.dimensions > 0 and self.dtype is not None


Signature = tuple[Parameter, ...]


def expand(templates: Sequence[str], choices: Mapping[str, Sequence[str]]) -> list[Signature]:
    """Return the signatures that the templates give with every choice of types, each once."""
    signatures = []
    for template in templates:
        for chosen in itertools.product(*choices.values()):
            text = template.format_map(dict(zip(choices, chosen, strict=True)))
            signatures.append(tuple(_parse(part) for part in text.split(", ")))
    return list(dict.fromkeys(signatures))


def _parse(text: str) -> Parameter:
    match = _PARAMETER.fullmatch(text)
    if match is None:
        raise ValueError(f"{text!r} is not the type of a kernel's argument.")
    out, dtype, brackets = match.groups()
    dimensions = brackets.count(",") + 1 if brackets else 0
    return Parameter(None if dtype == "None" else dtype, dimensions, is_written=out is not None)
