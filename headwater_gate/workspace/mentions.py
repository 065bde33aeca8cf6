"""Find what a file of code loads: the modules that it imports and the paths that it spells out.

This reads every source file of a commit, in any language, so it uses patterns and not a parser.
"""

import re
from collections.abc import Iterator
from typing import Literal, NamedTuple

from headwater_gate.base.paths import folder_of, join

JAVASCRIPT = (".js", ".jsx", ".mjs", ".cjs", ".ts", ".tsx", ".mts", ".cts", ".vue", ".svelte")
_LONGEST_STRING = 200

_HASH_COMMENTS = (".py", ".rb", ".sh", ".pl", ".toml")
_QUOTED = r""""(?P<double>(?:[^"\\\n]++|\\.)*+)"|'(?P<single>(?:[^'\\\n]++|\\.)*+)'"""
# Comments and docstrings are matched too, so that the quotes inside them are passed over.
_HASH_TOKENS = re.compile(rf'''"""[\s\S]*?"""|\'\'\'[\s\S]*?\'\'\'|#.*|{_QUOTED}''')
_SLASH_TOKENS = re.compile(rf"/\*[\s\S]*?\*/|//.*|{_QUOTED}|`(?P<backtick>[^`]*)`")
_PLACEHOLDER = re.compile(r"\$?\{[^}]*\}|%[sdv]|\*+")
# Prose and code, such as SQL, have more words than a file's name does, and no suffix.
_NOT_A_NAME = re.compile(r"\A(?!.*\.\w{1,8}\Z)(?:[^ {]* ){3}")
_PLUS = re.compile(r"\s*\+")
_ABOUT_FILES = re.compile(
    r"""path|dir|folder|root|join|open|glob|walk|read|load|file|resolve|/\s*f?["']"""
)

_PYTHON_IMPORT = re.compile(r"(?:^|[;:])[ \t]*(?:from[ \t]+([\w.]+)[ \t]+)?import[ \t]\Z", re.M)
_IMPORTED_NAMES = re.compile(r"[ \t]*(?:\([^)]*|(?:[^\n;#\\]|\\\n)*)")
_DOTTED_NAME = re.compile(r"\.*\w+(?:\.\w+)*")
_PYTHON_IMPORT_CALL = re.compile(r"""(?:import_module|__import__)\(\s*["']([\w.]+)["']""")
# The package in `import_module(f"shop.plugins.{name}")`, and in its `%s` and `+` spellings.
_PYTHON_COMPUTED_IMPORT = re.compile(
    r"""(?:import_module|__import__)\(\s*f?["'](\{__\w+__\})?([\w.]*\.)(?:[{%]|["']\s*\+)"""
)
# A loop over the modules of a package.
_PYTHON_OWN_MODULES = re.compile(r"\b(?:iter_modules|walk_packages)\(\s*(?:(\w+)\.)?__path__")
_JAVASCRIPT_IMPORT = re.compile(r"""\b(?:from|import|require)\s*\(?\s*["'`]([^"'`\n]+)["'`]""")
_GO_IMPORTS = re.compile(r"^import\s*(\([^)]*|.*)", re.M)
_GO_EMBED = re.compile(r"^\s*//go:embed (.*)", re.M)
_RUST_MODULE = re.compile(r"((?:#\[[^]]*\]\s*)*)(?:pub(?:\([^)]*\))?\s+)?\bmod\s+(\w+)\s*;")
_RUST_PATH_ATTRIBUTE = re.compile(r'path\s*=\s*"([^"]+)\.rs"')
_RUST_INLINE_TESTS = re.compile(r"#\[cfg\(test\)\]\s*mod \w+\s*\{[\s\S]*?^\}", re.M)

# Each of these starts with plain text, which is many times quicker to search for than alternatives.
_DECLARES_TESTS = [
    re.compile(pattern)
    for pattern in (
        r"def test",
        r"class (?:Test|\w+\(.*Test)",
        r"expect(?<!\wexpect)\(",
        *(rf"{word}(?<!\w{word})\b" for word in ("assert", "pytest", "unittest")),
        *(rf"{word}(?<![\w.]{word})[.(]" for word in ("it", "test", "describe", "suite")),
    )
]


class Mention(NamedTuple):
    """One thing that a file names."""

    kind: Literal["module", "plugins", "path", "word"]
    """`plugins` is a package whose modules are imported by a computed name. A `word` is a string
    that may be a path, though nothing around it says so."""
    parts: tuple[str, ...]
    """The path, split at its slashes. `*` stands for a computed part. A module has no suffix."""
    from_top: bool = False
    """Whether the parts start at the top of the repository. If not, they may start anywhere."""


class ScannedFile(NamedTuple):
    mentions: set[Mention]
    declares_tests: bool


def scan(path: str, text: str) -> ScannedFile:
    """Read one file of code. Rust's inline tests are left out, since they are not the product."""
    if path.endswith(".rs"):
        text = _RUST_INLINE_TESTS.sub("", text)
    mentions = {*_modules(path, text), *_paths(path, text)}
    return ScannedFile(
        mentions={mention for mention in mentions if mention.parts},
        declares_tests=any(pattern.search(text) for pattern in _DECLARES_TESTS),
    )


def strings(path: str, text: str) -> Iterator[tuple[str, re.Match[str]]]:
    """Yield each short string literal as it is written, with the match that locates it."""
    for token in _tokens(path).finditer(text):
        if token.lastgroup and 0 < len(token[token.lastgroup]) <= _LONGEST_STRING:
            yield token[token.lastgroup], token


def without_comments(path: str, text: str) -> str:
    return _tokens(path).sub(lambda token: token[0] if token.lastgroup else "", text)


