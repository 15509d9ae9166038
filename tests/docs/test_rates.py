"""`make rates` finds the manual's tables of measured rates, and replaces nothing else."""

import pkgutil

from tests import rates


def small_table():
    return rates.markdown_table(["case", "rate"], [[r"a\1", "5%"]])


def test_every_table_names_a_function():
    pages = list(rates.DOCS.rglob("*.md"))
    functions = [function for page in pages for function in rates.table_functions(page)]
    markers = sum(page.read_text(encoding="utf-8").count("<!-- rates:") for page in pages)
    assert len(functions) == markers > 0
    for function in functions:
        assert callable(pkgutil.resolve_name(function)), function


def test_only_the_named_table_is_replaced(tmp_path):
    page, function = tmp_path / "page.md", f"{__name__}:small_table"
    start, end = f"Before.\n<!-- rates: {function} -->\n", "<!-- end of rates -->\n"
    other = f"Between.\n<!-- rates: other:table -->\nkept\n{end}"
    page.write_text(f"{start}old\n{end}{other}")
    rates.write_table(page, function)
    table = "| case | rate |\n|---|--:|\n| a\\1 | 5% |\n"
    assert page.read_text() == f"{start}\n{table}\n{end}{other}"
