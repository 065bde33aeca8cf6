"""Which files differ between two commits, or between a commit and the index.

The commit hook imports this module: keep its imports light.
"""

import codecs
from functools import cache

from headwater_gate.base.errors import CannotJudge
from headwater_gate.base.git import Entry, Repo, nul_fields

# Some editors commit with literal pathspecs, and a hook inherits that setting.
ALLOW_PATHSPEC_MAGIC = {"GIT_LITERAL_PATHSPECS": "0"}


def changed_entries(repo: Repo, old: str, new: str | None, *pathspecs: str) -> dict[str, Entry]:
    """Return each path that differs, with its entry in `new`. None stands for the index."""
    if new:
        command = ["diff-tree", "-r", "-z", old, new]
    else:
        # A file that `git add -N` only announced will not be committed.
        command = ["diff-index", "--cached", "--ita-invisible-in-index", "-z", old]
    fields = nul_fields(repo.run(*command, "--", *pathspecs, env=ALLOW_PATHSPEC_MAGIC))
    entries = {}
    for record, path in zip(fields[::2], fields[1::2], strict=True):
        _, mode, _, oid, status = record.split()
        if status == "U":
            raise CannotJudge("this file has a conflict", "resolve it and `git add` it", file=path)
        entries[path] = Entry(mode, oid)
    return entries


def all_entries(repo: Repo, commit: str | None, *pathspecs: str) -> dict[str, Entry]:
    """Return the files of a commit or of the index. Unlike `ls-tree`, this takes any pathspec."""
    return changed_entries(repo, empty_tree(repo), commit, *pathspecs)


@cache
def empty_tree(repo: Repo) -> str:
    """Return the hash of the tree with no files, which depends on the repository's hash format."""
    return repo.text("hash-object", "-t", "tree", "--stdin")


def path_in_header(header: str) -> str:
    """Return the path in a diff's `--- a/PATH` or `+++ b/PATH`."""
    name = header[len("+++ ") :].removesuffix("\t")
    if name.startswith('"'):
        # git quotes an unusual name as C does, with an escape for each byte beyond ASCII.
        escaped = codecs.decode(name[1:-1].encode(), "unicode_escape")
        name = escaped.encode("latin-1").decode(errors="replace")
    return name[len("b/") :] if name.startswith(("a/", "b/")) else name
