"""Which files a sentence is about, as gitignore patterns."""

import posixpath
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from headwater_gate.base.paths import folders_of, join

JAVASCRIPT = ("js", "jsx", "mjs", "cjs")
TYPESCRIPT = ("ts", "tsx", "mts")
_PROGRAMMING_LANGUAGES = {
    "python": ("py",),
    "go": ("go",),
    "rust": ("rs",),
    "typescript": TYPESCRIPT,
    "ts": TYPESCRIPT,
    "javascript": JAVASCRIPT,
    "js": JAVASCRIPT,
    "java": ("java",),
    "kotlin": ("kt",),
    "ruby": ("rb",),
    "php": ("php",),
    "swift": ("swift",),
    "c": ("c", "h"),
    "c++": ("cc", "cpp", "h", "hpp"),
    "c#": ("cs",),
    "elixir": ("ex", "exs"),
    "vue": ("vue",),
    "svelte": ("svelte",),
}
LANGUAGES = _PROGRAMMING_LANGUAGES | {
    "css": ("css",),
    "html": ("html",),
    "markdown": ("md",),
    "sql": ("sql",),
    "yaml": ("yml", "yaml"),
}
_TEST_FILES = {
    "py": ("test_*.py", "*_test.py"),
    "go": ("*_test.go",),
    "rb": ("*_spec.rb", "*_test.rb"),
    "rs": ("**/tests/**/*.rs",),
    **{ending: (f"*Test.{ending}",) for ending in ("java", "kt", "php")},
    **{ending: (f"*.test.{ending}", f"*.spec.{ending}") for ending in JAVASCRIPT + TYPESCRIPT},
}
_TEST_FOLDERS = ("test/", "tests/", "__tests__/", "spec/")
# These folders often repeat the names of the source folders.
BESIDE_THE_SOURCE = re.compile(r"(?:^|/)(?:\.[^/]+|tests?|docs?|examples?|vendor|fixtures?)/")
LOCK_FILES = {
    "uv.lock": "uv",
    "poetry.lock": "poetry",
    "package-lock.json": "npm",
    "pnpm-lock.yaml": "pnpm",
    "yarn.lock": "yarn",
    "bun.lock": "bun",
    "Cargo.lock": "cargo",
    "go.sum": "go",
    "Gemfile.lock": "bundle",
    "composer.lock": "composer",
}
_PATH = re.compile(r"[\w.*@/-]+")
_FILE_ENDING = re.compile(r"\.(md|json|toml|ya?ml|lock|txt|env|sum|mod|py|go|rs|[jt]sx?)$")


class Project:
    """A repository's files, which tell a path from other code, and the commands that it names."""

    def __init__(
        self, files: Collection[str], commands: Sequence[str], loaded: Collection[str]
    ) -> None:
        self.files = files
        self.loaded = loaded
        """The files that an agent's CLI loads by itself, so that no call shows a read."""
        self.commands = commands
        self.folders = folders_of(files)
        self.endings = {posixpath.splitext(path)[1][1:] for path in files}
        self._inner_names = {posixpath.basename(p) for p in (*files, *self.folders) if "/" in p}
        known = [ending for group in _PROGRAMMING_LANGUAGES.values() for ending in group]
        self.source_endings = tuple(e for e in dict.fromkeys(known) if e in self.endings)

    def names_in(self, folder: str, names: list[str]) -> list[str]:
        """Keep the patterns for the kinds of file that the folder holds, if it holds any."""
        inside = {posixpath.splitext(path)[1] for path in self.files if path.startswith(folder)}
        return [name for name in names if posixpath.splitext(name)[1] in inside] or names

    def folder_called(self, words: str, inside: str) -> str | None:
        """Return the pattern for the one folder that words such as "the parsers" can mean."""
        name = _singular(words)
        found = [
            folder
            for folder in self.folders
            if _singular(posixpath.basename(folder)) == name
            and folder.startswith(f"{inside}/" if inside else "")
            and not BESIDE_THE_SOURCE.search(folder)
        ]
        return self.pattern_for(found[0], "") if len(found) == 1 else None

    def pattern_for(self, written: str, folder: str) -> str | None:
        """Return the pattern for a path that a file in `folder` names, or None if it is no path."""
        if not _PATH.fullmatch(written) or "..." in written:
            return None
        for path in (join(folder, written.lstrip("/")), join(written.lstrip("/"))):
            if path in self.files or path in self.folders:
                # Without a slash, a pattern would match the same name in any folder.
                anchor = "/" if path in self._inner_names else ""
                return anchor + path + ("/" if path in self.folders else "")
        if _FILE_ENDING.fullmatch(written) and written != ".env":
            written = f"*{written}"
        if written.endswith(("/", "/*", "/**")) or "*." in written or _FILE_ENDING.search(written):
            return None if written.startswith("../") else under(folder, written.removeprefix("./"))
        return None


@dataclass(frozen=True)
class Scope:
    """Each field narrows the files further. With none set, a scope is the whole repository."""

    paths: tuple[str, ...] = ()
    endings: tuple[str, ...] = ()
    only_tests: bool = False
    without_tests: bool = False

    def narrowed_to(self, other: "Scope") -> "Scope":
        return Scope(
            other.paths or self.paths,
            other.endings or self.endings,
            other.only_tests or self.only_tests,
            other.without_tests or self.without_tests,
        )

    def of_source(self, project: Project) -> "Scope":
        """Leave out documents, since one that mentions some code does not use it."""
        return replace(self, endings=self.endings or project.source_endings)

    def patterns(self, project: Project) -> tuple[str, ...]:
        if not self.without_tests:
            return self._included(project)
        source = self.of_source(project)
        tests = Scope(endings=source.endings, only_tests=True).patterns(project)
        helpers = (f"**/{folder}**" for folder in folders_of_tests(project))
        return (*source._included(project), *(f"!{pattern}" for pattern in (*tests, *helpers)))

    def _included(self, project: Project) -> tuple[str, ...]:
        endings = self.of_source(project).endings if self.only_tests else self.endings
        endings = tuple(ending for ending in endings if ending in project.endings) or endings
        names = [f"*.{ending}" for ending in endings]
        if self.only_tests:
            names = [name for ending in endings for name in _TEST_FILES.get(ending, ())]
            names = names or ["test/", "tests/"]
        if not self.paths:
            return tuple(names)
        patterns = []
        for path in self.paths:
            folder = path.removesuffix("**")
            if names and folder.endswith("/"):
                in_use = project.names_in(folder.lstrip("/"), names)
                patterns += [under(folder.strip("/"), name) for name in in_use]
            else:
                patterns.append(path)
        return tuple(patterns)


def folders_of_tests(project: Project) -> tuple[str, ...]:
    """Return the usual names for a folder of tests that the project has."""
    names = {f"{posixpath.basename(folder)}/" for folder in project.folders}
    return tuple(name for name in _TEST_FOLDERS if name in names)


def _singular(name: str) -> str:
    letters = re.sub(r"[\W_]", "", name.lower())
    return re.sub("ies$", "y", letters).removesuffix("s")


def under(folder: str, pattern: str) -> str:
    """Return the pattern that means, for the repository, what this one means inside a folder."""
    if not folder:
        return pattern
    at_any_depth = "/" not in pattern.rstrip("/")
    return f"{folder}/**/{pattern}" if at_any_depth else f"{folder}/{pattern.lstrip('/')}"


def example_path(pattern: str) -> str:
    """Return a path that the pattern matches."""
    path = pattern.lstrip("/").replace("**/", "").replace("**", "*").replace("*", "example")
    return f"{path}example" if path.endswith("/") else path
