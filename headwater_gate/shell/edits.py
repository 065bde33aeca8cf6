"""Which files the common programs write, going by their arguments."""

import posixpath
import re
from collections.abc import Sequence
from typing import NamedTuple

from headwater_gate.shell.paths import UNKNOWN, looks_like_file
from headwater_gate.shell.programs import split

# These write no file of the working tree, or only those that `files_written` lists.
_PREDICTABLE = re.compile(
    r":|\[|test|true|false|sleep|cd|pushd|popd|echo|printf|pwd|ls|tree|stat|file|wc|du|df|which"
    r"|type|command|env|basename|dirname|realpath|readlink|md5sum|sha\d*sum|cmp|diff|date|seq|cat"
    r"|tac|nl|head|tail|less|more|bat|uniq|cut|tr|column|jq|[ef]?grep|rg|find|sed|awk|tee"
    r"|sort|mkdir|ps|kill|wait|read"
)
_GIT_KEEPS_FILES = re.compile(
    r"status|diff|log|show|add|commit|push|fetch|branch|tag|blame|grep|config|remote|rev-\w+|ls-\w+"
)
_GIT_REWRITES_FILES = re.compile(r"apply|am|stash|reset|revert|cherry-pick|merge|rebase|pull|clean")
_INTERPRETER = re.compile(r"(?:python|node|ruby|perl|deno|bun)[\d.]*")
_CODE_WRITES = re.compile(r"\bwrite(?:_text|_bytes|File\w*|lines)?\(|\bdump\(|\bunlink\w*\(")
_QUOTED_PATH = re.compile(r"""['"]([\w./@-]{1,300})['"]""")
_PATCHED_FILE = re.compile(r"(?m)^\*\*\* (?:\w+ File|Move to): (.+)")
_DIFFED_FILE = re.compile(r"(?m)^(?:\+\+\+|---) (?:[ab]/)?(\S+)")
_PERL_IN_PLACE = re.compile(r"-[0-9anplw]*i.*")


class Written(NamedTuple):
    files: Sequence[str] = ()
    """It writes or removes these if it succeeds."""
    places: Sequence[str] = ()
    """Files and folders in which it may write."""


def files_in_patch(text: str) -> list[str]:
    """List the files of a patch in the format of `apply_patch`."""
    return _PATCHED_FILE.findall(text)


def files_written(words: Sequence[str], input_text: str) -> Written | None:
    """Say what a command writes. None means that we do not know the program."""
    program, rest = posixpath.basename(words[0]), words[1:]
    if "--help" in rest:
        return Written()
    if program == "git":
        return _git(rest, input_text)
    if written := _file_tool(program, rest, input_text):
        return written
    return Written() if _PREDICTABLE.fullmatch(program) else _written_by_code(words, input_text)


def _file_tool(program: str, rest: Sequence[str], input_text: str) -> Written | None:
    match program:
        case "sed" | "gsed":
            return _sed(rest)
        case "perl" if any(map(_PERL_IN_PLACE.fullmatch, rest)):
            return Written(split([w for w in rest if not w.startswith("-i")], "eEM").operands)
        case "tee" | "rm" | "unlink" | "truncate":
            return Written(split(rest, "s").operands)
        case "touch":
            return Written(places=split(rest, "dtr").operands)
        case "cp" | "mv":
            return _copy(rest, removes_sources=program == "mv")
        case "apply_patch" | "applypatch":
            files = files_in_patch("\n".join([*rest, input_text]))
            return Written(files) if files else Written(places=[UNKNOWN])
        case "patch":
            return Written(places=_DIFFED_FILE.findall(input_text) or [UNKNOWN])
        case "find" | "awk" if not {"-delete", "inplace"}.isdisjoint(rest):
            return Written(places=split(rest, "").operands)
    return None


def _sed(words: Sequence[str]) -> Written:
    # On macOS, -i takes the backup's suffix as a word, which is usually empty.
    arguments = split([re.sub(r"^(-[nErsuz]*i).+", r"\1", word) for word in words if word], "efl")
    if not arguments.has("-i", "--in-place"):
        return Written()
    script_is_option = arguments.has("-e", "-f", "--expression", "--file")
    return Written(arguments.operands if script_is_option else arguments.operands[1:])


def _copy(words: Sequence[str], *, removes_sources: bool) -> Written:
    arguments = split(words, "tS")
    if arguments.has("-t"):
        arguments.operands.append(arguments.options["-t"])
    *sources, target = arguments.operands or [UNKNOWN]
    files = [target]
    if not looks_like_file(target):
        # If the target is no folder, the names inside it match no file and do no harm.
        files += [posixpath.join(target, posixpath.basename(source)) for source in sources]
    files = [file for file in files if file != "." and not file.endswith("/")] or files
    files += sources if removes_sources else []
    return Written(places=files) if arguments.has("-n", "-u", "-i") else Written(files)


def _git(words: Sequence[str], input_text: str) -> Written | None:
    general = split(words, "Cc", stop=True)
    subcommand, *rest = general.operands or ["status"]
    arguments = split(rest, "sbBm")
    folder = general.options.get("-C", "")
    paths = [posixpath.join(folder, operand) for operand in arguments.operands]
    only_the_index = arguments.has("--cached", "--staged") and not arguments.has("--worktree")
    only_asks = arguments.has("--check", "--stat", "--dry-run", "-n")
    if _GIT_KEEPS_FILES.fullmatch(subcommand) or only_the_index or only_asks:
        return Written()
    if subcommand == "mv":
        return _copy(paths, removes_sources=True)
    if subcommand == "rm":
        return Written(paths)
    if subcommand in ("restore", "checkout"):
        # A file that is as git has it stays untouched.
        return Written(places=paths)
    if subcommand == "reset" and not arguments.has("--hard", "--merge", "--keep"):
        return Written()
    if subcommand == "stash" and arguments.operands[:1] in (["list"], ["show"], ["drop"]):
        return Written()
    if subcommand == "apply" and (files := _DIFFED_FILE.findall(input_text)):
        return Written([posixpath.join(folder, file) for file in files])
    return Written(places=[UNKNOWN]) if _GIT_REWRITES_FILES.fullmatch(subcommand) else None


def inline_code(words: Sequence[str], input_text: str) -> str:
    """Return all that a command hands to an interpreter, or "" if it starts none."""
    if any(_INTERPRETER.fullmatch(posixpath.basename(word)) for word in words[:4]):
        return "\n".join([*words[1:], input_text])
    return ""


def _written_by_code(words: Sequence[str], input_text: str) -> Written | None:
    """Code that is given to an interpreter, and writes, may write any file that it names."""
    code = inline_code(words, input_text)
    if not _CODE_WRITES.search(code):
        return None
    named = filter(looks_like_file, [*_QUOTED_PATH.findall(code), *words[1:]])
    return Written(places=[name for name in named if " " not in name] or [UNKNOWN])
