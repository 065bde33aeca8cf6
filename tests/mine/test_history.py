"""Which pull requests a history holds, as a dry run lists them."""

import os
import shutil
from pathlib import Path
from typing import get_args

import pytest

from headwater_gate.base.git import Repo
from headwater_gate.mine.mining import mine
from headwater_gate.mine.result import FilterCode, RedGreenCode
from headwater_gate.mine.validation import ValidationStatus
from tests.support.repos import Project

GATE = "format: 1\nversion: 1\ncorpus: [AGENTS.md]\n"


@pytest.fixture
def shop(project):
    project.commit({"probes/gate.yml": GATE, "src/shop.py": "", "tests/test_shop.py": ""})
    return project


def change(name):
    return {f"src/{name}.py": f"{name} = 1\n", f"tests/test_{name}.py": f"assert {name}\n"}


def listed(project, **options):
    return [found.as_json() for found in mine(Repo.find(project.root), dry_run=True, **options)]


def fates(project, **options):
    rows = listed(project, **options)
    return {row["pr"]: (row["reason"] or row["status"]).partition(":")[0] for row in rows}


def branch(project, name, *commits, start="main"):
    project.git("checkout", "-qb", name, start)
    made = [project.commit(files, message) for files, message in commits]
    project.git("checkout", "-q", "main")
    return made


def merge(project, name, message, into="main"):
    project.git("checkout", "-q", into)
    project.git("merge", "-q", "--no-ff", "-m", message, name)
    made = project.git("rev-parse", "HEAD")
    project.git("checkout", "-q", "main")
    return made


def test_the_base_is_the_tree_just_before_the_merge_or_squash(shop):
    branch(shop, "a", (change("a"), "Add a (#900)"), ({"src/a.py": "a = 2\n"}, "More"))
    before = shop.commit({"src/other.py": "x = 1\n"}, "Meanwhile")
    merged = merge(shop, "a", "Merge pull request #1 from fork/a\n\nAdd a")
    squashed = shop.commit(change("b"), "Add b (#2)")
    rows = listed(shop)
    assert [(row["pr"], row["base"], row["merge"]) for row in rows] == [
        (2, merged, squashed),
        (1, before, merged),
    ]
    assert (rows[1]["test_files"], rows[1]["source_files"]) == (["tests/test_a.py"], ["src/a.py"])
    assert shop.git("status", "--porcelain") == ""


@pytest.mark.parametrize(
    "message",
    [
        "Add a (#7)",
        "Merge pull request 'Add a' (#7) from a into main",
        "Merged in a (pull request #7)\n\nAdd a",
        "Merged PR 7: Add a",
        "Merge branch 'a' into 'main'\n\nAdd a\n\nSee merge request shop/shop!7",
        "Merge pull request #7 from fork/main",
    ],
)
def test_each_merge_button_gives_number_and_title(shop, message):
    branch(shop, "a", (change("a"), "Add a"))
    merge(shop, "a", message)
    [found] = mine(Repo.find(shop.root), dry_run=True)
    assert (found.pr, found.status, found.change.title) == (7, "candidate", "Add a")


@pytest.mark.parametrize(
    "message",
    [
        "Merge branch 'stable'",
        "Merge stable into main (#9)",
        "Merge pull request #9 from shop/stable",
    ],
)
@pytest.mark.parametrize("squash", [True, False])
def test_pull_requests_that_came_through_another_branch_count_once(shop, message, squash):
    start = shop.git("rev-parse", "HEAD")
    if squash:
        branch(shop, "stable", (change("a"), "Add a (#1)"))
    else:
        branch(shop, "stable")
        branch(shop, "a", (change("a"), "Add a"))
        merge(shop, "a", "Add a (#1)", into="stable")
    shop.commit(change("b"), "Add b (#2)")
    merge(shop, "stable", message)
    carrier = {9: "branch-merge"} if "#9" in message else {}
    assert fates(shop) == {1: "candidate", 2: "candidate", **carrier}
    assert listed(shop, prs=[1])[0]["base"] == start


@pytest.mark.parametrize(
    ("title", "fate"),
    [
        ("Merge from develop", "branch-merge"),
        ("chore: merge `2.x` into `main`", "branch-merge"),
        ("Merge options of the same name", "candidate"),
        ("Revert to the default when empty", "candidate"),
    ],
)
def test_a_squash_is_judged_by_its_whole_title(shop, title, fate):
    shop.commit(change("a"), f"{title} (#1)")
    assert fates(shop) == {1: fate}


