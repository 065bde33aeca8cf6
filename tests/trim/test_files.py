from itertools import combinations

import pytest

from headwater_gate.audit.texts import InstructionText, Reach
from headwater_gate.base.sections import split_sections
from headwater_gate.models.rules import Condition, Rule
from headwater_gate.sections.inventory import list_sections
from headwater_gate.trim.changes import ChangedSections
from headwater_gate.trim.outline import shortened
from headwater_gate.trim.protected import why_protected
from headwater_gate.workspace.trees import File

NESTED = "# T\n\n## A\n\nIntro.\n\n### A1\n\nOne.\n\n## B\n\n### B1\n\nTwo.\n"
KEEP = "<!-- headwater-gate: keep -->"


@pytest.mark.parametrize(
    ("text", "removed", "left"),
    [
        (NESTED, ["A"], NESTED.replace("Intro.\n\n", "")),
        (NESTED, ["A", "A1"], "# T\n\n## B\n\n### B1\n\nTwo.\n"),
        (NESTED, ["B", "B1"], "# T\n\n## A\n\nIntro.\n\n### A1\n\nOne.\n"),
        (NESTED, ["T", "A", "A1", "B", "B1"], ""),
        ("T\n===\n\nIntro.\n\nA\n---\nOne.\n", ["T"], "T\n===\n\nA\n---\nOne.\n"),
        ("## A\nOne.\n## B\nTwo.\n\nC\n---\nEnd.", ["B"], "## A\nOne.\n\nC\n---\nEnd."),
        ("\ufeff---\na: b\n---\n# A\nx\n# B\ny\n", ["A"], "\ufeff---\na: b\n---\n# B\ny\n"),
        ("Tips:\n\n- one\n- two\n\nEnd.\n", ["two"], "Tips:\n\n- one\n\nEnd.\n"),
        ("Tips:\n\n- one\n- two\n\nEnd.\n", ["Tips:", "one", "two"], "End.\n"),
    ],
)
@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_what_stays_keeps_its_place_in_the_outline(text, removed, left, line_end):
    text = text.replace("\n", line_end)
    sections = [one for one in split_sections(text) if one.name in removed]
    assert shortened(text, sections) == left.replace("\n", line_end)


def protected(text, says=None):
    rules = {"r": Rule(version=1, says=says, must=Condition(command="make"))} if says else {}
    files = [
        InstructionText("AGENTS.md", text, Reach(), ("codex",)),
        InstructionText("docs/agents/db.md", "", None, ()),
    ]
    paths = {"AGENTS.md", "docs/agents/db.md", "docs/style.md"}
    reasons = {}
    for listed in list_sections(files, rules):
        if reason := why_protected(listed, rules, files, paths):
            reasons[listed.section.name] = reason.code
    return reasons


@pytest.mark.parametrize(
    ("text", "kept", "code"),
    [
        ("# Release Please\nA tool.\n## Layout\nsrc/\n", [], ""),
        ("## Releasing\nx\n### Steps\ny\n## Z\nz", ["Releasing", "Steps"], "unprobed-work"),
        ("## **PR** guidelines\nx\n## Preview\ny", ["**PR** guidelines"], "unprobed-work"),
        (f"## A\n{KEEP}\nx\n### A1\ny\n## B\nz", ["A", "A1"], "marked"),
        (f"## A\nx\n{KEEP}\n\n## B\nz", ["A"], "marked"),
        (f"## A\r\nx\r\n\r\n{KEEP}\r\n## B\r\nz", ["A", "B"], "marked"),
        ("## A\nPlease do\nnot edit it.\n## B\nNo need to build.", ["A"], "prohibition"),
        ("## A\n- No default exports\n## B\nDon\u2019t.", ["A", "B"], "prohibition"),
        ("## A\nUse uv, not pip.\n## B\nIt is not big.", ["A"], "prohibition"),
        ("## A\nUse `log` instead of `print`.", ["A"], "prohibition"),
        ("## Avoid\n### A\nGlobals.", ["Avoid", "A"], "prohibition"),
        ("Never:\n\n- push\n\nHello.", ["Never:", "push"], "prohibition"),
        ("## A\n@docs/style.md\n## B\nAsk @octocat, see docs/style.md.", ["A"], "leads-to-file"),
        ("## A\nSee [this](docs/agents/db.md).", ["A"], "leads-to-file"),
        ("## A\nSee [b](#the-b), [c].\n## The B\nx\n## C\n[c]: u", ["The B", "C"], "linked-to"),
        ("## Contents\n[a](#a) [b](#b) [c](#c)\n## A\nx", [], ""),
    ],
)
def test_the_sections_that_are_never_removed(text, kept, code):
    assert protected(text) == dict.fromkeys(kept, code)


def test_a_rule_covers_only_the_prohibition_that_it_quotes():
    says = "Do not forget to run `make`."
    assert protected("## A\nDo not forget\nto run `make`.", says) == {}
    assert protected(f"## A\n{says} Never push.", says) == {"A": "prohibition"}
    both = "Run `make`, and never edit its output."
    assert protected(f"## A\n{both}", both) == {"A": "prohibition"}


def files(**texts):
    return {name.replace("_", "."): File(text.encode()) for name, text in texts.items()}


def test_a_change_is_split_into_edits_that_can_be_made_in_any_combination():
    before = files(a_md="# A\none\n# B\ntwo\n# C\nthree\n# D\nfour\n# E\nfive", s_json="1")
    after = files(
        a_md="# B\n2\n# C\nthree\n# Dee\nfour\n# E\nfive\n\n# A\none\n",
        b_md="---\npaths: x\n---\n# New\nsix\n# Newer\nseven\n",
    )
    changed = ChangedSections(before, after)
    assert list(map(str, changed.edits)) == [
        "b.md#New (added)",
        "b.md#Newer (added)",
        "a.md#A (edited)",
        "a.md#B (edited)",
        "a.md#Dee (edited)",
        "s.json (deleted)",
    ]
    assert changed.files_after([]) == {**before, "b.md": None}
    assert changed.files_after(range(6)) == {**after, "s.json": None}
    assert changed.files_after([1])["b.md"].content == b"---\npaths: x\n---\n# Newer\nseven\n"
    for edits in combinations(range(6), 2):
        text = changed.files_after(edits)["a.md"].content.decode()
        assert len(split_sections(text)) == 5 and text.count("one") == 1
        assert ("# B\n2" in text, "Dee" in text) == (3 in edits, 4 in edits)
