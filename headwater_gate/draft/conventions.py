"""Widespread conventions that people state in words, with no code to search for."""

import posixpath
import re
from collections.abc import Iterator

from headwater_gate.draft.clauses import Clause
from headwater_gate.draft.code import source_patterns
from headwater_gate.draft.known_conventions import CONVENTIONS, NO
from headwater_gate.draft.proposal import Proposal, condition
from headwater_gate.draft.scope import BESIDE_THE_SOURCE, Scope, under
from headwater_gate.draft.wording import CODE
from headwater_gate.models.rules import Examples

_MOST_INDEX_FILES = 20
_LINE_LENGTH = (
    r"(?:keep |limit |wrap )(?:all )?(?P<what>lines|comments) (?:to|at|under|below) (?P<most>\d+)"
    r" (?:char(?:acter)?s|columns)"
)


def conventions(clause: Clause) -> Iterator[Proposal]:
    """No default exports."""
    for convention in CONVENTIONS:
        if not _states(clause, convention.wording):
            continue
        scope = Scope(endings=convention.endings, only_tests=convention.only_tests)
        if files := source_patterns(clause, scope):
            examples = Examples(breaks=(convention.breaks,), obeys=(convention.obeys,))
            never = condition(added=convention.forbidden, in_=files)
            yield Proposal(convention.name, examples, never=never)


def _states(clause: Clause, wording: str) -> bool:
    """Say whether the clause states the convention, with or without backticks around its words."""
    spelled_out = re.sub(CODE, lambda code: clause.code_in(code[0])[0].lower(), clause.words)
    return bool(re.fullmatch(wording, spelled_out))


def line_length(clause: Clause) -> Iterator[Proposal]:
    """Keep lines under 100 characters. A line with an address in it often cannot be wrapped."""
    found = clause.match(_LINE_LENGTH)
    files = source_patterns(clause) if found else ()
    if found and files and 40 <= (most := int(found["most"])) <= 200:
        is_about_comments = found["what"] == "comments"
        expression = (r"^(?=\s*(#|//))" if is_about_comments else "^") + f"(?!.*://).{{{most + 1}}}"
        yield Proposal(
            "comment-length" if is_about_comments else "line-length",
            Examples(breaks=("// ".ljust(most + 1, "x"),), obeys=("// ".ljust(most, "x"),)),
            never=condition(added=expression, in_=files),
        )


def no_barrel_files(clause: Clause) -> Iterator[Proposal]:
    """Avoid barrel files. Adding to an index that exists, such as an entry point, makes none."""
    if not clause.match(rf"{NO}barrel (?:files|exports)"):
        return
    names = ("index.ts", "index.js")
    indexes = sorted(path for path in clause.project.files if posixpath.basename(path) in names)
    existing = [path for path in indexes if not BESIDE_THE_SOURCE.search(path)]
    if len(existing) <= _MOST_INDEX_FILES:
        folders = [path for path in clause.scope.paths if path.endswith("/")]
        files = [f"{folder}**/{name}" for folder in folders for name in names] or [*names]
        files += [f"!/{path}" for path in existing]
        examples = Examples(breaks=('export * from "./math.ts";',), obeys=("export const a = 1;",))
        never = condition(added=r"^export (type )?(\*|\{.*\}) from\b", in_=files)
        yield Proposal("no-barrel-files", examples, never=never)


def no_peer_dependencies(clause: Clause) -> Iterator[Proposal]:
    """Do not add peer dependencies."""
    if _states(clause, rf"{NO}(?:an? |new )?peer ?dependenc(?:y|ies)(?: entry| entries)?"):
        examples = Examples(breaks=('"peerDependencies": {',), obeys=('"devDependencies": {',))
        files = under(clause.folder, "/package.json")
        never = condition(added='"peerDependencies":', in_=files)
        yield Proposal("no-peer-dependencies", examples, never=never)
