"""Write probes, rules, fixtures and settings. Nothing is written that would not load again."""

import json
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from headwater_gate.base.errors import BadInput
from headwater_gate.base.files import remove_tree, write_atomically
from headwater_gate.base.git import PROBES_DIR
from headwater_gate.models.config import TestSettings
from headwater_gate.models.probe import Probe
from headwater_gate.models.record import PROBES_FORMAT, RULES_FORMAT, Record
from headwater_gate.models.rules import Rule
from headwater_gate.models.transcript import Fixture, VerdictName
from headwater_gate.probe_files.layout import RULES_FILE, ProbeFiles, require_name
from headwater_gate.probe_files.load import (
    find_gate,
    find_probe,
    find_rules,
    read_fixture,
    read_gate,
    read_probe,
    read_rules,
    working_reader,
)
from headwater_gate.probe_files.parse import CONFLICT_MARKER, clean_text, load_yaml
from headwater_gate.probe_files.schema import (
    PROBE_MODELINE,
    PROBE_SCHEMA,
    RULES_MODELINE,
    RULES_SCHEMA,
)
from headwater_gate.probe_files.yaml_text import dump_yaml, with_keys

# No probe type grades these. They are large, and hold the agent's own text.
_ONLY_FOR_RULES: dict[str, Any] = {
    "has_commands": True,
    "added": True,
    "tree_checks": True,
    "calls": {"__all__": {"commands"}},
}


def write_probe(root: Path, probe: Probe, fixtures: Mapping[str, Fixture]) -> None:
    """Create a probe's folder. It appears whole or not at all."""
    folder = f"{PROBES_DIR}/{probe.id}"
    if (root / folder).exists():
        raise BadInput("this folder already exists", "choose another id", file=folder)
    variants = ["", *(f"-{number:02}" for number in range(2, len(probe.prompts) + 1))]
    prompts = tuple(f"{folder}/prompt{variant}.md" for variant in variants)
    files = ProbeFiles(probe.id, f"{folder}/probe.yml", prompts, {})
    modeline = f"{PROBE_MODELINE}\n" if (root / PROBES_DIR / PROBE_SCHEMA).exists() else ""
    contents = {files.settings: (modeline + _settings_text(probe)).encode()}
    for path, text in zip(prompts, probe.prompts, strict=True):
        contents[path] = _prompt_file(text, path)
    read_probe(files, contents.__getitem__)
    for name, fixture in fixtures.items():
        path = _fixture_path(probe.id, name)
        contents[path] = _fixture_file(fixture, path)
    partial = root / PROBES_DIR / f".{probe.id}.partial"
    remove_tree(partial)  # A killed command may have left it.
    try:
        for path, content in contents.items():
            write_atomically(partial / path.removeprefix(f"{folder}/"), content)
        partial.rename(root / folder)
    finally:
        remove_tree(partial)


def update_probe(root: Path, probe_id: str, **keys: object) -> None:
    """Set top-level keys of probe.yml to records or plain values; None removes a key."""
    files, read = find_probe(root, probe_id), working_reader(root)
    read_probe(files, read)
    plain = {key: _plain(value) for key, value in keys.items()}
    content = with_keys(read(files.settings), files.settings, plain)
    read_probe(files, lambda path: content if path == files.settings else read(path))
    write_atomically(root / files.settings, content)


def update_gate(root: Path, **keys: object) -> None:
    path = find_gate(root)
    content = with_keys(working_reader(root)(path), path, keys)
    read_gate(path, lambda _: content)
    write_atomically(root / path, content)


def add_rules(root: Path, rules: Mapping[str, Rule]) -> str:
    """Add rules at the end of rules.yml, or create that file. Return its path."""
    added = {name: _plain(rule) for name, rule in rules.items()}
    if path := find_rules(root):
        content, written = _rules_as_written(root, path)
        if taken := sorted(written.keys() & added):
            raise BadInput(f"there is already a rule `{taken[0]}`", "choose another id", file=path)
        content = with_keys(content, path, {"rules": written | added})
    else:
        path = RULES_FILE
        modeline = f"{RULES_MODELINE}\n" if (root / PROBES_DIR / RULES_SCHEMA).exists() else ""
        content = (modeline + dump_yaml({"format": RULES_FORMAT, "rules": added})).encode()
    _write_rules(root, path, content)
    return path


def update_rule(root: Path, name: str, **keys: object) -> None:
    """Set keys of a rule that exists to records or plain values; None removes a key."""
    path = find_rules(root)
    assert path
    content, written = _rules_as_written(root, path)
    rule = dict(written[name])
    for key, value in keys.items():
        if value is None:
            rule.pop(key, None)
        else:
            rule[key] = _plain(value)
    _write_rules(root, path, with_keys(content, path, {"rules": written | {name: rule}}))


def write_prompt(root: Path, probe_id: str, text: str) -> None:
    path = find_probe(root, probe_id).prompts[0]
    write_atomically(root / path, _prompt_file(text, path))


def write_fixture(root: Path, probe_id: str, name: str, fixture: Fixture) -> str:
    """Write a fixture, replacing any of that name. Return its path in the repository."""
    path = find_probe(root, probe_id).fixtures.get(name) or _fixture_path(probe_id, name)
    write_atomically(root / path, _fixture_file(fixture, path))
    return path


def set_verdict(root: Path, probe_id: str, name: str, verdict: VerdictName) -> None:
    """Change a fixture's recorded verdict, and keep the layout of its JSON."""
    path = find_probe(root, probe_id).fixtures[name]
    content = working_reader(root)(path)
    # Nothing in a transcript has this key and such a value.
    recorded = re.compile(rb'("verdict"\s*:\s*")(?:pass|fail|refused)"')
    write_atomically(root / path, recorded.sub(rb'\g<1>%s"' % verdict.encode(), content))


def _rules_as_written(root: Path, path: str) -> tuple[bytes, dict[str, Any]]:
    """Return a valid rules.yml's bytes, and its rules as plain values without defaults."""
    content = working_reader(root)(path)
    read_rules(path, lambda _: content)
    return content, load_yaml(clean_text(content, path), path).get("rules") or {}


def _write_rules(root: Path, path: str, content: bytes) -> None:
    read_rules(path, lambda _: content)
    write_atomically(root / path, content)


def _plain(value: object) -> object:
    if isinstance(value, TestSettings):
        return value.model_dump(exclude_unset=True)  # Even a default overrides gate.yml.
    return value.model_dump(exclude_defaults=True) if isinstance(value, Record) else value


def _settings_text(probe: Probe) -> str:
    own = probe.model_dump(exclude_defaults=True, exclude={"id", "prompts"})
    content = {"format": PROBES_FORMAT, "version": probe.version, "category": probe.category, **own}
    if probe.tests:
        content["tests"] = _plain(probe.tests)
    return dump_yaml(content)


def _prompt_file(text: str, path: str) -> bytes:
    quoted = CONFLICT_MARKER.sub(r" \g<0>", text)  # An issue may be about a conflict.
    return clean_text(quoted.encode(errors="replace"), path).lstrip("\n").encode()


def _fixture_path(probe_id: str, name: str) -> str:
    require_name(name)
    return f"{PROBES_DIR}/{probe_id}/fixtures/{name}.json"


def _fixture_file(fixture: Fixture, path: str) -> bytes:
    kept = fixture.model_dump(exclude={"transcript": _ONLY_FOR_RULES})
    content = f"{json.dumps(kept, indent=2)}\n".encode()
    read_fixture(path, lambda _: content)
    return content
