"""`headwater-gate guard`."""

import gc

import click

from headwater_gate.base.console import note, say
from headwater_gate.base.errors import BadInput, CheckFailed
from headwater_gate.base.git import Repo
from headwater_gate.base.text import pluralize
from headwater_gate.guard.changes import UNREADABLE, find_changes, in_commit
from headwater_gate.guard.check import check_changes
from headwater_gate.guard.install import install_hooks
from headwater_gate.guard.push import check_pushes, requested_pushes


@click.command()
@click.option("--base", metavar="REF", help="Check the commits since REF, such as main.")
@click.option(
    "--all", "everything", is_flag=True, help="Also grade the fixtures of unchanged probes."
)
@click.option("--push", is_flag=True, help="Check what is being pushed, as a pre-push hook.")
@click.option("--install", is_flag=True, help="Add the guard to this repository's git hooks.")
def command(base: str | None, everything: bool, push: bool, install: bool) -> None:
    """Check that changes to how probes are graded raise a version.

    Also rejects a commit that changes both the instruction files and how they are tested.
    By default it checks the staged changes. It runs no agent and changes no file.
    """
    # This process is short, and garbage collection would take a tenth of its time.
    gc.disable()
    repo = Repo.find()
    if install:
        for hook in install_hooks(repo):
            say(f"{hook} runs the guard.")
        return
    if push and (base or everything):
        raise click.UsageError("--push cannot be combined with --base or --all.")
    if push:
        findings, scope = check_pushes(repo, requested_pushes()), "the push"
    else:
        change_set = find_changes(repo, base, everything)
        findings = check_changes(repo, change_set)
        scope = f"{change_set.description}{', and every fixture' if change_set.regrade else ''}"
    for finding in findings:
        say(finding)
    if findings or not (push or in_commit()):
        note(f"The guard checked {scope}: {pluralize(len(findings), 'problem')}.")
    if findings:
        unreadable = any(finding.code == UNREADABLE for finding in findings)
        raise SystemExit(BadInput.exit_code if unreadable else CheckFailed.exit_code)
