"""Run a command beside the scripted model, with loopback as the only network of both.

The network namespace is new each time, so the ports can be fixed.
"""

import json
import subprocess
import sys
import threading
from pathlib import Path

from tests.support.scripted_model import serve

MODEL_PORT, BYSTANDER_PORT = 8399, 8400
MODEL_URL = f"http://127.0.0.1:{MODEL_PORT}"
_SUPPORT = Path(__file__).parent


class ScriptedModel:
    def __init__(self, folder, script):
        self.folder = folder
        folder.mkdir(parents=True)
        (folder / "script.json").write_text(json.dumps(script))

    def prefix(self, **env):
        """What to put before a command. It gets PATH and these variables, and an empty home."""
        variables = [f"{k}={v}" for k, v in {"PYTHONPATH": _SUPPORT.parents[1], **env}.items()]
        beside = (sys.executable, "-m", "tests.support.model", str(self.folder))
        return (sys.executable, str(_SUPPORT / "offline.py"), *variables, *beside)

    def requests(self, server="model"):
        """What reached the model, or the `bystander`: a server that no agent is allowed."""
        log = self.folder / f"{server}.jsonl"
        return [json.loads(line) for line in log.read_text().splitlines()] if log.exists() else []


def _main(folder, command):
    script = json.loads((folder / "script.json").read_text())
    for name, port in (("model", MODEL_PORT), ("bystander", BYSTANDER_PORT)):
        server = serve(script, folder / f"{name}.jsonl", port)
        if "cloud" in script:
            # Imported here because its cryptography would slow down every other test's start.
            from tests.support.cloud_servers import as_cloud

            as_cloud(server)
        threading.Thread(target=server.serve_forever, daemon=True).start()
    return subprocess.call(command)


if __name__ == "__main__":
    sys.exit(_main(Path(sys.argv[1]), sys.argv[2:]))
