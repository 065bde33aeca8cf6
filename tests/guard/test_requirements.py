"""Each rule of the guard, on the index against HEAD."""

import json
import re
import shlex
from pathlib import Path

import pytest

from headwater_gate.base.errors import BadInput
from headwater_gate.base.git import Repo
from headwater_gate.guard.check import check
from tests.support.sample_probes import (
    FIND,
    FIX,
    GATE_YML,
    INSTRUCTIONS_EDIT,
    MISSES,
    NEW_PROBE,
    PROMPT,
    READS,
    REWORDED,
    SAMPLE_FILES,
    SHARED_TESTS,
    START,
    TABLE,
    WIDER,
    add,
    bumped,
    codes,
    deleted,
    moved,
    reading,
    results,
    staged,
    swap,
)

HARMLESS = {
    "order and repeats": swap(FIND, "docs/a.md, docs/c.md", "docs/c.md, ./docs/a.md, docs/c.md"),
    "notes": add(FIND, "notes: Why.\nsource: A review\nmined: {pr: 4, flags: {leak: see}}\n"),
    "category": swap(FIND, "discovery", "navigability"),
    "defaults spelled out": add(FIX, "format: 1\nquarantined: null\ntests: {scope: touched}\n"),
    "override equal to the shared value": add(FIX, "tests: {runner: pytest}\n"),
    "order of tests": swap(FIX, '"t.py::old", "t.py::older"', '"t.py::older", "t.py::old"'),
    "windows": {
        p: "\ufeff" + t.replace("\n", "  \r\n") for p, t in SAMPLE_FILES.items() if "/" in p
    },
    "blank lines around the prompt": {PROMPT: f"\n\n{SAMPLE_FILES[PROMPT]}\n\n"},
    "letter case of a file": {PROMPT: None, "probes/find/PROMPT.md": SAMPLE_FILES[PROMPT]},
    "yaml for yml": {GATE_YML: None, "probes/Gate.yaml": SAMPLE_FILES[GATE_YML]},
    "layout of a fixture": {READS: json.dumps(json.loads(SAMPLE_FILES[READS]) | {"format": 1})},
    "fixture renamed": moved(READS, "probes/find/fixtures/sees.json"),
    "fixture recorded anew": {START: results("fail", ["t.py::new"], more=["t.py::beside"])},
    "other files": {"probes/skipped.json": "{", "probes/find/NOTES.md": "x", "probes/x/y.txt": ""},
    "only the version": bumped({}, FIND),
    "order of the corpus": swap(GATE_YML, "[AGENTS.md, .claude/]", '[.claude/, "# x", AGENTS.md]'),
    "order in an arm": swap(GATE_YML, ".claude/, docs/", "docs/, .claude/"),
    "order in a check": swap(GATE_YML, "a.lock, b.lock", 'b.lock, "a.lock ", ""'),
    "a command as a list": swap(GATE_YML, "ruff check", "[sh, -c, ruff check]"),
    "line ends in text": swap(GATE_YML, "ruff check", '"ruff check\\n"'),
    "line ends in a preamble": swap(GATE_YML, "Be brief.", '"Be brief.\\n"'),
    "shared defaults": swap(GATE_YML, "tests:\n", "grader: 1\ntests:\n  timeout: 600\n"),
    "agents": swap(GATE_YML, '"true"', '"false"'),
    "tiers": add(GATE_YML, "  pr: {agents: [own], repetitions: 3}\n"),
    "sandbox and network": add(GATE_YML, "sandbox: none\nnetwork: [example.invalid]\n"),
    "a new arm": swap(GATE_YML, "arms:\n", "arms:\n  terse: {preamble: Hush.}\n"),
}

