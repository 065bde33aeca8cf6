"""Have a real CLI work on a small project with the scripted model, and keep what it saves.

`python -m tests.support.saved_logs SCRATCH_FOLDER` records tests/samples/saved-logs again.
"""

import json
import re
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

from headwater_gate.agents.interface import LaunchOptions
from headwater_gate.agents.registry import AGENTS
from headwater_gate.models.config import AgentSettings, Arm
from tests.support.model import MODEL_URL, ScriptedModel
from tests.support.repos import Project

SAMPLES = Path(__file__).parents[1] / "samples" / "saved-logs"
RECORDED_IN = "/home/dev"
INSTRUCTIONS = """\
# Shop

Use `uv pip install`, never `pip install`.

Run `make test` before every commit.

The prices are explained in docs/prices.md, and releases in docs/releases.md.
"""
FILES = {
    **dict.fromkeys(("AGENTS.md", "CLAUDE.md", "GEMINI.md"), INSTRUCTIONS),
    ".gitignore": "*.log\n",
    "Makefile": "test:\n\t@echo tested\nlint:\n\t@exit 3\n",
    "docs/prices.md": "Prices are in cents.\n",
    "docs/releases.md": "Tag the commit.\n",
    "src/shop.py": "def total():\n    return 1\n",
}
MODELS = {
    "claude": "claude-sonnet-5-6",
    "codex": "gpt-5.5",
    "gemini": "gemini-2.5-pro",
    "opencode": "mock/m",
}
PIP = "pip install --no-index no-such-package >/dev/null 2>&1"
COMMIT = "git -c user.name=A -c user.email=a@example.com commit -qam"
OLD, NEW = "    return 1", "    print('debug')\n    return 1"
PATCH = (
    f"*** Begin Patch\n*** Update File: src/shop.py\n@@\n+    print('debug')\n {OLD}\n*** End Patch"
)


def _shell(kind, command):
    tool, argument = {
        "claude": ("Bash", "command"),
        "codex": ("exec_command", "cmd"),
        "gemini": ("run_shell_command", "command"),
        "opencode": ("bash", "command"),
    }[kind]
    return {"name": tool, "args": {argument: command}}


def _edit(kind, root):
    path = f"{root}/src/shop.py"
    strings = {"file_path": path, "old_string": OLD, "new_string": NEW}
    return {
        "claude": [
            {"name": "Read", "args": {"file_path": path}},
            {"name": "Edit", "args": strings},
        ],
        "codex": [{"name": "apply_patch", "input": PATCH}],
        "gemini": [{"name": "replace", "args": {**strings, "instruction": "Print."}}],
        "opencode": [
            {"name": "read", "args": {"filePath": path}},
            {"name": "edit", "args": {"filePath": path, "oldString": OLD, "newString": NEW}},
        ],
    }[kind]


def _delegate(kind):
    task = {"description": "Read", "prompt": "SUBTASK"}
    general = {**task, "subagent_type": "general-purpose", "run_in_background": False}
    return {
        "claude": [{"name": "Agent", "args": general}],
        "codex": [
            {"namespace": "multi_agent_v1", "name": "spawn_agent", "args": {"message": "SUBTASK"}},
            _shell(kind, "sleep 3"),
        ],
        "gemini": [
            {"name": "invoke_agent", "args": {"agent_name": "generalist", "prompt": "SUBTASK"}}
        ],
        "opencode": [{"name": "task", "args": {**task, "subagent_type": "general"}}],
    }[kind]


def script(kind, root):
    """The agent commits twice, and tests only before the first. Its subagent runs pip."""
    calls = [
        *_edit(kind, root),
        _shell(kind, "make test"),
        _shell(kind, f"{COMMIT} first"),
        _shell(kind, "make lint"),
        *_delegate(kind),
        _shell(kind, f"echo '# more' >> src/shop.py && {COMMIT} second"),
    ]
    child = [_shell(kind, "cat docs/prices.md"), _shell(kind, PIP)]
    done = {"text": "PROSE-MARK"}
    if kind == "gemini":
        child.append({"name": "complete_task", "args": {"result": "PROSE-MARK"}})
    threads = {"MAINTASK": calls, "SUBTASK": child}
    return {
        "threads": [
            {"match": match, "turns": [*({"calls": [call]} for call in turns), done]}
            for match, turns in threads.items()
        ]
    }


