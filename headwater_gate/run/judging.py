"""Start the judge once a run's trials have ended. Whatever it does, the run's result stands."""

from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path

from headwater_gate.agents.log import final_message
from headwater_gate.base.console import note
from headwater_gate.base.debug_log import debug
from headwater_gate.base.files import locked, scratch_folder
from headwater_gate.judge.asking import Allowance, Asker, Launch
from headwater_gate.judge.opinions import gather_opinions
from headwater_gate.models.config import AgentSettings, Arm
from headwater_gate.models.judge_plan import JudgePlan
from headwater_gate.models.opinions import JudgedRule, JudgeStatus, Reply
from headwater_gate.models.trial import Plan, Run, TrialKey
from headwater_gate.plan.prepared_run import PAID_JOBS, PreparedRun
from headwater_gate.run.agent import AgentRunner, TrialInput
from headwater_gate.run.disk import Disk
from headwater_gate.run.faults import trials_to_keep
from headwater_gate.sandbox.job import JobResources
from headwater_gate.sandbox.process import workers
from headwater_gate.sandbox.registry import open_sandbox
from headwater_gate.store.opinions import has_status, save_status
from headwater_gate.store.runs import LOG

_LONGEST_REPLY = 20_000


def ask_judge(
    prepared: PreparedRun,
    run: Run,
    out: Path,
    jobs: int | None,
    deadline: float,
    install: Callable[[Plan], None] | None,
) -> None:
    """Store the judge's opinions in the run's folder, or why there are none. It never raises."""
    judge = prepared.judge
    if not judge.rules and not has_status(out):
        return
    with suppress(OSError), locked(out, wait=False):
        rules: dict[str, JudgedRule] = {}
        if not (reason := _why_not_ask(prepared, run)):
            usd_left = run.plan.budget_usd - run.charged_usd
            allowance = Allowance(usd_left, deadline, jobs or PAID_JOBS)
            try:
                with ExitStack() as stack, workers(allowance.jobs) as pool:
                    set_up = partial(_set_up, prepared, out, install, stack)
                    asker = Asker(judge, out, set_up, allowance, pool)
                    rules = gather_opinions(run, judge.rules, asker)
            except Exception as error:
                # An error that left this function would change the run's exit code.
                debug(f"the judge stopped: {error!r}")
                reason = f"the judge could not be asked: {error}"
        for name in judge.rules.keys() - rules.keys():
            rules[name] = JudgedRule.of(judge.rules[name], "not_checked", reason)
        in_order = {name: rules[name] for name in judge.rules}
        save_status(out, JudgeStatus(judge=judge.name, rules=in_order))


def _why_not_ask(prepared: PreparedRun, run: Run) -> str | None:
    if not prepared.judge.name:
        return "gate.yml names no `judge`"
    if not prepared.judge.settings:
        return "the judge is asked only about paid agents"
    if all(part.shard for part in run.parts):
        return "shards ask no judge; give `run` their merged folder as `--out`"
    # What is left of the budget belongs to the trials that a resumed run would start.
    if run.hit_ceiling:
        return "the trials used up the run budget"
    if len(trials_to_keep(run, halted=False)) < len(run.trials):
        return "some trials have to run again first; resume the run"
    return None


def _plan_of_judge(judge: JudgePlan, plan: Plan) -> Plan:
    """Make the judge the plan's only agent, so that it is started like any other."""
    assert judge.settings
    own = {
        "agents": {judge.name: judge.settings},
        "trial_usd": judge.question_usd,
        # A CLI reaches its model through the gateway. A command has only the allowed hosts.
        "network": plan.network if judge.settings.kind == "command" else (),
    }
    return plan.model_copy(update=own)


def _set_up(
    prepared: PreparedRun, out: Path, install: Callable[[Plan], None] | None, stack: ExitStack
) -> Launch:
    judge = prepared.judge
    assert judge.name and judge.settings
    note(f"The trials have ended. Asking {judge.name} for its opinions.")
    plan = _plan_of_judge(judge, prepared.plan)
    if install:
        install(plan)
    disk = Disk(stack.enter_context(scratch_folder()))
    sandbox = open_sandbox(plan.sandbox, prepared.repo, out, disk.scratch)
    runner = AgentRunner(judge.name, plan, sandbox, disk.scratch, has_tools=False)
    return partial(_launch, runner, judge.name, judge.settings, disk)


def _launch(
    runner: AgentRunner, name: str, settings: AgentSettings, disk: Disk, prompt: str, folder: Path
) -> Reply:
    """Start the judge in an empty folder, where its CLI finds no instruction file."""
    with disk.space() as space:
        tree, home = space.folder / "workspace", space.folder / "home"
        tree.mkdir()
        home.mkdir()
        key = TrialKey("judge", name, folder.parent.name, 1)
        result = runner.run(
            TrialInput(key, Arm(), prompt, tree, home, JobResources(), folder, space)
        )
    transcript, error = result.transcript, result.crash
    if transcript.calls:
        error = "it tried to use a tool"
    elif transcript.fault:
        error = transcript.fault.cause
    elif transcript.ending != "completed":
        error = f"it met its limit ({result.cap or 'turns or cost'})"
    text = "" if error else final_message(settings.log_kind, folder / LOG)[:_LONGEST_REPLY]
    return Reply(text=text, error=error, charged_usd=result.charged_usd)
