"""What the guard compares with: parents, targets, remotes."""

import subprocess

import pytest

from headwater_gate.base.errors import CannotJudge
from headwater_gate.base.git import Repo
from headwater_gate.guard.changes import find_changes
from headwater_gate.guard.check import check
from tests.support.repos import Project
from tests.support.sample_probes import (
    FIND,
    GATE_YML,
    INSTRUCTIONS_EDIT,
    MISSES,
    NEW_PROBE,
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
    reading,
    results,
    staged,
    swap,
)

WIDER_3, REWORDED_3 = bumped(WIDER, FIND), bumped(REWORDED, FIND)


def checked(project, base=None):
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
def test_base_catches_a_commit_that_skipped_the_hook(probe_repo, row):
    files, finding = TABLE[row]
    diverge(probe_repo, {"code.py": ""}, files)
    probe_repo.commit({"later.py": ""})
    assert codes(checked(probe_repo, "main")) == ([finding] if finding else [])


def test_base_ignores_the_index(probe_repo):
    staged(probe_repo, WIDER)
    assert checked(probe_repo, "main") == []


def test_a_pull_request_is_one_change(probe_repo):
    diverge(probe_repo, {}, WIDER_3)
    probe_repo.commit(INSTRUCTIONS_EDIT)
    [finding] = checked(probe_repo, "main")
    assert (finding.code, finding.fix) == ("mixed-with-corpus", "split it into two pull requests")


@pytest.mark.parametrize(
    "on_branch", [INSTRUCTIONS_EDIT, add(FIND, "title: T\n") | add(GATE_YML, "#")]
)
def test_a_branch_that_is_behind_is_not_blamed(probe_repo, on_branch):
    diverge(
        probe_repo,
        bumped(WIDER_3 | SHARED_TESTS, GATE_YML) | NEW_PROBE,
        on_branch | INSTRUCTIONS_EDIT,
    )
    assert checked(probe_repo, "main") == []


def test_the_targets_instruction_edit_is_not_the_branchs(probe_repo):
    diverge(probe_repo, INSTRUCTIONS_EDIT, WIDER_3)
    assert checked(probe_repo, "main") == []


def test_two_branches_cannot_take_the_same_version(probe_repo):
    diverge(probe_repo, WIDER_3, REWORDED_3)
    [finding] = checked(probe_repo, "main")
    assert (finding.code, finding.line) == ("version-taken", 1)
    assert "version 3" in finding.message
    assert finding.fix.startswith("merge the target")
    probe_repo.commit(bumped(REWORDED, FIND, by=2))
    assert checked(probe_repo, "main") == []


def test_an_unbumped_change_behind_a_bump_is_not_a_lower_version(probe_repo):
    diverge(probe_repo, WIDER_3, REWORDED)
    [finding] = checked(probe_repo, "main")
    assert finding.code == "needs-bump"
    assert "docs/b.md" not in finding.message


def test_the_same_change_on_both_branches_is_one_content(probe_repo):
    diverge(probe_repo, WIDER_3, WIDER_3 | {FIND: WIDER_3[FIND] + "title: T\n"})
    assert checked(probe_repo, "main") == []


def test_a_missing_base_cannot_be_checked(probe_repo):
    assert "fetch" in probe_repo.gate("guard", "--base", "origin/main", code=3).stderr
    probe_repo.git("checkout", "-q", "--orphan", "apart")
    probe_repo.commit(message="Apart")
    with pytest.raises(CannotJudge, match="share"):
        checked(probe_repo, "main")


def test_the_first_commit_has_only_its_fixtures_checked(project):
    assert checked(project) == []
    assert staged(project, SAMPLE_FILES) == []
    assert codes(staged(project, {READS: reading("fail", "docs/a.md")})) == ["fixture-flips"]


def test_a_merge_brings_in_what_the_other_side_did(probe_repo):
    diverge(
        probe_repo,
        WIDER | INSTRUCTIONS_EDIT | deleted("probes/fix/"),
        add(GATE_YML, "#") | {MISSES: " " + SAMPLE_FILES[MISSES]},
    )
    merge(probe_repo)
    assert checked(probe_repo) == []


def test_a_merge_answers_for_what_neither_parent_had(probe_repo):
    diverge(probe_repo, WIDER_3 | INSTRUCTIONS_EDIT, {"code.py": ""})
    merge(probe_repo)
    [finding] = staged(probe_repo, REWORDED)
    assert finding.code == "version-taken"
    assert finding.fix.startswith("headwater-gate bump find")
    assert staged(probe_repo, swap(FIND, "version: 3", "version: 4", WIDER_3)) == []
    assert codes(staged(probe_repo, {"AGENTS.md": "Neither."})) == ["mixed-with-corpus"]


