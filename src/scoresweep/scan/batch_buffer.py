"""Join small batches of arrays before they are scanned, since a scan has a fixed cost."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from scoresweep.io.source import BATCH_ROWS
from scoresweep.scan.stats import LISTED_LABELS


class BatchBuffer:
    """Takes only batches that a scan cannot refuse, so that an error comes with its own batch.

    Those are NumPy arrays like ones that a scan has passed: of the same types, with no other
    label, and with finite numbers. The rest are left for a scan to judge.
    """

    def __init__(self) -> None:
        self._columns: dict[str, NDArray[Any]] = {}
        self._labels: list[Any] = []
        self._rows = 0

    def __len__(self) -> int:
        return self._rows

    def expect(self, passed: dict[str, Any]) -> None:
        """Take batches like this one from now on. The buffer must be empty."""
        if not _are_plain(passed) or len(passed["label"]) > BATCH_ROWS // 4:
            return
        if not self._is_alike(passed):
            self._columns = {name: np.empty(BATCH_ROWS, a.dtype) for name, a in passed.items()}
            self._labels = []
        seen = np.unique(passed["label"])[:LISTED_LABELS]
        self._labels = list(dict.fromkeys([*self._labels, *seen[seen == seen]]))[:LISTED_LABELS]

    def take(self, batch: dict[str, Any]) -> bool:
        """Copy a batch in, if it is such a one and there is room."""
        if not self._is_alike(batch):
            return False
        label = batch["label"]
        start, stop = self._rows, self._rows + len(label)
        if not start < stop <= BATCH_ROWS:
            return False
        known = 0
        for each in self._labels:
            known += int(np.count_nonzero(label == each))
        if known != len(label):
            return False
        for name, values in batch.items():
            if name != "label" and not _are_usual(values, signed=name == "score"):
                return False
            self._columns[name][start:stop] = values
        self._rows = stop
        return True

    def drain(self) -> dict[str, Any]:
        """Return the rows, as views that the next batch overwrites."""
        rows, self._rows = self._rows, 0
        return {name: each[:rows] for name, each in self._columns.items()}

    def _is_alike(self, batch: dict[str, Any]) -> bool:
        if batch.keys() != self._columns.keys():
            return False
        shape = getattr(batch["score"], "shape", ())
        for name, column in self._columns.items():
            own = batch[name]
            if type(own) is not np.ndarray or own.dtype != column.dtype or own.shape != shape:
                return False
        return len(shape) == 1


def _are_plain(batch: dict[str, Any]) -> bool:
    """Whether all are NumPy's numbers, in one column each of one length; and the scores floats."""
    score = batch["score"]
    return (
        all(
            type(each) is np.ndarray and each.shape == score.shape and each.dtype.kind in "biuf"
            for each in batch.values()
        )
        and score.ndim == 1
        and score.dtype.kind == "f"
    )


def _are_usual(values: NDArray[Any], signed: bool) -> bool:
    finite = np.count_nonzero(np.isfinite(values)) == len(values)
    return bool(finite and (signed or not np.count_nonzero(values < 0)))
