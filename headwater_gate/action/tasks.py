"""From the input `task` to an exit code, outputs, a summary and annotations."""

from collections.abc import Callable
from functools import partial

from headwater_gate.action import runner, trials
from headwater_gate.action.context import ActionContext, ActionResult, Work
from headwater_gate.action.free_checks import CAMPAIGN_TIER, PR_TIER
from headwater_gate.action.mining import offer_probes
from headwater_gate.action.pull_request_check import PullRequestCheck
from headwater_gate.action.trial_storage import TrialStorage
from headwater_gate.base.console import say
from headwater_gate.base.errors import CheckFailed, GateError
from headwater_gate.base.files import cache_folder
from headwater_gate.base.git import Repo
from headwater_gate.models.config import ABSENT
from headwater_gate.plan.forecast import forecast
from headwater_gate.plan.planner import make_plan
from headwater_gate.plan.prepared_run import PreparedRun
from headwater_gate.probe_files.load import load_shelf
from headwater_gate.report.history import describe, trend
from headwater_gate.run.execute import parse_shard
from headwater_gate.store import ledger
from headwater_gate.store.summaries import summary_for_ledger

_TREND_ROWS = 12


def prepare() -> int:
    """Do all that is free. If there is work left, tell action.yml what to fetch for it."""
    runner.set_outputs(spend="0.00")
    return _perform(_ask_for_what_it_needs)


def execute() -> int:
    """Do the work that `prepare` found. This is a new process, so it finds that work again."""
    return _perform(lambda _context, work: work.do())


def _ask_for_what_it_needs(context: ActionContext, work: Work) -> None:
    download = context.shards_folder if context.inputs.shards else ""
    runner.set_outputs(sandbox=work.sandbox, cache=cache_folder(), download=download)
    if work.plan:
        TrialStorage(context, work.shard).ask_for_earlier_trials(work.plan)


def _perform(on_work: Callable[[ActionContext, Work], ActionResult | None]) -> int:
    with runner.commands_stopped():
        try:
            context = ActionContext.from_environment()
            found = _TASKS[context.inputs.task](context)
            result = on_work(context, found) if isinstance(found, Work) else found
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


def _check(context: ActionContext) -> ActionResult | Work:
    if context.closed:
        return ActionResult("nothing was checked", sections=["The pull request is closed."])
    return PullRequestCheck(context).check()


def _plan(context: ActionContext) -> None:
    """Never fails on the change: the final job finds the same fault, and reports it."""
    if context.closed:
        return
    try:
        if context.pull:
            PullRequestCheck(context).plan()
        elif not trials.find_blocker((prepared := make_plan(context.repo, CAMPAIGN_TIER)), ABSENT):
            trials.offer_shards(prepared)
    except GateError as error:
        say(f"No shards: {error}")


def _shard(context: ActionContext) -> Work:
    if context.from_fork or context.event == "merge_group":
        raise CheckFailed("a fork's changes and merge groups are never run with secrets")
    prepared = make_plan(context.repo, PR_TIER if context.pull else CAMPAIGN_TIER, context.base())
    shard = parse_shard(context.inputs.shard)
    run = partial(trials.run_shard, context, prepared, shard)
    return Work(prepared.plan.sandbox, run, prepared.plan, shard)


def _campaign(context: ActionContext) -> ActionResult | Work:
    writer = context.writer()
    prepared = make_plan(context.repo, CAMPAIGN_TIER)
    if not (blocker := trials.find_blocker(prepared, ABSENT)):
        run = partial(_run_campaign, context, prepared, writer)
        return Work(prepared.plan.sandbox, run, prepared.plan)
    if context.inputs.require_measurement:
        fix = f"To run a campaign, {blocker.fix}."
        result = ActionResult.unmeasured_and_failing(blocker.cause, fix)
    else:
        result = ActionResult.unmeasured(blocker.cause)
    result.sections.append(runner.quoted(*forecast(prepared).lines()))
    return result


def _run_campaign(context: ActionContext, prepared: PreparedRun, writer: Repo) -> ActionResult:
    results, result = trials.run_whole(context, prepared)
    try:
        ledger.record(writer, summary_for_ledger(results.run))
        ledger.sync(writer)
        rows = trend(context.repo, load_shelf(context.repo.root), ledger.read_ledger(writer))
        lines = (line for row in rows[-_TREND_ROWS:] for line in describe(row))
        result.sections.append(runner.quoted(*lines))
    except GateError as error:
        failure = ActionResult.of_error(error)
        result.sections += [*failure.sections, "`history --add` can record the artifact."]
        result.findings += failure.findings
        result.exit_code = result.exit_code or error.exit_code
    return result


_TASKS: dict[str, Callable[[ActionContext], ActionResult | Work | None]] = {
    "check": _check,
    "campaign": _campaign,
    "mine": offer_probes,
    "plan": _plan,
    "shard": _shard,
}
