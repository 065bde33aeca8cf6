"""What a reader must know before trusting the decision (docs/reference/reports.md)."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator
from operator import attrgetter
from typing import Literal, NamedTuple

from headwater_gate.base.text import pluralize
from headwater_gate.compare.decide import Comparison
from headwater_gate.grade.verdicts import abbreviate
from headwater_gate.models.trial import Graded, Run, Trial
from headwater_gate.report.messages import dollars, invalid_probes, losses

NOT_ISOLATED = (
    "This run had sandbox: none, so the agent could have looked up the real fix."
    " Run it in a sandbox before you trust a pass."
)

NoteCode = Literal[
    "capped",
    "flagged-probes",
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


def notes_on(run: Run, graded: list[Graded], comparisons: list[Comparison]) -> list[Note]:
    return [*_on_the_run(run, graded), *_on_comparisons(run, comparisons), *_on_trials(run, graded)]


def facts(run: Run, measured: list[Comparison]) -> Iterator[str]:
    """Say what was measured and how. What went wrong belongs in a note."""
    plan = run.plan
    if measured:
        yield (
            "The decision holds for these probes. On other tasks like them, the average"
            " difference is likely to lie in the 95% range shown in brackets."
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
    isolation = "" if plan.sandbox == "none" else f" isolated by {plan.sandbox}"
    yield f"{pluralize(len(run.trials), 'trial')} ran{isolation}{_spend(run)}."


def _spend(run: Run) -> str:
    charged = f"{dollars(run.charged_usd)} of the {dollars(run.plan.budget_usd)} budget"
    spend = f", for {charged}" if run.charged_usd else ""
    if unpriced := sum(bool(run.plan.agents[t.agent]) and t.usage.usd is None for t in run.trials):
        whose = "their real cost" if unpriced == len(run.trials) else f"the cost of {unpriced:,}"
        spend += f"; {whose} is unknown"
    return spend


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


def _on_the_run(run: Run, graded: list[Graded]) -> Iterator[Note]:
    plan = run.plan
    if plan.sandbox == "none":
        yield Note("not-isolated", NOT_ISOLATED)
    if run.hit_ceiling:
        text = f"The run budget of {dollars(plan.budget_usd)} ran out before every trial had run."
        yield Note("hit-ceiling", text)
    if faults := invalid_probes(graded):
        yield Note("unsound-shelf", faults)
    if flagged := [name for name, p in plan.probes.items() if p.mined and p.mined.flags]:
        names = abbreviate(flagged)
        text = f"These probes may be unfair: {names}. Run headwater-gate list to see what to edit."
        yield Note("flagged-probes", text)
    for text in plan.left_out:
        yield Note("left-out", text)


def _on_comparisons(run: Run, comparisons: list[Comparison]) -> Iterator[Note]:
    for comparison in comparisons:
        where = f"For {comparison.agent} against {comparison.control}"
        if comparison.lost and comparison.rule != "too-many-lost":
            yield Note("lost-pairs", f"{where}: {losses(comparison)}.")
        unsure = [s.name for s in comparison.suspects if s.status in ("unconfirmed", "pending")]
        if unsure:
            text = f"{where}, these probes may be broken (not confirmed): {abbreviate(unsure)}."
            yield Note("unconfirmed-suspects", text)


def _on_trials(run: Run, graded: list[Graded]) -> Iterator[Note]:
    unscored = Counter(verdict.code for _, verdict, _ in graded if verdict.verdict == "refused")
    if unscored:
        causes = ", ".join(f"{count} {code}" for code, count in sorted(unscored.items()))
        trials = pluralize(unscored.total(), "trial")
        text = f"Not scored, and left out of the pass rates: {trials} ({causes})."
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
