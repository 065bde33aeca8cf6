"""Reading a long log, against only parsing its lines as JSON."""

import json
import sys
import tempfile
from pathlib import Path

from benchmarks.measure import Row, command, medians, peak_megabytes

USUAL_MEGABYTES = 20
_CODE = "    total = add(total, value)  # one line of a source file\n"
_CALLS = (
    ("Read", {"file_path": "/workspace/src/calc.py"}, _CODE * 300),
    ("Bash", {"command": "cd /workspace && sed -n '1,200p' src/calc.py | nl"}, _CODE * 200),
    ("Bash", {"command": "grep -rn add src | head -50"}, f"src/calc.py:12:{_CODE}" * 50),
    ("Bash", {"command": "uv run pytest tests/test_calc.py -q 2>&1 | tail"}, "1 passed\n"),
)
_OURS = """
import sys
from pathlib import Path
from headwater_gate.agents.log import read_log
assert read_log("claude", Path(sys.argv[1])).ending == "completed"
"""
_PARSE_ONLY = """
import json, sys
for line in open(sys.argv[1], "rb"):
    json.loads(line)
"""


def _write(log: Path, size: int) -> None:
    with log.open("w", encoding="utf-8") as file:
        number = 0
        while file.tell() < size:
            number += 1
            tool, given, output = _CALLS[number % len(_CALLS)]
            use = {"type": "tool_use", "id": str(number), "name": tool, "input": given}
            result = {"type": "tool_result", "tool_use_id": str(number), "content": output}
            for kind, block in (("assistant", use), ("user", result)):
                print(json.dumps({"type": kind, "message": {"content": [block]}}), file=file)
        print(json.dumps({"type": "result", "subtype": "success", "result": "done"}), file=file)


def measure(repository: Path | None, scale: int) -> list[Row]:
    megabytes = USUAL_MEGABYTES * scale
    with tempfile.TemporaryDirectory() as folder:
        log = Path(folder, "log.jsonl")
        _write(log, megabytes * 10**6)
        lines = [(sys.executable, "-c", code, log) for code in (_OURS, _PARSE_ONLY)]
        seconds = medians([command(*line) for line in lines], repeats=3)
        memory = [peak_megabytes(*line) for line in lines]
    name, baseline = f"read a log of {megabytes} MB", "only parsing its JSON"
    return [
        Row(name, *seconds, baseline),
        Row(f"{name}, peak memory", *memory, baseline, "MB", "under 150 MB"),
    ]
