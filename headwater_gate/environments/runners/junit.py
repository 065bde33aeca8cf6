"""Any command that writes JUnit XML to the path in `JUNIT_XML`."""

import re
from collections.abc import Iterator
from types import MappingProxyType
from xml.etree.ElementTree import Element, ParseError, fromstring

from headwater_gate.environments.commit_files import CommitFiles
from headwater_gate.environments.runners.interface import (
    Invocation,
    Runner,
    TestRequest,
    TestStatus,
    TestStatuses,
)
from headwater_gate.environments.runners.javascript import JavaScript
from headwater_gate.environments.runners.pytest import PYTHON_SETTINGS, Pytest, shadows_python
from headwater_gate.environments.toolchains import plain

# Node and vitest write a failure's colour codes as they are, which XML does not allow.
_NOT_XML = re.compile(rb"[\x00-\x08\x0b\x0c\x0e-\x1f]|&#(?:0|27|x0*1[bB]|x0+);")
_FAILURES = {"failure", "error", "flakyFailure", "flakyError", "rerunFailure", "rerunError"}


class Junit(Runner):
    toolchain = plain
    settings = (*PYTHON_SETTINGS, "node_modules/", ".mocharc*", ".rspec", "phpunit.xml*")
    sections = MappingProxyType({**Pytest.sections, **JavaScript.sections})

    def project_dir_for(self, project: CommitFiles, path: str) -> str | None:
        return None

    def test_target(self, project: CommitFiles, path: str) -> str | None:
        return None

    def invoke(self, request: TestRequest) -> Invocation:
        return Invocation((), request.args, {"JUNIT_XML": request.report})

    def read(self, report: bytes, request: TestRequest) -> TestStatuses:
        for suite, case in _cases(report):
            kind = case.get("classname") or suite
            file = case.get("file", "").removeprefix(f"{request.tree}/").removeprefix("./")
            parts = (file, kind if kind != file else "")
            target = "::".join(filter(None, parts)) or "tests"
            yield f"{target}::{case.get('name', '')}", _status(case)

    def function(self, test: str) -> str:
        target, _, name = test.partition("::")
        return f"{target}::{name.partition('[')[0]}"

    def loads_as_its_own(self, project: CommitFiles, directory: str, path: str) -> bool:
        return shadows_python(project, directory, path)


def _cases(report: bytes) -> Iterator[tuple[str, Element]]:
    try:
        root = fromstring(_NOT_XML.sub(b"", report))
    except (ParseError, LookupError, ValueError):
        return
    for parent in root.iter():
        for case in parent.iterfind("testcase"):
            yield parent.get("name", ""), case


def _status(case: Element) -> TestStatus:
    marks = {child.tag for child in case} | {case.get("status", "")}
    if marks & {*_FAILURES, "fail", "failed"}:
        return "failed"
    return "skipped" if marks & {"skipped", "notrun", "disabled"} else "passed"
