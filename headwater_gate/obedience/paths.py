"""Compare a rule's gitignore patterns with the paths that a transcript holds."""

import re
from fnmatch import fnmatchcase
from functools import lru_cache

from headwater_gate.base.patterns import matcher
from headwater_gate.shell.paths import is_pattern, looks_like_file

_WILDCARD = re.compile(r"[*?\[]")


@lru_cache(maxsize=100_000)
def is_named(path: str, patterns: tuple[str, ...], exceptions: tuple[str, ...] = ()) -> bool:
    """Whether the patterns name this file. Paths outside the repository are absolute."""
    if path.startswith("/"):
        return False
    return matcher(patterns)(path) and not matcher(exceptions)(path)


def could_hold(place: str, path: str) -> bool:
    """Whether a file, folder or glob that a command names takes in the file at `path`."""
    if place in (".", path) or path.startswith(f"{place}/"):
        return True
    if not _WILDCARD.search(place):
        return False  # This spares compiling an expression for each plain path.
    glob = place.replace("**/", "*")
    return fnmatchcase(path, glob) or fnmatchcase(path, f"{glob}/*")


@lru_cache(maxsize=100_000)
def could_be_named(place: str, patterns: tuple[str, ...], exceptions: tuple[str, ...]) -> bool:
    """Whether a file, folder or glob that a command names may take in a file of the patterns."""
    if place.startswith("/"):
        return False
    if looks_like_file(place) and not is_pattern(place):
        return is_named(place, patterns, exceptions)
    return any(_may_overlap(place, pattern) for pattern in patterns)


def _may_overlap(place: str, pattern: str) -> bool:
    at_any_depth = "/" not in pattern.rstrip("/")
    pattern = pattern.strip("/")
    names_one_file = looks_like_file(pattern) and not _WILDCARD.search(pattern)
    if names_one_file and not at_any_depth:
        return could_hold(place, pattern)
    if at_any_depth or place == ".":
        return True
    one, other = (_WILDCARD.split(text)[0] for text in (place, pattern))
    return one.startswith(other) or other.startswith(one)
