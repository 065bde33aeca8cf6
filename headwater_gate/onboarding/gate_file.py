"""The gate.yml that `init` writes. Its text is in gate.yml.j2."""

import json
import os
import re
from importlib.resources import files

from jinja2 import Environment, StrictUndefined

from headwater_gate.agents.registry import AGENTS, cloud_in_use
from headwater_gate.audit.discovery import SHIPPED, Discovery, literal
from headwater_gate.base.text import printable
from headwater_gate.compare.confirm import MOST_FRESH_PAIRS, MOST_SUSPECTS
from headwater_gate.compare.screen import MOST_RETEST_PAIRS
from headwater_gate.grade.verdicts import GRADER_VERSION
from headwater_gate.models.config import AgentSettings, CliKind, TestSettings
from headwater_gate.probe_files.schema import GATE_MODELINE

_MOST_CANDIDATES = 20
# Few real trials reach these limits. Lower ones would punish an agent that checks its work, since
# it would be stopped and graded half done.
_TRIAL_USD = 6
_MAX_TURNS = 150


def gate_text(found: Discovery, tests: TestSettings, about_tests: str, kind: CliKind) -> str:
    jinja = Environment(trim_blocks=True, keep_trailing_newline=True, undefined=StrictUndefined)
    jinja.filters["scalar"] = _yaml_scalar
    template = files(__package__).joinpath("gate.yml.j2").read_text(encoding="utf-8")
    left_out = [(path, why) for path, why in sorted(found.left_out.items()) if why != SHIPPED]
    return jinja.from_string(template).render(
        modeline=GATE_MODELINE,
        grader=GRADER_VERSION,
        patterns=found.patterns,
        shipped=SHIPPED,
        left_out=left_out,
        candidates=[literal(path) for path in found.candidates],
        most_candidates=_MOST_CANDIDATES,
        has_instructions=bool(found.files),
        tests=tests,
        about_tests=printable(" ".join(about_tests.split())),
        agent=kind,
        agent_settings=_agent_settings(kind),
        trial_usd=_TRIAL_USD,
        retests=2 * MOST_SUSPECTS * MOST_FRESH_PAIRS,
        screen_retests=2 * MOST_RETEST_PAIRS,
    )


def _yaml_scalar(text: str) -> str:
    """Quote text, unless it is plainly a path that YAML cannot take for a number or a keyword."""
    harmless_characters = re.fullmatch(r"[A-Za-z./][\w./*-]*", text, re.ASCII)
    looks_like_a_path = re.search(r"\.\D|/", text)
    if harmless_characters and looks_like_a_path:
        return text
    return json.dumps(text, ensure_ascii=not text.isprintable())


def _agent_settings(kind: CliKind) -> str:
    cli = AGENTS[kind]
    settings = [f"kind: {kind}"]
    model = cli.SUGGESTED_MODEL
    if cloud := cloud_in_use(cli, os.environ):
        settings.append(f"provider: {cloud}")
        # An account may not have the model that an alias stands for.
        if own_model := os.environ.get(cli.CLOUDS[cloud].model, "").strip():
            model = json.dumps(own_model)
    if model:
        settings.append(f"model: {model}")
    # Turns can be counted only if the model's traffic passes through our gateway.
    if not cli.endpoint(AgentSettings(kind=kind), {}).direct_hosts:
        settings.append(f"max_turns: {_MAX_TURNS}")
    return ", ".join(settings)
