"""Evaluate batches as they come, as in a training loop."""

from dataclasses import replace
from functools import partial
from threading import Lock
from typing import Any

import numpy as np
from numpy.typing import NDArray

from scoresweep.core.costs import read_costs
from scoresweep.core.errors import InputError, ResourceError
from scoresweep.core.options import OPTIONS, read_options
from scoresweep.core.provenance import Provenance
from scoresweep.engine import reading
from scoresweep.engine.budget import Budget
from scoresweep.engine.result import Result
from scoresweep.engine.runs import Runs
from scoresweep.engine.sorting.collector import OpenCollector
from scoresweep.engine.sorting.rows import from_batch
from scoresweep.engine.sweep import Sweep
from scoresweep.io.source import BATCH_ROWS
from scoresweep.scan.scanner import Scanner
from scoresweep.scan.stats import LISTED_LABELS, ScanStats, total
from scoresweep.workflows.evaluate.result import Evaluation, unwrapped

_OPTIONS_TAKEN = (
    "lower_is_positive",
    "positive",
    "negative",
    "ignore",
    "one_vs_rest",
    "weight_kind",
    "costs",
    "missing",
    "missing_label",
    "missing_score",
    "threads",
    "memory_limit",
    "spill_dir",
)


class Accumulator:
    """Takes scores and labels a batch at a time, and gives the exact result of all of them.

    Its options are those of `evaluate` that name no column. Past `memory_limit`, rows go to disk.
    It can be pickled, and `merge` takes several.

    >>> import scoresweep as ss
    >>> accumulator = ss.Accumulator()
    >>> accumulator.update([0.9, 0.7], [1, 0])
    >>> accumulator.update([0.4, 0.2], [1, 0])
    >>> accumulator.result().roc_auc
    0.75
    """

    def __init__(self, **options: Any) -> None:
        refused = sorted(name for name in options if name in OPTIONS and name not in _OPTIONS_TAKEN)
        if refused:
            raise InputError(
                f"An Accumulator has no option {refused[0]!r}: `update` takes the score, label, "
                f"weight and amount as arrays. Its options are {', '.join(_OPTIONS_TAKEN)}."
            )
        self._options = options | {"costs": read_costs(options.get("costs"), amount=True)}
        blank = dict.fromkeys(("score", "label", "amount"), np.empty(0))
        self._scanner(blank)  # it refuses a wrong option now
        self._budget = Budget.of(read_options(None, self._options | blank))
        self._lock = Lock()
        self.reset()

    @property
    def rows(self) -> int:
        """The rows that `update` has been given, with any that are left out."""
        return self._stats.rows + self._stats.left_out.total() + len(self._buffer)

    def update(self, score: Any, label: Any, weight: Any = None, amount: Any = None) -> None:
        """Copy a batch of arrays. One that is refused changes nothing."""
        columns = {"score": score, "label": label}
        if weight is not None:
            columns["weight"] = weight
        if amount is not None:
            columns["amount"] = amount
        with self._lock:
            if self._buffer.take(columns):
                return
            self._flush()
            if self._buffer.take(columns):  # it had only been full
                return
            had_rows = self._read(columns)
            if had_rows:
                self._buffer.expect(columns)

    def result(self) -> Evaluation:
        """Return the result of all batches so far. Later ones do not change it."""
        with self._lock:
            if not self.rows:
                raise InputError("The Accumulator has no rows. Call `update` first.")
            runs = self._runs()
            provenance = self._provenance()
            sweep = None
            if runs:
                held_bytes = sum(run.__sizeof__() for run in runs if run.in_memory)
                sweep = Sweep.of(runs, self._budget.workspace.less(held_bytes))
            if not sweep or sum(sweep.counts) != self._stats.rows:
                raise ResourceError(
                    "The Accumulator lost rows when an earlier call failed or was interrupted. "
                    "Call `reset`, and give the batches again."
                )
            sweep.identity = self._identity  # its results overlap, and so must not be merged
            return Evaluation(Result(sweep, provenance, self._budget.threads))

    def reset(self) -> None:
        """Forget all batches, and free their memory and spill files."""
        with self._lock:
            self._collector = OpenCollector(self._budget)
            self._buffer = _BatchBuffer()
            self._stats = ScanStats()
            self._identity = object()
            self._columns: tuple[str, ...] = ()
            self._score_types: frozenset[str] = frozenset()
            self._warnings: tuple[str, ...] = ()

    def __getstate__(self) -> tuple[Any, ...]:
        with self._lock:
            runs = self._runs()
            seen = self._stats, self._columns, self._score_types, self._warnings
            return self._options, runs and runs.load(), seen

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        options, runs, seen = state
        Accumulator.__init__(self, **options)
        self._collector = OpenCollector(self._budget, runs and runs.load())
        self._stats, self._columns, self._score_types, self._warnings = seen

    def __repr__(self) -> str:
        return f"Accumulator(rows={self.rows:_})"

    def _scanner(self, columns: dict[str, Any]) -> Scanner:
        return Scanner(read_options(None, self._options | columns))

    def _provenance(self, allows_no_rows: bool = False) -> Provenance:
        """Return what a scan of all the batches together would record."""
        score_types = sorted(self._score_types)
        is_mixed = len(score_types) > 1
        no_rows = dict.fromkeys(self._columns, np.empty(0))
        no_rows["score"] = np.empty(0, score_types[0] if len(score_types) == 1 else np.float64)
        # A scan refuses a log with no row left. A merge takes one, to count what it dropped.
        stats = replace(self._stats, rows=1) if allows_no_rows else self._stats
        (provenance,) = self._scanner(no_rows).finish([stats])
        warnings = [*self._warnings, *provenance.warnings]
        if is_mixed:
            names = ", ".join(score_types)
            warnings.append(f"The scores are of mixed types ({names}), and compare as float64.")
        return replace(provenance, warnings=tuple(warnings))

    def _merge_part(self) -> Result | Provenance:
        with self._lock:
            self._flush()
            if not self._stats.rows:
                return self._provenance(allows_no_rows=True)
        result: Result = unwrapped(self.result())
        return result

    def _runs(self) -> Runs | None:
        self._flush()
        return self._collector.runs()

    def _flush(self) -> None:
        if len(self._buffer):
            self._read(self._buffer.drain())

    def _read(self, columns: dict[str, Any]) -> bool:
        """Check a batch, then collect it; return whether it had any rows."""
        if self._columns and columns.keys() != set(self._columns):
            name = min(columns.keys() ^ self._columns)
            raise InputError(
                f"Only some batches have `{name}`. Give it to every `update`, or to none."
            )
        scan = self._scanner(columns)
        fragments = range(len(scan.fragments))
        if not fragments:
            return False

        def batches(all_stats: list[ScanStats]) -> Any:
            steps = reading.read(scan, fragments, all_stats, list, self._budget.threads)
            return (batch for step in steps for batch in step.result)

        # A long batch is read twice, rather than held outside the budget until it has passed.
        is_short = len(fragments) == 1
        all_stats = [ScanStats() for _ in fragments]
        kept = []
        for batch in batches(all_stats):
            if is_short:
                kept.append(batch)
        stats = total([self._stats, *all_stats])
        self._warnings = tuple(dict.fromkeys([*self._warnings, *scan.check_so_far(stats)]))
        self._stats = stats
        self._columns = tuple(columns)
        self._score_types |= {scan.score_types[0]}
        split = partial(from_batch, target=0, has_unknown=scan.has_unknown)
        checked = kept if is_short else batches([ScanStats() for _ in fragments])
        for batch in checked:
            self._collector.add(split(batch))
        return True


