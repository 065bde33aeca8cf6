"""Find paths that no longer exist in a code block that draws the repository's file tree."""

import posixpath
import re
from collections.abc import Iterator
from typing import NamedTuple

from headwater_gate.audit.checkout import Checkout, parents
from headwater_gate.audit.references import DoubtfulReference, is_example_name, is_hypothetical
from headwater_gate.base.finding import Finding
from headwater_gate.base.markdown import Block, Piece, blocks
from headwater_gate.base.paths import join

_PLAIN = ("", "text", "txt", "plain", "plaintext", "tree", "sh", "bash", "shell", "console")
_ROW = re.compile(r"(?P<indent>[\s│├└─|`+\\-]*)(?P<name>\S+)(?P<remark>.*)")
_LITERAL = re.compile(r"[\w.@+/-]+")
_REMARK = re.compile(r"\s*$|\s+(#|//|--?\s|[\u2013\u2014←→(]|<-)|\s\s")
_EXAMPLE = re.compile(
    r"\b(examples?|e\.g|templates?|propos\w+|planned|target|future|before|old|generat\w+|outputs?"
    r"|creat\w+|new|add(ing)?|typical\w*|should)\b",
    re.IGNORECASE,
)
# A drawing is taken to be of this repository only if this many of its paths exist.
_LEAST_FOUND, _LEAST_SHARE = 3, 0.6


class _Row(NamedTuple):
    path: str
    line: int
    remark: str


def broken_trees(checkout: Checkout, path: str) -> Iterator[DoubtfulReference]:
    for block in blocks(checkout.text(path)):
        if block.language not in _PLAIN or _EXAMPLE.search(block.context):
            continue
        interpretations = list(_interpretations(checkout, path, _rows(block)))
        rows = max(interpretations, key=lambda rows: _count_found(checkout, rows), default=[])
        if _count_found(checkout, rows) < max(_LEAST_FOUND, _LEAST_SHARE * len(rows)):
            continue
        gone = {row.path for row in rows if not checkout.exists(row.path)}
        for row in rows:
            if row.path in gone and gone.isdisjoint(parents(row.path)) and _is_meant_to_exist(row):
                message = f"{row.path} does not exist"
                fix = "correct the file tree, or remove this line"
                yield DoubtfulReference(
                    Finding("broken-path", path, row.line, message, fix), [row.path]
                )


def _rows(block: Block) -> list[_Row]:
    """Return the rows that name a path, each joined to the less indented rows above it."""
    rows: list[_Row] = []
    above: list[tuple[int, str | None]] = []
    for number, line in enumerate(block.text.split("\n"), block.line):
        row = _ROW.fullmatch(line)
        if not row or not re.search(r"[^│|]", row["name"]) or row["name"].startswith(("#", "//")):
            continue
        depth = len(row["indent"])
        while above and above[-1][0] >= depth:
            above.pop()
        folder = above[-1][1] if above else ""
        is_path = _LITERAL.fullmatch(row["name"]) and _REMARK.match(row["remark"])
        # What lies below a pattern such as `<name>/` is unknown too.
        path = join(folder, row["name"].strip("/")) if is_path and folder is not None else None
        above.append((depth, path))
        is_drawn = re.search(r"[├└]", row["indent"]) or re.search(r"[./]", row["name"])
        if path and is_drawn and ".." not in row["name"]:
            rows.append(_Row(path, number, row["remark"]))
    return rows


def _interpretations(checkout: Checkout, path: str, rows: list[_Row]) -> Iterator[list[_Row]]:
    """Yield the rows as full paths, once for each folder at which the drawing may start."""
    if not rows:
        return
    first = rows[0].path
    below = [row._replace(path=row.path.removeprefix(f"{first}/")) for row in rows[1:]]
    has_one_root = all(row.path.startswith(f"{first}/") for row in rows[1:])
    starts = [(folder, rows) for folder in parents(path)]
    if has_one_root:
        # The root may be drawn under the project's name, or lie deeper than the drawing says.
        folders = [*parents(path), *checkout.named(posixpath.basename(first))]
        starts += [(folder, below) for folder in folders]
    for folder, drawn in starts:
        yield [row._replace(path=join(folder, row.path)) for row in drawn]


def _count_found(checkout: Checkout, rows: list[_Row]) -> int:
    return sum(row.path in checkout.files or row.path in checkout.folders for row in rows)


def _is_meant_to_exist(row: _Row) -> bool:
    remark = Piece("code", row.path, row.line, row.remark)
    return not is_example_name(row.path) and not is_hypothetical(remark)
