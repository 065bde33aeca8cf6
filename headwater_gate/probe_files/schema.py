"""Write JSON Schemas for editors. They go beside gate.yml, so that an editor needs no URL."""

import ast
import inspect
import json
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from typing import Any

from headwater_gate.base.files import write_atomically
from headwater_gate.models import config, probe, rules
from headwater_gate.models.config import GateConfig
from headwater_gate.models.probe import ProbeSettings
from headwater_gate.models.record import Record
from headwater_gate.models.rules import RulesFile

GATE_SCHEMA, PROBE_SCHEMA = "gate.schema.json", "probe.schema.json"
RULES_SCHEMA = "rules.schema.json"
RULES_MODELINE = f"# yaml-language-server: $schema={RULES_SCHEMA}"
GATE_MODELINE = f"# yaml-language-server: $schema={GATE_SCHEMA}"
PROBE_MODELINE = f"# yaml-language-server: $schema=../{PROBE_SCHEMA}"
_DIALECT = "https://json-schema.org/draft/2020-12/schema"
_MODELS: dict[str, type[Record]] = {
    GATE_SCHEMA: GateConfig,
    PROBE_SCHEMA: ProbeSettings,
    RULES_SCHEMA: RulesFile,
}


def write_schemas(folder: Path) -> None:
    for name, model in _MODELS.items():
        schema: dict[str, Any] = {"$schema": _DIALECT} | model.model_json_schema()
        shapes = {model.__name__: schema, **schema["$defs"]}
        for owner, key, text in _attribute_docstrings():
            if owner in shapes:
                shapes[owner]["properties"][key]["description"] = text
        content = json.dumps(schema, indent=2, sort_keys=True)
        write_atomically(folder / name, f"{content}\n".encode())


def _attribute_docstrings() -> Iterator[tuple[str, str, str]]:
    """Yield the class, key and docstring of each documented setting.

    Pydantic can read these itself, but only at import, which would slow every commit.
    """
    for module in (config, probe, rules):
        for node in ast.parse(inspect.getsource(module)).body:
            if isinstance(node, ast.ClassDef):
                yield from _docstrings_in(node, getattr(module, node.name))


def _docstrings_in(owner: ast.ClassDef, model: type) -> Iterator[tuple[str, str, str]]:
    fields = getattr(model, "model_fields", {})
    for statements in pairwise(owner.body):
        match statements:
            case ast.AnnAssign(ast.Name(key)), ast.Expr(ast.Constant(str(text))):
                alias = fields[key].alias if key in fields else None
                yield owner.name, alias or key, inspect.cleandoc(text)
