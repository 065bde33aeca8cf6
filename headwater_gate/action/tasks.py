"""Run the task that the input `task` names, and hand its result to the runner.

action.yml calls `prepare`, fetches what that asks for, and then calls `execute`.
"""

from collections.abc import Callable
from functools import partial

from headwater_gate.action import runner, trials
from headwater_gate.action.campaign import offer_campaign_shards, start_campaign
from headwater_gate.action.context import ActionContext
from headwater_gate.action.free_checks import CAMPAIGN_TIER, PR_TIER
from headwater_gate.action.mining import offer_probes
from headwater_gate.action.pull_request_check import PullRequestCheck
from headwater_gate.action.result import ActionResult, PendingWork
from headwater_gate.action.trial_storage import TrialStorage
from headwater_gate.base.console import say
from headwater_gate.base.errors import CheckFailed, GateError
from headwater_gate.base.files import cache_folder
from headwater_gate.github.client import GitHubError
from headwater_gate.plan.planner import make_plan
from headwater_gate.run.execute import parse_shard


def prepare() -> int:
    """Do all that is free. If there is work left, tell action.yml what to fetch for it."""
    runner.set_outputs(spend="0.00")
    return _run_task(_ask_for_what_it_needs)


def execute() -> int:
    """Do the work that `prepare` found. This is a new process, so it finds that work again."""
    return _run_task(lambda _context, work: work.do())


def _ask_for_what_it_needs(context: ActionContext, work: PendingWork) -> None:
    download = context.shards_folder if context.inputs.shards else ""
    runner.set_outputs(sandbox=work.sandbox, cache=cache_folder(), download=download)
    if work.plan:
        TrialStorage(context, work.shard).ask_for_earlier_trials(work.plan)


def _run_task(handle_work: Callable[[ActionContext, PendingWork], ActionResult | None]) -> int:
    with runner.commands_stopped():
        try:
            context = ActionContext.from_environment()
            result = _TASKS[context.inputs.task](context)
            if isinstance(result, PendingWork):
                result = handle_work(context, result)
        except GateError as error:
            result = ActionResult.of_error(error)
        if result:
            say(result.markdown)
    if not result:
        return 0
    runner.set_outputs(decision=result.decision)
    runner.summarise(result.markdown)
    for finding in result.findings:
        runner.annotate(finding)
    for warning in result.warnings:
        runner.warn(warning)
    return result.exit_code


def _check(context: ActionContext) -> ActionResult | PendingWork:
    if context.closed:
        return ActionResult("nothing was checked", sections=["The pull request is closed."])
    return PullRequestCheck(context).check()


def _plan(context: ActionContext) -> None:
    """Offer shards if the run needs them. A problem in the change is left to the final job."""
    if context.closed:
        return
    try:
        if context.pull:
            PullRequestCheck(context).offer_shards()
        else:
            offer_campaign_shards(context)
    except GitHubError:
        # The final job might not meet this error. It would then start the whole run on one runner,
        # and the shards of a re-run would pay for those trials again.
        raise
    except GateError as error:
        say(f"The run was not split into shards: {error}")


def _shard(context: ActionContext) -> PendingWork:
    if context.from_fork or context.event == "merge_group":
        raise CheckFailed(
            "a fork's changes and merge groups are never run with secrets",
            "start the task `shard` only if the task `plan` has set its output `shards`",
        )
    tier = PR_TIER if context.pull else CAMPAIGN_TIER
    prepared = make_plan(context.repo, tier, context.base())
    shard = parse_shard(context.inputs.shard)
    run = partial(trials.run_shard, context, prepared, shard)
    return PendingWork(prepared.plan.sandbox, run, prepared.plan, shard)


_TASKS: dict[str, Callable[[ActionContext], ActionResult | PendingWork | None]] = {
    "check": _check,
    "campaign": start_campaign,
    "mine": offer_probes,
    "plan": _plan,
    "shard": _shard,
}
