"""Today's instruction files, and which of their sections `trim` may try without."""

from collections import defaultdict
from collections.abc import Iterable

from headwater_gate.agents.documents import is_project_document
from headwater_gate.audit.checkout import Checkout
from headwater_gate.audit.texts import InstructionText, Reach, instruction_texts
from headwater_gate.base.git import Repo
from headwater_gate.base.sections import Section, split_sections
from headwater_gate.models.config import GateConfig
from headwater_gate.models.rules import Rule
from headwater_gate.sections.inventory import ListedSection, list_sections
from headwater_gate.trim.outline import has_own_text, headings_above, shortened
from headwater_gate.trim.protected import Reason, why_protected
from headwater_gate.workspace.arms import ArmFiles
from headwater_gate.workspace.instruction_files import read_instruction_files, working_source
from headwater_gate.workspace.trees import File

ON_DEMAND = Reason("on-demand", "this tier's agents do not load its file at the start of a task")
_SHARED = Reason("shared-file", "its file is also written for people or for the build")


class TrimmableFiles:
    def __init__(self, repo: Repo, gate: GateConfig, tier: str, rules: dict[str, Rule]) -> None:
        checkout = Checkout(repo)
        self._gate, self._source = gate, working_source(repo)
        self._agents = [
            gate.agents[name] for name in gate.tiers[tier].agents if name in gate.agents
        ]
        self._own = self._source.instructions(gate.corpus).own
        self.rules = rules
        self.texts = instruction_texts(checkout, gate)
        self.sections = list_sections(self.texts, rules)
        self.protected: dict[tuple[str, Section], Reason] = {}
        self.candidates: list[ListedSection] = []
        """A candidate's position is the number of the edit that removes it."""
        self._bare_headings = defaultdict[InstructionText, set[Section]](set)
        for listed in self.sections:
            reason = self._why_left_alone(listed.file)
            reason = reason or why_protected(listed, rules, self.texts, checkout.files)
            if reason:
                self.protected[listed.file.path, listed.section] = reason
            elif has_own_text(listed.file.text, listed.section) or listed.rules:
                self.candidates.append(listed)
            else:
                self._bare_headings[listed.file].add(listed.section)

    def removed_by_file(self, edits: Iterable[int]) -> dict[InstructionText, set[Section]]:
        """Return the sections that go, with the bare headings under which nothing is left."""
        removed = defaultdict[InstructionText, set[Section]](set)
        for edit in sorted(edits):
            removed[self.candidates[edit].file].add(self.candidates[edit].section)
        for file, sections in removed.items():
            bare = self._bare_headings[file]
            staying = set(split_sections(file.text)) - sections - bare
            sections |= bare - headings_above(file.text, staying)
        return dict(removed)

    def before_and_after(self, edits: Iterable[int]) -> tuple[dict[str, File], dict[str, File]]:
        """Return the files that these edits change. A symbolic link is never one of them."""
        removed = self.removed_by_file(edits)
        before = self._source.read(file.path for file in removed)
        after = {}
        for file, sections in removed.items():
            content = shortened(file.text, sections).encode(errors="surrogateescape")
            after[file.path] = before[file.path]._replace(content=content)
        return before, after

    def variant(self, edits: Iterable[int]) -> ArmFiles:
        _, after = self.before_and_after(edits)
        return ArmFiles(read_instruction_files(self._source.with_files(after), self._gate.corpus))

    def _why_left_alone(self, file: InstructionText) -> Reason | None:
        """A file that no trial reads would seem to do nothing, however much it is needed."""
        if not any(self._is_loaded(file, agent.kind) for agent in self._agents):
            return ON_DEMAND
        if file.path not in self._own or is_project_document(file.path):
            return _SHARED
        return None

    @staticmethod
    def _is_loaded(file: InstructionText, kind: str) -> bool:
        """We do not know what a `command` agent loads, so any file about all work counts."""
        return file.reach == Reach() if kind == "command" else kind in file.always_loaded_by
