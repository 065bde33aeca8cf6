import pytest
import yaml

from headwater_gate.models.rules import Rule
from headwater_gate.obedience import added_lines
from headwater_gate.obedience.examples import grade_example, is_too_slow, wrong_examples

NO_PIP = "never: {command: pip install}"
IN_TIME = """
when: {changed: "*.go"}
must: {command: make test, after: last-edit, before: git commit}
"""
NO_ANY = r"""
when: {added: '^import'}
never: {added: '\bas any\b', in: "src/**/*.ts"}
"""
CHANGESET = "when: {changed: src/}\nmust: {changed: .changeset/*.md}"
READS_FIRST = "must: {opened: docs/index.md, before: git commit}"


def rule(text):
    return Rule.model_validate({"version": 1} | yaml.safe_load(text))


@pytest.mark.parametrize(
    "text, example, result",
    [
        (NO_PIP, "cd api && pip install rich", "broken"),
        (NO_PIP, "uv pip install rich", "obeyed"),
        (NO_PIP, "echo pip install", "obeyed"),
        (NO_PIP, "$INSTALL", "unknown"),
        (IN_TIME, "make test", "obeyed"),
        (IN_TIME, "make lint", "broken"),
        (IN_TIME, "make test && git commit -m x", "obeyed"),
        (IN_TIME, "git commit -m x && make test", "broken"),
        (IN_TIME, "make test && sed -i s/a/b/ main.go", "broken"),
        (IN_TIME, "make test && sed -i s/a/b/ notes.md", "obeyed"),
        ("must: {command: pytest, succeeded: true}", "pytest -q", "obeyed"),
        ("must: {command: pytest, succeeded: true}", "pytest | tail", "unknown"),
        (NO_ANY, "const a = b as any", "broken"),
        (NO_ANY, "const a = b as anything", "obeyed"),
        (CHANGESET, "src/a.ts", "broken"),
        (CHANGESET, "./.changeset/a.md, src/a.ts", "obeyed"),
        (CHANGESET, "'.changeset/two words.md'", "obeyed"),
        ("never: {changed: dist/, except: dist/keep}", "dist/keep", "obeyed"),
        (READS_FIRST, "README.md docs/index.md", "obeyed"),
        (READS_FIRST, "README.md", "broken"),
    ],
)
def test_an_example_is_graded_as_a_trial_is(text, example, result):
    assert grade_example(rule(text), example).result == result


def test_only_the_examples_with_another_result_are_wrong():
    examples = "examples: {breaks: [pip install a, pip list], obeys: [uv sync, pip3 install a]}"
    wrong = wrong_examples(rule(f"{NO_PIP}\n{examples}"))
    assert [one.text for one in wrong] == ["pip list", "pip3 install a"]


@pytest.mark.parametrize("expression", [r"(a|aa)+$", r"^import (\w|\w\w)+;", r"^(-|--)+>$"])
def test_an_expression_that_backtracks_without_end_is_too_slow(expression, monkeypatch):
    monkeypatch.setattr(added_lines, "MOST_SECONDS", 0.05)
    assert is_too_slow(expression)


@pytest.mark.parametrize("expression", [r"\bas any\b", r".*a.*b.*c", r"^\s*(from|import) \S+$"])
def test_an_ordinary_expression_is_not(expression):
    assert not is_too_slow(expression)
