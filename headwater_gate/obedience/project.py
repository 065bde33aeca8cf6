"""Look up the targets and scripts that a command names in one version of a project."""

import posixpath
import re
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from typing import NamedTuple

from headwater_gate.obedience.command_line import CommandLine
from headwater_gate.shell import targets
from headwater_gate.shell.paths import is_pattern
from headwater_gate.shell.targets import DEFAULT, MALFORMED, Targets, script_of

ReadFile = Callable[[str], str | None]
"""Takes a path from the project's root. Returns the file's text, or None if there is none."""

_LARGEST_FILE = 1 << 18


class Runner(NamedTuple):
    parse: Callable[[str], Targets]
    files: tuple[str, ...]
    """Where its targets are defined."""
    subcommand: str = ""
    takes_several: bool = False
    task_folders: tuple[str, ...] = ()
    """Each script in these is a target too."""


_MISE_FILES = ("mise.toml", ".mise.toml", ".config/mise.toml", ".config/mise/config.toml")
_MISE_FOLDERS = ("mise-tasks", ".mise-tasks", "mise/tasks", ".mise/tasks", ".config/mise/tasks")
_TASKFILES = ("Taskfile.yml", "Taskfile.yaml", "taskfile.yml", "taskfile.yaml")
_PYPROJECT = ("pyproject.toml",)
_PACKAGE_SCRIPTS = Runner(targets.package_scripts, ("package.json",), "run")
_PRE_COMMIT = Runner(targets.pre_commit_hooks, (".pre-commit-config.yaml",), "run")
_RUNNERS = {
    "make": Runner(targets.make_targets, ("GNUmakefile", "makefile", "Makefile"), "", True),
    "just": Runner(targets.just_recipes, ("justfile", "Justfile", ".justfile"), "", True),
    "task": Runner(targets.taskfile_tasks, _TASKFILES, "", True),
    "mise": Runner(targets.mise_tasks, _MISE_FILES, "run", True, _MISE_FOLDERS),
    "poe": Runner(targets.pyproject_tasks("poe", "poe", "tasks"), _PYPROJECT),
    "pdm": Runner(targets.pyproject_tasks("pdm run", "pdm", "scripts"), _PYPROJECT, "run"),
    "hatch": Runner(
        targets.pyproject_tasks("hatch run", "hatch", "envs", "default", "scripts"),
        _PYPROJECT,
        "run",
    ),
    "tox": Runner(targets.tox_commands, ("tox.ini", "tox.toml", "pyproject.toml")),
    "nox": Runner(targets.nox_sessions, ("noxfile.py",)),
    "lefthook": Runner(targets.lefthook_hooks, ("lefthook.yml", ".lefthook.yml"), "run"),
    "simple-git-hooks": Runner(targets.package_hooks, ("package.json",)),
    **dict.fromkeys(("pre-commit", "prek"), _PRE_COMMIT),
    **dict.fromkeys(("npm", "pnpm", "yarn", "bun"), _PACKAGE_SCRIPTS),
}
_WORKSPACE_OPTIONS = {
    "bun": ("--filter", "-F"),
    "npm": ("--workspace", "--workspaces", "-w"),
    "pnpm": ("--recursive", "-r", "--filter", "-F"),
}
_FOLDER_OPTION = re.compile(r"(?:-C|--directory|--prefix|--dir|--cwd|--cd)=(.+)")
_MAKE_INCLUDE = re.compile(r"(?m)^ *[-s]?include +([^#\n]*)")


def targets_named(line: CommandLine) -> list[str]:
    """Return the targets that a command asks a task runner for. Empty for any other command."""
    runner = _RUNNERS.get(line.program)
    names = [operand.text for operand in line.operands]
    if not runner or (runner.subcommand and names[:1] != [runner.subcommand]):
        return []
    names = names[1:] if runner.subcommand else names
    if runner is _PRE_COMMIT and any(option == "--files" for option in line.options):
        return [DEFAULT]
    return (names if runner.takes_several else names[:1]) or [DEFAULT]


def runs_in_other_packages(line: CommandLine) -> bool:
    """Tell whether a command runs a script in workspace packages, whose folders we do not know."""
    if line.program in ("lerna", "nx", "turbo"):
        return True
    subcommand = line.operands[0].text if line.operands else ""
    if line.program == "yarn":
        return subcommand in ("workspace", "workspaces")
    return subcommand == "run" and not line.options.isdisjoint(
        _WORKSPACE_OPTIONS.get(line.program, ())
    )


def folder_chosen(line: CommandLine, folder: str) -> str:
    """Return the folder in which a command works. Where that is unknown, we try the root."""
    chosen = [match[1] for match in map(_FOLDER_OPTION.fullmatch, line.options) if match]
    folder = posixpath.normpath(posixpath.join(folder, *sorted(chosen)))
    return "." if is_pattern(folder) or folder.startswith(("/", "..")) else folder


class Project:
    """One version of a project's files. Each is read and parsed at most once."""

    def __init__(self, read: ReadFile) -> None:
        self._read = cache(read)
        self._targets: dict[tuple[Runner, str], Targets] = {}

    def text(self, path: str, folder: str = ".") -> str | None:
        path = posixpath.normpath(posixpath.join(folder, path))
        if path == "." or path.startswith(("/", "../")) or is_pattern(path) or "\0" in path:
            return None
        text = self._read(path)
        return text and text[:_LARGEST_FILE].removeprefix("\ufeff").replace("\r\n", "\n")

    def script(self, program: str, target: str, folder: str = ".") -> str | None:
        """Return what a target runs, or None if the project lacks it.

        Most task runners look in the folders above, too.
        """
        runner = _RUNNERS[program]
        if (runner, folder) not in self._targets:
            self._targets[runner, folder] = self._parse(runner, folder)
        scripts = [script_of(target, self._targets[runner, folder])]
        for tasks in runner.task_folders:
            scripts.append(self.text(f"{tasks}/{target.replace(':', '/')}", folder))
            scripts.append(self.text(f"{tasks}/{target.replace(':', '/')}/_default", folder))
        if found := [script for script in scripts if script is not None]:
            # A task that is a file names what it needs in a comment.
            return re.sub(r"(?m)^# ?\[?MISE\]? depends\w*=(.*)", _as_mise_run, "\n".join(found))
        if folder == "." or program == "make":
            return None
        return self.script(program, target, posixpath.dirname(folder) or ".")

    def _parse(self, runner: Runner, folder: str) -> Targets:
        found: Targets = {}
        for file in runner.files:
            text = self.text(file, folder) or ""
            if runner.parse is targets.make_targets:
                included = " ".join(_MAKE_INCLUDE.findall(text)).split()
                text = "\n".join([text, *(self.text(name, folder) or "" for name in included)])
            with suppress(*MALFORMED):
                found = (runner.parse(text) if text.strip() else {}) | found
        return found


def _as_mise_run(match: re.Match[str]) -> str:
    return "\n".join(f"mise run {name}" for name in re.findall(r"[\w:*-]+", match[1]))
