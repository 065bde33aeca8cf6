"""Classify a path by its name alone. `usage` weighs this against what the code loads."""

import fnmatch
import re
from collections.abc import Callable, Collection, Iterable
from functools import cache

from headwater_gate.base.paths import folder_of, join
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
_TEST_HELPERS = """
    testutil/ testutils/ test_utils/ test-utils/ testhelper/ testhelpers/ test_helpers/
    test-helpers/ testsupport/ test_support/ test-support/ testutil.* testutils.* test-utils.*
    testUtils.* testhelper.* testhelpers.* test-helpers.* testHelpers.*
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
    /scripts/ /tools/ /bench/ /benches/ /benchmark/ /benchmarks/ noxfile.py
    run_tests.* runtests.* run-tests.* *.config.* *.conf.* *.stories.* *.bench.* Makefile
"""
# These are tools at the top of a project, and ordinary modules inside a package.
_TOOLING_OUTSIDE_PACKAGES = "setup.py tasks.py"


@cache
def _name_matcher(patterns: str) -> Callable[[str], bool]:
    """Compile one of the lists above.

    This is quicker than a gitignore matcher, and mining asks about every path of a long history.
    """
    top_folders, folder_names, file_names = [], [], []
    for pattern in patterns.split():
        if pattern.startswith("/"):
            top_folders.append(pattern.removeprefix("/"))
        elif pattern.endswith("/"):
            folder_names.append(fnmatch.translate(pattern.removesuffix("/")))
        else:
            file_names.append(fnmatch.translate(pattern))
    top = tuple(top_folders)
    never = "(?!)"
    folder = re.compile("|".join(folder_names) or never).match
    file = re.compile("|".join(file_names) or never).match

    def matches(path: str) -> bool:
        *folders, name = path.split("/")
        return path.startswith(top) or bool(file(name)) or any(map(folder, folders))

    return matches


def is_test(settings: TestSettings) -> Callable[[str], bool]:
    """Return a check for test-like names. `tests.paths` overrules the usual names."""
    usual = _name_matcher(_TESTS)
    if not settings.paths:
        return usual
    own = matcher(settings.paths)
    marked = is_marked(settings)
    return lambda path: own(path) if marked(path) else usual(path)


def is_marked(settings: TestSettings) -> Callable[[str], bool]:
    """Return a check for the paths that `tests.paths` marks, as tests or as source."""
    return matcher(tuple(pattern.removeprefix("!") for pattern in settings.paths))


def is_manifest(path: str) -> bool:
    return _name_matcher(_MANIFESTS)(path)


def is_neither(path: str) -> bool:
    """Whether it is neither test nor source, but a document, a manifest or the like."""
    return _name_matcher(_NEITHER)(path) or is_manifest(path)


def is_code(path: str) -> bool:
    return _name_matcher(_CODE)(path)


def is_test_helper(path: str) -> bool:
    """Whether it is named like code that supports tests. Some projects ship such code, too."""
    return _name_matcher(_TEST_HELPERS)(path)


def is_sample(path: str) -> bool:
    """Whether it is named like a test's input or helper, and so may not be the product's."""
    return _name_matcher(_SAMPLES)(path) or is_test_helper(path)


def is_tooling(path: str, all_paths: Collection[str]) -> bool:
    """Whether it is named like code that serves development, such as a script or a benchmark."""
    if _name_matcher(_TOOLING)(path) or is_neither(path):
        return True
    in_package = join(folder_of(path), "__init__.py") in all_paths
    return _name_matcher(_TOOLING_OUTSIDE_PACKAGES)(path) and not in_package


def runner_loads(path: str) -> bool:
    """Whether a test runner loads the file by its name, whoever else imports it."""
    return _name_matcher(_RUNNERS_OWN)(path)


def is_about_project(path: str) -> bool:
    """Whether most projects have this file. Code that names it mostly means its user's copy."""
    return is_manifest(path) or path.startswith(".") or ("/" not in path and is_neither(path))


def may_be_test_data(path: str) -> bool:
    """Whether the file can be test data at all.

    Documents and shipped settings cannot: they are there for users, even if only tests read them.
    """
    if is_sample(path):
        return True
    if is_code(path) or is_about_project(path):
        return False
    top_level_settings = "/" not in path and path.endswith((".yml", ".yaml", ".toml", ".json"))
    return _name_matcher(_EXPECTED)(path) or not (
        top_level_settings or _name_matcher(_FOR_USERS)(path)
    )


def split_paths(
    paths: Iterable[str], settings: TestSettings
) -> tuple[list[str], list[str], list[str]]:
    """Split paths by name alone into tests, source, and the rest (documents and manifests)."""
    test = is_test(settings)
    negated = [pattern[1:] for pattern in settings.paths if pattern.startswith("!")]
    marked_source = matcher(tuple(negated))
    tests: list[str] = []
    sources: list[str] = []
    other: list[str] = []
    for path in sorted(set(paths)):
        if test(path):
            tests.append(path)
        elif is_neither(path) and not marked_source(path):
            other.append(path)
        else:
            sources.append(path)
    return tests, sources, other