def test_a_pull_request_that_merged_main_into_itself_is_still_one_change(shop):
    branch(shop, "a", (change("a"), "Add a"))
    shop.merge_pr(1, "Add b", change("b"))
    merge(shop, "main", "Merge branch 'main' into a", into="a")
    merge(shop, "a", "Merge pull request #2 from fork/a\n\nAdd a")
    assert fates(shop) == {1: "candidate", 2: "candidate"}
    assert listed(shop)[0]["source_files"] == ["src/a.py"]


def test_commits_in_a_row_with_one_number_are_one_change(shop):
    start = shop.git("rev-parse", "HEAD")
    shop.commit({"src/a.py": "a = 1\n"}, "Add a (#1)")
    shop.commit({"tests/test_a.py": "assert a\n"}, "Test a (#1)")
    [row] = listed(shop)
    assert (row["base"], row["status"]) == (start, "candidate")


@pytest.mark.parametrize(
    "message",
    [
        'Revert "Add a (#1)" (#2)\n\nThis reverts commit {}.',
        'Revert "Add a" (#2)',
        "revert: it broke the build (#2)\n\nReverts shop/shop#1",
    ],
)
def test_a_reverted_change_is_dropped_and_its_second_merge_kept(shop, message):
    first = shop.commit(change("a"), "Add a (#1)")
    shop.commit(dict.fromkeys(change("a")), message.format(first))
    shop.commit(change("a"), "Add a (#3)")
    assert fates(shop) == {1: "reverted", 2: "revert", 3: "candidate"}


def test_a_revert_may_come_with_a_conventional_type(shop):
    shop.commit(change("a"), "fix: add a (#1)")
    shop.commit(dict.fromkeys(change("a")), 'fix(core): Revert "fix: add a (#1)" (#2)')
    shop.commit(change("b"), "fix: revert to the default when empty (#3)")
    assert fates(shop) == {1: "reverted", 2: "revert", 3: "candidate"}


def test_a_reverted_revert_leaves_the_original(shop):
    first = shop.commit(change("a"), "Add a (#1)")
    undo = shop.commit(
        dict.fromkeys(change("a")), f'Revert "Add a" (#2)\n\nThis reverts commit {first}.'
    )
    shop.commit(change("a"), f'Reapply "Add a" (#3)\n\nThis reverts commit {undo}.')
    assert fates(shop) == {1: "candidate", 2: "revert", 3: "revert"}


@pytest.mark.parametrize(
    ("fix", "message"),
    [("a = 1\n", "Also on stable (#2)"), ("a = 1  # older\n", "[1.x] Add a (#1) (#2)")],
)
def test_a_backport_is_a_duplicate(shop, monkeypatch, fix, message):
    branch(shop, "stable")
    shop.commit(change("a"), "Add a (#1)")
    shop.git("checkout", "-q", "stable")
    monkeypatch.setenv("GIT_COMMITTER_DATE", "2099-01-01T00:00:00Z")
    shop.commit(change("a") | {"src/a.py": fix}, message)
    shop.git("checkout", "-q", "main")
    shop.git("merge", "-q", "-s", "ours", "-m", "Merge branch 'stable'", "stable")
    assert fates(shop) == {1: "candidate", 2: "duplicate"}


def test_fixes_of_the_same_size_are_no_duplicates(shop):
    for number in (1, 2, 3):
        files = {"src/shop.py": f"x = {number}\n", "tests/test_shop.py": f"assert {number}\n"}
        shop.commit(files, f"Change x (#{number})")
    assert set(fates(shop).values()) == {"candidate"}


def test_every_dropped_pull_request_has_a_reason(shop):
    shop.commit({"README.md": "Hello", "tests/test_shop.py": "pass\n"}, "Docs (#1)")
    shop.commit({"src/shop.py": "x = 1\n"}, "Untested (#2)")
    shop.commit({"src/shop.py": "x = 2\n", "tests/test_shop.py": None}, "Drop a test (#3)")
    shop.commit({"src/lib.rs": "#[test]\nfn works() {}\n"}, "Rust (#4)")
    shop.commit({"src/lib.rs": "#[test]\nfn works() {}\nfn other() {}\n"}, "Rust (#5)")
    shop.commit({f"src/m{n}.py": "x = 1\n" for n in range(51)} | change("a"), "Huge (#6)")
    assert fates(shop, prs=range(1, 8)) == {
        1: "no-source",
        2: "no-tests",
        3: "no-tests",
        4: "inline-tests",
        5: "no-tests",
        6: "too-large",
        7: "not-found",
    }


