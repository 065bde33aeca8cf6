"""Run every check of the instruction files that needs no agent.

To add a finding, yield it from `Audit._content_findings` if one file's text shows it, from
`Audit._references` if it is about a path, or from loading.py if it depends on what a CLI loads.
"""

import re
from collections.abc import Iterator

from headwater_gate.agents.registry import IMPORTING_PATTERNS
from headwater_gate.audit.checkout import LARGEST_TEXT, Checkout
from headwater_gate.audit.commands import Commands
from headwater_gate.audit.discovery import INSTRUCTIONS, discover, members
from headwater_gate.audit.file_trees import broken_trees
from headwater_gate.audit.loading import LoadedInstructions, loaded_by_each_cli, loading_findings
from headwater_gate.audit.placeholders import placeholders
from headwater_gate.audit.references import (
    DoubtfulReference,
    broken_imports,
    broken_mentions,
    broken_symlink,
)
from headwater_gate.audit.rule_sentences import sentence_notes
from headwater_gate.audit.saving import (
    byte_order_mark_findings,
    encoding_findings,
    is_utf16,
    link_as_text_findings,
    skill_encoding_findings,
)
from headwater_gate.audit.settings import is_settings, settings_findings
from headwater_gate.audit.skills import skill_findings, skill_owners
from headwater_gate.base.finding import Finding
from headwater_gate.base.git import Repo
from headwater_gate.base.markdown import is_markdown
from headwater_gate.base.patterns import matcher
from headwater_gate.models.config import GateConfig

_SILENCE = re.compile(r"headwater-gate: *ignore(-file)? +([a-z, -]+)", re.IGNORECASE)
_RULES = re.compile(r"rules(/|$)|instructions\.md$")
_SKILL = re.compile(r"(^|/)skills?/.+/SKILL\.md$")


class Audit:
    def __init__(self, checkout: Checkout, gate: GateConfig | None) -> None:
        self._checkout = checkout
        self._commands = Commands(checkout)
        self.files = members(checkout, gate.corpus) if gate else discover(checkout).files
        self._names: list[str] = []
        for path in self.files:
            self._names += checkout.expand_link(path)
        self.loads: list[LoadedInstructions] = loaded_by_each_cli(checkout, self._names, gate)
        self._configured = [load for load in self.loads if load.is_configured]

    def findings(self) -> list[Finding]:
        checkout = self._checkout
        found = list(loading_findings(checkout, self._names, self._configured))
        for load in self._configured:
            found += byte_order_mark_findings(checkout, load)
        doubtful: list[DoubtfulReference] = []
        for path in self.files:
            doubtful += broken_symlink(checkout, path)
        for path, names in self._names_by_file().items():
            found += self._content_findings(path, names)
            doubtful += self._references(path, names)
        found += self._unless_ignored(doubtful)
        reported = []
        for finding in dict.fromkeys(found):
            if not _is_silenced(finding, checkout.text(finding.file)):
                reported.append(finding)
        return sorted(reported, key=lambda finding: (finding.file, finding.line))

    def notes(self) -> list[Finding]:
        """Return what is worth knowing, but does not fail the audit."""
        return list(sentence_notes(self._checkout, self._names_by_file()))

    def _names_by_file(self) -> dict[str, list[str]]:
        """Map each real file to its own path, followed by the names that agents find it under.

        Through symbolic links one file can have several names, and it is checked only once.
        """
        names: dict[str, list[str]] = {}
        for name in self._names:
            if (real := self._checkout.real(name)) in self._checkout.files:
                names.setdefault(real, [real]).append(name)
        return names

    def _unless_ignored(self, references: list[DoubtfulReference]) -> list[Finding]:
        """Drop references to paths that git ignores: those are built later, or kept locally."""
        places: set[str] = set()
        for reference in references:
            places.update(reference.places)
        ignored = self._checkout.ignored(places)
        return [each.finding for each in references if ignored.isdisjoint(each.places)]

    def _content_findings(self, path: str, names: list[str]) -> Iterator[Finding]:
        text, content = self._checkout.text(path), self._checkout.content(path)
        if links := list(link_as_text_findings(self._checkout, path)):
            yield from links
            return
        for name in filter(is_settings, names[1:]):
            found = list(encoding_findings(path, content)) or settings_findings(name, text)
            yield from (finding._replace(file=path) for finding in found)
        if not is_markdown(path):
            return
        if self._checkout.size(path) > LARGEST_TEXT:
            fix = "split it: no agent reads this much at once"
            yield Finding(
                "too-large", path, 1, "this file is over 1 MiB, so it was not checked", fix
            )
            return
        yield from placeholders(path, text, is_instructions=self._is_instructions(names))
        if not any(map(_SKILL.search, names)):
            yield from encoding_findings(path, content)
        elif self._checkout.is_file(path):
            clis = skill_owners(names)
            for load in self._configured:
                if set(names).intersection(load.on_demand):
                    clis.add(load.kind)
            yield from skill_encoding_findings(path, content, clis)
            if not is_utf16(content):
                yield from skill_findings(path, text, clis)

    def _references(self, path: str, names: list[str]) -> Iterator[DoubtfulReference]:
        if not is_markdown(path):
            return
        is_instructions = self._is_instructions(names)
        yield from broken_mentions(self._checkout, path, names, is_instructions=is_instructions)
        if is_instructions:
            inlined = any(map(matcher(IMPORTING_PATTERNS), names))
            yield from broken_imports(self._checkout, path, inlined=inlined)
            yield from self._commands.broken(path)
            yield from broken_trees(self._checkout, path)

    def _is_instructions(self, names: list[str]) -> bool:
        """Return whether the file holds standing instructions, unlike a skill or a command."""
        by_name = any(INSTRUCTIONS.search(name) or _RULES.search(name) for name in names)
        loaded = any(load.files.keys() & names for load in self.loads)
        return loaded or (by_name and not any("/skills/" in name for name in names))


def audit(repo: Repo, gate: GateConfig | None) -> list[Finding]:
    """Audit the working tree. Without a gate.yml, audit the files that `init` would list."""
    return Audit(Checkout(repo), gate).findings()


def _is_silenced(finding: Finding, text: str) -> bool:
    """Return whether a `headwater-gate: ignore CODE` comment in the file covers the finding."""
    lines = text.split("\n")
    for comment in _SILENCE.finditer(text):
        is_for_whole_file = bool(comment[1])
        if finding.code not in re.findall(r"[a-z]+(?:-[a-z]+)*", comment[2].lower()):
            continue
        if is_for_whole_file or finding.line - 1 in _covered_lines(lines, text, comment):
            return True
    return False


def _covered_lines(lines: list[str], text: str, comment: re.Match[str]) -> set[int]:
    """Return the comment's own line and, if it stands alone, the next one that is not blank."""
    own = text.count("\n", 0, comment.start())
    if re.search(r"\w", lines[own].partition(comment[0])[0]):
        return {own}
    # Formatters put a blank line after a comment.
    following = (index for index in range(own + 1, len(lines)) if lines[index].strip())
    return {own, next(following, own)}
