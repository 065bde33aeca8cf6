"""Reduce a sentence to lower-case words, in which each piece of code stands as `§0`, `§1`..."""

import re

from headwater_gate.base.markdown import linked_path
from headwater_gate.base.sentences import CODE_SPAN

CODE = r"§\d+"
AND_OR = r"(?:,? and/or |,? and then |,? then |,? and |,? n?or |, | ?/ ?| && )"
CODES = rf"{CODE}(?:{AND_OR}{CODE})*"
MUST = (
    r"(?:(?:you |we )?(?:must|should|need to|have to) |please |always |also |then |finally,? "
    r"|(?:make|be) sure (?:to|you) |ensure you |remember to |(?:do not|never) forget to )"
)
NEVER = (
    r"(?:please )?(?:you |we )?(?:(?:must|should) (?:not|never)|never(?: ever)?|do not(?: ever)?"
    r"|avoid) "
)

# People write these names without backticks, and they are not ordinary words.
_TOOL_NAMES = (
    "biome bun bunx conda eslint flake8 gofmt gofumpt goimports isort jest mocha mypy npm npx pip "
    "pip3 pipenv pnpm poetry prettier pylint pyright pytest ruff rustfmt sudo tsc uv vitest yarn"
)
TOOLS = _TOOL_NAMES.split()
_SUBCOMMAND = r"(?: (?:run )?(?:install|add|test|lint|build|check|format|fmt|typecheck)\b[\w:-]*)"
_BARE_CODE = re.compile(
    rf"(?<![\w/.§-])(?:(?i:{'|'.join(TOOLS)}){_SUBCOMMAND}?(?![\w/-]|\.\w)"
    rf"|(?<=[Rr]un )(?:make|just|task|cargo|go){_SUBCOMMAND}"
    r"|(?<=[Rr]un )pre-commit(?= hooks| before|\.?$)"
    r"|git [a-z]+(?: --?[a-z][\w-]*)+"
    r"|(?!e\.g|i\.e|Node\.js)[\w./*-]*\w\.[a-zA-Z]{2,}\b(?:\(\))?|[\w./-]+/(?![\w§]))"
)
_LINK = re.compile(r"\[([^\]]*)\]\(([^)\s]+)\)")
_DECORATION = re.compile(
    r"</?\w+>|\*+|(?<!\w)_+|_+(?!\w)|^\[[ x]\]|[\u2600-\u27bf\ufe0f\U0001f000-\U0001faff]"
)


def reduce_to_words(text: str, spans: list[str]) -> str:
    """Return the reduced text. Each piece of code is appended to `spans`, which numbers it."""

    def number(code: str) -> str:
        spans.append(code.strip())
        return f"§{len(spans) - 1}"

    def link(found: re.Match[str]) -> str:
        path = linked_path(found[2])
        return number(path) if path else found[1]

    def bare_code(found: re.Match[str]) -> str:
        return number(found[0].lower() if found[0].lower() in TOOLS else found[0])

    text = CODE_SPAN.sub(lambda found: number(found[2]), text.replace("§", ""))
    text = _DECORATION.sub("", _LINK.sub(link, text))
    text = _BARE_CODE.sub(bare_code, text).lower().replace("\u2019", "'")
    text = re.sub(r"\b(do|does|must|should)n't\b", r"\1 not", text)
    return " ".join(text.split()).rstrip(".! ")


def code_in(words: str, spans: list[str]) -> list[str]:
    """Return the pieces of code that stand in some reduced text."""
    return [spans[int(number)] for number in re.findall(r"§(\d+)", words)]
