"""The commands that a project's CI runs, followed into its Makefile, tox.ini and scripts."""

import configparser
import re
import shlex
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import lru_cache
from itertools import groupby, takewhile
from typing import NamedTuple

from headwater_gate.base.paths import join
from headwater_gate.environments.commit_files import CommitFiles, dig, table

_CI_FILES = (
    *("/.github/workflows/*.yml", "/.github/workflows/*.yaml", "/.github/actions/**/action.y*ml"),
    *("/.gitlab-ci.yml", "/.travis.yml", "/.circleci/config.yml"),
)
_USUAL_COMMANDS = "make test\ntox\nnpm test"
_ASSIGNMENT = re.compile(r"([A-Za-z_]\w*)=(.*)", re.DOTALL)
_MAKE_VARIABLE = re.compile(r"^(?:export )?(\w+)[ \t]*[:?]?=[ \t]*(.*)", re.MULTILINE)
_REDIRECT = re.compile(r"\d?[<>]")
_MOST_NESTED = 5


class ProjectCommand(NamedTuple):
    """One simple command. A word that is only known when CI runs holds a `$`."""

    words: tuple[str, ...]
    env: Mapping[str, str]
    directory: str


@lru_cache(maxsize=16)
def project_commands(project: CommitFiles, directory: str) -> list[ProjectCommand]:
    """The commands that start in this folder: CI's own first, then those that are usual."""
    top = ProjectCommand((), {}, ".")
    commands: list[ProjectCommand] = []
    for path in project.matching(_CI_FILES):
        commands += _in_ci_file(project, project.manifest(path), top, 0)
    commands += _in_script(project, _USUAL_COMMANDS, top._replace(directory=directory), 0)
    return [command for command in commands if command.directory == directory]


def _in_ci_file(
    project: CommitFiles, node: object, outer: ProjectCommand, depth: int
) -> Iterator[ProjectCommand]:
    """Walk a CI file. Variables and the working folder hold for everything beneath them."""
    # A YAML anchor may hold itself.
    if depth > 2 * _MOST_NESTED:
        return
    if isinstance(node, list):
        for item in node:
            yield from _in_ci_file(project, item, outer, depth + 1)
    if not isinstance(node, dict) or re.match("windows|macos", str(node.get("runs-on"))):
        return
    env = dict(outer.env)
    for key in ("env", "variables", "environment"):
        for name, value in table(node, key).items():
            text = "" if value is None else str(value)
            env[str(name)] = text.lower() if isinstance(value, bool) else text
    folder = dig(node, "working-directory") or dig(node, "defaults", "run", "working-directory")
    here = ProjectCommand((), env, join(".", str(folder)) if folder else outer.directory)
    for key, value in node.items():
        if key in ("run", "script", "command") and isinstance(value, str | list):
            script = value if isinstance(value, str) else "\n".join(map(str, value))
            yield from _in_script(project, script, here, 0)
        else:
            yield from _in_ci_file(project, value, here, depth + 1)


def _in_script(
    project: CommitFiles, script: str, outer: ProjectCommand, depth: int
) -> Iterator[ProjectCommand]:
    if depth > _MOST_NESTED:
        return
    exported, directory = dict(outer.env), outer.directory
    for words in _simple_commands(script):
        env = exported if words[0] == "export" else dict(exported)
        while words and (words[0] in ("export", "env", "cross-env") or _ASSIGNMENT.match(words[0])):
            if assignment := _ASSIGNMENT.match(words.pop(0)):
                env[assignment[1]] = assignment[2]
        if len(words) == 2 and words[0] == "cd":
            directory = join(directory, words[1])
        elif words:
            command = ProjectCommand(tuple(words), env, directory)
            yield command
            for inner in _scripts_started_by(project, command):
                yield from _in_script(project, inner, command, depth + 1)


def _simple_commands(script: str) -> Iterator[list[str]]:
    """Split a script into commands. A line that cannot be read is passed over."""
    script = re.sub(r"\$\{\{.*?\}\}|\$\([^()]*\)", "$UNKNOWN", script.replace("\\\n", " "))
    for line in script.splitlines():
        lexer = shlex.shlex(line, posix=True, punctuation_chars="();|&")
        lexer.whitespace_split = True
        with suppress(ValueError):
            for is_operator, words in groupby(list(lexer), lambda word: not word.strip("();|&")):
                command = list(takewhile(lambda word: not _REDIRECT.match(word), words))
                if command and not is_operator:
                    yield command


def _scripts_started_by(project: CommitFiles, command: ProjectCommand) -> list[str]:
    (program, *rest), folder = command.words, command.directory
    if program == "make":
        return _make_recipes(project.text(folder, "Makefile"), rest)
    if "tox" in command.words and "install" not in rest:
        return [_tox_script(project.text(folder, "tox.ini"))]
    if program in ("npm", "pnpm", "yarn"):
        name, *extra = [word for word in rest if word not in ("run", "--")] or [""]
        script = table(project.manifest(folder, "package.json"), "scripts").get(name)
        return [f"{script} {shlex.join(extra)}"] if script else []
    file = rest[0] if program in ("sh", "bash") and rest else program
    text = project.text(folder, file)
    return [text] if file.endswith(".sh") or re.match(r"#!.*\b(ba)?sh\b", text) else []


def _make_recipes(makefile: str, arguments: list[str]) -> list[str]:
    """The recipe lines of these targets, with plain variables filled in."""
    makefile = makefile.replace("\r\n", "\n").replace("\\\n", " ")
    variables = dict(_MAKE_VARIABLE.findall("\n".join([makefile, *arguments])), MAKE="make")
    lines = []
    for target in arguments:
        rule = rf"^{re.escape(target)}[ \t]*:(?!=)([^#\n]*).*((?:\n\t.*)*)"
        for prerequisites, recipe in re.findall(rule, makefile, re.MULTILINE):
            lines.append(f"make {prerequisites}")
            lines += [line.lstrip("\t @-") for line in recipe.splitlines()]
    for _ in range(_MOST_NESTED):
        lines = [
            re.sub(r"\$[({](\w+)[)}]", lambda name: variables.get(name[1], name[0]), line)
            for line in lines
        ]
    return lines


def _tox_script(text: str) -> str:
    """The variables and commands of tox's default environment, as a shell script."""
    parser = configparser.RawConfigParser(strict=False)
    with suppress(configparser.Error):
        parser.read_string(text)
    lines = []
    for key in ("setenv", "set_env"):
        for name, value in _MAKE_VARIABLE.findall(parser.get("testenv", key, fallback="")):
            lines.append(f"export {name}={shlex.quote(value)}")
    lines.append(parser.get("testenv", "commands", fallback=""))
    script = re.sub(r"\{posargs:?([^{}]*)\}", r"\1", "\n".join(lines))
    return re.sub(r"\{[^{}]*\}", "$UNKNOWN", script.replace("{toxinidir}", "."))
