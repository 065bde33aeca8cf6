"""Find the files whose Python doctests a project runs."""

import re
from functools import lru_cache

from headwater_gate.environments.commit_files import CommitFiles
from headwater_gate.models.config import TestSettings
from headwater_gate.workspace.classify_paths import is_test, is_tooling

DOCUMENTS = (".rst", ".md", ".txt")
_CONFIGS = (
    *("pytest.ini", "pytest.toml", "pyproject.toml", "setup.cfg", "tox.ini", "noxfile.py"),
    *("Makefile", "/.github/workflows/*"),
)
_EXAMPLE = re.compile(r"^\s*>>> ", re.MULTILINE)


@lru_cache(maxsize=16)
def doctest_files(project: CommitFiles) -> frozenset[str]:
    """Modules and documents with examples. Where the project never runs these, they are prose."""
    config = "\n".join(map(project.text, project.matching(_CONFIGS)))
    suffixes = []
    if re.search(r"--doctest-modules|-m doctest", config):
        suffixes.append(".py")
    if re.search(r"--doctest-glob|-m doctest", config):
        suffixes += [suffix for suffix in DOCUMENTS if suffix in config]
    if not suffixes:
        return frozenset()
    named_like_test = is_test(TestSettings())
    files = set()
    for path in project.mentioning([">>>"]):
        # Importing a script to look for its examples would run it.
        is_script = path.endswith(".py") and is_tooling(path, project.entries)
        if path.endswith(tuple(suffixes)) and not (named_like_test(path) or is_script):
            files.add(path)
    return frozenset(path for path in files if _EXAMPLE.search(project.text(path)))
