"""JSON Schemas for editors. They lie beside gate.yml, so that finding them needs no address."""

import json
from pathlib import Path

from headwater_gate.base.files import write_atomically
from headwater_gate.base.probe import ProbeSettings
from headwater_gate.base.settings import Gate

GATE_SCHEMA, PROBE_SCHEMA = "gate.schema.json", "probe.schema.json"
GATE_MODELINE = f"# yaml-language-server: $schema={GATE_SCHEMA}"
PROBE_MODELINE = f"# yaml-language-server: $schema=../{PROBE_SCHEMA}"


def write_schemas(folder: Path) -> None:
    for name, model in ((GATE_SCHEMA, Gate), (PROBE_SCHEMA, ProbeSettings)):
        schema = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
        content = json.dumps(schema | model.model_json_schema(), indent=2)
        write_atomically(folder / name, f"{content}\n".encode())
