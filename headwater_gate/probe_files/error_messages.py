"""Turn pydantic's errors into messages that name the line, the key and the fix."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from difflib import get_close_matches
from typing import Any, NamedTuple, cast

import yaml
from pydantic import ValidationError

from headwater_gate.base.errors import BadInput
from headwater_gate.models.record import Record

Location = Sequence[str | int]

_UNKNOWN_KEY = ("extra_forbidden", "unexpected_keyword_argument")
_EXPECTED_VALUES = {
    "tuple_type": "a list, such as [one, two]",
    "frozen_set_type": "a list, such as [one, two]",
    "dict_type": "keys with values, such as {key: value}",
    "model_type": "keys with values, such as {key: value}",
    "model_attributes_type": "keys with values, such as {key: value}",
    "dataclass_type": "keys with values, such as {key: value}",
    "string_type": "text",
    "int_type": "a whole number, without quotes",
    "float_type": "a number, without quotes or unit",
    "too_short": "a list that is not empty",
    "string_too_short": "text that is not empty",
}


class Place(NamedTuple):
    line: int
    keys: str
    """Dotted, as in `tiers.pr.agents`."""
    spelling: str | None
    """The value as it is written in the file. None for a list or a mapping."""


def locate(text: str, location: Location) -> Place:
    """Find a key or a list item in YAML or JSON text, or else its nearest parent.

    Parts of `location` that the file does not have, such as pydantic's union tags, are skipped.
    """
    node = key = None
    with suppress(yaml.YAMLError):  # Not quite all JSON is YAML.
        node = yaml.compose(text, yaml.CSafeLoader)
    line, keys = 0, []
    for part in location:
        if isinstance(node, yaml.MappingNode) and (pair := _pair(node, part)):
            key, node = pair
            line = key.start_mark.line
            keys.append(key.value)
        elif isinstance(node, yaml.SequenceNode) and (item := _item(node, part)):
            node, line = item, item.start_mark.line
    shown = key if "[key]" in location else node
    spelling = shown.value if isinstance(shown, yaml.ScalarNode) else None
    return Place(line + 1, ".".join(keys), spelling)


def nearest(word: object, known: Iterable[str]) -> str:
    """Suggest the known name that is closest to a misspelt one, or else list them all."""
    names = sorted(known)
    close = get_close_matches(str(word).lower(), names, n=1)
    return f"did you mean `{close[0]}`?" if close else f"use one of: {', '.join(names)}"


def explain(error: ValidationError, model: type[Record], text: str, file: str) -> BadInput:
    """Describe the most useful of pydantic's errors."""
    # A misspelt key is also a missing one, so unknown keys come first. Then the deepest error.
    first = min(error.errors(), key=lambda e: (e["type"] not in _UNKNOWN_KEY, -len(e["loc"])))
    location = (*first["loc"], "form") if first["type"] == "union_tag_invalid" else first["loc"]
    place = locate(text, location)
    cause, fix = _cause_and_fix(first, place, model)
    return BadInput(cause, fix, file=file, line=place.line)


def _cause_and_fix(error: Mapping[str, Any], place: Place, model: type[Record]) -> tuple[str, str]:
    kind, value, context = error["type"], error["input"], error.get("ctx", {})
    subject = f"`{place.keys}`" if place.keys else "this file"
    if kind in _UNKNOWN_KEY:
        *parents, key = error["loc"]
        return f"unknown key {subject}", nearest(key, _known_keys(model, parents))
    if kind in ("missing", "union_tag_not_found"):
        key = error["loc"][-1] if kind == "missing" else "form"
        return f"{subject} lacks the key `{key}`", "add it"
    if kind in ("literal_error", "union_tag_invalid"):
        listed = (context.get("expected") or context["expected_tags"]).replace(" or ", ", ")
        choices = listed.replace("'", "").split(", ")
        return f"{subject} cannot be `{place.spelling}`", nearest(place.spelling, choices)
    if kind in ("string_type", "invalid_key") and place.spelling:
        read_as = "a number" if type(value) in (int, float) else "true, false or null"
        cause = f"{subject} needs text, but YAML reads `{place.spelling}` as {read_as}"
        if place.keys == "quarantined":  # In quotes, "false" would retire the probe.
            return cause, "write the reason, or remove the key to keep the probe in use"
        return cause, f'put it in quotes: "{place.spelling}"'
    if kind in _EXPECTED_VALUES:
        return f"{subject} has the wrong kind of value", f"write {_EXPECTED_VALUES[kind]}"
    reason = str(context.get("error") or error["msg"])
    return f"{subject}: {reason[0].lower()}{reason[1:]}", "correct it"


def _known_keys(model: type[Record], location: Location) -> list[str]:
    """Return the keys that are allowed at a location, by walking the model's JSON Schema."""
    schema = model.model_json_schema()

    def resolved(node: dict[str, Any]) -> Any:
        node = node.get("anyOf", [node])[0]
        return schema["$defs"][node["$ref"].rpartition("/")[2]] if "$ref" in node else node

    node = schema
    for part in location:
        if "discriminator" in node:
            node = resolved({"$ref": node["discriminator"]["mapping"][part]})
        elif "properties" in node:
            node = resolved(node["properties"][part])
        else:
            [entry] = node.get("patternProperties", {}).values() or [node["items"]]
            node = resolved(entry)
    return list(node["properties"])


def _pair(node: yaml.MappingNode, part: str | int) -> tuple[yaml.Node, yaml.Node] | None:
    """Find a key and its value. Pydantic reports a key such as `no` as a number."""
    for key, value in node.value:
        is_text = key.tag.endswith(":str")
        if key.value == part or not (is_text or isinstance(part, str)):
            return key, value
    return None


def _item(node: yaml.SequenceNode, part: str | int) -> yaml.Node | None:
    """Find a list item by its position or by its text."""
    for position, item in enumerate(node.value):
        if part in (position, item.value):
            return cast(yaml.Node, item)
    return None
