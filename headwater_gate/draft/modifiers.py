"""The phrases that say when a duty is due, and which files it is about."""

import re
from typing import Literal

from headwater_gate.draft.scope import LANGUAGES
from headwater_gate.draft.wording import AND_OR, CODE, CODES

Moment = Literal["commit", "push", "end", "change"]
"""When a duty is due. `change` means that a change to the files in scope makes it due."""

_EACH = r"(?:you(?: are| have|'re|'ve)? |each |every |any |all |an? |the |your )*"
_WORK = (
    r"(?: (?:an?|the|your|any|it|work|task|changes?|code|prs?|pull requests?|as|is|done|ready"
    r"|completed?|finished|off|up|for review|turn|session)\b)*"
)
_BEFORE = rf"\b(?:before|prior to) {_EACH}"
_FINISH = r"(?:submit|finish|complet|mark|declar|consider|open|creat|send|hand|merg|report|end)"
MOMENTS: dict[Moment, str] = {
    "commit": rf"{_BEFORE}(?:making |creating )?{_EACH}commit(?:ting|s)?{_WORK}"
    rf"(?:(?: or | and |/)(?:push(?:ing)?|{_FINISH}\w*){_WORK})?|\bpre-commit(?= checklist)",
    "push": rf"{_BEFORE}push(?:ing)?{_WORK}",
    "end": rf"{_BEFORE}(?:{_FINISH}(?:e|t?ing|ting)?\b"
    rf"|(?:making {_EACH})?(?:prs?\b|pull requests?))"
    rf"{_WORK}|\bat the end of (?:an?|the|each|every) (?:task|change)"
    rf"|\b(?:after|for|with) (?:making |you make )?{_EACH}(?:code )?"
    r"(?:changes?|edits?|editing|modifications?)(?= ?[,:(]|$)"
    rf"|\b(?:when|once) {_EACH}(?:done|finished)(?: making(?: code)? changes)?"
    r"|(?<=\d )last|\bas (?:the|your) (?:last|final) step",
}

LANGUAGE = rf"(?:{'|'.join(map(re.escape, LANGUAGES))})(?![\w+#])"
FILES = (
    rf"(?:any |all |the |new |an? )*(?:(?:(?:files?|code|anything) (?:in|under|inside) (?:the )?)?"
    rf"{CODES}(?: files?| director(?:y|ies)| folders?| code)?"
    rf"|{LANGUAGE}(?:{AND_OR}{LANGUAGE})*(?: source)?(?: files?| code)?"
    r"|(?:production )?code (?:or|and) tests|tests (?:or|and) (?:production )?code"
    r"|(?:production|library|non-test) code|tests|test (?:files?|code)|(?:source )?code"
    r"|source files?)(?: you (?:write|change|touch))?"
    r"(?: anywhere)?(?: in (?:this|the) (?:repo|repository|project|codebase))?"
)
_CHANGE = r"(?:alter|chang|edit|modif[yi]|touch|updat)(?:e|ed|ing)?"
_WHERE = (
    rf"(?:(?:when(?:ever)?|if|after|any ?time) {_EACH}"
    rf"(?:{_CHANGE}|work(?:ing)? (?:in|on)|(?:writ|generat)(?:e|ing)"
    r"|(?:making |make )?changes (?:to|in))(?: or \w+ing)?"
    rf"|for {_EACH}changes? (?:to|in)|in|inside|under|within) (?P<files>{FILES})"
)
_WHEN = rf"(?:when(?:ever)?|if|after|any ?time) {_EACH}"
_PART = r"(?P<part>[a-z]+(?: [a-z]+)??)(?: code| logic| files| package| module)?"
# A rule may check one of two occasions, since the duty holds on each.
_OR_ANOTHER_OCCASION = r"(?: or (?:you|when|if) [a-z ]+)?"
_PLACES = (
    _WHERE,
    rf"{_WHEN}(?P<files>{FILES}) (?:changes?|(?:is |are |has |have )?(?:changed|modified))",
    rf"{_WHEN}(?:(?:adding|add) or )?(?:{_CHANGE}|work(?:ing)? (?:in|on)) (?:the |any )?{_PART}",
    rf"{_WHEN}{_PART} (?:changes?|changed){_OR_ANOTHER_OCCASION}",
    rf"in the (?P<package>{CODE}) package",
    r"in (?:the )?(?P<again>[a-z]+)(?: code)?",
)
PLACES_AT_AN_END = [
    re.compile(pattern)
    for place in _PLACES
    for pattern in (rf"^{place}(?:[,:] |$)", rf",? {place}(?=:|$)")
]
