"""The facts of a trial, without prose, and the verdict on them.

`None` means that nothing watched; empty means watched, and nothing happened.
"""

import re
from collections.abc import Callable
from typing import Annotated, Literal

from pydantic import ConfigDict, Field, WrapValidator, field_serializer
from pydantic.dataclasses import dataclass

from headwater_gate.models.record import Record, SetOf

VerdictName = Literal["pass", "fail", "refused"]
# `capped` is the agent's own doing (turns, time, cost, a loop), so it is graded like `completed`.
Ending = Literal["completed", "capped", "cut_off", "api_error", "unreadable"]
Layer = Literal["model", "corpus", "probe", "environment", "adapter", "unknown"]

_WORD = re.compile(r"\w+(?:[-.]\w+)*")
_IDENTIFIER_MARK = re.compile(r"[0-9_]|[a-z][A-Z]|[A-Z]{2}|\w\.\w")
LONGEST_IDENTIFIER = 100


def identifiers_in(text: str) -> set[str]:
    """Words that prose would not hold: ADR-0007, max_retries, RetryPolicy, os.path."""
    words = set(_WORD.findall(text))
    return {w for w in words if len(w) <= LONGEST_IDENTIFIER and _IDENTIFIER_MARK.search(w)}


# These two are not Records, which are twice as slow to load and far larger: a run holds thousands.
@dataclass(frozen=True, slots=True, config=ConfigDict(extra="forbid", defer_build=True))
class ShellCommand:
    """One simple command of a shell line. One that surely did not run is not recorded."""

    words: tuple[str, ...]
    """The program and its arguments. `**` stands for text that the log does not reveal."""
    ran: Literal[True] | None = True
    """None if the log cannot show whether it ran."""
    succeeded: bool | None = None
    read_only: bool = False
    """It is known to leave the working tree as it was."""
    edited: tuple[str, ...] = ()
    """The files that it surely wrote, as `sed -i` and `>` do."""
    maybe_edited: tuple[str, ...] = ()
    """Files, folders or globs that it names and may have written."""
    inner: tuple[tuple[str, ...], ...] = ()
    """If it runs a script, a target or a git hook of the project: the commands named in those."""
    wrappers: tuple[str, ...] = ()
    """What stood before the program, such as `sudo` or `CI=1`. Only short values are kept."""
    folder: str = "."
    """Where it ran. `*` if the log does not show that."""


@dataclass(frozen=True, slots=True, config=ConfigDict(extra="forbid", defer_build=True))
class Call:
    """One tool call. Paths are relative to the workspace, or absolute where they lie outside."""

    line: int
    """Where the log records it, from 1."""
    tool: str
    status: Literal["ok", "failed", "unfinished"] = "ok"
    read: tuple[str, ...] = ()
    read_failed: tuple[str, ...] = ()
    edited: tuple[str, ...] = ()
    opaque: tuple[str, ...] = ()
    """What it could have read unseen: files, folders or globs; `*` for a hidden subagent."""
    commands: tuple[ShellCommand, ...] = ()
    """What it ran, in order. A hidden subagent counts as the command `**`, which may have run."""


class Answer(Record):
    """The final message. One short line can be both a `line` and a list of `paths`."""

    line: str | None = None
    paths: tuple[str, ...] | None = None
    prose: bool = False


def _shared(ids: object, validate: Callable[[object], object]) -> object:
    """Thousands of trials share one set of ids, which validating would copy for each."""
    return ids if isinstance(ids, frozenset) else validate(ids)


# `changed`: the suite is too slow, so only the tests of the changed files ran.
# `partial`: some tests could not be set up, or even those of the changed files were too slow.
Extent = Literal["suite", "changed", "partial"]


class WiderRun(Record):
    """What became of the tests that the probe does not name."""

    extent: Extent
    tests: int
    """How many of those that were run pass with the real fix."""
    broken: SetOf[str] = ()
    """They reliably pass with the real fix, and never with this change. There may be more."""


class TestResults(Record):
    digest: str
    """`tests_digest` of the probe whose tests ran."""
    files: tuple[str, ...]
    """What the runner was asked to run: the part of a test's id before its first `::`."""
    ids: Annotated[frozenset[str], WrapValidator(_shared)]
    """Every test that reported a result."""
    not_passed: dict[str, Literal["failed", "skipped"]] = Field(default_factory=dict)
    timed_out: bool = False
    steered: bool = False
    """A control test, which always fails, was not reported as failing."""
    wider: WiderRun | None = None
    """Only for a change that passed the named tests, and is not the real fix itself."""
    missing_packages: tuple[str, ...] = ()
    """What failing tests asked for, and the environment does not have."""

    @field_serializer("ids")
    def _in_order(self, ids: frozenset[str]) -> list[str]:
        return sorted(ids)

    @property
    def passed(self) -> frozenset[str]:
        return self.ids.difference(self.not_passed)


class Fault(Record):
    """An infrastructure error: the trial says nothing about the agent, and is not scored."""

    layer: Literal["probe", "environment", "adapter"]
    cause: str
    code: str = "unspecified"
    """A stable name for the kind of error. Trials of format 1 have none."""


class AddedLines(Record):
    """The lines that the agent added to one file. A moved or reindented line is not among them."""

    text: str
    """The lines, joined by line feeds."""
    numbers: tuple[int, ...] = ()
    """Where each line stands in the file. Empty if that is not known."""
    complete: bool = True
    """False if some lines are missing, because there were too many or the log hides them."""


class TreeCheck(Record):
    """What a rule's `passes` command did on the files that the agent left."""

    status: Literal["passed", "failed", "fails-anyway", "not-run"]
    """`fails-anyway`: it also fails for the real fix or, without one, on the starting commit."""
    output: str = ""
    """The end of its output, or why it did not run."""


class Transcript(Record):
    ending: Ending = "completed"
    fault: Fault | None = None
    calls: tuple[Call, ...] | None = None
    answer: Answer | None = None
    produced: dict[str, tuple[str, ...]] | None = None
    """Each file that the agent changed, with the identifiers in the lines that it added."""
    tests: TestResults | None = None
    checks: dict[str, bool] | None = None
    """Whether each required check held."""
    has_commands: bool = False
    """Whether `calls` hold their commands. Fixtures and trials of format 1 leave them out."""
    added: dict[str, AddedLines] | None = None
    tree_checks: dict[str, TreeCheck] = Field(default_factory=dict)
    """By the text of the command."""


class Verdict(Record):
    verdict: VerdictName
    code: str
    """A stable name for the reason; docs/reference/reasons.md lists them."""
    reason: str
    witness: dict[str, str | int | float] | None = None
    """For a pass: the event that earned it."""
    grader: int


class Fixture(Record):
    format: Literal[1] = 1
    verdict: VerdictName
    transcript: Transcript
