"""The three verdicts, each stamped with the grader's version."""

from collections.abc import Collection
from heapq import nsmallest

from headwater_gate.models.transcript import Verdict

# Raise it whenever any transcript would get another verdict than before.
GRADER_VERSION = 1
_NAMES_SHOWN = 3


def passed(reason: str, **evidence: str | int | float) -> Verdict:
    return Verdict(
        verdict="pass", code="passed", reason=reason, witness=evidence, grader=GRADER_VERSION
    )


def failed(code: str, reason: str) -> Verdict:
    return Verdict(verdict="fail", code=code, reason=reason, grader=GRADER_VERSION)


def refused(code: str, reason: str) -> Verdict:
    """Leave a trial unscored, because it shows neither a pass nor a failure of the agent."""
    return Verdict(verdict="refused", code=code, reason=reason, grader=GRADER_VERSION)


def abbreviate(names: Collection[str]) -> str:
    """List the first few names in alphabetical order, and say how many more there are."""
    shown = ", ".join(nsmallest(_NAMES_SHOWN, names))
    if len(names) > _NAMES_SHOWN:
        return f"{shown} and {len(names) - _NAMES_SHOWN} more"
    return shown
