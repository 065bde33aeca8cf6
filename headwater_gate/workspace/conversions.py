"""The files that git changes as it checks them out, because .gitattributes tells it to.

Only the repository's attributes count. The user's settings and filters are left out, so that every
machine tests the same bytes.
"""

import os
import re
import shutil
import tempfile
from functools import lru_cache
from pathlib import Path

from headwater_gate.base.git import EXECUTABLE, REGULAR, Repo

_CONVERTING = re.compile(rb"\beol=crlf|\sident\b|working-tree-encoding=")
_ATTRIBUTES = ("eol", "ident", "working-tree-encoding")
_LEFT_AS_STORED = (b"unspecified", b"unset", b"lf")


@lru_cache(maxsize=16)
def converted_files(repo: Repo, commit: str) -> dict[str, bytes]:
    """The content, in a checkout, of each file that has an attribute which may change it."""
    entries = repo.entries(commit)
    rules = [entry.oid for path, entry in entries.items() if path.endswith(".gitattributes")]
    if not any(map(_CONVERTING.search, repo.blobs(rules).values())):
        return {}
    files = [path for path, entry in entries.items() if entry.mode in (REGULAR, EXECUTABLE)]
    with tempfile.TemporaryDirectory() as folder:
        checkout = _empty_checkout(repo, Path(folder))
        checkout.run("read-tree", commit)
        paths = _with_converting_attribute(checkout, files)
        checkout.run("checkout-index", "-z", "--stdin", stdin=_listed(paths))
        return {path: (checkout.root / path).read_bytes() for path in paths}


def _empty_checkout(repo: Repo, folder: Path) -> Repo:
    """A repository with the objects and attributes of `repo`, and none of its settings."""
    checkout, source = Repo.scratch(folder), repo.shared_folder().absolute()
    hashing = repo.text("rev-parse", "--show-object-format")
    checkout.run("init", "-q", "--template=", f"--object-format={hashing}")
    (folder / ".git/objects/info/alternates").write_bytes(os.fsencode(source / "objects"))
    if (source / "info/attributes").is_file():
        (folder / ".git/info").mkdir()
        shutil.copyfile(source / "info/attributes", folder / ".git/info/attributes")
    return checkout


def _with_converting_attribute(checkout: Repo, paths: list[str]) -> list[str]:
    query = ("check-attr", "--cached", "-z", "--stdin", *_ATTRIBUTES)
    fields = checkout.run(*query, stdin=_listed(paths)).split(b"\0")
    values = zip(fields[::3], fields[2::3], strict=False)
    return sorted({os.fsdecode(path) for path, value in values if value not in _LEFT_AS_STORED})


def _listed(paths: list[str]) -> bytes:
    return b"".join(os.fsencode(path) + b"\0" for path in paths)
