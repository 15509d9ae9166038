"""`scoresweep init`: a first job file for a log.

The columns are guessed from a sample. The log is then read as the job would read it, so the file
is written only if it runs, and its window, threshold and gates suit the rows.
"""

import math
import os
import shlex
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from datetime import date
from pathlib import Path
from typing import Any

from scoresweep.core.constraints import Objective
from scoresweep.core.databases import FILE_SCHEMES, Database
from scoresweep.core.declaration import declared
from scoresweep.core.errors import InputError
from scoresweep.core.options import Options, log_and_tables, paths_read, read_options
from scoresweep.core.output_kinds import NEW_FILE
from scoresweep.core.outputs import check_output, whole_file
from scoresweep.core.quantities import Quantity
from scoresweep.core.scalars import DEFAULT_THRESHOLD
from scoresweep.core.uris import Uri, is_remote, local_path
from scoresweep.engine.budget import Budget
from scoresweep.engine.query import Query
from scoresweep.engine.reading import read
from scoresweep.engine.result import Result
from scoresweep.io.arrow.key_map import SpillLimit
from scoresweep.report.layout import Code, Part, Section, Table
from scoresweep.scan import late_labels
from scoresweep.scan.columns.temporal import day_number, to_date
from scoresweep.scan.scanner import Scanner
from scoresweep.scan.stats import ScanStats, total
from scoresweep.scan.time_window import day_of_run, window_bounds
from scoresweep.stats.curves import search
from scoresweep.stats.metrics.operating_points import typed_threshold
from scoresweep.stats.metrics.parser import parse_alert_budget
from scoresweep.workflows.job import folder
from scoresweep.workflows.job.guessing import Guess, Guesser
from scoresweep.workflows.job.job_text import job_text
from scoresweep.workflows.job.question import Job, parse_job
from scoresweep.workflows.watch.alarms import monitor
from scoresweep.workflows.watch.settings import CONFIDENCE, LAST

_WINDOW_DAYS = 30
_GATE_CONFIDENCE = 0.99
"""Each gate has an error rate of its own, and a job has several."""
_NEAR_BEST_F1 = 0.98
_SHARE_FLAGGED = 0.01
"""With no labels and no threshold, this share of the rows is taken to be flagged."""


def write_first_job(
    path: str, sources: Sequence[str], given: Mapping[str, Any], job_keys: Mapping[str, Any]
) -> list[Section]:
    """Write a job file, and return what was guessed and what to do next.

    `given` are arguments of `evaluate`. `job_keys` may hold by, thresholds, at, metrics, require,
    strict, currency and over.
    """
    _check_place(path)
    _check_sources(path, read_options(list(sources), given))
    guesser = Guesser(sources, given)
    arguments, guesses, doubts = guesser.arguments, guesser.guesses, guesser.doubts
    keys = {key: value for key, value in job_keys.items() if value}
    if over := keys.pop("over", None) or guesser.searched():
        keys["explain"] = {"over": over}
    first_day = _choose_window(sources, arguments, guesses) if "time" in arguments else None
    if first_day is not None:
        arguments["as_of"] = first_day

    options = read_options(list(sources), arguments, keys.get("by", ()))
    result, _ = Query(options, rereads=False).run()
    with closing(result):
        _check_direction(result)
        _choose_threshold(result, keys, guesses)
        cases = result.sweep.positives or _SHARE_FLAGGED * result.rows
        if by := keys.get("by") or guesser.groups(cases):
            keys["by"] = by
        keys["gate"] = list(_gates(result, keys))
        calendar = result.provenance.calendar
        if calendar and "last" in arguments and not calendar.window.empty_days:
            keys["require"] = [*keys.get("require", ()), "empty_days <= 0"]
        doubts += result.warnings
    # In the file, it would make every run judge the same days.
    as_of = arguments.pop("as_of", None)
    keys = _file_keys(path, sources, arguments) | keys | _folders(path)
    if "time" in arguments and "score" in arguments:
        keys["watch"] = {"last": LAST, "confidence": CONFIDENCE}
    job = parse_job(keys, path, as_of=as_of)
    _check_folders(job)
    if job.watch and not _can_monitor(job, doubts):
        del keys["watch"]
    _write(path, job_text(keys))
    is_today = as_of is None or job.as_of == day_of_run(replace(job.query.options, as_of=None))
    return list(_sections(path, guesses, doubts, None if is_today else job.as_of))


def _check_place(path: str) -> None:
    if is_remote(path):
        raise InputError("A job file must be local. Give a path as --out.")
    if os.path.lexists(local_path(path)):
        raise InputError(f"{path} exists, and is never replaced. Name another file with --out.")
    check_output(path, (), NEW_FILE)


def _check_sources(path: str, options: Options) -> None:
    for table in log_and_tables(options).values():
        if table.sql is not None:
            _check_database(path, Database.of(table.source))
    for source in paths_read(options):
        if source == "-":
            raise InputError("A job reads its log on every run, so name files, not standard input.")
        if is_remote(source) and Uri(source).has_secrets:
            raise InputError(
                f"The URI of {Uri(source).shown} may hold credentials, which would be written to "
                "the job file. Set them in the environment instead."
            )


