"""Write JSON Schemas for editors. They go beside gate.yml, so that an editor needs no URL."""

import ast
import inspect
import json
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from typing import Any

from headwater_gate.base.files import write_atomically
from headwater_gate.models import config, probe
from headwater_gate.models.config import GateConfig
from headwater_gate.models.probe import ProbeSettings

GATE_SCHEMA, PROBE_SCHEMA = "gate.schema.json", "probe.schema.json"
GATE_MODELINE = f"# yaml-language-server: $schema={GATE_SCHEMA}"
PROBE_MODELINE = f"# yaml-language-server: $schema=../{PROBE_SCHEMA}"
_DIALECT = "https://json-schema.org/draft/2020-12/schema"


def write_schemas(folder: Path) -> None:
    for name, model in ((GATE_SCHEMA, GateConfig), (PROBE_SCHEMA, ProbeSettings)):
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
    for module in (config, probe):
        for node in ast.parse(inspect.getsource(module)).body:
            if isinstance(node, ast.ClassDef):
                yield from _docstrings_in(node)


def _docstrings_in(owner: ast.ClassDef) -> Iterator[tuple[str, str, str]]:
    for statements in pairwise(owner.body):
        match statements:
            case ast.AnnAssign(ast.Name(key)), ast.Expr(ast.Constant(str(text))):
                yield owner.name, key, inspect.cleandoc(text)
