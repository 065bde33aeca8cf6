import pytest

from headwater_gate.base.git import SYMLINK
from headwater_gate.models.transcript import Call, Transcript
from headwater_gate.run.diff_facts import through_links, with_diff_facts
from headwater_gate.workspace.starting_repo import StartingRepo
from headwater_gate.workspace.trees import File, write_files
from tests.support.verifying import change

CITATION = "# See ADR-7\n"
OLD = f"{CITATION}one = 1\n"


@pytest.fixture
def start(tmp_path):
    links = {"GUIDE.md": "manual/a.md", "manual": "docs", "out": "/etc", "loop": "loop"}
    write_files(change({"a.py": OLD, "docs/a.md": "A"}), tmp_path)
    write_files({path: File(to.encode(), SYMLINK) for path, to in links.items()}, tmp_path)
    return StartingRepo(tmp_path)


@pytest.mark.parametrize(
    ("files", "citing"),
    [
        ({"a.py": f"{OLD}{CITATION}two = 2\n"}, ["a.py"]),
        ({"b.py": f"{CITATION}two = 2\n"}, ["b.py"]),
        ({"a.py": f"one = 1\n    {CITATION}"}, []),
        ({"a.py": None, "b.py": f"{OLD}two = 2\n"}, []),
        ({"a.py": "", "b.py": CITATION, "c.py": CITATION}, ["c.py"]),
        ({"a.py": f"{OLD}two = 2\n", "a.py.bak": OLD}, []),
        ({"a.py": None, "b.py": OLD, "c.py": f"{CITATION}two = 2\n"}, ["c.py"]),
        ({"b.bin": f"\0{CITATION}"}, []),
    ],
    ids=["repeated", "new", "indented", "renamed", "moved", "backup", "beside a rename", "binary"],
)
def test_which_lines_are_added(start, files, citing):
    found = with_diff_facts(Transcript(), start, change(files)).produced
    assert found.keys() == files.keys()
    assert [path for path, words in found.items() if "ADR-7" in words] == citing


@pytest.mark.parametrize("name", ["GUIDE.md", "manual/a.md", "docs/a.md"])
def test_a_read_counts_for_the_target_and_for_no_other_link(start, name):
    calls = [Call(1, "Read", read=(name,)), Call(2, "Bash", read=("out/x",), opaque=(name,))]
    read, unsure = through_links(calls, start.links)
    assert set(read.read) == set(unsure.opaque) == {name, "docs/a.md"}
    assert unsure.read == ("out/x",)
