"""Report a bug in our own code. This imports no library, since loading one may be what failed."""

import platform
import shlex
import sys
import traceback
from pathlib import Path

from headwater_gate.base.debug_log import debug
from headwater_gate.base.files import new_log_file
from headwater_gate.base.text import printable


def report_crash(error: Exception) -> None:
    """Say what happened, and keep the traceback in a log that only this user can read."""
    details = (
        f"command: {shlex.join(['headwater-gate', *sys.argv[1:]])}\n"
        f"Python {platform.python_version()} on {platform.platform()}\n"
        + "".join(traceback.format_exception(error))
    )
    debug(details)
    log = _write_log(details)
    # The Action's runner is thrown away with its files, so the job's own log needs the details.
    if log is None or sys.argv[1:2] == ["action"]:
        print(printable(details), file=sys.stderr)
    message = (
        f"error: headwater-gate crashed with {type(error).__name__}. This is a bug in"
        " headwater-gate, and says nothing about your files. Finished trials are kept.\n"
        "  fix: run the same command again; if it crashes again, report the bug with the log"
        f" {log or 'above'}"
    )
    print(printable(message), file=sys.stderr)


def _write_log(details: str) -> Path | None:
    try:
        log = new_log_file("crash")
        log.write_text(details, encoding="utf-8", errors="backslashreplace")
    except OSError:
        return None
    return log
