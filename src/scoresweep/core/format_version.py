"""The format of stored results, and whether this release can read one.

A saved sweep's footer and a job's result.json both have two keys for this:

- "format" is the layout. It rises only if an earlier reader would misread every result.
- "requires" names the features of this one result that change what its contents mean. A reader
  refuses a name that it does not know, and ignores any other key or option that is new to it.

An option that is declared as a meaning in `core.options` is listed whenever it is set, so a new one
needs no change here. A feature that is not an option is passed by name to both functions.
"""

from collections.abc import Mapping
from typing import Any

from scoresweep.core.errors import InputError
from scoresweep.core.options import MEANINGS

FORMAT_VERSION = 3
"""The format that is written. Formats 1 and 2 list each day, and 1 has no "requires"."""


def stored_format(settings: Mapping[str, Any], *features: str) -> dict[str, Any]:
    """Return the "format" and "requires" of a result with these settings and other features."""
    meanings = [name for name in MEANINGS if settings.get(name)]
    return {"format": FORMAT_VERSION, "requires": [*meanings, *features]}


def check_format(stored: Mapping[str, Any], lead: str, *known_features: str) -> None:
    """Refuse a stored result that needs a newer release. The message starts with `lead`."""
    version = stored["format"]
    known = (*MEANINGS, *known_features)
    unknown = [repr(name) for name in stored.get("requires", []) if name not in known]
    if version > FORMAT_VERSION or unknown:
        needs = f", which requires {', '.join(unknown)}" if unknown else ""
        raise InputError(
            f"{lead} format {version}{needs}, and this version of scoresweep cannot read that. "
            "Upgrade scoresweep."
        )
