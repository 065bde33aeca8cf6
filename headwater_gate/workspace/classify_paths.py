"""What a path's name says about it, by whole parts. `usage` weighs that against the code."""

import fnmatch
import re
from collections.abc import Callable, Iterable
from functools import cache

from headwater_gate.base.patterns import matcher
from headwater_gate.models.config import TestSettings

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
"""
_MANIFESTS = """
    *.lock *-lock.json *-lock.yaml go.sum go.mod Cargo.toml package.json pyproject.toml
    setup.cfg tox.ini pytest.ini requirements*.txt /requirements/
"""
_CODE = """
    *.py *.pyi *.pyx *.pxd *.[jt]s *.[jt]sx *.[cm][jt]s *.vue *.svelte *.go *.rs *.[chs] *.cc
    *.[ch]pp *.cs *.java *.kt *.scala *.swift *.m *.zig *.rb *.php *.pl *.lua *.ex *.exs *.dart
    *.sh *.bash *.ps1 bin/ Makefile
"""
# Code in these folders may be a test's input, and not a part of the product.
_SAMPLES = """
    fixture/ fixtures/ golden/ goldens/ expected/ snapshots/ cases/ testcases/ test_cases/ samples/
    testdata/ test_data/ test-data/ __fixtures__/
"""
_EXPECTED = "*golden* *expected* *fixture* *snapshot* *cases* *vectors* test*"
_FOR_USERS = """
    /doc/ /docs/ README* py.typed *.schema.json schemas/ migrations/ config/ configs/
"""
_RUNNERS_OWN = """
    conftest.py sitecustomize.py usercustomize.py pytest.py /pytest/ /_pytest/ pluggy.py /pluggy/
    iniconfig.py *_test.go node_modules/
"""
# Code that serves the project's development, and so may load tests without being the product.
_TOOLING = """
    /scripts/ /tools/ /bench/ /benches/ /benchmark/ /benchmarks/ setup.py noxfile.py tasks.py
    run_tests.* runtests.* run-tests.* *.config.* *.conf.* *.stories.* *.bench.* Makefile
"""


@cache
def _usual(patterns: str) -> Callable[[str], bool]:
    """Quicker than a gitignore matcher, since mining asks about every path of a long history."""
    words = patterns.split()
    top = tuple(word[1:] for word in words if word.startswith("/"))
    folder, file = (
        re.compile("|".join(map(fnmatch.translate, names)) or "(?!)").match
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
    named = is_marked(settings)
    return lambda path: own(path) if named(path) else usual(path)


def is_marked(settings: TestSettings) -> Callable[[str], bool]:
    """Whether `tests.paths` says what a path is, either way."""
    return matcher(tuple(pattern.removeprefix("!") for pattern in settings.paths))


def is_manifest(path: str) -> bool:
    return _usual(_MANIFESTS)(path)


def is_neither(path: str) -> bool:
    """A document, a manifest or the like."""
    return _usual(_NEITHER)(path) or is_manifest(path)


def is_code(path: str) -> bool:
    return _usual(_CODE)(path)


def is_sample(path: str) -> bool:
    return _usual(_SAMPLES)(path)


def is_tooling(path: str) -> bool:
    return _usual(_TOOLING)(path) or is_neither(path)


def runner_loads(path: str) -> bool:
    """A runner loads these by their name, whoever else imports them."""
    return _usual(_RUNNERS_OWN)(path)


def is_about_project(path: str) -> bool:
    """Code that names such a file mostly means the one in its user's project."""
    return is_manifest(path) or path.startswith(".") or ("/" not in path and is_neither(path))


def may_be_test_data(path: str) -> bool:
    """Tests may be the only code that reads what is there for users, so that is never theirs."""
    if is_sample(path):
        return True
    if is_code(path) or is_about_project(path):
        return False
    top_level_settings = "/" not in path and path.endswith((".yml", ".yaml", ".toml", ".json"))
    return _usual(_EXPECTED)(path) or not (top_level_settings or _usual(_FOR_USERS)(path))


def split_paths(
    paths: Iterable[str], settings: TestSettings
) -> tuple[list[str], list[str], list[str]]:
    """Test files and test data; code; documents, manifests and the like."""
    test = is_test(settings)
    marked_source = matcher(tuple(p[1:] for p in settings.paths if p.startswith("!")))
    tests: list[str] = []
    sources: list[str] = []
    other: list[str] = []
    for path in sorted(set(paths)):
        if test(path):
            tests.append(path)
        else:
            (other if is_neither(path) and not marked_source(path) else sources).append(path)
    return tests, sources, other