VETOED = results("fail").replace("}}}}", '}}, "checks": {"lint": false}}}')
NO_START = {START: None}
CHANGES = [
    (FIND, WIDER, "expect.paths: added docs/b.md"),
    (FIND, swap(FIND, "docs/c.md", "docs/d.md"), "added docs/d.md; removed docs/c.md"),
    (FIND, REWORDED, "prompt: reworded"),
    (FIND, {PROMPT: SAMPLE_FILES[PROMPT].replace("Then", "    Then")}, "prompt: reworded"),
    (FIND, {"probes/find/prompt-2.md": "Seek it.\n"}, "prompt: reworded"),
    (FIND, add(FIND, "base: abc\n"), "base: added"),
    (FIND, add(FIND, "quarantined: flaky\n"), "quarantined: false -> true"),
    (FIND, {MISSES: None}, "fixtures.misses: removed"),
    (FIND, {MISSES: reading("pass", "docs/c.md")}, "fixtures.misses: fail -> pass"),
    (FIND, {MISSES: reading("fail", "docs/y.md")}, "fixtures.misses: its transcript changed"),
    (FIX, {START: results("pass")}, "fixtures.start: fail -> pass"),
    (FIX, {START: VETOED}, "fixtures.start: its transcript changed"),
    (FIX, swap(FIX, "aaa", "ccc") | NO_START, "base: aaa -> ccc"),
    (FIX, swap(FIX, "bbb", "ccc") | NO_START, "reference: bbb -> ccc"),
    (FIX, swap(FIX, "t.py, u.py", "t.py") | NO_START, "hidden: removed u.py"),
    (FIX, swap(FIX, ', "t.py::older"', ""), "expect.pass_to_pass: removed t.py::older"),
    (FIX, swap(FIX, "aaa", "c" * 60) | NO_START, f"base: aaa -> {'c' * 60}\n"),
    (FIX, add(FIX, "tests: {paths: [y, x]}\n"), "spec/ !spec/lib.py -> x y"),
    (GATE_YML, swap(GATE_YML, ".claude/]", '"!x"]'), "corpus: .claude/ AGENTS.md -> AGENTS.md !x"),
    (GATE_YML, swap(GATE_YML, "checks:\n", "checks:\n  t: {command: t}\n"), "checks.t: added"),
    (FIX, add(FIX, "tests: {timeout: 5}\n"), "tests.timeout: 600 -> 5"),
    (FIX, add(FIX, "tests: {runner: null}\n"), "tests.runner: removed"),
    (FIX, add(FIX, "tests: {setup: make}\n"), "tests.setup: added"),
    (FIX, add(FIX, "tests: {paths: []}\n"), "tests.paths: spec/ !spec/lib.py -> nothing"),
    (GATE_YML, swap(GATE_YML, "[AGENTS.md, ", "["), "corpus: removed AGENTS.md"),
    (GATE_YML, SHARED_TESTS, "tests.runner: pytest -> go"),
    (GATE_YML, swap(GATE_YML, '"spec/", "!spec/lib.py"', '"!spec/lib.py", spec/'), "tests.paths"),
    (
        GATE_YML,
        swap(GATE_YML, "ruff check", "ruff"),
        "lint.command: sh -c ruff check -> sh -c ruff",
    ),
    (GATE_YML, swap(GATE_YML, "a.lock, ", ""), "checks.lock.unchanged: removed a.lock"),
    (GATE_YML, swap(GATE_YML, "  lint:", "  style:"), "checks.lint: removed"),
    (GATE_YML, swap(GATE_YML, "Be brief.", "x" * 61), f"Be brief. -> {'x' * 60}...\n"),
    (GATE_YML, swap(GATE_YML, "Bash, Task", "Bash"), "arms.bare.deny_tools: removed Task"),
    (GATE_YML, swap(GATE_YML, ".claude/, docs/", "docs/"), "arms.bare.remove: removed .claude/"),
    (GATE_YML, swap(GATE_YML, "  bare:", "  plain:"), "arms.bare: removed"),
]


@pytest.mark.parametrize("row", TABLE)
def test_table(probe_repo, row):
    files, finding = TABLE[row]
    assert codes(staged(probe_repo, files)) == ([finding] if finding else [])


@pytest.mark.parametrize("edit", HARMLESS)
def test_a_harmless_edit_passes_even_with_the_instruction_files(probe_repo, edit):
    assert staged(probe_repo, HARMLESS[edit] | INSTRUCTIONS_EDIT) == []


