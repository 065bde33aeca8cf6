"""Recognise the commit messages that code hosts write when they merge a pull request."""

import re
from typing import NamedTuple

_NUMBER = r"(?P<pr>[1-9]\d{0,8})"
_NUMBERED_TITLE = re.compile(rf"(?P<title>.*) \(#{_NUMBER}\)$")
# The whole message of a merge button: GitHub's, Gitea's, Bitbucket's, Azure's, GitLab's, bors'.
_BUTTONS = [
    re.compile(pattern, re.DOTALL)
    for pattern in (
        rf"Merge pull request #{_NUMBER}\b(?: from [^/\s]+/(?P<branch>\S+))?[^\n]*(?P<text>.*)",
        rf"Merge pull request '(?P<text>[^\n]*)' \(#{_NUMBER}\) from ",
        rf"Merged in (?P<branch>\S+) \(pull request #{_NUMBER}\)(?P<text>.*)",
        rf"Merged PR {_NUMBER}: (?P<text>.*)",
        rf"Merge branch '(?P<branch>[^\n']+)'[^\n]*(?P<text>.*)\nSee merge request \S*!{_NUMBER}",
        rf"(?:Auto merge|Rollup merge) of #{_NUMBER}\b[^\n]*(?P<text>.*)",
    )
]
_MAIN_BRANCH = r"(?:\w+/)?(?:main|master|stable|trunk|next|dev|develop|releases?\S*|v?\d+\.[\dx.]+)"
_BRANCH_MERGE = re.compile(
    rf"(?:\w+: )?(?:(?:back-?|forward-?)?merge|sync) (?:from |remote-tracking )?(?:branch |tag )?"
    rf"[`'\"]?{_MAIN_BRANCH}[`'\"]?(?:\.?$| (?:branch )?(?:back )?(?:into|in|to|of|with) )",
    re.IGNORECASE,
)


class MergeMessage(NamedTuple):
    pr: int | None
    text: str
    """The message without the host's own words."""
    branch: str = ""


def read_message(message: str) -> MergeMessage:
    if message.startswith(("Merge", "Auto", "Rollup")):
        for button in _BUTTONS:
            if found := button.match(message):
                branch = found.groupdict().get("branch") or ""
                return MergeMessage(int(found["pr"]), found["text"].strip(), branch)
    subject, _, body = message.partition("\n")
    if subject.endswith(")") and (found := _NUMBERED_TITLE.match(subject)):
        return MergeMessage(int(found["pr"]), f"{found['title']}\n{body}".strip())
    return MergeMessage(None, message)


def is_main_branch(name: str) -> bool:
    """Whether it is named like a long-lived branch, such as `main` or `release-2`."""
    return bool(re.fullmatch(_MAIN_BRANCH, name))


def is_branch_merge(title: str) -> bool:
    """Whether the title says that one long-lived branch is merged into another."""
    return bool(_BRANCH_MERGE.match(title))
