"""Small things that every CLI's module needs."""

import re
from collections.abc import Collection, Mapping
from functools import lru_cache

from headwater_gate.base.patterns import matcher
from headwater_gate.models.config import AgentSettings


def first_set(environ: Mapping[str, str], *variables: str) -> str:
    """Return the name of the first variable that is set, or the first name if none is."""
    return next((name for name in variables if environ.get(name)), variables[0])


def base_url(
    settings: AgentSettings, environ: Mapping[str, str], variable: str, default: str
) -> str:
    return (settings.base_url or environ.get(variable) or default).rstrip("/")


def flag(name: str, value: object) -> tuple[str, ...]:
    """Return `name=value` as a command's argument, or nothing if the value is not set."""
    return (f"{name}={value}",) if value else ()


def matching(paths: Collection[str], *patterns: str) -> tuple[str, ...]:
    """Return the paths that match any of these gitignore patterns, sorted."""
    return tuple(sorted(filter(matcher(patterns), paths)))


def skill_patterns(*folders: str) -> list[str]:
    return [f"/{folder}/skills/**/SKILL.md" for folder in folders]


@lru_cache(maxsize=32)
def parse_json_settings(text: str) -> object:
    """Parse JSON that may hold comments. Give None if it is invalid, which `audit` reports."""
    if not text:
        return None
    # Imported here because the guard loads this module, and seldom needs the parser.
    import json5

    try:
        return json5.loads(text.removeprefix("\ufeff"))
    except (ValueError, RecursionError):
        return None


def value_at(settings: object, *keys: str) -> object:
    """Return the value under these nested keys, or None if there is none."""
    for key in keys:
        settings = settings.get(key) if isinstance(settings, dict) else None
    return settings


def strings_at(settings: object, *keys: str) -> list[str]:
    """Return the string, or the list of strings, under these nested keys."""
    value = value_at(settings, *keys)
    items = value if isinstance(value, list) else [value]
    return [item for item in items if isinstance(item, str) and item]


def front_matter_has(text: str, pattern: str) -> bool:
    """Say whether a line of the front matter matches the pattern.

    It is not parsed as YAML, because the CLIs accept globs such as `**/*.ts` without quotes.
    """
    text = text.removeprefix("\ufeff").replace("\r\n", "\n")
    if not text.startswith("---"):
        return False
    # Imported here because the guard loads this module, and seldom needs the parser.
    from headwater_gate.base.markdown import FRONT_MATTER

    front_matter = FRONT_MATTER.match(text)
    return bool(front_matter and re.search(pattern, front_matter[1], re.MULTILINE))


def unknown_effort(settings: AgentSettings, levels: str) -> list[str]:
    """Return a problem if `effort` is not among the comma-separated levels."""
    if settings.effort in (None, *levels.split(", ")):
        return []
    return [f"{settings.kind} has no effort `{settings.effort}`: choose from {levels}."]
