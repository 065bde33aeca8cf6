"""Which paths are tests, which are code, and which are neither. By whole path parts."""

import fnmatch
import re
from collections.abc import Callable, Iterable
from functools import cache

from headwater_gate.base.patterns import matcher
from headwater_gate.base.settings import TestSettings

# `name/` is a folder anywhere, `/name/` one at the top, and the rest are files.
_TESTS = """
    [Tt]est/ [Tt]ests/ /testing/ unittests/ unit_tests/ integration_tests/ e2e/ testsuite/
    testdata/ test_data/ test-data/ __tests__/ __snapshots__/ __mocks__/ __fixtures__/ *.snap
    test_*.py *_test.py *_tests.py tests.py conftest.py *_test.go *_spec.rb *_test.rb
    tests.rs *_test.rs *_tests.rs test.js test.[cm]js test.ts
    *.test.[jt]s *.test.[jt]sx *.test.[cm][jt]s *.spec.[jt]s *.spec.[jt]sx *.spec.[cm][jt]s
    *_test.[jt]s *.test-d.ts
"""
_NEITHER = """
    .* .*/ /doc/ /docs/ /examples/ /changelog.d/ /changes/ /news/ *.md *.mdx *.rst *.adoc
    README README.txt CHANGES CHANGES.txt CHANGELOG CHANGELOG.txt AUTHORS AUTHORS.txt NEWS NOTICE
    LICENSE LICENSE.txt LICENSE-* COPYING CODEOWNERS mkdocs.yml
    *.lock *-lock.json *-lock.yaml go.sum go.mod Cargo.toml package.json pyproject.toml
    setup.cfg tox.ini pytest.ini requirements*.txt /requirements/
"""


@cache
def _usual(patterns: str) -> Callable[[str], bool]:
    """Quicker than a gitignore matcher, since mining asks about every path of a long history."""
    words = patterns.split()
    top = tuple(word[1:] for word in words if word.startswith("/"))
    folder, file = (
        re.compile("|".join(map(fnmatch.translate, names))).match
        for names in (
            [word[:-1] for word in words if word.endswith("/") and not word.startswith("/")],
            [word for word in words if not word.endswith("/")],
        )
    )

    def matches(path: str) -> bool:
        *folders, name = path.split("/")
        return path.startswith(top) or bool(file(name)) or any(map(folder, folders))

    return matches


def is_test(settings: TestSettings) -> Callable[[str], bool]:
    """The user's patterns have the last word, also on a file inside a usual test folder."""
    usual = _usual(_TESTS)
    if not settings.paths:
        return usual
    own = matcher(settings.paths)
    named = matcher(tuple(pattern.removeprefix("!") for pattern in settings.paths))
    return lambda path: own(path) if named(path) else usual(path)


def split_paths(
    paths: Iterable[str], settings: TestSettings
) -> tuple[list[str], list[str], list[str]]:
    """Test files and test data; code; documents, manifests and the like."""
    test = is_test(settings)
    neither = _usual(_NEITHER)
    marked_source = matcher(tuple(p[1:] for p in settings.paths if p.startswith("!")))
    tests: list[str] = []
    sources: list[str] = []
    other: list[str] = []
    for path in sorted(set(paths)):
        if test(path):
            tests.append(path)
        else:
            (other if neither(path) and not marked_source(path) else sources).append(path)
    return tests, sources, other
