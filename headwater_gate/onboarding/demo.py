"""The demo's way through the same code that a real repository takes."""

from pathlib import Path

from headwater_gate.base.console import note, say
from headwater_gate.base.errors import BadInput
from headwater_gate.base.files import scratch_folder, write_atomically
from headwater_gate.mine.mining import mine
from headwater_gate.onboarding.demo_repository import AGENT, make_sample
from headwater_gate.plan.planner import make_plan
from headwater_gate.report.formats import render
from headwater_gate.report.results import build_results
from headwater_gate.run.execute import execute_plan
from headwater_gate.sandbox.bubblewrap import Bubblewrap

REPORT = "headwater-gate-demo.html"


def run_demo(keep_in: Path | None, report: Path) -> None:
    if keep_in and keep_in.exists() and any(keep_in.iterdir()):
        raise BadInput("this folder is not empty", "give `--out` a new folder", file=keep_in)
    problem = Bubblewrap([]).problem()
    if problem:
        say(f"The demo runs without a sandbox, since {problem.cause}.\n")
    with scratch_folder() as scratch:
        folder = (keep_in or scratch).resolve()
        repo = make_sample(folder, "none" if problem else "bubblewrap")
        note("Mining the merged pull requests of a small repository:")
        for row in (outcome.as_json() for outcome in mine(repo)):
            note(f"  #{row['pr']} {row['status']} {row['reason'] or ''}".rstrip())
        note("Running the agent with and without AGENTS.md:")
        results = build_results(execute_plan(make_plan(repo, "demo"), folder / "run"))
        say(render(results, "text").rstrip())
        write_atomically(report, render(results, "html").encode(errors="replace"))
    say(f"\n{AGENT} is a script that follows AGENTS.md when it finds one. It is not a model,")
    say(f"so this shows the method and no finding. The full report: {report}")
