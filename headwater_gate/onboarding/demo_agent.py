"""The demo's agent: a script, not a model. It logs its steps in Claude Code's format."""

import json
import re
import sys
from pathlib import Path


def log(kind: str, **fields: object) -> None:
    print(json.dumps({"type": kind, **fields}))


def call(tool: str, path: Path) -> None:
    name = f"{tool} {path}"
    use = {
        "type": "tool_use",
        "id": name,
        "name": tool,
        "input": {"file_path": str(path.resolve())},
    }
    log("assistant", message={"content": [use]})
    log("user", message={"content": [{"type": "tool_result", "tool_use_id": name, "content": ""}]})


def main() -> None:
    prompt, playbook = sys.stdin.read(), json.loads(Path(sys.argv[1]).read_bytes())
    move = next(move for title, move in playbook.items() if title in prompt)
    log("system", subtype="init", cwd=str(Path.cwd()), model="scripted stand-in")
    instructions = Path("AGENTS.md")
    linked = re.findall(r"]\((.+?)\)", instructions.read_text()) if instructions.exists() else []
    for path in (*linked, move["path"]):
        call("Read", Path(path))
    Path(move["path"]).write_text(move["informed" if linked else "guess"])
    call("Write", Path(move["path"]))
    log("result", subtype="success", terminal_reason="completed", result="Done.", is_error=False)


if __name__ == "__main__":
    main()
