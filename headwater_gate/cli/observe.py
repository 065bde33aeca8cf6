"""`headwater-gate observe`."""

import os
from datetime import date, datetime
from pathlib import Path

import click

from headwater_gate.base.console import json_option, note, say, say_json
from headwater_gate.base.git import Repo
from headwater_gate.base.progress import show_progress
from headwater_gate.observe.observer import observe
from headwater_gate.observe.text import text
from headwater_gate.probe_files.load import load_rules_file

_DATE = click.DateTime(["%Y-%m-%d"])


@click.command()
@click.option(
    "--since", type=_DATE, metavar="DATE", help="Leave out conversations that started earlier."
)
@click.option(
    "--until", type=_DATE, metavar="DATE", help="Leave out conversations that started later."
)
@click.option(
    "--rules",
    "rules_file",
    metavar="FILE",
    type=Path,
    help="Use these rules instead of probes/rules.yml.",
)
@click.option(
    "--html",
    metavar="FILE",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Also write a page that shows each rule's trend.",
)
@json_option
def command(
    since: datetime | None,
    until: datetime | None,
    rules_file: Path | None,
    html: Path | None,
    as_json: bool,
) -> None:
    """Show how often agents obeyed this repository's rules in your saved conversations.

    It reads what Claude Code, Codex, Gemini CLI and OpenCode have saved on this machine. It is
    free, needs no `init` and no API key, and sends nothing anywhere. Write a DATE as 2026-02-01.
    """
    repo = Repo.find()
    with show_progress("reading conversations") as progress:
        findings = observe(
            repo,
            os.environ,
            rules=load_rules_file(rules_file) if rules_file else None,
            since=since.date() if since else date.min,
            until=until.date() if until else date.max,
            progress=progress,
        )
    if as_json:
        say_json(findings.as_json())
    else:
        say(text(findings))
    if html:
        from headwater_gate.observe.html import page  # Its templates are slow to load.

        html.parent.mkdir(parents=True, exist_ok=True)
        html.write_text(page(findings, repo.root.name), encoding="utf-8", newline="\n")
        note(f"Wrote {html}")
