"""An option that would do nothing is refused, but not where another read of the run needs it."""

import pytest

import scoresweep as ss
from scoresweep.cli import execute
from tests.scan.reading import LABELS, SCORES, refusal, says, write


@pytest.mark.parametrize(
    ("name", "value", "flag"),
    [
        ("delimiter", ";", "--delimiter"),
        ("decimal", ",", "--decimal"),
        ("encoding", "cp1252", "--encoding"),
        ("escape", "\\", "--escape"),
        ("header", False, "--no-header"),
        ("weight_kind", "frequency", "--weight-kind"),
        ("time_format", "epoch_s", "--time-format"),
    ],
)
def test_an_option_that_does_nothing_is_refused(tmp_path, name, value, flag):
    message = refusal(write(tmp_path / "log.parquet"), **{name: value})
    says(message, f"{name} ({flag}) does nothing", "it out.")


@pytest.mark.parametrize("csv_is_holdout", [False, True])
def test_a_csv_option_may_be_for_either_the_source_or_the_holdout(tmp_path, csv_is_holdout):
    parquet = write(tmp_path / "log.parquet")
    csv = tmp_path / "log.csv"
    csv.write_text("s^y\n0.9^1\n0.7^0\n0.4^1\n0.2^0\n")
    source, holdout = (parquet, csv) if csv_is_holdout else (csv, parquet)
    choice = ss.choose(source, holdout=holdout, score="s", label="y", best="f1", delimiter="^")
    assert choice.threshold == 0.4


def test_a_time_format_for_the_groups_alone_does_not_stop_a_second_read():
    log = {"s": SCORES, "y": LABELS, "ts": ["30/03/2026", "31/03/2026"] * 2, "other": SCORES[::-1]}
    options = {"label": "y", "by": "day(ts)", "time_format": "%d/%m/%Y"}
    comparison = ss.compare(log, ["s", "other"], **options)
    rows = comparison.models["s"].outcomes(0.5).read_all()
    assert rows["outcome"].to_pylist() == ["tp", "fp", "fn"]


def test_a_job_with_monitoring_may_have_csv_options_for_its_events_alone(tmp_path, capsys):
    days = [f"2026-03-{day:02}" for day in range(1, 30)] * 40
    scores = sorted(SCORES * 290)
    write(tmp_path / "log.parquet", {"s": scores, "ts": days, "id": range(len(days))})
    (tmp_path / "events.csv").write_text("id^reason\n100^fraud\n")
    job = tmp_path / "job.toml"
    job.write_text(
        'source = "log.parquet"\nscore = "s"\ntime = "ts"\nas_of = 2026-03-30\ndelimiter = "^"\n'
        '[events]\nsource = "events.csv"\nkey = "id"\n[watch]\n'
    )
    assert execute(["run", str(job)]) == 0, capsys.readouterr().err
