"""Search added lines with a user's regular expression, which must never hang a run."""

import regex

# An honest expression takes microseconds. This is CPU time, so a busy machine does not use it up.
MOST_SECONDS = 2

# With these, an expression can match a line by itself and still miss it among its neighbours.
_NEEDS_SINGLE_LINES = regex.compile(r"\(\?<?!|\(\?>|\\[AZz]|[*+?}]\+")


class TooSlow(Exception):
    """The expression backtracks too much to give an answer."""


class LineSearch:
    def __init__(self, expression: str) -> None:
        self._pattern = regex.compile(expression, regex.MULTILINE)
        self._can_search_whole_text = not _NEEDS_SINGLE_LINES.search(expression)
        self._gave_up = False

    def first_match(self, text: str) -> tuple[int, str] | None:
        """The index and the text of the first line that matches."""
        if self._gave_up:
            # Otherwise each of a thousand trials could take the full time.
            raise TooSlow
        try:
            return self._search(text)
        except TimeoutError:
            self._gave_up = True
            raise TooSlow from None

    def _search(self, text: str) -> tuple[int, str] | None:
        # Most files hold no match, and one search of all their lines is the quickest way to know.
        if self._can_search_whole_text and not self._matches(text, MOST_SECONDS):
            return None
        lines = text.split("\n")
        seconds = MOST_SECONDS / len(lines) + 0.01
        for index, line in enumerate(lines):
            if self._matches(line, seconds):
                return index, line
        return None

    def _matches(self, text: str, seconds: float) -> bool:
        # The limit is on the whole process's CPU time, so other threads must not run meanwhile.
        return bool(self._pattern.search(text, timeout=seconds, concurrent=False))
