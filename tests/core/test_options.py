"""An option's one declaration reaches every place where it is spelt."""

import inspect
import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import scoresweep as ss
from scoresweep.core.options import OPTIONS
from scoresweep.workflows.job.baseline import cautions, conflict
from tests.logs import fraud_log, write


def test_evaluate_takes_each_option_with_its_default():
    parameters = dict(inspect.signature(ss.evaluate).parameters)
    figures = ("thresholds", "at", "metrics", "intervals", "require", "strict")
    for name in ("source", "by", *figures, "misspelt"):
        del parameters[name]
    assert {name: parameter.default for name, parameter in parameters.items()} == {
        name: None if option.per_model else option.default for name, option in OPTIONS.items()
    }
    assert [name for name in OPTIONS if f" {name}: " not in ss.evaluate.__doc__] == []


@pytest.mark.parametrize(
    "name",
    "label events positive negative one_vs_rest weight weight_kind maturity".split(),  # noqa: SIM905
)
def test_a_baseline_must_share_what_gives_rows_their_meaning(name):
    assert f"`{name}`" in conflict({name: "a"}, {name: "b"}, [])
    assert conflict({name: " A"}, {name: "a"}, []) is None


def test_other_differences_warn_or_pass():
    assert conflict({"where": ["a=1"], "last": "3d"}, {"where": ["a=2"], "last": "4d"}, []) is None
    assert len(cautions({"where": ["a=x"], "last": "3d"}, {"where": ["a=X"], "last": "4d"})) == 1


@pytest.mark.slow
def test_one_more_declaration_is_a_flag_a_job_key_and_a_checked_setting(tmp_path):
    package = shutil.copytree(Path(ss.__file__).parent, tmp_path / "scoresweep")
    declaration = (
        '    currency: str = declare(_COLUMNS, TEXT, "CODE", "Of the amounts.", "EUR", '
        'baseline="refuse", merge=MustAgree("currency"))\n    encoding:'
    )
    source = package / "core" / "options.py"
    source.write_text(source.read_text().replace("    encoding:", declaration))
    write(tmp_path / "log.parquet", fraud_log(200))
    job = 'source = "log.parquet"\nscore = "score"\nlabel = "label"\nsweeps = true\n'
    (tmp_path / "eur.toml").write_text(job)
    (tmp_path / "usd.toml").write_text(job + 'currency = "USD"')
    lines = [
        "eval log.parquet --score score --label label --currency USD --save usd.parquet",
        "run eur.toml --out eur",
        "merge usd.parquet eur/sweep.parquet",
        "run usd.toml --baseline eur",
    ]
    script = f"from scoresweep.cli import execute\nfor line in {lines}: execute(line.split())"
    errors = subprocess.run(
        [sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True, check=True
    ).stderr.splitlines()
    assert "they differ in currency (none and 'USD')" in errors[0]
    assert '`currency` is "EUR" there and "USD" in this job' in errors[1]
    recorded = json.loads((tmp_path / "eur" / "result.json").read_text())["provenance"]["options"]
    assert recorded["currency"] == "EUR"
