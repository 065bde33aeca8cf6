"""Clauses that name a job or a tool, and leave the exact commands to be understood."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import takewhile

from headwater_gate.audit.texts import InstructionText
from headwater_gate.base.sentences import CODE_SPAN
from headwater_gate.draft.clauses import FILES, Clause
from headwater_gate.draft.commands import forbid_commands, is_shell_command, require_command
from headwater_gate.draft.proposal import Proposal
from headwater_gate.draft.scope import Project
from headwater_gate.draft.statements import statements, without_comment
from headwater_gate.draft.wording import CODE, MUST

_JOBS = {
    "test": re.compile(r"\b(?:tests?|pytest|vitest|jest|nextest|rspec|tox)\b"),
    "lint": re.compile(r"lint\b|\b(?:clippy|ruff check|flake8|rubocop)\b"),
    "format": re.compile(r"fu?mp?t\b|\b(?:format|prettier|black|goimports)\b"),
}
# An agent can do a job with the language's own tool, whichever command the instructions offer.
_USUAL_COMMANDS = {
    ("test", "py"): ("pytest", "python -m unittest"),
    ("test", "go"): ("go test",),
    ("test", "rs"): ("cargo test", "cargo nextest"),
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
_JOB = r"(?:the |all |your )*(?:tests|test suite|linters?|lint|formatter)"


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
    run = clause.match(rf"(?P<must>{MUST}*)run (?P<jobs>{_JOB}(?:(?:,| and|, and) {_JOB})*)")
    # A bare "Run the tests" that introduces a command is the label of that command.
    if run and (run["must"] or clause.moment or clause.statement.text.endswith(".")):
        for job in re.findall("test|lint|format", run["jobs"]):
            yield from _require_job(clause, job)
    tidy = clause.match(rf"{MUST}+(?P<job>format|lint) (?:your )?(?P<files>{FILES})")
    if tidy and (scope := clause.scope_of(tidy["files"])):
        yield from _require_job(replace(clause, scope=clause.scope.narrowed_to(scope)), tidy["job"])


def _require_job(clause: Clause, job: str) -> Iterator[Proposal]:
    if choices := _commands_for(job, clause.project):
        yield require_command(clause, job, choices)


def _commands_for(job: str, project: Project) -> list[str]:
    found = [command for command in project.commands if _JOBS[job].search(command)]
    for ending in project.source_endings:
        found += _USUAL_COMMANDS.get((job, ending), ())
    return list(dict.fromkeys(found))


def use_tool(clause: Clause) -> Iterator[Proposal]:
    """Use `pnpm` to manage packages. Use `uv run` for Python commands."""
    found = clause.match(
        rf"(?P<must>{MUST}*|only )use (?P<tool>{CODE})(?: exclusively)?"
        r"(?P<purpose> (?:for|as|to) (?:all |the |any )*(?:python )?(?:package manage(?:r|ment)"
        r"|dependency management|(?:manage |install )?(?:packages|dependencies)|everything"
        r"|(?:run )?(?:python )?(?:commands|invocations|scripts)))?(?: to ensure [^§]*)?"
    )
    if not found or not (found["must"] or found["purpose"]):
        return
    program, *arguments = clause.code_in(found["tool"])[0].split() or [""]
    is_about_packages = not arguments and not re.search("command|invoc|script", found[0])
    if program in _NODE_MANAGERS and is_about_packages:
        rivals = [rival for rival in _NODE_MANAGERS if rival != program]
        commands = [f"{rival} {verb}" for rival in rivals for verb in ("install", "add")]
        yield from forbid_commands(clause, commands)
    elif program in _PYTHON_MANAGERS and is_about_packages:
        yield from forbid_commands(clause, ["pip install"])
    elif program in _PYTHON_MANAGERS and arguments[:1] == ["run"]:
        only_launcher = replace(clause, spans=[f"{program} run"])
        yield from forbid_commands(only_launcher, ["python", "pytest"])
