"""The report as JUnit XML: a case for the decision, for each rule and for each trial."""

import re
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

from headwater_gate.base.errors import CannotJudge, CheckFailed
from headwater_gate.base.text import printable
from headwater_gate.report.diagnosis import CAUSE_NAMES
from headwater_gate.report.results import Results
from headwater_gate.report.rules import RuleTable, evidence, obeyed_of_applied
from headwater_gate.store.runs import trial_name

_TRIAL_TAGS = {"fail": "failure", "refused": "error"}
_TOTALS = {"tests": "testcase", "failures": "failure", "errors": "error", "skipped": "skipped"}
_RULE_TAGS = {"regressed": "failure", "untested": "skipped"}
_DECISION_TAGS = {CheckFailed.exit_code: "failure", CannotJudge.exit_code: "error"}


def junit(results: Results) -> str:
    root = Element("testsuites", name="headwater-gate")
    suites = {"decision": SubElement(root, "testsuite", name="decision")}
    said = [results.headline, *(f"{label}: {text}" for label, text in results.summary.lines)]
    said += [*(note.text for note in results.notes), *results.facts]
    _case(suites["decision"], "decision", _DECISION_TAGS.get(results.exit_code), said)
    for rules in results.rule_tables:
        _add_rules(root, rules)
    for trial, verdict, _ in results.graded:
        name = f"{trial.agent}.{trial.arm}"
        if name not in suites:
            suites[name] = SubElement(root, "testsuite", name=name)
        said = [verdict.reason]
        if cause := results.attributions.get(trial.key):
            said.append(
                f"{CAUSE_NAMES[cause.layer]} ({cause.confidence} confidence): {cause.evidence}"
            )
        tag = _TRIAL_TAGS.get(verdict.verdict)
        case = _case(suites[name], f"{trial.probe}[{trial.repetition}]", tag, said)
        if trial.usage.seconds is not None:
            case.set("time", f"{trial.usage.seconds:.3f}")
    for group in (root, *root):
        for total, tag in _TOTALS.items():
            group.set(total, str(len(group.findall(f".//{tag}"))))
    ElementTree.indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{ElementTree.tostring(root, "unicode")}\n'


def _add_rules(root: Element, rules: RuleTable) -> None:
    """A rule fails if it is obeyed less, and is skipped if the trials did not test it."""
    control = rules.comparison.control if rules.comparison else None
    name = ".".join(filter(None, ("rules", rules.agent, control)))
    suite = SubElement(root, "testsuite", name=name)
    for row in rules.rows:
        counts = f"{rules.treatment_label} {obeyed_of_applied(row.treatment)}"
        if row.control:
            counts += f", {rules.control_label} {obeyed_of_applied(row.control)}"
        said = [": ".join(filter(None, (row.label, row.advice))), row.says, row.place, counts]
        if row.broken_in:
            trial = trial_name(row.broken_in.trial.key)
            said.append(f"Broken in {trial}: {evidence(row.broken_in, row.rule)}")
        _case(
            suite, row.rule, _RULE_TAGS.get(row.finding or ""), [*filter(None, said), rules.caption]
        )


def _case(suite: Element, name: str, problem: str | None, said: list[str]) -> Element:
    # XML cannot hold control characters or these two, even escaped.
    lines = [re.sub("[\ufffe\uffff]", "\ufffd", printable(line)) for line in said]
    case = SubElement(suite, "testcase", classname=suite.attrib["name"], name=name)
    if problem:
        SubElement(case, problem, message=lines[0])
    SubElement(case, "system-out").text = "\n".join(lines)
    return case
