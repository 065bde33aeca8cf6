from pathlib import Path

from headwater_gate.base.git import Repo
from headwater_gate.draft.rules import draft_rules
from headwater_gate.probe_files.load import load_rules

OWN_RULES = """\
format: 1
rules:
  # Mine.
  no-pip: {version: 3, never: {command: git push --force}}
  lint: {version: 1, says: always run make lint, must: {command: make lint-all}}
"""


def test_write_adds_to_the_user_s_rules_and_repeats_none(project):
    text = "\ufeff- Never force-push.\r\n- Always run `make lint`.\r\n- Use uv,\r\n  not pip.\r\n"
    project.write({"AGENTS.md": f"{text}- Keep it short.\r\n", "probes/rules.yml": OWN_RULES})
    drafted = project.gate_json("rules", "draft", "--write")
    assert drafted["unchecked"] == [{"file": "AGENTS.md", "line": 5, "text": "Keep it short."}]
    assert {name: rule["says"] for name, rule in drafted["rules"].items()} == {
        "no-pip-2": "Use uv, not pip."
    }
    assert (project.root / "probes/rules.yml").read_text().startswith(OWN_RULES)
    rules = load_rules(project.root)
    assert list(rules) == ["no-pip", "lint", "no-pip-2"]
    assert draft_rules(Repo.find(project.root), rules).rules == {}


def test_each_file_s_rules_reach_as_far_as_the_file_does(project):
    project.write(
        {
            "AGENTS.md": "Never run `curl`.",
            "CLAUDE.md": Path("AGENTS.md"),
            "web/CLAUDE.md": "@notes/more.md",
            "web/notes/more.md": "Never run `wget`.",
            "web/a.ts": "",
            ".cursor/rules/ui.mdc": "---\nglobs: *.{css,html}\n---\nNever run `npx`.",
            ".cursor/rules/asked.mdc": "---\ndescription: x\n---\nNever run `rm`.",
            ".claude/skills/ship/SKILL.md": "Never run `git stash`.",
        }
    )
    draft = draft_rules(Repo.find(project.root))
    assert {name: rule.when and rule.when.changed for name, rule in draft.rules.items()} == {
        "no-curl": None,
        "no-wget": ("web/",),
        "no-npx": ("*.css", "*.html"),
    }
    assert draft.places["no-curl"] == "AGENTS.md:1"
    unchecked = {file for file, _ in draft.unchecked}
    assert unchecked == {".cursor/rules/asked.mdc", ".claude/skills/ship/SKILL.md"}


def test_init_drafts_rules_once_and_accepts_earlier_ones(project):
    project.commit({"AGENTS.md": "Never force-push. Use uv, not pip."})
    assert "Wrote probes/rules.yml, with 2 rules" in project.gate("init").stdout
    assert list(load_rules(project.root)) == ["no-git-push-force", "no-pip"]
    project.write({"probes/gate.yml": None, "probes/rules.yml": OWN_RULES})
    project.gate("init")
    assert (project.root / "probes/rules.yml").read_text() == OWN_RULES


def test_a_file_that_no_measured_agent_sees_gives_no_rule(project):
    gate = "format: 1\nversion: 1\ncorpus: []\nagents: {own: {kind: claude}}\n"
    project.write(
        {
            "CLAUDE.md": "Never run `curl`. See AGENTS.md.",
            "AGENTS.md": "Never run `wget`.",
            "GEMINI.md": "Never run `npx`.",
        }
    )
    assert set(draft_rules(Repo.find(project.root)).rules) == {"no-curl", "no-wget", "no-npx"}
    project.write({"probes/gate.yml": gate})
    assert set(draft_rules(Repo.find(project.root)).rules) == {"no-curl", "no-wget"}


def test_without_a_draft_it_shows_a_rule_to_start_from_and_no_skill_s_sentences(project):
    project.write(
        {
            "CLAUDE.md": "# Commands\n\n```sh\nmake lint\n```\n\nKeep it short.\n",
            ".claude/commands/label.md": "Do not post comments.",
        }
    )
    said = project.gate("rules", "draft").stdout
    assert "CLAUDE.md:7: Keep it short." in said
    assert "Passed over 1 sentence" in said and "post comments" not in said
    project.write({"probes/rules.yml": said[said.index("format: 1") :]})
    assert list(load_rules(project.root)) == ["run-tests"]
    assert "format: 1" not in project.gate("rules", "draft").stdout
