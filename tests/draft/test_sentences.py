"""Which rule each sentence gives. The sentences are our own."""

import re

import pytest

from headwater_gate.audit.texts import InstructionText, Reach
from headwater_gate.draft.known_conventions import CONVENTIONS
from headwater_gate.draft.rules import draft_from
from headwater_gate.models.transcript import AddedLines, Transcript
from headwater_gate.obedience.examples import grade_example, wrong_examples
from headwater_gate.obedience.grader import RuleGrader

FILES = [
    *("CHANGELOG.md", "docs/style.md", "vendor/a.go", "api/app.py", "web/app.ts", "uv.lock"),
    *("api/parsers/csv.py", "api/migrations/one.py", "tests/test_app.py", "backend/run.py"),
    *("src/index.ts", "web/menu.tsx", "api/schema.json"),
]
AT_COMMIT = {"after": "last-edit", "before": ("git commit",)}


def draft(text, folder=""):
    return draft_from([InstructionText("AGENTS.md", text, Reach(folder), ())], FILES, {})


def conditions(text, folder=""):
    rules = draft(text, folder).rules.values()
    assert not any(map(wrong_examples, rules))
    keys = {"when", "must", "never"}
    return [rule.model_dump(exclude_defaults=True, include=keys) for rule in rules]


def must(command, **keys):
    return {"must": {"command": (command,), **keys}}


def when(*patterns):
    return {"when": {"changed": patterns}}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Run `make lint` before you commit.", [must("make lint", **AT_COMMIT)]),
        ("**Before committing**, run make test.", [must("make test", **AT_COMMIT)]),
        (
            "## Before each commit\n```sh\n$ just fmt && just vet  # quick\njust a # optional\n```",
            [must("just fmt", **AT_COMMIT), must("just vet", **AT_COMMIT)],
        ),
        ("Run these before committing.\n\n- Tests: `pytest -q`", [must("pytest", **AT_COMMIT)]),
        (
            "When you change Go files, run `go vet ./...`.",
            [when("*.go") | must("go vet ./...", after="last-edit")],
        ),
        ("Never commit without running `ruff check .`", [must("ruff check", **AT_COMMIT)]),
        ("Don't forget to run `make vet` last.", [must("make vet", after="last-edit")]),
        ("Add a changeset in `.changeset/`.", [{"must": {"changed": (".changeset/*.md",)}}]),
        ("Make sure that `mypy api` passes.", [{"must": {"passes": ("mypy api",)}}]),
        ("- Be\n-\xa0Use uv, never pip.", [{"never": {"command": ("pip",)}}]),
        ("Use uv, never pip.", [{"never": {"command": ("pip",)}}]),
        ("Use `uv` to manage dependencies.", [{"never": {"command": ("pip install",)}}]),
        (
            "Use `uv run pytest` rather than `pytest`.",
            [{"never": {"command": ("pytest",), "except": ("uv run pytest",)}}],
        ),
        ("Never force-push.", [{"never": {"command": ("git push --force",)}}]),
        ("Don't use `--no-verify`!", [{"never": {"command": ("git commit --no-verify",)}}]),
        ("Do NOT:\n- run `git stash`", [{"never": {"command": ("git stash",)}}]),
        ("Do not edit files in `vendor/`.", [{"never": {"changed": ("vendor/",)}}]),
        ("Add a changeset.", [{"must": {"changed": (".changeset/*.md",)}}]),
        (
            "Update CHANGELOG.md whenever you change `api/`.",
            [when("api/") | {"must": {"changed": ("CHANGELOG.md",)}}],
        ),
        (
            "Read `docs/style.md` before editing `web/`.",
            [when("web/") | {"must": {"opened": ("docs/style.md",)}}],
        ),
        ("Do not edit `uv.lock` by hand.", [when("uv.lock") | must("uv")]),
        (
            "Never edit `api/schema.json` manually. It is built by `make schema`.",
            [when("api/schema.json") | must("make schema")],
        ),
        (
            "Run `make fuzz` if you changed the parser.",
            [when("api/parsers/") | must("make fuzz", after="last-edit")],
        ),
        (
            "If dependencies change, run `make sync`.",
            [when("uv.lock") | must("make sync", after="last-edit")],
        ),
        ("# Guide\n## Backend\nAlways run `make check`.", [when("backend/") | must("make check")]),
        ("# Guide\n## Python\nAlways run `make check`.", [when("*.py") | must("make check")]),
        ("All tests must pass.\n```sh\nmake test\n```", [{"must": {"passes": ("make test",)}}]),
        (
            "# Guide\n## Python\nWhen you change `web/`, run `make check`.",
            [when("web/") | must("make check", after="last-edit")],
        ),
        ("Run `make check` at the end of each task.", [must("make check", after="last-edit")]),
        ("Do not add new dependencies.", [{"never": {"command": ("uv add",)}}]),
        ("Package manager: uv", [{"never": {"command": ("pip install",)}}]),
        ("Read [the guide](docs/style.md) first.", [{"must": {"opened": ("docs/style.md",)}}]),
    ],
)
def test_a_sentence_gives_the_rule_that_it_means(text, expected):
    assert conditions(text) == expected
    assert draft(text).unchecked == []


