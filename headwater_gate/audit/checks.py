"""Every check of the corpus that needs no agent."""

import re
from collections.abc import Iterator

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
from headwater_gate.models.config import GateConfig

_SILENCE = re.compile(r"headwater-gate: *ignore(-file)? +([a-z, -]+)", re.IGNORECASE)
_RULES = re.compile(r"rules(/|$)|instructions\.md$")
_INLINES_IMPORTS = re.compile(r"(CLAUDE(\.local)?|GEMINI)\.md$|\.claude/rules/")
_SKILL = re.compile(r"(^|/)skills?/.+/SKILL\.md$")


class Audit:
    def __init__(self, checkout: Checkout, gate: GateConfig | None) -> None:
        self._checkout = checkout
        self._commands = Commands(checkout)
        self.files = members(checkout, gate.corpus) if gate else discover(checkout).files
        self._names = [name for path in self.files for name in checkout.expand_link(path)]
        self.loads: list[LoadedInstructions] = loaded_by_each_cli(checkout, self._names, gate)
        self._configured = [load for load in self.loads if load.is_configured]

    def findings(self) -> list[Finding]:
        checkout = self._checkout
        # A file with several names is checked once, under its own.
        aliases: dict[str, list[str]] = {}
        for name in self._names:
            if (real := checkout.real(name)) in checkout.files:
                aliases.setdefault(real, [real]).append(name)
        doubtful = [
            reference for path in self.files for reference in broken_symlink(checkout, path)
        ]
        found = list(loading_findings(checkout, self._names, self._configured))
        for load in self._configured:
            found += byte_order_mark_findings(checkout, load)
        for path, names in aliases.items():
            found += self._content_findings(path, names)
            doubtful += self._references(path, names)
        ignored = checkout.ignored({place for reference in doubtful for place in reference.places})
        found += [finding for finding, places in doubtful if ignored.isdisjoint(places)]
        heard = (f for f in dict.fromkeys(found) if not _is_silenced(f, checkout.text(f.file)))
        return sorted(heard, key=lambda finding: (finding.file, finding.line))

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
            yield Finding("too-large", path, 1, "is over 1 MiB, and was not checked", fix)
            return
        yield from placeholders(path, text, is_instructions=self._is_instructions(names))
        if not any(map(_SKILL.search, names)):
            yield from encoding_findings(path, content)
        elif self._checkout.is_file(path):
            users = (load for load in self._configured if set(names).intersection(load.on_demand))
            clis = skill_owners(names) | {load.kind for load in users}
            yield from skill_encoding_findings(path, content, clis)
            if not is_utf16(content):
                yield from skill_findings(path, text, clis)

    def _references(self, path: str, names: list[str]) -> Iterator[DoubtfulReference]:
        if not is_markdown(path):
            return
        is_instructions = self._is_instructions(names)
        yield from broken_mentions(self._checkout, path, names, is_instructions=is_instructions)
        if is_instructions:
            inlined = any(_INLINES_IMPORTS.search(name) for name in names)
            yield from broken_imports(self._checkout, path, inlined=inlined)
            yield from self._commands.broken(path)
            yield from broken_trees(self._checkout, path)

    def _is_instructions(self, names: list[str]) -> bool:
        by_name = any(INSTRUCTIONS.search(name) or _RULES.search(name) for name in names)
        loaded = any(name in load.files for load in self.loads for name in names)
        return loaded or (by_name and not any("/skills/" in name for name in names))


def audit(repo: Repo, gate: GateConfig | None) -> list[Finding]:
    """Of the working tree. Without a gate: of the instruction files that `init` would find."""
    return Audit(Checkout(repo), gate).findings()


def _is_silenced(finding: Finding, text: str) -> bool:
    lines = text.split("\n")
    for comment in _SILENCE.finditer(text):
        first = text.count("\n", 0, comment.start())
        # Formatters put a blank line after a comment.
        following = (at for at in range(first + 1, len(lines)) if lines[at].strip())
        on_its_own = not re.search(r"\w", lines[first].partition(comment[0])[0])
        covered = next(following, first) if on_its_own else first
        named = finding.code in re.findall(r"[a-z]+(?:-[a-z]+)*", comment[2].lower())
        if named and (comment[1] or finding.line - 1 in (first, covered)):
            return True
    return False
