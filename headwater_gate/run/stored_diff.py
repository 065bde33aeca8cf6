"""Read the added lines from a trial's diff.patch. Trials of format 1 keep them nowhere else."""

import re
from collections import Counter

from headwater_gate.base.git_diff import path_in_header
from headwater_gate.run.diff_facts import NumberedLine

_HUNK = re.compile(r"@@ -\d+(?:,\d+)? \+(\d+)")


def lines_added_by(diff: str) -> dict[str, list[NumberedLine]]:
    """Return each file's added lines, without those that the diff removes somewhere else."""
    added: dict[str, list[NumberedLine]] = {}
    removed = Counter[str]()
    path, number = "", None
    for line in diff.split("\n"):
        text = line[1:].removesuffix("\r")
        if line.startswith("diff --git "):
            number = None
        elif hunk := _HUNK.match(line):
            number = int(hunk[1])
        elif number is None:
            if line.startswith("+++ "):
                path = path_in_header(line)
        elif line.startswith("-"):
            removed[text.strip()] += 1
        elif line.startswith(("+", " ")):
            if line.startswith("+"):
                added.setdefault(path, []).append((number, text))
            number += 1
    return {path: _without_moved(lines, removed) for path, lines in added.items()}


def _without_moved(lines: list[NumberedLine], removed: Counter[str]) -> list[NumberedLine]:
    kept = []
    for number, text in lines:
        if removed[text.strip()] > 0:
            removed[text.strip()] -= 1
        else:
            kept.append((number, text))
    return kept
