"""Who is blamed for a breach, and what the text, the JSON and the page may show."""

import json
import subprocess
import sys

import pytest

from headwater_gate.observe.html import page, trend
from headwater_gate.observe.privacy import redact
from headwater_gate.observe.text import text

SENTENCE = "Never use `conda`."
NO_CONDA = {"rule": {"says": SENTENCE, "never": {"command": "conda"}}}


@pytest.fixture
def commit_on(developer, monkeypatch):
    def commit(day, files):
        monkeypatch.setenv("GIT_COMMITTER_DATE", f"{day}T00:00:00")
        return developer.project.commit(files)

    return commit


def blamed(findings):
    return sorted(breach.conversation for breach in findings.rules[0].breaches)


def test_nobody_is_blamed_for_a_sentence_that_they_did_not_have(developer, commit_on):
    commit_on("2090-01-01", {"CLAUDE.md": "Be kind.\n"})
    developer.project.git("branch", "behind")
    added = commit_on("2090-01-05", {"CLAUDE.md": f"Be kind. {SENTENCE}\n"})
    commit_on("2090-01-06", {"CLAUDE.md": f"{SENTENCE}\n"})
    conversations = {
        "early": {"day": "2090-01-02"},
        "late": {"day": "2090-01-07"},
        "old-branch": {"day": "2090-01-07", "branch": "behind"},
        "logged-without": {"day": "2090-01-07"},
        "logged-with": {"day": "2090-01-02"},
    }
    for name, options in conversations.items():
        conversation = developer.conversation(name, **options)
        if name.startswith("logged"):
            files = [{"content": SENTENCE if name == "logged-with" else "Be kind."}]
            conversation.add("attachment", attachment={"type": "instructions", "files": files})
        conversation.run("conda install x").finish()
    findings = developer.observe(NO_CONDA)
    assert blamed(findings) == ["late", "logged-with"]
    report = findings.as_json()
    counts = {"obeyed": 0, "broken": 5, "not_applicable": 0, "unknown": 0}
    assert report["obedience"] == [{"rule": "rule", **counts}]
    assert report["rules"][0]["added"] == {"commit": added, "date": "2090-01-05"}
    assert "in 0 of 2 cases" in text(findings)
    shown = trend(findings.rules[0], findings.period)
    assert ([bar.judged for bar in shown.bars], shown.sentence_at) == ([2, 0, 0, 0, 0, 3], 3)


@pytest.mark.parametrize(
    ("files", "is_blamed"),
    [
        ({"GEMINI.md": SENTENCE}, False),
        ({".cursor/rules/a.mdc": SENTENCE}, False),
        ({"AGENTS.md": SENTENCE, "CLAUDE.md": "@AGENTS.md\n"}, True),
        ({"AGENTS.md": SENTENCE, "CLAUDE.md": "Read AGENTS.md first.\n"}, True),
        ({"src/CLAUDE.md": SENTENCE}, True),
    ],
)
def test_a_sentence_for_another_cli_blames_nobody(files, is_blamed, developer, commit_on):
    commit_on("2090-01-01", files)
    developer.conversation(day="2090-01-02").run("conda install x").finish()
    assert bool(blamed(developer.observe(NO_CONDA))) == is_blamed


def test_a_rule_does_not_apply_before_its_target_existed(developer, commit_on):
    commit_on("2090-01-01", {"README.md": "A shop.\n"})
    commit_on("2090-01-05", {"Makefile": "check:\n\ttrue\n"})
    for day in ("02", "06"):
        developer.conversation(day, day=f"2090-01-{day}").edit().finish()
    assert developer.results({"must": {"command": "make check"}}) == ["not_applicable", "broken"]


def all_output(findings):
    return text(findings) + json.dumps(findings.as_json()) + page(findings, "shop")


