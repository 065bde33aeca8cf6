"""What each arm's workspace holds."""

from pathlib import Path

import pytest

from headwater_gate.base.errors import BadInput
from headwater_gate.base.git import Repo
from headwater_gate.guard.instruction_files import instruction_files_among
from headwater_gate.guard.semantic_diff import gate_changes
from headwater_gate.models.config import GateConfig
from headwater_gate.workspace.arms import read_arm_files
from headwater_gate.workspace.instruction_files import commit_source, read_instruction_files
from headwater_gate.workspace.trees import write_files, write_starting_commit


def gate(corpus=("CLAUDE.md",), **keys):
    return GateConfig(format=1, version=1, corpus=corpus, **keys)


def workspace(project, arm, start, base=None, **keys):
    repo, settings = Repo.find(project.root), gate(**keys)
    folder = project.root.parent / f"workspace-{arm}"
    kept = write_starting_commit(repo, start, settings.corpus, folder)
    overlay = read_arm_files(repo, settings, [arm], base)[arm]
    write_files(overlay.over(commit_source(repo, start), kept), folder)
    files = (path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_text() for path in files}


def test_each_arm_has_what_its_own_commit_imports(project):
    before = {"CLAUDE.md": "@old.md", "old.md": "Tabs."}
    after = {"CLAUDE.md": "@docs/a.md", "docs/a.md": "@b.md", "docs/b.md": "Tabs."}
    base = project.commit(before)
    project.write({"old.md": None, **after})
    assert workspace(project, "present", base) == after
    assert workspace(project, "baseline", base, base) == before
    assert workspace(project, "absent", base) == {}


def test_a_document_that_is_no_longer_imported_is_still_there(project):
    start = project.commit({"CLAUDE.md": "@a.md", "a.md": "old"})
    project.write({"CLAUDE.md": "Tabs.", "a.md": "new"})
    assert workspace(project, "present", start) == {"CLAUDE.md": "Tabs.", "a.md": "old"}


def test_an_imported_readme_is_the_arms_own_but_imported_code_is_never_todays(project):
    old = {"README.md": "old", "package.json": "old", "a.py": "old"}
    start = project.commit(old)
    imports = {"CLAUDE.md": "@README.md @package.json @a.py @b.py @style.yml"}
    project.write(dict.fromkeys([*old, "b.py", "style.yml"], "new") | imports)
    newer = {"README.md": "new", "style.yml": "new"}
    assert workspace(project, "present", start) == old | imports | newer
    assert workspace(project, "absent", start) == old


@pytest.mark.parametrize(
    "link",
    ["[a](docs/a.md#top)", "`docs/a.md`", "Read docs/a.md.", "[a]: ./docs/a.md", "[a](/docs/a.md)"],
)
def test_a_linked_document_is_the_starting_commits_else_todays(project, link):
    start = project.commit({"docs/b.md": "old"})
    today = {"CLAUDE.md": link, "docs/a.md": "[b](b.md), [c](<c d.md>)", "docs/c d.md": "new"}
    project.write({**today, "docs/b.md": "new", "docs/unlinked.md": "new"})
    assert workspace(project, "present", start) == {**today, "docs/b.md": "old"}
    assert workspace(project, "absent", start) == {"docs/b.md": "old"}


def test_links_bring_in_no_answers_and_nothing_that_an_arm_removes(project):
    start = project.commit({"a.py": ""})
    text = "probes/p/prompt.md tests/fixtures/out.txt CLAUDE.local.md new.py gone.md alias.md"
    project.write(dict.fromkeys(text.split(), "x") | {"CLAUDE.md": text})
    project.write({"alias.md": Path("probes/p/prompt.md")})
    arms = {"less": {"remove": ["gone.md"]}, "none": {"remove": ["CLAUDE.md"]}}
    assert workspace(project, "less", start, arms=arms).keys() == {"a.py", "CLAUDE.md"}
    assert workspace(project, "none", start, arms=arms).keys() == {"a.py"}


def test_a_symbolic_link_brings_in_no_private_file(project):
    start = project.commit({"a.py": ""})
    project.write({"CLAUDE.md": "a.md", "a.md": Path("CLAUDE.local.md"), "CLAUDE.local.md": "mine"})
    assert workspace(project, "present", start).keys() == {"a.py", "CLAUDE.md"}


@pytest.mark.parametrize(
    "settings",
    [
        {".codex/config.toml": 'model_instructions_file = "../prompts/a.md"'},
        {"opencode.json": '{"agent": {"build": {"prompt": "{file:./prompts/a.md}"}}}'},
    ],
)
def test_a_prompt_that_a_settings_file_names_is_an_instruction_file(project, settings):
    start = project.commit({**settings, "prompts/a.md": "old"})
    project.write({"prompts/a.md": "new"})
    assert workspace(project, "present", start) == {**settings, "prompts/a.md": "new"}
    assert workspace(project, "absent", start) == {}


def test_an_added_file_brings_its_imports(project):
    start = project.commit({"a.py": ""})
    project.write({"CLAUDE.md": "Tabs.", "short.md": "@docs/a.md", "docs/a.md": "Spaces."})
    files = workspace(project, "x", start, arms={"x": {"add": {"CLAUDE.md": "short.md"}}})
    assert files == {"a.py": "", "CLAUDE.md": "@docs/a.md", "docs/a.md": "Spaces."}


