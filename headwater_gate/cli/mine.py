"""`headwater-gate mine`."""

from collections import Counter
from collections.abc import Sequence

import click

from headwater_gate.base.console import json_option, note, say, say_json
from headwater_gate.base.errors import CannotJudge
from headwater_gate.base.git import Repo
from headwater_gate.base.text import pluralize
from headwater_gate.mine.mining import DEFAULT_LIMIT, mine, nothing_judged
from headwater_gate.mine.questions.mining import FORMS, mine_questions
from headwater_gate.mine.result import MiningResult, reason_name

_ROUTINE = ("no-source", "no-tests", "branch-merge")


@click.command()
@click.option(
    "--pr",
    "prs",
    type=click.IntRange(1),
    multiple=True,
    metavar="N",
    help="Only this pull request, even if it was rejected before. Repeatable.",
)
@click.option(
    "--limit",
    type=click.IntRange(1),
    metavar="N",
    help=f"The newest N candidates, mined or not (default: {DEFAULT_LIMIT}; all in a dry run).",
)
@click.option("--dry-run", is_flag=True, help="List candidates. Run no tests and write nothing.")
@click.option("--commits", is_flag=True, help="Also take commits that name no pull request.")
@click.option(
    "--form",
    type=click.Choice(["patched", *FORMS]),
    default="patched",
    help="What to mine: fixes (the default), or cheap questions about the code at HEAD.",
)
@json_option
def command(
    prs: tuple[int, ...], limit: int | None, dry_run: bool, commits: bool, form: str, as_json: bool
) -> None:
    """Turn merged pull requests into validated probes."""
    repo = Repo.find()
    if form == "patched":
        found = mine(repo, prs=prs, limit=limit, dry_run=dry_run, commits=commits, progress=note)
    elif prs or commits:
        raise click.UsageError(f"--pr and --commits do not apply to --form {form}")
    else:
        found = mine_questions(repo, form, limit or DEFAULT_LIMIT, dry_run)
    if as_json:
        say_json({"pull_requests" if form == "patched" else "probes": [o.as_json() for o in found]})
    else:
        say("\n".join([*_rows(found, everything=bool(prs) or dry_run), _summary(found)]))
    if form == "patched" and not prs and (advice := _advice(found, limit, dry_run, commits)):
        note(advice)
    if nothing_judged(found):
        raise CannotJudge(
            "the tests of no candidate could run, so none was judged",
            "run `headwater-gate doctor`, or set `tests.setup` in probes/gate.yml",
        )


def _rows(found: Sequence[MiningResult], everything: bool) -> list[str]:
    shown = [o for o in found if everything or reason_name(o.reason) not in _ROUTINE]
    width = max((len(outcome.name) for outcome in shown), default=0)
    remarks = ((o, o.reason or (o.change.title if o.change else "")) for o in shown)
    return [f"{o.name:{width}}  {o.status:11}  {remark}".rstrip() for o, remark in remarks]


def _summary(found: Sequence[MiningResult]) -> str:
    statuses = Counter(outcome.status for outcome in found)
    reasons = Counter(reason_name(o.reason) for o in found if o.status == "skipped")
    parts = [
        f"{statuses[status]} {status}" for status in ("valid", "quarantined") if statuses[status]
    ]
    parts += [pluralize(statuses["candidate"], "candidate")] if statuses["candidate"] else []
    if reasons:
        listed = ", ".join(f"{count} {name}" for name, count in reasons.most_common())
        parts.append(f"{statuses['skipped']} skipped ({listed})")
    new = pluralize(sum(outcome.new for outcome in found), "new probe")
    return f"{', '.join(parts) or 'Nothing found'}; {new}."


def _advice(found: Sequence[MiningResult], limit: int | None, dry_run: bool, commits: bool) -> str:
    advice = []
    taken = limit or DEFAULT_LIMIT
    if not found and not commits:
        advice.append("No commit names a pull request: try `headwater-gate mine --commits`.")
    if not dry_run and sum(outcome.was_candidate for outcome in found) >= taken:
        advice.append(
            f"That was the newest {pluralize(taken, 'candidate')}; for more: --limit {2 * taken}."
        )
    if any(outcome.new for outcome in found):
        advice.append("Read the prompts (`headwater-gate list`), then commit probes/.")
    return "\n".join(advice)
