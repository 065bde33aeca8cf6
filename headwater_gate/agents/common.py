"""Small things that every CLI's module needs."""

import re
from collections.abc import Collection, Mapping

from headwater_gate.base.patterns import matcher
from headwater_gate.models.config import AgentSettings


def first_set(environ: Mapping[str, str], *variables: str) -> str:
    """The first of the variables that has a value, else the first."""
    return next((name for name in variables if environ.get(name)), variables[0])


def base_url(
    settings: AgentSettings, environ: Mapping[str, str], variable: str, default: str
) -> str:
    return (settings.base_url or environ.get(variable) or default).rstrip("/")


def flag(name: str, value: object) -> tuple[str, ...]:
    return (f"{name}={value}",) if value else ()


def matching(paths: Collection[str], *patterns: str) -> tuple[str, ...]:
    return tuple(sorted(filter(matcher(patterns), paths)))


def skill_patterns(*folders: str) -> list[str]:
    return [f"/{folder}/skills/**/SKILL.md" for folder in folders]


def listed(settings: str, key: str) -> list[str]:
    """The text or texts under a key of a settings file, which may be TOML or hold comments."""
    live = re.sub(r"(?m)^\s*(?://|#).*", "", settings)
    value = re.search(rf"""\b{key}"?\s*[:=]\s*(\[[^\]]*\]|"[^"]*")""", live)
    return re.findall(r"""["']([^"']+)["']""", value[1]) if value else []


def front_matter_has(text: str, pattern: str) -> bool:
    head = re.match(r"\ufeff?---\s*\n(.*?)^---", text, re.DOTALL | re.MULTILINE)
    return bool(head and re.search(pattern, head[1], re.MULTILINE))


def unknown_effort(settings: AgentSettings, levels: str) -> list[str]:
    if settings.effort in (None, *levels.split(", ")):
        return []
    return [f"{settings.kind} has no effort `{settings.effort}`: choose from {levels}."]
