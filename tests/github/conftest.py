import pytest

from headwater_gate.base.git import Repo
from headwater_gate.github.client import connect
from tests.support.github import LoopbackGitHub


@pytest.fixture
def server(monkeypatch):
    with LoopbackGitHub() as github:
        for name, value in github.env.items():
            monkeypatch.setenv(name, value)
        yield github


@pytest.fixture
def notes():
    return []


@pytest.fixture
def client(server, project, notes):
    return connect(Repo.find(project.root), notes.append)


@pytest.fixture
def waits(monkeypatch):
    asked = []
    monkeypatch.setattr("headwater_gate.github.client.time", _Clock(asked))
    return asked


class _Clock:
    def __init__(self, asked):
        self.sleep = asked.append
        self.time = lambda: 1000
