"""Cut what people wrote about a change down to what was wanted."""

import re
from itertools import takewhile

from headwater_gate.base.sentences import split_paragraph
from headwater_gate.mine.fairness.flags import Fairness
from headwater_gate.mine.fairness.required_names import words

_PARAGRAPH = re.compile(r"(?:```(?s:.*?)```|[^\n]|\n(?!\n))+")
_ITEM = re.compile(r"\n(?=\s*(?:[*-]|\d+\.) )")
_LABEL = r"^(?:[*-] |\d+\. )?(?:\w+(?:\(.*?\))?!?: )?"
_HOW = re.compile(
    _LABEL + r"(?:(?:instead|so|now|we|also|this (?:\w+ )?),? ?)*"
    r"(?:us|replac|mov|refactor|extract|renam|switch|record|stor|cach|call|wrap|pass|check|clos"
    r"|open|sort|set|guard|initiali[sz]|track|inlin|reorder|rewrit|simplif[yi]|introduc|reus"
    r"|restor|comput|iterat|cast|catch|swap|chang|delegat)(?:e|es|ed|s)?\b"
    r"|\b(?:the|this) (?:fix|solution|patch) (?:is|was|\w+s)\b|\broot cause\b",
    re.IGNORECASE,
)
_MEANS = re.compile(r",? +by +(?!\w*thing|string)\w+ing\b[^\n]*")
# Instruction files may ask for these, and a prompt that did so too would hide their effect.
_CHORE = re.compile(
    _LABEL + r"(?:document|backport|bump|lint|reformat|run)\b"
    r"|^(?:[*-] )?(?:docs?|tests?|chore|style|ci|build|refactor)(?:\(.*?\))?: "
    r"|\bchangelog\b|\b(?:ruff|mypy|pyright|eslint|prettier|clippy|gofmt|pre-commit)\b"
    r"|\b(?:add|updat|fix|includ)\w* (?:\w+ ){0,3}(?:tests?|docs?|documentation|coverage)\b"
    r"|\bin the docs\b|\bCI\b|\btest_\w|(?-i:\bTest[A-Z]\w*)\W*$|[_.]test\.\w",
    re.IGNORECASE,
)
_CHORE_AT_END = re.compile(
    r",? and (?:document\b.*|(?:add|update) (?:\w+ ){0,2}(?:tests?|docs?|changelog)\b.*)",
    re.IGNORECASE,
)


def what_was_wanted(text: str, origin: str, fairness: Fairness) -> str:
    """Remove from a prompt what tells how the fix was done. Its first line is our own lead.

    An issue was written before the fix, so it loses only what quotes the fix.
    """
    lead, *paragraphs = (each.strip("\n") for each in _PARAGRAPH.findall(text) if each.strip())
    if origin != "issue" and paragraphs:
        title, *body = paragraphs
        paragraphs = [_cut_title(title, fairness), *(_cut(each, fairness) for each in body)]
    kept = [lead]
    for paragraph in filter(None, paragraphs):
        repeats_title = len(kept) > 1 and words(paragraph) == words(kept[1])
        if not repeats_title and not fairness.quotes_fix("\n".join([*kept, paragraph])):
            kept.append(paragraph)
    return "\n\n".join(kept)


def _cut_title(title: str, fairness: Fairness) -> str:
    title = _CHORE_AT_END.sub("", _MEANS.sub("", title))
    is_backport = re.match(r"backport\b", title, re.IGNORECASE)
    # "Use less memory" is what was wanted. "Use `lru_cache`" is how, unless a test needs it.
    tells_how = _HOW.search(title) and fairness.names_that_new_tests_lack(title)
    return "" if is_backport or tells_how or fairness.added_internal_names(title) else title


def _cut(paragraph: str, fairness: Fairness) -> str:
    """Keep each item up to its first sentence that tells how. What follows builds on that one."""
    if "```" in paragraph:
        return "" if fairness.internal_names(paragraph) else paragraph

    def says_what(sentence: str) -> bool:
        is_other = _HOW.search(sentence) or _CHORE.search(sentence)
        return not is_other and not fairness.internal_names(sentence)

    items = []
    for item in _ITEM.split(paragraph):
        sentences = (_MEANS.sub("", each.text) for each in split_paragraph(item, 1))
        items.append(" ".join(takewhile(says_what, sentences)))
    return "\n".join(filter(None, items))
