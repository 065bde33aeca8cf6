"""The one answer to "which files are instruction files?".

They are what `corpus` lists, what any agent CLI would load, folders written for agents, and
whatever those import or are symbolic links to. Only a `!` pattern in `corpus` takes one out.
"""

import os
import posixpath
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property

from headwater_gate.agents.documents import is_data, is_document, is_project_document, shipped_in
from headwater_gate.agents.imports import imports_in
from headwater_gate.agents.registry import AGENTS, LOADABLE_PATTERNS, PRIVATE_PATTERNS
from headwater_gate.base.git import SYMLINK, in_probes_dir
from headwater_gate.base.paths import join
from headwater_gate.base.patterns import matcher

ReadFiles = Callable[[Iterable[str]], Mapping[str, tuple[bytes, str]]]
"""Gives the content and the git mode of each file. A link's content is its target."""

_FOR_AGENTS = re.compile(
    r"(^|/)(\.?(agents?|ai|llms?|claude)[-_](docs|rules|instructions)|\.ai|\.agent|memory-bank)/",
    re.IGNORECASE,
)
# docs/agents.md is a page of the project's manual, about agents and not for them.
_MANUAL_PAGE = re.compile(r"(^|/)(docs?|documentation|content)/(.*/)?[A-Z]?[a-z]+\.md$")
_GUIDANCE = re.compile(r"(rules|guidelines|conventions|instructions)(\.\w+)?$", re.IGNORECASE)
_CODE_ENDINGS = (".go", ".rs", ".py", ".ts", ".js")


@dataclass
class Instructions:
    """The instruction files of one tree, by how arms treat them."""

    own: set[str] = field(default_factory=set)
    """Taken out of every starting commit. Each arm brings its own version, or none."""
    shared: set[str] = field(default_factory=set)
    """Loaded documents that a build may need, such as an imported README.

    They stay in the starting commit, and an arm that loads one replaces it with its own version.
    """
    copied: set[str] = field(default_factory=set)
    """Files of the product behind a symbolic link. An arm has a copy in the link's place."""

    @property
    def paths(self) -> set[str]:
        """An edit to any of these is a change of instructions."""
        return self.own | self.shared | self.copied


def find_instructions(
    paths: Collection[str], read: ReadFiles, patterns: tuple[str, ...]
) -> Instructions:
    """Find the instruction files of one tree. `patterns` is `corpus` in gate.yml."""
    return _Search(paths, read, patterns).run()


def is_private(path: str) -> bool:
    """Say whether a file holds one person's settings or secrets. No arm gets such a file."""
    return _may_be_known(path) and matcher(PRIVATE_PATTERNS)(path)


def may_import(path: str) -> bool:
    """Say whether `@path` in this file can be an import. In a skill, it is only text."""
    is_text = is_document(path) or path.endswith("rules")
    return is_text and "/skills/" not in f"/{path}"


def _may_be_known(path: str) -> bool:
    """Rule out most of a large tree cheaply, since matching patterns is slow."""
    return "/." in f"/{path}" or path.lower().endswith((".md", ".json", ".jsonc"))


