"""The ways in which a shell line may have gone, so far.

The log gives one exit status for a whole line. We follow every way in which its commands may have
succeeded or failed, and drop those that the log contradicts. What the rest agree on is certain.
"""

from collections.abc import Iterable
from typing import Literal, NamedTuple

from headwater_gate.shell.syntax import UnsupportedShell

MOST_OUTCOMES = 64

Jump = Literal["", "break", "continue", "return", "exit", "killed"]


class Scope(NamedTuple):
    """What a subshell inherits, and cannot change for its parent."""

    folder: str
    variables: frozenset[tuple[str, str]] = frozenset()
    options: frozenset[str] = frozenset()
    """Those of `errexit` and `pipefail` that are set."""


class State(NamedTuple):
    scope: Scope
    ok: bool = True
    """Whether the latest command succeeded."""
    jump: Jump = ""
    """Why the next command is skipped, if it is."""
    parents: tuple[tuple[Scope, bool], ...] = ()
    """For each open subshell, its parent's scope and status."""


class Outcome(NamedTuple):
    """All the ways that lead to one state. Each of the three sets has a bit for each command."""

    state: State
    surely_ran: int = 0
    may_have_succeeded: int = 0
    may_have_failed: int = 0


Outcomes = list[Outcome]


def merged(outcomes: Iterable[Outcome]) -> Outcomes:
    """Join the outcomes that have the same state, so that their number stays small."""
    by_state: dict[State, Outcome] = {}
    for outcome in outcomes:
        other = by_state.get(outcome.state)
        by_state[outcome.state] = joined(outcome, other) if other else outcome
    if len(by_state) > MOST_OUTCOMES:
        raise UnsupportedShell
    return list(by_state.values())


def joined(one: Outcome, other: Outcome) -> Outcome:
    return Outcome(
        one.state,
        one.surely_ran & other.surely_ran,
        one.may_have_succeeded | other.may_have_succeeded,
        one.may_have_failed | other.may_have_failed,
    )


def with_status(outcomes: Outcomes, ok: bool | None, bit: int = 0) -> Outcomes:
    """Give each outcome a status, or both for None. `bit` is the command that had it."""
    result = []
    for (scope, _, jump, parents), ran, succeeded, failed in outcomes:
        if ok is not False:
            state = State(scope, True, jump, parents)
            result.append(Outcome(state, ran | bit, succeeded | bit, failed))
        if ok is not True:
            state = State(scope, False, jump, parents)
            result.append(Outcome(state, ran | bit, succeeded, failed | bit))
    return merged(result)


def with_state(outcome: Outcome, state: State) -> Outcome:
    return Outcome(state, *outcome[1:])


def with_jump(outcomes: Outcomes, jump: Jump) -> Outcomes:
    return [with_state(one, one.state._replace(jump=jump)) for one in outcomes]


def with_scope(outcomes: Outcomes, scope: Scope) -> Outcomes:
    return merged(with_state(one, one.state._replace(scope=scope)) for one in outcomes)


def going_on(outcomes: Outcomes, ok: bool | None = None) -> tuple[Outcomes, Outcomes]:
    """Split off the outcomes that reach the next command, with that status if one is given."""
    reaching: Outcomes = []
    others: Outcomes = []
    for outcome in outcomes:
        reaches = not outcome.state.jump and ok in (None, outcome.state.ok)
        (reaching if reaches else others).append(outcome)
    return reaching, others


def landed(outcomes: Outcomes, jump: Jump) -> Outcomes:
    """Let the outcomes that made this jump go on."""
    jumped = [one for one in outcomes if one.state.jump == jump]
    return merged(with_jump(jumped, "") + [one for one in outcomes if one.state.jump != jump])


def entered_subshell(outcomes: Outcomes) -> Outcomes:
    result = []
    for outcome in outcomes:
        scope, ok, jump, parents = outcome.state
        result.append(with_state(outcome, State(scope, ok, jump, (*parents, (scope, ok)))))
    return result


def left_subshell(outcomes: Outcomes, *, in_pipeline: bool = False) -> Outcomes:
    """Return to the parent. In a pipeline, the parent's status is that of the commands before."""
    result = []
    for outcome in outcomes:
        _, ok, jump, (*parents, (scope, ok_before)) = outcome.state
        if in_pipeline and "pipefail" in scope.options:
            ok = ok and ok_before
        state = State(scope, ok, "killed" if jump == "killed" else "", tuple(parents))
        result.append(with_state(outcome, state))
    return merged(result)
