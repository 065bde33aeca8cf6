"""`go test`. A target is a package's import path."""

import posixpath
import re

from headwater_gate.base.paths import folder_of, join
from headwater_gate.environments.commit_files import CommitFiles
from headwater_gate.environments.runners.go_names import tests_without_clashes
from headwater_gate.environments.runners.interface import (
    Invocation,
    Runner,
    TestRequest,
    TestStatuses,
    json_lines,
    status_of,
)
from headwater_gate.environments.toolchains import go
from headwater_gate.workspace.trees import Change

# Until it has seen one marked line, `go test -json` takes any printed "--- PASS" for a result.
_MARK_FIRST = """printf '\\026=== NAME  \\n'; exec "$@"\n"""


class Go(Runner):
    toolchain = go
    manifests = ("go.mod",)
    # The hidden tests may need a module that no prompt names, and offline no other can be added.
    settings = ("*_test.go", "go.mod", "go.sum", "go.work", "go.work.sum", "vendor/")
    reports_on_stdout = True

    def project_dir_for(self, project: CommitFiles, path: str) -> str | None:
        if not path.endswith("_test.go") or "testdata" in path.split("/"):
            return None
        return project.nearest(folder_of(path), "go.mod")

    def test_target(self, project: CommitFiles, path: str) -> str | None:
        root = self.project_dir_for(project, path)
        module = root and re.search(r'^module\s+"?([^\s"]+)', project.text(root, "go.mod"), re.M)
        return join(module[1], posixpath.relpath(folder_of(path), root)) if module else None

    def adjusted_tests(self, real_fix: CommitFiles, files: Change) -> Change:
        return tests_without_clashes(real_fix, files)

    def invoke(self, request: TestRequest) -> Invocation:
        # Today's vet would fail yesterday's code.
        arguments = ["-json", "-count=1", "-vet=off", "-timeout=0"]
        (request.host_folder / "start").write_text(_MARK_FIRST, "utf-8")
        arguments.append(f"-exec=sh '{request.folder}/start'")
        if request.functions is not None:
            names = sorted({re.escape(test.partition("::")[2]) for test in request.functions})
            arguments.append(f"-run=^({'|'.join(names)})$")
        # No shuffling: Go promises source order, and one panic ends a whole package's tests.
        return Invocation(["go", "test"], [*request.args, *arguments, *request.targets])

    def read(self, report: bytes, request: TestRequest) -> TestStatuses:
        unfinished = set()
        for event in json_lines(report):
            test, action = f"{event.get('Package')}::{event.get('Test')}", event.get("Action")
            if event.get("Test") and action in ("run", "cont"):
                unfinished.add(test)
            elif action == "pause":
                # A parallel test that still waits for its turn is not to blame for a crash.
                unfinished.discard(test)
            elif event.get("Test") and action in ("pass", "fail", "skip"):
                unfinished.discard(test)
                yield test, status_of(action, passed="pass", failed="fail")
        yield from ((test, "failed") for test in unfinished)

    def function(self, test: str) -> str:
        package, _, name = test.partition("::")
        return f"{package}::{name.partition('/')[0]}"

    def messages(self, report: bytes) -> str:
        printed = (str(event.get("Output", "")) for event in json_lines(report))
        return "".join(
            text for text in printed if not text.lstrip().startswith(("===", "--- PASS"))
        )
