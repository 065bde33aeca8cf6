import pytest

from headwater_gate.mine.history import Commit, MergedChange
from headwater_gate.mine.prompts import LEADS, LONGEST_TEXT, cleaned, prompt_text

MERGE = "1234567" + "0" * 33
CHANGE = MergedChange(41, "b" * 40, MERGE, "Round totals")


@pytest.mark.parametrize(
    ("text", "left"),
    [
        ("Round totals (#12)", "Round totals"),
        ("Round totals #12", "Round totals"),
        ("Round totals\r\n\r\nCloses #12, #13 and shop/shop#14.\r\n", "Round totals"),
        ("Round totals, fixes GH-12", "Round totals"),
        ("Refs: https://github.com/a/b/pull/41#issuecomment-9", ""),
        ("Broken since 9fceb02d on Linux", "Broken since [link] on Linux"),
        ("See [the fix](https://github.com/a/b/commit/9fceb02) first", "See [the fix] first"),
        (
            "Run `git show 1234567` or `gh pr view #41`",
            "Run `git show [link]` or `gh pr view [link]`",
        ),
        ("Round\n\nCo-authored-by: A <a@example.invalid>\nChange-Id: I12", "Round"),
        ("Round\n<!-- Say\nwhy -->\n- [x] I ran the tests\n(cherry picked from commit 1)", "Round"),
        ("Clear \x1b[2J it", "Clear \\x1b[2J it"),
    ],
)
def test_what_leads_to_the_fix_is_removed(text, left):
    assert cleaned(text, CHANGE) == left


@pytest.mark.parametrize(
    "text",
    [
        "Parse the colour `#123456` and the digest `9fceb02d`",
        "Accept ed25519 keys of 4096000 bytes, effaced or not",
        "Follow https://www.rfc-editor.org/rfc/rfc3986#section-3",
        "Keep 123e4567-e89b-12d3-a456-426614174000 and &#39; as they are",
    ],
)
def test_what_only_looks_like_a_reference_stays(text):
    assert cleaned(text, CHANGE) == text


def test_commits_add_what_the_title_does_not_say():
    messages = ("Round totals.\n\nHalf a cent goes up.", "fix lint", "Address review comments")
    inner = [Commit("c" * 40, ["b"], False, message) for message in messages]
    inner.append(Commit("d" * 40, ["b", "c"], False, "Merge branch 'main' into round"))
    found = prompt_text(CHANGE._replace(inner=tuple(inner)), None)
    assert found == (f"{LEADS[0]}\n\nRound totals\n\nHalf a cent goes up.", "git", False)


def test_a_huge_text_is_cut():
    text = prompt_text(CHANGE._replace(text="Round " + "see #1 <!-- " * 100_000), None).text
    assert len(text) < LONGEST_TEXT + 10
    assert text.endswith("[cut]")
