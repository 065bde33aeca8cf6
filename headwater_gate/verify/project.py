"""A project as one commit has it, read from git without a checkout."""

import json
import posixpath
import tomllib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cached_property
from typing import Any

import yaml

from headwater_gate.base.git import SUBMODULE, Entry, Repo, split_paths
from headwater_gate.base.patterns import matcher


def join(*parts: str) -> str:
    return posixpath.normpath(posixpath.join(*parts))


def folder_of(path: str) -> str:
    return posixpath.dirname(path) or "."


def upwards(folder: str) -> Iterator[str]:
    """A folder and those above it, nearest first."""
    yield folder
    if folder != ".":
        yield from upwards(folder_of(folder))


def inside(path: str, folder: str) -> bool:
    return folder == "." or path.startswith(f"{folder}/")


def dig(content: Any, *keys: str) -> Any:
    """A nested value of a manifest, or an empty table where it has none."""
    for key in keys:
        content = content.get(key, {}) if isinstance(content, dict) else {}
    return content if content and isinstance(content, dict | list | str) else {}


def table(content: Any, *keys: str) -> dict[str, Any]:
    found = dig(content, *keys)
    return found if isinstance(found, dict) else {}


@dataclass(frozen=True)
class Project:
    repo: Repo
    commit: str
    _texts: dict[str, str] = field(default_factory=dict)

    @cached_property
    def entries(self) -> dict[str, Entry]:
        return self.repo.entries(self.commit)

    @cached_property
    def day(self) -> str:
        seconds = int(self.repo.text("show", "-s", "--format=%ct", self.commit))
        return datetime.fromtimestamp(seconds, UTC).date().isoformat()

    def has(self, *parts: str) -> bool:
        return join(*parts) in self.entries

    def matching(self, patterns: Iterable[str], folder: str = ".") -> list[str]:
        matches = matcher(tuple(patterns))
        return [path for path in self.entries if inside(path, folder) and matches(path)]

    def nearest(self, folder: str, *names: str) -> str | None:
        """The closest folder, from this one up, that holds one of the files."""
        return next((up for up in upwards(folder) if any(self.has(up, n) for n in names)), None)

    def text(self, *parts: str) -> str:
        """Empty for a file that is not there."""
        entry = self.entries.get(join(*parts))
        if not entry or entry.mode == SUBMODULE:
            return ""
        if entry.oid not in self._texts:
            content = self.repo.blobs([entry.oid])[entry.oid]
            self._texts[entry.oid] = content.decode("utf-8-sig", errors="replace")
        return self._texts[entry.oid]

    def manifest(self, *parts: str) -> dict[str, Any]:
        """A broken manifest reads as empty: the installer says what is wrong with it."""
        parsers: dict[str, Callable[[str], Any]] = {"json": json.loads, "toml": tomllib.loads}
        parse = parsers.get(parts[-1].rpartition(".")[2], _load_yaml)
        try:
            content = parse(self.text(*parts))
        except (ValueError, RecursionError, yaml.YAMLError):
            return {}
        return content if isinstance(content, dict) else {}

    def mentioning(self, words: Iterable[str]) -> list[str]:
        """The text files that hold one of the words."""
        wanted = [part for word in words for part in ("-e", word)]
        if not wanted:
            return []
        found = self.repo.run("grep", "-lzIFw", *wanted, self.commit, "--", ok=(0, 1))
        return [path.partition(":")[2] for path in split_paths(found)]

    @cached_property
    def ci_jobs(self) -> list[str]:
        """The shell commands of each job in the project's GitHub workflows and local actions."""
        jobs = []
        for path in self.matching(["/.github/**/*.yml", "/.github/**/*.yaml"]):
            if "run:" in self.text(path):
                content = self.manifest(path)
                listed = dig(content, "jobs")
                jobs += [
                    *(listed.values() if isinstance(listed, dict) else ()),
                    content.get("runs"),
                ]
        commands = ([dig(step, "run") for step in dig(job, "steps")] for job in jobs)
        scripts = ("\n".join(run for run in job if isinstance(run, str)) for job in commands)
        return [script.replace("\\\n", " ") for script in scripts]


def _load_yaml(text: str) -> Any:
    return yaml.load(text, getattr(yaml, "CSafeLoader", yaml.SafeLoader))
