import os
import shutil

import pytest

from headwater_gate.agents.registry import AGENTS
from headwater_gate.base.git import Repo
from headwater_gate.guard.install import install_hooks
from headwater_gate.onboarding.doctor import diagnose
from tests.support.repos import Project
from tests.support.tools import need, need_bubblewrap

GATE = "format: 1\nversion: 1\ncorpus: [AGENTS.md]\n"
CLAUDE = "agents: {main: {kind: claude}}\n"


def checks(project, gate=None):
    project.write({"probes/gate.yml": GATE + gate} if gate else {})
    results = list(diagnose(Repo.find(project.root)))
    assert all(result.fix for result in results if result.status != "ok")
    return {result.name: result for result in results}


def test_a_ready_machine_passes_and_no_secret_is_printed(project):
    need_bubblewrap()
    need("claude")
    project.commit({"AGENTS.md": "a", "probes/gate.yml": GATE + CLAUDE})
    project.git("remote", "add", "origin", "https://github.com/example/project")
    install_hooks(Repo.find(project.root))
    done = project.gate("doctor", env={"ANTHROPIC_API_KEY": "sk-secret", "GH_TOKEN": "gh-secret"})
    passed = [
        line[6:].partition(":")[0] for line in done.stdout.splitlines() if line.startswith("ok")
    ]
    assert passed == ["history", "instruction files", "sandbox", "agent", "key", "github", "hooks"]
    assert "secret" not in done.stdout + done.stderr


def test_every_failure_is_reported_at_once_with_its_fix(project, tmp_path):
    project.commit()
    project.commit({"AGENTS.md": "a", ".cursorrules": "b", "probes/gate.yml": GATE + CLAUDE})
    project.git("clone", "-q", "--depth=1", project.root.as_uri(), str(tmp_path / "shallow"))
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/git").symlink_to(shutil.which("git"))
    report = Project(tmp_path / "shallow").gate_json(
        "doctor", code=3, env={"PATH": str(tmp_path / "bin")}
    )
    fixes = {row["name"]: row["fix"] for row in report["checks"] if row["status"] == "fail"}
    assert list(fixes) == ["history", "sandbox", "agent", "key"]
    assert "--unshallow" in fixes["history"] and "install bubblewrap" in fixes["sandbox"]
    assert AGENTS["claude"].PACKAGE in fixes["agent"]
    assert fixes["key"] == AGENTS["claude"].LOGIN_HELP
    warned = [row["name"] for row in report["checks"] if row["status"] == "warn"]
    assert warned == ["shelf", "corpus", "environment", "github", "hooks"]


def test_a_missing_or_broken_probe_set_does_not_stop_the_other_checks(project):
    assert "init" in checks(project)["shelf"].fix
    results = checks(project, "sandbx: none\n")
    assert "probes/gate.yml:4" in results["shelf"].message and "hooks" in results


@pytest.mark.parametrize(
    ("sandbox", "script", "status", "words"),
    [
        ("bubblewrap", "echo 0.0.1", "warn", "is at 0.0.1, but"),
        ("bubblewrap", "echo no library; exit 1", "fail", "no library"),
        ("none", "echo 0.0.1", "ok", "not checked"),
    ],
)
def test_a_cli_runs_only_inside_the_sandbox(
    project, tmp_path, monkeypatch, sandbox, script, status, words
):
    need_bubblewrap()
    program = tmp_path / "tools/claude"
    program.parent.mkdir()
    program.write_text(f"#!/bin/sh\ntouch {tmp_path}/escaped 2>/dev/null\n{script}\n")
    program.chmod(0o755)
    monkeypatch.setenv("PATH", f"{program.parent}:{os.environ['PATH']}")
    agent = checks(project, f"{CLAUDE}sandbox: {sandbox}\n")["agent"]
    assert agent.status == status and words in agent.message
    assert not (tmp_path / "escaped").exists()


@pytest.mark.parametrize(("setup", "status"), [("echo built", "ok"), ("exit 7", "fail")])
def test_the_environment_is_really_built(project, setup, status):
    project.commit({"AGENTS.md": "a"})
    gate = f"sandbox: none\ntests: {{runner: junit, command: make, setup: {setup}}}\n"
    assert checks(project, gate)["environment"].status == status


def test_a_pre_commit_config_counts_only_once_installed(project):
    project.write({".pre-commit-config.yaml": "- id: headwater-gate-guard\n"})
    assert checks(project)["hooks"].status == "warn"
    project.write({".git/hooks/pre-commit": "#!/bin/sh\nexec pre-commit hook-impl\n"})
    (project.root / ".git/hooks/pre-commit").chmod(0o755)
    assert checks(project)["hooks"].status == "ok"