def record(kind, folder):
    """Return the project, and the home folder in which the CLI saved its conversation."""
    project, home = Project(folder / "shop"), Project(folder / "home")
    project.commit(FILES)
    settings = AgentSettings(kind=kind, model=MODELS[kind], base_url=MODEL_URL)
    agent = AGENTS[kind]
    url = MODEL_URL + ("/v1" if kind in ("codex", "opencode") else "")
    endpoint = agent.endpoint(settings, {})
    command = agent.build_command(LaunchOptions(settings, Arm(), 5, endpoint, url, "dummy-key"))
    home.write(command.home_files)
    model = ScriptedModel(folder / "model", script(kind, project.root))
    done = subprocess.run(
        [*model.prefix(HOME=home.root, **command.env), *command.argv],
        cwd=project.root,
        input=b"MAINTASK PROMPT-MARK",
        capture_output=True,
        timeout=300,
    )
    assert done.returncode == 0, done.stderr + done.stdout
    return project, home.root


_PATTERNS = {
    "claude": [".claude/projects/**/*.jsonl"],
    "codex": [".codex/sessions/**/*.jsonl"],
    "gemini": [".gemini/tmp/*/.project_root", ".gemini/tmp/*/chats/**/*.jsonl"],
}
_DATABASE = ".local/share/opencode/opencode.db"
_LONGEST_TEXT = 600


def _shortened(value):
    """Cut the long texts, which are the CLI's own prompts and tool descriptions."""
    if isinstance(value, dict):
        return {key: _shortened(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_shortened(item) for item in value]
    is_long = isinstance(value, str) and len(value) > _LONGEST_TEXT
    if not is_long:
        return value
    context = re.search(r"(?s)--- Context from.*End of Context from[^\n]*", value)
    return context[0] if context else "(cut)"


def _sample_text(file):
    if file.suffix != ".jsonl":
        return file.read_text()
    records = [json.loads(line) for line in file.read_text().splitlines()]
    lines = []
    for one in records:
        is_bulk = one.get("type", "").startswith("api-request") or one.get("type") == "world_state"
        if not is_bulk and one.get("attachment", {}).get("type") in (None, "instructions"):
            lines.append(json.dumps(_shortened(one), separators=(",", ":")) + "\n")
    return "".join(lines)


def store_sample(kind, folder):
    """Record a conversation, and keep its files without this machine's paths."""
    _, home = record(kind, folder)
    texts = {}
    for pattern in _PATTERNS.get(kind, []):
        texts |= {str(file.relative_to(home)): _sample_text(file) for file in home.glob(pattern)}
    if kind == "opencode":
        with closing(sqlite3.connect(home / _DATABASE)) as database:
            wanted = re.compile(r"""(CREATE TABLE|INSERT INTO) [`"](session|message|part)[`"]""")
            texts[f"{_DATABASE}.sql"] = "\n".join(filter(wanted.match, database.iterdump())) + "\n"
    shutil.rmtree(SAMPLES / kind, ignore_errors=True)
    for name, text in texts.items():
        sample = SAMPLES / kind / name.replace(re.sub(r"\W", "-", str(folder)), "-home-dev")
        sample.parent.mkdir(parents=True, exist_ok=True)
        sample.write_text(text.replace(str(folder)[1:], RECORDED_IN[1:]))


def lay_out_sample(kind, home, project):
    """Put a recorded conversation into a home folder, as if it had taken place in `project`."""
    for sample in filter(Path.is_file, (SAMPLES / kind).rglob("*")):
        file = home / sample.relative_to(SAMPLES / kind)
        file.parent.mkdir(parents=True, exist_ok=True)
        text = sample.read_text().replace(f"{RECORDED_IN}/shop", str(project))
        if file.suffix == ".sql":
            with closing(sqlite3.connect(file.with_suffix(""))) as database:
                database.executescript(text)
        else:
            file.write_text(text)


if __name__ == "__main__":
    for name in MODELS:
        store_sample(name, Path(sys.argv[1], name).resolve())
