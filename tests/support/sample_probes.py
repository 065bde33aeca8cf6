"""A small set of probes, and edits to it with the finding that each must give."""

import json
from typing import NamedTuple

from headwater_gate.base.git import Repo
from headwater_gate.guard.check import check
from headwater_gate.models.record import digest

GATE_YML, FIND, FIX = "probes/gate.yml", "probes/find/probe.yml", "probes/fix/probe.yml"
PROMPT, READS, MISSES = (
    f"probes/find/{name}" for name in ("prompt.md", "fixtures/reads.json", "fixtures/misses.json")
)
START = "probes/fix/fixtures/start.json"


def reading(verdict, *paths):
    transcript = {"calls": [{"line": 3, "tool": "Read", "read": paths}]}
    return json.dumps({"verdict": verdict, "transcript": transcript}, indent=2) + "\n"


def results(verdict, red=(), more=()):
    tests = {
        "digest": digest(["aaa", "bbb", ["t.py", "u.py"]]),
        "files": ["t.py"],
        "ids": ["t.py::new", "t.py::old", "t.py::older", *more],
        "not_passed": dict.fromkeys(red, "failed"),
    }
    return json.dumps({"verdict": verdict, "transcript": {"tests": tests}}) + "\n"


SAMPLE_FILES = {
    "AGENTS.md": "Read docs/a.md.\n",
    "code.py": "print()\n",
    GATE_YML: """\
# The shelf.
format: 1
version: 2  # raise with bump
corpus: [AGENTS.md, .claude/]
tests:
  runner: pytest
  paths: ["spec/", "!spec/lib.py"]
checks:
  lint: {command: ruff check}
  lock: {unchanged: [a.lock, b.lock]}
agents:
  own: {kind: command, command: "true"}
arms:
  bare: {remove: [.claude/, docs/], preamble: Be brief., deny_tools: [Bash, Task]}
tiers:
  smoke: {agents: [noop]}
""",
    FIND: """\
version: 2
category: discovery
expect:
  form: opened
  paths: [docs/a.md, docs/c.md]
""",
    PROMPT: "Find the rule.\n\nThen stop.\n",
    READS: reading("pass", "docs/a.md"),
    MISSES: reading("fail", "docs/z.md"),
    FIX: """\
version: 1
base: aaa
reference: bbb
hidden: [t.py, u.py]
expect:
  form: patched
  fail_to_pass: ["t.py::new"]
  pass_to_pass: ["t.py::old", "t.py::older"]
""",
    "probes/fix/prompt.md": "Fix it.\n",
    START: results("fail", red=["t.py::new"]),
}


def swap(path, old, new, files=SAMPLE_FILES):
    assert old in files[path]
    return {path: files[path].replace(old, new)}


def add(path, text):
    return {path: SAMPLE_FILES[path] + text}


def bumped(files, path, by=1):
    files = SAMPLE_FILES | files
    version = 1 if path == FIX else 2
    return files | swap(path, f"version: {version}", f"version: {version + by}", files)


def moved(source, target):
    inside = [path for path in SAMPLE_FILES if path.startswith(source)]
    return dict.fromkeys(inside) | {p.replace(source, target, 1): SAMPLE_FILES[p] for p in inside}


def deleted(folder):
    return dict.fromkeys(path for path in SAMPLE_FILES if path.startswith(folder))


def staged(project, files):
    project.write(files)
    project.git("add", "-A")
    return check(Repo.find(project.root))


def codes(findings):
    return [finding.code for finding in findings]


class Row(NamedTuple):
    files: dict
    finding: str | None


WIDER = swap(FIND, "docs/c.md", "docs/c.md, docs/b.md")
REWORDED = {PROMPT: "Find the other rule.\n"}
NEW_PROBE = {"probes/new/probe.yml": SAMPLE_FILES[FIND], "probes/new/prompt.md": "Look.\n"}
INSTRUCTIONS_EDIT = {"AGENTS.md": "Read docs/b.md.\n"}
SHARED_TESTS = swap(GATE_YML, "runner: pytest", "runner: go")

TABLE = {
    "harmless": Row(add(FIND, "title: A title  # and a comment\n") | INSTRUCTIONS_EDIT, None),
    "new probe and fixture": Row(
        NEW_PROBE | {f"{READS}.json": SAMPLE_FILES[READS]} | INSTRUCTIONS_EDIT, None
    ),
    "probe changed": Row(WIDER, "needs-bump"),
    "probe changed and bumped": Row(bumped(WIDER, FIND), None),
    "only a fixture deleted": Row({MISSES: None}, "needs-bump"),
    "shared setting changed": Row(SHARED_TESTS, "needs-bump"),
    "shared setting changed and bumped": Row(bumped(SHARED_TESTS, GATE_YML), None),
    "fixture flips": Row(bumped(swap(FIND, "docs/a.md, ", ""), FIND), "fixture-flips"),
    "lower version": Row(bumped({}, FIND, by=-1), "version-lowered"),
    "probe deleted": Row(deleted("probes/find/"), "probe-deleted"),
    "probe renamed": Row(moved("probes/find/", "probes/seek/"), "probe-deleted"),
    "probe moved": Row(moved("probes/find/", "attic/find/"), "probe-deleted"),
    "with the instructions": Row(bumped(WIDER, FIND) | INSTRUCTIONS_EDIT, "mixed-with-corpus"),
}
