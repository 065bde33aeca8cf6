"""Clauses that name a piece of code to write, to avoid, or to use in place of another."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from headwater_gate.draft.clauses import Clause
from headwater_gate.draft.commands import forbid_commands, is_shell_command
from headwater_gate.draft.proposal import Proposal, condition, name_from
from headwater_gate.draft.scope import JAVASCRIPT, TYPESCRIPT, Scope
from headwater_gate.draft.wording import CODE, CODES, MUST, NEVER
from headwater_gate.models.rules import Examples

# It skips whole strings and stops at a comment, so that what follows it is code.
IN_CODE = r"""^(?!\s*[*#])(?:[^"'`#/]|#\S|/(?![/*])|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*')*?"""

_KIND = (
    r"(?: (?:statements?|calls?|types?|keyword|functions?|methods?|module|package|library|crate"
    r"|comments?|macros?|patterns?|directives?|imports?|casts?|assertions?|annotations?|blocks?"
    r"|decorators?|syntax))?"
)
_SCRIPTS = (*TYPESCRIPT, *JAVASCRIPT, "vue", "svelte")
_TYPED_SCRIPTS = (*TYPESCRIPT, "vue", "svelte")
_INSTEAD_OF = r"(?:,? (?:and |but )?(?:not|never)(?: use)?|,? instead of|,? rather than| over)"


class _Search(NamedTuple):
    expression: str
    example: str
    endings: tuple[str, ...] = ()
    """The languages in which the word has this meaning. None are given if it has in all."""


# These words are common in prose and in names, so each needs the syntax that makes it code.
_KEYWORDS = {
    "any": _Search(r"(:\s*|\bas\s+|<)any\b(?!\s+\w|\()", "let value: any;", _TYPED_SCRIPTS),
    "as any": _Search(r"\bas\s+any\b(?!\s+\w)", "const user = value as any;", _TYPED_SCRIPTS),
    "Any": _Search(r"(:\s*|->\s*|\[|,\s*)Any\b(?!\s+\w)", "value: Any = None"),
    "var": _Search(r"\bvar\s+\w", "var count = 0", _SCRIPTS),
    "let": _Search(r"\blet\s+\w+\s*[=:;]", "let count = 0;", _SCRIPTS),
    "enum": _Search(r"\benum\s+\w+\s*\{", "enum Color {", _TYPED_SCRIPTS),
    "interface": _Search(r"\binterface\s+\w+.*\{", "interface Options {", _TYPED_SCRIPTS),
    "unsafe": _Search(r"\bunsafe\s*(\{|fn\b|impl\b|\.)", "unsafe {"),
    "unwrap": _Search(r"\.unwrap\(", "value.unwrap()", ("rs",)),
    "expect": _Search(r"\.expect\(", 'value.expect("a value")', ("rs",)),
    "panic": _Search(r"\bpanic!?\(", 'panic("no")'),
    "print": _Search(r"(?<![\w.])print\(", 'print("done")'),
    "else": _Search(r"\belse\s*(\{|:|if\b)", "} else {"),
    "assert": _Search(r"(?<![\w.])assert[ (]", "assert ready"),
    "debugger": _Search(r"\bdebugger\s*(;|$)", "debugger;", _SCRIPTS),
    "except:": _Search(r"\bexcept\s*:", "except:", ("py",)),
    "==": _Search(r"(?<![=!])==(?!=)", "a == b", _SCRIPTS),
    # Those who test with pytest still take their mocks from `unittest.mock`.
    "unittest": _Search(
        r"\b(unittest\.|from unittest import .*)\w*TestCase\b",
        "class TestSum(unittest.TestCase):",
        ("py",),
    ),
}
# No expression can tell a use of these keywords, branches and naming styles from other text.
_NOT_SEARCHABLE = re.compile(
    "as|async|await|catch|class|const|default|except|export|for|function|global|if|import|new|null"
    "|None|nil|return|static|switch|this|throw|try|type|undefined|unknown|while|object|string"
    r"|main|master|latest|\w+[_-]?(?i:case)|from \w+ import \*"
)
_NEW_TEST = r"^\s*(func Test\w*\(\w+ \*testing\.T\)|(async )?def test_|(it|test)\(|#\[test\])"


def never_add(clause: Clause) -> Iterator[Proposal]:
    """Do not use `console.log`."""
    found = clause.match(
        rf"(?:{NEVER}(?:(?:us|add|call|import|writ|leav|introduc)(?:e|ing)? )?|no )"
        r"(?:(?:the )?use of |from )?(?:the |an? |new )?"
        rf"(?P<code>{CODES}){_KIND}(?: anywhere)?"
        rf"(?:, (?:always )?use .*| use {CODES}(?: instead)?)?"
    ) or clause.match(
        rf"(?:the )?(?P<code>{CODES}){_KIND} (?:(?:is|are) (?:strictly )?(?:forbidden|banned"
        r"|prohibited|not allowed)|(?:must|should) (?:not|never) be used)"
    )
    if found:
        yield from _forbid_code(clause, clause.code_in(found["code"]), [])


def use_instead(clause: Clause) -> Iterator[Proposal]:
    """Use `uv`, not `pip`. Use `pathlib` instead of `os.path`."""
    purpose = r"(?: (?:for|as|to) [a-z ]+?)"
    found = clause.match(
        rf"(?:{MUST}*(?:only )?(?:use|run)|always prefer|(?:we|this \w+) uses?) (?:the )?"
        rf"(?P<good>{CODES}|[a-z-]+){_KIND}(?: from {CODE})?(?P<why>{purpose})?"
        rf"{_INSTEAD_OF} (?:the |bare |plain )?"
        rf"(?P<bad>{CODES}){_KIND}(?: directly)?(?P<where>{purpose})?"
    )
    if not found:
        return
    good, bad = clause.code_in(found["good"]), clause.code_in(found["bad"])
    purposes = f"{found['why'] or ''}{found['where'] or ''}"
    if all(map(is_shell_command, bad)):
        if not purposes or re.search(r"package|dependenc|\ball\b|everything|install", purposes):
            yield from forbid_commands(clause, bad)
    # "Use `Map`, not `Object`, for caches" allows `Object` for everything else.
    elif not purposes:
        yield from _forbid_code(clause, bad, good)


def _forbid_code(
    clause: Clause, forbidden: list[str], recommended: list[str]
) -> Iterator[Proposal]:
    if any(is_shell_command(code) or _is_path(clause, code) for code in forbidden):
        return
    searches = [search for code in forbidden if (search := _search_for(code))]
    expressions = [search.expression for search in searches]
    languages = tuple(dict.fromkeys(ending for one in searches for ending in one.endings))
    files = source_patterns(clause, Scope(endings=languages))
    # "Never call `now()`. Call `now(UTC)`" must not forbid the second call.
    others = [code for code in clause.spans if code not in forbidden]
    is_recommended_too = any(re.search(one, code) for one in expressions for code in others)
    if files and len(searches) == len(forbidden) and not is_recommended_too:
        breaks = tuple(search.example for search in searches)
        yield Proposal(
            name_from("no", forbidden[0]),
            Examples(breaks=breaks, obeys=tuple(recommended[:1]) or ("count = 1",)),
            never=condition(added=expressions, in_=files),
        )


def _is_path(clause: Clause, code: str) -> bool:
    return bool(re.search("[./]", code) and clause.project.pattern_for(code, clause.folder))


def must_add_to_tests(clause: Clause) -> Iterator[Proposal]:
    """Always call `t.Parallel()` in tests. An exception that names code is met by that code."""
    found = clause.match(rf"{MUST}+(?:use|call|add) ({CODE})") if clause.scope.only_tests else None
    found = found or clause.match(rf"(?:every|each|all) (?:new )?tests? must (?:use|call) ({CODE})")
    if not found:
        return
    [code] = clause.code_in(found[1])
    excuses = clause.code_in(clause.exceptions)
    if not code.endswith("()") or (clause.exceptions and not excuses):
        return
    calls = [_literal(one.removesuffix(")")) for one in dict.fromkeys([code, *excuses])]
    files = source_patterns(clause, Scope(only_tests=True))
    if not files:
        return
    yield Proposal(
        name_from(code, "in tests"),
        Examples(breaks=(f"// {code}",), obeys=(code,)),
        when=condition(added=_NEW_TEST, in_=files),
        must=condition(added=f"{IN_CODE}({'|'.join(calls)})", in_=files),
    )


def source_patterns(clause: Clause, narrower: Scope | None = None) -> tuple[str, ...]:
    """Return the patterns for the source files that a clause about code applies to, if any."""
    scope = clause.scope.narrowed_to(clause.topic).of_source(clause.project)
    narrower = narrower or Scope()
    shared = tuple(ending for ending in scope.endings if ending in narrower.endings)
    if clause.is_about_messages or (narrower.endings and not shared):
        return ()
    return scope.narrowed_to(replace(narrower, endings=shared)).patterns(clause.project)


def _search_for(code: str) -> _Search | None:
    """Return an expression that finds a use of the code, and a line that holds one."""
    # `Optional[X]` and `run(...)` stand for any use of the name.
    code = re.sub(r"(?<=\w)\[(?:[A-Z](?:, [A-Z])*|\.\.\.)\]$", "", code).replace("(...)", "()")
    if keyword := _KEYWORDS.get(code.removesuffix("()")):
        return keyword._replace(expression=IN_CODE + keyword.expression)
    if _NOT_SEARCHABLE.fullmatch(code) or re.search(r"\.\.\.|…|<\w+>|^-|^\W*$|^.$", code):
        return None
    if re.match(r"#|//", code):
        return _Search(_literal(code), code)
    if re.match(r"@ts-|eslint-|noqa|nolint|type: ignore|TODO|FIXME", code):
        return _Search(rf"(#|//|/\*)\s*{_literal(code)}", f"// {code}")
    imported = rf"\b(import|from|require)[ (]+['\"]?{_literal(code)}(?![\w/-])"
    if re.fullmatch(r"[a-z][\w-]*", code):
        # A lower-case name is a function or a module.
        return _Search(rf"{IN_CODE}((?<![\w.]){code}(!?\(|\.\w)|{imported})", f"import {code}")
    if re.fullmatch(r"node:[\w/]+|@?[a-z][\w.-]*(/[\w.-]+)+", code):
        # Go lists its imports one to a line, with no keyword.
        listed = rf'^\s+(\w+ )?"{_literal(code)}"$'
        return _Search(f"{IN_CODE}{imported}|{listed}", f'import "{code}"')
    if re.fullmatch(r"[A-Z]\w*[a-z]\w*", code):
        return _Search(rf"{IN_CODE}(?<![\w.]){code}([(\[<]|\.\w)", f"{code}[str]")
    example = code.replace("*", "x") if re.search(r"\w\.?\*", code) else code
    # `exec()` is not the method `pattern.exec()`.
    start = r"(?<!\.)" if re.fullmatch(r"\w+\(\)", code) else ""
    text = code.removesuffix(")") if code.endswith("()") else code
    return _Search(IN_CODE + start + _literal(text), example)


def _literal(code: str) -> str:
    """Return an expression for the code as written. A `*` after a name stands for more letters."""
    escaped = re.sub(r"[.^$*+?()\[\]{}|\\]", r"\\\g<0>", code)
    escaped = re.sub(r"(?<=[\w.])\\\*", r"\\w*", escaped).replace(" ", r"\s+")
    start = r"\b" if re.match(r"\w", code) else ""
    return start + escaped + (r"\b" if re.search(r"\w$", code) else "")
