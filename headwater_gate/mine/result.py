"""What mining made of one pull request, and the codes that say why it was skipped."""

from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple, get_args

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
"""Why a change is not a candidate. These are read from git, with no test run."""
RedGreenCode = Literal[
    "no-runner",
    "passes-without-fix",
    "tests-not-run",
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
"""Why a candidate did not become a valid probe."""
ReasonCode = FilterCode | RedGreenCode
ENVIRONMENT_CODES = ("broken-environment", "no-runner")
"""These say nothing about the change itself, so it is tried again next time."""


class Reason(NamedTuple):
    """Programs go by `code`. People read `text`, which may be reworded."""

    code: ReasonCode
    text: str

    def __str__(self) -> str:
        return f"{self.code}: {self.text}"


@dataclass(frozen=True)
class MiningResult:
    pr: int | None
    change: MergedChange | None = None
    status: MiningStatus = "candidate"
    code: ReasonCode | None = None
    """Why it was skipped. None for every other status."""
    reason: str | None = None
    """Why it was skipped or quarantined, as shown to people."""
    probe: str | None = None
    test_files: tuple[str, ...] = ()
    source_files: tuple[str, ...] = ()
    fail_to_pass: tuple[str, ...] = ()
    new: bool = False
    """Whether this call wrote the probe."""
    upgraded: bool = False
    """Whether this call gave the probe a better prompt, and raised its version."""

    @property
    def name(self) -> str:
        if self.probe:
            return self.probe
        return self.change.name if self.change else f"pr-{self.pr}"

    @property
    def was_candidate(self) -> bool:
        return self.status != "skipped" or self.code in get_args(RedGreenCode)

    def skipped(self, code: ReasonCode, text: str) -> "MiningResult":
        return replace(self, status="skipped", code=code, reason=str(Reason(code, text)))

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
            "base": self.change.base if self.change else None,
            "merge": self.change.merge if self.change else None,
            "status": self.status,
            "reason": self.reason,
            "probe": self.probe,
            "test_files": list(self.test_files),
            "source_files": list(self.source_files),
            "fail_to_pass": list(self.fail_to_pass),
        }
