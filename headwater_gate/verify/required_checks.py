"""The veto checks of gate.yml: commands that must succeed, and paths that must not change."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass

from headwater_gate.base.errors import CannotJudge
from headwater_gate.base.patterns import matcher
from headwater_gate.models.config import Check, Command
from headwater_gate.sandbox.process import Exit
from headwater_gate.workspace.trees import Change

_CANNOT_START = (126, 127)


@dataclass(frozen=True)
class RequiredChecks:
    checks: Mapping[str, Check]
    reference: Change
    run: Callable[[Command, Change], Exit]

    def against(self, change: Change) -> dict[str, str]:
        """Each check that the change fails, with what a person should see of it."""
        return self._failed(self.checks, change)

    def against_reference(self, names: Iterable[str]) -> dict[str, str]:
        return self._failed(names, self.reference)

    def _failed(self, names: Iterable[str], change: Change) -> dict[str, str]:
        found = {name: self._objection(name, change) for name in names}
        return {name: text for name, text in found.items() if text is not None}

    def _objection(self, name: str, change: Change) -> str | None:
        check = self.checks[name]
        if not check.command:
            return "\n".join(filter(matcher(check.unchanged), change)) or None
        done = self.run(check.command, change)
        if change == self.reference and (done.timed_out or done.code in _CANNOT_START):
            said = "it outlasts `tests.timeout`" if done.timed_out else done.output.strip()[-200:]
            raise CannotJudge(
                f"check-cannot-run: the check {name}, with the reference too: {said}",
                "install its program with the project's dependencies, or raise `tests.timeout`",
            )
        return None if done.ok else done.output
