from pathlib import Path

import pytest

from headwater_gate.base.git import Repo
from headwater_gate.compare.schedule import planned_trials
from headwater_gate.models.config import GateConfig
from headwater_gate.models.transcript import Call
from headwater_gate.models.trial import Usage
from headwater_gate.probe_files.load import load_rules
from headwater_gate.sections.overview import build_overview
from headwater_gate.sections.price import carrying_price
from headwater_gate.shell.ran import shell_commands
from tests.support.stored_runs import made_trial, patched_probe, store
from tests.support.trials import make_plan

FILES = {
    "AGENTS.md": "# Tools\r\nUse **uv**,\r\nnever pip.\r\n\r\nMore\r\n----\r\n@docs/a.md docs/b.md",
    "CLAUDE.md": Path("AGENTS.md"),
    "docs/a.md": "Be brief.\n",
    "docs/b.md": "# Not an instruction file\n",
    "web/AGENTS.md": "# Web\nUse uv, never pip.\n",
    "web/a.ts": "",
    "probes/rules.yml": """\
format: 1
rules:
  no-pip: {version: 1, says: "Use uv, never pip.", never: {command: pip}}
  old: {version: 1, says: Be brief., never: {command: cat}, quarantined: Gone}
""",
}


def test_sections_follows_links_imports_and_nested_files_without_a_gate_file(project):
    project.write(FILES)
    result = project.gate_json("sections")
    keys = ("file", "heading", "line", "tokens", "rules", "loaded")
    assert [tuple(section[key] for key in keys) for section in result["sections"]] == [
        ("AGENTS.md", "Tools", 1, 9, ["no-pip"], "every_turn"),
        ("AGENTS.md", "More", 5, 8, [], "every_turn"),
        ("docs/a.md", "Be brief.", 1, 3, [], "every_turn"),
        ("web/AGENTS.md", "Web", 1, 7, ["no-pip"], "on_demand"),
    ]
    assert result["linked"] == [{"file": "docs/b.md", "tokens": 7}]


def test_the_price_is_one_cache_write_and_a_read_on_each_later_turn():
    agent = {"kind": "codex", "price": {"input": 2, "cached": 0.5, "output": 9}}
    gate = GateConfig(format=1, version=1, corpus=(), agents={"a": agent})
    assert carrying_price(gate, []).usd_per_task(1_000_000) == pytest.approx(2.5 + 35 * 0.5)


def test_runs_add_their_findings_for_today_s_version_of_a_rule_and_their_turns(project, tmp_path):
    project.write(FILES)
    probes = [patched_probe(f"pr-{number}") for number in range(12)]
    plan = make_plan(probes, 2, rules={"no-pip": load_rules(project.root)["no-pip"]})
    trials = []
    for key in planned_trials(plan):
        line = "uv add a" if key.arm == "present" else "pip install a"
        call = Call(line=1, tool="Bash", commands=shell_commands(line))
        trial = made_trial(plan, key, True, (call,), usage=Usage(turns=10))
        transcript = trial.transcript.model_copy(update={"has_commands": True})
        trials.append(trial.model_copy(update={"transcript": transcript}))
    folder = store(tmp_path / "run", plan, trials)

    overview = build_overview(Repo.find(project.root), [folder])
    [finding] = overview.as_json()["sections"][0]["findings"]
    assert finding == {"rule": "no-pip", "finding": "works", "agent": "sonnet", "control": "absent"}
    assert overview.price.turns == 10
    assert "no-pip: works" in "\n".join(overview.lines())

    bumped = FILES["probes/rules.yml"].replace("version: 1", "version: 2")
    project.write({"probes/rules.yml": bumped})
    overview = build_overview(Repo.find(project.root), [folder])
    assert "no-pip: not measured" in "\n".join(overview.lines())


def test_a_file_in_another_encoding_is_named(project):
    project.write({"web/AGENTS.md": "# Café\n"})
    (project.root / "AGENTS.md").write_bytes("# A\n# B\n".encode("utf-16"))
    notes = [
        line for line in build_overview(Repo.find(project.root), []).lines() if "UTF-8" in line
    ]
    assert [note.split()[0] for note in notes] == ["AGENTS.md"]
