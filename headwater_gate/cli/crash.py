"""Report a fault in our own code. This imports no library, since loading one may be the fault."""

import platform
import shlex
import sys
import tempfile
import traceback

from headwater_gate.base.files import cache_folder
from headwater_gate.base.text import printable


def report_crash(error: Exception) -> None:
    """Say what happened, and keep the traceback in a log that only this user can read."""
    details = (
        f"command: {shlex.join(['headwater-gate', *sys.argv[1:]])}\n"
        f"Python {platform.python_version()} on {platform.platform()}\n"
        + "".join(traceback.format_exception(error))
    )
    log = _write_log(details)
    # The Action's runner is thrown away with its files, so the job's own log needs the details.
    if log is None or sys.argv[1:2] == ["action"]:
        print(printable(details), file=sys.stderr)
    message = (
        f"error: headwater-gate crashed with {type(error).__name__}. This is a bug of ours, and no"
        " verdict on your files. Finished trials are kept.\n"
        f"  fix: give the same command again; if it crashes again, report it with the log"
        f" {log or 'above'}"
    )
    print(printable(message), file=sys.stderr)


def _write_log(details: str) -> str | None:
    try:
        folder = cache_folder() / "logs"
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile(
            prefix="crash-", suffix=".log", dir=folder, delete=False
        ) as log:
            log.write(details.encode(errors="backslashreplace"))
    except OSError:
        return None
    return log.name
