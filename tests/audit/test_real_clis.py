"""What `audit` says of byte order marks, UTF-16 and Codex's limit is what the real CLIs do."""

import json
import subprocess

import pytest

from headwater_gate.agents.interface import LaunchOptions
from headwater_gate.agents.registry import AGENTS
from headwater_gate.audit.checks import audit
from headwater_gate.base.git import Repo
from headwater_gate.models.config import AgentSettings, Arm
from tests.agents.test_real_clis import CLIS
from tests.audit.test_checks import skill
from tests.support.model import MODEL_URL, ScriptedModel
from tests.support.repos import Project
from tests.support.tools import need


def skills(folder):
    """Each file with the text that shows its arrival."""
    for encoding in ("utf-8", "utf-8-sig", "utf-16"):
        name = f"in-{encoding}-mark"
        content = skill(name).replace("\n", "\r\n").encode(encoding)
        yield f"{folder}/skills/{name}/SKILL.md", (content, name)


FILES = {
    "codex": {
        **dict(skills(".agents")),
        ".codex/config.toml": ("project_doc_max_bytes = 100\n", "MAINTASK"),
        "AGENTS.md": ("A rule.\n" * 20 + "TAIL-MARK\n", "TAIL-MARK"),
    },
    "gemini": {
        **dict(skills(".gemini")),
        "GEMINI.md": ("\ufeff@rules.md\n", "IMPORT-MARK"),
        "rules.md": ("IMPORT-MARK\n", "MAINTASK"),
    },
}


def sent_to_the_model(kind, project, folder):
    cli = AGENTS[kind]
    settings = AgentSettings(kind=kind, model=CLIS[kind].model, base_url=MODEL_URL)
    launch = cli.build_command(
        LaunchOptions(settings, Arm(), 1, cli.endpoint(settings, {}), MODEL_URL, "dummy")
    )
    Project(folder / "home").write(launch.home_files)
    script = {"threads": [{"match": "MAINTASK", "turns": [{"text": "Done."}]}]}
    model = ScriptedModel(folder / "model", script)
    command = [*model.prefix(HOME=folder / "home", **launch.env), *launch.argv]
    subprocess.run(command, cwd=project.root, input=b"MAINTASK", check=True, timeout=300)
    return json.dumps([request["body"] for request in model.requests()])


@pytest.mark.parametrize("kind", FILES)
def test_the_files_with_findings_are_those_that_do_not_arrive(kind, project, tmp_path):
    need(AGENTS[kind].PROGRAM)
    need("unshare")
    project.commit({path: content for path, (content, _) in FILES[kind].items()})
    reported = {finding.file for finding in audit(Repo.find(project.root), None)}
    sent = sent_to_the_model(kind, project, tmp_path)
    lost = {path for path, (_, mark) in FILES[kind].items() if mark not in sent}
    assert lost and reported == lost
