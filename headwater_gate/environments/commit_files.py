"""A project as one commit has it, read from git without a checkout."""

import json
import tomllib
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property, lru_cache
from typing import Any

import yaml

from headwater_gate.base.git import SUBMODULE, Entry, Repo, nul_fields
from headwater_gate.base.paths import inside, join, upwards
from headwater_gate.base.patterns import matcher
from headwater_gate.workspace.trees import File, read_checked_out


def dig(content: Any, *keys: str) -> Any:
    """A nested value of a manifest, or an empty table where it has none."""
    for key in keys:
        content = content.get(key, {}) if isinstance(content, dict) else {}
    return content if content and isinstance(content, dict | list | str) else {}


def table(content: Any, *keys: str) -> dict[str, Any]:
    """A nested table of a manifest, or an empty one."""
    found = dig(content, *keys)
    return found if isinstance(found, dict) else {}


@dataclass(frozen=True)
class CommitFiles:
    repo: Repo
    commit: str

    @cached_property
    def entries(self) -> dict[str, Entry]:
        return self.repo.entries(self.commit)

    @cached_property
    def day(self) -> str:
        """The commit's date, as YYYY-MM-DD."""
        return datetime.fromtimestamp(self.repo.committed_at(self.commit), UTC).date().isoformat()

    @property
    def tag(self) -> str:
        """The latest release tag, from which build back ends take the project's version."""
        latest = ("describe", "--tags", "--abbrev=0", "--match=v[0-9]*", "--match=[0-9]*")
        return self.repo.text(*latest, self.commit, ok=(0, 128)) or "v0.0.0"

    def has(self, *parts: str) -> bool:
        return join(*parts) in self.entries

    def matching(self, patterns: Iterable[str], folder: str = ".") -> list[str]:
        """The paths in the folder that match these gitignore patterns."""
        matches = matcher(tuple(patterns))
        return [path for path in self.entries if inside(path, folder) and matches(path)]

    def nearest(self, folder: str, *names: str) -> str | None:
        """The closest folder, from this one up, that holds one of the files."""
        for candidate in upwards(folder):
            if any(self.has(candidate, name) for name in names):
                return candidate
        return None

    def text(self, *parts: str) -> str:
        """A file's text, which is empty if the file is not there."""
        entry = self.entries.get(join(*parts))
        return _text(self.repo, entry.oid) if entry and entry.mode != SUBMODULE else ""

    def file(self, path: str) -> File | None:
        """A file as a checkout has it, or None if it is not there."""
        if not self.has(path):
            return None
        return read_checked_out(self.repo, self.commit, {path: self.entries[path]}).get(path)

    def manifest(self, *parts: str) -> dict[str, Any]:
        """A parsed JSON, TOML or YAML file. A broken one is empty: its installer will say why."""
        return _parsed(self.text(*parts), parts[-1].rpartition(".")[2])

    def mentioning(self, words: Iterable[str]) -> list[str]:
        """The text files that hold one of the words."""
        wanted: list[str] = []
        for word in words:
            wanted += ["-e", word]
        if not wanted:
            return []
        found = self.repo.run("grep", "-lzIFw", *wanted, self.commit, "--", ok=(0, 1))
        return [path.partition(":")[2] for path in nul_fields(found)]

    @cached_property
    def ci_jobs(self) -> list[str]:
        """The shell commands of each job in the project's GitHub workflows and local actions."""
        jobs: list[object] = []
        for path in self.matching(["/.github/**/*.yml", "/.github/**/*.yaml"]):
            if "run:" in self.text(path):
                content = self.manifest(path)
                jobs += [*table(content, "jobs").values(), content.get("runs")]
        return [_script_of(job) for job in jobs]


def _script_of(job: object) -> str:
    """A job's commands as one script, with continued lines joined."""
    commands = [dig(step, "run") for step in dig(job, "steps")]
    script = "\n".join(command for command in commands if isinstance(command, str))
    return script.replace("\\\n", " ")


# Neighbouring commits share most of their manifests and workflows.
@lru_cache(maxsize=1024)
def _text(repo: Repo, oid: str) -> str:
    return repo.blobs([oid])[oid].decode("utf-8-sig", errors="replace")


@lru_cache(maxsize=1024)
def _parsed(text: str, suffix: str) -> dict[str, Any]:
    parsers: dict[str, Callable[[str], Any]] = {"json": json.loads, "toml": tomllib.loads}
    try:
        content = parsers.get(suffix, _load_yaml)(text)
    except (ValueError, RecursionError, yaml.YAMLError):
        return {}
    return content if isinstance(content, dict) else {}


def _load_yaml(text: str) -> Any:
    return yaml.load(text, yaml.CSafeLoader)
