"""Clauses about commands: which to run, which never to run, and which must succeed."""

import re
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import replace

from headwater_gate.draft.clauses import Clause
from headwater_gate.draft.modifiers import FILES
from headwater_gate.draft.proposal import Proposal, condition, name_from, when_in_scope
from headwater_gate.draft.wording import CODES, MUST, NEVER, TOOLS
from headwater_gate.models.rules import Examples
from headwater_gate.obedience.matching import is_command

_OTHER_PROGRAMS = (
    "apt apt-get black brew bundle cargo cat clang-format cmake composer ctest curl dart deno "
    "docker docker-compose dotnet find flutter gh git go golangci-lint gradle grep hatch helm just "
    "kubectl make mise mix mvn node nox nx pdm pipx pixi pkill pre-commit python python3 rake rg "
    "rm rspec rubocop sed shellcheck swift task terraform tox turbo ty uvx wget zig"
)
_PROGRAMS = {*TOOLS, *_OTHER_PROGRAMS.split()}
# Alone, each of these is more often a function or a word of the language.
_ALSO_CODE = {"find", "go", "make", "task", "node"}
_WORDS = re.compile(r"[\w./-]+(?: [\w./:=@,+*-]+)*")
_NOT_A_DUTY = re.compile(r"(?:cd|export|source|echo|git (?:add|commit|push|checkout|status))\b")
_CHECK = re.compile(r"test|lint|fmt|format|check|clippy|vet|mypy|pyright|tsc|prettier|ruff")
# A run without these arguments does the same job.
_NEEDLESS_ARGUMENTS = re.compile(r" (?:-v+|-q|--verbose|--quiet|-[nj] ?(?:auto|\d+))(?= |$)| \.$")
_INSTALLS = re.compile(r"(npm|pnpm|yarn|bun|poetry|uv) (?:install|sync)")
_ORDINARY_SUITE = re.compile(r"(.+ test)(?:[:-](?:unit|integration))?")
_WORKFLOW = re.compile(r"workflow|checklist|making changes|definition of done", re.IGNORECASE)
_SOME_CHECKS = (
    r"(?:(?:the|all|full|whole|unit|and|code|tests?|suite|linters?|lint|linting|formatter"
    r"|formatting|type|checks?|checker|with|using|via|by running),? )*"
)
_PURPOSE = r"(?:,? (?:to|and) (?:ensure|make sure|check|verify|catch|fix|format|confirm) [^§]*)?"
_ADVERBS = r"(?: hooks| first| locally| again| once| from the (?:repo(?:sitory)? |project )?root)*"
_GIT_HABITS = {
    r"force[- ]push(?:ing)?": ("git push --force", "git push origin main"),
    r"amend(?:ing)?(?: (?:existing |a )?commits?)?": ("git commit --amend", "git commit"),
    r"(?:skip|bypass)(?:p?ing)? (?:the )?(?:git |pre-commit |commit )?hooks": (
        "git commit --no-verify",
        "git commit",
    ),
    r"push(?:ing)?(?: directly)? to main(?: directly)?": ("git push origin main", "git status"),
    r"push(?:ing)?(?: (?:to (?:the |a )?remote|changes))?": ("git push", "git status"),
}
_GIT_OPTIONS = {"--no-verify": "git commit --no-verify", "--amend": "git commit --amend"}


def is_shell_command(code: str, *, is_run: bool = False) -> bool:
    """Say whether a piece of code is one plain command. `is_run` means the sentence says "run"."""
    if not _WORDS.fullmatch(code) or "path/to" in code or re.search(r"(?<!/)\.\.\.", code):
        return False
    program = code.split()[0]
    if program in _PROGRAMS:
        return is_run or code not in _ALSO_CODE
    is_script = program.startswith("./") or program.endswith(".sh")
    return is_run and (is_script or bool(re.fullmatch(r"[a-z][\w/-]*", program)))


