"""An iterable of batches, frames or mappings, read once and in order."""

from collections import deque
from collections.abc import Iterator, Mapping
from itertools import chain
from typing import Any

from scoresweep.arrow.layouts import copied
from scoresweep.errors import Error, InputError
from scoresweep.io.arrow_stream import ArrowStream, is_stream
from scoresweep.io.in_memory import open_table
from scoresweep.io.source import (
    BATCH_ROWS,
    Chunk,
    Fragment,
    ReadOptions,
    Source,
    check_like_first,
    has_values,
    joined,
)

END = object()
_MOST_JOINED = 1 << 10


def following(items: Iterator[Any], taken: int) -> Any:
    """Return an iterator's next item, or `END`."""
    try:
        return next(items, END)
    except (Error, MemoryError):
        raise
    except Exception as error:  # the caller's own code
        raise InputError(f"The source failed after {taken:,} of its items: {error!r}") from error


class BatchIterable(Source):
    """A column has the type of the first batch in which it has a value."""

    def __init__(self, first: Any, others: Iterator[Any], options: ReadOptions, name: str) -> None:
        super().__init__()
        self.name, self._options = name, options
        self._chunks, self._early = self._copied(self._opened(first, others)), deque[Chunk]()
        untyped, rows = set(options.names), 0
        while untyped and rows < BATCH_ROWS and (chunk := next(self._chunks, None)):
            for each in [each for each in untyped if has_values(chunk.columns[each])]:
                self.types[each] = self._latest[each]
                untyped.remove(each)
            self._early.append(chunk)
            rows += chunk.rows
        self.types = self._latest | self.types
        self.fragments = [Fragment(None, None)]

    def chunks(self, fragment: Fragment) -> Iterator[Chunk]:
        small: list[Chunk] = []
        rows = 0
        types = {name: next(iter(kinds)) for name, kinds in self.types.items()}
        early = (self._early.popleft() for _ in range(len(self._early)))
        for chunk in chain(early, self._chunks):
            check_like_first(chunk, types, self._options)
            if rows + chunk.rows > BATCH_ROWS or len(small) == _MOST_JOINED:
                yield from joined(small, self.name)
                small, rows = [], 0
            small.append(chunk)
            rows += chunk.rows
        yield from joined(small, self.name)

    def _copied(self, batches: Iterator[Source]) -> Iterator[Chunk]:
        """The producer may fill the same buffers again for its next batch."""
        for batch in batches:
            self._latest = batch.types
            self.warnings += [each for each in batch.warnings if each not in self.warnings]
            for chunk in (each for part in batch.fragments for each in batch.chunks(part)):
                yield chunk._replace(columns={n: copied(a) for n, a in chunk.columns.items()})

    def _opened(self, item: Any, others: Iterator[Any]) -> Iterator[Source]:
        number = 1
        while item is not END:
            name = f"batch {number:,} of {self.name}"
            if isinstance(item, Mapping) and item and all(map(_is_single, item.values())):
                raise InputError(
                    f"{name.capitalize()} holds single values, where a batch holds arrays. For a "
                    "list of rows, pass pyarrow.Table.from_pylist(rows)."
                )
            if (batch := open_table(item, self._options, name)) is None:
                if not is_stream(item):
                    raise InputError(
                        f"A source cannot hold this {type(item).__name__}. Give paths, or batches "
                        "with named columns, such as frames or mappings of arrays; or give no "
                        "source, and pass arrays as score and label."
                    )
                batch = ArrowStream(item, self._options, name, whole=False)
            yield batch
            item, number = following(others, number), number + 1


def _is_single(value: Any) -> bool:
    return isinstance(value, str | int | float | None)
