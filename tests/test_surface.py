"""surface.txt pins the names, flags and keys that the manual shows. Programs rely on them."""

import inspect
import json
import re
import shlex
import shutil
from collections.abc import Mapping
from pathlib import Path

import click
import pyarrow as pa
from deltalake import write_deltalake

import scoresweep as ss
from scoresweep.cli import commands, execute
from scoresweep.workflows.job import job_file as schema

HERE = Path(__file__).parent
LOG = (
    "data/fraud_log.parquet --amount amount --costs fp=1 --time ts --as-of 2026-05-16 --last 60d "
    "--events data/chargebacks.parquet --key txn_id --event-time reported_at --score p_fraud "
    "--maturity 45d"
)
JOB = """
source = "data/fraud_log.parquet"
score = "p_fraud"
label = "is_fraud"
time = "ts"
by = ["country"]
[[gate]]
metric = "roc_auc"
max_drop = 0.0
confidence = 0.95
per_group = true
"""
WATCHED = f"""as_of = 2026-04-02
{JOB}
[watch]
"""
WATCH = "watch data/fraud_log.parquet --score p_fraud --time ts --by country"
RESULTS = (
    "Evaluation",
    "Groups",
    "Comparison",
    "Watch",
    "Choice",
    "Classes",
    "JobResult",
    "Explanation",
)  # never built by hand
COMMANDS = [
    f"eval {LOG} --by country --intervals --require 'roc_auc>0' --save saved.parquet",
    f"eval {LOG} --at 'alerts<=9'",
    "merge saved.parquet --metric 'recall(precision>=0.999, alerts>=999)'",
    f"choose {LOG} --best recall --subject-to 'alerts_per_day<=5' --holdout-last 20",
    f"choose {LOG} --best f1 --declined-at 0.9 --holdout-last 20",
    f"compare {LOG} --score p_challenger --metric roc_auc",
    f"compare {LOG} --score p_challenger --at alerts<=99 --by channel --require change(tp)>=-50",
    "run job.toml --no-baseline --out approved",
    "run job.toml --baseline approved",
    f"{WATCH} --as-of 2026-04-01",
    f"eval {LOG} --per card",
    "explain data/fraud_log.parquet --score p_fraud --label is_fraud --time ts --over country",
    "eval table --score p --label y",
    "classes table --label y --score 0=p --score 1=p --require accuracy>0",
    "classes table --label tags --score 0=p --score 1=p",
]
ALARMING = [
    f"{WATCH} --as-of 2026-04-02",
    "run watched.toml --no-baseline",
    "watch broken.csv --score p --time ts --threshold 0.5 --as-of 2026-03-30",
]
KEYED_BY_THE_USER = {
    "key",
    "models",
    "intervals",
    "undefined",
    "measurements",
    "standard_errors",
    "curve",
}


def documented_words():
    """Return the names and flags that stand in the manual's code spans and examples."""
    pages = [HERE.parent / "README.md", *(HERE.parent / "docs").rglob("*.md")]
    manual = "\n".join(page.read_text(encoding="utf-8") for page in pages)
    code = " ".join(re.findall(r"```.*?```|`[^`]+`", manual, re.DOTALL))
    return {*re.findall(r"--[a-z-]+", code), *re.findall(r"\b[A-Za-z]\w*", code)}


DOCUMENTED = documented_words()


def signature(function):
    own = inspect.signature(function)
    bare = [each.replace(annotation=each.empty) for each in own.parameters.values()]
    return str(own.replace(parameters=bare, return_annotation=own.empty))


def members(name, thing):
    inherited = {*dir(dict), *dir(tuple)} if isinstance(thing, Mapping | tuple) else set()
    for member in sorted({*dir(thing)} - inherited):
        if member in DOCUMENTED:
            value = getattr(thing, member)
            yield f"{name}.{member}{signature(value) if inspect.ismethod(value) else ''}"


