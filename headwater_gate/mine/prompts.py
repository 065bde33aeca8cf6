"""Turn what people wrote about a change into a prompt, with no link that leads to the fix."""

import re
from collections.abc import Iterable
from typing import Literal, NamedTuple

from headwater_gate.base.text import printable
from headwater_gate.github.pulls import PullRequest
from headwater_gate.mine.history import MergedChange

LONGEST_TEXT = 12_000
LEADS = ("Make this change in the repository:", "Resolve this in the repository:")
TESTS_LEAD = (
    "The change will be checked by tests. These excerpts show some of them, as a specification. "
    "The behaviour must hold in general, and not only for these examples."
)
OTHER_TESTS_LEAD = "The tests that are not shown include:"
HINTS_LEAD = "The tests of this change rely on:"

_PAGES = "pulls?|pull-requests|merge_requests|commits?|compare|issues|discussions"
_LINK = rf"https?://\S+/(?:{_PAGES})/[^\s)>\]]*[\w/]"
_NUMBER = (
    r"(?<![\w&/.-])(?:(?:PR ?|pull request |issue )?(?:[\w.-]+/[\w.-]+)?#|gh-|PR )[1-9]\d{0,6}\b"
)
_HASH = r"(?<![\w#-])(?!ed25519\b)(?=\d*[a-f])(?=[a-f]*\d)[0-9a-f]{7,40}(?![\w-])"
_REFERENCE = rf"(?:\[[^\]\n]{{0,200}}\]\({_LINK}\)|{_LINK}|{_NUMBER}|{_HASH})"
_REFERENCES = rf"{_REFERENCE}(?:(?:,| and|, and)? +{_REFERENCE})*"
_KEYWORD = (
    r"(?:(?:clos|resolv)(?:e[sd]?|ing)|fix(?:e[sd])?|refs?|see(?: also)?|related(?: to)?):? +"
)
_NO_PREPOSITION = "".join(
    rf"(?<!\b{word})" for word in ("in", "from", "by", "of", "as", "with", "to", "on", "for")
)
_ASIDE = re.compile(
    rf" ?\((?:{_KEYWORD})?{_REFERENCES}\)|(?:^[*-] |,? ?\b){_KEYWORD}{_REFERENCES}(?:[.,:]|$)"
    rf"|(?:^|{_NO_PREPOSITION} ){_REFERENCES}$",
    re.IGNORECASE | re.MULTILINE,
)
_TEST_TITLE = re.compile(r"""^(?:- .*|\s*(?:describe|it|test)\((["'`]).*?\1)""", re.MULTILINE)
_CODE = re.compile(r"(```.*?```|`[^`\n]+`)", re.DOTALL)
_BOILERPLATE = re.compile(
    r"(?s:<!--.*?-->)|^[ \t]*(?:[\w-]+-(?:by|id|on|to|session|url): .*|cc:? .*@.*|-{3,}"
    r"|\(cherry.picked from .*|This reverts commit .*|# Conflicts:(?:\n#.*)*|[*-] \[[ x]\] .*"
    r"|\W*Generated with .*|Differential Revision: .*|Merge pull request #.*)$",
    re.IGNORECASE | re.MULTILINE,
)
_CHORE = re.compile(
    r"(?:\* )?(?:(?:fixup|squash)! .*|wip|(?:address|apply).{0,20}(?:review|feedback|suggestion).*"
    r"|(?:fix |run )?(?:lint\w*|typos?|format\w*|ci|tests?)|update \S+\.\w+"
    r"|\[pre-commit\.ci\].*)\.?",
    re.IGNORECASE,
)


class PromptText(NamedTuple):
    text: str
    origin: Literal["git", "issue", "pull_request"] = "git"
    by_outside_contributor: bool = False


def prompt_text(change: MergedChange, pull: PullRequest | None) -> PromptText:
    """Use the linked issues, or else the pull request's own text, or else the commit messages."""
    if not pull:
        return PromptText(_joined(LEADS[0], change.messages, change))
    issue_texts: list[str] = []
    by_outside_contributor = False
    for issue in pull.issues:
        if texts := issue.as_of(pull.started):
            issue_texts += texts
            by_outside_contributor |= issue.by_outside_contributor
    if issue_texts:
        return PromptText(_joined(LEADS[1], issue_texts, change), "issue", by_outside_contributor)
    if cleaned(pull.body, change):
        text = _joined(LEADS[0], [pull.title, pull.body], change)
        return PromptText(text, "pull_request", pull.by_outside_contributor)
    return PromptText(
        _joined(LEADS[0], change.messages, change), "git", pull.by_outside_contributor
    )


def description_in(prompt: str) -> str:
    """Return the part of a mined prompt that people wrote, with our lead."""
    return prompt.partition(TESTS_LEAD)[0].partition(HINTS_LEAD)[0].rstrip()


def without_links(tests: str, pr: int | None) -> str:
    """Remove the numbers in tests' titles, and the pull request's own wherever it stands."""
    tests = _TEST_TITLE.sub(lambda title: re.sub(_NUMBER, "[link]", title[0]), tests)
    return re.sub(rf"https?://\S+/pull/{pr}\b|(?<=[ (])#{pr}\b", "[link]", tests)


def cleaned(text: str, change: MergedChange) -> str:
    """Remove trailers, issue numbers, hashes and links. Code keeps what only looks like one."""
    text = _BOILERPLATE.sub("", text.replace("\r\n", "\n")[: 4 * LONGEST_TEXT])
    parts = _CODE.split(printable(text))
    parts[::2] = [
        re.sub(_REFERENCE, "[link]", _ASIDE.sub("", prose), flags=re.IGNORECASE)
        for prose in parts[::2]
    ]
    own_hashes = "|".join(
        oid[:7] for oid in (change.merge, *(commit.id for commit in change.inner))
    )
    text = re.sub(
        rf"{_LINK}|\b(?:{own_hashes})[0-9a-f]*\b|#{change.pr}\b", "[link]", "".join(parts)
    )
    return re.sub(r"\n{3,}", "\n\n", "\n".join(map(str.rstrip, text.split("\n")))).strip()


def _joined(lead: str, texts: Iterable[str], change: MergedChange) -> str:
    """Join cleaned texts under a lead, without repeated paragraphs or chores like "fix lint"."""
    paragraphs: list[str] = []
    seen = set()
    for text in texts:
        for paragraph in cleaned(text, change).split("\n\n"):
            # Commits repeat the title. Repeats inside code are kept.
            gist = paragraph.lstrip("* ").rstrip(".").casefold()
            noise = not gist or gist in seen or (paragraphs and _CHORE.fullmatch(paragraph))
            if "```" in text or not noise:
                paragraphs.append(paragraph)
            seen.add(gist)
    text = "\n\n".join([lead, *paragraphs])
    return text if len(text) <= LONGEST_TEXT else f"{text[:LONGEST_TEXT].rstrip()}\n[cut]"
