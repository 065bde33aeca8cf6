import pytest

from headwater_gate.base.git import Repo
from headwater_gate.mine.questions.mining import mine_questions
from headwater_gate.probe_files.load import load_probe
from tests.support.mining import TITLE, mined, probe_of, squash, start_shop


@pytest.fixture
def shop(project):
    squash(start_shop(project), 1)
    mined(project)
    return project


def reword(shop, files=(), forget=True):
    """Replace the pull request's commit, and commit the probe after it."""
    shop.write(dict(files))
    shop.git("commit", "-qa", "--amend", "-m", f"Reworded: {TITLE} (#1)")
    merge = shop.git("rev-parse", "HEAD")
    shop.commit()
    if forget:
        shop.git("reflog", "expire", "--expire=now", "--all")
        shop.git("gc", "-q", "--prune=now")
    return merge


@pytest.mark.parametrize("forget", [True, False])
def test_a_probe_follows_its_trees_to_new_commits(shop, forget):
    merge = reword(shop, forget=forget)
    mined(shop, dry_run=True)
    assert probe_of(shop, 1).version == 1
    for _ in range(2):
        assert mined(shop)[1].status == "valid"
        assert (probe_of(shop, 1).reference, probe_of(shop, 1).version) == (merge, 2)
    shop.git("add", "-A")
    shop.gate("guard")


def test_a_probe_whose_trees_are_gone_is_not_called_valid(shop):
    reword(shop, {"src/shop.py": "total = 2\n"})
    outcome = mined(shop)[1]
    [row] = shop.gate_json("list")["probes"]
    assert (outcome.status, row["status"]) == ("skipped", "gone")
    assert outcome.reason == row["reason"] and outcome.reason.startswith("commits-gone")


@pytest.mark.parametrize(("files", "status"), [({}, "valid"), ({"a.py": "import b"}, "skipped")])
def test_a_question_follows_its_tree_or_is_not_called_valid(project, files, status):
    users = {f"src/user_{n}.py": "from shop import tax_rate\n" for n in range(3)}
    start_shop(project).commit({"src/shop.py": "tax_rate = 1\n", "a.py": "", **users})
    repo = Repo.find(project.root)
    mine_questions(repo, "located", 1, dry_run=False)
    reword(project, files)
    [result] = mine_questions(repo, "located", 1, dry_run=False)
    assert result.status == status
    assert (load_probe(project.root, result.probe).version == 2) == (status == "valid")
