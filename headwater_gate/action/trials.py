"""Paid work on a runner: run a shard or a whole plan, and hand the trials over to be saved."""

import json
import os
from functools import partial
from pathlib import Path

from headwater_gate.action.checkout import complete_checkout
from headwater_gate.action.context import ActionContext
from headwater_gate.action.harm import lost_rules, offending_trial
from headwater_gate.action.install_agents import install_agents, install_cloud_libraries
from headwater_gate.action.result import ActionResult, Blocker
from headwater_gate.action.runner import RE_RUN, run_url, set_outputs
from headwater_gate.action.trial_storage import TrialStorage, mark_finished
from headwater_gate.agents.registry import secrets_of
from headwater_gate.base.errors import BadInput, CannotJudge
from headwater_gate.base.files import remove_tree
from headwater_gate.models.config import PRESENT
from headwater_gate.models.trial import Plan
from headwater_gate.plan.planner import make_plan
from headwater_gate.plan.prepared_run import PreparedRun
from headwater_gate.probe_files.layout import GATE_FILE
from headwater_gate.report.commands import culprit_commands, repeat_command
from headwater_gate.report.formats import render
from headwater_gate.report.html.addresses import trial_address
from headwater_gate.report.results import Results, build_results
from headwater_gate.report.text import markdown_details, markdown_first_lines
from headwater_gate.run.execute import execute_plan
from headwater_gate.run.scheduler import OutOfTime
from headwater_gate.store.opinions import judge_charges
from headwater_gate.store.runs import PLAN, load_plan, load_run
from headwater_gate.store.summaries import recall

NO_PROBE = Blocker("no probe can compare the two arms", "mine or write probes")


def find_blocker(prepared: PreparedRun, control: str) -> Blocker | None:
    """Say why `present` cannot be compared with `control`, judging by the plan and the secrets."""
    plan = prepared.plan
    if not {PRESENT, control} <= plan.arms.keys():
        raise BadInput(
            f"this check compares the arms `{PRESENT}` and `{control}`, "
            f"but the tier `{plan.tier}` does not run both",
            f"set `arms: [{control}, {PRESENT}]` for that tier. Merge that first, in a separate "
            "pull request, because the check uses the base branch's settings",
            file=GATE_FILE,
        )
    if not any(control in assignment.arms for assignment in plan.cells):
        if control in prepared.given_away:
            cause = "the instruction files give away the real fix of every probe"
            return Blocker(cause, "take those fixes out of the instruction files")
        return NO_PROBE
    for agent in plan.agents.values():
        for name in secrets_of(agent, os.environ):
            if not os.environ.get(name):
                fix = "add that secret to the repository, and pass it in the workflow's `env`"
                return Blocker(f"the secret `{name}` is not set", fix)
    return None


def offer_shards(prepared: PreparedRun) -> None:
    """Set the output `shards`. A plan that fits one runner gets none: shards cannot stop early."""
    count = prepared.shards
    if count > 1 and not prepared.errors:
        set_outputs(shards=json.dumps([f"{number}/{count}" for number in range(1, count + 1)]))


def run_shard(context: ActionContext, prepared: PreparedRun, shard: tuple[int, int]) -> None:
    out = TrialStorage(context, shard).open_run()
    _run(context, prepared, out, shard)
    mark_finished(out)


def run_whole(context: ActionContext, prepared: PreparedRun) -> tuple[Results, ActionResult]:
    """Run the plan and write its reports. After shards, only suspected regressions are left."""
    storage = TrialStorage(context, None)
    out = storage.open_run()
    if not context.inputs.shards:
        prepared = _plan_of_whole_run(prepared, out)
    results = _run(context, prepared, out, None)

    artifact = out.parent
    (artifact / "report.md").write_text(render(results, "markdown"), encoding="utf-8")
    (artifact / "report.html").write_text(render(results, "html"), encoding="utf-8")
    set_outputs(report=artifact / "report.html")
    # The runner's own paths mean nothing to a reader, who has the unzipped artifact.
    commands = [*culprit_commands(results, f"{storage.artifact}/run"), repeat_command(results.run)]
    return results, ActionResult(
        title=results.summary.status,
        exit_code=results.exit_code,
        decision=results.decision,
        sections=[*markdown_first_lines(results.summary), _way_to_the_report(results, storage)],
        report=markdown_details(results, commands),
    )


def _way_to_the_report(results: Results, storage: TrialStorage) -> str:
    said = (
        f"**Full report:** download `{storage.artifact}` from [the run's artifacts]"
        f"({run_url()}#artifacts), unzip it, and open `report.html`."
    )
    if trial := offending_trial(results):
        lost = (
            row.rule
            for row in lost_rules(results)
            if row.broken_in and row.broken_in.trial is trial
        )
        address = trial_address(trial.key, rule=next(lost, ""))
        said += f" To see a trial that shows the harm, add `{address}` to the page's address."
    return said


def _plan_of_whole_run(prepared: PreparedRun, out: Path) -> PreparedRun:
    """Return the plan of the interrupted run in `out`, even if the base has moved since then.

    A new run, which has no shards to agree with, can go by the results of earlier ones.
    """
    repo, plan = prepared.repo, prepared.plan
    if (out / PLAN).exists():
        stored = load_plan(out)
        if stored.digest == plan.digest:
            return prepared
        for base in dict.fromkeys((plan.base, stored.base)):
            if not base or repo.commit(base):
                earlier = make_plan(repo, plan.tier, base, resumes=stored)
                if earlier.plan.digest == stored.digest:
                    return earlier
        # That run cannot be continued, as after a force-push to the base branch.
        remove_tree(out)
    if not recall(repo):
        return prepared
    return make_plan(repo, plan.tier, plan.base, use_results=True)


def _install(folder: Path, plan: Plan) -> None:
    install_agents(plan, folder)
    install_cloud_libraries(plan)


def _run(
    context: ActionContext, prepared: PreparedRun, out: Path, shard: tuple[int, int] | None
) -> Results:
    _install(context.folder / "agents", prepared.plan)
    commits: list[str] = []
    for probe in prepared.plan.probes.values():
        commits += filter(None, (probe.base, probe.reference))
    complete_checkout(context.repo, commits, context.login)
    install_judge = partial(_install, context.folder / "judge")
    try:
        run = execute_plan(
            prepared, out, shard, deadline=context.deadline, install_judge=install_judge
        )
        return build_results(run)
    except OutOfTime:
        minutes = context.inputs.max_minutes
        cause = f"the run stopped at its time limit (`max-minutes: {minutes:g}`)"
        raise CannotJudge(cause, RE_RUN) from None
    finally:
        if (out / PLAN).exists():
            set_outputs(spend=f"{load_run([out]).charged_usd + judge_charges(out):.2f}")
