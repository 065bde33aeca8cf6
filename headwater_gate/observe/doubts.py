"""Withdraw the results that a trial's diff would settle, but a saved log cannot."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence

from headwater_gate.agents.saved.change import Change
from headwater_gate.models.rules import Condition, Rule, RuleResult
from headwater_gate.models.transcript import AddedLines, ShellCommand, Transcript
from headwater_gate.obedience.added_lines import LineSearch, TooSlow
from headwater_gate.obedience.paths import could_be_named, is_named
from headwater_gate.shell.paths import ANYTHING, UNKNOWN

_UNKNOWN = RuleResult("unknown", "the log does not show every change to the files")
_DEPENDENCY_FILE = re.compile(r"lock|go\.(?:mod|sum)|package\.json|\.toml|requirements")
_DEPENDENCY_VERBS = {"add", "get", "i", "install", "lock", "remove", "sync", "tidy", "update"}
_GENERATING_VERBS = re.compile(r"gen(?:erate)?|codegen|makemigrations|migrate|--update-snap\w*")
# Many paths and commands share these words without one making the other.
_COMMON_WORDS = {"app", "go", "lib", "lint", "mise", "run", "spec", "src", "test"}


class Doubts:
    def __init__(self, rules: Iterable[Rule]) -> None:
        conditions = [one for rule in rules for one in (rule.when, rule.must) if one]
        self._searches = {text: LineSearch(text) for one in conditions for text in one.added}

    def apply(
        self, rule: Rule, results: list[RuleResult], transcript: Transcript, change: Change
    ) -> list[RuleResult]:
        condition = rule.condition
        if condition.before:
            return _seen_occasions(results, transcript)
        claims_absence = results[0].result == ("broken" if rule.must else "obeyed")
        if not claims_absence or condition.kind not in ("changed", "added"):
            return results
        commands = [command for call in transcript.calls or () for command in call.commands]
        is_doubtful = any(command.words == (UNKNOWN,) for command in commands)
        if condition.changed:
            is_doubtful |= any(_may_write(command, condition.changed) for command in commands)
        elif rule.must:
            # A line that the rule asks for counts as moved if the agent removed its like elsewhere.
            is_doubtful |= self._count(condition, change.written_lines()) > 0
            is_doubtful |= self._may_be_a_rewrite(rule, transcript, change)
        return [_UNKNOWN] if is_doubtful else results

    def _may_be_a_rewrite(self, rule: Rule, transcript: Transcript, change: Change) -> bool:
        """A test that is renamed looks new, while the line that the rule asks for stays put."""
        if not (rule.when and rule.when.added):
            return False
        replaced, kept = change.rewritten()
        if not (rewritten := self._count(rule.when, replaced)):
            return False
        nothing_is_new = rewritten >= self._count(rule.when, transcript.added or {})
        return nothing_is_new or self._count(rule.condition, kept) > 0

    def _count(self, condition: Condition, files: Mapping[str, AddedLines]) -> int:
        """Count the lines that match. An expression that is too slow may match any."""
        searches = [self._searches[expression] for expression in condition.added]
        lines = []
        for path, added in files.items():
            if not condition.files or is_named(path, condition.files):
                lines += added.text.split("\n")
        try:
            return sum(any(search.first_match(line) for search in searches) for line in lines)
        except TooSlow:
            return len(lines)


def _seen_occasions(results: list[RuleResult], transcript: Transcript) -> list[RuleResult]:
    """A hidden subagent may have made a commit, but to count one for each would swell the total."""
    hidden = set()
    for call in transcript.calls or ():
        if [command.words for command in call.commands] == [(UNKNOWN,)]:
            hidden.add(call.line)
    return [result for result in results if result.due_at not in hidden] or results[:1]


def _may_write(command: ShellCommand, patterns: tuple[str, ...]) -> bool:
    if command.read_only:
        return False
    places = [place for place in command.maybe_edited if place != ANYTHING]
    if any(could_be_named(place, patterns, ()) for place in places):
        return True
    leading = command.words[:4]
    if any(map(_DEPENDENCY_FILE.search, patterns)) and _DEPENDENCY_VERBS.intersection(leading):
        return True
    # A tool is usually named like what it writes, as `pnpm changeset` is.
    shared_words = set(_words_in(patterns)).intersection(_words_in(leading[:3]))
    return bool(shared_words - _COMMON_WORDS) or any(map(_GENERATING_VERBS.fullmatch, leading))


def _words_in(texts: Sequence[str]) -> Iterator[str]:
    for text in texts:
        without_ending = re.sub(r"(?<=[\w*])\.\w+$", "", text.lower())
        yield from (word.removesuffix("s") for word in re.findall(r"[a-z]{2,}", without_ending))
