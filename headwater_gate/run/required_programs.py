"""What a command in gate.yml needs from this machine: its programs and its scripts.

A file that a shell command only reads stays out of reach, since it may hold the real fix.
"""

import os
import posixpath
import re
from collections.abc import Sequence
from pathlib import Path

from headwater_gate.sandbox.job import JobResources, Mount, Sandbox
from headwater_gate.sandbox.programs import mounts_for_program
from headwater_gate.shell.paths import SANDBOX_WORKSPACE
from headwater_gate.shell.programs import split
from headwater_gate.shell.started import commands_in, shell_text

_INTERPRETER = re.compile(r"python[\d.]*|node|bun|deno|tsx|uv|ruby|perl|(?:ba|da|z)?sh|source|\.")
_SCRIPT = re.compile(r"/.*|[\w./ -]+\.(?:py|[cm]?js|ts|rb|pl|sh)")


def resources_for_command(argv: Sequence[str], sandbox: Sandbox) -> JobResources:
    """Mount a command's programs and scripts.

    A file that an argument names by its full path is mounted too, unless the sandbox hides it.
    """
    files = [word for word in argv[1:] if _is_host_file(word) and not sandbox.hides(Path(word))]
    resources = JobResources()
    for command in commands_in(argv):
        program, script = command[0], _script(command)
        if _is_host_file(script):
            files.append(script)
        # A bare `python` is whichever comes first, so its packages are not the agent's own.
        packages = not _INTERPRETER.fullmatch(program)
        if program.startswith("/") or "/" not in program:
            resources += mounts_for_program(program, packages=packages) or JobResources()
    return resources + JobResources(tuple(Mount(Path(file)) for file in files))


def missing_script(argv: Sequence[str], tree: Path) -> str | None:
    """Return the script that the command runs, if it does not exist.

    Its interpreter would only exit with a status that looks like a failure of the agent.
    """
    *shells, last = list(commands_in(argv)) or [argv]
    # Any other command might make the script first, or change the folder.
    script = _script(last) if all(map(shell_text, shells)) else ""
    place = tree / script.removeprefix(f"{SANDBOX_WORKSPACE}/")
    return script if script and not _is_host_file(str(place)) else None


def _is_host_file(word: str) -> bool:
    # Unlike Path, it takes text of any length.
    return word.startswith("/") and os.path.isfile(word)  # noqa: PTH113


def _script(command: Sequence[str]) -> str:
    """Return the file that an interpreter is told to run, if any."""
    if not _INTERPRETER.fullmatch(posixpath.basename(command[0])) or shell_text(command):
        return ""
    given = split(command[1:], "XW", stop=True)
    operand = next((word for word in given.operands if word != "run"), "")
    return operand if _SCRIPT.fullmatch(operand) and not given.has("-c", "-m") else ""
