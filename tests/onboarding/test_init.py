import re
import shutil
from pathlib import Path

import pytest

from headwater_gate.base.git import Repo
from headwater_gate.base.patterns import matcher
from headwater_gate.compare.power import estimate_power
from headwater_gate.models import config
from headwater_gate.models.record import Record
from headwater_gate.onboarding.init import initialise
from headwater_gate.plan.planner import make_plan
from headwater_gate.probe_files.load import load_gate

PYTHON = {"pyproject.toml": '[project]\nname = "a"\nversion = "1"\n', "tests/test_a.py": ""}
GO = {"go.mod": "module a\n", "a_test.go": "package a\n"}
MANUAL = Path(__file__).parents[2] / "docs/reference/settings.md"


def init(project):
    printed = "\n".join(initialise(Repo.find(project.root)))
    return load_gate(project.root), printed


def under(folder, files):
    return {f"{folder}/{path}": text for path, text in files.items()}


@pytest.fixture
def installed(tmp_path, monkeypatch):
    """Leaves only git on PATH, and the programs that a test names."""
    folder = tmp_path / "bin"
    folder.mkdir()
    (folder / "git").symlink_to(shutil.which("git"))
    monkeypatch.setenv("PATH", str(folder))
    return lambda names: [(folder / name).touch(0o755) for name in names]


def test_from_a_subfolder_to_the_next_commands(project):
    project.commit(PYTHON | {"AGENTS.md": "See [it](docs/it.md).", "docs/it.md": ""})
    printed = project.gate("init", cwd="tests").stdout
    gate = load_gate(project.root)
    assert (gate.tests.runner, gate.sandbox) == ("pytest", "bubblewrap")
    assert gate.tiers["smoke"].arms == ("absent", "present")
    assert (project.root / ".github/workflows/headwater-gate.yml").exists()
    assert "guard --install" in printed and ".pre-commit-config.yaml" in printed
    assert re.search(r"gate mine\n +headwater-gate run --tier smoke --out \S+\n", printed)
    assert not (project.root / ".git/hooks/pre-commit").exists()


def test_a_candidate_joins_the_instructions_when_uncommented(project):
    odd = "docs/é #1: [x].md"
    project.commit({"AGENTS.md": "[it](<docs/é %231: [x].md>)", odd: ""})
    gate, _ = init(project)
    assert not matcher(gate.corpus)(odd)
    file = project.root / "probes/gate.yml"
    file.write_bytes(file.read_bytes().replace(b"  # - ", b"  - "))
    assert matcher(load_gate(project.root).corpus)(odd)


def test_it_says_whether_the_audit_has_findings(project):
    project.commit({"AGENTS.md": "a"})
    assert "gate audit" not in init(project)[1]
    project.write({"AGENTS.md": "[a](gone.md)"})
    assert "`headwater-gate audit` has 1 finding" in init(project)[1]


def test_an_empty_repository_gets_a_smoke_tier_without_arms(project):
    gate, printed = init(project)
    assert gate.tiers["smoke"].arms is None and gate.tests.runner is None
    assert "AGENTS.md" in gate.corpus and "none yet" in printed


def test_again_it_keeps_edits_and_adds_what_is_missing(project):
    project.commit({"AGENTS.md": "a"})
    own = "# mine\nformat: 1\nversion: 3\ncorpus: [CLAUDE.md, '!AGENTS.md']\n"
    project.write({"probes/gate.yaml": own})
    _, printed = init(project)
    assert "does not cover AGENTS.md" in printed
    workflow = project.root / ".github/workflows/headwater-gate.yml"
    workflow.write_text("edited")
    init(project)
    assert (project.root / "probes/gate.yaml").read_text() == own
    assert workflow.read_text() == "edited" and not (project.root / "probes/gate.yml").exists()


@pytest.mark.parametrize("taken", ["probes", "probes/liveness.go"])
def test_the_project_s_own_probes_folder_is_not_taken_over(project, taken):
    project.commit({taken: "package probes"})
    assert "another folder" in project.gate("init", code=2).stderr
    assert not project.git("status", "--porcelain")


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        (under("api", PYTHON), ("pytest", "api")),
        (under("api", PYTHON) | under("jobs", PYTHON), ("pytest", None)),
        (under("api", PYTHON) | under("cli", GO), (None, None)),
    ],
)
def test_only_what_all_tests_share_is_written(project, files, expected):
    project.commit(files)
    gate, _ = init(project)
    assert (gate.tests.runner, gate.tests.directory) == expected


@pytest.mark.parametrize(
    ("instructions", "programs", "kind"),
    [
        ("AGENTS.md", [], "claude"),
        ("AGENTS.md", ["codex"], "codex"),
        ("AGENTS.md", ["codex", "claude"], "claude"),
        ("AGENTS.md", ["opencode"], "opencode"),
        ("CLAUDE.md", ["codex"], "claude"),
        ("GEMINI.md", ["claude"], "gemini"),
        (".github/copilot-instructions.md", [], "copilot"),
    ],
)
def test_the_agent_fits_the_instructions_and_the_machine(
    project, installed, instructions, programs, kind
):
    probe = "version: 1\nexpect: {form: cited, identifiers: [ADR-1]}\n"
    project.commit(
        {instructions: "a"} | under("probes/a", {"probe.yml": probe, "prompt.md": "Go."})
    )
    installed(programs)
    gate, _ = init(project)
    assert [agent.kind for agent in gate.agents.values()] == [kind]
    assert make_plan(Repo.find(project.root), "campaign").errors == []


def test_without_bubblewrap_it_tells_the_user_and_keeps_the_sandbox(project, installed):
    gate, printed = init(project)
    assert gate.sandbox == "bubblewrap" and "write `sandbox: none`" in printed


def test_the_paid_tiers_fit_their_budgets_on_many_probes(project):
    project.commit({"AGENTS.md": "a"})
    gate, _ = init(project)
    probe = {"probe.yml": "version: 1\nexpect: {form: cited, identifiers: [ADR-1]}\n"}
    for number in range(40):
        project.write(under(f"probes/p{number}", probe | {"prompt.md": "Go."}))
    base = project.commit()
    project.write({"AGENTS.md": "b"})
    for name in ("pr", "campaign"):
        prepared, tier = make_plan(Repo.find(project.root), name, base), gate.tiers[name]
        assert prepared.errors == []
        assert len(prepared.plan.probes) == tier.max_probes
        worst = prepared.plan.trials + estimate_power(prepared.plan, {}).confirmation_trials
        assert worst * tier.trial_usd <= tier.budget_usd


def test_the_manual_s_example_loads_and_every_key_is_described(project):
    manual = MANUAL.read_text("utf-8")
    example, _, tables = manual.partition("```yaml\n")[2].partition("```")
    project.write({"probes/gate.yml": example})
    assert load_gate(project.root).model_fields_set == set(config.GateConfig.model_fields)
    models = [model for model in Record.__subclasses__() if model.__module__ == config.__name__]
    for key in {key for model in models for key in model.model_fields}:
        assert f"`{key}`" in tables and f"{key}:" in example
