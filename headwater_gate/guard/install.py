"""Switching the guard on, beside whatever hooks a repository already has."""

import os
import re
import shlex
import sys
from pathlib import Path

from headwater_gate.base.errors import BadInput
from headwater_gate.base.git import Repo
from headwater_gate.guard.step import git_path

HOOKS = ("pre-commit", "pre-merge-commit")
LINE = "headwater-gate guard || exit"

_INSTALLED = rb"(?m)^[^#\n]*headwater[-_]gate guard"
_SHELL = rb"#!.*[/ ](ba|da|k|z)?sh\b.*\n"
_PRE_COMMIT = """\
With pre-commit, add this under `repos:` in .pre-commit-config.yaml:
  - repo: local
    hooks:
      - id: headwater-gate-guard
        name: headwater-gate guard
        entry: headwater-gate guard
        language: system
        always_run: true
        pass_filenames: false
        stages: [pre-commit, pre-merge-commit]
and run: pre-commit install -t pre-commit -t pre-merge-commit"""
_PLAIN = "As plain git hooks, beside any that you have: headwater-gate guard --install"


def hook_advice(repo: Repo) -> str:
    ways = [_PLAIN, _PRE_COMMIT]
    if (repo.root / ".pre-commit-config.yaml").exists():
        ways.reverse()
    return "\n".join(["Switch the guard on in one of two ways.", *ways])


def install_hooks(repo: Repo) -> list[Path]:
    """Adds one line to each hook, or nothing to any. Returns the hooks."""
    folder = git_path(repo, "hooks").resolve()
    git_folder = git_path(repo, "config").resolve().parent
    if folder.is_relative_to(git_folder):
        # Not shared with anyone, so it can name this installation, whatever PATH git is given.
        line = f"{shlex.quote(Path(sys.executable).as_posix())} -P -m headwater_gate guard || exit"
    elif folder.is_relative_to(repo.root.resolve()):
        line = LINE
    else:
        raise _by_hand(folder, "core.hooksPath lies outside, and may serve other repositories")
    scripts = {folder / name: _with_line(folder / name, os.fsencode(line)) for name in HOOKS}
    folder.mkdir(parents=True, exist_ok=True)
    for hook, script in scripts.items():
        if script:
            hook.touch(0o777)
            hook.write_bytes(script)
    return list(scripts)


def _with_line(hook: Path, line: bytes) -> bytes | None:
    """None if the hook runs the guard already. It goes first: a hook may end in `exec`."""
    if not os.path.lexists(hook):
        return b"#!/bin/sh\n" + line + b"\n"
    if not os.access(hook, os.X_OK):
        raise _by_hand(hook, "this hook is switched off, as it is not executable")
    script = hook.read_bytes()
    if re.search(_INSTALLED, script):
        return None
    if hook.is_symlink() or not (shebang := re.match(_SHELL, script)):
        raise _by_hand(hook, "this hook is a link, or not a shell script")
    return shebang[0] + line + b"\n" + script[shebang.end() :]


def _by_hand(path: Path, cause: str) -> BadInput:
    return BadInput(cause, f"make {' and '.join(HOOKS)} run `{LINE}` yourself", file=path)
