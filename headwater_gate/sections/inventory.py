"""List the sections of a repository's instruction files, each with the rules that quote it."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from headwater_gate.agents.documents import documents_named_in
from headwater_gate.audit.checkout import Checkout
from headwater_gate.audit.texts import InstructionText
from headwater_gate.base.git import in_probes_dir
from headwater_gate.base.sections import Section, estimate_tokens, split_sections
from headwater_gate.base.sentences import find_quotation
from headwater_gate.models.rules import Rule


class ListedSection(NamedTuple):
    file: InstructionText
    section: Section
    rules: list[str]

    @property
    def share(self) -> float:
        """Its part of its file's tokens."""
        return self.section.tokens / sum(one.tokens for one in split_sections(self.file.text))


def list_sections(
    files: Sequence[InstructionText], rules: Mapping[str, Rule]
) -> list[ListedSection]:
    """Return every section. A rule in force belongs to each section that holds its sentence."""
    texts = {file.path: file.text for file in files}
    rules_in: defaultdict[tuple[str, Section | None], list[str]] = defaultdict(list)
    for name, rule in rules.items():
        places = () if rule.quarantined else find_quotation(rule.says, texts)
        for key in {(place.file, place.section) for place in places}:
            rules_in[key].append(name)
    listed = []
    for file in files:
        for section in split_sections(file.text):
            listed.append(ListedSection(file, section, rules_in[file.path, section]))
    return listed


def linked_documents(checkout: Checkout, files: Sequence[InstructionText]) -> dict[str, int]:
    """Return the tokens of each ordinary document that an instruction file points to."""
    named: set[str] = set()
    for file in files:
        named |= documents_named_in(file.path, file.text, checkout.files)
    own = {file.path for file in files}
    others = (path for path in named if checkout.real(path) not in own and not in_probes_dir(path))
    return {path: estimate_tokens(checkout.text(path)) for path in sorted(others)}
