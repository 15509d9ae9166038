import re
import shutil
from pathlib import Path

import pytest

import scoresweep as ss
from scoresweep.stats.metrics.whole_log import STATISTICS
from scoresweep.workflows.job import job_file as schema
from tests.docs import pages, reference

ROOT = Path(__file__).resolve().parents[2]
DOCS = ROOT / "docs"
MANUAL = sorted(DOCS.rglob("*.md"))
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *MANUAL]
# These run several jobs, or import large libraries.
SLOW_PAGES = {"share-a-report.md", "training.md", "tutorial.md"}


def with_speed(page):
    return pytest.param(page, marks=[pytest.mark.slow] if page.name in SLOW_PAGES else [])


def name_of(page):
    return page.relative_to(ROOT).as_posix()


@pytest.fixture
def scratch(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "data", tmp_path / "data")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "100")
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{tmp_path}/mlflow.db")
    return tmp_path


@pytest.mark.parametrize("page", [with_speed(page) for page in PAGES], ids=name_of)
def test_examples_run(page, scratch):
    pages.run_examples(page)


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_links_resolve(page):
    assert pages.broken_links(page) == []


def test_the_index_links_to_every_page():
    index = DOCS / "index.md"
    linked = {path for path, _ in pages.links(index)}
    assert [name_of(page) for page in MANUAL if page not in {index, *linked}] == []


def test_the_pages_that_the_code_names_exist():
    files = [
        path for name in ("src", "tests", "benchmarks") for path in (ROOT / name).rglob("*.py")
    ]
    code = "\n".join(path.read_text(encoding="utf-8") for path in files)
    named = set(re.findall(r"docs/[\w/-]+\.md", code))
    assert named
    assert [name for name in named if not (ROOT / name).exists()] == []


@pytest.mark.parametrize("name", ["commands.md", "metrics.md", "options.md", "python.md"])
def test_the_generated_reference_is_current(name):
    page = reference.REFERENCE / name
    text = page.read_text(encoding="utf-8")
    assert reference.PART.search(text)
    assert text == reference.current_text(page), "Run `make docs`, and commit the pages."


JOB_KEYS = [*schema.TOP.keys() - schema.OF_EVALUATE.keys(), *schema.GATE]


@pytest.mark.parametrize(
    ("page", "names"),
    [
        ("reference/job-file.md", JOB_KEYS),
        ("reference/metrics.md", list(STATISTICS)),
        ("reference/python.md", [name for name in dir(ss.Evaluation) if not name.startswith("_")]),
        ("how-to/training.md", ss.metrics.__all__),
    ],
    ids=["job keys", "metrics", "Evaluation", "scikit-learn's functions"],
)
def test_the_manual_names_all_that_is_public(page, names):
    text = re.sub(r"```.*?```", "", (DOCS / page).read_text(encoding="utf-8"), flags=re.DOTALL)
    spans = re.findall(r"`([^`\n]+)`", text)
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