def _check_database(path: str, database: Database) -> None:
    address = database.address()
    if any(secret in str(database.uri) for secret in address.secrets):
        raise InputError(
            f"The URI of {address.shown} may hold credentials, which would be written to the job "
            "file. Keep them in the environment, as in user:${PASSWORD}@host, in single quotes."
        )
    job_folder = os.path.dirname(local_path(path)) or os.curdir
    if address.scheme in FILE_SCHEMES and not os.path.samefile(job_folder, os.curdir):
        raise InputError(
            "A job's query looks for files beside the job, so run init from the job's folder."
        )


def _check_folders(job: Job) -> None:
    """Refuse a file whose first run would replace another job's results, or write to its log."""
    assert job.baseline is not None
    assert job.history is not None
    for place in (job.out, job.baseline, Path(job.history)):
        if os.path.lexists(place):
            raise InputError(
                f"The job would write to {place}, which exists. Give the job another name or "
                "folder, with --out."
            )
    try:
        folder.check_apart_from_inputs(job.out, False, paths_read(job.query.options))
    except InputError as error:
        raise InputError(f"{error} Name a job file outside it, with --out.") from None


def _write(path: str, text: str) -> None:
    try:
        data = text.encode()
    except UnicodeEncodeError:
        raise InputError("A name or a value is not UTF-8, as a job file is. Rename it.") from None
    with whole_file(path) as draft:
        draft.write_bytes(data)


# The window


def _choose_window(sources: Sequence[str], arguments: dict[str, Any], guesses: list[Guess]) -> date:
    """Add any `maturity` and `last` that were not given, and return the day of the first run."""
    options = read_options(list(sources), arguments)
    today = day_number(day_of_run(options))
    has_query = any(table.sql is not None for table in log_and_tables(options).values())
    every_day = today if has_query else None  # A query may need a date for {start}.
    stats = _count_days(replace(options, maturity="none", last=every_day))
    days = [day for day in late_labels.without_strays(stats.days.rows) if day < today]
    if not days:
        raise InputError(f"The log has no day before {to_date(today)}. Check --time and --as-of.")
    first_run = today if options.as_of else days[-1] + 1

    if options.maturity is None and not options.no_labels:
        maturity = None
        if stats.event_delays:
            expected = late_labels.ExpectedEvents(stats.days.rows, stats.event_delays)
            maturity = expected.maturity(max(first_run, max(stats.event_arrivals) + 1))
        elif shortfall := late_labels.rate_falls_away(stats.days.labelled, stats.days.positives):
            maturity = shortfall.maturity
        if maturity is not None:
            if maturity >= first_run - days[0]:
                raise InputError(
                    f"Labels take about {maturity} days to arrive, so no day of the log is mature "
                    "yet. Give more days, or a shorter --maturity."
                )
            arguments["maturity"] = f"{maturity}d"
            guesses.append(Guess("maturity", f"{maturity}d", "--maturity", "most labels take that"))
    if options.last is None:
        mature = read_options(list(sources), arguments | {"as_of": to_date(first_run)})
        last_day = window_bounds(mature).last
        assert last_day is not None
        arguments["last"] = f"{max(1, min(_WINDOW_DAYS, last_day - days[0] + 1))}d"
        guesses.append(Guess("last", arguments["last"], "--last", "each run judges these days"))
    return to_date(first_run)


