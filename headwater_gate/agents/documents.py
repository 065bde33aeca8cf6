"""Which files are documents, and which belong to the product whatever their name."""

import posixpath
import re
from collections.abc import Collection
from urllib.parse import unquote

from headwater_gate.agents.registry import AGENTS
from headwater_gate.base.paths import join

_TEXT_ENDINGS = (".md", ".mdc", ".mdx", ".markdown", ".rst", ".txt", ".adoc")
_BUILD_INPUT = re.compile(r"requirements|constraints|cmake", re.IGNORECASE)
_PROJECT_DOCUMENT = re.compile(r"readme|change|history|licen[cs]e", re.IGNORECASE)
_DATA = re.compile(
    r"(.*[-_])?(fixtures?|snapshots?|test[-_]?data)_*|templates?([-_].*)?|scaffolds?"
    r"|vendor(ed)?|third[-_]?party|node_modules|assets|_?static|\{\{.*",
    re.IGNORECASE,
)
_EXAMPLES = re.compile(r"_?(examples?|samples?|demos?|starters?)", re.IGNORECASE)
_TESTS = re.compile(r"_*(tests?|specs?|e2e|evals?)_*", re.IGNORECASE)
_BUNDLED = {"data", "resources", "skills"}
_BARE_PATH = re.compile(r"[\w./%+-]+")
_ENCLOSED_PATH = re.compile(r"(?<=[<`(\"])[^<>`()\"#\n]+")


def is_document(path: str) -> bool:
    name = posixpath.basename(path)
    is_build_input = name.endswith(".txt") and _BUILD_INPUT.match(name)
    return name.lower().endswith(_TEXT_ENDINGS) and not is_build_input


def is_data(path: str) -> bool:
    """Say whether a file is neither a document nor code, such as YAML or one with no ending."""
    return posixpath.splitext(path)[1] in ("", ".json", ".toml", ".xml", ".yaml", ".yml")


def is_project_document(path: str) -> bool:
    """Say whether a file is a README, changelog or licence. Builds read these, in every arm."""
    return bool(_PROJECT_DOCUMENT.match(posixpath.basename(path)))


def documents_named_in(path: str, text: str, paths: Collection[str]) -> set[str]:
    """Return the documents that a text points to: by a link, in backticks or in plain words.

    An agent follows all three alike, from the text's own folder or from the top one.
    """
    found = set()
    for written in {*_BARE_PATH.findall(text), *_ENCLOSED_PATH.findall(text)}:
        name = unquote(written).strip().rstrip(".")
        if is_document(name):
            places = (join(posixpath.dirname(path), name), join(name.lstrip("/")))
            existing = [place for place in places if place in paths]
            found.update(existing[:1])
    return found


def shipped_in(path: str, paths: Collection[str]) -> str | None:
    """Return the folder of product code, an example or test data that a path belongs to, if any.

    A file in such a folder is no instruction to agents that work here, whatever its name.
    """
    parts = path.split("/")
    dot_index = next((index for index, part in enumerate(parts) if part.startswith(".")), None)
    folders = parts[:-1] if dot_index is None else parts[:dot_index]
    in_code = False
    for index, name in enumerate(folders):
        folder = "/".join(folders[: index + 1])
        if _DATA.fullmatch(name) or (in_code and name in _BUNDLED):
            return folder
        if any(f"{folder}/.{cli}-plugin/plugin.json" in paths for cli in AGENTS):
            return folder
        # examples/AGENTS.md is about the examples; examples/shop/AGENTS.md is part of one.
        holds_projects = _EXAMPLES.fullmatch(name) or (dot_index and _TESTS.fullmatch(name))
        if holds_projects and index + 1 < len(folders):
            last = index + 1 if dot_index is None else dot_index
            return "/".join(parts[: last + 1])
        if name == "src" or _TESTS.fullmatch(name) or f"{folder}/__init__.py" in paths:
            in_code = True
    if dot_index and in_code and "skills" in parts:
        return "/".join(parts[: dot_index + 1])
    return None