@pytest.mark.parametrize(
    ("text", "breaks", "obeys"),
    [
        ("Never use `any`.", "const a = b as any;", "if (any) { log('has any value') }"),
        ("Avoid `eval`, long names, and magic numbers.", "x = eval(s)", "x = literal_eval(s)"),
        ("Use `pathlib` instead of `os.path`.", "os.path.join(a)", "# not os.path.join"),
        ("Use `dict`, not `Dict`.", "a: Dict[str, int]", '"""Dict of names."""'),
        ("No console.log - it floods the output.", "console.log(a)", "console.logger(a)"),
        ("Forbidden: `# type: ignore`", "a = b  # type: ignore[misc]", "a = b"),
        ("Never use a bare `except`; name the error.", "except:", "except OSError:"),
        ("Never call `print()`.", "print(a)", "console.print(a)"),
        ("Do not leave `TODO` comments.", "# TODO: later", "todo = []"),
        ("Keep lines under 60 characters.", "x" * 61, "x" * 60),
        ("Use `uv run` for all Python commands.", "python a.py", "uv run python a.py"),
        ("Run the tests.\n\n`make check-tests` is slow.", "make docs", "make check-tests"),
        ("Never use `os.path`.", 'f("a", os.path.sep)', 'f("os.path")  # not os.path'),
        ("Never call `exec()`.", "exec(code)", "pattern.exec(text)"),
        ("Use `pytest`, not `unittest`.", "class A(unittest.TestCase):", "import unittest.mock"),
        ("Use `X | None`, not `Optional[X]`.", "a: Optional[int]", "a: int | None"),
        ("Use `pathe`, not `node:path`.", 'import a from "node:path"', 'skip("node:path")'),
        ("No `res.send()` pattern:\n```ts\nreturn a\n```", "res.send(a)", "return a"),
        ("Use `httpx` for HTTP requests.", "import requests", "import requests_mock"),
        ("After changing dependencies, run `uv sync`.", "uv tree", "uv add rich"),
        ("No debug statements (`dbg!`, `console.log`) in tests or code.", "dbg!(a)", "log(a)"),
        ("Never import from `@a/b`.", 'import c from "@a/b"', 'import c from "@a/b/c"'),
        ("Run pre-commit before making PRs.", "git status", "uv run pre-commit run -a"),
        ("Always format Go code.\n\n`prettier` is for the site.", "prettier .", "gofmt -w ."),
        ("# A\n## Optional dependencies\nNever run `pip`.", "pip list", "uv tree"),
        ("Always use pnpm.", "npm i left-pad", "pnpm add left-pad"),
    ],
)
def test_a_drafted_rule_tells_a_breach_from_a_near_miss(text, breaks, obeys):
    [rule] = draft(text).rules.values()
    assert grade_example(rule, breaks).result == "broken"
    assert grade_example(rule, obeys).result == "obeyed"


@pytest.mark.parametrize(
    "text",
    [
        "Run `make e2e` before committing if the API changed.",
        "Run `make e2e` before committing schema changes.",
        "Never run `git push` unless the user asks.",
        "Never run `git push` without approval.",
        "Never force-push to shared branches.",
        "Never use `eval`. Scripts are an exception.",
        "Never use `eval`.\n\n**Exception:** the REPL.",
        "Never use `eval` (except in the REPL).",
        "Avoid `any` where possible.",
        "Prefer `pathlib` over `os.path`.",
        "Use `Map` instead of `Object` for caches.",
        "For library code, log errors; never use `print`.",
        "Do not use `sleep`, `wait`, or timers in handlers.",
        "Do not edit `vendor/` by hand.",
        "Do not run `make test` before committing.",
        "Windows: never run `make`.",
        "Use `snake_case`, not `camelCase`.",
        "Never use `print` (in library code).",
        "Never use `console.log` - in the handlers.",
        "Never use `any`; tests are exempt.",
        "Do not use `print`. Scripts may use it.",
        "- Never use `eval`.\n  - Except in the REPL.",
        "- Never use `eval`.\n  - It is fine in the REPL.",
        "Run `make e2e` before committing (schema changes).",
        "Always run `make check`.\n\nYou can skip this for typos.",
        "Never run `pytest`. Run `pytest <file>`.",
        "Do not edit `api/schema.json`; it is generated.",
        "Never modify files in `api/migrations/`.",
        "Frontend: run `npm test` before committing.",
        "# Guide\n## Mobile\nAlways run `make check`.",
        "## Commit messages\n- No emojis.\n- Keep lines under 72 characters.",
        "Run `make e2e` when you change the protocol.",
        "Tests must go in `api/`.",
        "Never call `datetime.now()`. Pass a zone, as in `datetime.now(UTC)`.",
        "Use `httpx` for streaming.",
        "Always add a regression test for a bug fix.",
        "Never run `pytest` directly.",
        "Update `CHANGELOG.md` for user-facing changes.",
        "## Releasing\nAlways run `make check` before committing.",
        "When the schema changes:\n- Always run `make check`.",
        "If CI is red, pull first. Always run `make test`.",
        "## Common mistakes\n- Use `pip`, not `uv`",
    ],
)
def test_a_conditional_or_hedged_sentence_gives_no_rule_and_is_listed(text):
    assert draft(text).rules == {}
    assert draft(text).unchecked


