"""What a transcript keeps of the final message: one short line, a list of paths, or neither."""

import re

from headwater_gate.models.transcript import Answer
from headwater_gate.shell.paths import LONGEST_PATH, PathResolver, names_file

LONGEST_LINE = 100
LONGEST_LIST = 200_000

_FENCE = re.compile(r"(?:```|~~~)[\w-]*")
_BULLET = re.compile(r"^(?:[-*+•]|\d+[.)])\s+")
_LINK = re.compile(r"\[[^\[\]]*\]\(([^()\s]+)\)")
_QUOTED = re.compile(r"([`\"'])(.+)\1")
_LINE_NUMBER = re.compile(r"(?::|#L)\d+(?:[-:]L?\d+)?$")
_PATH = re.compile(r"[\w@+=$~.()\[\]/ -]+")


def as_answer(text: str, workspace: str) -> Answer:
    """Reduce the final message to what can be graded without reading prose."""
    if len(text) > LONGEST_LIST:
        return Answer(prose=True)
    stripped = (line.strip() for line in text.splitlines())
    lines = [line for line in stripped if line and not _FENCE.fullmatch(line)]
    if not lines:
        return Answer()
    line = lines[0] if len(lines) == 1 and len(lines[0]) <= LONGEST_LINE else None
    paths = _paths(lines, PathResolver(workspace))
    return Answer(line=line, paths=paths, prose=line is None and paths is None)


def _paths(lines: list[str], workspace: PathResolver) -> tuple[str, ...] | None:
    """Return the paths that the lines list, or None if they hold anything else."""
    text = ",".join(_LINK.sub(r"\1", _BULLET.sub("", line)) for line in lines)
    if text.startswith("[") and text.endswith("]"):
        text = text[1:-1]
    items = [_path(item.strip()) for item in text.split(",") if item.strip()]
    found = [item for item in items if item]
    if len(found) < len(items) or not any("/" in item or names_file(item) for item in found):
        return None
    return tuple(sorted({workspace.name(item) for item in found}))


def _path(item: str) -> str | None:
    """Return one item of a list without its quotes and line number, or None if it is no path."""
    item = item.removesuffix(".").strip("*")
    quoted = _QUOTED.fullmatch(item)
    path = _LINE_NUMBER.sub("", quoted[2] if quoted else item)
    # Only quotes tell a name with a space from a sentence that ends in a name.
    if " " in path and not (quoted and names_file(path)):
        return None
    return path if len(path) <= LONGEST_PATH and _PATH.fullmatch(path) else None