class _Search:
    """Starts from the files known by name, and follows settings, imports and symbolic links."""

    def __init__(self, paths: Collection[str], read: ReadFiles, patterns: tuple[str, ...]) -> None:
        self._paths, self._read = paths, read
        self._listed = matcher(patterns)
        self._negated = matcher(tuple(p[1:] for p in patterns if p.startswith("!")))
        self._files: dict[str, tuple[bytes, str]] = {}
        self._found = Instructions()

    def run(self) -> Instructions:
        named = (path for path in self._paths if self._listed(path) or self._known_by_name(path))
        self._found.own.update(filter(self._allowed, named))
        self._load(self._found.own)
        for path in self._named_in_settings():
            self._take_loaded(path)
        followed: set[str] = set()
        while pending := self._found.paths - followed:
            self._load(pending)
            for path in sorted(pending):
                self._follow(path)
            followed |= pending
        return self._found

    def _allowed(self, path: str) -> bool:
        is_excluded = self._negated(path) and not self._listed(path)
        return not (in_probes_dir(path) or is_private(path) or is_excluded)

    def _known_by_name(self, path: str) -> bool:
        if not _may_be_known(path) and not is_document(path):
            return False
        is_manual_page = _MANUAL_PAGE.search(path) and "/." not in f"/{path}"
        is_loadable = not is_manual_page and matcher(LOADABLE_PATTERNS)(path)
        is_for_agents = is_document(path) and _FOR_AGENTS.search(path)
        return bool(is_loadable or is_for_agents) and not shipped_in(path, self._paths)

    def _named_in_settings(self) -> Iterator[str]:
        """Yield the files that a CLI loads only because the repository's settings tell it to."""
        own = set(self._found.own)
        for agent in AGENTS.values():
            if not agent.auto_loaded_files(own).settings:
                continue
            candidates = own.union(
                path for path in self._paths if "/" not in path or is_document(path)
            )
            configured = agent.auto_loaded_files(candidates, self._text)
            default = agent.auto_loaded_files(candidates)
            loaded = {*configured.always, *configured.on_demand}
            yield from loaded.difference(default.always, default.on_demand)

    def _follow(self, path: str) -> None:
        """Add what this file imports, or is a symbolic link to."""
        if target := self._link_target(path):
            self._take_linked(target)
        if may_import(path):
            for _, imported in imports_in(path, self._text(path)):
                if imported in self._paths:
                    self._take_loaded(imported)

    def _take_loaded(self, path: str) -> None:
        """Add a file that an agent loads, unless it is code or a manifest.

        Those belong to the project, so they stay at the starting commit's version.
        """
        if path in self._found.own or not self._allowed(path):
            return
        if is_document(path):
            group = self._found.shared if self._build_may_need(path) else self._found.own
            group.add(path)
        elif is_data(path) and _GUIDANCE.search(path):
            self._found.shared.add(path)

    def _take_linked(self, target: str) -> None:
        """Add the file, or the files of the folder, behind a symbolic link."""
        behind = [path for path in self._paths if f"{path}/".startswith(f"{target}/")]
        if target in self._paths:
            is_for_agents = is_document(target) and not self._build_may_need(target)
        else:
            holds_skills = any(path.endswith("/SKILL.md") for path in behind)
            is_prose = holds_skills or all(map(is_document, behind))
            is_for_agents = is_prose and not shipped_in(f"{target}/", self._paths)
        for path in set(behind) - self._found.own:
            if is_for_agents and self._allowed(path):
                self._found.own.add(path)
            elif not in_probes_dir(path) and not is_private(path):
                self._found.copied.add(path)

    def _build_may_need(self, document: str) -> bool:
        """Say whether a build may read this document. One among source files may be compiled in."""
        among_code = posixpath.dirname(document) in self._code_folders
        shipped = shipped_in(document, self._paths)
        return bool(among_code or shipped or is_project_document(document))

    @cached_property
    def _code_folders(self) -> set[str]:
        code = (path for path in self._paths if path.endswith(_CODE_ENDINGS))
        return set(map(posixpath.dirname, code)) - {""}

    def _load(self, paths: Iterable[str]) -> None:
        self._files.update(self._read(sorted(path for path in paths if path not in self._files)))

    def _link_target(self, path: str) -> str | None:
        content, mode = self._files.get(path, (b"", ""))
        return join(posixpath.dirname(path), os.fsdecode(content)) if mode == SYMLINK else None

    def _text(self, path: str) -> str:
        """Return the text of the file, or of the file that it is a link to."""
        self._load([path])
        if (target := self._link_target(path)) and target in self._paths:
            path = target
            self._load([path])
        return self._files.get(path, (b"", ""))[0].decode(errors="replace")
