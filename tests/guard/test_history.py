"""What the guard compares with: parents, targets, remotes."""

import subprocess

import pytest

from headwater_gate.base.errors import CannotJudge
from headwater_gate.base.git import Repo
from headwater_gate.guard.changes import find_changes
from headwater_gate.guard.check import check
from tests.support.repos import Project
from tests.support.shelves import (
    CORPUS_EDIT,
    FIND,
    GATE_YML,
    MISSES,
    NEW_PROBE,
    READS,
    REWORDED,
    SHARED_TESTS,
    SHELF,
    START,
    TABLE,
    WIDER,
    add,
    bumped,
    deleted,
    names,
    reading,
    results,
    staged,
    swap,
)

WIDER_3, REWORDED_3 = bumped(WIDER, FIND), bumped(REWORDED, FIND)


def judged(project, base=None):
    return check(Repo.find(project.root), base)


def diverge(project, on_main, on_branch):
    project.git("branch", "topic")
    project.commit(on_main)
    project.git("checkout", "-q", "topic")
    project.commit(on_branch)


def merge(project, *options):
    command = ["git", "merge", "--no-commit", "--no-ff", *options, "main"]
    subprocess.run(command, cwd=project.root, capture_output=True)


def clone(project, *options):
    target = project.root.with_name("clone")
    project.git("clone", "-q", *options, project.root.as_uri(), str(target))
    return Project(target)


@pytest.mark.parametrize("row", TABLE)
def test_base_catches_a_commit_that_skipped_the_hook(shelf, row):
    files, finding = TABLE[row]
    diverge(shelf, {"code.py": ""}, files)
    shelf.commit({"later.py": ""})
    assert names(judged(shelf, "main")) == ([finding] if finding else [])


def test_base_ignores_the_index(shelf):
    staged(shelf, WIDER)
    assert judged(shelf, "main") == []


def test_a_pull_request_is_one_step(shelf):
    diverge(shelf, {}, WIDER_3)
    shelf.commit(CORPUS_EDIT)
    [finding] = judged(shelf, "main")
    assert (finding.name, finding.fix) == ("mixed-with-corpus", "split it into two pull requests")


@pytest.mark.parametrize("on_branch", [CORPUS_EDIT, add(FIND, "title: T\n") | add(GATE_YML, "#")])
def test_a_branch_that_is_behind_is_not_blamed(shelf, on_branch):
    diverge(shelf, bumped(WIDER_3 | SHARED_TESTS, GATE_YML) | NEW_PROBE, on_branch | CORPUS_EDIT)
    assert judged(shelf, "main") == []


def test_the_targets_corpus_edit_is_not_the_branchs(shelf):
    diverge(shelf, CORPUS_EDIT, WIDER_3)
    assert judged(shelf, "main") == []


def test_two_branches_cannot_take_the_same_version(shelf):
    diverge(shelf, WIDER_3, REWORDED_3)
    [finding] = judged(shelf, "main")
    assert (finding.name, finding.line) == ("version-taken", 1)
    assert "version 3" in finding.message
    assert finding.fix.startswith("merge the target")
    shelf.commit(bumped(REWORDED, FIND, by=2))
    assert judged(shelf, "main") == []


def test_an_unbumped_change_behind_a_bump_is_not_a_lower_version(shelf):
    diverge(shelf, WIDER_3, REWORDED)
    [finding] = judged(shelf, "main")
    assert finding.name == "needs-bump"
    assert "docs/b.md" not in finding.message


def test_the_same_change_on_both_branches_is_one_content(shelf):
    diverge(shelf, WIDER_3, WIDER_3 | {FIND: WIDER_3[FIND] + "title: T\n"})
    assert judged(shelf, "main") == []


def test_a_missing_base_cannot_be_judged(shelf):
    assert "fetch" in shelf.gate("guard", "--base", "origin/main", code=3).stderr
    shelf.git("checkout", "-q", "--orphan", "apart")
    shelf.commit(message="Apart")
    with pytest.raises(CannotJudge, match="share"):
        judged(shelf, "main")


def test_the_first_commit_has_only_its_fixtures_checked(project):
    assert judged(project) == []
    assert staged(project, SHELF) == []
    assert names(staged(project, {READS: reading("fail", "docs/a.md")})) == ["fixture-flips"]


