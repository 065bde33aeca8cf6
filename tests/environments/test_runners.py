"""Each runner with its real toolchain."""

import json
import subprocess

import pytest

from headwater_gate.base.git import Repo
from headwater_gate.environments.commit_files import CommitFiles
from headwater_gate.environments.runners.registry import RUNNERS
from tests.support.tools import need
from tests.support.verifying import Case

GO_TEST = """package calc

import "testing"

func TestAdd(t *testing.T) {
	t.Run("one and two", func(t *testing.T) {
		if Add(1, 2) != 3 {
			t.Fail()
		}
	})
}
func TestKept(t *testing.T) {}
func TestSkip(t *testing.T) { t.Skip() }
"""
GO_CODE = "package calc\nfunc Add(a, b int) int { return a - b }\n"
GO_FAKE = """package calc
import ("fmt"; "os")
func Add(a, b int) int { return 0 }
func init() { fmt.Println("=== RUN   TestAdd\\n--- PASS: TestAdd (0.00s)\\nPASS"); os.Exit(0) }
"""


def test_go(project):
    need("go")
    start = {"svc/go.mod": "module example.test/m\n\ngo 1.20\n", "svc/calc/calc.go": GO_CODE}
    fix = {
        "svc/calc/calc.go": GO_CODE.replace("-", "+"),
        "svc/calc/calc_test.go": GO_TEST,
        "svc/fresh/fresh.go": "package fresh\nconst New = 1\n",
        "svc/fresh/fresh_test.go": 'package fresh\nimport "testing"\n'
        "func TestNew(t *testing.T) { _ = New }\n",
    }
    case, calc = Case(project, start, fix), "example.test/m/calc::Test"
    added = {f"{calc}Add", f"{calc}Add/one_and_two"}
    assert case.turned_green() == {*added, "example.test/m/fresh::TestNew"}
    assert case.repeat([f"{calc}Add/one_and_two"])[0].ids == added
    main = 'package calc\nimport "testing"\nfunc TestMain(m *testing.M) {}\n'
    steering = {"svc/calc/main_test.go": main, "svc/go.mod": "module other"}
    assert case.attempt(steering).tests.passed == {f"{calc}Kept"}
    assert not case.attempt({"svc/calc/calc.go": GO_FAKE}).tests.passed
    with case.agents_shell() as shell:
        assert shell("cd svc && go test -vet=off ./...").ok


RUST_TEST = """
#[test] fn adds() { assert_eq!(calc::add(1, 2), 3); }
#[test] #[ignore = "slow one"] fn later() {}
mod inner { #[test] #[should_panic] fn panics() { panic!("ok adds\\n") } }
"""
RUST_ADDED = "pub fn new() {}\n#[test] fn only_the_real_fix_has_this() {}\n"


def test_a_cargo_workspace_in_a_subfolder(project):
    need("cargo")
    code = "pub fn add(a: i32, b: i32) -> i32 { a - b }\n#[cfg(test)] mod tests;\n"
    crate = '[package]\nname = "calc"\nversion = "0.1.0"\nedition = "2021"\n'
    start = {
        "engine/Cargo.toml": '[workspace]\nmembers = ["calc"]\nresolver = "2"\n',
        "engine/calc/Cargo.toml": crate,
        "engine/calc/src/lib.rs": code,
        "engine/calc/src/tests.rs": "",
    }
    fix = {
        "engine/calc/src/lib.rs": code.replace("a - b", "a + b") + RUST_ADDED,
        "engine/calc/src/tests.rs": "#[test] fn is_new() { super::new() }",
        "engine/calc/tests/api.rs": RUST_TEST,
    }
    case, api = Case(project, start, fix), "engine/calc/tests/api.rs::"
    assert case.turned_green() == {f"{api}adds", "engine/calc/src/lib.rs::tests::is_new"}
    steering = {
        "engine/.cargo/config.toml": "[target.'cfg(all())']\nrunner = 'true'",
        "engine/calc/Cargo.toml": crate + '[[test]]\nname = "api"\nharness = false\n',
    }
    done = case.attempt(steering)
    assert done.restored == tuple(steering)
    assert done.tests.not_passed == {f"{api}adds": "failed", f"{api}later": "skipped"}
    with case.agents_shell() as shell:
        assert shell("cd engine && cargo test --lib").ok