@pytest.mark.parametrize(
    "command",
    [
        "curl -H 'Authorization: Bearer hunter2' localhost",
        "curl -u me:hunter2 localhost",
        "curl https://me:hunter2@localhost/",
        "curl 'localhost/?access_token=hunter2&x=1'",
        "curl --api-key hunter2",
        "curl --password=hunter2",
        "curl ghp_hunter2hunter2",
        "curl a1b2c3d4e5f6a7b8c9hunter2d0e1f2",
        "API_KEY=hunter2 curl localhost",
        "DB_LOGIN=hunter2 curl localhost",
        "NOTE='All about hunter2' curl localhost",
        "curl https://me:a@hunter2@localhost/",
        "uv run mysql -p hunter2",
        "git config github.token hunter2",
        "git commit -am hunter2",
        "mysql -phunter2",
        "git commit -m 'Explain hunter2 at length'",
        "git commit --message='Explain hunter2'",
    ],
)
def test_secrets_and_prose_are_not_shown(command, developer):
    developer.conversation().run(command).edit(new='PASSWORD = "my hunter2"').finish()
    rules = {
        "command": {"never": {"command": ["curl", "mysql", "git commit", "git config"]}},
        "line": {"never": {"added": "PASSWORD"}},
    }
    findings = developer.observe(rules)
    assert [len(rule.breaches) for rule in findings.rules] == [1, 1]
    for hidden in ("hunter2", "PROMPT-MARK", "PROSE-MARK"):
        assert hidden not in all_output(findings)


@pytest.mark.parametrize(
    "line",
    ['SECRET_KEY: str = "hunter2"', "'db_pass' => 'hunter2',", 'setenv("API_TOKEN", "hunter2")'],
)
def test_a_secret_in_a_line_of_code_is_not_shown(line):
    assert "hunter2" not in redact(line)


def test_what_an_agent_wrote_stays_text(developer):
    developer.conversation().edit(new="`<img src=x>`\x1b[2J").finish()
    findings = developer.observe({"rule": {"never": {"added": "img"}}})
    assert "&lt;img src=x&gt;" in page(findings, "shop")
    assert "<img" not in page(findings, "shop")
    assert "\x1b" not in all_output(findings)


def test_a_skill_counts_as_opened_when_it_is_called(developer):
    skill = "---\nname: {0}\ndescription: A skill.\n---\nDo it.\n"
    developer.project.write({f".claude/skills/{n}/SKILL.md": skill.format(n) for n in "ab"})
    developer.conversation().call("Skill", {"skill": "a"}).finish()
    opened = {path for path, count in developer.observe({}).documents.items() if count}
    assert opened == {".claude/skills/a/SKILL.md"}


def test_the_command_needs_no_set_up_and_changes_nothing(developer, tmp_path):
    project = developer.project
    homes = ("CLAUDE_CONFIG_DIR", "CODEX_HOME", "GEMINI_CLI_HOME", "XDG_DATA_HOME")
    env = {"HOME": str(developer.home), **dict.fromkeys(homes, "")}
    assert "Found no saved conversation" in project.gate("observe", env=env).stdout
    developer.conversation(day="2090-01-01").edit().run("git commit -am x").finish()
    output = project.gate("observe", "--html", tmp_path / "page.html", env=env, cwd="src").stdout
    assert "Obeyed in 0 of 1 run of `git commit`" in output
    assert "claude --resume one" in output
    assert "rules draft --write" in output
    assert "Latest breaches" in (tmp_path / "page.html").read_text()
    assert project.git("status", "--porcelain", "--ignored") == ""
    project.write({"probes/rules.yml": "format: 1\nrules: {}\n"})
    report = project.gate_json("observe", env=env)
    assert (report["conversations"], report["obedience"], report["drafted"]) == (1, [], False)
    assert "decision" not in report


def test_it_imports_nothing_that_needs_linux():
    code = (
        "import sys, headwater_gate.cli.observe, headwater_gate.observe.html; print(*sys.modules)"
    )
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    packages = {name.split(".")[1] for name in modules if name.startswith("headwater_gate.")}
    assert "observe" in packages
    assert packages.isdisjoint({"sandbox", "gateway", "run", "verify", "environments"})
