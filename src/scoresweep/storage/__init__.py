"""Saved sweeps: one Parquet file each, as docs/saved-sweeps.md specifies, and their union."""

from scoresweep.storage.files import load, save
from scoresweep.storage.header import Saved
from scoresweep.storage.union import unite

__all__ = ["Saved", "load", "save", "unite"]
