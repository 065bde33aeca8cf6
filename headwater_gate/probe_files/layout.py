"""The role of each file in probes/. Letter case, and `.yaml` for `.yml`, make no difference."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from headwater_gate.base.errors import BadInput
from headwater_gate.base.git import PROBES_DIR

GATE_FILE = f"{PROBES_DIR}/gate.yml"
RULES_FILE = f"{PROBES_DIR}/rules.yml"
RULE_PREFIX = "rule:"
"""Put before a rule's id, it tells the rule from a probe with the same id."""

_GATE = re.compile(rf"{PROBES_DIR}/(?i:gate\.ya?ml)")
_RULES = re.compile(rf"{PROBES_DIR}/(?i:rules\.ya?ml)")
_SETTINGS = re.compile(r"probe\.ya?ml", re.IGNORECASE)
_PROMPT = re.compile(r"prompt(|-[^/]+)\.md", re.IGNORECASE)
_FIXTURE = re.compile(r"fixtures/([^/.][^/]*)\.json", re.IGNORECASE)
_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9._-]{0,99}")


class ProbeFiles(NamedTuple):
    id: str
    settings: str
    prompts: tuple[str, ...]
    fixtures: dict[str, str]


def probe_of(path: str) -> str:
    """Return the name of the folder in probes/ that holds a path, or "" if there is none."""
    _, name, *below = path.split("/", 2)
    return name if below else ""


def by_folder(paths: Iterable[str]) -> dict[str, list[str]]:
    """Group paths by probe. Hidden folders, such as that of a half-written probe, are left out."""
    folders: dict[str, list[str]] = {}
    for path in sorted(paths):
        if (name := probe_of(path)) and not name.startswith("."):
            folders.setdefault(name, []).append(path)
    return folders


def is_gate(path: str) -> bool:
    return bool(_GATE.fullmatch(path))


def gate_file(paths: Iterable[str]) -> str | None:
    return _matching(_GATE, "", paths).get("")


def is_rules_file(path: str) -> bool:
    return bool(_RULES.fullmatch(path))


def rules_file(paths: Iterable[str]) -> str | None:
    return _matching(_RULES, "", paths).get("")


def probe_files(probe_id: str, paths: list[str]) -> ProbeFiles | None:
    """Sort a folder's files by role. Return None if it holds neither probe.yml nor a prompt."""
    folder = f"{PROBES_DIR}/{probe_id}/"
    settings = _matching(_SETTINGS, folder, paths).get("")
    prompts = _matching(_PROMPT, folder, paths)
    if not settings and not prompts:
        if nested := [path for path in paths if _SETTINGS.fullmatch(path.rpartition("/")[2])]:
            fix = f"move its folder directly under {PROBES_DIR}/"
            raise BadInput(
                "this probe is in a subfolder, where it is never run", fix, file=nested[0]
            )
        return None
    require_name(probe_id, folder)
    if not settings:
        raise BadInput("this probe has a prompt but no probe.yml", "write one", file=folder)
    if "" not in prompts:
        raise BadInput("this probe has no prompt.md", "write the agent's task in it", file=folder)
    variants = tuple(prompts[name] for name in sorted(prompts))
    return ProbeFiles(probe_id, settings, variants, _matching(_FIXTURE, folder, paths))


def require_name(name: str, file: str | None = None) -> None:
    if not _NAME.fullmatch(name):
        raise BadInput(
            f"{name!r} cannot be a name",
            "use up to 100 of a-z, A-Z, 0-9, `.`, `_` and `-`, starting with a letter or digit",
            file=file,
        )


def _matching(pattern: re.Pattern[str], folder: str, paths: Iterable[str]) -> dict[str, str]:
    """Return the matching paths in a folder, each under the text of the pattern's group."""
    found: dict[str, str] = {}
    for path in sorted(paths):
        if match := pattern.fullmatch(path, len(folder)):
            other = found.setdefault("".join(match.groups()), path)
            if other != path:
                raise BadInput(
                    f"{other} has the same role", "remove one of the two files", file=path
                )
    return found
