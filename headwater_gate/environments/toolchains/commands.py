"""Write a command as one line, and ask this machine's tools about themselves."""

import os
import subprocess
from functools import cache
from pathlib import Path
from shlex import join as shell_line

from headwater_gate.environments.errors import CannotTest
from headwater_gate.models.config import Command


def as_line(command: Command) -> str:
    return command if isinstance(command, str) else shell_line(command)


@cache
def tool_output(*argv: str) -> str:
    """Run a tool and return its output. It runs outside the sandbox, where shims work."""
    try:
        done = subprocess.run(argv, cwd=Path.home().anchor, capture_output=True, check=True)
    except (OSError, subprocess.CalledProcessError):
        raise CannotTest(
            "toolchain-missing",
            f"the tests need `{argv[0]}`, but `{shell_line(argv)}` failed",
            f"install {argv[0]} and put it on PATH",
        ) from None
    return os.fsdecode(done.stdout).strip()
