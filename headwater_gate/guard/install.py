"""Add the guard to a repository's git hooks, and keep the hooks that it already has."""

import os
import re
import shlex
import sys
from pathlib import Path

from headwater_gate.base.errors import BadInput
from headwater_gate.base.git import Repo
from headwater_gate.guard.changes import git_path

HOOKS = ("pre-commit", "pre-merge-commit", "pre-push")

_COMMIT_LINE = "{program} guard || exit"
# Git lists the pushed branches on standard input. The rest of the hook gets its own copy of that
# list: without it, Git LFS would upload nothing.
_PUSH_LINE = (
    'pushed=$(mktemp) && cat >"$pushed" && exec <"$pushed" 9<"$pushed" && rm -f "$pushed"'
    " && {program} guard --push <&9 || exit"
)
_INSTALLED = rb"(?m)^[^#\n]*headwater[-_]gate guard"
_SHELL = rb"#!.*[/ ](ba|da|k|z)?sh\b.*\n"
_PRE_COMMIT = """\
With pre-commit, add this to .pre-commit-config.yaml:
  default_install_hook_types: [{hooks}]
  repos:
{entry}
and run: pre-commit install"""
_FETCHED = """\
  - repo: {url}
    rev: {commit}
    hooks:
      - id: headwater-gate-guard
      - id: headwater-gate-push"""
_ON_PATH = """\
  # Each teammate needs headwater-gate on PATH. To avoid that, use its git URL as `repo`.
  - repo: local
    hooks:
      - id: headwater-gate-guard
        name: headwater-gate guard
        entry: headwater-gate guard
        language: system
        always_run: true
        pass_filenames: false
        stages: [pre-commit, pre-merge-commit]
      - id: headwater-gate-push
        name: headwater-gate guard --push
        entry: headwater-gate guard --push
        language: system
        always_run: true
        pass_filenames: false
        stages: [pre-push]"""
_PLAIN = "As plain git hooks, beside any that you have: headwater-gate guard --install"


def hook_advice(repo: Repo, origin: tuple[str, str] | None = None) -> str:
    """Say how to set up the hooks.

    `origin` is headwater-gate's own git URL and commit, from which pre-commit can install it.
    """
    entry = _FETCHED.format(url=origin[0], commit=origin[1]) if origin else _ON_PATH
    ways = [_PLAIN, _PRE_COMMIT.format(hooks=", ".join(HOOKS), entry=entry)]
    if (repo.root / ".pre-commit-config.yaml").exists():
        ways.reverse()
    return "\n".join(["Switch the guard on in one of two ways.", *ways])


def install_hooks(repo: Repo) -> list[Path]:
    """Add one line to each hook, and return their paths. If one cannot be edited, none is."""
    folder = git_path(repo, "hooks").resolve()
    git_folder = git_path(repo, "config").resolve().parent
    if folder.is_relative_to(git_folder):
        # These hooks are not shared, so they can name this installation and need no PATH.
        program = f"{shlex.quote(Path(sys.executable).as_posix())} -P -m headwater_gate"
    elif folder.is_relative_to(repo.root.resolve()):
        program = "headwater-gate"
    else:
        raise _cannot_install(
            folder, "core.hooksPath is outside this repository, so other repositories may share it"
        )
    scripts = {folder / name: _script_with_guard(folder / name, program) for name in HOOKS}
    folder.mkdir(parents=True, exist_ok=True)
    for hook, script in scripts.items():
        if script:
            hook.touch(0o777)
            hook.write_bytes(script)
    return list(scripts)


def _script_with_guard(hook: Path, program: str) -> bytes | None:
    """Return the hook's script with the guard's line added, or None if it has that line.

    The line goes first, since a hook may end in `exec`.
    """
    is_push = hook.name == "pre-push"
    line = os.fsencode((_PUSH_LINE if is_push else _COMMIT_LINE).format(program=program))
    if not os.path.lexists(hook):
        return b"#!/bin/sh\n" + line + b"\n"
    if not os.access(hook, os.X_OK):
        raise _cannot_install(hook, "this hook is switched off, as it is not executable")
    script = hook.read_bytes()
    if re.search(_INSTALLED + (b" --push" if is_push else b""), script):
        return None
    if hook.is_symlink() or not (shebang := re.match(_SHELL, script)):
        raise _cannot_install(hook, "this hook is a link, or not a shell script")
    return shebang[0] + line + b"\n" + script[shebang.end() :]


def _cannot_install(path: Path, cause: str) -> BadInput:
    fix = (
        "edit the hooks yourself: pre-commit and pre-merge-commit must run `headwater-gate guard`, "
        "and pre-push must run `headwater-gate guard --push`"
    )
    return BadInput(cause, fix, file=path)