def test_instruction_files_and_probes_are_neither_test_nor_source(shop):
    extra = {"tests/AGENTS.md": "Be nice", "probes/tests/test_x.py": "", "probes/x.py": ""}
    shop.commit(change("a") | extra, "Add a (#1)")
    [row] = listed(shop)
    assert (row["test_files"], row["source_files"]) == (["tests/test_a.py"], ["src/a.py"])


def test_odd_path_bytes_survive(shop):
    odd = os.fsdecode(b"tests/data/caf\xe9 \n:1.txt")
    shop.commit({"src/café au lait.py": "x = 1\n", odd: "data"}, "Odd (#1)")
    [row] = shop.gate_json("mine", "--dry-run")["pull_requests"]
    assert (row["test_files"], row["source_files"]) == ([odd], ["src/café au lait.py"])


def test_limit_counts_candidates_from_the_newest(shop):
    for number in (1, 2, 3):
        shop.commit(change(f"m{number}"), f"Add (#{number})")
    shop.commit({"README.md": "Hello"}, "Docs (#4)")
    assert fates(shop, limit=2) == {4: "no-source", 3: "candidate", 2: "candidate"}


def test_commits_without_numbers_are_taken_on_request(shop):
    branch(shop, "a", ({"src/a.py": "a = 1\n"}, "Add a"), (change("a"), "Test a"))
    merged = merge(shop, "a", "Merge branch 'a'")
    plain = shop.commit(change("b"), "Add b")
    assert "mine --commits" in shop.gate("mine", "--dry-run").stderr
    rows = listed(shop, commits=True)
    assert [(row["pr"], row["merge"], row["status"]) for row in rows] == [
        (None, plain, "candidate"),
        (None, merged, "candidate"),
    ]


def test_a_shallow_clone_is_refused_with_the_remedy(shop, tmp_path):
    shop.commit(change("a"), "Add a (#1)")
    shop.git("clone", "-q", "--depth=1", shop.root.as_uri(), tmp_path / "shallow")
    assert "git fetch --unshallow" in Project(tmp_path / "shallow").gate("mine", code=3).stderr


def test_thousands_of_commits_take_a_few_children_and_open_files(shop, tmp_path):
    def commit(number):
        message = f"Change (#{number})"
        files = "".join(
            f"M 644 inline {path}\ndata {len(str(number))}\n{number}\n"
            for path in ("src/shop.py", "tests/test_shop.py")
        )
        parent = "from refs/heads/main^0\n" if number == 1 else ""
        return (
            f"commit refs/heads/main\ncommitter T <t@example.invalid> {2 * 10**9 + number} +0000\n"
            f"data {len(message)}\n{message}\n{parent}{files}"
        )

    Repo.find(shop.root).run("fast-import", stdin="".join(map(commit, range(1, 2001))).encode())
    spy = tmp_path / "bin/git"
    spy.parent.mkdir()
    spy.write_text(f'#!/bin/sh\necho >> {tmp_path}/calls\nexec {shutil.which("git")} "$@"\n')
    spy.chmod(0o755)
    options = {
        "env": {"PATH": f"{spy.parent}:{os.environ['PATH']}"},
        "prefix": ("sh", "-c", 'ulimit -n 64; exec "$@"', "sh"),
    }
    rows = shop.gate_json("mine", "--dry-run", **options)["pull_requests"]
    assert [row["pr"] for row in rows if row["status"] == "candidate"] == list(range(2000, 0, -1))
    assert len((tmp_path / "calls").read_text()) < 20
    assert len(listed(shop, limit=700)) == 700


def test_the_manual_explains_every_reason_and_status():
    manual = (Path(__file__).parents[2] / "docs/reference/mining.md").read_text("utf-8")
    names = [
        name for kind in (FilterCode, RedGreenCode, ValidationStatus) for name in get_args(kind)
    ]
    assert [name for name in names if f"\n| `{name}` |" not in manual] == []