def _count_days(options: Options) -> ScanStats:
    """Read the log for its days and the delays of its labels, and keep no row."""
    budget = Budget.of(options)
    key_limit = SpillLimit(budget.row_bytes // 4, budget.spill_folder)
    scan = Scanner(options, (), budget.threads, key_limit, rereads=False)
    all_stats = [ScanStats() for _ in scan.fragments]
    for _ in read(scan, range(len(all_stats)), all_stats, len, budget.threads):
        pass
    scan.finish(all_stats)
    return total(all_stats)


# The threshold and the checks


def _check_direction(result: Result) -> None:
    roc_auc = result.sweep.summary.roc_auc
    if roc_auc < 0.5:
        raise InputError(
            f"With the score {result.provenance.score!r}, roc_auc is {roc_auc:.3f}, which is worse "
            "than chance. Check --score, --label, --positive and --lower-is-positive."
        )


def _choose_threshold(result: Result, keys: dict[str, Any], guesses: list[Guess]) -> None:
    if "thresholds" in keys or "at" in keys:
        return
    if result.provenance.hard_predictions:
        keys["thresholds"] = [DEFAULT_THRESHOLD]
        return
    best = search.best(result, Objective(Quantity("f1"), ())) if all(result.sizes) else None
    why = "near the best f1; use that of production"
    if best is None or best.threshold is None:
        budget = parse_alert_budget(f"alert_rate<={_SHARE_FLAGGED}", result.provenance.available)
        threshold = typed_threshold(result, budget)
        if not math.isfinite(threshold):
            raise InputError("Cannot tell where rows are flagged. Give --threshold or --at.")
        why = f"it flags {_SHARE_FLAGGED:.0%} of the rows; use that of production"
    else:
        rounded = (float(f"{best.threshold:.{digits}g}") for digits in range(1, 18))
        least_f1 = _NEAR_BEST_F1 * best.f1
        threshold = next(
            typed for typed in rounded if result.at(result.rounded(typed)).f1 >= least_f1
        )
    keys["thresholds"] = [threshold]
    guesses.append(Guess("threshold", repr(threshold), "--threshold", why))


def _gates(result: Result, keys: Mapping[str, Any]) -> Iterator[dict[str, Any]]:
    """Yield gates on both kinds of error, on the ranking, and on the scores themselves."""
    place = "" if "at" in keys else f"(threshold={keys['thresholds'][0]!r})"
    tested = {"relative": True, "confidence": _GATE_CONFIDENCE}
    per_group = {"per_group": True} if "by" in keys else {}
    has_scores = not result.provenance.hard_predictions
    if all(result.sizes):
        yield {"metric": f"recall{place}", "max_drop": 0.05, **tested, **per_group}
        if place:  # A budget limits the false alarms itself.
            yield {"metric": f"fpr{place}", "max_rise": 0.25, **tested, **per_group}
        if has_scores:
            yield {"metric": "roc_auc", "max_drop": 0.02, "confidence": _GATE_CONFIDENCE}
    elif place:
        limits = {"max_drop": 0.25, "max_rise": 0.25}
        yield {"metric": f"alert_rate{place}", **limits, **tested, **per_group}
    if has_scores:
        yield {"metric": "psi", "max_rise": 0.1}


def _can_monitor(job: Job, doubts: list[str]) -> bool:
    """Try the job's monitoring, and say if it would fail the first run."""
    assert job.watch is not None
    monitored = monitor(job.watch)
    if len(monitored.not_judged) == len(monitored.verdicts):
        doubts.append("The log has too few days to monitor. Once it has more, add a [watch] table.")
        return False
    if monitored.alarms:
        doubts.append(
            f"Monitoring raises an alarm on {monitored.days[-1]}, so the first run will fail. If "
            "that day is not complete, give that run the day itself as --as-of."
        )
    return True


# The file


def _file_keys(path: str, sources: Sequence[str], arguments: Mapping[str, Any]) -> dict[str, Any]:
    """Return the arguments as a job file has them, in the order of their declarations."""
    job_folder = os.path.dirname(local_path(path))
    source = {"source": _from_folder(job_folder, sources)} if sources else {}
    return source | _table_keys(job_folder, Options, arguments)


def _table_keys(job_folder: str, table: type, values: Mapping[str, Any]) -> dict[str, Any]:
    keys = {}
    for name, option in declared(table).items():
        value = values.get(name, option.default)
        if value is None or value == option.default:
            continue
        if option.table:
            value = _table_keys(job_folder, option.table, vars(value))
        elif option.value_type.is_path:
            value = _from_folder(job_folder, value if option.value_type.several else [value])
        keys[name] = value
    return keys


def _from_folder(job_folder: str, paths: Sequence[str]) -> str | list[str]:
    """Return typed paths as they are seen from the job's folder. One needs no list."""
    seen = []
    for path in paths:
        if "://" in path or os.path.isabs(os.path.expanduser(path)) or not job_folder:
            seen.append(path)
        else:  # After a link, ".." leads out of the folder that it points to.
            relative = os.path.relpath(
                os.path.join(os.getcwd(), path), os.path.realpath(job_folder)
            )
            seen.append(os.path.join(".", relative) if relative[0] in "~-" else relative)
    return seen[0] if len(seen) == 1 else seen


def _folders(path: str) -> dict[str, str]:
    """Return the folders of a job. Its name keeps them apart from those of a job beside it."""
    stem = Path(path).stem
    prefix = "" if stem == "job" else f"./{stem}-"
    return {"out": f"{prefix}out", "baseline": f"{prefix}approved", "history": f"{prefix}history"}


def _sections(
    path: str, guesses: Sequence[Guess], doubts: Sequence[str], first_day: date | None
) -> Iterator[Section]:
    rows = [[guess.key, guess.value, f"{guess.why} ({guess.flag})"] for guess in guesses]
    guessed: list[Part] = ["Check these guesses. To change one, edit the file.", Table("lln", rows)]
    yield Section(f"Wrote {path}", guessed if rows else [], "passed")
    if doubts:
        yield Section("Warning" if len(doubts) == 1 else "Warnings", doubts, "warning")
    job = f"./{path}" if path.startswith("-") else path
    as_of = [] if first_day is None else ["--as-of", first_day.isoformat()]
    steps: list[Part] = [
        Code(shlex.join(["scoresweep", "run", job, *as_of, "--no-baseline"])),
        Code(shlex.join(["scoresweep", "approve", job])),
        "Then schedule this for each day. Its exit code is 1 when a check fails.",
        Code(shlex.join(["scoresweep", "run", job])),
    ]
    if first_day is not None:
        steps.append("The first run has --as-of, since a run is otherwise of today.")
    yield Section("Next, make the first baseline", steps, "summary")
