"""Find the tests that a pull request adds or edits, and which of them never ran."""

import re
from collections.abc import Collection

from headwater_gate.environments.commit_files import CommitFiles
from headwater_gate.models.transcript import TestResults
from headwater_gate.workspace.mentions import JAVASCRIPT

# Each pattern's one group is a test's name. A title counts up to its first computed part.
_DECLARATIONS = {
    (".py",): r"^(?: {4}|\t)?(?:async )?def (test\w*)",
    (".go",): r"^func (Test(?!Main\()\w*)\(",
    (".rs",): r"#\[(?:\w+::)?test\b[^]]*\]\s*(?:#\[[^]]*\]\s*)*(?:async )?fn (\w+)",
    JAVASCRIPT: r"""^\s*(?:it|test)(?:\.\w+)*\(\s*["'`]([^"'`$%\\\n]+)""",
}


def edited_tests(before: CommitFiles, after: CommitFiles, paths: Collection[str]) -> set[str]:
    """The names of the tests in these files that are new, or whose text differs."""
    names = set()
    for path in paths:
        old = _tests_in(path, before.text(path))
        names |= {name for name, _ in _tests_in(path, after.text(path)) - old}
    return names


def never_ran(names: Collection[str], results: TestResults) -> set[str]:
    """Those of the tests that were skipped, or all of them if the runner reported none.

    One missing name says little, since a declaration may be inside a string or a helper.
    """
    skipped = {test for test, status in results.not_passed.items() if status == "skipped"}
    not_run = {name for name in names if not _is_among(name, results.ids - skipped)}
    if len(not_run) == len(names):
        return not_run
    return {name for name in not_run if _is_among(name, skipped)}


def _tests_in(path: str, text: str) -> set[tuple[str, str]]:
    """Each test's name, with its text up to the end of its indented lines."""
    pattern = next((each for ends, each in _DECLARATIONS.items() if path.endswith(ends)), None)
    if not pattern:
        return set()
    _, *parts = re.split(pattern, text, flags=re.MULTILINE)
    bodies = (re.split(r"\n(?=\S)", body)[0].strip() for body in parts[1::2])
    return set(zip(parts[::2], bodies, strict=True))


def _is_among(name: str, tests: Collection[str]) -> bool:
    whole_word = rf"(?<!\w){re.escape(name)}" + (r"(?!\w)" if name.isidentifier() else "")
    return any(re.search(whole_word, test.partition("::")[2]) for test in tests)
