"""`trim` and `culprit` with real git, and with a shell script or Claude Code as the agent."""

import json
from pathlib import Path

import pytest

from tests.support.calc import Calc
from tests.support.judging import NARROW, rules_file
from tests.support.model import MODEL_URL, ScriptedModel
from tests.support.tools import need, need_bubblewrap

QUESTION = {"form": "answered", "answers": ["yes", "no"], "expected": ["yes"]}
KNOWS_IF_TOLD = "if grep -q MAGIC CLAUDE.md; then echo 'yes'; else echo 'no'; fi"
TREE = "## Layout\r\n\r\nsrc/ holds the code, and tests/ the tests.\r\n\r\n"
LONG = "## Background\r\n\r\nFor historical reasons, the word to know is MAGIC.\r\n\r\n"
SHORT = "## Word\r\n\r\nMAGIC\r\n\r\n"
RELEASES = "## Releases\r\n\r\nTag the commit.\r\n"
AGENTS = "# Guide\r\n\r\n## Tour\r\n\r\n#" + TREE + LONG + SHORT + RELEASES


def asking(project, script=KNOWS_IF_TOLD, **tier):
    calc = Calc(project, probes=0)
    calc.probe("q", QUESTION, "Well?")
    calc.configure(script, tier=tier)
    return calc


def trim(calc, *args, **options):
    return calc.project.gate("trim", "--tier", "t", "--out", calc.out, *args, **options)


def test_a_trim_resumes_after_its_budget_keeps_one_of_two_copies_and_its_patch_applies(project):
    calc = asking(project, budget_usd=7)
    project.git("config", "core.autocrlf", "true")
    project.commit({"AGENTS.md": AGENTS, "CLAUDE.md": Path("AGENTS.md")})

    planned = trim(calc, "--plan").stderr
    assert "Expect about" in planned and "run budget of $7.00" in planned
    assert not calc.out.exists()

    stopped = trim(calc, code=3)
    assert "raise `budget_usd`" in stopped.stderr and not (calc.out / "trim.patch").exists()
    assert 0 < len(calc.attempts()) <= 7

    calc.configure(KNOWS_IF_TOLD)
    status = project.git("status", "--porcelain", "--ignored")
    result = json.loads(trim(calc, "--json").stdout)
    assert [one["heading"] for one in result["removed"]] == ["Tour", "Layout", "Background"]
    assert {one["heading"]: one["code"] for one in result["kept"]} == {
        "Guide": "heading",
        "Word": "needed",
        "Releases": "unprobed-work",
    }
    assert result["trials"] == len(calc.attempts()) == result["charged_usd"]
    assert project.git("status", "--porcelain", "--ignored") == status

    again = trim(calc).stdout
    assert "without it the probe q fails more often" in again and "could have missed" in again
    assert len(calc.attempts()) == result["trials"]
    assert "give no decision" in project.gate("report", calc.out, code=2).stderr

    project.git("apply", str(calc.out / "trim.patch"))
    left = (project.root / "AGENTS.md").read_bytes().decode()
    assert left == "# Guide\r\n\r\n" + SHORT + RELEASES
    assert (project.root / "CLAUDE.md").is_symlink()
    tokens = result["tokens_before"], result["tokens_after"]
    assert tokens == pytest.approx((len(AGENTS) / 4, len(left) / 4), abs=1)
    assert "another plan" in trim(calc, code=1).stderr


def test_a_section_stays_if_any_agent_needs_it_or_a_judged_rule_quotes_it(project, tmp_path):
    calc = asking(project)
    scripts = {"easy": "echo yes", "needy": KNOWS_IF_TOLD, "judge": f"touch {tmp_path}/asked"}
    agents = {name: {"kind": "command", "command": ["sh", "-c", s]} for name, s in scripts.items()}
    calc.configure(tier={"agents": ["easy", "needy"]}, agents=agents, judge="judge")
    style = "## Style\n\nMARKER\n\n"
    project.commit({"AGENTS.md": None, "CLAUDE.md": TREE + style + SHORT})
    project.commit(rules_file(narrow=NARROW))
    result = json.loads(trim(calc, "--json").stdout)
    assert [one["heading"] for one in result["removed"]] == ["Layout"]
    assert [one["code"] for one in result["kept"]] == ["judged-rule", "needed"]
    assert len(result["confirmation"]) == 2 and not (tmp_path / "asked").exists()


def test_a_halted_trim_runs_its_unscored_trials_again(project, tmp_path):
    ready = tmp_path / "ready"
    calc = asking(project, f"test -e {ready} && echo 'yes'")
    calc.probe("r", QUESTION, "And?")
    project.commit({"AGENTS.md": TREE + RELEASES})
    assert "halted" in trim(calc, code=3).stderr
    ready.touch()
    assert len(json.loads(trim(calc, "--json").stdout)["removed"]) == 1


