"""The three verdicts, each stamped with the grader's version."""

from collections.abc import Collection
from heapq import nsmallest

from headwater_gate.models.transcript import Verdict

# Raise it whenever any transcript would get another verdict than before.
GRADER_VERSION = 1
_NAMES_SHOWN = 3


def passed(reason: str, **witness: str | int | float) -> Verdict:
    return Verdict(
        verdict="pass", code="passed", reason=reason, witness=witness, grader=GRADER_VERSION
    )


def failed(code: str, reason: str) -> Verdict:
    return Verdict(verdict="fail", code=code, reason=reason, grader=GRADER_VERSION)


def refused(code: str, reason: str) -> Verdict:
    return Verdict(verdict="refused", code=code, reason=reason, grader=GRADER_VERSION)


def abbreviate(names: Collection[str]) -> str:
    more = len(names) - _NAMES_SHOWN
    return ", ".join(nsmallest(_NAMES_SHOWN, names)) + (f" and {more} more" if more > 0 else "")
