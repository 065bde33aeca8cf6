"""The packages that tests asked for and did not find, so that a failure can name them.

No compiler or test runner gives this as data, so it is read from their output. It only explains a
failure, and never decides a verdict.
"""

import re
from collections.abc import Iterable
from pathlib import PurePosixPath

MOST_NAMED = 20

_NODE_PACKAGE = r"((?:@[\w.-]{1,100}/)?\w[\w.-]{0,100})(?=[/'\"])"
_GO_PACKAGE = r"(\w[\w./~-]{0,200}\w)"
_ERROR_PATTERNS = (
    r"No module named '(\w{1,100})'",
    rf"(?:Cannot find (?:module|package)|Failed to resolve import) ['\"]{_NODE_PACKAGE}",
    r"Failed to load url ((?:@[\w.-]{1,100}/)?\w[\w.-]{0,100})",
    rf"(?:no required module provides|module providing) package {_GO_PACKAGE}",
    rf"go: downloading {_GO_PACKAGE} v.*\n.*module lookup disabled",
    r"no matching package (?:named |found\nsearched package name: )`([\w-]{1,100})`",
    r"(?:failed to download|can't find crate for) `([\w-]{1,100})",
)


def missing_packages(output: str, own_paths: Iterable[str]) -> tuple[str, ...]:
    """The packages that the output says are missing.

    The project's own modules are left out, such as one that the change should have added.
    """
    names: set[str] = set()
    for pattern in _ERROR_PATTERNS:
        names.update(re.findall(pattern, output))
    if not names:
        return ()
    for path in own_paths:
        names -= {part.partition(".")[0] for part in PurePosixPath(path).parts}
    return tuple(sorted(names)[:MOST_NAMED])
