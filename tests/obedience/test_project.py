"""What a project's scripts and targets name, and what an old commit lacks."""

import json

import pytest
import yaml

from headwater_gate.models.rules import Rule
from headwater_gate.models.transcript import Call, Transcript
from headwater_gate.obedience.grader import RuleGrader
from headwater_gate.obedience.inner_commands import with_inner_commands
from headwater_gate.obedience.requirements import Tree, missing_requirement
from headwater_gate.shell.ran import shell_commands

LINT = "ruff check"
SCRIPTS = {"lint": "ruff check .", "ci": "run-s build lint", "build": "tsc", "predev": "ruff check"}
FILES = {
    "Makefile": "RUN := uv run\r\nall: lint\r\nlint: ## Lint\r\n\t@$(RUN) ruff check .\r\n"
    "nested:\r\n\t$(if $(CI),env A=$(B),) ruff check\r\n"
    "loop:\r\n\t$(MAKE) loop\r\nci:\r\n\t./scripts/ci.sh\r\n",
    "scripts/ci.sh": '#!/bin/sh\nset -e\n"$(dirname "$0")/lint.sh"\n',
    "scripts/lint.sh": "if true; then ruff check; fi\n",
    "scripts/quiet.sh": "# ruff check\necho ruff check\n",
    "scripts/with-env.sh": 'exec "$@"\n',
    "scripts/check.py": 'import subprocess\nsubprocess.run(["ruff", "check"])\n',
    "package.json": json.dumps({"scripts": SCRIPTS | {"dev": "vite"}}),
    "web/package.json": json.dumps({"scripts": {"lint": "eslint ."}}),
    "broken/package.json": "{",
    "justfile": "lint *args:\n    ruff check {{args}}\n\nci: lint\n    tsc\nbuild:\n    tsc\n",
    "mise.toml": '[tasks.ci]\ndepends = ["lint:*", "style"]\n[tasks.build]\nrun = "tsc"\n',
    "mise-tasks/style": "#!/bin/sh\nruff check\n",
    "Taskfile.yml": "tasks: {ci: {deps: [lint]}, lint: {cmds: [ruff check]}}",
    "pyproject.toml": '[tool.poe.tasks]\nlint = "ruff check"\nci = ["lint"]\n',
    "tox.ini": "[testenv:style]\ncommands =\n    ruff check {posargs}\n",
    "noxfile.py": 'def lint(session):\n    session.run("ruff", "check")\n',
    ".pre-commit-config.yaml": "repos: [{repo: x, hooks: [{id: ruff}, {id: mypy}]}]",
    ".changeset/config.json": "{}",
}


def result_of(line, rule=None):
    edit = Call(line=1, tool="Edit", edited=("a.py",))
    calls = with_inner_commands([edit, Call(2, "Bash", commands=shell_commands(line))], FILES.get)
    transcript = Transcript(calls=calls, has_commands=True, produced={"a.py": ()})
    grader = RuleGrader({"rule": Rule(version=1, **(rule or {"must": {"command": LINT}}))})
    return grader.grade(transcript)["rule"].result


@pytest.mark.parametrize(
    "line",
    [
        *(
            "make",
            "make -j 2 lint",
            "make nested",
            "make ci",
            "bash scripts/ci.sh",
            "python scripts/check.py",
        ),
        *("scripts/with-env.sh ruff check", "pnpm ci:x || npm run ci", "yarn dev", "just ci"),
        *("cd src && npm run lint", "mise run ci", "task ci", "uv run poe ci", "tox -e style"),
        *("nox -s lint", "pre-commit run -a", "pre-commit install && git commit -m x"),
        "docker compose run app ruff check",
        *("pnpm -r check", "npm run check --workspaces", "yarn workspace web check", "turbo check"),
        "python - <<END\nimport subprocess\nsubprocess.run(['make', 'lint'])\nEND",
    ],
)
def test_a_script_that_names_the_command_leaves_a_must_unknown(line):
    assert result_of(line) == "unknown"
    assert result_of(line, {"never": {"command": LINT}}) == "obeyed"


