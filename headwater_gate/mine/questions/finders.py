"""Find the files that use a symbol in three ways, which share no parser and so check each other."""

import ast
import posixpath
import re
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple

from headwater_gate.workspace.symbols import identifiers

SYNTAX_TREE, TEXT_SEARCH, IMPORT_GRAPH = "syntax-tree", "text-search", "import-graph"
MANIFESTS = ("go.mod", "package.json", "Cargo.toml")
Tree = Mapping[str, bytes]

_WORD = re.compile(r"[\w$]+")
_PROJECT_NAME = re.compile(
    r'^module\s+"?([^\s"]+)|"name"\s*:\s*"([^"]+)|^name\s*=\s*"([^"]+)', re.M
)
_COMMENT = r"//[^\n]*|/\*.*?\*/"
_QUOTED = r'"(?:\\.|[^"\\])*"'
_CHARACTER = r"'(?:\\.|[^'\\])'"


class Links(NamedTuple):
    module_names: set[str]
    """The module names under which other files can import this one."""
    uses: set[tuple[str, str]]
    """Each module and name that it refers to; `*` for all of a module's names."""


class Finders:
    """An index of the source files of one language. `tree` also holds the manifests."""

    def __init__(self, sources: Tree, tree: Tree) -> None:
        texts = {path: code.decode("utf-8-sig", "replace") for path, code in sources.items()}
        self._names = {path: identifiers(path, code) for path, code in sources.items()}
        self._words = {path: set(_WORD.findall(text)) for path, text in texts.items()}
        self._links = {
            path: _LINKERS.get(posixpath.splitext(path)[1], _javascript)(path, text, tree)
            for path, text in texts.items()
        }
        self._importers_of: dict[tuple[str, str], set[str]] = defaultdict(set)
        for path, links in self._links.items():
            for used in links.uses:
                self._importers_of[used].add(path)

    def users(self, name: str, defined_in: str) -> dict[str, set[str]]:
        found = {
            SYNTAX_TREE: {path for path, names in self._names.items() if name in names},
            TEXT_SEARCH: {path for path, words in self._words.items() if name in words},
            IMPORT_GRAPH: self._importers(name, defined_in),
        }
        return {finder: paths - {defined_in} for finder, paths in found.items()}

    def _importers(self, name: str, defined_in: str) -> set[str]:
        """Follow the name from its file through every file that imports it and may pass it on."""
        users: set[str] = set()
        reached, waiting = {defined_in}, [defined_in]
        while waiting:
            for module in self._links[waiting.pop()].module_names:
                by_name, by_star = self._importers_of[module, name], self._importers_of[module, "*"]
                users |= by_name | (by_star & self._importers_of["", name])
                waiting += (by_name | by_star) - reached
                reached |= by_name | by_star
        return users


def _project(path: str, manifest: str, tree: Tree) -> tuple[str, str]:
    """Return the folder of the nearest manifest, and the name that it gives the project."""
    while path:
        path = posixpath.dirname(path)
        text = tree.get(posixpath.join(path, manifest), b"").decode("utf-8-sig", "replace")
        if found := _PROJECT_NAME.search(text):
            return path, "".join(found.groups(""))
    return "", "."


def _bare_names(code: str) -> set[tuple[str, str]]:
    """Return the names with no module before them, which a `*` import may have brought."""
    return {("", name) for name in re.findall(r"(?<![\w$])(?<![\w)\]]\.)(?<!::)[\w$]+", code)}


def _python(path: str, text: str, tree: Tree) -> Links:
    folders = path.split("/")[:-1]
    module = posixpath.splitext(path)[0].removesuffix("/__init__").split("/")
    roots = [n for n in range(len(module)) if "/".join([*module[:n], "__init__.py"]) not in tree]
    module_names = {".".join(module[n:]) for n in (0, *roots)}
    try:
        with warnings.catch_warnings(action="ignore"):
            nodes = list(ast.walk(ast.parse(text)))
    except (SyntaxError, ValueError, RecursionError):
        return Links(module_names, set())
    uses = {("", node.id) for node in nodes if isinstance(node, ast.Name)}
    bound: dict[str, str] = {}
    for node in nodes:
        if isinstance(node, ast.Import):
            bound |= {alias.asname: alias.name for alias in node.names if alias.asname}
        elif isinstance(node, ast.ImportFrom):
            above = folders[: len(folders) + 1 - node.level] if node.level else []
            source = ".".join(filter(None, [*above, node.module]))
            uses |= {(source, alias.name) for alias in node.names}
            bound |= {a.asname or a.name: f"{source}.{a.name}".lstrip(".") for a in node.names}
    for node in nodes:
        if isinstance(node, ast.Attribute):
            parts: list[str] = []
            owner = node.value
            while isinstance(owner, ast.Attribute):
                parts, owner = [owner.attr, *parts], owner.value
            if isinstance(owner, ast.Name):
                uses.add((".".join([bound.get(owner.id, owner.id), *parts]), node.attr))
    return Links(module_names, uses)


