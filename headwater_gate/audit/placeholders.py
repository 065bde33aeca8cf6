"""Find placeholders, such as `[TODO: describe]`, that were never filled in."""

import re
from collections.abc import Iterator

from headwater_gate.base.finding import Finding
from headwater_gate.base.markdown import pieces

_LEFT_BY_A_SCAFFOLD = re.compile(r"[\[<]TODO\b[^\]>]*[\]>]?|(?i:lorem ipsum dolor)")
_BLANK = re.compile(
    r"^(TODO|TBD|FIXME)\.?$|^TODO:? (?i:fill|describe|write|document|add)\b.*"
    r"|(?<!\$)\{\{ ?[A-Z][A-Z_]{2,} ?\}\}"
    r"|(?i:[\[<](your|insert|describe|fill in|replace with|project[ _-]name)\b[^\]>]*[\]>])"
)
# Blanks that the agent is to fill in are not ours to report.
_FOR_THE_AGENT = re.compile(r"template|format|placeholder|example|e\.g\.|replace(?! with)", re.I)


def placeholders(path: str, text: str, *, is_instructions: bool) -> Iterator[Finding]:
    """Skills and commands hold blanks for the agent, so there only a generator's TODOs count."""
    for piece in pieces(text):
        if piece.kind != "prose":
            continue
        blank = _LEFT_BY_A_SCAFFOLD.search(piece.text)
        if not blank and is_instructions:
            blank = _BLANK.search(piece.text)
        if blank and not _is_explained(piece.context, blank[0]):
            message = f"{blank[0][:60]} was never filled in"
            yield Finding("placeholder", path, piece.line, message, "fill it in, or remove it")


def _is_explained(context: str, blank: str) -> bool:
    quoted = re.search(rf"""["“][^"“”\n]*{re.escape(blank)}[^"“”\n]*["”]""", context)
    return bool(quoted or _FOR_THE_AGENT.search(context.replace(blank, "")))
