"""The table of test runners."""

from headwater_gate.base.settings import RunnerName
from headwater_gate.verify.runners.interface import Runner
from headwater_gate.verify.runners.junit import Junit
from headwater_gate.verify.runners.pytest import Pytest

RUNNERS: dict[RunnerName, Runner] = {
    "pytest": Pytest(),
    "junit": Junit(),
}
