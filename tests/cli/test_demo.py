from pathlib import Path

import pyarrow.parquet as pq

from scoresweep.workflows import demo

DATA = Path(__file__).resolve().parents[2] / "data"


def test_the_generator_reproduces_the_committed_files(tmp_path):
    demo.write(tmp_path)
    for name in ("fraud_log.parquet", "chargebacks.parquet", "live_log.parquet"):
        assert pq.read_table(tmp_path / name) == pq.read_table(DATA / name)
        assert (DATA / name).stat().st_size < 1_000_000


def test_demo_shows_what_the_command_that_it_prints_would(cli, tmp_path):
    _, command, result = cli("demo").out.split("\n\n", 2)
    assert not list(tmp_path.iterdir())
    typed = command.replace("\\\n", "").replace("data/", "$DATA/").replace("scoresweep", "")
    assert cli(typed).out == result


def test_demo_prints_json_alone(cli, frame):
    assert cli("demo --json").json["positives"] == frame.is_fraud.sum()
