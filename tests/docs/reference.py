"""Write the parts of the manual's reference that the code already holds. `make docs` runs this.

A part lies between two comments, and the first names one of the functions in `PARTS`:

    <!-- generated: commands -->
    ...
    <!-- end of generated -->

To change its text, change the option's declaration, the flag's help or the docstring.
"""

import dataclasses
import inspect
import re
from collections import defaultdict
from functools import cached_property
from pathlib import Path

import click

import scoresweep as ss
from scoresweep.cli import commands as command_group
from scoresweep.core.declaration import declared, flag_of
from scoresweep.core.options import HEADINGS, OPTIONS
from scoresweep.core.quantities import QUANTITIES
from scoresweep.workflows.result import WorkflowResult

REFERENCE = Path(__file__).resolve().parents[2] / "docs" / "reference"
PART = re.compile(r"<!-- generated: (?P<name>\w+) -->\n.*?<!-- end of generated -->", re.DOTALL)


def summary(text):
    """Return the first paragraph of a docstring, on one line."""
    return " ".join(inspect.cleandoc(text).split("\n\n")[0].split())


def help_as_markdown(text):
    """Put the flags and the quoted examples of a plain help text in code spans."""
    text = re.sub(r"(?<![\w'])'([^' ][^']*)'(?!\w)", r"`\1`", text)
    return re.sub(r"(`[^`]*`)|(--[a-z][a-z-]*)", lambda match: match[1] or f"`{match[2]}`", text)


def section(title, lines, introduction=None):
    paragraphs = [f"## {title}", introduction, "\n".join(lines)]
    return "\n\n".join(paragraph for paragraph in paragraphs if paragraph)


def shared_options():
    """Yield the name, the flag and the declaration of each option, and of each part of a table."""
    for name, option in OPTIONS.items():
        if option.table is None:
            yield name, flag_of(name, option), option
            continue
        for part, declaration in declared(option.table).items():
            yield f"{name}.{part}", flag_of(part, declaration), declaration


def options():
    names, declarations = defaultdict(list), {}
    for name, flag, option in shared_options():
        names[flag].append(name)
        declarations[flag] = option
    by_heading = defaultdict(list)
    for flag, option in declarations.items():
        value = option.metavar or "|".join(option.choices)
        entry = f"`{flag} {value}`" if value else f"`{flag}`"
        if names[flag] != [flag.removeprefix("--")]:
            entry += f" ({', '.join(f'`{name}`' for name in names[flag])})"
        by_heading[option.heading].append(f"- {entry}: {help_as_markdown(option.help)}")
    return "\n\n".join(section(heading, by_heading[heading]) for heading in HEADINGS)


def flag_entries(command):
    """Return an entry for each of a command's flags that is not a shared option."""
    shared_help = {flag: option.help for _, flag, option in shared_options()}
    entries = []
    for parameter in command.params:
        if not isinstance(parameter, click.Option) or parameter.hidden:
            continue
        flag = parameter.opts[0]
        if parameter.help != shared_help.get(flag):
            value = parameter.metavar or "|".join(getattr(parameter.type, "choices", ()))
            usage = f"{flag} {value}" if value else flag
            entries.append(f"`{usage}`: {help_as_markdown(parameter.help)}")
    return entries


def commands():
    users = defaultdict(list)
    for name, command in command_group.commands.items():
        for entry in flag_entries(command):
            users[entry].append(name)
    entries_by_users = defaultdict(list)
    for entry, names in users.items():
        entries_by_users[tuple(names)].append(f"- {entry}")

    sections = [
        section(name, entries_by_users.pop((name,), []), help_as_markdown(summary(command.help)))
        for name, command in command_group.commands.items()
    ]
    sections.append("## Flags of several commands")
    for names, lines in entries_by_users.items():
        sections.append(f"In {', '.join(f'`{name}`' for name in names)}:\n\n" + "\n".join(lines))
    return "\n\n".join(sections)


def call(name, function):
    """Return a signature without its annotations, and with `...` for the shared options."""
    parameters = inspect.signature(function).parameters
    reads_a_log = "source" in parameters and inspect.isfunction(function)
    shown, takes_more = [], False
    for parameter in parameters.values():
        is_shared = reads_a_log and parameter.name in OPTIONS.keys() - {"score", "label"}
        if is_shared or parameter.kind is parameter.VAR_KEYWORD:
            takes_more = True
        elif parameter.name != "self":
            if parameter.kind is parameter.KEYWORD_ONLY and "*" not in shown:
                shown.append("*")
            shown.append(str(parameter.replace(annotation=parameter.empty)))
    if takes_more:
        shown.append("...")
    return f"{name}({', '.join(shown)})"


def members(cls, described=()):
    """Return an entry for each public member that we wrote, except those already described."""
    entries, undocumented = [], []
    for name in dir(cls):
        owner = next((base for base in cls.__mro__ if name in vars(base)), object)
        if name.startswith("_") or not owner.__module__.startswith("scoresweep"):
            continue
        if cls is ss.Confusion and name in QUANTITIES:  # the page of metrics has these
            continue
        member = vars(owner)[name]
        is_method = inspect.isfunction(member)
        usage = call(name, member) if is_method else name
        if any(entry.startswith(f"- `{usage}`") for entry in described):
            continue
        if (is_method or isinstance(member, property | cached_property)) and member.__doc__:
            entries.append(f"- `{usage}`: {summary(member.__doc__)}")
        else:
            undocumented.append(f"`{usage}`")
    if undocumented:
        entries.append(f"- Also {', '.join(undocumented)}.")
    return entries


def python():
    functions, errors, classes = [], [], []
    common = members(WorkflowResult)
    for name in ss.__all__:
        public = getattr(ss, name)
        if inspect.isfunction(public):
            functions.append(f"- `ss.{call(name, public)}`: {summary(public.__doc__)}")
        elif issubclass(public, Exception):
            errors.append(f"- `ss.{name}`: {summary(public.__doc__)}")
        elif dataclasses.is_dataclass(public):
            lines = [f"`ss.{call(name, public)}`"]
            classes.append(section(f"`{name}`", lines, summary(public.__doc__)))
        else:
            lines = members(public, common if issubclass(public, WorkflowResult) else ())
            classes.append(section(f"`{name}`", lines, summary(public.__doc__)))
    return "\n\n".join(
        [
            section("Functions", functions),
            section("Every result", common),
            *classes,
            section("Errors", errors),
        ]
    )


def quantities():
    lines = []
    for name, traits in QUANTITIES.items():
        needs = f" It needs `{traits.needs}`." if traits.needs else ""
        lines.append(f"- `{name}`: {summary(getattr(ss.Confusion, name).__doc__)}{needs}")
    return "\n".join(lines)


PARTS = {"commands": commands, "options": options, "python": python, "quantities": quantities}


def current_text(page):
    """Return a page's text, with its generated parts as the code now has them."""

    def replacement(match):
        name = match["name"]
        return f"<!-- generated: {name} -->\n\n{PARTS[name]()}\n\n<!-- end of generated -->"

    return PART.sub(replacement, page.read_text(encoding="utf-8"))


if __name__ == "__main__":
    for page in REFERENCE.glob("*.md"):
        page.write_text(current_text(page), encoding="utf-8")