def _tokens(path: str) -> re.Pattern[str]:
    return _HASH_TOKENS if path.endswith(_HASH_COMMENTS) else _SLASH_TOKENS


def _paths(path: str, text: str) -> Iterator[Mention]:
    for literal, match in strings(path, text):
        if "/" not in literal and _NOT_A_NAME.search(literal):
            continue
        pattern = _PLACEHOLDER.sub("*", literal)
        if "/" in pattern and _PLUS.match(text, match.end()):
            pattern += "*"
        if "/" in pattern:
            # A command line holds paths among its words.
            words = [word for word in pattern.split() if "/" in word]
            yield from (Mention("path", _parts(word)) for word in {pattern, *words})
        elif pattern not in (".", "..", "*"):
            is_path = _ABOUT_FILES.search(_rest_of_line(text, match).lower())
            yield Mention("path" if is_path else "word", (pattern,))
    if path.endswith(".go"):
        for pattern in " ".join(_GO_EMBED.findall(text)).split():
            embedded = join(folder_of(path), pattern.strip('"`').removeprefix("all:"))
            yield Mention("path", _parts(embedded), from_top=True)


def _rest_of_line(text: str, match: re.Match[str]) -> str:
    """Return the line around a match, without the match."""
    before = text[max(0, match.start() - _LONGEST_STRING) : match.start()]
    after = text[match.end() : match.end() + _LONGEST_STRING]
    return before.rpartition("\n")[2] + after.partition("\n")[0]


def _parts(path: str) -> tuple[str, ...]:
    parts = [part for part in path.split("/") if part not in ("", ".", "..")]
    while parts and parts[0] == "*":
        del parts[0]
    return tuple(parts)


def _modules(path: str, text: str) -> Iterator[Mention]:
    if path.endswith(".py"):
        yield from _python_modules(path, text)
        yield from _python_plugins(path, text)
    elif path.endswith(JAVASCRIPT):
        yield from _javascript_modules(path, text)
    elif path.endswith(".go"):
        yield from _go_packages(text)
    elif path.endswith(".rs"):
        yield from _rust_modules(path, text)


def _python_modules(path: str, text: str) -> Iterator[Mention]:
    names = _PYTHON_IMPORT_CALL.findall(text) if _imports_by_call(text) else []
    for origin, imported in _python_imports(text):
        names.append(origin)
        prefix = f"{origin}." if origin and not origin.endswith(".") else origin
        for item in re.sub("#.*", "", imported).split(","):
            if name := _DOTTED_NAME.search(item):
                names.append(prefix + name[0])
    for name in names:
        # Importing a module runs each package above it.
        yield _python_module(path, name)
        while (name := name.rpartition(".")[0]).strip("."):
            yield _python_module(path, name)


def _imports_by_call(text: str) -> bool:
    return "import_module(" in text or "__import__(" in text


def _python_imports(text: str) -> Iterator[tuple[str, str]]:
    """Yield each import's origin and names. Only lines with the keyword are searched, for speed."""
    end = 0
    for keyword in re.finditer(r"import[ \t]", text):
        start = max(end, text.rfind("\n", 0, keyword.start()) + 1)
        if start <= keyword.start() and (head := _PYTHON_IMPORT.search(text, start, keyword.end())):
            names = _IMPORTED_NAMES.match(text, head.end())
            assert names, "the pattern matches the empty string"
            yield head[1] or "", names[0]
            end = names.end()


def _python_plugins(path: str, text: str) -> Iterator[Mention]:
    if not _imports_by_call(text) and "__path__" not in text:
        return
    for own_package, package in _PYTHON_COMPUTED_IMPORT.findall(text):
        if own_package and not package.startswith("."):
            continue
        name = package if package == "." else package.removesuffix(".")
        yield _python_module(path, name)._replace(kind="plugins")
    for package in _PYTHON_OWN_MODULES.findall(text):
        yield _python_module(path, package or ".")._replace(kind="plugins")


def _python_module(importer: str, name: str) -> Mention:
    parts = _parts(name.replace(".", "/"))
    leading_dots = len(name) - len(name.lstrip("."))
    if leading_dots:
        return _module_at(importer, *[".."] * leading_dots, *parts)
    return Mention("module", parts)


def _javascript_modules(path: str, text: str) -> Iterator[Mention]:
    for specifier in _JAVASCRIPT_IMPORT.findall(text):
        name = re.sub(r"\.[cm]?[jt]sx?$", "", specifier)
        if name.startswith("."):
            fixed_part, computed, _ = name.partition("${")
            mention = _module_at(folder_of(path), fixed_part)
            yield mention._replace(kind="plugins") if computed else mention
            if name.endswith("/"):  # As in `require("./plugins/" + name)`.
                yield mention._replace(kind="plugins")
        elif alias := re.match(r"(?:[@~]/|#/?|(?=src/))(.+)", name):
            yield Mention("module", _parts(alias[1]))


def _go_packages(text: str) -> Iterator[Mention]:
    for package in re.findall(r'"([^"]+/[^"]+)"', "".join(_GO_IMPORTS.findall(text))):
        # Where the module's own path ends and the folder begins is not known here, so try each.
        parts = _parts(package)
        for index in range(1, len(parts)):
            yield Mention("module", parts[index:])


def _rust_modules(path: str, text: str) -> Iterator[Mention]:
    for attributes, name in _RUST_MODULE.findall(text):
        if re.search(r"cfg\((?:all\()?test\b", attributes):
            continue
        if moved := _RUST_PATH_ATTRIBUTE.search(attributes):
            name = moved[1]
        yield _module_at(folder_of(path), name)
        yield _module_at(path.removesuffix(".rs"), name)


def _module_at(*parts: str) -> Mention:
    return Mention("module", _parts(join(*parts)), from_top=True)