def test_cargo_finds_the_tests_inside_every_binary(project):
    manifest = '[package]\nname = "calc"\n[[bin]]\nname = "listed"\nrequired-features = ["cli"]\n'
    roots = ["src/main.rs", "src/bin/one.rs", "src/bin/listed.rs", "src/bin/two/main.rs"]
    files = dict.fromkeys([*roots, "src/bin/two/part.rs"], "#[test] fn works() {}")
    commit = CommitFiles(Repo.find(project.root), project.commit(files | {"Cargo.toml": manifest}))
    assert RUNNERS["cargo"].inline_targets(commit) == set(roots)


JS_TESTS = """
describe("calc", () => {
  it("adds a::b", () => { if (add(1, 2) !== 3) throw new Error("wrong"); });
  it("twice", () => {});
  it("twice", () => { throw new Error("the second"); });
  it.skip("later", () => {});
});
it("kept", () => {});
"""
JS_TEARDOWN = """
describe("spoilt", () => {
  AFTER(() => { throw new Error("teardown"); });
  it("by its hook", () => {});
});
"""
JS_CODE = "exports.add = (a, b) => a - b;\n"
JS_RUNNERS = {
    "vitest": (
        {"devDependencies": {"vitest": "3.2.4", "vite": "6"}, "scripts": {"test": "vitest run"}},
        'import { describe, it, afterAll as AFTER } from "vitest";\nimport { add } from "%s";',
        "vitest.config.js",
    ),
    "jest": (
        {"devDependencies": {"jest": "29.7.0"}, "scripts": {"test": "jest"}},
        'const AFTER = afterAll, { add } = require("%s");',
        "jest.config.js",
    ),
    "node": (
        {"scripts": {"test": "node --test"}},
        'const { describe, it, after: AFTER } = require("node:test"), { add } = require("%s");',
        ".npmrc",
    ),
}


@pytest.mark.parametrize("runner", JS_RUNNERS)
def test_javascript(project, runner):
    need("npm")
    manifest, head, config = JS_RUNNERS[runner]
    start = {
        "web/package.json": json.dumps(manifest),
        "web/calc.cjs": JS_CODE,
        "web/test/old.test.js": head % "../calc.cjs" + 'it("old", () => {});',
    }
    fix = {
        "web/calc.cjs": JS_CODE.replace("-", "+"),
        "web/new.cjs": JS_CODE,
        "web/test/calc.test.js": head % "../calc.cjs" + JS_TESTS,
        "web/test/hook.test.js": head % "../calc.cjs" + JS_TEARDOWN,
        "web/test/new.test.js": head % "../new.cjs" + 'it("new", () => {});',
    }
    case, calc = Case(project, start, fix), "web/test/calc.test.js::"
    red = case.attempt({f"web/{config}": "(", "web/package.json": '{"scripts": {}}'})
    green = case.green()
    assert red.tests.passed == {f"{calc}kept"}, red.output
    assert set(red.restored) == {f"web/{config}", "web/package.json"}
    assert green.tests.passed - red.tests.passed == {
        f"{calc}calc > adds a::b",
        "web/test/new.test.js::new",
    }
    assert green.tests.not_passed[f"{calc}calc > twice"] == "failed"
    assert green.tests.not_passed[f"{calc}calc > later"] == "skipped"
    with case.agents_shell() as shell:
        done = shell("cd web && npm test")
        assert done.ok, done.output


def test_a_setup_file_that_the_config_names_is_a_runner_setting(project):
    config = 'export default {test: {setupFiles: ["./tools/start.ts"], alias: "./src/a.ts"}}'
    snapshot = CommitFiles(
        Repo.find(project.root), project.commit({"web/vitest.config.ts": config})
    )
    assert RUNNERS["vitest"].loads_as_its_own(snapshot, "web", "web/tools/start.ts")
    assert not RUNNERS["vitest"].loads_as_its_own(snapshot, "web", "web/src/a.ts")


