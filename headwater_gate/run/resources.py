"""What trials need on this machine, made ready and checked before anyone is paid."""

from collections.abc import Sequence
from concurrent.futures import Executor
from contextlib import ExitStack
from pathlib import Path

from headwater_gate.agents.registry import INSTRUCTION_NAMES
from headwater_gate.base.errors import CannotJudge
from headwater_gate.base.files import scratch_folder
from headwater_gate.models.transcript import Fault
from headwater_gate.models.trial import TrialKey
from headwater_gate.plan.prepared_run import PreparedRun
from headwater_gate.run.agent import AgentRunner
from headwater_gate.run.disk import Disk
from headwater_gate.run.trial import TrialRunner
from headwater_gate.sandbox.registry import open_sandbox


class RunResources:
    """It lasts as long as the stack."""

    def __init__(self, proposal: PreparedRun, out: Path, stack: ExitStack) -> None:
        self.drivers: dict[str, AgentRunner] = {}
        self.stages: dict[str, TrialRunner] = {}
        self.unsound: dict[str, Fault] = {}
        """Probes that do not go from red to green here: their trials would buy nothing."""
        self._proposal = proposal
        self._disk = Disk(stack.enter_context(scratch_folder()))
        self._held = stack.enter_context(ExitStack())
        self._sandbox = open_sandbox(proposal.plan.sandbox, proposal.repo, out, self._disk.scratch)
        if not self._sandbox.isolates:
            _require_no_instructions_above(self._disk.scratch)

    def prepare(self, keys: Sequence[TrialKey], pool: Executor) -> None:
        plan = self._proposal.plan
        for agent in sorted({key.agent for key in keys} - self.drivers.keys()):
            if plan.agents[agent]:
                self.drivers[agent] = AgentRunner(agent, plan, self._sandbox, self._disk.scratch)
        probes = sorted({key.probe for key in keys}.difference(self.stages, self.unsound))
        list(pool.map(self._prepare_probe, probes))

    def _prepare_probe(self, probe: str) -> None:
        try:
            stage = TrialRunner(self._proposal, probe, self._sandbox, self._disk, self._held)
        except CannotJudge as error:
            self.unsound[probe] = Fault(layer="environment", cause=str(error))
            return
        self.stages[probe] = stage
        if any(self._proposal.plan.agents.values()) and (fault := stage.why_unsound()):
            self.unsound[probe] = fault


def _require_no_instructions_above(scratch: Path) -> None:
    """Some CLIs look in every folder above the workspace, so `absent` would not be."""
    for path in (folder / name for folder in scratch.parents for name in INSTRUCTION_NAMES):
        if path.exists():
            cause = "agents would load this file in every arm"
            raise CannotJudge(cause, "set TMPDIR to a folder that is not below it", file=path)
