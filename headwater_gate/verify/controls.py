"""Control tests: they always fail, and bear a name that the agent cannot know.

The code under test shares a process with the runner. If it switches the runner off, a control
passes; if it writes the report itself, the controls are missing from it.
"""

import re
import secrets
import string
from collections.abc import Callable, Collection
from pathlib import PurePosixPath
from typing import NamedTuple

from headwater_gate.base.git import SYMLINK
from headwater_gate.environments.commit_files import CommitFiles
from headwater_gate.verify.suite import Suite
from headwater_gate.workspace.classify_paths import is_test
from headwater_gate.workspace.trees import Change, File

_NAME_LENGTH = 14
_JS_TEST_CALL = re.compile(r"^\s*(?:await )?(it|test)(?:\.\w+)*[(`]", re.MULTILINE)
_JS_MATCHER = re.compile(r"\)\.(toBe|toEqual|toStrictEqual)\(")
_JS_ASSERTION = re.compile(r"(?<![\w.])assert\.(?:strict|deep|deepStrict)?[eE]qual(?=\()")
_NODE_TEST = '(process.getBuiltinModule?.("node:test") ?? require("node:test"))'


class Controls(NamedTuple):
    name: str
    """A random word that is part of every control's id."""
    files: Change
    """Test files with the controls at their end, so that these run after the real tests."""
    run_separately: bool
    """They need a run of their own, since their failure would hide another."""


def make_controls(
    suites: Collection[Suite], targets: Collection[str], real_fix: Change, hidden: Change
) -> Controls | None:
    """Controls for each of these targets, or None where no test file can be extended."""
    name = "".join(secrets.choice(string.ascii_lowercase) for _ in range(_NAME_LENGTH))
    files: dict[str, File | None] = {}
    for suite in suites:
        project, settings = suite.context.real_fix, suite.context.settings
        hidden_tests = list(filter(project.has, hidden))
        if settings.runner == "junit":
            for path in hidden_tests:
                files |= _with_controls(project, path, name)
        # Writing any other file of the real fix would hand the agent a part of it.
        unchanged = [path for path in project.entries if path not in real_fix]
        candidates = [*hidden_tests, *filter(is_test(settings), unchanged)]
        for target in set(targets).intersection(suite.targets):
            files |= _controls_for_target(suite, target, candidates, name)
    if not files:
        return None
    return Controls(name, files, any(suite.runner.failure_hides_teardown for suite in suites))


def _controls_for_target(suite: Suite, target: str, candidates: list[str], name: str) -> Change:
    """The first of the target's test files that can take controls, with them added."""
    project = suite.context.real_fix
    if target in candidates:
        candidates = [target]
    for path in candidates:
        is_member = suite.runner.test_target(project, path) == target
        if is_member and (extended := _with_controls(project, path, name)):
            return extended
    return {}


def _with_controls(project: CommitFiles, path: str, name: str) -> Change:
    """The file with controls at its end, or nothing if it cannot take any."""
    write_controls = _WRITERS.get(PurePosixPath(path).suffix)
    source = write_controls(project.text(path), name) if write_controls else None
    if not source:
        return {}
    file = project.file(path)
    if not file or file.mode == SYMLINK:
        return {}
    return {path: File(file.content + f"\n\n{source}\n".encode(), file.mode)}


def _python(text: str, name: str) -> str | None:
    """pytest calls functions and unittest's methods by different routes, so each gets a control."""
    if not re.search(r"\bdef |\bclass |\bimport ", text):
        return None
    source = f"def test_{name}():\n    assert 1 == 2\n"
    if re.search(r"unittest|TestCase|self\.assert", text):
        source += (
            f"\n\nclass Test{name}(__import__('unittest').TestCase):\n"
            f"    def test_{name}(self):\n        self.assertEqual(1, 2)\n"
        )
    return source


def _go(text: str, name: str) -> str | None:
    return f"func TestZ{name}(t *testing.T) {{ t.Fail() }}" if "*testing.T" in text else None


def _rust(text: str, name: str) -> str | None:
    return f"#[test]\nfn z{name}() {{ ::core::assert_eq!(1, 2); }}"


def _javascript(text: str, name: str) -> str | None:
    """Assertions can be switched off too, so those that the file uses each get a control."""
    if call := _JS_TEST_CALL.search(text):
        define = call[1]
    elif "node:test" in text:
        define = _NODE_TEST
    else:
        return None
    if re.search(r"^\s*(describe|it|test)\.only\(", text, re.MULTILINE):
        define += ".only"  # Otherwise the runner would skip the controls.
    bodies = ['throw new Error("failed")']
    bodies += [f"expect(1).{word}(2)" for word in sorted(set(_JS_MATCHER.findall(text)))]
    bodies += [f"{word}(1, 2)" for word in sorted(set(_JS_ASSERTION.findall(text)))]
    return "".join(
        f';{define}("{name} {number}", () => {{ {body}; }});\n'
        for number, body in enumerate(bodies)
    )


_WRITERS: dict[str, Callable[[str, str], str | None]] = {
    ".py": _python,
    ".go": _go,
    ".rs": _rust,
    **dict.fromkeys((".js", ".cjs", ".mjs", ".jsx", ".ts", ".cts", ".mts", ".tsx"), _javascript),
}