def test_absent_loses_what_is_for_agents_and_keeps_the_product(project):
    theirs = ["agent_docs/a.md", "web/ai-docs/a.md", "CONTEXT.md", "web/agents.md", "rules/a.md"]
    product = ["docs/agents.md", "agent_docs/build.py", "tests/fixtures/AGENTS.md", "GEMINI.md"]
    settings = {"opencode.json": '{"instructions": ["rules/*.md"]}'}
    start = project.commit(dict.fromkeys([*theirs, *product], "") | settings)
    corpus = ("!GEMINI.md",)
    assert workspace(project, "absent", start, corpus=corpus).keys() == set(product)
    assert workspace(project, "present", start, corpus=corpus).keys() == {
        *theirs,
        *product,
        *settings,
    }


@pytest.mark.parametrize("arm", ["present", "baseline", "absent", "x"])
def test_private_files_are_in_no_arm(project, arm):
    private = [".claude/settings.local.json", "web/CLAUDE.local.md", ".gemini/.env"]
    start = project.commit(dict.fromkeys(private, "secret") | {"CLAUDE.md": "@web/CLAUDE.local.md"})
    keys = {"corpus": (".claude/", "*.md"), "arms": {"x": {"add": {".claude": ".claude"}}}}
    assert "secret" not in workspace(project, arm, start, start, **keys).values()


@pytest.mark.parametrize(
    ("edit", "counts"),
    [
        ({"docs/imported.md": "new"}, True),
        ({"docs/imported.md": None}, True),
        ({"README.md": "new"}, True),
        ({"CONTEXT.md": None}, True),
        ({"docs/linked.md": "new"}, False),
        ({"package.json": "new"}, False),
        ({".claude/settings.local.json": "new"}, False),
    ],
)
def test_the_guard_and_the_arms_agree_on_what_changes_the_instructions(project, edit, counts):
    text = "@docs/imported.md @README.md @package.json docs/linked.md CONTEXT.md"
    base = project.commit(dict.fromkeys(text.replace("@", "").split(), "") | {"CLAUDE.md": text})
    head, repo = project.commit(edit), Repo.find(project.root)
    before, after = (
        read_instruction_files(commit_source(repo, c), gate().corpus).files for c in (base, head)
    )
    assert (before != after) == counts
    assert bool(instruction_files_among(list(edit), [gate()], repo, head)) == counts


@pytest.mark.parametrize("named", ["AGENTS.md", "CLAUDE.md"])
def test_a_section_is_removed_behind_a_link_and_takes_its_import_along(project, named):
    start = project.commit({"a.py": ""})
    text = "# Keep\nA\n# Layout\n@tree.md\n## Inner\nB\n"
    project.write({"AGENTS.md": text, "CLAUDE.md": Path("AGENTS.md"), "tree.md": "Tree."})
    arms = {"short": {"remove_sections": [f"{named}#Layout"]}}
    short = "# Keep\nA\n## Inner\nB\n"
    found = workspace(project, "short", start, arms=arms)
    assert found == {"a.py": "", "AGENTS.md": short, "CLAUDE.md": short}
    assert (project.root / "AGENTS.md").read_text() == text


def test_sections_are_removed_from_an_added_file_and_a_wrong_heading_is_an_error(project):
    start = project.commit({"CLAUDE.md": "# Old\n", "new.txt": "# A\n# B\n"})
    arm = {"add": {"CLAUDE.md": "new.txt"}, "remove_sections": ["CLAUDE.md#A"]}
    assert workspace(project, "x", start, arms={"x": arm})["CLAUDE.md"] == "# B\n"
    with pytest.raises(BadInput, match=r"(?s)gate.yml: the arm `y`.*`Old`.*CLAUDE.md#B"):
        workspace(project, "y", start, arms={"y": arm | {"remove_sections": ["CLAUDE.md#Old"]}})


def test_removing_a_heading_without_any_of_its_text_is_an_error(project):
    start = project.commit({"CLAUDE.md": "# Tests\n\n## Unit\na\n## Slow\nb\n# Style\nc\n"})
    with pytest.raises(BadInput, match=r"(?s)only a heading.*#Unit.*#Slow  \(line 5\)$"):
        workspace(project, "x", start, arms={"x": {"remove_sections": ["CLAUDE.md#Tests"]}})
    arm = {"remove_sections": ["CLAUDE.md#Tests", "CLAUDE.md#Unit", "CLAUDE.md#Slow"]}
    assert workspace(project, "y", start, arms={"y": arm})["CLAUDE.md"] == "# Style\nc\n"


def test_another_section_in_an_arm_affects_grading_and_their_order_does_not():
    def with_sections(*headings):
        return gate(arms={"x": {"remove_sections": [f"CLAUDE.md#{one}" for one in headings]}})

    assert gate_changes(with_sections("A"), with_sections("A", "B"))
    assert not gate_changes(with_sections("B", "A"), with_sections("A", "B"))
