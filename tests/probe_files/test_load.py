import json
from pathlib import Path

import pytest

from headwater_gate.base.errors import BadInput
from headwater_gate.base.git import Repo
from headwater_gate.probe_files.load import load_fixtures, load_probe, load_shelf, load_shelf_at
from headwater_gate.probe_files.parse import LARGEST_FILE
from tests.support.sample_probes import (
    FIND,
    FIX,
    GATE_YML,
    PROMPT,
    READS,
    SAMPLE_FILES,
    add,
    moved,
    swap,
)

LAUGHS = "a0: &a0 [lol, lol]\n" + "".join(
    f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}, *a{n}, *a{n}]\n" for n in range(30)
)
CONFLICT = "<<<<<<< HEAD\nversion: 2\n=======\nversion: 3\n>>>>>>> topic"


def expecting(expect):
    return {FIND: f"version: 1\nexpect: {expect}\n"}


# Each gives the files, and how the message starts and what else it holds.
BAD = [
    (swap(GATE_YML, "corpus", "corpse"), ":4: unknown key `corpse`", "`corpus`?"),
    (swap(GATE_YML, "runner", "Runner"), ":6: unknown key `tests.Runner`", "`runner`?"),
    (swap(GATE_YML, "kind:", "knd:"), ":12: unknown key `agents.own.knd`", "`kind`?"),
    (swap(GATE_YML, "preamble: Be brief.", "mcp: {m: {ulr: x}}"), ":14: unknown key", "`url`?"),
    (swap(FIND, "paths", "path"), ":5: unknown key `expect.path`", "`paths`?"),
    (add(FIND, "tests: {timeot: 1}"), ":6: unknown key `tests.timeot`", "`timeout`?"),
    (add(FIND, "zzz: 1"), ":6: unknown key `zzz`", "use one of: base, category"),
    (swap(READS, '"tool"', '"tol"'), ":7: unknown key `transcript.calls.tol`", "`tool`?"),
    (swap(FIND, "opened", "open"), ":4: `expect.form` cannot be `open`", "`opened`?"),
    (swap(FIND, "discovery", "Discovery"), ":2: `category` cannot be", "`discovery`?"),
    (swap(FIND, "  form: opened\n", ""), ":3: `expect` lacks the key `form`", "add it"),
    (swap(FIND, "version: 2\n", ""), ":1: this file lacks the key `version`", "add it"),
    (swap(FIND, "version: 2", "version: 1.10"), ":1: `version` has the wrong", "whole number"),
    (swap(FIND, "version: 2", "version: 0"), ":1: `version`: input should be greater", ""),
    (add(FIND, "version: 3"), ":6: duplicate key `version`, first on line 1", "keep one"),
    (add(FIND, "  form: cited"), ":6: duplicate key `form`, first on line 4", "keep one"),
    (swap(READS, '"pass",', '"pass",\n"verdict": "fail",'), ":3: duplicate key `verdict`", ""),
    (swap(FIND, "version: 2", CONFLICT), ":1: this is a conflict marker", "finish the merge"),
    (add(PROMPT, CONFLICT), ":4: this is a conflict marker", "finish the merge"),
    (expecting("{form: answered, answers: [yes, no], expected: [a]}"), ":2:", 'quotes: "yes"'),
    (
        add(FIND, "title: 1.10"),
        ":6: `title` needs text, but YAML reads `1.10` as a number",
        '"1.10"',
    ),
    (add(FIND, "quarantined: false"), ":6: `quarantined` needs text", "remove the key"),
    (swap(FIX, "aaa", "0123456"), ":2: `base` needs text", '"0123456"'),
    (swap(GATE_YML, "lint:", "on:"), ":9:", 'quotes: "on"'),
    (swap(GATE_YML, '"true"', "true"), ":12: `agents.own.command` needs text", '"true"'),
    (swap(GATE_YML, '"true"', "[sleep, 5]"), ":12: `agents.own.command` needs text", '"5"'),
    (swap(GATE_YML, "[AGENTS.md, .claude/]", "AGENTS.md"), ":4: `corpus` has the wrong", "a list"),
    (swap(GATE_YML, "AGENTS.md", "*.md"), ":4:", "needs quotes"),
    (swap(GATE_YML, '"!spec/lib.py"', "!spec/lib.py "), ":7:", "needs quotes"),
    (swap(GATE_YML, "AGENTS.md", '"!"'), ":4: `!` is not a gitignore pattern", ""),
    (swap(GATE_YML, "AGENTS.md", '"[z-a]"'), ":4: `[z-a]` is not a gitignore pattern", ""),
    (swap(GATE_YML, "a.lock", "./a.lock"), ":10: `./a.lock` matches nothing", "`/a.lock`"),
    (swap(FIND, "  paths", "\tpaths"), ":5:", "tab"),
    (swap(FIND, "c.md]", "c.md"), ":5:", "starts on line 5"),
    (add(FIND, "---\nversion: 1"), ":6:", "another document"),
    (add(FIND, "title: !!int x"), ": a value does not fit its type", ""),
    (add(FIND, "title: \x1b"), ":6: control characters", ""),
    (swap(READS, '"pass",', '"pass"'), ":3: broken JSON", ""),
    ({FIND: ""}, ":1: this file has the wrong kind of value", "keys with values"),
    (
        {FIND: SAMPLE_FILES[FIND].encode("utf-16")},
        ":1: this is not UTF-8",
        "save the file as UTF-8",
    ),
    ({PROMPT: b"One\r\nCaf\xe9\r\n"}, ":2: this is not UTF-8", ""),
    ({PROMPT: " \n"}, ": this prompt is empty", ""),
    ({PROMPT: Path("../../AGENTS.md")}, ": this is a link", ""),
    (swap(GATE_YML, "format: 1", "format: 2\nnovel: 1"), ": this file has format 2", "upgrade"),
    (add(FIND, "format: 2"), ": this file has format 2", "upgrade"),
    ({READS: '{"format": 2}'}, ": this file has format 2", "upgrade"),
    (swap(GATE_YML, "own:", "noop:"), ":12: `noop` is one of the built-in agents", "rename"),
    (swap(GATE_YML, "bare:", "Absent:"), ":14: `Absent` is one of the built-in arms", "rename"),
    (swap(GATE_YML, "[noop]", "[nop]"), ":16: the tier `smoke` names `nop`", "`noop`?"),
    (swap(GATE_YML, "[noop]", "[own], arms: [bear]"), ":16: the tier", "`bare`?"),
    (expecting("{form: cited, identifiers: [retry]}"), ":2: no trial could cite `retry`", ""),
    (expecting("{form: opened, paths: [../x]}"), ":2: `expect.paths`: '../x' is not a path", ""),
    (swap(FIX, "base: aaa\n", ""), ":1: this file: a `patched` probe needs `base`", ""),
    ({FIND: LAUGHS}, ":10: aliases expand to more than 1 MB", ""),
    ({FIND: "a: &a [*a]"}, ":1: aliases expand", ""),
    ({FIND: "- " * 21}, ":1: this is nested more than 20 levels deep", ""),
    ({FIND: "[" * 1_000_000}, ":1:", "nest"),
    ({READS: "[" * 1_000_000}, ": broken JSON", ""),
    ({READS: f'{{"verdict": {"[" * 500}{"]" * 500}}}'}, ":1:", ""),
    ({PROMPT: "x" * (LARGEST_FILE + 1)}, ": this file is over the limit of 16 MB", ""),
]


