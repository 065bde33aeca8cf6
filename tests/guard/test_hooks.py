"""Real `git commit`, with the plain hooks and with pre-commit installed from a git URL."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from headwater_gate.base.errors import BadInput
from headwater_gate.base.files import locked
from headwater_gate.base.git import Repo
from headwater_gate.guard.check import check
from headwater_gate.guard.install import HOOKS, hook_advice, install_hooks
from tests.support.repos import Project
from tests.support.sample_probes import (
    FIND,
    INSTRUCTIONS_EDIT,
    READS,
    REWORDED,
    SAMPLE_FILES,
    TABLE,
    WIDER,
    bumped,
    reading,
    staged,
)
from tests.support.tools import need

ROOT = Path(__file__).parents[2]
CONFIG = ".pre-commit-config.yaml"
PRE_COMMIT = (sys.executable, "-m", "pre_commit")
WIDER_3 = bumped(WIDER, FIND)


def run(folder, *argv):
    output = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    return subprocess.run(argv, cwd=folder, text=True, stdin=subprocess.DEVNULL, **output)


def refusal(folder, *args):
    """What git printed if it failed, else nothing."""
    done = run(folder, "git", *args)
    return done.stdout if done.returncode else ""


def commit(project, files, *options):
    project.write(files)
    project.git("add", "-A")
    return refusal(project.root, "commit", "-m", "Change", *options)


@pytest.fixture(autouse=True)
def command_on_path(monkeypatch):
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)


@pytest.fixture(scope="session")
def published(tmp_path_factory, own_surroundings):
    """This project as a git repository, once for all workers, so that pre-commit installs once."""
    shared = Path(os.environ["XDG_CACHE_HOME"]).parent
    root = shared / "published"
    with locked(shared):
        if not root.exists():
            ignore = shutil.ignore_patterns("__pycache__")
            shutil.copytree(ROOT / "headwater_gate", root / "headwater_gate", ignore=ignore)
            files = ("pyproject.toml", "README.md", "LICENSE", ".pre-commit-hooks.yaml")
            Project(root).commit({name: (ROOT / name).read_bytes() for name in files})
        rev = Repo.find(root).commit("HEAD")
    return f"repos:\n- repo: {root.as_uri()}\n  rev: '{rev}'\n  hooks:\n"


def with_pre_commit(project, config):
    project.write({CONFIG: config})
    done = run(project.root, *PRE_COMMIT, "install", *(f"-t{hook}" for hook in HOOKS))
    assert done.returncode == 0, done.stdout


@pytest.fixture
def framework(project, published):
    with_pre_commit(project, f"{published}  - id: headwater-gate-guard\n")
    return project


@pytest.fixture(params=["plain", "pre-commit"])
def empty(request, project):
    if request.param == "pre-commit":
        return request.getfixturevalue("framework")
    shutil.copytree(ROOT / "hooks", project.root / ".git/hooks", dirs_exist_ok=True)
    return project


@pytest.fixture
def hooked(empty):
    empty.commit(SAMPLE_FILES)
    return empty


@pytest.mark.parametrize("row", TABLE)
def test_table(hooked, row):
    files, finding = TABLE[row]
    said = commit(hooked, files)
    assert f": {finding}: " in said if finding else not said


def test_the_first_commit(empty):
    assert "fixture-flips" in commit(empty, SAMPLE_FILES | {READS: reading("fail", "docs/a.md")})
    assert not commit(empty, SAMPLE_FILES)


def test_only_what_is_staged_counts(hooked):
    hooked.write(REWORDED | {FIND: bumped({}, FIND)[FIND]})
    hooked.git("add", *REWORDED)
    assert "needs-bump" in refusal(hooked.root, "commit", "-m", "The edit without its bump")
    assert not refusal(hooked.root, "commit", "-m", "The bump without its edit", "--", FIND)
    assert "needs-bump" in refusal(hooked.root, "commit", "-m", "The edit, too late")


def test_commit_all(hooked):
    hooked.write(WIDER)
    assert "needs-bump" in refusal(hooked.root, "commit", "-am", "Change")
    hooked.write(WIDER_3)
    assert not refusal(hooked.root, "commit", "-am", "Change")


def test_a_linked_worktree(hooked, tmp_path):
    linked = tmp_path / "linked"
    hooked.git("worktree", "add", "-q", str(linked))
    (linked / FIND).write_text(WIDER[FIND])
    assert "needs-bump" in refusal(linked / "probes", "commit", "-am", "Change")
    (linked / FIND).write_text(WIDER_3[FIND])
    assert not refusal(linked, "commit", "-am", "Change")


def test_an_amended_commit_is_checked_whole(hooked):
    need("ps")
    hooked.commit({"code.py": ""})
    assert "needs-bump" in commit(hooked, WIDER, "--amend")
    hooked.commit(WIDER_3)
    assert not commit(hooked, REWORDED, "--amend")
    assert "mixed-with-corpus" in commit(hooked, INSTRUCTIONS_EDIT, "--amend")


@pytest.mark.parametrize("has_ps", [True, False])
def test_the_date_alone_is_no_amend(probe_repo, monkeypatch, tmp_path, has_ps):
    probe_repo.commit(WIDER_3)
    monkeypatch.setenv("GIT_AUTHOR_DATE", probe_repo.git("log", "-1", "--format=@%at +0000"))
    if not has_ps:
        (tmp_path / "git").symlink_to(shutil.which("git"))
        monkeypatch.setenv("PATH", str(tmp_path))
    assert [finding.code for finding in staged(probe_repo, REWORDED)] == ["needs-bump"]


def test_a_reword_or_an_empty_commit_does_not_answer_for_history(hooked):
    hooked.commit(WIDER | INSTRUCTIONS_EDIT)
    assert not commit(hooked, {}, "--amend")
    assert not commit(hooked, {}, "--allow-empty")


def test_a_shallow_clone_commits_and_amends_against_head(probe_repo, tmp_path):
    probe_repo.commit(WIDER)
    probe_repo.git("clone", "-q", "--depth=1", probe_repo.root.as_uri(), str(tmp_path / "clone"))
    local = Project(tmp_path / "clone")
    install_hooks(Repo.find(local.root))
    assert "needs-bump" in commit(local, REWORDED, "--amend")
    assert not commit(local, SAMPLE_FILES | WIDER | INSTRUCTIONS_EDIT)


@pytest.mark.parametrize("row", [name for name, row in TABLE.items() if row.finding])
def test_the_printed_command_mends_it_from_any_folder(probe_repo, row):
    [finding] = staged(probe_repo, TABLE[row].files)
    command = finding.fix.split("`")[1] if "`" in finding.fix else finding.fix.splitlines()[0]
    assert run(probe_repo.root / "probes", "sh", "-c", command).returncode == 0
    assert check(Repo.find(probe_repo.root)) == []


def test_a_commit_in_the_same_second_is_no_amend(hooked, monkeypatch):
    monkeypatch.setenv("GIT_AUTHOR_DATE", "2024-01-01T00:00:00Z")
    hooked.commit(WIDER_3)
    assert "needs-bump" in commit(hooked, REWORDED)


def test_a_clean_merge_answers_only_for_what_neither_parent_had(hooked):
    hooked.git("checkout", "-qb", "reworded")
    hooked.commit(bumped(REWORDED, FIND))
    hooked.git("checkout", "-qb", "wider", "main")
    hooked.commit(WIDER_3)
    hooked.commit(INSTRUCTIONS_EDIT)
    hooked.git("checkout", "-q", "main")
    assert not refusal(hooked.root, "merge", "--no-ff", "-m", "Merge", "wider")
    assert "needs-bump" in refusal(hooked.root, "merge", "-m", "Merge", "reworded")
    hooked.gate("bump", "find")
    assert not commit(hooked, {})


def test_all_files_catches_a_commit_that_skipped_the_hook(framework):
    framework.commit(SAMPLE_FILES)
    assert run(framework.root, *PRE_COMMIT, "run", "--all-files").returncode == 0
    framework.commit(WIDER)
    done = run(framework.root, *PRE_COMMIT, "run", "--all-files")
    assert (done.returncode, "needs-bump" in done.stdout) == (1, True)


def test_a_revert_is_stopped_at_the_push(hooked, tmp_path):
    if (hooked.root / CONFIG).exists():
        hooked.commit(
            {CONFIG: (hooked.root / CONFIG).read_text() + "  - id: headwater-gate-push\n"}
        )
    hooked.git("init", "-q", "--bare", str(tmp_path / "origin"))
    hooked.git("remote", "add", "origin", str(tmp_path / "origin"))
    hooked.commit(WIDER_3)
    assert not refusal(hooked.root, "push", "origin", "main")
    hooked.git("revert", "--no-edit", "HEAD")
    assert "version-lowered" in refusal(hooked.root, "push", "origin", "main")
    assert "version 2 -> 4" in hooked.gate("bump", "find").stdout
    assert not commit(hooked, {})
    assert not refusal(hooked.root, "push", "origin", "main")


def test_the_audit_hook(project, published):
    with_pre_commit(project, f"{published}  - id: headwater-gate-audit\n")
    assert not commit(project, {"AGENTS.md": "Read [the rule](docs/a.md).\n", "docs/a.md": "A.\n"})
    assert "docs/a.md" in commit(project, {"docs/a.md": None})


@pytest.mark.parametrize("knows_its_url", [False, True])
def test_the_advised_settings_work_as_printed(probe_repo, published, knows_its_url):
    (entry,) = yaml.safe_load(published)["repos"]
    origin = (entry["repo"], entry["rev"]) if knows_its_url else None
    lines = hook_advice(Repo.find(probe_repo.root), origin).splitlines()
    config = "\n".join(line for line in lines if line[0] == " ")
    assert ("language: system" in config) != knows_its_url
    probe_repo.write({CONFIG: config})
    assert run(probe_repo.root, *PRE_COMMIT, "install").returncode == 0
    assert all((probe_repo.root / ".git/hooks" / hook).exists() for hook in HOOKS)
    assert "needs-bump" in commit(probe_repo, WIDER)


def test_a_commit_that_touches_no_probe_loads_no_parser(probe_repo):
    probe_repo.write(INSTRUCTIONS_EDIT)
    probe_repo.git("add", "-A")
    imports = probe_repo.gate("guard", env={"PYTHONPROFILEIMPORTTIME": "1"}).stderr
    assert [name for name in ("click", "pydantic", "yaml") if f" {name}\n" in imports] == []


def test_an_edit_of_one_probe_loads_no_matcher_for_the_instruction_files(probe_repo):
    probe_repo.commit({"probes/gate.yml": "format: 1\nversion: 1\ncorpus: [AGENTS.md, .claude/]\n"})
    staged(probe_repo, {FIND: WIDER_3[FIND]})
    imports = probe_repo.gate("guard", env={"PYTHONPROFILEIMPORTTIME": "1"}).stderr
    assert [name for name in ("pathspec", "yaml") if f" {name}\n" in imports] == ["yaml"]


def test_exit_codes(probe_repo):
    for files, code in ((INSTRUCTIONS_EDIT, 0), (WIDER, 1), ({READS: "{"}, 2)):
        probe_repo.write(files)
        probe_repo.git("add", "-A")
        probe_repo.gate("guard", code=code, cwd="probes/find")


@pytest.mark.parametrize("folder", [".git/hooks", ".githooks"])
def test_installing_keeps_an_existing_hook_working(probe_repo, folder):
    if folder == ".githooks":
        probe_repo.git("config", "core.hooksPath", folder)
    hook = probe_repo.root / folder / "pre-commit"
    probe_repo.write({f"{folder}/pre-commit": "#!/usr/bin/env bash\nexec test ! -e stop\n"})
    hook.chmod(0o755)
    probe_repo.gate("guard", "--install")
    once = hook.read_text()
    assert (sys.executable in once) == (folder == ".git/hooks")
    assert [os.access(path, os.X_OK) for path in install_hooks(Repo.find(probe_repo.root))] == [
        True
    ] * 3
    assert hook.read_text() == once
    assert not commit(probe_repo, {"code.py": ""})
    assert "needs-bump" in commit(probe_repo, WIDER)
    probe_repo.write(SAMPLE_FILES | {"stop": ""})
    assert run(probe_repo.root, "git", "commit", "-am", "Stopped by the user's own hook").returncode


@pytest.mark.parametrize("script, mode", [("#!/usr/bin/python3\n", 0o755), ("#!/bin/sh\n", 0o644)])
def test_a_hook_that_cannot_take_a_line_is_left_alone(project, script, mode):
    hook = project.root / ".git/hooks/pre-merge-commit"
    project.write({".git/hooks/pre-merge-commit": script})
    hook.chmod(mode)
    with pytest.raises(BadInput, match="yourself"):
        install_hooks(Repo.find(project.root))
    assert (hook.read_text(), hook.with_name("pre-commit").exists()) == (script, False)


def test_a_hook_that_is_a_link_is_left_alone(project):
    project.write({"shared.sh": "#!/bin/sh\n", ".git/hooks/pre-commit": Path("../../shared.sh")})
    (project.root / "shared.sh").chmod(0o755)
    with pytest.raises(BadInput, match="link"):
        install_hooks(Repo.find(project.root))


def test_installing_twice_adds_one_line_after_the_shebang(project):
    hook = project.root / ".git/hooks/pre-commit"
    project.write({".git/hooks/pre-commit": "#!/bin/bash\nexec true\n"})
    hook.chmod(0o755)
    for _ in range(2):
        install_hooks(Repo.find(project.root))
    first, added, last = hook.read_text().splitlines()
    assert (first, sys.executable in added, last) == ("#!/bin/bash", True, "exec true")


def test_installing_makes_the_folder_of_the_hooks(project):
    project.git("config", "core.hooksPath", "tools/hooks")
    repo = Repo.find(project.root)
    scripts = {(hook.read_text(), os.access(hook, os.X_OK)) for hook in install_hooks(repo)[:2]}
    assert scripts == {("#!/bin/sh\nheadwater-gate guard || exit\n", True)}
    assert hook_advice(repo).splitlines()[1].startswith("As plain git hooks")
    project.write({CONFIG: ""})
    assert hook_advice(repo).splitlines()[1].startswith("With pre-commit")


def test_hooks_that_other_repositories_share_are_left_alone(project, tmp_path):
    project.git("config", "core.hooksPath", str(tmp_path / "everyones"))
    with pytest.raises(BadInput, match="other repositories"):
        install_hooks(Repo.find(project.root))