def test_a_merge_may_not_join_two_contents_under_one_version(probe_repo):
    diverge(probe_repo, WIDER_3, REWORDED_3)
    merge(probe_repo, "-Xtheirs")
    assert codes(checked(probe_repo)) == ["needs-bump"]


def test_a_merge_that_keeps_one_sides_content_under_a_lower_version_mixes_nothing(probe_repo):
    diverge(probe_repo, WIDER_3, {FIND: SAMPLE_FILES[FIND] + "title: T\n"})
    merge(probe_repo)
    assert codes(staged(probe_repo, bumped({}, FIND, by=-1) | INSTRUCTIONS_EDIT)) == [
        "version-lowered"
    ]


def test_a_merge_that_leaves_the_probe_set_as_one_side_had_it_is_not_checked(probe_repo):
    diverge(probe_repo, {GATE_YML: "["}, {"code.py": ""})
    merge(probe_repo)
    assert checked(probe_repo) == []


def test_a_merge_regrades_one_sides_fixture_by_the_others_probe(probe_repo):
    diverge(probe_repo, WIDER_3, {"probes/find/fixtures/b.json": reading("fail", "docs/b.md")})
    merge(probe_repo)
    assert codes(checked(probe_repo)) == ["fixture-flips"]


def test_a_merge_does_not_answer_for_the_other_sides_deletion(probe_repo):
    diverge(
        probe_repo, {FIND: None, "probes/find/prompt.md": None}, {"probes/find/NOTES.md": "Mine."}
    )
    merge(probe_repo)
    assert checked(probe_repo) == []


def test_an_open_conflict_cannot_be_checked(probe_repo):
    diverge(probe_repo, REWORDED, {"probes/find/prompt.md": "Mine.\n"})
    merge(probe_repo)
    with pytest.raises(CannotJudge, match="md: this file has a conflict"):
        checked(probe_repo)


@pytest.mark.parametrize("knows_head", [True, False])
def test_only_a_probe_that_was_never_published_may_be_deleted(probe_repo, knows_head):
    local = clone(probe_repo)
    if not knows_head:
        local.git("remote", "set-head", "origin", "-d")
    local.commit(NEW_PROBE)
    assert staged(local, dict.fromkeys(NEW_PROBE) | INSTRUCTIONS_EDIT) == []
    local.git("push", "-q", "origin", "HEAD:topic")
    assert codes(checked(local)) == ([] if knows_head else ["probe-deleted"])
    local.git("reset", "-q", "--hard")
    assert codes(staged(local, deleted("probes/find/"))) == ["probe-deleted"]


def test_a_shallow_clone_does_not_know_what_was_published(probe_repo):
    probe_repo.commit()
    local = clone(probe_repo, "--depth=1")
    local.commit(NEW_PROBE)
    assert codes(staged(local, dict.fromkeys(NEW_PROBE))) == ["probe-deleted"]


def test_a_probe_set_that_was_never_published_may_be_deleted(project):
    project.commit({"code.py": ""})
    local = clone(project)
    local.commit(SAMPLE_FILES)
    assert staged(local, deleted("probes/")) == []


def test_each_remote_has_its_own_default_branch(probe_repo):
    local = clone(probe_repo)
    local.commit(NEW_PROBE)
    local.git("update-ref", "refs/remotes/origin/master", "HEAD")
    assert staged(local, dict.fromkeys(NEW_PROBE)) == []
    local.git("update-ref", "refs/remotes/upstream/main", "HEAD")
    assert codes(checked(local)) == ["probe-deleted"]


def test_by_hand_and_with_nothing_staged_it_says_so(probe_repo):
    probe_repo.commit(WIDER | {READS: reading("fail", "docs/a.md")})
    assert "Nothing is staged" in probe_repo.gate("guard").stderr
    assert "every fixture: 1 problem" in probe_repo.gate("guard", "--all", code=1).stderr
    assert "HEAD against HEAD: 0 problems" in probe_repo.gate("guard", "--base", "HEAD").stderr
    assert probe_repo.gate("guard", env={"GIT_INDEX_FILE": ".git/index"}).stderr == ""
    probe_repo.write(add(GATE_YML, "#"))
    probe_repo.git("add", "-A")
    assert "the staged changes: 0 problems" in probe_repo.gate("guard").stderr


