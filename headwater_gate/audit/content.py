"""Faults within one Markdown file: placeholders, and a skill's front matter."""

import re
from collections.abc import Iterator

import yaml

from headwater_gate.audit.markdown import FRONT_MATTER, pieces
from headwater_gate.base.finding import Finding

_LEFT_BY_A_SCAFFOLD = re.compile(r"[\[<]TODO\b[^\]>]*[\]>]?|(?i:lorem ipsum dolor)")
_BLANK = re.compile(
    r"^(TODO|TBD|FIXME)\.?$|^TODO:? (?i:fill|describe|write|document|add)\b.*"
    r"|(?<!\$)\{\{ ?[A-Z][A-Z_]{2,} ?\}\}"
    r"|(?i:[\[<](your|insert|describe|fill in|replace with|project[ _-]name)\b[^\]>]*[\]>])"
)
# Blanks that the agent is to fill in are not ours to report.
_FOR_THE_AGENT = re.compile(r"template|format|placeholder|example|e\.g\.|replace(?! with)", re.I)
_LONGEST = {"name": 64, "description": 1024, "compatibility": 500}
_SPEC = "the Agent Skills format"


def placeholders(path: str, text: str, *, is_instructions: bool) -> Iterator[Finding]:
    """Skills and commands are full of blanks for the agent, so only a scaffold's count there."""
    for piece in pieces(text):
        if piece.kind != "prose":
            continue
        blank = _LEFT_BY_A_SCAFFOLD.search(piece.text)
        if not blank and is_instructions:
            blank = _BLANK.search(piece.text)
        if blank and not _is_explained(piece.context, blank[0]):
            message = f"{blank[0][:60]} was never filled in"
            yield Finding("placeholder", path, piece.line, message, "fill it in, or remove it")


def _is_explained(context: str, blank: str) -> bool:
    quoted = re.search(rf"""["“][^"“”\n]*{re.escape(blank)}[^"“”\n]*["”]""", context)
    return bool(quoted or _FOR_THE_AGENT.search(context.replace(blank, "")))


def skill_findings(path: str, text: str, folders: set[str]) -> Iterator[Finding]:
    """`folders`: the names under which agents find this skill."""
    front = FRONT_MATTER.match(text)
    if not front:
        fix = "start the file, on its first line, with `---`, `name:`, `description:` and `---`"
        yield Finding("invalid-skill", path, 1, "has no front matter", fix)
        return
    try:
        # Not the C loader, which deep nesting crashes. Every value stays text.
        keys = yaml.load(front[1], yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        message = f"the front matter is not YAML: {getattr(error, 'problem', error)}"
        fix = "put quotes around a value that holds `: ` or starts with a bracket"
        yield Finding("invalid-skill", path, mark.line + 2 if mark else 1, message, fix)
        return
    for key, message, fix in _skill_problems(keys if isinstance(keys, dict) else {}, folders):
        place = re.search(rf"^{key}\s*:", front[0], re.MULTILINE)
        line = text.count("\n", 0, place.start() if place else 0) + 1
        yield Finding("invalid-skill", path, line, message, fix)


def _skill_problems(keys: dict[str, object], folders: set[str]) -> Iterator[tuple[str, str, str]]:
    folder = min(folders)
    for key, longest in _LONGEST.items():
        value = keys.get(key, "")
        if not isinstance(value, str):
            yield key, f"`{key}` is not text", "write it as text, in quotes if it has brackets"
        elif not value.strip() and key != "compatibility":
            what = (
                f"`name: {folder}`" if key == "name" else "what the skill does and when to use it"
            )
            yield key, f"has no `{key}`, which {_SPEC} requires", f"add {what}"
        elif len(value.strip()) > longest:
            message = f"`{key}` has {len(value.strip()):,} characters; {_SPEC} allows {longest:,}"
            yield key, message, "shorten it"
    name = keys.get("name")
    if not isinstance(name, str) or not name.strip():
        return
    if name != name.lower() or not re.fullmatch(r"[^\W_]+(-[^\W_]+)*", name):
        message = (
            f"the name `{name}` is not lower-case words joined by hyphens, as {_SPEC} requires"
        )
        yield "name", message, "rename the skill, and its folder to match"
    elif name not in folders:
        message = f"the name `{name}` is not that of its folder, as {_SPEC} requires"
        yield "name", message, f"write `name: {folder}`, or rename the folder"
