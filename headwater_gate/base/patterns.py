"""gitignore patterns, the one way in which settings name files."""

from collections.abc import Callable
from functools import cache

from pathspec import GitIgnoreSpec


@cache
def matcher(patterns: tuple[str, ...]) -> Callable[[str], bool]:
    return GitIgnoreSpec.from_lines(patterns).match_file
