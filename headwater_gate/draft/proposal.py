"""What a form makes of a clause."""

import re
from typing import NamedTuple

from headwater_gate.draft.clauses import Clause
from headwater_gate.draft.scope import Scope
from headwater_gate.models.rules import Condition, Examples

_MOST_WORDS = 7
_LONGEST_NAME = 80


class Proposal(NamedTuple):
    """A rule, before it has its `says` and an id that no other rule has."""

    name: str
    examples: Examples
    when: Condition | None = None
    must: Condition | None = None
    never: Condition | None = None


def condition(**keys: object) -> Condition:
    """Make a condition from its keys in rules.yml. Write `in` and `except` with a closing `_`."""
    return Condition.model_validate({key.removesuffix("_"): keys[key] for key in keys if keys[key]})


def when_in_scope(clause: Clause) -> Condition | None:
    """Return the `when` that limits a rule to changes of the files that its clause is about."""
    # A sentence that says which changes it is about knows better than its heading.
    topic = Scope(clause.topic.paths, clause.topic.endings)
    is_own = clause.moment == "change" and clause.scope != Scope()
    scope = clause.scope if is_own else clause.scope.narrowed_to(topic)
    patterns = scope.patterns(clause.project)
    return condition(changed=patterns) if patterns else None


def name_from(*parts: str) -> str:
    words = re.findall(r"[a-z0-9]+", " ".join(parts).lower())
    return "-".join(words[:_MOST_WORDS])[:_LONGEST_NAME] or "rule"