def merge_part(accumulator: Accumulator) -> Result | Provenance:
    """Return an accumulator's result, or only its provenance if all its rows were left out."""
    return accumulator._merge_part()  # noqa: SLF001


class _BatchBuffer:
    """Joins small batches before they are scanned, since each scan has a fixed cost.

    It takes only batches that a scan cannot refuse, so that an error comes with its own batch.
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
            self._columns = {
                name: np.empty(BATCH_ROWS, values.dtype) for name, values in passed.items()
            }
            self._labels = []
        labels = np.unique(passed["label"])[:LISTED_LABELS]
        labels = labels[~np.isnan(labels)]
        self._labels = list(dict.fromkeys([*self._labels, *labels]))[:LISTED_LABELS]

    def take(self, batch: dict[str, Any]) -> bool:
        """Copy a batch in, if it is like the expected ones and there is room."""
        if not self._is_alike(batch):
            return False
        label = batch["label"]
        start, stop = self._rows, self._rows + len(label)
        if not start < stop <= BATCH_ROWS:
            return False
        rows_with_known_label = 0
        for known in self._labels:
            rows_with_known_label += int(np.count_nonzero(label == known))
        if rows_with_known_label != len(label):
            return False
        for name, values in batch.items():
            if name != "label" and not _are_valid(values, may_be_negative=name == "score"):
                return False
            self._columns[name][start:stop] = values
        self._rows = stop
        return True

    def drain(self) -> dict[str, Any]:
        """Return the rows, as views that the next batch overwrites."""
        rows, self._rows = self._rows, 0
        return {name: column[:rows] for name, column in self._columns.items()}

    def _is_alike(self, batch: dict[str, Any]) -> bool:
        if batch.keys() != self._columns.keys():
            return False
        shape = getattr(batch["score"], "shape", ())
        for name, column in self._columns.items():
            values = batch[name]
            if type(values) is not np.ndarray:
                return False
            if values.dtype != column.dtype or values.shape != shape:
                return False
        return len(shape) == 1


def _are_plain(batch: dict[str, Any]) -> bool:
    """Say whether all are NumPy vectors of numbers, of one length, and the scores are floats."""
    score = batch["score"]
    return (
        all(
            type(values) is np.ndarray
            and values.shape == score.shape
            and values.dtype.kind in "biuf"
            for values in batch.values()
        )
        and score.ndim == 1
        and score.dtype.kind == "f"
    )


def _are_valid(values: NDArray[Any], may_be_negative: bool) -> bool:
    finite = np.count_nonzero(np.isfinite(values)) == len(values)
    return bool(finite and (may_be_negative or not np.count_nonzero(values < 0)))
