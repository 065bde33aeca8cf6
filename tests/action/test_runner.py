import pytest
from markdown_it import MarkdownIt

from headwater_gate.action.runner import LONGEST_COMMENT, annotate, cut, quoted
from headwater_gate.base.finding import Finding
from tests.support.actions import HOSTILE
from tests.support.github import LONGEST_BODY


@pytest.mark.parametrize("text", [HOSTILE, "```\n@a\n```", "a\n   `````\n# b", "a\r```\r@b", "~~~"])
def test_quoted_text_is_one_code_block(text):
    blocks = MarkdownIt().parse(f"{quoted(text)}\n\nAfter.")
    assert [block.type for block in blocks[:2]] == ["fence", "paragraph_open"]
    assert len(blocks) == 4


def test_an_annotation_is_one_line_whatever_it_holds(capsys):
    annotate(Finding("name", "a,b::c\n.md", 3, "100%0A\r\n::error::x", "fix it"))
    assert capsys.readouterr().out == (
        "::error file=a%2Cb%3A%3Ac%0A.md,line=3,title=name::"
        "100%250A%0D%0A::error::x%0Afix: fix it\n"
    )


def test_a_long_report_is_cut_with_a_pointer_that_no_code_block_hides(monkeypatch):
    for name in ("SERVER_URL", "REPOSITORY", "RUN_ID"):
        monkeypatch.setenv(f"GITHUB_{name}", "x")
    long = "## Title\n\n" + quoted(*["@octocat é" * 10] * 2000)
    short = cut(long, LONGEST_COMMENT)
    assert LONGEST_COMMENT - 200 < len(short.encode()) <= LONGEST_BODY
    *before, fence = MarkdownIt().parse(short)
    assert fence.type == "fence"
    assert "[the run](x/x/actions/runs/x)" in before[-2].content
    assert cut("## Title\n\nShort.", LONGEST_COMMENT) == "## Title\n\nShort."
