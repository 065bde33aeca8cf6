"""The table of test runners."""

from headwater_gate.environments.runners.cargo import Cargo
from headwater_gate.environments.runners.go import Go
from headwater_gate.environments.runners.interface import Runner
from headwater_gate.environments.runners.jest import Jest
from headwater_gate.environments.runners.junit import Junit
from headwater_gate.environments.runners.node import NodeRunner
from headwater_gate.environments.runners.pytest import Pytest
from headwater_gate.environments.runners.vitest import Vitest
from headwater_gate.models.config import RunnerName

RUNNERS: dict[RunnerName, Runner] = {
    "pytest": Pytest(),
    "go": Go(),
    "vitest": Vitest(),
    "jest": Jest(),
    "node": NodeRunner(),
    "cargo": Cargo(),
    "junit": Junit(),
}