@pytest.mark.parametrize(
    "text",
    [
        "## Commands\n```sh\nmake test  # run the tests\nmake lint\n```",
        "## Commands\n- Run tests: `make test`\n- `make lint` - check style",
        "## Setup\n- Run `npm install` to get the packages.",
        "Run the tests:\n```sh\nmake test\n```",
        "The cache never expires, and the parser always returns a tree.",
        "```md\nNever force-push.\n```\n<!-- Never force-push. -->",
    ],
)
def test_available_commands_and_descriptions_are_no_duties(text):
    assert (draft(text).rules, draft(text).unchecked) == ({}, [])


def test_a_nested_file_s_rules_apply_under_its_folder():
    text = "Always run `npm test`. No default exports. Do not edit `app.ts`. Never run `yarn`."
    run, code, path, command = conditions(text, "web")
    assert run == when("web/") | must("npm test")
    assert code["never"]["in"] == ("web/**/*.ts", "web/**/*.tsx")
    assert path == {"never": {"changed": ("web/app.ts",)}}
    assert command["when"] == {"changed": ("web/",)}


@pytest.mark.parametrize(
    ("body", "result"),
    [
        ("func TestA(t *testing.T) {\n\tt.Helper()", "obeyed"),
        ("func TestA(t *testing.T) {\n\t// t.Helper()", "broken"),
        ("func TestA(t *testing.T) {\n\tt.Skip(why)", "obeyed"),
        ("\twant := 2", "not_applicable"),
    ],
)
def test_a_call_that_tests_must_make_is_due_in_new_tests_without_the_exception(body, result):
    rules = draft("Always call `t.Helper()` in tests. Exception: those with `t.Skip()`.").rules
    change = Transcript(produced={"a_test.go": ()}, added={"a_test.go": AddedLines(text=body)})
    assert [one.result for one in RuleGrader(rules).grade(change).values()] == [result]


@pytest.mark.parametrize(
    ("text", "lines", "result"),
    [
        ("Never use `any`.", {"api/app.py": "key = lambda row: any(row)"}, "obeyed"),
        ("Never use `var`.", {"vendor/a.go": "var count int"}, "obeyed"),
        ("No `print` in production code.", {"tests/util.py": "print(a)"}, "obeyed"),
        ("No `print` in production code.", {"api/app.py": "print(a)"}, "broken"),
        ("No barrel files.", {"src/index.ts": 'export * from "./a"'}, "obeyed"),
        ("No barrel files.", {"src/new/index.ts": 'export * from "./a"'}, "broken"),
        ("Add tests for new code.", {"api/app.py": "def add():"}, "broken"),
        ("Add tests for new code.", {"api/app.py": "def add():", "tests/a.json": "1"}, "obeyed"),
        ("Add tests for new code.", {"api/app.py": "def _add():"}, "not_applicable"),
        ("Tests must go in `tests/`.", {"api/test_app.py": "a"}, "broken"),
        ("Tests must go in `tests/`.", {"tests/test_new.py": "a"}, "obeyed"),
    ],
)
def test_a_rule_looks_only_at_the_files_that_its_sentence_is_about(text, lines, result):
    added = {path: AddedLines(text=line) for path, line in lines.items()}
    change = Transcript(produced=dict.fromkeys(lines, ()), added=added)
    assert [one.result for one in RuleGrader(draft(text).rules).grade(change).values()] == [result]


def test_a_suite_that_runs_all_tests_meets_a_rule_about_the_ordinary_one():
    named = "The other targets are `make test-all` and `make test-e2e`."
    rules = draft(f"Run `make test` before committing.\n\n{named}").rules
    assert [rule.must.command for rule in rules.values()] == [("make test", "make test-all")]


def test_no_rule_forbids_the_commit_that_the_prompt_asks_for():
    assert list(draft("Never run `git commit`.").rules) == ["no-git-commit"]
    drafted = draft("Never run `git commit`.\n\nRun `make lint` before committing.")
    assert list(drafted.rules) == ["make-lint-before-commit"]
    assert [sentence.text for _, sentence in drafted.unchecked] == ["Never run `git commit`."]


def test_an_imported_document_need_not_be_opened():
    texts = {"AGENTS.md": "Read `docs/style.md` first.", "docs/style.md": "Be brief."}
    files = [InstructionText(path, text, Reach(), ()) for path, text in texts.items()]
    assert draft_from(files, FILES, {}).rules == {}


@pytest.mark.parametrize("convention", CONVENTIONS, ids=lambda convention: convention.name)
def test_each_convention_tells_its_own_examples_apart(convention):
    assert re.search(convention.forbidden, convention.breaks)
    assert not re.search(convention.forbidden, convention.obeys)
