"""Keys that a join misses only by letter case, spaces or leading zeros."""

import numpy as np
import pyarrow as pa

from scoresweep.arrow.convert import compute, wrap
from scoresweep.arrow.key_map import KeyMap, Rows

_KEPT_KEYS, _TRIED_ROWS, _NOTED = 1 << 16, 1 << 12, 64


class NearKeys:
    """Holds a table's first keys that are not spelt plainly. The plain ones are in its own map."""

    def __init__(self) -> None:
        self._odd: list[pa.Array] = []
        self._by_plain: KeyMap | None = None

    def add(self, keys: pa.Array) -> None:
        if (room := _KEPT_KEYS - sum(map(len, self._odd))) > 0:
            some = keys[:_KEPT_KEYS].cast(pa.large_string())
            self._odd.append(some.filter(compute().not_equal(some, _plain(some)))[:room])

    def close(self) -> None:
        if self._odd and len(odd := pa.concat_arrays(self._odd)):
            self._odd = [odd]
            self._by_plain = KeyMap(pa.binary(), [(_plain(odd), np.arange(len(odd)))], np.minimum)

    def note(
        self,
        keys: pa.Array,
        found: Rows,
        whole: bool,
        table: KeyMap,
        noted: dict[int, tuple[str, str]],
    ) -> None:
        """Try the keys that were not `found`, all or the first; note both spellings by code."""
        missed = np.ones(len(keys) if whole else min(len(keys), _TRIED_ROWS), bool)
        missed[found[found < len(missed)]] = False
        if len(noted) >= _NOTED or not missed.any():
            return
        ours = keys.take(wrap(np.flatnonzero(missed)))
        pairs = [(ours, plain := _plain(ours))]
        if self._by_plain is not None:
            rows, places, _ = self._by_plain.find(plain)
            pairs.append((ours.take(wrap(rows)), self._odd[0].take(wrap(places))))
        for own, theirs in pairs:
            rows, _, codes = table.find(theirs)
            for row, code in zip(rows[:_NOTED].tolist(), codes.tolist(), strict=False):
                noted[code] = _spelt(own[row]), _spelt(theirs[row])


def _plain(keys: pa.Array) -> pa.Array:
    """Spell keys in lower case, with no spaces around them and no zeros before their digits."""
    pc = compute()
    bare = pc.ascii_lower(pc.ascii_trim_whitespace(keys))
    if not pc.starts_with(bare, "0").true_count:
        return bare
    return pc.if_else(pc.ascii_is_decimal(bare), pc.ascii_ltrim(bare, characters="0"), bare)


def _spelt(key: pa.Scalar) -> str:
    return repr(key.as_buffer().to_pybytes().decode(errors="backslashreplace"))
