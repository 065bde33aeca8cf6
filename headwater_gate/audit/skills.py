"""Find front matter that makes a CLI drop a skill, or list it without its description.

The CLIs accept much that the Agent Skills format forbids, and that is not reported.
"""

import json
import re
from collections.abc import Iterator
from typing import NamedTuple

import yaml

from headwater_gate.agents.registry import AGENTS
from headwater_gate.base.finding import Finding
from headwater_gate.base.markdown import FRONT_MATTER
from headwater_gate.models.config import CliKind

_UNQUOTED_COLON = r"""[^\s"'\[{].*: .*"""
_BRACKETS = r"\[.*\].+"


class _Problem(NamedTuple):
    key: str
    message: str
    fix: str
    only_for: tuple[CliKind, ...] = ()


def skill_owners(names: list[str]) -> set[CliKind]:
    """Return the CLIs in whose skill folders any of these paths lies."""
    parts = set("/".join(names).split("/"))
    return {
        kind for kind, cli in AGENTS.items() if parts.intersection(cli.FILE_RULES.skill_folders)
    }


def skill_findings(path: str, text: str, clis: set[CliKind]) -> Iterator[Finding]:
    front = FRONT_MATTER.match(text)
    if not front:
        message = "this skill has no front matter, so no agent is told when to use it"
        fix = "start the file, on its first line, with `---`, `name:`, `description:` and `---`"
        yield Finding("invalid-skill", path, 1, message, fix)
        return
    try:
        # Deep nesting crashes the C loader. With this one, every value stays text.
        keys = yaml.load(_quote_lenient_values(front[1], clis), yaml.BaseLoader)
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


def _quote_lenient_values(front: str, clis: set[CliKind]) -> str:
    """Quote the values that are not YAML, but that all these CLIs read as text."""

    def quoted(line: re.Match[str]) -> str:
        return f"{line[1]}{json.dumps(line[2], ensure_ascii=False)}"

    rules = [AGENTS[kind].FILE_RULES for kind in clis]
    forgiven = {
        _UNQUOTED_COLON: all(rule.forgives_unquoted_colon for rule in rules),
        _BRACKETS: all(rule.forgives_unquoted_brackets for rule in rules),
    }
    for value, is_forgiven in forgiven.items():
        if is_forgiven:
            front = re.sub(rf"(?m)^([\w-]+: +)({value})$(?!\n[ \t])", quoted, front)
    return front


def _problems(keys: dict[str, object]) -> Iterator[_Problem]:
    description = keys.get("description", "")
    if not isinstance(description, str):
        yield _Problem("description", "`description` is not text", "put it in quotes")
    elif not description.strip():
        fix = "add what the skill does and when to use it"
        yield _Problem("description", "the front matter has no `description`", fix)
    if not keys.get("name"):
        fix = "add `name:` with the name of its folder"
        strict = tuple(kind for kind, cli in AGENTS.items() if cli.FILE_RULES.skill_needs_name)
        yield _Problem("name", "the front matter has no `name`", fix, strict)
    too_long: dict[tuple[str, int], list[CliKind]] = {}
    for kind, cli in AGENTS.items():
        for key, longest in cli.FILE_RULES.longest_skill_values.items():
            if len(str(keys.get(key, "")).strip()) > longest:
                too_long.setdefault((key, longest), []).append(kind)
    for (key, longest), kinds in too_long.items():
        yield _Problem(key, f"`{key}` is over {longest:,} characters", "shorten it", tuple(kinds))
