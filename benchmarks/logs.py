"""Reading a long log, against only parsing its lines as JSON."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.measure import Row, medians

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
_PEAK = """
print(open("/proc/self/status").read().partition("VmHWM:")[2].split()[0])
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
    megabytes, peaks = USUAL_MEGABYTES * scale, {}
    with tempfile.TemporaryDirectory() as folder:
        log = Path(folder, "log.jsonl")
        _write(log, megabytes * 10**6)

        def run(code: str) -> None:
            peaks[code] = int(subprocess.check_output([sys.executable, "-c", code + _PEAK, log]))

        seconds = medians([lambda: run(_OURS), lambda: run(_PARSE_ONLY)], repeats=3)
    name, baseline = f"read a log of {megabytes} MB", "only parsing its JSON"
    memory = (peaks[_OURS] / 1000, peaks[_PARSE_ONLY] / 1000)
    return [
        Row(name, *seconds, baseline),
        Row(f"{name}, peak memory", *memory, baseline, "MB", "under 150 MB"),
    ]
