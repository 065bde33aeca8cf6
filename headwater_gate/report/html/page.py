"""Put the page together from the templates, which inline the styles and the scripts."""

from jinja2 import Environment

from headwater_gate.base.templates import html_templates
from headwater_gate.base.text import pluralize
from headwater_gate.report import diagnosis, rules, tables
from headwater_gate.report.commands import culprit_commands, next_command
from headwater_gate.report.html import addresses, figures
from headwater_gate.report.html.arms import describe_arm
from headwater_gate.report.html.details import trial_details
from headwater_gate.report.html.instruction_files import marked_files
from headwater_gate.report.html.packing import pack
from headwater_gate.report.html.reads import reads_by_agent
from headwater_gate.report.html.trial_list import list_rows, probe_title
from headwater_gate.report.results import Results


def page(results: Results, caveat: str = "") -> str:
    """Write the page. `caveat` stands above everything else."""
    further = (diagnosis.causes, diagnosis.checks, diagnosis.consistency)
    template = _templates().get_template("report.html")
    return template.render(
        results=results,
        caveat=caveat,
        summary=results.summary,
        plan=results.run.plan,
        command=next_command(results),
        culprit_commands=culprit_commands(results),
        questions=_questions(results),
        files=marked_files(results),
        planned=tables.planned(results),
        reads=reads_by_agent(results),
        further_tables=[table for make in further if (table := make(results)).rows],
        index=pack(list_rows(results)),
        details=pack(trial_details(results)),
    )


def _questions(results: Results) -> list[figures.Question]:
    summary = results.summary
    if not summary.solves:
        return []
    comparison = results.leading or results.measured[0]
    return [
        figures.obeys(comparison, results.rule_tables, summary.obeys),
        figures.solves(comparison, summary.solves),
        figures.costs(comparison, summary.costs),
    ]


def _templates() -> Environment:
    templates = html_templates("headwater_gate.report")
    templates.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    templates.globals.update(
        address=addresses.address,
        trial_address=addresses.trial_address,
        describe_arm=describe_arm,
        figures=figures,
        pluralize=pluralize,
        probe_title=probe_title,
        rules=rules,
        tables=tables,
    )
    return templates