def test_what_is_staged_is_checked_in_place_of_history(probe_repo, all_files):
    assert codes(staged(probe_repo, WIDER)) == ["needs-bump"]


def test_a_committed_lower_version_is_given_the_number_that_mends_it(probe_repo):
    diverge(probe_repo, {}, bumped(WIDER, FIND, by=-1))
    [finding] = checked(probe_repo, "main")
    assert finding.fix == f"set `version: 3` in {FIND}\n  then commit that"
    probe_repo.commit(WIDER)
    assert checked(probe_repo, "main")[0].fix.startswith("headwater-gate bump find")


def test_nothing_staged_checks_the_probe_sets_last_change(probe_repo, all_files):
    assert checked(probe_repo) == []
    probe_repo.commit(WIDER)
    probe_repo.commit({"code.py": ""})
    assert codes(checked(probe_repo)) == ["needs-bump"]


def test_nothing_staged_checks_the_whole_branch(probe_repo, all_files, monkeypatch):
    local = clone(probe_repo)
    local.commit(WIDER)
    local.commit(add(GATE_YML, "#"))
    assert codes(checked(local)) == ["needs-bump"]
    local.git("push", "-q", "origin", "HEAD:release")
    monkeypatch.delenv("PRE_COMMIT")
    monkeypatch.setenv("GITHUB_BASE_REF", "release")
    assert checked(local) == []
    local.commit(REWORDED)
    assert codes(checked(local)) == ["needs-bump"]


def test_nothing_staged_on_the_default_branch_checks_its_last_change(probe_repo, all_files):
    probe_repo.commit({"code.py": ""})
    last = probe_repo.commit(WIDER)
    local = clone(probe_repo, "--depth=2")
    assert codes(checked(local)) == ["needs-bump"]
    assert find_changes(Repo.find(local.root), None, False).description.endswith(
        f" change, {last[:12]}"
    )


def test_nothing_staged_prefers_upstream_to_a_fork(probe_repo, all_files):
    local = clone(probe_repo)
    local.commit(INSTRUCTIONS_EDIT)
    local.git("update-ref", "refs/remotes/upstream/main", "HEAD")
    local.commit({FIND: WIDER_3[FIND]})
    assert checked(local) == []


def test_nothing_staged_regrades_every_fixture(probe_repo, all_files):
    probe_repo.commit({START: results("pass", red=["t.py::new"])})
    probe_repo.commit(add(GATE_YML, "#"))
    assert codes(checked(probe_repo)) == ["fixture-flips"]


def test_nothing_staged_and_no_history_cannot_be_checked(probe_repo, monkeypatch):
    probe_repo.commit(WIDER)
    repo = Repo.find(clone(probe_repo, "--depth=1").root)
    assert check(repo) == check(repo, everything=True) == []
    monkeypatch.setenv("PRE_COMMIT", "1")
    with pytest.raises(CannotJudge, match="fetch-depth"):
        check(repo)
    with pytest.raises(CannotJudge):
        check(repo, everything=True)


def test_nothing_staged_and_no_probe_set_passes(project, all_files):
    assert checked(project) == []
    project.commit({"code.py": ""})
    assert checked(project) == []


def test_an_empty_commit_does_not_answer_for_history(probe_repo, all_files, monkeypatch):
    probe_repo.commit(WIDER)
    monkeypatch.setenv("GIT_INDEX_FILE", ".git/index")
    assert checked(probe_repo) == []


def test_the_range_that_pre_commit_names_is_checked(probe_repo, monkeypatch):
    diverge(probe_repo, {}, WIDER)
    probe_repo.git("checkout", "-q", "main")
    monkeypatch.setenv("PRE_COMMIT_FROM_REF", "main")
    monkeypatch.setenv("PRE_COMMIT_TO_REF", "topic")
    assert codes(checked(probe_repo)) == ["needs-bump"]


def test_a_file_that_is_only_announced_is_not_part_of_the_commit(probe_repo):
    staged(probe_repo, add(FIND, "title: T\n"))
    probe_repo.write({"probes/find/fixtures/later.json": "{"})
    probe_repo.git("add", "-N", ".")
    assert checked(probe_repo) == []


def test_literal_pathspecs_do_not_blind_the_guard(probe_repo, monkeypatch):
    monkeypatch.setenv("GIT_LITERAL_PATHSPECS", "1")
    assert codes(staged(probe_repo, WIDER)) == ["needs-bump"]
