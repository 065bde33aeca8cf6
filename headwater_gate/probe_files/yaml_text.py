"""Write YAML that formatters leave alone, and edit YAML without changing the user's layout."""

import re
import sys
from collections.abc import Mapping
from typing import Any

import yaml

from headwater_gate.base.errors import BadInput
from headwater_gate.probe_files.parse import clean_text, load_yaml

_ABSENT = object()


class _Dumper(yaml.SafeDumper):
    def increase_indent(self, flow: bool = False, indentless: bool = False) -> None:
        super().increase_indent(flow, indentless=False)

    def choose_scalar_style(self) -> str:
        style = super().choose_scalar_style()
        return '"' if style == "'" else style

    def ignore_aliases(self, data: object) -> bool:
        return True

    def represent_text(self, text: str) -> yaml.ScalarNode:
        if re.search("[\udc80-\udcff]", text):
            return self.represent_binary(text.encode(errors="surrogateescape"))
        return self.represent_str(text)


_Dumper.add_representer(str, _Dumper.represent_text)
# Editors read YAML 1.2, where hashes such as 1234e56 and 0123489 are numbers: quote them too.
_Dumper.add_implicit_resolver(
    "tag:yaml.org,2002:float", re.compile(r"[-+]?(0o)?[.\d]+([eE][-+]?\d+)?$"), "+-.0123456789"
)


def dump_yaml(content: Mapping[str, Any], *, flow: bool = False) -> str:
    return yaml.dump(
        content,
        Dumper=_Dumper,
        default_flow_style=flow,
        sort_keys=False,
        allow_unicode=True,
        width=sys.maxsize,
    )


def with_keys(content: bytes, file: str, keys: Mapping[str, Any]) -> bytes:
    """Return the file with top-level keys set, or removed by None. Nothing else changes."""
    old = load_yaml(clean_text(content, file), file)
    new = load_yaml(dump_yaml(keys), file)
    wanted = {
        key: value for key, value in (old | new).items() if value is not None or key not in keys
    }
    try:
        edited = _changed(content.decode(), (), old, wanted).encode()
        if load_yaml(clean_text(edited, file), file) == wanted:
            return edited
    except (BadInput, yaml.YAMLError, KeyError):
        pass
    cause = f"cannot change `{'`, `'.join(keys)}` here without changing something else"
    raise BadInput(cause, "write the value out, without an anchor or alias", file=file)


def _changed(text: str, path: tuple[str, ...], old: dict[str, Any], new: dict[str, Any]) -> str:
    """Edit the mapping at `path` from `old` to `new`, one key at a time."""
    for key in new | old:
        before, after = old.get(key, _ABSENT), new.get(key, _ABSENT)
        if before == after:
            continue
        if before and after and isinstance(before, dict) and isinstance(after, dict):
            text = _changed(text, (*path, key), before, after)
            continue
        # The C parser counts its positions in another way than Python strings do.
        mapping: Any = yaml.compose(text, yaml.SafeLoader)
        for part in path:
            mapping = _pairs(mapping)[part][1]
        if after is _ABSENT:
            text = _removed(text, mapping, key)
            continue
        text = _set(text, mapping, key, after)
    return text


def _set(text: str, mapping: yaml.MappingNode, key: str, value: object) -> str:
    """Replace a key's value in place, or add the key at the end of the mapping."""
    pairs = _pairs(mapping)
    first = mapping.value[0][0].start_mark
    new_line: str = ("\r\n" if "\r\n" in text else "\n") + " " * first.column
    if mapping.flow_style:
        entry = dump_yaml({key: value}, flow=True).strip()[1:-1]
    else:
        entry = dump_yaml({key: value}).rstrip("\n").replace("\n", new_line)
    if key in pairs:
        name, old = pairs[key]
        start, end = name.end_mark.index, _end(text, old)
        entry = entry.removeprefix(key)
        if entry.startswith(": ") and (gap := re.match(r" *: +(?=[^\s#])", text[start:end])):
            entry = gap[0] + entry[2:]
        return text[:start] + entry + text[end:]
    end = _end(text, mapping.value[-1][1])
    if mapping.flow_style:
        return f"{text[:end]}, {entry}{text[end:]}"
    end += len(re.split(r"[\r\n]", text[end:], maxsplit=1)[0])
    return text[:end] + new_line + entry + text[end:]


def _removed(text: str, mapping: yaml.MappingNode, key: str) -> str:
    name, value = _pairs(mapping)[key]
    before, after = text[: name.start_mark.index], text[_end(text, value) :]
    if not mapping.flow_style:
        return before.rstrip(" ") + after.partition("\n")[2]
    if name is mapping.value[0][0]:
        return before + after.lstrip().removeprefix(",").lstrip()
    return before.rstrip().removesuffix(",") + after


def _pairs(mapping: yaml.MappingNode) -> dict[str, tuple[yaml.Node, Any]]:
    return {key.value: (key, value) for key, value in mapping.value}


def _end(text: str, node: yaml.Node) -> int:
    """Return where a value ends. The parser's own end mark includes the comments after a block."""
    while isinstance(node, yaml.CollectionNode) and not node.flow_style:
        node = node.value[-1][1] if isinstance(node, yaml.MappingNode) else node.value[-1]
    return len(text[: node.end_mark.index].rstrip())
