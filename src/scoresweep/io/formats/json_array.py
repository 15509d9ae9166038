"""A file that is one JSON array of objects, turned into JSON Lines as it is read."""

import codecs
import json
import re
from collections.abc import Iterable, Iterator

from scoresweep.core.errors import InputError

ARRAY_START = re.compile(rb"\s*\[\s*(?=[{\]])")
_SPACES = re.compile(r"[ \t\r\n]*")
_AFTER_ITEM = re.compile(r"[ \t\r\n]*([,\]])[ \t\r\n]*")


def as_lines(pieces: Iterable[bytes], shown: str, longest_item: int) -> Iterator[bytes]:
    """Yield blocks with an item on each line, given the bytes from the array's first item on."""
    decoder = codecs.getincrementaldecoder("utf-8")()
    text = ""
    items = 0
    is_closed = False
    for piece in pieces:
        text = (text + decoder.decode(piece)).lstrip()
        if not items and not is_closed and text.startswith("]"):
            text = text[1:]
            is_closed = True
        if not is_closed:
            lines, text, is_closed = _whole_items(text)
            items += len(lines)
            if lines:
                yield "".join(lines).encode()
        if is_closed and not _SPACES.fullmatch(text):
            raise InputError(f"{shown} goes on after the end of its JSON array. Give it one array.")
        if len(text) > longest_item:
            break
    if not is_closed:
        raise InputError(
            f"Item {items + 1:,} of the JSON array in {shown} is not a whole object, with a comma "
            "or a closing bracket after it. The file may be cut off."
        )


def _whole_items(text: str) -> tuple[list[str], str, bool]:
    """Return the objects at the start of a text as lines, the rest, and whether the array ended."""
    decode = json.JSONDecoder().raw_decode
    lines = []
    start = 0
    while text.startswith("{", start):
        try:
            _, end = decode(text, start)
        except (ValueError, RecursionError):  # The rest of it may be in the next piece.
            break
        mark = _AFTER_ITEM.match(text, end)
        if mark is None:
            break
        # JSON's texts hold no bare line end, so these lie between its tokens.
        lines.append(text[start:end].replace("\n", " ").replace("\r", " ") + "\n")
        start = mark.end()
        if mark[1] == "]":
            return lines, text[start:], True
    return lines, text[start:], False
