"""The targets that a project defines for make, npm and other task runners.

Each function takes the text of a file, and maps each target's name to a shell script that names
what the target runs. A target that it depends on is a command in that script, such as `make lint`.
"""

import json
import re
import tomllib
from collections.abc import Callable, Iterator, Mapping
from fnmatch import fnmatchcase
from typing import Any

import yaml

from headwater_gate.shell.scripts import strings_as_lines

Targets = dict[str, str]
DEFAULT = ""
"""The name under which we keep what runs when no target is given."""

# What a parser raises on a file that is malformed, or that holds values of other types.
MALFORMED = (ValueError, AttributeError, TypeError, RecursionError, yaml.YAMLError)

_MAKE_VARIABLE = re.compile(r"\$\(([^()\n]*)\)|\$\{([^{}\n]*)\}")
_MAKE_ASSIGNMENT = re.compile(r"(?m)^(?:export +)?([\w.]+) *[:?!]*= *(.{0,500})")
_MAKE_RULE = re.compile(
    r"(?m)^(?!\t)([^#=:\n]+)::?(?![:=])(.*)((?:\n(?:\t.*|#.*|(?:ifn?eq|ifn?def|else|endif)\b.*|$))*)"
)
_JUST_RECIPE = re.compile(r"(?m)^@?([\w-]+)[^:\n]*:(?!=)(.*)((?:\n(?:[ \t].*|$))*)")
_TEMPLATE = re.compile(r"\{\{.*?\}\}")
_MOST_TEXTS = 2000
_MOST_EXPANSIONS = 4
_LONGEST_RECIPE = 1 << 16


def make_targets(text: str) -> Targets:
    """A computed part of a name, as in `test-%`, becomes `*`."""
    joined = text.replace("\\\n", " ")
    values = {"MAKE": "make", **dict(_MAKE_ASSIGNMENT.findall(joined))}
    targets: Targets = {}
    for names, needs, recipe in _MAKE_RULE.findall(_with_plain_variables(joined)):
        needs, _, inline = needs.partition("#")[0].partition(";")
        script = f"make {needs}\n" if needs.strip() else ""
        script += re.sub(r"(?m)^\s*[@+-]+", "", f"{inline}{recipe}")
        script = _expanded(script, values)
        computed = re.sub(r"%|\0.*?\0", "*", names)
        for name in ["*"] if "$" in computed else computed.split():
            targets[name] = f"{targets.get(name, '')}{script}\n"
    if re.search(r"(?m)^\.DEFAULT *:|\$\(eval ", joined):
        targets.setdefault("*", "")
    first = next((name for name in targets if name[0] not in ".*"), None)
    if goal := values.get(".DEFAULT_GOAL", first):
        targets[DEFAULT] = f"make {goal}"
    return targets


def _expanded(recipe: str, values: Mapping[str, str]) -> str:
    def value_of(match: re.Match[str]) -> str:
        # Each argument of a function, as in `$(if a,b,c)`, may be a command or the start of one.
        _, is_function, arguments = match[1].partition(" ")
        if is_function:
            return "\n".join(["", *arguments.split(","), ""])
        return values.get(match[1], "$UNKNOWN")

    for _ in range(_MOST_EXPANSIONS):
        recipe = re.sub(r"\0(.*?)\0", value_of, recipe)
        recipe = _with_plain_variables(recipe[:_LONGEST_RECIPE])
    return re.sub(r"\0.*?\0", "$UNKNOWN", recipe).replace("$$", "$")


def _with_plain_variables(text: str) -> str:
    """Put each variable's name between NULs, without any `:` or `=` that would mislead us."""
    return _MAKE_VARIABLE.sub(
        lambda one: "\0" + re.sub("[:=#]", "", one[1] or one[2] or "") + "\0", text
    )


def just_recipes(text: str) -> Targets:
    targets: Targets = {}
    for name, needs, body in _JUST_RECIPE.findall(text):
        lines = [f"just {need}" for need in re.findall(r"[\w-]+", needs.partition("#")[0])]
        targets[name] = "\n".join([*lines, re.sub(r"(?m)^\s*[@-]+", "", _untemplated(body))])
        targets.setdefault(DEFAULT, f"just {name}")
    for alias, name in re.findall(r"(?m)^alias +([\w-]+) *:= *([\w-]+)", text):
        targets[alias] = f"just {name}"
    return targets


