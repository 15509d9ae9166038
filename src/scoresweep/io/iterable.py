"""An iterable of batches, frames or mappings, read once and in order."""

from collections.abc import Iterator, Mapping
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
    """The first batch that has rows gives the columns their types."""

    def __init__(self, first: Any, others: Iterator[Any], options: ReadOptions, name: str) -> None:
        super().__init__()
        self.name, self._options = name, options
        self._batches = self._opened(first, others)
        self._first = next(self._batches)
        while not self._first.fragments and (later := next(self._batches, None)):
            self._first = later
        self.types = self._first.types
        self.fragments = [Fragment(None, None)]

    def chunks(self, fragment: Fragment) -> Iterator[Chunk]:
        small: list[Chunk] = []
        rows = 0
        for chunk in self._copied():
            if rows + chunk.rows > BATCH_ROWS or len(small) == _MOST_JOINED:
                yield from joined(small, self.name)
                small, rows = [], 0
            small.append(chunk)
            rows += chunk.rows
        yield from joined(small, self.name)

    def _copied(self) -> Iterator[Chunk]:
        """The producer may fill the same buffers again for its next batch."""
        types = {name: next(iter(kinds)) for name, kinds in self.types.items()}
        batch: Source | None = self._first
        del self._first
        while batch is not None:
            self.warnings += [each for each in batch.warnings if each not in self.warnings]
            for chunk in (each for part in batch.fragments for each in batch.chunks(part)):
                check_like_first(chunk, types, self._options)
                columns = {name: copied(a) for name, a in chunk.columns.items()}
                yield chunk._replace(columns=columns)
            batch = next(self._batches, None)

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
