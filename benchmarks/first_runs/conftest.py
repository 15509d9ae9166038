import shutil

import pytest

from benchmarks.wheel import Installation


@pytest.fixture(scope="session")
def installed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("installed")
    yield Installation(folder)
    shutil.rmtree(folder)


@pytest.fixture
def scratch(tmp_path):
    """A folder that is removed at once, so that no later run waits for its files to be flushed."""
    yield tmp_path
    shutil.rmtree(tmp_path)
