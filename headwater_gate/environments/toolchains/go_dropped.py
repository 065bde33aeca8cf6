"""Keep the Go modules that the real fix dropped, for a change that still imports them.

Tests run with the real fix's go.mod, go.sum and vendor folder, since they may need what it added.
"""

import re
from collections.abc import Collection
from pathlib import Path

from headwater_gate.base.paths import folder_of, inside, join
from headwater_gate.environments.commit_files import CommitFiles
from headwater_gate.environments.toolchains.context import BuildContext
from headwater_gate.workspace.trees import File, read_entries, read_file, write_files

_BLOCK = re.compile(r"^(require|replace)\s*(?:\((.*?)^\)|([^\n]*))", re.MULTILINE | re.DOTALL)
_VENDORED = re.compile(r"^# (\S+) .*\n(?:(?!# ).*\n)*", re.MULTILINE)


def keep_dropped(context: BuildContext, tree: Path) -> None:
    """Put dropped modules back into each go.mod whose code still imports one."""
    for manifest in context.start.matching(["go.mod", "!vendor/", "!testdata/"]):
        before = context.start.text(manifest)
        if before == context.real_fix.text(manifest):
            continue
        folder = folder_of(manifest)
        now = _text(tree, manifest)
        dropped = _lines(before, "require").keys() - _lines(now, "require").keys()
        dropped |= _direct(before) - _direct(now)
        if now and _imports(tree, folder, dropped):
            _put_back(context.start, tree, folder)


def _put_back(start: CommitFiles, tree: Path, folder: str) -> None:
    """Put back every dropped module, since the one that is imported may need the others."""
    manifest, sums = join(folder, "go.mod"), join(folder, "go.sum")
    before, now = start.text(manifest), _text(tree, manifest)
    gone = _lines(before, "require").keys() - _lines(now, "require").keys()
    added = []
    for directive in ("require", "replace"):
        missing = gone - _lines(now, directive).keys()
        added += [
            f"{directive} {line}"
            for module, line in _lines(before, directive).items()
            if module in missing
        ]
    _write(tree, manifest, [now, *added])
    if start.has(sums):
        _write(
            tree, sums, sorted({*start.text(sums).splitlines(), *_text(tree, sums).splitlines()})
        )
    _put_back_vendored(start, tree, join(folder, "vendor"), gone)


def _put_back_vendored(start: CommitFiles, tree: Path, vendor: str, gone: Collection[str]) -> None:
    listing = join(vendor, "modules.txt")
    parts = [
        part[0].rstrip() for part in _VENDORED.finditer(start.text(listing)) if part[1] in gone
    ]
    if not parts:
        return
    _write(tree, listing, [*_text(tree, listing).splitlines(), *parts])
    folders = [join(vendor, module) for module in gone]
    wanted = {}
    for path, entry in start.entries.items():
        if any(inside(path, folder) for folder in folders) and not read_file(tree / path):
            wanted[path] = entry
    write_files(read_entries(start.repo, wanted), tree)


def _lines(manifest: str, directive: str) -> dict[str, str]:
    """The lines of one directive in a go.mod, by the module that each is about."""
    lines = {}
    for kind, block, single in _BLOCK.findall(manifest):
        for line in map(str.strip, (block or single).splitlines()):
            if kind == directive and line and not line.startswith("//"):
                lines[line.split()[0]] = line
    return lines


def _direct(manifest: str) -> set[str]:
    required = _lines(manifest, "require")
    return {module for module, line in required.items() if "// indirect" not in line}


def _imports(tree: Path, folder: str, modules: Collection[str]) -> bool:
    """Whether any Go file below the folder imports one of the modules."""
    if not modules:
        return False
    imported = re.compile('"(?:' + "|".join(map(re.escape, modules)) + ')["/]')
    for file in (tree / folder).rglob("*.go"):
        path = file.relative_to(tree)
        if "vendor" not in path.parts and imported.search(_text(tree, path.as_posix())):
            return True
    return False


def _text(tree: Path, path: str) -> str:
    file = read_file(tree / path)
    return file.content.decode(errors="replace") if file else ""


def _write(tree: Path, path: str, lines: list[str]) -> None:
    write_files({path: File("\n".join([*lines, ""]).encode())}, tree)
