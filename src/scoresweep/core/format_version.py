"""The format version of a stored result, and whether this release can read it."""

from collections.abc import Mapping
from typing import Any

from scoresweep.core.errors import InputError
from scoresweep.core.options import MEANINGS


def stored_format(settings: Mapping[str, Any], *more: str) -> dict[str, Any]:
    """Return the "format" of a stored result with these settings, and what it "requires"."""
    requires = [*(name for name in MEANINGS if settings.get(name)), *more]
    return {"format": 2, "requires": requires} if requires else {"format": 1}


def check_format(stored: Mapping[str, Any], lead: str, *more: str) -> None:
    """Refuse a stored result that needs a newer release. The message starts with `lead`."""
    version, requires = stored["format"], stored.get("requires", [])
    unknown = [repr(each) for each in requires if each not in (*MEANINGS, *more)]
    if version > 2 or unknown or (version == 2 and not requires):
        needs = f", which requires {', '.join(unknown)}" if unknown else ""
        raise InputError(
            f"{lead} format {version}{needs}, and this version of scoresweep cannot read that. "
            "Upgrade scoresweep."
        )
