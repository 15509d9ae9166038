"""The rules of the source tree that no linter has."""

from graphlib import TopologicalSorter
from pathlib import Path

import grimp

import scoresweep as ss

SOURCE, TESTS = Path(ss.__file__).parent, Path(__file__).parent
FILES = sorted(SOURCE.rglob("*.py"))


def test_no_imports_form_a_circle():
    graph = grimp.build_graph("scoresweep", cache_dir=None)  # with those for type checking
    # The package itself only has the version, and names that load on first use.
    imports = {name: graph.find_modules_directly_imported_by(name) for name in graph.modules}
    assert len(list(TopologicalSorter(imports | {"scoresweep": ()}).static_order())) == len(FILES)


def test_the_tests_mirror_the_source():
    folders = {path.parent.relative_to(TESTS) for path in TESTS.rglob("test_*.py")}
    others = {str(each) for each in folders if not (SOURCE / each).is_dir()}
    assert others == {"compatibility", "docs", "fuzz", "packaging"}
