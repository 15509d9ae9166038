import re
import shutil
from pathlib import Path

import pytest

import scoresweep as ss
from scoresweep.workflows.job import job_file as schema
from tests.docs import pages

ROOT = Path(__file__).resolve().parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


@pytest.fixture
def scratch(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "data", tmp_path / "data")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "100")
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{tmp_path}/mlflow.db")
    return tmp_path


@each_page
def test_examples_run(page, scratch):
    pages.run_examples(page)


@each_page
def test_links_resolve(page):
    assert pages.broken_links(page) == []


def test_the_readme_links_to_every_page():
    linked = {path for path, _ in pages.links(PAGES[0])}
    assert [page.name for page in PAGES[1:] if page not in linked] == []


@pytest.mark.parametrize(
    ("page", "names"),
    [
        ("jobs.md", [*schema.TOP.keys() - schema.OF_EVALUATE.keys(), *schema.EVENTS, *schema.GATE]),
        ("api.md", [*ss.__all__, *ss.metrics.__all__, *schema.OF_EVALUATE]),
        ("api.md", [name for name in dir(ss.Evaluation) if not name.startswith("_")]),
        ("watch.md", [name for name in dir(ss.Watch) if not name.startswith("_")]),
        ("classes.md", [name for name in vars(ss.Classes) if not name.startswith("_")]),
    ],
    ids=["job keys", "package", "Evaluation", "Watch", "Classes"],
)
def test_the_reference_names_all_that_is_public(page, names):
    spans = re.findall(r"`([^`\n]+)`", (ROOT / "docs" / page).read_text(encoding="utf-8"))
    assert set(names) - set(re.findall(r"\w+", " ".join(spans))) == set()


@pytest.mark.parametrize(
    ("language", "example", "words"),
    [
        ("python", "assert 1 > 2, 'wrong sum'", "wrong sum"),
        ("console", "$ scoresweep eval absent.parquet --score a --label b", "exit code 2"),
        ("console", "$ scoresweep --version\nscoresweep 0.0", "is not printed"),
        ("console", "$ false | cat\n$ echo $?\n0", "is not printed"),
        ("console", "scoresweep demo", "starts with a command"),
    ],
)
def test_a_wrong_example_is_noticed(scratch, language, example, words):
    (page := scratch / "page.md").write_text(f"```{language}\n{example}\n```\n")
    with pytest.raises(AssertionError, match=words):
        pages.run_examples(page)


def test_a_broken_link_is_noticed(scratch):
    (page := scratch / "page.md").write_text("# A `b`\n[x](#a-b) [x](#c) [x](data) ![x](no.png)")
    assert pages.broken_links(page) == ["page.md#c", "no.png"]
