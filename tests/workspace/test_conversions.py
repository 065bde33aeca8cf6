"""Trees hold the bytes that a checkout would."""

from headwater_gate.base.git import Repo
from headwater_gate.workspace.trees import write_starting_commit


def test_a_tree_is_the_same_as_a_fresh_clone(project, tmp_path):
    project.write({"data/wide.txt": "é\n".encode("utf-16-le")})
    commit = project.commit(
        {
            ".gitattributes": "*.bat text eol=crlf\n*.c ident\n",
            "data/.gitattributes": "wide.txt working-tree-encoding=UTF-16LE\nkept.bat -text\n",
            "run.bat": "a\nb\n",
            "data/kept.bat": "a\n",
            "main.c": "$Id$\n",
            "plain.txt": "a\n",
        }
    )
    project.git("clone", "-q", ".", str(tmp_path / "clone"))
    project.git("config", "core.autocrlf", "true")  # The user's own setting must not count.
    paths = write_starting_commit(Repo.find(project.root), commit, (), tmp_path / "tree")
    assert (tmp_path / "tree/run.bat").read_bytes() == b"a\r\nb\r\n"
    for path in paths:
        assert (tmp_path / "tree" / path).read_bytes() == (tmp_path / "clone" / path).read_bytes()
