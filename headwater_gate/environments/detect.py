"""Find the test runner, and the folder that it runs in, from the manifest nearest to the tests."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from functools import lru_cache

from headwater_gate.base.errors import BadInput
from headwater_gate.base.git import Repo
from headwater_gate.base.paths import folder_of, inside, upwards
from headwater_gate.environments.commit_files import CommitFiles
from headwater_gate.environments.runner_options import with_project_options
from headwater_gate.environments.runners.registry import RUNNERS
from headwater_gate.environments.toolchains import plain
from headwater_gate.environments.toolchains.commands import as_line
from headwater_gate.environments.toolchains.interface import Toolchain
from headwater_gate.models.config import RunnerName, TestSettings
from headwater_gate.probe_files.layout import GATE_FILE
from headwater_gate.workspace.classify_paths import is_test


def detect_tests(repo: Repo, commit: str, test_files: Sequence[str] = ()) -> TestSettings | None:
    """How the project runs these test files, or most tests in the commit."""
    project = CommitFiles(repo, commit)
    found = complete(TestSettings(), project, test_files)
    return with_project_options(found, project, test_files) if found else None


def describe_setup(repo: Repo, commit: str, settings: TestSettings) -> str:
    """The install step as one line, for showing to the user."""
    if settings.setup:
        return as_line(settings.setup)
    project = CommitFiles(repo, commit)
    settings = complete(settings, project, ()) or settings
    step = toolchain_for(project, settings).installs(project, settings.directory or ".")[0]
    return "nothing to install" if step == "true" else step.rpartition(" | ")[2]


def complete(
    settings: TestSettings, project: CommitFiles, test_files: Sequence[str]
) -> TestSettings | None:
    """Fill in the runner and the directory where the user left them out."""
    if settings.runner == "junit" and not settings.command:
        raise BadInput(
            "`runner: junit` needs `tests.command`",
            "give a command that writes JUnit XML to the path in $JUNIT_XML",
            file=GATE_FILE,
        )
    if settings.runner and (settings.directory or settings.runner == "junit"):
        return settings
    counts = _count_runners(settings, project, test_files)
    if not counts and not any(_is_runnable(project, path) for path in test_files):
        # Test data has no runner of its own, so it takes that of the tests around it.
        counts = _count_runners_near(settings, project, test_files[0] if test_files else "")
    if not counts:
        return settings if settings.runner else None
    runner, directory = counts.most_common(1)[0][0]
    return settings.model_copy(
        update={"runner": runner, "directory": settings.directory or directory}
    )


def _is_runnable(project: CommitFiles, path: str) -> bool:
    return any(runner.test_target(project, path) for runner in RUNNERS.values())


def _count_runners_near(
    settings: TestSettings, project: CommitFiles, path: str
) -> Counter[tuple[RunnerName, str]]:
    """Count the runners of the tests in the closest folder above this path that has any."""
    tests = list(filter(is_test(settings), project.entries))
    for folder in upwards(folder_of(path) if path else "."):
        nearby = [test for test in tests if inside(test, folder)]
        if counts := _count_runners(settings, project, nearby):
            return counts
    return Counter()


def group_tests(
    main: TestSettings, project: CommitFiles, paths: Iterable[str], inline: Collection[str] = ()
) -> dict[TestSettings, set[str]]:
    """The targets of these test files, under the settings that run each.

    `inline` are the paths that are targets themselves, though they are source files.
    The user's commands hold only for their own runner and folder; the rest is detected.
    """
    groups: dict[TestSettings, set[str]] = {}
    if main.runner == "junit":
        return groups  # Nothing tells which tests a command of the user's own leaves out.
    for path in filter(project.has, paths):
        settings = _settings_for(main, project, path)
        if not settings:
            continue
        runner = RUNNERS[settings.runner or "junit"]
        if target := path if path in inline else runner.test_target(project, path):
            groups.setdefault(settings, set()).add(target)
    return groups


def _settings_for(main: TestSettings, project: CommitFiles, path: str) -> TestSettings | None:
    """The settings that run a test file: the main ones, or those detected for another runner."""
    main_directory = main.directory or "."
    is_inside_main = inside(path, main_directory)
    detected = _runner_for(project, path)
    if not detected:
        return main if is_inside_main else None
    runner, directory = detected
    # `go test` does not reach into a module that lies within another.
    is_nested_module = (
        runner == "go" and directory != main_directory and inside(directory, main_directory)
    )
    has_main_runner = runner == main.runner and not is_nested_module
    runs_with_users_command = main.command and RUNNERS[main.runner or "junit"].test_target(
        project, path
    )
    if is_inside_main and (has_main_runner or runs_with_users_command):
        return main
    no_commands = {"setup": None, "build": None, "command": None}
    other = main.model_copy(update={"runner": runner, "directory": directory, **no_commands})
    # Options from CI may not work here. A probe that was validated without any keeps to that.
    return _with_usual_options(other, project) if main.args or main.env else other


# Every test file of a second language asks, and all get the same answer.
@lru_cache(maxsize=64)
def _with_usual_options(settings: TestSettings, project: CommitFiles) -> TestSettings:
    return with_project_options(settings, project)


def _count_runners(
    settings: TestSettings, project: CommitFiles, paths: Sequence[str]
) -> Counter[tuple[RunnerName, str]]:
    """How many of these test files each runner and folder would run."""
    counts: Counter[tuple[RunnerName, str]] = Counter()
    for path in paths:
        if not inside(path, settings.directory or "."):
            continue
        if detected := _runner_for(project, path, settings.runner):
            counts[detected] += 1
    return counts


def _runner_for(
    project: CommitFiles, path: str, only: RunnerName | None = None
) -> tuple[RunnerName, str] | None:
    """The runner of a test file and its folder. Of several, the one with the nearest folder."""
    candidates = []
    for name, runner in RUNNERS.items():
        if only in (None, name) and (directory := runner.project_dir_for(project, path)):
            candidates.append((name, directory))
    return max(candidates, key=lambda found: len(found[1].removeprefix(".")), default=None)


def toolchain_for(project: CommitFiles, settings: TestSettings) -> Toolchain:
    """The runner's toolchain. With `junit` and a setup, that of the project's language."""
    if settings.runner != "junit" or not settings.setup:
        return RUNNERS[settings.runner or "junit"].toolchain
    directory = settings.directory or "."
    for runner in RUNNERS.values():
        if any(project.has(directory, manifest) for manifest in runner.manifests):
            return runner.toolchain
    return plain
