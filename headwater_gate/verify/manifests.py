"""Read, compare and edit the settings in a manifest, such as pyproject.toml or package.json."""

import configparser
import io
import json
from typing import Any

import tomlkit
from tomlkit.exceptions import ParseError, TOMLKitError

from headwater_gate.environments.commit_files import dig
from headwater_gate.environments.runners.interface import Key, Manifest
from headwater_gate.workspace.trees import File

SYNTAX_ERRORS = (json.JSONDecodeError, ParseError)
"""The test runner cannot read such a file either."""
UNREADABLE = (ValueError, TypeError, RecursionError, TOMLKitError, configparser.Error)
"""We cannot read or edit the file, though the test runner might read it."""


def parse(path: str, file: File | None) -> Manifest:
    """A manifest's content. A missing file reads as empty."""
    if file is None:
        return {}
    text = file.content.decode("utf-8-sig")
    if path.endswith(".toml"):
        return tomlkit.parse(text).unwrap()
    if path.endswith(".json"):
        content: Manifest = json.loads(text)
        return content
    parser = _ini_parser()
    parser.read_string(text)
    return {name: dict(parser[name]) for name in parser.sections()}


def serialise(path: str, content: Manifest) -> File:
    if path.endswith(".toml"):
        return File(tomlkit.dumps(content).encode())
    if path.endswith(".json"):
        return File(json.dumps(content).encode())
    parser, text = _ini_parser(), io.StringIO()
    parser.read_dict(content)
    parser.write(text)
    return File(text.getvalue().encode())


def value_at(content: Manifest, key: Key) -> Any:
    """The value under a key, or None."""
    parent = dig(content, *key[:-1])
    return parent.get(key[-1]) if isinstance(parent, dict) else None


def set_value(content: Manifest, key: Key, value: Any) -> None:
    """Put a value under a key. None removes the key."""
    for part in key[:-1]:
        if part not in content:
            content[part] = {}
        content = content[part]
    if value is None:
        del content[key[-1]]
    else:
        content[key[-1]] = value


def _ini_parser() -> configparser.RawConfigParser:
    parser = configparser.RawConfigParser()
    # Keys keep their letter case.
    parser.optionxform = str  # type: ignore[assignment, method-assign]
    return parser
