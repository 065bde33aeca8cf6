"""Clauses that name a piece of code to write, to avoid, or to use in place of another."""

import re
from collections.abc import Iterator

from headwater_gate.draft.clauses import Clause
from headwater_gate.draft.commands import forbid_commands, is_shell_command
from headwater_gate.draft.proposal import Proposal, condition, name_from
from headwater_gate.draft.scope import Scope
from headwater_gate.draft.wording import CODE, CODES, MUST, NEVER
from headwater_gate.models.rules import Examples

OUTSIDE_COMMENTS = r"^(?!\s*(#|//|/?\*)).*"

_KIND = r"(?: (?:statements?|calls?|types?|keyword|functions?|module|package|comments?|macros?))?"
_INSTEAD_OF = r"(?:,? (?:and |but )?(?:not|never)(?: use)?|,? instead of|,? rather than| over)"
# These words are common in prose and in names, so each needs the syntax that makes it code.
_KEYWORDS = {
    "any": (r"(:\s*|\bas\s+|<)any\b(?!\s+\w)", "let value: any;"),
    "as any": (r"\bas\s+any\b(?!\s+\w)", "const user = value as any;"),
    "Any": (r"(:\s*|->\s*|\[|,\s*)Any\b(?!\s+\w)", "value: Any = None"),
    "var": (r"\bvar\s+\w", "var count = 0"),
    "enum": (r"\benum\s+\w+\s*\{", "enum Color {"),
    "interface": (r"\binterface\s+\w+.*\{", "interface Options {"),
    "unsafe": (r"\bunsafe\s*(\{|fn\b|impl\b|\.)", "unsafe {"),
    "unwrap": (r"\.unwrap\(", "value.unwrap()"),
    "panic": (r"\bpanic!?\(", 'panic("no")'),
    "print": (r"(?<![\w.])print\(", 'print("done")'),
    "else": (r"\belse\s*(\{|:|if\b)", "} else {"),
    "let": (r"\blet\s+\w+\s*[=:;]", "let count = 0;"),
    "assert": (r"\bassert[ (]", "assert ready"),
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
        r"(?:(?:the )?use of )?(?:the |an? |new )?"
        rf"(?P<code>{CODES}){_KIND}(?: anywhere)?(?:,? (?:always )?use {CODES}(?: instead)?)?"
    ) or clause.match(rf"(?P<code>{CODES}) (?:is|are) (?:forbidden|banned|prohibited)")
    if found:
        yield from _forbid_code(clause, clause.code_in(found["code"]), [])


def use_instead(clause: Clause) -> Iterator[Proposal]:
    """Use `uv`, not `pip`. Use `pathlib` instead of `os.path`."""
    purpose = r"(?: (?:for|as|to) [a-z ]+?)"
    found = clause.match(
        rf"(?:{MUST}*(?:only )?(?:use|run)|always prefer|(?:we|this \w+) uses?) (?:the )?"
        rf"(?P<good>{CODES}|[a-z]+){_KIND}(?P<why>{purpose})?{_INSTEAD_OF} (?:the |bare |plain )?"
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
    expressions = [expression for expression, _ in searches]
    is_recommended_too = any(re.search(one, good) for one in expressions for good in recommended)
    if len(searches) == len(forbidden) and not is_recommended_too:
        breaks = tuple(example for _, example in searches)
        yield Proposal(
            name_from("no", forbidden[0]),
            Examples(breaks=breaks, obeys=tuple(recommended[:1]) or ("count = 1",)),
            never=condition(added=expressions, in_=source_patterns(clause)),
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
    yield Proposal(
        name_from(code, "in tests"),
        Examples(breaks=(f"// {code}",), obeys=(code,)),
        when=condition(added=_NEW_TEST, in_=files),
        must=condition(added=f"{OUTSIDE_COMMENTS}({'|'.join(calls)})", in_=files),
    )


def source_patterns(clause: Clause, narrower: Scope | None = None) -> tuple[str, ...]:
    """Return the patterns for the source files that a clause about code applies to."""
    scope = clause.scope.narrowed_to(clause.topic).narrowed_to(narrower or Scope())
    return scope.of_source(clause.project).patterns(clause.project)


def _search_for(code: str) -> tuple[str, str] | None:
    """Return an expression that finds a use of the code, and a line that holds one."""
    if keyword := _KEYWORDS.get(code.removesuffix("()")):
        expression, example = keyword
        return OUTSIDE_COMMENTS + expression, example
    if _NOT_SEARCHABLE.fullmatch(code) or re.search(r"\.\.\.|…|<\w+>|^-|^\W*$|^.$", code):
        return None
    if re.match(r"#|//|@ts-|eslint-|noqa|nolint|type: ignore|TODO|FIXME", code):
        return _literal(code), code
    if re.fullmatch(r"[a-z][\w-]*", code):
        # A lower-case name is a function or a module.
        used = rf"(?<![\w.]){code}(!?\(|\.\w)|\b(import|from|require)[ (]+['\"]?{code}(?![\w-])"
        return f"{OUTSIDE_COMMENTS}({used})", f"{code}(value)"
    if re.fullmatch(r"[A-Z]\w*[a-z]\w*", code):
        return rf"{OUTSIDE_COMMENTS}\b{code}([(\[<]|\.\w)", f"{code}[str]"
    example = code.replace("*", "x") if re.search(r"\w\.?\*", code) else code
    return OUTSIDE_COMMENTS + _literal(code.removesuffix(")") if "()" in code else code), example


def _literal(code: str) -> str:
    """Return an expression for the code as written. A `*` after a name stands for more letters."""
    escaped = re.sub(r"[.^$*+?()\[\]{}|\\]", r"\\\g<0>", code)
    escaped = re.sub(r"(?<=[\w.])\\\*", r"\\w*", escaped).replace(" ", r"\s+")
    start = r"\b" if re.match(r"\w", code) else ""
    return start + escaped + (r"\b" if re.search(r"\w$", code) else "")
