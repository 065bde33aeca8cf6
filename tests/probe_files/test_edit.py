import subprocess
import sys

import pytest

from headwater_gate.base.errors import BadInput
from headwater_gate.models.probe import Mined, Probe
from headwater_gate.models.transcript import Fixture
from headwater_gate.probe_files.load import load_fixtures, load_probe
from headwater_gate.probe_files.write import update_probe, write_probe, write_prompt
from headwater_gate.probe_files.yaml_text import with_keys
from tests.support.sample_probes import FIND, SAMPLE_FILES, staged
from tests.support.tools import need

NAMES = ["yes", "1.10", "end ", "a\n\nb \n", "\x1b[0m\t", "é\u2028\x85", "# : '\"\\", "a  b " * 40]
IDS = [f"t.py::{name}" for name in NAMES] + NAMES + ["x\n<<<<<<< y", "word " * 40 + "end"]
AWKWARD = Probe(
    id="pr-7",
    version=1,
    base="1234567",
    reference="1234e56",
    title="Fix: a #1",
    hidden=["caf\udce9.py", "a b.py"],
    tests={"scope": "touched", "setup": "make  \nmake all\n"},
    mined={"pr": 7},
    expect={"form": "patched", "fail_to_pass": IDS},
    prompts=[f"Wording {number}" for number in range(12)],
)
RESULTS = {"digest": AWKWARD.tests_digest, "files": ["caf\udce9.py"], "ids": IDS}
FIXTURES = {"reference": Fixture(verdict="pass", transcript={"tests": RESULTS})}


@pytest.fixture
def probe_repo(project):
    project.write(SAMPLE_FILES)
    write_probe(project.root, AWKWARD, FIXTURES)
    return project


def format_with(probe_repo, *argv, suffixes=(".yml", ".json", ".md")):
    files = [path for path in (probe_repo.root / "probes").rglob("*") if path.suffix in suffixes]
    done = subprocess.run([*argv, *files], cwd=probe_repo.root, capture_output=True)
    assert not done.stderr


def test_what_is_written_loads_the_same(probe_repo):
    probe = load_probe(probe_repo.root, "pr-7")
    assert (probe, load_fixtures(probe_repo.root, "pr-7")) == (AWKWARD, FIXTURES)
    assert probe.tests.model_fields_set == {"scope", "setup"}
    assert 'reference: "1234e56"' in (probe_repo.root / "probes/pr-7/probe.yml").read_text()


def test_white_space_hooks_change_nothing_that_we_wrote(probe_repo):
    probe_repo.commit()
    for hook in ("trailing_whitespace_fixer", "end_of_file_fixer", "mixed_line_ending"):
        format_with(probe_repo, sys.executable, "-m", f"pre_commit_hooks.{hook}")
    assert probe_repo.git("status", "--porcelain") == ""


def test_formatters_keep_the_content_of_what_people_wrote(probe_repo):
    block = "tests:\n  setup: |\n    make  \r\n    make all"
    probe_repo.commit({FIND: SAMPLE_FILES[FIND] + block, "probes/find/prompt.md": "A  \r\nB\n\n\n"})
    for hook in ("trailing_whitespace_fixer", "end_of_file_fixer", "mixed_line_ending"):
        format_with(probe_repo, sys.executable, "-m", f"pre_commit_hooks.{hook}")
    format_with(probe_repo, need("prettier"), "--write", suffixes=(".yml", ".json"))
    assert "probes/gate.yml" in probe_repo.git("status", "--porcelain")
    assert staged(probe_repo, {}) == []
    assert load_probe(probe_repo.root, "pr-7") == AWKWARD


def test_a_probe_is_never_overwritten_or_half_written(probe_repo):
    with pytest.raises(BadInput, match="already exists"):
        write_probe(probe_repo.root, AWKWARD, {})
    with pytest.raises(BadInput, match="cannot be a name"):
        write_probe(
            probe_repo.root, AWKWARD.model_copy(update={"id": "x"}), {"../y": FIXTURES["reference"]}
        )
    probe_repo.write({"probes/.x.partial/fixtures/stale.json": "{"})
    write_probe(probe_repo.root, AWKWARD.model_copy(update={"id": "x"}), {})
    assert load_fixtures(probe_repo.root, "x") == {}
    assert not list(probe_repo.root.glob("probes/.*"))


def test_an_update_that_would_not_load_is_not_written(probe_repo):
    with pytest.raises(BadInput, match="version"):
        update_probe(probe_repo.root, "find", version=0)
    assert (probe_repo.root / FIND).read_text() == SAMPLE_FILES[FIND]


def test_records_and_prompts_can_be_set(probe_repo):
    update_probe(
        probe_repo.root, "pr-7", mined=Mined(environment="e"), title=None, hidden=("\udcff",)
    )
    write_prompt(probe_repo.root, "pr-7", "\nNew  \r\n<<<<<<< HEAD")
    probe = load_probe(probe_repo.root, "pr-7")
    assert (probe.mined, probe.title, probe.hidden) == (Mined(environment="e"), "", ("\udcff",))
    assert (probe_repo.root / "probes/pr-7/prompt.md").read_bytes() == b"New\n <<<<<<< HEAD\n"


@pytest.mark.parametrize(
    "before, keys, after",
    [
        ("# é😀\nv:   1   # why\n\nw: x\n", {"v": 2}, "# é😀\nv:   2   # why\n\nw: x\n"),
        (
            "\ufeffv: 1\r\nw: [a]\r\n",
            {"v": 2, "q": ["a"]},
            "\ufeffv: 2\r\nw: [a]\r\nq:\r\n  - a\r\n",
        ),
        ("v: 1 # why", {"q": "a: b"}, 'v: 1 # why\nq: "a: b"'),
        ("n: |\n  text\n\n# end\n", {"q": "yes"}, 'n: |\n  text\nq: "yes"\n\n# end\n'),
        ("q:\n  - a\n# about v\nv: 1\n", {"q": None}, "# about v\nv: 1\n"),
        ("v: 1\nq: >\n  a\n  b\n", {"q": None, "absent": None}, "v: 1\n"),
        ("q:\nv: 1\n", {"q": "a"}, "q: a\nv: 1\n"),
        ("---\n  'v': 1\n...\n", {"v": 2, "q": 1}, "---\n  'v': 2\n  q: 1\n...\n"),
        ("m:\n  a: 1 # a\n  b: 2\n", {"m": {"a": 3, "c": 4}}, "m:\n  a: 3 # a\n  c: 4\n"),
        ("m: {a: 1, b: 2} # m\n", {"m": {"b": 2, "c": [3]}}, "m: {b: 2, c: [3]} # m\n"),
        ('{"v": 1, "q": "a"}', {"v": 2, "q": None}, '{"v": 2}'),
        ('{"v":1}', {"v": 2, "q": "a, b"}, '{"v": 2, q: "a, b"}'),
    ],
)
def test_an_edit_keeps_comments_layout_and_line_ends(before, keys, after):
    assert with_keys(before.encode(), "f", keys) == after.encode()


@pytest.mark.parametrize("text", ["v: &n 1\nw: *n\n", "w: &n 1\nv: *n\n"])
def test_an_edit_that_would_reach_through_an_alias_is_rejected(text):
    with pytest.raises(BadInput, match="anchor"):
        with_keys(text.encode(), "f", {"v": 2})
