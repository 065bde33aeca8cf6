"""Paid work on a runner: get the agent, run a shard or finish a run, and hand over the evidence."""

import json
import os
import secrets
import shutil
from pathlib import Path

from headwater_gate.agents.kinds import cli_of, secrets_of
from headwater_gate.base.errors import BadInput, CannotJudge
from headwater_gate.base.settings import PRESENT
from headwater_gate.base.trial import Plan
from headwater_gate.cli.ci.runner import attempt, run_url, set_outputs
from headwater_gate.cli.ci.step import Conclusion, Step
from headwater_gate.cli.running import carry_out, parse_shard
from headwater_gate.plan.proposal import Proposal
from headwater_gate.report.formats import render
from headwater_gate.report.results import Results
from headwater_gate.sandbox.job import Job
from headwater_gate.sandbox.process import execute
from headwater_gate.sandbox.unconfined import Unconfined
from headwater_gate.shelf.layout import GATE_FILE
from headwater_gate.store.runs import PLAN, load_run, merge_runs

_INSTALL_SECONDS = 600


def obstacle(plan: Plan, control: str) -> str | None:
    """Why no run can start, where that is no fault of the change."""
    if not {PRESENT, control} <= plan.arms.keys():
        raise BadInput(
            f"the tier `{plan.tier}` does not compare `{PRESENT}` with `{control}`",
            f"give it `arms: [{control}, {PRESENT}]`, in a pull request of its own",
            file=GATE_FILE,
        )
    if not any(control in cell.arms for cell in plan.cells):
        return "no probe can compare the two arms"
    names = {name for agent in plan.agents.values() for name in secrets_of(agent, os.environ)}
    if unset := sorted(name for name in names if not os.environ.get(name)):
        return f"the secret `{unset[0]}` is not set"
    return None


def offer_shards(proposal: Proposal) -> None:
    """Shards cannot stop early, so a plan that fits one runner gets none."""
    if (count := proposal.shards) > 1 and not proposal.refusals:
        set_outputs(shards=json.dumps([f"{n}/{count}" for n in range(1, count + 1)]))


def run_shard(step: Step, proposal: Proposal) -> None:
    shard = parse_shard(step.inputs.shard)
    step.prepare(proposal.plan.sandbox)
    name = _announce_artifact(step, "shard-{}of{}".format(*shard))
    _run(step, proposal, step.folder / name / name, shard)


def run_whole(step: Step, proposal: Proposal) -> tuple[Results, Conclusion]:
    """After shards, what is left to run is the confirmation of suspects."""
    step.prepare(proposal.plan.sandbox)
    artifact = step.folder / _announce_artifact(step, "run")
    if step.inputs.shards:
        merge_runs(_arrived_shards(step.folder / "shards"), artifact / "run")
    results = _run(step, proposal, artifact / "run", None)
    report = render(results, "markdown")
    (artifact / "report.md").write_text(report, encoding="utf-8")
    (artifact / "report.html").write_text(render(results, "html"), encoding="utf-8")
    set_outputs(report=artifact / "report.html")
    evidence = f"The full report, logs and transcripts are an artifact of [the run]({run_url()})."
    _heading, headline, details = report.split("\n\n", 2)
    decision, sections = results.decision, [headline, evidence]
    return results, Conclusion(decision, results.exit_code, decision, sections, details)


def _announce_artifact(step: Step, kind: str) -> str:
    """Before any trial, so that a cancelled run is uploaded too. No name is ever used twice."""
    name = f"{kind}-{attempt()}-{secrets.token_hex(3)}"
    set_outputs(artifact=f"headwater-gate-{name}", upload=step.folder / name)
    return name


def _arrived_shards(folder: Path) -> list[Path]:
    """A job that was run again replaces its earlier attempt. Two in one attempt are a double."""
    places: dict[str, dict[int, list[Path]]] = {}
    for path in sorted(folder.glob("shard-*-*-*")):
        _, shard, tried, _ = path.name.split("-")
        places.setdefault(shard, {}).setdefault(int(tried), []).append(path)
    if not places:
        raise CannotJudge("no shard arrived", "see why their jobs failed, and run them again")
    return [path for by_attempt in places.values() for path in by_attempt[max(by_attempt)]]


def _run(step: Step, proposal: Proposal, out: Path, shard: tuple[int, int] | None) -> Results:
    _install_agents(proposal.plan, step.folder / "agents")
    try:
        return carry_out(proposal, out, shard)
    finally:
        if (out / PLAN).exists():
            set_outputs(spend=f"{load_run([out]).charged_usd:.2f}")


def _install_agents(plan: Plan, folder: Path) -> None:
    """Outside the checkout, whose .npmrc is not ours, and without the keys. One on PATH stays."""
    clis = filter(None, map(cli_of, plan.agents.values()))
    if not (packages := sorted({cli.PACKAGE for cli in clis if not shutil.which(cli.PROGRAM)})):
        return
    folder.mkdir(parents=True, exist_ok=True)
    command = ["npm", "install", "--prefix", ".", "--no-audit", "--no-fund", *packages]
    end = execute(Unconfined([]), Job(command, folder, folder, _INSTALL_SECONDS, online=True))
    if not end.ok:
        cause = f"cannot install {', '.join(packages)}: {end.output[-1000:].strip()}"
        raise CannotJudge(cause, "install it in an earlier step")
    os.environ["PATH"] += f"{os.pathsep}{folder / 'node_modules/.bin'}"
