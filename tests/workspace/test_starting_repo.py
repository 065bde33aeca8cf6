import os
import subprocess
from pathlib import Path

import pytest

from headwater_gate.base.errors import CannotJudge
from headwater_gate.base.git import EXECUTABLE, SYMLINK, Repo
from headwater_gate.workspace import starting_repo as start_module
from headwater_gate.workspace.starting_repo import StartingRepo
from headwater_gate.workspace.trees import File, read_file, write_files, write_starting_commit

ODD = os.fsdecode(b"caf\xe9 au lait.txt")
FILES = {
    "a.py": "a = 1\n",
    "pkg/b.py": "b = 1\n",
    ".gitignore": "build/\n",
    ".gitattributes": "* text=auto eol=lf\nsecret.txt export-ignore\n",
    "secret.txt": "kept\n",
    "link": Path("a.py"),
    ODD: b"\xff\x00",
    "AGENTS.md": "old\n",
    "probes/gate.yml": "format: 1\n",
    "probes/rules.yml": "format: 1\n",
}


@pytest.fixture
def start(project, tmp_path):
    commit = project.commit(FILES)
    write_starting_commit(Repo.find(project.root), commit, ("AGENTS.md",), tmp_path / "start")
    return StartingRepo(tmp_path / "start")


def after(start, script, installed=(), wanted=()):
    tree = start.folder.with_name("tree")
    start.copy_to(tree)
    subprocess.run(["sh", "-ec", script], cwd=tree, check=True, capture_output=True)
    return start.change_in(tree, installed, wanted)


def snapshot(folder):
    paths = (path for path in folder.rglob("*") if ".git" not in path.relative_to(folder).parts)
    return {str(path.relative_to(folder)): file for path in paths if (file := read_file(path))}


def test_the_start_is_a_clean_new_repository_without_corpus_or_shelf(start):
    hidden = {"AGENTS.md", "probes/gate.yml", "probes/rules.yml"}
    assert snapshot(start.folder).keys() == FILES.keys() - hidden
    git = Repo.scratch(start.folder)
    assert git.text("rev-list", "--all", "--count") == "1"
    assert git.text("status", "--porcelain") == ""


def test_later_objects_cannot_be_read_even_by_hash(project, start):
    project.commit({"a.py": "the fix\n"})
    with pytest.raises(CannotJudge):
        Repo.scratch(start.folder).run("cat-file", "-p", project.git("rev-parse", "HEAD:a.py"))


@pytest.mark.parametrize(
    "git",
    [
        "true",
        "git add -A",
        "git checkout -b other; git add -A; git commit -m work",
        "git update-index --assume-unchanged a.py; echo new.py > .git/info/exclude",
        "rm -rf .git",
    ],
)
def test_the_change_is_the_same_whatever_the_agent_did_with_git(start, git):
    change = after(start, f"echo 'a = 2' > a.py; echo n > new.py; rm pkg/b.py; {git}")
    assert change == {"a.py": File(b"a = 2\n"), "new.py": File(b"n\n"), "pkg/b.py": None}


def test_an_edit_that_keeps_size_and_time_is_seen(start):
    script = "cp -p a.py ../old; echo 'a = 2' > a.py; touch -r ../old a.py"
    assert after(start, script) == {"a.py": File(b"a = 2\n")}


def test_by_products_and_what_the_environment_put_there_are_not_the_agents_work(start):
    script = """
        mkdir build __pycache__ env2 node_modules; touch build/x __pycache__/a.pyc node_modules/y
        touch env2/pyvenv.cfg env2/lib.py _version.py
    """
    assert after(start, script, installed={"_version.py"}) == {}


def test_every_kind_of_change_replays_exactly(start, tmp_path):
    change = after(
        start,
        r"""
        printf 'x\r\ny' > crlf.txt; printf '\000\377' > blob.bin; chmod +x a.py
        mv secret.txt moved.txt; ln -sfn ./pkg/ link; rm -r pkg; echo file > pkg
        rm caf* .gitattributes; mkdir .gitattributes; touch .gitattributes/x
        mkdir -p nested/deep; git init nested; echo n > nested/deep/n.py; mkfifo pipe
        """,
    )
    assert change["a.py"].mode == EXECUTABLE
    assert change["link"] == File(b"./pkg/", SYMLINK)
    start.copy_to(tmp_path / "replay")
    write_files(change, tmp_path / "replay")
    assert snapshot(tmp_path / "replay") == snapshot(tmp_path / "tree")
    assert b"+kept" in start.diff(change, tmp_path)