@pytest.mark.parametrize("path, files, said", CHANGES, ids=[said for *_, said in CHANGES])
def test_a_change_that_affects_grading_needs_a_bump_and_its_own_commit(
    probe_repo, path, files, said
):
    [finding] = staged(probe_repo, files)
    assert (finding.code, finding.file) == ("needs-bump", path)
    assert said in finding.message + "\n"
    assert staged(probe_repo, bumped(files, path)) == []
    assert codes(staged(probe_repo, INSTRUCTIONS_EDIT)) == ["mixed-with-corpus"]


@pytest.mark.parametrize(
    "old, new",
    [
        (
            "{form: answered, answers: [A, b], expected: [A]}",
            "{form: answered, answers: [a, B.], expected: ['`a`']}",
        ),
        (
            "{form: located, paths: [a], min_f1: 1}",
            "{form: located, paths: [a], min_f1: 1.0, finders: {x: [a], y: [a]}}",
        ),
    ],
)
def test_an_expectation_is_compared_as_the_grader_reads_it(project, old, new):
    project.commit(
        SAMPLE_FILES | NEW_PROBE | {"probes/new/probe.yml": f"version: 1\nexpect: {old}\n"}
    )
    assert staged(project, {"probes/new/probe.yml": f"version: 1\nexpect: {new}\n"}) == []


def test_finders_that_stop_agreeing_are_a_change(project):
    def located(finders):
        expect = f"{{form: located, paths: [a], min_f1: 1, finders: {finders}}}"
        return {"probes/new/probe.yml": f"version: 1\nexpect: {expect}\n"}

    project.commit(SAMPLE_FILES | NEW_PROBE | located("{x: [a], y: [a]}"))
    [finding] = staged(project, located("{x: [a], y: [b]}"))
    assert "expect.finders: agree -> disagree" in finding.message


def test_another_reason_is_harmless_and_lifting_is_not(project):
    project.commit(SAMPLE_FILES | add(FIND, "quarantined: flaky\n"))
    assert staged(project, add(FIND, "quarantined: very flaky\n")) == []
    assert codes(staged(project, SAMPLE_FILES)) == ["needs-bump"]


def test_the_order_of_a_fixtures_paths_is_harmless(project):
    project.commit(SAMPLE_FILES | {MISSES: reading("fail", "docs/x.md", "docs/y.md")})
    assert staged(project, {MISSES: reading("fail", "docs/y.md", "docs/x.md")}) == []


def test_prompt_variants_may_change_names(project):
    project.commit(
        SAMPLE_FILES | {"probes/find/prompt-a.md": "A\n", "probes/find/prompt-b.md": "B\n"}
    )
    assert staged(project, {"probes/find/prompt-a.md": None, "probes/find/prompt-c.md": "A"}) == []


def test_a_bump_elsewhere_does_not_count(probe_repo):
    assert codes(
        staged(probe_repo, bumped(WIDER, GATE_YML) | swap(FIX, "version: 1", "version: 2"))
    ) == ["needs-bump"]


def test_a_rejection_says_what_changed_what_flips_and_what_to_run(probe_repo):
    assert [
        str(finding) for finding in staged(probe_repo, swap(FIND, "docs/a.md", "docs/b.md"))
    ] == [
        f"{READS}:2: fixture-flips: probe find, fixture reads: pass -> fail "
        "(the agent made 1 call and did not read docs/b.md, docs/c.md)\n"
        "  fix: headwater-gate bump find && git add -u :/probes/find",
        f"{FIND}:5: needs-bump: probe find changed in a way that affects grading, "
        "but is still version 2\n"
        "    expect.paths: added docs/b.md; removed docs/a.md\n"
        "    a trial that reads docs/b.md: fail -> pass\n"
        "    a trial that reads docs/a.md: pass -> fail\n"
        "  fix: headwater-gate bump find && git add -u :/probes/find",
    ]


def test_a_rejection_for_the_gate_stages_only_the_gate(probe_repo):
    assert [
        str(finding) for finding in staged(probe_repo, swap(GATE_YML, "[AGENTS.md, ", "["))
    ] == [
        f"{GATE_YML}:4: needs-bump: gate.yml changed in a way that affects grading, "
        "but is still version 2\n"
        "    corpus: removed AGENTS.md\n"
        "  fix: headwater-gate bump && git add :/probes/gate.yml"
    ]


