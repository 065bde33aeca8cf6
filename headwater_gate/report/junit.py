"""The report as JUnit XML: one case for the decision, and one for each trial."""

import re
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

from headwater_gate.base.errors import CannotJudge, CheckFailed
from headwater_gate.base.text import printable
from headwater_gate.report.results import Results

_TRIAL_TAGS = {"fail": "failure", "refused": "error"}
_DECISION_TAGS = {CheckFailed.exit_code: "failure", CannotJudge.exit_code: "error"}


def junit(results: Results) -> str:
    root = Element("testsuites", name="headwater-gate")
    suites = {"decision": SubElement(root, "testsuite", name="decision")}
    said = [results.headline, *(note.text for note in results.notes), *results.facts]
    _case(suites["decision"], "decision", _DECISION_TAGS.get(results.exit_code), said)
    for trial, verdict, _ in results.graded:
        name = f"{trial.agent}.{trial.arm}"
        if name not in suites:
            suites[name] = SubElement(root, "testsuite", name=name)
        said = [verdict.reason]
        if cause := results.attributions.get(trial.key):
            said.append(f"{cause.layer} ({cause.confidence} confidence): {cause.evidence}")
        tag = _TRIAL_TAGS.get(verdict.verdict)
        case = _case(suites[name], f"{trial.probe}[{trial.repetition}]", tag, said)
        if trial.usage.seconds is not None:
            case.set("time", f"{trial.usage.seconds:.3f}")
    for group in (root, *suites.values()):
        for total, tag in (("tests", "testcase"), ("failures", "failure"), ("errors", "error")):
            group.set(total, str(len(group.findall(f".//{tag}"))))
    ElementTree.indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{ElementTree.tostring(root, "unicode")}\n'


def _case(suite: Element, name: str, problem: str | None, said: list[str]) -> Element:
    # XML cannot hold control characters or these two, even escaped.
    lines = [re.sub("[\ufffe\uffff]", "\ufffd", printable(line)) for line in said]
    case = SubElement(suite, "testcase", classname=suite.attrib["name"], name=name)
    if problem:
        SubElement(case, problem, message=lines[0])
    SubElement(case, "system-out").text = "\n".join(lines)
    return case
