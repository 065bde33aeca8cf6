"""From the input `task` to an exit code, outputs, a summary and annotations."""

from collections.abc import Callable

from headwater_gate.base.errors import GateError, Refusal
from headwater_gate.base.settings import ABSENT
from headwater_gate.cli.ci import runner, trials
from headwater_gate.cli.ci.mining import offer_probes
from headwater_gate.cli.ci.pulls import Check
from headwater_gate.cli.ci.review import CAMPAIGN_TIER, PR_TIER
from headwater_gate.cli.ci.step import Conclusion, Step, Unprepared
from headwater_gate.cli.output import say
from headwater_gate.plan.forecast import forecast
from headwater_gate.plan.planner import make_plan
from headwater_gate.report.history import describe, for_the_ledger, trend
from headwater_gate.shelf.load import load_shelf
from headwater_gate.store import ledger

_TREND_ROWS = 12


def perform(*, prepared: bool) -> int:
    if not prepared:
        runner.set_outputs(spend="0.00")
    with runner.commands_stopped():
        try:
            step = Step.from_environment(prepared=prepared)
            conclusion = _TASKS[step.inputs.task](step)
        except Unprepared:
            conclusion = None
        except GateError as error:
            conclusion = Conclusion.of_error(error)
        if conclusion:
            say(conclusion.markdown)
    if not conclusion:
        return 0
    runner.set_outputs(decision=conclusion.decision)
    runner.summarise(conclusion.markdown)
    for finding in conclusion.findings:
        runner.annotate(finding)
    for warning in conclusion.warnings:
        runner.warn(warning)
    return conclusion.exit_code


def _check(step: Step) -> Conclusion:
    if step.closed:
        return Conclusion("nothing was checked", sections=["The pull request is closed."])
    return Check(step).conclude()


def _plan(step: Step) -> None:
    """Never fails on the change: the final job finds the same fault, and reports it."""
    if step.closed:
        return
    try:
        if step.pull:
            Check(step).plan()
        elif not trials.obstacle((proposal := make_plan(step.repo, CAMPAIGN_TIER)).plan, ABSENT):
            trials.offer_shards(proposal)
    except GateError as error:
        say(f"No shards: {error}")


def _shard(step: Step) -> None:
    if step.from_fork or step.event == "merge_group":
        raise Refusal("a fork's changes and merge groups are never run with secrets")
    trials.run_shard(
        step, make_plan(step.repo, PR_TIER if step.pull else CAMPAIGN_TIER, step.base())
    )


def _campaign(step: Step) -> Conclusion:
    writer = step.writer()
    proposal = make_plan(step.repo, CAMPAIGN_TIER)
    if why := trials.obstacle(proposal.plan, ABSENT):
        conclusion = Conclusion.unmeasured(why, required=step.inputs.require_measurement)
        conclusion.sections.append(runner.quoted(*forecast(proposal).lines()))
        return conclusion
    results, conclusion = trials.run_whole(step, proposal)
    try:
        ledger.record(writer, for_the_ledger(results))
        ledger.sync(writer)
        rows = trend(step.repo, load_shelf(step.repo.root), ledger.read_ledger(writer))
        lines = (line for row in rows[-_TREND_ROWS:] for line in describe(row))
        conclusion.sections.append(runner.quoted(*lines))
    except GateError as error:
        failure = Conclusion.of_error(error)
        conclusion.sections += [*failure.sections, "`history --add` can record the artifact."]
        conclusion.findings += failure.findings
        conclusion.exit_code = conclusion.exit_code or error.exit_code
    return conclusion


_TASKS: dict[str, Callable[[Step], Conclusion | None]] = {
    "check": _check,
    "campaign": _campaign,
    "mine": offer_probes,
    "plan": _plan,
    "shard": _shard,
}
