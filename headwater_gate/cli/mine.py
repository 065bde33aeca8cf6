"""`headwater-gate mine`."""

from collections import Counter
from collections.abc import Sequence

import click

from headwater_gate.base.console import json_option, note, say, say_json
from headwater_gate.base.errors import CannotJudge
from headwater_gate.base.git import Repo
from headwater_gate.base.progress import show_progress
from headwater_gate.base.text import pluralize
from headwater_gate.mine.mining import DEFAULT_LIMIT, mine, nothing_judged
from headwater_gate.mine.questions.mining import FORMS, mine_questions
from headwater_gate.mine.result import MiningResult

# Most of a history is skipped for these reasons, so a real run only counts them.
_ROUTINE = ("no-source", "no-tests", "branch-merge")


@click.command()
@click.option(
    "--pr",
    "prs",
    type=click.IntRange(1),
    multiple=True,
    metavar="N",
    help="Mine only this pull request, even if it was rejected before. Can be repeated.",
)
@click.option(
    "--limit",
    type=click.IntRange(1),
    metavar="N",
    help="Look at the newest N candidates, counting those that are already probes. "
    f"The default is {DEFAULT_LIMIT}, or all in a dry run.",
)
@click.option("--dry-run", is_flag=True, help="List candidates. Run no tests and write nothing.")
@click.option("--commits", is_flag=True, help="Also mine commits that name no pull request.")
@click.option(
    "--form",
    type=click.Choice(["patched", *FORMS]),
    default="patched",
    help="The probe type. `patched`, the default, asks an agent to redo a merged fix. "
    "The others are cheap questions about the code at HEAD.",
)
@json_option
def command(
    prs: tuple[int, ...], limit: int | None, dry_run: bool, commits: bool, form: str, as_json: bool
) -> None:
    """Turn merged pull requests into probes.

    A pull request that changes both source and tests is a candidate. It becomes a probe if its
    tests fail without its fix and pass with it. This uses no model and costs nothing.
    """
    repo = Repo.find()
    mines_fixes = form == "patched"
    if not mines_fixes and (prs or commits):
        raise click.UsageError(f"--pr and --commits do not apply to --form {form}. Leave them out.")
    with show_progress("mining") as progress:
        if mines_fixes:
            results = mine(
                repo, prs=prs, limit=limit, dry_run=dry_run, commits=commits, progress=progress
            )
        else:
            results = mine_questions(repo, form, limit or DEFAULT_LIMIT, dry_run, progress)
    if as_json:
        key = "pull_requests" if mines_fixes else "probes"
        say_json({key: [result.as_json() for result in results]})
    else:
        say("\n".join([*_rows(results, everything=bool(prs) or dry_run), _summary(results)]))
    if mines_fixes and not prs and (advice := _advice(results, limit, dry_run, commits)):
        note(advice)
    if nothing_judged(results):
        raise CannotJudge(
            "no candidate's tests could run, so no probe was made",
            "run `headwater-gate doctor`, or set `tests.setup` in probes/gate.yml",
            code="broken-environment",
        )


def _rows(results: Sequence[MiningResult], everything: bool) -> list[str]:
    shown = [result for result in results if everything or result.code not in _ROUTINE]
    width = max((len(result.name) for result in shown), default=0)
    rows = []
    for result in shown:
        title = result.change.title if result.change else ""
        rows.append(f"{result.name:{width}}  {result.status:11}  {result.reason or title}".rstrip())
    return rows


def _summary(results: Sequence[MiningResult]) -> str:
    statuses = Counter(result.status for result in results)
    parts = []
    for status in ("valid", "quarantined"):
        if statuses[status]:
            parts.append(f"{statuses[status]} {status}")
    if statuses["candidate"]:
        parts.append(pluralize(statuses["candidate"], "candidate"))
    if statuses["skipped"]:
        codes = Counter(result.code for result in results if result.code)
        counts = ", ".join(f"{count} {code}" for code, count in codes.most_common())
        parts.append(f"{statuses['skipped']} skipped ({counts})")
    new = pluralize(sum(result.new for result in results), "new probe")
    return f"{', '.join(parts) or 'Nothing found'}; {new}."


def _advice(
    results: Sequence[MiningResult], limit: int | None, dry_run: bool, commits: bool
) -> str:
    advice = []
    limit = limit or DEFAULT_LIMIT
    if not results and not commits:
        advice.append(
            "No commit names a pull request. "
            "To mine plain commits, run `headwater-gate mine --commits`."
        )
    if not dry_run and sum(result.was_candidate for result in results) >= limit:
        advice.append(
            f"Mining stopped after the newest {pluralize(limit, 'candidate')}. "
            f"To go further back, add --limit {2 * limit}."
        )
    if any(result.new for result in results):
        advice.append("Next, run `headwater-gate list`, read the prompts, and commit probes/.")
    return "\n".join(advice)
