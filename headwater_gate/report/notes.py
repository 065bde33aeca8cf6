"""What a reader must know before trusting the decision (docs/reference/reports.md)."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator
from typing import NamedTuple

from headwater_gate.base.text import pluralize
from headwater_gate.compare.decide import Comparison
from headwater_gate.grade.verdicts import abbreviate
from headwater_gate.models.trial import Graded, Run, Trial
from headwater_gate.report.messages import dollars, losses, shelf_faults

NOT_ISOLATED = (
    "This run had sandbox: none, so the answer was not kept out of the agent's reach,"
    " and a pass may have been looked up."
)


class Note(NamedTuple):
    code: str
    text: str


def notes_on(run: Run, graded: list[Graded], comparisons: list[Comparison]) -> list[Note]:
    return [*_on_the_run(run, graded), *_on_comparisons(run, comparisons), *_on_trials(run, graded)]


def facts(run: Run, measured: list[Comparison]) -> Iterator[str]:
    """What was measured, and how; a note is for what went wrong."""
    plan = run.plan
    if measured:
        yield "The decision speaks of these probes. For other tasks, see the 95% range in points."
    for agent, settings in plan.agents.items():
        own = [trial for trial in run.trials if trial.agent == agent]
        if settings and settings.kind == "command":
            yield f"{agent} is a command from gate.yml."
        elif settings and (models := abbreviate({trial.model for trial in own if trial.model})):
            versions = abbreviate({trial.cli_version for trial in own if trial.cli_version})
            yield f"{agent} is {f'{settings.kind} {versions}'.strip()}, served by {models}."
    if patched := [p.expect for p in plan.probes.values() if p.expect.form == "patched"]:
        fixed = pluralize(sum(len(expect.fail_to_pass) for expect in patched), "test")
        kept = sum(len(expect.pass_to_pass) for expect in patched)
        yield f"Patches had to turn {fixed} green, and keep {kept:,} passing."
    isolation = "" if plan.sandbox == "none" else f" isolated by {plan.sandbox}"
    yield f"{pluralize(len(run.trials), 'trial')} ran{isolation}{_spend(run)}."


def _spend(run: Run) -> str:
    charged = f"{dollars(run.charged_usd)} of the {dollars(run.plan.budget_usd)} ceiling"
    spend = f", for {charged}" if run.charged_usd else ""
    if unpriced := sum(bool(run.plan.agents[t.agent]) and t.usage.usd is None for t in run.trials):
        whose = "their real cost" if unpriced == len(run.trials) else f"the cost of {unpriced:,}"
        spend += f"; {whose} is unknown"
    return spend


def _looked_outside(trial: Trial) -> set[str]:
    """What calls tried to read outside the workspace, but for devices and the agent's own files."""
    calls = trial.transcript.calls or ()
    named = {p for c in calls for p in c.read + c.read_failed + c.opaque if p[:1] == "/"}
    if not named:
        return named
    own = {path for call in calls for path in call.edited}
    return {path for path in named - own if not path.startswith("/dev/")}


def _caps(trial: Trial) -> list[str]:
    if trial.cap:
        return [trial.cap]
    return ["the CLI's own limit"] if trial.transcript.ending == "capped" else []


def _on_the_run(run: Run, graded: list[Graded]) -> Iterator[Note]:
    plan = run.plan
    if plan.sandbox == "none":
        yield Note("not-isolated", NOT_ISOLATED)
    if run.hit_ceiling:
        ceiling = dollars(plan.budget_usd)
        yield Note("hit-ceiling", f"The ceiling of {ceiling} ended the run before it was done.")
    if faults := shelf_faults(graded):
        yield Note("unsound-shelf", faults)
    if flagged := [name for name, p in plan.probes.items() if p.mined and p.mined.flags]:
        names = abbreviate(flagged)
        text = f"Flagged as perhaps unfair: {names}. headwater-gate list says what to edit."
        yield Note("flagged-probes", text)
    for text in plan.left_out:
        yield Note("left-out", text)


def _on_comparisons(run: Run, comparisons: list[Comparison]) -> Iterator[Note]:
    for comparison in comparisons:
        where = f"For {comparison.agent} against {comparison.control}"
        if comparison.lost and comparison.rule != "too-many-lost":
            yield Note("lost-pairs", f"{where}: {losses(comparison)}.")
        unsure = [s.probe for s in comparison.suspects if s.status in ("unconfirmed", "pending")]
        if unsure:
            text = f"{where}, these may be broken but were not confirmed: {abbreviate(unsure)}."
            yield Note("unconfirmed-suspects", text)


def _on_trials(run: Run, graded: list[Graded]) -> Iterator[Note]:
    refusals = Counter(verdict.code for _, verdict in graded if verdict.verdict == "refused")
    if refusals:
        causes = ", ".join(f"{count} {code}" for code, count in sorted(refusals.items()))
        trials = pluralize(refusals.total(), "trial")
        text = f"Refused, and kept out of the rates: {trials} ({causes})."
        yield Note("refused-trials", text)
    flags: list[tuple[str, str, Callable[[Trial], Collection[str]]]] = [
        (
            "tampering",
            "changed tests or runner settings, which were put back",
            lambda t: t.restored,
        ),
        ("refused-hosts", "asked for hosts that are not allowed", lambda t: t.refused_hosts),
        ("looked-outside", "looked outside the workspace", _looked_outside),
        ("capped", "met a cap, and was graded on what it left", _caps),
    ]
    for code, did, what in flags:
        if found := [(trial, names) for trial in run.trials if (names := what(trial))]:
            probes = abbreviate({trial.probe for trial, _ in found})
            named = abbreviate({name for _, names in found for name in names})
            text = f"In {pluralize(len(found), 'trial')} ({probes}) the agent {did}: {named}."
            yield Note(code, text)
