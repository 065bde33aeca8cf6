"""What a reader must know before trusting the decision (docs/reference/reports.md)."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator
from operator import attrgetter
from typing import Literal, NamedTuple

from headwater_gate.base.text import pluralize
from headwater_gate.compare.decide import Comparison
from headwater_gate.compare.outcome import RunOutcome
from headwater_gate.grade.verdicts import abbreviate
from headwater_gate.models.trial import Graded, Run, Trial
from headwater_gate.report.messages import as_sentence, dollars, joined
from headwater_gate.report.obstacles import FIX_THE_PROBES, exclusions, invalid_probes
from headwater_gate.report.outcomes import suspicion

NOT_ISOLATED = (
    "This run had sandbox: none, so the agent could have looked up the real fix."
    " Run it in a sandbox before you trust a pass."
)

NoteCode = Literal[
    "after-the-fact",
    "capped",
    "flagged-probes",
    "halted",
    "hit-ceiling",
    "left-out",
    "looked-outside",
    "lost-pairs",
    "not-isolated",
    "refused-hosts",
    "refused-trials",
    "tampering",
    "unconfirmed-suspects",
    "unsound-shelf",
]


class Note(NamedTuple):
    code: NoteCode
    text: str


def notes_on(run: Run, graded: list[Graded], outcome: RunOutcome) -> list[Note]:
    return [
        *_on_the_run(run, graded, outcome),
        *_on_comparisons(run, outcome.comparisons),
        *_on_trials(run, graded),
    ]


def facts(run: Run, measured: list[Comparison]) -> Iterator[str]:
    """Say what was measured and how. What went wrong belongs in a note."""
    plan = run.plan
    if measured:
        yield (
            "A probe is one task with a way to check the result, and an arm is one version of the"
            " instruction files. The decision holds for these probes. Each range is a 95% interval"
            " for other tasks like them."
        )
    for agent, settings in plan.agents.items():
        own = [trial for trial in run.trials if trial.agent == agent]
        if settings and settings.kind == "command":
            yield f"{agent} is a command from gate.yml."
        elif settings and (models := abbreviate({trial.model for trial in own if trial.model})):
            versions = abbreviate({trial.cli_version for trial in own if trial.cli_version})
            cli = f"{settings.kind} {versions}".strip()
            yield f"{agent} is {cli}, served by {models}."
    if patched := [p.expect for p in plan.probes.values() if p.expect.form == "patched"]:
        fixed = pluralize(sum(len(expect.fail_to_pass) for expect in patched), "test")
        kept = sum(len(expect.pass_to_pass) for expect in patched)
        yield f"The agent had to make {fixed} pass, and keep {kept:,} passing."
    if plan.sandbox != "none":
        yield f"The trials were isolated by {plan.sandbox}."


def _paths_outside(trial: Trial) -> set[str]:
    """Return what the agent tried to read outside the workspace, except devices and own files."""
    named, edited = set[str](), set[str]()
    for call in trial.transcript.calls or ():
        named.update(call.read, call.read_failed, call.opaque)
        edited.update(call.edited)
    return {path for path in named - edited if path[:1] == "/" and not path.startswith("/dev/")}


def _limits_met(trial: Trial) -> list[str]:
    if trial.cap:
        return [trial.cap]
    return ["the CLI's own limit"] if trial.transcript.ending == "capped" else []


# Each note's code, what the agent did, and how to find what it did that to in a trial.
_CONDUCT_NOTES: list[tuple[NoteCode, str, Callable[[Trial], Collection[str]]]] = [
    ("tampering", "changed tests or runner settings, which were put back", attrgetter("restored")),
    ("refused-hosts", "was blocked from hosts that are not allowed", attrgetter("refused_hosts")),
    ("looked-outside", "looked outside the workspace", _paths_outside),
    ("capped", "met a trial limit, and was graded on its unfinished work", _limits_met),
]


def _on_the_run(run: Run, graded: list[Graded], outcome: RunOutcome) -> Iterator[Note]:
    plan = run.plan
    if plan.sandbox == "none":
        yield Note("not-isolated", NOT_ISOLATED)
    if run.hit_ceiling:
        text = f"The run budget of {dollars(plan.budget_usd)} ran out before every trial had run."
        yield Note("hit-ceiling", text)
    # Without a decision, or with only built-in agents, the first lines say these already.
    halt = next((part.halt for part in run.parts if part.halt), None)
    if halt and outcome.decision != "no_verdict":
        yield Note("halted", f"{as_sentence(halt.cause)} {as_sentence(halt.fix)}".strip())
    if outcome.basis != "built-in-agents" and (faults := invalid_probes(graded)):
        yield Note("unsound-shelf", f"{as_sentence(faults)} {as_sentence(FIX_THE_PROBES)}")
    if flagged := [name for name, p in plan.probes.items() if p.mined and p.mined.flags]:
        names = abbreviate(flagged)
        text = f"These probes may be unfair: {names}. Run headwater-gate list to see why."
        yield Note("flagged-probes", text)
    for text in plan.left_out:
        yield Note("left-out", text)


def _on_comparisons(run: Run, comparisons: list[Comparison]) -> Iterator[Note]:
    for comparison in comparisons:
        where = f"For {comparison.agent} against {comparison.control}"
        if comparison.lost and comparison.rule != "too-many-lost":
            yield Note("lost-pairs", f"{where}: {exclusions(comparison)}.")
        unsure = [s for s in comparison.suspects if s.status in ("unconfirmed", "pending")]
        if unsure:
            text = (
                f"{where}, {joined([suspicion(one, run.plan) for one in unsure])} (not confirmed)."
            )
            yield Note("unconfirmed-suspects", text)


def _on_trials(run: Run, graded: list[Graded]) -> Iterator[Note]:
    unscored = Counter(verdict.code for _, verdict, _ in graded if verdict.verdict == "refused")
    if unscored:
        causes = ", ".join(f"{count} {code}" for code, count in sorted(unscored.items()))
        trials = pluralize(unscored.total(), "trial")
        text = f"Not scored, and left out of the pass rates: {trials} ({causes})."
        first = next(verdict for _, verdict, _ in graded if verdict.verdict == "refused")
        text += f" The first says: {first.reason}"
        yield Note("refused-trials", text)
    for code, what_it_did, find in _CONDUCT_NOTES:
        count, probes, names = 0, set[str](), set[str]()
        for trial in run.trials:
            if found := find(trial):
                count += 1
                probes.add(trial.probe)
                names.update(found)
        if count:
            where = f"In {pluralize(count, 'trial')} ({abbreviate(probes)})"
            yield Note(code, f"{where} the agent {what_it_did}: {abbreviate(names)}.")
