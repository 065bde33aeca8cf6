"""Clauses about files: which to leave alone, which to update, and which to read."""

import posixpath
import re
from collections.abc import Iterator

from headwater_gate.agents.registry import INSTRUCTION_NAMES
from headwater_gate.base.patterns import matcher
from headwater_gate.draft.clauses import Clause
from headwater_gate.draft.proposal import Proposal, condition, name_from, when_in_scope
from headwater_gate.draft.scope import example_path
from headwater_gate.draft.wording import CODE, CODES, MUST, NEVER
from headwater_gate.models.rules import Examples

_EDIT = r"(?:edit|modif[yi]|chang|touch|updat|alter)(?:e|ed|ing)?"
_EDITS = rf"{_EDIT}(?: or (?:{_EDIT}|delete|create|add))?"
# A tool rewrites these, so a change to one does not show that the agent edited it.
_LOCK_FILE = re.compile(r"[.-]lock\b|go\.sum")


def never_change(clause: Clause) -> Iterator[Proposal]:
    """Do not edit the files in `vendor/`. "By hand" is left out: a diff cannot show how."""
    kinds = r"(?:the |any |generated |vendored |translated )*"
    found = clause.match(
        rf"{NEVER}{_EDITS} {kinds}(?:(?:files?|code|docs|anything) (?:in|under|inside) (?:the )?)?"
        rf"({CODES})(?: files?| director(?:y|ies)| folders?)?"
    ) or clause.match(rf"(?:files in )?({CODES}) (?:must|should) (?:not|never) be {_EDITS}")
    if found:
        paths = clause.paths_in(found[1])
    elif clause.match(rf"{NEVER}{_EDITS} {kinds}(?:files?|code|docs|anything)"):
        # The closing "in `vendor/`" was read as the clause's scope.
        is_named_here = re.search(r"\b(?:in|under|inside)\b", clause.statement.text)
        paths = clause.scope.paths if is_named_here else ()
    else:
        return
    paragraph = f"{clause.statement.earlier} {clause.statement.text} {clause.statement.later}"
    is_rewritten = re.search(
        r"regenerat|(?:generated|instead).*\brun\b|\brun\b.*instead", paragraph, re.IGNORECASE
    )
    if paths and not is_rewritten and not any(map(_LOCK_FILE.search, paths)):
        examples = Examples(breaks=(example_path(paths[0]),), obeys=_other_path(paths))
        yield Proposal(name_from("no-edits", paths[0]), examples, never=condition(changed=paths))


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
        rf"(?P<must>{MUST}*|first,? )(?:read|review|consult) (?:the )?(?P<paths>{CODES})"
        r"(?P<first> first| before (?:you )?(?:start|begin|mak|writ|edit|chang|do)\w*"
        r"(?: (?:any|a|the|work|working|task|changes?|code|anything|else))*)?(?: and follow[^§]*)?"
    )
    if not found or not (found["must"] or found["first"] or clause.moment):
        return
    paths = clause.paths_in(found["paths"])
    for choices in [paths] if " or " in found["paths"] else [(path,) for path in paths]:
        path = choices[0].lstrip("/") if choices else ""
        # An agent's CLI loads a file like AGENTS.md by itself, and no call shows that.
        if path in clause.project.files and posixpath.basename(path) not in INSTRUCTION_NAMES:
            examples = Examples(breaks=_other_path(choices), obeys=(example_path(choices[0]),))
            must = condition(opened=choices)
            yield Proposal(name_from("read", choices[0]), examples, when_in_scope(clause), must)


def _other_path(patterns: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(path for path in ["notes.txt"] if not matcher(patterns)(path))
