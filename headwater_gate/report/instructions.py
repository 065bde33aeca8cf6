"""Name the instruction files of a comparison, and find what changed in them."""

from collections.abc import Mapping
from typing import NamedTuple

from headwater_gate.base.sentences import find_quotation, plain_words, sentences
from headwater_gate.base.text import pluralize
from headwater_gate.models.config import PRESENT
from headwater_gate.models.trial import Plan

_USUAL_NAMES = ("AGENTS.md", "CLAUDE.md")


class Located(NamedTuple):
    """A sentence, and where it stands in one arm's instruction files."""

    text: str
    file: str
    line: int


def name_files(plan: Plan, control: str) -> str:
    """Name the files in which `present` differs from another arm, the best known first."""
    ours, theirs = plan.arms[PRESENT].files, plan.arms[control].files
    differing = [path for path in ours | theirs if ours.get(path) != theirs.get(path)]
    paths = sorted(differing or ours, key=lambda p: (p not in _USUAL_NAMES, p.count("/"), p))
    if len(paths) > 2:
        return f"{paths[0]} and {pluralize(len(paths) - 1, 'other instruction file')}"
    return " and ".join(paths) or "the instruction files"


def texts_of(plan: Plan, arm: str) -> Mapping[str, str]:
    """Return the text of an arm's instruction files. Runs of format 1 did not store it."""
    return plan.instructions.get(arm, {})


def locate(says: str, plan: Plan, arm: str) -> Located | None:
    places = find_quotation(says, texts_of(plan, arm))
    return Located(says, places[0].file, places[0].line) if places else None


def removed_sentences(plan: Plan, control: str) -> list[Located]:
    """Return the control's sentences that `present` has reworded or deleted, but not just moved."""
    ours = texts_of(plan, PRESENT)
    seen = set[str]()
    for text in ours.values():
        seen.update(_comparable(sentence.text) for sentence in sentences(text))
    removed = []
    for path, text in texts_of(plan, control).items():
        if ours.get(path) == text:
            continue
        for sentence in sentences(text):
            if (words := _comparable(sentence.text)) not in seen:
                seen.add(words)
                removed.append(Located(sentence.text, path, sentence.line))
    return removed


def overlap(one: str, other: str) -> bool:
    """Tell whether one quotation holds the other, as a rule's `says` and its sentence do."""
    return bool(find_quotation(one, {"": other}) or find_quotation(other, {"": one}))


def _comparable(sentence: str) -> str:
    return plain_words(sentence).rstrip(".!:;, ")
