"""What the common programs do with the files that they are given."""

import re
from collections.abc import Sequence
from itertools import takewhile
from typing import NamedTuple

from headwater_gate.shell.output import Certainty
from headwater_gate.shell.paths import UNKNOWN, is_pattern, looks_like_file


def _table(text: str) -> dict[str, str]:
    """Map each program to the letters of its options that take a value: `head:nc tac`."""
    table = {}
    for row in text.split():
        name, _, letters = row.partition(":")
        table[name] = letters
    return table


SILENT = {":", *_table("[ test true false set shopt sleep exit return break continue")}
NEVER_SHOW_CONTENT = _table(
    "echo printf pwd ls tree find fd stat file wc du df which type whereis basename dirname "
    "realpath readlink touch mkdir rm rmdir chmod chown md5sum sha1sum sha256sum shasum cksum cmp "
    "date seq apply_patch"
)
WRAPPERS = _table(
    "env:uC sudo:ugC timeout:sk nice:n nohup time:fo command builtin exec stdbuf:ioe busybox "
    "xargs:InPLdsEa"
)
SHELLS = ("bash", "sh", "zsh", "dash", "eval")
_PRINTERS = _table(
    "cat tac nl:bdfhilnsvw head:nc tail:ncs less more bat:lrH batcat:lrH sort:ktTSo uniq:fsw "
    "cut:bcdf fold:w fmt:w column:sc expand:t strings:n sed:efl awk:Fvf tee tr"
)
_GREP = "efABCmdD"
_SEARCHERS = _table(f"grep:{_GREP} egrep:{_GREP} fgrep:{_GREP} rg:efABCmdgtTMjrE git-grep:efABCm")
_COPIERS = _table("cp mv ln rsync")
_RECODERS = _table("tar zip gzip diff xxd od hexdump base64 rev paste comm source .")
_WALKS_FOLDERS = re.compile(r"\b(?:walk|listdir|scandir|iterdir|readdir\w*)\(|glob\(.[*/]+['\"]")
_OPENS_FILES = re.compile(r"\b(?:open|read_text|read_bytes|readFile\w*)\(")
_OPENED_NAME = re.compile(r"""\b(?:open|readFile\w*)\(['"]([\w./-]{1,300})['"]""")
_LONG_WITH_VALUE = re.compile(
    r"--(?:regexp|file|expression|lines|bytes|i?glob|type|type-not|include|exclude|exclude-dir"
    r"|max-\w+|(?:after-|before-)?context|sortr?|replace|threads|line-range|signal|kill-after|user|chdir|unset"
    r"|git-dir|work-tree)"
)
_NAMES_ONLY = {"-l", "-c", "-q", "--count", "--count-matches", "--quiet", "--silent", "--files"}
_NAMES_ONLY |= {"--files-with-matches", "--files-without-match", "--name-only"}
_NO_NAMES = {"--no-filename", "--heading", "--json", "--pretty", "--null", "--color=always", "-Z"}
_LINE_RANGES = re.compile(r"(?:(?:\d+|\$)(?:,(?:\+?\d+|\$))? ?[pq][;\s]*)+")
_FROM_AN_END = re.compile(r"(?:1(?:,[^pq]+)?|\$) ?p")
_GIT_PATCHES = ("-p", "--patch", "-L", "-U", "--unified", "--patch-with-stat", "--patch-with-raw")
_GIT_SUMMARIES = (
    *("-s", "--no-patch", "--quiet", "--name-only", "--name-status", "--check", "--raw"),
    *("--stat", "--numstat", "--shortstat", "--dirstat", "--summary", "--compact-summary"),
)
# These print a patch only when they are asked for one.
_GIT_HISTORIES = ("log", "stash", "reflog", "whatchanged", "diff-tree", "diff-index", "diff-files")
_AWK_PRINTS_ITS_OWN = re.compile(r"\b(?:BEGIN|END)\b[^}]*\bprint")
_SED_PRINTS_NUMBERS = re.compile(r"(?:^|[;{/$\d])\s*=\s*(?:[;}]|$)")
_AWK_PRINTS_LINES = re.compile(r"^[^{]*$|\bprint\s*(?:[;}]|$)|\bprint[^;}]*\$0")


