"""Write the manual's tables of measured rates. `make rates` runs this.

A table lies between two comments. The first names a function that takes no arguments, runs a
seeded simulation and returns Markdown, or None if it needs public data that is not here:

    <!-- rates: tests.stats.inference.control_groups:table -->
    ...
    <!-- end of rates -->

To add a table, write its function and put the two comments in a page. `make rates ONLY=watch`
writes only the tables whose page or function has that word in its name.
"""

import argparse
import pkgutil
import re
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

DOCS = Path(__file__).resolve().parents[1] / "docs"
TABLE = re.compile(r"<!-- rates: (?P<function>\S+) -->\n.*?<!-- end of rates -->", re.DOTALL)


def markdown_table(header, rows):
    """Return a table whose first column is text, and whose other columns are figures."""
    lines = [f"| {' | '.join(map(str, row))} |" for row in [header, *rows]]
    lines.insert(1, "|---|" + "--:|" * (len(header) - 1))
    return "\n".join(lines)


def in_parallel(function, cases):
    """Return the function's result for each case, from a process for each core."""
    with ProcessPoolExecutor(mp_context=get_context("spawn")) as pool:
        return list(pool.map(function, cases))


def table_functions(page):
    """Return the names of the functions that write a page's tables."""
    return [match["function"] for match in TABLE.finditer(page.read_text(encoding="utf-8"))]


def write_table(page, function):
    """Run one simulation, and put its table in the page."""
    table = pkgutil.resolve_name(function)()
    if table is None:
        print("  left as it is: its data is not here")
        return

    def replacement(match):
        if match["function"] != function:
            return match[0]
        return f"<!-- rates: {function} -->\n\n{table.strip()}\n\n<!-- end of rates -->"

    page.write_text(TABLE.sub(replacement, page.read_text(encoding="utf-8")), encoding="utf-8")


def main():
    parser = argparse.ArgumentParser(description="Write the manual's tables of measured rates.")
    parser.add_argument("only", nargs="?", default="", help="a word in a page's or function's name")
    only = parser.parse_args().only
    tables = [
        (page, function)
        for page in sorted(DOCS.rglob("*.md"))
        for function in table_functions(page)
        if only in page.name or only in function
    ]
    if not tables:
        parser.error(f"no page or function has {only!r} in its name")
    for page, function in tables:
        print(f"{page.name}: {function}", flush=True)
        write_table(page, function)


if __name__ == "__main__":
    main()
