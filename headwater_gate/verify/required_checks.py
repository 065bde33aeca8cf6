"""The `checks` of gate.yml: commands that must succeed, and paths that must not change."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass

from headwater_gate.base.patterns import matcher
from headwater_gate.environments.errors import CannotTest
from headwater_gate.models.config import Check, Command
from headwater_gate.sandbox.process import Exit
from headwater_gate.workspace.trees import Change

CANNOT_START = (126, 127)
"""The shell's exit codes for a program that is not executable, or is missing."""


@dataclass(frozen=True)
class RequiredChecks:
    checks: Mapping[str, Check]
    real_fix: Change
    run: Callable[[Command, Change], Exit]

    def against(self, change: Change) -> dict[str, str]:
        """The output of each check that the change fails, by the check's name."""
        return self._failures(self.checks, change)

    def against_real_fix(self, names: Iterable[str]) -> dict[str, str]:
        """The output of each of these checks that the real fix fails."""
        return self._failures(names, self.real_fix)

    def _failures(self, names: Iterable[str], change: Change) -> dict[str, str]:
        failures = {}
        for name in names:
            check = self.checks[name]
            if check.command:
                done = self.run(check.command, change)
                if change == self.real_fix:
                    _require_that_it_ran(name, done)
                if not done.ok:
                    failures[name] = done.output
            elif changed := list(filter(matcher(check.unchanged), change)):
                failures[name] = "\n".join(changed)
        return failures


def _require_that_it_ran(name: str, done: Exit) -> None:
    if done.timed_out:
        raise CannotTest(
            "check-cannot-run",
            f"the check {name} does not finish in time, even with the real fix",
            "raise `tests.timeout` in probes/gate.yml",
        )
    if done.code in CANNOT_START:
        raise CannotTest(
            "check-cannot-run",
            f"the check {name} cannot start, even with the real fix: {done.output.strip()[-200:]}",
            "add its program to the project's dependencies, or put it on PATH",
        )
