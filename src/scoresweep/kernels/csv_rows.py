"""Where the rows of CSV text end, by the rules of Arrow's parser."""

from scoresweep.kernels.jit import ONE, ZERO, Array, U, kernel

_QUOTE, _LF, _CR = b'"\n\r'


@kernel
def last_row_end(text: Array, delimiter: int, escape: int) -> int:
    """Return the place of the last line end outside quotes, or 0. The first letter is skipped.

    A quote opens only at the start of a cell, or right after it has closed; elsewhere it is text.
    So is the letter after `escape`, which is -1 if there is none.
    """
    last, closed, escaped, quoted = ZERO, ZERO, ZERO, False
    for place in range(ONE, U(len(text))):
        letter = text[place]
        if escaped == place:
            continue
        if letter == escape:
            escaped = place + ONE
        elif letter == _QUOTE:
            before = text[place - ONE]
            if quoted:
                quoted, closed = False, place
            elif escaped and escaped == place - ONE:
                continue
            elif before in (_LF, _CR) or before == delimiter or closed == place - ONE:
                quoted = True
        elif not quoted and letter in (_LF, _CR):
            last = place
    return int(last)