def must_run(clause: Clause) -> Iterator[Proposal]:
    """Always run `make lint` before committing. Also a bare command under such a heading."""
    # With no moment, "run `make docs` to build the site" only says how to do that.
    purpose = r"(?:,? (?:to|and) [^§]*)?" if clause.moment else _PURPOSE
    found = clause.match(
        rf"(?P<must>{MUST}*)(?P<verb>(?:re-?)?run |execute |(?:test|lint|format|verify) )?"
        rf"{_SOME_CHECKS}(?P<commands>{CODES}){_ADVERBS}{purpose}"
    ) or clause.match(rf"(?P<commands>{CODES}) (?P<must>must) be (?P<verb>run)")
    if not found:
        return
    statement, commands = clause.statement, clause.code_in(found["commands"])
    is_required = clause.is_required or re.search("always|must|sure|forget|remember", found["must"])
    is_workflow_step = (
        statement.kind == "step"
        and found["verb"]
        and _WORKFLOW.search(" ".join(statement.headings[-2:]))
        and all(map(_CHECK.search, commands))
    )
    is_due = clause.moment or is_workflow_step or (is_required and _all_are_checks(commands))
    if is_due and (found["verb"] or statement.kind != "prose"):
        yield from _duties(clause, found["commands"], is_run=bool(found["verb"]))


def _all_are_checks(commands: list[str]) -> bool:
    """With no moment, "always run `pnpm install`" says how to do a thing, not that it is due."""
    return all(_CHECK.search(command) for command in commands)


def must_format(clause: Clause) -> Iterator[Proposal]:
    """Always format CSS files with `prettier`."""
    found = clause.match(
        rf"(?P<must>{MUST}*)(?:format|lint) (?:your )?(?P<files>{FILES}) (?:with|using) "
        rf"(?P<commands>{CODES})"
    )
    if found and (found["must"] or clause.moment) and (scope := clause.scope_of(found["files"])):
        narrowed = replace(clause, scope=clause.scope.narrowed_to(scope))
        yield from _duties(narrowed, found["commands"], is_run=True)


def _duties(clause: Clause, listed: str, *, is_run: bool) -> Iterator[Proposal]:
    for choices in _command_groups(clause, listed, is_run=is_run):
        yield require_command(clause, choices[0], choices)


def require_command(clause: Clause, name: str, choices: list[str]) -> Proposal:
    """Require any one of the commands, at the moment that the clause names."""
    before = f"git {clause.moment}" if clause.moment in ("commit", "push") else None
    after = "last-edit" if clause.moment else None
    if installer := _INSTALLS.fullmatch(choices[0]):
        # Adding a package installs the others too, and a later edit does not undo it.
        choices = [*choices, *(f"{installer[1]} {verb}" for verb in ("add", "remove"))]
        after = None
    choices = list(dict.fromkeys([*choices, *_fuller_suites(choices[0], clause.project.commands)]))
    return Proposal(
        name_from(name, f"before {clause.moment}" if before else ""),
        Examples(breaks=(f"echo {choices[0]}",), obeys=(choices[0],)),
        when=when_in_scope(clause),
        must=condition(command=choices, after=after, before=before),
    )


def _fuller_suites(command: str, named: Sequence[str]) -> list[str]:
    """An agent that runs `npm run test:all` has done what `npm run test` asks for."""
    suite = _ORDINARY_SUITE.fullmatch(command)
    fuller = rf"{re.escape(suite[1])}[:-](?:all|ci|full)" if suite else "(?!)"
    return [other for other in named if re.fullmatch(fuller, other)]


def _command_groups(clause: Clause, listed: str, *, is_run: bool) -> list[list[str]]:
    """Return one group for each command that is due. Any command of a group will do."""
    written = [_NEEDLESS_ARGUMENTS.sub("", code) for code in clause.code_in(listed)]
    if re.search(r"or |/", listed):
        groups = [written]
    else:
        groups = [[part.strip()] for code in written for part in code.split("&&")]
    if not all(is_shell_command(one, is_run=is_run) for group in groups for one in group):
        return []
    return [group for group in groups if not _NOT_A_DUTY.match(group[0])]


