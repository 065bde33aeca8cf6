"""Find commands that name a missing script or make target. In doubt, nothing is reported."""

import posixpath
import re
from collections.abc import Iterator
from fnmatch import fnmatchcase
from functools import cached_property

from headwater_gate.audit.checkout import Checkout, parents
from headwater_gate.audit.references import DoubtfulReference, is_example_name, is_hypothetical
from headwater_gate.base.finding import Finding
from headwater_gate.base.markdown import Piece, blocks, pieces
from headwater_gate.base.paths import join
from headwater_gate.shell.targets import DEFAULT, MALFORMED, make_targets, package_scripts

_SHELLS = ("", "sh", "bash", "zsh", "shell", "console", "terminal")
_NAME = r"([A-Za-z][\w:.-]*\w)"
_ARGUMENTS = r"(?: .*)?"
# After `pnpm`, `yarn` or `bun run` a name may also be a program's, so only these count.
_SURELY_A_SCRIPT = r"(?=[\w-]+:|(?:build|dev|fmt|format|lint|test|typecheck)(?: |$))"
_RUNS_A_SCRIPT = (
    r"(?:npm|pnpm) run ",
    rf"(?:pnpm|yarn|yarn run|bun run) {_SURELY_A_SCRIPT}",
    r"bun (?=[\w-]+:)",
    r"npm (?=test\b)",
)
_SCRIPT = re.compile(rf"(?:{'|'.join(_RUNS_A_SCRIPT)}){_NAME}{_ARGUMENTS}")
_TARGET = re.compile(r"make ([A-Za-z][\w-]*)(?: +\w+=.*)?")
_FILE = re.compile(
    r"(?:\./|(?:uv run |poetry run )?(?:sh|bash|python3?|node|tsx|bun|uv run) (?:\./)?)"
    rf"((?:[\w.-]+/)+[\w.-]+\.(?:sh|py|[cm]?[jt]s)){_ARGUMENTS}"
)
_LEAVES_THE_REPOSITORY = re.compile(r"\bgit clone\b|\b(cd|pushd) +[\"']?(\.\./\w|[/~$<])")
_MAY_BE_ELSEWHERE = re.compile(r"--(if-present|prefix|dir|cwd)\b")
_MAKEFILE = re.compile(r"(^|/)((GNU)?[Mm]akefile[^/]*|[^/]+\.(mk|make))$")
_GENERATES_MAKEFILES = ("CMakeLists.txt", "Makefile.am", "Makefile.in", "Makefile.PL", "configure")


class Commands:
    """A name counts as defined if any package.json or Makefile of the repository has it."""

    def __init__(self, checkout: Checkout) -> None:
        self._checkout = checkout

    def broken(self, path: str) -> Iterator[DoubtfulReference]:
        for command in _commands_in(self._checkout, path):
            yield from self._check(path, command)

    def _check(self, path: str, command: Piece) -> Iterator[DoubtfulReference]:
        places: list[str] = []
        if (script := _SCRIPT.fullmatch(command.text)) and self._lacks_script(script[1]):
            name, message = script[1], f"no package.json has the script `{script[1]}`"
        elif (target := _TARGET.fullmatch(command.text)) and self._lacks_target(target[1]):
            name, message = target[1], f"no Makefile has the target `{target[1]}`"
        elif (file := _FILE.fullmatch(command.text)) and (places := self._missing(path, file[1])):
            name, message = file[1], f"{file[1]} does not exist"
        else:
            return
        if not is_example_name(name) and not _MAY_BE_ELSEWHERE.search(command.text):
            fix = "correct the command, or remove it"
            yield DoubtfulReference(
                Finding("broken-command", path, command.line, message, fix), places
            )

    def _lacks_script(self, name: str) -> bool:
        return bool(self._scripts) and name not in self._scripts

    def _lacks_target(self, name: str) -> bool:
        is_defined = any(fnmatchcase(name, pattern) for pattern in self._targets)
        return bool(self._targets) and not is_defined and not self._checkout.named(name)

    def _missing(self, path: str, script: str) -> list[str]:
        """Return where a script should be, if it exists nowhere but its folder does."""
        checkout = self._checkout
        places = [join(folder, script) for folder in parents(path)]
        namesakes = checkout.named(posixpath.basename(script))
        is_in_a_subfolder = any(other.endswith(f"/{script}") for other in namesakes)
        if is_in_a_subfolder or any(map(checkout.exists, places)):
            return []
        return [place for place in places if posixpath.dirname(place) in checkout.folders]

    @cached_property
    def _scripts(self) -> set[str]:
        """The scripts of every package.json. Empty if they cannot be known."""
        names: set[str] = set()
        for path in self._checkout.named("package.json"):
            try:
                names.update(package_scripts(self._checkout.text(path)))
            except MALFORMED:
                if "/" not in path:
                    return set()
        # npm has these two without an entry.
        return names | {"env", "start"} if names else names

    @cached_property
    def _targets(self) -> set[str]:
        """Patterns for the targets of every Makefile. Empty if they cannot be known."""
        checkout = self._checkout
        if any(map(checkout.named, _GENERATES_MAKEFILES)):
            return set()
        patterns: set[str] = set()
        for path in filter(_MAKEFILE.search, checkout.files):
            text = checkout.text(path)
            included = " ".join(re.findall(r"(?m)^ *[-s]?include +([^#\n]*)", text)).split()
            names = [posixpath.basename(name) for name in included if ".env" not in name]
            if not all(_MAKEFILE.search(name) and checkout.named(name) for name in names):
                return set()
            patterns.update(make_targets(text).keys() - {DEFAULT})
        return patterns


def _commands_in(checkout: Checkout, path: str) -> Iterator[Piece]:
    """Yield each command in a code span or shell block that is meant for this repository."""
    text = checkout.text(path)
    for piece in pieces(text):
        # A single word is a path, which has its own check.
        if piece.kind == "code" and " " in piece.text and not is_hypothetical(piece):
            yield from _split(checkout, piece)
    for block in blocks(text):
        if block.language not in _SHELLS or _runs_elsewhere(checkout, block.text):
            continue
        comment = ""
        for number, line in enumerate(block.text.split("\n"), block.line):
            code, _, remark = line.strip().removeprefix("$ ").partition("#")
            if not code:
                comment = remark
            piece = Piece("code", code, number, f"{block.context}\n{comment}\n{remark}")
            if not is_hypothetical(piece):
                yield from _split(checkout, piece)


def _runs_elsewhere(checkout: Checkout, script: str) -> bool:
    """Return whether a script enters a folder that we cannot see into, such as a submodule."""
    if _LEAVES_THE_REPOSITORY.search(script):
        return True
    for folder in re.findall(r"\b(?:cd|pushd) +([^\s;&]+)", script):
        name = posixpath.basename(folder.strip("\"'").rstrip("/"))
        if name not in (".", "..") and checkout.folders.isdisjoint(checkout.named(name)):
            return True
    return False


def _split(checkout: Checkout, piece: Piece) -> Iterator[Piece]:
    if not _runs_elsewhere(checkout, piece.text):
        yield from (piece._replace(text=part.strip()) for part in re.split(r"&&|;", piece.text))
