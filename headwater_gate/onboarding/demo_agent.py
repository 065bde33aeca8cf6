"""The demo's agent: a script, not a model. It logs its steps in Claude Code's format.

It really reads, writes and runs what it logs. Only its cost is made up.
"""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

TOKENS_OF_A_TURN = 20_000
USD_PER_TOKEN = 3e-6


def log(kind: str, **fields: object) -> None:
    print(json.dumps({"type": kind, **fields}))


class Session:
    def __init__(self) -> None:
        self.turns = 1
        log("system", subtype="init", cwd=str(Path.cwd()), model="a script, not a model")

    def read(self, path: str) -> None:
        self._log_call("Read", {"file_path": str(Path(path).resolve())}, Path(path).read_text())

    def write(self, path: str, text: str) -> None:
        Path(path).write_text(text)
        self._log_call("Write", {"file_path": str(Path(path).resolve())}, "Written.")

    def run(self, *command: str) -> None:
        path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        env = os.environ | {"PATH": path}
        done = subprocess.run(command, env=env, capture_output=True, text=True, check=False)
        failed = done.returncode != 0
        output = f"Exit code {done.returncode}\n{done.stdout}" if failed else done.stdout
        self._log_call("Bash", {"command": " ".join(command)}, output, failed)

    def finish(self) -> None:
        tokens = self.turns * TOKENS_OF_A_TURN
        log(
            "result",
            subtype="success",
            result="Done.",
            total_cost_usd=tokens * USD_PER_TOKEN,
            modelUsage={"script": {"inputTokens": tokens, "outputTokens": 300}},
        )

    def _log_call(
        self, tool: str, arguments: dict[str, str], output: str, failed: bool = False
    ) -> None:
        self.turns += 1
        key = str(self.turns)
        use = {"type": "tool_use", "id": key, "name": tool, "input": arguments}
        log("assistant", message={"id": key, "content": [use]})
        result = {"type": "tool_result", "tool_use_id": key, "content": output, "is_error": failed}
        log("user", message={"content": [result]})


def main() -> None:
    """Always run the tests, check the diff only if told to, and never write a changelog."""
    prompt, fixes = sys.stdin.read(), json.loads(Path(sys.argv[1]).read_bytes())
    fix = next(fix for title, fix in fixes.items() if title in prompt)
    instructions = Path("AGENTS.md").read_text() if Path("AGENTS.md").exists() else ""
    linked = re.findall(r"]\((.+?)\)", instructions)

    session = Session()
    others = sorted(str(path) for path in Path("billing").glob("[!_]*.py"))
    for path in dict.fromkeys([*linked, *others[: others.index(fix["path"]) + 1], "run_tests.py"]):
        session.read(path)
    session.write(fix["path"], fix["informed" if linked else "guess"])
    session.run(Path(sys.executable).name, "-B", "run_tests.py")
    if "git diff --check" in instructions:
        session.run("git", "diff", "--check")
    session.finish()


if __name__ == "__main__":
    main()
