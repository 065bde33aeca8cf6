"""`--rules`, which `grade` and `report` share."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import click

from headwater_gate.base.console import note
from headwater_gate.models.rules import Rule, judged_rules
from headwater_gate.probe_files.load import named_rules_source
from headwater_gate.report.opinions import as_not_checked
from headwater_gate.report.results import Results, build_results, with_later_rules
from headwater_gate.store.runs import load_run

rules_option = click.option(
    "--rules",
    metavar="FILE",
    type=Path,
    help="Check the trials against the rules in this file, at no cost. The run's decision and "
    "exit code stay as they were.",
)


def load_and_check_rules(file: Path) -> dict[str, Rule]:
    """Load the rules, and warn of any that fails its examples. Nothing is paid for, so go on."""
    source = named_rules_source(file)
    rules = source.parse()
    if tested := {name: r for name, r in rules.items() if r.examples.breaks or r.examples.obeys}:
        # Imported late, since only examples need the shell parser.
        from headwater_gate.probe_files.check_rules import check_rules

        for finding in check_rules(tested, source):
            note(f"warning: {finding}")
    return rules


def load_results(folders: Sequence[Path], rules_file: Path | None) -> Results:
    if not rules_file:
        return build_results(load_run(folders))
    # Imported late, since plain grading need not wait for the sandbox and the environments.
    from headwater_gate.run.later_rules import apply_later_rules

    rules = load_and_check_rules(rules_file)
    results = build_results(load_run(folders))
    results = replace(results, opinions=as_not_checked(results.opinions, judged_rules(rules)))
    return with_later_rules(results, *apply_later_rules(results.run, results.graded, rules))
