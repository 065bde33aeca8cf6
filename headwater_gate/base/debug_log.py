"""The log that `--verbose` writes: which programs we started, and how they ended.

The commit hook imports this module, so `logging` is loaded only once a log is asked for.
"""

from __future__ import annotations

import os
import re
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import logging

_SECRET_NAME = "KEY|TOKEN|SECRET|PASSWORD|CREDENTIAL"
_LOGIN_IN_URL = r"(?<=://)[^/\s]*@"
# Shorter values are switches such as `1` or `true`, and hiding them would garble the log.
_SHORTEST_SECRET = 8

_logger: logging.Logger | None = None


def debug(message: str) -> None:
    """Add a line to the log, if there is one. Never pass a job's environment or a header."""
    if _logger:
        _logger.debug("%s", _without_secrets(message))


def start_debug_log() -> str | None:
    """Open a new log and return its path. Returns None if one is open already."""
    import logging

    from headwater_gate.base.files import new_log_file

    global _logger
    if _logger:
        return None
    path = new_log_file("debug")
    handler = logging.FileHandler(path, encoding="utf-8", errors="backslashreplace")
    handler.setFormatter(logging.Formatter("%(asctime)s %(threadName)s %(message)s"))
    # Only our own logger writes here. Libraries log requests and may show their headers.
    _logger = logging.getLogger("headwater_gate")
    _logger.addHandler(handler)
    _logger.setLevel(logging.DEBUG)
    return str(path)


def _without_secrets(text: str) -> str:
    for name, value in os.environ.items():
        secret = value.strip()
        if len(secret) >= _SHORTEST_SECRET and re.search(_SECRET_NAME, name, re.IGNORECASE):
            text = text.replace(secret, f"<{name}>")
    return re.sub(_LOGIN_IN_URL, "<login>@", text)
