"""What the text formats share: compressed bytes, and blocks that are parsed on threads."""

from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

import pyarrow as pa

from scoresweep.io.filesystem import DataFile

_Block = TypeVar("_Block")
_Parsed = TypeVar("_Parsed")

CODECS = {"gz": "gzip", "gzip": "gzip", "bz2": "bz2", "zst": "zstd", "zstd": "zstd", "lz4": "lz4"}
"""Arrow's name for the codec of each ending."""
_BLOCKS_PER_THREAD = 2


def open_bytes(file: DataFile) -> pa.NativeFile:
    """Open a file, and unpack it if its name says that it is compressed."""
    compression = CODECS.get(file.path.rpartition(".")[2].lower())
    return pa.input_stream(file.open(), compression=compression)


def parsed_ahead(
    parse: Callable[[_Block], _Parsed], blocks: Iterator[_Block], threads: int
) -> Iterator[tuple[_Block, Future[_Parsed]]]:
    """Yield the blocks in order, each with its parsing under way."""
    with ThreadPoolExecutor(threads) as pool:
        waiting: deque[tuple[_Block, Future[_Parsed]]] = deque()
        for block in blocks:
            waiting.append((block, pool.submit(parse, block)))
            if threads == 1 or len(waiting) >= _BLOCKS_PER_THREAD * threads:
                yield waiting.popleft()
        yield from waiting
