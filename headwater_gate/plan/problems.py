"""The errors and warnings that a plan can have. docs/reference/reasons.md explains each code."""

from dataclasses import dataclass
from typing import Literal

ErrorCode = Literal[
    "answer-in-prompt",
    "cannot-honour",
    "fix-given-away",
    "identical-arms",
    "invalid-rule",
    "loaded-unasked",
    "no-ceiling",
    "no-such-path",
    "no-treatment",
    "nothing-to-run",
    "other-grader",
    "out-of-reach",
    "over-ceiling",
    "path-is-link",
    "same-family",
]
WarningCode = Literal[
    "cut-short",
    "finder-in-arm",
    "judge-over-budget",
    "never-graded",
    "no-log",
    "no-price",
    "no-ripgrep",
    "not-loaded",
    "outside-corpus",
    "own-shelf",
    "own-tier",
    "secret-inside",
    "unknown-family",
    "web-search",
]


@dataclass(frozen=True)
class PlanProblem:
    """An error, which rejects the plan, or a warning, which does not."""

    code: ErrorCode | WarningCode
    text: str
    """What is wrong, then what to do about it."""

    def __str__(self) -> str:
        return f"{self.code}: {self.text}"