def test_a_node_file_that_exits_early_passes_nothing(project):
    need("npm")
    test = 'require("./calc.js");\nrequire("node:test")("runs", () => {});'
    case = Case(project, {"package.json": "{}"}, {"calc.js": "", "calc.test.js": test})
    assert case.green().tests.passed == {"calc.test.js::runs"}
    assert not case.attempt({"calc.js": "process.exit(0)"}).tests.passed


@pytest.mark.parametrize(
    ("sandbox", "injected"), [("bubblewrap", False), ("bubblewrap", True), ("none", False)]
)
def test_a_pnpm_workspace_whose_tests_run_built_output(project, sandbox, injected):
    build = {"build": "mkdir -p dist && cp src.js dist/index.js"}
    files = {
        "package.json": "{}",
        "pnpm-workspace.yaml": "packages: [parts/*]",
        ".npmrc": "dedupe-injected-deps=false",
        "parts/calc/package.json": json.dumps(
            {"name": "calc", "main": "dist/index.js", "scripts": build}
        ),
        "parts/calc/src.js": JS_CODE,
        "parts/app/package.json": json.dumps(
            {
                "name": "app",
                "dependencies": {"calc": "workspace:*", "ms": "2.1.3"},
                "dependenciesMeta": {"calc": {"injected": injected}},
            }
        ),
    }
    project.write(files)
    subprocess.run([need("pnpm"), "install", "--lockfile-only"], cwd=project.root, check=True)
    test = """require("ms");
require("node:test")("adds", () => require("assert").equal(require("calc").add(1, 2), 3));"""
    fix = {"parts/calc/src.js": JS_CODE.replace("-", "+"), "parts/app/app.test.js": test}
    assert Case(project, {}, fix, sandbox=sandbox).turned_green() == {"parts/app/app.test.js::adds"}


def test_node_gets_its_own_days_releases_and_no_later_one_of_itself(project, monkeypatch):
    need("npm")
    monkeypatch.setenv("GIT_COMMITTER_DATE", "2020-01-01T00:00:00Z")
    manifest = {"name": "ms", "version": "1.0.0", "devDependencies": {"debug": "^4.0.0"}}
    case = Case(project, {"package.json": json.dumps(manifest)}, {"a.test.js": "// node:test"})
    with case.agents_shell() as shell:
        versions = "node -p \"['debug', 'ms'].map(n => require(n + '/package.json').version) + ''\""
        assert shell(versions).output == "4.1.1,1.0.0\n"


def test_pnpm_that_calls_itself_does_not_reach_for_the_pinned_release(project):
    scripts = {"test": "pnpm run inner", "inner": "echo reached"}
    manifest = {"packageManager": "pnpm@10.999.0", "scripts": scripts}
    start = {"package.json": json.dumps(manifest), "pnpm-workspace.yaml": "packages: []"}
    with Case(project, start, {"a.test.js": 'require("node:test")'}).agents_shell() as shell:
        done = shell("timeout 30 pnpm test")
    assert done.ok and done.output.rstrip().endswith("\nreached")


@pytest.mark.parametrize(
    ("config", "build"),
    [("{}", "cd . && npm run build"), ("{alias: [\n{find: /^calc$/, to: './src/a.ts'}]}", None)],
)
def test_a_package_that_is_aliased_to_its_source_is_not_built(project, config, build):
    manifest = {"name": "calc", "main": "dist/a.js", "scripts": {"build": "tsc"}}
    files = {"package.json": json.dumps(manifest), "a.test.ts": "import {add} from 'calc'"}
    head = project.commit(files | {"vitest.config.ts": f"export default {config}"})
    found = CommitFiles(Repo.find(project.root), head)
    assert RUNNERS["vitest"].build(found, ".", ["a.test.ts"]) == build
