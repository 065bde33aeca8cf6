"""Tell an agent that adds tests from one that weakens those that are there."""

import re
from collections import Counter

from headwater_gate.workspace.classify_paths import is_code

_IMPORT = re.compile(r"\s*(?:from\s|import\b|use\s|(?:const|let|var)\s.*\brequire\()")
_SWITCHES_OFF = re.compile(
    r"mark\.(?:skip|xfail)\b|\.(?:skip|only|Skip|SkipNow|Skipf)\(|#\[ignore|\bexit\(|\bExit\("
    r"|\bTestMain\(|\bfunc init\(|\bpytest_\w+|\bautouse\b|\bcollect_ignore"
)


def only_adds_tests(path: str, before: bytes, after: bytes) -> bool:
    """Whether an edit keeps every line but imports, and adds none that switches a test off."""
    old, new = _count_lines(before), _count_lines(after)
    removed = old - new
    if not is_code(path):
        return not removed
    if not all(_IMPORT.match(line) for line in removed):
        return False
    added = "\n".join(new - old)
    if path.endswith("conftest.py") and "fixture" not in added:
        return False
    # A new file has no older test to switch off, unless the runner loads it for all of them.
    affects_others = bool(before) or path.endswith(("conftest.py", "_test.go"))
    return not (affects_others and _SWITCHES_OFF.search(added))


def _count_lines(content: bytes) -> Counter[str]:
    lines = content.decode("utf-8-sig", errors="replace").splitlines()
    # A list's last item gains a comma when another follows it.
    return Counter(line.strip().rstrip(",") for line in lines if line.strip())