def test_a_shell_line_behind_a_launcher_is_the_agents_own_and_may_break_a_never():
    line = "uv run sh -c 'ruff check'"
    assert result_of(line) == result_of(line, {"never": {"command": LINT}}) == "unknown"


@pytest.mark.parametrize(
    "line",
    [
        *("make loop", "scripts/quiet.sh", "cat scripts/lint.sh", "npm run build", "just build"),
        *("cd web && npm run lint", "pnpm -C web lint", "cd broken && npm test", "mise run build"),
        *("pre-commit run mypy", "git commit -m x", "pre-commit install && git commit -n"),
    ],
)
def test_one_that_does_not_name_it_is_no_excuse(line):
    assert result_of(line) == "broken"


def test_a_hook_runs_before_the_commit_that_starts_it():
    rule = {"must": {"command": LINT, "after": "last-edit", "before": "git commit"}}
    assert result_of("pre-commit install; git commit", rule) == "unknown"
    assert result_of("git commit", rule) == "broken"


@pytest.mark.parametrize(
    ("named", "line", "expected"),
    [
        ("sudo", "sudo -u postgres psql", "broken"),
        ("sudo", "psql", "obeyed"),
        ("sudo rm", "rm a", "obeyed"),
        ("sudo rm", "sudo bash -c 'rm a'", "broken"),
        ("HUSKY=0 git commit", "HUSKY=0 git commit", "broken"),
        ("HUSKY=0 git commit", "git commit", "unknown"),
        ("HUSKY=0", "HUSKY=0 git commit", "broken"),
        ("pytest", "uv run env A=1 pytest", "broken"),
        ("./scripts/ci.sh", "bash scripts/ci.sh", "broken"),
        ("bash scripts/ci.sh", "cd scripts && ./ci.sh", "broken"),
        ("./scripts/ci.sh", "other/ci.sh", "obeyed"),
        ("./scripts/ci.sh", "bash -n scripts/ci.sh", "obeyed"),
        ("rm -rf /", "rm -rf .", "obeyed"),
        ("git commit --no-verify", "git commit -mdone", "obeyed"),
        ("go test -race ./...", "go test -race -v ./...", "broken"),
    ],
)
def test_a_line_is_matched_as_it_was_typed(named, line, expected):
    assert result_of(line, {"never": {"command": named}}) == expected


def test_a_failure_of_several_targets_does_not_say_which_failed():
    rule = {"must": {"command": "make build", "succeeded": True}}
    assert result_of("! make build docs", rule) == "unknown"
    assert result_of("! make build", rule) == "broken"


OLD = {"Makefile": "ci:\n\ttrue\n", "package.json": "{}", "scripts/ci.sh": ""}


@pytest.mark.parametrize(
    ("text", "missing"),
    [
        ("must: {command: make lint}", "`make lint`"),
        ("must: {command: make ci}", None),
        ("must: {command: make typo}", None),
        ("must: {command: [make lint, ruff check]}", None),
        ("must: {command: pnpm lint}", "`pnpm lint`"),
        ("must: {command: mise run style}", "`mise run style`"),
        ("must: {command: pre-commit run}", "`pre-commit run`"),
        ("must: {command: ./scripts/lint.sh}", "`scripts/lint.sh`"),
        ("must: {command: bash scripts/ci.sh}", None),
        ("must: {passes: tsc && just ci}", "`just ci`"),
        ("must: {changed: .changeset/*.md}", "`.changeset/`"),
        ("must: {changed: '*.toml'}", None),
        ("must: {opened: tox.ini}", "`tox.ini`"),
        ("never: {command: make lint}", None),
    ],
)
def test_a_must_needs_what_it_names(text, missing):
    rule = Rule(version=1, **yaml.safe_load(text))
    assert missing_requirement(rule, Tree(FILES, FILES.get), Tree(OLD, OLD.get)) == missing