def test_a_merge_brings_in_what_the_other_side_did(shelf):
    diverge(
        shelf,
        WIDER | CORPUS_EDIT | deleted("probes/fix/"),
        add(GATE_YML, "#") | {MISSES: " " + SHELF[MISSES]},
    )
    merge(shelf)
    assert judged(shelf) == []


def test_a_merge_answers_for_what_neither_parent_had(shelf):
    diverge(shelf, WIDER_3 | CORPUS_EDIT, {"code.py": ""})
    merge(shelf)
    [finding] = staged(shelf, REWORDED)
    assert finding.name == "version-taken"
    assert finding.fix.startswith("headwater-gate bump find")
    assert staged(shelf, swap(FIND, "version: 3", "version: 4", WIDER_3)) == []
    assert names(staged(shelf, {"AGENTS.md": "Neither."})) == ["mixed-with-corpus"]


def test_a_merge_may_not_join_two_meanings_under_one_version(shelf):
    diverge(shelf, WIDER_3, REWORDED_3)
    merge(shelf, "-Xtheirs")
    assert names(judged(shelf)) == ["needs-bump"]


def test_a_merge_that_keeps_one_sides_meaning_under_a_lower_version_mixes_nothing(shelf):
    diverge(shelf, WIDER_3, {FIND: SHELF[FIND] + "title: T\n"})
    merge(shelf)
    assert names(staged(shelf, bumped({}, FIND, by=-1) | CORPUS_EDIT)) == ["version-lowered"]


def test_a_merge_that_leaves_the_shelf_as_one_side_had_it_is_not_judged(shelf):
    diverge(shelf, {GATE_YML: "["}, {"code.py": ""})
    merge(shelf)
    assert judged(shelf) == []


def test_a_merge_regrades_one_sides_fixture_by_the_others_probe(shelf):
    diverge(shelf, WIDER_3, {"probes/find/fixtures/b.json": reading("fail", "docs/b.md")})
    merge(shelf)
    assert names(judged(shelf)) == ["fixture-flips"]


def test_a_merge_does_not_answer_for_the_other_sides_deletion(shelf):
    diverge(shelf, {FIND: None, "probes/find/prompt.md": None}, {"probes/find/NOTES.md": "Mine."})
    merge(shelf)
    assert judged(shelf) == []


def test_an_open_conflict_cannot_be_judged(shelf):
    diverge(shelf, REWORDED, {"probes/find/prompt.md": "Mine.\n"})
    merge(shelf)
    with pytest.raises(CannotJudge, match="md: this file has a conflict"):
        judged(shelf)


@pytest.mark.parametrize("knows_head", [True, False])
def test_only_a_probe_that_was_never_published_may_be_deleted(shelf, knows_head):
    local = clone(shelf)
    if not knows_head:
        local.git("remote", "set-head", "origin", "-d")
    local.commit(NEW_PROBE)
    assert staged(local, dict.fromkeys(NEW_PROBE) | CORPUS_EDIT) == []
    local.git("push", "-q", "origin", "HEAD:topic")
    assert names(judged(local)) == ([] if knows_head else ["probe-deleted"])
    local.git("reset", "-q", "--hard")
    assert names(staged(local, deleted("probes/find/"))) == ["probe-deleted"]


def test_a_shallow_clone_does_not_know_what_was_published(shelf):
    shelf.commit()
    local = clone(shelf, "--depth=1")
    local.commit(NEW_PROBE)
    assert names(staged(local, dict.fromkeys(NEW_PROBE))) == ["probe-deleted"]


def test_a_shelf_that_was_never_published_may_be_deleted(project):
    project.commit({"code.py": ""})
    local = clone(project)
    local.commit(SHELF)
    assert staged(local, deleted("probes/")) == []


def test_each_remote_has_its_own_default_branch(shelf):
    local = clone(shelf)
    local.commit(NEW_PROBE)
    local.git("update-ref", "refs/remotes/origin/master", "HEAD")
    assert staged(local, dict.fromkeys(NEW_PROBE)) == []
    local.git("update-ref", "refs/remotes/upstream/main", "HEAD")
    assert names(judged(local)) == ["probe-deleted"]


def test_by_hand_and_with_nothing_staged_it_says_so(shelf):
    shelf.commit(WIDER | {READS: reading("fail", "docs/a.md")})
    assert "Nothing is staged" in shelf.gate("guard").stderr
    assert "every fixture: 1 problem" in shelf.gate("guard", "--all", code=1).stderr
    assert "HEAD against HEAD: 0 problems" in shelf.gate("guard", "--base", "HEAD").stderr
    assert shelf.gate("guard", env={"GIT_INDEX_FILE": ".git/index"}).stderr == ""
    shelf.write(add(GATE_YML, "#"))
    shelf.git("add", "-A")
    assert "the index against HEAD: 0 problems" in shelf.gate("guard").stderr


