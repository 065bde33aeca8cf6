"""`bump` and `quarantine`, and moving to a new grader."""

import pytest

from headwater_gate.base.errors import BadInput
from headwater_gate.base.git import Repo
from headwater_gate.grade.verdicts import GRADER_VERSION
from headwater_gate.guard import bump, requirements
from headwater_gate.guard.bump import bump_gate, bump_probe, quarantine
from tests.support.sample_probes import (
    FIND,
    GATE_YML,
    MISSES,
    READS,
    SAMPLE_FILES,
    SHARED_TESTS,
    START,
    add,
    bumped,
    codes,
    reading,
    results,
    staged,
    swap,
)

NEXT_GRADER = GRADER_VERSION + 1


def content(project, path):
    return (project.root / path).read_bytes().decode()


@pytest.fixture
def repo(probe_repo):
    return Repo.find(probe_repo.root)


def test_bump_accepts_the_flips_and_changes_nothing_else(probe_repo):
    edit = {
        p: t.replace("\n", "\r\n") for p, t in (SAMPLE_FILES | swap(FIND, "a.md", "z.md")).items()
    }
    probe_repo.write({path: edit[path] for path in (FIND, READS, MISSES)})
    said = probe_repo.gate("bump", "find", cwd="probes").stdout.splitlines()
    assert [line.partition(" (")[0] for line in said] == [
        "probe find: version 2 -> 3",
        "  accepted: probe find, fixture misses: fail -> pass",
        "  accepted: probe find, fixture reads: pass -> fail",
    ]
    assert content(probe_repo, FIND) == edit[FIND].replace("version: 2", "version: 3")
    assert content(probe_repo, READS) == edit[READS].replace('"pass"', '"fail"')
    assert staged(probe_repo, {}) == []


def test_bump_without_an_id_raises_the_gate(probe_repo):
    probe_repo.write(SHARED_TESTS)
    assert probe_repo.gate("bump").stdout == "probes/gate.yml: version 2 -> 3\n"
    assert content(probe_repo, GATE_YML) == bumped(SHARED_TESTS, GATE_YML)[GATE_YML]


def test_bump_mends_a_lowered_version(probe_repo, repo):
    assert (
        codes(staged(probe_repo, bumped(bumped({}, FIND, -1), GATE_YML, -1)))
        == ["version-lowered"] * 2
    )
    assert (bump_probe(repo, "find").new, bump_gate(repo).new) == (3, 3)
    assert (bump_probe(repo, "find").new, bump_gate(repo).new) == (4, 4)


def test_what_bump_writes_passes_the_guard(probe_repo, repo):
    probe_repo.write(swap(FIND, "a.md", "z.md") | SHARED_TESTS)
    assert len(bump_probe(repo, "find").flips) == 2
    assert str(bump_gate(repo)) == f"{GATE_YML}: version 2 -> 3"
    assert staged(probe_repo, {}) == []


def test_only_setting_or_lifting_a_quarantine_raises_the_version(probe_repo, repo):
    assert [str(quarantine(repo, "find", reason)) for reason in ("flaky", "slow", None)] == [
        "probe find is in quarantine: version 2 -> 3",
        "probe find is in quarantine: version 3 -> 3",
        "probe find is out of quarantine: version 3 -> 4",
    ]
    with pytest.raises(BadInput, match="empty"):
        quarantine(repo, "find", " ")


def test_bump_before_the_first_commit(project):
    project.write(SAMPLE_FILES)
    assert bump_probe(Repo.find(project.root), "fix").new == 2


def test_quarantine_is_set_reworded_and_lifted(probe_repo, repo):
    said = probe_repo.gate("quarantine", "find", "--reason", "flaky: see #4").stdout
    assert said == "probe find is in quarantine: version 2 -> 3\n"
    assert (
        content(probe_repo, FIND) == bumped(add(FIND, 'quarantined: "flaky: see #4"\n'), FIND)[FIND]
    )
    assert staged(probe_repo, {}) == []
    probe_repo.commit()
    assert quarantine(repo, "find", "slow").new == 3
    assert "out of quarantine" in probe_repo.gate("quarantine", "find", "--lift").stdout
    assert content(probe_repo, FIND) == bumped({}, FIND, by=2)[FIND]


@pytest.mark.parametrize("args", [["find"], ["find", "--reason", " "], ["fnd", "--lift"]])
def test_quarantine_needs_a_probe_and_a_reason(probe_repo, args):
    probe_repo.gate("quarantine", *args, code=2)
    assert probe_repo.git("status", "--porcelain") == ""


def test_a_new_grader_is_accepted_once_for_all_probes(probe_repo, repo, monkeypatch):
    probe_repo.commit({READS: reading("fail", "docs/a.md")})  # As an older grader saw it.
    for module in (bump, requirements):
        monkeypatch.setattr(module, "GRADER_VERSION", NEXT_GRADER)
    findings = staged(probe_repo, add(GATE_YML, "# Any edit.\n"))
    assert [(f.code, f.file) for f in findings] == [
        ("grader-changed", GATE_YML),
        ("fixture-flips", READS),
    ]
    assert {f.fix for f in findings} == {"headwater-gate bump && git add -u :/probes/"}
    with pytest.raises(BadInput, match="no id first"):
        bump_probe(repo, "find")

    assert [flip.fixture for flip in bump_gate(repo).flips] == ["reads"]
    assert content(probe_repo, FIND) == SAMPLE_FILES[FIND]
    assert staged(probe_repo, {}) == []
    [finding] = staged(probe_repo, {MISSES: reading("pass", "docs/c.md")})
    assert (finding.code, "misses: fail -> pass" in finding.message) == ("needs-bump", True)
    unbumped = content(probe_repo, GATE_YML).replace("version: 3", "version: 2")
    [finding] = staged(probe_repo, {GATE_YML: unbumped, MISSES: SAMPLE_FILES[MISSES]})
    assert f"grader: {GRADER_VERSION} -> {NEXT_GRADER}" in finding.message


def test_a_recorded_verdict_is_not_corrected_without_a_bump(probe_repo):
    probe_repo.commit({READS: reading("fail", "docs/a.md")})
    assert codes(staged(probe_repo, SAMPLE_FILES)) == ["needs-bump"]


def test_a_probe_set_of_a_newer_grader_asks_for_an_upgrade(probe_repo, repo):
    probe_repo.commit(
        add(GATE_YML, f"grader: {NEXT_GRADER}\n") | {READS: reading("fail", "docs/a.md")}
    )
    [finding] = staged(probe_repo, add(FIND, "title: T\n"))
    assert (finding.code, finding.line, finding.fix) == (
        "grader-too-old",
        17,
        "upgrade headwater-gate",
    )
    with pytest.raises(BadInput, match="upgrade"):
        bump_gate(repo)


def test_bump_of_a_gate_that_was_never_committed(project):
    project.commit({"code.py": ""})
    project.write(SAMPLE_FILES)
    assert bump_gate(Repo.find(project.root)).new == 3


def test_setting_a_new_grader_by_hand_regrades_every_fixture(probe_repo, monkeypatch):
    probe_repo.commit({START: results("pass", red=["t.py::new"])})
    monkeypatch.setattr(requirements, "GRADER_VERSION", NEXT_GRADER)
    pinned = bumped(add(GATE_YML, f"grader: {NEXT_GRADER}\n"), GATE_YML)
    [finding] = staged(probe_repo, {GATE_YML: pinned[GATE_YML]})
    assert (finding.code, finding.file) == ("fixture-flips", START)
