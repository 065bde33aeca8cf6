"""Find which changes undo others, and which are backports, from their commit messages."""

import re
from collections.abc import Mapping, Sequence

from headwater_gate.mine.history import MergedChange

_REVERT = re.compile(r'(?:revert|reapply)(?: "|(?:\(.*\))?!?: | (?:pr )?#\d)', re.IGNORECASE)
_TYPE_BEFORE_REVERT = re.compile(r"\A(?!revert)\w+(?:\(.*?\))?!?: (?=revert|reapply)", re.I)
_REVERTED_COMMIT = re.compile(r"This reverts commit ([0-9a-f]{40,64})")
_REVERTED_NUMBER = re.compile(r"^Reverts \S*#(\d+)|\Arevert.*?#(\d+)", re.I | re.M)
_PICKED_COMMIT = re.compile(r"cherry[ -]picked from commit ([0-9a-f]{40,64})")
_PICKED_NUMBER = re.compile(r"\bback-?port(?: of| PR)? \(?#(\d+)|\A.*\(#(\d+)\)", re.IGNORECASE)


class RelatedChanges:
    def __init__(self, history: Sequence[MergedChange]) -> None:
        self._history = history
        self.by_number = {change.pr: change for change in history}
        self._by_commit = {change.merge: change for change in history}
        for change in history:
            if len(change.inner) == 1:
                self._by_commit[change.inner[0].id] = change

    def reverts(self) -> dict[str, MergedChange]:
        """Map the merge commit of each reverted change to the change that undid it."""
        by_title: dict[str, MergedChange] = {}
        pairs = []
        for change in reversed(self._history):
            pairs += [(change, undone) for undone in self._undone_by(change, by_title)]
            by_title[change.title] = change
        reverted_by: dict[str, MergedChange] = {}
        # Newest first, so that a revert which was itself reverted undoes nothing.
        for change, undone in reversed(pairs):
            if change.merge not in reverted_by:
                reverted_by[undone.merge] = change
        return reverted_by

    def originals(self, change: MergedChange) -> list[MergedChange]:
        """List the changes that a backport says it copies."""
        originals = self._named_by_hash(_PICKED_COMMIT, change)
        is_backport = "backport" in change.text.lower()
        for other in self._named_by_number(_PICKED_NUMBER, change.text):
            if is_backport or other.title in change.title:
                originals.append(other)
        return originals

    def _undone_by(
        self, change: MergedChange, by_title: Mapping[str, MergedChange]
    ) -> list[MergedChange]:
        undone = self._named_by_hash(_REVERTED_COMMIT, change)
        if not undone and is_revert(change):
            undone = self._named_by_number(_REVERTED_NUMBER, _without_type(change.text))
            quoted_title = _without_type(change.title).partition(" ")[2].strip('"')
            if quoted_title in by_title:
                undone.append(by_title[quoted_title])
        return [other for other in undone if other is not change]

    def _named_by_hash(self, pattern: re.Pattern[str], change: MergedChange) -> list[MergedChange]:
        hashes = pattern.findall("\n".join(change.messages))
        return [self._by_commit[oid] for oid in hashes if oid in self._by_commit]

    def _named_by_number(self, pattern: re.Pattern[str], text: str) -> list[MergedChange]:
        # Each pattern has two groups, of which one matches.
        numbers = [int(first or second) for first, second in pattern.findall(text)]
        return [self.by_number[number] for number in numbers if number in self.by_number]


def is_revert(change: MergedChange) -> bool:
    """Whether it undoes or restores a change. The title "Revert to the default" is not enough."""
    title = _without_type(change.title)
    if not title[:7].lower().startswith(("revert", "reapply")):
        return False
    return bool(_REVERT.match(title) or any(map(_REVERTED_COMMIT.search, change.messages)))


def _without_type(text: str) -> str:
    """Remove a prefix such as `fix(scope): ` from before the word "Revert"."""
    return _TYPE_BEFORE_REVERT.sub("", text)
