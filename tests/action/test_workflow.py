import json
import re
import shutil
import subprocess
from types import SimpleNamespace

import pytest
import yaml

from headwater_gate.base.git import Repo
from headwater_gate.models.config import GateConfig
from headwater_gate.onboarding.origin import own_origin
from headwater_gate.onboarding.workflow import WORKFLOW, own_address, write_workflow
from tests.support.act import ROOT
from tests.support.tools import need

COMMIT = "ab" * 20
FROM_GITHUB = {"url": "https://github.com/example/gate.git", "vcs_info": {"commit_id": COMMIT}}
PAID = GateConfig(
    format=1,
    version=1,
    corpus=["AGENTS.md"],
    agents={"a": {"kind": "claude"}, "b": {"kind": "command", "command": "x", "env": ["OWN_KEY"]}},
    tiers={
        "pr": {"agents": ["a"], "budget_usd": 90},
        "campaign": {"agents": ["a", "b"], "budget_usd": 50},
    },
)
BARE = GateConfig(format=1, version=1, corpus=[])


@pytest.fixture(autouse=True)
def installed_from(monkeypatch):
    def install(origin):
        found = SimpleNamespace(read_text=lambda _: origin and json.dumps(origin))
        monkeypatch.setattr("headwater_gate.onboarding.origin.distribution", lambda _: found)

    install(None)
    return install


def written(project, gate=PAID):
    lines = write_workflow(Repo.find(project.root), gate)
    return "\n".join(lines), (project.root / WORKFLOW).read_text()


def lint(folder, workflows, actions=()):
    need("shellcheck")
    commands = [
        [need("actionlint"), *workflows],
        [need("zizmor"), "--offline", "--strict-collection", *workflows, *actions],
        [need("check-jsonschema"), "--builtin-schema=vendor.github-workflows", *workflows],
        *(["check-jsonschema", "--builtin-schema=vendor.github-actions", file] for file in actions),
    ]
    for command in commands:
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize(("origin", "gate"), [(FROM_GITHUB, PAID), (None, BARE)])
def test_the_linters_report_nothing_on_the_workflow(project, installed_from, origin, gate):
    installed_from(origin)
    written(project, gate)
    lint(project.root, [WORKFLOW])


def test_the_linters_report_nothing_on_the_action_and_our_own_workflows(project):
    shutil.copytree(ROOT / ".github", project.root / ".github")
    shutil.copy(ROOT / "action.yml", project.root)
    lint(project.root, sorted(project.root.glob(".github/workflows/*")), ["action.yml"])


def test_only_jobs_that_run_trials_hold_a_secret_and_no_text_reaches_a_shell(project):
    jobs = yaml.safe_load(written(project)[1])["jobs"]
    held = {name: re.findall(r"secrets\.(\w+) }}", str(job)) for name, job in jobs.items()}
    both = ["ANTHROPIC_API_KEY", "OWN_KEY"]
    assert held == {
        "plan": [],
        "shard": both,
        "check": both[:1],
        "verdict": [],
        "campaign": both,
        "mine": [],
    }
    action = yaml.safe_load((ROOT / "action.yml").read_text())["runs"]
    scripts = [step.get("run", "") for job in (*jobs.values(), action) for step in job["steps"]]
    assert "${{" not in "".join(scripts)


def test_the_action_is_named_by_where_it_was_installed_from(project, installed_from):
    installed_from(FROM_GITHUB)
    said, text = written(project)
    assert text.count(f"uses: example/gate@{COMMIT}\n") == 5
    assert "FILL-IN" not in said + text


def test_a_clone_names_the_action_only_at_a_commit_that_was_pushed(project, installed_from):
    installed_from({"url": project.root.as_uri(), "dir_info": {}})
    commit = project.commit()
    project.git("remote", "add", "origin", "git@github.com:example/gate.git")
    assert own_address() is None
    project.git("update-ref", "refs/remotes/origin/main", commit)
    assert own_address() == f"example/gate@{commit}"


@pytest.mark.parametrize(
    ("url", "shared"),
    [
        ("https://me:token@git.example.com/gate.git", "https://git.example.com/gate.git"),
        ("ssh://git@git.example.com/gate.git", "ssh://git@git.example.com/gate.git"),
        ("file:///nowhere/gate.git", None),
    ],
)
def test_only_a_url_that_others_can_use_is_passed_on(installed_from, url, shared):
    installed_from({"url": url, "vcs_info": {"commit_id": COMMIT}})
    assert own_origin() == (shared and (shared, COMMIT))


def test_without_an_address_no_owner_is_made_up(project):
    said, text = written(project)
    assert "Replace FILL-IN/headwater-gate@" in said
    assert f"uses: FILL-IN/headwater-gate@{'0' * 40}" in text
    assert "/probes/ @" in said


@pytest.mark.parametrize(("changes", "monthly", "label"), [(3, 90, ""), (4, 120, "measure")])
def test_a_high_monthly_cost_picks_the_label(project, monkeypatch, changes, monthly, label):
    with monkeypatch.context() as patch:
        patch.setenv("GIT_COMMITTER_DATE", "2001-01-01T00:00:00Z")
        project.commit({"AGENTS.md": "Long ago."})
    project.commit({"app.py": "", "probes/x/AGENTS.md": ""})
    for number in range(changes):
        project.merge_pr(number, "Edit", {"AGENTS.md": f"{number}", f"{number}/AGENTS.md": ""})
    said, text = written(project)
    assert f"{changes} changes to the instruction files: about ${monthly} a month" in said
    assert yaml.safe_load(text)["env"]["LABEL"] == label


def test_no_campaign_is_scheduled_unasked_and_a_new_base_branch_starts_a_run(project):
    said, text = written(project)
    events = yaml.safe_load(text)[True]
    assert "schedule" not in events
    assert "A campaign costs up to $50" in said
    assert "edited" in events["pull_request"]["types"]


def test_no_paid_job_starts_after_a_failed_plan(project):
    jobs = yaml.safe_load(written(project)[1])["jobs"]
    for name in ("check", "campaign"):
        assert "needs.plan.result != 'failure'" in jobs[name]["if"]


def test_a_workflow_is_never_overwritten(project):
    project.write({WORKFLOW: "mine\n"})
    assert written(project) == (f"Kept {WORKFLOW}.", "mine\n")


def test_the_docs_list_every_input_output_and_permission(project):
    action = yaml.safe_load((ROOT / "action.yml").read_text())
    jobs = yaml.safe_load(written(project)[1])["jobs"].values()
    rights = {
        f"{name}: {level}" for job in jobs for name, level in job.get("permissions", {}).items()
    }
    docs = (ROOT / "docs/reference/action.md").read_text(encoding="utf-8")
    assert [n for n in (*action["inputs"], *action["outputs"]) if f"| `{n}` |" not in docs] == []
    assert [right for right in rights if f"`{right}`" not in docs] == []