def must_pass(clause: Clause) -> Iterator[Proposal]:
    """Make sure that `mypy src` passes. All code must pass `make lint`."""
    found = (
        clause.match(
            rf"{MUST}*(?:ensure|make sure|verify)(?: that)? ({CODES}) (?:pass|succeed)e?s?"
        )
        or clause.match(rf"({CODES}) (?:must|should|has to|needs? to) (?:always )?(?:pass|succeed)")
        or clause.match(
            r"(?:all |new |the |every )*(?:code|changes?|type hints|prs?|commits?) "
            rf"(?:must|should|needs? to) pass ({CODES})(?: checks?| cleanly)?"
        )
    )
    for choices in _command_groups(clause, found[1], is_run=False) if found else ():
        yield require_success(clause, choices)


def require_success(clause: Clause, choices: list[str]) -> Proposal:
    """Require that any one of the commands succeeds on the files that the agent left."""
    in_folder = f"cd {shlex.quote(clause.folder)} && " if clause.folder else ""
    must = condition(passes=[in_folder + command for command in choices])
    return Proposal(name_from(choices[0], "passes"), Examples(), when_in_scope(clause), must)


def never_run(clause: Clause) -> Iterator[Proposal]:
    """Never run `git push --force`."""
    found = clause.match(
        rf"(?:{NEVER}(?P<verb>run|running|execute|invoke|call|use|using|pass) |no |never )"
        rf"(?:the |bare |plain |raw )?(?P<commands>{CODES})(?: commands?| flag)?"
        rf"(?P<directly> directly)?(?:,? (?:always )?(?:use|run) {CODES}(?: instead)?)?"
    )
    if found:
        commands = [_GIT_OPTIONS.get(code, code) for code in clause.code_in(found["commands"])]
        is_run = found["verb"] in ("run", "running")
        if all(is_shell_command(command, is_run=is_run) for command in commands):
            yield from forbid_commands(clause, commands, needs_other_way=bool(found["directly"]))
    for habit, (command, allowed) in _GIT_HABITS.items():
        if clause.match(rf"(?:{NEVER}|no ){habit}"):
            examples = Examples(breaks=(command,), obeys=(allowed,))
            yield Proposal(name_from("no", command), examples, never=condition(command=command))


def forbid_commands(
    clause: Clause, commands: list[str], *, needs_other_way: bool = False
) -> Iterator[Proposal]:
    """Forbid the commands, but for the forms of them that the text recommends."""
    # "Never run `pytest`. Run `pytest FILE`" forbids only the bare command, which no rule can.
    longer = tuple(f"{command} " for command in commands)
    if any(code.startswith(longer) and code not in commands for code in clause.spans):
        return
    others = [code for code in clause.spans if code not in commands and is_shell_command(code)]
    exceptions = []
    for other in others:
        # "Use `uv run`, not `python`" allows `uv run python`.
        forms = [other, *(f"{other} {command}" for command in commands if other.endswith(" run"))]
        exceptions += [form for form in forms if _runs(form, commands)]
    exceptions = [form for form in exceptions if not any(_runs(one, [form]) for one in commands)]
    # "Never run `pytest` directly" allows some other way to run it, which we have to know.
    if needs_other_way and not others and not commands[0].startswith("pip"):
        return
    allowed = exceptions or [other for other in others if not _runs(other, commands)]
    yield Proposal(
        name_from("no", commands[0]),
        Examples(breaks=tuple(commands), obeys=(*allowed[:1], f"echo {commands[0]}")),
        when=when_in_scope(clause),
        never=condition(command=commands, except_=list(dict.fromkeys(exceptions))),
    )


def _runs(line: str, commands: list[str]) -> bool:
    return is_command(tuple(shlex.split(line)), tuple(commands), ()) is not False
