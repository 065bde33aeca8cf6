"""The table of test runners."""

from headwater_gate.base.settings import RunnerName
from headwater_gate.verify.runners.cargo import Cargo
from headwater_gate.verify.runners.go import Go
from headwater_gate.verify.runners.interface import Runner
from headwater_gate.verify.runners.jest import Jest
from headwater_gate.verify.runners.junit import Junit
from headwater_gate.verify.runners.node import Node
from headwater_gate.verify.runners.pytest import Pytest
from headwater_gate.verify.runners.vitest import Vitest

RUNNERS: dict[RunnerName, Runner] = {
    "pytest": Pytest(),
    "go": Go(),
    "vitest": Vitest(),
    "jest": Jest(),
    "node": Node(),
    "cargo": Cargo(),
    "junit": Junit(),
}