class Arguments(NamedTuple):
    options: dict[str, str]
    operands: list[str]

    def has(self, *options: str) -> bool:
        return not self.options.keys().isdisjoint(options)


class ProgramEffect(NamedTuple):
    """What a program prints of its files, or of its input if it is given no file."""

    files: Sequence[str]
    certainty: Certainty | None
    """None if it prints nothing of them."""
    ranged: bool = False
    """It prints a part that the file may be too short to have, and succeeds all the same."""


def split(words: Sequence[str], with_value: str, *, stop: bool = False) -> Arguments:
    """Split words into options and operands.

    `with_value` holds the letters of the short options that take a value. With `stop`, options
    end at the first operand.
    """
    options: dict[str, str] = {}
    operands: list[str] = []
    rest = iter(words)
    for word in rest:
        if word == "--":
            operands += rest
        elif word.startswith("--"):
            name, _, value = word.partition("=")
            options[word] = ""
            options[name] = next(rest, "") if _LONG_WITH_VALUE.fullmatch(word) else value
        elif word.startswith("-") and word != "-":
            for index, letter in enumerate(word[1:], 2):
                options[f"-{letter}"] = ""
                if letter in with_value:
                    options[f"-{letter}"] = word[index:] or next(rest, "")
                    break
        else:
            operands += [word, *rest] if stop else [word]
    return Arguments(options, operands)


def effect(program: str, words: Sequence[str], *, has_input: bool) -> ProgramEffect | None:
    """Say what a program prints, or return None if we do not know the program.

    A file that is written `:/path` starts at the top of the repository.
    """
    if "--help" in words or "--version" in words or program in NEVER_SHOW_CONTENT:
        return ProgramEffect((), None)
    if program in _SEARCHERS:
        return _search(program, split(words, _SEARCHERS[program]), has_input)
    if program in _PRINTERS:
        return _print(program, split(words, _PRINTERS[program]))
    return _git(program.removeprefix("git-"), words) if program.startswith("git-") else None


def _print(program: str, arguments: Arguments) -> ProgramEffect:
    files = [operand for operand in arguments.operands if operand != "-"]
    if program in ("sed", "awk"):
        inline = not arguments.has("-e", "-f", "--expression", "--file")
        script = files.pop(0) if inline and files else arguments.options.get("-e", "")
        certainty = _scripted(program, script, arguments)
        quiet = arguments.has("-n", "--quiet", "--silent")
        if certainty == "surely" and quiet and not _FROM_AN_END.match(script):
            return ProgramEffect(files, "if_any", ranged=True)
        return ProgramEffect(files, certainty)
    if program in ("head", "tail") and _amount(arguments) == "0":
        return ProgramEffect((), None)
    if _may_miss(program, arguments):
        return ProgramEffect(files, "if_any", ranged=True)
    return ProgramEffect(() if program in ("tee", "tr") else files, "surely")


def _amount(arguments: Arguments) -> str:
    """Return how much `head` or `tail` is asked for; `-20` is short for `-n 20`."""
    digits = "".join(option[1:] for option in arguments.options if option[1:].isdigit())
    return _value(arguments, "-n", "-c", "--lines", "--bytes") or digits


def _value(arguments: Arguments, *options: str) -> str:
    return next(filter(None, map(arguments.options.get, options)), "")


def _may_miss(program: str, arguments: Arguments) -> bool:
    """Say whether it leaves out so much that nothing of a short file may remain."""
    if program == "head":
        return _amount(arguments).startswith("-")
    if program == "tail":
        amounts = (_amount(arguments), *arguments.operands[:1])
        return any(amount.startswith("+") and amount not in ("+0", "+1") for amount in amounts)
    if program in ("bat", "batcat"):
        return _value(arguments, "-r", "--line-range").partition(":")[0] not in ("", "1")
    if program == "cut":
        part = _value(arguments, "-b", "-c", "-f", "--bytes", "--characters", "--fields")
        return re.split("[-,]", part)[0] not in ("", "1")
    return False


