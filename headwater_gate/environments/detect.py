"""Find the test runner, and the folder that it runs in, from the manifest nearest to the tests."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence

from headwater_gate.base.errors import BadInput
from headwater_gate.base.git import Repo
from headwater_gate.base.paths import folder_of, inside, upwards
from headwater_gate.environments.commit_files import CommitFiles
from headwater_gate.environments.runners.registry import RUNNERS
from headwater_gate.environments.toolchains import plain
from headwater_gate.environments.toolchains.interface import Toolchain, as_line
from headwater_gate.models.config import RunnerName, TestSettings
from headwater_gate.probe_files.layout import GATE_FILE
from headwater_gate.workspace.classify_paths import is_test


def detect_tests(repo: Repo, commit: str, test_files: Sequence[str] = ()) -> TestSettings | None:
    """The runner and directory of these test files, or of most tests in the commit."""
    found = complete(TestSettings(), CommitFiles(repo, commit), test_files)
    return TestSettings(runner=found.runner, directory=found.directory) if found else None


def describe_setup(repo: Repo, commit: str, settings: TestSettings) -> str:
    """The install step, in a line."""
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
    votes = _votes(settings, project, test_files)
    if not votes and not any(r.unit(project, f) for r in RUNNERS.values() for f in test_files):
        # Test data has no runner of its own: take that of the tests around it.
        tests = list(filter(is_test(settings), project.entries))
        around = upwards(folder_of(test_files[0]) if test_files else ".")
        near = (_votes(settings, project, [t for t in tests if inside(t, up)]) for up in around)
        votes = next(filter(None, near), votes)
    if not votes:
        return settings if settings.runner else None
    runner, directory = votes.most_common(1)[0][0]
    return settings.model_copy(
        update={"runner": runner, "directory": settings.directory or directory}
    )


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
        if target := path if path in inline else runner.unit(project, path):
            groups.setdefault(settings, set()).add(target)
    return groups


def _settings_for(main: TestSettings, project: CommitFiles, path: str) -> TestSettings | None:
    home = main.directory or "."
    within = inside(path, home)
    claims = _votes(TestSettings(), project, [path])
    if not claims:
        return main if within else None
    [(runner, directory)] = claims
    # `go test` does not reach into a module that lies within another.
    own_module = runner == "go" and directory != home and inside(directory, home)
    has_own_command = main.command and RUNNERS[main.runner or "junit"].unit(project, path)
    if within and (has_own_command or (runner == main.runner and not own_module)):
        return main
    own = {"runner": runner, "directory": directory, "setup": None, "build": None, "command": None}
    return main.model_copy(update=own)


def _votes(
    settings: TestSettings, project: CommitFiles, paths: Sequence[str]
) -> Counter[tuple[RunnerName, str]]:
    votes: Counter[tuple[RunnerName, str]] = Counter()
    for path in (path for path in paths if inside(path, settings.directory or ".")):
        claims = [
            (name, directory)
            for name, runner in RUNNERS.items()
            if settings.runner in (None, name) and (directory := runner.claim(project, path))
        ]
        if claims:
            votes[max(claims, key=lambda claim: len(claim[1].removeprefix(".")))] += 1
    return votes


def toolchain_for(project: CommitFiles, settings: TestSettings) -> Toolchain:
    """A command of the user's own gets its language's toolchain once it asks for a setup."""
    if settings.runner != "junit" or not settings.setup:
        return RUNNERS[settings.runner or "junit"].toolchain
    directory = settings.directory or "."
    for runner in RUNNERS.values():
        if any(project.has(directory, manifest) for manifest in runner.manifests):
            return runner.toolchain
    return plain
