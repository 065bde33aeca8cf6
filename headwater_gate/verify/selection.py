"""Choose the test targets that a probe runs."""

from collections.abc import Iterable, Sequence
from pathlib import PurePosixPath

from headwater_gate.base.paths import folder_of, inside, upwards
from headwater_gate.environments.commit_files import CommitFiles
from headwater_gate.environments.runners.interface import Runner
from headwater_gate.models.config import TestSettings
from headwater_gate.workspace.classify_paths import is_test
from headwater_gate.workspace.usage import FileLoaders

_LOADED_BY_PYTEST = ("conftest", "__init__")
"""No test names these files, so searching for their names finds nothing useful."""


def select_targets(
    project: CommitFiles, runner: Runner, settings: TestSettings, hidden: Sequence[str]
) -> set[str]:
    """The targets of the hidden tests, and of the tests that read the hidden data.

    With `scope: suite`, all targets.
    """
    tests = list(filter(is_test(settings), project.entries))

    def targets_of(paths: Iterable[str]) -> set[str]:
        ours = [p for p in paths if project.has(p) and inside(p, settings.directory or ".")]
        return {target for path in ours if (target := runner.test_target(project, path))}

    def targets_mentioning(words: Iterable[str]) -> set[str]:
        return targets_of(filter(is_test(settings), project.mentioning(set(words) - {""})))

    def targets_nearest(path: PurePosixPath) -> set[str]:
        for folder in upwards(folder_of(str(path))):
            if nearest := targets_of(test for test in tests if inside(test, folder)):
                return nearest
        return set()

    found = targets_of(hidden)
    if settings.scope == "suite":
        return found | targets_of(tests)
    data = [PurePosixPath(path) for path in hidden if not runner.test_target(project, path)]
    if not data:
        return found
    found |= targets_of(_owners_of_snapshots(tests, data))
    found |= targets_mentioning(path.name for path in data if path.stem not in _LOADED_BY_PYTEST)
    found |= targets_of(data_readers(project, settings, map(str, data)))
    if found:
        return found
    # Data is also read by its name without the suffix, or together with its whole folder.
    for path in data:
        words = [] if path.suffix == ".py" else [path.stem, path.parent.name]
        found |= targets_mentioning(words) or targets_nearest(path)
    return found


def _owners_of_snapshots(tests: Iterable[str], data: Iterable[PurePosixPath]) -> list[str]:
    """The test files that one of the data files is named after, as a snapshot is."""
    stems = {path.stem for path in data}
    paths = map(PurePosixPath, tests)
    return [str(test) for test in paths if test.name in stems or test.stem in stems]


def data_readers(project: CommitFiles, settings: TestSettings, paths: Iterable[str]) -> set[str]:
    """The test files, in any language, that read these files themselves or through helpers."""
    loaders = FileLoaders.of(project.repo, project.commit, settings)
    waiting: set[str] = set()
    for path in paths:
        if PurePosixPath(path).stem not in _LOADED_BY_PYTEST:
            waiting |= loaders.test_readers(path)
    found: set[str] = set()
    while waiting:
        reader = waiting.pop()
        found.add(reader)
        if PurePosixPath(reader).name == "conftest.py":
            below = (path for path in project.entries if inside(path, folder_of(reader)))
            found.update(filter(is_test(settings), below))
        else:
            waiting |= loaders.test_readers(reader) - found
    return found
