"""The demo: a campaign and a blocked pull request, through the code that a real repository uses."""

import textwrap
from dataclasses import replace
from pathlib import Path

from headwater_gate.base.console import note, say
from headwater_gate.base.errors import BadInput
from headwater_gate.base.files import scratch_folder, write_atomically
from headwater_gate.base.git import Repo
from headwater_gate.mine.mining import mine
from headwater_gate.onboarding.demo_repository import (
    AGENT,
    WORKING_RULE,
    make_sample,
    open_pull_request,
)
from headwater_gate.plan.planner import make_plan
from headwater_gate.report import text
from headwater_gate.report.html.page import page
from headwater_gate.report.results import Results, build_results
from headwater_gate.run.execute import execute_plan
from headwater_gate.sandbox.bubblewrap import Bubblewrap

CAMPAIGN_REPORT = "headwater-gate-demo.html"
PULL_REQUEST_REPORT = "headwater-gate-demo-pull-request.html"
CAVEAT = (
    f"This is a demo. {AGENT} is a script, not a model, and its costs are made up."
    " Nothing was spent, and the results say nothing about real agents."
)


def run_demo(keep_in: Path | None) -> None:
    """Run the demo, and write its reports to `keep_in` or else to the current folder."""
    if keep_in and keep_in.exists() and any(keep_in.iterdir()):
        raise BadInput("this folder is not empty", "give `--out` a new folder", file=keep_in)
    reports = keep_in or Path()
    problem = Bubblewrap([]).problem()
    if problem:
        say(f"The demo runs without a sandbox, since {problem.cause}.\n")
    with scratch_folder() as scratch:
        folder = (keep_in or scratch).resolve()
        repo = make_sample(folder, "none" if problem else "bubblewrap")
        say("1. Turn the merged pull requests of a small repository into tasks.\n")
        for row in (outcome.as_json() for outcome in mine(repo)):
            note(f"  #{row['pr']} {row['status']} {row['reason'] or ''}".rstrip())

        say("\n2. Run an agent on those tasks, with and without AGENTS.md.\n")
        _run(repo, "campaign", None, folder / "run", reports / CAMPAIGN_REPORT)

        say(f'\n3. Check a pull request that deletes "{WORKING_RULE}"\n')
        base = open_pull_request(repo)
        check = _run(repo, "pr", base, folder / "pr-run", reports / PULL_REQUEST_REPORT)
        outcome = "blocked" if check.exit_code else "not blocked"
        say(f"\nThe check exits with {check.exit_code}, so the pull request is {outcome}.")
    say(f"\n{textwrap.fill(CAVEAT, text.WIDTH)}\n\nOpen the reports in a browser:")
    say(f"  {reports / CAMPAIGN_REPORT}\n  {reports / PULL_REQUEST_REPORT}")


def _run(repo: Repo, tier: str, base: str | None, out: Path, report: Path) -> Results:
    run = execute_plan(make_plan(repo, tier, base), out)
    # The folder is usually deleted, so the reports must not offer commands that name it.
    results = build_results(replace(run, parts=()))
    say(text.findings(results))
    write_atomically(report, page(results, CAVEAT).encode(errors="replace"))
    return results
