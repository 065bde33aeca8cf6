"""Paid work on a runner: get the agent, run a shard or finish a run, and hand over the evidence."""

import json
import os
import shutil
from pathlib import Path

from headwater_gate.action.checkout import complete_checkout
from headwater_gate.action.context import ActionContext, ActionResult, Blocker
from headwater_gate.action.runner import RE_RUN, run_url, set_outputs
from headwater_gate.action.trial_storage import TrialStorage, mark_finished
from headwater_gate.agents.registry import cli_of, secrets_of
from headwater_gate.base.errors import BadInput, CannotJudge
from headwater_gate.models.config import PRESENT
from headwater_gate.models.trial import Plan
from headwater_gate.plan.prepared_run import PreparedRun
from headwater_gate.probe_files.layout import GATE_FILE
from headwater_gate.report.formats import render
from headwater_gate.report.results import Results, build_results
from headwater_gate.run.execute import execute_plan
from headwater_gate.run.scheduler import OutOfTime
from headwater_gate.sandbox.job import Job
from headwater_gate.sandbox.no_sandbox import NoSandbox
from headwater_gate.sandbox.process import execute
from headwater_gate.store.runs import PLAN, load_run

_INSTALL_SECONDS = 600
NO_PROBE = Blocker("no probe can compare the two arms", "mine or write probes")


def find_blocker(prepared: PreparedRun, control: str) -> Blocker | None:
    """Why no run can start, as far as the plan and the secrets tell."""
    plan = prepared.plan
    if not {PRESENT, control} <= plan.arms.keys():
        raise BadInput(
            f"the tier `{plan.tier}` does not compare `{PRESENT}` with `{control}`",
            f"give it `arms: [{control}, {PRESENT}]`, in a pull request of its own",
            file=GATE_FILE,
        )
    if not any(control in cell.arms for cell in plan.cells):
        if control in prepared.given_away:
            cause = "the instruction files give away the real fix of every probe"
            return Blocker(cause, "take those fixes out of the instruction files")
        return NO_PROBE
    names = {name for agent in plan.agents.values() for name in secrets_of(agent, os.environ)}
    if unset := sorted(name for name in names if not os.environ.get(name)):
        fix = "add that secret to the repository, and pass it in the workflow's `env`"
        return Blocker(f"the secret `{unset[0]}` is not set", fix)
    return None


def offer_shards(prepared: PreparedRun) -> None:
    """Shards cannot stop early, so a plan that fits one runner gets none."""
    if (count := prepared.shards) > 1 and not prepared.errors:
        set_outputs(shards=json.dumps([f"{n}/{count}" for n in range(1, count + 1)]))


def run_shard(context: ActionContext, prepared: PreparedRun, shard: tuple[int, int]) -> None:
    out = TrialStorage(context, shard).open_run()
    _run(context, prepared, out, shard)
    mark_finished(out)


def run_whole(context: ActionContext, prepared: PreparedRun) -> tuple[Results, ActionResult]:
    """After shards, what is left to run is the confirmation of suspects."""
    out = TrialStorage(context, None).open_run()
    results = _run(context, prepared, out, None)
    artifact = out.parent
    report = render(results, "markdown")
    (artifact / "report.md").write_text(report, encoding="utf-8")
    (artifact / "report.html").write_text(render(results, "html"), encoding="utf-8")
    set_outputs(report=artifact / "report.html")
    evidence = f"The full report, logs and transcripts are an artifact of [the run]({run_url()})."
    _heading, headline, details = report.split("\n\n", 2)
    decision, sections = results.decision, [headline, evidence]
    return results, ActionResult(decision, results.exit_code, decision, sections, details)


def _run(
    context: ActionContext, prepared: PreparedRun, out: Path, shard: tuple[int, int] | None
) -> Results:
    _install_agents(prepared.plan, context.folder / "agents")
    probes = prepared.plan.probes.values()
    commits = [commit for probe in probes for commit in (probe.base, probe.reference) if commit]
    complete_checkout(context.reader(), commits)
    try:
        return build_results(execute_plan(prepared, out, shard, deadline=context.deadline))
    except OutOfTime:
        cause = (
            f"the run stopped after {context.inputs.max_minutes:g} minutes, as `max-minutes` says"
        )
        raise CannotJudge(cause, RE_RUN) from None
    finally:
        if (out / PLAN).exists():
            set_outputs(spend=f"{load_run([out]).charged_usd:.2f}")


def _install_agents(plan: Plan, folder: Path) -> None:
    """Outside the checkout, whose .npmrc is not ours, and without the keys. One on PATH stays."""
    clis = filter(None, map(cli_of, plan.agents.values()))
    if not (packages := sorted({cli.PACKAGE for cli in clis if not shutil.which(cli.PROGRAM)})):
        return
    folder.mkdir(parents=True, exist_ok=True)
    # Some CLIs put their program in place with an install script, which npm 12 runs only if asked.
    allowed = {package.rpartition("@")[0]: True for package in packages}
    (folder / "package.json").write_text(json.dumps({"allowScripts": allowed}), encoding="utf-8")
    command = ["npm", "install", "--prefix", ".", "--no-audit", "--no-fund", *packages]
    end = execute(NoSandbox([]), Job(command, folder, folder, _INSTALL_SECONDS, online=True))
    if not end.ok:
        cause = f"cannot install {', '.join(packages)}: {end.output[-1000:].strip()}"
        raise CannotJudge(cause, "install it in an earlier step")
    os.environ["PATH"] += f"{os.pathsep}{folder / 'node_modules/.bin'}"
