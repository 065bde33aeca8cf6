"""Run the commands of `passes` rules on the files that an agent left. No verdict rests on them."""

import threading
from collections.abc import Callable, Mapping
from functools import cached_property

from headwater_gate.base.errors import CannotJudge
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

_NO_ENVIRONMENT = "no test runner is known for this probe, so there is no environment to run it in"


def commands_due(plan: Plan, probe: str, transcript: Transcript) -> list[str]:
    """List the `passes` commands of the rules that may apply to a trial."""
    inapplicable = plan.inapplicable_rules.get(probe, {})
    rules: Mapping[str, Rule] = {
        name: rule
        for name, rule in plan.rules.items()
        if _commands_of(rule) and name not in inapplicable
    }
    commands = set[str]()
    for name, found in RuleGrader(rules).grade(transcript).items():
        if found.result != "not_applicable":
            commands.update(_commands_of(rules[name]))
    return sorted(commands)


def _commands_of(rule: Rule) -> tuple[str, ...]:
    return rule.condition.passes + (rule.when.passes if rule.when else ())


def not_run(reason: str) -> TreeCheck:
    return TreeCheck(status="not-run", output=reason)


class TreeChecker:
    """Runs commands in one probe's environment, offline. Threads may share it."""

    def __init__(self, probe: Probe, environment: Environment | None) -> None:
        self._probe = probe
        self._environment = environment
        self._without_agent: dict[str, Exit] = {}
        self._lock = threading.Lock()

    def check(self, command: str, change: Change, clean: Callable[[str], str]) -> TreeCheck:
        """Run the command with the change applied. `clean` takes secrets out of its output."""
        if not self._environment:
            return not_run(_NO_ENVIRONMENT)
        try:
            done = self._run(command, change)
            if done.ok:
                return TreeCheck(status="passed")
            if done.timed_out:
                return not_run("it did not finish within `tests.timeout`")
            other = self._run_without_agent(command)
        except (CannotJudge, OSError) as error:
            return not_run(clean(str(error)))
        # The output is cleaned before it is cut, since half of a secret would not be recognised.
        output = Exit(done.code, timed_out=False, output=clean(done.output)).output_tail
        if other.code in CANNOT_START:
            return not_run(f"it cannot start in the probe's environment: {output}")
        return TreeCheck(status="failed" if other.ok else "fails-anyway", output=output)

    def _run_without_agent(self, command: str) -> Exit:
        with self._lock:
            if command not in self._without_agent:
                self._without_agent[command] = self._run(command, self._real_change)
            return self._without_agent[command]

    @cached_property
    def _real_change(self) -> Change:
        """The real fix with its tests, or no change at all for a probe that has no fix."""
        if self._probe.expect.form != "patched" or not self._environment:
            return {}
        context = self._environment.context
        fix, tests = split_change(context.start.repo, self._probe, context.instruction_files)
        return {**fix, **tests}

    def _run(self, command: str, change: Change) -> Exit:
        assert self._environment
        context = self._environment.context
        with subfolder(context.scratch) as folder:
            start = folder / "start"
            repo, commit = context.start.repo, context.start.commit
            write_starting_commit(repo, commit, context.instruction_files, start)
            return Checkouts(self._environment, start).run(command, change)
