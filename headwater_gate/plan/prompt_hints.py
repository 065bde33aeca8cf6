"""Find out whether a probe's own prompt tells the agent what the probe checks for."""

import posixpath
import re
from fractions import Fraction

from headwater_gate.grade.probe_types import f1, plain_answer
from headwater_gate.models.probe import Answered, Probe

# These can be answers, but they are also part of many ordinary sentences.
_COMMON_WORDS = frozenset({"a", "i", "all", "both", "false", "no", "none", "one", "true", "yes"})


def answers_in_prompt(probe: Probe, prompt: str) -> list[str]:
    """Return the expected paths, identifiers or answers that the prompt gives away."""
    expect = probe.expect
    match expect.form:
        case "opened" | "not_opened":
            return [path for path in expect.paths if _mentions_path(prompt, path)]
        case "cited":
            return [name for name in expect.identifiers if _mentions(prompt, name)]
        case "answered":
            return _expected_answers_in(prompt, expect)
        case "located":
            listed = [path for path in expect.paths if _mentions(prompt, path)]
            if f1(listed, expect.paths) >= Fraction(str(expect.min_f1)):
                return listed
    return []


def _expected_answers_in(prompt: str, expect: Answered) -> list[str]:
    mentioned = {plain_answer(answer) for answer in expect.answers if _mentions(prompt, answer)}
    if not mentioned <= set(map(plain_answer, expect.expected)):
        return []  # The prompt offers a wrong answer too, so it only lists the choices.
    given_away = []
    for answer in mentioned:
        # In "with no review", the word is part of a sentence and offers no answer.
        stands_alone = re.search(rf"\b{re.escape(answer)}\b(?! +\w)", prompt, re.IGNORECASE)
        if answer not in _COMMON_WORDS or stands_alone:
            given_away.append(answer)
    return given_away


def _mentions_path(prompt: str, path: str) -> bool:
    name = posixpath.basename(path)
    if "." in name:
        return _mentions(prompt, name)
    if "/" in path:
        return _mentions(prompt, path)
    # A name such as `docs` or `install` is also an ordinary word, unless it is written as a path.
    return _mentions(prompt, f"{path}/") or _mentions(prompt, f"`{path}`")


def _mentions(prompt: str, word: str) -> bool:
    return bool(re.search(rf"(?<![\w-]){re.escape(word)}(?![\w-])", prompt, re.IGNORECASE))
