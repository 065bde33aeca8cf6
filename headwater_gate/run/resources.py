"""Set up what trials need on this machine, and check it before any money is spent."""

from collections.abc import Sequence
from concurrent.futures import Executor
from contextlib import ExitStack
from pathlib import Path

from headwater_gate.agents.registry import INSTRUCTION_NAMES
from headwater_gate.base.debug_log import debug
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
    """Holds the sandbox, agents and test environments of one run. Closing `stack` frees them."""

    def __init__(self, prepared: PreparedRun, out: Path, stack: ExitStack) -> None:
        self.agent_runners: dict[str, AgentRunner] = {}
        self.trial_runners: dict[str, TrialRunner] = {}
        self.invalid_probes: dict[str, Fault] = {}
        """Probes that cannot tell a fix from no fix on this machine, each with the reason."""
        self._prepared = prepared
        self._disk = Disk(stack.enter_context(scratch_folder()))
        self._environments = stack.enter_context(ExitStack())
        self._sandbox = open_sandbox(prepared.plan.sandbox, prepared.repo, out, self._disk.scratch)
        if not self._sandbox.isolates:
            _require_no_instructions_above(self._disk.scratch)

    def prepare(self, keys: Sequence[TrialKey], pool: Executor) -> None:
        """Set up the agents and probes of these trials, unless that has been done already."""
        plan, scratch = self._prepared.plan, self._disk.scratch
        for agent in sorted({key.agent for key in keys}):
            if plan.agents[agent] and agent not in self.agent_runners:
                self.agent_runners[agent] = AgentRunner(agent, plan, self._sandbox, scratch)
        probes = {key.probe for key in keys}
        new_probes = probes.difference(self.trial_runners, self.invalid_probes)
        list(pool.map(self._prepare_probe, sorted(new_probes)))

    def _prepare_probe(self, probe: str) -> None:
        debug(f"{probe}: building its environment")
        try:
            runner = TrialRunner(
                self._prepared, probe, self._sandbox, self._disk, self._environments
            )
        except CannotJudge as error:
            fault = Fault(layer="environment", code=error.code, cause=str(error))
            self.invalid_probes[probe] = fault
            return
        self.trial_runners[probe] = runner
        # A run of only `reference` and `noop` is itself this check.
        has_paid_agents = any(self._prepared.plan.agents.values())
        if has_paid_agents and (reason := runner.why_invalid()):
            self.invalid_probes[probe] = reason


def _require_no_instructions_above(scratch: Path) -> None:
    """Some CLIs load instructions from every folder above the workspace, even in `absent`."""
    for folder in scratch.parents:
        for name in INSTRUCTION_NAMES:
            if (folder / name).exists():
                raise CannotJudge(
                    "agents would load this file in every arm, since their workspaces are below it",
                    "set TMPDIR to a folder that has no instruction file above it",
                    code="instructions-above-workspace",
                    file=folder / name,
                )
