"""Tell a sentence that asks something of the agent from one that only informs it."""

import re

from headwater_gate.draft.statements import Statement
from headwater_gate.draft.wording import CODES, NEVER, reduce_to_words

_VERBS = (
    "add|aim|ask|avoid|call|check|confirm|consult|create|define|delete|ensure|explain|extend|favou?r"
    "|fix|follow|handle|implement|include|invoke|keep|leave|limit|maintain|make|mark|match|mention"
    "|move|pass|place|prefer|preserve|put|raise|read|refactor|register|remove|replace|reuse|run"
    "|split|start|stay|stop|throw|treat|try|update|use|validate|verify|wrap|write"
    "|(?:commit|document|format|import|log|name|return|test)"
    "(?= (?:the|an?|all|any|every|with|your)\\b)"
)
_CLAUSE_START = (
    r"(?:^|[:;] |[\u2014\u2013] ?| - |^(?:if|when\w*|for|before|after|in|on|any ?time)\b.*?, )"
)
_DIRECTIVE = re.compile(
    rf"{_CLAUSE_START}(?:please |only |then |also )?(?:(?:always|never|do not) (?!\w+[^s\W]s\b)"
    rf"(?!\w+ed\b)|(?:{_VERBS}) (?!is\b|are\b))|^no (?!need)|\b(?:must|should)\b"
)
# These say which command does a job. They do not ask for the job to be done.
_OFFERS_COMMAND = re.compile(
    rf"[^§]{{1,40}}(?::| -| ?[\u2014\u2013]) ?{CODES}(?: \(.*\))?"
    rf"|{CODES}(?::| -| ?[\u2014\u2013]) ?(?:run|check|fix|start|create|update|verify) .*"
    rf"|run {CODES} (?:to|for) (?!.*\b(?:before|after|always)\b).*"
)
_INSISTS = re.compile(r"\b(?:always|never|must|before|after|do not)\b")


def is_directive(statement: Statement) -> bool:
    if statement.kind == "command":
        return False
    words = reduce_to_words(statement.text, [])
    if statement.leads and re.fullmatch(NEVER, reduce_to_words(statement.leads[-1], [])[:-1] + " "):
        return True
    is_introduction = words.endswith(":") and len(words.split()) <= 5
    if is_introduction or (_OFFERS_COMMAND.fullmatch(words) and not _INSISTS.search(words)):
        return False
    return bool(_DIRECTIVE.search(words))