def test_validate_is_named_only_where_tests_matter(probe_repo):
    findings = staged(probe_repo, swap(FIX, "aaa", "ccc") | SHARED_TESTS | add(FIND, "base: abc\n"))
    assert {f.file: re.findall("headwater-gate validate[ a-z]*", f.fix) for f in findings} == {
        START: ["headwater-gate validate fix"],
        FIX: ["headwater-gate validate fix"],
        GATE_YML: ["headwater-gate validate"],
        FIND: [],
    }
    findings = staged(
        probe_repo, SAMPLE_FILES | {"probes/fix/prompt.md": "Mend."} | swap(GATE_YML, "Be", "Do")
    )
    assert ["validate" in finding.fix for finding in findings] == [False, False]


def test_all_problems_come_at_once_and_no_file_changes(probe_repo):
    broken = {"probes/new/probe.yml": "version: [", "probes/new/prompt.md": "x", MISSES: "{"}
    probe_repo.write(WIDER | SHARED_TESTS | deleted("probes/fix/") | INSTRUCTIONS_EDIT | broken)
    probe_repo.git("add", "-A")
    before = {path: path.read_bytes() for path in probe_repo.root.rglob("*") if path.is_file()}
    assert [(f.code, f.file) for f in check(Repo.find(probe_repo.root))] == [
        ("unreadable", MISSES),
        ("unreadable", "probes/new/probe.yml"),
        ("needs-bump", GATE_YML),
        ("needs-bump", FIND),
        ("probe-deleted", FIX),
        ("mixed-with-corpus", "AGENTS.md"),
    ]
    assert before == {
        path: path.read_bytes() for path in probe_repo.root.rglob("*") if path.is_file()
    }


def test_a_broken_file_is_not_taken_for_a_deleted_one(probe_repo):
    findings = staged(probe_repo, {FIND: "\nversion: [", GATE_YML: "format: 2", FIX: None})
    assert [(f.code, f.file, f.line) for f in findings] == [
        ("unreadable", GATE_YML, 1),
        ("unreadable", FIND, 2),
        ("unreadable", "probes/fix/", 1),
    ]


def test_a_broken_gate_hides_no_change_to_a_probe(probe_repo):
    assert codes(staged(probe_repo, {GATE_YML: "["} | WIDER)) == ["unreadable", "needs-bump"]


def test_a_file_that_was_committed_broken_can_be_mended(probe_repo):
    probe_repo.commit({FIND: "version: [", GATE_YML: "[", START: "{"})
    assert staged(probe_repo, SAMPLE_FILES) == []


def test_a_link_cannot_stand_in_for_a_prompt(probe_repo):
    [finding] = staged(probe_repo, {PROMPT: Path("../../AGENTS.md")})
    assert (finding.code, finding.file) == ("unreadable", PROMPT)


def test_a_rename_is_named_and_the_fix_restores_the_probe(probe_repo):
    [finding] = staged(probe_repo, moved("probes/find/", "probes/seek/") | NEW_PROBE)
    assert "renamed to seek" in finding.message
    probe_repo.git(*finding.fix.splitlines()[0].split()[1:])
    assert check(Repo.find(probe_repo.root)) == []


def test_an_older_probe_with_the_same_prompt_is_no_new_name(probe_repo):
    probe_repo.commit({"probes/fix/prompt.md": SAMPLE_FILES[PROMPT]})
    head = probe_repo.git("rev-parse", "HEAD")[:12]
    [finding] = staged(probe_repo, deleted("probes/find/") | add(FIX, "title: T\n"))
    assert str(finding).splitlines()[:2] == [
        f"{FIND}:1: probe-deleted: probe find was deleted or moved, "
        "but stored results may still refer to it",
        f"  fix: git checkout {head} -- :/probes/find/",
    ]


def test_a_folder_of_that_name_without_a_gate_is_not_a_probe_set(project):
    project.commit({"probes/liveness/check.sh": "true"})
    assert staged(project, {"probes/liveness/check.sh": "false"}) == []
    with pytest.raises(BadInput, match="no gate"):
        check(Repo.find(project.root), everything=True)


def test_leftover_fixtures_do_not_keep_a_probe_alive(probe_repo):
    [finding] = staged(probe_repo, {FIND: None, PROMPT: None})
    assert (finding.code, "deleted" in finding.message) == ("probe-deleted", True)


