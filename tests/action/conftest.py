import pytest

from tests.support.actions import Hosted
from tests.support.github import LoopbackGitHub


@pytest.fixture
def hosted(tmp_path):
    return Hosted(tmp_path)


@pytest.fixture
def github():
    with LoopbackGitHub() as server:
        yield server
