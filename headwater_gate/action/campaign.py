"""The task `campaign`: compare the instruction files with none, and record that in the ledger."""

from functools import partial

from headwater_gate.action import trials
from headwater_gate.action.context import ActionContext
from headwater_gate.action.free_checks import CAMPAIGN_TIER
from headwater_gate.action.result import ActionResult, PendingWork
from headwater_gate.action.runner import quoted
from headwater_gate.base.errors import GateError
from headwater_gate.models.config import ABSENT
from headwater_gate.plan.forecast import forecast
from headwater_gate.plan.planner import make_plan
from headwater_gate.plan.prepared_run import PreparedRun
from headwater_gate.probe_files.load import load_shelf
from headwater_gate.report.history import describe, trend
from headwater_gate.store import ledger_branch
from headwater_gate.store.ledger import read_ledger
from headwater_gate.store.summaries import summary_for_ledger

_TREND_ROWS = 12


def start_campaign(context: ActionContext) -> ActionResult | PendingWork:
    context.require_merged_code()
    prepared = make_plan(context.repo, CAMPAIGN_TIER)
    blocker = trials.find_blocker(prepared, ABSENT)
    if not blocker:
        run = partial(_run_and_record, context, prepared)
        return PendingWork(prepared.plan.sandbox, run, prepared.plan)
    if context.inputs.require_measurement:
        fix = f"To run a campaign, {blocker.fix}."
        result = ActionResult.unmeasured_and_failing(blocker.cause, fix)
    else:
        result = ActionResult.unmeasured(blocker.cause)
    result.sections.append(quoted(*forecast(prepared).lines()))
    return result


def offer_campaign_shards(context: ActionContext) -> None:
    prepared = make_plan(context.repo, CAMPAIGN_TIER)
    if not trials.find_blocker(prepared, ABSENT):
        trials.offer_shards(prepared)


def _run_and_record(context: ActionContext, prepared: PreparedRun) -> ActionResult:
    """A ledger that cannot be pushed fails the job, but the report that was paid for stays."""
    results, result = trials.run_whole(context, prepared)
    try:
        ledger_branch.record(context.repo, summary_for_ledger(results.run), context.login)
        ledger_branch.sync(context.repo, context.login)
        result.sections.append(_recent_trend(context))
    except GateError as error:
        failure = ActionResult.of_error(error)
        by_hand = "To record this run, give its artifact to `headwater-gate history --add`."
        result.sections += [*failure.sections, by_hand]
        result.findings += failure.findings
        result.exit_code = result.exit_code or error.exit_code
    return result


def _recent_trend(context: ActionContext) -> str:
    repo = context.repo
    lines: list[str] = []
    for row in trend(repo, load_shelf(repo.root), read_ledger(repo))[-_TREND_ROWS:]:
        lines += describe(row)
    return quoted(*lines)
