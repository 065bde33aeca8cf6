"""Which targets of tests a probe runs."""

from collections.abc import Iterable, Sequence
from pathlib import PurePosixPath

from headwater_gate.base.paths import folder_of, inside, upwards
from headwater_gate.environments.commit_files import CommitFiles
from headwater_gate.environments.runners.interface import Runner
from headwater_gate.models.config import TestSettings
from headwater_gate.workspace.classify_paths import is_test
from headwater_gate.workspace.usage import FileLoaders


def select_targets(
    project: CommitFiles, runner: Runner, settings: TestSettings, hidden: Sequence[str]
) -> set[str]:
    """Those of the hidden files, and those that read the hidden data; or the whole suite."""
    test = is_test(settings)

    def targets(paths: Iterable[str]) -> set[str]:
        ours = (p for p in paths if project.has(p) and inside(p, settings.directory or "."))
        return {target for path in ours if (target := runner.unit(project, path))}

    def readers(words: Iterable[str]) -> set[str]:
        return targets(filter(test, project.mentioning(set(words) - {""})))

    found = targets(hidden)
    data = [PurePosixPath(path) for path in hidden if not runner.unit(project, path)]
    if settings.scope != "suite" and not data:
        return found
    tests = list(filter(test, project.entries))
    if settings.scope == "suite":
        return found | targets(tests)
    # A snapshot is named after its test file.
    stems = {path.stem for path in data}
    found |= targets(t for t in tests if {PurePosixPath(t).name, PurePosixPath(t).stem} & stems)
    found |= readers(path.name for path in data if path.stem not in ("conftest", "__init__"))
    found |= targets(data_readers(project, settings, map(str, data)))
    if found:
        return found
    # Data is also read by its bare name, or with all of its folder, or through a helper.
    for path in data:
        around = (
            targets(t for t in tests if inside(t, up)) for up in upwards(folder_of(str(path)))
        )
        named = readers([path.stem, path.parent.name]) if path.suffix != ".py" else set()
        found |= named or next(filter(None, around), set())
    return found


def data_readers(project: CommitFiles, settings: TestSettings, paths: Iterable[str]) -> set[str]:
    """The test files, in any language, that read these files themselves or through helpers."""
    usage = FileLoaders.of(project.repo, project.commit, settings)
    wanted = (path for path in paths if PurePosixPath(path).stem not in ("conftest", "__init__"))
    waiting = {reader for path in wanted for reader in usage.test_readers(path)}
    found: set[str] = set()
    while waiting:
        found.add(reader := waiting.pop())
        if PurePosixPath(reader).name == "conftest.py":
            below = (path for path in project.entries if inside(path, folder_of(reader)))
            found.update(filter(is_test(settings), below))
        else:
            waiting |= usage.test_readers(reader) - found
    return found
