"""Grade one saved conversation by the rules, with the engine that also grades trials."""

from collections.abc import Collection, Mapping, Sequence
from functools import lru_cache, partial
from pathlib import Path
from typing import NamedTuple

from headwater_gate.agents.saved.change import Change
from headwater_gate.agents.saved.folders import RepositoryFolders, WorktreePaths
from headwater_gate.agents.saved.interface import SavedCall
from headwater_gate.agents.saved.transcript import calls_of, change_of, with_change
from headwater_gate.audit.checkout import Checkout
from headwater_gate.models.rules import Obedience, Rule, RuleResult
from headwater_gate.models.transcript import Call, Transcript
from headwater_gate.obedience.grader import RuleGrader
from headwater_gate.obedience.inner_commands import InnerCommands
from headwater_gate.observe.conversations import Saved
from headwater_gate.observe.doubts import Doubts
from headwater_gate.observe.interest import interest_of
from headwater_gate.observe.privacy import CommandCleaner, shown


class Result(NamedTuple):
    """What a rule says about one conversation, or about one occasion in it."""

    rule: str
    obedience: Obedience
    time: float
    evidence: str
    """Only a breach keeps it."""
    log: Path
    line: int | None


class _Occasion(NamedTuple):
    result: Result
    due_at: SavedCall | None


class ConversationGrader:
    def __init__(
        self,
        checkout: Checkout,
        folders: RepositoryFolders,
        rules: Mapping[str, Rule],
        documents: Collection[str],
    ) -> None:
        self._checkout = checkout
        self._paths_from = lru_cache(maxsize=8)(partial(WorktreePaths, folders))
        self._grader = RuleGrader(rules)
        self._doubts = Doubts(rules.values())
        self._interest = interest_of(rules.values(), documents)
        self._cleaner = CommandCleaner(rules.values())
        self._inner = InnerCommands(self._read_file, hooks_installed=True)
        self._is_ignored = dict.fromkeys(checkout.files, False)

    def grade(self, saved: Saved) -> tuple[list[Result], Sequence[Call]]:
        """Return the results, and the conversation's own calls."""
        all_calls, own_calls = saved.conversation.calls, saved.own_calls
        results, read = self._results(saved, own_calls)
        if own_calls and len(own_calls) < len(all_calls):
            whole, _ = self._results(saved, all_calls)
            for name, rule in self._grader.rules.items():
                results[name] = _in_a_fork(rule, results[name], whole[name], own_calls)
        return [one.result for found in results.values() for one in found], read

    def _transcript(self, saved: Saved, calls: list[SavedCall]) -> tuple[Transcript, Change]:
        start = saved.log.folder
        paths = self._paths_from(start)
        read = calls_of(calls, paths, start, self._interest)
        transcript = Transcript(
            # An agent that was stopped early might still have done what a rule asks.
            ending="completed" if saved.conversation.finished else "capped",
            calls=tuple(map(self._cleaner.clean, self._inner.add_to(read))),
            has_commands=True,
        )
        change = change_of(calls, read, paths, start)
        return with_change(transcript, change, self._not_ignored), change

    def _results(
        self, saved: Saved, calls: list[SavedCall]
    ) -> tuple[dict[str, list[_Occasion]], Sequence[Call]]:
        transcript, change = self._transcript(saved, calls)
        results: dict[str, list[_Occasion]] = {}
        for name, found in self._grader.grade_occasions(transcript).items():
            sure = self._doubts.apply(self._grader.rules[name], found, transcript, change)
            results[name] = [_occasion(name, one, saved, calls) for one in sure]
        return results, transcript.calls or ()

    def _not_ignored(self, paths: Collection[str]) -> list[str]:
        if new := [path for path in paths if path not in self._is_ignored]:
            ignored = self._checkout.ignored(new)
            self._is_ignored.update({path: path in ignored for path in new})
        return [path for path in paths if not self._is_ignored[path]]

    def _read_file(self, path: str) -> str | None:
        return self._checkout.text(path) if path in self._checkout.files else None


def _occasion(rule: str, found: RuleResult, saved: Saved, calls: list[SavedCall]) -> _Occasion:
    evidence = ""
    if found.result == "broken":
        is_unnamed = found.file and found.file not in found.evidence
        evidence = shown(found.evidence) + (f" in {found.file}" if is_unnamed else "")
    result = Result(rule, found.result, saved.started, evidence, saved.log.file, None)
    if position := found.due_at or found.log_line:
        call = calls[position - 1]
        result = result._replace(time=call.time, log=call.file, line=call.line)
    return _Occasion(result, calls[found.due_at - 1] if found.due_at else None)


def _in_a_fork(
    rule: Rule, own: list[_Occasion], whole: list[_Occasion], own_calls: list[SavedCall]
) -> list[_Occasion]:
    """A fork answers only for its own work, but what it inherited can meet a `must`."""
    if rule.condition.before:
        own_keys = {call.key for call in own_calls}
        occasions = [one for one in whole if one.due_at and one.due_at.key in own_keys]
        return occasions or [one for one in own if not one.due_at]
    return whole if rule.must and own[0].result.obedience == "broken" else own
