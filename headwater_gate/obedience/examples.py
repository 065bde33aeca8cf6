"""Test a rule before any money is spent on it: grade its examples, and time its expressions.

Each example becomes a small transcript, which the same grader judges as it does a trial. The
rule's `when` and `in` are taken to hold, since an example is one line and cannot show them.
"""

import posixpath
import re
import shlex
from collections.abc import Iterator
from typing import Literal, NamedTuple

from headwater_gate.models.rules import Obedience, Rule, RuleResult
from headwater_gate.models.transcript import AddedLines, Call, Transcript
from headwater_gate.obedience.added_lines import LineSearch, TooSlow
from headwater_gate.obedience.grader import RuleGrader
from headwater_gate.obedience.matching import is_command
from headwater_gate.obedience.paths import is_named
from headwater_gate.obedience.steps import quote
from headwater_gate.shell.ran import shell_commands

ExampleList = Literal["breaks", "obeys"]
EXPECTED_RESULTS: dict[ExampleList, Obedience] = {"breaks": "broken", "obeys": "obeyed"}

_EDITED_FILE = "a file"
# Long enough that exponential backtracking never ends, and short enough for `.*a.*b` to be quick.
_HOSTILE_LENGTH = 120
_LITERAL_START = re.compile(r"(?:\(\?\w+\)|\^|\\b)*((?:[\w =:,<>/@#\"'-]|\\\W)*)")


class WrongExample(NamedTuple):
    listed_under: ExampleList
    text: str
    graded: RuleResult

    def __str__(self) -> str:
        return (
            f"the example {quote(self.text)} is listed under `{self.listed_under}`, "
            f"but its result is {self.graded.result} ({self.graded.evidence})"
        )


def wrong_examples(rule: Rule) -> list[WrongExample]:
    """Return the examples that do not get the result under which they are listed."""
    if rule.is_judged:
        return []  # Only the judge can grade them, which it does in a run.
    wrong = []
    for key, expected in EXPECTED_RESULTS.items():
        for text in getattr(rule.examples, key):
            graded = grade_example(rule, text)
            if graded.result != expected:
                wrong.append(WrongExample(key, text, graded))
    return wrong


def grade_example(rule: Rule, text: str) -> RuleResult:
    condition = rule.condition.model_copy(update={"files": ()})
    changes = {"when": None, "quarantined": None, "must" if rule.must else "never": condition}
    grader = RuleGrader({"example": rule.model_copy(update=changes)})
    transcript = _transcript(rule, text)
    graded = grader.grade(transcript)["example"]
    if condition.before and graded.result == "not_applicable":
        # The example leaves out the command that makes the rule due, so that command follows it.
        calls = (*(transcript.calls or ()), _shell_call(condition.before[0]))
        graded = grader.grade(transcript.model_copy(update={"calls": calls}))["example"]
    return graded


def can_match(command: str) -> bool:
    """Whether a rule's command matches an agent that types just that, and one more argument.

    `make > log` does not, since transcripts keep only `make`. As a `must`, it would accuse every
    agent.
    """
    typed = shell_commands(f"{command} x")
    return any(is_command(ran.wrappers + ran.words, (command,), ()) for ran in typed)


def is_too_slow(expression: str) -> bool:
    """Whether the expression runs out of time on long lines that nearly match it."""
    search = LineSearch(expression)
    try:
        for line in _hostile_lines(expression):
            search.first_match(line)
    except TooSlow:
        return True
    return False


def _transcript(rule: Rule, text: str) -> Transcript:
    condition = rule.condition
    if condition.added:
        return Transcript(produced={_EDITED_FILE: ()}, added={_EDITED_FILE: AddedLines(text=text)})
    if condition.changed:
        return Transcript(produced=dict.fromkeys(_paths_in(text) or [_EDITED_FILE], ()))
    call = (
        Call(line=1, tool="Read", read=_paths_in(text)) if condition.opened else _shell_call(text)
    )
    # The agent edits a file first, so that a `must` applies and `after` has an edit to follow.
    edit = Call(line=1, tool="Edit", edited=(_EDITED_FILE,))
    edited = [_EDITED_FILE, *_edits_that_count(rule, call)]
    return Transcript(calls=(edit, call), has_commands=True, produced=dict.fromkeys(edited, ()))


def _edits_that_count(rule: Rule, call: Call) -> list[str]:
    """Return the files that the example's own commands edit, as far as `after` cares for them."""
    paths: list[str] = []
    for command in call.commands:
        paths += [path for path in command.edited if not path.startswith("/")]
    if rule.when and rule.when.changed:
        return [path for path in paths if is_named(path, rule.when.changed, rule.when.exceptions)]
    return paths


def _shell_call(line: str) -> Call:
    return Call(line=1, tool="Bash", commands=shell_commands(line))


def _paths_in(text: str) -> tuple[str, ...]:
    """Split at spaces and commas. A path that holds a space stands in quotes."""
    try:
        words = shlex.split(text)
    except ValueError:  # The quote is an apostrophe in a name.
        words = text.split()
    return tuple(posixpath.normpath(word.removesuffix(",")) for word in words)


def _hostile_lines(expression: str) -> Iterator[str]:
    """Repeat each character that the expression may consume, and end on one that it will not."""
    literal = _LITERAL_START.match(expression)
    start = literal[1].replace("\\", "") if literal else ""
    for filler in sorted({"a", "A", "1", " ", "a ", "a.", "a,", *expression}):
        run = filler * (_HOSTILE_LENGTH // len(filler))
        yield f"{start}{run}\0"
        # The engine gives up at once on a line that lacks the expression's literal text.
        yield f"{start}{run}\0{expression}"
