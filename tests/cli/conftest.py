import json
import shlex
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from scoresweep.cli import execute

DATA = Path(__file__).resolve().parents[2] / "data"


class Outcome(NamedTuple):
    code: int
    out: str
    err: str

    @property
    def json(self):
        assert self.code in (0, 1), self.err
        return json.loads(self.out, parse_constant=pytest.fail)

    @property
    def lines(self):
        """The output's lines, without their padding."""
        assert self.code in (0, 1), self.err
        return [" ".join(line.split()) for line in self.out.splitlines()]

    @property
    def refusal(self):
        """The one message of a refusal, which prints no result."""
        assert (self.code, self.out) == (2, ""), self.err
        assert self.err.count("Error:") == 1
        return self.err


@pytest.fixture
def cli(capsys, tmp_path, monkeypatch):
    """Run a command line in an empty folder. $LOG is the generated log's champion model."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "100")

    def run(line):
        line = line.replace("$LOG", "$DATA/fraud_log.parquet --score p_fraud --label is_fraud")
        code = execute([word.replace("$DATA", str(DATA)) for word in shlex.split(line)])
        return Outcome(code, *capsys.readouterr())

    return run


@pytest.fixture
def write(tmp_path):
    """Write columns to a Parquet file in the command's folder."""

    def write(name="log.parquet", **columns):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        pq.write_table(pa.table(columns), tmp_path / name)

    return write


@pytest.fixture(scope="session")
def frame():
    """The generated log, for pandas to compute what is expected."""
    log = pq.read_table(DATA / "fraud_log.parquet").to_pandas()
    return log.assign(day=log.ts.dt.strftime("%Y-%m-%d"))
