import os

import pytest

from tests.support.sample_probes import SAMPLE_FILES


@pytest.fixture(autouse=True)
def outside_pre_commit(monkeypatch):
    for name in [name for name in os.environ if name.startswith("PRE_COMMIT") or name == "SKIP"]:
        monkeypatch.delenv(name)


@pytest.fixture
def all_files(monkeypatch):
    """As under `pre-commit run --all-files`."""
    monkeypatch.setenv("PRE_COMMIT", "1")


@pytest.fixture
def probe_repo(project):
    project.commit(SAMPLE_FILES)
    return project