@pytest.mark.parametrize("files", [{GATE_YML: None}, moved("probes/", "evals/")])
def test_the_probe_set_cannot_be_deleted(probe_repo, files):
    [finding] = staged(probe_repo, files)
    assert (finding.code, finding.line) == ("shelf-deleted", 1)
    probe_repo.git(*finding.fix.split()[1:])
    assert staged(probe_repo, {}) == []


def test_restoring_the_gate_keeps_edits_to_probes(probe_repo):
    [finding] = staged(probe_repo, {GATE_YML: None} | REWORDED)
    probe_repo.git(*finding.fix.split()[1:])
    assert codes(staged(probe_repo, {})) == ["needs-bump"]


@pytest.mark.parametrize(
    "files",
    [
        {"AGENTS.md": None},
        {".claude/rules/é x.md": "new"},
        {"RULES.md": "x"}
        | swap(
            GATE_YML, "version: 2", "version: 3", SAMPLE_FILES | swap(GATE_YML, "AGENTS", "RULES")
        ),
        INSTRUCTIONS_EDIT
        | swap(
            GATE_YML, "version: 2", "version: 3", SAMPLE_FILES | swap(GATE_YML, "AGENTS", "RULES")
        ),
    ],
)
def test_the_instruction_files_are_known_by_the_old_list_and_the_new(probe_repo, files):
    [finding] = staged(probe_repo, bumped(WIDER, FIND) | files)
    assert finding.code == "mixed-with-corpus"
    probe_repo.git(*shlex.split(finding.fix.split("`")[1])[1:])
    assert check(Repo.find(probe_repo.root)) == []


def test_what_an_instruction_link_points_to_is_an_instruction_file_too(project):
    links = {"AGENTS.md": Path("docs/agents.md"), "README.md": Path("code.py")}
    project.commit(
        SAMPLE_FILES | links | {"docs/agents.md": "One.", ".claude/no-link": "../code.py"}
    )
    change = {FIND: bumped(WIDER, FIND)[FIND]}
    assert staged(project, change | {"code.py": "", "docs/agents.md.bak": ""}) == []
    assert codes(staged(project, {"docs/agents.md": "Two."})) == ["mixed-with-corpus"]


def test_the_probe_set_is_never_instructions(project):
    project.commit(SAMPLE_FILES | swap(GATE_YML, "AGENTS.md", '"*.md"'))
    assert (
        staged(project, REWORDED | swap(FIND, "version: 2", "version: 3") | {"code.py": ""}) == []
    )


def test_without_a_gate_before_only_fixtures_are_checked(project):
    project.commit({path: text for path, text in SAMPLE_FILES.items() if path != GATE_YML})
    assert (
        staged(project, {GATE_YML: SAMPLE_FILES[GATE_YML]} | WIDER | deleted("probes/fix/")) == []
    )
    assert codes(staged(project, {READS: reading("fail", "docs/a.md")})) == ["fixture-flips"]


def test_only_changed_probes_are_read_unless_all_are_asked_for(probe_repo):
    probe_repo.commit({START: results("pass", red=["t.py::new"])})
    assert staged(probe_repo, add(FIND, "title: T\n") | {"src/fix/code.py": ""}) == []
    assert [f.file for f in check(Repo.find(probe_repo.root), everything=True)] == [START]
    assert [f.file for f in check(Repo.find(probe_repo.root), "HEAD", everything=True)] == [START]


def test_all_by_hand_also_grades_what_is_not_staged(probe_repo, monkeypatch):
    probe_repo.write({"probes/find/fixtures/new.json": reading("fail", "docs/a.md")})
    assert codes(check(Repo.find(probe_repo.root), everything=True)) == ["fixture-flips"]
    monkeypatch.setenv("GIT_INDEX_FILE", ".git/index")
    assert check(Repo.find(probe_repo.root), everything=True) == []


def test_a_commit_of_many_probes_is_checked_like_one_of_few(probe_repo):
    probe_repo.commit({START: results("pass", red=["t.py::new"])})
    many = {p.replace("new", f"n{n}"): text for n in range(101) for p, text in NEW_PROBE.items()}
    assert codes(staged(probe_repo, many | WIDER)) == ["needs-bump"]