def package_scripts(text: str) -> Targets:
    scripts = json.loads(text).get("scripts", {})
    targets = {}
    for name, script in scripts.items():
        around = [f"npm run {hook}" for hook in (f"pre{name}", f"post{name}") if hook in scripts]
        targets[name] = "\n".join([str(script), *around])
    return targets


def mise_tasks(text: str) -> Targets:
    tasks = tomllib.loads(text).get("tasks", {})
    needs = ("depends", "depends_post", "task", "tasks")
    return {name: _script(task, "mise run", needs) for name, task in tasks.items()}


def taskfile_tasks(text: str) -> Targets:
    tasks = yaml.safe_load(text).get("tasks", {})
    targets = {str(name): _script(task, "task", ("deps", "task")) for name, task in tasks.items()}
    return {**targets, DEFAULT: "task default"}


def pyproject_tasks(runner: str, *keys: str) -> Callable[[str], Targets]:
    """Return a function that reads the tasks in one table of pyproject.toml."""

    def tasks_in(text: str) -> Targets:
        table = tomllib.loads(text).get("tool", {})
        for key in keys:
            table = table.get(key, {})
        targets = {}
        for name, task in table.items():
            lines = _script(task, runner, ("deps", "ref")).split("\n")
            # In a sequence, a word by itself is the name of another task.
            targets[name] = "\n".join(f"{runner} {one}" if one in table else one for one in lines)
        return targets

    return tasks_in


def tox_commands(text: str) -> Targets:
    """Environments inherit and combine their settings, so any may run any command of the file."""
    blocks = re.findall(r"(?m)^commands\w* *=(.*(?:\n(?:[ \t\]].*|$))*)", text)
    script = re.sub(r"\{.*?\}|(?m:^\s*[\w!,-]+: )", "", "\n".join(blocks))
    return {"*": f"{script}\n{strings_as_lines(script)}"} if blocks else {}


def nox_sessions(text: str) -> Targets:
    """Sessions call one another, so any may run any command of the file."""
    return {"*": strings_as_lines(text)}


def pre_commit_hooks(text: str) -> Targets:
    targets: Targets = {}
    for repository in yaml.safe_load(text).get("repos", []):
        for hook in repository.get("hooks", []):
            name, arguments = str(hook.get("id")), " ".join(map(str, hook.get("args", [])))
            # A hook from elsewhere is mostly named after its command, as `ruff-format` is.
            guesses = [name, name.replace("-", " ", 1), f"{name} check", f"{name} run"]
            entries = [hook["entry"]] if "entry" in hook else guesses
            targets[name] = "\n".join(f"{entry} {arguments} $FILES" for entry in entries)
    return {**targets, DEFAULT: "\n".join(targets.values())}


def lefthook_hooks(text: str) -> Targets:
    return {str(name): _script(hook, "", ()) for name, hook in yaml.safe_load(text).items()}


def package_hooks(text: str) -> Targets:
    """The settings of simple-git-hooks and of lint-staged, under the hook's or the tool's name."""
    package = json.loads(text)
    targets = {name: str(line) for name, line in package.get("simple-git-hooks", {}).items()}
    staged = _script(package.get("lint-staged", {}), "", ())
    return {**targets, "lint-staged": staged.replace("\n", " $FILES\n") + " $FILES"}


def script_of(name: str, targets: Mapping[str, str]) -> str | None:
    """Return the script of a target, or None if no target has that name."""
    if name in targets:
        return targets[name]
    matching = [one for pattern, one in targets.items() if fnmatchcase(name, pattern)]
    return "\n".join(matching) if matching else None


def _script(task: object, runner: str, needs: tuple[str, ...]) -> str:
    lines = [f"{runner} {text}" if key in needs else text for key, text in _texts(task)]
    return _untemplated("\n".join(lines))


def _texts(task: object) -> Iterator[tuple[str, str]]:
    """Yield each string of a task's settings with its key, but for its description."""
    pending: list[tuple[str, Any]] = [("", task)]
    # YAML's aliases can make a small file endless.
    for _ in range(_MOST_TEXTS):
        if not pending:
            return
        key, value = pending.pop()
        if isinstance(value, dict):
            pending += value.items()
        elif isinstance(value, list):
            pending += [(key, item) for item in value]
        elif isinstance(value, str) and key not in ("desc", "description", "help", "summary"):
            yield key, value


def _untemplated(text: str) -> str:
    return _TEMPLATE.sub("$UNKNOWN", text)
