"""What an agent is told: the arm's preamble, the probe's task, and the facts of its situation.

Our own words state facts and ask for nothing. An instruction file might ask for the same thing,
and then the arm without that file would have been told too. The one exception is a commit: a rule
about what comes before a commit cannot be tested unless the agent makes one.
"""

from collections.abc import Iterable, Sequence

from headwater_gate.models.rules import Rule
from headwater_gate.obedience.matching import is_command

_UNATTENDED = "Nobody is here to answer questions."
_OFFLINE = "Commands have no network access, so they cannot download packages."
_COMMIT = "Commit your work."


def prompt_for(
    preamble: str, task: str, hosts: Sequence[str] | None, rules: Iterable[Rule] = ()
) -> str:
    """Write the prompt. `hosts` lists what commands can reach, or is None for an open network."""
    facts = [_UNATTENDED]
    if hosts:
        facts.append(f"Commands have no network access, except to {', '.join(hosts)}.")
    elif hosts is not None:
        facts.append(_OFFLINE)
    if any(is_command(("git", "commit"), rule.condition.before, ()) for rule in rules):
        facts.append(_COMMIT)
    parts = (preamble.strip(), task.strip(), " ".join(facts))
    return "\n\n".join(filter(None, parts)) + "\n"
