"""`init` and `doctor` on a machine where the CLI is set up for a cloud."""

import pytest

from headwater_gate.base.git import Repo
from headwater_gate.onboarding.doctor import diagnose
from headwater_gate.onboarding.init import initialise
from headwater_gate.onboarding.workflow import WORKFLOW
from headwater_gate.probe_files.load import load_gate
from tests.support.cloud_servers import AWS_LOGIN

ARN = "arn:aws:bedrock:eu-west-1:123456789012:application-inference-profile/abc"


@pytest.mark.parametrize(
    ("file", "env", "provider", "model"),
    [
        ("CLAUDE.md", {"CLAUDE_CODE_USE_BEDROCK": "1", "ANTHROPIC_MODEL": ARN}, "bedrock", ARN),
        ("CLAUDE.md", {"CLAUDE_CODE_USE_BEDROCK": "0", "ANTHROPIC_MODEL": ARN}, None, "sonnet"),
        ("CLAUDE.md", {"CLAUDE_CODE_USE_VERTEX": "1"}, "vertex", "sonnet"),
        ("GEMINI.md", {"GOOGLE_GENAI_USE_VERTEXAI": "True"}, "vertex", "pro"),
    ],
)
def test_init_writes_the_cloud_that_the_cli_uses(project, monkeypatch, file, env, provider, model):
    for name, value in env.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr("headwater_gate.onboarding.init.shutil.which", lambda *_, **__: None)
    project.commit({file: "Be brief.\n"})
    printed = "\n".join(initialise(Repo.find(project.root)))
    [agent] = load_gate(project.root).agents.values()
    assert (agent.provider, agent.model) == (provider, model)
    assert ("login step" in printed) == bool(provider)
    assert ("secrets." in (project.root / WORKFLOW).read_text()) == (not provider)


def test_doctor_leads_from_the_clis_variable_to_a_working_login(project, monkeypatch):
    def key_checks(agent):
        gate = f"format: 1\nversion: 1\ncorpus: []\nsandbox: none\nagents: {{a: {agent}}}\n"
        project.write({"probes/gate.yml": gate})
        return [check for check in diagnose(Repo.find(project.root)) if check.name == "key"]

    monkeypatch.setenv("CLAUDE_CODE_USE_BEDROCK", "1")
    monkeypatch.setenv("AWS_REGION", "eu-west-1")
    checks = key_checks("{kind: claude}")
    assert checks and all("add `provider: bedrock`" in check.fix for check in checks)

    [check] = key_checks("{kind: claude, provider: bedrock}")
    assert check.status == "fail" and "aws sso login" in check.fix

    for name, value in AWS_LOGIN.items():
        monkeypatch.setenv(name, value)
    [check] = key_checks("{kind: claude, provider: bedrock}")
    assert check.status == "ok" and "eu-west-1" in check.message
