"""Take named sections out of instruction files, as an edit in the working tree would."""

from collections import defaultdict
from collections.abc import Iterable
from itertools import takewhile

from headwater_gate.agents.documents import is_document
from headwater_gate.base.errors import BadInput
from headwater_gate.base.git import SYMLINK
from headwater_gate.base.markdown import is_markdown
from headwater_gate.base.sections import Section, resolve_section, split_sections, without_sections
from headwater_gate.workspace.instruction_files import FileSource, link_target
from headwater_gate.workspace.trees import File


def files_without_sections(
    source: FileSource, paths: Iterable[str], references: Iterable[str]
) -> dict[str, File]:
    """Return the files that change. `paths` are the instruction files that may be named.

    A symbolic link stays a link, and the file behind it changes. So where CLAUDE.md links to
    AGENTS.md, either name removes the section for every agent.
    """
    real_paths: dict[str, str] = {}
    for path in paths:
        if (is_document(path) or is_markdown(path)) and (real := _behind_links(source, path)):
            real_paths |= {path: real, real: real}
    files = source.read(set(real_paths.values()))
    texts = {
        path: files[real].content.decode(errors="surrogateescape")
        for path, real in real_paths.items()
    }
    removed: defaultdict[str, list[Section]] = defaultdict(list)
    for reference in references:
        path, section = resolve_section(reference, texts)
        removed[real_paths[path]].append(section)
    shortened = {}
    for path, sections in removed.items():
        for section in sections:
            _reject_bare_heading(path, texts[path], section, sections)
        content = without_sections(texts[path], sections).encode(errors="surrogateescape")
        shortened[path] = File(content, files[path].mode)
    return shortened


def _reject_bare_heading(path: str, text: str, section: Section, removed: list[Section]) -> None:
    """Removing a heading but none of its subsections would pay for an arm that tests nothing."""
    later = (other for other in split_sections(text) if other.start > section.start)
    inner = list(takewhile(lambda other: other.level > section.level, later))
    body = text[section.start : section.end].strip().splitlines()[1:]
    has_text = any(line.strip(" =-") for line in body)
    if section.level and inner and not has_text and not set(inner).intersection(removed):
        raise BadInput(
            f"`{path}#{section.name}` is only a heading, because a section does not include its"
            " subsections",
            "name the subsections to remove too:"
            + "".join(f"\n    {path}#{other.name}  (line {other.line})" for other in inner),
            code="empty-section",
        )


def _behind_links(source: FileSource, path: str) -> str | None:
    """Return the path of the regular file that a path leads to, or None if it leads to none."""
    seen = set()
    while path in source.paths and path not in seen and (file := source.read([path]).get(path)):
        if file.mode != SYMLINK:
            return path
        seen.add(path)
        path = link_target(path, file)
    return None
