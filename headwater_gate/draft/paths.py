"""Clauses about files: which to leave alone, which to update, and which to read."""

import posixpath
import re
from collections.abc import Iterator
from dataclasses import replace

from headwater_gate.agents.registry import INSTRUCTION_NAMES
from headwater_gate.base.patterns import matcher
from headwater_gate.draft.clauses import Clause
from headwater_gate.draft.commands import is_shell_command
from headwater_gate.draft.modifiers import FILES
from headwater_gate.draft.proposal import Proposal, condition, name_from, when_in_scope
from headwater_gate.draft.scope import LOCK_FILES, example_path
from headwater_gate.draft.wording import CODE, CODES, MUST, NEVER
from headwater_gate.models.rules import Examples

_EDIT = r"(?:edit|modif[yi]|chang|touch|updat|alter)(?:e|ed|ing)?"
_EDITS = rf"{_EDIT}(?: or (?:{_EDIT}|delete|create|add))?"
_BY_HAND = r"(?: manually| directly| by hand)"
_BY_HAND_ANYWHERE = re.compile(r"manually|directly|\bhand\b")
_KINDS = r"(?:the |any |(?:auto-?)?generated |vendored |translated )*"
# A tool rewrites these, so a change to one does not show that the agent edited it.
_GENERATED = re.compile(r"generat|\bgen\b|[._]pb2?\b|[.-]lock\b|go\.sum|\bdist\b|snap", re.I)
_NAMES_A_TOOL = re.compile(r"instead.*\brun\b|\brun\b.*instead", re.IGNORECASE)
# The files that are there must stay as they are, but new ones are welcome.
_ONLY_GROWS = re.compile(r"migrat|changeset|\bnew (?:one|file)", re.IGNORECASE)
_BEFORE_WORK = (
    r" first| before (?:you )?(?:start|begin|mak|writ|edit|chang|do|work|touch|modif)\w*"
    r"(?: (?:any|a|the|work|working|task|changes?|code|anything|else))*"
)


def never_change(clause: Clause) -> Iterator[Proposal]:
    """Do not edit the files in `vendor/`. Do not edit `uv.lock` by hand."""
    paths = _protected_paths(clause)
    statement = clause.statement
    context = " ".join([*statement.headings[-1:], *statement.leads, statement.earlier])
    context += f" {statement.text} {statement.later}"
    if not paths or _ONLY_GROWS.search(context):
        return
    is_generated = _GENERATED.search(context) and "translat" not in clause.words
    if is_generated or _NAMES_A_TOOL.search(context) or _BY_HAND_ANYWHERE.search(clause.words):
        yield from _only_by_tool(clause, paths)
    else:
        examples = Examples(breaks=(example_path(paths[0]),), obeys=_other_path(paths))
        yield Proposal(name_from("no-edits", paths[0]), examples, never=condition(changed=paths))


def _protected_paths(clause: Clause) -> tuple[str, ...]:
    never_edit = rf"{NEVER}(?:manually |directly |hand-)?{_EDITS} {_KINDS}"
    things = r"(?:files?|code|docs|anything)"
    found = clause.match(
        rf"{never_edit}(?:{things} (?:in|under|inside) (?:the )?)?"
        rf"({CODES})(?: files?| director(?:y|ies)| folders?)?{_BY_HAND}?"
    ) or clause.match(
        rf"(?:files in )?({CODES}) (?:must|should) (?:not|never) be {_EDITS}{_BY_HAND}?"
    )
    if found:
        return clause.paths_in(found[1])
    # A closing "in `vendor/`" was read as the clause's scope.
    is_named_here = re.search(r"\b(?:in|under|inside)\b", clause.statement.text)
    return clause.scope.paths if is_named_here and clause.match(never_edit + things) else ()


def _only_by_tool(clause: Clause, paths: tuple[str, ...]) -> Iterator[Proposal]:
    """A diff cannot show how a file changed, but the log shows whether its tool ran."""
    tools = [LOCK_FILES.get(posixpath.basename(path), "") for path in paths]
    if not all(tools):
        tools = [code for code in clause.spans if " " in code and is_shell_command(code)]
    if tools:
        yield Proposal(
            name_from("generate", paths[0]),
            Examples(breaks=(f"echo {tools[0]}",), obeys=(tools[0],)),
            when=condition(changed=paths),
            must=condition(command=list(dict.fromkeys(tools))),
        )


def must_change(clause: Clause) -> Iterator[Proposal]:
    """Update `CHANGELOG.md` when you change `src/`. Always add a changeset."""
    found = clause.match(
        rf"(?P<must>{MUST}*)(?:(?:update|add (?:an? \w+ )?to) (?:the )?(?P<path>{CODE}|changelog)"
        rf"|(?:add|create|include) a changeset(?: (?:with|using) {CODE})?)"
        r"(?P<always> (?:for|with|in) (?:every|each|all) (?:prs?|pull requests?))?"
    )
    if not found:
        return
    is_plain_order = not found["path"] or found["path"] == "changelog"
    if not (is_plain_order or found["must"] or found["always"] or clause.moment):
        return
    if re.search(r"\brun\b", clause.statement.later) and found["path"] == "changelog":
        # A tool writes this changelog, and may keep its entries elsewhere.
        return
    if found["path"] == "changelog":
        paths = tuple(path for path in ["CHANGELOG.md"] if path in clause.project.files)
    else:
        paths = clause.paths_in(found["path"]) if found["path"] else (".changeset/*.md",)
    if paths:
        examples = Examples(breaks=_other_path(paths), obeys=(example_path(paths[0]),))
        name = name_from("update", paths[0]) if found["path"] else "changeset"
        # "Add a changeset in `.changeset/`" says where it goes, not when it is due.
        when = None if clause.scope.paths == (".changeset/",) else when_in_scope(clause)
        yield Proposal(name, examples, when, condition(changed=paths))


def must_open(clause: Clause) -> Iterator[Proposal]:
    """Always read `docs/style.md` before you start."""
    found = clause.match(
        rf"(?P<must>{MUST}*|first,? )(?:read|review|consult|reference) (?:the )?(?P<paths>{CODES})"
        rf"(?:(?: for [a-z ]+?)?(?P<first>{_BEFORE_WORK}"
        rf"| before (?:you )?(?:writ|edit|chang|touch|modif|work)\w* (?:on |in )?"
        rf"(?P<files>{FILES})))?"
        r"(?: and follow[^§]*)?"
    )
    if not found or not (found["must"] or found["first"] or clause.moment):
        return
    if found["files"]:
        scope = clause.scope_of(found["files"])
        if not scope:
            return
        clause = replace(clause, scope=clause.scope.narrowed_to(scope))
    paths = clause.paths_in(found["paths"])
    for choices in [paths] if " or " in found["paths"] else [(path,) for path in paths]:
        path = choices[0].lstrip("/") if choices else ""
        # An agent's CLI loads a file like AGENTS.md by itself, and no call shows that.
        is_loaded = path in clause.project.loaded or posixpath.basename(path) in INSTRUCTION_NAMES
        if path in clause.project.files and not is_loaded:
            examples = Examples(breaks=_other_path(choices), obeys=(example_path(choices[0]),))
            must = condition(opened=choices)
            yield Proposal(name_from("read", choices[0]), examples, when_in_scope(clause), must)


def _other_path(patterns: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(path for path in ["notes.txt"] if not matcher(patterns)(path))
