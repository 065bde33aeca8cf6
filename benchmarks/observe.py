"""`observe` on weeks of saved conversations, against only parsing their lines as JSON.

The conversations are made up, in the proportions of those that entireio/cli has published. Each
holds 1.2 MB and 80 calls, and half of its shell lines occur in no other conversation.
"""

import json
import random
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks.measure import GATE, Row, command, medians, peak_megabytes

USUAL_CONVERSATIONS = 273
_INSTRUCTIONS = """\
Run `make lint` before every commit. Run `make test` before every commit.

Always use `t.Parallel()` in tests. The design is explained in docs/design.md.
"""
_CODE = '\tif err := store.Save(ctx, "name", value); err != nil { // One line of code.\n'
_SHELL_LINES = (
    "make lint 2>&1",
    "make test 2>&1 | tail -30",
    "make lint && make test",
    "git status --short && git diff --stat",
    "go test ./pkg{0}/ -run 'TestSave{0}' -count=1 2>&1 | tail -20",
    "grep -rn 'Save{0}' --include='*.go' . | head",
    "cd pkg{0} && golangci-lint run 2>&1 | head -40",
    "mkdir -p pkg{0} && git add pkg{0} && git commit -m 'Save value {0}'",
)
_PARSE_ONLY = """
import json, pathlib, sys
for file in pathlib.Path(sys.argv[1]).rglob("*.jsonl"):
    for line in open(file, "rb"):
        json.loads(line)
"""


def _calls(root: Path, draw: random.Random) -> Iterator[tuple[str, dict, str, dict]]:
    """Yield each call's tool, its input, its output and the details beside that."""
    for _ in range(20):
        number = draw.randrange(10**6)
        path = f"{root}/pkg/file{number % 40}.go"
        text = _CODE * 110
        yield "Read", {"file_path": path}, text, {"file": {"content": text}}
        yield "Grep", {"pattern": "Save", "output_mode": "content"}, f"a.go:1:{_CODE}" * 10, {}
        edit = {"file_path": path, "old_string": _CODE * 5, "new_string": f"{_CODE * 9}{number}"}
        hunk = {"lines": [f" {_CODE}"] * 6 + [f"+{_CODE}"] * 5}
        yield "Edit", edit, "Done.", {"originalFile": _CODE * 250, "structuredPatch": [hunk]}
        line, output = draw.choice(_SHELL_LINES).format(number), "ok  \tshop/pkg\t0.1s\n" * 40
        yield "Bash", {"command": line}, output, {"stdout": output}


def _records(name: str, root: Path) -> Iterator[dict]:
    usage = {"input_tokens": 5, "cache_read_input_tokens": 80_000, "output_tokens": 200}
    for index, (tool, given, output, details) in enumerate(_calls(root, random.Random(name))):
        key = f"{name}-{index}"
        thought = {"type": "thinking", "thinking": "Let me look. " * 80}
        for block in (thought, {"type": "tool_use", "id": key, "name": tool, "input": given}):
            yield {"type": "assistant", "message": {"id": key, "usage": usage, "content": [block]}}
        yield {"type": "progress", "data": {"type": "bash_progress", "output": output[:500]}}
        result = {"type": "tool_result", "tool_use_id": key, "content": output}
        yield {"type": "user", "message": {"content": [result]}, "toolUseResult": details}
    yield {"type": "assistant", "message": {"content": [{"type": "text", "text": "Done."}]}}


def _write_conversations(home: Path, root: Path, count: int) -> None:
    folder = home / ".claude" / "projects" / "shop"
    folder.mkdir(parents=True)
    for number in range(count):
        shared = {"cwd": str(root), "sessionId": str(number), "timestamp": "2090-01-01T00:00:00Z"}
        with (folder / f"{number}.jsonl").open("w", encoding="utf-8") as file:
            for record in _records(str(number), root):
                print(json.dumps(shared | record, separators=(",", ":")), file=file)


def _make_repository(root: Path) -> Path:
    (root / "docs").mkdir(parents=True)
    files = {"CLAUDE.md": _INSTRUCTIONS, "docs/design.md": "Simple.\n", "a_test.go": "package a\n"}
    for name, text in (files | {"Makefile": "lint:\n\tgo vet\ntest:\n\tgo test\n"}).items():
        (root / name).write_text(text)
    author = ("-c", "user.name=A", "-c", "user.email=a@example.com")
    for arguments in (("init",), ("add", "."), (*author, "commit", "-m", "Start")):
        subprocess.run(["git", *arguments], cwd=root, check=True, capture_output=True)
    return root


def measure(repository: Path | None, scale: int) -> list[Row]:
    count = USUAL_CONVERSATIONS * scale
    with tempfile.TemporaryDirectory() as folder:
        home = Path(folder).resolve()
        root, other = _make_repository(home / "shop"), _make_repository(home / "other")
        _write_conversations(home, root, count)
        megabytes = sum(file.stat().st_size for file in home.rglob("*.jsonl")) // 10**6
        homes = ("CLAUDE_CONFIG_DIR=", "CODEX_HOME=", "GEMINI_CLI_HOME=", "XDG_DATA_HOME=")
        ours = ("env", f"HOME={home}", *homes, *GATE, "observe", "--json")
        baseline = (sys.executable, "-c", _PARSE_ONLY, home)
        actions = [command(*ours, cwd=root), command(*ours, cwd=other), command(*baseline)]
        here, elsewhere, parsing = medians(actions, repeats=3 if scale == 1 else 1)
        memory = [peak_megabytes(*ours, cwd=root), peak_megabytes(*baseline)]
    name, against = f"observe {count:,} conversations, {megabytes:,} MB", "only parsing their JSON"
    return [
        Row(name, here, parsing, against, target="3x"),
        Row(f"{name}, from another repository", elsewhere, parsing, against),
        Row(f"{name}, peak memory", *memory, against, "MB", "under 200 MB"),
    ]
