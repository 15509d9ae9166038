"""Tables that are streamed to a file: the whole curve, and the outcomes."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from scoresweep.core import progress
from scoresweep.core.errors import InputError
from scoresweep.core.options import Options
from scoresweep.core.outputs import whole_file
from scoresweep.core.uris import without_secrets

if TYPE_CHECKING:
    import pyarrow as pa

    from scoresweep.engine.result import Result
    from scoresweep.report.schema import Point


def _parquet(path: Path, schema: "pa.Schema") -> "pa.RecordBatchFileWriter":
    import pyarrow.parquet as pq

    # Nearly every value is distinct, so a dictionary would only cost time.
    return pq.ParquetWriter(path, schema, use_dictionary=False, write_page_checksum=True)


def _csv(path: Path, schema: "pa.Schema") -> "pa.RecordBatchFileWriter":
    import pyarrow.csv

    # Arrow writes the shortest digits that read back as the same float64.
    return pyarrow.csv.CSVWriter(path, schema)


_WRITERS = {".parquet": _parquet, ".pq": _parquet, ".csv": _csv}


def _suffix(path: str) -> str:
    return Path(without_secrets(path)).suffix.lower()


def check_table(path: str, flag: str) -> None:
    """Refuse a name that does not say which format to write."""
    if _suffix(path) not in _WRITERS:
        raise InputError(
            f"Cannot tell the format of {without_secrets(path)}. End {flag} in .parquet or .csv."
        )


def write_curve(result: "Result", path: str) -> None:
    """Write one row for each distinct score."""
    from scoresweep.stats.curves import curve

    def batches() -> Iterator["pa.RecordBatch"]:
        done = 0
        for batch in reader:
            yield batch
            done += batch.num_rows
            progress.report("writing the curve", done, result.distinct_scores)

    reader = curve.reader(result)
    _write(path, reader.schema, batches(), result.provenance.files)


class OutcomesFile:
    """What --outcomes writes. Making one refuses all that can be without reading a row."""

    def __init__(self, path: str, keep: Sequence[str], options: Options) -> None:
        from scoresweep.io.arrow.spreadsheet import inert_schema
        from scoresweep.scan.rereading import Rereading
        from scoresweep.workflows.evaluate.outcome_rows import OutcomeRows

        check_table(path, "--outcomes")
        self.path, self._keep = path, keep
        schema = OutcomeRows(Rereading(options), keep).schema
        is_csv = _WRITERS[_suffix(path)] is _csv
        self._csv_schema = inert_schema(schema) if is_csv else None

    def write(self, result: "Result", points: Sequence["Point"]) -> None:
        """Write the rows that the first point flags or misses."""
        from scoresweep.io.arrow.spreadsheet import inert_batch
        from scoresweep.workflows.evaluate.outcome_rows import OutcomeRows

        if not points:
            raise InputError(
                "--outcomes needs a threshold, since the scores do not all lie in [0, 1]. Give one "
                "with --threshold."
            )
        reader = OutcomeRows(result.rereading, self._keep).reader(result, points[0]["threshold"])
        if (schema := self._csv_schema) is None:
            _write(self.path, reader.schema, reader, result.provenance.files)
        else:
            batches = (inert_batch(batch, schema) for batch in reader)
            _write(self.path, schema, batches, result.provenance.files)


def _write(
    path: str, schema: "pa.Schema", batches: Iterable["pa.RecordBatch"], inputs: Iterable[str]
) -> None:
    open_writer = _WRITERS[_suffix(path)]
    with whole_file(path, inputs) as draft, open_writer(draft, schema) as writer:
        for batch in batches:
            writer.write_batch(batch)
