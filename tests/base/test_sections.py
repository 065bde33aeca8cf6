import pytest

from headwater_gate.base.errors import BadInput
from headwater_gate.base.sections import resolve_section, split_sections, without_sections
from headwater_gate.base.sentences import find_quotation, sentences

FRONT = "---\n# a YAML comment\ntitle: x\n---\n"
PARTS = [
    "Read this first.\n\n",
    "# Guide #\n\n```sh\n# not a heading\n```\n\n> # nor this\n\n",
    "Project layout\n--------------\nCafé.\n\n",
    "### C# `notes`\nLast line",
]
SAVED_AS = pytest.mark.parametrize(("mark", "end"), [("", "\n"), ("\ufeff", "\r\n"), ("", "\r")])


@SAVED_AS
def test_a_section_ends_at_the_next_heading_of_any_level(mark, end):
    text = mark + (FRONT + "".join(PARTS)).replace("\n", end)
    found = split_sections(text)
    assert [(s.heading, s.level, s.line) for s in found] == [
        ("Read this first.", 0, 5),
        ("Guide", 1, 7),
        ("Project layout", 2, 15),
        ("C# `notes`", 3, 19),
    ]
    assert [text[s.start : s.end] for s in found] == [part.replace("\n", end) for part in PARTS]
    kept = mark + (FRONT + PARTS[1] + PARTS[3]).replace("\n", end)
    assert without_sections(text, [found[2], found[0], found[2]]) == kept


def test_a_byte_order_mark_outlives_the_first_section():
    text = "\ufeff# A\nabc\n# B\n"
    assert split_sections(text)[0].tokens == 2
    assert without_sections(text, split_sections(text)[:1]) == "\ufeff# B\n"


def test_a_file_without_headings_is_split_by_item_and_paragraph():
    parts = ["Build:\n```\nmake\n```\n", "- One\n  - inner\n", "- Two\n\n", "<!-- x -->\nEnd.\n"]
    text = "".join(parts)
    found = split_sections(text)
    assert [text[s.start : s.end] for s in found] == parts
    assert [s.heading for s in found] == ["Build:", "One", "Two", "End."]
    assert split_sections("") == split_sections(FRONT) == ()


def test_a_missing_or_repeated_heading_is_an_error_that_lists_the_real_ones():
    texts = {"AGENTS.md": "# Notes\n# C# `style`\n# Notes\n"}
    assert resolve_section("AGENTS.md#c# style", texts)[1].line == 2
    assert resolve_section("AGENTS.md#Notes (2)", texts)[1].line == 3
    for reference, code, listed in [
        ("AGENTS.md#Notes", "ambiguous-section", "AGENTS.md#Notes (2)  (line 3)"),
        ("AGENTS.md#Nodes", "no-such-section", "AGENTS.md#C# `style`"),
        ("CLAUDE.md#Notes", "no-such-section", "one of: AGENTS.md"),
    ]:
        with pytest.raises(BadInput) as error:
            resolve_section(reference, texts)
        assert error.value.code == code
        assert listed in error.value.fix


@SAVED_AS
def test_sentences_keep_their_lines(mark, end):
    text = "# T\nUse a tool, e.g. Ruff. **Run\n`a. B` now.** `x` is\nslow.\n\n```\nNo.\n```\n- Last"
    assert sentences(mark + text.replace("\n", end)) == [
        ("Use a tool, e.g. Ruff.", 2),
        ("**Run `a. B` now.**", 2),
        ("`x` is slow.", 3),
        ("Last", 9),
    ]


def test_a_quotation_is_found_however_it_is_written():
    texts = {
        "a.md": "# A\n\nUse uvx.\n## B\r\n> - **USE** [`uv`](uv.md),\r\n>   _never_  pip\n",
        "b.md": "Use uv, never pip!",
    }
    places = find_quotation("Use uv, never pip.", texts)
    assert [(p.file, p.line, p.section.level) for p in places] == [("a.md", 5, 2), ("b.md", 1, 0)]
    assert [place.line for place in find_quotation("use uv", texts)] == [5, 1]
    assert find_quotation("Use pip.", texts) == find_quotation("", texts) == []


def test_a_tag_hides_no_heading_or_item_but_a_comment_does():
    text = "<rules>\n# A\na\n</rules>\n# B\n<!--\n<old>\n# C\n-->\n<pre>\n# D\n</pre>\n"
    assert [(s.heading, s.line) for s in split_sections(text)] == [
        ("<rules>", 1),
        ("A", 2),
        ("B", 5),
    ]
    assert [s.heading for s in split_sections("<rules>\n- a\n- b\n</rules>\n")] == ["a", "b"]


@pytest.mark.parametrize(
    ("reference", "line"),
    [
        ("a.md#project-layout", 1),
        ("./a.md#Project layout", 1),
        ("a.md#cafe\u0301", 2),
        ("a.md#c", 4),
    ],
)
def test_a_section_is_found_as_people_type_its_name(reference, line):
    texts = {"a.md": "# \U0001f4c1 Project Layout:\n# Café\n# C++\n# C\n"}
    assert resolve_section(reference, texts)[1].line == line


def test_a_no_break_space_after_the_marks_still_makes_a_heading():
    assert [s.heading for s in split_sections("# A\n##\xa0B\n")] == ["A", "B"]
