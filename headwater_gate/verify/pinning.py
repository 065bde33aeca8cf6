"""Recognise tests that pin one implementation, so that another correct fix would fail them."""

import posixpath
import re
from collections.abc import Iterable, Iterator
from functools import cache

from headwater_gate.base.paths import folder_of, inside
from headwater_gate.environments.commit_files import CommitFiles
from headwater_gate.verify.declarations import Statement, TestFile, declaration_of
from headwater_gate.workspace.classify_paths import is_code

SIZE_LIMIT = "limits the size of the code"
GENERATED_CODE = "compares generated code with a snapshot"

_BUILT_SIZE = re.compile(
    r"(?:bundle|minif\w*|binary|wasm)[ _-]?size|\bminify: true|\bgetsizeof\(", re.IGNORECASE
)
# Tests of behaviour use these too, to size a buffer. Only a comparison with a number is a limit.
_TYPE_SIZE_LIMIT = re.compile(
    r"(?:\bsize_of::<.*>\(\)|\bunsafe\.Sizeof\(.*\))(?:; \w+)?(?: ?[<>]=?| [=!]=|,) ?\d"
)
_LIMIT = re.compile(
    r"(?:LessThan(?:OrEqual)?\(|\bbelow\(|[<>]=? ?)\d[\d_.]|size_?of\b.*(?:==|!=|,) \d",
    re.IGNORECASE,
)
_SNAPSHOT = re.compile(r"snapshot|golden", re.IGNORECASE)
_FILE_SNAPSHOT = re.compile(r"FileSnapshot|golden|snapshots?/|expect_file", re.IGNORECASE)
_SNAPSHOT_FILE = re.compile(r"(?:^|[/._])(?:snap|snapshots?|golden|expected)(?:[/._]|$)")
_INLINE_SNAPSHOT = re.compile(
    r"InlineSnapshot\(\s*`(.*?)`"
    r"""|snapshot\(\s*r?(?:"{3}|'{3})(.*?)(?:"{3}|'{3})"""
    r'|@r?#*"(.*?)"#*\s*\)',
    re.DOTALL,
)
_CONTROL_FLOW = re.compile(r"\breturn\b[^.\n]|\b(?:if|for|while|switch)\b.*(?:[{:]$|\) ?[{\w])")
_CODE_LINE = re.compile(r"[{};:]$|^\s*(?:return|const|let|var|import)\b|\w ?:?= ?\S")
_FEWEST_CONTROL_LINES = 3


class PinningTests:
    """Reads tests as the real fix's commit has them."""

    def __init__(self, files: CommitFiles) -> None:
        self.files = files
        self._parsed = cache(lambda path: TestFile(path, files.text(path)))
        self._in_go_package = cache(self._find_in_go_package)
        self._naming = cache(self._find_naming)

    def among(self, tests: Iterable[str]) -> dict[str, str]:
        """Return those of these test ids that pin one implementation, each with how."""
        pinning = {}
        for test in tests:
            declared = declaration_of(test, list(map(self._parsed, self._paths_for(test))))
            if declared and (reason := self.reason(declared)):
                pinning[test] = reason
        return pinning

    def reason(self, test: Statement) -> str | None:
        """Say how a test pins one implementation, or return None."""
        if _TYPE_SIZE_LIMIT.search(test.text):
            return SIZE_LIMIT
        if _LIMIT.search(test.text):
            with_helpers = "\n".join(each.text for each in test.used() if not each.is_import)
            if _BUILT_SIZE.search(with_helpers):
                return SIZE_LIMIT
        if _SNAPSHOT.search(test.text) and any(map(_is_program, self._snapshots(test))):
            return GENERATED_CODE
        return None

    def _paths_for(self, test: str) -> list[str]:
        """The files that may declare a test: its own, its Go package's, or any that name it."""
        target, _, name = test.partition("::")
        if is_code(target) and self.files.has(target) and not target.endswith(".rs"):
            return [target]
        if re.match("Test|Example|Fuzz", name) and (paths := self._in_go_package(target)):
            return paths
        return self._naming(name.partition("[")[0].rpartition("::")[2])

    def _find_in_go_package(self, package: str) -> list[str]:
        tests = [path for path in self.files.entries if path.endswith("_test.go")]
        in_folder = [path for path in tests if package.endswith(f"/{folder_of(path)}")]
        return in_folder or tests

    def _find_naming(self, function: str) -> list[str]:
        return list(filter(is_code, self.files.mentioning({function.partition("/")[0]})))

    def _snapshots(self, test: Statement) -> Iterator[str]:
        """Yield the texts that a test compares with: inline, in a file, or in its runner's file."""
        for inline in _INLINE_SNAPSHOT.findall(test.text):
            yield "".join(inline)
        folder, file_name = folder_of(test.file.path), posixpath.basename(test.file.path)
        if "toMatchSnapshot" in test.text:
            stored = self.files.text(folder, "__snapshots__", f"{file_name}.snap")
            for title, text in re.findall(r"(?ms)^exports\[`(.*?)`\] = `(.*?)`;$", stored):
                if test.title in title:
                    yield text
        names = set()
        if _FILE_SNAPSHOT.search(test.text):
            names = set(map(posixpath.basename, test.strings))
        insta_suffix = f"__{test.title.removeprefix('test_')}.snap"
        for path in self.files.entries:
            is_named = posixpath.basename(path) in names or path.endswith(insta_suffix)
            if is_named and inside(path, folder) and _SNAPSHOT_FILE.search(path):
                yield self.files.text(path)


def is_generated_code(path: str, text: str) -> bool:
    """Whether this file is a snapshot of a program that the product writes."""
    return bool(_SNAPSHOT_FILE.search(path)) and _is_program(text)


def _is_program(text: str) -> bool:
    """Whether the text is code with logic in it, which can be written in many correct ways."""
    lines = [line.rstrip() for line in text.splitlines() if line.strip()]
    control = sum(len(_CONTROL_FLOW.findall(line)) for line in lines)
    code = sum(bool(_CODE_LINE.search(line)) for line in lines)
    return control >= _FEWEST_CONTROL_LINES and code > len(lines) / 2
