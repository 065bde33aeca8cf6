"""From the input `task` to an exit code, outputs, a summary and annotations."""

from collections.abc import Callable
from functools import partial

from headwater_gate.action import runner, trials
from headwater_gate.action.context import ActionContext, ActionResult, Work
from headwater_gate.action.evidence import TrialStorage
from headwater_gate.action.free_checks import CAMPAIGN_TIER, PR_TIER
from headwater_gate.action.mining import offer_probes
from headwater_gate.action.pull_request_check import PullRequestCheck
from headwater_gate.base.console import say
from headwater_gate.base.errors import CheckFailed, GateError
from headwater_gate.base.files import cache_folder
from headwater_gate.base.git import Repo
from headwater_gate.models.config import ABSENT
from headwater_gate.plan.forecast import forecast
from headwater_gate.plan.planner import make_plan
from headwater_gate.plan.prepared_run import PreparedRun
from headwater_gate.probe_files.load import load_shelf
from headwater_gate.report.history import describe, for_the_ledger, trend
from headwater_gate.run.run_and_decide import parse_shard
from headwater_gate.store import ledger

_TREND_ROWS = 12


def prepare() -> int:
    """Do all that is free. If there is work left, tell action.yml what to fetch for it."""
    runner.set_outputs(spend="0.00")
    return _perform(_ask_for_what_it_needs)


def execute() -> int:
    """Do the work that `prepare` found. This is a new process, so it finds that work again."""
    return _perform(lambda _step, work: work.do())


def _ask_for_what_it_needs(step: ActionContext, work: Work) -> None:
    download = step.shards_folder if step.inputs.shards else ""
    runner.set_outputs(sandbox=work.sandbox, cache=cache_folder(), download=download)
    if work.plan:
        TrialStorage(step, work.shard).ask_for_earlier_trials(work.plan)


def _perform(on_work: Callable[[ActionContext, Work], ActionResult | None]) -> int:
    with runner.commands_stopped():
        try:
            step = ActionContext.from_environment()
            found = _TASKS[step.inputs.task](step)
            conclusion = on_work(step, found) if isinstance(found, Work) else found
        except GateError as error:
            conclusion = ActionResult.of_error(error)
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


def _check(step: ActionContext) -> ActionResult | Work:
    if step.closed:
        return ActionResult("nothing was checked", sections=["The pull request is closed."])
    return PullRequestCheck(step).conclude()


def _plan(step: ActionContext) -> None:
    """Never fails on the change: the final job finds the same fault, and reports it."""
    if step.closed:
        return
    try:
        if step.pull:
            PullRequestCheck(step).plan()
        elif not trials.obstacle((proposal := make_plan(step.repo, CAMPAIGN_TIER)), ABSENT):
            trials.offer_shards(proposal)
    except GateError as error:
        say(f"No shards: {error}")


def _shard(step: ActionContext) -> Work:
    if step.from_fork or step.event == "merge_group":
        raise CheckFailed("a fork's changes and merge groups are never run with secrets")
    proposal = make_plan(step.repo, PR_TIER if step.pull else CAMPAIGN_TIER, step.base())
    shard = parse_shard(step.inputs.shard)
    run = partial(trials.run_shard, step, proposal, shard)
    return Work(proposal.plan.sandbox, run, proposal.plan, shard)


def _campaign(step: ActionContext) -> ActionResult | Work:
    writer = step.writer()
    proposal = make_plan(step.repo, CAMPAIGN_TIER)
    if not (obstacle := trials.obstacle(proposal, ABSENT)):
        run = partial(_run_campaign, step, proposal, writer)
        return Work(proposal.plan.sandbox, run, proposal.plan)
    if step.inputs.require_measurement:
        fix = f"To run a campaign, {obstacle.fix}."
        conclusion = ActionResult.unmeasured_and_failing(obstacle.cause, fix)
    else:
        conclusion = ActionResult.unmeasured(obstacle.cause)
    conclusion.sections.append(runner.quoted(*forecast(proposal).lines()))
    return conclusion


def _run_campaign(step: ActionContext, proposal: PreparedRun, writer: Repo) -> ActionResult:
    results, conclusion = trials.run_whole(step, proposal)
    try:
        ledger.record(writer, for_the_ledger(results))
        ledger.sync(writer)
        rows = trend(step.repo, load_shelf(step.repo.root), ledger.read_ledger(writer))
        lines = (line for row in rows[-_TREND_ROWS:] for line in describe(row))
        conclusion.sections.append(runner.quoted(*lines))
    except GateError as error:
        failure = ActionResult.of_error(error)
        conclusion.sections += [*failure.sections, "`history --add` can record the artifact."]
        conclusion.findings += failure.findings
        conclusion.exit_code = conclusion.exit_code or error.exit_code
    return conclusion


_TASKS: dict[str, Callable[[ActionContext], ActionResult | Work | None]] = {
    "check": _check,
    "campaign": _campaign,
    "mine": offer_probes,
    "plan": _plan,
    "shard": _shard,
}
