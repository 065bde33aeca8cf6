"""Node's own test runner."""

from headwater_gate.base.paths import folder_of
from headwater_gate.environments.commit_files import CommitFiles
from headwater_gate.environments.runners.interface import (
    Invocation,
    TestRequest,
    TestStatuses,
    json_lines,
    status_of,
)
from headwater_gate.environments.runners.javascript import (
    MANIFEST,
    SETTINGS,
    JavaScript,
    options_in,
    script_with,
    variables_in,
)

# Node's JUnit report does not say which file a test is in, nor that a parent test failed.
_REPORTER = """
export default async function* (events) {
  const titles = [];
  for await (const { type, data } of events) {
    if (type === "test:start") titles.splice(data.nesting, Infinity, data.name);
    if (type !== "test:pass" && type !== "test:fail") continue;
    const path = [...titles.slice(0, data.nesting), data.name];
    const result = data.skip || data.todo ? "skip" : type.slice(5);
    const hook = data.details?.error?.failureType === "hookFailed";
    yield JSON.stringify({ path, result, hook, suite: data.details?.type === "suite" }) + "\\n";
  }
}
"""
_LOADERS = r"\s(--import|--require|-r|--loader|--conditions)[ =]\S+|--experimental-(?!test-cov)\S+"


class NodeRunner(JavaScript):
    program = "--test"
    settings = (*SETTINGS, "node.config.json")
    runs_targets_separately = True

    def project_dir_for(self, project: CommitFiles, path: str) -> str | None:
        directory = project.nearest(folder_of(path), MANIFEST) or "."
        if not self.test_target(project, path):
            return None
        ours = "node:test" in project.text(path) or script_with(project, directory, self.program)
        return directory if ours else None

    def invoke(self, request: TestRequest) -> Invocation:
        (request.host_folder / "reporter.mjs").write_text(_REPORTER, "utf-8")
        script = script_with(request.project, request.directory, self.program)
        program = "tsx" if script.split()[:1] == ["tsx"] else "node"
        arguments = [
            *request.args,
            *("--test-reporter=spec", "--test-reporter-destination=stdout"),
            f"--test-reporter={request.folder}/reporter.mjs",
            f"--test-reporter-destination={request.report}",
            *request.files,
        ]
        command = [program, *options_in(script, _LOADERS, request.args), "--test"]
        return Invocation(command, arguments, variables_in(script))

    def read(self, report: bytes, request: TestRequest) -> TestStatuses:
        target = request.targets[0]
        seen: list[str] = []
        for line in json_lines(report):
            if not isinstance(line.get("path"), list):
                continue
            name = " > ".join(map(str, line["path"]))
            if line.get("hook"):
                yield from (
                    (test, "failed") for test in seen if test.startswith(f"{target}::{name} > ")
                )
            # A file that ends before any test ran is reported as a test of that name, and passes.
            is_file = name.removeprefix(f"{request.tree}/") in (target, request.files[0][2:])
            if not line.get("suite") and not is_file:
                seen.append(f"{target}::{name}")
                yield seen[-1], status_of(line.get("result"), passed="pass", failed="fail")
