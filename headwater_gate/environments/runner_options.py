"""Find the options and variables with which a project starts its test runner.

Those that choose tests, report on them or measure coverage are left out, since we do that part.
"""

import posixpath
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from headwater_gate.base.paths import inside, join
from headwater_gate.environments.commit_files import CommitFiles
from headwater_gate.environments.project_commands import ProjectCommand, project_commands
from headwater_gate.environments.runners.javascript import script_with
from headwater_gate.environments.toolchains.python_installs import DJANGO_SETTINGS
from headwater_gate.models.config import RunnerName, TestSettings
from headwater_gate.workspace.classify_paths import is_code


class _Syntax(NamedTuple):
    """Regular expressions for one runner's command line."""

    start: str
    """Matches the command up to the runner's own arguments."""
    wanted: str
    """Matches the names of the options to keep."""
    switches: str
    """Matches the names of options that never take a value."""


# Plugins and conftest.py add options of their own, so for pytest we list those to leave out.
_NOT_FOR_PYTEST = (
    "cov|no-cov|junit|html|self-contained|json|report|md|alluredir|color|tb|durations|verbos|quiet"
    "|show|capture|log-|full-trace|no-header|no-summary|disable-(pytest-)?warn|instafail|emoji"
    "|numprocesses|maxprocesses|dist|tx|splits|group|shard|reruns|only-rerun|force-flaky|count"
    "|maxfail|exitfirst|lf|ff|last-failed|failed-first|sw|stepwise|testmon|cache|basetemp|pdb"
    "|ignore|deselect|collect-only|co$|pyargs|doctest|benchmark|codspeed|version|help|random"
    "|collectonly|setup-(only|plan|show)|fixtures|markers|picked|nf$|new-first|suppress-"
    "|inline-snapshot|mypy|flake8|ruff|black|pylint"
)
# A test that rewrites its expected output passes with any code.
_REWRITES_EXPECTED = re.compile(
    r"(?<![a-z])(?:update|regen(?:erate)?|re-?record|record|overwrite|rewrite|bless|accept|approve"
    r"|(?:regtest|snapshots?|golden)[-_]reset|generate)(?![a-z])",
    re.IGNORECASE,
)
_RUNS_FEWER_TESTS = re.compile(r"--?(short|fast|quick|smoke|skip.*|only.*|.*-only)(=.*)?")
_SYNTAX: dict[RunnerName, _Syntax] = {
    "pytest": _Syntax(
        r"py\.?test", rf"-[Wpoc]|--(?!{_NOT_FOR_PYTEST}).+", r"-[^-Wpocmknr].*|--strict.*"
    ),
    "go": _Syntax(
        r"go test|gotestsum(?: .*?)? --", r"--?(tags|race|short|ldflags|gcflags)", "--?(race|short)"
    ),
    "cargo": _Syntax(
        r"cargo (?:test|nextest run|llvm-cov)", r"-F|--features|--all-features", "--all-features"
    ),
    "vitest": _Syntax(
        r"vitest(?: run)?",
        r"-c|--(config|root|environment|globals|dom|mode|pool|test-?[tT]imeout|no-isolate"
        r"|no-file-parallelism|no-threads)",
        r"--(globals|dom|no-.*|run|coverage)",
    ),
    "jest": _Syntax(
        r"jest(?:\.js)?",
        r"-[ci]|--(config|env|testEnvironment|runInBand|testTimeout|rootDir)",
        r"-i|--(runInBand|ci|coverage)",
    ),
    "node": _Syntax(
        r"(?:node|tsx)(?= (?:.* )?--test(?: |$))",
        r"-r|--(import|require|loader|conditions|expose-gc|experimental-(?!test-cov).+)",
        r"--(test|expose-gc|experimental-(?!loader).+)",
    ),
}
_DJANGO_TEST = re.compile(r"(?:manage\.py|django|django-admin(?:\.py)?|DJANGO\w*) test\b")
_SETS_DJANGO_SETTINGS = re.compile(rf"""{DJANGO_SETTINGS}["']\]?\s*[,=]\s*["']([\w.]+)["']""")
_READ_BY_RUNTIMES = re.compile(
    rf"TZ|LANG|LC_ALL|NODE_(OPTIONS|ENV)|BABEL_ENV|PYTHON(PATH|UTF8|WARNINGS)|{DJANGO_SETTINGS}"
    r"|DJANGO_CONFIGURATION|GO(EXPERIMENT|DEBUG)|CGO_ENABLED|RUST_MIN_STACK"
)
_ABOUT_THE_MACHINE = re.compile(
    r"PATH|HOME|CI|PYTHONHASHSEED|GO(OS|ARCH)|RUST.*|(CARGO|GITHUB|UV|PIP|COVERAGE)_.*"
    r"|TMPDIR|USER|LD_PRELOAD|.*(COLOR|VERSION|TOKEN|SECRET|PASSWORD|UPDATE).*"
)
# These can hold any option, such as one that chooses tests, or they switch assertions off.
_NEVER_COPIED = ("PYTEST_ADDOPTS", "GOFLAGS", "PYTHONOPTIMIZE")


