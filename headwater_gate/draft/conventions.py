"""Widespread conventions that people state in words, with no code to search for."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from headwater_gate.draft.clauses import Clause
from headwater_gate.draft.code import OUTSIDE_COMMENTS, source_patterns
from headwater_gate.draft.proposal import Proposal, condition
from headwater_gate.draft.scope import TYPESCRIPT, Scope
from headwater_gate.draft.wording import CODE, MUST, NEVER
from headwater_gate.models.rules import Examples

_NO = rf"(?:no |{NEVER}(?:(?:us|add|writ|creat|introduc)(?:e|ing) |add )?)"
_USE = rf"{MUST}*(?:only )?(?:use |write )"
_MODULES = (*TYPESCRIPT, "js", "jsx", "mjs")
_PYTHON = ("py",)


class _Convention(NamedTuple):
    name: str
    wording: str
    endings: tuple[str, ...]
    """The kinds of file that it is about. None are given if it holds for any language."""
    forbidden: str
    breaks: str
    obeys: str


_CONVENTIONS = (
    _Convention(
        "no-commonjs",
        rf"{_NO}commonjs|(?:{_USE})?(?:esm|es modules)[ -]only"
        rf"|{_USE}(?:esm|es modules)(?: syntax)?"
        r"(?:,? (?:not|never|instead of) commonjs| and modern \w+)?",
        _MODULES,
        OUTSIDE_COMMENTS + r"((?<![\w.])require\(['\"]|\bmodule\.exports\b)",
        'const fs = require("fs");',
        'import fs from "node:fs";',
    ),
    _Convention(
        "import-extensions",
        rf"(?:{_USE})?explicit (?:\.\w+ |file )?extensions (?:in|for|on) (?:all |relative )*"
        r"import(?:s| paths| statements)",
        _MODULES,
        OUTSIDE_COMMENTS + r"\bfrom ['\"]\.\.?/([^'\"]*/)?[^'\"./]+['\"]",
        'import { add } from "./math";',
        'import { add } from "./math.ts";',
    ),
    _Convention(
        "no-default-exports",
        rf"{_NO}default exports?|{_USE}named exports,? (?:not|never|instead of) default exports",
        _MODULES,
        r"^\s*export default\b",
        "export default add;",
        "export { add };",
    ),
    _Convention(
        "no-non-null-assertions",
        rf"{_NO}non-null assertions?",
        TYPESCRIPT,
        OUTSIDE_COMMENTS + r"[\w)\]]!(\.\w|\[|;$)",
        "user!.name",
        "user?.name",
    ),
    _Convention(
        "no-enums",
        rf"{_NO}(?:typescript )?enums",
        TYPESCRIPT,
        r"^\s*(export )?(const )?enum\s+\w",
        "export enum Color {",
        'type Color = "red";',
    ),
    _Convention(
        "no-wildcard-imports",
        rf"{_NO}(?:(?:wildcard|star) imports|from \w+ import \*)",
        (),
        r"^\s*(from \S+ import \*|import \S+\.\*|use \S+::\*)",
        "from math import *",
        "from math import pi",
    ),
    _Convention(
        "no-relative-imports",
        rf"{_NO}relative imports|{_USE}absolute imports(?:,? (?:not|never) relative(?: \w+)?)?",
        (*_PYTHON, *_MODULES),
        r"^\s*from \.\S* import\b|\bfrom ['\"]\.\.?/",
        "from .models import User",
        "from app.models import User",
    ),
    _Convention(
        "imports-at-top",
        rf"{_NO}(?:inline|local|function-level) imports|(?:{MUST}*(?:put|place|keep) )?(?:all )?"
        r"imports (?:(?:must|should) (?:be|go) |go |belong )?at the top(?: of (?:the|each) \w+)?",
        _PYTHON,
        # Imports under `if TYPE_CHECKING:` are indented once too, so only deeper ones count.
        r"^\s{8,}(import \w[\w.]*$|from [\w.]+ import\b)",
        "        import json",
        "import json",
    ),
    _Convention(
        "no-bare-except",
        rf"{_NO}(?:a )?bare excepts?:?(?: clauses| blocks)?",
        _PYTHON,
        r"^\s*except\s*:",
        "except:",
        "except ValueError:",
    ),
    _Convention(
        "no-print",
        rf"{_NO}print (?:statements|calls)",
        _PYTHON,
        r"^\s*print\(",
        'print("done")',
        'logger.info("done")',
    ),
    _Convention(
        "type-annotations",
        rf"{MUST}*(?:use|add) (?:python with )?type (?:hints|annotations)"
        r"(?: everywhere| (?:for|on) (?:all|every) functions?(?: signatures)?)?"
        r"|(?:all )?(?:functions|code) must have type (?:hints|annotations)"
        r"|type (?:hints|annotations) (?:are )?required(?: for all (?:code|functions))?",
        _PYTHON,
        r"^\s*(async )?def (?!test_)\w+\((?!(self|cls)?\))[^:]*\):",
        "def add(a, b):",
        "def add(a: int, b: int) -> int:",
    ),
    _Convention(
        "no-emojis",
        rf"{_NO}emojis?",
        (),
        r"[\U0001F300-\U0001FAFF\u2705\u274C]",
        'print("\U0001f680 done")',
        'print("done")',
    ),
    _Convention(
        "no-tabs",
        rf"{_NO}tabs|(?:{_USE}|indent with )(?:\d )?spaces(?: for indentation)?"
        r",? (?:not|never) tabs",
        (*_PYTHON, *_MODULES),
        r"^\t",
        "\treturn 1",
        "    return 1",
    ),
)
_LINE_LENGTH = (
    r"(?:keep |limit |wrap )(?:all )?(?P<what>lines|comments) (?:to|at|under|below) (?P<most>\d+)"
    r" (?:char(?:acter)?s|columns)"
)


def conventions(clause: Clause) -> Iterator[Proposal]:
    """No default exports."""
    for convention in _CONVENTIONS:
        in_use = tuple(e for e in convention.endings if e in clause.project.endings)
        if _states(clause, convention) and (in_use or not convention.endings):
            examples = Examples(breaks=(convention.breaks,), obeys=(convention.obeys,))
            files = source_patterns(clause, Scope(endings=in_use))
            never = condition(added=convention.forbidden, in_=files)
            yield Proposal(convention.name, examples, never=never)


def _states(clause: Clause, convention: _Convention) -> bool:
    """Say whether the clause states the convention, with or without backticks around its words."""
    spelled_out = re.sub(CODE, lambda code: clause.code_in(code[0])[0].lower(), clause.words)
    return bool(re.fullmatch(convention.wording, spelled_out))


def line_length(clause: Clause) -> Iterator[Proposal]:
    """Keep lines under 100 characters. A line with an address in it often cannot be wrapped."""
    found = clause.match(_LINE_LENGTH)
    if found and 40 <= (most := int(found["most"])) <= 200:
        is_about_comments = found["what"] == "comments"
        expression = (r"^(?=\s*(#|//))" if is_about_comments else "^") + f"(?!.*://).{{{most + 1}}}"
        yield Proposal(
            "comment-length" if is_about_comments else "line-length",
            Examples(breaks=("// ".ljust(most + 1, "x"),), obeys=("// ".ljust(most, "x"),)),
            never=condition(added=expression, in_=source_patterns(clause)),
        )


def no_barrel_files(clause: Clause) -> Iterator[Proposal]:
    """Avoid barrel files."""
    if clause.match(rf"{_NO}barrel (?:files|exports)"):
        names = ("index.ts", "index.js")
        folders = [path for path in clause.scope.paths if path.endswith("/")]
        files = [f"{folder}**/{name}" for folder in folders for name in names] or names
        examples = Examples(breaks=('export * from "./math.ts";',), obeys=("export const a = 1;",))
        never = condition(added=r"^export (type )?(\*|\{.*\}) from\b", in_=files)
        yield Proposal("no-barrel-files", examples, never=never)
