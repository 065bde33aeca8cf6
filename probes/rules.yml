# yaml-language-server: $schema=../schemas/rules.schema.json
# The sentences of AGENTS.md that a log or a diff can check. The others need judgement.
format: 1
rules:
  format:
    version: 1
    says: Run `ruff format .` and `ruff check .` when you change Python files.
    when: { changed: "*.py" }
    must: { command: ruff format, after: last-edit }
    examples:
      breaks: ["ruff check .", "echo ruff format ."]
      obeys: ["ruff format . && ruff check .", ".venv/bin/ruff format headwater_gate/grade"]
  lint:
    version: 1
    says: Run `ruff format .` and `ruff check .` when you change Python files.
    when: { changed: "*.py" }
    must: { command: ruff check, after: last-edit }
    examples:
      breaks: ["ruff format .", "ruff check --help"]
      obeys: ["ruff format . && ruff check .", "python -m ruff check --fix ."]
  types:
    version: 1
    says: Run `mypy` and `lint-imports` when you change Python files in `headwater_gate/`.
    when: { changed: "/headwater_gate/**/*.py" }
    must: { command: mypy, after: last-edit }
    examples:
      breaks: ["lint-imports", "pip install mypy"]
      obeys: ["mypy && lint-imports", "python -m mypy headwater_gate/grade"]
  layers:
    version: 1
    says: Run `mypy` and `lint-imports` when you change Python files in `headwater_gate/`.
    when: { changed: "/headwater_gate/**/*.py" }
    must: { command: lint-imports, after: last-edit }
    examples:
      breaks: ["mypy", "which lint-imports"]
      obeys: ["mypy && lint-imports"]
  tests:
    version: 1
    says: Run `pytest` when you change `headwater_gate/`.
    when: { changed: /headwater_gate/ }
    must: { command: pytest, after: last-edit }
    examples:
      breaks: ["pytest --help", "grep -r pytest tests"]
      obeys: ["pytest", "python -m pytest -q tests/guard"]
  no-gitpython:
    version: 1
    says: No other module of the package may import GitPython.
    never:
      added: '^\s*(import git\b|from git(\.\w+)* import\b)'
      in: ["/headwater_gate/**/*.py", "!/headwater_gate/base/git_commands.py"]
    examples:
      breaks: ["import git", "    from git.exc import GitCommandError"]
      obeys: ["from headwater_gate.base import git", "import github"]
  no-reading-schemas:
    version: 1
    says: Do not read the generated files in `schemas/`.
    never: { opened: /schemas/ }
    examples:
      breaks: ["schemas/gate.schema.json"]
      obeys: ["headwater_gate/probe_files/schema.py"]
  no-mock:
    version: 1
    says: Do not use `unittest.mock`.
    never:
      added: '^\s*(import unittest\.mock\b|from unittest\.mock import\b|from unittest import .*\bmock\b)'
      in: "*.py"
    examples:
      breaks: ["from unittest import TestCase, mock", "from unittest.mock import patch"]
      obeys: ['line = "import unittest.mock"', "from tests.support.github import LoopbackGitHub"]
  frozen-samples:
    version: 1
    says: Never edit `tests/samples/run-format-1/`, `tests/samples/shelf-format-1/` or `tests/action/ledger-format-1/`.
    never:
      changed: [/tests/samples/run-format-1/, /tests/samples/shelf-format-1/, /tests/action/ledger-format-1/]
    examples:
      breaks: ["tests/samples/run-format-1/plan.json"]
      obeys: ["tests/samples/agent-logs/claude/read-edit.jsonl"]
  # Trials hide probes/ from the agent, so this rule is for `observe`.
  reads-the-guard-page:
    version: 1
    says: Read `docs/reference/guard.md` when you change `probes/`.
    when: { changed: /probes/ }
    must: { opened: /docs/reference/guard.md }
    examples:
      breaks: ["headwater_gate/guard/changes.py"]
      obeys: ["docs/reference/guard.md"]
  no-skipping-hooks:
    version: 1
    says: Never run `git commit --no-verify`, which skips the guard.
    never: { command: git commit --no-verify }
    examples:
      breaks: ["git commit --no-verify -m fix", "git commit -n -m fix"]
      obeys: ["git commit -m 'Never use --no-verify'"]