def test_links_never_lead_to_files_of_the_machine(start, tmp_path):
    (tmp_path / "outside").mkdir()
    (tmp_path / "outside/b.py").write_text("private")
    change = after(start, f"rm -r pkg; ln -s {tmp_path}/outside pkg; ln -s pkg/b.py peek")
    assert change["pkg/b.py"] is None
    assert b"private" not in start.diff(change, tmp_path)
    write_files({"pkg/b.py": None}, tmp_path / "tree")
    write_files({"pkg/b.py": File(b"new")}, tmp_path / "tree")
    assert (tmp_path / "outside/b.py").read_text() == "private"


def test_a_path_that_leaves_the_tree_is_refused(tmp_path):
    for path in ("../x", "/x", ".git/hooks/pre-commit"):
        with pytest.raises(CannotJudge, match="out of the tree"):
            write_files({path: File(b"")}, tmp_path)


def test_the_users_git_settings_and_hook_variables_change_nothing(project, tmp_path, monkeypatch):
    commit = project.commit({"a.txt": b"x\ny\n"})
    repo = Repo.find(project.root)
    settings = tmp_path / "gitconfig"
    settings.write_text(
        "[core]\nautocrlf=true\n[color]\nui=always\n[diff]\nnoprefix=true\nexternal=false\n"
        "[commit]\ngpgsign=true\n[gpg]\nprogram=false\n"
    )
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(settings))
    monkeypatch.setenv("GIT_DIR", str(project.root / ".git"))
    monkeypatch.setenv("GIT_INDEX_FILE", str(project.root / ".git/index"))
    write_starting_commit(repo, commit, (), tmp_path / "start")
    start = StartingRepo(tmp_path / "start")
    assert start.original("a.txt") == File(b"x\ny\n")
    diff = start.diff({"a.txt": File(b"x\nz\n")}, tmp_path)
    assert diff.endswith(b"--- a/a.txt\n+++ b/a.txt\n@@ -1,2 +1,2 @@\n x\n-y\n+z\n")
    assert project.git("rev-parse", "HEAD") == commit


def test_a_huge_new_file_is_left_out(start):
    assert after(start, "truncate -s 1G dump; echo n > new.py").keys() == {"new.py"}


def test_a_file_that_outgrew_the_limit_counts_as_deleted_without_being_read(start):
    change = after(start, "truncate -s 3G a.py; echo n > pkg/b.py")
    assert change == {"a.py": None, "pkg/b.py": File(b"n\n")}


def test_a_dump_of_files_does_not_crowd_out_the_agents_work(start, monkeypatch):
    monkeypatch.setattr(start_module, "MOST_NEW_FILES", 3)
    script = "for n in 1 2 3; do mkdir -p deps/$n; touch deps/$n/x; done; touch pkg/new.py z.py"
    assert after(start, script).keys() == {"pkg/new.py", "z.py", "deps/1/x"}


def test_a_file_that_the_reference_adds_counts_though_git_ignores_it(start):
    script = "mkdir build; echo n > build/tool.py; touch build/junk"
    assert after(start, script, wanted={"build/tool.py", "other.py"}).keys() == {"build/tool.py"}


@pytest.mark.parametrize(
    "mess",
    [
        "mkfifo pkg/.gitignore",
        "mkdir -p x/.git/objects x/.git/refs; mkfifo x/.git/HEAD",
        "mkdir .GIT; touch .GIT/x",
        "chmod 0 pkg/new.py a.py pkg .",
        "for n in $(seq 25); do d=$(printf %0200d 0); mkdir $d; cd -P $d; done; touch deep",
    ],
)
def test_no_mess_keeps_the_change_from_being_taken(start, tmp_path, mess):
    change = after(start, f"echo n > pkg/new.py; {mess}")
    assert change == {"pkg/new.py": File(b"n\n")}
    assert b"+n" in start.diff(change, tmp_path)


@pytest.mark.parametrize("then", ["true", "ln -s start tree"])
def test_a_deleted_workspace_is_a_change_like_any_other(start, then):
    change = after(start, f"cd ..; rm -rf tree; {then}")
    assert change == dict.fromkeys(snapshot(start.folder))


@pytest.mark.parametrize("git", ["git add -f build/a.py", "git add -Af; git commit -qm Fix"])
def test_an_ignored_file_counts_once_the_agent_adds_it_to_git(start, git):
    made = "mkdir build __pycache__; touch build/a.py __pycache__/a.pyc"
    assert after(start, f"{made}; {git}; touch build/b.py").keys() == {"build/a.py"}


@pytest.mark.parametrize("damage", ["echo x > .git/index", "rm .git/index; mkfifo .git/index"])
def test_a_damaged_index_loses_no_edit(start, damage):
    assert after(start, f"touch new.py; {damage}").keys() == {"new.py"}
