"""Write a command as one line, and ask this machine's tools about themselves."""

import os
import re
import subprocess
from functools import cache
from pathlib import Path
from shlex import join as shell_line

from headwater_gate.environments.errors import CannotTest
from headwater_gate.models.config import Command, argv
from headwater_gate.shell.started import commands_in, shell_text

# A Python project that these install is uninstalled again, and installed for each commit.
_ONLY_INSTALLS = re.compile(
    r"((python[\d.]* -m |uv )?pip3? install|uv sync|(poetry|pdm|npm|pnpm|yarn) install|npm (ci|i)"
    r"|go mod download|go install \S+@\S+|cargo fetch|corepack enable|cd|true)( .*)?|yarn"
)


def as_line(command: Command) -> str:
    return command if isinstance(command, str) else shell_line(command)


def only_installs(command: Command) -> bool:
    """Whether a command is known to install dependencies, and to build nothing else."""
    started = [words for words in commands_in(argv(command)) if not shell_text(words)]
    return bool(started) and all(_ONLY_INSTALLS.fullmatch(" ".join(words)) for words in started)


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
