"""`headwater-gate list`."""

from typing import Any

import click

from headwater_gate.base.console import json_option, say, say_json
from headwater_gate.base.git import Repo
from headwater_gate.base.text import pluralize
from headwater_gate.mine.repinning import gone_reasons
from headwater_gate.mine.result import Reason
from headwater_gate.models.probe import Mined, Probe
from headwater_gate.models.rules import Rule
from headwater_gate.probe_files.load import load_shelf
from headwater_gate.store.never_passed import never_passed


@click.command()
@json_option
def command(as_json: bool) -> None:
    """List the probes and the rules, and say which ones need your attention."""
    repo = Repo.find()
    probe_set = load_shelf(repo.root)
    probes = probe_set.probes.values()
    gone = gone_reasons(repo, probes)
    failed = never_passed(repo, probe_set.probes)
    rows = [_row(probe, gone.get(probe.id), failed.get(probe.id, 0)) for probe in probes]
    rule_rows = [_rule_row(name, rule) for name, rule in probe_set.rules.items()]
    if as_json:
        say_json({"probes": rows, "rules": rule_rows})
        return
    say(
        _table(rows)
        if rows
        else "There are no probes yet. To make some, run `headwater-gate mine`."
    )
    if rule_rows:
        say(f"\n{_rule_table(rule_rows)}")


def _rule_row(name: str, rule: Rule) -> dict[str, Any]:
    return {
        "rule": name,
        "version": rule.version,
        "status": "quarantined" if rule.quarantined else "valid",
        "reason": rule.quarantined,
        "evidence": rule.condition.kind,
        "says": rule.says,
    }


def _rule_table(rows: list[dict[str, Any]]) -> str:
    width = max(len(row["rule"]) for row in rows)
    lines = []
    for row in rows:
        says = " ".join(row["says"].split())
        lines.append(
            f"{row['rule']:{width}}  {row['status']:11}  {row['evidence']:7}  {says}".rstrip()
        )
        if row["reason"]:
            lines.append(f"    {row['reason']}")
    quarantined = sum(row["status"] == "quarantined" for row in rows)
    lines.append(f"\n{pluralize(len(rows), 'rule')}: {quarantined} quarantined.")
    return "\n".join(lines)


def _row(probe: Probe, gone: Reason | None, never_passed_in: int) -> dict[str, Any]:
    mined, expect = probe.mined or Mined(), probe.expect
    status, reason = "valid", None
    if gone:
        status, reason = "gone", str(gone)
    elif probe.quarantined:
        status, reason = "quarantined", probe.quarantined
    tests = None
    if expect.form == "patched":
        tests = {"fail_to_pass": len(expect.fail_to_pass), "pass_to_pass": len(expect.pass_to_pass)}
    return {
        "probe": probe.id,
        "version": probe.version,
        "status": status,
        "reason": reason,
        "form": expect.form,
        "category": probe.category,
        "title": probe.title,
        "prompt_from": mined.prompt_from if mined.prompt_digest else None,
        "stranger": mined.stranger,
        "flags": mined.flags,
        "never_passed_in": never_passed_in,
        "tests": tests,
    }


def _table(rows: list[dict[str, Any]]) -> str:
    width = max(len(row["probe"]) for row in rows)
    lines = []
    for row in rows:
        counts = row["tests"] and "{fail_to_pass}+{pass_to_pass} tests".format(**row["tests"])
        kind, title = counts or row["form"], " ".join(row["title"].split())
        lines.append(f"{row['probe']:{width}}  {row['status']:11}  {kind:14}  {title}".rstrip())
        remarks = [row["reason"], *(f"{name}: {doubt}" for name, doubt in row["flags"].items())]
        if trials := row["never_passed_in"]:
            remarks.append(f"no arm has passed it in {trials} trials, so it is chosen last")
        if row["stranger"]:
            remarks.append("stranger: an outside contributor wrote the prompt, so read it first")
        lines += (f"    {remark}" for remark in dict.fromkeys(remarks) if remark)
    flagged = sum(bool(row["flags"]) and not row["reason"] for row in rows)
    quarantined = sum(row["status"] == "quarantined" for row in rows)
    gone = sum(row["status"] == "gone" for row in rows)
    lines.append(
        f"\n{pluralize(len(rows), 'probe')}: {flagged} flagged, {quarantined} quarantined."
    )
    if gone:
        lines.append(f"{pluralize(gone, 'probe')} cannot run, because of missing commits.")
    if flagged:
        lines.append("You need not act on a flag: `max_probes` takes probes without flags first.")
    if flagged or quarantined:
        lines.append(
            "Each prompt is in probes/ID/prompt.md. If you edit one, run "
            "`headwater-gate validate ID` to update its flags. If the probe is already committed, "
            "also run `headwater-gate bump ID`."
        )
    return "\n".join(lines)
