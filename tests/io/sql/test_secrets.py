"""No password of a URI or a query is shown. The drivers here are mocks, and connect to nothing."""

import sys
import traceback
from importlib.machinery import ModuleSpec
from types import ModuleType
from urllib.parse import unquote

import adbc_driver_sqlite.dbapi
import pytest

import scoresweep as ss
from scoresweep.core.options import read_options
from tests.io.sql.databases import COLUMNS, LOG, sqlite_database


@pytest.fixture
def driver(monkeypatch):
    """An installed driver for mock://, which repeats the URI in its error."""

    def connect(uri):
        raise OSError(f"Failed to connect: {uri}, that is {unquote(uri)}")

    for name in ("adbc_driver_mock", "adbc_driver_mock.dbapi"):
        module = ModuleType(name)
        module.__spec__ = ModuleSpec(name, None)
        monkeypatch.setitem(sys.modules, name, module)
    module.connect = connect
    return module


def everything_told(source, sql):
    """Return the error, and every error that led to it."""
    with pytest.raises(ss.Error) as caught:
        ss.evaluate(source, sql=sql, **COLUMNS)
    return "".join(traceback.format_exception_only(caught.value)) + repr(caught.value.__context__)


@pytest.mark.parametrize(
    "uri",
    [
        "mock://ann:hunter@host/logs",
        "mock://ann:hunter%40swordfish@host/logs",
        "mock://ann:hunter@swordfish@host/logs",
        "mock://ann:12/hunter@host/logs",
        "mock://ann:hunter?swordfish@host/logs",
        "mock://ann:${PASSWORD}@host/logs",
        "mock://host/logs?user=ann&password=${PASSWORD}",
        "mock://host/logs?password=hunter&swordfish=1",
        "mock://host/logs?access_token=hunter",
        "mock://host;pwd=hunter",
        "${WHOLE}",
        "ann:hunter@host/logs",
        "host=host password=hunter",
    ],
)
def test_an_error_shows_no_password(driver, monkeypatch, uri):
    monkeypatch.setenv("PASSWORD", "hunter@/ swordfish")
    monkeypatch.setenv("WHOLE", "mock://ann:hunter@host/logs")
    options = read_options(uri, {"sql": uri, "events": ss.Events(uri, key="txn", sql=uri)})
    told = everything_told(uri, "SELECT 1") + repr((options, options.source))
    assert "hunter" not in told
    assert "swordfish" not in told


@pytest.mark.parametrize(
    "text",
    ["host=h password=hunter", "postgresql://ann:hunter@h/logs", "s3://logs?token=hunter&a=1"],
)
def test_an_error_shows_no_password_of_the_query(text):
    told = everything_told(None, f"SELECT error('{text}') AS s, 1 AS y")
    assert "***" in told
    assert "hunter" not in told


def test_another_driver_is_used_and_no_output_has_its_password(driver, tmp_path, monkeypatch):
    sqlite_database(tmp_path / "log.db", log=LOG)
    uris = []

    def connect(uri):
        uris.append(uri)
        return adbc_driver_sqlite.dbapi.connect(str(tmp_path / "log.db"))

    driver.connect = connect
    monkeypatch.setenv("PASSWORD", "hunter@2")
    (tmp_path / "job.toml").write_text(
        """
        source = "mock://ann:${PASSWORD}@host/logs?token=hunter"
        sql = "SELECT * FROM log WHERE 'password=hunter' != ''"
        score = "s"
        label = "y"
        sweeps = true
        [label_from]
        source = "mock://ann:hunter@host/labels"
        sql = "SELECT * FROM log WHERE 'password=hunter' != ''"
        key = "txn"
        """
    )
    result = ss.run(str(tmp_path / "job.toml"))
    assert uris[0] == "mock://ann:hunter%402@host/logs?token=hunter"
    assert "hunter" not in repr(result) + repr(result.to_dict())
    outputs = {path.name: path.read_bytes() for path in (tmp_path / "out").iterdir()}
    assert {"sweep.parquet", "report.html"} <= outputs.keys()
    assert b"mock://host/logs" in outputs["result.json"]
    assert [name for name, contents in outputs.items() if b"hunter" in contents] == []