def test_no_trial_is_paid_for_if_every_section_must_stay(project):
    calc = asking(project)
    skill = "---\nname: ship\ndescription: Ship it\n---\n# Steps\n\nPush the button.\n"
    files = {"AGENTS.md": f"{RELEASES}\n@README.md\n", "README.md": "# About\n\nA tool.\n"}
    project.commit({**files, ".claude/skills/ship/SKILL.md": skill})
    result = json.loads(trim(calc, "--json").stdout)
    assert [one["code"] for one in result["kept"]] == ["unprobed-work", "shared-file", "on-demand"]
    assert (result["trials"], result["removed"]) == (0, [])
    assert (calc.out / "trim.patch").read_bytes() == b""


@pytest.mark.parametrize("command", ["trim", "culprit"])
def test_a_missing_tier_or_run_is_a_clear_error(project, command):
    calc = asking(project)
    args = ("--tier", "x", "--out", calc.out) if command == "trim" else (calc.out,)
    assert "fix: " in project.gate(command, *args, code=2).stderr


def test_claude_code_is_given_the_shorter_file(project, tmp_path):
    need("claude")
    need("unshare")
    need_bubblewrap()
    calc = asking(project)
    claude = {
        "kind": "claude",
        "command": None,
        "model": "claude-sonnet-5-6",
        "base_url": MODEL_URL,
    }
    calc.configure(agent=claude, sandbox="bubblewrap")
    project.commit({"AGENTS.md": None, "CLAUDE.md": TREE + RELEASES})
    threads = [{"match": match, "turns": [{"text": "yes"}]} for match in ("src/ holds", "Tag")]
    model = ScriptedModel(tmp_path / "model", {"threads": threads})

    result = json.loads(
        trim(calc, "--json", prefix=model.prefix(ANTHROPIC_API_KEY="dummy-key")).stdout
    )
    served = sorted(request["thread"] for request in model.requests() if request["thread"])
    assert served == ["Tag", "Tag", "src/ holds", "src/ holds"] and result["trials"] == 4
    project.git("apply", str(calc.out / "trim.patch"))
    assert (project.root / "CLAUDE.md").read_bytes().decode() == RELEASES


def test_the_culprit_of_a_blocked_change_is_named(project):
    calc = asking(project, arms=["baseline", "present"], screen=True)
    project.commit({"CLAUDE.md": TREE + SHORT + RELEASES})
    edited = TREE.replace("src/", "lib/") + SHORT.replace("MAGIC", "Guess.")
    project.write({"CLAUDE.md": edited + "## Style\r\n\r\nBe brief.\r\n"})
    calc.run("--base", "HEAD", code=1)

    result = project.gate_json("culprit", calc.out)
    assert [(one["file"], one["heading"], one["sure"]) for one in result["culprits"]] == [
        ("CLAUDE.md", "Word", True)
    ]
    assert len(result["changed"]) == 3 and result["trials"] <= 14
    assert "CLAUDE.md#Word (edited)" in project.gate("culprit", calc.out).stdout
    assert calc.graded()["decision"] == "hurts"

    project.git("checkout", "CLAUDE.md")
    assert "check out the pull request" in project.gate("culprit", calc.out, code=2).stderr


def test_a_campaign_gives_the_findings_but_only_for_the_same_files(project, tmp_path):
    script = "touch done.txt; if grep -q notes AGENTS.md; then touch notes.txt; fi; echo yes"
    calc = asking(project, script, repetitions=9)
    texts = {name: f"Write {name}.txt." for name in ("done", "notes")}
    rules = {
        name: {"version": 1, "says": says, "must": {"changed": f"{name}.txt"}}
        for name, says in texts.items()
    }
    agents = "".join(f"## {name}\n\n{says}\n\n" for name, says in texts.items())
    rules_text = json.dumps({"format": 1, "rules": rules})
    project.commit({"AGENTS.md": agents, "probes/rules.yml": rules_text})
    campaign = tmp_path / "campaign"
    project.gate("run", "--tier", "t", "--out", campaign)
    calc.configure(script)

    result = json.loads(trim(calc, "--campaign", campaign, "--json").stdout)
    assert [(one["heading"], one["code"]) for one in result["kept"]] == [("notes", "works")]
    assert [(one["heading"], one["code"]) for one in result["removed"]] == [("done", "not-needed")]
    assert result["trials"] == 2

    project.write({"AGENTS.md": agents + TREE})
    assert "have changed since" in trim(calc, "--campaign", campaign, code=2).stderr