class _Start(NamedTuple):
    """One way in which the project starts its runner."""

    args: tuple[str, ...]
    paths: tuple[str, ...]
    env: Mapping[str, str]


def with_project_options(
    settings: TestSettings, project: CommitFiles, test_files: Sequence[str] = ()
) -> TestSettings:
    """The settings, with the `args` and `env` of the project's command that suits these tests."""
    runner, directory = settings.runner, settings.directory or "."
    if runner is None or runner not in _SYNTAX:
        return settings
    commands = project_commands(project, directory)
    starts = list(filter(None, (_read(project, _SYNTAX[runner], each) for each in commands)))
    if runner == "pytest" and not starts:
        starts = list(_django_starts(project, directory, commands))
    best = max(
        starts,
        key=lambda start: _merit(start, runner, project, directory, test_files),
        default=_Start((), (), {}),
    )
    return settings.model_copy(update={"args": best.args, "env": _needed(project, best.env)})


def _read(project: CommitFiles, syntax: _Syntax, command: ProjectCommand) -> _Start | None:
    """The command as a start of this runner, or None if it is something else."""
    words = [word for word in command.words if not word.startswith("+")]
    if {"install", "add", "echo", "--with"}.intersection(words[:3]) and "run" not in words:
        return None
    line = " ".join(posixpath.basename(word).replace(" ", "_") or "/" for word in words)
    found = list(re.finditer(rf"(?:^| )(?:{syntax.start})(?= |$)", line))
    if not found or {"GOOS", "GOARCH"}.intersection(command.env):
        return None
    rest = words[len(line[: found[-1].end()].split()) :]
    args, paths = [], []
    while rest and rest[0] not in ("--", "-args"):
        word = rest.pop(0)
        if not word.startswith("-"):
            paths.append(join(command.directory, word))
            continue
        name, value = _split_option(word, syntax)
        takes_value = value is None and not re.fullmatch(syntax.switches, name)
        if takes_value and rest and _is_value(project, command.directory, name, rest[0]):
            value = rest.pop(0)
        is_usable = "$" not in f"{name}{value}" and not _rewrites_expected(name, value)
        if is_usable and re.fullmatch(syntax.wanted, name):
            args += _spelled(name, value)
    return _Start(tuple(args), tuple(p for p in paths if _exists(project, p)), command.env)


def _rewrites_expected(name: str, value: str | None) -> bool:
    """Whether an option or a variable looks like `--update-goldens` or `SNAPSHOTS=overwrite`."""
    return bool(_REWRITES_EXPECTED.search(name) or _REWRITES_EXPECTED.fullmatch(value or ""))


def _split_option(word: str, syntax: _Syntax) -> tuple[str, str | None]:
    """An option's name, and its value if that is in the same word, as in `-Werror`."""
    if len(word) > 2 and word[2] != "=" and re.fullmatch(syntax.wanted, word[:2]):
        return word[:2], word[2:]
    name, equals, value = word.partition("=")
    return name, value if equals else None


