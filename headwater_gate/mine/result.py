"""What became of a pull request, and the stable names of the reasons."""

from dataclasses import dataclass, replace
from typing import Any, Literal, get_args

from headwater_gate.mine.history import MergedChange
from headwater_gate.models.probe import Probe

MiningStatus = Literal["valid", "quarantined", "skipped", "candidate"]
FilterCode = Literal[
    "not-found",
    "branch-merge",
    "revert",
    "reverted",
    "duplicate",
    "no-source",
    "no-tests",
    "inline-tests",
    "too-large",
]
RedGreenCode = Literal[
    "no-runner",
    "passes-without-fix",
    "fails-with-fix",
    "fails-check",
    "tests-from-source",
    "bad-split",
    "commits-gone",
    "timeout",
    "broken-environment",
    "unstable",
    "unfair",
]
ReasonCode = FilterCode | RedGreenCode
NOT_JUDGED = ("broken-environment", "no-runner")
"""These say nothing about the change, so they are never remembered."""


def reason(name: ReasonCode, text: str) -> str:
    return f"{name}: {text}"


def reason_name(text: str | None) -> str:
    return (text or "").partition(":")[0]


@dataclass(frozen=True)
class MiningResult:
    pr: int | None
    change: MergedChange | None = None
    status: MiningStatus = "candidate"
    reason: str | None = None
    probe: str | None = None
    test_files: tuple[str, ...] = ()
    source_files: tuple[str, ...] = ()
    fail_to_pass: tuple[str, ...] = ()
    new: bool = False
    """This call wrote the probe."""
    upgraded: bool = False
    """This call gave the probe a better prompt, and raised its version."""

    @property
    def name(self) -> str:
        return self.probe or (self.change.name if self.change else f"pr-{self.pr}")

    @property
    def was_candidate(self) -> bool:
        return self.status != "skipped" or reason_name(self.reason) in get_args(RedGreenCode)

    def skipped(self, name: ReasonCode, text: str) -> "MiningResult":
        return replace(self, status="skipped", reason=reason(name, text))

    def with_probe(self, probe: Probe) -> "MiningResult":
        return replace(
            self,
            status="quarantined" if probe.quarantined else "valid",
            reason=probe.quarantined,
            probe=probe.id,
            fail_to_pass=probe.expect.fail_to_pass if probe.expect.form == "patched" else (),
        )

    def as_json(self) -> dict[str, Any]:
        return {
            "pr": self.pr,
            "base": self.change and self.change.base,
            "merge": self.change and self.change.merge,
            "status": self.status,
            "reason": self.reason,
            "probe": self.probe,
            "test_files": list(self.test_files),
            "source_files": list(self.source_files),
            "fail_to_pass": list(self.fail_to_pass),
        }
