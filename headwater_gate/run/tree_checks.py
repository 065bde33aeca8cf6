"""Run the commands of `passes` rules on the files that an agent left. No verdict rests on them."""

import threading
from collections.abc import Callable, Mapping
from functools import cached_property

from headwater_gate.base.errors import BadInput, CannotJudge
from headwater_gate.base.files import subfolder
from headwater_gate.environments.environment import Environment
from headwater_gate.models.probe import Probe
from headwater_gate.models.rules import Rule
from headwater_gate.models.transcript import Transcript, TreeCheck
from headwater_gate.models.trial import Plan
from headwater_gate.obedience.grader import RuleGrader
from headwater_gate.sandbox.process import Exit
from headwater_gate.verify.checkouts import Checkouts
from headwater_gate.verify.required_checks import CANNOT_START
from headwater_gate.workspace.trees import Change, split_change, write_starting_commit


def commands_due(plan: Plan, probe: str, transcript: Transcript) -> list[str]:
    """List the `passes` commands of the rules that may apply to a trial."""
    inapplicable = plan.inapplicable_rules.get(probe, {})
    rules: Mapping[str, Rule] = {
        name: rule
        for name, rule in plan.rules.items()
        if rule.commands_to_run and name not in inapplicable
    }
    commands = set[str]()
    for name, found in RuleGrader(rules).grade(transcript).items():
        if found.result != "not_applicable":
            commands.update(rules[name].commands_to_run)
    return sorted(commands)


def not_run(reason: str) -> TreeCheck:
    return TreeCheck(status="not-run", output=reason)


class TreeChecker:
    """Runs commands in one probe's environment, offline. Threads may share it.

    The environment is asked for when the first command is due, since most runs have none.
    """

    def __init__(self, probe: Probe, open_environment: Callable[[], Environment]) -> None:
        self._probe = probe
        self._open_environment = open_environment
        self._without_agent: dict[str, Exit] = {}
        self._lock = threading.Lock()

    def check(self, command: str, change: Change, clean: Callable[[str], str]) -> TreeCheck:
        """Run the command with the change applied. `clean` takes secrets out of its output."""
        with self._lock:
            environment = self._environment
        if isinstance(environment, str):
            return not_run(clean(environment))
        try:
            done = _run(environment, command, change)
            if done.ok:
                return TreeCheck(status="passed")
            if done.timed_out:
                return not_run("it did not finish within `tests.timeout`")
            other = self._run_without_agent(environment, command)
        except (CannotJudge, OSError) as error:
            return not_run(clean(str(error)))
        # The output is cleaned before it is cut, since half of a secret would not be recognised.
        output = Exit(done.code, timed_out=False, output=clean(done.output)).output_tail
        if other.code in CANNOT_START:
            return not_run(f"it cannot start in the probe's environment: {output}")
        return TreeCheck(status="failed" if other.ok else "fails-anyway", output=output)

    @cached_property
    def _environment(self) -> Environment | str:
        """The environment, or why it cannot be built."""
        try:
            return self._open_environment()
        except (BadInput, CannotJudge) as error:
            return str(error)

    def _run_without_agent(self, environment: Environment, command: str) -> Exit:
        with self._lock:
            if command not in self._without_agent:
                change = _real_change(environment, self._probe)
                self._without_agent[command] = _run(environment, command, change)
            return self._without_agent[command]


def _real_change(environment: Environment, probe: Probe) -> Change:
    """The real fix with its tests, or no change at all for a probe that has no fix."""
    if probe.expect.form != "patched":
        return {}
    context = environment.context
    fix, tests = split_change(context.start.repo, probe, context.instruction_files)
    return {**fix, **tests}


def _run(environment: Environment, command: str, change: Change) -> Exit:
    context = environment.context
    with subfolder(context.scratch) as folder:
        start = folder / "start"
        repo, commit = context.start.repo, context.start.commit
        write_starting_commit(repo, commit, context.instruction_files, start)
        return Checkouts(environment, start).run(command, change)