def everything(root):
    loaded = load_shelf(root)
    return loaded, {name: load_fixtures(root, name) for name in loaded.probes}


@pytest.fixture
def probe_repo(project):
    project.write(SAMPLE_FILES)
    return project


@pytest.mark.parametrize("files, start, rest", BAD, ids=[f"{s} {r}" for _, s, r in BAD])
def test_bad_input_is_told_by_file_line_cause_and_fix(probe_repo, files, start, rest):
    probe_repo.write(files)
    with pytest.raises(BadInput) as caught:
        everything(probe_repo.root)
    [path] = files
    assert str(caught.value).startswith(path + start)
    assert rest in str(caught.value)
    assert caught.value.fix


@pytest.mark.parametrize(
    "files, message",
    [
        ({GATE_YML: None}, "run `headwater-gate init`"),
        ({FIND: None}, "has a prompt but no probe.yml"),
        ({PROMPT: None}, "has no prompt.md"),
        ({"probes/find/probe.yaml": SAMPLE_FILES[FIND]}, "remove one of the two"),
        (moved("probes/find/", "probes/group/find/"), "directly under probes/"),
        (moved("probes/find/", "probes/my find/"), "cannot be a name"),
        ({"probes/twin": Path("find")}, "probes/twin: this is a link"),
    ],
)
def test_a_mistake_in_the_layout_is_named(probe_repo, files, message):
    probe_repo.write(files)
    with pytest.raises(BadInput, match=message):
        load_shelf(probe_repo.root)


