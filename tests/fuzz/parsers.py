"""The parsers that we wrote, as functions of bytes. Only our own errors may come out of them.

With atheris installed: python -m tests.fuzz.parsers NAME -max_total_time=180
"""

import json
import pkgutil
import sys
import tempfile
from contextlib import suppress
from functools import cache
from importlib import import_module
from pathlib import Path

if __name__ == "__main__":
    import atheris

    for module in pkgutil.iter_modules(import_module("scoresweep.kernels").__path__):
        import_module(f"scoresweep.kernels.{module.name}")  # Numba cannot compile traced code
    atheris.instrument_imports(include=["scoresweep", "tomllib"]).__enter__()

import pyarrow as pa
import pyarrow.parquet as pq

import scoresweep as ss
from scoresweep.core.available_inputs import EVERY_INPUT
from scoresweep.core.options import Options
from scoresweep.scan.scanner import Scanner
from scoresweep.scan.stats import ScanStats
from scoresweep.stats.metrics import parser
from scoresweep.workflows.classes.question import parse_classes_requirement
from scoresweep.workflows.job.question import read_job

LOG = pa.table(
    {
        "s": [0.9, 0.2],
        "y": [1, 0],
        "n": pa.array([1, None], pa.int8()),
        "t": ["a", "2026-03-01"],
        "d": pa.array([1, 2], pa.decimal128(30, 2)),
        "ts": pa.array([0, 10**15], pa.timestamp("us")),
        "l": [[0.1, 0.9], [0.5]],
        "m": pa.array([[("a", 0.5)], []], pa.map_("string", "f8")),
        "r": [{"a": {"b": 1.0}, "c": [{"k": "a", "v": 0.5}]}, None],
    }
)
SEEDS = {
    "metric_names": [
        "recall(fpr<=0.1%, alerts<5) >= 0.6",
        "best(fbeta(beta=2))",
        "lift(top=1%)",
        "roc_auc(max_fpr=1e-1)",
        "macro(f1(threshold=inf))>1",
        "change(tp(top_per_day=3))>-1",
    ],
    "conditions": ["n>=1", 't="a,b",c', "d=1.5,2e3", "ts<2026-03-01T12:00+01:00", "m[class=a]!=1"],
    "column_paths": ["l[1]", "m['a']", "r.a.b", "r.c[class=a]", "r[a].b"],
    "job_files": [
        'source = "a"\nscore = "s"\nlabel = "y"\ntime = "t"\nlast = "3d"\nas_of = 2026-03-01\n'
        'by = ["day(t)"]\nthresholds = [0.5]\ncosts = { fp = 1 }\nmemory_limit = "1GiB"\n'
        'time_format = "%d/%m/%Y"\n[watch]\nconfidence = 0.9\n'
        '[[gate]]\nmetric = "roc_auc"\nmax_drop = 1\nmin_positives = 5',
        'source = "a"\nscore = "s"\nat = "alerts<=3"\nwhere = "a=1"\n'
        '[events]\nsource = "b"\nkey = "k"',
    ],
    "sweep_footers": [
        '{"rows": 1}',
        '{"options": {"per": ["a"], "missing_score": "never_flag"}}',
        '{"left_out": {"where": 1}, "warnings": ["a"], "score": "a", "costs": {"fp": 1}}',
        '{"calendar": {"days": ["2026-03-01"], "empty_days": [], "as_of": null}}',
        '{"older_events": [1, 2], "control_rows": 1, "dropped_weights": [0, 0], "format": 2}',
    ],
}


@cache
def scratch():
    return tempfile.TemporaryDirectory()


def metric_names(text):
    with suppress(ss.Error):
        result().metric(text)
    with suppress(ss.Error):
        parse_classes_requirement(text, EVERY_INPUT)
    for parse in (parser.parse_requirement, parser.parse_change):
        with suppress(ss.Error):
            parse(text, EVERY_INPUT, None)
    parser.parse_alert_budget(text, EVERY_INPUT)


def scan(**options):
    scanner = Scanner(Options(source=LOG, label="y", **{"score": ("s",), **options}))
    list(scanner.read(0, ScanStats()))


def conditions(text):
    scan(where=text)


def column_paths(text):
    scan(score=(text,))


def job_files(text):
    path = Path(scratch().name, "job.toml")
    path.write_bytes(text.encode(errors="surrogateescape"))
    read_job(str(path))


@cache
def result():
    return ss.evaluate(LOG, score="s", label="y", time="ts")


@cache
def saved():
    path = Path(scratch().name, "whole.parquet")
    result().save(path)
    return pq.read_table(path)


def sweep_footers(text):
    """The text is the footer; or if it is a JSON object, some keys of a healthy one."""
    footer = text.encode(errors="surrogateescape")
    with suppress(ValueError, TypeError, RecursionError):
        footer = json.dumps(json.loads(saved().schema.metadata[b"scoresweep"]) | json.loads(text))
    path = Path(scratch().name, "sweep.parquet")
    pq.write_table(saved().replace_schema_metadata({"scoresweep": footer}), path)
    loaded = ss.load(path)
    for evaluation in (loaded, ss.merge([loaded])):
        json.dumps(evaluation.to_dict(metrics="missing_score_rate"), allow_nan=False)
        evaluation._repr_html_()


def run(name, data):
    with suppress(ss.Error):
        globals()[name](data.decode(errors="surrogateescape"))


if __name__ == "__main__":
    name = sys.argv[1]
    corpus = Path(scratch().name, "corpus")
    corpus.mkdir()
    for number, seed in enumerate(SEEDS[name]):
        (corpus / str(number)).write_text(seed)
    atheris.Setup([sys.argv[0], str(corpus), *sys.argv[2:]], lambda data: run(name, data))
    atheris.Fuzz()
