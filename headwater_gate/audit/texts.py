"""The instruction files that hold prose, and the work that each one applies to."""

import posixpath
import re
from typing import NamedTuple

from headwater_gate.agents.documents import is_document
from headwater_gate.agents.imports import imports_in
from headwater_gate.agents.instructions import may_import
from headwater_gate.agents.registry import INSTRUCTION_NAMES, MAIN_FILES
from headwater_gate.audit.checkout import Checkout
from headwater_gate.audit.discovery import INSTRUCTIONS, discover, members
from headwater_gate.audit.loading import loaded_by_each_cli
from headwater_gate.base.markdown import FRONT_MATTER, is_markdown
from headwater_gate.models.config import CliKind, GateConfig

_RULES_FILE = re.compile(r"(^|/)\.\w+/(rules|steering)/|(^|/)\.\w+rules(/|$)|instructions\.md$")
_SETTINGS_FOLDER = re.compile(r"(^|/)\.[^/]+(/(rules|steering|instructions)(/.*)?)?$")
# Front matter is often not valid YAML, as in `globs: *.ts`, and the tools accept it all the same.
_PATHS_KEY = re.compile(r"^(?:paths|globs|applyTo|fileMatchPattern):(.*(?:\n[ \t-].*)*)", re.M)
_GLOB = re.compile(r"(?:\{[^}]*\}|[^\s,\"'\[\]])+")
_ALWAYS = re.compile(r"^alwaysApply: *true", re.M)
_ON_REQUEST = re.compile(r"^alwaysApply: *false|^(inclusion|trigger): *(manual|model_dec)", re.M)


class Reach(NamedTuple):
    """The files that an instruction file is about."""

    folder: str = ""
    """The folder that a nested file covers. It is empty for the whole repository."""
    patterns: tuple[str, ...] = ()
    """The patterns that its front matter limits it to."""


class InstructionText(NamedTuple):
    path: str
    text: str
    reach: Reach | None
    """None for a file that applies only when it is called on, such as a skill or a topic guide."""
    always_loaded_by: tuple[CliKind, ...]


def instruction_texts(checkout: Checkout, gate: GateConfig | None) -> list[InstructionText]:
    """Return each file once, under its real path, with the most widely loaded ones first."""
    names: list[str] = []
    for path in members(checkout, gate.corpus) if gate else discover(checkout).files:
        names += checkout.expand_link(path)
    reaches = _reaches(checkout, names)
    loaded_by: dict[str | None, set[CliKind]] = {}
    for load in loaded_by_each_cli(checkout, names, gate):
        for path in load.files:
            loaded_by.setdefault(checkout.real(path), set()).add(load.kind)

    texts = []
    for real in {checkout.real(name) for name in names} | reaches.keys():
        if real and (is_document(real) or is_markdown(real)) and checkout.content(real):
            text = checkout.content(real).decode(errors="surrogateescape")
            kinds = tuple(sorted(loaded_by.get(real, ())))
            reach = reaches.get(real, Reach() if kinds else None)
            texts.append(InstructionText(real, text, reach, kinds))
    return sorted(texts, key=_importance)


def _importance(file: InstructionText) -> tuple[bool, bool, bool, int, str]:
    is_main = file.path in MAIN_FILES
    return not file.reach, file.reach != Reach(), not is_main, file.path.count("/"), file.path


def _reaches(checkout: Checkout, names: list[str]) -> dict[str, Reach]:
    """Return the reach of each file that applies unasked. An import has its importer's reach."""
    starts = [(name, reach) for name in names if (reach := _reach(name, checkout.text(name)))]
    reaches: dict[str, Reach] = {}
    # A file that is reached in two ways gets the wider reach, since that one comes first.
    for start, reach in sorted(starts, key=lambda pair: pair[1]):
        pending = [start]
        for path in pending:
            real = checkout.real(path)
            if real and real in checkout.files and real not in reaches:
                reaches[real] = reach
                if may_import(path):
                    pending += [target for _, target in imports_in(path, checkout.text(path))]
    return reaches


def _reach(path: str, text: str) -> Reach | None:
    is_named = posixpath.basename(path) in INSTRUCTION_NAMES or INSTRUCTIONS.search(path)
    if "/skills/" in f"/{path}" or not (is_named or _RULES_FILE.search(path)):
        return None
    folder = _SETTINGS_FOLDER.sub("", posixpath.dirname(path))
    front = found[1] if (found := FRONT_MATTER.match(text)) else ""
    listed = _PATHS_KEY.search(front)
    globs = [glob for glob in _GLOB.findall(listed[1]) if glob != "-"] if listed else []
    if _ALWAYS.search(front) or {"*", "**", "**/*"} & set(globs):
        return Reach(folder)
    if not globs and (path.endswith((".mdc", ".instructions.md")) or _ON_REQUEST.search(front)):
        return None
    return Reach(folder, tuple(pattern for glob in globs for pattern in _without_braces(glob)))


def _without_braces(glob: str) -> list[str]:
    """Spell out `*.{ts,tsx}`, since gitignore patterns have no braces."""
    if not (braces := re.search(r"\{([^{}]*)\}", glob)):
        return [glob]
    patterns = []
    for choice in braces[1].split(","):
        patterns += _without_braces(glob.replace(braces[0], choice.strip(), 1))
    return patterns