def _is_value(project: CommitFiles, directory: str, name: str, word: str) -> bool:
    """Whether the word after an option is its value, and not some tests to run."""
    if word.startswith("-"):
        return name.endswith("flags")
    takes_path = re.search(
        r"^-.$|config|root|dir|import|require|loader|tags|features|cov$|ignore|deselect", name
    )
    path = re.sub(r"::.*|/[^/]*\*.*", "", word)
    return bool(takes_path) or not _exists(project, join(directory, path))


def _spelled(name: str, value: str | None) -> list[str]:
    if value is None:
        return [name]
    return [name, value] if len(name) == 2 else [f"{name}={value}"]


def _exists(project: CommitFiles, path: str) -> bool:
    return project.has(path) or any(inside(file, path) for file in project.entries)


def _merit(
    start: _Start,
    runner: RunnerName,
    project: CommitFiles,
    directory: str,
    test_files: Sequence[str],
) -> tuple[int, ...]:
    """A sort key. The best command covers the tests, and switches on the most of them."""
    covers = not start.paths or any(
        inside(f"{test}/", path) for test in test_files for path in start.paths
    )
    runs_all = not any(map(_RUNS_FEWER_TESTS.fullmatch, start.args))
    if runner == "go":
        # A tag may switch code off as well as on, so only those that the tests ask for count.
        constraints = re.findall(
            r"^// ?(?:go:|\+)build (.*)", "\n".join(map(project.text, test_files)), re.MULTILINE
        )
        asked_for = set(re.findall(r"(?<![!\w])\w+", " ".join(constraints)))
        tags = set(re.findall(r"\w+", " ".join(a for a in start.args if "tags=" in a))) - {"tags"}
        return covers, len(tags & asked_for), runs_all, -len(tags), len(start.args)
    if runner in ("pytest", "cargo"):
        return covers, runs_all, "--all-features" in start.args, len(start.args)
    # A second config file is usually for another kind of test, such as those in a browser.
    plainest = script_with(project, directory, runner)
    files = [arg.rpartition("=")[2] for arg in start.args if "config." in arg]
    return covers, all(file in plainest for file in files)


def _django_starts(
    project: CommitFiles, directory: str, commands: Sequence[ProjectCommand]
) -> Iterator[_Start]:
    """Django's own test command. pytest-django runs the same tests, given the same settings."""
    configs = ("pytest.ini", "pyproject.toml", "setup.cfg", "conftest.py")
    if any(DJANGO_SETTINGS in project.text(directory, name) for name in configs):
        return
    scripts = "".join(project.text(directory, name) for name in ("runtests.py", "manage.py"))
    in_script = _SETS_DJANGO_SETTINGS.search(scripts)
    default = {DJANGO_SETTINGS: in_script[1]} if in_script else {}
    for command in commands:
        if _DJANGO_TEST.search(line := " ".join(command.words)):
            env = {**default, **command.env}
            if given := re.search(r"--settings[ =](\S+)", line):
                env[DJANGO_SETTINGS] = given[1]
            yield _Start((), (), env)
    yield _Start((), (), default)


def _needed(project: CommitFiles, env: Mapping[str, str]) -> dict[str, str]:
    """The variables that the language's runtime or the project's own code reads."""
    needed = {}
    for name, value in sorted(env.items()):
        if re.search(r"[$\0]", value) or not (name.isidentifier() and name.isascii()):
            continue
        if _ABOUT_THE_MACHINE.fullmatch(name) or name in _NEVER_COPIED:
            continue
        if _rewrites_expected(name, value):
            continue
        if _READ_BY_RUNTIMES.fullmatch(name) or any(map(_is_program, project.mentioning([name]))):
            needed[name] = value
    return needed


def _is_program(path: str) -> bool:
    return is_code(path) and not path.endswith(("Makefile", ".sh"))