def test_what_is_staged_is_judged_in_place_of_history(shelf, all_files):
    assert names(staged(shelf, WIDER)) == ["needs-bump"]


def test_a_committed_lower_version_is_given_the_number_that_mends_it(shelf):
    diverge(shelf, {}, bumped(WIDER, FIND, by=-1))
    [finding] = judged(shelf, "main")
    assert finding.fix == f"set `version: 3` in {FIND}\n  then commit that"
    shelf.commit(WIDER)
    assert judged(shelf, "main")[0].fix.startswith("headwater-gate bump find")


def test_nothing_staged_judges_the_shelfs_last_change(shelf, all_files):
    assert judged(shelf) == []
    shelf.commit(WIDER)
    shelf.commit({"code.py": ""})
    assert names(judged(shelf)) == ["needs-bump"]


def test_nothing_staged_judges_the_whole_branch(shelf, all_files, monkeypatch):
    local = clone(shelf)
    local.commit(WIDER)
    local.commit(add(GATE_YML, "#"))
    assert names(judged(local)) == ["needs-bump"]
    local.git("push", "-q", "origin", "HEAD:release")
    monkeypatch.delenv("PRE_COMMIT")
    monkeypatch.setenv("GITHUB_BASE_REF", "release")
    assert judged(local) == []
    local.commit(REWORDED)
    assert names(judged(local)) == ["needs-bump"]


def test_nothing_staged_on_the_default_branch_judges_its_last_change(shelf, all_files):
    shelf.commit({"code.py": ""})
    last = shelf.commit(WIDER)
    local = clone(shelf, "--depth=2")
    assert names(judged(local)) == ["needs-bump"]
    assert find_changes(Repo.find(local.root), None, False).name.endswith(f" change, {last[:12]}")


def test_nothing_staged_prefers_upstream_to_a_fork(shelf, all_files):
    local = clone(shelf)
    local.commit(CORPUS_EDIT)
    local.git("update-ref", "refs/remotes/upstream/main", "HEAD")
    local.commit({FIND: WIDER_3[FIND]})
    assert judged(local) == []


def test_nothing_staged_regrades_every_fixture(shelf, all_files):
    shelf.commit({START: results("pass", red=["t.py::new"])})
    shelf.commit(add(GATE_YML, "#"))
    assert names(judged(shelf)) == ["fixture-flips"]


def test_nothing_staged_and_no_history_cannot_be_judged(shelf, monkeypatch):
    shelf.commit(WIDER)
    repo = Repo.find(clone(shelf, "--depth=1").root)
    assert check(repo) == check(repo, everything=True) == []
    monkeypatch.setenv("PRE_COMMIT", "1")
    with pytest.raises(CannotJudge, match="fetch-depth"):
        check(repo)
    with pytest.raises(CannotJudge):
        check(repo, everything=True)


def test_nothing_staged_and_no_shelf_passes(project, all_files):
    assert judged(project) == []
    project.commit({"code.py": ""})
    assert judged(project) == []


def test_an_empty_commit_does_not_answer_for_history(shelf, all_files, monkeypatch):
    shelf.commit(WIDER)
    monkeypatch.setenv("GIT_INDEX_FILE", ".git/index")
    assert judged(shelf) == []


def test_the_range_that_pre_commit_names_is_judged(shelf, monkeypatch):
    diverge(shelf, {}, WIDER)
    shelf.git("checkout", "-q", "main")
    monkeypatch.setenv("PRE_COMMIT_FROM_REF", "main")
    monkeypatch.setenv("PRE_COMMIT_TO_REF", "topic")
    assert names(judged(shelf)) == ["needs-bump"]


def test_a_file_that_is_only_announced_is_not_part_of_the_commit(shelf):
    staged(shelf, add(FIND, "title: T\n"))
    shelf.write({"probes/find/fixtures/later.json": "{"})
    shelf.git("add", "-N", ".")
    assert judged(shelf) == []


def test_literal_pathspecs_do_not_blind_the_guard(shelf, monkeypatch):
    monkeypatch.setenv("GIT_LITERAL_PATHSPECS", "1")
    assert names(staged(shelf, WIDER)) == ["needs-bump"]
