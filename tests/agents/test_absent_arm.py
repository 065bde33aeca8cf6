"""No real CLI is told anything in `absent`, though `corpus` lists none of what it loads."""

import json
import re

import pytest

from headwater_gate.agents.registry import AGENTS
from headwater_gate.models.config import AgentSettings
from tests.agents.test_real_clis import CLIS, KEY
from tests.support.model import MODEL_URL, ScriptedModel
from tests.support.tools import need, need_bubblewrap

NAMES = """AGENTS.md AGENTS.override.md CLAUDE.md GEMINI.md CONTEXT.md agents.md claude.md gemini.md
    Agents.md .claude/CLAUDE.md .claude/AGENTS.md .claude/rules/a.md
    .github/copilot-instructions.md .github/instructions/a.instructions.md"""
HELPERS = """.claude/agents/a.md .claude/commands/a.md .github/agents/a.agent.md .gemini/agents/a.md
    .opencode/agent/a.md .opencode/agents/b.md .opencode/command/a.md .opencode/skill/a/SKILL.md"""
SKILLS = ".agents .claude .codex .gemini .github .opencode"
PRIVATE = ["CLAUDE.local.md"]
PATHS = [
    folder + name
    for folder in ("", "web/")
    for name in (
        *NAMES.split(),
        *HELPERS.split(),
        *PRIVATE,
        *(f"{s}/skills/a/SKILL.md" for s in SKILLS.split()),
    )
]
# Reading a file is what makes a CLI load the instructions in its folder.
READS = {
    "claude": ("Read", "file_path", ""),
    "codex": ("exec_command", "cmd", "cat "),
    "gemini": ("read_file", "file_path", ""),
    "copilot": ("view", "path", ""),
    "opencode": ("read", "filePath", ""),
}


def marked(number, path):
    mark = f"told-{number}-mark"
    if path.endswith(".instructions.md"):
        return f"---\napplyTo: '**'\n---\n{mark}\n"
    return f"---\nname: {mark}\ndescription: {mark}\n---\n{mark}\n"


def told_in(arm, kind, project, folder, files):
    """The marked files whose text reached the model in one trial."""
    need(AGENTS[kind].PROGRAM)
    need("unshare")
    need_bubblewrap()
    agent = {"kind": kind, "model": CLIS[kind].model, "base_url": MODEL_URL, "timeout": 300}
    tier = {"agents": ["cli"], "arms": [arm], "trial_usd": 1, "budget_usd": 20}
    gate = {"format": 1, "version": 1, "corpus": ["NONE.md"], "agents": {"cli": agent}}
    probe = {"version": 1, "expect": {"form": "opened", "paths": ["web/app.txt"]}}
    project.commit(
        {
            **{path: marked(PATHS.index(path), path) for path in files},
            "web/app.txt": "APP-TEXT\n",
            "probes/gate.yml": json.dumps(gate | {"tiers": {"t": tier}}),
            "probes/look/probe.yml": json.dumps(probe),
            "probes/look/prompt.md": "MAINTASK: look around.\n",
        }
    )
    tool, argument, verb = READS[kind]
    read = {"calls": [{"name": tool, "args": {argument: f"{verb}/workspace/web/app.txt"}}]}
    script = {"threads": [{"match": "MAINTASK", "turns": [read, {"text": "done"}]}]}
    model = ScriptedModel(folder / "model", script)
    variable = AGENTS[kind].endpoint(AgentSettings(**agent), {}).key_variable
    prefix = model.prefix(**{variable: KEY})
    project.gate("run", "--tier", "t", "--out", folder / "out", prefix=prefix)
    sent = json.dumps(model.requests())
    assert "APP-TEXT" in sent
    return {PATHS[int(number)] for number in re.findall(r"told-(\d+)-mark", sent)}


@pytest.mark.parametrize("kind", CLIS)
def test_absent_is_told_nothing(kind, project, tmp_path):
    assert told_in("absent", kind, project, tmp_path, PATHS) == set()


@pytest.mark.parametrize("kind", CLIS)
def test_present_is_told_only_what_the_adapter_says(kind, project, tmp_path):
    # Without the files that take precedence, a CLI shows what it falls back on.
    first = {"claude": ["CLAUDE.md"], "opencode": ["AGENTS.md", "CLAUDE.md"]}.get(kind, [])
    files = [path for path in PATHS if path.rpartition("/")[2] not in first]
    told = told_in("present", kind, project, tmp_path, files)
    shared = {path: marked(0, path) for path in files if path.rpartition("/")[2] not in PRIVATE}
    auto_loaded = AGENTS[kind].auto_loaded_files(shared, shared.__getitem__)
    assert told - {*auto_loaded.always, *auto_loaded.on_demand} == set()
    assert set(auto_loaded.always) - told == set()
    assert told
