"""Clauses that name a job or a tool, and leave the exact commands to be understood."""

import posixpath
import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import takewhile

from headwater_gate.audit.texts import InstructionText
from headwater_gate.base.sentences import CODE_SPAN
from headwater_gate.draft.clauses import Clause
from headwater_gate.draft.commands import (
    forbid_commands,
    is_shell_command,
    require_command,
    require_success,
)
from headwater_gate.draft.modifiers import FILES
from headwater_gate.draft.proposal import Proposal
from headwater_gate.draft.scope import LOCK_FILES
from headwater_gate.draft.statements import statements, without_comment
from headwater_gate.draft.wording import CODE, MUST, NEVER

_JOBS = {
    "test": re.compile(r"\b(?:tests?|pytest|vitest|jest|nextest|rspec|tox)\b"),
    "lint": re.compile(r"lint\b|\b(?:clippy|ruff check|flake8|rubocop)\b"),
    "format": re.compile(r"fu?mp?t\b|\b(?:format|prettier|black|goimports)\b"),
    "type": re.compile(r"\b(?:type-?check|check[:-]types|mypy|pyright|tsc)\b"),
}
_JVM_TESTS = ("mvn test", "mvn verify", "mvnw", "gradle test", "gradle check", "gradlew")
# An agent can do a job with the language's own tool, whichever command the instructions offer.
_USUAL_COMMANDS = {
    ("test", "py"): ("pytest", "python -m unittest"),
    ("test", "go"): ("go test",),
    ("test", "rs"): ("cargo test", "cargo nextest"),
    ("test", "java"): _JVM_TESTS,
    ("test", "kt"): _JVM_TESTS,
    ("test", "rb"): ("rspec", "rake", "rails test"),
    ("test", "php"): ("phpunit", "pest", "composer test", "php artisan test"),
    ("test", "cs"): ("dotnet test",),
    ("test", "swift"): ("swift test", "xcodebuild test"),
    ("test", "ex"): ("mix test",),
    ("test", "c"): ("ctest", "make test", "make check"),
    ("test", "cpp"): ("ctest", "make test", "make check"),
    ("lint", "py"): ("ruff check", "flake8", "pylint", "pre-commit run"),
    ("lint", "go"): ("golangci-lint", "go vet"),
    ("lint", "rs"): ("cargo clippy",),
    ("lint", "js"): ("eslint", "biome", "oxlint"),
    ("lint", "ts"): ("eslint", "biome", "oxlint"),
    ("type", "py"): ("mypy", "pyright", "ty check"),
    ("type", "ts"): ("tsc",),
    ("format", "py"): ("ruff format", "black", "pre-commit run"),
    ("format", "js"): ("prettier", "biome", "oxfmt"),
    ("format", "ts"): ("prettier", "biome", "oxfmt"),
    ("format", "go"): ("gofmt", "go fmt"),
    ("format", "rs"): ("cargo fmt", "rustfmt"),
    **{
        ("test", ending): (
            *(f"{manager} test" for manager in ("npm", "pnpm", "yarn", "bun")),
            *("vitest", "jest", "node --test"),
        )
        for ending in ("js", "ts")
    },
}
_NODE_MANAGERS = ("npm", "pnpm", "yarn", "bun")
_PYTHON_MANAGERS = ("uv", "poetry", "pdm", "pipenv")
_JOB = (
    r"(?:the |all |your |full |existing )*(?:tests|test suite|linters?|lint(?:ing)?|formatter"
    r"|formatting|type[ -]?check(?:er|ing|s)?)"
)
_SOME_JOBS = rf"{_JOB}(?:(?:,| and|, and) {_JOB})*"
_JOB_NAME = re.compile("|".join(_JOBS))
# A target with just the job's name does the whole job, and needs no arguments.
_WHOLE_JOB = re.compile(
    r"(?:make|just|task|mise|npm|pnpm|yarn)(?: run)? (?:tests?|lint|type-?check)"
)
_PACKAGES = r"(?:package manage(?:r|ment)|dependency management)"
_ADD_A_PACKAGE = {
    "uv.lock": "uv add",
    "poetry.lock": "poetry add",
    "pnpm-lock.yaml": "pnpm add",
    "yarn.lock": "yarn add",
    "bun.lock": "bun add",
    "Cargo.lock": "cargo add",
}


def commands_named_in(file: InstructionText) -> Iterator[str]:
    """Yield the commands that a file mentions, each up to its first option or path."""
    for statement in statements(file.text) if file.reach else ():
        if statement.kind == "command":
            lines = [without_comment(statement.text)]
        else:
            lines = [span[2] for span in CODE_SPAN.finditer(statement.text)]
        for part in "&&".join(lines).split("&&"):
            words = takewhile(lambda word: re.fullmatch(r"\w[\w:-]*", word), part.split())
            command = " ".join(words)
            if is_shell_command(command) and not re.search(r" (?:install|add)\b", command):
                yield command


