"""`observe` from start to end: choose the rules, grade each conversation, and add up."""

from collections import Counter
from collections.abc import Mapping
from datetime import date
from typing import NamedTuple

from headwater_gate.agents.reader import Unreadable
from headwater_gate.audit.checkout import Checkout
from headwater_gate.audit.texts import instruction_texts
from headwater_gate.base.errors import BadInput
from headwater_gate.base.git import Repo
from headwater_gate.base.progress import SILENT, ProgressDisplay
from headwater_gate.draft.rules import draft_from
from headwater_gate.models.rules import Rule, checked_rules, judged_rules
from headwater_gate.observe.conversations import (
    Saved,
    Skipped,
    repository_folders,
    saved_conversations,
)
from headwater_gate.observe.documents import documents_opened, offered_documents
from headwater_gate.observe.findings import Findings, Observed, RuleFindings
from headwater_gate.observe.grading import ConversationGrader, Result
from headwater_gate.observe.instructions_of_the_day import InstructionsOfTheDay, Start
from headwater_gate.observe.requirements import rules_not_yet_possible
from headwater_gate.observe.spend import Spend, spend_of
from headwater_gate.probe_files.load import find_rules, load_rules


class _Graded(NamedTuple):
    """The little that is kept of a conversation, so that their number does not matter."""

    id: str
    folder: str | None
    start: Start
    results: list[Result]
    opened: set[str]
    spend: Spend


def observe(
    repo: Repo,
    environ: Mapping[str, str],
    *,
    rules: Mapping[str, Rule] | None = None,
    since: date = date.min,
    until: date = date.max,
    progress: ProgressDisplay = SILENT,
) -> Findings:
    """Grade the conversations that started in the period. Nothing is written or sent."""
    if since > until:
        raise BadInput(f"--since {since} is later than --until {until}", "swap the two dates")
    observer = _Observer(repo, rules)
    graded: list[_Graded] = []
    skipped: list[Skipped] = []
    for saved in saved_conversations(observer.folders, environ, progress):
        if isinstance(saved, Skipped):
            skipped.append(saved)
        elif since <= date.fromtimestamp(saved.started) <= until:
            try:
                graded.append(observer.grade(saved))
            except Unreadable as problem:
                skipped.append(Skipped(saved.log.file, str(problem)))
    return observer.add_up(graded, skipped)


class _Observer:
    def __init__(self, repo: Repo, rules: Mapping[str, Rule] | None) -> None:
        checkout = Checkout(repo)
        self._repo, self._root = repo, str(repo.root)
        texts = instruction_texts(checkout, checkout.gate())
        self._is_drafted = rules is None and not find_rules(repo.root)
        if rules is None and self._is_drafted:
            rules = draft_from(texts, checkout.files, {}).rules
        elif rules is None:
            rules = load_rules(repo.root)
        self._rules = checked_rules(rules)
        self._not_checked = list(judged_rules(rules))
        self.folders = repository_folders(repo)
        self._documents = offered_documents(texts, checkout.files)
        self._grader = ConversationGrader(checkout, self.folders, self._rules, self._documents)
        self._instructions = InstructionsOfTheDay(repo, texts, self._rules)

    def grade(self, saved: Saved) -> _Graded:
        conversation = saved.conversation
        results, calls = self._grader.grade(saved)
        text = conversation.instructions
        recorded = None if text is None else self._instructions.in_text(text)
        return _Graded(
            saved.log.id,
            None if saved.log.folder == self._root else saved.log.folder,
            Start(saved.kind, saved.started, conversation.branch, conversation.commit, recorded),
            results,
            documents_opened(calls, self._documents),
            spend_of(conversation.requests.values()),
        )

    def add_up(self, graded: list[_Graded], skipped: list[Skipped]) -> Findings:
        sentences = self._instructions.sentences()
        rules = {n: RuleFindings(n, rule, sentences[n]) for n, rule in self._rules.items()}
        undated = [name for name, one in sentences.items() if not (one.place or one.added)]
        starts = [one.start for one in graded]
        commits = list(map(self._instructions.commit_at, starts))
        all_told = self._instructions.told_at(starts, commits, undated)
        impossible = rules_not_yet_possible(self._repo, self._rules, list(filter(None, commits)))
        carrying = 0.0
        for one, commit, told in zip(graded, commits, all_told, strict=True):
            carrying += min(told.tokens * one.spend.per_instruction_token, one.spend.total)
            for result in one.results:
                if commit and result.rule in impossible[commit] and result.obedience != "obeyed":
                    result = result._replace(obedience="not_applicable", evidence="")
                was_told = result.rule in told.rules
                observed = Observed(result, one.start.kind, one.id, one.folder, was_told)
                rules[result.rule].observed.append(observed)
        total = sum(one.spend.total for one in graded)
        days = [date.fromtimestamp(one.start.time) for one in graded]
        return Findings(
            rules=list(rules.values()),
            not_checked=self._not_checked,
            rules_are_drafted=self._is_drafted,
            conversations=Counter(one.start.kind for one in graded),
            period=(min(days), max(days)) if days else None,
            skipped=skipped,
            documents={path: sum(path in one.opened for one in graded) for path in self._documents},
            instructions_share=carrying / total if total else None,
        )
