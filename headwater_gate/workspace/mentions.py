"""What a file of code says that it loads: the modules it imports and the paths it spells out."""

import re
from collections.abc import Iterator
from typing import Literal, NamedTuple

from headwater_gate.base.paths import folder_of, join

SCRIPTS = (".js", ".jsx", ".mjs", ".cjs", ".ts", ".tsx", ".mts", ".cts", ".vue", ".svelte")
_HASH_COMMENTS = (".py", ".rb", ".sh", ".pl")
_QUOTED = r""""(?P<a>(?:[^"\\\n]|\\.)*)"|'(?P<b>(?:[^'\\\n]|\\.)*)'"""
# Comments and docstrings are matched too, so that the quotes inside them are passed over.
_HASH_TOKENS = re.compile(rf'''"""[\s\S]*?"""|\'\'\'[\s\S]*?\'\'\'|#.*|{_QUOTED}''')
_SLASH_TOKENS = re.compile(rf"/\*[\s\S]*?\*/|//.*|{_QUOTED}|`(?P<c>[^`]*)`")
_PLACEHOLDER = re.compile(r"\$?\{[^}]*\}|%[sdv]|\*+")
_JOINED_ON = re.compile(r"\s*\+")
_ABOUT_FILES = re.compile(
    r"""path|dir|folder|root|join|open|glob|walk|read|load|file|resolve|/\s*f?["']""", re.I
)
_PYTHON_IMPORT = re.compile(
    r"(?:^|[;:])[ \t]*(?:from[ \t]+([\w.]+)[ \t]+)?import[ \t]+(\([^)]*|(?:[^\n;#\\]|\\\n)*)", re.M
)
_DOTTED = re.compile(r"\.*\w+(?:\.\w+)*")
_SCRIPT_IMPORT = re.compile(r"""\b(?:from|import|require)\s*\(?\s*["'`]([^"'`\n]+)["'`]""")
_GO_IMPORTS = re.compile(r"^import\s*(\([^)]*|.*)", re.M)
_GO_EMBED = re.compile(r"^\s*//go:embed (.*)", re.M)
_RUST_MODULE = re.compile(r"((?:#\[[^]]*\]\s*)*)(?:pub(?:\([^)]*\))?\s+)?\bmod\s+(\w+)\s*;")
_RUST_INLINE_TESTS = re.compile(r"#\[cfg\(test\)\]\s*mod \w+\s*\{[\s\S]*?^\}", re.M)
_LONGEST = 200


class Mention(NamedTuple):
    kind: Literal["module", "path", "word"]
    """A `word` is a string with no sign around it that it is a path, though it may be one."""
    parts: tuple[str, ...]
    """`*` stands for what the code computes. A module has no suffix."""
    from_top: bool = False
    """The parts start at the top of the repository. Otherwise they may start in any folder."""


def mentions(path: str, text: str) -> set[Mention]:
    if path.endswith(".rs"):
        text = _RUST_INLINE_TESTS.sub("", text)
    return {found for found in (*_modules(path, text), *_paths(path, text)) if found.parts}


def strings(path: str, text: str) -> Iterator[tuple[str, re.Match[str]]]:
    """Each string literal as it is written, with its place."""
    tokens = _HASH_TOKENS if path.endswith(_HASH_COMMENTS) else _SLASH_TOKENS
    for token in tokens.finditer(text):
        if token.lastgroup and 0 < len(token[token.lastgroup]) <= _LONGEST:
            yield token[token.lastgroup], token


def _paths(path: str, text: str) -> Iterator[Mention]:
    for literal, place in strings(path, text):
        spelled = _PLACEHOLDER.sub("*", literal)
        if "/" in spelled and _JOINED_ON.match(text, place.end()):
            spelled += "*"
        around = text[max(0, place.start() - _LONGEST) : place.start()].rpartition("\n")[2]
        around += text[place.end() : place.end() + _LONGEST].partition("\n")[0]
        is_path = "/" in spelled or _ABOUT_FILES.search(around)
        # A command line holds paths among its words.
        for word in {spelled, *(word for word in spelled.split() if "/" in word)}:
            yield Mention("path" if is_path else "word", _parts(word))
    if path.endswith(".go"):
        for pattern in " ".join(_GO_EMBED.findall(text)).split():
            embedded = join(folder_of(path), pattern.strip('"`').removeprefix("all:"))
            yield Mention("path", _parts(embedded), from_top=True)


def _parts(spelled: str) -> tuple[str, ...]:
    parts = [part for part in spelled.split("/") if part not in ("", ".", "..")]
    while parts and parts[0] == "*":
        del parts[0]
    return tuple(parts)


def _modules(path: str, text: str) -> Iterator[Mention]:
    if path.endswith(".py"):
        yield from _python_modules(path, text)
    elif path.endswith(SCRIPTS):
        yield from _script_modules(path, text)
    elif path.endswith(".go"):
        for package in re.findall(r'"([^"]+/[^"]+)"', "".join(_GO_IMPORTS.findall(text))):
            # Which folder the module's own path ends at is not known here, so each one is tried.
            parts = _parts(package)
            for at in range(1, len(parts)):
                yield Mention("module", parts[at:])
    elif path.endswith(".rs"):
        for attributes, name in _RUST_MODULE.findall(text):
            if not re.search(r"cfg\((?:all\()?test\b", attributes):
                yield _at(folder_of(path), name)
                yield _at(path.removesuffix(".rs"), name)


def _python_modules(path: str, text: str) -> Iterator[Mention]:
    names = re.findall(r"""(?:import_module|__import__)\(\s*["']([\w.]+)["']""", text)
    for origin, listed in _PYTHON_IMPORT.findall(text):
        lead = origin if origin.endswith(".") or not origin else f"{origin}."
        items = (_DOTTED.search(item) for item in re.sub("#.*", "", listed).split(","))
        names += [origin, *(lead + item[0] for item in items if item)]
    for name in names:
        parts = _parts(name.replace(".", "/"))
        dots = len(name) - len(name.lstrip("."))
        # Importing a module runs each package above it.
        for end in range(1, len(parts) + 1):
            yield (
                _at(path, *[".."] * dots, *parts[:end]) if dots else Mention("module", parts[:end])
            )


def _script_modules(path: str, text: str) -> Iterator[Mention]:
    for specifier in _SCRIPT_IMPORT.findall(text):
        bare = re.sub(r"\.[cm]?[jt]sx?$", "", specifier)
        if bare.startswith("."):
            yield _at(folder_of(path), bare)
        elif alias := re.match(r"(?:[@~]/|#/?|(?=src/))(.+)", bare):
            yield Mention("module", _parts(alias[1]))


def _at(*parts: str) -> Mention:
    return Mention("module", _parts(join(*parts)), from_top=True)
