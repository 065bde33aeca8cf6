"""What every test runner offers. A test's id is `UNIT::NAME`; a target is what can be run alone."""

import json
import posixpath
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from types import MappingProxyType
from typing import Any, Literal, NamedTuple, Protocol

from headwater_gate.environments.commit_files import CommitFiles
from headwater_gate.environments.toolchains.interface import Toolchain

TestStatus = Literal["passed", "skipped", "failed"]
TestStatuses = Iterable[tuple[str, TestStatus]]
Sections = Mapping[str, Sequence[tuple[str, ...]]]


@dataclass(frozen=True)
class TestRequest:
    """One start of a runner. The paths in text are as the job sees them."""

    project: CommitFiles
    directory: str
    targets: Sequence[str]
    functions: frozenset[str] | None
    """Only these are wanted. A runner that cannot select them runs their targets whole."""
    seed: int | None
    """Shuffle the tests by it."""
    tree: str
    folder: str
    """Fresh, for the report and the runner's helpers."""
    host_folder: Path
    control: str | None = None
    """What the names of control tests hold, if the tree has any."""
    inline: bool = False
    """Report the tests inside source files too."""

    @property
    def report(self) -> str:
        return f"{self.folder}/report"

    @property
    def files(self) -> list[str]:
        """The targets as paths from the directory that the runner starts in."""
        return [f"./{posixpath.relpath(target, self.directory)}" for target in self.targets]


class Invocation(NamedTuple):
    program: Sequence[str]
    """What `tests.command` replaces."""
    arguments: Sequence[str]
    env: Mapping[str, str] = MappingProxyType({})


class Runner(Protocol):
    toolchain: Toolchain
    manifests: tuple[str, ...] = ()
    settings: tuple[str, ...] = ()
    """gitignore patterns for the files that steer the runner."""
    sections: Sections = MappingProxyType({})
    """For files that also hold other things: by file name, the keys that steer it."""
    runs_targets_separately: bool = False
    reports_on_stdout: bool = False
    failure_hides_teardown: bool = False
    """A failed teardown shows only in a file where no test failed."""

    def claim(self, project: CommitFiles, path: str) -> str | None:
        """If this runner would run that test file: the directory to start in."""

    def unit(self, project: CommitFiles, path: str) -> str | None:
        """The target that a test file is part of; None for helpers and data."""

    def inline_targets(self, project: CommitFiles) -> set[str]:
        """Targets with tests inside source files. No probe names these: they cannot be hidden."""
        return set()

    def invoke(self, request: TestRequest) -> Invocation: ...

    def read(self, report: bytes, request: TestRequest) -> TestStatuses:
        """Every result in a report, which may be cut off or be no report at all."""

    def function(self, test: str) -> str:
        """What a test has in common with its parametrised siblings."""
        return test

    def build(self, project: CommitFiles, directory: str, targets: Sequence[str]) -> str | None:
        """A shell command, if the tests run built output."""
        return None

    def loads_as_its_own(self, project: CommitFiles, directory: str, path: str) -> bool:
        """Whether the runner would load this file as a part of itself, whatever its name."""
        return False

    def messages(self, report: bytes) -> str:
        """What a person should see of a report that took the place of the output."""
        return ""


def json_object(text: bytes) -> dict[str, Any]:
    try:
        content = json.loads(text)
    except (ValueError, RecursionError):
        return {}
    return content if isinstance(content, dict) else {}


def json_lines(report: bytes) -> Iterator[dict[str, Any]]:
    return filter(None, map(json_object, report.splitlines()))


def status_of(word: object, *, passed: str, failed: str) -> TestStatus:
    """Only an explicit pass counts."""
    return "passed" if word == passed else "failed" if word == failed else "skipped"
