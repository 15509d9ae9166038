"""Find where the rows of CSV text end, by the rules of Arrow's parser."""

from scoresweep.kernels.jit import ONE, ZERO, Array, U, kernel

_QUOTE, _LF, _CR = b'"\n\r'


@kernel("uint8[], int64, int64")
def last_row_end(text: Array, delimiter: int, escape: int) -> int:
    """Return the place of the last line end outside quotes, or 0. The first letter is skipped.

    A quote opens only at the start of a cell, or right after one has closed; elsewhere it is text.
    So is the letter after `escape`, which is -1 if there is none.
    """
    row_end = closed_at = escaped_at = ZERO
    in_quotes = False
    for place in range(ONE, U(len(text))):
        letter = text[place]
        if escaped_at == place:
            continue
        if letter == escape:
            escaped_at = place + ONE
        elif letter == _QUOTE:
            before = text[place - ONE]
            if in_quotes:
                in_quotes = False
                closed_at = place
            elif escaped_at and escaped_at == place - ONE:
                continue
            elif before in (_LF, _CR) or before == delimiter or closed_at == place - ONE:
                in_quotes = True
        elif not in_quotes and letter in (_LF, _CR):
            row_end = place
    return int(row_end)
