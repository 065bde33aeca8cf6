"""Which rules an agent had been told when a conversation started, and in how many tokens."""

import posixpath
from collections.abc import Collection, Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

from headwater_gate.agents.imports import imports_in
from headwater_gate.agents.registry import AGENTS, MAIN_FILES
from headwater_gate.audit.texts import InstructionText
from headwater_gate.base.git import Repo
from headwater_gate.base.sections import estimate_tokens
from headwater_gate.base.sentences import find_quotation, has_quotation
from headwater_gate.models.config import CliKind
from headwater_gate.models.rules import Rule
from headwater_gate.observe.history import Commit, History

_BLOBS_AT_ONCE = 100


class Told(NamedTuple):
    rules: frozenset[str]
    """The rules whose sentence the text holds."""
    tokens: int


class Start(NamedTuple):
    """What a log says about the moment at which its conversation started."""

    kind: CliKind
    time: float
    branch: str | None
    commit: str | None
    recorded: Told | None


class Sentence(NamedTuple):
    place: str | None
    """The file and line where it stands today."""
    added: Commit | None


class _Version(NamedTuple):
    """What we keep of one version of a file."""

    told: Told
    loads: frozenset[str]
    """The files that it imports, or is a symbolic link to."""
    names: frozenset[str]


class InstructionsOfTheDay:
    def __init__(
        self, repo: Repo, today: Sequence[InstructionText], rules: Mapping[str, Rule]
    ) -> None:
        self._repo, self._rules = repo, rules
        self._loaded_today = {file.path: file.always_loaded_by for file in today}
        texts = {file.path: file.text for file in today}
        self._places = {name: find_quotation(rule.says, texts) for name, rule in rules.items()}
        self._files = {*MAIN_FILES, *(file.path for file in today if file.always_loaded_by)}
        self._files.update(place.file for places in self._places.values() for place in places)
        self._history = History(repo, self._files)
        self._versions: dict[tuple[str, str], _Version] = {}
        self.in_text = lru_cache(maxsize=16)(self._in_text)

    def _in_text(self, text: str) -> Told:
        rules = [name for name, rule in self._rules.items() if has_quotation(rule.says, text)]
        return Told(frozenset(rules), estimate_tokens(text))

    def sentences(self) -> dict[str, Sentence]:
        """Say where each rule's sentence stands, and which commit first had it."""
        changes = self._history.changes
        trees = self._trees([commit.id for commit in changes])
        added: dict[str, Commit] = {}
        for commit in changes:
            for version in trees[commit.id].values():
                added.update(dict.fromkeys(version.told.rules, commit))
        sentences = {}
        for name, places in self._places.items():
            place = f"{places[0].file}:{places[0].line}" if places else None
            sentences[name] = Sentence(place, added.get(name))
        return sentences

    def commit_at(self, start: Start) -> str | None:
        return self._history.commit_at(start.time, start.branch, start.commit)

    def told_at(
        self, starts: Sequence[Start], commits: Sequence[str | None], undated: Collection[str]
    ) -> list[Told]:
        """Say what each conversation was told. The `undated` rules count as told to all."""
        trees = self._trees([commit for commit in commits if commit])
        told = []
        for start, commit in zip(starts, commits, strict=True):
            tree = trees[commit] if commit else {}
            loaded = self._loaded(start.kind, tree)
            rules = {*undated}
            for path in tree.keys() - loaded:
                if _is_meant_for(start.kind, path, tree, loaded):
                    rules |= tree[path].told.rules
            # What the log recorded is surer than git, which lacks edits that were not committed.
            at_start = [start.recorded] if start.recorded else [tree[path].told for path in loaded]
            rules.update(*(one.rules for one in at_start))
            told.append(Told(frozenset(rules), sum(one.tokens for one in at_start)))
        return told

    def _loaded(self, kind: CliKind, tree: Mapping[str, _Version]) -> set[str]:
        """Return the files that the CLI put into every request."""
        own = _auto_loaded(kind, frozenset(tree))[0]
        pending = [*own, *(path for path in tree if kind in self._loaded_today.get(path, ()))]
        for path in pending:
            pending += [one for one in tree[path].loads if one in tree and one not in pending]
        return set(pending)

    def _trees(self, commits: list[str]) -> dict[str, dict[str, _Version]]:
        trees = self._history.versions(commits)
        wanted = {pair for tree in trees.values() for pair in tree.items()}
        new = sorted(wanted - self._versions.keys())
        for first in range(0, len(new), _BLOBS_AT_ONCE):
            batch = new[first : first + _BLOBS_AT_ONCE]
            contents = self._repo.blobs(blob for _, blob in batch)
            for path, blob in batch:
                text = contents[blob].decode(errors="surrogateescape")
                self._versions[path, blob] = self._version(path, text)
        return {
            commit: {path: self._versions[path, blob] for path, blob in tree.items()}
            for commit, tree in trees.items()
        }

    def _version(self, path: str, text: str) -> _Version:
        names = frozenset(file for file in self._files if file in text)
        loads = {file for file in names if text.lstrip("./") == file}
        if any(f"@{file}" in text or f"@./{file}" in text for file in names):
            loads.update(target for _, target in imports_in(path, text))
        return _Version(self.in_text(text), frozenset(loads), names)


@lru_cache(maxsize=256)
def _auto_loaded(kind: CliKind, paths: frozenset[str]) -> tuple[tuple[str, ...], tuple[str, ...]]:
    files = AGENTS[kind].auto_loaded_files(paths)
    return files.always, files.on_demand


def _is_meant_for(
    kind: CliKind, path: str, tree: Mapping[str, _Version], loaded: Collection[str]
) -> bool:
    """Say whether a file that is not always loaded is for this CLI, and not only for another."""
    is_for_one_tool = posixpath.basename(path) in MAIN_FILES or "/." in f"/{path}"
    is_nested = "/" in path and posixpath.basename(path) in AGENTS[kind].FILE_RULES.main_files
    is_pointed_to = any(path in tree[one].names for one in loaded)
    is_loaded_later = path in _auto_loaded(kind, frozenset(tree))[1]
    return not is_for_one_tool or is_nested or is_pointed_to or is_loaded_later