def python_names():
    for module in (ss, ss.metrics):
        for name in module.__all__:
            value, full = getattr(module, name), f"{module.__name__}.{name}"
            if inspect.isclass(value) and issubclass(value, Exception):
                yield f"{full}: {', '.join(base.__name__ for base in value.__bases__)}"
            elif name in RESULTS:
                yield full
            else:
                yield f"{full}{signature(value)}"
    log = "data/fraud_log.parquet"
    options = {"label": "is_fraud", "amount": "amount", "time": "ts", "costs": ss.Costs(fp=1)}
    groups = ss.evaluate_by(log, "country", score="p_fraud", **options)
    comparison = ss.compare(log, ["p_fraud", "p_challenger"], ["roc_auc"], **options)
    result = groups.overall
    things = [result, groups, comparison, result.at(0.5), result.window, result.interval("gini")]
    watch = ss.watch(log, score="p_fraud", time="ts", thresholds=0.5, as_of="2026-04-01")
    choice = ss.choose(log, score="p_fraud", best="f1", declined_at=0.9, **options)
    rows = {"y": [0, 1], "p": [[0.9, 0.1], [0.2, 0.8]], "shop": ["a", "a"]}
    classes = ss.evaluate_classes(rows, label="y", scores="p", by="shop")
    explanation = ss.explain(log, score="p_fraud", label="is_fraud", over="country", threshold=0.5)
    things += [
        choice,
        choice.band,
        classes,
        explanation,
        ss.Accumulator(),
        ss.run("job.toml", no_baseline=True),
    ]
    for thing in [*things, watch]:
        yield from members(type(thing).__name__, thing)
    tables = {
        "curve": result.curve(),
        "gains": result.gains(),
        "calibration": result.calibration(),
        "Groups.table": groups.table(0.5).drop_columns("country"),
        "differences": comparison.differences,
        "Choice.days": choice.days,
        "outcomes": result.outcomes(0.5).read_all(),
        "Classes.matrix": classes.matrix(),
        "Classes.table": classes.table(),
        "Evaluation.days": result.days(0.5),
        "Explanation.slices": explanation.slices,
        "Watch.days": watch.days,
        "Watch.alarms": watch.alarms,
    }
    for name, table in tables.items():
        yield f"columns of {name}: {' '.join(table.column_names)}"
    yield from (f"chart {name}" for name in result.charts())
    yield from (f"chart of Choice {name}" for name in choice.charts())
    yield from (f"chart of Watch {name}" for name in watch.charts())


def flags():
    for name, command in commands.commands.items():
        for each in command.params:
            kind = "repeated" if each.multiple or each.nargs < 0 else "once"
            words = each.opts if isinstance(each, click.Option) else [each.name.upper()]
            if not isinstance(each, click.Option) or DOCUMENTED.intersection(words):
                yield f"scoresweep {name} {' '.join(words)} ({kind})"


def job_keys():
    tables = {"events.": schema.EVENTS, "label_from.": schema.LABEL_FROM, "gate.": schema.GATE}
    for lead, table in {"": schema.TOP, "watch.": schema.WATCH, **tables}.items():
        yield from (f"job key {lead}{key}" for key in table if key in DOCUMENTED)


def paths(value, lead, own_keys=True):
    if isinstance(value, list):
        for each in value:
            yield from paths(each, lead)
    elif isinstance(value, dict):
        for key, each in value.items():
            if "(" not in key or not own_keys:
                yield (path := f"{lead}.{key if own_keys else '*'}")
                yield from paths(each, path, key not in KEYED_BY_THE_USER or not own_keys)


def json_keys(capsys):
    """Yield each object's path once, with its keys."""
    objects = {}
    for line in [*COMMANDS, *ALARMING]:
        assert execute([*shlex.split(line), "--json"]) == (line in ALARMING)
        for path in paths(json.loads(capsys.readouterr().out), line.split()[0]):
            parent, _, key = path.rpartition(".")
            objects.setdefault(parent, set()).add(key)
    for path, keys in objects.items():
        if shown := sorted(keys & DOCUMENTED):
            yield f"JSON {path}: {' '.join(shown)}"


def test_the_public_surface_is_the_pinned_one(tmp_path, monkeypatch, capsys):
    shutil.copytree(HERE.parent / "data", tmp_path / "data")
    (tmp_path / "job.toml").write_text(JOB)
    (tmp_path / "watched.toml").write_text(WATCHED)
    days = (f"2026-03-{day:02},{int(day == 29)}\n" * 99 for day in range(1, 30))
    (tmp_path / "broken.csv").write_text("".join(["ts,p\n", *days]))
    write_deltalake(tmp_path / "table", pa.table({"p": [0.9, 0.2], "y": [1, 0], "tags": [[1], []]}))
    monkeypatch.chdir(tmp_path)
    found = sorted({*python_names(), *flags(), *job_keys(), *json_keys(capsys)})
    (written := tmp_path / "surface.txt").write_text("\n".join(found) + "\n")
    pinned = (HERE / "surface.txt").read_text().splitlines()
    assert found == pinned, (
        f"Copy {written} into tests/. A break also needs its step in CHANGELOG.md."
    )