def _go(path: str, text: str, tree: Tree) -> Links:
    root, module = _project(path, "go.mod", tree)
    package = posixpath.normpath(f"{module}/{posixpath.dirname(path).removeprefix(root)}")
    code = re.sub(f"{_COMMENT}|{_QUOTED}|{_CHARACTER}|`[^`]*`", " ", text, flags=re.S)
    if re.search(r"^package \w+_test\b", code, re.M):
        package += "_test"
    uses = _bare_names(code) | {(package, "*")}
    imports = "\n".join(re.findall(r"^import\s*(\([^)]*|.*)", text, re.M))
    for alias, source in re.findall(r'([\w.]*)[ \t]*"([^"]+)"', imports):
        alias = alias or posixpath.basename(re.sub(r"[./]v\d+$", "", source)).removeprefix("go-")
        names = ["*"] if alias == "." else re.findall(rf"\b{re.escape(alias)}\.(\w+)", code)
        uses |= {(source, name) for name in names}
    return Links({package}, uses)


def _javascript(path: str, text: str, tree: Tree) -> Links:
    """JavaScript and TypeScript. A package's name stands for any of its files."""
    root, package = _project(path, "package.json", tree)

    def module(source: str) -> str:
        if source.startswith((".", "@/", "~/")):
            start = posixpath.dirname(path) if source[0] == "." else posixpath.join(root, "src")
            joined = posixpath.normpath(posixpath.join("/", start, re.sub("^[@~]/", "", source)))
            return re.sub(r"(/index)?(\.[cm]?[jt]sx?)?$", "", joined) or "/"
        return "/".join(source.split("/")[: 1 + source.startswith("@")])

    strings = r"""(?:"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*')"""
    text = re.sub(f"({strings})|{_COMMENT}", lambda found: found[1] or " ", text, flags=re.S)
    uses = set()
    for clause, source in re.findall(
        r"""\b(?:import|export|const|let|var)\b([\w$\s,*]*(?:\{[^{}]*\})?)\s*"""
        r"""(?:from|=\s*(?:require|await import)\()\s*["']([^"']+)""",
        text,
    ):
        names = re.findall(r"[\w$]+|\*", clause)
        if "{" not in clause and names:
            names += re.findall(rf"(?<![\w$]){re.escape(names[-1])}\.([\w$]+)", text)
        uses |= {(module(source), name) for name in names}
    return Links({module(f"./{posixpath.basename(path)}"), package}, uses)


def _rust(path: str, text: str, tree: Tree) -> Links:
    """A module goes by its last name alone; the root of a crate, by the crate's."""
    root, crate = _project(path, "Cargo.toml", tree)
    inside = re.sub(r"^/?src/|(/(mod|lib|main))?\.rs$", "", path.removeprefix(root))
    chain = [crate.replace("-", "_"), *(p for p in inside.split("/") if p not in ("lib", "main"))]
    code = re.sub(rf'{_COMMENT}|\br(#*)".*?"\1|{_QUOTED}|{_CHARACTER}', " ", text, flags=re.S)
    relative = {"crate": chain[0], "self": chain[-1], "super": chain[-2:][0]}
    uses = {(relative.get(module, module), name) for module, name in _rust_paths(code)}
    # A crate that gathers a workspace passes on `crates/printer` as `printer`.
    module_names = {chain[-1]} if chain[1:] else {chain[0], posixpath.basename(root) or chain[0]}
    return Links(module_names, uses | _bare_names(code))


def _rust_paths(code: str) -> Iterator[tuple[str, str]]:
    """Yield (a, b) and (b, C) for `a::b::C`, and also for `a::{b::C}`."""
    groups, module = [""], ""
    for word, follows in re.findall(r"(\w+|[*{}])(::)?", code):
        if word == "{":
            groups.append(module)
        elif word == "}":
            groups = groups[:-1] or [""]
        elif module or groups[-1]:
            yield module or groups[-1], word
        module = word if follows else ""


_LINKERS: dict[str, Callable[[str, str, Tree], Links]] = {
    ".py": _python,
    ".pyi": _python,
    ".go": _go,
    ".rs": _rust,
}