@pytest.mark.parametrize(
    "files",
    [
        {path: "\ufeff" + text.replace("\n", " \t\r\n") for path, text in SAMPLE_FILES.items()},
        {path: "\n" + text.rstrip("\n") for path, text in SAMPLE_FILES.items()},
        {path: "\ufeff\n" + text for path, text in SAMPLE_FILES.items()},
        moved(FIND, "probes/find/Probe.YAML") | moved(GATE_YML, "probes/gate.yaml"),
        moved(PROMPT, "probes/find/PROMPT.md") | moved(READS, "probes/find/Fixtures/reads.JSON"),
        {"probes/README.md": "", "probes/notes/a.md": "", "probes/.x.partial/probe.yml": ""},
        {"probes/find/fixtures/._reads.json": "\0", "probes/find/probe.yml.orig": CONFLICT},
        add(FIND, "notes:\n# none yet\n"),
        swap(FIND, "  form: opened", "  <<: {form: opened}"),
    ],
)
def test_files_as_people_save_them_read_like_clean_ones(probe_repo, files):
    clean = everything(probe_repo.root)
    probe_repo.write(files)
    assert everything(probe_repo.root) == clean
    assert load_shelf_at(Repo.find(probe_repo.root), probe_repo.commit()) == clean[0]


def test_a_probe_has_its_id_and_prompt_variants(probe_repo):
    probe_repo.write({"probes/find/prompt-b.md": "B\n", "probes/find/prompt-a.md": "  A\n"})
    probe_repo.write(add(FIND, "source: 2024-02-30\n"))
    probe = load_probe(probe_repo.root, "find")
    assert (probe.id, probe.prompts) == ("find", ("Find the rule.\n\nThen stop.", "  A", "B"))
    assert probe.source == "2024-02-30"
    json.dumps(probe.as_json())


@pytest.mark.parametrize(
    "name, fix", [("fnd", "`find`"), ("../probes/find", "`find`"), ("", "ids")]
)
def test_an_unknown_probe(probe_repo, name, fix):
    with pytest.raises(BadInput, match=f"no probe.*\n.*{fix}"):
        load_probe(probe_repo.root, name)


def test_a_commits_probe_set_is_its_own(project):
    repo = Repo.find(project.root)
    before, first, broken = (
        project.commit(),
        project.commit(SAMPLE_FILES),
        project.commit({FIND: "["}),
    )
    assert load_shelf_at(repo, before) is None
    assert list(load_shelf_at(repo, first).probes) == ["find", "fix"]
    with pytest.raises(BadInput, match=f"in commit {broken[:12]}"):
        load_shelf_at(repo, broken)
