"""The sections that `trim` always keeps, since the probes could not show that they are needed."""

import posixpath
import re
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from headwater_gate.agents.documents import documents_named_in
from headwater_gate.agents.imports import imports_in
from headwater_gate.agents.registry import INSTRUCTION_NAMES
from headwater_gate.audit.texts import InstructionText
from headwater_gate.base.markdown import with_plain_line_ends
from headwater_gate.base.sections import Section, split_sections
from headwater_gate.base.sentences import plain_words
from headwater_gate.models.rules import Rule
from headwater_gate.sections.inventory import ListedSection
from headwater_gate.trim.outline import ancestors

# docs/reference/trim.md lists these for users.
WORK_THAT_PROBES_NEVER_DO = {
    "releases": r"releas\w*|publish\w*|deploy\w*|versioning|backport\w*|hotfix\w*",
    "pull requests": r"pull[ -]requests?|merge[ -]requests?|prs?|reviews?|reviewing|contribut\w*",
    "commits": r"commits?|committing|branch(?:es|ing)?|git",
    "issues": r"triage|triaging|(?:filing|opening|creating|reporting|github) issues?",
    "security": r"security|secrets?|credentials?|vulnerabilit\w*|privacy",
    "operations": r"incidents?|on-?call|production",
    "licensing": r"licen[cs]\w*|legal|compliance",
}
_KEEP_MARK = r"<!--\s*headwater-gate:\s*keep\b[^>]*-->"
_MARKED = re.compile(_KEEP_MARK, re.IGNORECASE)
# A mark just above a heading lies in the section before, but may well be meant for that heading.
_MARKED_AHEAD = re.compile(rf"{_KEEP_MARK}[ \t]*\n\Z|\n[ \t]*\n{_KEEP_MARK}\s*\Z", re.IGNORECASE)
_PROHIBITION = re.compile(
    r"\b(?:never|do not|don'?ts?|(?:must|should|shall|may) not|(?:must|should)n't|avoid|refrain"
    r"|forbid\w*|prohibit\w*|disallow\w*|banned|not (?:allowed|permitted)|off[ -]limits"
    r"|under no circumstances?|anti-?patterns?)\b|(?:^|[.:;!|] )no (?!need)"
    r"|\byou (?:cannot|can't)\b|\buse\b[^.\n]*(?:[,(;\u2014] ?not|instead of|rather than)\b"
    r"|[\u274c\u26d4\U0001f6ab]",
    re.MULTILINE,
)
# "Never commit without running the tests" only demands something, which a `must` can check.
_DEMAND = re.compile(r"\b(?:without|until|unless|forget|skip)", re.IGNORECASE)
_LINK_DEFINITION = re.compile(r"^ {0,3}(\[[^\]]+\]):", re.MULTILINE)
_LINK_TO_HEADING = re.compile(r"\]\(#([^)\s]+)\)")
_FEWEST_LINKS_OF_A_CONTENTS_LIST = 3


class Reason(NamedTuple):
    code: str
    text: str


def why_protected(
    listed: ListedSection,
    rules: Mapping[str, Rule],
    files: Sequence[InstructionText],
    paths: Collection[str],
) -> Reason | None:
    """Say why a section must stay, if it must. `paths` are all the files of the repository."""
    path, text, section = listed.file.path, listed.file.text, listed.section
    above = [one for one in ancestors(text, section) if not _is_title(path, text, one)]
    if any(_is_marked(text, one) for one in (section, *above)):
        return Reason("marked", "it is marked `<!-- headwater-gate: keep -->`")
    for one in (section, *above):
        if one.level and not _is_title(path, text, one) and (work := _unprobed_work(one.heading)):
            return Reason("unprobed-work", f"it is about {work}, which no probe exercises")
    if judged := [name for name in listed.rules if rules[name].is_judged]:
        return Reason("judged-rule", f"it has a judged rule ({judged[0]}), which no trial checks")
    own = _text_of(text, section)
    own_rules = [rules[name] for name in listed.rules]
    quoted = [rule.says for rule in own_rules if rule.never or _DEMAND.search(rule.says)]
    if _has_prohibition("\n".join([*(one.heading for one in above), own]), quoted):
        return Reason("prohibition", "it forbids something, and no rule checks that")
    if target := _file_that_it_brings_in(path, own, files, paths):
        return Reason("leads-to-file", f"it leads to {target}, which would be lost with it")
    if _is_linked_to(text, section):
        return Reason("linked-to", "a link in another section depends on it")
    return None


def _text_of(text: str, section: Section) -> str:
    return with_plain_line_ends(text[section.start : section.end])


def _is_title(path: str, text: str, section: Section) -> bool:
    """The title of AGENTS.md names the project, so it says nothing about the sections below it."""
    titles = [one for one in split_sections(text) if one.level == 1]
    is_main_file = posixpath.basename(path) in INSTRUCTION_NAMES
    is_first = section == next((one for one in split_sections(text) if one.level), None)
    return is_main_file and is_first and titles == [section]


def _is_marked(text: str, section: Section) -> bool:
    before = with_plain_line_ends(text[: section.start])
    return bool(_MARKED.search(_text_of(text, section)) or _MARKED_AHEAD.search(before))


def _unprobed_work(heading: str) -> str | None:
    for work, words in WORK_THAT_PROBES_NEVER_DO.items():
        if re.search(rf"\b(?:{words})\b", plain_words(heading)):
            return work
    return None


def _has_prohibition(text: str, quoted: Sequence[str]) -> bool:
    """Look for a prohibition outside the sentences that rules quote."""
    words = "\n".join(map(plain_words, text.split("\n")))
    for sentence in quoted:
        wanted = plain_words(sentence).rstrip(".!:;, ").split()
        words = re.sub(r"\s+".join(map(re.escape, wanted)), "", words)
    # The second search finds a "do not" that a line break parts.
    return bool(_PROHIBITION.search(words) or _PROHIBITION.search(" ".join(words.split())))


def _file_that_it_brings_in(
    path: str, own: str, files: Sequence[InstructionText], paths: Collection[str]
) -> str | None:
    """Return a file that the section imports, or an instruction file that only a link leads to."""
    imported = {target for _, target in imports_in(path, own) if target in paths}
    guides = {file.path for file in files if file.reach is None}
    return min(imported | documents_named_in(path, own, guides), default=None)


def _is_linked_to(text: str, section: Section) -> bool:
    anchor = re.sub(r"[^\w -]", "", section.heading.lower()).replace(" ", "-")
    labels = _LINK_DEFINITION.findall(_text_of(text, section).lower())
    for other in split_sections(text):
        if other == section:
            continue
        words = _text_of(text, other).lower()
        anchors = _LINK_TO_HEADING.findall(words)
        is_reference = anchor in anchors and len(anchors) < _FEWEST_LINKS_OF_A_CONTENTS_LIST
        if is_reference or any(label in words for label in labels):
            return True
    return False