def _scripted(program: str, script: str, arguments: Arguments) -> Certainty | None:
    """Say how surely an `awk` or `sed` script prints lines of its files. None: it prints none.

    If a script prints text of its own too, some output is no proof that it printed a line.
    """
    if program == "awk":
        only_lines = _AWK_PRINTS_LINES.search(script) and not _AWK_PRINTS_ITS_OWN.search(script)
        return "if_any" if only_lines else "maybe"
    if arguments.has("-i", "--in-place") or script == "$=":
        return None
    if _SED_PRINTS_NUMBERS.search(script):
        return "maybe"
    return "surely" if _LINE_RANGES.fullmatch(script) else "if_any"


def _search(program: str, arguments: Arguments, has_input: bool) -> ProgramEffect:
    if arguments.has(*_NAMES_ONLY) or (arguments.has("-L") and program != "rg"):
        return ProgramEffect((), None)
    pattern_is_option = arguments.has("-e", "-f", "--regexp", "--file")
    files = arguments.operands if pattern_is_option else arguments.operands[1:]
    recursive = program in ("rg", "git-grep") or arguments.has("-r", "-R", "--recursive")
    if not files and (not recursive or (has_input and program == "rg")):
        return ProgramEffect((), "if_any")
    if program == "git-grep" and "HEAD" in files:
        return ProgramEffect(["."], "maybe")
    files = files or ["."]
    one_glob = len(files) == 1 and is_pattern(files[0])
    if len(files) == 1 and not one_glob and (not recursive or looks_like_file(files[0])):
        return ProgramEffect(files, "if_any")
    short_options_without_names = ("-I", "-p") if program == "rg" else ("-h",)
    if arguments.has(*_NO_NAMES, *short_options_without_names):
        return ProgramEffect(files, "maybe")
    # A glob may match a single file, whose lines then come without its name.
    return ProgramEffect(files, "maybe_by_name" if one_glob else "by_name")


def _git(command: str, words: Sequence[str]) -> ProgramEffect:
    arguments = split(words, "m" if command == "stash" else "LnSGU")
    blobs = [operand.partition(":")[2] for operand in arguments.operands if ":" in operand]
    if command in ("show", "cat-file") and blobs:
        only_asks = command == "cat-file" and arguments.has("-e", "-s", "-t")
        return ProgramEffect(list(map(_blob_path, blobs)), None if only_asks else "surely")
    if command in ("blame", "annotate"):
        return ProgramEffect(arguments.operands[-1:], "surely")
    if _prints_patch(command, arguments):
        return ProgramEffect([":/"], "by_name")
    if command in ("cat-file", "archive"):
        return ProgramEffect([UNKNOWN], "maybe")
    return ProgramEffect((), None)


def _blob_path(path: str) -> str:
    """In `REV:path`, a path starts at the top of the repository unless it begins with ./ or ../."""
    return path if path.startswith(("./", "../")) else f":/{path}"


def _prints_patch(command: str, arguments: Arguments) -> bool:
    # To `git stash`, -u means untracked files.
    asked = arguments.has(*_GIT_PATCHES) or (arguments.has("-u") and command != "stash")
    if command in ("show", "diff"):
        return asked or not arguments.has(*_GIT_SUMMARIES)
    if command == "status":
        return arguments.has("-v", "--verbose")
    if command == "format-patch":
        return arguments.has("--stdout")
    return asked and command in _GIT_HISTORIES


def files_consumed(program: str, words: Sequence[str]) -> list[str]:
    """List the files and folders that a program copies, recodes or opens in its inline code."""
    operands = split(words, "").operands
    if program in _COPIERS:
        return operands[:-1]
    if program in _RECODERS:
        return operands
    opened: list[str] = []
    for word in words:
        opened += opened_by(word)
    return opened


def opened_by(code: str) -> list[str]:
    """List the files that inline code opens. Code that walks a folder may open any."""
    if _WALKS_FOLDERS.search(code) and _OPENS_FILES.search(code):
        return [UNKNOWN]
    return _OPENED_NAME.findall(code)


def glob_of_find(words: Sequence[str]) -> str:
    """Return a glob that covers the files which `find` lists."""
    roots = list(takewhile(lambda word: word[:1] not in "-(!", words))
    root = roots[0].rstrip("/") if len(roots) == 1 else "."
    if looks_like_file(root):
        return root
    name = ""
    if words[:-1].count("-name") == 1 and {"-o", "-or", "!", "-not"}.isdisjoint(words):
        name = words[words.index("-name") + 1]
    return f"{root}/*{name.lstrip('*')}"