def must_do_job(clause: Clause) -> Iterator[Proposal]:
    """Run the tests before you commit. Always format the Go code that you write."""
    run = clause.match(rf"(?P<must>{MUST}*)run (?P<jobs>{_SOME_JOBS})(?: locally)?")
    # A bare "Run the tests" that introduces a command is the label of that command.
    if run and (run["must"] or clause.moment or clause.statement.text.endswith(".")):
        for job in _JOB_NAME.findall(run["jobs"]):
            yield from _require_job(clause, job)
    tidy = clause.match(rf"{MUST}+(?P<job>format|lint) (?:your )?(?P<files>{FILES})")
    if tidy and (scope := clause.scope_of(tidy["files"])):
        yield from _require_job(replace(clause, scope=clause.scope.narrowed_to(scope)), tidy["job"])


def _require_job(clause: Clause, job: str) -> Iterator[Proposal]:
    choices = [command for command in clause.project.commands if _JOBS[job].search(command)]
    # A tool of some language does the job only if the clause is about that language.
    tools = {command for commands in _USUAL_COMMANDS.values() for command in commands}
    choices = [one for one in choices if " " in one or one not in tools]
    for ending in clause.scope.of_source(clause.project).endings:
        choices += _USUAL_COMMANDS.get((job, ending), ())
    if choices:
        yield require_command(clause, job, list(dict.fromkeys(choices)))


def job_must_pass(clause: Clause) -> Iterator[Proposal]:
    """All tests must pass. It takes the command from the instruction files."""
    found = clause.match(
        rf"{MUST}*(?:ensure|make sure|verify)(?: that)? ({_SOME_JOBS}) (?:still )?pass(?:es)?"
    ) or clause.match(rf"({_SOME_JOBS}) (?:must|should) (?:always |still )?pass")
    for job in _JOB_NAME.findall(found[1]) if found and not clause.folder else ():
        named = filter(_JOBS[job].search, clause.project.commands)
        if command := next(filter(_WHOLE_JOB.fullmatch, named), None):
            yield require_success(clause, [command])


def no_new_dependencies(clause: Clause) -> Iterator[Proposal]:
    """Do not add new dependencies."""
    if clause.match(rf"(?:no new |{NEVER}(?:add|introduc)(?:e|ing)? (?:any |new )*)dependencies"):
        commands = [add for lock, add in _ADD_A_PACKAGE.items() if lock in clause.project.files]
        if commands:
            yield from forbid_commands(clause, commands)


def use_tool(clause: Clause) -> Iterator[Proposal]:
    """Use `pnpm` to manage packages. Use `uv run` for Python commands."""
    found = clause.match(
        rf"(?:(?P<must>{MUST}*|only )use|(?:we|this \w+|the \w+) uses?) (?P<tool>{CODE})"
        r"(?P<only> exclusively)?"
        rf"(?P<purpose> (?:for|as|to) (?:all |the |any |its |our )*(?:python )?(?:{_PACKAGES}"
        r"|(?:manage |install )?(?:packages|dependencies)|everything"
        r"|(?:run )?(?:python )?(?:commands|invocations|scripts)))?(?: to ensure [^§]*)?"
    )
    is_order = found and (found["must"] or found["only"] or found["purpose"])
    if not is_order and re.fullmatch(_PACKAGES, clause.label):
        found = is_order = clause.match(rf"(?:use )?(?P<tool>{CODE})")
    if not found or not is_order:
        return
    program, *arguments = clause.code_in(found["tool"])[0].split() or [""]
    is_about_packages = not arguments and not re.search("command|invoc|script", found[0])
    if program in _NODE_MANAGERS and is_about_packages:
        rivals = [rival for rival in _NODE_MANAGERS if rival != program]
        # A project with a second lock file uses that manager too, in some part of it.
        rivals = [rival for rival in rivals if rival not in _managers_in_use(clause)]
        commands = [f"{rival} {verb}" for rival in rivals for verb in ("install", "add")]
        if commands:
            yield from forbid_commands(clause, commands)
    elif program in _PYTHON_MANAGERS and is_about_packages:
        yield from forbid_commands(clause, ["pip install"])
    elif program in _PYTHON_MANAGERS and arguments[:1] == ["run"]:
        only_launcher = replace(clause, spans=[f"{program} run"])
        yield from forbid_commands(only_launcher, ["python", "pytest"])


def _managers_in_use(clause: Clause) -> set[str]:
    names = {posixpath.basename(path) for path in clause.project.files}
    return {manager for name, manager in LOCK_FILES.items() if name in names}
