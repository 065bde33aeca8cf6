"""Front matter that makes a CLI drop a skill, or list it without its description.

The CLIs forgive much that the Agent Skills format forbids, and what they forgive is no fault.
"""

import json
import re
from collections.abc import Iterator
from typing import NamedTuple

import yaml

from headwater_gate.audit.markdown import FRONT_MATTER
from headwater_gate.base.finding import Finding

_OWNERS = {
    ".agents": "codex",
    ".claude": "claude",
    ".codex": "codex",
    ".gemini": "gemini",
    ".github": "copilot",
    ".opencode": "opencode",
}
_LONGEST = {"name": (64, ("codex", "copilot")), "description": (1024, ("copilot",))}
_UNQUOTED_COLON = r"""[^\s"'\[{].*: .*"""
_BRACKETS = r"\[.*\].+"
# Values that are not YAML, and the CLIs that do not read them as text all the same.
_LOOSE_VALUES = {_UNQUOTED_COLON: ("copilot",), _BRACKETS: ("copilot", "opencode")}


class _Problem(NamedTuple):
    key: str
    message: str
    fix: str
    only_for: tuple[str, ...] = ()


def skill_findings(path: str, text: str, names: list[str], clis: set[str]) -> Iterator[Finding]:
    """Judged for `clis`, which load it, and for the CLIs in whose folders it has these names."""
    clis = clis | {_OWNERS[part] for name in names for part in name.split("/") if part in _OWNERS}
    front = FRONT_MATTER.match(text)
    if not front:
        message = "has no front matter, so no agent is told when to use it"
        fix = "start the file, on its first line, with `---`, `name:`, `description:` and `---`"
        yield Finding("invalid-skill", path, 1, message, fix)
        return
    try:
        # Not the C loader, which deep nesting crashes. Every value stays text.
        keys = yaml.load(_as_forgiven(front[1], clis), yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        message = f"the front matter is not YAML: {getattr(error, 'problem', error)}"
        fix = "put quotes around a value that holds `: ` or starts with a bracket"
        yield Finding("invalid-skill", path, mark.line + 2 if mark else 1, message, fix)
        return
    for key, message, fix, only_for in _problems(keys if isinstance(keys, dict) else {}):
        strict = sorted(clis.intersection(only_for))
        if strict or not only_for:
            place = re.search(rf"^{key}\s*:", front[0], re.MULTILINE)
            line = text.count("\n", 0, place.start() if place else 0) + 1
            loss = f"{strict[0]} drops this skill" if strict else "no agent is told when to use it"
            yield Finding("invalid-skill", path, line, f"{message}, so {loss}", fix)


def _as_forgiven(front: str, clis: set[str]) -> str:
    def quoted(line: re.Match[str]) -> str:
        return f"{line[1]}{json.dumps(line[2], ensure_ascii=False)}"

    for value, strict in _LOOSE_VALUES.items():
        if clis.isdisjoint(strict):
            front = re.sub(rf"(?m)^([\w-]+: +)({value})$(?!\n[ \t])", quoted, front)
    return front


def _problems(keys: dict[str, object]) -> Iterator[_Problem]:
    description = keys.get("description", "")
    if not isinstance(description, str):
        yield _Problem("description", "`description` is not text", "put it in quotes")
    elif not description.strip():
        fix = "add what the skill does and when to use it"
        yield _Problem("description", "has no `description`", fix)
    if not keys.get("name"):
        fix = "add `name:` with the name of its folder"
        yield _Problem("name", "has no `name`", fix, ("gemini", "opencode"))
    for key, (longest, strict) in _LONGEST.items():
        if len(str(keys.get(key, "")).strip()) > longest:
            yield _Problem(key, f"`{key}` is over {longest:,} characters", "shorten it", strict)
