"""Parse the bytes of a file in probes/ into a record, or raise an error that names the line."""

import json
import re
from collections import Counter
from typing import Any, TypeVar

import yaml
from pydantic import ValidationError

from headwater_gate.base.errors import BadInput
from headwater_gate.models.record import (
    FIXTURE_FORMAT,
    PROBES_FORMAT,
    RULES_FORMAT,
    Record,
    require_known_format,
)
from headwater_gate.models.rules import RulesFile
from headwater_gate.models.transcript import Fixture
from headwater_gate.probe_files.error_messages import explain

MEGABYTE = 2**20
LARGEST_FILE = 16 * MEGABYTE
MOST_ALIASED = MEGABYTE
DEEPEST_NESTING = 20

CONFLICT_MARKER = re.compile(r"^<{7}( |$)", re.MULTILINE)
_YAML_FIX = (
    "correct the YAML: use plain spaces, not tabs; "
    "text that starts with one of *!&@`% or holds `: ` needs quotes"
)

_NEWEST_FORMATS: dict[type[Record], int] = {Fixture: FIXTURE_FORMAT, RulesFile: RULES_FORMAT}

R = TypeVar("R", bound=Record)


class _Loader(yaml.CSafeLoader):
    """A YAML loader that rejects duplicate keys, and gives only the types that our models use."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen: dict[str, yaml.Node] = {}
        for key, _ in node.value:
            if (first := seen.setdefault(str(key.value), key)) is not key:
                problem = f"duplicate key `{key.value}`, first on line {first.start_mark.line + 1}"
                raise yaml.MarkedYAMLError(None, None, problem, key.start_mark, "keep one of them")
        return super().construct_mapping(node, deep)

    def construct_path(self, node: yaml.ScalarNode) -> str:
        """Read `!!binary`, which is how we write a path that is not UTF-8."""
        return self.construct_yaml_binary(node).decode(errors="surrogateescape")

    def construct_date(self, node: yaml.ScalarNode) -> str:
        """Keep `2026-01-31` as text, since no key holds a date."""
        return str(node.value)


_Loader.add_constructor("tag:yaml.org,2002:binary", _Loader.construct_path)
_Loader.add_constructor("tag:yaml.org,2002:timestamp", _Loader.construct_date)


def require_size(size: int, file: str) -> None:
    if size > LARGEST_FILE:
        limit = f"{LARGEST_FILE // MEGABYTE} MB"
        raise BadInput(f"this file is over the limit of {limit}", "make it smaller", file=file)


def clean_text(content: bytes, file: str) -> str:
    """Decode a file, and drop what editors change: byte order mark, CR and trailing space."""
    require_size(len(content), file)
    try:
        text = "\n".join(line.rstrip().decode() for line in content.splitlines())
    except UnicodeDecodeError as error:
        line = [line.rstrip() for line in content.splitlines()].index(error.object) + 1
        raise BadInput(
            "this is not UTF-8", "save the file as UTF-8", file=file, line=line
        ) from None
    if marker := CONFLICT_MARKER.search(text):
        line = text.count("\n", 0, marker.start()) + 1
        fix = "finish the merge, or indent the line if it is meant as text"
        raise BadInput("this is a conflict marker", fix, file=file, line=line)
    return text.removeprefix("\ufeff").rstrip("\n") + "\n"


def load_yaml(text: str, file: str) -> Any:
    try:
        _check_limits(text, file)
        return yaml.load(text, _Loader)
    except yaml.MarkedYAMLError as error:
        mark, start = error.problem_mark, error.context_mark
        line = min(mark.line + 1, text.count("\n")) if mark else None
        cause = str(error.problem)
        if start:
            cause += f" {error.context} that starts on line {start.line + 1}"
        raise BadInput(cause, error.note or _YAML_FIX, file=file, line=line) from None
    except yaml.reader.ReaderError as error:
        line = text.encode().count(b"\n", 0, error.position) + 1
        raise BadInput(error.reason, "save it as plain UTF-8", file=file, line=line) from None
    except (ValueError, LookupError) as error:
        raise BadInput(f"a value does not fit its type: {error}", _YAML_FIX, file=file) from None


def from_yaml(model: type[R], text: str, file: str) -> R:
    content = load_yaml(text, file)
    if isinstance(content, dict):
        # `agents:` with only comments below it counts as left out.
        content = {key: value for key, value in content.items() if value is not None}
    return _validated(model, content, text, file)


def from_json(model: type[R], text: str, file: str) -> R:
    def without_duplicates(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        if len(found := dict(pairs)) < len(pairs):
            load_yaml(text, file)  # JSON is YAML, whose reader knows the line.
            [(key, _)] = Counter(key for key, _ in pairs).most_common(1)
            raise ValueError(f"duplicate key `{key}`")
        return found

    fix = "correct the JSON, or restore the file from git"
    try:
        content = json.loads(text, object_pairs_hook=without_duplicates)
    except json.JSONDecodeError as error:
        raise BadInput(f"broken JSON: {error.msg}", fix, file=file, line=error.lineno) from None
    except (ValueError, RecursionError) as error:
        raise BadInput(f"broken JSON: {error}", fix, file=file) from None
    return _validated(model, content, text, file)


def _validated(model: type[R], content: object, text: str, file: str) -> R:
    require_known_format(content, _NEWEST_FORMATS.get(model, PROBES_FORMAT), file)
    try:
        return model.model_validate(content)
    except ValidationError as error:
        raise explain(error, model, text, file) from None


def _check_limits(text: str, file: str) -> None:
    """Reject YAML that is nested too deeply, or whose aliases expand to too much.

    This runs before loading, in which the first overflows the C stack and the second fills memory.
    """
    size_by_anchor: dict[str | None, int] = {}
    open_collections: list[tuple[str | None, int]] = []
    size = aliased = 0
    for event in yaml.parse(text, _Loader):
        if isinstance(event, yaml.ScalarEvent):
            size_by_anchor[event.anchor] = len(event.value) + 1
            size += size_by_anchor[event.anchor]
        elif isinstance(event, yaml.AliasEvent):
            size += size_by_anchor.get(event.anchor, 0)
            aliased += size_by_anchor.get(event.anchor, 0)
        elif isinstance(event, yaml.CollectionStartEvent):
            # An alias to a collection from inside that collection would expand without end.
            size_by_anchor[event.anchor] = MOST_ALIASED + 1
            open_collections.append((event.anchor, size))
            size += 1
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, size_before = open_collections.pop()
            size_by_anchor[anchor] = size - size_before
        if len(open_collections) > DEEPEST_NESTING or aliased > MOST_ALIASED:
            problem = f"aliases expand to more than {MOST_ALIASED // MEGABYTE} MB"
            if len(open_collections) > DEEPEST_NESTING:
                problem = f"this is nested more than {DEEPEST_NESTING} levels deep"
            line = event.start_mark.line + 1 if event.start_mark else None
            raise BadInput(problem, "simplify the file", file=file, line=line)
