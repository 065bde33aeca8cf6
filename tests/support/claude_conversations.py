"""Write conversations in the form in which Claude Code saves them, for cases hard to record."""

import json
import re


class ClaudeConversation:
    def __init__(self, home, name, folder, day, branch):
        self.name, self.folder, self.day, self.branch = name, str(folder), day, branch
        project = home / ".claude" / "projects" / re.sub(r"[^A-Za-z0-9]", "-", self.folder)
        self.file = project / f"{name}.jsonl"
        self.records = []
        self.add("user", message={"content": "PROMPT-MARK"})

    def add(self, kind, **fields):
        number = len(self.records)
        record = {"type": kind, "uuid": f"{self.name}-{number}", "sessionId": self.name}
        record |= {"cwd": self.folder, "gitBranch": self.branch}
        record["timestamp"] = f"{self.day}T12:{number // 60:02}:{number % 60:02}"
        self.records.append(record | fields)
        return self

    def call(self, tool, arguments, output="", *, failed=False, details=None):
        key = f"{self.name}_{len(self.records)}"
        use = {"type": "tool_use", "id": key, "name": tool, "input": arguments}
        result = {"type": "tool_result", "tool_use_id": key, "content": output, "is_error": failed}
        self.add("assistant", message={"content": [use]})
        return self.add("user", message={"content": [result]}, toolUseResult=details)

    def run(self, command, output="ok", **options):
        return self.call("Bash", {"command": command}, output, **options)

    def edit(self, path="src/shop.py", old="return 1", new="return 2"):
        return self.call(
            "Edit", {"file_path": self._path(path), "old_string": old, "new_string": new}
        )

    def create(self, path, content="x = 1\n"):
        arguments = {"file_path": self._path(path), "content": content}
        return self.call("Write", arguments, details={"type": "create"})

    def _path(self, path):
        return str(path) if str(path).startswith("/") else f"{self.folder}/{path}"

    def finish(self):
        text = {"type": "text", "text": "PROSE-MARK"}
        return self.add("assistant", message={"content": [text]}).save()

    def save(self):
        self.file.parent.mkdir(parents=True, exist_ok=True)
        lines = [json.dumps(record, separators=(",", ":")) + "\n" for record in self.records]
        self.file.write_text("".join(lines))
        return self
