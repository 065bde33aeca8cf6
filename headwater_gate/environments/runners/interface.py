"""What every test runner offers.

A test's id is `TARGET::NAME`. A target is a file or a package of tests that can be run alone.
"""

import json
import posixpath
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from types import MappingProxyType
from typing import Any, Literal, NamedTuple, Protocol

from headwater_gate.environments.commit_files import CommitFiles
from headwater_gate.environments.toolchains.interface import Toolchain
from headwater_gate.workspace.trees import Change

TestStatus = Literal["passed", "skipped", "failed"]
TestStatuses = Iterable[tuple[str, TestStatus]]
Key = tuple[str, ...]
"""The path to a value in a manifest, such as `("tool", "pytest")`."""
Manifest = dict[str, Any]
Sections = Mapping[str, Sequence[Key]]


@dataclass(frozen=True)
class TestRequest:
    """One start of a runner. Paths given as strings are those inside the sandbox."""

    project: CommitFiles
    directory: str
    targets: Sequence[str]
    functions: frozenset[str] | None
    """Only these are wanted. A runner that cannot select them runs their targets whole."""
    seed: int | None
    """If given, the tests are shuffled by it."""
    tree: str
    folder: str
    """A fresh folder for the report and the runner's helper files."""
    host_folder: Path
    """The same folder, as seen from outside the sandbox."""
    control: str | None = None
    """What the names of control tests hold, if the tree has any."""
    inline: bool = False
    """Report the tests inside source files too."""
    args: Sequence[str] = ()
    """The options in `tests.args`."""
    env: Mapping[str, str] = field(default_factory=dict)
    """The variables in `tests.env`, which are set already."""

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
    """gitignore patterns for the files that configure the runner."""
    sections: Sections = MappingProxyType({})
    """The keys that configure the runner, by the name of each file that holds other things too."""
    runs_targets_separately: bool = False
    reports_on_stdout: bool = False
    failure_hides_teardown: bool = False
    """A failed teardown shows only in a file where no test failed."""

    def project_dir_for(self, project: CommitFiles, path: str) -> str | None:
        """The folder to start in for this test file, or None if this runner does not run it."""

    def test_target(self, project: CommitFiles, path: str) -> str | None:
        """The target that a test file is part of; None for helpers and data."""

    def inline_targets(self, project: CommitFiles) -> set[str]:
        """Targets with tests inside source files. No probe names these: they cannot be hidden."""
        return set()

    def invoke(self, request: TestRequest) -> Invocation:
        """The command that runs the requested tests and writes a report."""

    def read(self, report: bytes, request: TestRequest) -> TestStatuses:
        """Every result in a report, which may be cut off or be no report at all."""

    def function(self, test: str) -> str:
        """What a test has in common with its parametrised siblings."""
        return test

    def build(self, project: CommitFiles, directory: str, targets: Sequence[str]) -> str | None:
        """The shell command that builds the project, if the tests need its output."""
        return None

    def build_without_tests(self, request: TestRequest) -> Invocation | None:
        """A command that fails if the product uses a dependency that only its tests declare."""
        return None

    def adjusted_tests(self, real_fix: CommitFiles, files: Change) -> Change:
        """Test files that must be written differently to work in a tree that holds `files`."""
        return {}

    def loads_as_its_own(self, project: CommitFiles, directory: str, path: str) -> bool:
        """Whether the runner would load this file as a part of itself, whatever its name."""
        return False

    def test_dependencies(
        self,
        start: Manifest,
        real_fix: Manifest,
        changed: Manifest,
        is_left_out: Callable[[str], bool],
    ) -> dict[Key, Any]:
        """The entries to put into a change's manifest, so that the hidden tests can be built.

        None removes an entry. `is_left_out` tells whether the tested tree will lack a test file,
        given its path from the manifest's folder.
        """
        return {}

    def messages(self, report: bytes) -> str:
        """The text for people in a report, where the runner prints the report as its output."""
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
    """Translate a runner's word for a result. Only an explicit pass counts as one."""
    if word == passed:
        return "passed"
    return "failed" if word == failed else "skipped"
