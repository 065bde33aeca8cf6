"""Choose the installed Node that suits a project."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from headwater_gate.environments.commit_files import CommitFiles, dig
from headwater_gate.environments.toolchains.commands import tool_output

_PIN_FILES = (".nvmrc", ".node-version", ".tool-versions")
# Where version managers and GitHub's runners keep releases: a variable, its default, a pattern.
_INSTALL_FOLDERS = (
    ("NVM_DIR", "~/.nvm", "versions/node/*/bin/node"),
    ("FNM_DIR", "~/.local/share/fnm", "node-versions/*/installation/bin/node"),
    ("VOLTA_HOME", "~/.volta", "tools/image/node/*/bin/node"),
    ("ASDF_DATA_DIR", "~/.asdf", "installs/nodejs/*/bin/node"),
    ("MISE_DATA_DIR", "~/.local/share/mise", "installs/node/*/bin/node"),
    ("RUNNER_TOOL_CACHE", "/opt/hostedtoolcache", "node/*/*/bin/node"),
)

Version = tuple[int, ...]


class Node(NamedTuple):
    program: Path
    missing: str | None = None
    """What the project asks for, if no such Node is installed and this one stands in."""


class _Wanted(NamedTuple):
    version: Version
    or_later: bool
    source: str

    def allows(self, version: Version) -> bool:
        return version >= self.version if self.or_later else version[0] == self.version[0]


def node_for(project: CommitFiles, directory: str) -> Node:
    """The Node on PATH if it suits the project, or else the newest installed one that does."""
    default = Path(tool_output("node", "-p", "process.execPath")).resolve()
    wanted = _wanted(project, directory)
    if not wanted or wanted.allows(_version_of(default)):
        return Node(default)
    suitable = [node for node in _installed() if wanted.allows(_version_of(node))]
    if suitable:
        return Node(max(suitable, key=_version_of))
    asked = ".".join(map(str, wanted.version)) + (" or later" if wanted.or_later else "")
    used = tool_output(str(default), "--version")
    return Node(default, f"{wanted.source} asks for Node {asked}, but only {used} is installed")


def _wanted(project: CommitFiles, directory: str) -> _Wanted | None:
    """The major release that the project pins, or else the lowest version that it allows."""
    for name in _PIN_FILES:
        text = project.text(project.nearest(directory, name) or ".", name)
        if pinned := re.search(r"^\s*(?:node(?:js)? +)?v?(\d+)", text, re.MULTILINE):
            return _Wanted((int(pinned[1]),), False, name)
    manifest = project.manifest(directory, "package.json")
    if pinned := re.match(r"\d+", str(dig(manifest, "volta", "node"))):
        return _Wanted((int(pinned[0]),), False, "package.json")
    ranges = str(dig(manifest, "engines", "node")).split("||")
    lower_bounds = [_numbers(text) for text in ranges if not text.strip().startswith("<")]
    lowest = min(lower_bounds, default=())
    return _Wanted(lowest, True, "package.json") if lowest else None


def _installed() -> Iterator[Path]:
    for variable, default, pattern in _INSTALL_FOLDERS:
        folder = Path(os.environ.get(variable) or default).expanduser()
        yield from (node.resolve() for node in folder.glob(pattern))


def _version_of(node: Path) -> Version:
    return _numbers(tool_output(str(node), "--version"))


def _numbers(text: str) -> Version:
    found = re.search(r"\d+(\.\d+)*", text)
    return tuple(map(int, found[0].split("."))) if found else ()
